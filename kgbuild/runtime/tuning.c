/* After the first line, "device NAME" applies to the entries that follow it, each of which is
 *   kernel NAME SIGNATURE blocks X Y Z shifts X Y Z shape X Y Z occupancy N constants SLOT=HEX ...
 * `blocks` and `shifts` are the launcher's grid, and `shape` the shifts to use instead. */
#include "tuning.h"

#include "cases.h"
#include "device.h"
#include "files.h"
#include "warm_up.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAGIC "KernelGen tuning "
enum { FORMAT_VERSION = 1, HIGHEST_OCCUPANCY = 8 };

typedef struct {
    const char *device, *name, *signature;
    kg_grid own;
    int64_t shape[3], occupancy;
    const char *constants;
    bool is_remembered;
} entry;

static entry *entries;
static size_t entry_count;
static char *remembered_path;

static bool take(const char **at, const char *word) {
    bool is_there = !strncmp(*at, word, strlen(word));
    *at += is_there ? strlen(word) : 0;
    return is_there;
}

static bool take_numbers(const char **at, const char *label, int64_t *numbers, int count) {
    bool fine = take(at, label);
    for (int index = 0; fine && index < count; index++)
        fine = take(at, " ") && (numbers[index] = kg_parse_digits(at)) >= 0;
    return fine;
}

/* With `edits` null, only checks them. */
static bool read_constants(const char *at, const char *signature, kg_edits *edits) {
    while (take(&at, " ")) {
        size_t slot = (size_t)kg_parse_digits(&at);
        if (slot >= strlen(signature) || !kg_is_plain_integer(signature[slot]) || !take(&at, "="))
            return false;
        uint64_t value = 0;
        for (; isxdigit((unsigned char)*at); at++)
            value = value << 4 | (uint64_t)(*at <= '9' ? *at - '0' : (*at | ' ') - 'a' + 10);
        if (edits) {
            edits->is_constant[slot] = true;
            edits->values[slot] = value;
        }
    }
    return !*at;
}

static bool read_entry(char *line, const char *device) {
    entry each = {.device = device};
    bool fine = !strcmp(strsep(&line, " "), "kernel") && (each.name = strsep(&line, " ")) &&
                (each.signature = strsep(&line, " ")) && line && device;
    const char *at = line;
    if (!fine || !take_numbers(&at, "blocks", each.own.blocks, 3) ||
        !take_numbers(&at, " shifts", each.own.shifts, 3) ||
        !take_numbers(&at, " shape", each.shape, 3) ||
        !take_numbers(&at, " occupancy", &each.occupancy, 1) || !take(&at, " constants") ||
        !read_constants(each.constants = at, each.signature, NULL))
        return false;
    for (int along = 0; along < 3; along++)
        fine &= each.own.shifts[along] <= 8 && each.shape[along] <= 8 && each.own.blocks[along] < 1L << 48;
    entries = kg_resize(entries, (entry_count + 1) * sizeof *entries);
    entries[entry_count++] = each;
    return fine && each.occupancy <= HIGHEST_OCCUPANCY;
}

/* Null, or why the text is of no use. Entries keep pointers into it. */
static const char *read_entries(char *text) {
    static char fault[64];
    const char *device = NULL, *at = text;
    size_t earlier_count = entry_count;
    if (!take(&at, MAGIC))
        return "it is not a tuning file";
    if (kg_parse_digits(&at) != FORMAT_VERSION)
        return "it is from another version of KernelGen";
    strsep(&text, "\n");
    for (int number = 2; text; number++) {
        char *line = strsep(&text, "\n");
        line[strcspn(line, "\r")] = '\0';
        if (!strncmp(line, "device ", strlen("device "))) {
            device = line + strlen("device ");
        } else if (*line && *line != '#' && !read_entry(line, device)) {
            entry_count = earlier_count;
            snprintf(fault, sizeof fault, "line %d is not valid", number);
            return fault;
        }
    }
    return NULL;
}

void kg_tuning_read(const char *path) {
    size_t bytes;
    char *text = kg_file_read(path, 0, &bytes);
    const char *fault = text ? read_entries(text) : "it cannot be read";
    if (fault)
        kg_fall_back("ignoring %s, as %s", path, fault);
}

