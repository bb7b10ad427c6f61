/* The counts that KERNELGEN_PROFILE writes. */
#ifndef KG_PROFILE_H
#define KG_PROFILE_H

#include "base.h"

typedef struct {
    _Atomic int64_t to_device_bytes, to_host_bytes, host_faults;
    _Atomic int64_t waits, protections, allocations, evictions, pinned_bytes, peak_bytes;
} kg_counter_values;
extern kg_counter_values kg_counters;

/* Arranges for the profile to be written however the program ends. */
void kg_profile_start(void);
/* Takes no lock and allocates nothing, so that signal handlers can call it. */
void kg_profile_write(void);

#endif
