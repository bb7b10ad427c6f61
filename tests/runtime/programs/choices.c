/* What the policy makes of different programs. They check their results; tests read the profile. */
#include "launcher.h"

#include <sys/wait.h>
#include <unistd.h>

enum { N = 1 << 22 };

static bool heavy(word *u, size_t count) {
    return run_loop((loop){.out = u, .in = u, .count = count, .scale = 1, .operations_each = 100});
}

static bool corner(word *u, size_t count, int site) {
    return run_loop(
        (loop){.out = u, .in = u, .count = count, .scale = 1, .shift = 1, .site = site});
}

SCENARIO(tiny_loops) {
    word *u = calloc(N, sizeof(word));
    for (long step = 0; step < argument; step++)
        CHECK(!corner(u, 8, PARALLEL_SITE));
    CHECK(u[0] == argument && *sites[PARALLEL_SITE].gate > 8);
}

SCENARIO(tiny_refused_loops) {
    kg_site *site = &sites[PARALLEL_SITE];
    for (long step = 0; step < 1000000; step++)
        if (*site->gate <= 8)
            kg_site_refuse(site, KG_REFUSED_DEPENDENCE);
    CHECK(argument ? *site->gate > 8 && *site->gate < 16 : *site->gate == 0);
}

SCENARIO(gate_reopens) {
    word *u = calloc(N, sizeof(word));
    for (int step = 0; step < 2000; step++)
        CHECK(!corner(u, 1, SERIAL_SITE));
    CHECK(*sites[SERIAL_SITE].gate > 1);
    CHECK(heavy(u, N) && corner(u, 1, SERIAL_SITE) && u[0] == 2001);
}

SCENARIO(boundary_loops) {
    word *u = calloc(N, sizeof(word));
    for (long step = 0; step < argument; step++) {
        CHECK(heavy(u, N));
        CHECK(run_loop((loop){.out = u, .in = u, .count = 64, .stride = N / 64, .scale = 1}));
        for (int index = 0; index < 7; index++)
            CHECK(corner(u + index * 5000, 1, SERIAL_SITE));
    }
    CHECK(u[0] == argument);
}

SCENARIO(long_recurrence) {
    word *u = calloc(N, sizeof(word));
    CHECK(heavy(u, N) && !corner(u, N, SERIAL_SITE) && u[3] == 7);
}

SCENARIO(million_tiny_launches) {
    word *u = calloc(N, sizeof(word));
    CHECK(heavy(u, N));
    for (int step = 0; step < 1000000; step++)
        corner(u + step % 1000 * 4000, 4, (int)argument);
    CHECK(u[0] == 1000 && heavy(u, N));
}

/* Too little for the transfer at first, but it adds up. */
SCENARIO(modest_loops) {
    word *u = calloc(N, sizeof(word));
    loop work = {.out = u, .in = u, .count = N, .scale = 1, .operations_each = 0.5};
    word steps = 1;
    while (!run_loop(work) && steps < 100)
        steps++;
    CHECK(u[1] == steps);
}

/* The model expects 30 microseconds, far too little to move 16 MiB for. */
SCENARIO(slow_on_the_host) {
    word *u = calloc(N, sizeof(word));
    kg_site *site = &sites[PARALLEL_SITE];
    site->flags |= KG_SITE_COMPARABLE;
    for (int step = 0; step < 10; step++) {
        if (!launch_loop((loop){u, u, 1000, N / 1000, .scale = 1, .operations_each = 100})) {
            usleep(20000);
            if (*site->gate < 0)
                kg_compare_finish(site->gate);
        }
    }
}

/* The model expects 3 ms on the host, and next to nothing on the device. */
SCENARIO(steady_loops) {
    word *u = calloc(N, sizeof(word));
    for (long step = 0; step < argument; step++)
        run_loop((loop){u, u, 10000, .scale = 1, .operations_each = 1000});
    CHECK(u[1] == argument);
}

SCENARIO(paced_loops) {
    word *u = calloc(N, sizeof(word));
    for (long step = 0; step < argument; step++)
        if (!run_loop((loop){u, u, 10000, .scale = 1, .operations_each = 10000}))
            usleep(10000);
}

/* 0: goes on until the device is ready; 1: exits before that; 2: forks before that. */
SCENARIO(long_program) {
    word *u = calloc(N, sizeof(word)), steps = 1;
    loop work = {u, u, 10000, .scale = 1, .operations_each = 10000};
    for (; !run_loop(work) && !(argument && steps == 40); steps++)
        usleep(1000);
    int status = 0;
    if (argument == 2 && !fork())
        exit(run_loop(work) || u[1] != steps + 1);
    CHECK(u[1] == steps && (argument != 2 || (wait(&status) > 0 && !status)));
}

SCENARIO(host_rewrites_everything) {
    word *u = calloc(N / 4, sizeof(word));
    for (long step = 0; step < argument; step++) {
        run_loop((loop){.out = u, .in = u, .count = N / 4, .scale = 1, .operations_each = 1.5});
        for (size_t index = 0; index < N / 4; index += 512)
            u[index]++;
    }
    CHECK(u[0] == argument);
}

/* Each array is written by one run and read by the next, and the host reads it in between. */
SCENARIO(host_reads_everything) {
    word *arrays[] = {calloc(N / 4, sizeof(word)), calloc(N / 4, sizeof(word))};
    for (long step = 0; step < argument; step++) {
        word *out = arrays[step % 2];
        run_loop((loop){out, arrays[1 - step % 2], N / 4, .scale = 1, .operations_each = 1.5});
        for (size_t index = 0; index < N / 4; index += 512)
            CHECK(out[index] == (word)((size_t)(step + 1) * index));
    }
}

/* The light loop would not pay for its array's trips alone, but the program does. */
SCENARIO(host_rewrites_one_array) {
    word *u = calloc(N, sizeof(word)), *v = calloc(N / 4, sizeof(word));
    for (long step = 0; step < argument; step++) {
        CHECK(run_loop((loop){u, u, N, .scale = 1, .operations_each = 1000}));
        CHECK(run_loop((loop){v, u, N / 4, .scale = 1, .site = TWO_KERNEL_SITE}));
        for (size_t index = 0; index < N / 4; index += 512)
            v[index]++;
    }
}

SCENARIO(one_loop) {
    word *u = new_words((size_t)argument);
    run_loop((loop){u, u, (size_t)argument, .scale = 1, .operations_each = 1000});
    kg_site_refuse(&sites[SUM_SITE], KG_REFUSED_OVERLAP);
    puts("finished");
    free(u);
}
