//! OpenCL 1.2, and shared virtual memory from 2.0, on the runtime's AQL queues.
//!
//! This crate holds the objects and the specification's rules. `capi` turns C's pointers into
//! calls to it.

mod context;
mod device;
mod event;
pub mod handle;
mod image;
mod image_format;
mod info;
mod kernel;
mod memory;
mod options;
mod pipeline;
mod platform;
mod program;
mod progress;
mod queue;
mod sampler;
mod transfer;

pub use context::{Context, Notify};
pub use device::Device;
pub use event::Event;
pub use image::{ImageRequest, Region};
pub use info::Info;
pub use kernel::{Kernel, Range};
pub use memory::Memory;
pub use platform::Platform;
pub use program::Program;
pub use queue::{Command, Queue};
pub use sampler::Sampler;
pub use transfer::{HostPointer, Side, Storage};

use opencl_sys::cl_int;

/// One of the specification's error codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Error(pub cl_int);

pub type Result<T = ()> = std::result::Result<T, Error>;

/// Fails with `code` unless the condition holds.
pub fn require(condition: bool, code: cl_int) -> Result {
    if condition { Ok(()) } else { Err(Error(code)) }
}
