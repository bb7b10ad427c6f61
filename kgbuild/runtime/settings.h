/* What the environment asks for. */
#ifndef KG_SETTINGS_H
#define KG_SETTINGS_H

#include "base.h"

typedef enum {
    KG_TARGET_HOST,
    KG_TARGET_CPU,
    KG_TARGET_CUDA,
    KG_TARGET_OPENCL,
    KG_TARGET_AUTO
} kg_target;
enum { KG_TARGET_COUNT = KG_TARGET_AUTO };
extern const char *const kg_target_names[];

typedef enum { KG_POLICY_AUTO, KG_POLICY_ALWAYS } kg_policy;

typedef enum { KG_TRY_NONE, KG_TRY_SHAPES, KG_TRY_AUTO, KG_TRY_ALL } kg_trials;

typedef enum {
    KG_MEMORY_AUTO,     /* resolved at start to one of the next two */
    KG_MEMORY_RESIDENT, /* arrays stay on the device, behind page protection */
    KG_MEMORY_COPY,     /* arrays are copied around every run */
    KG_MEMORY_MAPPED    /* kernels work in host memory */
} kg_memory_mode;

typedef struct {
    kg_target target;
    kg_policy policy;
    _Atomic kg_memory_mode memory;
    bool strict, verbose;
    bool is_frozen, learns, joins;
    char *learnt_path, *learnt_folder; /* absolute; at most one is set */
    struct {
        int64_t runs; /* of each site: 0 for none, INT64_MAX for all */
        bool has_tolerances;
        double relative, absolute;
    } compare;
    kg_trials trials;
    char *tuning_path; /* absolute, or null */
    struct {
        char *folder; /* absolute, or null for no cache */
        size_t limit;
    } code_cache;
    struct {
        char *file, *path; /* of the site, or null; and of the capture */
        int64_t line, run;
    } capture;
    char *profile_path; /* absolute, or null */
    bool samples_host;  /* for the profile */
    long device;        /* negative: choose by local rank */
    long local_rank;
    size_t memory_limit;
    size_t page_size; /* the unit of tracking, a multiple of the system's */
} kg_settings_values;
extern kg_settings_values kg_settings;

/* Ends the program at a bad value. */
void kg_settings_read(void);

/* Negative without digits or with too many. Not strtol: compiled against a recent C library, it
 * does not link with the older one that conda-forge's compilers bring. */
long kg_parse_digits(const char **text);

/* How many memory mappings the kernel allows a process. */
size_t kg_settings_mapping_limit(void);

/* Says which debugger or checker, that page faults would upset, is watching; null if none is. */
const char *kg_settings_watching_tool(void);

#endif
