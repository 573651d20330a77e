//! Finds and opens devices.

pub mod machine;

use std::{ffi::CStr, fmt, num::NonZeroUsize, str::FromStr};
use wavesmith_cpu::{Backend, CpuEngine};
use wavesmith_isa::{Features, Target};
use wavesmith_runtime::{Agent, Device, Error, host::HostDevice};

/// The target of an agent where nothing names one.
pub const DEFAULT_TARGET: &str = "gfx900";

/// In the environment, the target of the shared library's agent.
pub const TARGET_VARIABLE: &str = "WAVESMITH_TARGET";
/// In the environment, the shared library's [`DeviceKind`].
pub const DEVICE_VARIABLE: &str = "WAVESMITH_DEVICE";
/// In the environment, the shared library's number of threads.
pub const THREADS_VARIABLE: &str = "WAVESMITH_THREADS";
/// In the environment, how many GPUs the shared library's HSA runtime has.
pub const GPUS_VARIABLE: &str = "WAVESMITH_GPUS";
/// In the environment, the bytes of memory that each of the shared library's GPUs has.
pub const MEMORY_VARIABLE: &str = "WAVESMITH_MEMORY";
/// In the environment, the folder of the [driver's files](machine::driver_files). Only `exec` sets it.
pub const DRIVER_FILES_VARIABLE: &CStr = c"WAVESMITH_DRIVER_FILES";
/// In the environment, has the shared library check each launch. Its value is the folder
/// through which `exec` says what to check, and hears of findings.
pub const CHECK_VARIABLE: &str = "WAVESMITH_CHECK";
/// In the environment, the folder with the plan of `exec`: what to capture, replace or debug.
pub const PLAN_VARIABLE: &str = "WAVESMITH_PLAN";

/// A way to run kernels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DeviceKind {
    /// This machine's processor, running kernels translated to its vector instructions.
    #[default]
    Cpu,
    /// This machine's processor, interpreting: slow, and the reference for the others.
    Interpreter,
    /// The interpreter, which also stops a kernel that lacks a wait.
    Strict,
    /// An NVIDIA GPU, running kernels translated to PTX.
    Cuda,
    /// An AMD GPU, through the system's HSA runtime.
    Amd,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("unknown device `{0}`; the known ones are {known}", known = DeviceKind::ALL.map(DeviceKind::name).join(", "))]
pub struct UnknownDevice(String);

impl DeviceKind {
    pub const ALL: [Self; 5] = [
        Self::Cpu,
        Self::Interpreter,
        Self::Strict,
        Self::Cuda,
        Self::Amd,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Cpu => "cpu",
            Self::Interpreter => "interpreter",
            Self::Strict => "strict",
            Self::Amd => "amd",
            Self::Cuda => "cuda",
        }
    }
}

impl FromStr for DeviceKind {
    type Err = UnknownDevice;

    fn from_str(text: &str) -> Result<Self, UnknownDevice> {
        let known = Self::ALL
            .into_iter()
            .find(|kind| kind.name().eq_ignore_ascii_case(text));
        known.ok_or_else(|| UnknownDevice(text.to_owned()))
    }
}

impl fmt::Display for DeviceKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// Which device to open, and how. The default is the CPU with all its cores.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DeviceOptions {
    pub kind: DeviceKind,
    /// How many threads run work-groups. `None` means one for each core.
    pub threads: Option<NonZeroUsize>,
}

impl DeviceOptions {
    /// Opens an agent for `target`, whose kernels may touch only the memory that it hands out.
    /// On AMD hardware, the chip decides that.
    pub fn open(self, target: Target) -> Result<Agent, Error> {
        self.open_with(target, |device| device)
    }

