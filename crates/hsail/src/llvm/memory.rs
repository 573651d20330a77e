//! Addresses, loads and stores.

use super::{
    builder::{Space, Ty, Value},
    function::{Function, elements, operand},
};
use crate::{Checked, brig::*, malformed, require};

fn space_of(segment: Segment) -> Space {
    match segment {
        Segment::Flat => Space::Flat,
        Segment::Global => Space::Global,
        Segment::Readonly | Segment::Kernarg => Space::Constant,
        Segment::Group => Space::Group,
        Segment::Private | Segment::Spill | Segment::Arg => Space::Private,
    }
}

impl<'b> Function<'b> {
    /// An address operand, as a pointer into the instruction's segment.
    pub fn address(&self, i: &Instruction, index: usize) -> Checked<Value<'b>> {
        let &Operand::Address {
            variable,
            register,
            offset,
        } = operand(i, index)?
        else {
            return Err(malformed(format!("operand {} is no address", index + 1)));
        };
        let (bits, ty) = (i.segment.address_bits(), Ty::Pointer(space_of(i.segment)));
        let read = |register| {
            self.read(
                &Operand::Register(register),
                Type::new(Kind::Unsigned, bits),
            )
        };
        let (register, offset) = (register.map(read).transpose()?, self.b.int(bits, offset));
        let Some(variable) = variable else {
            let address = register.map_or(offset, |register| register + offset);
            return Ok(address.cast("inttoptr", ty));
        };
        let (id, variable) = self.variable(variable)?;
        require(
            variable.segment == i.segment,
            "its variable is in another segment",
        )?;
        let base = self.pointer_to(id, variable).cast("addrspacecast", ty);
        Ok(register
            .map_or(base, |register| base.offset(register))
            .offset(offset))
    }

    pub fn memory(&self, i: &Instruction) -> Checked {
        let (b, alignment) = (self.b, i.alignment);
        let in_segment = Ty::Pointer(space_of(i.segment));
        let flat = Ty::Pointer(Space::Flat);
        let is_short = i.segment.address_bits() == 32;
        let value = match i.opcode {
            Opcode::Ld | Opcode::St => return self.access(i),
            Opcode::Lda => self.address(i, 1)?.cast("ptrtoint", Ty::Int(i.ty.bits)),
            // Address 0 is in use in the group and private segments.
            Opcode::NullPtr => b.int(i.ty.bits, -i32::from(is_short)),
            Opcode::Alloca => {
                let (context, mask) = (self.context, i128::from(alignment) - 1);
                let start = (context.heap_next.load(32) + mask) & !mask;
                let end = start.apply("uadd.sat", &[self.source(i, 1, Type::U32)?]);
                b.when(end.is("ugt", context.heap_end), || {
                    b.intrinsic(Ty::Void, "trap", &[]);
                });
                context.heap_next.store(end);
                start
            }
            Opcode::SegmentP => {
                let address = self.source(i, 1, i.source_type)?;
                let pointer = address.cast("inttoptr", flat);
                let is_in = |name| b.intrinsic(Ty::Int(1), name, &[pointer]);
                let is_inside = match i.segment {
                    Segment::Group => is_in("amdgcn.is.shared"),
                    Segment::Private => is_in("amdgcn.is.private"),
                    _ => !(is_in("amdgcn.is.shared") | is_in("amdgcn.is.private")),
                };
                match i.is_never_null {
                    true => is_inside,
                    false => is_inside | address.is("eq", 0),
                }
            }
            _ => {
                require(is_short, "its segment is neither group nor private")?;
                let address = self.source(i, 1, i.source_type)?;
                match i.opcode {
                    Opcode::FToS if i.is_never_null => address.to(32),
                    // LLVM's own cast would fold a constant null to 0.
                    Opcode::FToS => address.is("ne", 0).select(address.to(32), -1),
                    _ => (address.cast("inttoptr", in_segment))
                        .cast("addrspacecast", flat)
                        .cast("ptrtoint", Ty::Int(64)),
                }
            }
        };
        self.result(i, value)
    }

    /// A vector of operands is one access, which LLVM cuts into what the target has.
    fn access(&self, i: &Instruction) -> Checked {
        let (pointer, operands) = (self.address(i, 1)?, elements(operand(i, 0)?));
        require(
            (1..=4).contains(&operands.len()),
            "its vector has the wrong length",
        )?;
        let (bits, alignment) = (operands.len() as u32 * i.ty.bits, i.alignment);
        let ty = match bits {
            ..=64 if operands.len() == 1 => Ty::Int(bits),
            _ => Ty::Vector(bits / i.ty.bits.min(32), i.ty.bits.min(32)),
        };
        if i.opcode == Opcode::St {
            let is_writable = space_of(i.segment) != Space::Constant;
            require(is_writable, "its segment cannot be written")?;
            let values = operands.iter().map(|operand| self.read(operand, i.ty));
            let value = Value::join(&values.collect::<Checked<Vec<_>>>()?).cast("bitcast", ty);
            (self.b).emit(format_args!("store {value}, {pointer}, align {alignment}"));
            return Ok(());
        }
        let promise = if i.is_const {
            ", !invariant.load !{}"
        } else {
            ""
        };
        let load = format_args!("load {ty}, {pointer}, align {alignment}{promise}");
        let value = self.b.define(ty, load).cast("bitcast", Ty::Int(bits));
        self.write_all(i, &value.split(i.ty.bits))
    }
}
