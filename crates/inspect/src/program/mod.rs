//! A code object, as functions whose instructions have source lines.

mod routine;
mod sources;
mod usage;

pub use routine::Routine;
pub use sources::{Sources, text_of};
pub use usage::Usage;

use rustc_hash::FxHashMap;
use std::fmt;
use wavesmith_hsaco::{
    CodeObject, Error, FileKind, Frame, Kernel, KernelMetadata, Lines, Metadata, SourceLine,
    SymbolKind, SymbolPlace,
};
use wavesmith_isa::{Instruction, Target};

pub struct Program<'a> {
    pub object: CodeObject<'a>,
    pub metadata: Metadata,
    pub lines: Lines,
    /// In the order of their addresses.
    pub extents: Vec<Extent<'a>>,
}

/// The code of a kernel or a function.
#[derive(Clone, Copy)]
pub struct Extent<'a> {
    pub name: &'a str,
    pub address: u64,
    pub code: &'a [u8],
    pub target: Target,
    /// An index into the object's kernels.
    pub kernel: Option<usize>,
}

/// An instruction, as a message names it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Site {
    /// In the code object.
    pub address: u64,
    pub text: String,
    pub source: Option<SourceLine>,
    /// Its function, then those that it was inlined into. That is slow to find, so it starts empty.
    pub stack: Vec<Frame>,
}

impl Site {
    pub fn unknown(address: u64) -> Self {
        Self {
            address,
            text: "?".into(),
            source: None,
            stack: Vec::new(),
        }
    }

    /// Takes the stack at its address, unless that is of another line, and so of another code object.
    pub fn set_stack(&mut self, stack: Vec<Frame>) {
        let is_own = |source: &SourceLine| {
            stack
                .first()
                .is_some_and(|it| it.source.line == source.line)
        };
        if self.source.as_ref().is_none_or(is_own) {
            self.stack = stack;
        }
    }
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { text, address, .. } = self;
        match (&self.source, self.stack.first()) {
            (Some(source), _) => write!(f, "{text} ({source}, at {address:#x})"),
            (None, Some(near)) => write!(f, "{text} (near {}, at {address:#x})", near.source),
            (None, None) => write!(f, "{text} (at {address:#x})"),
        }
    }
}

impl<'a> Program<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Error> {
        let object = CodeObject::parse(bytes)?;
        Ok(Self {
            metadata: object.metadata()?,
            lines: object.lines(),
            extents: extents(&object),
            object,
        })
    }

    pub fn kernel(&self, extent: &Extent) -> Option<(&Kernel<'a>, Option<&KernelMetadata>)> {
        let kernel = &self.object.kernels[extent.kernel?];
        Some((kernel, self.metadata.kernel(kernel.name)))
    }

    /// The kernel of this name, or all of them.
    pub fn kernels(&self, name: Option<&str>) -> impl Iterator<Item = &Extent<'a>> {
        let chosen = name.map(|name| self.object.kernel(name).map(|kernel| kernel.name));
        (self.extents.iter()).filter(move |extent| {
            extent.kernel.is_some() && chosen.is_none_or(|name| name == Some(extent.name))
        })
    }

    pub fn extent_at(&self, address: u64) -> Option<&Extent<'a>> {
        let after = (self.extents).partition_point(|extent| extent.address <= address);
        (self.extents[..after].last()).filter(|extent| extent.holds(address))
    }

    pub fn site(&self, address: u64) -> Site {
        Site {
            address,
            text: (self.extent_at(address)).map_or("?".into(), |extent| extent.text(address)),
            source: self.lines.source_line(address),
            stack: Vec::new(),
        }
    }
}

impl Extent<'_> {
    pub fn holds(&self, address: u64) -> bool {
        address.wrapping_sub(self.address) < self.code.len() as u64
    }

    /// With its length.
    pub fn instruction(&self, address: u64) -> Option<(Instruction, usize)> {
        let code = self
            .code
            .get(address.wrapping_sub(self.address) as usize..)?;
        wavesmith_isa::decode(self.target, code).ok()
    }

    pub fn text(&self, address: u64) -> String {
        let Some((instruction, length)) = self.instruction(address) else {
            return "(no instruction)".into();
        };
        let text = wavesmith_isa::print(self.target, &instruction);
        let text = text.unwrap_or_else(|_| instruction.op.name().to_string());
        match (instruction.branch_offset(), text.rsplit_once(' ')) {
            (Some(distance), Some((start, _))) => {
                let destination = (address + length as u64).wrapping_add_signed(distance.into());
                format!("{start} {destination:#x}")
            }
            _ => text,
        }
    }
}

/// A function without a size ends where the next one starts.
fn extents<'a>(object: &CodeObject<'a>) -> Vec<Extent<'a>> {
    let section_of = |place| match place {
        SymbolPlace::Section(index) if object.sections[index].flags.executable => Some(index),
        _ => None,
    };
    // Each is a section and an address, where the symbol starts and ends, a name and a kernel.
    let mut starts = Vec::new();
    let mut by_name = FxHashMap::default();
    for symbol in &object.symbols {
        let Some(section) = section_of(symbol.place) else {
            continue;
        };
        let end = (symbol.size > 0).then(|| symbol.value.saturating_add(symbol.size));
        by_name.insert(symbol.name, (section, symbol.value, end));
        if symbol.kind == SymbolKind::Function {
            starts.push((
                (section, symbol.value),
                symbol.value,
                end,
                symbol.name,
                None,
            ));
        }
    }
    for (index, kernel) in object.kernels.iter().enumerate() {
        let entry = kernel.entry_address;
        let holder = object.sections.iter().position(|section| {
            section.flags.executable && entry.wrapping_sub(section.address) < section.size
        });
        let named = by_name.get(kernel.name).copied();
        let named =
            named.filter(|named| object.kind == FileKind::Relocatable || Some(named.0) == holder);
        if let Some((section, first, end)) = named.or(holder.map(|section| (section, entry, None)))
        {
            starts.push((
                (section, entry),
                first.min(entry),
                end,
                kernel.name,
                Some(index),
            ));
        }
    }
    starts.sort_by_key(|start| (start.0, start.4.is_none()));
    starts.dedup_by(|later, earlier| later.0 == earlier.0 && later.4.is_none());
    let mut extents = Vec::new();
    for (at, &((index, address), _, end, name, kernel)) in starts.iter().enumerate() {
        let section = &object.sections[index];
        let next = starts[at..].iter().find(|next| next.0 > (index, address));
        let next = next.filter(|next| next.0.0 == index).map(|next| next.1);
        let end = end
            .filter(|&end| end > address)
            .or(next)
            .unwrap_or(u64::MAX);
        let [first, last] = [address, end].map(|address| {
            (address.saturating_sub(section.address)).min(section.data.len() as u64) as usize
        });
        extents.push(Extent {
            name,
            address,
            code: section.data.get(first..last).unwrap_or_default(),
            target: kernel.map_or(object.target, |kernel: usize| {
                object.kernels[kernel].descriptor.target(object.target)
            }),
            kernel,
        });
    }
    extents.sort_by_key(|extent| extent.address);
    extents
}
