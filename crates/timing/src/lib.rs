//! Predicts how long a launch takes on a card, and why.
//!
//! `sample` runs some of the launch's groups on the interpreter, and keeps the instructions and the
//! addresses of each wave. `simulate` plays those back on a model of one compute unit, which has its
//! share of the chip's caches and bandwidth. `prediction` scales the result up to the whole grid.

mod bound;
mod card;
mod counts;
mod operation;
mod prediction;
mod sample;
mod simulate;
mod unit;

pub use bound::Bound;
pub use card::{CARDS, Card, Choice, Design};
pub use counts::Counts;
pub use prediction::{Cause, Pipe, Roofline, Span, Stalls, Timing};
pub use unit::{Unit, issue_cycles};

use rustc_hash::FxHashMap;
use sample::{Sample, Writes};
use std::sync::atomic::AtomicU64;
use wavesmith_cpu::{Backend, CpuEngine};
use wavesmith_inspect::machine;
use wavesmith_isa::Target;
use wavesmith_runtime::Fault;
use wavesmith_runtime::host::{HostDevice, Launch};

/// What a launch does, and how long it is predicted to take.
#[derive(Clone, Debug)]
pub struct Profile {
    /// By address in the kernel's code object. Unless all groups were sampled, they are scaled up.
    pub counts: FxHashMap<u64, Counts>,
    pub group_items: u32,
    /// With what the launch adds.
    pub lds_bytes: u32,
    pub timing: Timing,
}

impl Profile {
    /// A device that gives `report` the profile of each launch, on the target's usual card.
    pub fn device(target: Target, report: impl Fn(Self) + Send + Sync + 'static) -> HostDevice {
        Self::device_for(Card::usual(target), target, report)
    }

    /// The same for any card. Of a large launch it runs only some groups, so the outputs are of no use.
    pub fn device_for(
        card: Card,
        target: Target,
        report: impl Fn(Self) + Send + Sync + 'static,
    ) -> HostDevice {
        machine::device("profiler", target, move |engine, launch| {
            Self::take(engine, card, launch, Writes::Made).map(&report)
        })
    }

    /// The profile of a launch that is yet to run. This changes no memory, so it fails for a kernel
    /// that waits for what it, or the host, writes.
    pub fn rehearse(card: Card, launch: &Launch) -> Result<Self, Fault> {
        let engine = CpuEngine::new(Backend::Interpreter, 1);
        // The engine that runs the launch hands out its groups by this counter.
        let (groups_taken, mut launch) = (AtomicU64::new(0), launch.clone());
        launch.groups_taken = &groups_taken;
        Self::take(&engine, card, &launch, Writes::Dropped)
    }

    fn take(
        engine: &CpuEngine,
        card: Card,
        launch: &Launch,
        writes: Writes,
    ) -> Result<Self, Fault> {
        let layout = simulate::Layout::of(&card, launch);
        let sample = Sample::take(engine, launch, &card, &layout, writes)?;
        let scale = layout.groups as f64 / sample.groups as f64;
        let addresses = sample.code.operations.iter().map(|it| it.address);
        Ok(Self {
            counts: (addresses.zip(&sample.counts))
                .map(|(address, counts)| (address, counts.scaled(scale)))
                .collect(),
            group_items: launch.grid.group_items() as u32,
            lds_bytes: launch.packet.group_segment_size,
            timing: Timing::of(card, &layout, &sample),
        })
    }
}
