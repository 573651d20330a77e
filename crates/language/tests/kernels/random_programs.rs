//! Random programs with divergent control flow give the same results with allocated registers, with
//! one register for each variable, and in a model of a wave. `WAVESMITH_SEEDS=0..10000` runs more.

use crate::{Loaded, TARGETS, seeds, wave_lanes};
use std::fmt::Write;
use wavesmith_runtime::Grid;

/// One wave or two.
const LANES: usize = 64;
const OUTPUTS: usize = 4;
/// Leaves room for one register for each.
const MOST_VARIABLES: usize = 90;
const MOST_SCALARS: usize = 30;

/// Each is a u64, whose halves are used apart as well.
type Variable = usize;
type Lanes = [u64; LANES];

#[derive(Clone, Copy)]
enum Test {
    Less(Variable, Variable),
    /// Holds in all lanes or none.
    AnyLess(Variable, Variable),
}

enum Statement {
    Declare(Variable),
    Sum(Variable, [Variable; 2], u32),
    /// Writes one half, and leaves the other.
    MixLow(Variable, Variable),
    Load(Variable, Variable),
    /// Adds a lane's value, whether or not that lane is active.
    AddLane(Variable, Variable, usize),
    /// Adds a number that passes through a variable which is written in all lanes.
    AddWidened(Variable, u32),
    If(Test, [Vec<Statement>; 2]),
    /// The same as `If`, with EXEC changed by hand, as clang does it.
    Masked([Variable; 2], [Vec<Statement>; 2]),
    /// At most so many passes.
    Loop(u32, Vec<Statement>),
    Break(Option<Test>),
}

struct Generator {
    random: fastrand::Rng,
    variables: usize,
    scalars: usize,
}

/// What can be used at some point of a program.
#[derive(Clone, Default)]
struct Context {
    visible: Vec<Variable>,
    set: Vec<Variable>,
    /// Those that every lane of the wave has set.
    set_everywhere: Vec<Variable>,
    depth: u32,
    may_break: bool,
}

impl Generator {
    fn pick(&mut self, among: &[Variable]) -> Variable {
        among[self.random.usize(..among.len())]
    }

    fn test(&mut self, context: &Context) -> Test {
        let (a, b) = (self.pick(&context.set), self.pick(&context.set));
        if self.random.u32(..4) == 0 {
            Test::AnyLess(a, b)
        } else {
            Test::Less(a, b)
        }
    }

    /// Returns the variables that it sets.
    fn inner(&mut self, context: &Context, may_break: bool) -> (Vec<Statement>, Vec<Variable>) {
        let mut inner = Context {
            depth: context.depth + 1,
            may_break,
            ..context.clone()
        };
        let length = self.random.usize(1..6);
        (self.block(&mut inner, length), inner.set)
    }

    fn arms(&mut self, context: &mut Context, may_break: bool) -> [Vec<Statement>; 2] {
        let (first, set) = self.inner(context, may_break);
        if self.random.bool() {
            return [first, Vec::new()];
        }
        let (second, also_set) = self.inner(context, may_break);
        context.set = set
            .into_iter()
            .filter(|variable| also_set.contains(variable))
            .collect();
        [first, second]
    }

    fn block(&mut self, context: &mut Context, length: usize) -> Vec<Statement> {
        (0..length).map(|_| self.statement(context)).collect()
    }

    fn statement(&mut self, context: &mut Context) -> Statement {
        let [a, b, c] = [(); 3].map(|()| self.pick(&context.set));
        let result = match self.random.bool() {
            true => context.visible[context.visible.len() - 1],
            false => self.pick(&context.visible),
        };
        let (number, choice) = (self.random.u32(..), self.random.u32(..20));
        let has_room = context.depth < 4 && self.scalars < MOST_SCALARS;
        self.scalars += usize::from((6..8).contains(&choice) || (12..16).contains(&choice));
        match choice {
            0..5 if self.variables < MOST_VARIABLES => {
                self.variables += 1;
                context.visible.push(self.variables - 1);
                return Statement::Declare(self.variables - 1);
            }
            5 => return Statement::MixLow(a, b),
            6 if has_room => {
                return Statement::AddLane(
                    a,
                    self.pick(&context.set_everywhere),
                    number as usize % LANES,
                );
            }
            7 if has_room => return Statement::AddWidened(a, number),
            8..12 if has_room => {
                return Statement::If(self.test(context), self.arms(context, context.may_break));
            }
            12 if has_room => return Statement::Masked([a, b], self.arms(context, false)),
            13..16 if has_room => {
                return Statement::Loop(number % 3 + 1, self.inner(context, true).0);
            }
            16 | 17 if context.may_break => {
                return Statement::Break((number % 4 != 0).then(|| self.test(context)));
            }
            _ => {}
        }
        context.set.push(result);
        if context.depth == 0 {
            context.set_everywhere.push(result);
        }
        match choice {
            18 => Statement::Load(result, a),
            _ => Statement::Sum(result, [b, c], number % 64),
        }
    }
}

