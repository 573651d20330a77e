//! The forms of vector ALU instructions.

use super::{Draft, Kind, Role, Slot, Style, extended};
use crate::codes::Class;
use crate::field::{Field, bits};
use crate::{
    Element, Encoding, Features, Format, Generation, Modifier, Op, OpClass, Opcode, Traits, Type,
};

/// What `v_cmpx` has for its destination, where it writes only EXEC.
const EXEC: u8 = 126;

/// `omod` and `neg`, then `abs`. [`Style::TruthTable`] puts them in order.
const TRUTH_TABLE: Field = bits(59, 5).then(bits(8, 3));

/// An instruction of a 32-bit format, and its longer encodings.
pub(super) fn short(draft: Draft) -> Vec<Draft> {
    let Opcode { format, number, .. } = draft.opcode;
    let (layout, op) = (draft.layout, draft.op);
    let mut forms = vec![native(draft.clone())];
    if draft.is(Traits::NO_VOP3 | Traits::LANE_SELECT) {
        return forms;
    }
    // RDNA gave these their VOP3 opcodes' places to other instructions.
    let accumulates_pairs = draft.is(Traits::READS_DST) && op.src_types()[0] != op.dst_types()[0]
        || matches!(op, Op::v_pk_fmac_f16 | Op::v_dot4c_i32_i8);
    let stays_short = accumulates_pairs && draft.has(Features::RDNA);
    let promoted = layout.promote(format, number).filter(|_| !stays_short);
    let mut long_forms = promoted.map_or_else(Vec::new, |number| {
        let format = Format::Vop3;
        let mut draft = Draft::new(
            op,
            draft.target,
            layout,
            Opcode {
                format,
                number,
                ..draft.opcode
            },
        );
        (draft.shape.encoding, draft.suffix) = (Encoding::E64, "_e64");
        long(draft)
    });
    if !long_forms.is_empty() {
        if draft.dst_type(0) != Type::Absent {
            forms[0].suffix = "_e32";
        }
        forms.push(long_forms.remove(0));
    }
    forms.extend(extended::sdwa_forms(&draft));
    forms.extend(extended::short_dpp_forms(&draft));
    forms.extend(long_forms);
    forms
}

/// A VOP3 or VOP3P instruction, and the same with DPP.
pub(super) fn long(draft: Draft) -> Vec<Draft> {
    let plain = match draft.shape.format {
        Format::Vop3 => vop3(draft),
        _ => packed(draft),
    };
    let with_dpp = extended::long_dpp_forms(&plain);
    [vec![plain], with_dpp].concat()
}

impl Draft {
    /// What a full source field may hold, literals apart.
    fn source_class(&self, index: usize) -> Class {
        let ty = self.src_type(index);
        if ty == Type::Mask {
            return Class::SCALAR_OR_SPECIAL;
        }
        let is_permuted = self.is(Traits::PERMUTES) && (index == 0 || self.sources().count() == 2);
        let is_wide =
            ty.dwords(self.target) > 2 || ty == Type::PackedF32 && self.is(Traits::SCALES);
        if is_wide || is_permuted || self.is(Traits::WRITES_SRC | Traits::INDEXED_SRC) {
            return Class::VGPR;
        }
        if self.is(Traits::SCALAR_SRC | Traits::PERMUTES) {
            return Class::UNIFORM;
        }
        let mut vector = Class::VGPR;
        let reads_lds = self.target.generation() < Generation::Gfx11 && !self.is(Traits::REVERSED);
        vector.set(Class::LDS_DIRECT, index == 0 && reads_lds);
        if index == 0 && self.is(Traits::SCALAR_DST) {
            return vector;
        }
        if self.is(Traits::LANE_SELECT) {
            return Class::UNIFORM;
        }
        if self.src_type(1) == Type::Attribute {
            return Class::VGPR;
        }
        let mut class = vector | Class::UNIFORM;
        class.set(
            Class::INLINE,
            ty != Type::F16 || self.has(Features::INLINE_F16),
        );
        class
    }

    /// The same in VOP3 and VOP3P.
    fn long_source_class(&self, index: usize) -> Class {
        let mut class = self.source_class(index);
        let takes_literal = self.has(Features::WIDE_CONSTANT_BUS) && class.contains(Class::INLINE);
        class.set(
            Class::LITERAL,
            takes_literal && (index == 0 || !self.is(Traits::LANE_SELECT)),
        );
        class
    }

