/* The file is a header and an entry for each site, in the machine's own byte order. */
#include "learnt.h"

#include "balance.h"
#include "choices.h"
#include "device.h"
#include "files.h"
#include "identity.h"
#include "tuning.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAGIC "KernelGen learnt"
enum { FORMAT_VERSION = 1 };

typedef struct {
    uint64_t build, offset; /* of the site's image, and of the site in it */
    kg_speed speeds[KG_WORK_CLASSES][KG_PLACE_COUNT];
    uint8_t choices[KG_SIZE_CLASSES];
} entry;

typedef struct {
    char magic[16];
    uint64_t version;
    uint64_t checksum; /* of all that follows */
    uint64_t build, machine;
    char device[128];
    double benefit;
    uint64_t count;
    entry entries[];
} contents;

static char *path;
static uint64_t build, machine;
static contents *earlier;
static pid_t learning_process;

static size_t size_of(uint64_t count) { return sizeof(contents) + count * sizeof(entry); }

static uint64_t checksum_of(const contents *file) {
    return kg_hash(0, &file->build, size_of(file->count) - offsetof(contents, build));
}

static bool is_sensible(const entry *each) {
    bool fine = true;
    for (int class = 0; class < KG_WORK_CLASSES; class++)
        for (int place = 0; place < KG_PLACE_COUNT; place++)
            fine &= each->speeds[class][place].factor >= 0 && each->speeds[class][place].samples >= 0;
    for (int class = 0; class < KG_SIZE_CLASSES; class++)
        fine &= each->choices[class] <= KG_NOWHERE;
    return fine;
}

static const char *fault_in(const contents *file, size_t bytes) {
    if (bytes >= offsetof(contents, checksum) && file->version != FORMAT_VERSION)
        return "it is from another version of KernelGen";
    bool is_whole = file->count <= bytes && size_of(file->count) == bytes &&
                    file->checksum == checksum_of(file) && !file->device[sizeof file->device - 1];
    for (uint64_t index = 0; is_whole && index < file->count; index++)
        is_whole = is_sensible(&file->entries[index]);
    return !is_whole                  ? "it is damaged"
           : file->build != build     ? "it is from another build"
           : file->machine != machine ? "it is from another machine, target or number of threads"
                                      : NULL;
}

/* Frozen choices that are not the intended ones may change results. */
static void ignore(const char *because) {
    (kg_settings.is_frozen ? kg_fall_back : kg_say)("ignoring %s, as %s", path, because);
    free(earlier);
    earlier = NULL;
}

/* Returns whether the file may be replaced: one that was never ours may be somebody's data. */
static bool load(void) {
    size_t bytes = 0;
    if (!(earlier = kg_file_read(path, sizeof *earlier, &bytes))) {
        bool is_absent = errno == ENOENT || errno == ENOTDIR;
        if (!is_absent || kg_settings.is_frozen)
            ignore(is_absent ? "there is no such file" : "it cannot be read");
        return is_absent;
    }
    if (memcmp(earlier->magic, MAGIC, kg_min(bytes, sizeof earlier->magic))) {
        ignore("it is not a file of KernelGen's");
        return !kg_settings.learnt_path;
    }
    const char *fault = fault_in(earlier, bytes);
    if (fault)
        ignore(fault);
    else
        kg_note("using what was learnt in %s", path);
    return true;
}

void kg_learnt_recall(kg_site_record *record) {
    if (!path || record->build || !record->site)
        return;
    record->build = kg_identity_of_build((uintptr_t)record->site, &record->offset);
    for (uint64_t index = 0; earlier && index < earlier->count; index++) {
        const entry *each = &earlier->entries[index];
        if (each->build == record->build && each->offset == record->offset) {
            memcpy(kg_speeds_of(record)->of, each->speeds, sizeof each->speeds);
            memcpy(kg_choices_of(record)->place, each->choices, sizeof each->choices);
        }
    }
}

void kg_learnt_check_device(const char *name) {
    if (!earlier || !*earlier->device || !strcmp(earlier->device, name))
        return;
    ignore("it is from another device");
    for (const kg_site_record *record = kg_sites_first(); record; record = record->next)
        for (int class = 0; record->speeds && class < KG_WORK_CLASSES; class++)
            record->speeds->of[class][KG_ON_DEVICE] = (kg_speed){0};
}

double kg_learnt_earlier_benefit(void) { return earlier ? earlier->benefit : 0; }

static contents *gather(void) {
    size_t most = 0;
    for (const kg_site_record *record = kg_sites_first(); record; record = record->next)
        most++;
    contents *file = kg_new(size_of(most));
    *file = (contents){.version = FORMAT_VERSION, .build = build, .machine = machine};
    memcpy(file->magic, MAGIC, sizeof file->magic);
    bool is_open = kg_device_is_open();
    snprintf(file->device, sizeof file->device, "%s",
             is_open ? kg_device_name() : earlier ? earlier->device : "");
    file->benefit = is_open ? kg_balance_total() : kg_learnt_earlier_benefit();
    for (kg_site_record *record = (kg_site_record *)kg_sites_first(); record; record = record->next) {
        kg_learnt_recall(record);
        if (!record->choices)
            continue;
        entry *each = &file->entries[file->count++];
        *each = (entry){.build = record->build, .offset = record->offset};
        memcpy(each->speeds, kg_speeds_of(record)->of, sizeof each->speeds);
        memcpy(each->choices, record->choices->place, sizeof each->choices);
    }
    file->checksum = checksum_of(file);
    return file;
}

static void save(void) {
    if (learning_process != getpid() || kg_lock_is_mine())
        return;
    kg_lock();
    contents *file = gather();
    if (!kg_file_replace(path, file, size_of(file->count), !kg_settings.learnt_path))
        (kg_settings.learnt_path ? kg_warn : kg_note)("cannot write %s: %s", path, strerror(errno));
    free(file);
    kg_tuning_remember();
    kg_unlock();
}

void kg_learnt_start(bool has_device, int cpu_threads) {
    uint64_t offset;
    if (!kg_settings.learnt_path && !kg_settings.learnt_folder)
        return;
    build = kg_identity_of_build((uintptr_t)&path, &offset);
    const int64_t facts[] = {kg_settings.target, has_device, cpu_threads};
    machine = kg_hash(kg_identity_of_processor(), facts, sizeof facts);
    if (!(path = kg_settings.learnt_path)) {
        path = kg_new(strlen(kg_settings.learnt_folder) + 64);
        sprintf(path, "%s/%016" PRIx64 "-%016" PRIx64, kg_settings.learnt_folder, build, machine);
    }
    learning_process = getpid();
    if (kg_settings.trials != KG_TRY_NONE)
        kg_tuning_recall(path);
    if (load() && !kg_settings.is_frozen)
        atexit(save);
}
