//! The forms of scalar ALU and scalar memory instructions.

use super::{Draft, Role, Style};
use crate::codes::{self, Class};
use crate::{Format, Generation, Modifier, OpClass, Traits, Type, role};

pub(super) fn alu(mut draft: Draft) -> Draft {
    let fields = &draft.layout.sop;
    let has_immediate = matches!(draft.shape.format, Format::Sopk | Format::Sopp);
    let accepts = if draft.is(Traits::REGISTER_SRC) {
        Class::SCALAR_OR_SPECIAL
    } else if draft.is(Traits::NO_LITERAL) {
        Class::UNIFORM
    } else {
        Class::UNIFORM | Class::LITERAL
    };
    let dst = draft.dst_type(0);
    if dst != Type::Absent {
        draft.coded(Role::Dst(0), dst, fields.dst, Class::SCALAR);
    }
    for (index, role, ty) in draft.sources() {
        let is_register = ty.dwords(draft.target) != 0;
        match (ty, has_immediate, is_register) {
            (Type::K32, ..) => draft.constant(role, ty),
            (Type::Barrier, ..) => draft.coded(role, ty, fields.src[0], Class::INLINE | Class::M0),
            (Type::F16, ..) if draft.shape.format != Format::Sop2 => {
                draft.coded(role, Type::LooseF16, fields.src[index], accepts)
            }
            // RDNA1 and RDNA2 add a register to the count that these wait for. From RDNA3 on, that
            // operand must be `null`.
            (_, true, true)
                if draft.op.class() == OpClass::Wait
                    && draft.target.generation() >= Generation::Gfx11 =>
            {
                draft.coded(role, ty, fields.dst, Class::NULL)
            }
            (_, true, true) => draft.coded(role, ty, fields.dst, Class::SCALAR),
            (_, true, false) => draft.immediate(role, ty, fields.immediate),
            (_, false, true) => draft.coded(role, ty, fields.src[index.min(1)], accepts),
            (_, false, false) => draft.immediate(role, ty, fields.src[index]),
        };
    }
    draft
}

pub(super) fn memory(mut draft: Draft) -> Vec<Draft> {
    let fields = &draft.layout.smem;
    let data = Role::Src(role::DATA as u8);
    if draft.is(Traits::PREFETCHES) {
        return vec![prefetch(draft)];
    }
    match (draft.dst_type(0), draft.src_type(role::DATA)) {
        (Type::Absent, Type::Absent) => {}
        (ty, Type::Absent) => _ = draft.coded(Role::Dst(0), ty, fields.data, Class::SCALAR_DATA),
        (_, ty @ Type::Number16) => _ = draft.immediate(data, ty, fields.data),
        (_, ty) => _ = draft.coded(data, ty, fields.data, Class::SCALAR_DATA),
    }
    let base = draft.src_type(role::ADDRESS);
    if base == Type::Absent {
        return vec![draft];
    }
    let address = Role::Src(role::ADDRESS as u8);
    draft
        .coded(address, base, fields.base, Class::SCALAR)
        .scaled(1);

    let signed = fields.signed_offset.exists() && base == Type::B64;
    let (offset, style) = match signed {
        true => (fields.signed_offset, Style::AlwaysSignedHex),
        false => (fields.offset, Style::AlwaysHex),
    };
    let register = Role::Src(role::SCALAR_OFFSET as u8);
    let variant = |is_immediate: bool, adds_register: bool| {
        let mut variant = draft.clone();
        variant.fix(fields.is_immediate, is_immediate.into());
        variant.fix(fields.adds_register, adds_register.into());
        variant
    };

    let mut by_number = variant(true, false);
    let slot = by_number.immediate(Role::Offset, Type::B32, offset);
    slot.scaled(fields.offset_scale).signed = signed;
    let mut by_register = variant(false, false);
    let field = fields.offset.first(8);
    by_register.coded(register, Type::B32, field, Class::SCALAR);
    let mut variants = vec![by_number, by_register];
    if !fields.is_immediate.exists() {
        variants[0].fix(fields.added_register, draft.layout.flat.no_base);
        variants[1] = draft.clone();
        variants[1].coded(register, Type::B32, fields.added_register, Class::SCALAR);
        variants[1].fix(offset, 0);
        // RDNA4's text always shows the offset.
        variants.truncate(1 + usize::from(draft.target.generation() < Generation::Gfx12));
    }
    if fields.literal_offset {
        let by_literal = variants.push_mut(variant(false, false));
        by_literal.fix(fields.offset, codes::LITERAL.into());
        let slot = by_literal.constant(Role::Offset, Type::K32);
        slot.scaled(fields.offset_scale);
    }
    if fields.added_register.exists() {
        let place = if fields.is_immediate.exists() {
            variants.len()
        } else {
            0
        };
        let by_both = variants.insert_mut(place, variant(true, true));
        by_both.coded(register, Type::B32, fields.added_register, Class::SCALAR);
        by_both.modifier(Modifier::Offset, style, offset, 0);
    }
    if draft.is(Traits::LOADS | Traits::STORES | Traits::ATOMIC) {
        for variant in &mut variants {
            variant.policy(fields.policy, None);
            variant.flag(Modifier::Nv, fields.nv);
        }
    }
    variants
}

fn prefetch(mut draft: Draft) -> Draft {
    let fields = &draft.layout.smem;
    let source = |index: usize| Role::Src(index as u8);
    let base = draft.src_type(role::ADDRESS);
    if base != Type::Absent {
        draft
            .coded(source(role::ADDRESS), base, fields.base, Class::SCALAR)
            .scaled(1);
    }
    match base {
        Type::B128 => _ = draft.immediate(Role::Offset, Type::B32, fields.offset),
        _ => {
            draft
                .immediate(Role::Offset, Type::B32, fields.signed_offset)
                .signed = true
        }
    }
    draft.coded(
        source(role::SCALAR_OFFSET),
        Type::B32,
        fields.added_register,
        Class::SCALAR,
    );
    draft.immediate(source(role::DATA), Type::Number16, fields.data.first(5));
    draft
}
