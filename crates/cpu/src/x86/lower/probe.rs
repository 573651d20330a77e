//! Checks a pass's addresses, and finds out what shape they have.
//!
//! Addresses become 32-bit offsets from an origin in memory that is known to be valid: the group's
//! LDS, or the range that the same code touched last time. Accesses that differ only in their
//! constant offsets share one probe.

use super::index::Index;
use super::scalar::{ADD, AND, OR, SUB};
use super::{Lowering, Regs, codes};
use crate::Vectors::{Avx2, Avx512};
use crate::memory::{CacheSlot, Range};
use crate::wave::Wave;
use crate::x86::mir::{Arg, Condition, Home, Kind, Memory, Reg};
use crate::x86::plan::Plan;
use iced_x86::Code::*;
use rustc_hash::FxHashMap;
use std::mem::offset_of;
use wavesmith_ir::{Access, Block, Op, Space, Value, Width};

/// What accesses must have in common to share a probe.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Key {
    space: Space,
    /// The mask, base, low and high.
    args: [Value; 4],
    writes: bool,
    /// The size of an element, up to a dword.
    unit: u8,
    run: u32,
}

impl Key {
    fn of(block: &Block, plan: &Plan, value: Value, access: Access) -> Self {
        Self {
            space: access.space,
            args: [0, 1, 2, 3].map(|index| block[value].args[index]),
            writes: access.writes(),
            unit: access.bytes.min(4),
            run: plan.stage[value.index()],
        }
    }
}

/// For each probe, the offsets of the first byte and past the last byte that its accesses touch.
pub(super) type Spans = FxHashMap<Key, std::ops::Range<i64>>;

pub(super) fn spans(block: &Block, plan: &Plan) -> Spans {
    let mut spans = Spans::default();
    for (value, inst) in block.values() {
        if let Op::Memory(access) = inst.op {
            let own = i64::from(access.offset)..i64::from(access.offset) + i64::from(access.bytes);
            let span = spans
                .entry(Key::of(block, plan, value, access))
                .or_insert(own.clone());
            *span = span.start.min(own.start)..span.end.max(own.end);
        }
    }
    spans
}

#[derive(Clone)]
pub(super) struct Probe {
    pub cache: Option<CacheSlot>,
    /// With the address that it counts from.
    pub index: Option<(Index, Reg)>,
    /// The constant offset that `origin + offsets` includes.
    first_offset: i32,
    pub origin: Reg,
    /// Zero for inactive lanes.
    pub offsets: Regs,
    /// Not zero if some active lane is not known to be in valid memory.
    pub is_unchecked: Reg,
    /// Not zero if that is so, or if some strip does not lie in one register's worth of memory
    /// from its first lane's address. For a store, unless each strip is consecutive dwords.
    pub is_scattered: Reg,
    /// The first lane's address in each strip.
    pub pointers: Regs,
    /// Each lane's dword from there, and how many bits into that dword it starts.
    pub dwords: Regs,
    pub shifts: Regs,
}

impl Probe {
    /// How far one of its accesses lies from the addresses that it holds.
    pub fn displacement(&self, access: Access) -> i64 {
        i64::from(access.offset) - i64::from(self.first_offset)
    }
}

/// The scalar side of a probe.
pub(super) struct Bounds {
    pub origin: Reg,
    /// The greatest valid offset.
    pub limit: Reg,
    /// Negative if no offset is valid.
    pub slack: Reg,
    /// What a lane's address is at the origin.
    pub bias: Option<Reg>,
}

