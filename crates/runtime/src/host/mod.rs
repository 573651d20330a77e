//! A whole [`Device`] in the host's memory, around an [`Engine`] that runs kernels.

mod block;
mod engine;
mod explain;
mod image;
mod mappings;
mod processor;
mod signal;
mod space;

pub use block::PADDING;
pub use engine::{Engine, Launch, LaunchReport};
pub use image::Image;
pub use space::{Memory, Region};

use crate::{
    AgentInfo, Device, DeviceExecutable, DeviceMemory, DeviceQueue, DeviceSignal, Error,
    ErrorCallback, Externals, Profile,
};
use block::Block;
use signal::Signals;
use space::{AddressSpace, Owner};
use std::{ptr::NonNull, sync::Arc};
use wavesmith_hsaco::CodeObject;
use wavesmith_isa::Target;

/// Where LDS starts in the flat address space. No address of the host is this high.
pub const SHARED_APERTURE: u64 = 0x0001_0000_0000_0000;
/// Where scratch memory starts in the flat address space.
pub const PRIVATE_APERTURE: u64 = 0x0002_0000_0000_0000;
pub const APERTURE_BYTES: u64 = 1 << 32;

/// How many waves a GCN compute unit holds.
pub const WAVES_PER_COMPUTE_UNIT: u32 = 40;

/// The hardware sizes a wave's scratch memory in 13 bits of KiB.
const MAX_WAVE_SCRATCH_BYTES: u32 = 8191 << 10;

/// A device whose memory, signals and queues are the host's.
pub struct HostDevice(Context);

/// What a device shares with its queues.
#[derive(Clone)]
struct Context {
    info: AgentInfo,
    engine: Arc<dyn Engine>,
    space: Arc<AddressSpace>,
    signals: Arc<Signals>,
}

impl HostDevice {
    /// A device with the base profile. `compute_units` is how many groups `engine` runs at once.
    pub fn new(
        name: impl Into<String>,
        target: Target,
        compute_units: u32,
        engine: impl Engine + 'static,
    ) -> Self {
        let space = Arc::<AddressSpace>::default();
        Self(Context {
            info: AgentInfo {
                name: name.into(),
                target,
                profile: Profile::Base,
                compute_units,
                max_group_items: 1024,
                max_group_bytes: target.processor.lds_bytes,
                max_private_bytes: MAX_WAVE_SCRATCH_BYTES / target.processor.wave_lanes,
                max_queue_packets: 131_072,
                shared_aperture: SHARED_APERTURE,
                private_aperture: PRIVATE_APERTURE,
            },
            engine: Arc::new(engine),
            signals: Arc::new(Signals::new(space.clone())),
            space,
        })
    }

    /// Lets kernels use any memory of the process.
    ///
    /// # Safety
    /// Every kernel that runs on it is as unsafe as a C function that is given the same pointers.
    pub unsafe fn with_full_profile(mut self) -> Self {
        self.0.info.profile = Profile::Full;
        self
    }
}

impl Device for HostDevice {
    fn info(&self) -> &AgentInfo {
        &self.0.info
    }

    fn allocate(&self, bytes: usize) -> Result<Box<dyn DeviceMemory>, Error> {
        Ok(Box::new(
            self.0.space.insert_block(Block::new(bytes)?, Owner::Buffer),
        ))
    }

    unsafe fn register(&self, memory: NonNull<[u8]>) -> Result<Box<dyn DeviceMemory>, Error> {
        // SAFETY: only the result and running kernels hold the block, and the caller's promise
        // covers both.
        let block = unsafe { Block::borrowed(memory) };
        Ok(Box::new(self.0.space.insert_block(block, Owner::Buffer)))
    }

    fn create_signal(&self, value: i64) -> Result<Arc<dyn DeviceSignal>, Error> {
        Ok(Arc::new(self.0.signals.create(value)?))
    }

    fn create_queue(
        &self,
        packets: u32,
        on_error: Option<ErrorCallback>,
    ) -> Result<Box<dyn DeviceQueue>, Error> {
        Ok(Box::new(processor::HostQueue::start(
            self.0.clone(),
            packets,
            on_error,
        )?))
    }

    fn load(
        &self,
        object: &CodeObject,
        externals: Externals,
    ) -> Result<Box<dyn DeviceExecutable>, Error> {
        Ok(Box::new(image::load(&self.0.space, object, externals)?))
    }
}
