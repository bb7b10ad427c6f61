/* Named ranges for NVIDIA's profilers. */
#ifndef KG_NVTX_H
#define KG_NVTX_H

#include "sites.h"

/* Whether a profiler has attached. The others do nothing unless one has. */
bool kg_nvtx_start(void);
bool kg_nvtx_is_attached(void);
void kg_nvtx_push(const kg_site_record *record);
void kg_nvtx_pop(void);

#endif
