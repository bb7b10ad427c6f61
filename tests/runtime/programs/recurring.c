/* Steps of short launches that recur, with other work among them now and then. */
#include "launcher.h"

#include <string.h>
#include <unistd.h>

enum { COUNT = 1 << 12, FIELDS = 5, LAUNCHES = 37, MOST_FIELDS = 12 };

static word *fields[MOST_FIELDS], model[MOST_FIELDS][COUNT];

static void advance_part(int to, size_t first, int from, size_t count, word shift, double each) {
    run_loop((loop){.out = fields[to] + first, .in = fields[from] + (to == from ? first : 0),
                    .count = count, .scale = 3, .shift = shift, .operations_each = each});
    for (word index = 0; index < count; index++)
        model[to][first + index] = 3 * model[from][index + (to == from ? first : 0)] + shift + index;
}

static void advance(int to, int from, word shift, double operations_each) {
    advance_part(to, 0, from, COUNT, shift, operations_each);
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

/* Every step has the same random launches, most of them of one block. Those read what other
 * threads wrote. */
static void run_thin_steps(long steps, unsigned seed, bool is_slow) {
    for (int field = 0; field < MOST_FIELDS; field++)
        memset(fields[field] = new_words(1 << 18), 0, sizeof model[field]);
    for (long step = 0; step < steps; step++) {
        unsigned state = seed;
        for (int launch = 0; launch < LAUNCHES; launch++) {
            int to = rand_r(&state) % MOST_FIELDS, from = rand_r(&state) % MOST_FIELDS;
            size_t first = (size_t)rand_r(&state) % 100, count = rand_r(&state) % 5 ? 250 : 3000;
            advance_part(to, first, rand_r(&state) % 3 ? from : to, count, (word)launch, 0);
        }
        word total = 0;
        for (size_t index = 0; index < COUNT; index++)
            total += model[0][index];
        CHECK(sum(fields[0], COUNT) == total);
        if (is_slow && step > 256) /* for the compiler's thread */
            usleep(1000);
    }
    for (int field = 0; field < MOST_FIELDS; field++)
        CHECK(!memcmp(fields[field], model[field], sizeof model[field]));
    puts("right");
}

SCENARIO(thin_steps) { run_thin_steps(60, (unsigned)argument, false); }
SCENARIO(many_thin_steps) { run_thin_steps(argument, 1, true); }

/* Phases of a program, each with a short sequence of its own. */
SCENARIO(many_sequences) {
    memset(fields[0] = new_words(COUNT), 0, sizeof model[0]);
    for (long phase = 0; phase < argument; phase++) {
        for (int step = 0; step < 22; step++) {
            for (int launch = 0; launch < 3; launch++)
                advance_part(0, 0, 0, 250, (word)phase, 0);
            CHECK(fields[0][9] == model[0][9]);
        }
    }
    puts("right");
}
