#include "messages.h"

#include "device.h"
#include "holds.h"
#include "mirror.h"

#include <string.h>

static bool has_device_memory(const kg_block *block) { return block->buffer && !block->is_mapped; }

bool kg_message_is_mirrored(kg_extent bytes) {
    bool mirrored = false;
    kg_lock();
    KG_FOR_BLOCKS_IN(block, bytes)
        mirrored |= has_device_memory(block);
    kg_unlock();
    return mirrored;
}

bool kg_message_is_held(kg_extent bytes) {
    bool held = false;
    kg_lock();
    KG_FOR_BLOCKS_IN(block, bytes)
        held |= kg_holds_touch(block, kg_common(bytes, block->pages));
    kg_unlock();
    return held;
}

/* The block in whose buffer the access is better made, or null. */
static kg_block *block_on_device(kg_extent bytes, kg_access access) {
    kg_block *block = kg_block_at(bytes.begin);
    if (!block || bytes.end > block->pages.end || !has_device_memory(block) ||
        kg_holds_touch(block, bytes) || !kg_device_is_wanted())
        return NULL;
    /* Kernels have read these pages and the host has shown no interest since. */
    unsigned awaited = access == KG_WRITE && !block->fault_count ? KG_PAGE_SHARED : 0;
    return kg_pages_count(block, bytes, KG_PAGE_DEVICE | KG_PAGE_UNDEFINED | awaited) ? block
                                                                                      : NULL;
}

static bool copy_on_device(kg_rows rows, char *packed, kg_access access) {
    kg_extent bytes = kg_rows_extent(rows);
    kg_lock();
    kg_block *block = block_on_device(bytes, access);
    bool done = block && kg_pages_give_to_device(block, bytes);
    if (done) {
        rows.offset = kg_block_offset(block, rows.offset);
        done = access == KG_READ ? kg_device_download(block->buffer, rows, packed)
                                 : kg_device_upload(block->buffer, rows, packed);
    }
    if (done && access == KG_WRITE)
        kg_pages_mark_written(block, bytes, block->writer);
    kg_mirror_recover();
    kg_unlock();
    return done;
}

static void copy_on_host(kg_rows rows, char *packed, kg_access access) {
    for (char *row = (char *)rows.offset; rows.count--; row += rows.stride, packed += rows.width)
        memcpy(access == KG_READ ? packed : row, access == KG_READ ? row : packed, rows.width);
}

static void copy(kg_rows rows, char *packed, kg_access access) {
    if (rows.count && rows.width && !copy_on_device(rows, packed, access))
        copy_on_host(rows, packed, access);
}

static void copy_image(const kg_layout *layout, char *packed, uintptr_t shift, kg_access access) {
    for (size_t index = 0; index < layout->count; index++) {
        kg_rows rows = layout->pieces[index];
        rows.offset += shift;
        copy_on_host(rows, packed, access);
        packed += rows.width * rows.count;
    }
}

void kg_message_spread(const kg_layout *layout, const char *packed, uintptr_t shift) {
    copy_image(layout, (char *)packed, shift, KG_WRITE);
}

void kg_message_collect(const kg_layout *layout, char *packed, uintptr_t shift) {
    copy_image(layout, packed, shift, KG_READ);
}

void kg_message_pack(const kg_layout *layout, char *packed) {
    for (const kg_rows *rows = layout->pieces; rows < layout->pieces + layout->count; rows++) {
        copy(*rows, packed, KG_READ);
        packed += rows->width * rows->count;
    }
}

void kg_message_unpack(const kg_layout *layout, const char *packed, size_t bytes) {
    for (size_t index = 0; index < layout->count && bytes; index++) {
        kg_rows rows = layout->pieces[index];
        bool is_cut_short = bytes < rows.width * rows.count;
        if (is_cut_short)
            rows.count = bytes / rows.width;
        copy(rows, (char *)packed, KG_WRITE);
        packed += rows.width * rows.count;
        bytes -= rows.width * rows.count;
        if (is_cut_short) {
            copy(kg_one_row(rows.offset + rows.count * rows.stride, bytes), (char *)packed,
                 KG_WRITE);
            return;
        }
    }
}
