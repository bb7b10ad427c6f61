#include "statics.h"

#include "images.h"
#include "mirror.h"

typedef struct {
    kg_extent writable;  /* the segment that holds the variable; empty if it is read-only */
    uintptr_t zero_from; /* where that segment's file contents end */
} static_home;

static static_home home_of(const kg_static *variable) {
    kg_image image;
    uintptr_t address = (uintptr_t)variable->address;
    const kg_segment *segment = kg_image_at(address, &image) ? kg_image_segment_at(&image, address)
                                                             : NULL;
    if (!segment || !(segment->p_flags & PF_W) || kg_has(kg_image_relro(&image), address))
        return (static_home){{0, 0}, 0};
    kg_extent writable = kg_image_extent_of(&image, segment);
    return (static_home){writable, writable.begin + segment->p_filesz};
}

/* A definition built without KernelGen is not padded, and may be aligned by chance. Neighbours in
 * its last page would fault and be served like the array, unless the runtime itself uses them:
 * its own variables start on a new page, site descriptions are not zero, and that leaves gates. */
static bool is_padding(kg_extent bytes) {
    if (kg_block_first_in(bytes))
        return false;
    for (uintptr_t at = bytes.begin; at < bytes.end; at++)
        if (*(const char *)at)
            return false;
    for (const kg_site_record *record = kg_sites_first(); record; record = record->next)
        if (record->site && kg_has(bytes, (uintptr_t)record->site->gate))
            return false;
    return true;
}

void kg_statics_add(const kg_static *variable) {
    static_home home = home_of(variable);
    size_t page = kg_settings.page_size;
    kg_extent data = kg_extent_at(variable->address, (size_t)variable->declared_size);
    if (kg_is_empty(data) || !kg_covers(home.writable, data))
        return;
    kg_extent pages = {kg_round_up(data.begin, page), kg_round_down(data.end, page)};

    /* COMMON comes once for each object, and not always with the same size. */
    kg_block *known = kg_block_first_in(data);
    if (known) {
        if (known->data.begin != data.begin || known->data.end >= data.end ||
            !LIST_EMPTY(&known->holds))
            return;
        kg_mirror_detach(known);
        kg_block_destroy(known);
    }

    uintptr_t padded_end = kg_round_up(data.end, page);
    if (pages.begin == data.begin && padded_end <= data.begin + (size_t)variable->size &&
        padded_end <= home.writable.end && is_padding((kg_extent){data.end, padded_end}))
        pages.end = padded_end;
    kg_block *block = kg_block_create(pages);
    if (!block)
        return;
    block->data = data;
    block->is_static = true;
    block->zero_from = kg_round_up(home.zero_from, page);
}

void kg_statics_remove_in(kg_extent image) {
    for (kg_block *block; (block = kg_block_first_in(image));) {
        image.begin = block->pages.end;
        if (block->is_static)
            kg_block_destroy(block);
    }
}
