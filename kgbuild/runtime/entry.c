/* The functions that launchers call. Every run is left to the host. */
#include "kernelgen_abi.h"

#include <stddef.h>

void kg_site_refuse(kg_site *site, int64_t refusal) { (void)site, (void)refusal; }

kg_run *kg_site_begin(kg_site *site, kg_range *ranges, int64_t range_count, const kg_cost *cost) {
    (void)site, (void)ranges, (void)range_count, (void)cost;
    return NULL;
}

void kg_launch(kg_run *run, kg_kernel *kernel, int64_t blocks_x, int64_t blocks_y,
               int64_t blocks_z, const uint64_t *arguments) {
    (void)run, (void)kernel, (void)blocks_x, (void)blocks_y, (void)blocks_z, (void)arguments;
}

void kg_read_scratch(kg_run *run, const kg_range *scratch, void *destination, int64_t bytes) {
    (void)run, (void)scratch, (void)destination, (void)bytes;
}

int64_t kg_site_end(kg_run *run) {
    (void)run;
    return 0;
}
