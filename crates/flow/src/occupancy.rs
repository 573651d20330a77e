//! How many waves of a kernel one SIMD can hold, reckoned as clang does.

use crate::family::{Capacity, Family};
use std::ops::RangeInclusive;
use wavesmith_isa::Target;

/// What a kernel takes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Resources {
    pub vgprs: u32,
    /// With VCC and the other reserved ones.
    pub sgprs: u32,
    pub lds_bytes: u32,
    /// The numbers of work-items that its groups may have.
    pub group_sizes: RangeInclusive<u32>,
}

/// The waves per SIMD that each resource allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Occupancy {
    pub by_vgprs: u32,
    pub by_sgprs: u32,
    /// By LDS, barriers and whole groups, at the best of the group sizes.
    pub by_groups: u32,
}

impl Occupancy {
    pub fn of(target: Target, resources: &Resources) -> Self {
        let capacity = &Family::of(target).capacity;
        let vgprs = resources.vgprs.max(1).next_multiple_of(capacity.vgpr_block);
        let steps = (capacity.sgpr_steps).partition_point(|&most| most < resources.sgprs);
        Self {
            by_vgprs: (capacity.vgprs / vgprs).clamp(1, capacity.waves_per_simd),
            by_sgprs: capacity.waves_per_simd - steps as u32,
            by_groups: by_groups(target, capacity, resources),
        }
    }

    pub fn waves(self) -> u32 {
        self.by_vgprs.min(self.by_sgprs).min(self.by_groups)
    }

    /// The most waves that a SIMD holds.
    pub fn most_waves(target: Target) -> u32 {
        Family::of(target).capacity.waves_per_simd
    }

    /// The SIMDs of a compute unit.
    pub fn simds(target: Target) -> u32 {
        Family::of(target).capacity.simds
    }

    /// The most groups of so many waves that a compute unit has wave slots and barriers for.
    pub fn most_groups(target: Target, waves: u32) -> u32 {
        let capacity = &Family::of(target).capacity;
        let slots = capacity.simds * capacity.waves_per_simd;
        // A group of one wave takes no barrier.
        (slots / waves).min(if waves == 1 { slots } else { capacity.barriers })
    }

    /// The waves that each SIMD must hold for one group of so many work-items.
    pub fn waves_for_group(target: Target, items: u32) -> u32 {
        items.div_ceil(target.wave_lanes * Family::of(target).capacity.simds)
    }

    /// The most VGPRs that allow so many waves.
    pub fn vgprs_for(target: Target, waves: u32) -> u32 {
        let capacity = &Family::of(target).capacity;
        let share = capacity.vgprs / waves.max(1);
        (share - share % capacity.vgpr_block).min(capacity.vgprs_per_wave)
    }

    /// The most SGPRs, reserved ones included, that allow so many waves. `None` if any number does.
    pub fn sgprs_for(target: Target, waves: u32) -> Option<u32> {
        let capacity = &Family::of(target).capacity;
        let fewer = capacity.waves_per_simd.saturating_sub(waves);
        capacity.sgpr_steps.get(fewer as usize).copied()
    }
}

fn by_groups(target: Target, capacity: &Capacity, resources: &Resources) -> u32 {
    let slots = capacity.simds * capacity.waves_per_simd;
    let by_lds = target.processor.lds_bytes / resources.lds_bytes.max(1);
    let sizes = &resources.group_sizes;
    let [(small, most_groups), (large, fewest_groups)] = [sizes.start(), sizes.end()].map(|size| {
        let waves = size.div_ceil(target.wave_lanes).max(1);
        (waves, Occupancy::most_groups(target, waves).min(by_lds))
    });
    let resident = match large * fewest_groups >= small * most_groups {
        true => large * fewest_groups,
        false => most_groups * (slots / most_groups).min(large),
    };
    (resident.div_ceil(capacity.simds)).clamp(1, capacity.waves_per_simd)
}
