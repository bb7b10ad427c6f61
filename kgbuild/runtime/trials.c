#include "trials.h"

#include "device.h"
#include "stopwatch.h"
#include "warm_up.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    FEWEST_BLOCKS = 128,
    LAUNCHES_BEFORE_TRIALS = 32,
    MOST_ENTRIES = KG_MOST_SHAPES + 1, /* the shape for occupancy comes first */
    ROUNDS = 3,
    SHORTEST_NANOSECONDS = 40000, /* below this, waiting for the device is most of the time */
    MOST_VARIANTS = 64,           /* their modules are never unloaded */
    MOST_VARIANTS_OF_CASE = 3,
    MISSES_BEFORE_RETRY = 16
};
#define LEAST_GAIN 0.03
/* A case first runs for this long, so that compiling adds a few percent at most. */
#define EARNING_NANOSECONDS 2e9
#define EARNING_NANOSECONDS_PER_BYTE 0.3e6

typedef struct kg_trial {
    enum { SHAPES, EARNING, COMPILING, CODE, SETTLED } stage;
    kg_grid grids[MOST_ENTRIES];
    size_t count, turn;
    int64_t best[MOST_ENTRIES]; /* nanoseconds */
    int64_t nanoseconds;        /* of the winner */
    kg_side_job job;
    void *candidate;
    int variants, misses;
    size_t code_bytes;
} kg_trial;

static void begin_contest(kg_trial *trial, size_t count) {
    trial->count = count;
    trial->turn = 0;
    for (size_t index = 0; index < count; index++)
        trial->best[index] = INT64_MAX;
}

/* Times the entry whose turn it is. */
static bool timed_launch(kg_case *each, const kg_grid *grid, void *handle,
                         const uint64_t *arguments) {
    kg_trial *trial = each->trial;
    if (!kg_device_wait())
        return false;
    int64_t start = kg_nanoseconds();
    if (!kg_case_launch(each, grid, handle, arguments))
        return false;
    kg_device_wait(); /* a failure is recorded, and the kernel was queued all the same */
    int64_t nanoseconds = kg_nanoseconds() - start, *best = &trial->best[trial->turn++ % trial->count];
    *best = nanoseconds < *best ? nanoseconds : *best;
    return true;
}

/* The first entry stays unless another is clearly faster. */
static size_t winner(kg_trial *trial) {
    size_t found = 0;
    for (size_t index = 1; index < trial->count; index++)
        found = trial->best[index] < trial->best[found] ? index : found;
    found = (double)trial->best[found] < (1 - LEAST_GAIN) * (double)trial->best[0] ? found : 0;
    trial->nanoseconds = trial->best[found];
    return found;
}

static bool try_shape(const kg_site_record *record, kg_case *each, const uint64_t *arguments) {
    kg_trial *trial = each->trial;
    bool queued = timed_launch(each, &trial->grids[trial->turn % trial->count], NULL, arguments);
    if (trial->best[0] < SHORTEST_NANOSECONDS) {
        trial->stage = SETTLED;
        each->may_specialise = false;
    } else if (trial->turn == ROUNDS * trial->count) {
        each->chosen = trial->grids[winner(trial)];
        each->is_tried = true;
        trial->stage = each->may_specialise ? EARNING : SETTLED;
        const int64_t *shifts = each->chosen.shifts;
        if (trial->count > 1)
            kg_note("%s:%" PRId64 ": of %zu shapes, %s takes blocks of %dx%dx%d", record->file,
                    record->line, trial->count, each->name, 1 << shifts[0], 1 << shifts[1],
                    1 << shifts[2]);
    }
    return queued;
}

static bool has_earned_variant(const kg_case *each) {
    double spent = (double)each->launches * (double)each->trial->nanoseconds;
    double price = EARNING_NANOSECONDS + EARNING_NANOSECONDS_PER_BYTE * (double)each->trial->code_bytes;
    bool is_free = kg_settings.trials == KG_TRY_ALL && kg_settings.policy == KG_POLICY_ALWAYS;
    return is_free || spent > price * (each->trial->variants + 1);
}

static void start_compiling(const kg_site_record *record, kg_case *each) {
    static int variant_count;
    kg_trial *trial = each->trial;
    each->variant = NULL;
    memcpy(each->edits.is_constant, each->seen.is_constant, each->slot_count);
    memcpy(each->edits.values, each->seen.values, each->slot_count * sizeof(uint64_t));
    char *code = kg_device_kernel_text(record->site->unit, each->kernel, &each->edits);
    trial->code_bytes = code ? strlen(code) : 0;
    if (!code || variant_count == MOST_VARIANTS || !has_earned_variant(each)) {
        trial->stage = code && variant_count < MOST_VARIANTS ? EARNING : SETTLED;
        free(code);
        return;
    }
    trial->job = (kg_side_job){.code = code};
    if (!kg_device_compile_aside(&trial->job)) {
        if (kg_settings.trials != KG_TRY_ALL) {
            trial->stage = SETTLED;
            free(code);
            return;
        }
        kg_device_compile_now(&trial->job);
    }
    variant_count++;
    trial->variants++;
    trial->stage = COMPILING;
}

