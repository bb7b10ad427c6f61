#include "heap.h"

#include "holds.h"
#include "mapping.h"
#include "mirror.h"
#include "pinning.h"

#include <string.h>
#include <sys/mman.h>

/* Sizes are rounded up to one of 64 steps between powers of two. */
enum { STEP_BITS = 6, CLASS_COUNT = 40 << STEP_BITS, LARGER_CLASSES_TRIED = 8 };
#define LARGEST_ALLOCATION ((size_t)1 << 46)
#define SMALLEST_COLOURED (64 * KG_KIB)
#define SMALLEST_IN_HUGE_PAGES (8 * KG_MIB)

/* Blocks that keep a device buffer are pooled apart. They stay inaccessible, so that an automatic
 * array costs nothing, and go only to code whose allocations have reached the device before. */
static LIST_HEAD(, kg_block) pools[2][CLASS_COUNT];
static TAILQ_HEAD(, kg_block) pooled = TAILQ_HEAD_INITIALIZER(pooled); /* oldest first */
static size_t live_bytes, peak_live_bytes, pooled_bytes, pooled_host_bytes;

/* Each block can cost a mapping and a page of padding, so only large ones come in any number. */
enum { MOST_SMALL_BLOCKS = 16384 };
#define LARGEST_SMALL_BLOCK (256 * KG_KIB)
static size_t block_count;

/* The calls of malloc whose blocks have been freed before. Forgetting one only costs time. */
typedef struct {
    _Atomic uintptr_t origin;
    bool reached_device;
    /* The blocks that were freed since this run on the device, and the largest of them. */
    _Atomic size_t idle_count, idle_bytes;
    _Atomic uint64_t idle_since;
} history;

static history *history_slot(uintptr_t origin) {
    static history table[4096];
    size_t index = (origin * 0x9e3779b97f4a7c15u) >> 52;
    for (int tries = 0; tries < 8 && table[index].origin && table[index].origin != origin; tries++)
        index = (index + 1) % KG_COUNT(table);
    return &table[index];
}

/* A block takes the lock, and ten times as long as malloc. That shows in a routine with modest
 * work arrays that the host calls again and again, all the more from many threads. */
enum { IDLE_BLOCKS_BEFORE_SPARING = 1024 };

static bool is_spared(uintptr_t origin, size_t bytes) {
    const history *past = history_slot(origin);
    return past->origin == origin && past->idle_count >= IDLE_BLOCKS_BEFORE_SPARING &&
           bytes <= past->idle_bytes && bytes <= LARGEST_SMALL_BLOCK &&
           past->idle_since == __atomic_load_n(&kg_run_number, __ATOMIC_RELAXED);
}

static void remember(const kg_block *block) {
    history *past = history_slot(block->origin);
    bool is_known = past->origin == block->origin;
    bool is_idle = is_known && past->idle_since == kg_run_number;
    past->reached_device = block->last_run || (is_known && past->reached_device);
    past->idle_count = is_idle ? past->idle_count + 1 : 0;
    past->idle_bytes = kg_max(is_idle ? past->idle_bytes : 0, kg_size(block->data));
    past->idle_since = kg_run_number;
    past->origin = block->origin;
}

/* Also rounds `bytes` up to the size of its class. */
static size_t class_of(size_t *bytes) {
    size_t pages = (*bytes - 1) / kg_settings.page_size + 1, shift = 0;
    while (pages > (size_t)2 << STEP_BITS << shift)
        shift++;
    size_t steps = ((pages - 1) >> shift) + 1;
    *bytes = (steps << shift) * kg_settings.page_size;
    return (shift << STEP_BITS) + steps;
}

static void leave_pool(kg_block *block) {
    LIST_REMOVE(block, same_size);
    TAILQ_REMOVE(&pooled, block, by_age);
    pooled_bytes -= kg_size(block->pages);
    pooled_host_bytes -= block->pooled_host_bytes;
}

static void unmap_pooled(kg_block *block) {
    kg_extent pages = block->pages;
    leave_pool(block);
    kg_block_destroy(block);
    block_count--;
    kg_mapping_destroy(pages);
}

/* A block with a buffer is worth keeping even without its host memory. */
static void release_host_memory(kg_block *block) {
    if (!block->buffer || block->is_mapped) {
        unmap_pooled(block);
        return;
    }
    kg_pinning_undo(block);
    madvise((void *)block->pages.begin, kg_size(block->pages), MADV_DONTNEED);
    pooled_host_bytes -= block->pooled_host_bytes;
    block->pooled_host_bytes = 0;
    block->host_touched = false;
}

/* The pool keeps little host memory, and less still when that would raise the program's peak. */
static void trim_pool(void) {
    size_t host_allowance =
        kg_min(kg_max(64 * KG_MIB, peak_live_bytes / 16),
               kg_max(16 * KG_MIB, peak_live_bytes / 32) + peak_live_bytes - live_bytes);
    for (kg_block *block = TAILQ_FIRST(&pooled), *next; pooled_host_bytes > host_allowance;
         block = next) {
        next = TAILQ_NEXT(block, by_age);
        if (block->pooled_host_bytes)
            release_host_memory(block);
    }
    while (pooled_bytes > kg_max(256 * KG_MIB, 2 * peak_live_bytes))
        unmap_pooled(TAILQ_FIRST(&pooled));
}

