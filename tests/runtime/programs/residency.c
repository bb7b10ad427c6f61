/* Arrays that stay on the device. */
#include "launcher.h"

#include <malloc.h>
#include <string.h>
#include <sys/mman.h>

enum { N = 1 << 18, PAGE_WORDS = 1024 };

static void relax(word *u, word *v, long steps) {
    static const word weights[4] = {1, 2, 3, 4};
    for (long step = 0; step < steps; step++) {
        CHECK(affine(v, u, N, 1, 0));
        CHECK(affine(u, v, N, 1, 1));
        CHECK(affine(v + 5, weights, 4, 1, 0));
    }
    word first_two = 1 + 4 * (word)steps;
    CHECK(sum(u, 2) == first_two && sum(u + N - 1, 1) == N - 1 + (word)steps * (2 * N - 1));
}

SCENARIO(heap_steps) {
    word *u = new_words(N), *v = new_words(N);
    for (word index = 0; index < N; index++)
        u[index] = index;
    relax(u, v, argument);
    free(u);
    free(v);
}

/* Neither size is a whole number of pages; the first is listed twice, as COMMON is. */
static word common[N + 16 * PAGE_WORDS] __attribute__((aligned(65536)));
static word saved[N + 16 * PAGE_WORDS] __attribute__((aligned(65536))) = {7};
LIST_STATIC(short_common_entry, common, N * 2, N * 2);
LIST_STATIC(common_entry, common, sizeof common, N * 4 + 4);
LIST_STATIC(saved_entry, saved, sizeof saved, N * 4 + 4);

SCENARIO(static_steps) {
    CHECK(sum(saved, N) == 7 && sum(common, N) == 0);
    CHECK(fill(common, N, 0));
    relax(common, saved, argument);
}

/* As a BLOCK DATA built without KernelGen leaves it: no alignment, and neighbours at both ends. */
static struct {
    word before[25], array[N], after[25];
} unpadded __attribute__((aligned(4096)));
LIST_STATIC(unpadded_entry, unpadded.array, N * 4 + 4096, N * 4);

SCENARIO(unpadded_static_steps) {
    CHECK(fill(unpadded.array, N, 0));
    for (long step = 0; step < argument; step++) {
        CHECK(affine(unpadded.array, unpadded.array, N, 1, 0));
        unpadded.before[24]++;
        unpadded.after[0]++;
    }
    CHECK(unpadded.before[24] == argument && unpadded.after[0] == argument);
    for (word index = 0; index < N; index++)
        CHECK(unpadded.array[index] == index * (word)(argument + 1));
}

SCENARIO(fresh_arrays) {
    word *out = new_words(N), *zeros = calloc(N, sizeof(word));
    CHECK(affine(out, zeros, N, 3, 9));
    CHECK(sum(out, 3) == 9 + 10 + 11);
}

static __attribute__((noinline)) void smooth(word *field, size_t count) {
    word *work = new_words(count);
    CHECK(affine(work, field, count, 1, 0));
    CHECK(affine(field, work, count, 1, 0));
    free(work);
}

SCENARIO(automatic_arrays) {
    word *field = new_words(N);
    CHECK(fill(field, N, 0));
    for (long step = 0; step < argument; step++) {
        smooth(field, N);
        smooth(field, N / 3);
    }
    CHECK(field[1] == 1 + 4 * (word)argument);
}

/* A work array that only the host has used for long comes from the C library, until the next run. */
SCENARIO(work_array_after_idling) {
    enum { WORDS = 16 * PAGE_WORDS };
    word *field = new_words(WORDS);
    for (long step = -2000; step < argument; step++) {
        word *work = new_words(WORDS);
        bool is_block = (uintptr_t)work % 256 == 0 && malloc_usable_size(work) == WORDS * sizeof *work;
        CHECK(is_block == (step <= -2000 + 1024 || step > 0));
        CHECK(step < 0 || (fill(work, WORDS, 3) && affine(field, work, WORDS, 1, 0)));
        free(work);
    }
    CHECK(field[1] == 5);
}

SCENARIO(host_touches) {
    word *u = new_words(N);
    CHECK(fill(u, N, 0));
    for (long step = 0; step < argument; step++) {
        u[N / 2] = u[7] + 100;
        CHECK(affine(u, u, N, 1, 0));
        CHECK(u[N / 2] == 7 * (word)(step + 1) + 100 + N / 2);
    }
}

enum { BIG = 1 << 24 };

SCENARIO(sweep) {
    word *u = new_words(BIG);
    CHECK(fill(u, BIG, 5));
    size_t pages = BIG / PAGE_WORDS;
    for (size_t step = 0; step < pages; step++) {
        size_t page = argument == 0 ? step : argument == 1 ? pages - 1 - step : step * 7919 % pages;
        CHECK(u[page * PAGE_WORDS] == 5 + page * PAGE_WORDS);
    }
    for (word index = 0; index < BIG; index++)
        u[index] += 1;
    CHECK(affine(u, u, BIG, 1, 0));
    CHECK(u[BIG - 1] == 2 * (BIG - 1) + 6);
}

SCENARIO(one_plane) {
    word *u = new_words(BIG);
    CHECK(fill(u, BIG, 0));
    check_filled(u + BIG / 2, N, BIG / 2);
}

