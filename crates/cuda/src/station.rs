//! Launches a translated kernel, watches it, and says why it ended.

use crate::assume::Arguments;
use crate::driver::{Allocation, Gpu, Stream};
use crate::engine::Variant;
use crate::graph::{Cause, Space};
use crate::input::Input;
use crate::parts::parts;
use crate::report::{Control, Report};
use smallvec::SmallVec;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::time::{Duration, Instant};
use wavesmith_emulation::{EndSite, item_id};
use wavesmith_runtime::host::{ACCELERATOR_SPIN, Launch};
use wavesmith_runtime::{self as runtime, Access, Error, Fault, FaultKind, Placement};

/// The shortest pause between looks at a kernel that has run for long.
const NAP: Duration = Duration::from_micros(100);

/// What one running kernel needs to itself.
pub(crate) struct Station {
    gpu: Arc<Gpu>,
    stream: Stream,
    control: Allocation,
    report: Allocation,
    /// The bounds of the regions as they were last sent to the device, and their copy there.
    regions: Option<(Vec<[u64; 2]>, Allocation)>,
}

fn device_fault(error: Error) -> FaultKind {
    FaultKind::Device(error.to_string())
}

impl Station {
    pub fn new(gpu: &Arc<Gpu>) -> Result<Self, FaultKind> {
        let allocate = |len, placement| Allocation::new(gpu, len, placement).map_err(device_fault);
        Ok(Self {
            gpu: gpu.clone(),
            stream: Stream::new(gpu)?,
            control: allocate(size_of::<Control>(), Placement::Device)?,
            report: allocate(size_of::<Report>(), Placement::Shared)?,
            regions: None,
        })
    }

    pub fn run(
        &mut self,
        launch: &Launch,
        variant: &Variant,
        arguments: &Arguments,
        gds: u64,
    ) -> Result<(), Fault> {
        let (layout, spread) = (
            &variant.translation.emitted.layout,
            variant.translation.spread,
        );
        if layout.others.contains(&Input::Regions) {
            self.send_regions(launch).map_err(device_fault)?;
        }
        for (first, size) in parts(launch.grid.group_counts()) {
            let mut inputs = SmallVec::<[u8; 1024]>::from_slice(&arguments.bytes);
            inputs.resize(layout.argument_bytes, 0);
            for &input in &layout.others {
                inputs.extend(
                    self.value(input, launch, arguments, first, gds)
                        .to_le_bytes(),
                );
            }
            inputs.push(0);
            let lds = launch.packet.group_segment_size;
            (self
                .stream
                .launch(&variant.module, size, spread.threads(), lds, &inputs))
            .map_err(FaultKind::from)?;
            let ended = self.watch(launch);
            // A thread that reports may leave others to stray for want of its results.
            self.reported(launch, variant, first)
                .map_or(ended.map_err(Fault::from), Err)?;
        }
        Ok(())
    }

    fn send_regions(&mut self, launch: &Launch) -> Result<(), Error> {
        let bounds = || {
            launch
                .memory
                .regions()
                .map(|region| [region.start, region.end()])
        };
        if !(self.regions.as_ref()).is_some_and(|(sent, _)| sent.iter().copied().eq(bounds())) {
            let bounds: Vec<_> = bounds().collect();
            let len = size_of_val(&bounds[..]).next_power_of_two();
            let table = Allocation::new(&self.gpu, len, Placement::Device)?;
            table.write(&bounds)?;
            self.regions = Some((bounds, table));
        }
        Ok(())
    }

