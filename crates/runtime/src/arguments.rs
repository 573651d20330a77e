//! Lays a kernel's arguments out as its metadata says, hidden ones included.

use crate::{AgentInfo, Buffer, DispatchOptions, Grid};
use bytemuck::Pod;
use smallvec::SmallVec;
use wavesmith_hsaco::{self as hsaco, KernelMetadata, ValueKind};

/// One argument of a kernel. Numbers and `&Buffer` convert into it.
#[derive(Clone, Debug)]
pub enum Argument {
    /// A pointer to a buffer, which the dispatch keeps alive.
    Buffer(Buffer),
    /// A pointer to memory that the caller keeps alive, or null.
    Address(u64),
    /// A number, vector or structure, as its bytes.
    Value(SmallVec<[u8; 16]>),
    /// A pointer to this many bytes of LDS.
    Local(u32),
}

impl Argument {
    pub fn value<T: Pod>(value: T) -> Self {
        Self::Value(bytemuck::bytes_of(&value).into())
    }

    fn size(&self) -> usize {
        match self {
            Self::Buffer(_) | Self::Address(_) => 8,
            Self::Value(bytes) => bytes.len(),
            Self::Local(_) => 4,
        }
    }

    fn suits(&self, parameter: &hsaco::Argument) -> bool {
        match (self, parameter.kind) {
            (Self::Local(_), kind) => {
                kind == ValueKind::DynamicSharedPointer && parameter.size <= 8
            }
            (_, ValueKind::DynamicSharedPointer) | (Self::Value(_), ValueKind::GlobalBuffer) => {
                false
            }
            (_, ValueKind::GlobalBuffer) => matches!(parameter.size, 4 | 8),
            // Some compilers pass pointers by value.
            _ => self.size() == parameter.size as usize,
        }
    }

    fn describe(&self) -> String {
        match self {
            Self::Buffer(_) | Self::Address(_) => "a buffer".to_owned(),
            Self::Value(bytes) => format!("a value of {} bytes", bytes.len()),
            Self::Local(_) => "LDS".to_owned(),
        }
    }
}

impl From<&Buffer> for Argument {
    fn from(buffer: &Buffer) -> Self {
        Self::Buffer(buffer.clone())
    }
}

macro_rules! from_numbers {
    ($($number:ty)*) => {$(
        impl From<$number> for Argument {
            fn from(value: $number) -> Self {
                Self::value(value)
            }
        }
    )*};
}
from_numbers!(u8 i8 u16 i16 u32 i32 u64 i64 f32 f64);

/// How a dispatch disagrees with its kernel's metadata.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ArgumentError {
    #[error("it takes {} ({}), and was given {given}", count(expected.len()), expected.join(", "))]
    Count { expected: Vec<String>, given: usize },
    #[error("argument {} ({name}) is {expected}, and was given {given}", index + 1)]
    Mismatch {
        index: usize,
        name: String,
        expected: String,
        given: String,
    },
    #[error("its arguments take {0} bytes, and the limit is {MAX_KERNARG_BYTES}")]
    TooLarge(usize),
    #[error("argument {} lies outside the chip's 32-bit address space, as all the host's own memory does", .0 + 1)]
    Unreachable(usize),
    #[error("it needs work-groups of {required:?}, not {given:?}")]
    RequiredGroup { required: [u32; 3], given: [u32; 3] },
    #[error("it allows {limit} work-items in a group, not {items}")]
    GroupTooLarge { items: u64, limit: u32 },
}

fn count(arguments: usize) -> String {
    format!(
        "{arguments} argument{}",
        if arguments == 1 { "" } else { "s" }
    )
}

const MAX_KERNARG_BYTES: usize = 16 << 20;

/// A kernarg segment that is being filled in.
pub(crate) struct Kernarg {
    pub bytes: SmallVec<[u8; 512]>,
    /// The LDS in use so far.
    pub group_bytes: u64,
}

impl Kernarg {
    pub fn new(size: usize, group_bytes: u64) -> Result<Self, ArgumentError> {
        let mut kernarg = Self {
            bytes: SmallVec::new(),
            group_bytes,
        };
        kernarg.place(0, size.max(1))?;
        Ok(kernarg)
    }

