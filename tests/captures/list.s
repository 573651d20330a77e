// Kernels with the symbols that C++ would give them. A node of the list is 64 numbers and then the
// pointer to the next node.
.amdgcn_target "amdgcn-amd-amdhsa--gfx803"

// total(unsigned int*, unsigned int*) adds each node's numbers to `sums`.
kernel _Z5totalPjS_(sums: *u32, first: *u32) group(64) {
    scalar node: *u32 = first
    vector sum
    load sum, sums[local_id.x]
    while node != 0 {
        vector number
        load number, node[local_id.x]
        add sum, sum, number
        load node, at(node, 256)
    }
    store sums[local_id.x], sum
}

// total_reset(unsigned int*)
kernel _Z11total_resetPj(sums: *u32) group(64) {
    store sums[local_id.x], 100
}
