//! How many work-groups the real chip holds at once. Groups that wait for each other must all fit.

use crate::{AgentInfo, Grid};
use std::fmt;
use wavesmith_flow::{Occupancy, Resources};
use wavesmith_hsaco::{KernelAbi, KernelDescriptor};
use wavesmith_isa::{Features, Target};

/// The size of the largest chip that runs a target's code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Chip {
    pub compute_units: u32,
    pub simds_per_unit: u32,
    pub waves_per_simd: u32,
}

impl Chip {
    pub fn of(target: Target) -> Self {
        Self {
            compute_units: target.processor.compute_units,
            simds_per_unit: Occupancy::simds(target),
            waves_per_simd: Occupancy::most_waves(target),
        }
    }

    /// HSA counts each half of RDNA's work-group processor as a compute unit.
    pub fn hsa_units_per_unit(target: Target) -> u32 {
        1 + u32::from(target.has(Features::RDNA))
    }

    /// In the units that HSA counts.
    pub fn for_hsa(target: Target) -> Self {
        let (chip, parts) = (Self::of(target), Self::hsa_units_per_unit(target));
        Self {
            compute_units: chip.compute_units * parts,
            simds_per_unit: chip.simds_per_unit / parts,
            ..chip
        }
    }

    pub fn waves_per_unit(self) -> u32 {
        self.simds_per_unit * self.waves_per_simd
    }
}

/// What a compute unit runs out of first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Scarce {
    Waves,
    Barriers,
    Vgprs(u32),
    Sgprs(u32),
    Lds(u32),
}

/// How many groups of one dispatch can be resident, and why no more.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Residency {
    chip: &'static str,
    compute_units: u32,
    groups_per_unit: u32,
    waves_per_group: u32,
    scarce: Scarce,
}

impl Residency {
    pub fn new(
        agent: &AgentInfo,
        descriptor: &KernelDescriptor,
        grid: &Grid,
        lds_bytes: u32,
    ) -> Self {
        let abi = KernelAbi::new(descriptor, agent.target);
        Self {
            compute_units: agent.chip_compute_units / Chip::hsa_units_per_unit(agent.target),
            ..Self::with_abi(agent.target, &abi, grid, lds_bytes)
        }
    }

    /// On the largest chip of a target.
    pub fn with_abi(target: Target, abi: &KernelAbi, grid: &Grid, lds_bytes: u32) -> Self {
        let target = Target {
            wave_lanes: abi.wave_lanes,
            ..target
        };
        let chip = Chip::of(target);
        let waves_per_group = grid.group_items().div_ceil(abi.wave_lanes.into()).max(1) as u32;
        let items = grid.group_items() as u32;
        let resources = Resources {
            vgprs: abi.vgprs,
            sgprs: abi.sgprs,
            lds_bytes,
            group_sizes: items..=items,
            is_cu_mode: false,
        };
        let Occupancy {
            by_vgprs, by_sgprs, ..
        } = Occupancy::of(target, &resources);
        let groups = |per_simd: u32| per_simd * chip.simds_per_unit / waves_per_group;
        let limits = [
            (groups(chip.waves_per_simd), Scarce::Waves),
            (
                Occupancy::most_groups(target, waves_per_group),
                Scarce::Barriers,
            ),
            (groups(by_vgprs), Scarce::Vgprs(abi.vgprs)),
            (groups(by_sgprs), Scarce::Sgprs(abi.sgprs)),
            (
                Occupancy::lds_bytes(target) / lds_bytes.max(1),
                Scarce::Lds(lds_bytes),
            ),
        ];
        let tightest = limits.into_iter().min_by_key(|&(groups, _)| groups);
        let (groups_per_unit, scarce) = tightest.expect("there are limits");
        Self {
            chip: target.processor.name,
            compute_units: chip.compute_units,
            groups_per_unit,
            waves_per_group,
            scarce,
        }
    }

    pub fn groups(&self) -> u64 {
        u64::from(self.compute_units * self.groups_per_unit)
    }

    /// Fails unless all groups of `grid` fit.
    pub fn admit(self, grid: &Grid) -> Result<(), crate::PacketError> {
        match grid.groups() {
            groups if groups > self.groups() => Err(crate::PacketError::NotResident {
                groups,
                residency: self,
            }),
            _ => Ok(()),
        }
    }
}

impl fmt::Display for Residency {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} holds {} at once: {} on each of its {} compute units, limited by ",
            self.chip,
            self.groups(),
            self.groups_per_unit,
            self.compute_units
        )?;
        match self.scarce {
            Scarce::Waves => write!(f, "wave slots ({} for a group)", self.waves_per_group),
            Scarce::Barriers => write!(f, "barriers (one for a group)"),
            Scarce::Vgprs(count) => write!(f, "VGPRs ({count} for a wave)"),
            Scarce::Sgprs(count) => write!(f, "SGPRs ({count} for a wave)"),
            Scarce::Lds(bytes) => write!(f, "LDS ({bytes} bytes for a group)"),
        }
    }
}
