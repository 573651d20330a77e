// Three ways for waves to order their work. SCOPE is the scope of the atomics. The waves are those of
// one group if IN_GROUP is defined, and otherwise each has a group of its own. One lane of each takes part.

#define WAVES 3
#define FLAG 0
#define DATA 64

#ifdef IN_GROUP
#define ME (__builtin_amdgcn_workitem_id_x() / 64)
#else
#define ME (__builtin_amdgcn_workgroup_id_x() + __builtin_amdgcn_workitem_id_x() / 64)
#endif
#define TAKES_PART (__builtin_amdgcn_workitem_id_x() % 64 == 0)

#define acquire(flag) __scoped_atomic_load_n(flag, __ATOMIC_ACQUIRE, SCOPE)
#define release(flag, value) __scoped_atomic_store_n(flag, value, __ATOMIC_RELEASE, SCOPE)

kernel void message(global int *memory, global int *out) {
    if (!TAKES_PART) return;
    if (ME == 1) {
        memory[DATA] = 7;
        release(memory + FLAG, 1);
    } else {
        while (!acquire(memory + FLAG));
        out[ME] = memory[DATA];
    }
}

kernel void lock(global int *memory, global int *out) {
    if (!TAKES_PART) return;
    int is_held;
    do {
        is_held = 0;
    } while (!__scoped_atomic_compare_exchange_n(memory + FLAG, &is_held, 1, 0, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED, SCOPE));
    memory[DATA] += 1;
    release(memory + FLAG, 0);
}

kernel void meeting(global int *memory, global int *out) {
    if (!TAKES_PART) return;
    memory[DATA + ME] = 7;
    __scoped_atomic_fetch_add(memory + FLAG, 1, __ATOMIC_RELEASE, SCOPE);
    while (acquire(memory + FLAG) < WAVES);
    out[ME] = memory[DATA + (ME + 1) % WAVES];
}
