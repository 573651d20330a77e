//! The forms of LDS, buffer, flat and export instructions.

use super::{Draft, Kind, Role, Slot, Style};
use crate::codes::Class;
use crate::field::{Field, bit, bits};
use crate::symbolic::buffer_format;
use crate::{Features, Format, Generation, Modifier, Op, OpClass, Traits, Type, Update, role};

pub(super) const ADDRESS: Role = Role::Src(role::ADDRESS as u8);
const DATA: Role = Role::Src(role::DATA as u8);
pub(super) const RESOURCE: Role = Role::Src(role::RESOURCE as u8);
const SCALAR_BASE: Role = Role::Src(role::SCALAR_BASE as u8);
const SCALAR_OFFSET: Role = Role::Src(role::SCALAR_OFFSET as u8);

/// `false`, and then `true` if it is `possible`.
pub(super) fn choices(possible: bool) -> impl Iterator<Item = bool> {
    [false, true].into_iter().take(1 + usize::from(possible))
}

impl Draft {
    /// The one field through which a buffer or image instruction loads or stores.
    pub(super) fn data(&mut self, field: Field) -> &mut Slot {
        match self.src_type(role::DATA) {
            Type::Absent => self.vgpr(Role::Dst(0), self.dst_type(0), field),
            ty => self.vgpr(DATA, ty, field),
        }
    }

    /// CDNA1's float additions cannot.
    fn can_return(&self) -> bool {
        let adds_floats = matches!(
            self.op.class(),
            OpClass::Atomic(Update::FloatAdd | Update::HalvesAdd, _)
        );
        self.is(Traits::ATOMIC)
            && !(adds_floats && self.has(Features::CDNA1) && !self.has(Features::CDNA2))
    }

    pub(super) fn descriptor(&mut self, role: Role, ty: Type, field: Field) {
        self.coded(role, ty, field, Class::SGPR).scaled(2);
    }
}

/// RDNA3's loads of interpolation data.
pub(super) fn direct(mut draft: Draft) -> Draft {
    draft.vgpr(Role::Dst(0), Type::B32, bits(0, 8));
    if draft.src_type(0) == Type::Attribute {
        draft.immediate(Role::Src(0), Type::Attribute, bits(8, 8));
    }
    let waits: &[_] = match draft.target.generation() == Generation::Gfx11 {
        true => &[(Modifier::WaitVdst, bits(16, 4))],
        false => &[
            (Modifier::WaitVaVdst, bits(16, 4)),
            (Modifier::WaitVmVsrc, bit(23)),
        ],
    };
    for &(modifier, field) in waits {
        draft.modifier(modifier, Style::AlwaysUnsigned, field, 0);
    }
    draft
}

pub(super) fn ds(mut draft: Draft) -> Vec<Draft> {
    let fields = &draft.layout.ds;
    if draft.dst_type(0) != Type::Absent {
        let is_unaligned = draft.op == Op::ds_read_b96_tr_b6;
        let dst = draft.vgpr(Role::Dst(0), draft.dst_type(0), fields.dst);
        if is_unaligned {
            dst.kind = Kind::Unaligned;
        }
    }
    for (index, role, ty) in draft.sources() {
        draft.vgpr(role, ty, fields.src[index]);
    }
    match draft.op {
        Op::ds_nop => {}
        Op::ds_swizzle_b32 => draft.modifier(Modifier::Offset, Style::Swizzle, fields.offset, 0),
        _ if draft.is(Traits::TWO_OFFSETS) => {
            draft.modifier(Modifier::Offset0, Style::Unsigned, fields.offsets[0], 0);
            draft.modifier(Modifier::Offset1, Style::Unsigned, fields.offsets[1], 0);
        }
        _ => draft.modifier(Modifier::Offset, Style::Unsigned, fields.offset, 0),
    }
    if draft.is(Traits::GDS_ONLY) {
        draft.deciding_flag(Modifier::Gds, fields.gds, true);
        draft.shape.has_restricted_modifiers =
            draft.has(Features::UNIFIED_REGISTERS) && !draft.shape.slots.is_empty();
    } else if !draft.is(Traits::NO_GDS) && !draft.has(Features::CDNA2) {
        draft.flag(Modifier::Gds, fields.gds);
    }
    draft.with_accumulators(fields.acc)
}

