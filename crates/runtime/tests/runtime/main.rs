//! The runtime on the host device, with a Rust closure where the engine goes.

mod arguments;
mod loader;
mod memory;
mod queues;

use std::time::Duration;
use wavesmith_runtime::host::{Engine, HostDevice, Launch, LaunchReport};
use wavesmith_runtime::{Agent, Dispatch, Fault, Grid, Kernel};

/// Longer than anything here should take.
const PATIENCE: Option<Duration> = Some(Duration::from_secs(20));

struct Closure<F>(F);

impl<F: Fn(&Launch) -> Result<(), Fault> + Send + Sync> Engine for Closure<F> {
    fn run(&self, launch: &Launch) -> Result<LaunchReport, Fault> {
        self.0(launch).map(|()| LaunchReport::default())
    }
}

fn device(run: impl Fn(&Launch) -> Result<(), Fault> + Send + Sync + 'static) -> HostDevice {
    HostDevice::new("test", "gfx803".parse().unwrap(), 1, Closure(run))
}

fn agent(run: impl Fn(&Launch) -> Result<(), Fault> + Send + Sync + 'static) -> Agent {
    Agent::new(device(run))
}

/// A gfx803 kernel `k` with 100 bytes of LDS. Each argument is `(kind, offset, size, more YAML)`.
fn source(arguments: &[(&str, u32, u32, &str)]) -> String {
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

fn assemble(source: &str) -> Vec<u8> {
    let options = wavesmith_asm::Options {
        path: "k.s".into(),
        line_table: true,
        ..Default::default()
    };
    wavesmith_asm::assemble(source, &options)
        .unwrap_or_else(|errors| panic!("{}", errors.render(false)))
}

fn kernel(agent: &Agent, arguments: &[(&str, u32, u32, &str)]) -> Kernel {
    agent
        .load(&assemble(&source(arguments)))
        .unwrap()
        .kernel("k")
        .unwrap()
}

fn empty_dispatch(agent: &Agent) -> Dispatch {
    kernel(agent, &[]).bind(Grid::new([1], [1]), &[]).unwrap()
}

/// Reads memory that the test keeps alive and that nothing is writing.
fn peek<T: Copy>(address: u64) -> T {
    // SAFETY: as the comment above says.
    unsafe { (address as *const T).read_unaligned() }
}