    pub fn of(bytes: &[u8], group_bytes: u64) -> Result<Self, ArgumentError> {
        let mut kernarg = Self::new(bytes.len(), group_bytes)?;
        kernarg.put(0, bytes.len(), bytes).map(|()| kernarg)
    }

    fn place(&mut self, offset: usize, size: usize) -> Result<&mut [u8], ArgumentError> {
        let end = offset + size;
        if end > MAX_KERNARG_BYTES {
            return Err(ArgumentError::TooLarge(end));
        }
        if end > self.bytes.len() {
            self.bytes.resize(end.next_multiple_of(16), 0);
        }
        Ok(&mut self.bytes[offset..end])
    }

    fn put(&mut self, offset: usize, size: usize, value: &[u8]) -> Result<(), ArgumentError> {
        let shared = size.min(value.len());
        self.place(offset, size)?[..shared].copy_from_slice(&value[..shared]);
        Ok(())
    }

    fn put_argument(
        &mut self,
        offset: usize,
        size: usize,
        argument: &Argument,
        lds_alignment: Option<u32>,
    ) -> Result<(), ArgumentError> {
        let address = match argument {
            Argument::Value(bytes) => return self.put(offset, size, bytes),
            Argument::Buffer(buffer) => buffer.address(),
            Argument::Address(address) => *address,
            Argument::Local(bytes) => {
                let start = self
                    .group_bytes
                    .next_multiple_of(lds_alignment.unwrap_or(16).max(1).into());
                self.group_bytes = start + u64::from(*bytes);
                start
            }
        };
        self.put(offset, size, &address.to_le_bytes())
    }

    /// For a kernel without metadata: each argument at the next multiple of its size, as in C.
    pub fn put_in_order(&mut self, arguments: &[Argument]) -> Result<(), ArgumentError> {
        let mut end = 0usize;
        for argument in arguments {
            let offset = end.next_multiple_of(argument.size().next_power_of_two().min(16));
            self.put_argument(offset, argument.size(), argument, None)?;
            end = offset + argument.size();
        }
        Ok(())
    }

    /// For a VLIW chip, as Mesa does: the grid, the arguments, then the dimensions and the global
    /// offset. Pointers have 32 bits, and so must lie in the 4 GiB around `code`.
    pub fn put_as_mesa(
        &mut self,
        metadata: Option<&KernelMetadata>,
        arguments: &[Argument],
        grid: &Grid,
        options: &DispatchOptions,
        code: u64,
    ) -> Result<(), ArgumentError> {
        const FIRST: usize = wavesmith_vliw::abi::FIRST_ARGUMENT as usize;
        let mut end = 0usize;
        for (index, argument) in arguments.iter().enumerate() {
            let (size, address) = match argument {
                Argument::Buffer(buffer) => (4, buffer.address()),
                Argument::Address(address) => (4, *address),
                other => (other.size(), 0),
            };
            if address != 0 && address >> 32 != code >> 32 {
                return Err(ArgumentError::Unreachable(index));
            }
            if metadata.is_none() {
                // A vector of three takes the room of four.
                let room = size.next_power_of_two();
                end = end.next_multiple_of(room) + room;
                self.put_argument(FIRST + end - room, size, argument, None)?;
            }
        }
        if let Some(metadata) = metadata {
            self.put_explicit(metadata, arguments)?;
            end = (metadata.kernarg_size as usize).saturating_sub(FIRST);
        }
        let [x, y, z] = options.global_offset.map(|offset| offset as u32);
        let head = [grid.group_counts(), grid.size, grid.group];
        self.put(0, FIRST, bytemuck::bytes_of(&head))?;
        let tail = [grid.dimensions.into(), x, y, z];
        self.put(
            FIRST + end.next_multiple_of(4),
            16,
            bytemuck::bytes_of(&tail),
        )
    }