pub(super) fn buffer(mut draft: Draft) -> Vec<Draft> {
    let fields = &draft.layout.buffer;
    if !draft.is(Traits::LOADS | Traits::STORES | Traits::ATOMIC) {
        if draft.is(Traits::SCOPED) && draft.has(Features::CDNA3) {
            draft.policy(fields.policy, None);
        }
        return vec![draft];
    }
    if draft.src_type(role::ADDRESS) == Type::Absent {
        buffer_scalars(&mut draft);
        draft.modifier(Modifier::Offset, Style::Unsigned, fields.offset, 0);
        draft.deciding_flag(Modifier::Lds, fields.lds, true);
        draft.policy(fields.policy, None);
        return vec![draft];
    }
    let mut forms = Vec::new();
    let is_wide = matches!(draft.op, Op::buffer_load_dwordx3 | Op::buffer_load_dwordx4);
    let loads_lds = draft.is(Traits::TO_LDS) || is_wide && draft.has(Features::CDNA4);
    for to_lds in choices(loads_lds && fields.lds.exists()) {
        for addr64 in choices(fields.addr64.exists()) {
            forms
                .extend(buffer_access(draft.clone(), to_lds, addr64).with_accumulators(fields.acc));
        }
    }
    forms
}

fn buffer_scalars(draft: &mut Draft) {
    let fields = &draft.layout.buffer;
    draft.descriptor(RESOURCE, Type::B128, fields.resource);
    let offset = fields.scalar_offset;
    let accepts = if offset.max() < 255 {
        Class::SCALAR
    } else {
        Class::UNIFORM
    };
    draft.coded(SCALAR_OFFSET, Type::B32, offset, accepts);
}

fn buffer_access(mut draft: Draft, to_lds: bool, addr64: bool) -> Draft {
    let fields = &draft.layout.buffer;
    let is_typed = draft.shape.format == Format::Mtbuf;
    let takes_tfe = !to_lds && !draft.is(Traits::ATOMIC) && fields.tfe.exists();
    if !to_lds {
        let data = draft.data(fields.data);
        if takes_tfe {
            data.growing(fields.tfe.mask());
        }
    }
    if addr64 {
        draft.vgpr(ADDRESS, Type::B64, fields.address);
    } else {
        let address = draft.vgpr(ADDRESS, Type::Varies, fields.address);
        address.growing(fields.idxen.mask() | fields.offen.mask());
    }
    buffer_scalars(&mut draft);

    if is_typed {
        let (field, default) = (fields.format, buffer_format::DEFAULT);
        draft.modifier(Modifier::Format, Style::BufferFormat, field, default);
    } else if draft.shape.dwords == 3 {
        // The two kinds of buffer instruction share this format, and LLVM fills the field in both.
        draft.template |= fields.format.place(buffer_format::DEFAULT.into());
    }
    if !addr64 {
        draft.flag(Modifier::Idxen, fields.idxen);
        draft.flag(Modifier::Offen, fields.offen);
    }
    draft.deciding_flag(Modifier::Addr64, fields.addr64, addr64);
    draft.modifier(Modifier::Offset, Style::Unsigned, fields.offset, 0);
    if is_typed {
        draft.policy(fields.typed_policy, None);
    } else {
        let cannot_return = draft.is(Traits::ATOMIC) && !draft.can_return();
        draft.policy(fields.policy, cannot_return.then_some(false));
        draft.deciding_flag(Modifier::Lds, fields.lds, to_lds);
    }
    if takes_tfe {
        draft.flag(Modifier::Tfe, fields.tfe);
    }
    draft
}

/// Which registers a flat, global or scratch address has.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Parts {
    vector: bool,
    scalar: bool,
}

