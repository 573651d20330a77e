//! The forms of LDS, buffer, image, flat and export instructions.

use super::{Draft, Kind, Role, Slot, Style};
use crate::codes::Class;
use crate::field::Field;
use crate::symbolic::buffer_format;
use crate::{Format, Modifier, Op, Traits, Type, role};

const ADDRESS: Role = Role::Src(role::ADDRESS as u8);
const DATA: Role = Role::Src(role::DATA as u8);
const RESOURCE: Role = Role::Src(role::RESOURCE as u8);
const SAMPLER: Role = Role::Src(role::SAMPLER as u8);
const SCALAR_BASE: Role = Role::Src(role::SCALAR_BASE as u8);
const SCALAR_OFFSET: Role = Role::Src(role::SCALAR_OFFSET as u8);

/// `false`, and then `true` if it is `possible`.
fn choices(possible: bool) -> impl Iterator<Item = bool> {
    [false, true].into_iter().take(1 + usize::from(possible))
}

impl Draft {
    /// The one field through which a buffer or image instruction loads or stores.
    fn data(&mut self, field: Field) -> &mut Slot {
        match self.src_type(role::DATA) {
            Type::Absent => self.vgpr(Role::Dst(0), self.dst_type(0), field),
            ty => self.vgpr(DATA, ty, field),
        }
    }

    fn descriptor(&mut self, role: Role, ty: Type, field: Field) {
        self.coded(role, ty, field, Class::SGPR).scaled(2);
    }
}

pub(super) fn ds(mut draft: Draft) -> Draft {
    let fields = &draft.layout.ds;
    if draft.dst_type(0) != Type::Absent {
        draft.vgpr(Role::Dst(0), draft.dst_type(0), fields.dst);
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
    } else if !draft.is(Traits::NO_GDS) {
        draft.flag(Modifier::Gds, fields.gds);
    }
    draft
}

pub(super) fn buffer(mut draft: Draft) -> Vec<Draft> {
    let fields = &draft.layout.buffer;
    if !draft.is(Traits::LOADS | Traits::STORES | Traits::ATOMIC) {
        return vec![draft];
    }
    if draft.src_type(role::ADDRESS) == Type::Absent {
        buffer_scalars(&mut draft);
        draft.modifier(Modifier::Offset, Style::Unsigned, fields.offset, 0);
        draft.deciding_flag(Modifier::Lds, fields.lds, true);
        draft.flag(Modifier::Glc, fields.glc);
        draft.flag(Modifier::Slc, fields.slc);
        return vec![draft];
    }
    let mut forms = Vec::new();
    for to_lds in choices(draft.is(Traits::TO_LDS)) {
        for addr64 in choices(fields.addr64.exists()) {
            forms.push(buffer_access(draft.clone(), to_lds, addr64));
        }
    }
    forms
}

fn buffer_scalars(draft: &mut Draft) {
    let fields = &draft.layout.buffer;
    draft.descriptor(RESOURCE, Type::B128, fields.resource);
    let offset = fields.scalar_offset;
    draft.coded(SCALAR_OFFSET, Type::B32, offset, Class::UNIFORM);
}

fn buffer_access(mut draft: Draft, to_lds: bool, addr64: bool) -> Draft {
    let fields = &draft.layout.buffer;
    let is_typed = draft.shape.format == Format::Mtbuf;
    let takes_tfe = !to_lds && !draft.is(Traits::ATOMIC);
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
    }
    if !addr64 {
        draft.flag(Modifier::Idxen, fields.idxen);
        draft.flag(Modifier::Offen, fields.offen);
    }
    draft.deciding_flag(Modifier::Addr64, fields.addr64, addr64);
    draft.modifier(Modifier::Offset, Style::Unsigned, fields.offset, 0);
    draft.flag(Modifier::Glc, fields.glc);
    if is_typed {
        draft.flag(Modifier::Slc, fields.typed_slc);
    } else {
        draft.flag(Modifier::Slc, fields.slc);
        draft.deciding_flag(Modifier::Lds, fields.lds, to_lds);
    }
    if takes_tfe {
        draft.flag(Modifier::Tfe, fields.tfe);
    }
    draft
}

pub(super) fn image(mut draft: Draft) -> Draft {
    let fields = &draft.layout.mimg;
    draft.data(fields.data).kind = Kind::ImageData;
    let address = draft.src_type(role::ADDRESS);
    draft.vgpr(ADDRESS, address, fields.address).kind = Kind::ImageAddress;
    draft.descriptor(RESOURCE, Type::B256, fields.resource);
    if draft.src_type(role::SAMPLER) != Type::Absent {
        draft.descriptor(SAMPLER, Type::B128, fields.sampler);
    }
    draft.modifier(Modifier::Dmask, Style::Hex, fields.dmask, 0);
    for (modifier, field) in [
        (Modifier::Unorm, fields.unorm),
        (Modifier::Glc, fields.glc),
        (Modifier::Slc, fields.slc),
        (Modifier::R128, fields.r128),
        (Modifier::A16, fields.a16),
        (Modifier::Tfe, fields.tfe),
        (Modifier::Lwe, fields.lwe),
        (Modifier::Da, fields.da),
    ] {
        draft.flag(modifier, field);
    }
    if !draft.is(Traits::NO_D16 | Traits::ATOMIC) {
        draft.flag(Modifier::D16, fields.d16);
    }
    draft
}

pub(super) fn flat(draft: Draft) -> Vec<Draft> {
    let mut forms = Vec::new();
    let has_base = draft.shape.format != Format::Flat;
    for unusual in choices(draft.is(Traits::ATOMIC | Traits::TO_LDS)) {
        for base_is_off in choices(has_base) {
            forms.push(flat_access(draft.clone(), unusual, base_is_off));
        }
    }
    forms
}

/// An `unusual` atomic returns a value, and an `unusual` load writes to LDS.
fn flat_access(mut draft: Draft, unusual: bool, base_is_off: bool) -> Draft {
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
    match (format, base_is_off) {
        (Format::Scratch, false) => draft.off(ADDRESS),
        (Format::Scratch, true) | (Format::Global, false) => {
            draft.vgpr(ADDRESS, Type::B32, fields.address);
        }
        _ => _ = draft.vgpr(ADDRESS, Type::B64, fields.address),
    }
    if draft.src_type(role::DATA) != Type::Absent {
        draft.vgpr(DATA, draft.src_type(role::DATA), fields.data);
    }
    match format {
        _ if base_is_off => {
            draft.fix(fields.base, fields.no_base);
            draft.off(SCALAR_BASE);
        }
        Format::Global => _ = draft.coded(SCALAR_BASE, Type::B64, fields.base, Class::SCALAR),
        Format::Scratch => {
            let accepts = Class::SCALAR - Class::EXEC_HI;
            draft.coded(SCALAR_BASE, Type::B32, fields.base, accepts);
        }
        _ => {}
    }

    match format {
        Format::Flat => draft.modifier(Modifier::Offset, Style::Unsigned, fields.offset, 0),
        _ => draft.modifier(Modifier::Offset, Style::Signed, fields.signed_offset, 0),
    }
    match is_atomic {
        true => draft.deciding_flag(Modifier::Glc, fields.glc, unusual),
        false => draft.flag(Modifier::Glc, fields.glc),
    }
    draft.flag(Modifier::Slc, fields.slc);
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
        draft
    };
    choices(true).map(variant).collect()
}
