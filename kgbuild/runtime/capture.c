/* Each record is a line of JSON, and then as many raw bytes as it says. A record is in the file
 * before the next step is taken, so a run that crashes can still be replayed. */
#include "capture.h"

#include "cases.h"
#include "device.h"
#include "files.h"
#include "json.h"
#include "log.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define OPENING "{\"kind\": \"KernelGen capture\""
#define CHUNK_BYTES (16 * KG_MIB)
enum { FORMAT_VERSION = 1 };

static kg_json out;
static kg_site_record *captured;
static kg_target target;
static char *unit_code; /* a copy, as its library may be unloaded before the end */
static bool *is_written; /* for each of the site's kernels */
static int64_t matching_runs;
static pid_t process;

static void begin_record(const char *kind) {
    kg_json_text(&out, "{\"kind\": ");
    kg_json_string(&out, kind);
}

static void add_string(const char *key, const char *value) {
    kg_json_text(&out, ", ");
    kg_json_string(&out, key);
    kg_json_text(&out, ": ");
    kg_json_string(&out, value);
}

static void add_numbers(const char *before, const int64_t *numbers, size_t count) {
    kg_json_text(&out, before);
    kg_json_text(&out, "[");
    for (size_t index = 0; index < count; index++) {
        char text[32];
        snprintf(text, sizeof text, "%s%" PRId64, index ? ", " : "", numbers[index]);
        kg_json_text(&out, text);
    }
    kg_json_text(&out, "]");
}

static void add_grid(const char *before, const kg_grid *grid) {
    kg_json_text(&out, before);
    add_numbers("{\"blocks\": ", grid->blocks, 3);
    add_numbers(", \"shifts\": ", grid->shifts, 3);
    kg_json_text(&out, "}");
}

static void end_record(size_t bytes) {
    kg_json_count(&out, ", ", "bytes", (int64_t)bytes);
    kg_json_text(&out, "}\n");
    kg_json_flush(&out);
}

static void add_raw(const void *data, size_t bytes) {
    if (!out.error && !kg_file_write_all(out.file, data, bytes))
        out.error = errno ? errno : EIO;
}

static void end_with_code(const char *name, const char *signature, const kg_edits *edits) {
    char *code = kg_kernel_text(unit_code, target, name, signature, edits);
    end_record(code ? strlen(code) : 0);
    add_raw(code, code ? strlen(code) : 0);
    free(code);
}

/* The buffer must hold `size` bytes from the offset on, of which the first `bytes` are recorded. */
static void add_memory(const char *kind, kg_buffer buffer, size_t offset, size_t size, size_t bytes) {
    begin_record(kind);
    kg_json_count(&out, ", ", "buffer", (int64_t)buffer);
    kg_json_count(&out, ", ", "offset", (int64_t)offset);
    kg_json_count(&out, ", ", "size", (int64_t)size);
    end_record(bytes);
    char *chunk = kg_new(kg_min(bytes, CHUNK_BYTES) + 1);
    for (size_t done = 0, step; done < bytes && !out.error; done += step) {
        step = kg_min(bytes - done, CHUNK_BYTES);
        if (kg_device_download(buffer, kg_one_row(offset + done, step), chunk))
            add_raw(chunk, step);
        else
            out.error = EIO;
    }
    free(chunk);
}

/* What the whole run showed: which arguments never changed. */
static void add_case(const kg_case *each) {
    kg_grid grids[KG_MOST_SHAPES];
    size_t count = kg_grid_alternatives(&each->own, grids);
    int64_t slots[each->slot_count + 1];
    begin_record("case");
    add_string("kernel", each->name);
    for (size_t index = 0; index < count; index++)
        add_grid(index ? ", " : ", \"grids\": [", &grids[index]);
    count = 0;
    for (size_t slot = 0; slot < each->slot_count; slot++)
        if (each->seen.is_constant[slot])
            slots[count++] = (int64_t)slot;
    add_numbers("], \"constant_slots\": ", slots, count);
    end_with_code(each->name, each->signature, &each->seen);
}

static void finish(void) {
    if (process != getpid() || kg_lock_is_mine())
        return;
    kg_lock();
    const char *path = kg_settings.capture.path;
    if (captured) {
        for (const kg_case *each = captured->cases; each; each = each->next)
            add_case(each);
        if (close(out.file) || out.error)
            kg_warn("cannot write %s: %s", path, strerror(out.error ? out.error : errno));
        else
            kg_say("%s:%" PRId64 " was captured in %s", captured->file,
                   kg_settings.capture.line, path);
    } else if (matching_runs < kg_settings.capture.run) {
        kg_warn("nothing was captured: %s:%" PRId64 " ran on a device %" PRId64 " times",
                kg_settings.capture.file, kg_settings.capture.line, matching_runs);
    }
    kg_unlock();
}

