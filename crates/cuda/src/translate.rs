//! From a launch to PTX: chooses the mapping, and runs the steps in order.

use crate::analysis::order::Order;
use crate::analysis::overlap::Overlap;
use crate::analysis::{Cfg, Live, independence, widen_phis};
use crate::assume::Assumptions;
use crate::emit::{self, Dialect, Emitted, Plan};
use crate::lower::{self, Kernel, OtherLanes, Program, Refusal, Spread};
use crate::{Mapping, Options};
use std::sync::OnceLock;
use wavesmith_emulation::{Start, machine};
use wavesmith_hsaco::{CodeObject, Metadata};
use wavesmith_runtime::FaultKind;
use wavesmith_runtime::host::{Image, Launch};

/// A kernel as PTX, for launches like the one that it was made for.
pub struct Translation {
    pub(crate) emitted: Emitted,
    pub(crate) assumptions: Assumptions,
    pub(crate) spread: Spread,
    pub(crate) waits_for_groups: bool,
    needs_whole_wave: Option<String>,
}

impl Translation {
    pub(crate) fn new(
        launch: &Launch,
        options: Options,
        dialect: Dialect,
    ) -> Result<Self, FaultKind> {
        Self::with_metadata(launch, options, dialect, &OnceLock::new())
    }

    /// `metadata` keeps that of the launch's image, which is slow to read for a library.
    pub(crate) fn with_metadata(
        launch: &Launch,
        options: Options,
        dialect: Dialect,
        metadata: &OnceLock<Metadata>,
    ) -> Result<Self, FaultKind> {
        let metadata = metadata.get_or_init(|| read_metadata(launch.image));
        let (assumptions, arguments) = Assumptions::new(launch, metadata.kernel(launch.name));
        let mut kernel = Kernel {
            target: launch.target,
            entry: launch.entry.wrapping_sub(launch.image.base()),
            start: Start::new(launch),
            program: Program::new(machine(launch), launch.image),
            assumptions,
            arguments,
            checks_addresses: options.checks_addresses,
            waits_for_groups: false,
        };
        let mut needs_whole_wave = None;
        let mut mapping = options.mapping.unwrap_or(Mapping::Lane);
        let emitted = match (map(&mut kernel, mapping, dialect), options.mapping) {
            (Err(why), None) => {
                (mapping, needs_whole_wave) = (Mapping::Wave, Some(why.to_string()));
                map(&mut kernel, mapping, dialect)
            }
            (emitted, _) => emitted,
        };
        let refuse = |why| match mapping {
            Mapping::Wave => format!("the cuda device cannot run this kernel: {why}"),
            Mapping::Lane => format!("this kernel cannot run as a thread per lane: {why}"),
        };
        Ok(Self {
            emitted: emitted.map_err(|why| FaultKind::Device(refuse(why)))?,
            spread: Spread::new(mapping, &kernel),
            assumptions: kernel.assumptions,
            waits_for_groups: kernel.waits_for_groups,
            needs_whole_wave,
        })
    }

    pub fn ptx(&self) -> &str {
        &self.emitted.ptx
    }

    pub fn mapping(&self) -> Mapping {
        self.spread.mapping
    }

    /// Why it did not get a thread per lane, where it was free to.
    pub fn needs_whole_wave(&self) -> Option<&str> {
        self.needs_whole_wave.as_deref()
    }
}

fn read_metadata(image: &Image) -> Metadata {
    let metadata = CodeObject::parse(image.file()).and_then(|object| object.metadata());
    metadata.unwrap_or_default()
}

fn map(kernel: &mut Kernel, mapping: Mapping, dialect: Dialect) -> Result<Emitted, Refusal> {
    let spread = Spread::new(mapping, kernel);
    let graph = &lower::lower(kernel, spread, OtherLanes::Absent)?;
    let cfg = Cfg::new(graph.ends());
    let live = Live::new(graph, &cfg, &[]);
    let order = Order::new(graph, &cfg, &live);
    let mut overlap = Overlap::new(graph, spread);
    let mut contended = Default::default();
    if mapping == Mapping::Wave {
        contended = overlap.contended_writes(&live);
    } else {
        independence::needs_no_other_lane(graph, &live)?;
        if !order.releases.is_empty() {
            return Err(Refusal::NeedsWholeWave(
                "it waits for stores before it makes others",
            ));
        }
        if !overlap.lanes_share_nothing(&cfg, &live) {
            let why = "two lanes may touch the same memory between barriers";
            return Err(Refusal::NeedsWholeWave(why));
        }
        let either_way = lower::lower(kernel, spread, OtherLanes::Unknown)?;
        independence::prove(&either_way)?;
    }
    widen_phis(graph, &live);
    Ok(emit::emit(Plan {
        graph,
        spread,
        live: Live::new(graph, &cfg, &[]),
        cfg,
        order,
        contended,
        dialect,
        private_bytes: kernel.start.scratch_bytes / u64::from(spread.wave_lanes),
        argument_bytes: kernel.assumptions.argument_bytes,
    }))
}
