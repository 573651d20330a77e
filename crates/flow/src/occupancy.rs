//! How many waves of a kernel one SIMD can hold, reckoned as clang does. On RDNA, a work-group
//! processor takes the place of the compute unit.

use crate::family::Capacity;
use std::ops::RangeInclusive;
use wavesmith_isa::{Features, Target};

/// What a kernel takes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Resources {
    /// As metadata has it, which [`Resources::vgpr_count`] gives.
    pub vgprs: u32,
    /// With VCC and the other reserved ones.
    pub sgprs: u32,
    pub lds_bytes: u32,
    /// The numbers of work-items that its groups may have.
    pub group_sizes: RangeInclusive<u32>,
    /// On RDNA, each group keeps to one half of a work-group processor.
    pub is_cu_mode: bool,
}

impl Resources {
    /// Accumulation registers follow the VGPRs where the two share a file, and else match them.
    pub fn vgpr_count(target: Target, vgprs: u32, accumulators: u32) -> u32 {
        match target.has(Features::UNIFIED_REGISTERS) && accumulators > 0 {
            true => vgprs.next_multiple_of(4) + accumulators,
            false => vgprs.max(accumulators),
        }
    }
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
        let capacity = &Capacity::of(target);
        let vgprs = resources.vgprs.max(1).next_multiple_of(capacity.vgpr_block);
        let steps = (capacity.sgpr_steps).partition_point(|&most| most < resources.sgprs);
        Self {
            by_vgprs: (capacity.vgprs / vgprs).clamp(1, capacity.waves_per_simd),
            by_sgprs: capacity.waves_per_simd - steps as u32,
            by_groups: by_groups(target, resources),
        }
    }

    pub fn waves(self) -> u32 {
        self.by_vgprs.min(self.by_sgprs).min(self.by_groups)
    }

    /// The most waves that a SIMD holds.
    pub fn most_waves(target: Target) -> u32 {
        Capacity::of(target).waves_per_simd
    }

    /// The SIMDs of a compute unit.
    pub fn simds(target: Target) -> u32 {
        Capacity::of(target).simds
    }

    /// The most groups of so many waves that a compute unit has wave slots and barriers for.
    pub fn most_groups(target: Target, waves: u32) -> u32 {
        Capacity::of(target).most_groups(waves)
    }

    /// The LDS of a compute unit.
    pub fn lds_bytes(target: Target) -> u32 {
        Capacity::of(target).units * target.processor.lds_bytes
    }

    /// The waves that each SIMD must hold for one group of so many work-items.
    pub fn waves_for_group(target: Target, items: u32) -> u32 {
        items.div_ceil(target.wave_lanes * Capacity::of(target).simds)
    }

    /// The highest [`Resources::vgprs`] that allows so many waves.
    pub fn vgprs_for(target: Target, waves: u32) -> u32 {
        let capacity = &Capacity::of(target);
        let share = capacity.vgprs / waves.max(1);
        (share - share % capacity.vgpr_block).min(capacity.vgprs_per_wave)
    }

    /// The most SGPRs, reserved ones included, that allow so many waves. `None` if any number does.
    pub fn sgprs_for(target: Target, waves: u32) -> Option<u32> {
        let capacity = &Capacity::of(target);
        let fewer = capacity.waves_per_simd.saturating_sub(waves);
        capacity.sgpr_steps.get(fewer as usize).copied()
    }
}

fn by_groups(target: Target, resources: &Resources) -> u32 {
    let mut capacity = Capacity::of(target);
    if resources.is_cu_mode {
        let units = std::mem::replace(&mut capacity.units, 1);
        (capacity.simds, capacity.barriers) = (capacity.simds / units, capacity.barriers / units);
    }
    let slots = capacity.simds * capacity.waves_per_simd;
    let by_lds = capacity.units * target.processor.lds_bytes / resources.lds_bytes.max(1);
    let sizes = &resources.group_sizes;
    let [(small, most_groups), (large, fewest_groups)] = [sizes.start(), sizes.end()].map(|size| {
        let waves = size.div_ceil(target.wave_lanes).max(1);
        (waves, capacity.most_groups(waves).min(by_lds))
    });
    let resident = match large * fewest_groups >= small * most_groups {
        true => large * fewest_groups,
        false => most_groups * (slots / most_groups).min(large),
    };
    (resident.div_ceil(capacity.simds)).clamp(1, capacity.waves_per_simd)
}
