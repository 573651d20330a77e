//! Kernels in the kernel language, run in strict mode on each generation.

mod examples;
mod forms;
mod library;
mod matrices;
mod plain_code;
mod random_expressions;
mod random_programs;
mod tiles;

use bytemuck::Pod;
use std::path::PathBuf;
use wavesmith_devices::{DeviceKind, DeviceOptions};
use wavesmith_isa::Target;
use wavesmith_runtime::{Agent, Argument, Grid, Kernel};

#[rustfmt::skip]
const TARGETS: [&str; 15] = [
    "gfx600", "gfx700", "gfx801", "gfx803", "gfx900", "gfx906", "gfx908", "gfx90a", "gfx942", "gfx950",
    "gfx1010", "gfx1030", "gfx1100", "gfx1100:wave64", "gfx1201",
];

fn wave_lanes(target: &str) -> usize {
    target.parse::<Target>().unwrap().wave_lanes as usize
}

fn seeds() -> std::ops::Range<u64> {
    let seeds = std::env::var("WAVESMITH_SEEDS").unwrap_or("0..300".into());
    let (first, last) = seeds.split_once("..").expect("a range such as 0..100");
    first.parse().unwrap()..last.parse().unwrap()
}

fn examples_folder() -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "../../examples"]
        .iter()
        .collect()
}

struct Loaded {
    agent: Agent,
    kernel: Kernel,
}

impl Loaded {
    /// The source's last kernel.
    fn on(kind: DeviceKind, target: &str, source: &str) -> Self {
        let target: Target = target.parse().unwrap();
        let options = wavesmith_language::Options {
            include_directories: vec![examples_folder()],
            line_table: true,
            ..wavesmith_language::Options::for_target(target)
        };
        let assembly = wavesmith_language::assemble_with_warnings(source.as_bytes(), &options);
        assert!(
            assembly.diagnostics.0.is_empty(),
            "{target}: {}\n{source}",
            assembly.diagnostics
        );
        let agent = DeviceOptions {
            kind,
            ..Default::default()
        }
        .open(target)
        .unwrap();
        let executable = agent.load(&assembly.output.unwrap()).unwrap();
        let kernel = executable
            .kernel(&assembly.kernels.last().unwrap().name)
            .unwrap();
        Self { agent, kernel }
    }

    fn new(target: &str, source: &str) -> Self {
        Self::on(DeviceKind::Strict, target, source)
    }

    fn buffer<T: Pod>(&self, values: &[T]) -> Argument {
        Argument::Buffer(self.agent.buffer_from(values).unwrap())
    }

    /// Its first argument is a buffer of `count` zeros, which is returned.
    fn run<T: Pod>(&self, grid: Grid, count: usize, others: &[Argument]) -> Vec<T> {
        let output = self.agent.allocate(count * size_of::<T>()).unwrap();
        self.launch(grid, &[&[Argument::from(&output)], others].concat());
        output.to_vec()
    }

    fn launch(&self, grid: Grid, arguments: &[Argument]) {
        let dispatch = self.kernel.bind(grid, arguments).unwrap();
        let outcome = self.agent.create_queue(4).unwrap().run(&dispatch);
        outcome.unwrap_or_else(|error| panic!("{}: {error}", self.agent.info().target));
    }
}
