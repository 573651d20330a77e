use std::time::Duration;
use wavesmith_runtime::{Agent, Dispatch, Grid, Kernel};

/// Longer than anything here should take.
pub const PATIENCE: Option<Duration> = Some(Duration::from_secs(20));

/// A gfx803 kernel `k` with 100 bytes of LDS. Each argument is `(kind, offset, size, more YAML)`.
pub fn source(arguments: &[(&str, u32, u32, &str)]) -> String {
    let size = arguments
        .iter()
        .map(|(_, offset, size, _)| offset + size)
        .max()
        .unwrap_or(0);
    let list = arguments.iter().map(|(kind, offset, size, more)| {
        format!("{{ {more} .value_kind: {kind}, .offset: {offset}, .size: {size} }}")
    });
    let list = list.collect::<Vec<_>>().join(", ");
    format!(
        r#".amdgcn_target "amdgcn-amd-amdhsa--gfx803"
.amdhsa_code_object_version 5
.text
.globl k
.p2align 8
k:  s_endpgm
.rodata
.p2align 6
.amdhsa_kernel k
  .amdhsa_kernarg_size {size}
  .amdhsa_group_segment_fixed_size 100
  .amdhsa_next_free_vgpr 1
  .amdhsa_next_free_sgpr 1
.end_amdhsa_kernel
.amdgpu_metadata
amdhsa.version: [1, 2]
amdhsa.kernels:
- {{ .name: k, .symbol: k.kd, .args: [{list}], .kernarg_segment_size: {size},
    .kernarg_segment_align: 8, .group_segment_fixed_size: 100, .private_segment_fixed_size: 0,
    .wavefront_size: 64, .sgpr_count: 8, .vgpr_count: 1, .max_flat_workgroup_size: 256 }}
.end_amdgpu_metadata
"#
    )
}

pub fn assemble(source: &str) -> Vec<u8> {
    let options = wavesmith_language::Options {
        path: "k.s".into(),
        line_table: true,
        ..Default::default()
    };
    wavesmith_language::assemble(source, &options)
        .unwrap_or_else(|errors| panic!("{}", errors.render(false)))
}

pub fn kernel(agent: &Agent, arguments: &[(&str, u32, u32, &str)]) -> Kernel {
    agent
        .load(&assemble(&source(arguments)))
        .unwrap()
        .kernel("k")
        .unwrap()
}

pub fn empty_dispatch(agent: &Agent) -> Dispatch {
    kernel(agent, &[]).bind(Grid::new([1], [1]), &[]).unwrap()
}

/// Reads memory that the test keeps alive and that nothing is writing.
pub fn peek<T: Copy>(address: u64) -> T {
    // SAFETY: as the comment above says.
    unsafe { (address as *const T).read_unaligned() }
}
