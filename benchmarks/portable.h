// Lets one source build with `clang -nogpulib` for AMD GPUs and on any OpenCL driver, with
// the same result bits: there, it supplies the built-in functions that the kernels use.
#pragma OPENCL FP_CONTRACT OFF
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

#ifdef __AMDGCN__
#define BY_AXIS(name, axis) \
    ((size_t)((axis) == 0 ? name##_x() : (axis) == 1 ? name##_y() : name##_z()))
#define get_local_id(axis) BY_AXIS(__builtin_amdgcn_workitem_id, axis)
#define get_group_id(axis) BY_AXIS(__builtin_amdgcn_workgroup_id, axis)
#define get_local_size(axis) BY_AXIS(__builtin_amdgcn_workgroup_size, axis)
#define get_global_size(axis) BY_AXIS(__builtin_amdgcn_grid_size, axis)
#define get_num_groups(axis) (get_global_size(axis) / get_local_size(axis))
#define get_global_id(axis) (get_group_id(axis) * get_local_size(axis) + get_local_id(axis))

#define barrier(flags) do { \
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup"); \
    __builtin_amdgcn_s_barrier(); \
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup"); \
} while (0)

#define fma __builtin_elementwise_fma
#define sqrt __builtin_elementwise_sqrt
#define fabs __builtin_elementwise_abs
#define floor __builtin_elementwise_floor
#define ceil __builtin_elementwise_ceil
#define trunc __builtin_elementwise_trunc
#define rint __builtin_elementwise_rint
#define fmin __builtin_elementwise_minnum
#define fmax __builtin_elementwise_maxnum
#define min __builtin_elementwise_min
#define max __builtin_elementwise_max
#define popcount __builtin_elementwise_popcount
#define clz(x) __builtin_clzg(x, (int)sizeof(x) * 8)

#define atomic_add(p, x) __atomic_fetch_add(p, x, __ATOMIC_RELAXED)
#define atomic_sub(p, x) __atomic_fetch_sub(p, x, __ATOMIC_RELAXED)
#define atomic_and(p, x) __atomic_fetch_and(p, x, __ATOMIC_RELAXED)
#define atomic_or(p, x) __atomic_fetch_or(p, x, __ATOMIC_RELAXED)
#define atomic_xor(p, x) __atomic_fetch_xor(p, x, __ATOMIC_RELAXED)
#define atomic_min(p, x) __atomic_fetch_min(p, x, __ATOMIC_RELAXED)
#define atomic_max(p, x) __atomic_fetch_max(p, x, __ATOMIC_RELAXED)
#define atomic_xchg(p, x) __atomic_exchange_n(p, x, __ATOMIC_RELAXED)
#define atomic_cmpxchg(p, old, x) __sync_val_compare_and_swap(p, old, x)
#define atomic_inc(p) atomic_add(p, 1)
#endif
