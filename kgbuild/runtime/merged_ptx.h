/* Writes the PTX of one kernel that does the work of several launches. */
#ifndef KG_MERGED_PTX_H
#define KG_MERGED_PTX_H

#include "base.h"

#define KG_MERGED_NAME "kg_merged"

/* A copy of a kernel's parameters and body. Null unless it is short, and needs nothing of a block
 * or a module: no barrier, no call, and no memory but its buffers. */
char *kg_ptx_part(const char *code, const char *name);

/* Lanes run side by side, in blocks of their own. A lane of several launches is one block, which
 * runs them in turn. */
typedef struct {
    const char *part;
    unsigned blocks[3], threads;
    size_t lane;
} kg_merged_launch;

/* The launches are in the order of their lanes. The kernel takes the arguments of each in turn. */
char *kg_merged_ptx(const kg_merged_launch *launches, size_t count);

#endif
