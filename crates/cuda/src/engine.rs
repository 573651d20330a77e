//! Runs dispatches: finds or makes a translation that fits, and hands it to a station.

use crate::assume::Arguments;
use crate::driver::{Allocation, DriverError, Gpu, LOST, Module};
use crate::station::Station;
use crate::{Options, Translation};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};
use wavesmith_hsaco::Metadata;
use wavesmith_ir::sync::GDS_AND_RESOURCES;
use wavesmith_runtime::host::{Engine, Launch, LaunchReport};
use wavesmith_runtime::{Error, Fault, FaultKind, Placement};

/// How many translations of one kernel are kept at hand.
const MAX_VARIANTS: usize = 32;

/// How long a new kernel waits for a resident one to end.
const PATIENCE: Duration = Duration::from_secs(5);

pub(crate) struct CudaEngine {
    gpu: Arc<Gpu>,
    options: Options,
    gds: Allocation,
    idle: Mutex<Vec<Station>>,
}

pub(crate) struct Variant {
    pub translation: Translation,
    pub module: Arc<Module>,
    options: Options,
}

/// What has been made of an image's kernels.
#[derive(Default)]
struct Translations {
    metadata: OnceLock<Metadata>,
    /// By the kernel's descriptor, the newest last.
    variants: Mutex<FxHashMap<u64, Vec<Arc<Variant>>>>,
}

impl From<DriverError> for FaultKind {
    fn from(error: DriverError) -> Self {
        match error {
            _ if error.is_stray() => Self::Device(format!(
                "{error}; this process has lost the GPU. WAVESMITH_CUDA=checked or the CPU device finds the instruction"
            )),
            _ if error.ends_context() => {
                Self::Device(format!("{error}; this process has lost the GPU"))
            }
            _ if error.is_out_of_memory() => Self::OutOfResources(
                "the GPU has too little free memory for its code and scratch memory".into(),
            ),
            _ => Self::Device(format!("NVIDIA's driver: {error}")),
        }
    }
}

impl CudaEngine {
    pub fn new(gpu: Arc<Gpu>, options: Options) -> Result<Self, Error> {
        Ok(Self {
            gds: Allocation::new(&gpu, GDS_AND_RESOURCES as usize, Placement::Device)?,
            gpu,
            options,
            idle: Mutex::default(),
        })
    }

    /// Also returns the launch's arguments, and the nanoseconds that went into translation.
    fn variant<'a>(
        &self,
        launch: &'a Launch<'a>,
    ) -> Result<(Arc<Variant>, Arguments<'a>, u64), FaultKind> {
        let options = Options {
            checks_addresses: self.options.checks_addresses || self.gpu.exposes_host_memory(),
            ..self.options
        };
        let (cache, key) = (
            launch.image.cache::<Translations>(),
            launch.packet.kernel_object,
        );
        let fitting = |variant: &Arc<Variant>| {
            let assumptions =
                (variant.options == options).then_some(&variant.translation.assumptions)?;
            Some((variant.clone(), assumptions.admit(launch)?))
        };
        let mut start = None;
        loop {
            let mut variants = cache.variants.lock();
            let known = variants.entry(key).or_default();
            if let Some((variant, arguments)) = known.iter().rev().find_map(fitting) {
                let spent = start.map_or(0, |start: Instant| start.elapsed().as_nanos());
                return Ok((variant, arguments, spent as u64));
            }
            let known = known.clone();
            drop(variants);
            start.get_or_insert_with(Instant::now);
            let translation = Translation::with_metadata(
                launch,
                options,
                self.gpu.card.dialect(),
                &cache.metadata,
            )?;
            let module = match known
                .iter()
                .find(|old| old.translation.ptx() == translation.ptx())
            {
                Some(same) => same.module.clone(),
                None => {
                    let code = self
                        .gpu
                        .compile(translation.ptx())
                        .map_err(FaultKind::Device)?;
                    Arc::new(self.load(launch, &code)?)
                }
            };
            let mut variants = cache.variants.lock();
            let known = variants.entry(key).or_default();
            known.drain(..known.len().saturating_sub(MAX_VARIANTS - 1));
            known.push(Arc::new(Variant {
                translation,
                module,
                options,
            }));
        }
    }

    /// The driver loads code only while no kernel runs, and waiting inside it could not be stopped.
    fn load(&self, launch: &Launch, code: &[u8]) -> Result<Module, FaultKind> {
        let start = Instant::now();
        loop {
            if let Some(_idle) = self.gpu.idle() {
                return Ok(Module::load(&self.gpu, code)?);
            } else if launch.stop.load(Relaxed) {
                return Err(FaultKind::Stopped);
            } else if start.elapsed() > PATIENCE && self.gpu.residents.load(Relaxed) > 0 {
                let why = "NVIDIA's driver loads no kernel while a resident one runs; launch it once before that starts";
                return Err(FaultKind::Device(why.into()));
            }
        }
    }

    /// Refuses a launch that needs more than the card has.
    fn check_fit(&self, launch: &Launch, variant: &Variant) -> Result<(), FaultKind> {
        let (card, lds) = (&self.gpu.card, launch.packet.group_segment_size);
        let name = &card.name;
        if lds > card.max_shared_bytes {
            let limit = card.max_shared_bytes;
            let why = format!("a work-group needs {lds} bytes of LDS, and {name} has {limit}");
            return Err(FaultKind::OutOfResources(why));
        }
        if variant.translation.waits_for_groups || launch.is_cooperative {
            let resident = variant
                .module
                .resident_blocks(variant.translation.spread.threads(), lds)?;
            let groups: u128 = launch.grid.group_counts().map(u128::from).iter().product();
            if groups > resident.into() {
                let why = format!(
                    "all {groups} work-groups must be resident, and {name} holds {resident}"
                );
                return Err(FaultKind::OutOfResources(why));
            }
        }
        Ok(())
    }
}

impl Engine for CudaEngine {
    fn run(&self, launch: &Launch) -> Result<LaunchReport, Fault> {
        if self.gpu.is_lost() {
            return Err(FaultKind::Device(LOST.into()).into());
        }
        let (variant, arguments, compile_ns) = self.variant(launch)?;
        self.check_fit(launch, &variant)?;
        let idle = self.idle.lock().pop();
        let mut station = idle.map_or_else(|| Station::new(&self.gpu), Ok)?;
        let running = self.gpu.running();
        let residents = usize::from(variant.translation.emitted.waits_for_host);
        self.gpu.residents.fetch_add(residents, Relaxed);
        let outcome = station.run(launch, &variant, &arguments, self.gds.address());
        self.gpu.residents.fetch_sub(residents, Relaxed);
        drop(running);
        self.gpu.tidy();
        // One that has failed still says so to its kernels.
        outcome.map(|()| self.idle.lock().push(station))?;
        Ok(LaunchReport {
            compile_ns,
            instructions: 0,
        })
    }
}
