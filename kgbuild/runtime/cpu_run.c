#include "cpu.h"

#include "batches.h"
#include "compare.h"
#include "device.h"
#include "policy.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define LARGEST_BATCH (1024 * KG_MIB)

struct kg_cpu_run {
    kg_site_record *record;
    kg_cpu_memory memory;
    int threads;
    int64_t launches;
    double operations;
    kg_floats program_floats;
    int program_errno;
};

/* The first run has the team, and keeps its memory. Any beside it have their own thread only. */
static kg_cpu_run first_run;
static atomic_flag first_run_is_taken = ATOMIC_FLAG_INIT;
static bool is_usable;

static bool is_forced(void) { return kg_settings.policy == KG_POLICY_ALWAYS; }

bool kg_cpu_consider(void) {
    bool is_named = kg_settings.target == KG_TARGET_CPU;
    if (!is_named && kg_settings.target != KG_TARGET_AUTO)
        return false;
    if (!kg_cpu_code_start()) {
        if (is_named)
            kg_fatal("the target cpu is not available: this processor lacks SSE 4.2");
        return false;
    }
    kg_cpu_team_start();
    return is_usable = is_named || is_forced() || kg_cpu_team_size() > 1;
}

bool kg_cpu_is_target(void) { return is_usable && !kg_device_is_wanted() && !kg_device_is_open(); }

int64_t kg_cpu_target_threads(void) { return kg_cpu_is_target() ? kg_cpu_team_size() : 0; }

bool kg_cpu_has_code(const kg_site *site) {
    static atomic_flag warned = ATOMIC_FLAG_INIT;
    if (site->flags & (KG_SITE_SERIAL | KG_SITE_FOR_DEVICES) || !site->kernel_count)
        return false;
    if (!site->kernels[0]->cpu && kg_settings.target == KG_TARGET_CPU &&
        !atomic_flag_test_and_set(&warned))
        kg_fall_back("%s:%" PRId64 ": built without cpu; running on the host", site->file,
                     site->line);
    return site->kernels[0]->cpu != NULL;
}

/* Under the lock, so that no thread runs a kernel whose functions are half found. */
static bool link_code(kg_site *site) {
    kg_site_record *record = site->state;
    if (record->is_linked_for_cpu)
        return true;
    if (kg_lock_is_mine())
        return false;
    kg_lock();
    for (int64_t index = 0; index < site->kernel_count; index++)
        kg_cpu_code_link(site->kernels[index]->cpu);
    kg_unlock();
    return record->is_linked_for_cpu = true;
}

kg_work kg_cpu_offer(const kg_site *site, kg_range *ranges, size_t range_count,
                     const kg_cost *cost) {
    kg_work work = {.cost = *cost};
    if (!is_usable || !kg_cpu_has_code(site))
        return work;
    kg_cpu_memory memory = {ranges, range_count, .is_compared = kg_compare_is_due(site)};
    work.saved_bytes = kg_cpu_snapshot_bytes(&memory);
    work.threads = work.saved_bytes == SIZE_MAX ? 0 : kg_cpu_team_size();
    return work;
}

static void leave(kg_cpu_run *run, bool done) {
    int program_errno = run->program_errno;
    run->record->runs[done ? KG_TARGET_CPU : KG_TARGET_HOST]++;
    run->record->launches += run->launches;
    kg_floats_set(run->program_floats);
    if (run == &first_run) {
        atomic_flag_clear(&first_run_is_taken);
    } else {
        kg_cpu_memory_release(&run->memory);
        free(run);
    }
    errno = program_errno;
}

