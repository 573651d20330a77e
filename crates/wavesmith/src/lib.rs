//! Write AMD GPU machine code, see exactly what you get, and run it anywhere.

pub use wavesmith_capture as capture;
pub use wavesmith_compile as compile;
pub use wavesmith_devices::{DeviceKind, DeviceOptions, open};
pub use wavesmith_hsaco as hsaco;
pub use wavesmith_hsail as hsail;
pub use wavesmith_isa::{self as isa, Target};
pub use wavesmith_patch as patch;
pub use wavesmith_runtime::{
    self as runtime, Agent, Argument, Buffer, Completion, Condition, Dispatch, Executable, Grid,
    Kernel, Queue, Signal, Ticket, Waiting, Word, WorkQueue,
};
pub use wavesmith_timing as timing;
pub use wavesmith_vliw as vliw;

/// Assembly text and the kernel language to code objects, and back.
pub mod asm {
    pub use wavesmith_disasm as disasm;
    pub use wavesmith_language::*;
}

/// The tools that show what a kernel does.
pub mod inspect {
    pub use wavesmith_analyze as analyze;
    pub use wavesmith_check as check;
    pub use wavesmith_debug as debug;
    pub use wavesmith_inspect::{Program, Site};
    pub use wavesmith_lsp as lsp;
}
