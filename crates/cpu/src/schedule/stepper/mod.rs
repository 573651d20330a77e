//! Runs a launch's waves in the order that a tool chooses.

mod watched;

use super::start::{GroupShape, Start, group_id, group_size};
use super::{SPARE_WAVES_KEPT, Waves, fault};
use crate::CpuEngine;
use crate::interpreter::Interpreter;
use crate::memory::{Operands, Restorer, SharedBytes, Site, Surroundings, Touch, changes_lds};
use crate::watch::UnsetRegisters;
use crate::wave::{Cause, FUEL, Pause, Row, Wave, WaveFault};
use smallvec::SmallVec;
use wavesmith_flow::{Pending, RegisterSet};
use wavesmith_ir::{Access, AccessKind, Op, Space, scalar_slot, sync};
use wavesmith_runtime::host::Launch;
use wavesmith_runtime::{Fault, Residency};

pub struct Stepper<'a> {
    surroundings: &'a Surroundings<'a>,
    start: &'a Start,
    interpreter: Interpreter<'a>,
    shape: GroupShape,
    spare: Waves,
    watching: watched::Watching<'a>,
}

pub struct SteppedWave {
    wave: Box<Wave>,
    group: [u32; 3],
    group_size: [u32; 3],
    /// Whether it has run nothing yet.
    is_new: bool,
    unset: UnsetRegisters,
    _lds: SharedBytes,
}

/// Why a wave should let others run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Yield {
    End,
    Barrier,
    /// It has slept, or waits at a GWS semaphore.
    Sleep,
    GlobalBarrier,
    /// It has jumped back many times.
    OutOfFuel,
}

/// What one instruction may change, as it was before.
pub struct Undo {
    pc: u64,
    fuel: i32,
    scalars: [u32; scalar_slot::COUNT],
    vectors: Vec<(usize, Row)>,
    pending: Option<Box<Pending<u64>>>,
    memory: Vec<Restorer>,
}

impl CpuEngine {
    /// Gives `tool` the launch with this engine's GDS. Only [`Stepper::run_watched`] uses its back end.
    pub fn step_through<R>(
        &self,
        launch: &Launch,
        is_strict: bool,
        tool: impl FnOnce(&mut Stepper) -> R,
    ) -> R {
        let start = &Start::new(launch);
        let surroundings = &start.surroundings(launch, self.gds.range());
        let _era = launch.memory.era();
        let mut workspace = self.workspaces.lock().pop().unwrap_or_default();
        let mut stepper = Stepper {
            surroundings,
            start,
            interpreter: Interpreter::new(surroundings, is_strict),
            shape: GroupShape::default(),
            spare: std::mem::take(&mut workspace.storage.spare_waves),
            watching: watched::Watching::new(self, surroundings, &mut workspace),
        };
        let result = tool(&mut stepper);
        let mut spare = std::mem::take(&mut stepper.spare);
        drop(stepper);
        spare.truncate(SPARE_WAVES_KEPT);
        spare.iter_mut().for_each(|wave| wave.pending = None);
        workspace.storage.spare_waves = spare;
        self.workspaces.lock().push(workspace);
        result
    }
}

impl<'a> Stepper<'a> {
    pub fn launch(&self) -> &'a Launch<'a> {
        self.surroundings.launch
    }

    /// Lets a wave in strict mode reach a barrier with unfinished LDS stores, for a tool that
    /// finds out whether another wave then uses their bytes.
    pub fn allow_unfinished_stores(&mut self) {
        (self.interpreter.strict.iter_mut()).for_each(|strict| strict.guards_barriers = false);
    }

    pub fn residency(&self) -> Residency {
        self.start.residency(self.launch())
    }

    /// The waves of a group, by its number in the grid.
    pub fn start_group(&mut self, number: u64) -> Vec<SteppedWave> {
        let launch = self.launch();
        let group = group_id(launch.grid.group_counts(), number);
        let group_size = group_size(&launch.grid, group);
        self.shape.resize(group_size, &self.start.abi);
        let mut storage = SharedBytes::default();
        let lds = storage.take(launch.lds_bytes());
        let start = |index| {
            let mut wave = self.spare.pop().unwrap_or_else(Wave::new);
            self.start.apply(&mut wave, group, &self.shape, index, lds);
            SteppedWave {
                wave,
                group,
                group_size,
                is_new: true,
                unset: UnsetRegisters::default(),
                _lds: storage.clone(),
            }
        };
        (0..self.shape.waves()).map(start).collect()
    }

    /// Keeps the storage of waves that have ended, for later ones.
    pub fn recycle(&mut self, waves: Vec<SteppedWave>) {
        self.spare.extend(waves.into_iter().map(|ended| ended.wave));
    }

    /// Runs one instruction, and shows `observe` each of its accesses first.
    #[inline]
    pub fn step(
        &mut self,
        stepped: &mut SteppedWave,
        mut observe: impl FnMut(&mut Touch),
    ) -> Result<Option<Yield>, Fault> {
        let wave = &mut *stepped.wave;
        let pause = self.interpreter.step(wave, &mut |touch: &mut Touch| {
            touch.wave.has_written |= changes_lds(touch.site.access);
            observe(touch)
        });
        pause.map(|pause| self.end_turn(stepped, pause)).transpose()
    }

    fn end_turn(&self, stepped: &mut SteppedWave, pause: Pause) -> Result<Yield, Fault> {
        let wave = &mut *stepped.wave;
        let ticket = wave.scalars[usize::from(scalar_slot::SYNC_TICKET)];
        wave.fuel = FUEL;
        Ok(match pause {
            Pause::End => Yield::End,
            Pause::Barrier => Yield::Barrier,
            Pause::Blocked if ticket & sync::AT_BARRIER != 0 => Yield::GlobalBarrier,
            Pause::Sleep | Pause::Blocked => Yield::Sleep,
            Pause::OutOfFuel => Yield::OutOfFuel,
            Pause::Fault(fault) => return Err(self.explain(stepped, fault)),
        })
    }

