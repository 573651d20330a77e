// HIP's runtime and device features, each checked against the host's arithmetic.
// Usage: features persistent.hsaco [cooperative]
#include "../check.h"
#include <hip/hip_runtime.h>
#include <hip/hip_cooperative_groups.h>
#include <atomic>
#include <numeric>
#include <vector>

#define OK(call) EQUAL(call, hipSuccess)

template <class T> static T *zeros(size_t count) {
    T *memory;
    OK(hipMalloc(&memory, count * sizeof(T)));
    OK(hipMemset(memory, 0, count * sizeof(T)));
    return memory;
}

template <class T> static std::vector<T> fetch(const T *memory, size_t count) {
    std::vector<T> values(count);
    OK(hipMemcpy(values.data(), memory, count * sizeof(T), hipMemcpyDeviceToHost));
    return values;
}

__device__ static unsigned place() { return blockIdx.x * blockDim.x + threadIdx.x; }

__global__ void affine(int *values, int factor, int addend) { values[place()] = values[place()] * factor + addend; }

static void copies() {
    // HIP stages, pins or launches a kernel, by size and direction.
    for (size_t count : {1, 1001, 300001, 9000001}) {
        std::vector<int> values(count);
        std::iota(values.begin(), values.end(), 5);
        int *a = zeros<int>(count), *b = zeros<int>(count + 1);
        OK(hipMemcpy(a, values.data(), 4 * count, hipMemcpyHostToDevice));
        OK(hipMemcpy(b + 1, a, 4 * count, hipMemcpyDeviceToDevice));
        values.insert(values.begin(), 0);
        EQUAL(fetch(b, count + 1) == values, true);
        OK(hipFree(a));
        OK(hipFree(b));
    }
    int rows[3][4] = {{1, 2, 3, 4}, {5, 6, 7, 8}, {9, 10, 11, 12}}, *narrow = zeros<int>(6), *mapped;
    OK(hipMemcpy2D(narrow, 8, &rows[0][1], 16, 8, 3, hipMemcpyHostToDevice));
    EQUAL(fetch(narrow, 6) == std::vector<int>({2, 3, 6, 7, 10, 11}), true);

    std::vector<int> own(4096, 1);
    OK(hipHostRegister(own.data(), 4 * own.size(), hipHostRegisterDefault));
    OK(hipHostGetDevicePointer((void **)&mapped, own.data(), 0));
    affine<<<16, 256>>>(mapped, 3, 4);
    OK(hipDeviceSynchronize());
    OK(hipHostUnregister(own.data()));
    EQUAL(own == std::vector<int>(4096, 7), true);
}

static void streams_and_events() {
    const int count = 1 << 16;
    int *values = zeros<int>(count), *pinned;
    hipStream_t streams[2];
    hipEvent_t start, turn;
    OK(hipHostMalloc(&pinned, 4 * count));
    for (auto &stream : streams) OK(hipStreamCreate(&stream));
    OK(hipEventCreate(&start));
    OK(hipEventCreate(&turn));
    OK(hipEventRecord(start, streams[0]));
    // The steps do not commute, so any slip in their order shows.
    int expected = 0;
    for (int step = 0; step < 12; step++) {
        affine<<<count / 256, 256, 0, streams[step % 2]>>>(values, 2 + step % 2, step);
        OK(hipEventRecord(turn, streams[step % 2]));
        OK(hipStreamWaitEvent(streams[1 - step % 2], turn, 0));
        expected = expected * (2 + step % 2) + step;
    }
    OK(hipMemcpyAsync(pinned, values, 4 * count, hipMemcpyDeviceToHost, streams[0]));
    static std::atomic<int> seen;
    auto note = [](hipStream_t, hipError_t, void *last) { seen = *(int *)last; };
    OK(hipStreamAddCallback(streams[0], note, pinned + count - 1, 0));
    OK(hipStreamSynchronize(streams[0]));
    while (!seen) {}
    EQUAL(seen, expected);
    EQUAL(pinned[0], expected);
    float milliseconds;
    OK(hipEventElapsedTime(&milliseconds, start, turn));
    EQUAL(milliseconds > 0 && milliseconds < 600000, true);
    for (auto stream : streams) OK(hipStreamDestroy(stream));
}

__device__ int total = 100;
__constant__ int weights[4];

__global__ void weigh() { atomicAdd(&total, weights[place() % 4]); }

static void device_globals() {
    int values[] = {1, 2, 3, 4}, sum;
    OK(hipMemcpyToSymbol(HIP_SYMBOL(weights), values, sizeof values));
    weigh<<<10, 100>>>();
    OK(hipMemcpyFromSymbol(&sum, HIP_SYMBOL(total), sizeof sum));
    EQUAL(sum, 100 + 250 * 10);
}

__global__ void cross_lanes(int *out) {
    int sum = threadIdx.x;
    for (int distance = warpSize / 2; distance > 0; distance /= 2) sum += __shfl_xor(sum, distance);
    int *own = out + 4 * threadIdx.x, id = threadIdx.x;
    own[0] = sum, own[1] = __shfl(id, 5), own[2] = __shfl_up(id, 1), own[3] = __popcll(__ballot(id % 4 == 0));
}

