/* OpenCL 1.2. */
#include "backend.h"

#include "signatures.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LIBRARY "libOpenCL.so.1"

enum {
    DEVICE_NOT_FOUND = -1,
    PLATFORM_NOT_FOUND = -1001,
    TYPE_CPU = 2,
    TYPE_GPU = 4,
    TYPE_ACCELERATOR = 8,
    DEVICE_TYPE = 0x1000,
    DEVICE_SINGLE_FP_CONFIG = 0x101b,
    DEVICE_GLOBAL_MEM_SIZE = 0x101f,
    DEVICE_NAME = 0x102b,
    DRIVER_VERSION = 0x102d,
    DEVICE_VERSION = 0x102f,
    FP_CORRECTLY_ROUNDED_DIVIDE_SQRT = 1 << 7,
    MEM_READ_WRITE = 1,
    MEM_READ_ONLY = 4,
    MEM_USE_HOST_PTR = 8,
    MEM_COPY_HOST_PTR = 32,
    PROGRAM_BINARY_SIZES = 0x1165,
    PROGRAM_BINARIES = 0x1166,
    PROGRAM_BUILD_LOG = 0x1183,
    QUEUE_PROFILING = 2,
    PROFILING_COMMAND_END = 0x1283,
    BLOCKING = 1
};

#define NO_EVENTS 0, NULL, NULL
#define EVENTS unsigned, const void *, void *
#define RECTANGLE                                                                                  \
    const size_t *, const size_t *, const size_t *, size_t, size_t, size_t, size_t, const void *

#define FUNCTIONS(F)                                                                               \
    F(int, clGetPlatformIDs, unsigned, void **, unsigned *)                                        \
    F(int, clGetDeviceIDs, void *, uint64_t, unsigned, void **, unsigned *)                        \
    F(int, clGetDeviceInfo, void *, unsigned, size_t, void *, size_t *)                            \
    F(void *, clCreateContext, const intptr_t *, unsigned, void **, void *, void *, int *)         \
    F(void *, clCreateCommandQueue, void *, void *, uint64_t, int *)                               \
    F(void *, clCreateProgramWithSource, void *, unsigned, const char **, const size_t *, int *)   \
    F(int, clBuildProgram, void *, unsigned, void **, const char *, void *, void *)                \
    F(int, clGetProgramBuildInfo, void *, void *, unsigned, size_t, void *, size_t *)              \
    F(void *, clCreateKernel, void *, const char *, int *)                                         \
    F(int, clSetKernelArg, void *, unsigned, size_t, const void *)                                 \
    F(int, clEnqueueNDRangeKernel, void *, void *, unsigned, const size_t *, const size_t *,       \
      const size_t *, EVENTS)                                                                      \
    F(int, clFlush, void *)                                                                        \
    F(int, clFinish, void *)                                                                       \
    F(void *, clCreateBuffer, void *, uint64_t, size_t, void *, int *)                             \
    F(int, clReleaseMemObject, void *)                                                             \
    F(int, clEnqueueWriteBuffer, void *, void *, unsigned, size_t, size_t, const void *, EVENTS)   \
    F(int, clEnqueueReadBuffer, void *, void *, unsigned, size_t, size_t, void *, EVENTS)          \
    F(int, clEnqueueWriteBufferRect, void *, void *, unsigned, RECTANGLE, EVENTS)                  \
    F(int, clEnqueueReadBufferRect, void *, void *, unsigned, RECTANGLE, EVENTS)                   \
    F(int, clEnqueueFillBuffer, void *, void *, const void *, size_t, size_t, size_t, EVENTS)      \
    F(int, clEnqueueCopyBuffer, void *, void *, void *, size_t, size_t, size_t, EVENTS)

#define PROFILING_FUNCTIONS(F)                                                                     \
    F(int, clEnqueueMarkerWithWaitList, void *, EVENTS)                                            \
    F(int, clGetEventProfilingInfo, void *, unsigned, size_t, void *, size_t *)                    \
    F(int, clReleaseEvent, void *)

#define BINARY_FUNCTIONS(F)                                                                        \
    F(int, clGetProgramInfo, void *, unsigned, size_t, void *, size_t *)                           \
    F(void *, clCreateProgramWithBinary, void *, unsigned, void **, const size_t *, char **,       \
      int *, int *)                                                                                \
    F(int, clReleaseProgram, void *)

#define FIELD(result, name, ...) result (*name)(__VA_ARGS__);
#define NAME(result, name, ...) #name " "
static struct {
    FUNCTIONS(FIELD)
    PROFILING_FUNCTIONS(FIELD)
    BINARY_FUNCTIONS(FIELD)
} api;
static bool can_profile, has_binaries;

