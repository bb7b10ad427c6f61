/* The files of the code cache, each named by a number. Processes on many hosts share them without
 * locks. Only the user's own files count. These set errno where they fail. */
#ifndef KG_CACHE_FOLDER_H
#define KG_CACHE_FOLDER_H

#include "bytes.h"

/* Null where there is none that can be trusted. */
kg_bytes kg_cache_folder_read(uint64_t number);
/* Makes the folders. False where the file could not be written. */
bool kg_cache_folder_prepare(uint64_t number);
/* Readers see the old file or the new one, whole. Makes room by deleting others. */
bool kg_cache_folder_write(uint64_t number, kg_bytes contents);

#endif
