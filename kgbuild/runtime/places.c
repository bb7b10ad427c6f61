#include "places.h"

#include "images.h"
#include "signals.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <unwind.h>

enum { MOST_IMAGES = 1024, MOST_TALLIES = 8192, DEEPEST_UNWINDING = 64, OFFSET_BITS = 48 };

typedef struct {
    char *path, build_id[65];
    uintptr_t base;
    kg_extent extent;
    bool is_ported;
    bool is_delicate; /* the unwinder may need a lock that code in here was about to take */
    atomic_bool is_named;
} known_image;

/* Only ever grows, so that signal handlers can search it. */
static known_image *images;
static _Atomic size_t image_count;

static __typeof__(_Unwind_Backtrace) *unwind;
static __typeof__(_Unwind_GetIPInfo) *address_in;
static bool loader_has_lock_free_lookup;

static known_image *image_at(uintptr_t address) {
    for (size_t index = image_count; index--;)
        if (kg_has(images[index].extent, address))
            return &images[index];
    return NULL;
}

static bool is_delicate(const char *path) {
    const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    if (!strncmp(name, "ld-", 3) || !strncmp(name, "libgcc_s", 8))
        return true;
    return !loader_has_lock_free_lookup &&
           (!strncmp(name, "libc.", 5) || !strncmp(name, "libpthread.", 11));
}

static bool take_note_of(const kg_image *image, void *program_path) {
    const char *path = *image->path ? image->path : program_path;
    kg_extent extent = kg_image_extent(image);
    const known_image *old = image_at(extent.begin);
    if (image_count == MOST_IMAGES || (old && old->base == image->base && !strcmp(old->path, path)))
        return false;
    known_image *known = &images[image_count];
    known->path = kg_copy_text(path);
    known->base = image->base;
    known->extent = extent;
    known->is_ported = kg_image_noted_address(image) != NULL;
    known->is_delicate = is_delicate(path);
    kg_extent id = kg_image_note(image, "GNU", NT_GNU_BUILD_ID);
    for (size_t at = 0; at < kg_min(kg_size(id), sizeof known->build_id / 2); at++)
        snprintf(known->build_id + 2 * at, 3, "%02x", ((const unsigned char *)id.begin)[at]);
    image_count++;
    return false;
}

void kg_places_refresh(void) {
    static char program_path[PATH_MAX];
    if (!images)
        return;
    if (!*program_path && readlink("/proc/self/exe", program_path, sizeof program_path - 1) < 0)
        strcpy(program_path, "program");
    kg_images_visit(take_note_of, program_path);
}

void kg_places_start(void) {
    void *library = dlopen("libgcc_s.so.1", RTLD_NOW | RTLD_LOCAL);
    if (library && (*(void **)&address_in = dlsym(library, "_Unwind_GetIPInfo")))
        *(void **)&unwind = dlsym(library, "_Unwind_Backtrace");
    loader_has_lock_free_lookup = dlsym(RTLD_DEFAULT, "_dl_find_object") != NULL;
    dlerror(); /* the program must not find a failed lookup there */
    images = kg_new(MOST_IMAGES * sizeof *images);
    kg_places_refresh();
    kg_places_here(NULL, 1); /* the unwinder sets itself up at its first use */
}

typedef struct {
    kg_place_key key;
    size_t count, most, depth;
    uintptr_t awaited; /* frames up to this one are the signal handler's */
} walk;

static void add_frame(walk *so_far, known_image *image, uintptr_t address) {
    image->is_named = true;
    so_far->key.frames[so_far->count++] =
        (uint64_t)(image - images + 1) << OFFSET_BITS | (address - image->base);
}

static _Unwind_Reason_Code visit_frame(struct _Unwind_Context *frame, void *data) {
    walk *so_far = data;
    int is_exact = 0;
    uintptr_t address = address_in(frame, &is_exact);
    /* A return address may already belong to the next line. */
    known_image *image = so_far->awaited ? NULL : image_at(address - !is_exact);
    if (image && image->is_ported)
        add_frame(so_far, image, address - !is_exact);
    if (address == so_far->awaited)
        so_far->awaited = 0;
    return so_far->count < so_far->most && ++so_far->depth < DEEPEST_UNWINDING ? _URC_NO_REASON
                                                                               : _URC_END_OF_STACK;
}

