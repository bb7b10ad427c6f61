/* The CUDA driver API. */
#include "backend.h"
#include "delivery.h"
#include "sequences.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LIBRARY "libcuda.so.1"

enum {
    STREAM_NON_BLOCKING = 1,
    HOST_REGISTER_DEVICE_MAP = 2,
    HOST_ALLOCATE_DEVICE_MAP = 2,
    JIT_ERROR_LOG_BUFFER = 5,
    JIT_ERROR_LOG_BUFFER_SIZE = 6,
    JIT_GENERATE_LINE_INFO = 13,
    JIT_INPUT_PTX = 1,
    FUNCTION_LOCAL_BYTES = 3,
    FUNCTION_REGISTERS = 4,
    DEVICE_MEMORY_KILOHERTZ = 36,
    DEVICE_MEMORY_BUS_BITS = 37,
    MEMORY_HOST = 1,
    MEMORY_DEVICE = 2
};

typedef struct {
    size_t x, y;
    int memory_type;
    const void *host;
    kg_buffer device;
    void *array;
    size_t pitch;
} copy_side;

typedef struct {
    copy_side from, to;
    size_t width, height;
} copy_2d;

typedef struct {
    void *function;
    unsigned blocks[3], threads[3], shared_bytes;
    const void **arguments;
    void **extra;
} kernel_node;

#define FUNCTIONS(F)                                                                               \
    F(cuInit, unsigned)                                                                            \
    F(cuGetErrorName, int, const char **)                                                          \
    F(cuDeviceGetCount, int *)                                                                     \
    F(cuDeviceGet, int *, int)                                                                     \
    F(cuDeviceGetName, char *, int, int)                                                           \
    F(cuDeviceTotalMem_v2, size_t *, int)                                                          \
    F(cuDevicePrimaryCtxRetain, void **, int)                                                      \
    F(cuCtxGetCurrent, void **)                                                                    \
    F(cuCtxSetCurrent, void *)                                                                     \
    F(cuStreamCreate, void **, unsigned)                                                           \
    F(cuStreamSynchronize, void *)                                                                 \
    F(cuModuleLoadDataEx, void **, const void *, unsigned, int *, void **)                         \
    F(cuModuleGetFunction, void **, void *, const char *)                                          \
    F(cuLaunchKernel, void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,          \
      unsigned, void *, const void **, void **)                                                    \
    F(cuMemAlloc_v2, kg_buffer *, size_t)                                                          \
    F(cuMemFree_v2, kg_buffer)                                                                     \
    F(cuMemHostAlloc, void **, size_t, unsigned)                                                   \
    F(cuMemcpyHtoDAsync_v2, kg_buffer, const void *, size_t, void *)                               \
    F(cuMemcpyDtoHAsync_v2, void *, kg_buffer, size_t, void *)                                     \
    F(cuMemcpyDtoDAsync_v2, kg_buffer, kg_buffer, size_t, void *)                                  \
    F(cuMemcpy2DAsync_v2, const copy_2d *, void *)                                                 \
    F(cuMemsetD8Async, kg_buffer, unsigned char, size_t, void *)                                   \
    F(cuMemHostRegister_v2, void *, size_t, unsigned)                                              \
    F(cuMemHostUnregister, void *)                                                                 \
    F(cuMemHostGetDevicePointer_v2, kg_buffer *, void *, unsigned)

#define PROFILING_FUNCTIONS(F)                                                                     \
    F(cuEventCreate, void **, unsigned)                                                            \
    F(cuEventRecord, void *, void *)                                                               \
    F(cuEventElapsedTime, float *, void *, void *)                                                 \
    F(cuFuncGetAttribute, int *, int, void *)                                                      \
    F(cuDeviceGetAttribute, int *, int, int)