    /// Like [`Self::step`], and also gives what takes the instruction back, even if it faults.
    pub fn step_reversibly(
        &mut self,
        stepped: &mut SteppedWave,
        mut observe: impl FnMut(&mut Touch),
    ) -> (Result<Option<Yield>, Fault>, Undo) {
        let wave = &*stepped.wave;
        let mut written = SmallVec::<[usize; 8]>::new();
        for inst in self
            .interpreter
            .next_block(wave)
            .iter()
            .flat_map(|block| &block.insts)
        {
            match inst.op {
                Op::SetVector(register) => written.push(register.into()),
                Op::SetIndexed if inst.on_lanes() => written = (0..wave.vectors.len()).collect(),
                _ => {}
            }
        }
        let mut undo = Undo {
            pc: wave.pc,
            fuel: wave.fuel,
            scalars: wave.scalars,
            vectors: (written.iter().map(|&at| (at, wave.vectors[at]))).collect(),
            pending: wave.pending.clone(),
            memory: Vec::new(),
        };
        let outcome = self.step(stepped, |touch| {
            undo.memory.extend(touch.restorer());
            observe(touch)
        });
        (undo.vectors).retain(|(at, old)| stepped.wave.vectors[*at].0 != old.0);
        undo.vectors.shrink_to_fit();
        (outcome, undo)
    }

    pub fn undo(&mut self, stepped: &mut SteppedWave, undo: Undo) {
        let wave = &mut *stepped.wave;
        for Restorer { site, mut operands } in undo.memory.into_iter().rev() {
            // Where this fails, so did the access that it takes back.
            _ = self.surroundings.access(wave, &site, 0, &mut operands);
        }
        (wave.pc, wave.fuel) = (undo.pc, undo.fuel);
        (wave.scalars, wave.pending) = (undo.scalars, undo.pending);
        for (register, row) in undo.vectors {
            wave.vectors[register] = row;
        }
    }

    /// The byte that a lane finds at a flat address, if it may read there.
    pub fn read(&self, stepped: &mut SteppedWave, lane: usize, address: u64) -> Option<u8> {
        let site = Site {
            access: Access {
                space: Space::Flat,
                kind: AccessKind::Load,
                bytes: 1,
                offset: 0,
            },
            is_uniform: false,
            has_high: false,
            cache: None,
        };
        let mut operands = Operands {
            mask: 1 << (lane % self.start.abi.wave_lanes as usize),
            base: address,
            ..Operands::ZERO
        };
        (self.surroundings)
            .access(&mut stepped.wave, &site, 0, &mut operands)
            .ok()?;
        Some(operands.loaded[0].0[operands.mask.ilog2() as usize] as u8)
    }

    /// The fault of a wave that is stopped before its next instruction.
    pub fn stopped(&self, stepped: &SteppedWave) -> Fault {
        let (pc, cause) = (stepped.pc(), Cause::Stopped);
        self.explain(stepped, Box::new(WaveFault { pc, cause }))
    }

    fn explain(&self, stepped: &SteppedWave, fault: Box<WaveFault>) -> Fault {
        let group = [stepped.group, stepped.group_size];
        fault::explain_in(self.launch(), group, (fault, stepped.wave.index))
    }
}

impl SteppedWave {
    /// The address of its next instruction.
    pub fn pc(&self) -> u64 {
        self.wave.pc
    }

    pub fn group(&self) -> [u32; 3] {
        self.group
    }

    /// By [`scalar_slot`].
    pub fn scalars(&self) -> &[u32] {
        &self.wave.scalars
    }

    pub fn exec(&self) -> u64 {
        self.wave.scalar_pair(scalar_slot::EXEC)
    }

    /// By [`vreg`](wavesmith_isa::vreg).
    pub fn vector(&self, register: usize) -> Option<&[u32; 64]> {
        Some(&self.wave.vectors.get(register)?.0)
    }

    pub fn scalars_mut(&mut self) -> &mut [u32] {
        &mut self.wave.scalars
    }

    pub fn vector_mut(&mut self, register: usize) -> Option<&mut [u32; 64]> {
        Some(&mut self.wave.vectors.get_mut(register)?.0)
    }

    /// Takes these registers for unset until something writes them.
    pub fn unset(&mut self, registers: &RegisterSet, lanes: u32) {
        registers
            .iter()
            .for_each(|register| self.unset.insert(register, lanes as usize));
    }

    /// Takes that back, also for what has been made from them.
    pub fn forgive_registers(&mut self) {
        self.unset.forgive_registers();
    }

    /// Whether some bit of a register is unset.
    pub fn holds_unset(&self) -> bool {
        !self.unset.is_empty()
    }

    /// Whether it has looked at what other groups write since this was last asked.
    pub fn take_has_polled(&mut self) -> bool {
        std::mem::take(&mut self.wave.has_polled)
    }

    /// Whether it may have changed memory or LDS since this was last asked.
    pub fn take_has_written(&mut self) -> bool {
        std::mem::take(&mut self.wave.has_written)
    }
}

impl Undo {
    /// The address of the instruction.
    pub fn pc(&self) -> u64 {
        self.pc
    }

    /// The memory that it takes.
    pub fn bytes(&self) -> usize {
        size_of::<Self>() + size_of_val(&*self.vectors) + self.memory.len() * size_of::<Operands>()
    }
}
