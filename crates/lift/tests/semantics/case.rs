//! Compares code with its model.

use crate::kernel::{self, Device, State};
use bytemuck::Zeroable;
use fastrand::Rng;
use std::collections::HashMap;
use std::sync::LazyLock;
use wavesmith_cpu::{Backend, Vectors};
use wavesmith_isa::{Features, Op, Target};

/// One GCN target for each set of instructions. What ECC changes is in `examples.txt`.
pub const TARGETS: [&str; 5] = ["gfx600", "gfx700", "gfx803", "gfx906:sramecc-", "gfx900"];

/// The same for CDNA and RDNA.
pub const LATER_TARGETS: [&str; 8] = [
    "gfx908", "gfx90a", "gfx942", "gfx950", "gfx1010", "gfx1030", "gfx1100", "gfx1201",
];

/// IEEE mode, NaN clamped to zero, denormals kept, rounding to nearest.
pub const DEFAULT_MODE: u64 = 0x3f0;

type Prepare = Box<dyn Fn(&mut State, &mut Rng)>;

/// Turns the first state into the expected one. Where the manual allows several results, it looks
/// at the second state, the real outcome, and takes that one if it is allowed.
type Model = Box<dyn Fn(&mut State, &State)>;

pub struct Case {
    pub target: Target,
    pub code: String,
    waves: usize,
    prepare: Vec<Prepare>,
    model: Model,
}

/// With 64 lanes and whole registers, unless the name says otherwise.
pub fn target(name: &str) -> Target {
    let (processor, settings) = name.split_at(name.find(':').unwrap_or(name.len()));
    format!("{processor}:wave64:true16-{settings}")
        .parse()
        .unwrap()
}

/// The models take an instruction's size, sign and operation from its name, as the manuals do. So
/// they do not depend on its class in the table, and check it.
pub fn name_of(op: Op) -> &'static str {
    static NAMES: LazyLock<Vec<String>> =
        LazyLock::new(|| Op::ALL.iter().map(|op| op.name().to_string()).collect());
    &NAMES[op as usize]
}

pub fn targets_with(op: Op) -> impl DoubleEndedIterator<Item = Target> {
    let targets = TARGETS.into_iter().map(target);
    targets.filter(move |&target| op.exists_on(target))
}

pub fn later_targets_with(op: Op) -> impl DoubleEndedIterator<Item = Target> {
    let targets = LATER_TARGETS.into_iter().map(target);
    targets.filter(move |&target| op.exists_on(target))
}

/// A GCN target, if one has it.
pub fn newest_with(op: Op) -> Target {
    later_targets_with(op)
        .chain(targets_with(op))
        .next_back()
        .unwrap()
}

impl Case {
    pub fn new(
        target: Target,
        code: impl Into<String>,
        model: impl Fn(&mut State, &State) + 'static,
    ) -> Self {
        Self {
            target,
            code: code.into(),
            waves: 4,
            prepare: Vec::new(),
            model: Box::new(model),
        }
    }

    /// Changes the states that it starts from, which are otherwise random.
    pub fn given(mut self, prepare: impl Fn(&mut State, &mut Rng) + 'static) -> Self {
        self.prepare.push(Box::new(prepare));
        self
    }

    pub fn waves(self, waves: usize) -> Self {
        Self { waves, ..self }
    }

    pub fn on(self, name: &str) -> Self {
        let target = target(name);
        Self { target, ..self }
    }

    pub fn with(self, modifiers: &str) -> Self {
        let code = format!("{} {modifiers}", self.code);
        Self { code, ..self }
    }

    pub fn in_mode(self, mode: u64) -> Self {
        self.given(move |state, _| state.mode = mode)
    }

    /// The two precisions get opposite settings, so that mixing them up shows.
    pub fn in_every_mode(self) -> Self {
        self.waves(64).given(|state, rng| {
            let single = rng.u64(..) & 0x33;
            state.mode = state.mode & !0xff | single | (single ^ 0x33) << 2;
        })
    }