#define GRAPH_FUNCTIONS(F)                                                                         \
    F(cuGraphCreate, void **, unsigned)                                                            \
    F(cuGraphAddKernelNode, void **, void *, void *const *, size_t, const kernel_node *)           \
    F(cuGraphInstantiateWithFlags, void **, void *, unsigned long long)                            \
    F(cuGraphDestroy, void *)                                                                      \
    F(cuGraphLaunch, void *, void *)

#define LINKING_FUNCTIONS(F)                                                                       \
    F(cuDriverGetVersion, int *)                                                                   \
    F(cuLinkCreate_v2, unsigned, int *, void **, void **)                                          \
    F(cuLinkAddData_v2, void *, int, const void *, size_t, const char *, unsigned, int *, void **) \
    F(cuLinkComplete, void *, void **, size_t *)                                                   \
    F(cuLinkDestroy, void *)

#define FIELD(name, ...) int (*name)(__VA_ARGS__);
#define NAME(name, ...) #name " "
static struct {
    FUNCTIONS(FIELD)
    PROFILING_FUNCTIONS(FIELD)
    GRAPH_FUNCTIONS(FIELD)
    LINKING_FUNCTIONS(FIELD)
} api;
static bool can_profile, has_graphs, can_link;
static kg_short_run short_run; /* without a unit while launches are not to be held */

static int device;
static void *context, *stream;

/* Small uploads pass through this pinned ring, and so need not wait for queued kernels. */
enum { RING_BYTES = 1 << 20, LARGEST_RING_UPLOAD = 1 << 18 };
static char *ring;
static size_t ring_used;

static kg_courier courier;
static size_t mapped_count;

static kg_error check(const char *function, int status) {
    const char *name = NULL;
    if (!status)
        return NULL;
    if (api.cuGetErrorName(status, &name) || !name)
        return kg_backend_error("%s: error %d", function, status);
    return kg_backend_error("%s: %s", function, name);
}

