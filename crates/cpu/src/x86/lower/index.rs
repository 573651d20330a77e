//! Addresses that are a uniform base plus a scaled 32-bit index.
//!
//! Machine code makes them with 64-bit arithmetic on halves. Checking the index instead leaves all
//! of that dead.

use super::Lowering;
use super::bounds::Bounds;
use super::scalar::{ADD, OR, SUB};
use crate::x86::mir::{Arg, Condition, Kind, Reg};
use crate::x86::routines::Scale;
use iced_x86::Code::{Sar_rm64_imm8, Shl_rm64_imm8};
use wavesmith_ir::{IntOp, Op, Value};

#[derive(Clone, Copy)]
pub(super) struct Index {
    /// The halves of what is added to the access's base.
    pub addend: [Value; 2],
    pub lanes: Value,
    pub scale: Scale,
}

impl Lowering<'_> {
    /// The arguments of an operation that is done in the same run as an access.
    fn args_of(&self, value: Value, op: IntOp, access: Value) -> Option<&[Value]> {
        let inst = &self.block[value];
        (inst.op == Op::Int(op) && self.is_near(value, access)).then_some(&inst.args)
    }

    /// A sum as its uniform term and its term on lanes.
    fn mixed_sum(&self, value: Value, access: Value) -> Option<(Value, Value)> {
        match *self.args_of(value, IntOp::Add, access)? {
            [a, b] if !self.block[a].on_lanes() => Some((a, b)),
            [a, b] if !self.block[b].on_lanes() => Some((b, a)),
            _ => None,
        }
    }

    fn shifted(&self, value: Value, op: IntOp, access: Value) -> Option<(Value, u64)> {
        let args = self.args_of(value, op, access)?;
        Some((args[0], self.block.constant(args[1])?))
    }

    pub(super) fn index_of(&self, access: Value) -> Option<Index> {
        let [low, high] = [2, 3].map(|place| self.block[access].args[place]);
        let (base_low, offset) = self.mixed_sum(low, access)?;
        let &[sum, carry] = self.args_of(high, IntOp::Add, access)? else {
            return None;
        };
        let choices = self.args_of(carry, IntOp::Select, access)?;
        let sides = self.args_of(choices[0], IntOp::LtU, access)?;
        let is_carry = sides[0] == low
            && [base_low, offset].contains(&sides[1])
            && [1, 2].map(|arm| self.block.constant(choices[arm])) == [Some(1), Some(0)];
        is_carry.then_some(())?;
        let index = |base_high, lanes, shift, is_signed| Index {
            addend: [base_low, base_high],
            lanes,
            scale: Scale { shift, is_signed },
        };
        if !self.block[sum].on_lanes() {
            return Some(index(sum, offset, 0, false));
        }
        let (base_high, above) = self.mixed_sum(sum, access)?;
        if self.shifted(above, IntOp::Sar, access) == Some((offset, 31)) {
            return Some(index(base_high, offset, 0, true));
        }
        let (lanes, shift) = self.shifted(offset, IntOp::Shl, access)?;
        let extends = |op| self.shifted(above, op, access) == Some((lanes, 32 - shift));
        (extends(IntOp::Sar) || extends(IntOp::Shr))
            .then(|| index(base_high, lanes, shift as u8, extends(IntOp::Sar)))
    }

    /// The address that an index of zero gives, but for the access's offset.
    pub(super) fn indexed_base(&mut self, base: Value, index: Index) -> Reg {
        let [base, low, high] = [base, index.addend[0], index.addend[1]].map(|at| self.scalar(at));
        let high = self.update(Kind::Qword, Shl_rm64_imm8, high, &[Arg::byte(32)]);
        let addend = self.arithmetic(OR, Kind::Qword, high, low);
        self.arithmetic(ADD, Kind::Qword, addend, base)
    }

    /// The origin is the address of the least index that is valid, and the limit counts in indices.
    pub(super) fn indexed_bounds(
        &mut self,
        slot: usize,
        base: Reg,
        span: &std::ops::Range<i64>,
        Scale { shift, is_signed }: Scale,
    ) -> Bounds {
        let [start, len] = (self.cached_range(slot)).map(|field| self.load(Kind::Qword, field));
        let (least, greatest) = match is_signed {
            true => (i32::MIN.into(), i32::MAX.into()),
            false => (0, u32::MAX.into()),
        };
        let by =
            |this: &mut Self, code, reg| this.update(Kind::Qword, code, reg, &[Arg::byte(shift)]);
        let (first, room) = (
            self.plus(base, span.start),
            self.plus(len, span.start - span.end),
        );
        let to_start = self.arithmetic(SUB, Kind::Qword, start, first);
        let rounded_up = self.plus(to_start, (1 << shift) - 1);
        let (in_range, least) = (
            by(self, Sar_rm64_imm8, rounded_up),
            self.number(Kind::Qword, least),
        );
        self.compare(Kind::Qword, in_range, least);
        let bias = self.choose(Condition::Less, least, in_range);
        let to_origin = by(self, Shl_rm64_imm8, bias);
        let origin = self.arithmetic(ADD, Kind::Qword, to_origin, first);
        // All four are small if some index is valid, and else one of them is negative.
        let skipped = self.arithmetic(SUB, Kind::Qword, origin, start);
        let bytes_left = self.arithmetic(SUB, Kind::Qword, room, skipped);
        let greatest = self.number(Kind::Qword, greatest);
        let indices_left = self.arithmetic(SUB, Kind::Qword, greatest, bias);
        let slack = [room, bytes_left, indices_left]
            .into_iter()
            .fold(skipped, |slack, part| {
                self.arithmetic(OR, Kind::Qword, slack, part)
            });
        let elements_left = by(self, Sar_rm64_imm8, bytes_left);
        Bounds {
            origin,
            limit: self.least(elements_left, indices_left),
            slack,
            bias: Some(bias),
        }
    }
}
