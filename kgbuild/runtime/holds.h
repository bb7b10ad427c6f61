/* A system call or another process cannot fault on our pages. A hold keeps pages open to the host
 * for as long as it lasts; runs meanwhile copy them like memory that is not ours. */
#ifndef KG_HOLDS_H
#define KG_HOLDS_H

#include "pages.h"

/* Both take the lock, and only for memory in blocks. `chain` starts null and gathers holds. */
void kg_hold_add(kg_hold **chain, kg_extent bytes, kg_access access);
void kg_hold_release(kg_hold *chain);

/* The first stretch of the bytes that is all held or all free. */
kg_extent kg_holds_first_stretch(const kg_block *block, kg_extent bytes, bool *held);
bool kg_holds_touch(const kg_block *block, kg_extent bytes);
/* The block's memory is being freed. */
void kg_holds_drop(kg_block *block);

#endif
