//! AMD GPU code objects: ELF files, kernel descriptors, metadata, the kernel ABI, line tables
//! and offload bundles.

mod abi;
pub mod bundle;
mod calls;
mod contradiction;
mod descriptor;
mod elf;
mod error;
mod fields;
mod lines;
pub mod metadata;
pub mod names;
mod read;
pub mod setting;
mod version;
mod vliw;
pub mod write;

pub use abi::{InitialSgpr, KernelAbi, ReservedSgprs, SgprValue};
pub use calls::{Calls, Frame};
pub use contradiction::{Contradiction, MAX_GROUP_SIZE};
pub use descriptor::{KernelDescriptor, Layout};
pub use elf::{
    Binding, FileKind, Note, Relocation, RelocationKind, Section, SectionFlags, SectionKind,
    Segment, Symbol, SymbolKind, SymbolPlace, Visibility,
};
pub use error::Error;
pub use fields::{Bits, Field};
pub use lines::{Lines, SourceLine};
pub use metadata::{Argument, Document, KernelMetadata, Metadata, ValueKind};
pub use read::{CodeObject, Kernel, MAX_IMAGE_BYTES, is_elf};
pub use version::Version;
