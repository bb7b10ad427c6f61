/* NVTX 3 has no library: a profiler names its own in the environment, and that fills in the
 * program's tables of functions. Doing the program's part here spares a dependency on headers. */
#include "nvtx.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { NVTX_VERSION = 3, TABLE_OF_CALLBACKS = 1, TABLE_OF_VERSION = 3 };
enum { CORE_MODULE = 1, RANGE_PUSH = 9, RANGE_POP = 11, LARGEST_MODULE = 16 };

typedef void (*function)(void);

/* With the unused first entry: core, CUDA, OpenCL, CUDA runtime, domains and synchronisation. */
static const unsigned module_sizes[] = {0, 16, 9, 15, 7, 16, 7};
static function functions[KG_COUNT(module_sizes)][LARGEST_MODULE];

static int get_module(int module, function ***table, unsigned *size) {
    static function *slots[KG_COUNT(module_sizes)][LARGEST_MODULE + 1];
    if (module < CORE_MODULE || module >= (int)KG_COUNT(module_sizes))
        return 0;
    for (unsigned index = 1; index < module_sizes[module]; index++)
        slots[module][index] = &functions[module][index];
    if (table)
        *table = slots[module];
    if (size)
        *size = module_sizes[module];
    return 1;
}

static void accept_version(uint32_t version) { (void)version; }

static const void *get_table(uint32_t which) {
    static const struct {
        size_t size;
        __typeof__(get_module) *get_module;
    } callbacks = {sizeof callbacks, get_module};
    static const struct {
        size_t size;
        uint32_t version, reserved;
        __typeof__(accept_version) *accept_version;
    } version = {sizeof version, NVTX_VERSION, 0, accept_version};
    return which == TABLE_OF_CALLBACKS ? (const void *)&callbacks
           : which == TABLE_OF_VERSION ? (const void *)&version
                                       : NULL;
}

static int (*push)(const char *), (*pop)(void);

bool kg_nvtx_start(void) {
    const char *path = secure_getenv("NVTX_INJECTION64_PATH");
    if (!path || !*path)
        return false;
    int (*attach)(__typeof__(get_table) *) = NULL;
    void *library = dlopen(path, RTLD_LAZY);
    if (library)
        *(void **)&attach = dlsym(library, "InitializeInjectionNvtx2");
    const char *problem = attach ? NULL : dlerror();
    const function *core = functions[CORE_MODULE];
    if (!attach || !attach(get_table) || !core[RANGE_PUSH] || !core[RANGE_POP]) {
        kg_note("no NVTX ranges: %s", problem ? problem : "the profiler does not take them");
        return false;
    }
    push = (int (*)(const char *))core[RANGE_PUSH];
    pop = (int (*)(void))core[RANGE_POP];
    return true;
}

bool kg_nvtx_is_attached(void) { return push != NULL; }

/* Without folders, as a slash separates ranges in Nsight Compute's filters. */
void kg_nvtx_push(const kg_site_record *record) {
    if (!push)
        return;
    char name[300];
    const char *slash = strrchr(record->file, '/');
    snprintf(name, sizeof name, "%s:%" PRId64, slash ? slash + 1 : record->file, record->line);
    push(name);
}

void kg_nvtx_pop(void) {
    if (pop)
        pop();
}
