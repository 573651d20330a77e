//! A watcher hears the same of a seeded random program from translated code as from the interpreter.

use crate::random_programs::{seeds, target_of};
use crate::{assemble, bind};
use parking_lot::Mutex;
use std::sync::Arc;
use wavesmith_cpu::{
    Backend, ByteSet, CpuEngine, MOST_BYTES, Misuse, Origin, Touch, Vectors, Watcher, Yield,
};
use wavesmith_ir::AccessKind;
use wavesmith_isa::Target;
use wavesmith_runtime::host::{Engine, HostDevice, Launch, LaunchReport};
use wavesmith_runtime::{Agent, Fault, Grid, Space};
use wavesmith_testing::{DATA_DWORDS, Generator, STATE_DWORDS};

/// The instruction's offset, the space and the offset there, and what is stored.
type Byte = (u64, Space, u64, Option<u8>);

struct Recorder<'a> {
    launch: &'a Launch<'a>,
    pc: u64,
    bytes: Vec<Byte>,
}

impl Watcher for Recorder<'_> {
    fn issue(&mut self, pc: u64) {
        self.pc = pc - self.launch.entry;
    }

    fn access(&mut self, touch: &Touch, _: Option<(&ByteSet, Origin)>, _: &mut ByteSet) {
        let mut data = [0; MOST_BYTES];
        if touch.kind() != AccessKind::Load {
            touch.data(&mut data);
        }
        touch.runs(false, |run| {
            let region =
                (self.launch.memory.find(run.address)).filter(|_| run.space == Space::Global);
            let offset = run.address - region.map_or(0, |region| region.start);
            for (offset, byte) in (offset..).zip(run.first_byte..run.first_byte + run.bytes) {
                let stored = (touch.kind() != AccessKind::Load).then(|| data[byte]);
                self.bytes.push((self.pc, run.space, offset, stored));
            }
        });
    }

    fn misuse(&mut self, pc: u64, misuse: Misuse) {
        panic!("nothing is unset, but {pc:#x} has {misuse:?}");
    }
}

struct Watched(CpuEngine, Arc<Mutex<Vec<Byte>>>);

impl Engine for Watched {
    fn run(&self, launch: &Launch) -> Result<LaunchReport, Fault> {
        self.0.step_through(launch, false, |stepper| {
            let mut recorder = Recorder {
                launch,
                pc: 0,
                bytes: Vec::new(),
            };
            for group in 0..launch.grid.groups() {
                let mut waves = stepper.start_group(group);
                while !matches!(
                    stepper.run_watched(&mut waves[0], &mut recorder)?,
                    Some((Yield::End, _))
                ) {}
                stepper.recycle(waves);
            }
            *self.1.lock() = recorder.bytes;
            Ok(LaunchReport::default())
        })
    }
}

/// What the watcher heard, and what the buffers hold in the end.
fn run(
    target: Target,
    backend: Backend,
    code: &[u8],
    inputs: &[Vec<u32>; 2],
) -> (Vec<Byte>, [Vec<u32>; 2]) {
    let heard = Arc::<Mutex<_>>::default();
    let engine = Watched(CpuEngine::new(backend, 1), heard.clone());
    let agent = Agent::new(HostDevice::new("test", target, 1, engine));
    let buffers = inputs
        .each_ref()
        .map(|input| agent.buffer_from(input).unwrap());
    let grid = Grid::new([2 * target.wave_lanes], [target.wave_lanes]);
    let queue = agent.create_queue(4).unwrap();
    queue.run(&bind(&agent, code, grid, &buffers)).unwrap();
    (
        std::mem::take(&mut *heard.lock()),
        buffers.map(|buffer| buffer.to_vec()),
    )
}

#[test]
fn a_journal_tells_what_the_interpreter_does() {
    for seed in seeds().step_by(2) {
        let target = target_of(seed / 2);
        let mut generator = Generator::new(target, seed);
        let inputs = [STATE_DWORDS, DATA_DWORDS].map(|dwords| generator.values(dwords));
        let code = assemble(target, &generator.program().join("\n"));
        let (expected, results) = run(target, Backend::Interpreter, &code, &inputs);
        assert!(!expected.is_empty());
        for vectors in Vectors::available() {
            let (heard, own) = run(target, Backend::Jit(vectors), &code, &inputs);
            let difference = heard
                .iter()
                .zip(&expected)
                .find(|(one, other)| one != other);
            assert_eq!(
                (difference, heard.len()),
                (None, expected.len()),
                "seed {seed}, {target}"
            );
            assert!(own == results, "seed {seed}, {target}");
        }
    }
}
