#include "run.h"

#include "batches.h"
#include "capture.h"
#include "compare.h"
#include "cpu.h"
#include "deferred.h"
#include "device.h"
#include "log.h"
#include "mirror.h"
#include "pages.h"
#include "patch.h"
#include "policy.h"
#include "process.h"
#include "stopwatch.h"
#include "trials.h"
#include "tuning.h"
#include "undo.h"
#include "warm_up.h"

#include <inttypes.h>
#include <string.h>

struct kg_run {
    kg_site_record *record;
    kg_binding binding;
    int64_t launches;
    double operations;
    bool is_followed, is_captured;
};

/* The lock is held from beginning to end, so there is only ever one on a device. */
static kg_run current;

static bool stays_on_host_for_good(const kg_site_record *record) {
    return !(kg_device_is_wanted() || kg_cpu_is_target()) || record->switched_off;
}

void kg_run_refuse(kg_site *site, int64_t refusal) {
    static const char *const reasons[] = {
        [KG_REFUSED_OVERLAP] = "a written array overlaps another variable",
        [KG_REFUSED_DEPENDENCE] = "its iterations depend on each other",
        [KG_REFUSED_SHAPE] = "a subscript is out of bounds or a layout is unsuitable",
        [KG_REFUSED_OUTPUT] = "it prints, and libgfortran is out of reach",
        [KG_REFUSED_ASSUMPTION] = "a switch, a shape or a library is not what it was linked for",
        [KG_REFUSED_NARROW] = "it has few iterations, each with much work"};
    kg_site_record *record = site->state;
    if (!record)
        return;
    if (record->refusals++ == 0 && refusal > 0 && refusal < (int64_t)KG_COUNT(reasons))
        kg_note("%s:%" PRId64 ": %s, as %s", record->file, record->line,
                site->flags & KG_SITE_JOINED ? "not joined with its neighbours" : "on the host",
                reasons[refusal]);
    if (site->flags & KG_SITE_JOINED)
        kg_site_note_refused_join(site);
    if (stays_on_host_for_good(record))
        kg_site_stay_on_host(site);
    else
        kg_policy_note_refusal(record, ++record->runs[KG_TARGET_HOST]);
}

static bool load(kg_site *site) {
    static bool warned;
    kg_site_record *record = site->state;
    if (record->loaded)
        return true;
    kg_error error = kg_device_load(site);
    if (error && !kg_device_failure()) {
        (warned ? kg_note : kg_fall_back)("%s:%" PRId64 ": cannot load the kernels (%s); "
                                          "running on the host", record->file, record->line, error);
        warned = true;
    }
    record->switched_off = error != NULL;
    record->loaded = !error;
    if (record->loaded)
        kg_tuning_apply(record);
    return record->loaded;
}

static bool prepare_to_undo(kg_site *site, kg_binding *binding) {
    if (binding->log && !kg_log_open(site->state, binding->log))
        return false;
    if (!binding->is_compared)
        return !binding->log || kg_undo_prepare(binding);
    if (kg_undo_prepare(binding) && (!kg_compare_wants_old_contents() ||
                                     kg_binding_copy_written(binding, kg_compare_keep_old)))
        return true;
    kg_compare_cancel();
    return false;
}

/* Null where the device is no option for this run. */
static kg_binding *describe(kg_site *site, kg_range *ranges, size_t range_count) {
    kg_binding *binding = &current.binding;
    if (site->flags & KG_SITE_FOREIGN && !kg_device_takes_foreign_kernels())
        return NULL;
    binding->is_compared = kg_compare_is_due(site);
    return kg_device_is_wanted() && !kg_process_is_forking() && !kg_warm_up_is_overdue() &&
                   kg_binding_describe(binding, ranges, range_count)
               ? binding
               : NULL;
}

/* The wait is bounded by what it could save, and comes before the stopwatch starts. */
static bool is_held_up_by_compiling(kg_site *site, const kg_work *work) {
    if (site->unit->state || site->flags & KG_SITE_FORCED || !kg_policy_may_go_on_meanwhile())
        return false;
    if (kg_device_is_open())
        kg_device_compile_in_background(site->unit);
    return !kg_warm_up_await(kg_policy_loss_at_home(site, work));
}

