/* A program built without KernelGen that loads two ported libraries and then a plain one, all
 * found through its own run path. */
#include "launcher.h"

#include <dlfcn.h>
#include <unistd.h>

enum { N = 1 << 18 };

#define CALL(result, library, name, ...) ((result(*)())dlsym(library, #name))(__VA_ARGS__)

static void *load(const char *name) {
    void *library = dlopen(name, RTLD_LAZY | RTLD_LOCAL);
    CHECK(library);
    return library;
}

int main(void) {
    void *first = load("libfirst.so");
    word *words = CALL(word *, first, make, (size_t)N), last;
    CALL(void, first, advance, words, (size_t)N);
    CHECK(!dlclose(first));
    for (int round = 0; round < 3; round++) {
        void *second = load("libsecond.so");
        CALL(void, second, advance, words, (size_t)N);
        CHECK(CALL(word, second, times_advanced) == 1);
        CALL(void, second, advance, words, (size_t)N);
        CHECK(!dlclose(second) && !dlopen("libsecond.so", RTLD_LAZY | RTLD_NOLOAD));
    }
    FILE *file = tmpfile();
    CALL(void, load("libplain.so"), write_and_free, fileno(file), words, (size_t)N);
    CHECK(pread(fileno(file), &last, 4, 4 * (N - 1)) == 4 && last == 8 * (N - 1));
}
