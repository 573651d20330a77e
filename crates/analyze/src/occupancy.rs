//! What limits a kernel's occupancy, and what would raise it.

use wavesmith_flow::{Occupancy, Resources};
use wavesmith_isa::Target;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resource {
    Vgprs,
    Sgprs,
    Lds,
}

impl Resource {
    pub const ALL: [Self; 3] = [Self::Vgprs, Self::Sgprs, Self::Lds];

    pub fn name(self) -> &'static str {
        ["VGPRs", "SGPRs", "LDS"][self as usize]
    }

    pub(super) fn amount(self, resources: &Resources) -> u32 {
        [resources.vgprs, resources.sgprs, resources.lds_bytes][self as usize]
    }

    pub(super) fn with(self, resources: &Resources, amount: u32) -> Resources {
        let mut changed = resources.clone();
        *[
            &mut changed.vgprs,
            &mut changed.sgprs,
            &mut changed.lds_bytes,
        ][self as usize] = amount;
        changed
    }

    /// The waves that it allows by itself.
    pub(super) fn waves(self, target: Target, resources: &Resources) -> u32 {
        let occupancy = Occupancy::of(target, resources);
        [occupancy.by_vgprs, occupancy.by_sgprs, occupancy.by_groups][self as usize]
    }

    fn counted(self, count: u32) -> String {
        let plural = if count == 1 { "" } else { "s" };
        match self {
            Self::Vgprs => format!("{count} VGPR{plural}"),
            Self::Sgprs => format!("{count} SGPR{plural}"),
            Self::Lds => format!("{count} byte{plural} of LDS"),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Residence {
    pub resources: Resources,
    pub waves: u32,
    pub most_waves: u32,
    /// Empty if the SIMD is full.
    pub limits: Vec<&'static str>,
    /// As in "3 VGPRs fewer gives 3 waves".
    pub advice: Option<String>,
}

impl Residence {
    pub(super) fn of(target: Target, resources: Resources) -> Self {
        let (waves, most_waves) = (
            Occupancy::of(target, &resources).waves(),
            Occupancy::most_waves(target),
        );
        let (mut limits, mut savings, mut smaller) = (Vec::new(), Vec::new(), resources.clone());
        for resource in Resource::ALL {
            if waves == most_waves || resource.waves(target, &resources) > waves {
                continue;
            }
            let amount = resource.amount(&resources);
            let helps =
                |&less: &u32| resource.waves(target, &resource.with(&resources, less)) > waves;
            match (0..amount.min(target.processor.lds_bytes + 1))
                .rev()
                .find(helps)
            {
                Some(less) => {
                    limits.push(resource.name());
                    savings.push(resource.counted(amount - less));
                    smaller = resource.with(&smaller, less);
                }
                None => limits.push("group size"),
            }
        }
        let more = Occupancy::of(target, &smaller).waves();
        Self {
            resources,
            waves,
            most_waves,
            limits,
            advice: (more > waves)
                .then(|| format!("{} fewer gives {more} waves", savings.join(" and "))),
        }
    }
}
