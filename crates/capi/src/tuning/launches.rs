//! Stands between the queues and the engine, and captures, debugs or profiles the launches that are chosen.

use super::Tuning;
use super::profile::Profiler;
use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use wavesmith_capture::plan::{Action, Event, Wish};
use wavesmith_capture::{EXTENSION, Error, Recording};
use wavesmith_debug::{Debugger, console};
use wavesmith_devices::DeviceKind;
use wavesmith_hsaco::{CodeObject, names};
use wavesmith_runtime::host::{Engine, Launch, LaunchReport};
use wavesmith_runtime::process::{end_program, warn};
use wavesmith_runtime::{Fault, FaultKind};

const LONGEST_FILE_STEM: usize = 80;

pub struct Watcher {
    tuning: &'static Tuning,
    engine: Arc<dyn Engine>,
    seen: Mutex<Seen>,
    profiler: Profiler,
    /// One launch at a time has the terminal.
    terminal: Mutex<()>,
}

#[derive(Default)]
struct Seen {
    /// By image and descriptor.
    kernels: FxHashMap<(u64, u64), Watched>,
    /// By symbol, how often it has been launched.
    counts: FxHashMap<String, u64>,
    /// The symbol and the code object's hash of each kernel whose first launch has been chosen.
    firsts: FxHashSet<(String, u64)>,
    /// By image.
    hashes: FxHashMap<u64, u64>,
}

/// What is to be done with a kernel's launches.
#[derive(Clone, Default)]
struct Watched {
    is_captured: bool,
    is_debugged: bool,
    wishes: Vec<&'static Wish>,
    growth: [u32; 2],
}

impl Watcher {
    pub fn new(tuning: &'static Tuning, engine: Arc<dyn Engine>) -> Self {
        Self {
            tuning,
            engine,
            seen: Mutex::default(),
            profiler: Profiler::default(),
            terminal: Mutex::default(),
        }
    }

    /// For a kernel's first launch from its image.
    fn meet(&self, launch: &Launch) -> Watched {
        let (tuning, mut watched) = (self.tuning, Watched::default());
        if let Some(replaced) = tuning.replaced.lock().get(launch.name) {
            tuning.report(Event::Granted(replaced.wish.clone()));
            watched.growth = replaced.growth;
        }
        watched.is_captured = tuning.plan.captures_all && !names::is_runtime_kernel(launch.name);
        for wish in &tuning.plan.wishes {
            if !matches!(wish.action, Action::Replace { .. })
                && names::fit(&wish.kernel, launch.name).is_some()
                && let Ok(object) = CodeObject::parse(launch.image.file())
                && tuning.choose(wish, &object) == Some(launch.name)
            {
                watched.is_captured |= wish.action == Action::Capture;
                watched.is_debugged |= wish.action == Action::Debug;
                watched.wishes.push(wish);
            }
        }
        watched
    }

    /// What to do with this launch, and its number.
    fn decide(&self, launch: &Launch) -> (Watched, u64) {
        let seen = &mut *self.seen.lock();
        let (key, mut is_new) = ((launch.image.id(), launch.packet.kernel_object), false);
        let watched = seen.kernels.entry(key).or_insert_with(|| {
            is_new = true;
            self.meet(launch)
        });
        if is_new && !seen.counts.contains_key(launch.name) {
            seen.counts.insert(launch.name.to_owned(), 0);
            self.tuning.report(Event::Launched(launch.name.to_owned()));
        }
        let unchosen = Watched {
            growth: watched.growth,
            ..Watched::default()
        };
        let is_watched = watched.is_captured || watched.is_debugged;
        let Some(count) = is_watched
            .then(|| seen.counts.get_mut(launch.name))
            .flatten()
        else {
            return (unchosen, 0);
        };
        *count += 1;
        let is_chosen = match &self.tuning.plan.launches[..] {
            // Kernels that a program generates often share a name, and differ in their code.
            [] => {
                is_new && {
                    let hash = seen
                        .hashes
                        .entry(key.0)
                        .or_insert_with(|| hash_of(launch.image.file()));
                    seen.firsts.insert((launch.name.to_owned(), *hash))
                }
            }
            launches => launches.iter().any(|numbers| numbers.contains(count)),
        };
        (if is_chosen { watched.clone() } else { unchosen }, *count)
    }

