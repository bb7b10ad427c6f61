/* The driver pins only writable pages, but other threads must not see stale ones. So the pages
 * are moved aside, pinned there and moved back; the driver goes on knowing them by that address. */
#include "pinning.h"

#include "device.h"
#include "mapping.h"
#include "pages.h"
#include "profile.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* Leaves the pages inaccessible. Returns where they were pinned, or an empty extent. */
static kg_extent pin_aside(kg_extent pages) {
    kg_extent alias = kg_mapping_create(kg_size(pages), PROT_NONE, KG_HUGE_PAGE, pages.begin);
    if (kg_is_empty(alias))
        return alias;
    kg_mapping_protect(pages, PROT_NONE);
    kg_extent moved = {alias.begin, alias.begin + kg_mapping_move(pages, alias.begin)};
    bool pinned = false;
    if (moved.end == alias.end) {
        kg_mapping_protect(alias, PROT_READ | PROT_WRITE);
        pinned = kg_device_pin(alias);
        kg_mapping_protect(alias, PROT_NONE);
    }
    if (kg_mapping_move(moved, pages.begin) != kg_size(moved))
        kg_fatal("cannot move pages back after pinning them; try KERNELGEN_MEMORY=copy");
    if (pinned)
        return alias;
    kg_mapping_destroy(alias);
    return (kg_extent){0, 0};
}

static void unpin(kg_extent alias) {
    kg_device_unpin(alias);
    /* After a failure the driver may still know the address, so nothing else may get it. */
    if (!kg_device_failure())
        kg_mapping_destroy(alias);
}

static bool round_trip_works(kg_extent pages, kg_extent alias, kg_buffer buffer) {
    char *bytes = (char *)pages.begin;
    size_t size = kg_size(pages), page = kg_settings.page_size;
    kg_mapping_protect(pages, PROT_READ | PROT_WRITE);
    kg_mapping_protect(alias, PROT_READ | PROT_WRITE); /* a wrong access must not be a crash */
    memset(bytes, 1, size);
    if (!kg_device_upload(buffer, kg_one_row(0, size), (void *)alias.begin))
        return false;
    memset(bytes, 2, size);
    return kg_device_download(buffer, kg_one_row(0, page), (void *)alias.begin) && bytes[0] == 1 &&
           bytes[page - 1] == 1;
}

/* Some kernels (5.9 to 5.18) copy a pinned page at the first write after it was protected, and
 * the device is left with the old one. */
static bool pinning_works(void) {
    size_t size = kg_max(KG_SMALLEST_PINNED, kg_settings.page_size);
    kg_counter_values before = kg_counters;
    kg_buffer buffer = kg_device_allocate(size);
    kg_extent pages = kg_mapping_create(size, PROT_READ | PROT_WRITE, kg_settings.page_size, 0);
    kg_extent alias = buffer && !kg_is_empty(pages) ? pin_aside(pages) : (kg_extent){0, 0};
    bool works = !kg_is_empty(alias) && round_trip_works(pages, alias, buffer);
    if (!kg_is_empty(alias))
        unpin(alias);
    if (buffer)
        kg_device_release(buffer, size);
    kg_mapping_destroy(pages);
    kg_counters.to_device_bytes = before.to_device_bytes;
    kg_counters.to_host_bytes = before.to_host_bytes;
    if (!works)
        kg_note("host memory cannot be pinned here: transfers will be slower");
    return works;
}

/* To replay a kernel, Nsight Compute reads all pinned memory, at addresses where ours is not. */
static bool is_replayed(void) { return getenv("NV_COMPUTE_PROFILER_PERFWORKS_DIR"); }

void kg_pinning_try(kg_block *block) {
    static enum { UNTRIED, WORKS, BROKEN } pinning;
    if (!kg_device_can_pin() || !kg_device_is_wanted() || block->pinning_failed ||
        kg_size(block->pages) < KG_SMALLEST_PINNED || !LIST_EMPTY(&block->holds) ||
        block->zero_from > block->pages.begin || kg_mapping_is_exhausted())
        return;
    if (pinning == UNTRIED)
        pinning = !is_replayed() && pinning_works() ? WORKS : BROKEN;
    if (pinning == BROKEN)
        return;
    kg_extent alias = pin_aside(block->pages);
    kg_pages_restore_protection(block);
    block->pinned_at = alias.begin;
    block->pinning_failed = kg_is_empty(alias);
    kg_counters.pinned_bytes += (int64_t)kg_size(alias);
}

void kg_pinning_undo(kg_block *block) {
    if (block->pinned_at)
        unpin((kg_extent){block->pinned_at, block->pinned_at + kg_size(block->pages)});
    block->pinned_at = 0;
    block->moved_bytes = 0;
}