    fn value(
        &self,
        input: Input,
        launch: &Launch,
        arguments: &Arguments,
        first: [u32; 3],
        gds: u64,
    ) -> u64 {
        let region = |offset| arguments.pointer(offset).map(|(_, region)| region);
        match input {
            Input::Argument(_) => unreachable!("arguments are copied whole"),
            Input::Packet(offset) => {
                bytemuck::cast::<_, [u32; 16]>(launch.packet)[usize::from(offset) / 4].into()
            }
            Input::Launch(value) => value.of(launch),
            Input::FirstGroup(axis) => first[usize::from(axis)].into(),
            Input::CodeBase => launch.image.base(),
            Input::Gds => gds,
            Input::RegionStart(offset) => region(offset).map_or(0, |region| region.start),
            Input::RegionEnd(offset) => region(offset).map_or(0, |region| region.end()),
            Input::Regions => (self.regions.as_ref()).map_or(0, |(_, table)| table.address()),
            Input::RegionCount => (self.regions.as_ref()).map_or(0, |(sent, _)| sent.len() as u64),
            Input::Zero => 0,
            Input::Ledger => self.gpu.ledger.address(),
            Input::Control => self.control.address(),
            Input::Report => self.report.address(),
        }
    }

    /// Waits for the kernel to end, and passes on its interrupts and the request to stop.
    fn watch(&self, launch: &Launch) -> Result<(), FaultKind> {
        let (start, mut is_stopping) = (Instant::now(), false);
        loop {
            let ended = self.stream.poll();
            let interrupted = &self.report.as_report().interrupted;
            if interrupted.load(Relaxed) != 0 {
                interrupted.store(0, Relaxed);
                launch.interrupt();
            }
            if !is_stopping && launch.stop.load(Relaxed) {
                // It fails only if the context is lost, which ends the kernel too.
                is_stopping = self.control.write(&[1u32]).is_ok();
            }
            match ended {
                Some(Ok(())) if is_stopping => return Err(FaultKind::Stopped),
                Some(ended) => return Ok(ended?),
                None if start.elapsed() > ACCELERATOR_SPIN => {
                    std::thread::sleep(NAP.max(start.elapsed() / 64).min(10 * NAP))
                }
                None => std::hint::spin_loop(),
            }
        }
    }

    /// Why a thread has ended the kernel, if one has.
    fn reported(&self, launch: &Launch, variant: &Variant, first: [u32; 3]) -> Option<Fault> {
        let (report, translation) = (self.report.as_report(), &variant.translation);
        let index = report.site.load(Acquire).checked_sub(1)?;
        let &(cause, pc) = translation.emitted.sites.get(index as usize)?;
        let site = EndSite::new(launch, launch.image.base().wrapping_add(pc.into()));
        let address = report.address.load(Relaxed);
        let group = [0, 1, 2].map(|axis| first[axis] + report.block[axis].load(Relaxed));
        let mut item = None;
        let kind = match cause {
            Cause::Trap => site.trap(),
            Cause::Illegal => site.refusal(),
            Cause::Stopped => FaultKind::Stopped,
            Cause::UnknownTarget if wavesmith_emulation::image_at(launch, address).is_none() => {
                EndSite::new(launch, address).refusal()
            }
            Cause::UnknownTarget => FaultKind::UnsupportedInstruction(format!(
                "the cuda device did not foresee its jump to {address:#x}"
            )),
            Cause::ForeignScratch => FaultKind::UnsupportedInstruction(
                "on the cuda device, a work-item reaches only its own scratch memory".into(),
            ),
            Cause::Stray {
                space,
                bytes,
                writes,
                lane,
            } => {
                let (grid, thread) = (&launch.grid, report.thread.load(Relaxed));
                let size = [0, 1, 2].map(|axis| {
                    grid.group[axis].min(grid.size[axis] - group[axis] * grid.group[axis])
                });
                item = lane.map(|lane| item_id(size, translation.spread.item(thread, lane.into())));
                FaultKind::Memory {
                    address,
                    size: bytes.into(),
                    access: if writes { Access::Write } else { Access::Read },
                    space: match space {
                        Space::Global => runtime::Space::Global,
                        Space::Shared => runtime::Space::Lds,
                        Space::Local => runtime::Space::Scratch,
                    },
                }
            }
        };
        Some(site.fault(kind, group, item))
    }
}
