//! Integer and bit operations, on one element.

use super::{builder::Value, function::Function};
use crate::brig::*;

impl<'b> Function<'b> {
    pub fn integer(&self, i: &Instruction, x: &[Value<'b>]) -> Value<'b> {
        use Opcode::*;
        let (bits, is_signed, a) = (i.ty.bits, i.ty.is_signed(), x[0]);
        let signed = |name: &str| format!("{}{name}", if is_signed { 's' } else { 'u' });
        let flag = |value: i32| self.b.int(1, value);
        let wide = |value: Value<'b>| value.resize(2 * bits, is_signed);
        let wide24 =
            |value: Value<'b>| (value << 8).shift_right(is_signed, 8).resize(64, is_signed);
        // Shifts, offsets and widths wrap around.
        let count = |value: Value<'b>| value.to(bits) & i128::from(bits - 1);
        let mask = |offset, width| ((self.b.int(bits, 1) << count(width)) - 1) << count(offset);
        let merge =
            |mask: Value<'b>, ones: Value<'b>, zeros: Value<'b>| (ones & mask) | (zeros & !mask);
        let position = |value: Value<'b>, name| {
            value
                .is("ne", 0)
                .select(value.apply(name, &[flag(1)]).to(32), -1)
        };
        match i.opcode {
            Add if i.packing.saturates => a.apply(&signed("add.sat"), &x[1..]),
            Sub if i.packing.saturates => a.apply(&signed("sub.sat"), &x[1..]),
            Mul if i.packing.saturates => {
                let product = wide(a) * wide(x[1]);
                let limit = match is_signed {
                    true => (a ^ x[1]).is("slt", 0).select(a.top_bit(), !a.top_bit()),
                    false => a.constant(-1),
                };
                let low = product.to(bits);
                wide(low).is("eq", product).select(low, limit)
            }
            Add => a + x[1],
            Sub => a - x[1],
            Mul => a * x[1],
            Mad => a * x[1] + x[2],
            MulHi => ((wide(a) * wide(x[1])) >> i128::from(bits)).to(bits),
            // LLVM would drop whatever depends on a division that overflows.
            Div => a.binary(&signed("div"), x[1]).unary("freeze"),
            Rem if is_signed => a
                .binary("srem", x[1].is("ne", -1).select(x[1], 1))
                .unary("freeze"),
            Rem => a.binary("urem", x[1]).unary("freeze"),
            Abs => a.apply("abs", &[flag(0)]),
            Neg => -a,
            Max => a.apply(&signed("max"), &x[1..]),
            Min => a.apply(&signed("min"), &x[1..]),
            Carry => (a + x[1]).is("ult", a).to(bits),
            Borrow => a.is("ult", x[1]).to(bits),
            Mul24 | Mad24 | Mul24Hi | Mad24Hi => {
                let shift = if matches!(i.opcode, Mul24 | Mad24) {
                    0
                } else {
                    32
                };
                let product = ((wide24(a) * wide24(x[1])) >> shift).to(32);
                x.get(2).map_or(product, |&addend| product + addend)
            }
            Shl => a << count(x[1]),
            Shr => a.shift_right(is_signed, count(x[1])),
            And => a & x[1],
            Or => a | x[1],
            Xor => a ^ x[1],
            Not => !a,
            PopCount => a.apply("ctpop", &[]).to(32),
            FirstBit if i.source_type.is_signed() => position(a.is("slt", 0).select(!a, a), "ctlz"),
            FirstBit => position(a, "ctlz"),
            LastBit => position(a, "cttz"),
            BitRev => a.apply("bitreverse", &[]),
            BitMask => mask(a, x[1]),
            BitSelect => merge(a, x[1], x[2]),
            BitInsert => merge(mask(x[2], x[3]), x[1] << count(x[2]), a),
            BitExtract if is_signed => {
                let above = count(-x[2]);
                let field = (a.shift_right(true, count(x[1])) << above).shift_right(true, above);
                above.is("ne", 0).select(field, 0)
            }
            BitExtract => (a >> count(x[1])) & mask(a.constant(0), x[2]),
            BitAlign => x[1].apply("fshr", &[a, x[2]]),
            ByteAlign => x[1].apply("fshr", &[a, x[2] * 8]),
            other => unreachable!("{other:?} takes no integers"),
        }
    }
}
