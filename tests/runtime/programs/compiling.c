/* Units that take the driver long to compile. The stand-in goes on once it is released. */
#include "launcher.h"

#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { N = 1 << 20, LARGE = 110000 };

static void give_a_large_unit(int site, const char *text) {
    static kg_unit unit;
    static char code[LARGE + 1];
    memcpy(memset(code, ' ', LARGE), text, strlen(text));
    unit = *sites[site].unit;
    unit.ptx = code;
    sites[site].unit = &unit;
}

static void release(void) { CHECK(!fclose(fopen("released", "w"))); }

static word steps;

static bool step(word *u, int site, double operations_each) {
    steps++;
    return run_loop((loop){u, u, N, .scale = 1, .site = site, .operations_each = operations_each});
}

static bool modest_step(word *u, int site) { return step(u, site, 100); }
static bool step_worth_a_context(word *u, int site) { return step(u, site, 4000); }

/* 0: goes on until the unit is ready; 1: exits before that; 2: forks before that. */
SCENARIO(large_unit) {
    word *u = calloc(N, sizeof(word));
    give_a_large_unit(TWO_KERNEL_SITE, "");
    CHECK(step_worth_a_context(u, PARALLEL_SITE));
    for (int index = 0; index < 3; index++)
        CHECK(!modest_step(u, TWO_KERNEL_SITE) && !modest_step(u, PARALLEL_SITE));
    release();
    while (!argument && !modest_step(u, TWO_KERNEL_SITE))
        CHECK(steps < 10000 && !usleep(1000));
    int status = 0;
    if (argument == 2 && !fork())
        exit(modest_step(u, TWO_KERNEL_SITE) || u[1] != steps);
    CHECK(argument != 2 || (wait(&status) > 0 && !status && modest_step(u, TWO_KERNEL_SITE)));
    CHECK(u[1] == steps);
}

SCENARIO(large_unit_after_short_launches) {
    word *u = calloc(N, sizeof(word));
    give_a_large_unit(TWO_KERNEL_SITE, "");
    CHECK(step_worth_a_context(u, PARALLEL_SITE));
    for (long index = 0; index < argument; index++)
        step(u, PARALLEL_SITE, 4);
    CHECK(!modest_step(u, TWO_KERNEL_SITE));
    release();
    CHECK(u[1] == steps);
}

/* The device opens for the sake of one run, or in the background after so many. */
SCENARIO(large_first_unit) {
    word *u = calloc(N, sizeof(word));
    give_a_large_unit(PARALLEL_SITE, "");
    for (long index = 0; index < argument; index++)
        CHECK(!modest_step(u, PARALLEL_SITE));
    CHECK(!step_worth_a_context(u, PARALLEL_SITE));
    release();
    while (!step_worth_a_context(u, PARALLEL_SITE))
        CHECK(steps < 10000 && !usleep(1000));
    CHECK(u[1] == steps);
}

SCENARIO(large_unit_released) {
    word *u = calloc(N, sizeof(word));
    give_a_large_unit(TWO_KERNEL_SITE, "");
    release();
    CHECK(step_worth_a_context(u, PARALLEL_SITE) && step(u, TWO_KERNEL_SITE, (double)argument));
    CHECK(u[1] == steps);
}

SCENARIO(large_invalid_unit) {
    word *u = calloc(N, sizeof(word));
    give_a_large_unit(TWO_KERNEL_SITE, "invalid");
    CHECK(step_worth_a_context(u, PARALLEL_SITE) && !modest_step(u, TWO_KERNEL_SITE));
    release();
    while (!modest_step(u, PARALLEL_SITE))
        CHECK(steps < 10000 && !usleep(1000));
    CHECK(!modest_step(u, TWO_KERNEL_SITE) && modest_step(u, PARALLEL_SITE) && u[1] == steps);
}

SCENARIO(random_numbers) {
    word *u = calloc(N, sizeof(word));
    srand(7);
    int expected[] = {rand(), rand(), rand()}, drawn[3];
    srand(7);
    for (int index = 0; index < 3; index++) {
        drawn[index] = rand();
        CHECK(modest_step(u, PARALLEL_SITE));
    }
    CHECK(drawn[0] + 0L + drawn[1] + drawn[2] == expected[0] + 0L + expected[1] + expected[2]);
}

SCENARIO(random_numbers_among_sums) {
    enum { SUMS = 100 };
    word *u = calloc(N, sizeof(word));
    int expected[SUMS];
    srand(7);
    for (int index = 0; index < SUMS; index++)
        expected[index] = rand();
    srand(7);
    for (int index = 0; index < SUMS; index++)
        CHECK(rand() == expected[index] && sum(u, 4096) == 0);
}

/* Each size at each site is a case of its own, which comes to deserve a variant. */
SCENARIO(many_steady_sizes) {
    word *u = calloc(N, sizeof(word));
    const int used[] = {PARALLEL_SITE, TWO_KERNEL_SITE, FOLLOWED_SITE};
    for (int which = 0; which < 3; which++)
        for (size_t count = N / 8; count < N / 8 + 23 * 512; count += 512)
            for (int index = 0; index < 40; index++, steps++)
                CHECK(run_loop((loop){u, u, count, .scale = 1, .site = used[which]}));
    CHECK(run_loop((loop){u, u, N, .scale = 1}) && u[1] == steps + 1);
}

/* Long enough for trials and for a variant. Then its constant scale changes. */
SCENARIO(steady_then_changing) {
    word *u = calloc(N, sizeof(word)), expected = 0;
    for (int index = 0; index < 120; index++) {
        word scale = index < 70 ? 3 : 5;
        CHECK(run_loop((loop){u, u, N, .scale = scale, .shift = (word)index}));
        expected = scale * expected + (word)index + 1;
        CHECK(u[1] == expected && !usleep(500));
    }
}

static void run_steadily(size_t count, long launches, double operations_each) {
    word *u = calloc(count, sizeof(word));
    for (long index = 0; index < launches; index++)
        CHECK(run_loop((loop){u, u, count, .scale = 1, .operations_each = operations_each}));
    for (size_t index = 0; index < count; index++)
        CHECK(u[index] == (word)launches * (word)index);
}

SCENARIO(steady) { run_steadily(N, argument, 100); }
SCENARIO(steady_and_short) { run_steadily(N, argument, 1); }
SCENARIO(steady_and_large) { run_steadily(128 * N, argument, 100); }
