//! The process's agent, as `wavesmith exec` describes it in the environment.

use std::{error::Error, fs::File, io::Write, str::FromStr, sync::LazyLock};
use wavesmith_devices::{
    CHECK_VARIABLE, DEFAULT_TARGET, DEVICE_VARIABLE, DeviceOptions, TARGET_VARIABLE,
    THREADS_VARIABLE, with_chip_profile,
};
use wavesmith_inspect::check::{Checker, Report};
use wavesmith_runtime::{
    Agent,
    process::{variable, warn},
};

/// `None` if it cannot be opened, and then standard error says why.
pub fn agent() -> Option<&'static Agent> {
    static AGENT: LazyLock<Option<Agent>> =
        LazyLock::new(|| open().inspect_err(|error| warn(error)).ok());
    AGENT.as_ref()
}

fn open() -> Result<Agent, Box<dyn Error>> {
    let options = DeviceOptions {
        kind: setting(DEVICE_VARIABLE)?.unwrap_or_default(),
        threads: setting(THREADS_VARIABLE)?,
    };
    let target = setting(TARGET_VARIABLE)?.unwrap_or(DEFAULT_TARGET.parse()?);
    if let Some(path) = variable(CHECK_VARIABLE) {
        let tally = File::options().append(true).create(true).open(path);
        let tally = tally.map_err(|error| format!("{CHECK_VARIABLE}: {error}"))?;
        let device = Checker::device(target, true, move |report| publish(report, &tally));
        // SAFETY: as below.
        return Ok(Agent::new(unsafe { with_chip_profile(device) }));
    }
    // SAFETY: the kernels belong to a C program, which answers for its pointers.
    Ok(unsafe { options.open_as_chip(target) }?)
}

fn publish(report: Report, mut tally: &File) {
    (report.findings.iter()).for_each(warn);
    if report.has_forgotten {
        warn(Report::FORGOTTEN);
    }
    let count = report.findings.len() + usize::from(report.is_fault_unlisted);
    if let Err(error) = tally.write_all(&b".".repeat(count)) {
        warn(format!("{CHECK_VARIABLE}: {error}"));
    }
}

fn setting<T: FromStr<Err: Error>>(name: &str) -> Result<Option<T>, String> {
    let parse = |text: std::ffi::OsString| {
        text.to_string_lossy()
            .parse()
            .map_err(|error| format!("{name}: {error}"))
    };
    variable(name).map(parse).transpose()
}