kg_cpu_run *kg_cpu_begin(kg_site *site, kg_range *ranges, size_t range_count, const kg_cost *cost) {
    kg_site_record *record = site->state;
    if (record->switched_off || !kg_cpu_has_code(site)) {
        kg_site_stay_on_host(site);
        return NULL;
    }
    if (!kg_batch_fits(site, ranges, range_count, LARGEST_BATCH))
        return NULL;
    bool is_first = !atomic_flag_test_and_set(&first_run_is_taken);
    if ((!is_first && !is_forced() && !kg_settings.is_frozen) || kg_compare_is_under_way()) {
        if (is_first)
            atomic_flag_clear(&first_run_is_taken);
        record->runs[KG_TARGET_HOST]++;
        return NULL;
    }
    int program_errno = errno;
    kg_cpu_run *run = is_first ? &first_run : kg_new(sizeof *run);
    run->record = record;
    run->launches = 0;
    run->threads = is_first ? kg_cpu_team_size() : 1;
    run->memory.ranges = ranges;
    run->memory.range_count = range_count;
    run->memory.is_compared = kg_compare_is_due(site);
    run->operations = cost->operations;
    run->program_errno = program_errno;
    run->program_floats = kg_floats_get();
    kg_floats_set(kg_floats_quiet(run->program_floats));
    /* Undoing a run would also undo what other threads have written between its elements. */
    bool is_safe = (is_first && !kg_cpu_team_is_nested()) || !kg_cpu_snapshot_bytes(&run->memory);
    if (is_safe && link_code(site) &&
        kg_cpu_memory_bind(&run->memory, site, run->threads))
        return run;
    leave(run, false);
    return NULL;
}

void kg_cpu_launch(kg_cpu_run *run, const kg_kernel *kernel, const uint64_t *arguments) {
    int threads = kernel->cpu->is_threaded ? run->threads : 1;
    kg_cpu_team_run(kg_cpu_code_of(kernel->cpu), arguments, threads);
    run->launches++;
}

static bool take_output(const kg_cpu_run *run, kg_output *output) {
    const int64_t *log = run->memory.log;
    size_t words = (size_t)log[KG_LOG_USED];
    if (log[KG_LOG_ABANDONED] || log[KG_LOG_USED] > log[KG_LOG_CAPACITY])
        return false;
    int64_t *records = words ? malloc(words * sizeof *records) : NULL;
    if (records)
        memcpy(records, log + KG_LOG_RECORDS, words * sizeof *records);
    if (!words || (records && kg_output_adopt(output, run->record->site, records, words)))
        return true;
    free(records);
    return false;
}

static bool keep_for_comparison(const kg_cpu_run *run) {
    const kg_range *ranges = run->memory.ranges, *end = ranges + run->memory.range_count;
    bool kept = true;
    for (const kg_range *range = ranges; range < end && kept; range++) {
        kg_extent written = {(uintptr_t)range->write_begin, (uintptr_t)range->write_end};
        void *copy = kg_is_empty(written) ? NULL : kg_compare_keep_result(written);
        if (copy)
            memcpy(copy, range->write_begin, kg_size(written));
        kept = copy || kg_is_empty(written);
    }
    kg_lock();
    if (kept)
        kg_compare_await_host(run->record->site, run->operations);
    else
        kg_compare_cancel();
    kg_unlock();
    return kept;
}

int64_t kg_cpu_end(kg_cpu_run *run, kg_output *output) {
    kg_site_record *record = run->record;
    bool done = !run->memory.log || take_output(run, output);
    int64_t outcome = done ? KG_RUN_DONE : 0;
    if (done && run->memory.is_compared)
        outcome = keep_for_comparison(run) ? KG_RUN_COMPARED : 0;
    if (outcome != KG_RUN_DONE)
        kg_cpu_memory_undo(&run->memory);
    if (!done && !kg_floats_explain(record, run->memory.log[KG_LOG_ABANDONED]) &&
        !record->abandoned)
        kg_note("%s:%" PRId64 ": the host repeats this run", record->file, record->line);
    record->abandoned += !done;
    if (run->memory.log && run == &first_run)
        kg_policy_note_outcome(record, !done);
    leave(run, outcome != 0);
    return outcome;
}
