// HIP 5's `__syncthreads` and `__threadfence` call a function that the device libraries of ROCm 6
// no longer have. Clang emits this one only if something calls it.
#ifdef __HIP_DEVICE_COMPILE__
__attribute__((device)) inline void __wavesmith_fence(unsigned, int, int) __asm__("__atomic_work_item_fence");

#define __WAVESMITH_FENCE(scope)                                          \
    switch (order) {                                                      \
    case __ATOMIC_RELAXED: return;                                        \
    case __ATOMIC_ACQUIRE: return __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, scope); \
    case __ATOMIC_RELEASE: return __builtin_amdgcn_fence(__ATOMIC_RELEASE, scope); \
    default: return __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, scope);      \
    }

__attribute__((device, always_inline)) inline void __wavesmith_fence(unsigned, int order, int scope) {
    switch (scope) {
    case __OPENCL_MEMORY_SCOPE_WORK_ITEM: return;
    case __OPENCL_MEMORY_SCOPE_SUB_GROUP: __WAVESMITH_FENCE("wavefront")
    case __OPENCL_MEMORY_SCOPE_WORK_GROUP: __WAVESMITH_FENCE("workgroup")
    case __OPENCL_MEMORY_SCOPE_DEVICE: __WAVESMITH_FENCE("agent")
    default: __WAVESMITH_FENCE("")
    }
}

#undef __WAVESMITH_FENCE
#endif
