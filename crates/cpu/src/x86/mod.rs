//! Translates blocks to x86-64 with AVX2 or AVX-512, when a wave first reaches them.
//!
//! `plan` orders a block's operations into scalar stretches and vector runs, `lower` picks
//! instructions on virtual registers, `allocate` gives them real ones, and `assemble` encodes
//! them into an image's `arena`. Translated code keeps a wave's registers in its [`Wave`] between
//! blocks, and comes back to Rust through `stubs`.

mod allocate;
mod arena;
mod assemble;
mod codes;
mod frame;
mod linker;
mod lower;
mod mir;
mod plan;
mod product;
mod profile;
mod routines;
mod stubs;

use crate::Vectors;
use crate::memory::Surroundings;
use crate::program::Translations;
use crate::schedule::Runner;
use crate::wave::{Cause, Pause, Wave};
use frame::{Frame, Leave};
use linker::{Link, Linker};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use std::time::{Duration, Instant};
use wavesmith_engine::{self as engine, ImageCode};
use wavesmith_ir::Entry;
use wavesmith_lift::Lifter;

impl Vectors {
    pub(crate) fn is_available(self) -> bool {
        use std::arch::is_x86_feature_detected as has;
        let avx2 = has!("avx2") && has!("fma") && has!("f16c") && has!("bmi1") && has!("bmi2");
        let avx2 = avx2 && has!("lzcnt") && has!("popcnt");
        match self {
            Self::Avx2 => avx2,
            Self::Avx512 => {
                avx2 && has!("avx512f") && has!("avx512bw") && has!("avx512dq") && has!("avx512cd")
            }
        }
    }

    /// The lanes in one register: a strip.
    fn lanes(self) -> usize {
        match self {
            Self::Avx2 => 8,
            Self::Avx512 => 16,
        }
    }

    fn bytes(self) -> usize {
        4 * self.lanes()
    }

    fn registers(self) -> u8 {
        match self {
            Self::Avx2 => 16,
            Self::Avx512 => 32,
        }
    }
}

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error("cannot map memory for translated code: {0}")]
    Map(#[from] std::io::Error),
    #[error("a code object's translation has outgrown its {} MiB", arena::CODE_BYTES >> 20)]
    Full,
}

/// An image's translated code.
#[derive(Default)]
pub(crate) struct NativeCode(Mutex<Option<(Lifter, Linker)>>);

/// What translated code needs of a thread.
pub(crate) struct ThreadState(Box<Frame>);

impl Default for ThreadState {
    fn default() -> Self {
        Self(Frame::new())
    }
}

/// A block that can be entered.
#[derive(Clone, Copy)]
struct Resolved {
    entry: Entry,
    link: u64,
}

pub(crate) struct Jit<'a> {
    vectors: Vectors,
    surroundings: &'a Surroundings<'a>,
    frame: &'a mut Frame,
    /// The address of any image's entry stub. They are all alike.
    enter: u64,
    /// Saves a search for each new wave.
    first: Option<Resolved>,
    known: FxHashMap<Entry, u64>,
    translating: Duration,
}

impl<'a> Jit<'a> {
    pub fn new(
        vectors: Vectors,
        surroundings: &'a Surroundings<'a>,
        state: &'a mut ThreadState,
    ) -> Self {
        state.0.begin(surroundings);
        Self {
            vectors,
            surroundings,
            frame: &mut state.0,
            enter: 0,
            first: None,
            known: FxHashMap::default(),
            translating: Duration::ZERO,
        }
    }

    #[inline]
    fn next_entry(&self, wave: &Wave) -> Entry {
        match wave.link {
            0 => wave.entry(self.surroundings.wave_lanes),
            // SAFETY: a wave's link is in the arena of an image that its launch keeps alive.
            link => unsafe { Link::entry_at(link) },
        }
    }

    #[inline]
    fn resolve(&mut self, entry: Entry) -> Result<u64, Cause> {
        if let Some(first) = self.first.filter(|first| first.entry == entry) {
            return Ok(first.link);
        }
        match self.known.get(&entry) {
            Some(&link) => Ok(link),
            None => self.translate(entry),
        }
    }