void kg_tuning_recall(const char *learnt_path) {
    size_t bytes;
    remembered_path = kg_new(strlen(learnt_path) + sizeof ".trials");
    sprintf(remembered_path, "%s.trials", learnt_path);
    char *text = kg_file_read(remembered_path, 0, &bytes);
    bool is_ours = !text || !strncmp(text, MAGIC, kg_min(bytes, strlen(MAGIC)));
    size_t earlier_count = entry_count;
    const char *fault = text ? read_entries(text) : NULL;
    for (size_t index = earlier_count; index < entry_count; index++)
        entries[index].is_remembered = true;
    if (fault)
        kg_say("ignoring %s, as %s", remembered_path, fault);
    if (!is_ours)
        remembered_path = NULL;
}

static void apply(kg_site_record *record, const kg_kernel *kernel, const entry *found) {
    kg_case *each = kg_case_find(record, kernel, &found->own)
                        ? NULL
                        : kg_case_add(record, kernel, &found->own);
    if (!each)
        return;
    bool has_code = found->occupancy || *found->constants;
    /* The run that chose a shape may have been too short to earn specialised code. */
    each->is_tuned = has_code || !found->is_remembered;
    each->is_tried = true;
    if (!kg_grid_reshape(&found->own, found->shape, &each->chosen))
        each->chosen = found->own;
    each->edits.occupancy = (int)found->occupancy;
    read_constants(found->constants, kernel->signature, &each->edits);
    kg_side_job job = {0};
    if (has_code && (job.code = kg_device_kernel_text(record->site->unit, kernel, &each->edits))) {
        kg_device_compile_now(&job);
        each->variant = kg_device_kernel_of(&job, kernel->name);
    }
    kg_note("%s:%" PRId64 ": %s is tuned%s", record->file, record->line, kernel->name,
            each->variant ? ", with code of its own" : "");
}

void kg_tuning_apply(kg_site_record *record) {
    const kg_site *site = record->site;
    for (const entry *each = entries; each < entries + entry_count; each++) {
        for (int64_t index = 0; index < site->kernel_count; index++) {
            const kg_kernel *kernel = site->kernels[index];
            if (strcmp(each->name, kernel->name))
                continue;
            if (strcmp(each->device, kg_device_name()) || strcmp(each->signature, kernel->signature))
                kg_note("%s was tuned for another device or build", kernel->name);
            else
                apply(record, kernel, each);
        }
    }
}

static void write_numbers(FILE *out, const char *label, const int64_t numbers[3]) {
    fprintf(out, " %s %" PRId64 " %" PRId64 " %" PRId64, label, numbers[0], numbers[1], numbers[2]);
}

static void write_case(FILE *out, const kg_case *each) {
    fprintf(out, "kernel %s %s", each->name, each->signature);
    write_numbers(out, "blocks", each->own.blocks);
    write_numbers(out, "shifts", each->own.shifts);
    write_numbers(out, "shape", each->chosen.shifts);
    fprintf(out, " occupancy %d constants", each->variant ? each->edits.occupancy : 0);
    for (size_t slot = 0; each->variant && slot < each->slot_count; slot++)
        if (each->edits.is_constant[slot])
            fprintf(out, " %zu=%" PRIx64, slot, each->edits.values[slot]);
    fputc('\n', out);
}

void kg_tuning_remember(void) {
    char *text = NULL;
    size_t bytes = 0, count = 0;
    FILE *out = remembered_path ? open_memstream(&text, &bytes) : NULL;
    if (!out)
        return;
    fprintf(out, MAGIC "%d\ndevice %s\n", FORMAT_VERSION, kg_device_name());
    for (const kg_site_record *record = kg_sites_first(); record; record = record->next)
        for (const kg_case *each = record->cases; each; each = each->next)
            if (each->is_tried) {
                write_case(out, each);
                count++;
            }
    if (!fclose(out) && count && !kg_file_replace(remembered_path, text, bytes, false))
        kg_note("cannot write %s: %s", remembered_path, strerror(errno));
    free(text);
}
