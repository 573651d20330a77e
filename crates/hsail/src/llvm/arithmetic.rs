//! Instructions that work element by element. A type that is not packed has one element.

use super::{builder::Value, function::Function};
use crate::{Checked, brig::*, require};

impl<'b> Function<'b> {
    pub fn arithmetic(&self, i: &Instruction) -> Checked<Value<'b>> {
        use Opcode::*;
        let (own, other, number) = (i.ty, i.source_type, Type::U32);
        let types: &[Type] = match i.opcode {
            Abs | Neg | Not | Mov | BitRev | Ceil | Floor | Rint | Trunc | Fract | Sqrt | NCos
            | NExp2 | NLog2 | NRcp | NRsqrt | NSin | NSqrt => &[own],
            Fma | NFma | Mad | Mad24 | Mad24Hi | BitSelect | BitAlign | ByteAlign => &[own; 3],
            Shl | Shr => &[own, number],
            BitMask => &[number; 2],
            BitExtract => &[own, number, number],
            BitInsert => &[own, own, number, number],
            Cmov if own.is_packed() => &[own; 3],
            Cmov => &[Type::B1, own, own],
            PopCount | FirstBit | LastBit => &[other],
            Class => &[other, number],
            Cmp => &[other; 2],
            _ => &[own; 2],
        };
        let mut sources = Vec::new();
        for (index, &ty) in types.iter().enumerate() {
            let is_shift = index == 1 && matches!(i.opcode, Shl | Shr);
            require(ty.count == own.count || is_shift, "its two types disagree")?;
            let mut elements = self.source(i, index + 1, ty)?.split(ty.bits);
            if i.packing.is_scalar.get(index) == Some(&true) {
                elements.truncate(1);
            }
            sources.push(elements);
        }
        let one = |index: usize| {
            let pick = |elements: &Vec<Value<'b>>| elements[index.min(elements.len() - 1)];
            let x: Vec<_> = sources.iter().map(pick).collect();
            match i.opcode {
                Mov => x[0],
                Cmov => x[0].is("ne", 0).select(x[1], x[2]),
                Cmp => self.compare(i, x[0], x[1]),
                Class => self.class(x[0], x[1]),
                _ if own.is_float() => self.float(i, &x),
                _ => self.integer(i, &x),
            }
        };
        let results = match own.is_packed() && sources.iter().all(|own| own.len() == 1) {
            // With scalar sources alone, the destination keeps its other elements.
            true => [&[one(0)], &self.source(i, 0, own)?.split(own.bits)[1..]].concat(),
            false => (0..own.count as usize).map(one).collect(),
        };
        Ok(Value::join(&results))
    }

    fn compare(&self, i: &Instruction, a: Value<'b>, b: Value<'b>) -> Value<'b> {
        use Compare::*;
        // The signalling forms differ only in an exception.
        let [float, signed, unsigned] = match i.compare {
            Eq | Seq => ["oeq", "eq", "eq"],
            Ne | Sne => ["one", "ne", "ne"],
            Lt | Slt => ["olt", "slt", "ult"],
            Le | Sle => ["ole", "sle", "ule"],
            Gt | Sgt => ["ogt", "sgt", "ugt"],
            Ge | Sge => ["oge", "sge", "uge"],
            Equ | Sequ => ["ueq", "eq", "eq"],
            Neu | Sneu => ["une", "ne", "ne"],
            Ltu | Sltu => ["ult", "slt", "ult"],
            Leu | Sleu => ["ule", "sle", "ule"],
            Gtu | Sgtu => ["ugt", "sgt", "ugt"],
            Geu | Sgeu => ["uge", "sge", "uge"],
            Num | Snum => ["ord", "eq", "eq"],
            Nan | Snan => ["uno", "ne", "ne"],
        };
        let holds = match i.source_type.kind {
            Kind::Float => self.float_input(i, a).is(float, self.float_input(i, b)),
            Kind::Signed => a.is(signed, b),
            _ => a.is(unsigned, b),
        };
        self.truth(holds, i.ty, true)
    }
}
