//! The forms of dual instructions: one for each operation that can come second.

use super::{Draft, Role};
use crate::codes::Class;
use crate::layout::{DUAL, PARTNER_OPCODE};
use crate::{Format, Op, Traits, Type};

pub(super) fn forms(draft: Draft) -> Vec<Draft> {
    let comes_first =
        u32::from(draft.opcode.number) <= draft.layout.frame(Format::Vopd).opcode.max();
    if !comes_first || draft.target.wave_lanes != 32 {
        return Vec::new();
    }
    let partners = Op::ALL.iter().filter(|op| op.format() == Format::Vopd);
    partners
        .filter_map(|&partner| pair(draft.clone(), partner))
        .collect()
}

fn pair(mut draft: Draft, partner: Op) -> Option<Draft> {
    draft.fix(PARTNER_OPCODE, partner.opcode(draft.target)?.number.into());
    draft.partner = Some(partner);
    draft.shape.traits |= partner.traits() & Traits::READS_VCC;
    draft.shape.implied_scalars = draft.is(Traits::READS_VCC).into();
    draft.shape.has_restricted_modifiers = true;
    for ((half, op), fields) in (0..).zip([draft.op, partner]).zip(&DUAL) {
        draft
            .vgpr(Role::Dst(half), op.dst_types()[0], fields.dst)
            .flip ^= u16::from(half);
        for (index, ty) in (0..).zip(op.src_types()) {
            let role = Role::Src(3 * half + index);
            match ty {
                Type::Absent => break,
                Type::K32 => draft.constant(role, ty),
                _ if index > 0 => draft.vgpr(role, ty, fields.src1),
                _ => draft.coded(role, ty, fields.src0, Class::all() - Class::AGPR),
            };
        }
    }
    Some(draft)
}
