//! Evergreen and Northern Islands, from text to results.

mod random_programs;
mod semantics;
mod text;

use wavesmith::asm::{self, Options};
use wavesmith::{Agent, Argument, DeviceKind, DeviceOptions, Grid, Kernel};

/// Five slots with 32 lanes and with 64, and four slots.
const TARGETS: [&str; 3] = ["palm", "cypress", "cayman"];
const DEVICES: [DeviceKind; 2] = [DeviceKind::Cpu, DeviceKind::Interpreter];

fn options(target: &str) -> Options {
    Options::for_target(target.parse().unwrap())
}

fn assemble(target: &str, source: &str) -> Vec<u8> {
    asm::assemble(source, &options(target)).unwrap_or_else(|errors| panic!("{target}: {errors}"))
}

struct Loaded {
    agent: Agent,
    kernel: Kernel,
}

impl Loaded {
    fn new(kind: DeviceKind, target: &str, object: &[u8]) -> Self {
        let device = DeviceOptions {
            kind,
            ..Default::default()
        };
        let agent = device.open(target.parse().unwrap()).unwrap();
        let kernel = agent.load(object).unwrap().kernels()[0].clone();
        Self { agent, kernel }
    }

    /// The first argument is a buffer that starts as `memory`, and is returned.
    fn run(&self, grid: Grid, memory: &[u32], others: &[Argument]) -> Result<Vec<u32>, String> {
        let buffer = self.agent.buffer_from(memory).unwrap();
        let arguments = [&[Argument::from(&buffer)], others].concat();
        let dispatch = (self.kernel.bind(grid, &arguments)).map_err(|error| error.to_string())?;
        let queue = self.agent.create_queue(4).unwrap();
        let done = queue.submit(&dispatch).unwrap().wait();
        done.map(|_| buffer.to_vec()).map_err(|it| it.to_string())
    }
}

/// The kernel on each target and device.
fn everywhere(source: &str) -> impl Iterator<Item = Loaded> {
    TARGETS.into_iter().flat_map(|target| {
        let object = assemble(target, source);
        DEVICES.map(|device| Loaded::new(device, target, &object))
    })
}

fn line(items: u32, group: u32) -> Grid {
    Grid::from_axes(&[items], &[group])
}