    /// Whether an operand of this type names half a VGPR. A class test's mask does too.
    pub(super) fn is_half(&self, ty: Type) -> bool {
        let tests_half = self.op.format() == Format::Vopc && self.src_type(0).is_narrow();
        self.has(Features::HALF_REGISTERS)
            && (ty.is_narrow() || ty == Type::B32 && (tests_half || self.is(Traits::WORD_SEL)))
    }

    /// In a 32-bit format, the top bit of a 16-bit operand's register number chooses the half.
    pub(super) fn split_last(&mut self) {
        let is_half = self
            .shape
            .slots
            .last()
            .is_some_and(|slot| self.is_half(slot.ty));
        if let Some(slot) = self
            .shape
            .slots
            .last_mut()
            .filter(|slot| is_half && slot.accepts.contains(Class::VGPR))
        {
            (slot.kind, slot.grows) = (Kind::Half, slot.field.place(0x80));
        }
    }

    /// In VOP3, `op_sel` does.
    fn split_all_by_op_sel(&mut self) {
        let op_sel = self.layout.vop3.op_sel;
        let mut slots = std::mem::take(&mut self.shape.slots);
        let aligns = matches!(self.op, Op::v_alignbit_b32 | Op::v_alignbyte_b32);
        let is_shift = |slot: &Slot| aligns && slot.role == Role::Src(2);
        let is_half = |slot: &&mut Slot| {
            self.target.true16
                && (self.is_half(slot.ty) || is_shift(slot))
                && slot.accepts.contains(Class::VGPR)
        };
        for slot in slots.iter_mut().filter(is_half) {
            (slot.kind, slot.grows) = (Kind::Half, op_sel.nth(slot.op_sel_bit()).mask());
        }
        self.shape.slots = slots;
    }

    fn takes_op_sel(&self) -> bool {
        let types = || self.op.dst_types().into_iter().chain(self.op.src_types());
        let is_promoted = self.shape.encoding == Encoding::E64;
        let is_narrow = types().any(Type::is_narrow) && !self.is(Traits::SCALAR_DST);
        self.is(Traits::OP_SEL)
            || self.is(Traits::WORD_SEL) && self.has(Features::HALF_REGISTERS)
            || is_narrow
                && self.has(Features::KEEPS_OTHER_HALF)
                && (self.target.true16
                    || !is_promoted
                        && self.op.format() == Format::Vop2
                        && (self.is(Traits::SATURATES) || !self.has(Features::HALF_REGISTERS)))
    }

    pub(super) fn writes_only_exec(&self) -> bool {
        self.is(Traits::WRITES_EXEC) && self.has(Features::CMPX_ONLY_EXEC)
    }

    pub(super) fn takes_neg_abs(&self, ty: Type) -> bool {
        // LLVM lets the mask of a 16-bit class test have them.
        let tests_half = self.op.has_f16_constant(1, self.target);
        let takes_none = matches!(
            self.op.class(),
            OpClass::Convert(.., 32) | OpClass::ConvertStochastically(.., 32)
        );
        ty.is_float() && !takes_none
            || ty != Type::Mask && (self.is(Traits::FLOAT_MODIFIERS) || tests_half)
    }

    /// The type by which a source's constants are written.
    fn written_type(&self, index: usize) -> Type {
        match self.op.has_f16_constant(index, self.target) {
            true => Type::F16,
            false => self.src_type(index),
        }
    }

    fn takes_clamp(&self) -> bool {
        let has_float_source = self.op.src_types().iter().any(|ty| ty.is_float());
        // LLVM gives `v_alignbit_b32` its `clamp` only together with `op_sel`.
        let is_too_early = self.is(Traits::OP_SEL) && !self.layout.vop3.op_sel.exists();
        let was_short = self.op.format() == Format::Vop2
            && self.shape.encoding == Encoding::Native
            && self.dst_type(0).is_narrow()
            && !self.has(Features::HALF_REGISTERS);
        let saturates =
            has_float_source || was_short || self.is(Traits::SATURATES) && !is_too_early;
        !self.is(Traits::NO_CLAMP | Traits::SCALES)
            && (self.dst_type(0).is_float() || saturates && self.has(Features::INTEGER_CLAMP))
    }

    fn takes_omod(&self) -> bool {
        self.is(Traits::OMOD)
            || self.dst_type(0).is_float() && !self.is(Traits::NO_OMOD | Traits::SCALES)
    }

