//! Finds the accesses whose extent a few scalar values decide.
//!
//! A block checks those before it does anything else, and falls back if one may stray. The
//! accesses themselves then need no check, and most need no addresses in vector registers.

use crate::Vectors;
use rustc_hash::FxHashMap;
use std::ops::RangeInclusive;
use wavesmith_ir::{Access, AccessKind, Block, Inst, IntOp, Op, Pattern, Space, Value};

/// A greater constant stays part of the uniform value, so displacements fit instructions.
const MAX_DISPLACEMENT: i64 = 1 << 24;
/// An index with no more unknown bits is taken to be a look-up in a table. Others are probed,
/// since their lanes often turn out to be neighbours.
const TABLE_INDEX_BITS: u32 = 8;
/// Permutes beat one load for each lane up to this many registers' worth of table.
const fn permuted_registers(vectors: Vectors) -> u64 {
    match vectors {
        Vectors::Avx2 => 2,
        Vectors::Avx512 => 16,
    }
}

/// The uniform parts of an address. Accesses that share them share a check.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Anchor {
    pub space: Space,
    pub writes: bool,
    pub base: Value,
    pub low: Option<Value>,
    pub high: Value,
}

/// What the accesses of one anchor add to it.
#[derive(Clone)]
pub(super) struct Extent {
    pub anchor: Anchor,
    /// To the low half, which must not wrap between them.
    pub lows: RangeInclusive<i64>,
    /// To the address, for all bytes.
    pub bytes: RangeInclusive<i64>,
    /// The address bits that must be clear.
    pub alignment: u8,
}

#[derive(Clone, Copy)]
pub(super) enum Lanes {
    Pattern(Pattern),
    /// Offsets that lie in an aligned run of so many bytes, from that offset on.
    Table {
        offsets: Value,
        bytes: u64,
        start: u64,
    },
    Bounded(Value),
}

#[derive(Clone, Copy)]
pub(super) struct Footprint {
    /// An index into [`Footprints::extents`].
    pub extent: usize,
    /// From the anchor to where the lanes' offsets count from.
    pub displacement: i64,
    pub lanes: Lanes,
}

#[derive(Default)]
pub(super) struct Footprints {
    pub extents: Vec<Extent>,
    pub of: FxHashMap<Value, Footprint>,
}

/// A dword as `lanes + uniform + constant`.
#[derive(Default)]
struct Terms {
    lanes: Option<Value>,
    uniform: Option<Value>,
    constant: i64,
}

impl Terms {
    fn add(&mut self, block: &Block, value: Value) -> Option<()> {
        let inst = &block[value];
        let small = |value| {
            let constant = i64::from(block.constant(value)? as i32);
            (constant.abs() < MAX_DISPLACEMENT).then_some(constant)
        };
        let is_separable =
            |arg: &Value| small(*arg).is_some() || (inst.on_lanes() && !block[*arg].on_lanes());
        if let Some(constant) = small(value) {
            self.constant += constant;
            return Some(());
        }
        if inst.op == Op::Int(IntOp::Add) && inst.args.iter().any(is_separable) {
            return inst.args.iter().try_for_each(|&arg| self.add(block, arg));
        }
        let place = match inst.on_lanes() {
            true => &mut self.lanes,
            false => &mut self.uniform,
        };
        place.replace(value).is_none().then_some(())
    }
}

impl Footprints {
    pub fn new(block: &Block, vectors: Vectors) -> Self {
        let mut footprints = Self::default();
        for (value, inst) in block.values().filter(|(_, inst)| inst.on_lanes()) {
            if let Op::Memory(access) = inst.op
                && let Some(footprint) = footprints.add(block, inst, access, vectors)
            {
                footprints.of.insert(value, footprint);
            }
        }
        footprints
    }

