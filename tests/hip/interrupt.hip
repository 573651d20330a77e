// A kernel that never ends. It says so once it runs, and the test then sends Ctrl-C.
#include <hip/hip_runtime.h>
#include <stdio.h>

extern "C" __global__ void endless(volatile int *flag) {
    *flag = 1;
    while (*flag) __builtin_amdgcn_s_sleep(1);
}

int main() {
    int *flag;
    if (hipHostMalloc(&flag, 4) != hipSuccess) return 2;
    *flag = 0;
    endless<<<1, 1>>>(flag);
    while (!*(volatile int *)flag) (void)hipStreamQuery(0);
    puts("running");
    fflush(stdout);
    return hipDeviceSynchronize();
}
