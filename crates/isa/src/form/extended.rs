//! SDWA and DPP: forms whose first source announces one more dword.

use super::{Bit, Draft, Role, Style};
use crate::codes::Class;
use crate::field::Field;
use crate::layout::{Dpp, Sdwa};
use crate::{Encoding, Features, Format, Modifier, Op, Traits, Type};

const SELECT_DWORD: u8 = 6;
const UNUSED_PRESERVE: u8 = 2;

impl Draft {
    fn extend(&mut self, encoding: Encoding, source: Field, marker: u32) {
        self.fix(source, marker);
        self.shape.encoding = encoding;
        self.shape.dwords += 1;
    }

    fn is_wide(&self, ty: Type) -> bool {
        ty != Type::Mask && ty.dwords(self.target) > 1
    }

    fn has_wide_source(&self) -> bool {
        self.op.src_types().into_iter().any(|ty| self.is_wide(ty))
    }

    fn is_special(&self) -> bool {
        let indexes =
            self.is(Traits::INDEXED_SRC | Traits::INDEXED_DST) && self.has(Features::ROW_DPP);
        self.is(Traits::READS_M0) && !indexes
            || self.is(Traits::PERMUTES | Traits::SCALAR_DST | Traits::LANE_SELECT)
            || matches!(self.op, Op::v_clrexcp | Op::v_pipeflush)
    }

    fn takes_dpp(&self) -> bool {
        let is_wide =
            self.has_wide_source() || self.is_wide(self.dst_type(0)) && self.has(Features::ROW_DPP);
        let has_wide_dpp = self.has(Features::CDNA2) && self.op.format() != Format::Vopc;
        let is_excepted = self.is_special()
            || self.is(Traits::NO_DPP)
            || self.op == Op::v_pk_fmac_f16 && self.has(Features::HALF_REGISTERS);
        !is_excepted && (!is_wide || has_wide_dpp)
    }
}

pub(super) fn sdwa_forms(draft: &Draft) -> Vec<Draft> {
    let accumulates = draft.is(Traits::READS_DST)
        && !draft.has(Features::SDWA_MAC)
        && !(draft.op == Op::v_pk_fmac_f16 && draft.has(Features::CDNA1));
    let is_wide =
        draft.has_wide_source() || draft.is_wide(draft.dst_type(0)) && !draft.is(Traits::WORD_SEL);
    let Some(fields) = draft
        .layout
        .sdwa
        .as_ref()
        .filter(|_| !(draft.is_special() || is_wide || accumulates))
    else {
        return Vec::new();
    };
    let names_mask =
        draft.dst_type(0) == Type::Mask && fields.mask.exists() && !draft.writes_only_exec();
    super::memory::choices(names_mask)
        .map(|names_mask| sdwa(draft.clone(), fields, names_mask))
        .collect()
}

