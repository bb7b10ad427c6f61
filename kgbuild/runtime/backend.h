/* What a device back end provides. All work goes through one queue, in order. */
#ifndef KG_BACKEND_H
#define KG_BACKEND_H

#include "bytes.h"
#include "kernelgen_abi.h"
#include "settings.h"

typedef uint64_t kg_buffer; /* never 0 */

/* `count` rows of `width` bytes, `stride` apart on the device and packed on the host. */
typedef struct {
    size_t offset, width, stride, count;
} kg_rows;

static inline kg_rows kg_one_row(size_t offset, size_t bytes) {
    return (kg_rows){offset, bytes, bytes, 1};
}

enum { KG_LANDING_BYTES = 4096, KG_COMPILER_TEXT_BYTES = 4096 };

typedef struct {
    char name[128];
    size_t memory_bytes;
    int64_t bytes_per_second; /* of its memory at best; 0 if unknown */
    void *landing;            /* if not null, KG_LANDING_BYTES that downloads reach soonest */
} kg_device_facts;

typedef struct {
    int registers, local_bytes; /* of a thread; 0 if unknown */
} kg_kernel_facts;

/* A run whose launches lose little by starting only with later work. */
typedef struct {
    const kg_unit *unit;
    const kg_range *ranges;
    size_t range_count;
} kg_short_run;

/* Null for success, else what went wrong, valid until the next call. */
typedef const char *kg_error;

typedef struct {
    kg_target target;
    /* Cheap: may this machine have a GPU of the kind? */
    bool (*is_plausible)(void);
    /* Optional: after it, another thread may count, open and load modules, unwatched. */
    kg_error (*prepare_for_background)(void);
    kg_error (*count_devices)(bool gpus_only, int *count);
    kg_error (*open)(int index, kg_device_facts *facts);

    const char *(*code_of)(const kg_unit *unit);
    kg_error (*load_module)(const char *code, void **module);
    kg_error (*find_kernel)(void *module, const char *name, void **kernel);
    kg_error (*launch)(const kg_kernel *kernel, const int64_t blocks[3], const uint64_t *arguments);
    kg_error (*wait)(void);
    /* Optional, before a run's launches. With null, any that are waiting for later work start. */
    void (*expect_short_kernels)(const kg_short_run *run);
    /* Optional, and called once. It may compile code that speeds up downloads to the landing. */
    void (*expect_many_reads)(void);

    /* For the code cache, which does without them where they fail. The text names all that a binary
     * depends on besides its code. Making one loads it too; the caller frees it in any case. */
    kg_error (*describe_compiler)(char text[KG_COMPILER_TEXT_BYTES]);
    kg_error (*make_binary)(const char *code, void **module, kg_bytes *binary);
    kg_error (*load_binary)(kg_bytes binary, void **module);

    kg_error (*allocate)(size_t bytes, kg_buffer *buffer);
    kg_error (*release)(kg_buffer buffer);
    /* Both have finished with the host's memory when they return. */
    kg_error (*upload)(kg_buffer buffer, kg_rows rows, const void *source);
    kg_error (*download)(kg_buffer buffer, kg_rows rows, void *destination);
    kg_error (*zero)(kg_buffer buffer, size_t offset, size_t bytes);
    kg_error (*copy)(kg_buffer to, size_t to_offset, kg_buffer from, size_t from_offset,
                     size_t bytes);

    /* Optional: large transfers then reach the physical pages, whatever maps them. */
    kg_error (*pin)(void *host, size_t bytes);
    kg_error (*unpin)(void *host);
    /* A buffer through which kernels work in host memory. */
    kg_error (*map)(void *host, size_t bytes, kg_buffer *buffer);
    kg_error (*unmap)(void *host, kg_buffer buffer);

    /* Their callers do without these where they fail. A mark records when the queue reaches it;
     * it starts null and can be placed again. The last is optional. */
    kg_error (*mark)(void **mark);
    kg_error (*time_between)(void *start, void *end, int64_t *nanoseconds); /* does not wait */
    kg_error (*describe)(const kg_kernel *kernel, kg_kernel_facts *facts);
} kg_backend;

extern const kg_backend kg_cuda_backend, kg_opencl_backend;

/* Fills `functions` from the library, by the names in `names`, each ended by a space. */
kg_error kg_backend_bind(const char *library, const char *names, void *functions);
/* Which of so many devices is this process's. */
int kg_backend_device_index(int count);
KG_PRINTF kg_error kg_backend_error(const char *format, ...);

#endif
