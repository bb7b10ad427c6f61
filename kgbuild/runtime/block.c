/* The table from addresses to blocks: a radix tree whose nodes are never freed, so that `free`,
 * system calls and the fault handler can ask it without a lock. */
#include "block.h"

#include "holds.h"
#include "mirror.h"
#include "pages.h"

#include <stdlib.h>

/* An entry is 0, a block that fills the entry's whole span, or a node marked by its lowest bit. */
typedef atomic_uintptr_t entry;
enum { NODE = 1, ADDRESS_BITS = 48, LEAF_SHIFT = 12, LEVEL_BITS = 9, FANOUT = 1 << LEVEL_BITS };
enum { ROOT_SHIFT = ADDRESS_BITS - LEVEL_BITS };
#define ADDRESS_LIMIT ((uintptr_t)1 << ADDRESS_BITS)

static entry root[FANOUT];

static entry *entry_for(entry *node, int shift, uintptr_t address) {
    return &node[(address >> shift) % FANOUT];
}

/* Also tells how many low bits of the address make no difference. */
static kg_block *look_up(uintptr_t address, int *shift) {
    entry *node = root;
    for (*shift = ROOT_SHIFT;; *shift -= LEVEL_BITS) {
        uintptr_t value =
            atomic_load_explicit(entry_for(node, *shift, address), memory_order_acquire);
        if (!(value & NODE))
            return (kg_block *)value;
        node = (entry *)(value - NODE);
    }
}

kg_block *kg_block_at(uintptr_t address) {
    int shift;
    return address < ADDRESS_LIMIT ? look_up(address, &shift) : NULL;
}

kg_block *kg_block_first_in(kg_extent extent) {
    for (uintptr_t at = extent.begin; at < kg_min(extent.end, ADDRESS_LIMIT);) {
        int shift;
        kg_block *block = look_up(at, &shift);
        if (block)
            return block;
        at = ((at >> shift) + 1) << shift;
    }
    return NULL;
}

static void assign(entry *node, int shift, kg_extent pages, kg_block *block) {
    size_t span = (size_t)1 << shift;
    for (uintptr_t at = kg_round_down(pages.begin, span); at < pages.end; at += span) {
        entry *slot = entry_for(node, shift, at);
        kg_extent part = kg_common(pages, (kg_extent){at, at + span});
        if (!(*slot & NODE) && kg_size(part) == span) {
            atomic_store_explicit(slot, (uintptr_t)block, memory_order_release);
            continue;
        }
        if (!*slot)
            *slot = (uintptr_t)kg_new(FANOUT * sizeof(entry)) + NODE;
        assign((entry *)(*slot - NODE), shift - LEVEL_BITS, part, block);
    }
}

kg_block *kg_block_create(kg_extent pages) {
    if (kg_is_empty(pages) || pages.end > ADDRESS_LIMIT || kg_block_first_in(pages))
        return NULL;
    kg_block *block = kg_new(sizeof *block);
    block->pages = block->data = pages;
    block->zero_from = pages.begin;
    kg_pages_create(block);
    assign(root, ROOT_SHIFT, pages, block);
    return block;
}

void kg_block_destroy(kg_block *block) {
    kg_holds_drop(block);
    kg_pages_revert_to_host(block, block->pages);
    kg_mirror_detach(block);
    assign(root, ROOT_SHIFT, block->pages, NULL);
    kg_pages_destroy(block);
    free(block);
}