static void *devices[64], *device, *context, *queue;
static uint64_t device_type, float_abilities;

/* An OpenCL queue has no bound, and each command in it holds host memory. */
enum { MOST_QUEUED_LAUNCHES = 1024 };
static int queued_launches;

#define CHECK(function, status)                                                                    \
    do {                                                                                           \
        int checked = (status);                                                                    \
        if (checked)                                                                               \
            return kg_backend_error(#function ": error %d", checked);                              \
    } while (0)
#define TRY(function, ...) CHECK(function, api.function(__VA_ARGS__))
#define CREATE(object, function, ...)                                                              \
    do {                                                                                           \
        int status = 0;                                                                            \
        object = api.function(__VA_ARGS__, &status);                                               \
        CHECK(function, status);                                                                   \
    } while (0)

/* Asking the platforms would load whole compilers, even where they only offer the CPU. */
static bool is_plausible(void) {
    static const char *const nodes[] = {"/dev/dri", "/dev/kfd", "/dev/nvidiactl", "/dev/dxg",
                                        "/dev/mali0"};
    for (size_t index = 0; index < KG_COUNT(nodes); index++)
        if (!access(nodes[index], F_OK))
            return dlopen(LIBRARY, RTLD_LAZY | RTLD_LOCAL) != NULL;
    return false;
}

static kg_error list_devices(uint64_t types, int *count) {
    void *platforms[16];
    unsigned platform_count = 0;
    int status = api.clGetPlatformIDs(KG_COUNT(platforms), platforms, &platform_count);
    if (status != PLATFORM_NOT_FOUND)
        CHECK(clGetPlatformIDs, status);
    for (size_t index = 0; index < kg_min(platform_count, KG_COUNT(platforms)); index++) {
        unsigned room = KG_COUNT(devices) - (unsigned)*count, found = 0;
        status = api.clGetDeviceIDs(platforms[index], types, room, devices + *count, &found);
        if (!status)
            *count += (int)kg_min(found, room);
        else if (status != DEVICE_NOT_FOUND) /* one broken platform must not hide the others */
            kg_note("clGetDeviceIDs: error %d", status);
    }
    return NULL;
}

/* Where there are GPUs, no rank should land on the CPU. */
static kg_error count_devices(bool gpus_only, int *count) {
    *count = 0;
    kg_error error = kg_backend_bind(LIBRARY, FUNCTIONS(NAME), &api);
    if (!error)
        error = list_devices(TYPE_GPU, count);
    if (!error && !gpus_only && (!*count || kg_settings.device >= 0))
        error = list_devices(TYPE_CPU | TYPE_ACCELERATOR, count);
    return error;
}

static kg_error open_device(int index, kg_device_facts *facts) {
    char name[1024];
    device = devices[index];
    TRY(clGetDeviceInfo, device, DEVICE_NAME, sizeof name, name, NULL);
    for (size_t at = 0; at < sizeof facts->name - 1 && name[at]; at++)
        facts->name[at] = name[at];
    TRY(clGetDeviceInfo, device, DEVICE_GLOBAL_MEM_SIZE, 8, &facts->memory_bytes, NULL);
    TRY(clGetDeviceInfo, device, DEVICE_TYPE, 8, &device_type, NULL);
    TRY(clGetDeviceInfo, device, DEVICE_SINGLE_FP_CONFIG, 8, &float_abilities, NULL);
    CREATE(context, clCreateContext, NULL, 1, &device, NULL, NULL);
    can_profile = kg_settings.profile_path && !kg_backend_bind(LIBRARY, PROFILING_FUNCTIONS(NAME),
                                                               &api.clEnqueueMarkerWithWaitList);
    has_binaries = !kg_backend_bind(LIBRARY, BINARY_FUNCTIONS(NAME), &api.clGetProgramInfo);
    CREATE(queue, clCreateCommandQueue, context, device, can_profile ? QUEUE_PROFILING : 0);
    return NULL;
}

static const char *code_of(const kg_unit *unit) { return unit->opencl; }

static void note_build_log(void *program) {
    size_t bytes = 0;
    if (api.clGetProgramBuildInfo(program, device, PROGRAM_BUILD_LOG, 0, NULL, &bytes))
        return;
    char *log = kg_new(bytes + 1);
    if (!api.clGetProgramBuildInfo(program, device, PROGRAM_BUILD_LOG, bytes, log, NULL))
        kg_note("%s", log);
    free(log);
}

/* Without -w, some compilers count their warnings on the program's standard error. */
static const char *build_options(void) {
    return float_abilities & FP_CORRECTLY_ROUNDED_DIVIDE_SQRT
               ? "-w -cl-fp32-correctly-rounded-divide-sqrt"
               : "-w";
}

static kg_error build(void *program) {
    int status = api.clBuildProgram(program, 1, &device, build_options(), NULL, NULL);
    if (status)
        note_build_log(program);
    CHECK(clBuildProgram, status);
    return NULL;
}

static kg_error load_module(const char *code, void **module) {
    CREATE(*module, clCreateProgramWithSource, context, 1, &code, NULL);
    return build(*module);
}

static kg_error describe_compiler(char text[KG_COMPILER_TEXT_BYTES]) {
    char name[1024], version[1024], driver[1024];
    if (!has_binaries)
        return "the driver has no binaries";
    TRY(clGetDeviceInfo, device, DEVICE_NAME, sizeof name, name, NULL);
    TRY(clGetDeviceInfo, device, DEVICE_VERSION, sizeof version, version, NULL);
    TRY(clGetDeviceInfo, device, DRIVER_VERSION, sizeof driver, driver, NULL);
    snprintf(text, KG_COMPILER_TEXT_BYTES, "%s\n%s, %s\n%s\n", name, version, driver,
             build_options());
    return NULL;
}

/* Both answers are lists, of one as the context has one device. */
static kg_error fetch_binary(void *program, kg_bytes *binary) {
    size_t bytes = 0;
    TRY(clGetProgramInfo, program, PROGRAM_BINARY_SIZES, sizeof bytes, &bytes, NULL);
    if (!(*binary = kg_bytes_new(bytes)).start)
        return bytes ? "out of host memory" : "the driver gives none";
    TRY(clGetProgramInfo, program, PROGRAM_BINARIES, sizeof binary->start, &binary->start, NULL);
    return NULL;
}

static kg_error make_binary(const char *code, void **module, kg_bytes *binary) {
    CREATE(*module, clCreateProgramWithSource, context, 1, &code, NULL);
    kg_error error = build(*module);
    if (error || (error = fetch_binary(*module, binary)))
        TRY(clReleaseProgram, *module);
    return error;
}

static kg_error load_binary(kg_bytes binary, void **module) {
    CREATE(*module, clCreateProgramWithBinary, context, 1, &device, &binary.count, &binary.start,
           NULL);
    kg_error error = build(*module);
    if (error)
        TRY(clReleaseProgram, *module);
    return error;
}

static kg_error find_kernel(void *module, const char *name, void **kernel) {
    CREATE(*kernel, clCreateKernel, module, name);
    return NULL;
}

static kg_error wait_for_queue(void) {
    queued_launches = 0;
    TRY(clFinish, queue);
    return NULL;
}

/* Everything that can fail comes before the kernel is queued: an error means that it was not. */
static kg_error queue_kernel(const kg_kernel *kernel, const int64_t blocks[3],
                             const uint64_t *arguments, void *slots) {
    const size_t local[] = {KG_THREADS_IN(blocks[2]), 1, 1};
    const size_t global[] = {(size_t)blocks[0] * local[0], (size_t)blocks[1], (uint32_t)blocks[2]};
    kg_error error = ++queued_launches > MOST_QUEUED_LAUNCHES ? wait_for_queue() : NULL;
    if (error)
        return error;
    unsigned parameter = 0;
    for (size_t index = 0; kernel->signature[index]; index++) {
        char kind = kernel->signature[index];
        size_t bytes = kg_parameter_bytes(kind);
        if (kind == 'p' || (kind != '=' && !slots))
            TRY(clSetKernelArg, kernel->state, parameter++, bytes, &arguments[index]);
    }
    if (slots)
        TRY(clSetKernelArg, kernel->state, parameter, sizeof slots, &slots);
    TRY(clEnqueueNDRangeKernel, queue, kernel->state, 3, NULL, global, local, NO_EVENTS);
    int status = api.clFlush(queue);
    if (status) /* only starts the work sooner; a lasting fault shows at the next wait */
        kg_note("clFlush: error %d", status);
    return NULL;
}

static kg_error launch(const kg_kernel *kernel, const int64_t blocks[3],
                       const uint64_t *arguments) {
    if (kg_has_direct_parameters(kernel->signature))
        return queue_kernel(kernel, blocks, arguments, NULL);
    void *slots;
    CREATE(slots, clCreateBuffer, context, MEM_READ_ONLY | MEM_COPY_HOST_PTR,
           strlen(kernel->signature) * sizeof *arguments, (void *)arguments);
    kg_error error = queue_kernel(kernel, blocks, arguments, slots);
    int status = api.clReleaseMemObject(slots); /* it lives until the kernel has run */
    if (status)
        kg_note("clReleaseMemObject: error %d", status);
    return error;
}

static kg_error create_buffer(uint64_t flags, void *host, size_t bytes, kg_buffer *buffer) {
    void *memory;
    CREATE(memory, clCreateBuffer, context, MEM_READ_WRITE | flags, bytes, host);
    *buffer = (uintptr_t)memory;
    return NULL;
}

static kg_error release(kg_buffer buffer) {
    TRY(clReleaseMemObject, (void *)buffer);
    return NULL;
}

static kg_error zero(kg_buffer buffer, size_t offset, size_t bytes) {
    static const uint64_t zeros[2];
    TRY(clEnqueueFillBuffer, queue, (void *)buffer, zeros, sizeof zeros, offset, bytes, NO_EVENTS);
    return NULL;
}

/* Drivers allocate at first use, which is too late to make room by eviction. */
static kg_error allocate(size_t bytes, kg_buffer *buffer) {
    kg_error error = create_buffer(0, NULL, bytes, buffer);
    if (!error && (error = zero(*buffer, 0, 16)))
        TRY(clReleaseMemObject, (void *)*buffer);
    return error;
}

/* The last row goes alone, as some drivers want a whole stride after every row of a rectangle. */
#define TRANSFER(whole, rectangle, buffer, rows, host)                                             \
    do {                                                                                           \
        size_t last = rows.count - 1;                                                              \
        const size_t origin[] = {rows.offset, 0, 0}, start[] = {0, 0, 0};                          \
        const size_t region[] = {rows.width, last, 1};                                             \
        if (last)                                                                                  \
            TRY(rectangle, queue, (void *)buffer, BLOCKING, origin, start, region, rows.stride, 0, \
                rows.width, 0, host, NO_EVENTS);                                                   \
        TRY(whole, queue, (void *)buffer, BLOCKING, rows.offset + last * rows.stride, rows.width,  \
            (char *)host + last * rows.width, NO_EVENTS);                                          \
    } while (0)

static kg_error upload(kg_buffer buffer, kg_rows rows, const void *source) {
    TRANSFER(clEnqueueWriteBuffer, clEnqueueWriteBufferRect, buffer, rows, source);
    return NULL;
}

static kg_error download(kg_buffer buffer, kg_rows rows, void *destination) {
    queued_launches = 0;
    TRANSFER(clEnqueueReadBuffer, clEnqueueReadBufferRect, buffer, rows, destination);
    return NULL;
}

static kg_error copy(kg_buffer to, size_t to_offset, kg_buffer from, size_t from_offset,
                     size_t bytes) {
    TRY(clEnqueueCopyBuffer, queue, (void *)from, (void *)to, from_offset, to_offset, bytes,
        NO_EVENTS);
    return NULL;
}

/* Other devices may keep a copy and write all of it back, over bytes that are not the kernel's. */
static kg_error map(void *host, size_t bytes, kg_buffer *buffer) {
    if (!(device_type & TYPE_CPU))
        return "this OpenCL device cannot work in host memory";
    return create_buffer(MEM_USE_HOST_PTR, host, bytes, buffer);
}

static kg_error unmap(void *host, kg_buffer buffer) {
    (void)host;
    return release(buffer);
}

static kg_error mark(void **event) {
    void *old = *event;
    if (!can_profile)
        return "the driver has no markers";
    *event = NULL;
    if (old)
        TRY(clReleaseEvent, old);
    TRY(clEnqueueMarkerWithWaitList, queue, 0, NULL, event);
    return NULL;
}

static kg_error time_between(void *start, void *end, int64_t *nanoseconds) {
    uint64_t from, to;
    TRY(clGetEventProfilingInfo, end, PROFILING_COMMAND_END, sizeof to, &to, NULL);
    TRY(clGetEventProfilingInfo, start, PROFILING_COMMAND_END, sizeof from, &from, NULL);
    *nanoseconds = to > from ? (int64_t)(to - from) : 0;
    return NULL;
}

const kg_backend kg_opencl_backend = {
    .target = KG_TARGET_OPENCL,
    .is_plausible = is_plausible,
    .count_devices = count_devices,
    .open = open_device,
    .code_of = code_of,
    .load_module = load_module,
    .find_kernel = find_kernel,
    .launch = launch,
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
    .map = map,
    .unmap = unmap,
    .mark = mark,
    .time_between = time_between,
};
