// A program whose kernel `weigh<int>` gets replaced. The kernel follows pointers, calls a function,
// and shares a variable and a constant with the host. With -DEDITED it is its own replacement,
// which adds 1000 to each result and has more LDS.
//
//   tuning ADDED [MODULE]    checks that each result has ADDED more; takes the kernel from MODULE
#include "../check.h"
#include <hip/hip_runtime.h>

enum { ITEMS = 64, NODES = 3 };

struct Node {
    Node *next;
    int values[ITEMS];
};

__device__ int launches;
__constant__ int weight = 1;

__device__ __attribute__((noinline)) int weighted(int value) { return value * weight; }

template <class T> __global__ void weigh(T *out, const Node *node) {
    extern __shared__ int mirror[];
    int item = threadIdx.x, other = ITEMS - 1 - item, sum = 0;
    for (; node; node = node->next) sum += weighted(node->values[other]);
    mirror[other] = sum;
#ifdef EDITED
    __shared__ volatile int added[4 * ITEMS];
    added[4 * other] = 1000;
    __syncthreads();
    out[item] = mirror[item] + added[4 * item];
#else
    __syncthreads();
    out[item] = mirror[item];
#endif
    if (item == 0) launches++;
}
template __global__ void weigh(int *, const Node *);
template __global__ void weigh(float *, const Node *);

#ifndef EDITED
int main(int count, char **arguments) {
    Node *list = nullptr;
    for (int number = 1; number <= NODES; number++) {
        Node node = {list};
        for (int item = 0; item < ITEMS; item++) node.values[item] = number * item;
        EQUAL(hipMalloc(&list, sizeof node), hipSuccess);
        EQUAL(hipMemcpy(list, &node, sizeof node, hipMemcpyHostToDevice), hipSuccess);
    }
    int *integers, added = atoi(arguments[1]), seven = 7, launched;
    float *floats;
    EQUAL(hipHostMalloc(&integers, ITEMS * sizeof(int)), hipSuccess);
    EQUAL(hipHostMalloc(&floats, ITEMS * sizeof(float)), hipSuccess);
    if (count > 2) {
        hipModule_t module;
        hipFunction_t kernel;
        void *values[] = {&integers, &list};
        EQUAL(hipModuleLoad(&module, arguments[2]), hipSuccess);
        EQUAL(hipModuleGetFunction(&kernel, module, "_Z5weighIiEvPT_PK4Node"), hipSuccess);
        EQUAL(hipModuleLaunchKernel(kernel, 1, 1, 1, ITEMS, 1, 1, ITEMS * sizeof(int), 0, values, nullptr), hipSuccess);
        EQUAL(hipDeviceSynchronize(), hipSuccess);
        for (int item = 0; item < ITEMS; item++) EQUAL(integers[item], 6 * item + added);
    } else {
        EQUAL(hipMemcpyToSymbol(weight, &seven, sizeof seven), hipSuccess);
        weigh<<<1, ITEMS, ITEMS * sizeof(int)>>>(floats, list);
        weigh<<<1, ITEMS, ITEMS * sizeof(int)>>>(integers, list);
        EQUAL(hipMemcpyFromSymbol(&launched, launches, sizeof launched), hipSuccess);
        EQUAL(launched, 2);
        for (int item = 0; item < ITEMS; item++) EQUAL(floats[item], 7 * 6 * item);
        for (int item = 0; item < ITEMS; item++) EQUAL(integers[item], 7 * 6 * item + added);
    }
    puts("all passed");
}
#endif
