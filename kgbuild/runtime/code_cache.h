/* Keeps on disk what the driver makes of code that is generated at run time. It takes no lock, and
 * uses nothing of the runtime's but the back end and the settings, so any thread may call it. */
#ifndef KG_CODE_CACHE_H
#define KG_CODE_CACHE_H

#include "backend.h"

/* Null if the code was rejected. Where the cache is of no use, the code is simply compiled. */
void *kg_code_cache_module(const kg_backend *backend, const char *code);

#endif
