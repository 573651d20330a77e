//! The process's GPUs, as `wavesmith exec` describes them in the environment.

use crate::tuning::watched;
use std::{error::Error, num::NonZeroUsize, str::FromStr, sync::LazyLock};
use wavesmith_check::{Checker, Client, Options, report::Channel};
use wavesmith_devices::{
    CHECK_VARIABLE, DEFAULT_TARGET, DEVICE_VARIABLE, DRIVER_FILES_VARIABLE, DeviceOptions,
    GPUS_VARIABLE, MEMORY_VARIABLE, TARGET_VARIABLE, THREADS_VARIABLE,
    machine::{Gpu, MOST_GPUS},
    with_chip_profile,
};
use wavesmith_isa::Target;
use wavesmith_runtime::{
    Agent,
    host::HostDevice,
    process::{end_program, variable, warn},
};

pub struct Machine {
    /// It serves all the GPUs. So they have one address space, as under AMD's driver.
    pub agent: Agent,
    /// Those that the program may see.
    pub gpus: Vec<Gpu>,
    /// The memory of each GPU.
    pub memory_bytes: u64,
}

/// `None` if it cannot be opened, and then standard error says why.
pub fn machine() -> Option<&'static Machine> {
    static MACHINE: LazyLock<Option<Machine>> =
        LazyLock::new(|| open_machine().inspect_err(|error| warn(error)).ok());
    MACHINE.as_ref()
}

fn open_machine() -> Result<Machine, Box<dyn Error>> {
    let count = setting(GPUS_VARIABLE)?.unwrap_or(1).min(MOST_GPUS);
    // Here an empty list does not count as unset: it hides every GPU.
    let visible = std::env::var("ROCR_VISIBLE_DEVICES").ok();
    let agent = open()?;
    let machine = Machine {
        gpus: Gpu::visible(count, visible.as_deref()),
        memory_bytes: setting(MEMORY_VARIABLE)?.unwrap_or(agent.info().usable_bytes()),
        agent,
    };
    let is_under_exec = variable(DRIVER_FILES_VARIABLE.to_str()?).is_some();
    if is_under_exec {
        crate::interrupt::watch(machine.agent.clone())?;
    }
    Ok(machine)
}

fn open() -> Result<Agent, Box<dyn Error>> {
    let options = DeviceOptions {
        kind: setting(DEVICE_VARIABLE)?.unwrap_or_default(),
        threads: setting(THREADS_VARIABLE)?,
    };
    let target = setting(TARGET_VARIABLE)?.unwrap_or(DEFAULT_TARGET.parse()?);
    if let Some(path) = variable(CHECK_VARIABLE) {
        let device = checker(target, options.threads, Channel(path.into()))?;
        // SAFETY: as below.
        return Ok(Agent::new(watched(unsafe { with_chip_profile(device) })));
    }
    // SAFETY: the kernels belong to a C program, which answers for its pointers.
    Ok(unsafe { options.open_as_chip(target, watched) }?)
}

fn checker(
    target: Target,
    threads: Option<NonZeroUsize>,
    channel: Channel,
) -> Result<HostDevice, String> {
    let cannot_talk = |error| format!("cannot reach `exec --check`: {error}");
    let options = Options {
        client: Client::Program,
        host_may_write: true,
        maps: Vec::new(),
        threads,
        policy: channel.policy().map_err(cannot_talk)?,
    };
    // CTest runs each of GoogleTest's tests with a filter. Other arguments may hold secrets.
    let mut words = std::env::args_os().map(|word| word.to_string_lossy().into_owned());
    let name = words.next().into_iter();
    let program =
        Vec::from_iter(name.chain(words.filter(|word| word.starts_with("--gtest_filter="))))
            .join(" ");
    Ok(Checker::device_with(target, options, move |report| {
        // To go on would let a program pass that has findings.
        if let Err(error) = channel.send(&report.records(Some(&program))) {
            warn(cannot_talk(error));
            end_program(1)
        }
    }))
}

pub fn setting<T: FromStr<Err: Error>>(name: &str) -> Result<Option<T>, String> {
    let parse = |text: std::ffi::OsString| {
        text.to_string_lossy()
            .parse()
            .map_err(|error| format!("{name}: {error}"))
    };
    variable(name).map(parse).transpose()
}