static uintptr_t instruction_of(const ucontext_t *context) {
#ifdef __x86_64__
    return (uintptr_t)context->uc_mcontext.gregs[REG_RIP];
#else
    return context->uc_mcontext.pc;
#endif
}

static void walk_stack(void *so_far) { unwind(visit_frame, so_far); }

kg_place_key kg_places_here(const ucontext_t *interrupted, size_t most_frames) {
    walk so_far = {.most = most_frames, .awaited = interrupted ? instruction_of(interrupted) : 0};
    known_image *image = interrupted ? image_at(so_far.awaited) : NULL;
    if (image)
        add_frame(&so_far, image, so_far.awaited);
    if (!unwind || so_far.count == most_frames || (image && image->is_delicate))
        return so_far.key;
    /* Hand-written assembly, even the C library's, can have unwind tables that are wrong. */
    if (interrupted)
        kg_signals_attempt(walk_stack, &so_far);
    else
        walk_stack(&so_far);
    return so_far.key;
}

void kg_places_write_images(kg_json *out) {
    const char *separator = "";
    kg_json_text(out, ",\n \"images\": [");
    for (size_t index = 0; index < image_count; index++) {
        if (!images[index].is_named && !images[index].is_ported)
            continue;
        kg_json_text(out, separator);
        kg_json_count(out, "\n  {", "number", (int64_t)index + 1);
        kg_json_text(out, ", \"path\": ");
        kg_json_string(out, images[index].path);
        kg_json_text(out, ", \"build_id\": ");
        kg_json_string(out, images[index].build_id);
        kg_json_text(out, images[index].is_ported ? ", \"ported\": true}" : ", \"ported\": false}");
        separator = ",";
    }
    kg_json_text(out, "]");
}

void kg_tallies_create(kg_tallies *table) {
    if (!(table->tallies = calloc(MOST_TALLIES, sizeof *table->tallies)))
        kg_fatal("out of host memory");
    table->index = kg_new(2 * MOST_TALLIES * sizeof *table->index);
    table->count = 1;
}

kg_tally *kg_tallies_find(kg_tallies *table, const kg_place_key *key) {
    uint64_t hash = (uintptr_t)key->site;
    for (size_t index = 0; index < KG_MOST_FRAMES; index++)
        hash = (hash ^ key->frames[index]) * UINT64_C(0x9e3779b97f4a7c15);
    for (hash >>= 40;; hash++) {
        uint16_t *slot = &table->index[hash % (2 * MOST_TALLIES)];
        if (!*slot && table->count < MOST_TALLIES) {
            table->tallies[*slot = (uint16_t)table->count].key = *key;
            table->count++;
        }
        if (!*slot || !memcmp(&table->tallies[*slot].key, key, sizeof *key))
            return &table->tallies[*slot];
    }
}

static void write_key(kg_json *out, const kg_place_key *key) {
    if (key->site) {
        kg_json_text(out, ", \"file\": ");
        kg_json_string(out, key->site->file);
        kg_json_count(out, ", ", "line", key->site->line);
        return;
    }
    kg_json_text(out, ", \"stack\": [");
    for (size_t index = 0; index < KG_MOST_FRAMES && key->frames[index]; index++) {
        char text[64];
        uint64_t frame = key->frames[index];
        snprintf(text, sizeof text, "%s[%" PRIu64 ", %" PRIu64 "]", index ? ", " : "",
                 frame >> OFFSET_BITS, frame & ((UINT64_C(1) << OFFSET_BITS) - 1));
        kg_json_text(out, text);
    }
    kg_json_text(out, "]");
}

void kg_tallies_write(kg_json *out, const char *name, const kg_tallies *table,
                      void (*write_more)(kg_json *out, const kg_tally *tally)) {
    const char *separator = "";
    kg_json_text(out, ",\n ");
    kg_json_string(out, name);
    kg_json_text(out, ": [");
    for (const kg_tally *tally = table->tallies; tally < table->tallies + table->count; tally++) {
        if (!tally->count)
            continue;
        kg_json_text(out, separator);
        kg_json_count(out, "\n  {", "count", tally->count);
        kg_json_seconds(out, ", ", "seconds", tally->nanoseconds);
        if (write_more)
            write_more(out, tally);
        write_key(out, &tally->key);
        kg_json_text(out, "}");
        separator = ",";
    }
    kg_json_text(out, "]");
}
