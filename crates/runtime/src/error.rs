use crate::images::ImageError;
use crate::{ArgumentError, FaultKind, GridError, KernelFault, Residency};
use wavesmith_isa::Target;

/// Why a call to the runtime failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("cannot allocate {0} bytes")]
    OutOfMemory(usize),
    #[error("{bytes} bytes at offset {offset} do not fit in a buffer of {len}")]
    OutOfRange {
        offset: usize,
        bytes: usize,
        len: usize,
    },
    #[error("the {bytes} bytes at {address:#x} are not all memory of this process")]
    Unmapped { address: u64, bytes: usize },
    #[error(
        "only memory in the CPU device's own pools can be shared with other processes or mapped at will"
    )]
    NotExportable,
    #[error("a queue's size must be a power of two up to {limit}, not {packets}")]
    QueueSize { packets: u32, limit: u32 },
    #[error("a work queue's capacity must be a power of two up to {limit}, not {jobs}")]
    WorkQueueSize { jobs: u32, limit: u32 },
    #[error("kernel `{0}` ended before it had served its work queue")]
    KernelEnded(String),
    #[error("a barrier waits for at most 5 signals, not {0}")]
    TooManyDependencies(usize),
    #[error(transparent)]
    CodeObject(#[from] wavesmith_hsaco::Error),
    #[error("the code object is built for {built_for}, and the agent runs {agent}")]
    WrongTarget { built_for: Target, agent: Target },
    #[error("the code object is not linked; link it with `ld.lld -shared`")]
    NotLinked,
    #[error("the code object uses `{0}`, which nothing defines")]
    UndefinedSymbol(String),
    #[error("the code object has a relocation that only a linker can apply ({0})")]
    Relocation(String),
    #[error("the code object has no kernel `{name}`; it has {}", list(known))]
    NoSuchKernel { name: String, known: Vec<String> },
    #[error("kernel `{kernel}`: {error}")]
    Arguments {
        kernel: String,
        error: ArgumentError,
    },
    #[error(transparent)]
    Image(#[from] ImageError),
    #[error(transparent)]
    Packet(#[from] PacketError),
    #[error(transparent)]
    Queue(#[from] QueueError),
    /// What the device or the operating system reported.
    #[error("{0}")]
    Device(String),
}

fn list(names: &[String]) -> String {
    const SHOWN: usize = 20;
    match names.len() {
        0 => "none".to_owned(),
        1..=SHOWN => names.join(", "),
        count => format!("{} and {} more", names[..SHOWN].join(", "), count - SHOWN),
    }
}

/// Why a packet cannot run.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PacketError {
    #[error("this agent takes no packets of type {0}")]
    Kind(u8),
    #[error(transparent)]
    Grid(#[from] GridError),
    #[error("{0:#x} is not the descriptor of a loaded kernel")]
    KernelObject(u64),
    #[error("{0:#x} is not a signal")]
    Signal(u64),
    #[error("a work-group needs {bytes} bytes of LDS, and the agent has {limit}")]
    GroupSegment { bytes: u64, limit: u32 },
    #[error("a work-item needs {bytes} bytes of scratch memory, and the agent has {limit}")]
    PrivateSegment { bytes: u64, limit: u32 },
    #[error("all {groups} work-groups must be resident, and {residency}")]
    NotResident { groups: u64, residency: Residency },
}

/// Why a queue has ended.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum QueueError {
    #[error("packet {id} is invalid: {error}")]
    Packet { id: u64, error: PacketError },
    /// A kernel failed, or was stopped.
    #[error(transparent)]
    Kernel(Box<KernelFault>),
    /// The queue was stopped between kernels.
    #[error("the queue was stopped")]
    Stopped,
    /// The device itself failed.
    #[error("{0}")]
    Device(String),
}

impl QueueError {
    /// Whether the queue ended because it was told to.
    pub fn is_stop(&self) -> bool {
        match self {
            Self::Kernel(kernel) => kernel.fault.kind == FaultKind::Stopped,
            other => *other == Self::Stopped,
        }
    }
}
