//! The loader: copies a code object's segments into memory and applies its relocations.

use super::{
    ProcessHeap,
    raw_memory::RawMemory,
    regions::{Owner, Region},
    space::{AddressSpace, Mapping},
};
use crate::{DeviceExecutable, Error, Externals, Placement};
use std::{
    any::Any,
    collections::HashMap,
    ops::Range,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicU64, Ordering},
    },
};
use wavesmith_hsaco::{
    Binding, CodeObject, KernelDescriptor, Relocation, RelocationKind, SymbolPlace,
};
use wavesmith_isa::Target;

/// Segments keep their alignment up to this.
const PAGE: u64 = 4096;

/// A code object in memory.
pub struct Image {
    id: u64,
    /// What the code object is built for.
    pub(super) target: Target,
    base: u64,
    /// Where the host reads the code: at `base`, or in a copy if that is the device's own memory.
    host_base: u64,
    _blocks: (RawMemory, Option<RawMemory>),
    /// The segments that are executable, and that nothing can write to.
    code: Vec<Range<u64>>,
    /// By the address of their descriptors.
    kernels: HashMap<u64, ImageKernel>,
    file: Box<[u8]>,
    cache: OnceLock<Box<dyn Any + Send + Sync>>,
}

pub(super) struct ImageKernel {
    pub name: String,
    pub descriptor: KernelDescriptor,
    pub entry: u64,
}

impl Image {
    /// No other load in this process has it, even at the same address.
    pub fn id(&self) -> u64 {
        self.id
    }

    /// What to add to an address in the code object to get its address in memory.
    pub fn base(&self) -> u64 {
        self.base
    }

    /// The machine code from `address` to the end of its segment. It never changes.
    pub fn code_at(&self, address: u64) -> Option<&[u8]> {
        let segment = self
            .code
            .iter()
            .find(|segment| segment.contains(&address))?;
        let start = (address - self.base + self.host_base) as *const u8;
        // SAFETY: the segment lies in a shared block, and no writable region overlaps it.
        Some(unsafe { std::slice::from_raw_parts(start, (segment.end - address) as usize) })
    }

    /// The code object that was loaded.
    pub fn file(&self) -> &[u8] {
        &self.file
    }

    /// The engine's own data for this image, such as translated code. It is dropped with the image.
    ///
    /// # Panics
    /// If it was first asked for with another type.
    pub fn cache<T: Any + Default + Send + Sync>(&self) -> &T {
        let cache = self.cache.get_or_init(|| Box::new(T::default()));
        cache
            .downcast_ref()
            .expect("one engine keeps one type of cache")
    }

    pub(super) fn kernel(&self, descriptor_address: u64) -> Option<&ImageKernel> {
        self.kernels.get(&descriptor_address)
    }
}

pub(super) struct Loaded {
    base: u64,
    host_base: u64,
    _mappings: Vec<Mapping>,
}

impl DeviceExecutable for Loaded {
    fn base(&self) -> u64 {
        self.base
    }

    fn host_base(&self) -> u64 {
        self.host_base
    }
}

pub(super) fn load(
    space: &Arc<AddressSpace>,
    object: &CodeObject,
    externals: Externals,
) -> Result<Loaded, Error> {
    static LOADS: AtomicU64 = AtomicU64::new(0);
    let damaged = |cause: &str| wavesmith_hsaco::Error::Damaged(cause.to_owned());
    let segments = &object.segments;
    if segments
        .windows(2)
        .any(|pair| pair[0].address + pair[0].size > pair[1].address)
    {
        return Err(damaged("its segments overlap").into());
    }

    let len = (object.image_size() + PAGE) as usize;
    let mut block = RawMemory::new(&*space.heap, len, Placement::Device)?;
    let base = block.address().next_multiple_of(PAGE);
    let skip = (base - block.address()) as usize;
    let mut copy = (!block.is_shared())
        .then(|| RawMemory::new(&ProcessHeap, len, Placement::Shared))
        .transpose()?;
    let memory = &mut copy.as_mut().unwrap_or(&mut block).contents_mut()[skip..];
    for segment in segments {
        memory[segment.address as usize..][..segment.data.len()].copy_from_slice(segment.data);
    }
    for relocation in &object.dynamic_relocations {
        let value = resolve(object, relocation, base, externals)?;
        relocation
            .kind
            .store(value, &mut memory[relocation.offset as usize..]);
    }
    let host_base = memory.as_ptr() as u64;
    if host_base != base {
        // SAFETY: both blocks are `len` bytes long.
        unsafe { space.heap.copy(base, host_base, len - skip) }?;
    }

    let code = segments.iter().filter(|segment| segment.executable);
    let kernels = object.kernels.iter().map(|kernel| {
        let loaded = ImageKernel {
            name: kernel.name.to_owned(),
            descriptor: kernel.descriptor.clone(),
            entry: base.wrapping_add(kernel.entry_address),
        };
        (base + kernel.descriptor_address, loaded)
    });
    let image = Arc::new(Image {
        id: LOADS.fetch_add(1, Ordering::Relaxed),
        target: object.target,
        base,
        host_base,
        _blocks: (block, copy),
        code: code
            .map(|segment| base + segment.address..base + segment.address + segment.size)
            .collect(),
        kernels: kernels.collect(),
        file: object.bytes.into(),
        cache: OnceLock::new(),
    });
    let mappings = segments.iter().map(|segment| {
        let region = Region {
            start: base + segment.address,
            len: segment.size,
            // Engines translate code once, so it must not change.
            writable: segment.writable && !segment.executable,
            padded: true,
            shared: host_base == base,
        };
        space.insert(region, Owner::Image(image.clone()))
    });
    Ok(Loaded {
        base,
        host_base,
        _mappings: mappings.collect(),
    })
}

fn resolve(
    object: &CodeObject,
    relocation: &Relocation,
    base: u64,
    externals: Externals,
) -> Result<u64, Error> {
    use RelocationKind::*;
    let symbol = match relocation.symbol.map(|index| &object.symbols[index]) {
        None => 0,
        Some(symbol) => match symbol.place {
            SymbolPlace::Section(_) => base.wrapping_add(symbol.value),
            SymbolPlace::Absolute => symbol.value,
            SymbolPlace::Undefined => externals(symbol.name)
                .or((symbol.binding == Binding::Weak).then_some(0))
                .ok_or_else(|| Error::UndefinedSymbol(symbol.name.to_owned()))?,
        },
    };
    let origin = match relocation.kind {
        Abs32 | Abs32Lo | Abs32Hi | Abs64 => symbol,
        Rel32 | Rel32Lo | Rel32Hi | Rel64 => symbol.wrapping_sub(base + relocation.offset),
        Relative64 => base,
        other => {
            return Err(Error::Relocation(format!(
                "{other:?} at {:#x}",
                relocation.offset
            )));
        }
    };
    Ok(origin.wrapping_add_signed(relocation.addend))
}
