#include "device.h"

#include "code_cache.h"
#include "learnt.h"
#include "nvtx.h"
#include "profile.h"
#include "signals.h"
#include "stopwatch.h"
#include "transfers.h"
#include "usage.h"
#include "warm_up.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const kg_backend *const backends[] = {&kg_cuda_backend, &kg_opencl_backend};

static const kg_backend *backend; /* once open */
static kg_device_facts facts;
static atomic_bool wanted, busy;
static bool driver_started;
static bool contents_lost; /* nothing on the device can be trusted */
static char failure[512];
static size_t allocated_bytes;

/* The unit's state after its code was rejected. */
static char rejected_module;

bool kg_device_is_wanted(void) { return atomic_load_explicit(&wanted, memory_order_relaxed); }
bool kg_device_is_busy(void) { return busy; }
const char *kg_device_name(void) { return facts.name; }
bool kg_device_is_open(void) { return backend != NULL; }
kg_target kg_device_target(void) { return backend->target; }
void kg_device_retire(void) { wanted = false; }
const char *kg_device_failure(void) { return *failure ? failure : NULL; }

static bool target_is_named(void) { return kg_settings.target != KG_TARGET_AUTO; }

static bool is_allowed(const kg_backend *candidate) {
    return target_is_named() ? candidate->target == kg_settings.target : candidate->is_plausible();
}

/* NVIDIA's OpenCL seeds and draws from rand(), which would change the program's own sequence. */
static char *programs_random_state;

static void enter_driver(void) {
    static int32_t drivers_state[32];
    static bool is_seeded;
    kg_signals_before_driver();
    char *own = (char *)drivers_state;
    programs_random_state =
        is_seeded ? setstate(own) : initstate((unsigned)getpid(), own, sizeof drivers_state);
    is_seeded = true;
}

static void leave_driver(void) {
    setstate(programs_random_state);
    kg_signals_after_driver();
}

/* The index of the device to use, or -1. */
static int find_device(const kg_backend *candidate) {
    const char *name = kg_target_names[candidate->target];
    int count = 0;
    driver_started = true;
    enter_driver();
    kg_error error = candidate->count_devices(!target_is_named(), &count);
    leave_driver();
    if (!error && count == 0)
        error = "no device was found";
    if (error && target_is_named())
        kg_fatal("the target %s is not available: %s", name, error);
    if (error) {
        kg_note("not using %s: %s", name, error);
        return -1;
    }
    if (kg_settings.device >= count)
        kg_fatal("KERNELGEN_DEVICE=%ld is not valid: %s has %d device%s, counted from 0",
                 kg_settings.device, name, count, count == 1 ? "" : "s");
    return kg_backend_device_index(count);
}

static int named_device;
static const kg_backend *expected; /* the first that is allowed */

bool kg_device_takes_foreign_kernels(void) {
    return (backend ? backend : expected) == &kg_cuda_backend;
}

bool kg_device_consider(void) {
    for (size_t index = 0; index < KG_COUNT(backends) && !wanted; index++) {
        wanted = is_allowed(expected = backends[index]);
        if (wanted && target_is_named())
            named_device = find_device(backends[index]);
    }
    return wanted;
}

static bool open_backend(const kg_backend *candidate) {
    const char *name = kg_target_names[candidate->target];
    int index = target_is_named() ? named_device : find_device(candidate);
    if (index < 0)
        return false;
    kg_device_facts found = {0};
    enter_driver();
    kg_error error = kg_warm_up_has_opened(candidate, &found) ? NULL : candidate->open(index, &found);
    leave_driver();
    if (error) {
        kg_fall_back("cannot open %s device %d (%s); not using it", name, index, error);
        return false;
    }
    kg_note("using %s device %d: %s", name, index, found.name);
    facts = found;
    backend = candidate;
    kg_learnt_check_device(facts.name);
    return true;
}

bool kg_device_open_in_background(void) {
    if (!kg_warm_up_has_started() && is_allowed(backends[0])) {
        kg_warm_up_start(backends[0]);
        driver_started |= kg_warm_up_has_started();
    }
    return kg_warm_up_is_under_way();
}

bool kg_device_open(const kg_unit *unit) {
    kg_warm_up_end();
    for (size_t index = 0; index < KG_COUNT(backends); index++) {
        const kg_backend *candidate = backends[index];
        if (is_allowed(candidate) && (target_is_named() || candidate->code_of(unit)) &&
            open_backend(candidate))
            return true;
    }
    kg_note("no device: running on the host");
    wanted = false;
    return false;
}

void kg_device_disown(void) {
    if (driver_started) {
        wanted = busy = false;
        contents_lost = true;
        snprintf(failure, sizeof failure, "a forked process cannot reach the device");
    }
}

static bool succeeded(kg_error error) {
    if (error && !*failure)
        snprintf(failure, sizeof failure, "%s", error);
    return !error;
}

