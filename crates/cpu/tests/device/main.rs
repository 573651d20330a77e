//! Kernels in assembly, run on the interpreter and on each instruction set of the JIT.

mod faults;
mod float_mode;
mod global_sync;
mod progress;
mod random_programs;
mod strict;
mod work_queue;

use wavesmith_cpu::{Backend, CpuEngine, Vectors};
use wavesmith_isa::Target;
use wavesmith_runtime::Agent;
use wavesmith_runtime::host::HostDevice;
use wavesmith_testing::{LDS_BYTES, SCRATCH_BYTES, assemble, bind};

fn backends() -> impl Iterator<Item = Backend> {
    [Backend::Interpreter]
        .into_iter()
        .chain(Vectors::available().map(Backend::Jit))
}

fn open(target: Target, backend: Backend, threads: usize) -> Agent {
    let engine = CpuEngine::new(backend, threads);
    Agent::new(HostDevice::new("test", target, threads as u32, engine))
}