static kg_block *take_pooled(bool with_buffer, size_t class, size_t bytes) {
    for (size_t larger = 0; larger <= LARGER_CLASSES_TRIED; larger++) {
        kg_block *block = LIST_FIRST(&pools[with_buffer][class + larger]);
        if (block && kg_size(block->pages) <= bytes + bytes / 4) {
            leave_pool(block);
            return block;
        }
    }
    return NULL;
}

static kg_block *map_block(size_t bytes) {
    static unsigned colours;
    if (block_count >= MOST_SMALL_BLOCKS && bytes <= LARGEST_SMALL_BLOCK)
        return NULL;
    bool huge = bytes >= SMALLEST_IN_HUGE_PAGES;
    kg_extent pages = kg_mapping_create(bytes, PROT_READ | PROT_WRITE,
                                        huge ? KG_HUGE_PAGE : kg_settings.page_size, 0);
    kg_block *block = kg_block_create(pages);
    if (!block) {
        kg_mapping_destroy(pages);
        return NULL;
    }
    /* The kernel can rejoin the pieces of a mapping only if it was written before being split. */
    *(volatile char *)pages.begin = 0;
    madvise((void *)pages.begin, kg_settings.page_size, MADV_DONTNEED);
    if (huge) /* protection changes are then a hundred times cheaper */
        madvise((void *)pages.begin, bytes, MADV_HUGEPAGE);
    block->colour = colours++;
    block_count++;
    return block;
}

/* Arrays that all started at a page boundary would compete for the same sets of the CPU's cache. */
static void place_data(kg_block *block, size_t bytes, size_t alignment) {
    size_t places = kg_min(kg_size(block->pages) - bytes, 128 * KG_KIB) / KG_HEAP_ALIGNMENT;
    size_t offset = places ? (1 + block->colour * 17 % places) * KG_HEAP_ALIGNMENT : 0;
    block->data = kg_extent_at((char *)block->pages.begin + offset - offset % alignment, bytes);
}

void *kg_heap_allocate(size_t bytes, size_t alignment, bool zeroed, uintptr_t origin) {
    if (bytes > LARGEST_ALLOCATION || is_spared(origin, bytes))
        return NULL;
    size_t capacity = bytes + (bytes >= SMALLEST_COLOURED ? 4 * KG_KIB : 0);
    size_t class = class_of(&capacity);
    kg_lock();
    kg_block *block = NULL;
    const history *past = history_slot(origin);
    /* Many models count on the zeros that long-lived arrays happen to get from the C library. */
    zeroed |= past->origin != origin;
    if (!zeroed && past->reached_device)
        block = take_pooled(true, class, capacity);
    if (!block && !(zeroed && bytes >= KG_MIB))
        block = take_pooled(false, class, capacity);
    bool reused = block != NULL;
    if (!block)
        block = map_block(capacity);
    if (block) {
        place_data(block, bytes, alignment);
        block->origin = origin;
        live_bytes += kg_size(block->pages);
        peak_live_bytes = kg_max(peak_live_bytes, live_bytes);
        trim_pool();
    }
    kg_unlock();
    void *data = block ? (void *)block->data.begin : NULL;
    return zeroed && reused ? memset(data, 0, bytes) : data;
}

void kg_heap_free(kg_block *block) {
    size_t bytes = kg_size(block->pages), class = class_of(&bytes);
    kg_lock();
    kg_holds_drop(block);
    bool mirrored = block->buffer && !block->is_mapped;
    remember(block);
    block->host_touched |= kg_pages_count(block, block->pages, KG_PAGE_HOST) > 0;
    /* A block that the device did not use this time is left as the host had it. */
    if (mirrored && (block->last_run || kg_pages_count(block, block->pages, KG_PAGE_DEVICE)))
        kg_pages_discard(block);
    block->last_run = block->fault_count = block->served_bytes = 0;
    block->pooled_host_bytes = !mirrored || block->host_touched ? bytes : 0;
    LIST_INSERT_HEAD(&pools[block->buffer != 0][class], block, same_size);
    TAILQ_INSERT_TAIL(&pooled, block, by_age);
    live_bytes -= bytes;
    pooled_bytes += bytes;
    pooled_host_bytes += block->pooled_host_bytes;
    trim_pool();
    kg_mirror_recover();
    kg_unlock();
}

bool kg_heap_resize_in_place(kg_block *block, size_t bytes) {
    size_t room = block->pages.end - block->data.begin;
    if (bytes > room || bytes < room / 2)
        return false;
    kg_lock();
    block->data.end = block->data.begin + bytes;
    kg_unlock();
    return true;
}
