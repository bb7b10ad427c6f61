/* Holds short launches back that have come before, and queues a run of them that has too as one
 * graph. A launch is known by all its bytes, so a graph does just what its launches would. */
#ifndef KG_SEQUENCES_H
#define KG_SEQUENCES_H

#include "backend.h"

enum { KG_LONGEST_SEQUENCE = 24 }; /* the device works on one while the host gathers the next */

typedef struct {
    void *function;
    unsigned blocks[3], threads[3];
    size_t count;
    const uint64_t *arguments;
} kg_launch_facts;

typedef struct {
    kg_error (*launch)(const kg_launch_facts *launch);
    kg_error (*record)(const kg_launch_facts *const *launches, size_t count, void **graph);
    kg_error (*replay)(void *graph);
} kg_queue;

/* Queues the launch, or holds it. Without `run`, it is queued before this returns. */
kg_error kg_sequences_launch(const kg_queue *queue, const kg_launch_facts *launch,
                             const kg_kernel *kernel, const kg_short_run *run);
/* Must come before all other work on the queue, and allocates nothing. Once a held launch has
 * been lost, it always fails. */
kg_error kg_sequences_flush(const kg_queue *queue);

#endif