static bool queued(kg_error error) {
    atomic_store_explicit(&busy, true, memory_order_release);
    return succeeded(error);
}

/* An error in waiting may be that of any kernel queued before. */
static bool completed(kg_error error) {
    kg_counters.waits++;
    contents_lost |= error != NULL;
    busy = false;
    if (kg_settings.profile_path && !error)
        kg_usage_collect();
    return succeeded(error);
}

static kg_error load_unit(kg_unit *unit) {
    const char *code = backend->code_of(unit);
    void *module = code ? kg_warm_up_module(code) : NULL;
    if ((unit->state = module))
        return NULL;
    enter_driver();
    kg_error error = code ? backend->load_module(code, &module)
                          : kg_backend_error("built without %s", kg_target_names[backend->target]);
    leave_driver();
    unit->state = error ? &rejected_module : module;
    return error;
}

void kg_device_compile_in_background(const kg_unit *unit) {
    if (unit->state)
        return;
    if (backend->expect_short_kernels) /* a launch would have to wait for the compiler */
        backend->expect_short_kernels(NULL);
    kg_warm_up_compile(backend, unit);
}

kg_error kg_device_load(kg_site *site) {
    kg_unit *unit = site->unit;
    if (unit->state == &rejected_module)
        return "see above";
    kg_error error = unit->state ? NULL : load_unit(unit);
    for (int64_t index = 0; index < site->kernel_count && !error; index++) {
        kg_kernel *kernel = site->kernels[index];
        if (!kernel->state && (error = backend->find_kernel(unit->state, kernel->name,
                                                            &kernel->state)))
            kernel->state = NULL;
    }
    if (error && !contents_lost) /* the fault may be the device's, not the code's */
        completed(backend->wait());
    return error;
}

const char *kg_device_code_of(const kg_unit *unit) { return backend->code_of(unit); }

char *kg_device_kernel_text(const kg_unit *unit, const kg_kernel *kernel, const kg_edits *edits) {
    return kg_kernel_text(backend->code_of(unit), backend->target, kernel->name, kernel->signature,
                          edits);
}

void kg_device_compile_now(kg_side_job *job) {
    enter_driver();
    job->module = kg_code_cache_module(backend, job->code);
    leave_driver();
    job->is_finished = true;
}

bool kg_device_can_compile_aside(void) { return kg_warm_up_is_possible(backend); }
bool kg_device_compile_aside(kg_side_job *job) { return kg_warm_up_start_side_job(backend, job); }

void *kg_device_kernel_of(kg_side_job *job, const char *name) {
    void *kernel = NULL;
    free(job->code);
    job->code = NULL;
    if (job->module && !backend->find_kernel(job->module, name, &kernel))
        return kernel;
    kg_note("the driver rejected a variant of %s", name);
    return NULL;
}

/* About ten microseconds, whether of all threads' work or of the longest one's. */
#define SHORT_OPERATIONS 1e7
#define SHORT_SPAN 2e3

static bool expects_short_kernels;

void kg_device_expect(const kg_cost *cost, kg_short_run run) {
    expects_short_kernels = cost->operations < SHORT_OPERATIONS * cost->launches &&
                            cost->span < SHORT_SPAN * cost->launches;
    bool may_hold = expects_short_kernels && kg_settings.joins && !kg_nvtx_is_attached();
    if (backend->expect_short_kernels)
        backend->expect_short_kernels(may_hold ? &run : NULL);
}

bool kg_device_expects_short_kernels(void) { return expects_short_kernels; }

bool kg_device_launch(const kg_kernel *kernel, const int64_t blocks[3], const uint64_t *arguments) {
    return queued(backend->launch(kernel, blocks, arguments));
}

bool kg_device_wait(void) { return !contents_lost && (!busy || completed(backend->wait())); }

bool kg_device_mark(void **mark) { return !*failure && !backend->mark(mark); }

bool kg_device_time_between(void *start, void *end, int64_t *nanoseconds) {
    return !*failure && !backend->time_between(start, end, nanoseconds);
}

void kg_device_pass_marks(void) {
    if (busy)
        return;
    completed(backend->wait());
    kg_counters.waits--; /* the profile's own */
}

kg_kernel_facts kg_device_describe(const kg_kernel *kernel) {
    kg_kernel_facts found = {0};
    return backend->describe && !backend->describe(kernel, &found) ? found : (kg_kernel_facts){0};
}

int64_t kg_device_peak_bandwidth(void) { return facts.bytes_per_second; }

/* So that the profile does not charge a transfer with the kernels that are queued before it. */
static kg_error begin_timed_transfer(bool would_wait) {
    kg_transfers_begin();
    if (!busy || !would_wait)
        return NULL;
    kg_error error = backend->wait();
    kg_transfers_restart_clock();
    return error;
}

