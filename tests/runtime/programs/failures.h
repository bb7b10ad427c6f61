/* When a stand-in driver fails a call.
 *
 * DRIVER_FAIL_AT   the number of the call that fails; with DRIVER_STICKY=1, all later ones too
 * DRIVER_FAIL_IN   the name of a function that always fails
 * DRIVER_LOG       a file that receives the name of each call */
#ifndef FAILURES_H
#define FAILURES_H

#include <fenv.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static long setting(const char *name, long unset) {
    return getenv(name) ? atol(getenv(name)) : unset;
}

static int fails(const char *function) {
    static long calls, fail_at, sticky;
    static const char *fail_in;
    static FILE *log;
    if (!calls++) {
        fail_at = setting("DRIVER_FAIL_AT", 0);
        sticky = setting("DRIVER_STICKY", 0);
        fail_in = getenv("DRIVER_FAIL_IN");
        if (getenv("DRIVER_LOG") && (log = fopen(getenv("DRIVER_LOG"), "w")))
            setlinebuf(log);
    }
    if (log) {
        fprintf(log, "%s\n", function);
        feraiseexcept(FE_INVALID | FE_OVERFLOW); /* as real drivers do */
    }
    return calls == fail_at || (sticky && fail_at && calls > fail_at) ||
           (fail_in && !strcmp(fail_in, function));
}

#endif