impl std::fmt::Display for Test {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Less(a, b) => write!(f, "x{a} < x{b}"),
            Self::AnyLess(a, b) => write!(f, "any(x{a} < x{b})"),
        }
    }
}

fn text(block: &[Statement]) -> String {
    let mut out = String::new();
    for statement in block {
        let line = match statement {
            Statement::Declare(x) => format!("vector x{x}: u64"),
            Statement::Sum(x, [a, b], bits) => {
                format!("add x{x}, x{a}, x{b}\nrotl x{x}, x{x}, {bits}")
            }
            Statement::MixLow(x, a) => format!("v_xor_b32 x{x}.lo, x{x}.hi, x{a}.lo"),
            Statement::Load(x, a) => format!("load x{x}, memory[byte(x{a}, 1)]"),
            Statement::AddLane(x, a, lane) => format!("add_lane x{x}, x{a}.hi, {lane} % wave_size"),
            Statement::AddWidened(x, number) => format!("add_widened x{x}, {number}"),
            Statement::If(test, [first, second]) if second.is_empty() => {
                format!("if {test} {{\n{}}}", text(first))
            }
            Statement::If(test, [first, second]) => format!(
                "if {test} {{\n{}}} else {{\n{}}}",
                text(first),
                text(second)
            ),
            Statement::Masked([a, b], [first, second]) => format!(
                "if 1 {{\nmask saved\nv_cmp_lt_u64 {{vcc}}, x{a}, x{b}\ns_and_saveexec_b{{wave_size}} saved, {{vcc}}\ns_xor_b{{wave_size}} saved, {{exec}}, saved\n\
                 s_cbranch_execz flip\nif 1 {{\n{}}}\nflip:\ns_or_saveexec_b{{wave_size}} saved, saved\ns_xor_b{{wave_size}} {{exec}}, {{exec}}, saved\n\
                 s_cbranch_execz join\nif 1 {{\n{}}}\njoin:\ns_or_b{{wave_size}} {{exec}}, {{exec}}, saved\n}}",
                text(first),
                text(second)
            ),
            Statement::Loop(passes, body) => {
                format!(
                    "if 1 {{\nscalar left = {passes}\nwhile left != 0 {{\nsub left, left, 1\n{}}}\n}}",
                    text(body)
                )
            }
            Statement::Break(None) => "break".into(),
            Statement::Break(Some(test)) => format!("break if {test}"),
        };
        writeln!(out, "{line}").unwrap();
    }
    out
}

struct Model<'a> {
    variables: Vec<Lanes>,
    memory: &'a [u64],
    wave_lanes: usize,
}

