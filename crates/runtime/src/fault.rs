//! Why a kernel ended early.

use std::fmt;
use wavesmith_hsaco::{Frame, SourceLine};

/// What an engine knows about a kernel that it could not finish.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub kind: FaultKind,
    pub instruction: Option<FaultSite>,
    /// The work-group's id.
    pub group: Option<[u32; 3]>,
    /// The work-item's id within its group.
    pub item: Option<[u32; 3]>,
}

/// The instruction at which a kernel ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FaultSite {
    /// Its address in memory.
    pub address: u64,
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FaultKind {
    /// `address` is an offset in the spaces other than the global one.
    #[error("invalid {access} of {size} bytes at {space} address {address:#x}")]
    Memory {
        address: u64,
        size: u32,
        access: Access,
        space: Space,
    },
    /// Not an instruction of the target, or one with operands that it forbids; with the cause.
    #[error("illegal instruction: {0}")]
    IllegalInstruction(String),
    /// A valid instruction that the device cannot run; with the cause.
    #[error("unsupported instruction: {0}")]
    UnsupportedInstruction(String),
    /// Found only in strict mode; with the access, and the wait that is needed.
    #[error("missing wait: {0}")]
    MissingWait(String),
    /// `s_trap`, with its operand.
    #[error("trap {0}")]
    Trap(u32),
    /// The queue was stopped.
    #[error("stopped")]
    Stopped,
    #[error("deadlock: {0}")]
    Deadlock(String),
    #[error("out of resources: {0}")]
    OutOfResources(String),
    /// What only one kind of device can report, in its own words.
    #[error("{0}")]
    Device(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
    /// The fetch of an instruction.
    Execute,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Global,
    Lds,
    Gds,
    Scratch,
}

impl From<FaultKind> for Fault {
    fn from(kind: FaultKind) -> Self {
        Self {
            kind,
            instruction: None,
            group: None,
            item: None,
        }
    }
}

impl fmt::Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::Execute => "instruction fetch",
        })
    }
}

impl fmt::Display for Space {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Global => "global",
            Self::Lds => "LDS",
            Self::Gds => "GDS",
            Self::Scratch => "scratch",
        })
    }
}

/// A fault, in the terms of the user's program.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KernelFault {
    pub kernel: String,
    pub fault: Fault,
    /// The instruction's address in its code object, as a disassembly shows it.
    pub object_address: Option<u64>,
    /// Known where the code object has a line table.
    pub source: Option<SourceLine>,
    /// The instruction's function, then those that it was inlined into.
    pub stack: Vec<Frame>,
    /// Whether a bad address lies in a buffer that has been freed. Only the checker knows.
    pub is_use_after_free: bool,
    /// Where a bad address lies, relative to the nearest memory that the kernel may use.
    pub nearest: Option<String>,
}

impl fmt::Display for KernelFault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "kernel `{}`: {}", self.kernel, self.fault.kind)?;
        if let Some(nearest) = &self.nearest {
            write!(f, "\n  address:     {nearest}")?;
        }
        if let Some(site) = &self.fault.instruction {
            let address = self.object_address.unwrap_or(site.address);
            write!(f, "\n  instruction: {} (at {address:#x})", site.text)?;
        }
        if let Some(source) = &self.source {
            write!(f, "\n  source:      {source}")?;
        }
        if let (None, Some(near)) = (&self.source, self.stack.first()) {
            write!(f, "\n  source:      near {}", near.source)?;
        }
        for caller in self.stack.iter().skip(1) {
            write!(f, "\n  inlined in:  {caller}")?;
        }
        match (self.fault.item, self.fault.group) {
            (Some(item), Some(group)) => {
                write!(f, "\n  work-item:   {item:?} of work-group {group:?}")
            }
            (None, Some(group)) => write!(f, "\n  work-group:  {group:?}"),
            (_, None) => Ok(()),
        }
    }
}

impl std::error::Error for KernelFault {}
