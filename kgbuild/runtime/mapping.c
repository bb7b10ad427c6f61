#include "mapping.h"

#include "profile.h"
#include "settings.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef MREMAP_DONTUNMAP
#define MREMAP_DONTUNMAP 4
#endif

enum { SPARE_MAPPINGS = 64, READ_WRITE = PROT_READ | PROT_WRITE };
#define ASIDE_BYTES (16 * KG_MIB)

static kg_extent aside;  /* where pages go to be filled */
static kg_extent spares; /* mappings to give up when the kernel will make no more */
static size_t budget;
static bool exhausted, can_move = true, can_tell_untouched;

size_t kg_mapping_budget(void) { return budget; }
bool kg_mapping_is_exhausted(void) { return exhausted; }

kg_extent kg_mapping_create(size_t bytes, int protection, size_t alignment, uintptr_t remainder) {
    size_t extra = alignment - (size_t)getpagesize();
    char *memory = mmap(NULL, bytes + extra, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return (kg_extent){0, 0};
    kg_extent all = kg_extent_at(memory, bytes + extra);
    kg_extent pages = kg_extent_at(memory + (remainder - all.begin) % alignment, bytes);
    kg_mapping_destroy((kg_extent){all.begin, pages.begin});
    kg_mapping_destroy((kg_extent){pages.end, all.end});
    return pages;
}

/* Through the C library, so that MPI's registration caches hear of it. */
void kg_mapping_destroy(kg_extent pages) {
    if (!kg_is_empty(pages) && munmap((void *)pages.begin, kg_size(pages)))
        kg_note("cannot unmap %zu bytes: %s", kg_size(pages), strerror(errno));
}

/* Whether the call that just failed is worth another try. */
static bool gave_up_spares(void) {
    if (errno != ENOMEM || exhausted)
        return false;
    exhausted = true;
    kg_mapping_destroy(spares);
    return true;
}

void kg_mapping_protect(kg_extent pages, int protection) {
    kg_counters.protections++;
    while (mprotect((void *)pages.begin, kg_size(pages), protection))
        if (!gave_up_spares())
            kg_fatal("cannot change the protection of pages: %s; try KERNELGEN_MEMORY=copy",
                     strerror(errno));
}

/* A raw system call: the memory hooks of UCX lose mremap's fifth argument. */
size_t kg_mapping_move(kg_extent from, uintptr_t to) {
    size_t moved = 0, step = kg_size(from), page = (size_t)getpagesize();
    while (can_move && moved < kg_size(from)) {
        if (syscall(SYS_mremap, from.begin + moved, step, step,
                    MREMAP_MAYMOVE | MREMAP_FIXED | MREMAP_DONTUNMAP, to + moved) != -1) {
            moved += step;
            step = kg_size(from) - moved;
        } else if (errno == EFAULT && step > page) { /* one call cannot span two mappings */
            step = kg_round_up(step / 2, page);
        } else if (!gave_up_spares()) {
            break;
        }
    }
    return moved;
}

static bool write_through_protection(uintptr_t to, const void *source, size_t bytes) {
    int file = open("/proc/self/mem", O_WRONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    bool written = syscall(SYS_pwrite64, file, source, bytes, to) == (long)bytes;
    close(file);
    return written;
}

/* Slower, for kernels that cannot move pages. */
static void fill_in_place(kg_extent pages, int protection, kg_filler *fill, void *context) {
    void *contents = kg_resize(NULL, kg_size(pages));
    fill(context, pages, contents);
    if (!write_through_protection(pages.begin, contents, kg_size(pages)))
        kg_fatal("cannot fill protected pages: %s; try KERNELGEN_MEMORY=copy", strerror(errno));
    free(contents);
    kg_mapping_protect(pages, protection);
}

void kg_mapping_fill(kg_extent pages, int protection, kg_filler *fill, void *context) {
    while (!kg_is_empty(pages)) {
        uintptr_t limit = kg_round_down(pages.begin, KG_HUGE_PAGE) + ASIDE_BYTES;
        kg_extent part = {pages.begin, kg_min(pages.end, limit)};
        /* Huge pages move whole only between addresses that are aligned alike. */
        uintptr_t to = aside.begin + (kg_size(part) < KG_HUGE_PAGE ? 0 : part.begin % KG_HUGE_PAGE);
        kg_extent moved = {to, to + kg_mapping_move(part, to)};
        if (kg_is_empty(moved)) {
            fill_in_place(part, protection, fill, context);
        } else {
            part.end = part.begin + kg_size(moved);
            kg_mapping_protect(moved, READ_WRITE);
            fill(context, part, (void *)to);
            if (protection != READ_WRITE)
                kg_mapping_protect(moved, protection);
            if (kg_mapping_move(moved, part.begin) != kg_size(moved))
                kg_fatal("cannot move pages back: %s; try KERNELGEN_MEMORY=copy", strerror(errno));
        }
        pages.begin = part.end;
    }
}

/* mincore would be simpler, but takes a page in swap for one that was never touched. */
static kg_extent read_first_stretch(kg_extent pages, bool *touched) {
    enum { PRESENT_OR_SWAPPED_SHIFT = 62 };
    static uint64_t entries[4096];
    size_t page = (size_t)getpagesize();
    uintptr_t at = pages.begin;
    int file = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
    *touched = true;
    for (size_t batch = 64; file >= 0 && at < pages.end; batch = KG_COUNT(entries)) {
        size_t count = kg_min(batch, (pages.end - at) / page), same = 0;
        if (syscall(SYS_pread64, file, entries, 8 * count, at / page * 8) != (long)(8 * count))
            break;
        if (at == pages.begin)
            *touched = entries[0] >> PRESENT_OR_SWAPPED_SHIFT != 0;
        while (same < count && (entries[same] >> PRESENT_OR_SWAPPED_SHIFT != 0) == *touched)
            same++;
        at += same * page;
        if (same < count)
            break;
    }
    if (file >= 0)
        close(file);
    return at == pages.begin ? pages : (kg_extent){pages.begin, at};
}

kg_extent kg_mapping_first_stretch(kg_extent pages, bool *touched) {
    *touched = true;
    return can_tell_untouched ? read_first_stretch(pages, touched) : pages;
}

static bool set_spares_by(size_t page) {
    spares = kg_mapping_create(SPARE_MAPPINGS * page, PROT_NONE, page, 0);
    for (uintptr_t at = spares.begin; at < spares.end; at += 2 * page)
        if (mprotect((void *)at, page, PROT_READ))
            return false;
    return !kg_is_empty(spares);
}

/* Emulators and older kernels each lack something, so try it all on two pages. */
static bool try_out(kg_extent pages, size_t page) {
    kg_extent first = {pages.begin, pages.begin + page}, second = {first.end, pages.end};
    bool first_touched, second_touched;
    *(volatile char *)first.begin = 1;
    read_first_stretch(first, &first_touched);
    read_first_stretch(second, &second_touched);
    can_tell_untouched = first_touched && !second_touched;
    can_move = kg_mapping_move(first, second.begin) == page;
    return can_move || (!mprotect((void *)first.begin, page, PROT_NONE) &&
                        write_through_protection(first.begin, "", 1));
}

bool kg_mapping_start(void) {
    size_t page = (size_t)getpagesize();
    budget = kg_settings_mapping_limit() / 4;
    aside = kg_mapping_create(ASIDE_BYTES, PROT_NONE, KG_HUGE_PAGE, 0);
    kg_extent trial = kg_mapping_create(2 * page, READ_WRITE, page, 0);
    bool works = !kg_is_empty(aside) && !kg_is_empty(trial) && set_spares_by(page) &&
                 try_out(trial, page);
    kg_mapping_destroy(trial);
    return works;
}