impl Model<'_> {
    fn holds(&self, test: Test, active: u64) -> u64 {
        let (Test::Less(a, b) | Test::AnyLess(a, b)) = test;
        let less = (0..LANES).filter(|&lane| self.variables[a][lane] < self.variables[b][lane]);
        let lanes = less.fold(0, |mask, lane| mask | 1 << lane) & active;
        let waves = (0..LANES).step_by(self.wave_lanes);
        let waves = waves.map(|first| u64::MAX >> (LANES - self.wave_lanes) << first);
        match test {
            Test::AnyLess(..) => waves.filter(|wave| wave & lanes != 0).sum::<u64>() & active,
            Test::Less(..) => lanes,
        }
    }

    fn set(&mut self, x: Variable, active: u64, value: impl Fn(&[Lanes], usize) -> u64) {
        let before = self.variables.clone();
        for lane in (0..LANES).filter(|lane| active >> lane & 1 != 0) {
            self.variables[x][lane] = value(&before, lane);
        }
    }

    fn choose(&mut self, test: Test, [first, second]: &[Vec<Statement>; 2], active: u64) -> u64 {
        let lanes = self.holds(test, active);
        self.run(first, lanes) | self.run(second, active & !lanes)
    }

    /// Returns the lanes that reach the end.
    fn run(&mut self, block: &[Statement], mut active: u64) -> u64 {
        let (memory, width) = (self.memory, self.wave_lanes);
        for statement in block {
            match *statement {
                Statement::Declare(_) => {}
                Statement::Sum(x, [a, b], bits) => self.set(x, active, |v, l| {
                    v[a][l].wrapping_add(v[b][l]).rotate_left(bits)
                }),
                Statement::MixLow(x, a) => self.set(x, active, |v, l| {
                    v[x][l] >> 32 << 32 | (v[x][l] >> 32 ^ v[a][l] & 0xffff_ffff)
                }),
                Statement::Load(x, a) => {
                    self.set(x, active, |v, l| memory[v[a][l] as usize >> 8 & 255])
                }
                Statement::AddLane(x, a, lane) => self.set(x, active, |v, l| {
                    v[x][l].wrapping_add(v[a][l - l % width + lane % width] >> 32)
                }),
                Statement::AddWidened(x, number) => {
                    self.set(x, active, |v, l| v[x][l].wrapping_add(number.into()))
                }
                Statement::If(test, ref arms) => active = self.choose(test, arms, active),
                Statement::Masked([a, b], ref arms) => {
                    active = self.choose(Test::Less(a, b), arms, active)
                }
                Statement::Loop(passes, ref body) => {
                    (0..passes).fold(active, |lanes, _| self.run(body, lanes));
                }
                Statement::Break(test) => {
                    active &= !test.map_or(active, |test| self.holds(test, active))
                }
            }
        }
        active
    }
}

const HELPERS: &str = "
fn add_lane(x, source, lane) {
    scalar value
    v_readlane_b32 value, source, lane
    add x, x, value
}
fn add_widened(x, number) {
    mask saved = exec
    mov exec, -1
    vector everywhere = number
    mov exec, saved
    add_lane x, everywhere, wave_size - 1
}";

#[test]
fn allocation_changes_no_result() {
    let mut registers = [0; 2];
    for seed in seeds() {
        let mut generator = Generator {
            random: fastrand::Rng::with_seed(seed),
            variables: OUTPUTS,
            scalars: 0,
        };
        let memory: Vec<_> = (0..LANES * OUTPUTS)
            .map(|_| generator.random.u64(..))
            .collect();
        let inputs = Vec::from_iter(0..OUTPUTS);
        let mut context = Context {
            visible: inputs.clone(),
            set: inputs.clone(),
            set_everywhere: inputs,
            ..Default::default()
        };
        let program = generator.block(&mut context, 14);
        let outputs = [(); OUTPUTS].map(|()| generator.pick(&context.set));

        let target = TARGETS[seed as usize % TARGETS.len()];
        let mut model = Model {
            wave_lanes: wave_lanes(target),
            variables: memory.as_chunks().0.into(),
            memory: &memory,
        };
        model.variables.resize(generator.variables, [0; LANES]);
        model.run(&program, !0);
        let expected = outputs.map(|x| model.variables[x]);

        let load = |x| {
            format!(
                "vector x{x}: u64\nload x{x}, memory[local_id.x + {}]\n",
                LANES * x
            )
        };
        let store = |(index, x)| format!("store output[local_id.x + {}], x{x}\n", LANES * index);
        let body = String::from_iter(
            (0..OUTPUTS)
                .map(load)
                .chain([text(&program)])
                .chain(outputs.iter().enumerate().map(store)),
        );
        for (mode, registers) in ["", "unshared"].into_iter().zip(&mut registers) {
            let source =
                format!("{HELPERS}\nkernel test(output: *u64, memory: *u64) {mode} {{\n{body}}}");
            let loaded = Loaded::new(target, &source);
            let results: Vec<Lanes> =
                loaded.run(Grid::new([64], [64]), OUTPUTS, &[loaded.buffer(&memory)]);
            assert!(results == expected, "seed {seed}:\n{source}");
            *registers += loaded.kernel.metadata().unwrap().vgprs;
        }
    }
    assert!(registers[0] < registers[1], "{registers:?}");
}