    /// Like [`open`](Self::open), but the agent of an APU has the full profile, as the chip does.
    /// An NVIDIA GPU cannot offer that.
    ///
    /// # Safety
    /// Its kernels may then touch any memory of the process, as C functions can.
    pub unsafe fn open_with_chip_profile(self, target: Target) -> Result<Agent, Error> {
        // SAFETY: the caller answers for its kernels.
        self.open_with(target, |device| unsafe { with_chip_profile(device) })
    }

    /// What `exec` gives a program: the chip's profile, on a device that
    /// [forgives](wavesmith_runtime::AgentInfo::forgives) what the chip does. The strict device is
    /// there to find faults, and so forgives nothing. `adjust` sees any device but AMD's.
    ///
    /// # Safety
    /// As for [`open_with_chip_profile`](Self::open_with_chip_profile).
    pub unsafe fn open_as_chip(
        self,
        target: Target,
        adjust: impl FnOnce(HostDevice) -> HostDevice,
    ) -> Result<Agent, Error> {
        // SAFETY: the caller answers for its kernels.
        let profiled = |device| unsafe { with_chip_profile(device) };
        self.open_with(target, |device| adjust(self.forgiving(profiled(device))))
    }

    /// Like [`open`](Self::open), on a device that forgives as that of `exec` does.
    pub fn open_forgiving(self, target: Target) -> Result<Agent, Error> {
        self.open_with(target, |device| self.forgiving(device))
    }

    fn forgiving(self, device: HostDevice) -> HostDevice {
        match self.kind {
            DeviceKind::Strict | DeviceKind::Cuda => device,
            _ => device.forgiving(),
        }
    }

    /// `adjust` sees any device but AMD's.
    fn open_with(
        self,
        target: Target,
        adjust: impl FnOnce(HostDevice) -> HostDevice,
    ) -> Result<Agent, Error> {
        let threads = self
            .threads
            .or_else(|| std::thread::available_parallelism().ok())
            .map_or(1, usize::from);
        let backend = match self.kind {
            DeviceKind::Cpu => {
                Backend::from_environment().map_err(|error| Error::Device(error.to_string()))?
            }
            DeviceKind::Interpreter => Backend::Interpreter,
            DeviceKind::Strict => Backend::Strict,
            DeviceKind::Amd | DeviceKind::Cuda if target.has(Features::VLIW) => {
                return Err(Error::Device(format!(
                    "the {} device cannot run code for {target}; cpu and interpreter can",
                    self.kind
                )));
            }
            DeviceKind::Amd => return wavesmith_amd::open(target),
            DeviceKind::Cuda => {
                let options = wavesmith_cuda::Options::from_environment()?;
                return Ok(Agent::new(adjust(wavesmith_cuda::open(target, options)?)));
            }
        };
        let mut engine = CpuEngine::new(backend, threads);
        if let Ok(text) = std::env::var("WAVESMITH_WARM_UP") {
            let invalid = |_| format!("WAVESMITH_WARM_UP is `{text}`, not a number of work-groups");
            engine = engine.with_warm_up(text.parse().map_err(invalid).map_err(Error::Device)?);
        }
        if let Ok(names) = std::env::var("WAVESMITH_WITHOUT") {
            let invalid = |error| Error::Device(format!("in WAVESMITH_WITHOUT, {error}"));
            engine = engine.without(names.parse().map_err(invalid)?);
        }
        let device = HostDevice::new(self.kind.name(), target, threads as u32, engine);
        Ok(Agent::new(adjust(device)))
    }
}

/// Gives the device of an APU the full profile, unless it has memory of its own.
///
/// # Safety
/// Its kernels may then touch any memory of the process, as C functions can.
pub unsafe fn with_chip_profile(device: HostDevice) -> HostDevice {
    match device.info().target.has(Features::APU) && device.info().memory_bytes.is_none() {
        // SAFETY: the caller makes the same promise.
        true => unsafe { device.with_full_profile() },
        false => device,
    }
}

/// Opens the default device for `target`.
pub fn open(target: Target) -> Result<Agent, Error> {
    DeviceOptions::default().open(target)
}