    pub fn put_explicit(
        &mut self,
        metadata: &KernelMetadata,
        arguments: &[Argument],
    ) -> Result<(), ArgumentError> {
        if metadata.explicit_arguments().count() != arguments.len() {
            let expected = metadata.explicit_arguments().map(label).collect();
            return Err(ArgumentError::Count {
                expected,
                given: arguments.len(),
            });
        }
        for (index, (parameter, argument)) in
            metadata.explicit_arguments().zip(arguments).enumerate()
        {
            if !argument.suits(parameter) {
                return Err(ArgumentError::Mismatch {
                    index,
                    name: label(parameter),
                    expected: describe(parameter),
                    given: argument.describe(),
                });
            }
            self.put_argument(
                parameter.offset as usize,
                parameter.size as usize,
                argument,
                parameter.pointee_alignment,
            )?;
        }
        Ok(())
    }

    pub fn put_hidden(
        &mut self,
        metadata: &KernelMetadata,
        grid: &Grid,
        options: &DispatchOptions,
        agent: &AgentInfo,
    ) -> Result<(), ArgumentError> {
        use ValueKind::*;
        let whole_groups = |axis: usize| u64::from(grid.size[axis] / grid.group[axis]);
        let remainder = |axis: usize| u64::from(grid.size[axis] % grid.group[axis]);

        for parameter in &metadata.arguments {
            let value = match parameter.kind {
                HiddenGlobalOffsetX => options.global_offset[0],
                HiddenGlobalOffsetY => options.global_offset[1],
                HiddenGlobalOffsetZ => options.global_offset[2],
                HiddenBlockCountX => whole_groups(0),
                HiddenBlockCountY => whole_groups(1),
                HiddenBlockCountZ => whole_groups(2),
                HiddenGroupSizeX => grid.group[0].into(),
                HiddenGroupSizeY => grid.group[1].into(),
                HiddenGroupSizeZ => grid.group[2].into(),
                HiddenRemainderX => remainder(0),
                HiddenRemainderY => remainder(1),
                HiddenRemainderZ => remainder(2),
                HiddenGridDims => grid.dimensions.into(),
                HiddenDynamicLdsSize => self
                    .group_bytes
                    .saturating_sub(metadata.group_segment_size.into()),
                // The queue's address is known on submission. The other services are absent.
                kind if kind.is_hidden() => agents_own(kind, options, agent).unwrap_or(0),
                _ => continue,
            };
            self.put_number(parameter, value)?;
        }
        Ok(())
    }

    pub fn put_agents_own<'a>(
        &mut self,
        mut parameters: impl Iterator<Item = &'a hsaco::Argument>,
        options: &DispatchOptions,
        agent: &AgentInfo,
    ) -> Result<(), ArgumentError> {
        parameters.try_for_each(
            |parameter| match agents_own(parameter.kind, options, agent) {
                Some(value) => self.put_number(parameter, value),
                None => Ok(()),
            },
        )
    }

    fn put_number(&mut self, parameter: &hsaco::Argument, value: u64) -> Result<(), ArgumentError> {
        let (offset, size) = (parameter.offset as usize, parameter.size as usize);
        self.put(offset, size, &value.to_le_bytes())
    }
}

/// The value of a hidden argument that differs from one agent to the next.
fn agents_own(kind: ValueKind, options: &DispatchOptions, agent: &AgentInfo) -> Option<u64> {
    match kind {
        ValueKind::HiddenPrintfBuffer => Some(options.printf.as_ref()?.buffer.address()),
        ValueKind::HiddenPrivateBase => Some(agent.private_aperture >> 32),
        ValueKind::HiddenSharedBase => Some(agent.shared_aperture >> 32),
        _ => None,
    }
}

/// What the metadata says of an argument: `float* out`, or else its kind.
fn label(parameter: &hsaco::Argument) -> String {
    match (&parameter.type_name, &parameter.name) {
        (Some(type_name), Some(name)) => format!("{type_name} {name}"),
        (Some(text), None) | (None, Some(text)) => text.clone(),
        (None, None) => parameter.kind.name().to_owned(),
    }
}

fn describe(parameter: &hsaco::Argument) -> String {
    match parameter.kind {
        ValueKind::GlobalBuffer => "a buffer".to_owned(),
        ValueKind::DynamicSharedPointer => "LDS".to_owned(),
        ValueKind::Image => "an image".to_owned(),
        ValueKind::Sampler => "a sampler".to_owned(),
        _ => format!("a value of {} bytes", parameter.size),
    }
}
