//! The parts of a code object's ELF file, as the reader gives them and the writer takes them.

use object::elf;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    /// Linked (`ET_DYN`): what a runtime loads.
    Loadable,
    /// `ET_REL`: input for a linker. Every section starts at address 0.
    Relocatable,
}

/// A `PT_LOAD` range. Memory past the end of `data` is zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Segment<'a> {
    pub address: u64,
    pub size: u64,
    pub alignment: u64,
    pub data: &'a [u8],
    pub writable: bool,
    pub executable: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SectionKind {
    /// `@progbits`
    Bytes,
    /// `@nobits`
    Zeros,
    /// `@note`
    Notes,
    /// `@init_array`
    InitArray,
    /// `@fini_array`
    FiniArray,
    /// What the linker makes: symbol, string, hash and relocation tables, and the like.
    Table(u32),
}

impl SectionKind {
    pub(crate) fn to_elf(self) -> elf::SectionType {
        match self {
            Self::Bytes => elf::SHT_PROGBITS,
            Self::Zeros => elf::SHT_NOBITS,
            Self::Notes => elf::SHT_NOTE,
            Self::InitArray => elf::SHT_INIT_ARRAY,
            Self::FiniArray => elf::SHT_FINI_ARRAY,
            Self::Table(kind) => elf::SectionType(kind),
        }
    }