    #[cold]
    fn translate(&mut self, entry: Entry) -> Result<u64, Cause> {
        // Lifting folds floating-point constants.
        self.frame.restore_float_environment();
        let (launch, start) = (self.surroundings.launch, Instant::now());
        let image = engine::image_at(launch, entry.pc).ok_or(Cause::Illegal)?;
        let exhausted = |error: Error| Cause::OutOfResources(error.to_string());
        let mut native = Translations::of(&image, launch).native.0.lock();
        let (lifter, linker) = match &mut *native {
            Some(both) => both,
            None => {
                let linker = Linker::new(self.vectors).map_err(exhausted)?;
                native.insert((Lifter::new(engine::machine(launch)), linker))
            }
        };
        if linker.translation(entry).is_none() {
            let block = lifter.lift(&ImageCode(&image), entry);
            debug_assert!(block.validate().is_ok(), "{:?}\n{block}", block.validate());
            let (address, code) = linker.translate(&block).map_err(exhausted)?;
            profile::record(launch.name, image.base(), &block, address, &code);
            self.translating += start.elapsed();
        }
        let link = linker.link(entry);
        self.enter = linker.stubs.enter;
        match self.first {
            None => self.first = Some(Resolved { entry, link }),
            Some(_) => _ = self.known.insert(entry, link),
        }
        Ok(link)
    }
}

impl Jit<'_> {
    /// Gives a wave a link that can be followed.
    #[inline]
    fn prepare(&mut self, wave: &mut Wave, is_untranslated: bool) -> Result<(), Pause> {
        // A wave that another thread started brings a link, but no entry stub.
        if wave.link == 0 || self.enter == 0 || is_untranslated {
            let entry = self.next_entry(wave);
            wave.link = self
                .resolve(entry)
                .map_err(|cause| Pause::fault(entry.pc, cause))?;
        }
        Ok(())
    }

    /// Runs waves until one pauses. That is then the frame's.
    ///
    /// # Safety
    /// The wave and its partners are prepared, and nothing else uses them.
    #[inline]
    unsafe fn run_from(&mut self, mut wave: *mut Wave) -> Pause {
        loop {
            // SAFETY: the stub and the links were made for this processor, in arenas that the launch
            // keeps alive. The caller vouches for the waves.
            let leave = unsafe { self.frame.enter(self.enter, wave) };
            wave = std::ptr::with_exposed_provenance_mut(self.frame.wave);
            // SAFETY: it is one of those waves.
            let wave = unsafe { &mut *wave };
            match leave {
                Leave::End => return Pause::End,
                Leave::Barrier => return Pause::Barrier,
                Leave::Sleep => return Pause::Sleep,
                Leave::Blocked => return Pause::Blocked,
                Leave::OutOfFuel => return Pause::OutOfFuel,
                Leave::Fault => return self.frame.take_fault(),
                Leave::Trap => return Pause::fault(wave.pc, Cause::Trap),
                Leave::Illegal => return Pause::fault(wave.pc, Cause::Illegal),
                Leave::Untranslated => {}
                Leave::Indirect => {
                    wave.link = 0;
                    if wave.burn_fuel() {
                        return Pause::OutOfFuel;
                    }
                }
            }
            if let Err(fault) = self.prepare(wave, leave == Leave::Untranslated) {
                return fault;
            }
        }
    }
}

impl Runner for Jit<'_> {
    #[inline]
    fn run(&mut self, wave: &mut Wave) -> Pause {
        if let Err(fault) = self.prepare(wave, false) {
            return fault;
        }
        wave.partner = std::ptr::from_mut(wave).expose_provenance();
        // SAFETY: it is its own partner.
        unsafe { self.run_from(wave) }
    }

    fn run_together(&mut self, waves: &mut [Box<Wave>]) -> (usize, Pause) {
        let address = |wave: &mut Wave| std::ptr::from_mut(wave).expose_provenance();
        let mut partner = address(&mut waves[0]);
        for (index, wave) in waves.iter_mut().enumerate().rev() {
            if let Err(fault) = self.prepare(wave, false) {
                return (index, fault);
            }
            wave.partner = partner;
            partner = address(wave);
        }
        // SAFETY: the partners are the borrowed waves.
        let pause = unsafe { self.run_from(std::ptr::with_exposed_provenance_mut(partner)) };
        let paused = waves
            .iter_mut()
            .position(|wave| address(wave) == self.frame.wave);
        (paused.expect("only partners run"), pause)
    }

    fn next_pc(&self, wave: &Wave) -> u64 {
        self.next_entry(wave).pc
    }

    fn translation_time(&self) -> Duration {
        self.translating
    }
}

impl Drop for Jit<'_> {
    fn drop(&mut self) {
        self.frame.restore_float_environment();
    }
}
