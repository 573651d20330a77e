//! Checks a block's guesses, before it has changed anything.

use super::scalar::{ADD, AND, OR, SUB};
use super::{Lowering, RAX};
use crate::x86::footprint::Extent;
use crate::x86::frame::Frame;
use crate::x86::mir::{Arg, Condition, Inst, Kind, Memory, Reg, Role, Step, Target};
use crate::x86::routines::Request;
use iced_x86::Code::*;
use wavesmith_ir::{IntOp, Op, Space, Value};

impl Lowering<'_> {
    pub(super) fn assume(&mut self, condition: Value) {
        let inst = &self.block[condition];
        if inst.op == Op::Int(IntOp::And) {
            return inst.args.iter().for_each(|&part| self.assume(part));
        }
        if !self.assumed.contains(&condition) {
            self.assumed.push(condition);
            let holds = self.condition(condition);
            self.jump(holds.negated(), self.fallback);
        }
    }

    /// Returns the host address of the extent's first byte.
    pub(super) fn check_extent(&mut self, extent: &Extent) -> Reg {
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
            let end = self.arithmetic(ADD, Kind::Qword, length, low);
            let boundary = self.number(Kind::Qword, 1 << 32);
            self.compare(Kind::Qword, end, boundary);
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

    /// An address in the cached range fails at once. Any other has the range looked up first.
    fn check_cached(&mut self, extent: &Extent, address: Reg) {
        let Extent { anchor, .. } = extent;
        let slot = self.linker.cache_slot(anchor.space, false, anchor.writes);
        let [start, len] = self.cached_range(slot);
        let bytes = self.length(extent, &extent.bytes);
        let start = self.load(Kind::Qword, start);
        let into_range = self.arithmetic(SUB, Kind::Qword, address, start);
        let room = self.load(Kind::Qword, len);
        let room = self.arithmetic(SUB, Kind::Qword, room, bytes);
        let spare = self.arithmetic(SUB, Kind::Qword, room, into_range);
        // All three are small if the bytes are in the range, and else one of them is negative.
        let slack = [room, into_range].into_iter().fold(spare, |slack, part| {
            self.arithmetic(OR, Kind::Qword, slack, part)
        });
        let zero = self.number(Kind::Qword, 0);
        self.compare(Kind::Qword, slack, zero);
        let request = Request::Locate {
            space: anchor.space,
            writes: anchor.writes,
            slot,
        };
        let step = |code, args: &[Arg]| Step::Inst(Inst::new(Role::Effect, code, args));
        let fall_back = |condition| Step::Jump(Some(condition), Target::Label(self.fallback));
        let [start, _] = self.cached_range(slot);
        let answer = Arg::Memory(Memory::frame(Frame::LOADED));
        let rare = vec![
            Step::Store(address, Memory::frame(Frame::BASE)),
            Step::Store(bytes, Memory::frame(Frame::MASK)),
            step(
                Mov_r64_rm64,
                &[RAX, Arg::Memory(Memory::frame(Frame::BASE))],
            ),
            step(Sub_r64_rm64, &[RAX, Arg::Memory(start)]),
            step(Cmp_r64_rm64, &[RAX, Arg::Memory(len)]),
            fall_back(Condition::Below),
            Step::Request(self.linker.arena.add_data(request)),
            step(Cmp_rm32_imm32, &[answer, Arg::dword(0)]),
            fall_back(Condition::Equal),
        ];
        self.guard(Some(Condition::Less), Vec::new(), rare);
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
