//! An image instruction's address. From RDNA on, the instruction decides how many registers that
//! has, and they need not follow one another.

use crate::field::Bits;
use crate::form::{Kind, Slot};
use crate::layout::Mimg;
use crate::{Encoded, ImagePart, Op, OpClass};

/// A name after `SQ_RSRC_IMG_`, then how many coordinates and how many gradients it has.
pub(crate) const DIMENSIONS: [(&str, u8, u8); 8] = [
    ("1D", 1, 2),
    ("2D", 2, 4),
    ("3D", 3, 6),
    ("CUBE", 3, 4),
    ("1D_ARRAY", 2, 2),
    ("2D_ARRAY", 3, 4),
    ("2D_MSAA", 3, 4),
    ("2D_MSAA_ARRAY", 4, 4),
];

pub(crate) const MOST_ENTRIES: usize = 13;

/// The sizes of a list's entries, and then zeros.
pub(crate) type Entries = [u8; MOST_ENTRIES];

pub(crate) fn traces_rays(op: Op) -> bool {
    op.class() == OpClass::RayTrace
}

impl Encoded<'_> {
    pub(crate) fn image_fields(&self) -> &'static Mimg {
        self.set.layout.image(self.form.format)
    }

    /// A node, the ray's extent and origin, and its direction with the inverse or another node.
    fn ray(&self) -> [u8; 5] {
        let inverse = if self.image_fields().a16.get(self.word) == 0 {
            3
        } else {
            0
        };
        match self.form.op {
            Op::image_bvh_intersect_ray => [1, 1, 3, 3, inverse],
            Op::image_bvh64_intersect_ray => [2, 1, 3, 3, inverse],
            Op::image_bvh8_intersect_ray => [2, 2, 3, 3, 1],
            _ => [2, 2, 3, 3, 2],
        }
    }

    pub(crate) fn address_dwords(&self) -> u8 {
        if traces_rays(self.form.op) {
            return self.ray().iter().sum();
        }
        let fields = self.image_fields();
        let count = |part| match self.form.op.class() {
            OpClass::Image(parts) => u8::from(parts.contains(&part)),
            _ => 0,
        };
        let (_, coordinates, gradients) = DIMENSIONS[fields.dim.get(self.word) as usize];
        let components: u8 = match self.form.op {
            Op::image_get_resinfo => 1,
            _ => coordinates + count(ImagePart::Level) + count(ImagePart::LevelClamp),
        };
        // Each direction's 16-bit gradients start a new register.
        let short_gradients = (gradients / 2).next_multiple_of(2);
        count(ImagePart::Offset)
            + count(ImagePart::Bias)
            + count(ImagePart::Reference)
            + components.div_ceil(1 + fields.a16.get(self.word) as u8)
            + gradients * count(ImagePart::Gradients)
            + short_gradients * count(ImagePart::ShortGradients)
    }

    /// Each entry is one register, but the last takes all that the slot has no other place for.
    pub(crate) fn address_entries(&self, slot: &Slot) -> Entries {
        debug_assert_eq!(slot.kind, Kind::AddressList);
        let mut entries = [0; _];
        let places = usize::from(slot.dwords);
        if traces_rays(self.form.op) && self.image_fields().last_address_is_run {
            entries[..5].copy_from_slice(&self.ray());
            return entries;
        }
        let total = self.address_dwords();
        entries[..places.min(total.into())].fill(1);
        entries[places - 1] += total.saturating_sub(slot.dwords);
        entries
    }

    /// The first register of an entry. The bytes past four dwords are kept as the literal.
    pub(crate) fn address_register(&self, entry: usize) -> u8 {
        match self.image_fields().addresses[entry] {
            shift @ 128.. => (self.literal.unwrap_or(0) >> (shift - 128)) as u8,
            shift => (self.word >> shift) as u8,
        }
    }

    pub(crate) fn set_address_register(&mut self, entry: usize, register: u8) {
        match self.image_fields().addresses[entry] {
            shift @ 128.. => *self.literal.get_or_insert(0) |= u32::from(register) << (shift - 128),
            shift => self.word |= Bits::from(register) << shift,
        }
    }

    /// Whether the list uses its last dword, fits the register file, and leaves spare places zero.
    pub(crate) fn is_valid_list(&self, slot: &Slot) -> bool {
        let fields = self.image_fields();
        let entries = self.address_entries(slot);
        let places = &entries[..slot.dwords.into()];
        let fits = |(entry, &count): (usize, &u8)| match self.address_register(entry) {
            first if count == 0 => first == 0,
            first => usize::from(first) + usize::from(count) <= 256,
        };
        let needs_last_dword = !fields.nsa.exists() || places[places.len() - 4] != 0;
        let has_room = fields.last_address_is_run || places[places.len() - 1] <= 1;
        needs_last_dword && has_room && places.iter().enumerate().all(fits)
    }
}
