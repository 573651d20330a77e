//! Picks x86 instructions for a block, once for both vector instruction sets.
//!
//! A lane value is one register for each strip of the pass. A 64-bit one is two for each strip,
//! with the lanes in the order in which `unpack` leaves them. Instructions are chosen freely for
//! combinations of operations: the allocator drops whatever that leaves unused.

mod bounds;
mod checked;
mod exit;
mod float;
mod guess;
mod index;
mod integer;
mod lines;
mod mask;
mod memory;
mod permute;
mod probe;
mod product;
mod scalar;

use super::codes::{self, Both};
use super::footprint::Footprints;
use super::frame::ROW;
use super::linker::{Constant, Linker};
use super::mir::{
    Arg, Base, Condition, FIRST_LANE, FIRST_MASK_BYTE, Home, Inst, Kind, Label, Memory, Program,
    Reg, Role, Step, Target,
};
use super::plan::{BlockKind, MAX_UNROLLED, Plan};
use super::windows::Layout;
use crate::Vectors;
use crate::wave::{Row, Wave};
use iced_x86::{Code, Register};
use mask::Mask;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::mem::offset_of;
use wavesmith_ir::{self as ir, Block, Op, Pattern, Value, Width, scalar_slot};
use wavesmith_lift::SpecialisedBlock;

type Regs = SmallVec<[Reg; 8]>;

const RAX: Arg = Arg::Fixed(Register::RAX);
const EAX: Arg = Arg::Fixed(Register::EAX);

/// About how much code a probed access takes for a strip, in operations of the simplest kind.
const PROBE_OPERATIONS: usize = 48;

struct Lowering<'a> {
    /// `None` for a whole group's block.
    specialised: Option<&'a SpecialisedBlock>,
    block: &'a Block,
    footprints: &'a Footprints,
    /// The host address of the first byte of each of their extents.
    extent_pointers: Vec<Reg>,
    /// The conditions that have been checked.
    assumed: Vec<Value>,
    plan: &'a Plan,
    linker: &'a mut Linker,
    vectors: Vectors,
    program: Program,
    start: Label,
    fallback: Label,
    scalars: Vec<Option<Reg>>,
    /// Where escaping lane values, and ballots that loops collect, are kept.
    kept: FxHashMap<Value, Memory>,
    /// Rows that hold a uniform value in every lane.
    splat_rows: FxHashMap<Value, Memory>,
    /// The pieces of LDS that are kept in registers, by their numbers.
    lines: FxHashMap<usize, Reg>,
    pass: Pass,
    /// The passes after the first, where they are unrolled.
    later_passes: Vec<Pass>,
    float_environment: float::Known,
    spans: probe::Spans,
    reaches: FxHashMap<bounds::Target, bounds::Reach>,
}

/// What is in registers. In a loop, it lasts for one pass.
#[derive(Default)]
struct Pass {
    /// Zero in a loop, where a register counts.
    first_lane: usize,
    lanes: FxHashMap<Value, Regs>,
    masks: FxHashMap<Value, Mask>,
    /// By their addresses.
    constants: FxHashMap<(u64, Kind), Reg>,
    probes: FxHashMap<probe::Key, probe::Probe>,
    /// Where a row starts, counted from the pass's first lane, for an extent and a layout.
    pointers: FxHashMap<(usize, Layout, u32), Reg>,
    /// Results of loads that are made when they are first used.
    put_off: Vec<Value>,
}

pub(super) fn lower_wave(specialised: &SpecialisedBlock, linker: &mut Linker) -> Program {
    let block = &specialised.block;
    let footprints = match specialised.fallback {
        Some(_) => Footprints::of_wave(block, linker.vectors),
        None => Footprints::default(),
    };
    let kind = if specialised.is_in_loop {
        BlockKind::InLoop
    } else {
        BlockKind::Plain
    };
    let plan = Plan::new(block, &footprints, linker.vectors, kind);
    lower(block, Some(specialised), &footprints, &plan, linker)
}

/// `None` if it is too large to pay.
pub(super) fn lower_group(block: &Block, linker: &mut Linker) -> Option<Program> {
    let footprints = Footprints::of_group(block, linker.vectors);
    let plan = Plan::new(block, &footprints, linker.vectors, BlockKind::Group);
    let size = |&value: &Value| match block[value].op {
        _ if !block[value].on_lanes() => 0,
        Op::Memory(_) if !footprints.of.contains_key(&value) => PROBE_OPERATIONS,
        _ => 1,
    };
    (plan.order.iter().map(size).sum::<usize>() * plan.strips * plan.passes <= MAX_UNROLLED)
        .then(|| lower(block, None, &footprints, &plan, linker))
}

