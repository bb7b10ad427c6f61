#include "warm_up.h"

#include "code_cache.h"
#include "signals.h"
#include "sites.h"
#include "stopwatch.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* The driver compiles for about 12 microseconds a byte, unless the result is in its cache. */
enum { LARGE_CODE_BYTES = 100000 };
#define CACHED_MODULE 0.25 /* seconds, with room to spare */
#define CACHED_BYTE 0.5e-6

typedef struct {
    const kg_unit *unit;
    char *code; /* a copy, as its library may be unloaded meanwhile */
    void *module;
    bool is_finished;
} compilation;

static const kg_backend *backend;
static compilation *compilations;
static size_t compilation_count;
static kg_device_facts found;
static bool is_open;
static pid_t process;
static atomic_bool is_under_way, is_cut_short;
static atomic_size_t bytes_being_compiled;
static bool is_overdue;
static kg_side_job *_Atomic side_job;

bool kg_warm_up_has_started(void) { return backend != NULL; }
bool kg_warm_up_is_under_way(void) { return is_under_way; }
bool kg_warm_up_is_overdue(void) { return is_overdue && is_under_way; }

/* Errors are left for the program's thread to meet again, and to report. */
static void compile(compilation *each) {
    bytes_being_compiled = strlen(each->code);
    if (backend->load_module(each->code, &each->module))
        each->module = NULL;
    each->is_finished = true;
    bytes_being_compiled = 0;
}

static void *compile_the_last(void *unused) {
    compile(&compilations[compilation_count - 1]);
    is_under_way = false;
    return unused;
}

static void *warm_up(void *unused) {
    int count = 0;
    if (!backend->count_devices(true, &count) && count > 0 && kg_settings.device < count &&
        !is_cut_short)
        is_open = !backend->open(kg_backend_device_index(count), &found);
    for (size_t index = 0; index < compilation_count && is_open && !is_cut_short; index++)
        compile(&compilations[index]);
    is_under_way = false;
    return unused;
}

static void list_unit(const kg_unit *unit, const char *code) {
    compilations = kg_resize(compilations, (compilation_count + 1) * sizeof *compilations);
    compilations[compilation_count++] =
        (compilation){unit, kg_copy_text(code), NULL, false};
}

static void list_units(void) {
    for (const kg_site_record *record = kg_sites_first(); record; record = record->next) {
        const kg_unit *unit = record->site ? record->site->unit : NULL;
        const char *code = unit ? backend->code_of(unit) : NULL;
        bool has_run = record->runs[KG_TARGET_HOST] || record->runs[KG_TARGET_CPU] ||
                       record->forgone_seconds > 0;
        if (!code || !has_run ||
            (compilation_count && compilations[compilation_count - 1].unit == unit))
            continue;
        list_unit(unit, code);
    }
}

/* Under `ulimit -s unlimited` a thread's default stack is small, and a compiler runs on this one. */
static bool start_thread(void *(*work)(void *)) {
    pthread_t thread;
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes))
        return false;
    bool started = !pthread_attr_setstacksize(&attributes, 64 * KG_MIB) &&
                   !pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED) &&
                   !pthread_create(&thread, &attributes, work, NULL);
    pthread_attr_destroy(&attributes);
    return started;
}

/* The main thread's destructors run before any exit handler of the driver's. */
extern int __cxa_thread_atexit_impl(void (*)(void *), void *, void *) __attribute__((weak));

static void end_with_main_thread(void *unused) {
    (void)unused;
    kg_warm_up_end();
}

/* In copy mode there are no hooks, so nothing would wait for the thread before a fork. */
bool kg_warm_up_is_possible(const kg_backend *chosen) {
    return chosen->prepare_for_background && kg_settings.memory != KG_MEMORY_COPY &&
           __cxa_thread_atexit_impl && syscall(SYS_gettid) == getpid();
}

static bool take_on(const kg_backend *chosen) {
    if (!kg_warm_up_is_possible(chosen) || chosen->prepare_for_background())
        return false;
    backend = chosen;
    process = getpid();
    return true;
}

static bool start_watched(void *(*work)(void *)) {
    atexit(kg_warm_up_end);
    __cxa_thread_atexit_impl(end_with_main_thread, NULL, &process);
    kg_signals_before_driver(); /* so that the thread takes none of the program's signals */
    bool started = start_thread(work);
    kg_signals_after_driver();
    return started;
}

static void start(void *(*work)(void *)) {
    is_overdue = false;
    is_under_way = true;
    if (!start_watched(work))
        is_under_way = false;
}

static void *do_side_job(void *unused) {
    kg_side_job *job = side_job;
    job->module = kg_code_cache_module(backend, job->code);
    job->is_finished = true;
    side_job = NULL;
    return unused;
}

bool kg_warm_up_has_side_job(void) { return side_job != NULL; }

bool kg_warm_up_start_side_job(const kg_backend *opened, kg_side_job *job) {
    side_job = job;
    if (take_on(opened) && start_watched(do_side_job))
        return true;
    side_job = NULL;
    return false;
}

void kg_warm_up_start(const kg_backend *chosen) {
    if (take_on(chosen)) {
        list_units();
        start(warm_up);
    }
}

/* Its module is null if the code was rejected. */
static compilation *finished_compilation_of(const char *code) {
    for (size_t index = 0; index < compilation_count; index++) {
        compilation *each = &compilations[index];
        if (each->is_finished && each->code && !strcmp(each->code, code))
            return each;
    }
    return NULL;
}

void kg_warm_up_compile(const kg_backend *opened, const kg_unit *unit) {
    const char *code = opened->code_of(unit);
    if (!is_under_way && code && strlen(code) > LARGE_CODE_BYTES &&
        !finished_compilation_of(code) && take_on(opened)) {
        list_unit(unit, code);
        start(compile_the_last);
    }
}

static void pause_briefly(void) { nanosleep(&(struct timespec){.tv_nsec = 200000}, NULL); }

bool kg_warm_up_await(double seconds) {
    if (!is_under_way)
        return true;
    is_cut_short = true;
    kg_signals_before_driver(); /* so that a compiler that starts now leaves no handlers behind */
    for (int64_t since = kg_nanoseconds(); is_under_way && !is_overdue; pause_briefly()) {
        size_t bytes = bytes_being_compiled;
        if (bytes <= LARGE_CODE_BYTES)
            since = kg_nanoseconds();
        is_overdue = 1e-9 * (double)(kg_nanoseconds() - since) >
                     seconds + CACHED_MODULE + CACHED_BYTE * (double)bytes;
    }
    kg_signals_after_driver();
    if (!is_under_way)
        return true;
    kg_note("the driver is compiling kernels; going on without the device meanwhile");
    return false;
}

void kg_warm_up_end(void) {
    if (!(is_under_way || side_job) || process != getpid())
        return;
    is_cut_short = true;
    while (is_under_way || side_job)
        pause_briefly();
}

bool kg_warm_up_has_opened(const kg_backend *candidate, kg_device_facts *facts) {
    if (candidate == backend && is_open)
        *facts = found;
    return candidate == backend && is_open;
}

void *kg_warm_up_module(const char *code) {
    compilation *finished = finished_compilation_of(code);
    if (!finished)
        return NULL;
    free(finished->code);
    finished->code = NULL;
    return finished->module;
}