static void shuffles(int lanes) {
    int *out = zeros<int>(4 * 128);
    cross_lanes<<<1, 128>>>(out);
    auto values = fetch(out, 4 * 128);
    for (int id = 0; id < 128; id++) {
        int first = id - id % lanes, *own = &values[4 * id];
        EQUAL(own[0], lanes * first + lanes * (lanes - 1) / 2);
        EQUAL(own[1], first + 5);
        EQUAL(own[2], id == first ? id : id - 1);
        EQUAL(own[3], lanes / 4);
    }
}

struct Totals { unsigned long long wide; unsigned bins[16], most; float real; };

__global__ void tally(Totals *totals) {
    extern __shared__ unsigned bins[];
    if (threadIdx.x < 16) bins[threadIdx.x] = 0;
    __syncthreads();
    atomicAdd(&bins[place() % 16], 1);
    atomicAdd(&totals->wide, 1ull << 33);
    atomicMax(&totals->most, place());
    atomicAdd(&totals->real, 0.5f);
    __syncthreads();
    if (threadIdx.x < 16) atomicAdd(&totals->bins[threadIdx.x], bins[threadIdx.x]);
}

static void atomics() {
    Totals *memory = zeros<Totals>(1);
    tally<<<32, 256, 64>>>(memory);
    Totals totals = fetch(memory, 1)[0];
    EQUAL(totals.wide, 8192ull << 33);
    EQUAL(totals.most, 8191);
    EQUAL(totals.real, 4096);
    for (unsigned bin : totals.bins) EQUAL(bin, 512);
}

__global__ void greet() {
    if (place() == 70) printf("item %u says %s and %.2f\n", place(), "hello", 2.5);
}

// The kernel of examples/persistent.s, given one job and told to stop.
static void run_energy(hipFunction_t function) {
    struct Queue {
        unsigned header[32];
        struct { unsigned stamp, stop, unused[2]; float *values; unsigned count, rest[9]; } job;
        float reply[16];
    } *queue;
    float *values;
    OK(hipHostMalloc(&queue, sizeof *queue));
    OK(hipHostMalloc(&values, 8));
    values[0] = 3, values[1] = 4;
    *queue = {{0, 64, 64, offsetof(Queue, reply)}, {1, 1, {}, values, 2}};
    void *arguments[] = {&queue};
    OK(hipModuleLaunchKernel(function, 1, 1, 1, 64, 1, 1, 0, nullptr, arguments, nullptr));
    OK(hipDeviceSynchronize());
    EQUAL(queue->reply[4], 25);
}

// The kernel of examples/language/vector_add.s.
static void run_vector_add(hipFunction_t function) {
    float *sum, *a, *b;
    for (float **array : {&sum, &a, &b}) OK(hipHostMalloc(array, 8));
    a[1] = 3, b[1] = 4;
    unsigned count = 2;
    void *arguments[] = {&sum, &a, &b, &count};
    OK(hipModuleLaunchKernel(function, 1, 1, 1, 64, 1, 1, 0, nullptr, arguments, nullptr));
    OK(hipDeviceSynchronize());
    EQUAL(sum[1], 7);
}

static void hand_written_module(const char *path) {
    hipModule_t module;
    hipFunction_t function;
    OK(hipModuleLoad(&module, path));
    if (hipModuleGetFunction(&function, module, "energy") == hipSuccess) {
        run_energy(function);
    } else {
        OK(hipModuleGetFunction(&function, module, "vector_add"));
        run_vector_add(function);
    }
    OK(hipModuleUnload(module));
}

// Each round moves every value to the next group.
__global__ void rotate(int *values, int rounds) {
    auto grid = cooperative_groups::this_grid();
    int value = place();
    for (int round = 0; round < rounds; round++) {
        values[place()] = value;
        grid.sync();
        value = values[(place() + blockDim.x) % grid.size()];
        grid.sync();
    }
    values[place()] = value;
}

static void cooperative_launch(const hipDeviceProp_t &device) {
    EQUAL(device.cooperativeLaunch, 1);
    int per_unit, rounds = 5;
    OK(hipOccupancyMaxActiveBlocksPerMultiprocessor(&per_unit, rotate, 256, 0));
    int most = per_unit * device.multiProcessorCount, *values = zeros<int>(std::max(most, 256) * 256);
    void *arguments[] = {&values, &rounds};
    for (int groups : {256, most}) {
        OK(hipLaunchCooperativeKernel(rotate, groups, 256, arguments, 0, nullptr));
        auto rotated = fetch(values, groups * 256);
        for (int i = 0; i < groups * 256; i++) EQUAL(rotated[i], (i + rounds * 256) % (groups * 256));
    }
    EQUAL(hipLaunchCooperativeKernel(rotate, 4 * most, 256, arguments, 0, nullptr) != hipSuccess, true);
}

int main(int argc, char **argv) {
    hipDeviceProp_t device;
    OK(hipGetDeviceProperties(&device, 0));
    copies();
    streams_and_events();
    device_globals();
    shuffles(device.warpSize);
    atomics();
    greet<<<2, 64>>>();
    OK(hipDeviceSynchronize());
    hand_written_module(argv[1]);
    if (argc > 2) cooperative_launch(device);
    puts("all passed");
}
