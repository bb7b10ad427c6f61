/* A ported shared library, and (with PLAIN) one built without KernelGen. */
#include "launcher.h"

#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))

#ifdef PLAIN
EXPORTED void write_and_free(int file, word *words, size_t count) {
    CHECK(write(file, words, count * sizeof(word)) == (ssize_t)(count * sizeof(word)));
    free(words);
}
#else
static word saved[1 << 16] __attribute__((aligned(65536)));
LIST_STATIC(saved_entry, saved, sizeof saved, sizeof saved);

EXPORTED word *make(size_t count) {
    word *words = new_words(count);
    CHECK(fill(words, count, 0));
    return words;
}

EXPORTED void advance(word *words, size_t count) {
    CHECK(affine(words, words, count, 1, 0) && affine(saved, saved, 1 << 16, 1, 1));
}

EXPORTED word times_advanced(void) { return saved[0]; }
#endif
