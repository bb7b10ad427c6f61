/* Steps of short launches that recur, with other work among them now and then. */
#include "launcher.h"

#include <string.h>

enum { COUNT = 1 << 12, FIELDS = 5, LAUNCHES = 37 };

static word *fields[FIELDS], model[FIELDS][COUNT];

static void advance(int to, int from, word shift, double operations_each) {
    run_loop((loop){.out = fields[to], .in = fields[from], .count = COUNT, .scale = 3,
                    .shift = shift, .operations_each = operations_each});
    for (word index = 0; index < COUNT; index++)
        model[to][index] = 3 * model[from][index] + shift + index;
}

/* A launch that is new, a read, a write, and a launch that is left out. */
static bool disturb(long step, int launch) {
    if (step % 7 == 0 && launch == step % LAUNCHES)
        advance(1, 2, (word)step, 0);
    if (step % 5 == 0 && launch == 20)
        CHECK(fields[3][9] == model[3][9]);
    if (step % 11 == 0 && launch == 9)
        fields[2][5] = model[2][5] = 1;
    return step % 13 == 0 && launch == 3;
}

static void run_steps(long steps, double operations_each, bool is_disturbed) {
    for (int field = 0; field < FIELDS; field++)
        memset(fields[field] = new_words(COUNT), 0, sizeof model[field]);
    for (long step = 0; step < steps; step++) {
        for (int launch = 0; launch < LAUNCHES; launch++)
            if (!is_disturbed || !disturb(step, launch))
                advance((launch + 1) % FIELDS, launch % FIELDS, (word)launch, operations_each);
        word total = 0;
        for (size_t index = 0; index < COUNT; index++)
            total += model[0][index];
        CHECK(sum(fields[0], COUNT) == total);
    }
    advance(1, 0, 0, operations_each); /* which is held until the host looks */
    for (int field = 0; field < FIELDS; field++)
        CHECK(!memcmp(fields[field], model[field], sizeof model[field]));
    puts("right");
}

SCENARIO(recurring_steps) { run_steps(argument, 0, false); }
SCENARIO(disturbed_steps) { run_steps(argument, 0, true); }
SCENARIO(long_steps) { run_steps(argument, 1e6, false); }
