#include "grids.h"

#include "signatures.h"

#include <string.h>

enum { BLOCK_SHIFT = 8, HALF_BLOCK_SHIFT = 7 };
/* Each of a multiprocessor's four schedulers holds up to 16 warps, which share its registers. */
enum { MOST_WARPS = 16, REGISTERS_OF_LANE = 512, REGISTER_UNIT = 8 };

kg_grid kg_grid_of(const kg_kernel *kernel, const int64_t blocks[3], const uint64_t *arguments) {
    kg_grid grid = {{blocks[0], blocks[1], blocks[2]}, {0}};
    bool is_whole = blocks[1] < KG_MOST_BLOCKS_YZ && blocks[2] < KG_MOST_BLOCKS_YZ;
    for (size_t slot = 0; kernel->signature[slot]; slot++) {
        char kind = kernel->signature[slot];
        if (kg_is_shift(kind))
            grid.shifts[kind - 'x'] = (int64_t)arguments[slot];
        is_whole &= kind != 'f' || !arguments[slot];
    }
    if (!is_whole)
        memset(grid.shifts, 0, sizeof grid.shifts);
    return grid;
}

static int64_t sum(const int64_t shifts[3]) { return shifts[0] + shifts[1] + shifts[2]; }

/* Kernels test their indices, so a grid may reach beyond the points. */
bool kg_grid_reshape(const kg_grid *own, const int64_t shifts[3], kg_grid *reshaped) {
    if (sum(own->shifts) != BLOCK_SHIFT || sum(shifts) > BLOCK_SHIFT ||
        sum(shifts) < HALF_BLOCK_SHIFT)
        return false;
    for (int along = 0; along < 3; along++) {
        int64_t threads = own->blocks[along] << own->shifts[along];
        if (shifts[along] < 0 || shifts[along] > BLOCK_SHIFT || threads >> shifts[along] == 0)
            return false;
        reshaped->shifts[along] = shifts[along];
        reshaped->blocks[along] = ((threads - 1) >> shifts[along]) + 1;
        if (reshaped->blocks[along] > (along ? KG_MOST_BLOCKS_YZ : INT32_MAX))
            return false;
    }
    return true;
}

size_t kg_grid_alternatives(const kg_grid *own, kg_grid found[KG_MOST_SHAPES]) {
    static const int64_t shapes[KG_MOST_SHAPES - 1][3] = {
        {8, 0, 0}, {7, 1, 0}, {6, 2, 0}, {5, 3, 0}, {6, 1, 1}, {5, 2, 1}, {5, 1, 2}};
    size_t count = 1;
    found[0] = *own;
    for (size_t index = 0; index < KG_MOST_SHAPES - 1; index++)
        count += memcmp(shapes[index], own->shifts, sizeof own->shifts) &&
                 kg_grid_reshape(own, shapes[index], &found[count]);
    return count;
}

kg_grid kg_grid_for_occupancy(const kg_grid *own, int registers) {
    int units = (registers + REGISTER_UNIT - 1) / REGISTER_UNIT;
    int warps = units ? REGISTERS_OF_LANE / (units * REGISTER_UNIT) : MOST_WARPS;
    /* A whole block gives each scheduler two warps, and so cannot use room for an odd number. */
    if (warps >= MOST_WARPS || warps % 2 == 0)
        return *own;
    int64_t shifts[3] = {own->shifts[0], own->shifts[1], own->shifts[2]};
    shifts[shifts[2] ? 2 : shifts[1] ? 1 : 0]--;
    kg_grid halved;
    return kg_grid_reshape(own, shifts, &halved) ? halved : *own;
}

void kg_grid_sizes(const kg_grid *grid, int64_t sizes[3]) {
    memcpy(sizes, grid->blocks, sizeof grid->blocks);
    if (sum(grid->shifts) == HALF_BLOCK_SHIFT)
        sizes[2] |= INT64_C(1) << HALF_BLOCK_SHIFT << 32; /* as KG_THREADS_IN reads it */
}