static kg_place choose(kg_site *site, kg_range *ranges, size_t range_count, const kg_work *work) {
    /* Frozen choices must not depend on when the device turns out to be missing. */
    if (kg_settings.is_frozen && kg_device_is_wanted() && !kg_device_is_open())
        kg_process_open_device(site->unit);
    kg_place place = kg_policy_choose(site, describe(site, ranges, range_count), work);
    if (place != KG_ON_DEVICE)
        return place;
    /* Opening can change the memory mode, and with it the description. */
    bool is_open = kg_device_is_open() ||
                   (!is_held_up_by_compiling(site, work) && kg_process_open_device(site->unit) &&
                    describe(site, ranges, range_count));
    return is_open && !is_held_up_by_compiling(site, work) ? KG_ON_DEVICE
                                                           : kg_policy_choose(site, NULL, work);
}

static bool begin_on_device(kg_site *site, const kg_work *work) {
    kg_binding *binding = &current.binding;
    if (!load(site) ||
        !kg_batch_fits(site, binding->ranges, binding->range_count, kg_device_capacity() / 2))
        return false;
    if (!kg_binding_establish(binding) || !prepare_to_undo(site, binding)) {
        if (!kg_device_failure()) /* other processes may have some of the memory */
            kg_batch_note_need(site, 2, 1);
        return false;
    }
    current.record = site->state;
    current.launches = 0;
    current.operations = work->cost.operations;
    kg_device_expect(&work->cost,
                     (kg_short_run){site->unit, binding->ranges, binding->range_count});
    current.is_followed = site->flags & KG_SITE_FOLLOWED;
    if (current.is_followed)
        kg_site_expect_leftovers(site);
    current.is_captured = kg_settings.capture.file && kg_capture_begin(site->state, binding);
    if (!current.is_captured)
        kg_stopwatch_start(site, work, KG_ON_DEVICE);
    return true;
}

static kg_run *begin_on_cpu(kg_site *site, kg_range *ranges, size_t range_count,
                            const kg_cost *cost) {
    kg_cpu_run *run = kg_cpu_begin(site, ranges, range_count, cost);
    if (!run)
        kg_stopwatch_stop(KG_ON_CPU, false);
    return (kg_run *)run;
}

static bool cannot_ask(void) {
    /* The lock can be this thread's in a signal handler. */
    if (kg_lock_is_mine() || kg_compare_is_under_way())
        return true;
    /* The program's own threads have the processors, and should not queue to be told so. */
    return kg_settings.policy == KG_POLICY_AUTO && !kg_settings.is_frozen && !kg_device_is_open() &&
           kg_settings.target != KG_TARGET_CUDA && kg_settings.target != KG_TARGET_OPENCL &&
           kg_lock_is_taken();
}

kg_run *kg_run_begin(kg_site *site, kg_range *ranges, int64_t range_count, const kg_cost *cost) {
    kg_site_record *record = site->state;
    size_t count = (size_t)range_count;
    if (!record) /* called from a constructor that ran before ours */
        return NULL;
    if (stays_on_host_for_good(record) || (kg_cpu_is_target() && !kg_cpu_has_code(site))) {
        kg_site_stay_on_host(site);
        return NULL;
    }
    /* Compare mode checks the members and the joined site in turns. */
    if (site->flags & KG_SITE_JOINED && kg_compare_is_due(site) && record->turns++ % 2 == 0)
        return NULL;
    if (kg_cpu_is_target() && kg_settings.policy == KG_POLICY_ALWAYS)
        return (kg_run *)kg_cpu_begin(site, ranges, count, cost);
    if (cannot_ask()) {
        record->runs[KG_TARGET_HOST]++;
        return NULL;
    }
    kg_patch_refresh_after_dlopen();
    kg_lock();
    kg_work work = kg_cpu_offer(site, ranges, count, cost);
    kg_place place = choose(site, ranges, count, &work);
    if (place == KG_ON_DEVICE && begin_on_device(site, &work))
        return &current;
    if (place == KG_ON_CPU && kg_deferred_is_mine())
        kg_deferred_settle();
    kg_mirror_recover();
    if (place != KG_ON_DEVICE)
        kg_stopwatch_start(site, &work, place);
    kg_unlock();
    if (place == KG_ON_CPU)
        return begin_on_cpu(site, ranges, count, cost);
    record->runs[KG_TARGET_HOST] += !kg_batch_is_too_large(site);
    return NULL;
}

