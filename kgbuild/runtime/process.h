/* The runtime's part in the life of the process: start, libraries, fork and exit. */
#ifndef KG_PROCESS_H
#define KG_PROCESS_H

#include "base.h"
#include "kernelgen_abi.h"

/* The sections of one executable or shared library. */
typedef struct {
    kg_unit *const *units, *const *units_end;
    const kg_static *statics, *statics_end;
} kg_contents;

/* False where there is nothing to do: no device, and no profile. */
bool kg_process_start(void);
void kg_process_add_image(const kg_contents *contents);
void kg_process_remove_image(const kg_contents *contents);

/* Both need the lock. */
bool kg_process_open_device(const kg_unit *unit);
bool kg_process_is_forking(void);

#endif