fn lower(
    block: &Block,
    specialised: Option<&SpecialisedBlock>,
    footprints: &Footprints,
    plan: &Plan,
    linker: &mut Linker,
) -> Program {
    let unrolled = if plan.has_loops { 1 } else { plan.passes };
    let later_passes = (1..unrolled).map(|pass| Pass {
        first_lane: pass * plan.strips * linker.vectors.lanes(),
        ..Pass::default()
    });
    let later_passes = later_passes.collect();
    let mut program = Program::with_capacity(2 * plan.strips * block.insts.len());
    let [start, fallback] = [(); 2].map(|()| program.label());
    program.steps.push(Step::Label(start));
    let mut lowering = Lowering {
        specialised,
        block,
        footprints,
        extent_pointers: Vec::new(),
        assumed: Vec::new(),
        fallback,
        plan,
        vectors: linker.vectors,
        linker,
        program,
        start,
        scalars: vec![None; block.insts.len()],
        kept: FxHashMap::default(),
        splat_rows: FxHashMap::default(),
        lines: FxHashMap::default(),
        pass: Pass::default(),
        later_passes,
        float_environment: float::Known::default(),
        spans: probe::spans(block, plan),
        reaches: FxHashMap::default(),
    };
    let stores = |inst: &ir::Inst| matches!(inst.op, Op::Memory(access) if access.publishes());
    if block.insts.iter().any(stores) {
        let flag = Arg::Memory(Memory::wave(offset_of!(Wave, has_written)));
        lowering.effect(Code::Mov_rm8_imm8, &[flag, Arg::byte(1)]);
    }
    let (early, rest) = plan.order.split_at(plan.before_checks);
    early.iter().for_each(|&value| lowering.operation(value));
    let extents = footprints.extents.iter();
    lowering.extent_pointers = extents
        .map(|extent| lowering.check_extent(extent))
        .collect();
    let stage_of = |value: &Value| plan.stage[value.index()];
    for stage in rest.chunk_by(|a, b| stage_of(a) == stage_of(b)) {
        match stage_of(&stage[0]) % 2 == 1 && plan.passes > 1 {
            true if plan.has_loops => lowering.in_loop(stage),
            true => lowering.unrolled(stage),
            false => stage.iter().for_each(|&value| lowering.operation(value)),
        }
    }
    lowering.exit();
    lowering.program
}

fn scalar_home(slot: u8) -> Memory {
    Memory::wave(offset_of!(Wave, scalars) + 4 * usize::from(slot))
}

fn vector_home(register: u16) -> Memory {
    Memory::wave(offset_of!(Wave, vectors) + ROW * usize::from(register))
}