void kg_run_end_on_host(const int64_t *gate) {
    kg_stopwatch_stop_on_host(gate);
    kg_compare_conclude(gate);
}

int64_t kg_run_uses_cpu(const kg_run *run) { return run != &current; }

void kg_run_launch(kg_run *run, kg_kernel *kernel, int64_t blocks_x, int64_t blocks_y,
                   int64_t blocks_z, const uint64_t *arguments) {
    if (kg_run_uses_cpu(run)) {
        kg_cpu_launch((kg_cpu_run *)run, kernel, arguments);
        return;
    }
    const int64_t blocks[] = {blocks_x, blocks_y, blocks_z};
    if (run->binding.log)
        kg_log_note_launch(kernel, blocks, arguments);
    if (run->is_captured)
        kg_capture_launch(kernel, blocks, arguments);
    if (!kg_device_failure() && kg_trials_launch(run->record, kernel, blocks, arguments))
        run->launches++;
}

void kg_run_read_scratch(kg_run *run, const kg_range *scratch, void *destination, int64_t bytes) {
    if (kg_run_uses_cpu(run)) {
        memcpy(destination, (const char *)scratch->buffer + scratch->offset, (size_t)bytes);
        return;
    }
    if (run->is_captured)
        kg_capture_result(scratch, (size_t)bytes);
    size_t offset = (size_t)scratch->offset;
    if (bytes > 0 && (kg_device_failure() ||
                      !kg_device_read(scratch->buffer, offset, (size_t)bytes, destination)))
        memset(destination, 0, (size_t)bytes);
}

static bool is_abandoned(kg_run *run, kg_output *output) {
    if (!run->binding.log || kg_device_failure())
        return false;
    bool abandoned = !kg_log_close(run->record, &run->binding, output) && !kg_device_failure();
    if (kg_batch_is_too_large(run->record->site))
        return abandoned;
    run->record->abandoned += abandoned;
    kg_policy_note_outcome(run->record, abandoned);
    return abandoned;
}

int64_t kg_run_end(kg_run *run, kg_output *output) {
    if (kg_run_uses_cpu(run)) {
        int64_t outcome = kg_cpu_end((kg_cpu_run *)run, output);
        kg_stopwatch_stop(KG_ON_CPU, outcome == KG_RUN_DONE);
        return outcome;
    }
    kg_stopwatch_stop(KG_ON_DEVICE, !kg_device_failure());
    if (run->is_captured)
        kg_capture_end(&run->binding);
    bool changed = false;
    bool abandoned = is_abandoned(run, output), is_compared = run->binding.is_compared;
    bool has_results = is_compared && !abandoned && !kg_device_failure() &&
                       kg_binding_copy_written(&run->binding, kg_compare_keep_result);
    bool undone = (abandoned || is_compared) && !kg_device_failure() && kg_undo_run(&run->binding);
    bool done = !undone && !kg_device_failure() &&
                kg_binding_finish(&run->binding, run->record, run->is_followed, &changed);
    if (!done && !undone && (changed || (run->launches && !kg_binding_undo(&run->binding))))
        kg_pages_report_loss(run->record);
    int64_t outcome = done ? KG_RUN_DONE : has_results && undone ? KG_RUN_COMPARED : 0;
    if (outcome == KG_RUN_COMPARED)
        kg_compare_await_host(run->record->site, run->operations);
    else if (is_compared)
        kg_compare_cancel();
    run->record->runs[outcome ? kg_device_target() : KG_TARGET_HOST] +=
        !kg_batch_is_too_large(run->record->site);
    run->record->launches += run->launches;
    kg_mirror_recover();
    kg_unlock();
    return outcome;
}

void kg_run_settle(void) {
    if (!kg_deferred_is_mine() || kg_lock_is_mine())
        return;
    kg_lock();
    kg_deferred_settle();
    kg_unlock();
}
