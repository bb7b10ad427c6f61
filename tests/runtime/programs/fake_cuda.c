/* A stand-in for libcuda.so.1 that knows the kernels of launcher.c. Queued work is done only when
 * something waits for it, so that a missing wait always shows.
 *
 * FAKE_CUDA_DEVICES   how many there are
 * FAKE_CUDA_VERSION   the driver's
 * FAKE_CUDA_BYTES     how much memory is free
 * FAKE_CUDA_OPEN_MS   how long it takes to make a context
 * FAKE_CUDA_JIT_MS    how long it takes to load a large module, once a file `released` exists
 * FAKE_CUDA_REJECTS_MERGED  whether the PTX of a merged kernel fails to compile
 * FAKE_CUDA_DELIVERS_LATE   whether a result reaches the host only with a wait
 * FAKE_CUDA_SHOWS_LAUNCHES  whether to print the sizes of each
 * FAKE_CUDA_KERNEL_MS how long it takes to queue a kernel */
#include "failures.h"

#include <pthread.h>
#include <stdint.h>
#include <unistd.h>

enum { ELF_HEADER = 64 };
enum { OUT_OF_MEMORY = 2, UNKNOWN_ERROR = 999, QUEUE_LENGTH = 512, HEADER = 256 };

#define API(name, parameters, ...)                                                                 \
    int name parameters {                                                                          \
        if (fails(#name))                                                                          \
            return UNKNOWN_ERROR;                                                                  \
        __VA_ARGS__;                                                                               \
        return 0;                                                                                  \
    }

typedef struct task {
    void (*perform)(const struct task *);
    char *to;
    const char *from;
    size_t count, stride, from_stride, width;
    uint32_t scale, shift;
} task;

static task queue[QUEUE_LENGTH];
static int queued;

int fake_cuda_queued(void) { return queued; }

static void drain(void) {
    for (int index = 0; index < queued; index++)
        queue[index].perform(&queue[index]);
    queued = 0;
}

static void deliver(const task *t);

static void enqueue(task work) {
    if (queued == QUEUE_LENGTH)
        drain();
    queue[queued++] = work;
    if (work.perform == deliver && !getenv("FAKE_CUDA_DELIVERS_LATE"))
        drain();
}

/* The device's own clock, on which an element takes a nanosecond, and the first kernel a
 * millisecond more to load. Times count from 1. */
static int64_t device_time = 1;

static void pass_mark(const task *t) { *(int64_t *)t->to = device_time; }

static void affine(const task *t) {
    device_time += (int64_t)t->count + (device_time == 1 ? 1000000 : 0);
    for (size_t index = 0; index < t->count; index++)
        ((uint32_t *)t->to)[index * t->stride] =
            t->scale * ((const uint32_t *)t->from)[index * t->stride] + t->shift + (uint32_t)index;
}

static void sum(const task *t) {
    uint32_t total = 0;
    for (size_t index = 0; index < t->count; index++)
        total += ((const uint32_t *)t->from)[index];
    *(uint32_t *)t->to = total;
}

static void report(const task *t) {
    int64_t *log = (int64_t *)t->to;
    log[0] = *(const int64_t *)t->from;
    if ((log[1] += (int64_t)t->count) <= log[2])
        memcpy(log + 3, t->from + 8, 8 * t->count);
}

static void deliver(const task *t) {
    for (size_t slot = 0; slot < t->count; slot++)
        ((uint64_t *)t->to)[slot] = UINT64_C(1) << 32 | ((const uint32_t *)t->from)[slot];
}

static void copy_rows(const task *t) {
    for (size_t row = 0; row < t->count; row++)
        memcpy(t->to + row * t->stride, t->from + row * t->from_stride, t->width);
}

static void clear(const task *t) { memset(t->to, 0, t->width); }

static void enqueue_copy(void *to, const void *from, size_t bytes) {
    enqueue((task){copy_rows, to, from, .count = 1, .width = bytes});
}

static task kernel_task(void *kernel, void **arguments, unsigned threads) {
#define ARGUMENT(index, type) (*(type *)arguments[index])
    if (kernel == deliver)
        return (task){kernel, ARGUMENT(0, char *), ARGUMENT(1, char *), .count = threads};
    task work = {kernel, ARGUMENT(0, char *) + ARGUMENT(1, int64_t),
                 ARGUMENT(2, char *) + ARGUMENT(3, int64_t), .count = ARGUMENT(4, size_t)};
    if (kernel == affine) {
        work.stride = ARGUMENT(5, size_t);
        work.scale = ARGUMENT(6, uint32_t);
        work.shift = ARGUMENT(7, uint32_t);
    }
    return work;
}

typedef struct {
    void *kernel;
    unsigned sizes[7];
    void **arguments;
} kernel_node;

typedef struct {
    size_t count;
    task nodes[64];
} graph;

static void *kernel_named(const char *name) {
    if (!strcmp(name, "kg_deliver"))
        return deliver;
    return !strcmp(name, "sum") ? sum : !strcmp(name, "report") ? report : affine;
}

/* A kernel that the runtime has merged, as the comments in its code describe it. */
typedef struct {
    int count, lanes[32];
    void *kernels[32];
} merged_kernel;

static void *module_of(const char *code) {
    merged_kernel *merged = NULL;
    char name[64];
    code += strncmp(code, "\177ELF", 4) ? 0 : ELF_HEADER;
    while ((code = strstr(code, "// lane "))) {
        merged = merged ? merged : calloc(1, sizeof *merged);
        sscanf(code++, "// lane %d: %63s", &merged->lanes[merged->count], name);
        merged->kernels[merged->count++] = kernel_named(name);
    }
    return merged ? (void *)merged : &queue;
}

/* The last lane runs first, so that a dependence between lanes shows. */
static void add_lanes(graph *plan, const merged_kernel *merged, void **arguments) {
    for (int lane = merged->lanes[merged->count - 1]; lane >= 0; lane--) {
        void **own = arguments;
        for (int part = 0; part < merged->count; own += merged->kernels[part++] == affine ? 8 : 5)
            if (merged->lanes[part] == lane)
                plan->nodes[plan->count++] = kernel_task(merged->kernels[part], own, 0);
    }
}

/* Only a chain is understood. */
static void add_node(task **node, graph *plan, task **before, size_t count, const kernel_node *n) {
    if (count != (plan->count > 0) || (count && *before != &plan->nodes[plan->count - 1]))
        abort();
    if (n->kernel == affine || n->kernel == sum || n->kernel == report || n->kernel == deliver)
        plan->nodes[plan->count++] = kernel_task(n->kernel, n->arguments, n->sizes[3]);
    else
        add_lanes(plan, n->kernel, n->arguments);
    *node = &plan->nodes[plan->count - 1];
}

typedef struct {
    size_t x, y;
    int memory_type;
    char *host, *device;
    void *array;
    size_t pitch;
} side;

typedef struct {
    side from, to;
    size_t width, height;
} copy_2d;

static char *address_of(const side *s) { return s->memory_type == 1 ? s->host : s->device; }

static size_t allocated;

static int allocate(char **memory, size_t bytes) {
    if (allocated + bytes > (size_t)setting("FAKE_CUDA_BYTES", 1L << 40))
        return OUT_OF_MEMORY;
    size_t *header = aligned_alloc(HEADER, bytes + HEADER);
    allocated += *header = bytes;
    *memory = (char *)header + HEADER;
    memset(*memory, 0xa5, bytes < 1 << 24 ? bytes : 1 << 24);
    return 0;
}

static void release(char *memory) {
    allocated -= *(size_t *)(memory - HEADER);
    free(memory - HEADER);
}

static void take(long milliseconds) {
    if (milliseconds)
        usleep(1000 * milliseconds);
}

static _Thread_local void *current;
static char context, stream;
static _Atomic int is_compiling;

static void check_not_compiling(void) {
    if (is_compiling)
        abort();
}

static int compile(const char *code) {
    srand((unsigned)rand());
    if (current != &context)
        abort();
    if (!strncmp(code, "\177ELF", 4)) {
        /* The architecture is in the header's flags, at a place that its ABI version gives. */
        int architecture = (unsigned char)code[code[8] < 8 ? 48 : 49];
        return architecture == setting("FAKE_CUDA_ARCHITECTURE", 0) ? 0 : UNKNOWN_ERROR;
    }
    if (getenv("FAKE_CUDA_REJECTS_MERGED") && strstr(code, "kg_merged"))
        return UNKNOWN_ERROR;
    if (!getenv("FAKE_CUDA_JIT_MS") || strlen(code) < 100000)
        return 0;
    is_compiling = 1;
    atexit(check_not_compiling);
    pthread_atfork(check_not_compiling, NULL, NULL);
    for (int waited = 0; access("released", F_OK); waited++, take(1))
        if (waited > 30000)
            abort();
    take(setting("FAKE_CUDA_JIT_MS", 0));
    is_compiling = 0;
    return strstr(code, "invalid") ? UNKNOWN_ERROR : 0;
}

/* What it links is an ELF header for its architecture, and the PTX. */
enum { INPUT_PTX = 1, GENERATE_LINE_INFO = 13 };

typedef struct {
    char *cubin;
    size_t bytes;
} linker;

static void add_ptx(linker *state, int kind, const char *code, size_t bytes) {
    if (current != &context || kind != INPUT_PTX || bytes != strlen(code) + 1)
        abort();
    state->cubin = calloc(1, state->bytes = ELF_HEADER + bytes);
    memcpy(state->cubin, "\177ELF", 4);
    state->cubin[48] = (char)setting("FAKE_CUDA_ARCHITECTURE", 0);
    memcpy(state->cubin + ELF_HEADER, code, bytes);
}

int cuGetErrorName(int status, const char **name) {
    *name = status == OUT_OF_MEMORY ? "CUDA_ERROR_OUT_OF_MEMORY" : "CUDA_ERROR_UNKNOWN";
    return 0;
}

/* These serve the profile alone, and are never made to fail. */
int cuEventCreate(int64_t **event) { return !(*event = malloc(sizeof **event)); }

int cuEventRecord(int64_t *event) {
    *event = 0;
    enqueue((task){pass_mark, .to = (char *)event});
    return 0;
}

int cuEventElapsedTime(float *milliseconds, const int64_t *start, const int64_t *end) {
    enum { NOT_READY = 600 };
    *milliseconds = (float)(*end - *start) / 1e6f;
    return *start && *end ? 0 : NOT_READY;
}

int cuFuncGetAttribute(int *value, int attribute, void *kernel) {
    enum { LOCAL_BYTES = 3, REGISTERS = 4 };
    *value = attribute == REGISTERS ? 24 : attribute == LOCAL_BYTES && kernel == sum ? 40 : 0;
    return 0;
}

int cuDeviceGetAttribute(int *value, int attribute) {
    enum { KILOHERTZ = 36, BUS_BITS = 37 };
    *value = attribute == KILOHERTZ ? 1000000 : attribute == BUS_BITS ? 4096 : 0;
    return 0;
}

API(cuInit, (unsigned flags), )
API(cuDeviceGetCount, (int *count), *count = (int)setting("FAKE_CUDA_DEVICES", 1))
API(cuDeviceGet, (int *device, int index), *device = index)
API(cuDeviceGetName, (char *name, int size, int device), snprintf(name, size, "fake %d", device))
API(cuDeviceTotalMem_v2, (size_t * bytes, int device), *bytes = (size_t)16 << 30)
API(cuDevicePrimaryCtxRetain, (void **result, int device),
    take(setting("FAKE_CUDA_OPEN_MS", 0));
    *result = &context)
API(cuCtxGetCurrent, (void **result), *result = current)
API(cuCtxSetCurrent, (void *chosen), current = chosen)
API(cuStreamCreate, (void **result, unsigned flags), *result = &stream)
API(cuStreamSynchronize, (void *s), drain())
API(cuModuleLoadDataEx, (void **module, const char *code), *module = module_of(code);
    return compile(code))
API(cuDriverGetVersion, (int *version), *version = (int)setting("FAKE_CUDA_VERSION", 13000))
API(cuLinkCreate_v2, (unsigned count, int *options, void **values, linker **state),
    if (count != 1 || *options != GENERATE_LINE_INFO || !*values) abort();
    *state = calloc(1, sizeof **state))
API(cuLinkAddData_v2, (linker * state, int kind, const char *code, size_t bytes),
    add_ptx(state, kind, code, bytes))
API(cuLinkComplete, (linker * state, void **cubin, size_t *bytes), *cubin = state->cubin;
    *bytes = state->bytes)
API(cuLinkDestroy, (linker * state), free(state->cubin); free(state))
API(cuModuleGetFunction, (void **kernel, void *module, const char *name),
    *kernel = !strcmp(name, "kg_merged") ? module : kernel_named(name))
API(cuLaunchKernel,
    (void *kernel, int x, int y, int z, int tx, int ty, int tz, int shared, void *s, void **values),
    if (current != &context) abort();
    check_not_compiling();
    static long delay = -1, shows = -1;
    if ((shows = shows < 0 ? setting("FAKE_CUDA_SHOWS_LAUNCHES", 0) : shows))
        fprintf(stderr, "%d x %d x %d blocks of %d x %d x %d\n", x, y, z, tx, ty, tz);
    take(delay < 0 ? delay = setting("FAKE_CUDA_KERNEL_MS", 0) : delay);
    enqueue(kernel_task(kernel, values, (unsigned)tx)))
API(cuGraphCreate, (graph * *plan), *plan = calloc(1, sizeof **plan))
API(cuGraphAddKernelNode, (task * *node, graph *plan, task **before, size_t count, kernel_node *n),
    add_node(node, plan, before, count, n))
API(cuGraphInstantiateWithFlags, (graph * *ready, graph *plan),
    *(*ready = malloc(sizeof **ready)) = *plan)
API(cuGraphDestroy, (graph * plan), free(plan))
API(cuGraphLaunch, (graph * ready), check_not_compiling();
    for (size_t index = 0; index < ready->count; index++) enqueue(ready->nodes[index]))
API(cuMemAlloc_v2, (char **memory, size_t bytes), return allocate(memory, bytes))
API(cuMemFree_v2, (char *memory), release(memory))
API(cuMemHostAlloc, (void **memory, size_t bytes, unsigned flags), *memory = malloc(bytes))
API(cuMemcpyHtoDAsync_v2, (void *to, void *from, size_t bytes), enqueue_copy(to, from, bytes))
API(cuMemcpyDtoHAsync_v2, (void *to, void *from, size_t bytes), enqueue_copy(to, from, bytes))
API(cuMemcpyDtoDAsync_v2, (void *to, void *from, size_t bytes), enqueue_copy(to, from, bytes))
API(cuMemcpy2DAsync_v2, (const copy_2d *c),
    enqueue((task){copy_rows, address_of(&c->to), address_of(&c->from), c->height, c->to.pitch,
                   c->from.pitch, .width = c->width}))
API(cuMemsetD8Async, (char *to, char value, size_t bytes),
    enqueue((task){clear, to, .width = bytes}))
/* It claims to pin but copies through the given address, which the runtime must notice. */
API(cuMemHostRegister_v2, (void *host, size_t bytes, unsigned flags), )
API(cuMemHostUnregister, (void *host), )
API(cuMemHostGetDevicePointer_v2, (void **device, void *host, unsigned flags), *device = host)
