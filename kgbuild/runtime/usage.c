#include "usage.h"

#include "device.h"

#include <stdlib.h>

/* Marks cost a few microseconds, so after a site's first runs only some are timed. */
enum { FIRST_RUNS_TIMED = 16, ONE_RUN_TIMED_IN = 16, SPELL = 16, MOST_PENDING = 256 };
enum { LEAST_DELAY_NANOSECONDS = 100000 };

typedef struct {
    _Atomic int64_t runs, operations, footprint_bytes;
    /* The first run is kept apart, as it may warm things up. */
    _Atomic int64_t first_operations, first_nanoseconds;
    _Atomic int64_t timed_runs, timed_operations, timed_nanoseconds;
} account;

typedef struct kg_usage {
    account on_cpu, on_device;
    kg_target device_target;
    kg_kernel_facts kernels; /* the most of any */
    int64_t loading_nanoseconds;
    _Atomic int64_t refusal;
} kg_usage;

typedef struct {
    void *start, *end; /* kept for reuse */
    account *account;
    int64_t operations;
    bool is_first;
} timed_run;

static timed_run pending[MOST_PENDING];
static size_t collected_count, queued_count;
static bool is_timing;

static kg_usage *usage_of(kg_site_record *record) {
    record = record->first_member ? record->first_member : record;
    kg_usage *usage = record->usage, *fresh = usage ? NULL : kg_new(sizeof *fresh);
    if (fresh && atomic_compare_exchange_strong(&record->usage, &usage, fresh))
        return fresh;
    free(fresh);
    return usage;
}

kg_run_size kg_usage_size(const kg_range *ranges, size_t range_count, const kg_cost *cost) {
    double operations = cost->operations > 1e15 ? 1e15 : cost->operations;
    kg_run_size size = {.operations = operations > 1 ? (int64_t)operations : 1};
    for (const kg_range *range = ranges; range < ranges + range_count; range++) {
        size_t bytes = kg_size((kg_extent){(uintptr_t)range->begin, (uintptr_t)range->end});
        kg_extent written = {(uintptr_t)range->write_begin, (uintptr_t)range->write_end};
        bytes += range->flags & KG_RANGE_SCRATCH ? bytes : kg_size(written);
        size.footprint_bytes += (int64_t)kg_min(bytes, (size_t)1 << 40);
    }
    return size;
}

void kg_usage_note_refusal(kg_site_record *record, int64_t refusal) {
    if (record->first_member)
        return;
    if (record->usage || !kg_lock_is_mine()) /* no allocation in a signal handler */
        usage_of(record)->refusal = refusal;
}

/* Returns how many came before. */
static int64_t count_run(account *where, kg_run_size size) {
    where->operations += size.operations;
    where->footprint_bytes += size.footprint_bytes;
    return where->runs++;
}

static void count_time(account *where, bool is_first, int64_t operations, int64_t nanoseconds) {
    *(is_first ? &where->first_operations : &where->timed_operations) += operations;
    *(is_first ? &where->first_nanoseconds : &where->timed_nanoseconds) += nanoseconds;
    where->timed_runs++;
}

void kg_usage_note_cpu_run(kg_site_record *record, kg_run_size size, int64_t nanoseconds) {
    account *where = &usage_of(record)->on_cpu;
    count_time(where, count_run(where, size) == 0, size.operations, nanoseconds);
}

void kg_usage_note_loading(kg_site_record *record, int64_t nanoseconds) {
    kg_usage *usage = usage_of(record);
    usage->loading_nanoseconds += nanoseconds;
    usage->device_target = kg_device_target();
    for (int64_t index = 0; index < record->site->kernel_count; index++) {
        kg_kernel_facts facts = kg_device_describe(record->site->kernels[index]);
        if (facts.registers > usage->kernels.registers)
            usage->kernels.registers = facts.registers;
        if (facts.local_bytes > usage->kernels.local_bytes)
            usage->kernels.local_bytes = facts.local_bytes;
    }
}

/* At random, since a site's sizes often come round in a cycle. And in spells, since a mark ends
 * a sequence of launches. */
static bool is_drawn(void) {
    static uint64_t state;
    static int rest_of_spell;
    state = state * UINT64_C(6364136223846793005) + 1;
    if (!rest_of_spell && (state >> 40) % (ONE_RUN_TIMED_IN * SPELL) == 0)
        rest_of_spell = SPELL;
    return rest_of_spell && rest_of_spell--;
}

