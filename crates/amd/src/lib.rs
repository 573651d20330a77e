//! The `amd` device: hands memory, signals, queues and executables to ROCr, AMD's HSA runtime.
//!
//! It is written from ROCr's headers and source, and has not been run on AMD hardware. Comments
//! say where a call relies on what ROCr does beyond the specification.

mod executable;
mod gpu;
mod heap;
mod queue;
mod rocr;
mod signal;

use gpu::Gpu;
use rocr::Rocr;
use std::{
    env,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};
use wavesmith_hsaco::CodeObject;
use wavesmith_isa::Target;
use wavesmith_runtime::{
    Agent, AgentInfo, Condition, Device, DeviceExecutable, DeviceQueue, DeviceSignal, Error,
    ErrorCallback, Externals, Heap, QueueKind, Signal, Waiting, process::variable,
};

/// In the environment, the path of ROCr.
pub const LIBRARY_VARIABLE: &str = "WAVESMITH_ROCR";

const LIBRARY_NAME: &str = "libhsa-runtime64.so.1";

/// Opens the first GPU that runs `target`'s code.
pub fn open(target: Target) -> Result<Agent, Error> {
    let path = find_library()?;
    let rocr = Rocr::load(&path)?;
    if rocr.is_wavesmith {
        let path = path.display();
        return Err(Error::Device(format!(
            "{path} is Wavesmith's own HSA library, not AMD's"
        )));
    }
    AmdDevice::open(rocr, target)
}

/// Like [`open`], with any HSA library. Tests give it Wavesmith's own.
pub fn open_with_library(path: &Path, target: Target) -> Result<Agent, Error> {
    AmdDevice::open(Rocr::load(path)?, target)
}

/// By an absolute path: under `exec`, the bare name is that of our own library.
fn find_library() -> Result<PathBuf, Error> {
    if let Some(path) = variable(LIBRARY_VARIABLE) {
        return std::path::absolute(path)
            .map_err(|error| Error::Device(format!("{LIBRARY_VARIABLE}: {error}")));
    }
    let rocm = variable("ROCM_PATH")
        .map(PathBuf::from)
        .filter(|path| path.is_absolute());
    let multiarch = format!("/usr/lib/{}-linux-gnu", env::consts::ARCH);
    let system = ["/opt/rocm/lib", &multiarch, "/usr/lib64", "/usr/lib"].map(PathBuf::from);
    let folders: Vec<_> = rocm
        .map(|rocm| rocm.join("lib"))
        .into_iter()
        .chain(system)
        .collect();
    let found = folders
        .iter()
        .map(|folder| folder.join(LIBRARY_NAME))
        .find(|path| path.exists());
    found.ok_or_else(|| {
        let folders: Vec<_> = folders.iter().map(|folder| folder.to_string_lossy()).collect();
        Error::Device(format!(
            "AMD's HSA runtime ({LIBRARY_NAME}) is not in {}; install ROCm, or set {LIBRARY_VARIABLE} to its path",
            folders.join(", ")
        ))
    })
}

struct AmdDevice {
    gpu: Gpu,
    info: AgentInfo,
    heap: heap::RocrHeap,
    queues: queue::Queues,
}

impl AmdDevice {
    fn open(rocr: &'static Rocr, target: Target) -> Result<Agent, Error> {
        let gpu = Gpu::find(rocr, target)?;
        let queues = queue::Queues::new(gpu)?;
        // Only a queue says where the apertures are.
        let probe = queues.create(QueueKind::Ordinary, 1, None)?;
        Ok(Agent::new(Self {
            info: gpu.describe(probe.ring().queue)?,
            heap: heap::RocrHeap::new(gpu)?,
            gpu,
            queues,
        }))
    }
}

impl Device for AmdDevice {
    fn info(&self) -> &AgentInfo {
        &self.info
    }

    fn heap(&self) -> &dyn Heap {
        &self.heap
    }

    fn create_signal(&self, value: i64) -> Result<Arc<dyn DeviceSignal>, Error> {
        Ok(Arc::new(signal::RocrSignal::new(self.gpu, value)?))
    }

    fn wait_for_any(
        &self,
        signals: &[(&Signal, Condition)],
        timeout: Option<Duration>,
        _: Waiting,
    ) -> Option<(usize, i64)> {
        signal::wait_for_any(signals, timeout)
    }

    fn create_queue(
        &self,
        kind: QueueKind,
        packets: u32,
        on_error: Option<ErrorCallback>,
    ) -> Result<Box<dyn DeviceQueue>, Error> {
        Ok(Box::new(self.queues.create(kind, packets, on_error)?))
    }

    fn load(
        &self,
        object: &CodeObject,
        externals: Externals,
    ) -> Result<Box<dyn DeviceExecutable>, Error> {
        Ok(Box::new(executable::load(self.gpu, object, externals)?))
    }
}
