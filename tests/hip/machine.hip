// Two GPUs, two processes, pitched memory and virtual memory. Run it with `--gpus 2 --memory 256M`.
#include "../check.h"
#include <hip/hip_runtime.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
#include <vector>

#define OK(call) EQUAL(call, hipSuccess)

constexpr int COUNT = 1024;
__device__ int own_number;

__global__ void affine(int *to, const int *from, int factor, int addend) {
    unsigned place = blockIdx.x * blockDim.x + threadIdx.x;
    to[place] = (from ? from[place] : place) * factor + addend + own_number;
}

static void expect(const int *memory, int factor, int addend, int count = COUNT) {
    std::vector<int> values(count);
    OK(hipMemcpy(values.data(), memory, 4 * count, hipMemcpyDefault));
    for (int place = 0; place < count; place++) EQUAL(values[place], place * factor + addend);
}

static void two_gpus() {
    int count, can_reach, *buffers[2];
    OK(hipGetDeviceCount(&count));
    EQUAL(count, 2);
    for (int gpu : {0, 1}) {
        OK(hipSetDevice(gpu));
        OK(hipMalloc(&buffers[gpu], 4 * COUNT));
        OK(hipDeviceCanAccessPeer(&can_reach, gpu, 1 - gpu));
        EQUAL(can_reach, 1);
        OK(hipDeviceEnablePeerAccess(1 - gpu, 0));
    }
    // Each GPU has its own copy of a variable.
    int hundred = 100;
    OK(hipMemcpyToSymbol(HIP_SYMBOL(own_number), &hundred, 4));
    OK(hipSetDevice(0));
    affine<<<COUNT / 64, 64>>>(buffers[0], nullptr, 2, 1);
    OK(hipDeviceSynchronize());
    OK(hipMemcpyPeer(buffers[1], 1, buffers[0], 0, 4 * COUNT));
    OK(hipSetDevice(1));
    affine<<<COUNT / 64, 64>>>(buffers[0], buffers[1], 3, 0);
    OK(hipDeviceSynchronize());
    expect(buffers[1], 2, 1);
    expect(buffers[0], 6, 103);
    OK(hipSetDevice(0));
}

static void memory_size() {
    size_t free, total;
    void *first, *second;
    OK(hipMemGetInfo(&free, &total));
    EQUAL(total, 256 << 20);
    OK(hipMalloc(&first, 150 << 20));
    EQUAL(hipMalloc(&second, 150 << 20), hipErrorOutOfMemory);
    OK(hipFree(first));
    OK(hipMalloc(&second, 150 << 20));
    OK(hipFree(second));
    (void)hipGetLastError();
}

static void pitches() {
    char *rows, host[3][100], back[3][100];
    size_t pitch;
    for (int row = 0; row < 3; row++) memset(host[row], row + 1, 100);
    OK(hipMallocPitch((void **)&rows, &pitch, 100, 3));
    EQUAL(pitch >= 100, 1);
    OK(hipMemcpy2D(rows, pitch, host, 100, 100, 3, hipMemcpyHostToDevice));
    OK(hipMemcpy2D(back, 100, rows, pitch, 100, 3, hipMemcpyDeviceToHost));
    EQUAL(memcmp(host, back, sizeof host), 0);
    hipPitchedPtr volume;
    OK(hipMalloc3D(&volume, make_hipExtent(100, 3, 2)));
    OK(hipMemset3D(volume, 7, make_hipExtent(100, 3, 2)));
    OK(hipMemcpy(back, (char *)volume.ptr + 5 * volume.pitch + 99, 1, hipMemcpyDeviceToHost));
    EQUAL(back[0][0], 7);
}

// Two pieces lie side by side, and the first shows again after them.
static void virtual_memory() {
    hipMemAllocationProp properties = {};
    properties.type = hipMemAllocationTypePinned;
    properties.location = {hipMemLocationTypeDevice, 0};
    size_t step;
    OK(hipMemGetAllocationGranularity(&step, &properties, hipMemAllocationGranularityMinimum));
    char *start;
    OK(hipMemAddressReserve((void **)&start, 4 * step, 0, nullptr, 0));
    hipMemGenericAllocationHandle_t pieces[2];
    for (auto &piece : pieces) OK(hipMemCreate(&piece, step, &properties, 0));
    for (int place : {0, 1, 2}) OK(hipMemMap(start + place * step, step, 0, pieces[place % 2], 0));
    hipMemAccessDesc access = {properties.location, hipMemAccessFlagsProtReadWrite};
    OK(hipMemSetAccess(start, 3 * step, &access, 1));
    int count = step / 4;
    affine<<<2 * count / 64, 64>>>((int *)start, nullptr, 5, 0);
    OK(hipDeviceSynchronize());
    expect((int *)(start + step), 5, 5 * count, count);
    expect((int *)(start + 2 * step), 5, 0, count);
    for (int place : {0, 1, 2}) OK(hipMemUnmap(start + place * step, step));
    for (auto piece : pieces) OK(hipMemRelease(piece));
    OK(hipMemAddressFree(start, 4 * step));
}

// The handle is taken while a kernel may still be writing.
static void share(int to_child) {
    int *buffer, status;
    hipIpcMemHandle_t handle;
    OK(hipMalloc(&buffer, 4 * COUNT));
    affine<<<COUNT / 64, 64>>>(buffer, nullptr, 3, 0);
    OK(hipIpcGetMemHandle(&handle, buffer));
    OK(hipDeviceSynchronize());
    EQUAL(write(to_child, &handle, sizeof handle), sizeof handle);
    wait(&status);
    EQUAL(status, 0);
    expect(buffer, 6, 9);
    OK(hipFree(buffer));
}

static void borrow(int from_parent) {
    int *buffer;
    hipIpcMemHandle_t handle;
    EQUAL(read(from_parent, &handle, sizeof handle), sizeof handle);
    OK(hipIpcOpenMemHandle((void **)&buffer, handle, hipIpcMemLazyEnablePeerAccess));
    expect(buffer, 3, 0);
    affine<<<COUNT / 64, 64>>>(buffer, buffer, 2, 9);
    OK(hipDeviceSynchronize());
    OK(hipIpcCloseMemHandle(buffer));
}

int main() {
    int ends[2];
    EQUAL(pipe(ends), 0);
    if (fork() == 0) {
        close(ends[1]);
        borrow(ends[0]);
        return 0;
    }
    two_gpus();
    memory_size();
    pitches();
    virtual_memory();
    share(ends[1]);
    puts("all passed");
}
