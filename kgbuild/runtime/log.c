#include "log.h"

#include "batches.h"
#include "device.h"
#include "floats.h"
#include "scratch.h"
#include "undo.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define WORD sizeof(int64_t)
#define FIRST_WORDS (4 * KG_MIB / WORD)
#define FIRST_ENSEMBLE_WORDS (256 * KG_MIB / WORD) /* whose runs are long to repeat */
#define LARGEST_WORDS (1024 * KG_MIB / WORD)
#define MOST_NOTED_WORDS (8 * KG_MIB / WORD)

/* For each launch: the kernel, three block counts, and the arguments. */
enum { LAUNCH_HEADER = 4 };
static uint64_t *noted;
static size_t noted_words, noted_capacity;
static size_t capacity; /* of the open log, in words of records */

static bool empty_log(kg_range *log, size_t words) {
    const int64_t header[KG_LOG_RECORDS] = {[KG_LOG_CAPACITY] = (int64_t)words};
    capacity = words;
    log->offset = 0;
    log->buffer = kg_scratch_get(KG_SCRATCH_LOG, sizeof header + words * WORD);
    return log->buffer && kg_device_upload(log->buffer, kg_one_row(0, sizeof header), header);
}

bool kg_log_open(kg_site_record *record, kg_range *log) {
    size_t first = !record->site->print_count     ? 0
                   : kg_is_ensemble(record->site) ? FIRST_ENSEMBLE_WORDS
                                                  : FIRST_WORDS;
    noted_words = 0;
    if (record->log_words && empty_log(log, record->log_words))
        return true;
    record->log_words = 0;
    return empty_log(log, kg_min(first, kg_device_capacity() / 16 / WORD));
}

size_t kg_log_bytes(void) { return (KG_LOG_RECORDS + capacity) * WORD; }

void kg_log_note_launch(const kg_kernel *kernel, const int64_t blocks[3],
                        const uint64_t *arguments) {
    size_t at = noted_words, count = strlen(kernel->signature);
    noted_words += LAUNCH_HEADER + count;
    if (noted_words > MOST_NOTED_WORDS)
        return;
    if (noted_words > noted_capacity)
        noted = kg_resize(noted, (noted_capacity = 2 * noted_words) * WORD);
    noted[at] = (uintptr_t)kernel;
    memcpy(noted + at + 1, blocks, 3 * WORD);
    memcpy(noted + at + LAUNCH_HEADER, arguments, count * WORD);
}

/* The size of the log changes no result, so the launcher would ask for the same again. */
static bool repeat_launches(kg_buffer old_log, kg_buffer new_log) {
    for (uint64_t *at = noted; at < noted + noted_words;) {
        const kg_kernel *kernel = (const kg_kernel *)(uintptr_t)at[0];
        uint64_t *arguments = at + LAUNCH_HEADER;
        size_t count = strlen(kernel->signature);
        for (size_t index = 0; index < count; index++)
            if (kernel->signature[index] == 'p' && arguments[index] == old_log)
                arguments[index] = new_log;
        if (!kg_device_launch(kernel, (const int64_t *)at + 1, arguments))
            return false;
        at = arguments + count;
    }
    return true;
}

static bool run_again(kg_site_record *record, kg_binding *binding, size_t words) {
    kg_buffer old_log = binding->log->buffer;
    if (words > LARGEST_WORDS)
        return false;
    record->log_words = kg_min(words + words / 4, LARGEST_WORDS);
    return noted_words <= MOST_NOTED_WORDS && kg_undo_run(binding) &&
           empty_log(binding->log, record->log_words) && kg_binding_fill(binding) &&
           repeat_launches(old_log, binding->log->buffer);
}

static bool read_header(const kg_range *log, int64_t header[KG_LOG_RECORDS]) {
    return kg_device_read(log->buffer, 0, KG_LOG_RECORDS * WORD, header);
}

static bool fetch_records(const kg_site *site, const kg_range *log, size_t words,
                          kg_output *output) {
    int64_t *records = malloc(words * WORD);
    if (records &&
        kg_device_download(log->buffer, kg_one_row(KG_LOG_RECORDS * WORD, words * WORD), records) &&
        kg_output_adopt(output, site, records, words))
        return true;
    free(records);
    return false;
}

bool kg_log_close(kg_site_record *record, kg_binding *binding, kg_output *output) {
    int64_t header[KG_LOG_RECORDS];
    if (!read_header(binding->log, header))
        return false;
    if (!header[KG_LOG_ABANDONED]) /* an ensemble gets smaller batches, and not a larger log */
        kg_batch_note_need(record->site, (size_t)header[KG_LOG_USED], capacity);
    if (kg_batch_is_too_large(record->site))
        return false;
    if (!header[KG_LOG_ABANDONED] && (size_t)header[KG_LOG_USED] > capacity &&
        !(run_again(record, binding, (size_t)header[KG_LOG_USED]) &&
          read_header(binding->log, header)))
        header[KG_LOG_USED] = INT64_MAX;
    size_t words = (size_t)header[KG_LOG_USED];
    if (!header[KG_LOG_ABANDONED] && words <= capacity)
        return !words || fetch_records(record->site, binding->log, words, output);
    if (kg_floats_explain(record, header[KG_LOG_ABANDONED]) || record->abandoned ||
        kg_device_failure())
        return false;
    if (header[KG_LOG_ABANDONED])
        kg_note("%s:%" PRId64 ": the host repeats this run, which came to a stop at line %" PRId64,
                record->file, record->line, header[KG_LOG_ABANDONED]);
    else
        kg_note("%s:%" PRId64 ": the host repeats this run, whose output was too large to keep",
                record->file, record->line);
    return false;
}