fn sdwa(mut draft: Draft, fields: &Sdwa, names_mask: bool) -> Draft {
    draft.extend(Encoding::Sdwa, draft.layout.vop.src0, fields.marker);
    let dst = draft.dst_type(0);
    // LLVM leaves the suffix off GCN3's compares.
    if dst != Type::Mask || fields.mask.exists() {
        draft.suffix = "_sdwa";
    }
    if dst == Type::Absent {
        return draft;
    }
    if dst == Type::Mask && !draft.writes_only_exec() {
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
        let takes_uniform = is_scalar.exists() && !draft.is(Traits::INDEXED_SRC);
        let slot = draft.vgpr(role, ty, field);
        slot.accepts.set(Class::UNIFORM, takes_uniform);
        if takes_neg_abs {
            slot.with_neg_abs(fields.neg[index], fields.abs[index]);
        }
        if !ty.is_float() {
            slot.sext = Bit::of(fields.sext[index]);
        }
    }

    let selects_part = draft.is(Traits::BYTE_SEL | Traits::WORD_SEL);
    if dst != Type::Mask || !fields.mask.exists() {
        draft.flag(Modifier::Clamp, fields.clamp);
    }
    if dst.is_float() {
        draft.modifier(Modifier::Omod, Style::Omod, fields.omod, 0);
    }
    if selects_part {
        draft.template |= fields.dst_select.place(SELECT_DWORD.into());
    } else if dst != Type::Mask {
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

pub(super) fn short_dpp_forms(draft: &Draft) -> Vec<Draft> {
    let Some(fields) = draft.layout.dpp.as_ref().filter(|_| draft.takes_dpp()) else {
        return Vec::new();
    };
    let is_compare = draft.dst_type(0) == Type::Mask;
    let form = |marker| {
        let mut draft = draft.clone();
        draft.extend(Encoding::Dpp, draft.layout.vop.src0, marker);
        // LLVM's names.
        let is_bare =
            draft.dst_type(0) == Type::Absent || is_compare && draft.layout.vop3.takes_dpp;
        draft.suffix = if is_bare { "" } else { "_dpp" };
        draft.short_destinations();
        for (index, role, ty) in draft.sources() {
            if ty == Type::Mask {
                draft.implied_vcc(role);
                continue;
            }
            let takes_neg_abs = draft.takes_neg_abs(ty) && marker == fields.marker;
            let slot = draft.vgpr(role, ty, [fields.src0, draft.layout.vop.src1][index]);
            if takes_neg_abs {
                slot.with_neg_abs(fields.neg[index], fields.abs[index]);
            }
            draft.split_last();
        }
        controls(draft, fields, marker, 0)
    };
    markers(fields).map(form).collect()
}

/// `plain` with its first source moved to a third dword.
pub(super) fn long_dpp_forms(plain: &Draft) -> Vec<Draft> {
    let takes_dpp = plain.layout.vop3.takes_dpp && plain.takes_dpp();
    let Some(fields) = plain.layout.dpp.as_ref().filter(|_| takes_dpp) else {
        return Vec::new();
    };
    let form = |marker| {
        let mut draft = plain.clone();
        draft.extend(Encoding::Dpp, draft.layout.vop3.src[0], marker);
        draft.suffix = "_e64_dpp";
        let takes_scalar = draft.has(Features::SCALAR_FLOAT);
        for slot in &mut draft.shape.slots {
            slot.accepts.remove(Class::LITERAL);
            match slot.role {
                Role::Src(0) => {
                    (slot.field, slot.flip) = (fields.src0.moved(1), crate::codes::FIRST_VGPR);
                    slot.accepts = Class::VGPR;
                }
                Role::Src(1) if !takes_scalar => slot.accepts = Class::VGPR,
                _ => {}
            }
        }
        for slot in &mut draft.shape.modifiers {
            // Here LLVM shows no entry for a compare's destination.
            if slot.modifier == Modifier::OpSel && plain.op.format() == Format::Vopc {
                (slot.style, slot.field) = (Style::List(2), slot.field.first(2));
            }
        }
        controls(draft, fields, marker, 1)
    };
    markers(fields).map(form).collect()
}

fn markers(fields: &Dpp) -> impl Iterator<Item = u32> {
    let octets = Dpp::OCTET_MARKERS
        .into_iter()
        .filter(|_| fields.octet.exists());
    [fields.marker].into_iter().chain(octets)
}

/// DPP's modifiers, so many dwords further on than in a 32-bit format.
fn controls(mut draft: Draft, fields: &Dpp, marker: u32, further: u8) -> Draft {
    let at = |field: Field| field.moved(further);
    if marker != fields.marker {
        draft.modifier(Modifier::DppControl, Style::Octet, at(fields.octet), 0);
        // The two markers differ in this bit.
        draft.number(Modifier::Fi, at(draft.layout.vop.src0.nth(1)));
        return draft;
    }
    draft.modifier(
        Modifier::DppControl,
        Style::DppControl,
        at(fields.control),
        0,
    );
    draft.modifier(
        Modifier::RowMask,
        Style::AlwaysHex,
        at(fields.row_mask),
        0xf,
    );
    draft.modifier(
        Modifier::BankMask,
        Style::AlwaysHex,
        at(fields.bank_mask),
        0xf,
    );
    draft.number(Modifier::BoundControl, at(fields.bound_control));
    draft.number(Modifier::Fi, at(fields.fetch_inactive));
    draft
}
