/* What followed sites wrote to copied memory and is still only in its window. It is all one
 * thread's, and lies in no block. Meanwhile the window's shadow keeps the old contents. */
#ifndef KG_DEFERRED_H
#define KG_DEFERRED_H

#include "copies.h"

/* The one function here that needs no lock. */
bool kg_deferred_is_mine(void);

void kg_deferred_add(kg_window *window, kg_extent bytes, const kg_site_record *writer);
/* Stores everything back. Ends the program if it is lost. */
void kg_deferred_settle(void);

/* The first stretch of the bytes that is all deferred or all not. */
kg_extent kg_deferred_first_stretch(kg_extent bytes, bool *deferred);
/* Whether any of the bytes are deferred in a window other than `except`, which may be null. */
bool kg_deferred_touch(kg_extent bytes, const kg_window *except);
bool kg_deferred_in(const kg_window *window);

#endif
