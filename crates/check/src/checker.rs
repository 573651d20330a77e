//! The device that checks each kernel's code and each launch, and says what is new.

use crate::dynamic::{self, Seen, Settings};
use crate::{Finding, Kind, check};
use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};
use wavesmith_cpu::CpuEngine;
use wavesmith_inspect::{Program, machine};
use wavesmith_isa::Target;
use wavesmith_language::KernelMap;
use wavesmith_runtime::host::{HostDevice, Launch};
use wavesmith_runtime::{Fault, FaultKind};

/// What one launch has shown.
#[derive(Debug, Default)]
pub struct Report {
    /// Those that no earlier launch has had, with those of the kernel's code.
    pub findings: Vec<Finding>,
    /// Whether it ended in a fault that is not among those, and that its queue reports.
    pub is_fault_unlisted: bool,
    /// Whether the history of accesses reached [`MOST_SHADOW_BYTES`](crate::MOST_SHADOW_BYTES).
    pub has_forgotten: bool,
}

impl Report {
    /// What to tell the user if it [has forgotten](Self::has_forgotten).
    pub const FORGOTTEN: &str =
        "the history of accesses reached its limit, so races far apart in time may be missed";
}

/// Checks each kernel's code, and each launch as it runs.
pub struct Checker {
    host_may_write: bool,
    maps: Vec<KernelMap>,
    /// By image and kernel, whether the code lacks a wait.
    checked: Mutex<FxHashMap<(u64, String), (bool, std::sync::Arc<dynamic::Kernel>)>>,
    reported: Mutex<FxHashSet<(Kind, String, Vec<u64>)>>,
}

impl Checker {
    /// Unless the host may write to memory while a kernel runs, waves that only poll are deadlocked.
    pub fn device(
        target: Target,
        host_may_write: bool,
        report: impl Fn(Report) + Send + Sync + 'static,
    ) -> HostDevice {
        Self::device_for(Vec::new(), target, host_may_write, report)
    }

    /// The same for a source in the kernel language, whose maps give the bounds of its LDS arrays.
    pub fn device_for(
        maps: Vec<KernelMap>,
        target: Target,
        host_may_write: bool,
        report: impl Fn(Report) + Send + Sync + 'static,
    ) -> HostDevice {
        let checker = Self {
            host_may_write,
            maps,
            checked: Mutex::default(),
            reported: Mutex::default(),
        };
        let engine = CpuEngine::new(
            wavesmith_cpu::Backend::from_environment().unwrap(),
            std::env::var("WAVESMITH_THREADS").map_or(2, |t| t.parse().unwrap()),
        );
        machine::device("checker", target, move |_, launch| {
            let (found, outcome) = checker.run(&engine, launch);
            report(found);
            outcome
        })
    }

    fn run(&self, engine: &CpuEngine, launch: &Launch) -> (Report, Result<(), Fault>) {
        let mut findings = Vec::new();
        let key = (launch.image.id(), launch.name.to_owned());
        let (lacks_wait, kernel) = self
            .checked
            .lock()
            .entry(key)
            .or_insert_with(|| {
                if let Ok(program) = Program::parse(launch.image.file()) {
                    findings = check(&program, Some(launch.name));
                }
                (
                    findings
                        .iter()
                        .any(|finding| finding.kind == Kind::MissingWait),
                    Default::default(),
                )
            })
            .clone();
        let settings = Settings {
            kernel: &kernel,
            maps: &self.maps,
            host_may_write: self.host_may_write,
            lacks_wait,
        };
        let Seen {
            findings: seen,
            outcome,
            has_forgotten,
            ..
        } = dynamic::run(engine, launch, settings);
        findings.extend(seen);
        findings.retain(|finding| {
            let mut sites: Vec<_> = finding
                .parties
                .iter()
                .map(|party| party.site.address)
                .collect();
            sites.sort_unstable();
            sites.is_empty()
                || (self.reported.lock()).insert((finding.kind, finding.function.clone(), sites))
        });
        let report = Report {
            findings,
            is_fault_unlisted: outcome.as_ref().is_err_and(|fault| {
                !matches!(fault.kind, FaultKind::Stopped | FaultKind::Deadlock(_))
            }),
            has_forgotten,
        };
        (report, outcome)
    }
}
