//! Checks a block's guesses, before it has changed anything.

use super::Lowering;
use super::scalar::{ADD, AND, OR};
use crate::x86::footprint::{Extent, WIDE_PITCH};
use crate::x86::frame::Frame;
use crate::x86::mir::{Arg, Condition, Inst, Kind, Memory, Reg, Step, Target};
use crate::x86::plan::Plan;
use crate::x86::routines::Request;
use iced_x86::Code::*;
use rustc_hash::{FxHashMap, FxHashSet};
use wavesmith_ir::{Block, IntOp, Op, Space, Value};

/// What a block takes for granted.
#[derive(Default)]
pub(super) struct Assumptions {
    /// For a value that must not exceed several constants, the least of them. One test serves all.
    limits: FxHashMap<Value, u64>,
    /// The conditions that have been checked, and the values whose limit has been.
    checked: FxHashSet<Value>,
}

/// The value and the constant of a condition `value <= constant`.
fn as_limit(block: &Block, condition: Value) -> Option<(Value, u64)> {
    match (block[condition].op, &block[condition].args[..]) {
        (Op::Int(IntOp::LeU), &[value, limit]) => Some((value, block.constant(limit)?)),
        _ => None,
    }
}

impl Assumptions {
    pub fn of(block: &Block, plan: &Plan) -> Self {
        let assumes = |&value: &Value| match block[value].op {
            Op::Assume | Op::Assumed => block[value].args.last().copied(),
            _ => None,
        };
        let mut pending: Vec<_> = plan.order.iter().filter_map(assumes).collect();
        let (mut all, mut seen) = (Self::default(), FxHashSet::default());
        while let Some(condition) = pending.pop() {
            if block[condition].op == Op::Int(IntOp::And) && seen.insert(condition) {
                pending.extend(&block[condition].args);
            } else if let Some((value, limit)) = as_limit(block, condition) {
                let least = all.limits.entry(value).or_insert(limit);
                *least = limit.min(*least);
            }
        }
        all
    }
}

