//! A device that translates kernels and runs nothing, to look at PTX without a GPU.

use crate::{Dialect, Options, Translation};
use std::{ptr::NonNull, sync::Arc};
use wavesmith_isa::Target;
use wavesmith_runtime::host::{Engine, HostDevice, Launch, LaunchReport, ProcessHeap};
use wavesmith_runtime::{DeviceMemory, Error, Fault, Heap, Placement};

/// Each dispatch on it goes to `receive` as the translation that a GPU would run.
pub fn offline(
    target: Target,
    options: Options,
    dialect: Dialect,
    receive: impl Fn(Translation) + Send + Sync + 'static,
) -> HostDevice {
    let translate = move |launch: &Launch| Translation::new(launch, options, dialect).map(&receive);
    let (engine, heap) = (Translator(translate), Arc::new(PlacingHeap));
    HostDevice::with_heap("cuda (offline)", target, 1, engine, heap, None)
}

struct Translator<F>(F);

impl<F: Fn(&Launch) -> Result<(), wavesmith_runtime::FaultKind> + Send + Sync> Engine
    for Translator<F>
{
    fn run(&self, launch: &Launch) -> Result<LaunchReport, Fault> {
        self.0(launch)?;
        Ok(LaunchReport::default())
    }
}

/// The host's memory, which keeps the placement that it was asked for: translations depend on that.
struct PlacingHeap;

struct Placed(Box<dyn DeviceMemory>, Placement);

// SAFETY: it is the memory that it holds.
unsafe impl DeviceMemory for Placed {
    fn bytes(&self) -> NonNull<[u8]> {
        self.0.bytes()
    }

    fn is_shared(&self) -> bool {
        self.1 == Placement::Shared
    }
}

impl Heap for PlacingHeap {
    fn allocate(&self, bytes: usize, placement: Placement) -> Result<Box<dyn DeviceMemory>, Error> {
        Ok(Box::new(Placed(
            ProcessHeap.allocate(bytes, placement)?,
            placement,
        )))
    }

    unsafe fn register(&self, memory: NonNull<[u8]>) -> Result<Box<dyn DeviceMemory>, Error> {
        // SAFETY: the caller makes the same promise.
        unsafe { ProcessHeap.register(memory) }
    }

    unsafe fn copy(&self, to: u64, from: u64, bytes: usize) -> Result<(), Error> {
        // SAFETY: as above.
        unsafe { ProcessHeap.copy(to, from, bytes) }
    }

    unsafe fn fill(&self, to: u64, pattern: &[u8], bytes: usize) -> Result<(), Error> {
        // SAFETY: as above.
        unsafe { ProcessHeap.fill(to, pattern, bytes) }
    }
}
