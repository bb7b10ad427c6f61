#include "settings.h"

#include <ctype.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

kg_settings_values kg_settings;
const char *const kg_target_names[] = {"host", "cpu", "cuda", "opencl", "auto", NULL};

static const char *value_of(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static _Noreturn void reject(const char *name, const char *expected) {
    kg_fatal("%s=%s is not valid: expected %s", name, getenv(name), expected);
}

static int index_in(const char *const *words, const char *word) {
    for (int index = 0; words[index]; index++)
        if (!strcasecmp(words[index], word))
            return index;
    return -1;
}

static int read_choice(const char *name, const char *const *words, int unset,
                       const char *expected) {
    if (!value_of(name))
        return unset;
    int index = index_in(words, value_of(name));
    if (index < 0)
        reject(name, expected);
    return index;
}

long kg_parse_digits(const char **text) {
    long value = isdigit((unsigned char)**text) ? 0 : -1;
    for (; isdigit((unsigned char)**text); ++*text)
        value = value < 0 || value >= LONG_MAX / 10 ? -1 : 10 * value + (**text - '0');
    return value;
}

/* Negative unless the text is all digits. */
static long parse_count(const char *text) {
    long count = kg_parse_digits(&text);
    return *text ? -1 : count;
}

static long read_count(const char *name, long unset, const char *expected) {
    if (!value_of(name))
        return unset;
    long count = parse_count(value_of(name));
    if (count < 0)
        reject(name, expected);
    return count;
}

static bool read_switch(const char *name) {
    static const char *const words[] = {"no", "yes", "off", "on", "false", "true", NULL};
    int index = value_of(name) ? index_in(words, value_of(name)) : -1;
    return index >= 0 ? index % 2 : read_count(name, 0, "0 or 1") != 0;
}

static size_t read_size(const char *name, size_t unset) {
    static const char *const tails[] = {"", "B", "iB", NULL};
    static const char prefixes[] = "KMGT";
    const char *text = value_of(name);
    if (!text)
        return unset;
    const char *end = text;
    size_t thousandths = 0, whole = (size_t)kg_parse_digits(&end);
    if (*end == '.')
        for (size_t weight = 100; isdigit((unsigned char)*++end); weight /= 10)
            thousandths += weight * (size_t)(*end - '0');
    const char *prefix = *end ? strchr(prefixes, toupper((unsigned char)*end)) : NULL;
    int shift = prefix ? 10 * (int)(prefix - prefixes + 1) : 0;
    if (index_in(tails, end + (prefix != NULL)) < 0 || whole >= SIZE_MAX >> shift)
        reject(name, "a size such as 512M or 4G");
    return (whole << shift) + (thousandths << shift) / 1000;
}

/* From the MPI launcher or Slurm; 0 without either. */
static long first_rank_among(const char *const *names) {
    for (; *names; names++)
        if (value_of(*names) && parse_count(value_of(*names)) >= 0)
            return parse_count(value_of(*names));
    return 0;
}

static char *absolute_path(const char *pattern) {
    static const char *const rank_names[] = {"OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK",
                                             "PALS_RANKID", "SLURM_PROCID", NULL};
    if (!pattern)
        return NULL;
    /* The program may change directory before it ends. */
    char *directory = *pattern == '/' ? NULL : getcwd(NULL, 0);
    char *path = kg_new((directory ? strlen(directory) : 0) + 10 * strlen(pattern) + 2);
    char *end = directory ? path + sprintf(path, "%s/", directory) : path;
    for (; *pattern; pattern++) {
        if (pattern[0] == '%' && pattern[1] == 'r') {
            end += sprintf(end, "%ld", first_rank_among(rank_names));
            pattern++;
        } else {
            *end++ = *pattern;
        }
    }
    free(directory);
    return path;
}

static kg_target read_target(void) {
    enum { HOST = 1, CUDA = 2, OPENCL = 4 };
    static const char masks[] = "a sum of 1 (host), 2 (CUDA) and 4 (OpenCL)";
    if (value_of("KERNELGEN_TARGET") || !value_of("kernelgen_runmode"))
        return (kg_target)read_choice("KERNELGEN_TARGET", kg_target_names, KG_TARGET_AUTO,
                                      "auto, host, cpu, cuda or opencl");
    long mask = read_count("kernelgen_runmode", 0, masks);
    if (mask < HOST || mask > HOST + CUDA + OPENCL)
        reject("kernelgen_runmode", masks);
    if (mask & HOST && mask != HOST) {
        kg_settings.compare.runs = INT64_MAX;
        mask -= HOST;
    }
    return mask == HOST     ? KG_TARGET_HOST
           : mask == CUDA   ? KG_TARGET_CUDA
           : mask == OPENCL ? KG_TARGET_OPENCL
                            : KG_TARGET_AUTO;
}

static double read_tolerance(const char *name) {
    char *end;
    if (!value_of(name))
        return 0;
    double value = strtod(value_of(name), &end);
    if (*end || !(value >= 0))
        reject(name, "a number such as 1e-12");
    kg_settings.compare.has_tolerances = true;
    return value;
}

/* After the target, as the older run mode can ask for it too. */
static void read_compare_mode(void) {
    int64_t *runs = &kg_settings.compare.runs;
    bool is_set = value_of("KERNELGEN_COMPARE"), is_on = read_switch("KERNELGEN_COMPARE");
    *runs = read_count("KERNELGEN_COMPARE_RUNS", is_on ? INT64_MAX : *runs, "a number of runs");
    if (is_set && !is_on)
        *runs = 0;
    kg_settings.compare.relative = read_tolerance("KERNELGEN_COMPARE_RTOL");
    kg_settings.compare.absolute = read_tolerance("KERNELGEN_COMPARE_ATOL");
}

/* As the build finds its own: only the first place may be relative. */
static char *folder_in_cache(const char *name) {
    static const char *const places[][2] = {{"KERNELGEN_CACHE_DIR", ""},
                                            {"XDG_CACHE_HOME", "/kernelgen"},
                                            {"HOME", "/.cache/kernelgen"}};
    for (size_t index = 0; index < KG_COUNT(places); index++) {
        const char *root = value_of(places[index][0]);
        if (root && (index == 0 || *root == '/')) {
            char folder[strlen(root) + strlen(name) + 32];
            sprintf(folder, "%s%s/%s", root, places[index][1], name);
            return absolute_path(folder);
        }
    }
    return NULL;
}

/* A switch, or a path. */
static void read_learning(void) {
    static const char *const words[] = {"0", "1", "no", "yes", "off", "on", "false", "true", NULL};
    const char *value = value_of("KERNELGEN_LEARN");
    int index = value ? index_in(words, value) : 0;
    kg_settings.learnt_path = index < 0 ? absolute_path(value) : NULL;
    kg_settings.learnt_folder = index > 0 && index % 2 ? folder_in_cache("learnt") : NULL;
    kg_settings.learns = kg_settings.learnt_path || kg_settings.learnt_folder;
}

static void read_capture(void) {
    const char *value = value_of("KERNELGEN_CAPTURE"), *path = value_of("KERNELGEN_CAPTURE_FILE");
    const char *colon = value ? strrchr(value, ':') : NULL;
    if (!value)
        return;
    if (!colon || colon == value || (kg_settings.capture.line = parse_count(colon + 1)) < 1)
        reject("KERNELGEN_CAPTURE", "a site, as FILE:LINE");
    if ((kg_settings.capture.run = read_count("KERNELGEN_CAPTURE_RUN", 1, "a number from 1")) < 1)
        reject("KERNELGEN_CAPTURE_RUN", "a number from 1");
    kg_settings.capture.file = kg_copy_text(value);
    kg_settings.capture.file[colon - value] = '\0';
    kg_settings.capture.path = absolute_path(path ? path : "kernelgen.%r.capture");
}

static size_t read_page_size(void) {
    size_t system_size = (size_t)sysconf(_SC_PAGESIZE);
    size_t size = read_size("KERNELGEN_PAGE_SIZE", system_size);
    if (size < system_size || size > 2 * KG_MIB || size & (size - 1))
        reject("KERNELGEN_PAGE_SIZE", "a power of two from the system's page size to 2M");
    return size;
}

void kg_settings_read(void) {
    static const char *const policies[] = {"auto", "always", NULL};
    static const char *const trials[] = {"none", "shapes", "auto", "all", NULL};
    static const char *const modes[] = {"auto", "resident", "copy", "mapped", NULL};
    static const char *const local_rank_names[] = {
        "OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "MV2_COMM_WORLD_LOCAL_RANK",
        "PMI_LOCAL_RANK", "PALS_LOCAL_RANKID", "SLURM_LOCALID", NULL};
    kg_settings_values *s = &kg_settings;
    s->target = read_target();
    read_compare_mode();
    kg_policy usual = s->compare.runs == INT64_MAX ? KG_POLICY_ALWAYS : KG_POLICY_AUTO;
    s->policy = (kg_policy)read_choice("KERNELGEN_POLICY", policies, usual, "auto or always");
    s->memory = (kg_memory_mode)read_choice("KERNELGEN_MEMORY", modes, 0,
                                            "auto, resident, copy or mapped");
    s->strict = read_switch("KERNELGEN_STRICT");
    s->verbose = value_of("KERNELGEN_VERBOSE")
                     ? read_switch("KERNELGEN_VERBOSE")
                     : read_switch("kernelgen_verbose") || read_switch("kernelgen_debug_output");
    s->device = read_count("KERNELGEN_DEVICE", -1, "a device's index, from 0");
    s->local_rank = first_rank_among(local_rank_names);
    s->memory_limit = read_size("KERNELGEN_MEMORY_LIMIT", SIZE_MAX);
    s->page_size = read_page_size();
    s->profile_path = absolute_path(value_of("KERNELGEN_PROFILE"));
    s->samples_host = !value_of("KERNELGEN_PROFILE_HOST") || read_switch("KERNELGEN_PROFILE_HOST");
    s->joins = !value_of("KERNELGEN_JOIN") || read_switch("KERNELGEN_JOIN");
    s->is_frozen = read_switch("KERNELGEN_FREEZE");
    s->trials = (kg_trials)read_choice("KERNELGEN_TRIALS", trials, KG_TRY_AUTO,
                                       "none, shapes, auto or all");
    s->code_cache.limit = read_size("KERNELGEN_CODE_CACHE_LIMIT", 512 * KG_MIB);
    s->code_cache.folder = s->code_cache.limit ? folder_in_cache("code") : NULL;
    s->tuning_path = absolute_path(value_of("KERNELGEN_TUNING"));
    read_learning();
    read_capture();
}

static const char *read_start_of(const char *path, char *text, size_t capacity) {
    int file = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = file < 0 ? 0 : read(file, text, capacity - 1);
    text[length < 0 ? 0 : length] = '\0';
    if (file >= 0)
        close(file);
    return text;
}

static bool under_debugger(void) {
    static const char key[] = "TracerPid:\t";
    char text[1024], path[64];
    const char *field = strstr(read_start_of("/proc/self/status", text, sizeof text), key);
    const char *digits = field ? field + strlen(key) : "";
    long tracer = kg_parse_digits(&digits);
    if (tracer <= 0)
        return false;
    snprintf(path, sizeof path, "/proc/%ld/comm", tracer);
    read_start_of(path, text, sizeof text);
    return strstr(text, "gdb") || strstr(text, "lldb");
}

size_t kg_settings_mapping_limit(void) {
    char text[32];
    const char *digits = read_start_of("/proc/sys/vm/max_map_count", text, sizeof text);
    long limit = kg_parse_digits(&digits);
    return limit > 0 ? (size_t)limit : 65530;
}

const char *kg_settings_watching_tool(void) {
    static const char *const sanitizers[] = {"__asan_init", "__tsan_init", "__msan_init",
                                             "__lsan_init", "__hwasan_init"};
    for (size_t index = 0; index < KG_COUNT(sanitizers); index++)
        if (dlsym(RTLD_DEFAULT, sanitizers[index]))
            return "a sanitizer is watching";
    if (value_of("LD_PRELOAD") && strstr(value_of("LD_PRELOAD"), "vgpreload"))
        return "Valgrind is watching";
    return under_debugger() ? "a debugger is watching" : NULL;
}
