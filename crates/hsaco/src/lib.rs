//! AMD GPU code objects: ELF files, kernel descriptors, metadata and the kernel ABI.

mod abi;
mod descriptor;
mod elf;
mod error;
mod fields;
pub mod metadata;
mod read;
mod version;

pub use abi::{InitialSgpr, KernelAbi, ReservedSgprs, SgprValue};
pub use descriptor::{KernelDescriptor, Layout};
pub use elf::{
    Binding, FileKind, Note, Relocation, RelocationKind, Section, SectionFlags, SectionKind,
    Segment, Symbol, SymbolKind, SymbolPlace, Visibility,
};
pub use error::Error;
pub use fields::{Bits, Field};
pub use metadata::{Argument, Document, KernelMetadata, Metadata, ValueKind};
pub use read::{CodeObject, Kernel, MAX_IMAGE_BYTES, is_elf};
pub use version::Version;
