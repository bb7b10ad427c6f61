/* Pinned blocks move several times faster, and can be filled while they are inaccessible. */
#ifndef KG_PINNING_H
#define KG_PINNING_H

#include "block.h"

#define KG_SMALLEST_PINNED KG_MIB

void kg_pinning_try(kg_block *block);
void kg_pinning_undo(kg_block *block);

/* The name by which the driver knows an address of a pinned block. */
static inline void *kg_pinning_address(const kg_block *block, uintptr_t address) {
    return (void *)(block->pinned_at + kg_block_offset(block, address));
}

#endif
