// A kernel in the syntax of code object version 2.
.hsa_code_object_version 2, 1
.hsa_code_object_isa 8, 0, 3, "AMD", "AMDGPU"
.text
.p2align 8
.amdgpu_hsa_kernel old
old:
.amd_kernel_code_t
    enable_sgpr_kernarg_segment_ptr = 1
    enable_sgpr_grid_workgroup_count_y = 1
    compute_pgm_rsrc2_user_sgpr = 3
    compute_pgm_rsrc2_tgid_x_en = 1
    granulated_workitem_vgpr_count = 1
    compute_pgm_rsrc1_sgprs = 1
    float_mode = 0xc0
    private_element_size = 1
    is_ptr64 = 1
    is_dynamic_callstack = 1
    kernarg_segment_byte_size = 16
    workgroup_group_segment_byte_size = 128
    workitem_private_segment_byte_size = 32
    gds_segment_byte_size = 4
    wavefront_sgpr_count = 10
    workitem_vgpr_count = 5
    debug_private_segment_buffer_sgpr = 7
.end_amd_kernel_code_t
    v_mov_b32 v4, .option.machine_version_major
    s_mov_b32 s0, .kernel.vgpr_count
    s_endpgm

.amd_amdgpu_hsa_metadata
Version: [1, 0]
Kernels:
  - Name: old
    SymbolName: 'old@kd'
    Args:
      - { Size: 4, Align: 4, ValueKind: ByValue }
      - { Size: 8, Align: 8, ValueKind: GlobalBuffer }
.end_amd_amdgpu_hsa_metadata