void kg_usage_begin_on_device(kg_site_record *record, kg_run_size size) {
    account *where = &usage_of(record)->on_device;
    int64_t earlier = count_run(where, size);
    is_timing = earlier < FIRST_RUNS_TIMED || is_drawn();
    if (is_timing && queued_count - collected_count == MOST_PENDING)
        kg_usage_collect();
    timed_run *run = &pending[queued_count % MOST_PENDING];
    is_timing = is_timing && queued_count - collected_count < MOST_PENDING &&
                kg_device_mark(&run->start);
    if (is_timing)
        *run = (timed_run){run->start, run->end, where, size.operations, earlier == 0};
}

void kg_usage_end_on_device(void) {
    if (is_timing && kg_device_mark(&pending[queued_count % MOST_PENDING].end)) {
        queued_count++;
        kg_device_pass_marks();
    }
    is_timing = false;
}

void kg_usage_collect(void) {
    for (int64_t nanoseconds; collected_count < queued_count; collected_count++) {
        const timed_run *run = &pending[collected_count % MOST_PENDING];
        if (!kg_device_time_between(run->start, run->end, &nanoseconds))
            return;
        count_time(run->account, run->is_first, run->operations, nanoseconds);
    }
}

/* Runs that were not timed are taken to have gone at the pace of those that were. */
static int64_t total_nanoseconds(const account *where) {
    bool has_later = where->timed_operations > 0;
    __int128 nanoseconds = has_later ? where->timed_nanoseconds : where->first_nanoseconds;
    int64_t operations = has_later ? where->timed_operations : where->first_operations;
    int64_t rest = where->operations - where->first_operations;
    return where->first_nanoseconds + (operations ? (int64_t)(nanoseconds * rest / operations) : 0);
}

/* Drivers compile or load a kernel at its first launch, which is no part of its own time. */
static int64_t delay_of_first(const account *where) {
    if (!where->timed_operations)
        return 0;
    __int128 usual =
        (__int128)where->timed_nanoseconds * where->first_operations / where->timed_operations;
    __int128 delay = where->first_nanoseconds - usual;
    return delay > usual && delay > LEAST_DELAY_NANOSECONDS ? (int64_t)delay : 0;
}

static void write_account(kg_json *out, const char *before, kg_target target, const account *where,
                          int64_t delay) {
    kg_json_text(out, before);
    kg_json_string(out, kg_target_names[target]);
    kg_json_seconds(out, ": {", "seconds", total_nanoseconds(where) - delay);
    kg_json_count(out, ", ", "timed_runs", where->timed_runs);
    kg_json_count(out, ", ", "operations", where->operations);
    kg_json_count(out, ", ", "footprint_bytes", where->footprint_bytes);
    kg_json_text(out, "}");
}

void kg_usage_write(kg_json *out, const kg_site_record *record) {
    static const char *const refusals[] = {
        [KG_REFUSED_OVERLAP] = "overlap",       [KG_REFUSED_DEPENDENCE] = "dependence",
        [KG_REFUSED_SHAPE] = "shape",           [KG_REFUSED_OUTPUT] = "output",
        [KG_REFUSED_ASSUMPTION] = "assumption", [KG_REFUSED_NARROW] = "narrow"};
    const kg_usage *usage = record->usage;
    if (!usage)
        return;
    int64_t refusal = usage->refusal;
    if (refusal > 0 && refusal < (int64_t)KG_COUNT(refusals)) {
        kg_json_text(out, ", \"last_refusal\": ");
        kg_json_string(out, refusals[refusal]);
    }
    if (usage->kernels.registers) {
        kg_json_count(out, ", ", "registers", usage->kernels.registers);
        kg_json_count(out, ", ", "local_bytes", usage->kernels.local_bytes);
    }
    int64_t delay = delay_of_first(&usage->on_device);
    kg_json_seconds(out, ", ", "loading_seconds", usage->loading_nanoseconds + delay);
    kg_json_text(out, ", \"work\": {");
    if (usage->on_cpu.runs)
        write_account(out, "", KG_TARGET_CPU, &usage->on_cpu, 0);
    if (usage->on_device.runs)
        write_account(out, usage->on_cpu.runs ? ", " : "", usage->device_target, &usage->on_device,
                      delay);
    kg_json_text(out, "}");
}
