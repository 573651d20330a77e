//! The runtime on the host device, with a Rust closure where the engine goes.

mod any_device;
mod arguments;
mod helpers;
mod loader;
mod memory;
mod queues;

use helpers::*;
use wavesmith_runtime::host::{Engine, HostDevice, Launch, LaunchReport};
use wavesmith_runtime::{Agent, Fault};

struct Closure<F>(F);

impl<F: Fn(&Launch) -> Result<(), Fault> + Send + Sync> Engine for Closure<F> {
    fn run(&self, launch: &Launch) -> Result<LaunchReport, Fault> {
        self.0(launch).map(|()| LaunchReport::default())
    }
}

fn device(run: impl Fn(&Launch) -> Result<(), Fault> + Send + Sync + 'static) -> HostDevice {
    HostDevice::new("test", "gfx803".parse().unwrap(), 1, Closure(run))
}

fn agent(run: impl Fn(&Launch) -> Result<(), Fault> + Send + Sync + 'static) -> Agent {
    Agent::new(device(run))
}

fn any_agent() -> Agent {
    agent(|_| Ok(()))
}
