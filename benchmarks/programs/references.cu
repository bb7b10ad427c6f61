// Hand-written CUDA that ported loops are held against. Checks the result of one kernel, then
// prints its time in seconds:   references copy BYTES   or   references sincos ELEMENTS
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

static const int block_threads = 256;

static void require(bool condition, const char *message) {
    if (!condition) {
        std::fprintf(stderr, "references: %s\n", message);
        std::exit(1);
    }
}

static void check(cudaError_t status) { require(status == cudaSuccess, cudaGetErrorString(status)); }

__global__ void copy_kernel(const float4 *__restrict__ from, float4 *__restrict__ to, size_t n) {
    size_t i = blockIdx.x * size_t(block_threads) + threadIdx.x;
    if (i < n) to[i] = from[i];
}

__global__ void sincos_kernel(const float4 *__restrict__ x, const float4 *__restrict__ y,
                              float4 *__restrict__ z, size_t n) {
    size_t i = blockIdx.x * size_t(block_threads) + threadIdx.x;
    if (i < n) {
        float4 a = x[i], b = y[i];
        z[i] = make_float4(sinf(a.x) + cosf(b.x), sinf(a.y) + cosf(b.y), sinf(a.z) + cosf(b.z),
                           sinf(a.w) + cosf(b.w));
    }
}

static unsigned blocks_for(size_t threads) { return (threads + block_threads - 1) / block_threads; }

static std::vector<float> sawtooth(size_t elements, int period) {
    std::vector<float> values(elements);
    for (size_t i = 0; i < elements; i++) values[i] = (i % period) / 128.0f;
    return values;
}

static float4 *upload(const std::vector<float> &values) {
    float4 *buffer;
    check(cudaMalloc(&buffer, values.size() * sizeof(float)));
    check(cudaMemcpy(buffer, values.data(), values.size() * sizeof(float), cudaMemcpyDefault));
    return buffer;
}

static std::vector<float> download(const float4 *buffer, size_t elements) {
    std::vector<float> values(elements);
    check(cudaMemcpy(values.data(), buffer, elements * sizeof(float), cudaMemcpyDefault));
    return values;
}

// The best of five batches of 200, as for the Fortran loops.
template <class Launch> static double seconds_for(Launch launch) {
    const int batches = 5, launches = 200;
    cudaEvent_t start, stop;
    check(cudaEventCreate(&start));
    check(cudaEventCreate(&stop));
    float best = INFINITY, milliseconds;
    for (int batch = 0; batch < batches; batch++) {
        check(cudaEventRecord(start));
        for (int i = 0; i < launches; i++) launch();
        check(cudaGetLastError());
        check(cudaEventRecord(stop));
        check(cudaEventSynchronize(stop));
        check(cudaEventElapsedTime(&milliseconds, start, stop));
        best = std::min(best, milliseconds);
    }
    return best * 1e-3 / launches;
}

// Whichever is faster: a kernel, or the driver's own copy.
static double time_copy(size_t bytes) {
    size_t elements = bytes / sizeof(float), n = elements / 4;
    std::vector<float> values = sawtooth(elements, 1009);
    float4 *from = upload(values), *to = upload(std::vector<float>(elements));
    auto kernel = [&] { copy_kernel<<<blocks_for(n), block_threads>>>(from, to, n); };
    auto driver = [&] { check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice)); };
    kernel();
    require(download(to, elements) == values, "the copy is wrong");
    return std::min(seconds_for(kernel), seconds_for(driver));
}

static double time_sincos(size_t elements) {
    size_t n = elements / 4;
    std::vector<float> a = sawtooth(elements, 1009), b = sawtooth(elements, 997);
    float4 *x = upload(a), *y = upload(b), *z = upload(std::vector<float>(elements));
    auto kernel = [&] { sincos_kernel<<<blocks_for(n), block_threads>>>(x, y, z, n); };
    kernel();
    std::vector<float> result = download(z, elements);
    for (size_t i = 0; i < elements; i++)
        require(std::abs(result[i] - (std::sin(a[i]) + std::cos(b[i]))) < 2e-6f, "sincos is wrong");
    return seconds_for(kernel);
}

int main(int argc, char **argv) {
    require(argc == 3, "give `copy BYTES` or `sincos ELEMENTS`");
    size_t size = std::strtoull(argv[2], nullptr, 10);
    require(size > 0 && size % 16 == 0, "the size must be a multiple of 16");
    std::printf("%.9e\n", std::strcmp(argv[1], "copy") ? time_sincos(size) : time_copy(size));
}