    fn add(
        &mut self,
        block: &Block,
        inst: &Inst,
        access: Access,
        vectors: Vectors,
    ) -> Option<Footprint> {
        let mut terms = Terms::default();
        terms.add(block, inst.args[2])?;
        let anchor = Anchor {
            space: access.space,
            writes: access.writes(),
            base: inst.args[1],
            low: terms.uniform,
            high: inst.args[3],
        };
        let displacement = terms.constant + i64::from(access.offset);
        let is_plain = access.space != Space::Gds && !matches!(access.kind, AccessKind::Atomic(_));
        let is_near = displacement.abs() < MAX_DISPLACEMENT;
        if !is_plain || !is_near || !anchor.values().all(|value| block[value].is_early) {
            return None;
        }
        let (lanes, possible) = match terms.lanes.map(|lanes| (lanes, block[lanes].op)) {
            None => (Lanes::Pattern(Pattern::ZERO), 0),
            Some((lanes, Op::Pattern(pattern))) => {
                (Lanes::Pattern(pattern), block[lanes].known.possible)
            }
            Some((lanes, _)) => (
                look_up(block, lanes, access, vectors)?,
                block[lanes].known.possible,
            ),
        };
        // In scratch memory, an element that straddles two dwords is not in one piece.
        let alignment = (access.bytes.min(4) - 1) * u8::from(access.space == Space::Buffer);
        if (possible | displacement as u64) & u64::from(alignment) != 0 {
            return None;
        }
        let last = match lanes {
            Lanes::Pattern(pattern) => pattern.greatest().into(),
            Lanes::Table { bytes, start, .. } => start + bytes - u64::from(access.bytes),
            Lanes::Bounded(_) => possible,
        } as i64;
        let extent = self.include(Extent {
            anchor,
            lows: terms.constant..=terms.constant + last,
            bytes: displacement..=displacement + last + i64::from(access.bytes) - 1,
            alignment,
        });
        Some(Footprint {
            extent,
            displacement,
            lanes,
        })
    }

    fn include(&mut self, new: Extent) -> usize {
        let shared = |extent: &Extent| extent.anchor == new.anchor;
        let Some(index) = self.extents.iter().position(shared) else {
            self.extents.push(new);
            return self.extents.len() - 1;
        };
        let extent = &mut self.extents[index];
        for (all, own) in [(&mut extent.lows, new.lows), (&mut extent.bytes, new.bytes)] {
            *all = *all.start().min(own.start())..=*all.end().max(own.end());
        }
        extent.alignment |= new.alignment;
        index
    }

    /// The block with only the arguments and operations that still need code. Values keep their
    /// numbers, and those that need none become constants.
    pub fn prune(&self, block: &Block) -> Block {
        let mut block = block.clone();
        let mut is_needed = vec![false; block.insts.len()];
        if let Some(value) = block.exit.argument() {
            is_needed[value.index()] = true;
        }
        for (index, inst) in block.insts.iter_mut().enumerate().rev() {
            if let Some(footprint) = self.of.get(&Value(index as u32)) {
                inst.args.drain(1..Access::FIRST_DATA);
                inst.args
                    .extend(self.extents[footprint.extent].anchor.values());
                if let Lanes::Table { offsets, .. } | Lanes::Bounded(offsets) = footprint.lanes {
                    inst.args.push(offsets);
                }
            }
            if !is_needed[index] && !inst.op.has_effect() {
                (inst.op, inst.args) = (Op::Const(0), Default::default());
            }
            inst.args
                .iter()
                .for_each(|arg| is_needed[arg.index()] = true);
        }
        block
    }
}

impl Anchor {
    fn values(self) -> impl Iterator<Item = Value> {
        [self.base, self.high].into_iter().chain(self.low)
    }
}

fn look_up(block: &Block, offsets: Value, access: Access, vectors: Vectors) -> Option<Lanes> {
    let known = block[offsets].known;
    let unknown = known.possible ^ known.ones;
    let is_small =
        unknown.count_ones() <= TABLE_INDEX_BITS && known.possible < MAX_DISPLACEMENT as u64;
    if access.writes() || !is_small {
        return None;
    }
    let (size, register) = (u64::from(access.bytes), vectors.bytes() as u64);
    let bytes = (unknown + size).next_power_of_two();
    let start = known.ones & !(bytes - 1);
    let is_permuted = size <= 4
        && known.possible.is_multiple_of(size)
        && bytes <= permuted_registers(vectors) * register
        && start.is_multiple_of(register);
    Some(match is_permuted {
        true => Lanes::Table {
            offsets,
            bytes,
            start,
        },
        false => Lanes::Bounded(offsets),
    })
}
