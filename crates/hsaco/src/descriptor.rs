//! What a dispatch packet's `kernel_object` points at.

use crate::{Bits, Error, Field, Version};
use wavesmith_isa::{Features, Target};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Layout {
    /// The 64-byte kernel descriptor of versions 3 and later.
    Descriptor,
    /// Version 2's 256-byte `amd_kernel_code_t`.
    KernelCode,
}

impl Layout {
    pub fn of(version: Version) -> Self {
        match version {
            Version::V2 => Self::KernelCode,
            _ => Self::Descriptor,
        }
    }

    pub const fn size(self) -> usize {
        match self {
            Self::Descriptor => 64,
            Self::KernelCode => 256,
        }
    }
}

/// A kernel descriptor of either layout. A field that its layout lacks reads as zero.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct KernelDescriptor {
    layout: Layout,
    bytes: [u8; Layout::KernelCode.size()],
}

impl KernelDescriptor {
    /// A kernel's first instruction must lie at a multiple of this.
    pub const ENTRY_ALIGNMENT: u32 = 256;

    /// The descriptor of a directive block that sets nothing.
    pub fn new(layout: Layout, target: Target) -> Self {
        let [major, minor, stepping] = target.processor.version.map(u64::from);
        let defaults: &[(Field, u64)] = match layout {
            Layout::Descriptor => &[
                (Field::GroupIdX, 1),
                (Field::DenormMode16And64, 3),
                (Field::Dx10Clamp, 1),
                (Field::IeeeMode, 1),
            ],
            Layout::KernelCode => &[
                (Field::VersionMajor, 1),
                (Field::VersionMinor, 2),
                (Field::MachineKind, 1),
                (Field::MachineMajor, major),
                (Field::MachineMinor, minor),
                (Field::MachineStepping, stepping),
                (Field::EntryOffset, 256),
                (Field::KernargAlignment, 4),
                (Field::GroupAlignment, 4),
                (Field::PrivateAlignment, 4),
                (Field::WaveSize, target.wave_lanes.ilog2().into()),
                (Field::CallConvention, u32::MAX.into()),
            ],
        };
        let mut descriptor = Self {
            layout,
            bytes: [0; _],
        };
        let rdna = [
            (Field::Wave32, (target.wave_lanes == 32).into()),
            (Field::WgpMode, 1),
            (Field::MemOrdered, 1),
            (Field::ForwardProgress, 1),
        ];
        for &(field, value) in defaults.iter().chain(&rdna) {
            if field.exists_on(target) {
                descriptor.set(field, value);
            }
        }
        descriptor
    }

    /// `target`, with this kernel's wave size.
    pub fn target(&self, target: Target) -> Target {
        if target.has(Features::VLIW) {
            return target;
        }
        let is_narrow = Field::Wave32.exists_on(target) && self.is_set(Field::Wave32);
        let wave_lanes = if is_narrow { 32 } else { 64 };
        Target {
            wave_lanes,
            ..target
        }
    }

    /// Reads the descriptor at the start of `bytes`, which may run on past its end.
    pub fn parse(layout: Layout, bytes: &[u8]) -> Result<Self, Error> {
        let source = bytes
            .get(..layout.size())
            .ok_or_else(|| Error::damaged("a kernel descriptor is cut short"))?;
        let mut bytes = [0; _];
        bytes[..source.len()].copy_from_slice(source);
        Ok(Self { layout, bytes })
    }

    /// Like [`Self::parse`], for bytes whose code object is not known.
    ///
    /// Where `amd_kernel_code_t` has its machine kind and major version, the newer layout has
    /// the size of the arguments, and they would come to several hundred KiB.
    pub fn parse_either(bytes: &[u8]) -> Result<Self, Error> {
        let layout = match bytes {
            [1, 0, 0, 0, _, 0, 0, 0, 1, 0, 6..=12, 0, ..] => Layout::KernelCode,
            _ => Layout::Descriptor,
        };
        Self::parse(layout, bytes)
    }

    pub fn layout(&self) -> Layout {
        self.layout
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes[..self.layout.size()]
    }

    /// The aligned 64 bits that hold a field, and the field's place in them.
    fn word(&self, bits: Bits) -> (u64, u16) {
        let (words, _) = self.bytes.as_chunks();
        (
            u64::from_le_bytes(words[usize::from(bits.start / 64)]),
            bits.start % 64,
        )
    }

    pub fn get(&self, field: Field) -> u64 {
        field.bits(self.layout).map_or(0, |bits| {
            let (word, shift) = self.word(bits);
            word >> shift & bits.max()
        })
    }

    pub fn is_set(&self, field: Field) -> bool {
        self.get(field) != 0
    }

    /// Keeps as many bits of `value` as the field has.
    pub fn set(&mut self, field: Field, value: u64) {
        if let Some(bits) = field.bits(self.layout) {
            let (word, shift) = self.word(bits);
            let word = word & !(bits.max() << shift) | (value & bits.max()) << shift;
            self.bytes.as_chunks_mut().0[usize::from(bits.start / 64)] = word.to_le_bytes();
        }
    }

    /// From the descriptor to the kernel's first instruction, in bytes.
    pub fn entry_offset(&self) -> i64 {
        self.get(Field::EntryOffset) as i64
    }

    /// LDS bytes per work-group, without what a dispatch adds.
    pub fn group_segment_size(&self) -> u32 {
        self.get(Field::GroupSegmentSize) as u32
    }

    /// Scratch bytes per work-item, without a dynamic stack.
    pub fn private_segment_size(&self) -> u32 {
        self.get(Field::PrivateSegmentSize) as u32
    }

    /// Zero may also mean that the descriptor does not say; the metadata does.
    pub fn kernarg_size(&self) -> u32 {
        u32::try_from(self.get(Field::KernargSize)).unwrap_or(u32::MAX)
    }

    pub fn uses_dynamic_stack(&self) -> bool {
        self.is_set(Field::UsesDynamicStack)
    }
}
