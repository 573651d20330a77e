//! The forms of vector ALU instructions.

use super::{Bit, Draft, Role, Style};
use crate::codes::Class;
use crate::field::Field;
use crate::layout::{Dpp, Sdwa};
use crate::{Encoding, Features, Format, Modifier, Op, Opcode, Traits, Type};

const SELECT_DWORD: u8 = 6;
const UNUSED_PRESERVE: u8 = 2;

/// An instruction of a 32-bit format, and its longer encodings.
pub(super) fn short(draft: Draft) -> Vec<Draft> {
    let Opcode { format, number, .. } = draft.opcode;
    let (layout, op) = (draft.layout, draft.op);
    let mut forms = vec![native(draft.clone())];
    let promoted = layout.promote(format, number);
    let Some(number) = promoted.filter(|_| !draft.is(Traits::NO_VOP3 | Traits::LANE_SELECT)) else {
        return forms;
    };
    let has_operands = draft.dst_type(0) != Type::Absent;
    if has_operands {
        forms[0].suffix = "_e32";
    }

    let opcode = Opcode {
        format: Format::Vop3,
        number,
        ..draft.opcode
    };
    let mut long = Draft::new(op, draft.target, layout, opcode);
    (long.shape.encoding, long.suffix) = (Encoding::E64, "_e64");
    forms.push(vop3(long));

    let is_wide = |ty: Type| ty != Type::Mask && ty.dwords(draft.target) > 1;
    let is_special = draft.is(Traits::READS_M0) || op == Op::v_clrexcp;
    if is_special || op.src_types().into_iter().any(is_wide) {
        return forms;
    }
    if let Some(fields) = &layout.sdwa
        && !is_wide(draft.dst_type(0))
        && (!draft.is(Traits::READS_DST) || draft.has(Features::SDWA_MAC))
    {
        forms.push(sdwa(draft.clone(), fields, false));
        if format == Format::Vopc && fields.mask.exists() {
            forms.push(sdwa(draft.clone(), fields, true));
        }
    }
    if let Some(fields) = &layout.dpp {
        let form = forms.push_mut(dpp(draft, fields));
        form.suffix = if has_operands { "_dpp" } else { "" };
    }
    forms
}

impl Draft {
    /// What a full source field may hold, literals apart.
    fn source_class(&self, index: usize) -> Class {
        let ty = self.src_type(index);
        if ty == Type::Mask {
            return Class::SCALAR_OR_SPECIAL;
        }
        if ty == Type::B128 || self.is(Traits::WRITES_SRC | Traits::INDEXED_SRC) {
            return Class::VGPR;
        }
        if index == 0 && self.is(Traits::SCALAR_DST) {
            return Class::VGPR | Class::LDS_DIRECT;
        }
        if self.is(Traits::LANE_SELECT) {
            return Class::UNIFORM;
        }
        if self.src_type(1) == Type::Attribute {
            return Class::VGPR | Class::LDS_DIRECT;
        }
        let mut class = Class::VGPR | Class::UNIFORM;
        class.set(Class::LDS_DIRECT, index == 0 && !self.is(Traits::REVERSED));
        class.set(
            Class::INLINE,
            ty != Type::F16 || self.has(Features::INLINE_F16),
        );
        class
    }

    fn takes_neg_abs(&self, ty: Type) -> bool {
        ty.is_float() || ty != Type::Mask && self.is(Traits::FLOAT_MODIFIERS)
    }

    fn takes_clamp(&self) -> bool {
        let has_float_source = self.op.src_types().iter().any(|ty| ty.is_float());
        // LLVM gives `v_alignbit_b32` its `clamp` only together with `op_sel`.
        let is_too_early = self.is(Traits::OP_SEL) && !self.layout.vop3.op_sel.exists();
        let saturates = has_float_source || self.is(Traits::SATURATES) && !is_too_early;
        !self.is(Traits::NO_CLAMP)
            && (self.dst_type(0).is_float() || saturates && self.has(Features::INTEGER_CLAMP))
    }

    fn takes_omod(&self) -> bool {
        self.is(Traits::OMOD) || self.dst_type(0).is_float() && !self.is(Traits::NO_OMOD)
    }

    /// The destinations of a 32-bit format, which SDWA and DPP share.
    fn short_destinations(&mut self) {
        let field = self.layout.vop.dst;
        match self.dst_type(0) {
            Type::Absent => {}
            Type::Mask => self.implied_vcc(Role::Dst(0)),
            ty if self.is(Traits::SCALAR_DST) => {
                self.coded(Role::Dst(0), ty, field, Class::SCALAR);
            }
            ty => _ = self.vgpr(Role::Dst(0), ty, field),
        }
        if self.dst_type(1) == Type::Mask {
            self.implied_vcc(Role::Dst(1));
        }
    }

