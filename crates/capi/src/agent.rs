//! The process's agent, as `wavesmith exec` describes it in the environment.

use std::{env, error::Error, str::FromStr, sync::LazyLock};
use wavesmith_devices::{
    DEFAULT_TARGET, DEVICE_VARIABLE, DeviceOptions, TARGET_VARIABLE, THREADS_VARIABLE,
};
use wavesmith_runtime::Agent;

/// `None` if it cannot be opened, and then standard error says why.
pub fn agent() -> Option<&'static Agent> {
    static AGENT: LazyLock<Option<Agent>> = LazyLock::new(|| {
        open()
            .inspect_err(|error| eprintln!("wavesmith: {error}"))
            .ok()
    });
    AGENT.as_ref()
}

fn open() -> Result<Agent, Box<dyn Error>> {
    let options = DeviceOptions {
        kind: setting(DEVICE_VARIABLE)?.unwrap_or_default(),
        threads: setting(THREADS_VARIABLE)?,
    };
    let target = setting(TARGET_VARIABLE)?.unwrap_or(DEFAULT_TARGET.parse()?);
    // SAFETY: the kernels belong to a C program, which answers for its pointers.
    Ok(unsafe { options.open_with_chip_profile(target) }?)
}

fn setting<T: FromStr<Err: Error>>(variable: &str) -> Result<Option<T>, String> {
    let parse = |text: std::ffi::OsString| {
        text.to_string_lossy()
            .parse()
            .map_err(|error| format!("{variable}: {error}"))
    };
    env::var_os(variable).map(parse).transpose()
}
