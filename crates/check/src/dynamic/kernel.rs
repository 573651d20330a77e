//! What holds for all launches of a kernel.

use super::caches::{Caches, Scope};
use super::code::{Code, Note};
use parking_lot::Mutex;
use std::sync::OnceLock;
use std::sync::atomic::AtomicI64;
use wavesmith_flow::{Queue, RegisterSet};
use wavesmith_inspect::{Program, Routine, Usage};
use wavesmith_isa::Traits;
use wavesmith_runtime::host::Launch;

/// A kernel's first instructions run one by one, which some checks need. This many take
/// a fraction of a second.
pub const STEPPED_INSTRUCTIONS: i64 = 100_000;

pub(crate) struct Kernel {
    pub(super) steps_left: AtomicI64,
    survey: OnceLock<Survey>,
    /// Those that no thread is using.
    pub(super) codes: Mutex<Vec<Code>>,
}

impl Default for Kernel {
    fn default() -> Self {
        Self {
            steps_left: STEPPED_INSTRUCTIONS.into(),
            survey: OnceLock::new(),
            codes: Mutex::default(),
        }
    }
}

#[derive(Default)]
pub(super) struct Survey {
    pub unset_at_entry: RegisterSet,
    /// Whether a wave can observe a flag, and whether that can be another group's.
    pub has_flags: bool,
    pub joins_groups: bool,
    /// Whether it has a loop that waits for a write from outside its group.
    pub polls_far: bool,
}

impl Kernel {
    pub(super) fn survey(&self, launch: &Launch) -> &Survey {
        let unknown = || Survey {
            has_flags: true,
            joins_groups: true,
            ..Survey::default()
        };
        self.survey
            .get_or_init(|| Survey::of(launch).unwrap_or_else(unknown))
    }
}

impl Survey {
    fn of(launch: &Launch) -> Option<Self> {
        let program = Program::parse(launch.image.file()).ok()?;
        let routine = Routine::decode(*program.kernels(Some(launch.name)).next()?);
        let mut survey = Self {
            unset_at_entry: routine.unset_at_entry(launch.descriptor, &Usage::of(&routine)),
            ..Self::default()
        };
        survey.add(launch, &routine);
        let functions = program
            .extents
            .iter()
            .filter(|extent| extent.kernel.is_none());
        for function in functions.filter(|_| routine.makes_calls()) {
            survey.add(launch, &Routine::decode(*function));
        }
        Some(survey)
    }

    fn add(&mut self, launch: &Launch, routine: &Routine) {
        let caches = Caches::of(launch.target, launch.descriptor);
        let accesses = (routine.steps.iter().enumerate())
            .filter(|(_, step)| step.is(Traits::LOADS | Traits::ATOMIC | Traits::GDS_ONLY));
        for (index, step) in accesses {
            let pc = launch.image.base().wrapping_add(routine.address(index));
            if let Some(manner) = Note::new(launch, caches, pc)
                .manner
                .filter(|manner| manner.observes)
            {
                let is_far = step.queue != Some(Queue::Lds);
                self.has_flags = true;
                self.joins_groups |= is_far;
                self.polls_far |= is_far && manner.polls && manner.scope == Scope::Agent;
            }
        }
    }
}
