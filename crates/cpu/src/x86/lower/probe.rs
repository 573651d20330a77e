//! Checks a pass's addresses, and finds out what shape they have.
//!
//! Addresses become 32-bit offsets from an origin in memory that is known to be valid: the group's
//! LDS, or the range that the same code touched last time. Accesses that differ only in their
//! constant offsets share one probe.

use super::bounds::ProbeBounds;
use super::index::Index;
use super::scalar::{ADD, AND, OR};
use super::{Lowering, Regs, codes};
use crate::Vectors::{Avx2, Avx512};
use crate::memory::CacheSlot;
use crate::x86::mir::{Arg, Condition, Kind, Reg};
use crate::x86::plan::Plan;
use iced_x86::Code::*;
use rustc_hash::FxHashMap;
use wavesmith_ir::{Access, AccessKind, AtomicOp, Block, Op, Space, Value, Width};

/// What accesses must have in common to share a probe.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Key {
    space: Space,
    /// The mask, base, low and high.
    args: [Value; 4],
    writes: bool,
    /// The size of an element, up to a dword.
    unit: u8,
    must_be_aligned: bool,
    run: u32,
}

impl Key {
    fn of(block: &Block, plan: &Plan, value: Value, access: Access) -> Self {
        Self {
            space: access.space,
            args: [0, 1, 2, 3].map(|index| block[value].args[index]),
            writes: access.writes(),
            unit: access.bytes.min(4),
            // In scratch memory, an element that straddles two dwords is not in one piece.
            must_be_aligned: access.space == Space::Buffer
                || matches!(access.kind, AccessKind::Atomic(_)),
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
    /// from its first lane's address. For a store, unless each strip is consecutive elements.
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

impl Lowering<'_> {
    pub(super) fn has_high(&self, access: Value) -> bool {
        self.block.constant(self.block[access].args[3]) != Some(0)
    }

    pub(super) fn is_probed(&self, value: Value, access: Access) -> bool {
        let has_stub = match access.kind {
            // No other thread uses a group's LDS, so a sum there needs no lock.
            AccessKind::Atomic(op) => {
                (op, access.space, access.bytes, access.offset % 4)
                    == (AtomicOp::Add, Space::Lds, 4, 0)
            }
            _ => access.space != Space::Gds,
        };
        // The offsets that share a probe must be close enough to be displacements.
        let span = &self.spans[&Key::of(self.block, self.plan, value, access)];
        has_stub
            && self.block[value].on_lanes()
            && !self.footprints.of.contains_key(&value)
            && span.end - span.start <= i32::MAX.into()
    }

    pub(super) fn plus(&mut self, qword: Reg, constant: i64) -> Reg {
        let constant = self.number(Kind::Qword, constant);
        self.arithmetic(ADD, Kind::Qword, qword, constant)
    }

    /// Does the scalar side of a run's probes, once for all of its passes.
    pub(super) fn prepare_probes(&mut self, run: &[Value]) {
        for &value in run {
            if let Op::Memory(access) = self.block[value].op
                && self.is_probed(value, access)
            {
                let span = self.spans[&Key::of(self.block, self.plan, value, access)].clone();
                self.reach(value, access, &span);
            }
        }
    }

    pub(super) fn probe(&mut self, value: Value, access: Access) -> Probe {
        let key = Key::of(self.block, self.plan, value, access);
        if let Some(probe) = self.pass.probes.get(&key) {
            return probe.clone();
        }
        let [mask, _, low, high] = key.args;
        let (span, index) = (self.spans[&key].clone(), self.index_of(value));
        let ProbeBounds {
            bounds,
            cache,
            base,
        } = self.reach(value, access, &span);
        let has_high = self.has_high(value) && index.is_none();
        let index = index.map(|index| (index, base));
        let mask = (!self.holds_everywhere(mask)).then(|| self.mask(mask));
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
        if key.must_be_aligned && key.unit > 1 {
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
            let consecutive = self.table(|lane| u32::from(key.unit) * lane);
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
