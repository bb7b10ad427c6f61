/* Memory for a thread that must not wait for the lock, as the hooked malloc may. */
#ifndef KG_BYTES_H
#define KG_BYTES_H

#include "base.h"

typedef struct {
    char *start;
    size_t count;
} kg_bytes;

/* Zeros, from the start of a page. Null and empty where there is no room, or for no bytes. */
kg_bytes kg_bytes_new(size_t count);
void kg_bytes_free(kg_bytes bytes);

#endif
