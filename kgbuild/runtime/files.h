/* Small files that the runtime reads and writes whole. */
#ifndef KG_FILES_H
#define KG_FILES_H

#include "base.h"

/* Null, with errno set, where it cannot be read. Zeros follow: `padding` of them, and at least one.
 * Of a huge file it gives only the start. */
void *kg_file_read(const char *path, size_t padding, size_t *bytes);
/* Other processes see the old file or the new one, whole. The last to finish wins. */
bool kg_file_replace(const char *path, const void *contents, size_t bytes, bool makes_folders);
/* Those above the file, as far as it can. The path is changed meanwhile. */
void kg_file_make_folders(char *file);
bool kg_file_write_all(int descriptor, const void *contents, size_t bytes);

#endif
