#include "profile.h"

#include "compare.h"
#include "device.h"
#include "differences.h"
#include "json.h"
#include "places.h"
#include "samples.h"
#include "sites.h"
#include "stopwatch.h"
#include "transfers.h"
#include "usage.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

kg_counter_values kg_counters;

static pid_t profiled_process; /* a forked child must not overwrite its parent's profile */
static int64_t start_time;

static void put_variable(kg_json *out, const kg_differences *found) {
    kg_json_text(out, "\n    {\"variable\": ");
    kg_json_string(out, found->name);
    kg_json_count(out, ", ", "values", found->values);
    kg_json_count(out, ", ", "mismatches", found->mismatches);
    for (int measure = 0; measure < KG_MEASURE_COUNT; measure++) {
        const kg_largest *largest = &found->largest[measure];
        char place[256];
        kg_json_text(out, ", ");
        kg_json_string(out, kg_measure_names[measure]);
        kg_json_real(out, ": {\"largest\": ", largest->amount);
        if (largest->amount > 0) {
            kg_json_text(out, ", \"at\": ");
            kg_json_string(out, kg_differences_place(found, largest, place, sizeof place));
            kg_json_real(out, ", \"host\": ", largest->host);
            kg_json_real(out, ", \"device\": ", largest->device);
        }
        kg_json_text(out, "}");
    }
    kg_json_text(out, "}");
}

static void put_variables(kg_json *out, const kg_site_record *record, const char **separator) {
    for (int64_t index = 0; index < record->difference_count; index++) {
        if (record->differences[index].values) {
            kg_json_text(out, *separator);
            put_variable(out, &record->differences[index]);
            *separator = ",";
        }
    }
}

/* A joined site's runs count for every member, and the rest of its figures for the first. */
static void put_site(kg_json *out, const kg_site_record *record) {
    static const kg_site_record none;
    const kg_site_record *joined = record->joined ? record->joined : &none;
    const kg_site_record *led = joined->first_member == record ? joined : &none;
    const char *separator = "";
    kg_json_text(out, "\n  {\"file\": ");
    kg_json_string(out, record->file);
    kg_json_count(out, ", ", "line", record->line);
    if (record->joined)
        kg_json_count(out, ", ", "joined_at", joined->line);
    kg_json_count(out, ", ", "mismatches", record->mismatches + led->mismatches);
    if (kg_settings.compare.runs) {
        kg_json_count(out, ", ", "compared", record->compared + joined->compared);
        kg_json_text(out, ", \"differences\": [");
        put_variables(out, record, &separator);
        put_variables(out, led, &separator);
        kg_json_text(out, "]");
    }
    kg_json_count(out, ", ", "launches", record->launches + led->launches);
    kg_json_count(out, ", ", "refusals", record->refusals);
    kg_json_count(out, ", ", "abandoned", record->abandoned);
    kg_usage_write(out, record);
    for (int target = 0; target < KG_TARGET_COUNT; target++) {
        /* Where the host repeats a joined run to compare it, the members have declined. */
        int64_t more = target == KG_TARGET_HOST ? -joined->compared : joined->runs[target];
        int64_t runs = record->runs[target] + more;
        kg_json_count(out, target ? ", " : ", \"runs\": {", kg_target_names[target],
                      runs > 0 ? runs : 0);
    }
    kg_json_text(out, record->next ? "}}," : "}}");
}

static void put_profile(kg_json *out) {
    const kg_counter_values *counters = &kg_counters;
    kg_json_text(out, "{\"version\": 1,\n \"sites\": [");
    for (const kg_site_record *record = kg_sites_first(); record; record = record->next)
        if (!record->first_member)
            put_site(out, record);
    kg_json_count(out, "],\n \"transfers\": {", "to_device_bytes", counters->to_device_bytes);
    kg_json_count(out, ", ", "to_host_bytes", counters->to_host_bytes);
    kg_json_count(out, ", ", "host_faults", counters->host_faults);
    kg_json_text(out, "},\n \"device\": {\"name\": ");
    kg_json_string(out, kg_device_name());
    kg_json_count(out, ", ", "waits", counters->waits);
    kg_json_count(out, ", ", "protections", counters->protections);
    kg_json_count(out, ", ", "allocations", counters->allocations);
    kg_json_count(out, ", ", "evictions", counters->evictions);
    kg_json_count(out, ", ", "pinned_bytes", counters->pinned_bytes);
    kg_json_count(out, ", ", "peak_bytes", counters->peak_bytes);
    kg_json_count(out, ", ", "peak_bytes_per_second", kg_device_peak_bandwidth());
    kg_json_seconds(out, "},\n ", "seconds", kg_nanoseconds() - start_time);
    kg_transfers_write(out);
    kg_samples_write(out);
    kg_places_write_images(out);
    kg_json_text(out, "}\n");
    kg_json_flush(out);
}

void kg_profile_write(void) {
    static atomic_flag writing = ATOMIC_FLAG_INIT;
    if (profiled_process != getpid())
        return;
    /* A SIGTERM must not end the process while this or another thread is half way. */
    uint64_t all = UINT64_MAX, blocked;
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all, &blocked, sizeof all);
    while (atomic_flag_test_and_set(&writing))
        syscall(SYS_sched_yield);
    const char *path = kg_settings.profile_path;
    kg_json out = {.file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666)};
    if (out.file < 0) {
        out.error = errno;
    } else {
        put_profile(&out);
        close(out.file);
    }
    if (out.error)
        kg_warn("cannot write the profile %s: %s", path, strerror(out.error));
    atomic_flag_clear(&writing);
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &blocked, NULL, sizeof all);
}

static void write_and_terminate(int number) {
    kg_profile_write();
    signal(number, SIG_DFL);
    raise(number);
}

void kg_profile_start(void) {
    kg_compare_start();
    if (!kg_settings.profile_path)
        return;
    profiled_process = getpid();
    start_time = kg_nanoseconds();
    kg_places_start();
    kg_transfers_start();
    kg_samples_start();
    atexit(kg_profile_write);
    struct sigaction current, action = {.sa_handler = write_and_terminate};
    if (!sigaction(SIGTERM, NULL, &current) && current.sa_handler == SIG_DFL)
        sigaction(SIGTERM, &action, NULL);
}