SCENARIO(reused_addresses) {
    for (word round = 0; round < 6; round++) {
        word *u = new_words(N - round % 2);
        if (round % 3) {
            for (word index = 0; index < N - 1; index++)
                u[index] = round;
            CHECK(sum(u, N - 1) == round * (N - 1));
        }
        CHECK(fill(u, N - 1, 77));
        free(u);
        word *zeros = calloc(N, sizeof(word));
        CHECK(sum(zeros, N) == 0 && fill(zeros, N, 1) && zeros[N - 1] == N);
        free(zeros);
    }
}

SCENARIO(long_lived_arrays_start_as_zeros) {
    for (size_t count = N / 32; count <= N; count *= 32) {
        volatile word *temporary = malloc(count * sizeof(word));
        temporary[count / 2] = 1;
        free((word *)temporary);
        word *volatile state = malloc(count * sizeof(word));
        CHECK(affine(state, state, count, 1, 0));
        check_filled(state, count, 0);
    }
}

SCENARIO(reallocation) {
    word *u = new_words(16);
    CHECK(fill(u, 16, 3));
    size_t sizes[] = {16, N, N + 1, 4 * N, N / 2, 8};
    for (size_t index = 1; index < sizeof sizes / sizeof *sizes; index++) {
        size_t size = sizes[index], kept = size < sizes[index - 1] ? size : sizes[index - 1];
        u = index % 2 ? realloc(u, size * sizeof(word)) : reallocarray(u, size, sizeof(word));
        check_filled(u, kept, 3);
        CHECK(fill(u, size, 3));
    }
    free(u);

    /* The C library itself enlarges this one. */
    static char text[100000];
    size_t capacity = 20000;
    char *line = malloc(capacity);
    CHECK(fill((word *)line, capacity / 4, 0));
    FILE *stream = fmemopen(memset(text, 'x', sizeof text), sizeof text, "r");
    CHECK(getline(&line, &capacity, stream) == sizeof text && !memcmp(line, text, sizeof text));
    fclose(stream);
    free(line);
}

SCENARIO(stack_arrays) {
    word frame[3000], other[10];
    for (word round = 0; round < 3; round++) {
        for (word index = 0; index < 3000; index++)
            frame[index] = round;
        CHECK(run_loop((loop){.out = frame + 1, .in = frame + 2, .count = 999, .stride = 3,
                              .scale = 2}));
        CHECK(affine(other, frame, 10, 1, 0));
        for (word index = 0; index < 2997; index++)
            CHECK(frame[index] == (index % 3 == 1 ? 2 * round + index / 3 : round));
        CHECK(other[4] == frame[4] + 4);
    }
}

SCENARIO(foreign_steps) {
    word *input = mmap(NULL, N * 4, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (word index = 0; index < N; index++)
        input[index] = index;
    for (word step = 0; step < argument; step++) {
        CHECK(affine(input, input, N - 5000, 1, 0));
        CHECK(affine(input + 5000, input + 5000, N - 5000, 1, 1));
        CHECK(affine(input + 9, input + 9, 1, 1, 1));
    }
    CHECK(input[9] == 9 + 10 * argument && input[5000] == 5000 + 5001 * argument);
}

/* Ranges that reach into the neighbours, whatever they are. */
SCENARIO(overhanging_ranges) {
    word *arrays[6];
    int on_device = 0;
    for (word index = 0; index < 6; index++)
        fill(arrays[index] = new_words(8 * PAGE_WORDS), 8 * PAGE_WORDS, index);
    for (word index = 0; index < 6; index++)
        on_device += run_loop((loop){.out = arrays[index], .in = arrays[index],
                                     .count = 8 * PAGE_WORDS, .scale = 1, .overhang = 3000});
    for (word index = 0; index < 6; index++)
        for (word at = 0; at < 8 * PAGE_WORDS; at++)
            CHECK(arrays[index][at] == index + 2 * at);
    CHECK(on_device > 0);
}

SCENARIO(unreadable_ranges) {
    word *pages = mmap(NULL, 3 * 65536, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    word *out = new_words(N);
    CHECK(fill(out, N, 0) && !mprotect(pages + 16384, 65536, PROT_NONE));
    /* A high address could be reached by a stack with no limit, or be a sanitizer's. */
    const word *garbage[] = {NULL, (word *)0x2000, (word *)0xdeadbeefdeadbee0, pages};
    for (size_t index = 0; index < sizeof garbage / sizeof *garbage; index++)
        CHECK(!launch_loop((loop){.out = out, .in = garbage[index], .count = 3 * 16384}));
    CHECK(!launch_loop((loop){.out = out, .in = out, .count = (size_t)1 << 44}));
    CHECK(affine(out, pages, 16384, 1, 0));
    check_filled(out, N, 0);
}

SCENARIO(open_ended_ranges) {
    word *u = new_words(N), frame[100];
    loop work = {.out = u + 5, .in = u + 5, .count = N - 5, .range_flags = KG_RANGE_OPEN_END};
    CHECK(run_loop(work));
    check_filled(u + 5, N - 5, 0);
    work.out = unpadded.array + 5;
    CHECK(run_loop(work));
    check_filled(work.out, N - 5, 0);
    work.out = frame;
    work.count = 100;
    CHECK(!run_loop(work));
}

SCENARIO(cache_colours) {
    uintptr_t offsets[8];
    for (int index = 0; index < 8; index++) {
        offsets[index] = (uintptr_t)new_words(4 * N) % 4096;
        for (int earlier = 0; earlier < index; earlier++)
            CHECK(offsets[earlier] != offsets[index]);
    }
}
