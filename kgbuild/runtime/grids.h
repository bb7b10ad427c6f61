/* The ways to cover a launch's points with blocks. */
#ifndef KG_GRIDS_H
#define KG_GRIDS_H

#include "kernelgen_abi.h"

#include <stdbool.h>
#include <stddef.h>

enum { KG_MOST_SHAPES = 8 };

typedef struct {
    int64_t blocks[3];
    int64_t shifts[3]; /* log2 of a block's threads along each; all 0 where they are fixed */
} kg_grid;

kg_grid kg_grid_of(const kg_kernel *kernel, const int64_t blocks[3], const uint64_t *arguments);
/* The same points in blocks of that shape. False where the kernel or the grid do not allow it. */
bool kg_grid_reshape(const kg_grid *own, const int64_t shifts[3], kg_grid *reshaped);
/* Those that are worth a try, starting with the launcher's. Returns how many. */
size_t kg_grid_alternatives(const kg_grid *own, kg_grid found[KG_MOST_SHAPES]);
/* With blocks of half the size, where a thread's registers let more of those run at once on an
 * NVIDIA GPU. `registers` is 0 if unknown. */
kg_grid kg_grid_for_occupancy(const kg_grid *own, int registers);
/* As a back end's launch takes them. */
void kg_grid_sizes(const kg_grid *grid, int64_t sizes[3]);

#endif
