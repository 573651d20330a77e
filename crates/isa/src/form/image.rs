//! The forms of image instructions.

use super::memory::{ADDRESS, RESOURCE, choices};
use super::{Draft, Kind, Role, Style};
use crate::field::{Bits, bits};
use crate::image::traces_rays;
use crate::{Modifier, Op, Traits, Type, role};

const SAMPLER: Role = Role::Src(role::SAMPLER as u8);

pub(super) fn forms(draft: Draft) -> Vec<Draft> {
    let fields = draft.layout.image(draft.shape.format);
    let mut forms = Vec::new();
    // Ray tracing has `a16` in its text only when it is set, and no other modifier.
    let has_short_rays = matches!(
        draft.op,
        Op::image_bvh_intersect_ray | Op::image_bvh64_intersect_ray
    );
    for a16 in choices(has_short_rays) {
        for more_dwords in 0..=fields.nsa.max() as u8 {
            forms.extend(form(draft.clone(), more_dwords, a16).with_accumulators(fields.acc));
        }
    }
    forms
}

fn form(mut draft: Draft, more_dwords: u8, a16: bool) -> Draft {
    let fields = draft.layout.image(draft.shape.format);
    let traces_rays = traces_rays(draft.op);
    let data = draft.data(fields.data);
    if !traces_rays {
        data.kind = Kind::ImageData;
    }

    draft.fix(fields.nsa, more_dwords.into());
    draft.shape.always_literal = more_dwords == 3;
    draft.shape.dwords = (draft.shape.dwords + more_dwords).min(4);
    let places = match fields.nsa.exists() {
        true => 1 + 4 * usize::from(more_dwords),
        false => fields.addresses.len(),
    };
    let address = draft.vgpr(
        ADDRESS,
        draft.src_type(role::ADDRESS),
        bits(fields.addresses[0], 8),
    );
    if places > 1 {
        let byte = |&shift: &u8| Bits::checked_shl(0xff, shift.into()).unwrap_or(0);
        (address.kind, address.dwords) = (Kind::AddressList, places as u8);
        address.grows = fields.addresses[..places].iter().map(byte).sum();
    } else if fields.dim.exists() {
        address.kind = Kind::ExactAddress;
    } else {
        address.kind = Kind::ImageAddress;
    }
    draft.descriptor(RESOURCE, draft.src_type(role::RESOURCE), fields.resource);
    if draft.src_type(role::SAMPLER) != Type::Absent {
        draft.descriptor(SAMPLER, Type::B128, fields.sampler);
    }
    if traces_rays {
        draft.template |= fields.dmask.mask() | fields.unorm.mask() | fields.r128.mask();
        draft.deciding_flag(Modifier::A16, fields.a16, a16);
        return draft;
    }

    draft.modifier(Modifier::Dmask, Style::Hex, fields.dmask, 0);
    draft.modifier(Modifier::Dim, Style::Dimension, fields.dim, 0);
    draft.flag(Modifier::Unorm, fields.unorm);
    draft.policy(fields.policy, None);
    for (modifier, field) in [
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
