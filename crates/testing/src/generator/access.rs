//! Random memory accesses, with addresses of each shape that a back end tells apart.

use super::{DATA, EIGHT, Generator, LANE, SCRATCH, SHORT_DATA, ZERO};
use crate::{Dialect, SCRATCH_BYTES};
use wavesmith_isa::{Features, Format, Name, Op, Traits, Type};
use wavesmith_runtime::host::{PRIVATE_APERTURE, SHARED_APERTURE};

impl Generator {
    /// Puts offsets of one of the shapes that back ends tell apart into `v30`.
    fn offsets(&mut self, bytes: u32, alignment: u32, limit: u32) {
        let random = self.vector(1);
        if self.avoids(limit > SCRATCH_BYTES) {
            let skew = self.rng.u32(..8 / alignment) * alignment;
            return self.add(format!("v_mad_u32_u24 v30, 32, {LANE}, {skew}"));
        }
        if limit > SCRATCH_BYTES && self.rng.u32(..3) == 0 {
            return self.offsets_in_rows(bytes.next_multiple_of(alignment), alignment);
        }
        let line = match self.rng.u32(..6) {
            0 => format!("v_mov_b32 v30, {}", self.scalar(1)),
            1 => format!("v_and_b32 v30, 60, {random}"),
            2 => format!("v_mov_b32 v30, {random}"),
            _ => format!("v_mul_u32_u24 v30, {bytes}, {LANE}"),
        };
        self.add(format!("{line}\nv_and_b32 v30, {}, v30", limit - alignment));
    }

    /// As for a tile of a matrix, from a start that is known only when the program runs.
    fn offsets_in_rows(&mut self, bytes: u32, alignment: u32) {
        let (bits, start) = (self.rng.u32(..=6), self.scalar(1));
        let step = bytes * self.rng.u32(..2);
        let pitch = alignment * self.rng.u32(..=(8 << bits).min(256) / alignment);
        self.add(format!(
            "v_mov_b32 v30, {start}\nv_and_b32 v30, {}, v30",
            64 - alignment
        ));
        for (field, factor) in [(format!("0, {bits}"), step), (format!("{bits}, 6"), pitch)] {
            // The low bit of an allocation's address is zero, but no back end can know that.
            let hide = self.sometimes(
                3,
                format!("s_and_b32 m0, s64, 1\ns_or_b32 m0, m0, {factor}"),
            );
            let factor = if hide.is_empty() {
                &factor.to_string()
            } else {
                "m0"
            };
            self.add(format!(
                "{hide}\nv_bfe_u32 v31, {LANE}, {field}\nv_mul_u32_u24 v31, {factor}, v31\nv_mad_u32_u24 v30, v31, 1, v30\ns_mov_b32 m0, -1"
            ));
        }
    }

    /// Leaves `v[30:31]` pointing that far into an aperture, or into the data.
    fn pointer(&mut self, aperture: Option<u64>) {
        let Dialect {
            add,
            add_with_carry: carry,
            ..
        } = self.dialect;
        let mask = self.dialect.mask(76);
        if aperture.is_none() && self.rng.bool() {
            return self.pointer_by_index([add, carry], &mask);
        }
        self.add(match aperture {
            Some(base) => format!("v_mov_b32 v31, {}", base >> 32),
            None => format!("v_mov_b32 v31, s69\n{add} v30, {mask}, s68, v30\n{carry} v31, {mask}, 0, v31, {mask}"),
        });
    }

    /// The same bytes of the data, less those below an element's size, from a base in its middle.
    fn pointer_by_index(&mut self, [add, carry]: [Name; 2], mask: &str) {
        let shift = if self.keeps_lanes_apart {
            0
        } else {
            self.rng.u32(..4)
        };
        let (middle, widen) = match self.rng.bool() {
            true => (512, "v_ashrrev_i32 v31, 31, v30"),
            false => (0, "v_mov_b32 v31, 0"),
        };
        let scale = match Op::v_lshlrev_b64.exists_on(self.target) {
            true => format!("v_lshlrev_b64 v[30:31], {shift}, v[30:31]"),
            false => format!("v_lshl_b64 v[30:31], v[30:31], {shift}"),
        };
        self.add(format!(
            "v_mov_b32 v32, -{middle}\n{add} v30, {mask}, v32, v30\nv_ashrrev_i32 v30, {shift}, v30\n{widen}\n{scale}
            s_add_u32 s78, s68, {middle}\ns_addc_u32 s79, s69, 0\nv_mov_b32 v32, s79
            {add} v30, {mask}, s78, v30\n{carry} v31, {mask}, v32, v31, {mask}"
        ));
    }