#define TRY(function, ...)                                                                         \
    do {                                                                                           \
        kg_error error = check(#function, api.function(__VA_ARGS__));                              \
        if (error)                                                                                 \
            return error;                                                                          \
    } while (0)

/* Any thread may call, and the program may be using a context of its own. */
#define TRY_IN_CONTEXT(function, ...)                                                              \
    do {                                                                                           \
        void *previous;                                                                            \
        TRY(cuCtxGetCurrent, &previous);                                                           \
        if (previous != context)                                                                   \
            TRY(cuCtxSetCurrent, context);                                                         \
        int status = api.function(__VA_ARGS__);                                                    \
        if (previous && previous != context)                                                       \
            TRY(cuCtxSetCurrent, previous);                                                        \
        if (status)                                                                                \
            return check(#function, status);                                                       \
    } while (0)

static bool is_plausible(void) {
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    return (!visible || *visible) && dlopen(LIBRARY, RTLD_LAZY | RTLD_LOCAL);
}

static kg_error bind_functions(void) {
    static bool is_bound;
    kg_error error = is_bound ? NULL : kg_backend_bind(LIBRARY, FUNCTIONS(NAME), &api);
    if (!is_bound && !error) {
        can_profile = !kg_backend_bind(LIBRARY, PROFILING_FUNCTIONS(NAME), &api.cuEventCreate);
        has_graphs = !kg_backend_bind(LIBRARY, GRAPH_FUNCTIONS(NAME), &api.cuGraphCreate);
        can_link = !kg_backend_bind(LIBRARY, LINKING_FUNCTIONS(NAME), &api.cuDriverGetVersion);
    }
    is_bound = !error;
    return error;
}

static kg_error count_devices(bool gpus_only, int *count) {
    (void)gpus_only;
    kg_error unbound = bind_functions();
    if (unbound)
        return unbound;
    TRY(cuInit, 0);
    TRY(cuDeviceGetCount, count);
    return NULL;
}

static kg_error open_device(int index, kg_device_facts *facts) {
    void *memory;
    TRY(cuDeviceGet, &device, index);
    TRY(cuDeviceGetName, facts->name, sizeof facts->name - 1, device);
    TRY(cuDeviceTotalMem_v2, &facts->memory_bytes, device);
    int kilohertz, bits;
    if (can_profile && kg_settings.profile_path &&
        !api.cuDeviceGetAttribute(&kilohertz, DEVICE_MEMORY_KILOHERTZ, device) &&
        !api.cuDeviceGetAttribute(&bits, DEVICE_MEMORY_BUS_BITS, device))
        facts->bytes_per_second = INT64_C(2000) * kilohertz * (bits / 8); /* on both edges */
    TRY(cuDevicePrimaryCtxRetain, &context, device);
    TRY_IN_CONTEXT(cuStreamCreate, &stream, STREAM_NON_BLOCKING);
    TRY_IN_CONTEXT(cuMemHostAlloc, &memory, RING_BYTES + KG_LANDING_BYTES + sizeof(kg_mailbox),
                   HOST_ALLOCATE_DEVICE_MAP);
    ring = memory;
    facts->landing = ring + RING_BYTES;
    courier.mailbox = (kg_mailbox *)(ring + RING_BYTES + KG_LANDING_BYTES);
    return NULL;
}

static const char *code_of(const kg_unit *unit) { return unit->ptx; }

static kg_error compile(const char *code, void **module, char *log, size_t log_bytes) {
    int options[] = {JIT_ERROR_LOG_BUFFER, JIT_ERROR_LOG_BUFFER_SIZE, JIT_GENERATE_LINE_INFO};
    void *values[] = {log, (void *)log_bytes, (void *)1};
    TRY_IN_CONTEXT(cuModuleLoadDataEx, module, code, KG_COUNT(options), options, values);
    return NULL;
}

/* The driver knows best which machine code fits its device, and itself. */
static bool load_machine_code(const char *code, void **module) {
    if (strncmp(code, KG_MACHINE_CODE_MARK, sizeof KG_MACHINE_CODE_MARK - 1))
        return false;
    const char *next = code + kg_round_up(strlen(code) + 1, 16);
    for (uint64_t bytes; memcpy(&bytes, next, sizeof bytes), bytes; next += 16 + bytes) {
        char log[256];
        if (!compile(next + 16, module, log, sizeof log)) {
            kg_note("loaded machine code");
            return true;
        }
    }
    kg_note("no machine code fits this device, so the driver compiles PTX");
    return false;
}

static kg_error load_module(const char *code, void **module) {
    if (load_machine_code(code, module))
        return NULL;
    char log[1024] = "";
    kg_error error = compile(code, module, log, sizeof log - 1);
    if (error && *log)
        kg_note("%s", log);
    return error;
}

/* The driver reports only its version of CUDA. Its own is in the name of its file. */
static kg_error describe_compiler(char text[KG_COMPILER_TEXT_BYTES]) {
    char name[256] = "", path[PATH_MAX];
    int version;
    void *function;
    Dl_info library;
    if (!can_link)
        return "the driver has no linker";
    TRY(cuDeviceGetName, name, sizeof name - 1, device);
    TRY(cuDriverGetVersion, &version);
    memcpy(&function, &api.cuInit, sizeof function);
    bool is_found = dladdr(function, &library) && realpath(library.dli_fname, path);
    snprintf(text, KG_COMPILER_TEXT_BYTES, "%s\nCUDA %d, %.255s\nlinked, with line info\n", name,
             version, is_found ? basename(path) : "");
    return NULL;
}

static kg_error load_binary(kg_bytes binary, void **module) {
    char log[256];
    return compile(binary.start, module, log, sizeof log);
}

static kg_error link_code(void *linker, const char *code, kg_bytes *binary) {
    void *cubin;
    size_t bytes;
    TRY_IN_CONTEXT(cuLinkAddData_v2, linker, JIT_INPUT_PTX, code, strlen(code) + 1, "kernelgen", 0,
                   NULL, NULL);
    TRY_IN_CONTEXT(cuLinkComplete, linker, &cubin, &bytes);
    if (!(*binary = kg_bytes_new(bytes)).start)
        return "out of host memory";
    memcpy(binary->start, cubin, bytes); /* which is the linker's */
    return NULL;
}

/* The linker takes a bound on a block's threads alone as leave to use all of a multiprocessor's
 * registers for one block. Without it, kernels get about as many as load_module gives them. */
static kg_bytes without_lone_bound(const char *code) {
    kg_bytes copy = kg_bytes_new(strlen(code) + 1);
    char *bound = copy.start ? strstr(strcpy(copy.start, code), "\n.maxntid") : NULL;
    if (bound && !strstr(code, ".minnctapersm"))
        memcpy(bound, "\n//", 3);
    return copy;
}

/* Only the linker hands machine code out. */
static kg_error make_binary(const char *code, void **module, kg_bytes *binary) {
    int options[] = {JIT_GENERATE_LINE_INFO};
    void *values[] = {(void *)1}, *linker;
    TRY_IN_CONTEXT(cuLinkCreate_v2, KG_COUNT(options), options, values, &linker);
    kg_bytes edited = without_lone_bound(code);
    kg_error failure = edited.start ? link_code(linker, edited.start, binary) : "out of memory";
    kg_bytes_free(edited);
    TRY_IN_CONTEXT(cuLinkDestroy, linker);
    return failure ? failure : load_binary(*binary, module);
}

static kg_error find_kernel(void *module, const char *name, void **kernel) {
    TRY_IN_CONTEXT(cuModuleGetFunction, kernel, module, name);
    return NULL;
}

static const void **point_at_arguments(const kg_launch_facts *each, const void **pointers) {
    for (size_t index = 0; index < each->count; index++)
        pointers[index] = &each->arguments[index];
    return pointers;
}

static kg_error launch_now(const kg_launch_facts *each) {
    const void *pointers[each->count + 1];
    TRY_IN_CONTEXT(cuLaunchKernel, each->function, each->blocks[0], each->blocks[1],
                   each->blocks[2], each->threads[0], each->threads[1], each->threads[2], 0, stream,
                   point_at_arguments(each, pointers), NULL);
    return NULL;
}

static kg_error chain(void *plan, const kg_launch_facts *const *launches, size_t count,
                      void **graph) {
    void *last = NULL;
    for (size_t index = 0; index < count; index++) {
        const kg_launch_facts *each = launches[index];
        const void *pointers[each->count + 1];
        kernel_node node = {each->function, .arguments = point_at_arguments(each, pointers)};
        memcpy(node.blocks, each->blocks, sizeof node.blocks);
        memcpy(node.threads, each->threads, sizeof node.threads);
        void *before = last;
        TRY_IN_CONTEXT(cuGraphAddKernelNode, &last, plan, before ? &before : NULL, before != NULL,
                       &node);
    }
    TRY_IN_CONTEXT(cuGraphInstantiateWithFlags, graph, plan, 0);
    return NULL;
}

static kg_error record(const kg_launch_facts *const *launches, size_t count, void **graph) {
    void *plan;
    TRY_IN_CONTEXT(cuGraphCreate, &plan, 0);
    kg_error error = chain(plan, launches, count, graph);
    TRY_IN_CONTEXT(cuGraphDestroy, plan);
    return error;
}

static kg_error replay(void *graph) {
    TRY_IN_CONTEXT(cuGraphLaunch, graph, stream);
    return NULL;
}

static const kg_queue queue = {launch_now, record, replay};

/* For everything but a launch that joins the stream, or waits for it. */
#define TRY_IN_TURN(...)                                                                           \
    do {                                                                                           \
        kg_error lost = kg_sequences_flush(&queue);                                                \
        if (lost)                                                                                  \
            return lost;                                                                           \
        TRY_IN_CONTEXT(__VA_ARGS__);                                                               \
    } while (0)

static void expect_short_kernels(const kg_short_run *run) {
    short_run = run ? *run : (kg_short_run){0};
    if (!run)
        kg_sequences_flush(&queue); /* the next call meets any error again */
}

static const kg_short_run *run_to_hold(void) {
    return has_graphs && short_run.unit ? &short_run : NULL;
}

static kg_error launch(const kg_kernel *kernel, const int64_t blocks[3],
                       const uint64_t *arguments) {
    size_t count = strlen(kernel->signature);
    const uint64_t usual[] = {KG_THREADS_IN(blocks[2]), 1, 1};
    bool has_sizes = count && kernel->signature[count - 1] == KG_SIZES_FOLLOW;
    const uint64_t *threads = has_sizes ? &arguments[count - 1] : usual;
    if (blocks[0] > INT32_MAX)
        return "the grid is too large";
    kg_launch_facts facts = {kernel->state, .count = count, .arguments = arguments};
    for (int along = 0; along < 3; along++) {
        facts.blocks[along] = (unsigned)blocks[along];
        facts.threads[along] = (unsigned)threads[along];
    }
    return kg_sequences_launch(&queue, &facts, kernel, has_sizes ? NULL : run_to_hold());
}

static kg_error wait_for_queue(void) {
    TRY_IN_TURN(cuStreamSynchronize, stream);
    ring_used = 0;
    return NULL;
}

static kg_error allocate(size_t bytes, kg_buffer *buffer) {
    TRY_IN_CONTEXT(cuMemAlloc_v2, buffer, bytes);
    return NULL;
}

static kg_error release(kg_buffer buffer) {
    TRY_IN_TURN(cuMemFree_v2, buffer);
    return NULL;
}

static kg_error queue_rows(kg_buffer buffer, kg_rows rows, const void *host, bool to_device) {
    copy_side on_host = {.memory_type = MEMORY_HOST, .host = host, .pitch = rows.width};
    copy_side on_device = {
        .memory_type = MEMORY_DEVICE, .device = buffer + rows.offset, .pitch = rows.stride};
    copy_2d copy = {to_device ? on_host : on_device, to_device ? on_device : on_host, rows.width,
                    rows.count};
    if (rows.count > 1)
        TRY_IN_TURN(cuMemcpy2DAsync_v2, &copy, stream);
    else if (to_device)
        TRY_IN_TURN(cuMemcpyHtoDAsync_v2, on_device.device, host, rows.width, stream);
    else
        TRY_IN_TURN(cuMemcpyDtoHAsync_v2, (void *)host, on_device.device, rows.width, stream);
    return NULL;
}

static kg_error upload(kg_buffer buffer, kg_rows rows, const void *source) {
    size_t bytes = rows.width * rows.count;
    kg_error error;
    if (bytes > LARGEST_RING_UPLOAD) {
        error = queue_rows(buffer, rows, source, true);
        return error ? error : wait_for_queue();
    }
    if (ring_used + bytes > RING_BYTES && (error = wait_for_queue()))
        return error;
    source = memcpy(ring + ring_used, source, bytes);
    ring_used += kg_round_up(bytes, 64);
    return queue_rows(buffer, rows, source, true);
}

static kg_error device_address_of(void *host, kg_buffer *buffer) {
    TRY_IN_CONTEXT(cuMemHostGetDevicePointer_v2, buffer, host, 0);
    return NULL;
}

static void hire_courier(void) {
    void *module;
    if (kg_sequences_flush(&queue) || load_module(kg_delivery_ptx, &module) ||
        device_address_of(courier.mailbox, &courier.mailbox_on_device) ||
        find_kernel(module, KG_DELIVERY_NAME, &courier.function))
        courier.function = NULL;
}

/* Only a wait is sure to show the host what kernels have written to its own memory. */
static bool is_for_courier(kg_rows rows, const void *destination) {
    return destination == ring + RING_BYTES && !mapped_count && kg_delivery_takes(&courier, rows);
}

static kg_error deliver(kg_buffer source, size_t bytes, void *destination) {
    kg_error error = kg_delivery_send(&courier, &queue, source, bytes, run_to_hold());
    if (error || kg_delivery_receive(&courier, bytes, destination) || (error = wait_for_queue()))
        return error;
    return kg_delivery_collect(&courier, bytes, destination) ? NULL : "a result never arrived";
}

static kg_error download(kg_buffer buffer, kg_rows rows, void *destination) {
    if (is_for_courier(rows, destination))
        return deliver(buffer + rows.offset, rows.width, destination);
    kg_error error = queue_rows(buffer, rows, destination, false);
    return error ? error : wait_for_queue();
}

static kg_error zero(kg_buffer buffer, size_t offset, size_t bytes) {
    TRY_IN_TURN(cuMemsetD8Async, buffer + offset, 0, bytes, stream);
    return NULL;
}

static kg_error copy(kg_buffer to, size_t to_offset, kg_buffer from, size_t from_offset,
                     size_t bytes) {
    TRY_IN_TURN(cuMemcpyDtoDAsync_v2, to + to_offset, from + from_offset, bytes, stream);
    return NULL;
}

static kg_error pin(void *host, size_t bytes) {
    TRY_IN_CONTEXT(cuMemHostRegister_v2, host, bytes, HOST_REGISTER_DEVICE_MAP);
    return NULL;
}

static kg_error unpin(void *host) {
    TRY_IN_CONTEXT(cuMemHostUnregister, host);
    return NULL;
}

static kg_error map(void *host, size_t bytes, kg_buffer *buffer) {
    kg_error error = pin(host, bytes);
    if (error)
        return error;
    error = device_address_of(host, buffer);
    if (error)
        TRY_IN_CONTEXT(cuMemHostUnregister, host);
    mapped_count += !error;
    return error;
}

static kg_error unmap(void *host, kg_buffer buffer) {
    (void)buffer;
    mapped_count--;
    return unpin(host);
}

static kg_error mark(void **event) {
    if (!can_profile)
        return "the driver has no events";
    if (!*event)
        TRY_IN_CONTEXT(cuEventCreate, event, 0);
    TRY_IN_TURN(cuEventRecord, *event, stream);
    return NULL;
}

static kg_error time_between(void *start, void *end, int64_t *nanoseconds) {
    float milliseconds;
    TRY_IN_CONTEXT(cuEventElapsedTime, &milliseconds, start, end);
    *nanoseconds = (int64_t)(1e6 * milliseconds);
    return NULL;
}

static kg_error describe(const kg_kernel *kernel, kg_kernel_facts *facts) {
    if (!can_profile)
        return "the driver has no attributes";
    TRY_IN_CONTEXT(cuFuncGetAttribute, &facts->registers, FUNCTION_REGISTERS, kernel->state);
    TRY_IN_CONTEXT(cuFuncGetAttribute, &facts->local_bytes, FUNCTION_LOCAL_BYTES, kernel->state);
    return NULL;
}

const kg_backend kg_cuda_backend = {
    .target = KG_TARGET_CUDA,
    .is_plausible = is_plausible,
    .prepare_for_background = bind_functions,
    .count_devices = count_devices,
    .open = open_device,
    .code_of = code_of,
    .load_module = load_module,
    .find_kernel = find_kernel,
    .launch = launch,
    .expect_short_kernels = expect_short_kernels,
    .expect_many_reads = hire_courier,
    .wait = wait_for_queue,
    .describe_compiler = describe_compiler,
    .make_binary = make_binary,
    .load_binary = load_binary,
    .allocate = allocate,
    .release = release,
    .upload = upload,
    .download = download,
    .zero = zero,
    .copy = copy,
    .pin = pin,
    .unpin = unpin,
    .map = map,
    .unmap = unmap,
    .mark = mark,
    .time_between = time_between,
    .describe = describe,
};
