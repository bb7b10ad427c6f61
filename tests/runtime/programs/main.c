#include "launcher.h"

#include <string.h>

extern const scenario *const __start_scenarios[], *const __stop_scenarios[];

int main(int count, char **arguments) {
    for (const scenario *const *each = __start_scenarios; each < __stop_scenarios; each++) {
        if (count > 1 && !strcmp((*each)->name, arguments[1])) {
            (*each)->run(count > 2 ? atol(arguments[2]) : 0);
            return 0;
        }
    }
    CHECK(!"a known scenario");
}