impl Lowering<'_> {
    pub(super) fn assume(&mut self, condition: Value) {
        let (inst, limited) = (&self.block[condition], as_limit(self.block, condition));
        let subject = limited.map_or(condition, |(value, _)| value);
        if !self.assumptions.checked.insert(subject) {
            return;
        }
        let holds = match limited {
            _ if inst.op == Op::Int(IntOp::And) => {
                return inst.args.iter().for_each(|&part| self.assume(part));
            }
            Some((value, _)) => {
                let (limit, value) = (self.assumptions.limits[&value], self.scalar(value));
                let limit = self.number(self.kind(value), limit as i64);
                self.compare(self.kind(value), value, limit);
                Condition::BelowOrEqual
            }
            None => self.condition(condition),
        };
        self.jump(holds.negated(), self.fallback);
    }

    /// Returns the host address of the extent's first byte.
    pub(super) fn check_extent(&mut self, extent: &Extent) -> Reg {
        if let Some((_, pitch)) = extent.anchor.rows.filter(|_| extent.has_wide_rows) {
            let (pitch, least) = (self.scalar(pitch), self.number(Kind::Dword, WIDE_PITCH));
            self.compare(Kind::Dword, pitch, least);
            self.jump(Condition::Below, self.fallback);
        }
        let first_byte = match extent.anchor.space {
            Space::Lds => self.check_in_lds(extent),
            _ => self.check_in_memory(extent),
        };
        if extent.alignment != 0 {
            let mut anchor = self.plus(first_byte, -extent.bytes.start());
            if let Some((_, pitch)) = extent.anchor.rows {
                let pitch = self.scalar(pitch);
                anchor = self.arithmetic(OR, Kind::Qword, anchor, pitch);
            }
            let low_bits = self.number(Kind::Qword, extent.alignment.into());
            let misalignment = self.arithmetic(AND, Kind::Qword, anchor, low_bits);
            let is_misaligned = self.test(misalignment);
            self.jump(is_misaligned, self.fallback);
        }
        first_byte
    }

    /// The low half of the anchor plus a constant, modulo 2^32.
    fn low_plus(&mut self, extent: &Extent, constant: i64) -> Reg {
        let addend = self.number(Kind::Dword, constant);
        match extent.anchor.low.map(|low| self.scalar(low)) {
            Some(low) if constant == 0 => low,
            Some(low) => self.arithmetic(ADD, Kind::Dword, low, addend),
            None => addend,
        }
    }

    fn check_in_lds(&mut self, extent: &Extent) -> Reg {
        let first = self.low_plus(extent, *extent.bytes.start());
        let length = self.length(extent, &extent.bytes);
        let end = self.arithmetic(ADD, Kind::Qword, length, first);
        let (origin, size) = self.lds_range(extent.anchor.base);
        self.compare(Kind::Qword, end, size);
        self.jump(Condition::Above, self.fallback);
        self.arithmetic(ADD, Kind::Qword, origin, first)
    }

    fn check_in_memory(&mut self, extent: &Extent) -> Reg {
        let Extent {
            anchor,
            lows,
            bytes,
            ..
        } = extent;
        let low = self.low_plus(extent, *lows.start());
        if anchor.low.is_some() || anchor.rows.is_some() || *lows.start() < 0 {
            let length = self.length(extent, lows);
            match self.constant_in(length) {
                Some(length) => {
                    let last_start = self.number(Kind::Dword, -(length as i64));
                    self.compare(Kind::Dword, low, last_start);
                }
                None => {
                    let end = self.arithmetic(ADD, Kind::Qword, length, low);
                    let boundary = self.number(Kind::Qword, 1 << 32);
                    self.compare(Kind::Qword, end, boundary);
                }
            }
            self.jump(Condition::Above, self.fallback);
        }
        let mut address = self.plus(low, bytes.start() - lows.start());
        let has_high = self.block.constant(anchor.high) != Some(0);
        if has_high {
            let high = self.scalar(anchor.high);
            let high = self.update(Kind::Qword, Shl_rm64_imm8, high, &[Arg::byte(32)]);
            address = self.arithmetic(ADD, Kind::Qword, high, address);
        }
        if !has_high || self.block.constant(anchor.base) != Some(0) {
            let base = self.scalar(anchor.base);
            address = self.arithmetic(ADD, Kind::Qword, base, address);
        }
        self.check_cached(extent, address);
        address
    }

    /// An address outside the cached range has its own looked up first.
    fn check_cached(&mut self, extent: &Extent, address: Reg) {
        let Extent { anchor, .. } = extent;
        let slot = self.linker.cache_slot(anchor.space, false, anchor.writes);
        let [start, len] = self.cached_range(slot).map(Arg::Memory);
        let bytes = self.length(extent, &extent.bytes);
        let into_cached = self.update(Kind::Qword, Sub_r64_rm64, address, &[start]);
        self.set_flags(Cmp_r64_rm64, self.read(into_cached), len);
        let request = Request::Locate {
            space: anchor.space,
            writes: anchor.writes,
            slot,
        };
        let into_range = self.register(Kind::Qword, None);
        let result = Arg::Def(into_range, Kind::Qword);
        let usual = Inst::effect(Mov_r64_rm64, &[result, self.read(into_cached)]);
        let step = |code, args: &[Arg]| Step::Inst(Inst::effect(code, args));
        let place = Memory::frame(Frame::BASE);
        let rare = vec![
            Step::Store(address, place),
            Step::Request(self.linker.arena.add_data(request)),
            step(Mov_r64_rm64, &[result, Arg::Memory(place)]),
            step(Sub_r64_rm64, &[result, start]),
            step(Cmp_r64_rm64, &[result, len]),
            Step::Jump(Some(Condition::NotBelow), Target::Label(self.fallback)),
        ];
        self.guard(Some(Condition::NotBelow), vec![usual], rare);
        let end = self.arithmetic(ADD, Kind::Qword, into_range, bytes);
        self.set_flags(Cmp_r64_rm64, self.read(end), len);
        self.jump(Condition::Above, self.fallback);
    }

    /// From the start of a range in the first row to its end in the last.
    fn length(&mut self, extent: &Extent, range: &std::ops::RangeInclusive<i64>) -> Reg {
        let length = range.end() - range.start() + 1;
        match extent.anchor.rows {
            Some((last, pitch)) => {
                let last = self.times(pitch, last);
                self.plus(last, length)
            }
            None => self.number(Kind::Qword, length),
        }
    }

    pub(super) fn times(&mut self, dword: Value, factor: u32) -> Reg {
        let operands = [
            Arg::Use(self.scalar(dword), Kind::Qword),
            Arg::signed(factor as i32),
        ];
        self.define(Kind::Qword, Imul_r64_rm64_imm32, &operands)
    }
}
