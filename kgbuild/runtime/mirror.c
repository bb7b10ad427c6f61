#include "mirror.h"

#include "copies.h"
#include "deferred.h"
#include "device.h"
#include "mapping.h"
#include "pages.h"
#include "pinning.h"
#include "profile.h"
#include "scratch.h"

uint64_t kg_run_number;

static LIST_HEAD(, kg_block) mirrored;
static size_t mirrored_count;

void kg_mirror_detach(kg_block *block) {
    if (!block->buffer)
        return;
    block->pinning_failed = true; /* not worth starting now */
    kg_pages_give_to_host(block, block->pages, KG_WRITE);
    block->pinning_failed = false;
    kg_pinning_undo(block);
    if (block->is_mapped)
        kg_device_unmap(block->pages, block->buffer);
    else
        kg_device_release(block->buffer, kg_size(block->pages));
    block->buffer = 0;
    block->is_mapped = false;
    LIST_REMOVE(block, mirrored);
    mirrored_count--;
}

void kg_mirror_detach_all(void) {
    while (!LIST_EMPTY(&mirrored))
        kg_mirror_detach(LIST_FIRST(&mirrored));
}

void kg_mirror_share_all(void) {
    for (kg_block *block = LIST_FIRST(&mirrored), *next; block; block = next) {
        next = LIST_NEXT(block, mirrored);
        if (block->is_mapped) {
            kg_mirror_detach(block);
        } else {
            kg_pages_give_to_host(block, block->pages, KG_READ);
            kg_pinning_undo(block);
        }
    }
}

/* Freed blocks have the stamp 0, and so go first. */
static kg_block *least_recently_used(void) {
    kg_block *block, *oldest = NULL;
    LIST_FOREACH(block, &mirrored, mirrored)
        if (!block->is_mapped && block->last_run < (oldest ? oldest->last_run : kg_run_number))
            oldest = block;
    return oldest;
}

static bool evict_block(kg_block *block) {
    if (!block)
        return false;
    kg_counters.evictions++;
    kg_mirror_detach(block);
    return true;
}

static bool evict_something(void) {
    kg_block *oldest = least_recently_used();
    if (oldest && oldest->last_run == 0)
        return evict_block(oldest);
    return kg_scratch_release_idle() || kg_copies_release_oldest() || evict_block(oldest);
}

/* Spares evicting everything for the sake of something that cannot fit anyway. */
static bool could_fit(size_t bytes) {
    size_t needed = bytes;
    kg_block *block;
    if (bytes <= kg_device_room())
        return true;
    LIST_FOREACH(block, &mirrored, mirrored)
        if (block->last_run == kg_run_number && !block->is_mapped)
            needed += kg_size(block->pages);
    return needed <= kg_device_capacity();
}

kg_buffer kg_mirror_allocate(size_t bytes) {
    if (!could_fit(bytes))
        return 0;
    kg_buffer buffer;
    while (!(buffer = kg_device_allocate(bytes)) && !kg_device_failure() && evict_something())
        continue;
    return buffer;
}

bool kg_mirror_attach(kg_block *block) {
    bool wants_device_memory = kg_settings.memory != KG_MEMORY_MAPPED;
    if (block->buffer && !(block->is_mapped && wants_device_memory))
        return true;
    while (2 * mirrored_count + kg_pages_split_count() > kg_mapping_budget())
        if (!evict_block(least_recently_used()))
            break;
    kg_buffer buffer = wants_device_memory ? kg_mirror_allocate(kg_size(block->pages)) : 0;
    if (!buffer && block->is_mapped)
        return true;
    kg_mirror_detach(block);
    block->buffer = buffer ? buffer : kg_device_map(block->pages);
    if (!block->buffer)
        return false;
    block->is_mapped = !buffer;
    /* Uploads will tell whether a block that is new to the device was ever touched. */
    block->host_touched = block->is_mapped;
    LIST_INSERT_HEAD(&mirrored, block, mirrored);
    mirrored_count++;
    return true;
}

void kg_mirror_stop_protecting(const char *because) {
    if (kg_settings.memory == KG_MEMORY_COPY)
        return;
    kg_settings.memory = KG_MEMORY_COPY;
    kg_mirror_detach_all();
    kg_warn("copying arrays around every launch, as %s", because);
}

void kg_mirror_recover(void) {
    if (kg_device_failure() && kg_device_is_wanted()) {
        kg_device_retire();
        kg_device_wait(); /* if it fails, fetching reports what was lost */
        kg_deferred_settle();
        kg_mirror_detach_all();
        kg_fall_back("the device failed (%s); going on without it", kg_device_failure());
    }
    if (kg_mapping_is_exhausted())
        kg_mirror_stop_protecting("memory mappings ran out (vm.max_map_count)");
}

void kg_mirror_wait_for_kernels(void) {
    if (!kg_device_is_busy() || kg_lock_is_mine())
        return;
    kg_lock();
    kg_device_wait();
    kg_mirror_recover();
    kg_unlock();
}
