/* Too little of something, and failing drivers. */
#include "launcher.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

enum { N = 1 << 18 };

/* One array is in every loop, and eight take turns. */
SCENARIO(nine_arrays) {
    word *hot = new_words(N), *arrays[8];
    fill(hot, N, 0);
    for (word index = 0; index < 8; index++)
        affine(arrays[index] = new_words(N), hot, N, 1, index);
    for (word index = 0; index < 8; index++)
        affine(hot, arrays[index], N, 1, 0);
    for (word index = 0; index < 8; index++)
        for (word at = 0; at < N; at++)
            CHECK(arrays[index][at] == 2 * at + index && hot[at] == 3 * at + 7);
}

SCENARIO(beyond_32_bits) {
    size_t stride = ((size_t)1 << 31) + 5;
    word *u = calloc(stride + 1, sizeof(word));
    CHECK(u && fill(u + stride - 9, 10, 40));
    CHECK(affine(u, u + stride, 1, 1, 0) && u[0] == 49);
    check_filled(u + stride - 9, 10, 40);
}

static long count_mappings(void) {
    long count = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    for (int character; (character = getc(maps)) != EOF;)
        count += character == '\n';
    fclose(maps);
    return count;
}

SCENARIO(mappings_are_rejoined) {
    word *u = new_words(16 * N);
    CHECK(fill(u, 16 * N, 0) && u[0] == 0);
    long before = count_mappings();
    for (word step = 0; step < 1000; step++) {
        word at = step * 7919 % 4096 * 1024;
        CHECK(affine(u + at, u + at, 1, 0, step) && u[at] == step);
        CHECK(affine(u + at, u + at, 1, 0, 0));
    }
    CHECK(count_mappings() < before + 50);
}

SCENARIO(out_of_mappings) {
    word *u = new_words(16 * N);
    CHECK(fill(u, 16 * N, 0) && fill(u, 16 * N, 1) && sum(u, 1) == 1);
    void *recent[8];
    size_t count = 0;
    for (void *page; (page = mmap(NULL, 1, count % 2 ? PROT_NONE : PROT_READ,
                                  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) != MAP_FAILED;)
        recent[count++ % 8] = page;
    for (int index = 0; index < 8; index++)
        munmap(recent[index], 1);
    for (word at = 0; at < 16 * N; at += 8192)
        CHECK(u[at] == at + 1);
    affine(u, u, 16 * N, 1, 0);
    CHECK(u[N] == 2 * N + 1);
}

static long resident_kib(void) {
    long size, pages;
    FILE *statm = fopen("/proc/self/statm", "r");
    CHECK(fscanf(statm, "%ld %ld", &size, &pages) == 2);
    fclose(statm);
    return pages * 4;
}

static void many_small_steps(word *u, long steps) {
    for (long step = 0; step < steps; step++) {
        word frame[2] = {(word)step}, *work = new_words(4096 + (size_t)step % 7 * 1000);
        CHECK(affine(work, frame, 2, 1, 0) && affine(u, work, 2, 1, 0));
        free(work);
    }
}

/* Prints the growth in KiB. */
SCENARIO(growth_over_launches) {
    word *u = new_words(N);
    many_small_steps(u, 10000);
    long before = resident_kib();
    many_small_steps(u, argument / 2);
    CHECK(u[0] == argument / 2 - 1);
    printf("%ld\n", resident_kib() - before);
}

/* Prints the peak in KiB of a program that never has more than 256 MiB live. */
SCENARIO(peak_host_memory) {
    for (size_t round = 1; round <= 4; round++) {
        word *arrays[64];
        size_t count = 64 / round / round, words = 64 * MIB / count;
        for (size_t index = 0; index < count; index++) {
            arrays[index] = new_words(words);
            memset(arrays[index], 1, words * sizeof(word));
            CHECK(*(volatile word *)arrays[index]);
        }
        while (count)
            free(arrays[--count]);
    }
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("%ld\n", usage.ru_maxrss);
}

/* A bit of everything; right wherever each part ends up running. */
SCENARIO(mixed_work) {
    word *u = new_words(N), *v = calloc(N, sizeof(word)), frame[8] = {0};
    for (word index = 0; index < N; index++)
        u[index] = index;
    run_loop((loop){.out = u, .in = u, .count = N, .scale = 1, .site = TWO_KERNEL_SITE});
    affine(frame, u, 8, 1, 0);
    affine(v + 1, frame, 8, 1, 0);
    CHECK(sum(v, 9) == 4 * 28 && u[N / 2] == N);
    u[3] = 0;
    run_loop((loop){.out = u, .in = u, .count = N, .scale = 1, .site = TWO_KERNEL_SITE});
    for (word index = 0; index < N; index++)
        CHECK(u[index] == (index == 3 ? 3 : 3 * index));
    puts("right");
}

SCENARIO(pinned_sweeps) {
    size_t count = 64 * N;
    word *u = new_words(count);
    for (word round = 0; round < 3; round++) {
        CHECK(fill(u, count, round));
        check_filled(u, count, round);
        for (size_t index = 0; index < count; index++)
            u[index] = 2;
        CHECK(affine(u, u, count, 1, 0));
        check_filled(u, count, 2);
    }
}

SCENARIO(very_many_arrays) {
    enum { COUNT = 150000 };
    static word *arrays[COUNT];
    for (int index = 0; index < COUNT; index++)
        arrays[index] = new_words(2048);
    for (int index = 0; index < COUNT; index += 2)
        free(arrays[index]);
    CHECK(fill(arrays[1], 2048, 0) && affine(arrays[COUNT - 1], arrays[1], 2048, 1, 0));
    CHECK(arrays[COUNT - 1][7] == 14);
    printf("%ld\n", count_mappings());
}