    /// The destinations of a 32-bit format, which SDWA and DPP share.
    pub(super) fn short_destinations(&mut self) {
        let field = self.layout.vop.dst;
        match self.dst_type(0) {
            Type::Absent => {}
            Type::Mask if self.writes_only_exec() => {}
            Type::Mask => self.implied_vcc(Role::Dst(0)),
            ty if self.is(Traits::SCALAR_DST) => {
                self.coded(Role::Dst(0), ty, field, Class::SCALAR_OR_SPECIAL);
            }
            ty if self.is(Traits::ACC_DST) => self.vgpr(Role::Dst(0), ty, field).accumulating(),
            ty => {
                self.vgpr(Role::Dst(0), ty, field);
                self.split_last();
            }
        }
        if self.dst_type(1) == Type::Mask {
            self.implied_vcc(Role::Dst(1));
        }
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
            _ if draft.is(Traits::ACC_SRC) => {
                draft.coded(role, ty, fields.src0, accepts).accumulating()
            }
            // From RDNA3 on, its inline float goes to both halves, and so equals no literal.
            _ if index == 0
                && draft.op == Op::v_pk_fmac_f16
                && draft.has(Features::HALF_REGISTERS) =>
            {
                draft.coded(role, Type::LooseF16, fields.src0, accepts | Class::LITERAL);
            }
            _ if index == 0 => {
                accepts.set(
                    Class::INLINE | Class::LITERAL,
                    accepts.contains(Class::SGPR),
                );
                draft.coded(role, draft.written_type(index), fields.src0, accepts);
            }
            _ if draft.is(Traits::LANE_SELECT) => _ = draft.coded(role, ty, fields.src1, accepts),
            _ => _ = draft.vgpr(role, ty, fields.src1),
        }
        draft.split_last();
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

/// RDNA3's interpolation, which reads only VGPRs.
pub(super) fn direct_interpolation(mut draft: Draft) -> Draft {
    let fields = &draft.layout.vop3;
    draft.vgpr(Role::Dst(0), draft.dst_type(0), fields.dst);
    for (index, role, ty) in draft.sources() {
        let slot = draft.coded(role, ty, fields.src[index], Class::VGPR);
        slot.with_neg_abs(fields.neg.nth(index), Field::NONE);
    }
    draft.split_all_by_op_sel();
    draft.flag(Modifier::Clamp, fields.clamp);
    if draft.is(Traits::OP_SEL) {
        draft.modifier(Modifier::OpSel, Style::ListWithDst(3), fields.op_sel, 0);
    }
    draft.modifier(Modifier::WaitExp, Style::AlwaysUnsigned, bits(8, 3), 0);
    draft
}

fn vop3(mut draft: Draft) -> Draft {
    let fields = &draft.layout.vop3;
    match draft.dst_type(0) {
        Type::Absent => {}
        Type::Mask if draft.writes_only_exec() => {}
        // LLVM lets a scalar result name `src_scc` and its like.
        ty @ Type::Mask => _ = draft.coded(Role::Dst(0), ty, fields.dst, Class::SCALAR_OR_SPECIAL),
        ty if draft.is(Traits::SCALAR_DST) => {
            draft.coded(Role::Dst(0), ty, fields.dst, Class::SCALAR_OR_SPECIAL);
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
                let (takes_neg_abs, ty) = (draft.takes_neg_abs(ty), draft.written_type(index));
                let slot = draft.coded(role, ty, fields.src[place], draft.long_source_class(index));
                if takes_neg_abs {
                    slot.with_neg_abs(fields.neg.nth(place), if_free(fields.abs.nth(place)));
                }
            }
        }
    }

    if interpolates && draft.shape.encoding == Encoding::Native {
        draft.flag(Modifier::High, fields.high);
    }
    draft.split_all_by_op_sel();
    if draft.is(Traits::TRUTH_TABLE) {
        // The table takes the place of the float modifiers.
        draft.modifier(Modifier::TruthTable, Style::TruthTable, TRUTH_TABLE, 0);
    }
    if !interpolates {
        selectors(&mut draft);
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
        selectors(&mut draft);
    }
    if draft.writes_only_exec() {
        // LLVM 15 wrote zero in that field, so its code must decode too.
        draft.modifier(Modifier::UnusedSdst, Style::Unsigned, fields.dst, EXEC);
    }
    draft
}