    /// Announces a second dword in place of the first source.
    fn extend(&mut self, encoding: Encoding, marker: u32) {
        self.fix(self.layout.vop.src0, marker);
        (self.shape.encoding, self.shape.dwords) = (encoding, 2);
    }
}

fn native(mut draft: Draft) -> Draft {
    if draft.shape.format == Format::Vintrp {
        return interpolation(draft);
    }
    let fields = &draft.layout.vop;
    draft.short_destinations();
    for (index, role, ty) in draft.sources() {
        let mut accepts = draft.source_class(index);
        match ty {
            Type::Mask => draft.implied_vcc(role),
            Type::K16 | Type::K32 => _ = draft.constant(role, ty),
            _ if index == 0 => {
                accepts.set(
                    Class::INLINE | Class::LITERAL,
                    accepts.contains(Class::SGPR),
                );
                draft.coded(role, ty, fields.src0, accepts);
            }
            _ if draft.is(Traits::LANE_SELECT) => _ = draft.coded(role, ty, fields.src1, accepts),
            _ => _ = draft.vgpr(role, ty, fields.src1),
        }
    }
    draft
}

fn interpolation(mut draft: Draft) -> Draft {
    let fields = &draft.layout.vintrp;
    draft.vgpr(Role::Dst(0), draft.dst_type(0), fields.dst);
    match draft.src_type(0) {
        ty @ Type::Parameter => draft.immediate(Role::Src(0), ty, fields.src),
        ty => draft.vgpr(Role::Src(0), ty, fields.src),
    };
    draft.immediate(Role::Src(1), Type::Attribute, fields.attribute);
    draft
}

pub(super) fn vop3(mut draft: Draft) -> Draft {
    let fields = &draft.layout.vop3;
    match draft.dst_type(0) {
        Type::Absent => {}
        // LLVM lets a compare name `src_scc` and its like.
        ty @ Type::Mask => _ = draft.coded(Role::Dst(0), ty, fields.dst, Class::SCALAR_OR_SPECIAL),
        ty if draft.is(Traits::SCALAR_DST) => {
            draft.coded(Role::Dst(0), ty, fields.dst, Class::SCALAR);
        }
        ty => _ = draft.vgpr(Role::Dst(0), ty, fields.dst),
    }
    let mut taken = 0;
    if draft.dst_type(1) == Type::Mask {
        draft.coded(Role::Dst(1), Type::Mask, fields.carry, Class::SCALAR);
        taken = fields.carry.mask();
    }
    // A carry's field covers `abs`, and on GCN1 `clamp` too.
    let if_free = |field: Field| match field.mask() & taken {
        0 => field,
        _ => Field::NONE,
    };

    // The attribute is second in the text, but takes the first source's field.
    let interpolates = draft.src_type(1) == Type::Attribute;
    for (index, role, ty) in draft.sources() {
        let place = if interpolates { index.max(1) } else { index };
        match ty {
            Type::Attribute => _ = draft.immediate(role, ty, fields.attribute),
            Type::Parameter => _ = draft.immediate(role, ty, fields.src[place]),
            _ => {
                let takes_neg_abs = draft.takes_neg_abs(ty);
                let slot = draft.coded(role, ty, fields.src[place], draft.source_class(index));
                if takes_neg_abs {
                    slot.with_neg_abs(fields.neg.nth(place), if_free(fields.abs.nth(place)));
                }
            }
        }
    }

    if interpolates && draft.shape.encoding == Encoding::Native {
        draft.flag(Modifier::High, fields.high);
    }
    let op_sel = |draft: &mut Draft| {
        if draft.is(Traits::OP_SEL) {
            let style = Style::ListWithDst(draft.sources().count() as u8);
            draft.modifier(Modifier::OpSel, style, fields.op_sel, 0);
        }
    };
    if !interpolates {
        op_sel(&mut draft);
    }
    if draft.takes_clamp() {
        draft.flag(Modifier::Clamp, if_free(fields.clamp));
        if !if_free(fields.clamp).exists() {
            draft.shape.ignored |= Modifier::Clamp.bit();
        }
    }
    if draft.takes_omod() {
        draft.modifier(Modifier::Omod, Style::Omod, fields.omod, 0);
    }
    if interpolates {
        op_sel(&mut draft);
    }
    draft
}

