/* Replaces neighbours in a sequence of thin launches by one kernel, which is made at run time.
 * Launches depend on each other if they are given the same buffer, and one may write to it. */
#ifndef KG_MERGING_H
#define KG_MERGING_H

#include "sequences.h"

typedef struct kg_mergeable kg_mergeable;

/* Whether a launch leaves most of a device idle. */
bool kg_launch_is_thin(const kg_launch_facts *launch);
/* During its run. The description lasts, as `launch` must; null if it cannot be merged. */
const kg_mergeable *kg_merging_describe(const kg_launch_facts *launch, const kg_kernel *kernel,
                                        const kg_short_run *run);

enum { KG_MOST_MERGED_ARGUMENTS = 480 }; /* every driver takes 4 KiB */

typedef struct {
    size_t count;
    const kg_launch_facts *launches[KG_LONGEST_SEQUENCE];
    kg_launch_facts made[KG_LONGEST_SEQUENCE];
    uint64_t arguments[KG_LONGEST_SEQUENCE / 2 * KG_MOST_MERGED_ARGUMENTS];
} kg_merged;

/* With the lock held. Gives the launches that do the same; false until its kernels are made. */
bool kg_merge(const kg_launch_facts *const *launches, const kg_mergeable *const *descriptions,
              size_t count, kg_merged *merged);

#endif
