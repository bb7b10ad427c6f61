/* Text that grows, and small steps through the code of kernels. */
#ifndef KG_TEXT_H
#define KG_TEXT_H

#include "base.h"

#include <string.h>

/* Starts as zeros. Its owner frees `start`. */
typedef struct {
    char *start;
    size_t length, capacity;
} kg_text;

void kg_text_append(kg_text *out, const char *begin, const char *end);
__attribute__((format(printf, 2, 3))) void kg_text_print(kg_text *out, const char *format, ...);

static inline bool kg_starts_with(const char *at, const char *prefix) {
    return !strncmp(at, prefix, strlen(prefix));
}
const char *kg_next_line(const char *at);
/* Just after the brace that closes the next one to open. */
const char *kg_end_of_function(const char *at);

#endif