    fn state(&self, wave: usize, address: u64) -> State {
        let mut rng = Rng::with_seed(wave as u64);
        let mut state = State::zeroed();
        rng.fill(bytemuck::cast_slice_mut(&mut state.s));
        rng.fill(bytemuck::cast_slice_mut(&mut state.v));
        rng.fill(&mut state.memory);
        rng.fill(&mut state.lds);
        state.exec = if wave % 4 == 3 { rng.u64(..) } else { u64::MAX };
        (state.vcc, state.scc) = (rng.u64(..), rng.u32(..2));
        (state.m0, state.mode, state.address) = (u32::MAX, DEFAULT_MODE, address);
        if self.target.wave_lanes == 32 {
            state.exec &= u64::from(u32::MAX);
        }
        if self.target.has(Features::FIXED_IEEE_MODE) {
            state.mode &= 0xff;
        }
        for prepare in &self.prepare {
            prepare(&mut state, &mut rng);
        }
        state
    }

    fn check(&self, device: &Device, code: &[u8]) -> Result<(), String> {
        let (buffer, addresses) = device.allocate(self.waves);
        let numbered = addresses.enumerate();
        let before: Vec<_> = numbered.map(|(wave, at)| self.state(wave, at)).collect();
        for (before, after) in
            before
                .iter()
                .zip(&device.run(code, buffer, &before, self.target.wave_lanes)?)
        {
            let mut expected = *before;
            (self.model)(&mut expected, after);
            if bytemuck::bytes_of(&expected) != bytemuck::bytes_of(after) {
                return Err(difference(before, &expected, after));
            }
        }
        Ok(())
    }
}

fn difference(before: &State, expected: &State, actual: &State) -> String {
    let [wanted, got] = [expected, actual].map(bytemuck::bytes_of);
    let [wanted, got]: [&[u32]; 2] = [wanted, got].map(bytemuck::cast_slice);
    let at = (0..).find(|&at| wanted[at] != got[at]).unwrap();
    let (row, lane) = (at / 64, at % 64);
    let scalars = || format!("from s = {:x?}, scc = {}", before.s, before.scc);
    let (place, sources) = match (row, lane) {
        (0, ..20) => (format!("s{lane}"), scalars()),
        (0, _) => {
            let names = [
                "vcc_lo", "vcc_hi", "exec_lo", "exec_hi", "m0", "scc", "mode",
            ];
            (
                names.get(lane - 20).unwrap_or(&"a spare").to_string(),
                scalars(),
            )
        }
        (1..13, _) => {
            let sources = format!("from v = {:x?}", before.v.map(|row| row[lane]));
            (format!("v{}[{lane}]", row - 1), sources)
        }
        (13..21, _) => (format!("memory at {:#x}", 4 * at - 13 * 256), scalars()),
        _ => (format!("LDS at {:#x}", 4 * at - 21 * 256), scalars()),
    };
    let (got, wanted, mode) = (got[at], wanted[at], before.mode);
    format!("{place} is {got:#x}, not {wanted:#x}, in mode {mode:#x} {sources}")
}

pub fn backends() -> Vec<Backend> {
    let jits = Vectors::available().map(Backend::Jit);
    [Backend::Interpreter].into_iter().chain(jits).collect()
}

pub fn check_all(cases: Vec<Case>) {
    let backends = backends();
    let mut devices = HashMap::new();
    let mut failures = Vec::new();
    for case in &cases {
        let uses_lds = case.code.contains("ds") || case.code.contains("shared");
        let code = kernel::assemble(case.target, &case.code, uses_lds);
        for (index, &backend) in backends.iter().enumerate() {
            let key = (case.target, index);
            let open = || Device::open(case.target, backend);
            if let Err(what) = case.check(devices.entry(key).or_insert_with(open), &code) {
                failures.push(format!(
                    "{} {backend:?} `{}`: {what}",
                    case.target, case.code
                ));
                // A fault stops its queue.
                devices.remove(&key);
                break;
            }
        }
    }
    assert!(failures.is_empty(), "\n{}", failures.join("\n"));
}
