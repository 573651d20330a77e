// Mistakes that people make in OpenCL C, with their correct twins; bugs.hip explains the comments.
// bugs.c launches each kernel with 4 groups of 256. `out` is new and `in` holds 0, 1, 2 and so on.
// Both have `n` elements, which is 1,000.
#define CASE(name) kernel void name(global int *out, global int *in, int n)
#define ID (int)get_global_id(0)
#define OWN (int)get_local_id(0)
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE)

CASE(no_bound) {
    if (BUG || ID < n) out[ID] = ID; // finds no_bound: out of range
}

CASE(reversed) {
    if (ID < n) out[ID] = in[n - ID - !BUG]; // finds reversed: out of range
}

CASE(odd_byte) {
    if (ID < n) ((global char *)out)[4 * ID + 3 + BUG] = 1; // finds odd_byte: out of range
}

CASE(triples) {
    if (3 * ID + (BUG ? 0 : 2) < n) vstore3((int3)(1, 2, 3), ID, out); // finds triples: out of range
}

CASE(unsigned_wrap) {
    uint previous = (uint)ID - 1;
    if (ID < n && (BUG || ID > 0)) out[ID] = in[previous]; // finds unsigned_wrap: out of range
}

CASE(halo) {
    local int tile[256 + !BUG];
    tile[OWN + 1] = ID; // finds halo: out of range
    BARRIER;
    if (ID < n && OWN > 0) out[ID] = tile[OWN];
}

CASE(unset_maximum) {
    if (ID < n) out[ID] = max(BUG ? out[ID] : 5, in[ID]); // finds unset_maximum: unwritten memory
}

CASE(unset_halo) {
    local int tile[257];
    tile[OWN + 1] = ID;
    if (!BUG && OWN == 0) tile[0] = 0;
    BARRIER;
    if (ID < n) out[ID] = tile[OWN] + 1; // finds unset_halo: unwritten LDS
}

CASE(transpose) {
    local int tile[16][16];
    tile[OWN / 16][OWN % 16] = 5 * ID;
    if (!BUG) BARRIER;
    if (ID < n) out[ID] = tile[OWN % 16][OWN / 16]; // finds transpose: LDS race
}

CASE(broadcast) {
    volatile local int first;
    if (OWN == 0) first = in[ID];
    if (!BUG) BARRIER;
    if (ID < n) out[ID] = first; // finds broadcast: LDS race
}

CASE(plain_bins) {
    local int bins[256];
    bins[OWN] = 0;
    BARRIER;
    // No two lanes of a wave share a bin.
    if (BUG) bins[OWN % 64] += ID; // finds plain_bins: LDS race
    else atomic_add(&bins[OWN % 64], ID);
    BARRIER;
    if (ID < n) out[ID] = bins[OWN];
}

CASE(barrier_across_groups) {
    if (ID < n) in[ID] += 7;
    barrier(CLK_GLOBAL_MEM_FENCE);
    if (ID < 512) out[ID] = in[ID ^ (BUG ? 256 : 128)]; // finds barrier_across_groups: global race
}

CASE(every_lane_stores) {
    if (OWN < (BUG ? 32 : 1)) out[get_group_id(0)] = ID; // finds every_lane_stores: lane race
}

CASE(barrier_in_branch) {
    local int tile[256];
    tile[OWN] = ID;
    if (!BUG || OWN < 128) BARRIER; // finds barrier_in_branch: mismatched barrier
    if (ID < n) out[ID] = tile[OWN ^ 1];
}

// bugs.c has a case of its own for each of these.

CASE(two_queues) {
    if (ID < n) in[ID] += 1; // finds two_queues: stream race
}

CASE(out_of_order) {
    if (ID < n) in[ID] *= 2; // finds out_of_order: stream race
}

CASE(read_early) {
    if (ID < n) in[ID] = -ID; // finds read_early: stream race
}

CASE(write_late) {
    if (ID < n) out[ID] = in[ID] + 1; // finds write_late: stream race
}

CASE(freed_svm) {
    if (ID < n) out[ID] = 1; // finds freed_svm: use after free
}
