//! The HSA model in safe Rust: agents, memory, signals, user-mode queues and the loader.
//!
//! An [`Agent`] is the way in. It knows no device: each one implements [`Device`], and those that
//! leave their queues to the host get all of that from [`host::HostDevice`].

pub mod abi;
mod agent;
mod arguments;
mod buffer;
mod clock;
mod device;
mod dispatch;
mod error;
mod executable;
mod fault;
mod grid;
pub mod host;
pub mod images;
mod packet;
mod printf;
pub mod process;
mod queue;
mod residency;
mod ring;
mod rows;
mod signal;
mod work_queue;

pub use agent::{Agent, AgentInfo, Profile, host_share_bytes};
pub use arguments::{Argument, ArgumentError};
pub use buffer::Buffer;
pub use bytemuck::Pod;
pub use clock::{BRIEF_SPIN, poll_patiently, spin, timestamp};
pub use device::{
    Device, DeviceExecutable, DeviceMemory, DeviceQueue, DeviceSignal, ErrorCallback, Externals,
    Heap, Placement,
};
pub use dispatch::{Dispatch, DispatchOptions, LaidOut};
pub use error::{Error, PacketError, QueueError};
pub use executable::{Executable, Kernel, Variable};
pub use fault::{Access, Fault, FaultKind, FaultSite, KernelFault, Space};
pub use grid::{Grid, GridError};
pub use packet::{BarrierPacket, BarrierValuePacket, DispatchPacket, Packet, PacketKind};
pub use printf::PrintfBuffer;
pub use queue::{Completion, Queue, QueueKind};
pub use residency::{Chip, Residency};
pub use ring::{AmdQueue, Ring, Slot};
pub use rows::Rows;
pub use signal::{Condition, Signal, SignalOp, Waiting};
pub use work_queue::{Payload, Record, Shape, Ticket, Word, WorkQueue};
