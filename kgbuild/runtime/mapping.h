/* The operating system's side of pages. */
#ifndef KG_MAPPING_H
#define KG_MAPPING_H

#include "base.h"

#define KG_HUGE_PAGE (2 * KG_MIB)

/* Before the first page is protected. False where protected pages cannot be filled unseen. */
bool kg_mapping_start(void);

/* How many differently protected stretches we may make, leaving most mappings to the program. */
size_t kg_mapping_budget(void);
/* True once the kernel's limit was hit all the same: protection must be given up. */
bool kg_mapping_is_exhausted(void);

/* Private zero pages that start at `remainder` modulo `alignment`; empty on failure. */
kg_extent kg_mapping_create(size_t bytes, int protection, size_t alignment, uintptr_t remainder);
void kg_mapping_destroy(kg_extent pages);
void kg_mapping_protect(kg_extent pages, int protection);

/* Moves physical pages to another address, leaving the old one mapped but empty. Returns how many
 * of the first bytes went. */
size_t kg_mapping_move(kg_extent from, uintptr_t to);

/* Fills inaccessible pages and then gives them `protection`, so that no thread sees them half
 * filled. `fill` is told the pages and where to put their contents. */
typedef void kg_filler(void *context, kg_extent pages, void *destination);
void kg_mapping_fill(kg_extent pages, int protection, kg_filler *fill, void *context);

/* The first stretch of anonymous pages that are all touched, or all never touched. */
kg_extent kg_mapping_first_stretch(kg_extent pages, bool *touched);

#endif