pub(super) fn flat(mut draft: Draft) -> Vec<Draft> {
    let fields = &draft.layout.flat;
    if draft.is(Traits::SCOPED) {
        draft.fix(fields.base, fields.no_base);
        draft.policy(fields.policy, None);
        return vec![draft];
    }
    let has_vector = draft.src_type(role::ADDRESS) != Type::Absent;
    let choices_of_parts: &[_] = match draft.shape.format {
        Format::Flat => &[(true, false)],
        Format::Global => &[(has_vector, true), (has_vector, false)],
        _ if fields.has_vector_offset.exists() => {
            &[(false, true), (true, true), (true, false), (false, false)]
        }
        _ if fields.no_registers.is_some() => &[(false, true), (true, false), (false, false)],
        _ => &[(false, true), (true, false)],
    };
    let mut forms = Vec::new();
    for unusual in choices(draft.can_return() || draft.is(Traits::TO_LDS) && fields.lds.exists()) {
        // RDNA1 can do without both registers only in a load to LDS.
        let needs_register = draft.has(Features::XNACK | Features::RDNA)
            && !unusual
            && draft.shape.format == Format::Scratch;
        for &(vector, scalar) in choices_of_parts
            .iter()
            .filter(|parts| parts.0 || parts.1 || !needs_register)
        {
            let form = flat_access(draft.clone(), unusual, Parts { vector, scalar });
            forms.extend(form.with_accumulators(fields.acc));
        }
    }
    forms
}

/// An `unusual` atomic returns a value, and an `unusual` load writes to LDS.
fn flat_access(mut draft: Draft, unusual: bool, parts: Parts) -> Draft {
    let fields = &draft.layout.flat;
    let format = draft.shape.format;
    let is_atomic = draft.is(Traits::ATOMIC);
    let takes_tfe = draft.is(Traits::LOADS) && fields.tfe.exists();
    if draft.dst_type(0) != Type::Absent && is_atomic == unusual {
        let dst = draft.vgpr(Role::Dst(0), draft.dst_type(0), fields.dst);
        if takes_tfe {
            dst.growing(fields.tfe.mask());
        }
    }
    match format {
        Format::Scratch if !parts.vector => draft.off(ADDRESS),
        _ if !parts.vector => {}
        Format::Flat | Format::Global if !parts.scalar => {
            draft.vgpr(ADDRESS, Type::B64, fields.address);
        }
        _ => _ = draft.vgpr(ADDRESS, Type::B32, fields.address),
    }
    if draft.src_type(role::DATA) != Type::Absent {
        draft.vgpr(DATA, draft.src_type(role::DATA), fields.data);
    }
    if format == Format::Scratch {
        draft.fix(fields.has_vector_offset, parts.vector.into());
    }
    let accepts = Class::SCALAR - Class::NULL;
    match format {
        Format::Flat if fields.always_has_base => draft.fix(fields.base, fields.no_base),
        Format::Flat => {}
        _ if !parts.scalar => {
            let no_registers = fields
                .no_registers
                .filter(|_| format == Format::Scratch && !parts.vector);
            draft.fix(fields.base, no_registers.unwrap_or(fields.no_base));
            draft.off(SCALAR_BASE);
        }
        Format::Global => _ = draft.coded(SCALAR_BASE, Type::B64, fields.base, accepts),
        _ => {
            _ = draft.coded(
                SCALAR_BASE,
                Type::B32,
                fields.base,
                accepts - Class::EXEC_HI,
            )
        }
    }

    match format {
        Format::Flat if fields.offset.exists() => draft.number(Modifier::Offset, fields.offset),
        _ => draft.modifier(Modifier::Offset, Style::Signed, fields.signed_offset, 0),
    }
    draft.policy(fields.policy, is_atomic.then_some(unusual));
    draft.deciding_flag(Modifier::Lds, fields.lds, unusual && !is_atomic);
    draft.flag(Modifier::Nv, fields.nv);
    if takes_tfe {
        draft.flag(Modifier::Tfe, fields.tfe);
    }
    draft
}

pub(super) fn export(draft: Draft) -> Vec<Draft> {
    let fields = &draft.layout.exp;
    let variant = |compressed: bool| {
        let mut draft = draft.clone();
        draft.immediate(Role::Dst(0), Type::ExportTarget, fields.target);
        for (index, role, ty) in draft.sources() {
            // A compressed register holds two channels, so the text names it twice.
            let (field, enable) = match compressed {
                true => (fields.src[index / 2], 0b11 << (index & 2)),
                false => (fields.src[index], 1 << index),
            };
            let slot = draft.vgpr(role, ty, field);
            (slot.kind, slot.grows) = (Kind::Enabled, fields.enable.place(enable));
        }
        draft.flag(Modifier::Done, fields.done);
        draft.deciding_flag(Modifier::Compr, fields.compr, compressed);
        draft.flag(Modifier::Vm, fields.vm);
        draft.flag(Modifier::RowEn, fields.row_en);
        draft
    };
    choices(fields.compr.exists()).map(variant).collect()
}
