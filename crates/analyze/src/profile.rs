//! Counts what each instruction does in a run.

use rustc_hash::FxHashMap;
use std::ops::AddAssign;
use wavesmith_cpu::Touch;
use wavesmith_inspect::machine::{self, Halt, Machine, WaveId};
use wavesmith_isa::{Features, Target};
use wavesmith_runtime::Space;
use wavesmith_runtime::host::HostDevice;

/// The bytes that memory moves at a time.
pub(super) const LINE_BYTES: u64 = 64;

/// Of one instruction, or of several together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// How often a wave ran it.
    pub executed: u64,
    /// Summed over those times.
    pub active_lanes: u64,
    /// The passes that LDS makes for it, and how many of them bank conflicts add.
    pub lds_passes: u64,
    pub bank_conflicts: u64,
    /// The distinct bytes of global memory that its lanes use, and the lines that hold them.
    pub bytes: u64,
    pub lines: u64,
}

#[derive(Clone, Debug, Default)]
pub struct Profile {
    /// By address in the kernel's code object.
    pub counts: FxHashMap<u64, Counts>,
    pub group_items: u32,
    /// With what the launch adds.
    pub lds_bytes: u32,
}

impl AddAssign for Counts {
    fn add_assign(&mut self, more: Self) {
        self.executed += more.executed;
        self.active_lanes += more.active_lanes;
        self.lds_passes += more.lds_passes;
        self.bank_conflicts += more.bank_conflicts;
        self.bytes += more.bytes;
        self.lines += more.lines;
    }
}

impl Counts {
    pub fn mean_lanes(&self) -> Option<f64> {
        (self.executed > 0).then(|| self.active_lanes as f64 / self.executed as f64)
    }

    /// The share of the lines' bytes that is used.
    pub fn coalescing(&self) -> Option<f64> {
        (self.lines > 0).then(|| self.bytes as f64 / (self.lines * LINE_BYTES) as f64)
    }

    fn touch(&mut self, touch: &Touch, banks: u64) {
        let bytes = touch.bytes();
        let places = |wanted| {
            let lanes = touch.lanes().filter(|_| !touch.is_uniform());
            let all = lanes.map(|lane| (lane, touch.place(lane)));
            all.filter(move |(_, place)| place.0 == wanted)
                .map(|(lane, place)| (lane, place.1))
        };
        // A pass serves as many lanes as fill the banks once, and each bank gives one dword.
        let lanes_in_pass = (banks / bytes.div_ceil(4).next_power_of_two()) as usize;
        let dwords = places(Space::Lds).flat_map(|(lane, address)| {
            (address / 4..(address + bytes).div_ceil(4))
                .map(move |dword| (lane / lanes_in_pass, dword % banks, dword))
        });
        let mut dwords: Vec<_> = dwords.collect();
        dwords.sort_unstable();
        dwords.dedup();
        for pass in dwords.chunk_by(|a, b| a.0 == b.0) {
            let deepest = pass
                .chunk_by(|a, b| a.1 == b.1)
                .map(<[_]>::len)
                .max()
                .unwrap_or(1) as u64;
            self.lds_passes += deepest;
            self.bank_conflicts += deepest - 1;
        }

        let mut starts: Vec<_> = places(Space::Global).map(|(_, address)| address).collect();
        starts.sort_unstable();
        let mut covered = 0u64;
        for start in starts {
            let end = start.saturating_add(bytes);
            self.bytes += end - start.max(covered);
            self.lines +=
                end.div_ceil(LINE_BYTES) - (start / LINE_BYTES).max(covered.div_ceil(LINE_BYTES));
            covered = end;
        }
    }
}

impl Profile {
    /// A device that gives `report` the profile of each launch.
    pub fn device(target: Target, report: impl Fn(Self) + Send + Sync + 'static) -> HostDevice {
        machine::device("profiler", target, move |engine, launch| {
            let mut profile = Self {
                counts: FxHashMap::default(),
                group_items: launch.grid.group_items() as u32,
                lds_bytes: launch.packet.group_segment_size,
            };
            engine.step_through(launch, false, |stepper| {
                profile.record(&mut Machine::new(stepper, false))
            })?;
            report(profile);
            Ok(())
        })
    }

    fn record(&mut self, machine: &mut Machine) -> Result<(), Halt> {
        let launch = machine.stepper.launch();
        let (base, lanes) = (
            launch.image.base(),
            u64::MAX >> (64 - launch.target.wave_lanes),
        );
        let banks = if launch.target.has(Features::CDNA4) {
            64
        } else {
            32
        };
        let mut next = Some(WaveId::default());
        while let Some(id) = next {
            let (stepper, wave) = machine.parts(id);
            let pc = wave.pc();
            let counts = self.counts.entry(pc.wrapping_sub(base)).or_default();
            counts.executed += 1;
            counts.active_lanes += u64::from((wave.exec() & lanes).count_ones());
            if let Some(why) = stepper.step(wave, |touch| counts.touch(touch, banks))? {
                machine.settle(id, why, pc);
                machine.forget(id.group);
                next = machine.successor(id)?;
            }
        }
        Ok(())
    }
}
