//! Writes a [`Module`] as a linked code object, or as a relocatable one, and adds to a linked one.

mod amend;
mod file;
mod hash;
mod layout;
mod lines;
mod link;
mod relocatable;

pub use amend::Amendment;
pub use lines::{LineRow, LineTable};

use crate::{Document, Note, Relocation, SectionFlags, SectionKind, Symbol, Version};
use wavesmith_isa::Target;

/// Each may bring two more in a relocatable object, and ELF counts them in 16 bits.
pub const MAX_SECTIONS: usize = 20_000;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum WriteError {
    #[error("`{0}` is not defined")]
    Undefined(String),
    #[error("a reference to `{0}` does not fit its field wherever the object is loaded")]
    Unreachable(String),
    #[error("the object has more than {MAX_SECTIONS} sections")]
    TooManySections,
    #[error("the object's sections lie too far apart")]
    TooLarge,
}

/// A section before it has an address.
#[derive(Clone, Debug)]
pub struct InputSection {
    pub name: String,
    pub kind: SectionKind,
    pub flags: SectionFlags,
    pub alignment: u64,
    pub data: Vec<u8>,
    /// The size of a [`SectionKind::Zeros`] section, which has no data.
    pub zeros: u64,
    pub relocations: Vec<Relocation>,
    /// The symbol that names its COMDAT group.
    pub group: Option<usize>,
    /// Sections that give an address keep their distances from each other, as far as their sizes
    /// allow. So a disassembled object links to the same code.
    pub address: Option<u64>,
}

impl InputSection {
    pub fn new(name: impl Into<String>, kind: SectionKind, flags: SectionFlags) -> Self {
        Self {
            name: name.into(),
            kind,
            flags,
            alignment: 1,
            data: Vec::new(),
            zeros: 0,
            relocations: Vec::new(),
            group: None,
            address: None,
        }
    }

    pub fn size(&self) -> u64 {
        self.data.len() as u64 + self.zeros
    }
}

/// One translation unit. Symbols and relocations refer to `sections` and `symbols` by index.
#[derive(Clone, Debug)]
pub struct Module<'a> {
    pub version: Version,
    pub target: Target,
    pub sections: Vec<InputSection>,
    pub symbols: Vec<Symbol<'a>>,
    pub metadata: Vec<Document>,
}

impl Module<'_> {
    /// The contents of `.note`.
    fn notes(&self) -> Vec<u8> {
        let mut notes = Vec::new();
        let mut add = |id, data: &[u8]| push_note(&mut notes, id, data);
        if self.version == Version::V2 {
            add(Note::VERSION_V2, &words([2, 1]));
            let name_sizes = [4, 0, 7, 0];
            let isa = words(Version::isa_of_target(self.target));
            add(
                Note::ISA_V2,
                &[&name_sizes, &*isa, b"AMD\0AMDGPU\0"].concat(),
            );
        }
        push_metadata(&mut notes, self.version, &self.metadata);
        notes
    }
}

fn push_note(notes: &mut Vec<u8>, (owner, kind): (&[u8], u32), data: &[u8]) {
    notes.extend(words([owner.len() as u32 + 1, data.len() as u32, kind]));
    for part in [&[owner, b"\0"].concat(), data] {
        notes.extend(part);
        notes.resize(notes.len().next_multiple_of(4), 0);
    }
}

fn push_metadata(notes: &mut Vec<u8>, version: Version, documents: &[Document]) {
    for document in documents {
        match version {
            Version::V2 => push_note(notes, Note::METADATA_V2, document.to_yaml().as_bytes()),
            _ => push_note(notes, Note::METADATA, &document.to_message_pack()),
        }
    }
}

fn words(values: impl IntoIterator<Item = u32>) -> Vec<u8> {
    values.into_iter().flat_map(u32::to_le_bytes).collect()
}
