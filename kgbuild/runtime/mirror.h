/* Device memory: which blocks have a buffer, and what gives way when there is no room. */
#ifndef KG_MIRROR_H
#define KG_MIRROR_H

#include "block.h"

/* Counts runs. Whatever is stamped with the current number is in use and is never evicted. */
extern uint64_t kg_run_number;

/* Evicts as much as it must. Returns 0 if that is not enough. */
kg_buffer kg_mirror_allocate(size_t bytes);

/* Gives the block a buffer: device memory if it fits, else its own host memory, mapped. */
bool kg_mirror_attach(kg_block *block);
/* Brings the block home and takes its buffer away. */
void kg_mirror_detach(kg_block *block);
void kg_mirror_detach_all(void);
/* Makes every page readable, and none pinned or mapped, as `fork` needs. */
void kg_mirror_share_all(void);

/* Changes to copy mode for the rest of the program, with a warning. */
void kg_mirror_stop_protecting(const char *because);

/* Call with the lock held, whenever a failure may have been recorded and no run is under way.
 * Brings everything home if the device failed or mappings ran out. */
void kg_mirror_recover(void);
/* Takes the lock if there is anything to wait for. */
void kg_mirror_wait_for_kernels(void);

#endif