static kg_error timed_upload(kg_buffer buffer, kg_rows rows, const void *source) {
    bool is_queued = backend->target == KG_TARGET_CUDA && rows.width * rows.count <= 256 * KG_KIB;
    kg_error error = begin_timed_transfer(!is_queued);
    error = error ? error : backend->upload(buffer, rows, source);
    kg_transfers_end();
    return error;
}

static kg_error timed_download(kg_buffer buffer, kg_rows rows, void *destination) {
    kg_error error = begin_timed_transfer(true);
    error = error ? error : backend->download(buffer, rows, destination);
    kg_transfers_end();
    return error;
}

size_t kg_device_capacity(void) { return kg_min(facts.memory_bytes, kg_settings.memory_limit); }
size_t kg_device_room(void) { return kg_device_capacity() - allocated_bytes; }

kg_buffer kg_device_allocate(size_t bytes) {
    kg_buffer buffer = 0;
    if (bytes > kg_device_room() || *failure)
        return 0;
    kg_error error = backend->allocate(bytes, &buffer);
    if (error) {
        kg_note("cannot allocate %zu bytes on the device: %s", bytes, error);
        return 0;
    }
    allocated_bytes += bytes;
    kg_counters.allocations++;
    kg_counters.peak_bytes = (int64_t)kg_max((size_t)kg_counters.peak_bytes, allocated_bytes);
    return buffer;
}

void kg_device_release(kg_buffer buffer, size_t bytes) {
    allocated_bytes -= bytes;
    if (kg_device_wait())
        succeeded(backend->release(buffer));
}

bool kg_device_upload(kg_buffer buffer, kg_rows rows, const void *source) {
    kg_counters.to_device_bytes += (int64_t)(rows.width * rows.count);
    __typeof__(timed_upload) *upload = kg_settings.profile_path ? timed_upload : backend->upload;
    return !contents_lost && queued(upload(buffer, rows, source));
}

static double seconds_per_byte = KG_FIRST_TRANSFER_OF_BYTE;

double kg_device_seconds_per_byte(void) { return seconds_per_byte; }

bool kg_device_download(kg_buffer buffer, kg_rows rows, void *destination) {
    size_t bytes = rows.width * rows.count;
    bool is_timed = bytes >= KG_MIB && !busy && kg_settings.policy == KG_POLICY_AUTO;
    int64_t start = is_timed ? kg_nanoseconds() : 0;
    kg_counters.to_host_bytes += (int64_t)bytes;
    __typeof__(timed_download) *download =
        kg_settings.profile_path ? timed_download : backend->download;
    if (contents_lost || !completed(download(buffer, rows, destination)))
        return false;
    if (is_timed) {
        double sample = 1e-9 * (double)(kg_nanoseconds() - start) / (double)bytes;
        double most = 2 * seconds_per_byte; /* an interruption must not count for much */
        seconds_per_byte += ((sample < most ? sample : most) - seconds_per_byte) / 4;
    }
    return true;
}

/* Preparing for reads takes as long as some hundreds of them then save. */
static void count_read(void) {
    enum { READS_BEFORE_PREPARING = 64 };
    static int64_t reads;
    if (++reads != READS_BEFORE_PREPARING || !backend->expect_many_reads || !kg_settings.joins ||
        contents_lost)
        return;
    enter_driver();
    backend->expect_many_reads();
    leave_driver();
}

bool kg_device_read(kg_buffer buffer, size_t offset, size_t bytes, void *destination) {
    void *landing = facts.landing && bytes <= KG_LANDING_BYTES ? facts.landing : destination;
    count_read();
    if (!kg_device_download(buffer, kg_one_row(offset, bytes), landing))
        return false;
    memmove(destination, landing, bytes);
    return true;
}

bool kg_device_zero(kg_buffer buffer, size_t offset, size_t bytes) {
    return !contents_lost && queued(backend->zero(buffer, offset, bytes));
}

bool kg_device_copy(kg_buffer to, size_t to_offset, kg_buffer from, size_t from_offset,
                    size_t bytes) {
    return !contents_lost && queued(backend->copy(to, to_offset, from, from_offset, bytes));
}

bool kg_device_can_pin(void) { return backend->pin && !*failure; }

bool kg_device_pin(kg_extent host) {
    kg_error error = backend->pin((void *)host.begin, kg_size(host));
    if (error)
        kg_note("cannot pin %zu bytes: %s", kg_size(host), error);
    return !error;
}

void kg_device_unpin(kg_extent host) {
    if (!contents_lost)
        succeeded(backend->unpin((void *)host.begin));
}

kg_buffer kg_device_map(kg_extent host) {
    kg_buffer buffer = 0;
    kg_error error = *failure ? failure : backend->map((void *)host.begin, kg_size(host), &buffer);
    if (error)
        kg_note("cannot map %zu bytes into the device: %s", kg_size(host), error);
    return error ? 0 : buffer;
}

void kg_device_unmap(kg_extent host, kg_buffer buffer) {
    if (kg_device_wait())
        succeeded(backend->unmap((void *)host.begin, buffer));
}