/// The modifiers in the `op_sel` field.
fn selectors(draft: &mut Draft) {
    let field = draft.layout.vop3.op_sel;
    let sources = draft
        .sources()
        .filter(|source| source.2 != Type::Mask)
        .count() as u8;
    if draft.is(Traits::PERMUTES) && draft.has(Features::ROW_DPP) {
        draft.modifier(Modifier::OpSel, Style::List(2), field.first(2), 0);
    } else if draft.is(Traits::PERMUTES) {
        draft.number(Modifier::BoundControl, field.nth(1));
        draft.number(Modifier::Fi, field.nth(0));
    } else if draft.is(Traits::BYTE_SEL) && draft.target.generation() >= Generation::Gfx12 {
        let field = match draft.is(Traits::READS_DST) {
            true => field.nth(2).then(field.nth(3)),
            false => field.nth(1).then(field.nth(0)),
        };
        draft.number(Modifier::ByteSel, field);
    } else if draft.is(Traits::READS_DST)
        && (draft.is(Traits::BYTE_SEL)
            || matches!(draft.op.class(), OpClass::Convert(_, Element::Fp4, _)))
    {
        // The destination's byte takes two bits, whatever the number of sources.
        draft.modifier(Modifier::OpSel, Style::ListWithDst(3), field, 0);
    } else if draft.takes_op_sel() && draft.op != Op::v_cndmask_b16 {
        match draft.writes_only_exec() {
            true => draft.modifier(
                Modifier::OpSel,
                Style::List(sources),
                field.first(sources),
                0,
            ),
            false => {
                let accumulates = draft.op == Op::v_fmac_f16;
                let style =
                    Style::ListWithDst(draft.sources().count() as u8 + u8::from(accumulates));
                draft.modifier(Modifier::OpSel, style, field, 0);
                match draft.dst_type(0) {
                    Type::Mask => draft.only(0b0011),
                    _ if accumulates => draft.only(0b1011),
                    _ if draft.is(Traits::DOT_PRODUCT) => draft.only(0b1100),
                    _ => {}
                }
            }
        }
    }
}

fn packed(mut draft: Draft) -> Draft {
    let fields = &draft.layout.vop3;
    if draft.is(Traits::ACC_SRC | Traits::ACC_DST) {
        return accumulator_move(draft);
    }
    if draft.dst_type(0) != Type::Absent {
        draft.vgpr(Role::Dst(0), draft.dst_type(0), fields.dst);
    }
    for (index, role, ty) in draft.sources() {
        let slot = draft.coded(role, ty, fields.src[index], draft.long_source_class(index));
        if ty == Type::Mixed {
            slot.with_neg_abs(fields.neg.nth(index), fields.neg_hi.nth(index));
        }
    }
    let count = draft.sources().count() as u8;
    let first = draft.src_type(0);
    // `op_sel_hi` is all ones unless the text says otherwise, even for a source that is not there.
    let high_halves = if first == Type::Mixed { 0 } else { 0b111 };
    draft.template |= fields.op_sel_hi.place(high_halves.into());
    let selects_halves = !(draft.is(Traits::DOT_PRODUCT) && draft.has(Features::CDNA3));
    let is_scale = draft.op == Op::v_mfma_ld_scale_b32;
    let mut list = |modifier, field: Field, default: u8| {
        let default = default & ((1 << count) - 1);
        draft.modifier(modifier, Style::List(count), field.first(count), default);
    };
    if first != Type::B32 && selects_halves || is_scale {
        list(Modifier::OpSel, fields.op_sel, 0);
        list(Modifier::OpSelHi, fields.op_sel_hi, high_halves);
    }
    if first != Type::Mixed && !is_scale {
        for (modifier, field) in [
            (Modifier::Neg, fields.neg),
            (Modifier::NegHi, fields.neg_hi),
        ] {
            draft.modifier(modifier, Style::List(count), field.first(count), 0);
            // 8-bit floats cannot be negated, so only the addend can.
            if matches!(draft.op.class(), OpClass::SmallFloatDot(..)) {
                draft.only(0b100);
            }
        }
    }
    if !is_scale && !draft.is(Traits::NO_CLAMP) {
        draft.flag(Modifier::Clamp, fields.clamp);
    }
    draft
}

fn accumulator_move(mut draft: Draft) -> Draft {
    let fields = &draft.layout.vop3;
    draft.template |= fields.op_sel_hi.mask();
    let mut accepts = Class::VGPR | Class::INLINE;
    if draft.has(Features::UNIFIED_REGISTERS) {
        accepts |= Class::UNIFORM;
    }
    draft.vgpr(Role::Dst(0), Type::B32, fields.dst);
    draft.coded(Role::Src(0), Type::B32, fields.src[0], accepts);
    let accumulator = usize::from(draft.is(Traits::ACC_SRC));
    draft.shape.slots[accumulator].accumulating();
    draft
}