impl Lowering<'_> {
    fn pass_lanes(&self) -> usize {
        self.plan.strips * self.vectors.lanes()
    }

    fn first_lane_of(&self, strip: usize) -> usize {
        self.pass.first_lane + strip * self.vectors.lanes()
    }

    fn unrolled(&mut self, run: &[Value]) {
        for _ in 0..self.plan.passes {
            run.iter().for_each(|&value| self.operation(value));
            self.catch_up();
            std::mem::swap(&mut self.pass, &mut self.later_passes[0]);
            self.later_passes.rotate_left(1);
        }
    }

    fn in_loop(&mut self, run: &[Value]) {
        for &value in run
            .iter()
            .filter(|&&value| self.block[value].op == Op::Ballot)
        {
            let slot = self.program.slot(8);
            self.effect(Code::Mov_rm64_imm32, &[Arg::Memory(slot), Arg::signed(0)]);
            self.kept.insert(value, slot);
        }
        self.prepare_probes(run);
        let [top, next] = [(); 2].map(|()| self.program.label());
        self.join(top);
        if self.block.active_lanes_only && !self.block.entry.full_exec {
            let active = scalar_home(scalar_slot::EXEC).indexed(Base::Fixed(FIRST_MASK_BYTE), 1);
            let (code, zero) = match self.pass_lanes() {
                8 => (Code::Cmp_rm8_imm8, iced_x86::OpKind::Immediate8),
                16 => (Code::Cmp_rm16_imm8, iced_x86::OpKind::Immediate8to16),
                _ => (Code::Cmp_rm32_imm8, iced_x86::OpKind::Immediate8to32),
            };
            self.effect(code, &[Arg::Memory(active), Arg::Immediate(zero, 0)]);
            self.jump(Condition::Equal, next);
        }
        run.iter().for_each(|&value| self.operation(value));
        self.join(next);
        let counters = [FIRST_MASK_BYTE, FIRST_LANE].map(Arg::Fixed);
        for (counter, step) in counters
            .into_iter()
            .zip([self.pass_lanes() / 8, self.pass_lanes()])
        {
            self.effect(Code::Add_rm64_imm32, &[counter, Arg::signed(step as i32)]);
        }
        self.effect(
            Code::Cmp_rm64_imm32,
            &[counters[1], Arg::signed(self.block.wave_lanes as i32)],
        );
        self.jump(Condition::Below, top);
        for counter in counters {
            self.effect(Code::Xor_r64_rm64, &[counter, counter]);
        }
    }

    /// A place that more than one path reaches.
    fn join(&mut self, label: Label) {
        self.program.steps.extend([Step::Flush, Step::Label(label)]);
        self.pass = Pass::default();
        self.float_environment = float::Known::default();
    }

    fn operation(&mut self, value: Value) {
        let inst = &self.block[value];
        match inst.op {
            Op::Memory(access) => self.access(value, access),
            Op::Loaded(_) => {}
            Op::SetVector(register) => self.set_vector(register, inst),
            Op::Ballot => self.ballot(value),
            Op::Product(product) => self.product(value, product),
            _ if !inst.on_lanes() => self.scalar_operation(value),
            Op::SetIndexed => {
                let row = self.indexed_row(inst.args[2]);
                let old = self.load_row(row);
                let new = self.merged(inst, |_| old);
                self.store_row(&new, row);
            }
            _ if inst.ty.width == Width::Bool => {
                let mask = self.mask_operation(inst);
                self.pass.masks.insert(value, mask);
            }
            _ => {
                let regs = self.lanes_operation(value, inst);
                self.pass.lanes.insert(value, regs);
            }
        }
        if self.plan.escapes[value.index()] {
            self.keep(value);
        }
    }

    fn lanes_operation(&mut self, value: Value, inst: &ir::Inst) -> Regs {
        match inst.op {
            Op::Int(op) => self.integer(value, op),
            Op::Float(op, env) => self.float(inst, op, env),
            Op::Shuffle => self.shuffle(inst),
            Op::GetIndexed => {
                let row = self.indexed_row(inst.args[0]);
                self.load_row(row)
            }
            _ => {
                let source = self.lanes(inst.args[0]);
                let load = Kind::Vector.load(self.vectors);
                source
                    .iter()
                    .map(|&reg| self.define(Kind::Vector, load, &[Arg::Any(reg)]))
                    .collect()
            }
        }
    }

    /// What a register write leaves in the register.
    fn merged(&mut self, write: &ir::Inst, old: impl FnOnce(&mut Self) -> Regs) -> Regs {
        let new = self.lanes(write.args[0]);
        if self.is_true(write.args[1]) {
            return new;
        }
        let (mask, old) = (self.mask(write.args[1]), old(self));
        self.blend(&mask, &new, &old)
    }

    fn set_vector(&mut self, register: u16, write: &ir::Inst) {
        let row = vector_home(register);
        let read = self
            .block
            .values()
            .find(|(_, inst)| inst.op == Op::GetVector(register));
        let read = read
            .and_then(|(read, _)| self.pass.lanes.get(&read))
            .cloned();
        let new = self.merged(write, |this| {
            read.clone()
                .unwrap_or_else(|| this.homed(Kind::Vector, row, 1))
        });
        self.program
            .steps
            .extend(read.into_iter().flatten().map(Step::Unhome));
        self.store_row(&new, row);
    }

    fn indexed_row(&mut self, index: Value) -> Memory {
        let index = self.scalar(index);
        let bytes = self.update(
            Kind::Dword,
            Code::Shl_rm32_imm8,
            index,
            &[Arg::byte(ROW.ilog2())],
        );
        let first = vector_home(0).indexed(Base::Virtual(bytes), 1);
        Memory::at(
            self.define(Kind::Qword, Code::Lea_r64_m, &[Arg::Memory(first)]),
            0,
        )
    }

    /// The place in `row`, or in the two rows of a 64-bit value, of one of the pass's registers.
    fn strip_in(&self, row: Memory, register: usize, rows: usize) -> Memory {
        let place = row.plus(register % rows * ROW + 4 * self.first_lane_of(register / rows));
        match self.plan.has_loops {
            true => place.indexed(Base::Fixed(FIRST_LANE), 4),
            false => place,
        }
    }

    /// Registers that are read from a row when they are needed.
    fn homed(&mut self, kind: Kind, row: Memory, rows: usize) -> Regs {
        let home = |this: &mut Self, register| {
            let home = Home::Memory(this.strip_in(row, register, rows));
            this.register(kind, Some(home))
        };
        (0..self.plan.strips * rows)
            .map(|register| home(self, register))
            .collect()
    }

    fn load_row(&mut self, row: Memory) -> Regs {
        let strips = 0..self.plan.strips;
        strips
            .map(|strip| self.load(Kind::Vector, self.strip_in(row, strip, 1)))
            .collect()
    }

    fn store_row(&mut self, regs: &[Reg], row: Memory) {
        for (register, &reg) in regs.iter().enumerate() {
            let place = self.strip_in(row, register, regs.len() / self.plan.strips);
            self.program.steps.push(Step::Store(reg, place));
        }
    }

    fn keep(&mut self, value: Value) {
        let regs = match self.block[value].ty.width {
            Width::Bool => {
                let mask = self.mask(value);
                self.upright(&mask)
            }
            _ => self.lanes(value),
        };
        let new_row = || self.program.slot(ROW * regs.len() / self.plan.strips);
        let row = *self.kept.entry(value).or_insert_with(new_row);
        self.store_row(&regs, row);
    }

    /// Where all lanes of a cross-lane operation's source are.
    fn whole_row(&mut self, value: Value) -> Memory {
        match self.block[value].op {
            Op::Pattern(pattern) => {
                let (row, lanes) = (self.program.slot(ROW), self.vectors.lanes());
                for first in (0..self.block.wave_lanes as usize).step_by(lanes) {
                    let strip = self.table(|lane| pattern.at(first + lane as usize));
                    self.program
                        .steps
                        .push(Step::Store(strip, row.plus(4 * first)));
                }
                row
            }
            Op::GetVector(register) => vector_home(register),
            Op::Sum(register) => {
                self.kept[&self.block[value].args[0]].plus(ROW * usize::from(register))
            }
            _ => self.kept[&value],
        }
    }

    /// A 32-bit or 64-bit value in vector registers.
    fn lanes(&mut self, value: Value) -> Regs {
        if let Some(regs) = self.pass.lanes.get(&value) {
            return regs.clone();
        }
        if self.pass.put_off.contains(&value) {
            self.load_from_windows(value);
            return self.lanes(value);
        }
        let inst = &self.block[value];
        let rows = inst.ty.width.bits() as usize / 32;
        let regs = match inst.op {
            Op::GetVector(register) => self.homed(Kind::Vector, vector_home(register), 1),
            Op::Pattern(pattern) => self.pattern(pattern),
            _ if inst.on_lanes() => {
                let row = self.whole_row(value);
                self.homed(Kind::Vector, row, rows)
            }
            op => {
                let reg = match (op, rows) {
                    (Op::Const(bits), 1) => self.splat(bits as u32),
                    (Op::Const(bits), _) => self.splat_qword(bits),
                    _ => {
                        let scalar = self.scalar(value);
                        self.broadcast(scalar, inst.ty.width)
                    }
                };
                Regs::from_elem(reg, self.plan.strips * rows)
            }
        };
        self.pass.lanes.insert(value, regs.clone());
        regs
    }

    fn pattern(&mut self, pattern: Pattern) -> Regs {
        if self.plan.has_loops {
            let table = self.pattern_table(pattern);
            return self.load_row(table);
        }
        let strips = 0..self.plan.strips;
        let strip = |strip| {
            let first = self.first_lane_of(strip);
            self.table(|lane| pattern.at(first + lane as usize))
        };
        strips.map(strip).collect()
    }

    /// A row that a loop can index, which an address relative to RIP is not.
    fn pattern_table(&mut self, pattern: Pattern) -> Memory {
        let row = Row(std::array::from_fn(|lane| pattern.at(lane)));
        let row = Arg::Memory(Memory::absolute(self.linker.arena.add_data(row)));
        Memory::at(self.define(Kind::Qword, Code::Lea_r64_m, &[row]), 0)
    }

    fn broadcast(&mut self, scalar: Reg, width: Width) -> Reg {
        let code = if width == Width::B64 {
            codes::BROADCAST_QWORD
        } else {
            codes::BROADCAST
        };
        self.vector(code, &[Arg::Spilled(scalar, 0, false)])
    }

    fn splat(&mut self, dword: u32) -> Reg {
        self.splat_qword(u64::from(dword) * 0x1_0000_0001)
    }

    fn splat_qword(&mut self, qword: u64) -> Reg {
        self.constant(Kind::Vector, Constant::of_qwords(qword))
    }

    /// A vector with a dword for each lane of a strip.
    fn table(&mut self, dword: impl Fn(u32) -> u32) -> Reg {
        self.constant(
            Kind::Vector,
            Constant(std::array::from_fn(|lane| dword(lane as u32))),
        )
    }

    fn constant(&mut self, kind: Kind, constant: Constant) -> Reg {
        let address = self.linker.constant(constant);
        if let Some(&reg) = self.pass.constants.get(&(address, kind)) {
            return reg;
        }
        let reg = self.register(kind, Some(Home::Memory(Memory::absolute(address))));
        self.pass.constants.insert((address, kind), reg);
        reg
    }

    fn is_true(&self, value: Value) -> bool {
        self.block.constant(value) == Some(1)
    }

    fn register(&mut self, kind: Kind, home: Option<Home>) -> Reg {
        self.program.registers.push((kind, home));
        Reg(self.program.registers.len() as u32 - 1)
    }

    fn kind(&self, reg: Reg) -> Kind {
        self.program.registers[reg.0 as usize].0
    }

    /// A register as an operand of its own kind.
    fn read(&self, reg: Reg) -> Arg {
        Arg::Use(reg, self.kind(reg))
    }

    fn push(&mut self, role: Role, code: Code, first: Arg, rest: &[Arg]) {
        let mut inst = Inst::new(role, code, &[first]);
        inst.args.extend_from_slice(rest);
        self.program.steps.push(Step::Inst(inst));
    }

    fn effect(&mut self, code: Code, args: &[Arg]) {
        self.program
            .steps
            .push(Step::Inst(Inst::effect(code, args)));
    }

    fn set_flags(&mut self, code: Code, first: Arg, second: Arg) {
        self.push(Role::SetsFlags, code, first, &[second]);
    }

    fn jump(&mut self, condition: Condition, label: Label) {
        self.program
            .steps
            .push(Step::Jump(Some(condition), Target::Label(label)));
    }

    /// An instruction whose first operand is a new register, seen as `view`.
    fn define(&mut self, view: Kind, code: Code, sources: &[Arg]) -> Reg {
        let kind = if view == Kind::HalfVector {
            Kind::Vector
        } else {
            view
        };
        let reg = self.register(kind, None);
        self.push(Role::Pure, code, Arg::Def(reg, view), sources);
        reg
    }

    /// An instruction that changes its first operand, applied to a copy of `from`.
    fn update(&mut self, kind: Kind, code: Code, from: Reg, sources: &[Arg]) -> Reg {
        let reg = self.register(kind, None);
        self.push(Role::Pure, code, Arg::Tied(reg, from), sources);
        reg
    }

    /// Gives the instruction just added a write mask.
    fn masked(&mut self, mask: Reg, zeroes: bool) {
        if let Some(Step::Inst(inst)) = self.program.steps.last_mut() {
            inst.mask = Some((mask, zeroes));
        }
    }

    fn vector(&mut self, code: Both, sources: &[Arg]) -> Reg {
        self.define(Kind::Vector, code.on(self.vectors), sources)
    }

    fn binary(&mut self, code: Both, a: Reg, b: Reg) -> Reg {
        self.vector(code, &[self.read(a), Arg::Any(b)])
    }

    fn zip(
        &mut self,
        a: &[Reg],
        b: &[Reg],
        mut each: impl FnMut(&mut Self, Reg, Reg) -> Reg,
    ) -> Regs {
        a.iter().zip(b).map(|(&a, &b)| each(self, a, b)).collect()
    }

    fn map(&mut self, a: &[Reg], mut each: impl FnMut(&mut Self, Reg) -> Reg) -> Regs {
        a.iter().map(|&a| each(self, a)).collect()
    }

    /// A register that is never allocated.
    fn temporary(&self, kind: Kind) -> Arg {
        Arg::Fixed(kind.register(self.vectors, 0))
    }
}
