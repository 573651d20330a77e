//! The format of a capture, which docs/reference/capture.md describes.

use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, ops::Range};

pub const VERSION: u32 = 1;
/// The most memory that one capture may describe.
pub const MOST_MEMORY_BYTES: u64 = 16 << 30;

pub const EXTENSION: &str = "capture";

pub const MANIFEST: &str = "launch.json";
pub const CODE: &str = "code.hsaco";
pub const ARGUMENTS: &str = "arguments.bin";
/// It is left out if it is all zeros.
pub const GDS: &str = "gds.bin";

/// The archive's comment starts so, and goes on with the version and the manifest's CRC-32.
pub const COMMENT_START: &str = "wavesmith capture ";

/// One launch.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Manifest {
    /// Its symbol.
    pub kernel: String,
    /// Which of the kernel's launches this was, from 1.
    pub launch: u64,
    pub target: String,
    /// One to three sizes each, in work-items.
    pub grid: Vec<u32>,
    pub group: Vec<u32>,
    /// As in the packet.
    pub lds_bytes: u32,
    pub scratch_bytes: u32,
    pub cooperative: bool,
    /// Whether the device let pass the stray accesses that a chip does.
    pub forgiving: bool,
    /// Where the code object was loaded.
    pub code_address: u64,
    /// Why the kernel did not finish. There are no outputs then.
    pub fault: Option<String>,
    pub(crate) memory: Vec<Block>,
    /// Of each other member of the archive.
    pub(crate) crc32: BTreeMap<String, u32>,
}

impl Manifest {
    pub fn memory_bytes(&self) -> u64 {
        let sizes = self.memory.iter().map(|block| block.bytes);
        sizes.fold(0, u64::saturating_add)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BlockKind {
    /// The runtime allocated it.
    Buffer,
    /// The program's own memory, which kernels also find at an alias.
    Registered,
    /// A part of the loaded code object.
    Variables,
}

/// Memory that the kernel can reach.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Block {
    pub address: u64,
    pub bytes: u64,
    pub kind: BlockKind,
    pub writable: bool,
    /// The offsets of the members that hold it before the launch, in rising order. The rest is zeros.
    pub before: Vec<u64>,
    /// The same for what the launch changed. `None` if that is not known.
    pub after: Option<Vec<u64>>,
}

impl Block {
    pub fn addresses(&self) -> Range<u64> {
        self.address..self.address + self.bytes
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Moment {
    Before,
    After,
}

pub fn member_name(moment: Moment, block: usize, offset: u64) -> String {
    let folder = match moment {
        Moment::Before => "before",
        Moment::After => "after",
    };
    format!("{folder}/{block}/{offset}.bin")
}
