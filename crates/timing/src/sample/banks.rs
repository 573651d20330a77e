//! How many passes LDS takes for an access.
//!
//! LDS serves a fixed set of lanes at a time, as many as would fill its banks once. A bank gives one
//! dword in a pass, so lanes of a set that need different dwords of one bank take more passes.

use crate::Design;
use crate::card::WideReads;
use wavesmith_cpu::AccessKind;

const MOST_BANKS: usize = 64;

#[derive(Clone, Copy, Default)]
pub(super) struct Passes {
    pub all: u64,
    pub for_conflicts: u64,
}

/// The number of the set that a lane is served with.
fn set_of(design: &Design, lane: usize, dwords: u64, kind: AccessKind) -> usize {
    let (half, quad) = (lane / 32, lane / 4 % 8);
    match design.wide_reads {
        _ if kind != AccessKind::Load || dwords < 4 => {
            lane * dwords as usize / design.lds_banks as usize
        }
        WideReads::Consecutive => lane / 8,
        WideReads::Crossed => 4 * half + if quad < 4 { quad } else { (quad - 4) ^ 1 },
        WideReads::Interleaved => 2 * half + quad.count_ones() as usize % 2,
    }
}

/// `places` has each lane with its address. `scratch` is only storage.
pub(super) fn passes(
    design: &Design,
    places: &[(usize, u64)],
    (kind, bytes): (AccessKind, u64),
    scratch: &mut Vec<u64>,
) -> Passes {
    let width = bytes.div_ceil(4).next_power_of_two().min(4);
    scratch.clear();
    for &(lane, address) in places {
        let set = (set_of(design, lane, width, kind) as u64) << 32;
        scratch.extend((address / 4..(address + bytes).div_ceil(4)).map(|dword| set | dword));
    }
    scratch.sort_unstable();
    // Lanes that want one dword share it, but each atomic needs a turn of its own.
    if !matches!(kind, AccessKind::Atomic(_)) {
        scratch.dedup();
    }
    let mut passes = Passes::default();
    for set in scratch.chunk_by(|a, b| a >> 32 == b >> 32) {
        let (mut depths, mut deepest) = ([0u64; MOST_BANKS], 1);
        for dword in set {
            let depth = &mut depths[(dword & (design.lds_banks - 1)) as usize];
            *depth += 1;
            deepest = deepest.max(*depth);
        }
        passes.all += deepest;
        passes.for_conflicts += deepest - 1;
    }
    passes
}
