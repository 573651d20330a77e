// As much of OpenCL C as the benchmarks use, for nvcc. `cargo xtask gpu bench` puts it before a
// kernel's source, in which it has rewritten what C++ cannot parse: vector literals and swizzles.
#include <stddef.h>

typedef unsigned char uchar;
typedef unsigned int uint;
typedef unsigned long ulong;

struct __align__(8) cl_uint2 {
    uint x, y;
    cl_uint2() = default;
    __device__ cl_uint2(uint both) : x(both), y(both) {}
    __device__ cl_uint2(uint x, uint y) : x(x), y(y) {}
    __device__ cl_uint2 yx() const { return {y, x}; }
    __device__ cl_uint2 operator~() const { return {~x, ~y}; }
    __device__ cl_uint2 operator^(cl_uint2 other) const { return {x ^ other.x, y ^ other.y}; }
    __device__ cl_uint2 &operator^=(cl_uint2 other) { return *this = *this ^ other; }
};

struct __align__(16) cl_uint4 {
    uint x, y, z, w;
    __device__ cl_uint4(uint x, uint y, uint z, uint w) : x(x), y(y), z(z), w(w) {}
    __device__ cl_uint4 operator^(uint all) const { return {x ^ all, y ^ all, z ^ all, w ^ all}; }
};

#define uint2 cl_uint2
#define uint4 cl_uint4
#define kernel extern "C" __global__
#define static static __device__
#define constant const
#define reqd_work_group_size(x, y, z) launch_bounds((x) * (y) * (z))

#define BY_AXIS(name, axis) ((size_t)((axis) == 0 ? name.x : (axis) == 1 ? name.y : name.z))
#define get_local_id(axis) BY_AXIS(threadIdx, axis)
#define get_group_id(axis) BY_AXIS(blockIdx, axis)
#define get_local_size(axis) BY_AXIS(blockDim, axis)
#define get_global_size(axis) (BY_AXIS(gridDim, axis) * get_local_size(axis))
#define get_global_id(axis) (get_group_id(axis) * get_local_size(axis) + get_local_id(axis))
#define barrier(flags) __syncthreads()
