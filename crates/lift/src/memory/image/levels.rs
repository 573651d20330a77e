//! Where an image's mip levels lie. The layouts are those of AMD's address library for linear images.

use super::super::kind::{either, unless};
use super::resource::Image;
use wavesmith_ir::Val;
use wavesmith_isa::descriptor::{IMAGE_ALIGNMENT, LevelOrder};

const MAX_LEVEL: u32 = 15;

/// The offset and the pitches are in bytes.
#[derive(Clone, Copy)]
pub(super) struct Level<'b> {
    pub offset: Val<'b>,
    pub row_pitch: Val<'b>,
    pub slice_pitch: Val<'b>,
    /// The width, the height and the number of slices.
    pub size: [Val<'b>; 3],
}

fn rounded_up(value: Val<'_>, multiple: u32) -> Val<'_> {
    (value + (multiple - 1)) & !(multiple - 1)
}

fn next_power_of_two(value: Val<'_>) -> Val<'_> {
    value.like(1) << (value.like(32) - (value - 1).leading_zeros())
}

fn halved<'b>(size: Val<'b>, times: Val<'b>) -> Val<'b> {
    unless(size, times.differs(0), || (size >> times).max_u(1))
}

/// From GCN5 on, a level has room for this size, which may be one more than it uses.
fn halved_up<'b>(size: Val<'b>, times: Val<'b>) -> Val<'b> {
    ((size - 1) >> times) + 1
}

impl<'b> Image<'b> {
    fn stored_level(&self) -> Val<'b> {
        (self.descriptor.get(self.fields.stored_level)).min_u(MAX_LEVEL)
    }

    pub fn has_levels(&self) -> Val<'b> {
        self.stored_level().differs(0)
    }

    /// The first and the last level that instructions reach.
    pub fn level_range(&self) -> (Val<'b>, Val<'b>) {
        let last = (self.descriptor.get(self.fields.last_level)).min_u(self.stored_level());
        (
            self.descriptor.get(self.fields.first_level).min_u(last),
            last,
        )
    }

    fn row_bytes(&self, level: Val<'b>, alignment: u32) -> Val<'b> {
        rounded_up(
            halved_up(self.size[0], level) * self.format.bytes,
            alignment,
        )
    }

    /// The bytes from one row of level zero to the next.
    pub fn first_pitch(&self) -> Val<'b> {
        let (fields, width) = (self.fields, self.size[0]);
        let usual = self.row_bytes(width.like(0), fields.row_alignment);
        let given = self.descriptor.get(fields.pitch) + 1;
        let counts = match fields.level_order {
            LevelOrder::ByLevel => given.ge_u(width),
            LevelOrder::LargestFirst => given.ge_u(width) & !self.has_levels(),
            LevelOrder::SmallestFirst => given.gt_u(width) & self.is_flat & !self.has_levels(),
        };
        counts.select(given * self.format.bytes, usual)
    }

    /// The sum of `bytes` over the stored levels for which `counts` holds.
    fn sum_levels(
        &self,
        counts: impl Fn(Val<'b>) -> Val<'b>,
        bytes: impl Fn(Val<'b>) -> Val<'b>,
    ) -> Val<'b> {
        let last = self.stored_level();
        let levels = 0..=last.constant().map_or(MAX_LEVEL, |last| last as u32);
        levels.fold(last.like(0), |sum, level| {
            let level = last.like(level);
            sum + unless(last.like(0), level.le_u(last) & counts(level), || {
                bytes(level)
            })
        })
    }

    /// A level's pitch, its rows and its slices as GCN1 to GCN4 store them.
    fn padded(&self, level: Val<'b>) -> [Val<'b>; 3] {
        let (bytes, is_later) = (self.format.bytes, level.differs(0));
        let is_padded = is_later | self.descriptor.has(self.fields.is_padded);
        let pad = |size| unless(size, is_padded, || next_power_of_two(size));
        let rows = pad(halved(self.size[1], level));
        let later_pitch = || {
            let halved = (self.first_pitch() >> level) & !(bytes - 1);
            // A row has at least 8 texels and 64 bytes, and a slice 64 texels and 256 bytes.
            let of_slice = (bytes << 6).max_u(256) >> (rows.like(31) - rows.leading_zeros());
            next_power_of_two(halved.max_u(bytes << 3).max_u(64).max_u(of_slice))
        };
        let depth = self.descriptor.get(self.fields.depth) + 1;
        let slices = self.is_volume.select(halved(depth, level), depth);
        [
            either(is_later, later_pitch, || self.first_pitch()),
            rows,
            pad(slices),
        ]
    }

    /// `number` is that of a stored level.
    pub fn level(&self, number: Val<'b>) -> Level<'b> {
        let [width, height, slices] = self.size;
        let every = |_| number.builder().bool(true);
        let is_earlier = |level: Val<'b>| level.lt_u(number);
        let (offset, row_pitch, slice_pitch) = match self.fields.level_order {
            LevelOrder::ByLevel => {
                let bytes = |level| {
                    let [pitch, rows, slices] = self.padded(level);
                    pitch * rows * slices
                };
                let [pitch, rows, _] = self.padded(number);
                (self.sum_levels(is_earlier, bytes), pitch, pitch * rows)
            }
            LevelOrder::LargestFirst => {
                let (pitch, rows) = (self.first_pitch(), |level| halved_up(height, level));
                let [before, all] = [
                    self.sum_levels(is_earlier, rows),
                    self.sum_levels(every, rows),
                ];
                (before * pitch, pitch, all * pitch)
            }
            LevelOrder::SmallestFirst => {
                let bytes =
                    |level| self.row_bytes(level, IMAGE_ALIGNMENT) * halved_up(height, level);
                let pitch = unless(self.first_pitch(), self.has_levels(), || {
                    self.row_bytes(number, self.fields.row_alignment)
                });
                let offset = self.sum_levels(|level| level.gt_u(number), bytes);
                (offset, pitch, self.sum_levels(every, bytes))
            }
        };
        let slices = unless(slices, self.is_volume, || halved(slices, number));
        Level {
            offset,
            row_pitch,
            slice_pitch,
            size: [halved(width, number), halved(height, number), slices],
        }
    }
}
