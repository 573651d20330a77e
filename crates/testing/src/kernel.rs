//! A kernel around some lines of assembly.

use wavesmith_isa::{Features, Target};
use wavesmith_runtime::{Agent, Argument, Buffer, Dispatch, Grid};

pub const LDS_BYTES: u32 = 2048;
pub const SCRATCH_BYTES: u32 = 64;

/// Wraps code into a kernel that takes two buffers. It starts with the scratch resource in
/// `s[0:3]` if the target has one, the buffers in `s[8:9]` and `s[10:11]`, and its group's id in `s6`.
pub fn assemble(target: Target, body: &str) -> Vec<u8> {
    assemble_with_scratch(target, body, SCRATCH_BYTES)
}

/// The same with so much scratch memory for each work-item.
pub fn assemble_with_scratch(target: Target, body: &str, scratch_bytes: u32) -> Vec<u8> {
    // Where the hardware sets up scratch memory there is no resource, and other values take its place.
    let scratch = match target.has(Features::ARCHITECTED_SCRATCH) {
        true => {
            ".amdhsa_enable_private_segment 1
            .amdhsa_user_sgpr_dispatch_ptr 1
            .amdhsa_user_sgpr_queue_ptr 1"
        }
        false => {
            ".amdhsa_user_sgpr_private_segment_buffer 1
            .amdhsa_system_sgpr_private_segment_wavefront_offset 1"
        }
    };
    let accumulators = match target.has(Features::UNIFIED_REGISTERS) {
        true => ".amdhsa_accum_offset 64",
        false => "",
    };
    let group_id = match target.has(Features::ARCHITECTED_GROUP_IDS) {
        true => "s_mov_b32 s6, ttmp9",
        false => "",
    };
    let lanes = target.wave_lanes;
    let source = format!(
        ".text
        .globl test
        .p2align 8
        .type test,@function
        test:
        s_load_dwordx4 s[8:11], s[4:5], 0
        s_mov_b32 m0, -1
        {group_id}
        s_waitcnt lgkmcnt(0)
        {body}
        s_endpgm
        .rodata
        .p2align 6
        .amdhsa_kernel test
          {scratch}
          {accumulators}
          .amdhsa_user_sgpr_kernarg_segment_ptr 1
          .amdhsa_system_vgpr_workitem_id 2
          .amdhsa_kernarg_size 16
          .amdhsa_group_segment_fixed_size {LDS_BYTES}
          .amdhsa_private_segment_fixed_size {scratch_bytes}
          .amdhsa_next_free_sgpr 96
          .amdhsa_next_free_vgpr 64
        .end_amdhsa_kernel
        .amdgpu_metadata
---
amdhsa.version: [1, 1]
amdhsa.kernels:
  - .name: test
    .symbol: test.kd
    .args:
      - {{ .name: first, .offset: 0, .size: 8, .value_kind: global_buffer, .address_space: global }}
      - {{ .name: second, .offset: 8, .size: 8, .value_kind: global_buffer, .address_space: global }}
    .kernarg_segment_size: 16
    .kernarg_segment_align: 8
    .group_segment_fixed_size: {LDS_BYTES}
    .private_segment_fixed_size: {scratch_bytes}
    .wavefront_size: {lanes}
    .sgpr_count: 102
    .vgpr_count: 64
    .max_flat_workgroup_size: 1024
...
        .end_amdgpu_metadata"
    );
    let options = wavesmith_language::Options::for_target(target);
    wavesmith_language::assemble(&source, &options).unwrap_or_else(|errors| panic!("{errors}"))
}

pub fn bind(agent: &Agent, code: &[u8], grid: Grid, buffers: &[Buffer; 2]) -> Dispatch {
    let kernel = agent.load(code).unwrap().kernel("test").unwrap();
    kernel
        .bind(grid, &buffers.clone().map(Argument::Buffer))
        .unwrap()
}