    pub(super) fn access(&mut self) -> bool {
        let op = self.accesses[self.rng.usize(..self.accesses.len())];
        let is_atomic = op.is(Traits::ATOMIC);
        let leaves_its_bytes = self.keeps_lanes_apart && op.is(Traits::STRIDE_64);
        if (is_atomic && self.rng.u32(..6) > 0)
            || self.avoids(op.format().is_scalar())
            || leaves_its_bytes
        {
            return false;
        }
        let (name, is_scalar) = (op.spelling(self.target).unwrap(), op.format().is_scalar());
        let [result, first, second] = [op.dst_types()[0], op.src_types()[1], op.src_types()[2]]
            .map(|ty| {
                let count = self.dwords(ty);
                (count > 0).then(|| {
                    if is_scalar {
                        self.scalar(count)
                    } else {
                        self.vector(count)
                    }
                })
            });
        let dwords = self
            .dwords(op.dst_types()[0])
            .max(self.dwords(op.src_types()[1]));
        let bytes = self.pick(&[1, 2, 4 * dwords, 4 * dwords, 4 * dwords]);
        let alignment = if is_atomic {
            8
        } else {
            self.pick(&[1, 4, 4, 4])
        };
        // Lanes that are kept apart have 32 bytes each.
        let offset = 8 * self.rng.u32(..3) * u32::from(!self.keeps_lanes_apart);
        let glc = match self.avoids(!is_atomic) {
            true => String::new(),
            false if is_atomic => self.sometimes(2, self.dialect.returns.into()),
            false => self.sometimes(2, self.dialect.coherent.into()),
        };
        let list = |parts: &[&Option<String>]| {
            parts
                .iter()
                .copied()
                .flatten()
                .cloned()
                .collect::<Vec<_>>()
                .join(", ")
        };
        let register = list(&[&first.clone().or(result.clone())]);
        let result = result.filter(|_| !is_atomic || !glc.is_empty() || op.format() == Format::Ds);
        let with_address = |address: &str| list(&[&result, &Some(address.into()), &first, &second]);
        let start = self.lines.len();
        self.offsets(bytes, alignment, 1024);
        let line = match op.format() {
            Format::Smem if op.src_types()[0] == Type::B128 => format!(
                "{name} {register}, {SHORT_DATA}, {} {glc}",
                8 * self.rng.u32(..31)
            ),
            Format::Smem => format!("{name} {register}, s[68:69], {offset} {glc}"),
            Format::Ds if op.is(Traits::TWO_OFFSETS) => format!(
                "{name} {} offset0:{} offset1:1",
                with_address("v30"),
                self.rng.u32(..2)
            ),
            Format::Ds => format!("{name} {} offset:{offset}", with_address("v30")),
            Format::Mubuf => match self.rng.u32(..4) {
                0 => {
                    self.add("v_mov_b32 v31, 0");
                    format!("{name} {register}, v[30:31], {DATA}, 0 addr64 offset:{offset} {glc}")
                }
                1 | 2 if self.target.has(Features::ARCHITECTED_SCRATCH) => String::new(),
                2 if !is_atomic => format!(
                    "{name} {register}, off, {SCRATCH}, 0 offset:{}",
                    self.rng.u32(..SCRATCH_BYTES / 2)
                ),
                1 if !is_atomic => {
                    self.offsets(bytes, alignment, SCRATCH_BYTES / 2);
                    format!("{name} {register}, v30, {SCRATCH}, 0 offen offset:8")
                }
                _ => format!(
                    "{name} {register}, v30, {}, {EIGHT} offen offset:{offset} {glc}",
                    self.pick(&[DATA, SHORT_DATA])
                ),
            },
            Format::Scratch if !self.target.has(Features::ARCHITECTED_SCRATCH) => String::new(),
            Format::Scratch if self.rng.bool() => format!(
                "{name} {}, {ZERO} offset:{}",
                with_address("off"),
                self.rng.u32(..SCRATCH_BYTES / 2)
            ),
            Format::Scratch => {
                self.offsets(bytes, alignment, SCRATCH_BYTES / 2);
                format!("{name} {}, off offset:8", with_address("v30"))
            }
            Format::Global if self.rng.bool() => format!(
                "{name} {}, s[68:69] offset:{offset} {glc}",
                with_address("v30")
            ),
            Format::Global => {
                self.pointer(None);
                format!(
                    "{name} {}, off offset:{offset} {glc}",
                    with_address("v[30:31]")
                )
            }
            _ => {
                let aperture =
                    self.pick(&[None, None, Some(SHARED_APERTURE), Some(PRIVATE_APERTURE)]);
                if aperture == Some(PRIVATE_APERTURE) {
                    self.offsets(bytes, alignment, SCRATCH_BYTES / 2);
                }
                self.pointer(aperture);
                let offset = if self.target.has(Features::FLAT_SCRATCH_IS_POINTER) {
                    offset
                } else {
                    0
                };
                format!("{name} {} offset:{offset} {glc}", with_address("v[30:31]"))
            }
        };
        let added = self.try_add(line);
        if !added {
            self.lines.truncate(start);
        }
        added
    }
}