void kg_capture_start(void) {
    process = getpid();
    atexit(finish);
}

static bool has_line(const kg_site_record *record, int64_t line) {
    for (const kg_site_record *each = record->first_member; each && each->joined == record;
         each = each->next)
        if (each->line == line)
            return true;
    return record->line == line;
}

static bool is_wanted(const kg_site_record *record) {
    const char *wanted = kg_settings.capture.file;
    size_t length = strlen(record->file), tail = strlen(wanted);
    return has_line(record, kg_settings.capture.line) && tail <= length &&
           !strcmp(record->file + length - tail, wanted) &&
           (tail == length || record->file[length - tail - 1] == '/') &&
           !(record->site->flags & KG_SITE_FOREIGN);
}

/* Only an earlier capture is overwritten. */
static int open_file(const char *path) {
    char start[sizeof OPENING - 1];
    int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    ssize_t length = file < 0 ? -1 : pread(file, start, sizeof start, 0);
    bool is_foreign = length > 0 && memcmp(start, OPENING, (size_t)length);
    if (length >= 0 && !is_foreign && !ftruncate(file, 0))
        return file;
    kg_warn("cannot write %s: %s", path, is_foreign ? "it is not a capture" : strerror(errno));
    if (file >= 0)
        close(file);
    return -1;
}

bool kg_capture_begin(kg_site_record *record, const kg_binding *binding) {
    if (!is_wanted(record) || ++matching_runs != kg_settings.capture.run || process != getpid() ||
        (out.file = open_file(kg_settings.capture.path)) < 0)
        return false;
    captured = record;
    target = kg_device_target();
    unit_code = kg_copy_text(kg_device_code_of(record->site->unit));
    is_written = kg_new((size_t)record->site->kernel_count + 1);
    kg_json_text(&out, OPENING);
    kg_json_count(&out, ", ", "version", FORMAT_VERSION);
    add_string("file", record->file);
    kg_json_count(&out, ", ", "line", kg_settings.capture.line);
    add_string("target", kg_target_names[target]);
    add_string("device", kg_device_name());
    end_record(0);
    for (const kg_range *range = binding->ranges; range < binding->ranges + binding->range_count; range++) {
        size_t bytes = kg_size((kg_extent){(uintptr_t)range->begin, (uintptr_t)range->end});
        if (range == binding->log)
            add_memory("before", range->buffer, 0, kg_log_bytes(), KG_LOG_RECORDS * sizeof(int64_t));
        else if (range->flags & KG_RANGE_SCRATCH || !bytes)
            add_memory("before", range->buffer, (size_t)range->offset, bytes, 0);
    }
    KG_FOR_USES(use, binding)
        add_memory("before", use->range->buffer, (size_t)use->range->offset, kg_size(use->bytes),
                   kg_size(use->bytes));
    return true;
}

void kg_capture_launch(const kg_kernel *kernel, const int64_t blocks[3], const uint64_t *arguments) {
    for (int64_t index = 0; index < captured->site->kernel_count; index++) {
        if (captured->site->kernels[index] != kernel || is_written[index])
            continue;
        is_written[index] = true;
        begin_record("kernel");
        add_string("name", kernel->name);
        add_string("signature", kernel->signature);
        end_with_code(kernel->name, kernel->signature, NULL);
    }
    kg_grid grid = kg_grid_of(kernel, blocks, arguments);
    if (!kg_case_find(captured, kernel, &grid))
        kg_case_add(captured, kernel, &grid);
    begin_record("launch");
    add_string("kernel", kernel->name);
    add_grid(", \"grid\": ", &grid);
    add_numbers(", \"arguments\": ", (const int64_t *)arguments, strlen(kernel->signature));
    end_record(0);
}

void kg_capture_result(const kg_range *scratch, size_t bytes) {
    add_memory("result", scratch->buffer, (size_t)scratch->offset, bytes, bytes);
}

void kg_capture_end(const kg_binding *binding) {
    KG_FOR_USES(use, binding) {
        size_t bytes = kg_size(use->written);
        if (bytes)
            add_memory("after", use->range->buffer, kg_use_offset(use, use->written.begin), bytes, bytes);
    }
    begin_record("end");
    end_record(0);
}
