//! The scalar side of a probe: where valid memory starts, and how far it goes.

use super::Lowering;
use super::scalar::{OR, SUB};
use crate::memory::{CacheSlot, Range};
use crate::wave::Wave;
use crate::x86::mir::{Arg, Condition, Home, Kind, Memory, Reg};
use crate::x86::routines::Scale;
use iced_x86::Code::*;
use std::mem::offset_of;
use wavesmith_ir::{Access, Space, Value};

#[derive(Clone, Copy)]
pub(super) struct Bounds {
    pub origin: Reg,
    /// The greatest valid offset.
    pub limit: Reg,
    /// Negative if no offset is valid.
    pub slack: Reg,
    /// What a lane's address is at the origin.
    pub bias: Option<Reg>,
}

#[derive(Clone, Copy)]
pub(super) struct ProbeBounds {
    pub bounds: Bounds,
    pub cache: Option<CacheSlot>,
    /// What the lanes' parts of the addresses are added to.
    pub base: Reg,
}

/// Accesses that have this in common most likely touch one allocation, and share their bounds.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct BoundsKey {
    space: Space,
    writes: bool,
    base: Value,
    /// The halves of what is added to an index, or else of a 64-bit address.
    halves: Option<[Value; 2]>,
    scale: Option<Scale>,
    span: std::ops::Range<i64>,
    run: u32,
}

impl Lowering<'_> {
    pub(super) fn reach(
        &mut self,
        value: Value,
        access: Access,
        span: &std::ops::Range<i64>,
    ) -> ProbeBounds {
        let (args, index) = (&self.block[value].args, self.index_of(value));
        let (limit_or_base, has_high) = (args[1], self.has_high(value));
        let target = BoundsKey {
            space: access.space,
            writes: access.writes(),
            base: limit_or_base,
            halves: has_high.then(|| index.map_or([args[2], args[3]], |index| index.addend)),
            scale: index.map(|index| index.scale),
            span: span.clone(),
            run: self.plan.stage[value.index()],
        };
        if let Some(&reach) = self.reaches.get(&target) {
            return reach;
        }
        let cache = (access.space != Space::Lds).then(|| CacheSlot {
            index: self.linker.cache_slot(access.space, false, access.writes()),
            offset: span.start as i32,
        });
        let base = match index {
            Some(index) => self.indexed_base(limit_or_base, index),
            None => self.scalar(limit_or_base),
        };
        let bounds = match (cache, index) {
            (None, _) => self.lds_bounds(limit_or_base, span),
            (Some(slot), None) => self.cached_bounds(slot.index, limit_or_base, span, has_high),
            (Some(slot), Some(index)) => self.indexed_bounds(slot.index, base, span, index.scale),
        };
        *self.reaches.entry(target).or_insert(ProbeBounds {
            bounds,
            cache,
            base,
        })
    }

    pub(super) fn cached_range(&self, slot: usize) -> [Memory; 2] {
        let range = offset_of!(Wave, ranges) + slot * size_of::<Range>();
        [offset_of!(Range, start), offset_of!(Range, len)].map(|field| Memory::wave(range + field))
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
}