pub(super) fn packed(mut draft: Draft) -> Draft {
    let fields = &draft.layout.vop3;
    draft.vgpr(Role::Dst(0), draft.dst_type(0), fields.dst);
    for (index, role, ty) in draft.sources() {
        let slot = draft.coded(role, ty, fields.src[index], draft.source_class(index));
        if ty == Type::Mixed {
            slot.with_neg_abs(fields.neg.nth(index), fields.neg_hi.nth(index));
        }
    }
    let count = draft.sources().count() as u8;
    let first = draft.src_type(0);
    // `op_sel_hi` is all ones unless the text says otherwise, even for a source that is not there.
    let high_halves = if first == Type::Mixed { 0 } else { 0b111 };
    draft.template |= fields.op_sel_hi.place(high_halves.into());
    let mut list = |modifier, field: Field, default: u8| {
        let default = default & ((1 << count) - 1);
        draft.modifier(modifier, Style::List(count), field.first(count), default);
    };
    if first != Type::B32 {
        list(Modifier::OpSel, fields.op_sel, 0);
        list(Modifier::OpSelHi, fields.op_sel_hi, high_halves);
    }
    if first != Type::Mixed {
        list(Modifier::Neg, fields.neg, 0);
        list(Modifier::NegHi, fields.neg_hi, 0);
    }
    draft.flag(Modifier::Clamp, fields.clamp);
    draft
}

fn sdwa(mut draft: Draft, fields: &Sdwa, names_mask: bool) -> Draft {
    draft.extend(Encoding::Sdwa, fields.marker);
    let dst = draft.dst_type(0);
    // LLVM leaves the suffix off GCN3's compares.
    if dst != Type::Mask || fields.mask.exists() {
        draft.suffix = "_sdwa";
    }
    if dst == Type::Absent {
        return draft;
    }
    if dst == Type::Mask {
        draft.fix(fields.has_mask, names_mask.into());
    }
    match names_mask {
        true => _ = draft.coded(Role::Dst(0), dst, fields.mask, Class::SCALAR - Class::VCC),
        false => draft.short_destinations(),
    }
    for (index, role, ty) in draft.sources() {
        if ty == Type::Mask {
            draft.implied_vcc(role);
            continue;
        }
        let is_scalar = fields.is_scalar[index];
        let field = [fields.src0, draft.layout.vop.src1][index].then(is_scalar);
        let takes_neg_abs = draft.takes_neg_abs(ty);
        let slot = draft.vgpr(role, ty, field);
        slot.accepts.set(Class::UNIFORM, is_scalar.exists());
        if takes_neg_abs {
            slot.with_neg_abs(fields.neg[index], fields.abs[index]);
        }
        if !ty.is_float() {
            slot.sext = Bit::of(fields.sext[index]);
        }
    }

    if dst != Type::Mask || !fields.mask.exists() {
        draft.flag(Modifier::Clamp, fields.clamp);
    }
    if dst.is_float() {
        draft.modifier(Modifier::Omod, Style::Omod, fields.omod, 0);
    }
    if dst != Type::Mask {
        let (select, unused) = (fields.dst_select, fields.dst_unused);
        draft.modifier(Modifier::DstSel, Style::Select, select, SELECT_DWORD);
        draft.modifier(Modifier::DstUnused, Style::Unused, unused, UNUSED_PRESERVE);
    }
    for (index, ..) in draft.sources().take(2) {
        let modifier = [Modifier::Src0Sel, Modifier::Src1Sel][index];
        draft.modifier(modifier, Style::Select, fields.select[index], SELECT_DWORD);
    }
    draft
}

fn dpp(mut draft: Draft, fields: &Dpp) -> Draft {
    draft.extend(Encoding::Dpp, fields.marker);
    draft.short_destinations();
    for (index, role, ty) in draft.sources() {
        if ty == Type::Mask {
            draft.implied_vcc(role);
            continue;
        }
        let takes_neg_abs = draft.takes_neg_abs(ty);
        let slot = draft.vgpr(role, ty, [fields.src0, draft.layout.vop.src1][index]);
        if takes_neg_abs {
            slot.with_neg_abs(fields.neg[index], fields.abs[index]);
        }
    }
    draft.modifier(Modifier::DppControl, Style::DppControl, fields.control, 0);
    draft.modifier(Modifier::RowMask, Style::AlwaysHex, fields.row_mask, 0xf);
    draft.modifier(Modifier::BankMask, Style::AlwaysHex, fields.bank_mask, 0xf);
    let bound_control = fields.bound_control;
    draft.modifier(Modifier::BoundControl, Style::Unsigned, bound_control, 0);
    draft
}
