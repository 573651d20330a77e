//! Loaded code objects, and their kernels and variables.

use crate::{Agent, Buffer, DeviceExecutable, DeviceMemory, Error, Grid};
use parking_lot::Mutex;
use std::{collections::HashMap, fmt, ops::Range, ptr::NonNull, sync::Arc};
use wavesmith_hsaco::{
    Binding, CodeObject, KernelDescriptor, KernelMetadata, SymbolKind, SymbolPlace,
};

/// A code object in an agent's memory. It stays there while it or one of its kernels lives.
#[derive(Clone)]
pub struct Executable {
    agent: Agent,
    /// The addresses in the code object of its segments that hold no code.
    data_segments: Vec<Range<u64>>,
    loaded: Arc<dyn DeviceExecutable>,
    kernels: Vec<Kernel>,
    variables: Vec<Variable>,
}

/// A global variable of an executable.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variable {
    pub name: String,
    pub address: u64,
    pub size: u64,
}

/// A kernel of a loaded code object. Clones share it.
#[derive(Clone)]
pub struct Kernel(pub(crate) Arc<LoadedKernel>);

pub(crate) struct LoadedKernel {
    pub agent: Agent,
    _loaded: Arc<dyn DeviceExecutable>,
    name: String,
    object: u64,
    descriptor: KernelDescriptor,
    metadata: Option<KernelMetadata>,
    pub printf_formats: Arc<[String]>,
    /// Argument blocks of finished dispatches. Reusing them leaves the address space unchanged.
    pub spare_kernargs: Mutex<Vec<Buffer>>,
}

impl Executable {
    pub(crate) fn new(
        agent: Agent,
        object: &CodeObject,
        loaded: Box<dyn DeviceExecutable>,
    ) -> Result<Self, Error> {
        let loaded: Arc<dyn DeviceExecutable> = loaded.into();
        let base = loaded.base();
        let metadata = object.metadata()?;
        let printf_formats: Arc<[String]> = metadata.printf.into();
        let mut by_name: HashMap<_, _> = (metadata.kernels.into_iter())
            .map(|kernel| (kernel.kernel_name().to_owned(), kernel))
            .collect();
        let kernels = object.kernels.iter().map(|kernel| {
            Kernel(Arc::new(LoadedKernel {
                agent: agent.clone(),
                _loaded: loaded.clone(),
                name: kernel.name.to_owned(),
                object: base + kernel.descriptor_address,
                descriptor: kernel.descriptor.clone(),
                metadata: by_name.remove(kernel.name),
                printf_formats: printf_formats.clone(),
                spare_kernargs: Mutex::default(),
            }))
        });
        let variables = object.symbols.iter().filter(|symbol| {
            symbol.kind == SymbolKind::Object
                && symbol.binding != Binding::Local
                && matches!(symbol.place, SymbolPlace::Section(_))
                && !symbol.name.ends_with(".kd")
        });
        let variables = variables.map(|symbol| Variable {
            name: symbol.name.to_owned(),
            address: base.wrapping_add(symbol.value),
            size: symbol.size,
        });
        let data = object.segments.iter().filter(|segment| !segment.executable);
        Ok(Self {
            kernels: kernels.collect(),
            variables: variables.collect(),
            data_segments: Vec::from_iter(data.map(|it| it.address..it.address + it.size)),
            agent,
            loaded,
        })
    }

    /// What to add to an address in the code object to get its address in memory.
    pub fn base(&self) -> u64 {
        self.loaded.base()
    }

    /// Like [`base`](Self::base), for the host to read the code and the descriptors.
    pub fn host_base(&self) -> u64 {
        self.loaded.host_base()
    }

    pub fn kernels(&self) -> &[Kernel] {
        &self.kernels
    }

    /// Finds a kernel by its name, with or without `.kd`.
    pub fn kernel(&self, name: &str) -> Result<Kernel, Error> {
        let bare = name.strip_suffix(".kd").unwrap_or(name);
        let found = self.kernels.iter().find(|kernel| kernel.name() == bare);
        found.cloned().ok_or_else(|| Error::NoSuchKernel {
            name: name.to_owned(),
            known: self
                .kernels
                .iter()
                .map(|kernel| kernel.name().to_owned())
                .collect(),
        })
    }

    pub fn variables(&self) -> &[Variable] {
        &self.variables
    }

    /// Its memory at these addresses of the code object, if they lie in one segment and are no code.
    pub fn data(&self, addresses: Range<u64>) -> Option<Buffer> {
        let len = addresses.end.checked_sub(addresses.start)? as usize;
        let holds = |it: &&Range<u64>| it.start <= addresses.start && addresses.end <= it.end;
        self.data_segments.iter().find(holds)?;
        let data = Data {
            start: self.base() + addresses.start,
            len,
            loaded: self.loaded.clone(),
        };
        Some(Buffer::new(self.agent.clone(), Box::new(data)))
    }
}

struct Data {
    start: u64,
    len: usize,
    loaded: Arc<dyn DeviceExecutable>,
}

// SAFETY: the bytes lie in a segment of the executable, which it keeps loaded.
unsafe impl DeviceMemory for Data {
    fn bytes(&self) -> NonNull<[u8]> {
        let start = NonNull::new(self.start as *mut u8).expect("nothing is loaded at address zero");
        NonNull::slice_from_raw_parts(start, self.len)
    }

    fn is_shared(&self) -> bool {
        self.loaded.base() == self.loaded.host_base()
    }
}

impl Kernel {
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The address of its descriptor: the `kernel_object` of a dispatch packet.
    pub fn object(&self) -> u64 {
        self.0.object
    }

    pub fn descriptor(&self) -> &KernelDescriptor {
        &self.0.descriptor
    }

    /// Hand-written objects of version 2 often have none.
    pub fn metadata(&self) -> Option<&KernelMetadata> {
        self.0.metadata.as_ref()
    }

    /// The most work-items that one of its groups may have.
    pub fn max_group_items(&self) -> u32 {
        let agent = self.0.agent.info().max_group_items;
        let own = self.metadata().and_then(|metadata| metadata.max_group_size);
        own.map_or(agent, |own| own.min(agent))
    }

    /// A grid of this size, in the groups that the kernel requires, or else in groups of up to
    /// 256 work-items that divide it evenly.
    pub fn grid(&self, size: &[u32]) -> Grid {
        let mut grid = Grid::from_axes(size, &[]);
        let mut room = self.max_group_items().min(256);
        let required = self
            .metadata()
            .and_then(|metadata| metadata.required_group_size);
        // Memory may be contiguous along either axis. A tile does well in both cases.
        const TILE: [u32; 3] = [32, 8, 1];
        let has_tiles = |axis: usize| grid.size[axis].is_multiple_of(TILE[axis]);
        let tile = (room == 256 && has_tiles(0) && has_tiles(1)).then_some(TILE);
        grid.group = required.or(tile).unwrap_or_else(|| {
            grid.size.map(|size| {
                let group = (1..=room.min(size))
                    .rev()
                    .find(|&group| size.is_multiple_of(group))
                    .unwrap_or(1);
                room /= group;
                group
            })
        });
        grid
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Kernel({} at {:#x})", self.name(), self.object())
    }
}

impl fmt::Debug for Executable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Executable").field(&self.kernels).finish()
    }
}
