//! Devices, and the code objects that are loaded on them.

use crate::errors::{finding_to_json, invalid, of_runtime};
use crate::{code::Code, kernel::Kernel, lending::Lending};
use parking_lot::Mutex;
use pyo3::prelude::*;
use std::{num::NonZeroUsize, sync::Arc, time::Duration};
use wavesmith::inspect::check::{self, Checker, Options, Report};
use wavesmith::runtime::{self, Error, QueueKind};
use wavesmith::timing::{Card, Profile};
use wavesmith::{Agent, DeviceKind, DeviceOptions, Queue, Target, isa::Features};
use wavesmith_input::require_gcn;

/// How long a wait lasts before it looks whether Python has had a signal, such as Ctrl-C's.
pub const SIGNAL_POLL: Duration = Duration::from_millis(20);

/// An agent, with queues for as many threads as have launched at once.
pub struct Queues {
    pub agent: Agent,
    pub lending: Lending,
    idle: Mutex<Vec<(QueueKind, Queue)>>,
}

impl Queues {
    pub fn take(&self, kind: QueueKind) -> Result<Queue, Error> {
        let mut idle = self.idle.lock();
        match idle.iter().rposition(|(own, _)| *own == kind) {
            Some(index) => Ok(idle.remove(index).1),
            None => self.agent.create_queue_of(kind, 16, None),
        }
    }

    /// For a queue whose launch has succeeded. An error ends a queue.
    pub fn put_back(&self, kind: QueueKind, queue: Queue) {
        self.idle.lock().push((kind, queue));
    }
}

/// What a tool's device has learnt of its launches.
#[derive(Default)]
pub struct Lessons {
    reports: Vec<Report>,
    pub profile: Option<Profile>,
}

#[pyclass(frozen, weakref, module = "wavesmith._native")]
pub struct Device {
    queues: Arc<Queues>,
    pub lessons: Arc<Mutex<Lessons>>,
}

impl Device {
    fn of(agent: Agent, lending: Lending, lessons: Arc<Mutex<Lessons>>) -> Self {
        let idle = Mutex::default();
        Self {
            queues: Arc::new(Queues {
                agent,
                lending,
                idle,
            }),
            lessons,
        }
    }
}

/// The findings that a checker leaves out.
#[pyclass(frozen, module = "wavesmith._native")]
pub struct Suppressions(check::Suppressions);

#[pymethods]
impl Suppressions {
    #[new]
    fn new(file: &[u8]) -> PyResult<Self> {
        let mut rules = check::Suppressions::default();
        rules.add(&String::from_utf8_lossy(file)).map_err(invalid)?;
        Ok(Self(rules))
    }
}

fn gcn_target(name: &str) -> PyResult<Target> {
    let target = name.parse().map_err(invalid)?;
    require_gcn(target).map_err(invalid)?;
    Ok(target)
}

#[pymethods]
impl Device {
    #[new]
    fn new(py: Python, target: &str, kind: &str, threads: Option<usize>) -> PyResult<Self> {
        const MOST_THREADS: usize = 4096;
        if threads.is_some_and(|threads| !(1..=MOST_THREADS).contains(&threads)) {
            return Err(invalid(format!("a device has 1 to {MOST_THREADS} threads")));
        }
        let options = DeviceOptions {
            kind: kind.parse().map_err(invalid)?,
            threads: threads.and_then(NonZeroUsize::new),
        };
        let target = target.parse().map_err(invalid)?;
        let agent = py.detach(|| options.open(target)).map_err(of_runtime)?;
        let is_gpu = matches!(options.kind, DeviceKind::Cuda | DeviceKind::Amd);
        // A VLIW chip's pointers are too short for the host's addresses.
        let lending = match is_gpu || target.has(Features::VLIW) {
            true => Lending::Copies,
            false => Lending::InPlace,
        };
        Ok(Self::of(agent, lending, Arc::default()))
    }

    #[staticmethod]
    fn checker(
        target: &str,
        host_may_write: bool,
        suppressions: Option<&Suppressions>,
    ) -> PyResult<Self> {
        let lessons = Arc::<Mutex<Lessons>>::default();
        let learnt = lessons.clone();
        let report = move |report| learnt.lock().reports.push(report);
        let mut options = Options {
            host_may_write,
            ..Options::default()
        };
        options.policy.suppressions = suppressions.map(|it| it.0.clone()).unwrap_or_default();
        let device = Checker::device_with(gcn_target(target)?, options, report);
        Ok(Self::of(Agent::new(device), Lending::InPlace, lessons))
    }

    /// `name` is the target as the user gave it, which may be a card's name.
    #[staticmethod]
    fn profiler(target: &str, name: &str) -> PyResult<Self> {
        let (target, lessons) = (gcn_target(target)?, Arc::<Mutex<Lessons>>::default());
        let learnt = lessons.clone();
        let report = move |profile| learnt.lock().profile = Some(profile);
        let device = Profile::device_for(Card::named(name, target), target, report);
        Ok(Self::of(Agent::new(device), Lending::Restoring, lessons))
    }

    /// What a profiler predicts for its last launch.
    #[getter]
    fn nanoseconds(&self) -> Option<f64> {
        Some(self.lessons.lock().profile.as_ref()?.timing.nanoseconds)
    }

    /// A checker's since this was last asked, and a note if it may have missed some.
    fn take_findings(&self) -> (Vec<String>, Option<&'static str>) {
        let reports = std::mem::take(&mut self.lessons.lock().reports);
        let findings = reports.iter().flat_map(|report| &report.findings);
        let has_forgotten = reports.iter().any(|report| report.has_forgotten);
        (
            findings.map(finding_to_json).collect(),
            has_forgotten.then_some(Report::FORGOTTEN),
        )
    }

    fn load(&self, py: Python, code: &Code) -> PyResult<Executable> {
        let loaded = py.detach(|| self.queues.agent.load(&code.0.bytes));
        Ok(Executable {
            queues: self.queues.clone(),
            loaded: loaded.map_err(of_runtime)?,
        })
    }
}

#[pyclass(frozen, module = "wavesmith._native")]
pub struct Executable {
    queues: Arc<Queues>,
    loaded: wavesmith::Executable,
}

#[pymethods]
impl Executable {
    fn kernel(&self, symbol: &str) -> PyResult<Kernel> {
        let kernel = self.loaded.kernel(symbol).map_err(of_runtime)?;
        Ok(Kernel::new(self.queues.clone(), kernel))
    }
}

/// The largest chip that runs a target's code, in the units that HSA counts.
#[pyclass(frozen, get_all, module = "wavesmith._native")]
pub struct Chip {
    processor: &'static str,
    wave_lanes: u32,
    lds_bytes: u32,
    compute_units: u32,
    waves_per_unit: u32,
}

#[pymethods]
impl Chip {
    #[new]
    fn new(target: &str) -> PyResult<Self> {
        let target: Target = target.parse().map_err(invalid)?;
        let chip = runtime::Chip::for_hsa(target);
        Ok(Self {
            processor: target.processor.name,
            wave_lanes: target.wave_lanes,
            lds_bytes: target.processor.lds_bytes,
            compute_units: chip.compute_units,
            waves_per_unit: chip.waves_per_unit(),
        })
    }
}