    pub(crate) fn from_elf(kind: elf::SectionType) -> Self {
        match kind {
            elf::SHT_PROGBITS => Self::Bytes,
            elf::SHT_NOBITS => Self::Zeros,
            elf::SHT_NOTE => Self::Notes,
            elf::SHT_INIT_ARRAY => Self::InitArray,
            elf::SHT_FINI_ARRAY => Self::FiniArray,
            other => Self::Table(other.0),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct SectionFlags {
    pub allocated: bool,
    pub writable: bool,
    pub executable: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Section<'a> {
    pub name: &'a str,
    pub kind: SectionKind,
    pub flags: SectionFlags,
    pub address: u64,
    pub size: u64,
    pub alignment: u64,
    /// Empty for [`SectionKind::Zeros`].
    pub data: &'a [u8],
    /// What a linker must still patch in this section. Only relocatable objects have any.
    pub relocations: Vec<Relocation>,
}

impl Section<'_> {
    /// Whether it is code or data that is loaded, and none of the tables that a linker makes.
    pub fn is_contents(&self) -> bool {
        self.flags.allocated
            && !matches!(self.kind, SectionKind::Table(_) | SectionKind::Notes)
            && self.name != ".relro_padding"
    }

    pub fn holds(&self, address: u64) -> bool {
        address.wrapping_sub(self.address) < self.size
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SymbolKind {
    #[default]
    Untyped,
    Object,
    Function,
    Section,
    File,
    /// `STT_AMDGPU_HSA_KERNEL`: an `amd_kernel_code_t` followed by its code, in version 2.
    Kernel,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Binding {
    #[default]
    Local,
    Global,
    Weak,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Visibility {
    #[default]
    Default = 0,
    Internal = 1,
    Hidden = 2,
    Protected = 3,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SymbolPlace {
    Undefined,
    Absolute,
    /// An index into the object's sections.
    Section(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Symbol<'a> {
    pub name: &'a str,
    /// The address; in a relocatable object, the offset into the section.
    pub value: u64,
    pub size: u64,
    pub kind: SymbolKind,
    pub binding: Binding,
    pub visibility: Visibility,
    pub place: SymbolPlace,
}

impl Symbol<'_> {
    /// The nameless symbol at the start of a section.
    pub fn of_section(section: usize) -> Self {
        Self {
            name: "",
            value: 0,
            size: 0,
            kind: SymbolKind::Section,
            binding: Binding::Local,
            visibility: Visibility::Default,
            place: SymbolPlace::Section(section),
        }
    }
}

/// `R_AMDGPU_*`. S is the symbol, A the addend, P the place, G the symbol's slot in the global
/// offset table, and B the address at which the object is loaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RelocationKind {
    /// The low half of S + A.
    Abs32Lo = 1,
    /// The high half of S + A.
    Abs32Hi = 2,
    /// S + A
    Abs64 = 3,
    /// S + A - P
    Rel32 = 4,
    /// S + A - P
    Rel64 = 5,
    /// S + A
    Abs32 = 6,
    /// G + A - P
    GotPcRel = 7,
    GotPcRel32Lo = 8,
    GotPcRel32Hi = 9,
    Rel32Lo = 10,
    Rel32Hi = 11,
    /// B + A
    Relative64 = 13,
    /// A branch's distance: (S + A - P - 4) / 4
    Rel16 = 14,
}

impl RelocationKind {
    const ALL: [Self; 13] = [
        Self::Abs32Lo,
        Self::Abs32Hi,
        Self::Abs64,
        Self::Rel32,
        Self::Rel64,
        Self::Abs32,
        Self::GotPcRel,
        Self::GotPcRel32Lo,
        Self::GotPcRel32Hi,
        Self::Rel32Lo,
        Self::Rel32Hi,
        Self::Relative64,
        Self::Rel16,
    ];

    pub(crate) fn from_elf(number: u32) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| *kind as u32 == number)
    }

    /// How many bytes it patches.
    pub fn width(self) -> usize {
        match self {
            Self::Rel16 => 2,
            Self::Abs64 | Self::Rel64 | Self::Relative64 => 8,
            _ => 4,
        }
    }

    pub fn uses_offset_table(self) -> bool {
        matches!(
            self,
            Self::GotPcRel | Self::GotPcRel32Lo | Self::GotPcRel32Hi
        )
    }

    /// Whether its value is the same wherever the object is loaded.
    pub fn is_relative(self) -> bool {
        use RelocationKind::*;
        matches!(self, Rel16 | Rel32 | Rel64 | Rel32Lo | Rel32Hi) || self.uses_offset_table()
    }

    /// Writes the part of `value` that this kind keeps to the start of `place`.
    pub fn store(self, value: u64, place: &mut [u8]) {
        let value = match self {
            Self::Abs32Hi | Self::Rel32Hi | Self::GotPcRel32Hi => value >> 32,
            _ => value,
        };
        place[..self.width()].copy_from_slice(&value.to_le_bytes()[..self.width()]);
    }

    /// What follows a symbol in source text to ask for this kind.
    pub fn suffix(self) -> Option<&'static str> {
        Some(match self {
            Self::Abs32Lo => "@abs32@lo",
            Self::Abs32Hi => "@abs32@hi",
            Self::Abs64 => "@abs64",
            Self::Rel64 => "@rel64",
            Self::GotPcRel => "@gotpcrel",
            Self::GotPcRel32Lo => "@gotpcrel32@lo",
            Self::GotPcRel32Hi => "@gotpcrel32@hi",
            Self::Rel32Lo => "@rel32@lo",
            Self::Rel32Hi => "@rel32@hi",
            Self::Rel32 | Self::Abs32 | Self::Relative64 | Self::Rel16 => return None,
        })
    }

    pub fn from_suffix(suffix: &[u8]) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| {
            kind.suffix()
                .is_some_and(|name| name.as_bytes().eq_ignore_ascii_case(suffix))
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Relocation {
    /// The address to patch; in a relocatable object, the offset into the section.
    pub offset: u64,
    pub kind: RelocationKind,
    /// An index into the object's symbols.
    pub symbol: Option<usize>,
    pub addend: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Note<'a> {
    pub owner: &'a [u8],
    pub kind: u32,
    pub data: &'a [u8],
}

impl Note<'_> {
    /// Owner and kind of version 2's major and minor version.
    pub const VERSION_V2: (&'static [u8], u32) = (b"AMD", 1);
    /// Owner and kind of version 2's ISA version.
    pub const ISA_V2: (&'static [u8], u32) = (b"AMD", 3);
    /// Owner and kind of version 2's YAML metadata.
    pub const METADATA_V2: (&'static [u8], u32) = (b"AMD", 10);
    /// Owner and kind of version 2's target name.
    pub const ISA_NAME_V2: (&'static [u8], u32) = (b"AMD", 11);
    /// Owner and kind of the MessagePack metadata.
    pub const METADATA: (&'static [u8], u32) = (b"AMDGPU", 32);
}

pub(crate) const STT_AMDGPU_HSA_KERNEL: elf::SymbolType = elf::SymbolType(10);
pub(crate) const ELFOSABI_AMDGPU_HSA: elf::OsAbi = elf::OsAbi(64);