static void finish_compiling(kg_case *each) {
    kg_trial *trial = each->trial;
    trial->candidate = kg_device_kernel_of(&trial->job, each->name);
    trial->stage = trial->candidate ? CODE : SETTLED;
    trial->misses = 0;
    begin_contest(trial, 2);
}

static bool try_code(const kg_site_record *record, kg_case *each, const uint64_t *arguments) {
    kg_trial *trial = each->trial;
    void *handle = trial->turn % 2 ? trial->candidate : NULL;
    bool queued = timed_launch(each, &each->chosen, handle, arguments);
    if (trial->turn == (ROUNDS + 1) * trial->count) { /* a first launch may load the code */
        each->variant = winner(trial) ? trial->candidate : NULL;
        trial->stage = SETTLED;
        kg_note("%s:%" PRId64 ": specialised, %s takes %.1f us against %.1f", record->file,
                record->line, each->name, 1e-3 * (double)trial->best[1],
                1e-3 * (double)trial->best[0]);
    }
    return queued;
}

/* A value that was taken for constant has changed. The next variant leaves it out. */
static void note_miss(kg_trial *trial) {
    if (++trial->misses == MISSES_BEFORE_RETRY)
        trial->stage = trial->variants < MOST_VARIANTS_OF_CASE ? EARNING : SETTLED;
}

/* A remembered shape is only timed, to learn when the case has earned a variant. */
static void begin_trials(kg_case *each) {
    kg_trial *trial = each->trial = kg_new(sizeof *trial);
    size_t first = memcmp(&each->chosen, &each->own, sizeof each->own) != 0;
    trial->grids[0] = each->chosen;
    begin_contest(
        trial, each->is_tried ? 1 : first + kg_grid_alternatives(&each->own, trial->grids + first));
    if (trial->count == 1 && !each->may_specialise)
        trial->stage = SETTLED;
}

static bool advance(const kg_site_record *record, kg_case *each, const uint64_t *arguments) {
    if (!each->trial)
        begin_trials(each);
    kg_trial *trial = each->trial;
    if (trial->stage == SHAPES)
        return try_shape(record, each, arguments);
    if (trial->stage == EARNING && has_earned_variant(each) && !kg_warm_up_has_side_job())
        start_compiling(record, each);
    if (trial->stage == COMPILING && trial->job.is_finished)
        finish_compiling(each);
    bool fits = (trial->stage == CODE || each->variant) && kg_case_fits(each, arguments);
    if (trial->stage == CODE && fits)
        return try_code(record, each, arguments);
    if (!fits && (trial->stage == CODE || (trial->stage == SETTLED && each->variant)))
        note_miss(trial);
    return kg_case_launch(each, &each->chosen, fits ? each->variant : NULL, arguments);
}

/* By default it must not hold the program up, nor add to the cost of a short launch. */
static bool may_specialise(void) {
    if (kg_settings.trials == KG_TRY_AUTO)
        return !kg_device_expects_short_kernels() && kg_device_can_compile_aside();
    return kg_settings.trials == KG_TRY_ALL;
}

bool kg_trials_launch(kg_site_record *record, const kg_kernel *kernel, const int64_t blocks[3],
                      const uint64_t *arguments) {
    bool may_try = kg_settings.trials != KG_TRY_NONE && !(record->site->flags & KG_SITE_FOREIGN) &&
                   (double)blocks[0] * (double)blocks[1] * (uint32_t)blocks[2] >= FEWEST_BLOCKS;
    if (!may_try && !record->cases)
        return kg_device_launch(kernel, blocks, arguments);
    kg_grid grid = kg_grid_of(kernel, blocks, arguments);
    kg_case *each = kg_case_find(record, kernel, &grid);
    if (!each && may_try && (each = kg_case_add(record, kernel, &grid)))
        each->chosen = kg_grid_for_occupancy(&grid, kg_device_describe(kernel).registers);
    if (!each)
        return kg_device_launch(kernel, blocks, arguments);
    if (may_try && !each->is_tuned && !each->launches)
        each->may_specialise = may_specialise();
    kg_case_note_launch(each, arguments);
    if (may_try && !each->is_tuned && each->launches > LAUNCHES_BEFORE_TRIALS)
        return advance(record, each, arguments);
    bool fits = each->variant && kg_case_fits(each, arguments);
    return kg_case_launch(each, &each->chosen, fits ? each->variant : NULL, arguments);
}