impl Lowering<'_> {
    pub(super) fn cached_range(&self, slot: usize) -> [Memory; 2] {
        let range = offset_of!(Wave, ranges) + slot * size_of::<Range>();
        [offset_of!(Range, start), offset_of!(Range, len)].map(|field| Memory::wave(range + field))
    }

    pub(super) fn has_high(&self, access: Value) -> bool {
        self.block.constant(self.block[access].args[3]) != Some(0)
    }

    /// Whether the offsets that share the access's probe are close enough to be displacements.
    pub(super) fn spans_fit(&self, value: Value, access: Access) -> bool {
        let span = &self.spans[&Key::of(self.block, self.plan, value, access)];
        span.end - span.start <= i32::MAX.into()
    }

    pub(super) fn plus(&mut self, qword: Reg, constant: i64) -> Reg {
        let constant = self.number(Kind::Qword, constant);
        self.arithmetic(ADD, Kind::Qword, qword, constant)
    }

    pub(super) fn probe(&mut self, value: Value, access: Access) -> Probe {
        let key = Key::of(self.block, self.plan, value, access);
        if let Some(probe) = self.pass.probes.get(&key) {
            return probe.clone();
        }
        let [mask, base, low, high] = key.args;
        let span = self.spans[&key].clone();
        let cache = (access.space != Space::Lds).then(|| CacheSlot {
            index: self.linker.cache_slot(access.space, false, access.writes()),
            offset: span.start as i32,
        });
        let index = (self.index_of(value)).map(|index| (index, self.indexed_base(base, index)));
        let has_high = self.has_high(value) && index.is_none();
        let bounds = match (cache, index) {
            (None, _) => self.lds_bounds(base, &span),
            (Some(slot), None) => self.cached_bounds(slot.index, base, &span, has_high),
            (Some(slot), Some((index, base))) => {
                self.indexed_bounds(slot.index, base, &span, index.scale)
            }
        };
        let mask = (!self.is_true(mask)).then(|| self.mask(mask));
        let active = |this: &mut Self, lanes: Regs| match &mask {
            Some(mask) => this.only_where(mask, &lanes),
            None => lanes,
        };

        let mut offsets = self.lanes(index.map_or(low, |(index, _)| index.lanes));
        if let Some(bias) = bounds.bias {
            let bias = self.broadcast(bias, Width::B32);
            offsets = self.map(&offsets, |this, low| this.binary(codes::SUB, low, bias));
        }
        let limit = self.broadcast(bounds.limit, Width::B32);
        // An inactive first lane often has the address that fits the rest, and any valid one is safe.
        let anchors = match mask {
            Some(_) => self.map(&offsets, |this, offsets| {
                this.binary(codes::MIN_U, offsets, limit)
            }),
            None => offsets.clone(),
        };
        let offsets = active(self, offsets);
        let greatest = self.combine(codes::MAX_U, &offsets);
        let greatest = self.binary(codes::MAX_U, greatest, limit);
        let mut problems = Regs::from_elem(self.binary(codes::XOR, greatest, limit), 1);
        let mut is_unchecked =
            self.update(Kind::Qword, Shr_rm64_imm8, bounds.slack, &[Arg::byte(63)]);
        if let Some(bias) = bounds.bias.filter(|_| has_high) {
            let expected = self.vector(codes::BROADCAST, &[Arg::Spilled(bias, 4, false)]);
            let high = self.lanes(high);
            let differences = self.map(&high, |this, high| this.binary(codes::XOR, high, expected));
            problems.extend(active(self, differences));
        }
        let in_bytes =
            |this: &mut Self, lanes: Regs| match index.map(|(index, _)| index.scale.shift) {
                None | Some(0) => lanes,
                Some(shift) => this.map(&lanes, |this, at| {
                    this.shift_by(codes::SHL, at, shift.into())
                }),
            };
        let offsets = in_bytes(self, offsets);
        let anchors = match mask {
            Some(_) => in_bytes(self, anchors),
            None => offsets.clone(),
        };
        if access.space == Space::Buffer && key.unit > 1 {
            let any = self.combine(codes::OR, &offsets);
            problems.push(self.with_constant(codes::AND, any, u32::from(key.unit) - 1));
            let misalignment = self.number(Kind::Qword, i64::from(key.unit) - 1);
            let misalignment = self.arithmetic(AND, Kind::Qword, bounds.origin, misalignment);
            is_unchecked = self.arithmetic(OR, Kind::Qword, is_unchecked, misalignment);
        }
        let is_unchecked = self.any_bits(&problems, u32::MAX, is_unchecked);

        let mut distances = self.zip(&offsets, &anchors, |this, offsets, anchors| {
            let first = this.vector(codes::BROADCAST, &[Arg::Use(anchors, Kind::Xmm)]);
            this.binary(codes::SUB, offsets, first)
        });
        let mut allowed = self.vectors.bytes() as u32 - u32::from(key.unit);
        if access.writes() {
            let consecutive = self.table(|lane| 4 * lane);
            distances = self.map(&distances, |this, distance| {
                this.binary(codes::XOR, distance, consecutive)
            });
            allowed = 0;
        }
        let checked = active(self, distances.clone());
        let permuted: &[Reg] = if access.writes() { &[] } else { &distances };
        let probe = Probe {
            cache,
            index,
            first_offset: span.start as i32,
            origin: bounds.origin,
            is_unchecked,
            is_scattered: self.any_bits(&checked, !allowed, is_unchecked),
            pointers: self.map(&anchors, |this, anchors| {
                let first = this.define(
                    Kind::Dword,
                    codes::FIRST_LANE.on(this.vectors),
                    &[Arg::Use(anchors, Kind::Xmm)],
                );
                this.arithmetic(ADD, Kind::Qword, first, bounds.origin)
            }),
            dwords: self.map(permuted, |this, distance| {
                this.shift_by(codes::SHR, distance, 2)
            }),
            shifts: self.bits_into_dword(if key.unit < 4 { permuted } else { &[] }),
            offsets,
        };
        self.pass.probes.insert(key, probe.clone());
        probe
    }

    pub(super) fn bits_into_dword(&mut self, offsets: &[Reg]) -> Regs {
        self.map(offsets, |this, offset| {
            let bits = this.shift_by(codes::SHL, offset, 3);
            this.with_constant(codes::AND, bits, 24)
        })
    }

    /// The start and the size of the part of LDS that lies below a limit.
    pub(super) fn lds_range(&mut self, limit: Value) -> (Reg, Reg) {
        let [start, mut size] = [offset_of!(Range, start), offset_of!(Range, len)].map(|field| {
            let home = Home::Memory(Memory::wave(offset_of!(Wave, lds) + field));
            self.register(Kind::Qword, Some(home))
        });
        if self.block[limit].known.ones < u32::MAX.into() {
            let limit = self.scalar(limit);
            size = self.least(limit, size);
        }
        (start, size)
    }

    fn lds_bounds(&mut self, limit: Value, span: &std::ops::Range<i64>) -> Bounds {
        let (origin, size) = self.lds_range(limit);
        let slack = self.plus(size, span.start - span.end);
        Bounds {
            origin,
            limit: slack,
            slack,
            bias: (span.start != 0).then(|| self.number(Kind::Qword, -span.start)),
        }
    }

    /// Lanes with only a low half count from the base, which must lie in the range. Those with a
    /// high half count from the start of the range, if that lies above the base.
    fn cached_bounds(
        &mut self,
        slot: usize,
        base: Value,
        span: &std::ops::Range<i64>,
        has_high: bool,
    ) -> Bounds {
        let [start, len] = self
            .cached_range(slot)
            .map(|field| self.load(Kind::Qword, field));
        let is_null = self.block.constant(base) == Some(0);
        let base = self.scalar(base);
        let room = self.plus(len, span.start - span.end);
        if is_null && has_high {
            let bias = self.plus(start, -span.start);
            return self.within_4_gib(start, room, room, bias);
        }
        let first = self.plus(base, span.start);
        let origin = match has_high {
            true => {
                self.compare(Kind::Qword, first, start);
                self.choose(Condition::Below, start, first)
            }
            false => first,
        };
        // All three are small if the origin is in the range, and else one of them is negative.
        let skipped = self.arithmetic(SUB, Kind::Qword, origin, start);
        let limit = self.arithmetic(SUB, Kind::Qword, room, skipped);
        let slack = [limit, room].into_iter().fold(skipped, |slack, part| {
            self.arithmetic(OR, Kind::Qword, slack, part)
        });
        if !has_high {
            let bias = None;
            return Bounds {
                origin,
                limit,
                slack,
                bias,
            };
        }
        let bias = self.arithmetic(SUB, Kind::Qword, origin, first);
        self.within_4_gib(origin, limit, slack, bias)
    }

    /// Keeps a low half that is below the bias from wrapping into the range.
    fn within_4_gib(&mut self, origin: Reg, limit: Reg, slack: Reg, bias: Reg) -> Bounds {
        let low = self.define(Kind::Dword, Mov_r32_rm32, &[Arg::Use(bias, Kind::Dword)]);
        let to_boundary = self.update(Kind::Dword, Not_rm32, low, &[]);
        Bounds {
            origin,
            limit: self.least(to_boundary, limit),
            slack,
            bias: Some(bias),
        }
    }

    pub(super) fn least(&mut self, a: Reg, b: Reg) -> Reg {
        self.compare(Kind::Qword, a, b);
        self.choose(Condition::Below, a, b)
    }

    fn combine(&mut self, code: codes::Both, regs: &[Reg]) -> Reg {
        let [only] = regs else {
            let (left, right) = regs.split_at(regs.len() / 2);
            let (left, right) = (self.combine(code, left), self.combine(code, right));
            return self.binary(code, left, right);
        };
        *only
    }

    /// Not zero if `already` is not, or if any lane has one of `bits`.
    fn any_bits(&mut self, regs: &[Reg], bits: u32, already: Reg) -> Reg {
        let any = self.combine(codes::OR, regs);
        let bits = if bits == u32::MAX {
            any
        } else {
            self.splat(bits)
        };
        let found = match self.vectors {
            Avx2 => {
                self.set_flags(VEX_Vptest_ymm_ymmm256, self.read(any), Arg::Any(bits));
                self.flag(Condition::NotEqual)
            }
            Avx512 => {
                let lanes = self.define(
                    Kind::Mask,
                    EVEX_Vptestmd_kr_k1_zmm_zmmm512b32,
                    &[self.read(any), Arg::Any(bits)],
                );
                self.define(Kind::Dword, VEX_Kmovw_r32_kr, &[self.read(lanes)])
            }
        };
        self.arithmetic(OR, Kind::Qword, found, already)
    }
}
