#include "text.h"

#include <stdarg.h>
#include <stdio.h>

static char *extend(kg_text *out, size_t bytes) {
    if (out->length + bytes >= out->capacity)
        out->start = kg_resize(out->start, out->capacity = 2 * (out->length + bytes) + 1);
    out->start[out->length += bytes] = '\0';
    return out->start + out->length - bytes;
}

void kg_text_append(kg_text *out, const char *begin, const char *end) {
    memcpy(extend(out, (size_t)(end - begin)), begin, (size_t)(end - begin));
}

void kg_text_print(kg_text *out, const char *format, ...) {
    va_list values;
    va_start(values, format);
    size_t bytes = (size_t)vsnprintf(NULL, 0, format, values);
    va_end(values);
    va_start(values, format);
    vsnprintf(extend(out, bytes), bytes + 1, format, values);
    va_end(values);
}

const char *kg_next_line(const char *at) {
    at += strcspn(at, "\n");
    return at + (*at != '\0');
}

const char *kg_end_of_function(const char *at) {
    for (int depth = 0; *(at += strcspn(at, "{}")); at++)
        if ((depth += *at == '{' ? 1 : -1) == 0)
            return at + 1;
    return at;
}