    fn capture(
        &self,
        launch: &Launch,
        number: u64,
        run: impl FnOnce() -> Result<LaunchReport, Fault>,
    ) -> Result<LaunchReport, Fault> {
        let begun = self.claim(launch.name, number).map_err(Error::from);
        let begun = begun.and_then(|(name, file)| {
            Ok((name, Recording::begin(launch, &self.engine.gds(), file)?))
        });
        let outcome = run();
        let saved = begun.and_then(|(name, recording)| {
            let fault = outcome.as_ref().err().map(|fault| fault.kind.to_string());
            recording.finish(launch, number, fault)?;
            let folder = &self.tuning.folder;
            fs::rename(folder.0.join(&name), folder.captures().join(&name))?;
            Ok(name)
        });
        self.tuning.report(saved.map_or_else(
            |error| {
                let name = names::demangled(launch.name);
                warn(format!(
                    "cannot capture launch {number} of `{name}`: {error}"
                ));
                Event::Failed
            },
            Event::Saved,
        ));
        outcome
    }

    /// A file in the plan's folder, with a name that no other launch of the program has had.
    fn claim(&self, symbol: &str, number: u64) -> io::Result<(String, File)> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '_';
        let mut stem = names::short(symbol).replace(|c| !is_plain(c), "_");
        stem.truncate(LONGEST_FILE_STEM);
        let (folder, mut name) = (
            &self.tuning.folder.0,
            format!("{stem}-{number}.{EXTENSION}"),
        );
        // Overloads share a stem, and each process counts its own launches.
        for variant in 2.. {
            match File::create_new(folder.join(format!("{name}.claimed"))) {
                Ok(_) => break,
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                Err(error) => return Err(error),
            }
            name = format!("{stem}.{variant}-{number}.{EXTENSION}");
        }
        File::create(folder.join(&name)).map(|file| (name, file))
    }

    fn debug(&self, launch: &Launch, number: u64) -> Result<LaunchReport, Fault> {
        let (_alone, has_failed) = (self.terminal.lock(), Arc::new(AtomicBool::new(false)));
        let console = console::standard_input(has_failed.clone());
        let console = console.unwrap_or_else(|error| self.tuning.give_up(error));
        warn(format!(
            "debugging launch {number} of `{}`",
            names::demangled(launch.name)
        ));
        let outcome = crate::interrupt::redirected(|interrupt| {
            let debugger = Debugger {
                maps: Vec::new(),
                is_strict: self.tuning.device == DeviceKind::Strict,
                host_may_write: true,
                interrupt,
                console,
                output: Box::new(io::BufWriter::new(io::stdout())),
            };
            let (engine, gds) = (debugger.engine(), self.engine.gds());
            engine.set_gds(&gds);
            let outcome = engine.run(launch);
            // Other queues' kernels may be using it, so it is written only if it must be.
            if engine.gds() != gds {
                self.engine.set_gds(&engine.gds());
            }
            outcome
        });
        match outcome {
            _ if has_failed.load(Relaxed) => self.tuning.give_up("the debugger's commands failed"),
            Err(fault) if fault.kind == FaultKind::Stopped => {
                warn(
                    "the debugger was left before the kernel had finished, so the program ends here",
                );
                end_program(1)
            }
            outcome => outcome,
        }
    }
}

fn hash_of(bytes: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    bytes.hash(&mut hasher);
    hasher.finish()
}

impl Engine for Watcher {
    fn run(&self, launch: &Launch) -> Result<LaunchReport, Fault> {
        let (watched, number) = self.decide(launch);
        // HIP sizes a launch by its own copy of the original code object. A program that has asked
        // us for the sizes gets more than it needs.
        let (mut launch, [lds, scratch]) = (launch.clone(), watched.growth);
        let packet = &mut launch.packet;
        packet.group_segment_size =
            (packet.group_segment_size + lds).min(launch.target.processor.lds_bytes);
        if launch.descriptor.uses_dynamic_stack() {
            packet.private_segment_size += scratch;
        }
        for &wish in &watched.wishes {
            self.tuning.report(Event::Granted(wish.clone()));
        }
        if let Some(card) = &self.tuning.plan.profiled_card {
            let prediction = self.profiler.predict(&launch, card);
            self.tuning
                .report(Event::Timed(launch.name.to_owned(), prediction));
        }
        let run = || match watched.is_debugged {
            true => self.debug(&launch, number),
            false => self.engine.run(&launch),
        };
        match watched.is_captured {
            true => self.capture(&launch, number, run),
            false => run(),
        }
    }
}
