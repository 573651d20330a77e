//! Puts what a run has shown into words.

use super::order::Segment;
use super::races::{Accessor, Incident};
use crate::{Finding, Kind};
use std::collections::BTreeMap;
use wavesmith_inspect::machine::{Machine, State};
use wavesmith_inspect::{Program, Site};
use wavesmith_ir::AccessKind;
use wavesmith_runtime::Space;
use wavesmith_runtime::host::Launch;

/// How many places a deadlock lists.
const MOST_PLACES: usize = 8;

pub(super) fn site(launch: &Launch, pc: u64) -> Site {
    let image = launch.memory.image_at(pc);
    let found =
        image.and_then(|image| Some(Program::parse(image.file()).ok()?.site(pc - image.base())));
    found.unwrap_or(Site {
        address: pc,
        text: "?".into(),
        source: None,
    })
}

pub(super) fn waves(indices: &[usize], group: [u32; 3]) -> String {
    let list: Vec<_> = indices.iter().map(usize::to_string).collect();
    let plural = if list.len() == 1 { "" } else { "s" };
    format!("wave{plural} {} of work-group {group:?}", list.join(", "))
}

pub(super) fn incident(launch: &Launch, incident: &Incident) -> Finding {
    let Incident {
        space,
        address,
        lane,
        later,
        earlier,
    } = *incident;
    let add = |finding: Finding, (accessor, segment): (Accessor, Segment), lane: Option<usize>| {
        let role = match accessor.kind {
            AccessKind::Load => "read",
            AccessKind::Store => "write",
            AccessKind::Atomic(_) => "atomic",
        };
        let lane = lane.map_or(String::new(), |lane| format!("lane {lane} of "));
        let who = lane + &waves(&[segment.wave.into()], segment.group);
        finding.with_waves(role, site(launch, accessor.pc), who)
    };
    let place = match (space, launch.memory.find(address)) {
        (Space::Global, Some(region)) => format!(
            "byte {} of a buffer of {} bytes",
            address - region.start,
            region.len
        ),
        _ => format!("{space} address {address:#x}"),
    };
    let Some(earlier) = earlier else {
        let message = format!("{place} is read, and nothing in the work-group has written it");
        return add(
            Finding::new(Kind::UnwrittenLds, launch.name, message),
            later,
            lane,
        )
        .fix("write it first; if another wave does, put a barrier between the two");
    };
    let kind = if space == Space::Lds {
        Kind::LdsRace
    } else {
        Kind::GlobalRace
    };
    let finding = Finding::new(
        kind,
        launch.name,
        format!("two waves use {place} in no fixed order"),
    );
    add(add(finding, later, lane), earlier, None).fix(match earlier.1.group == later.1.group {
        true if earlier.1.is_left_over => {
            "the earlier access was unfinished at the last barrier: wait for it before that"
        }
        true => "put a barrier between the two, or make both atomic",
        false => {
            "work-groups run in any order: give each its own memory, or make both accesses atomic"
        }
    })
}

pub(super) fn mismatch(launch: &Launch, group: [u32; 3], states: &[State]) -> Finding {
    let mut places = BTreeMap::<_, Vec<_>>::new();
    for (index, state) in states.iter().enumerate() {
        let has_ended = matches!(state, State::Ended(_));
        (places
            .entry((has_ended, state.address().unwrap_or(0)))
            .or_default())
        .push(index);
    }
    let message = match places.keys().any(|place| place.0) {
        true => "some waves have ended without reaching a barrier at which others wait",
        false => "the waves of a work-group wait at different barriers",
    };
    let finding = Finding::new(Kind::MismatchedBarrier, launch.name, message);
    let finding = places
        .iter()
        .fold(finding, |finding, (&(has_ended, pc), indices)| {
            let role = if has_ended { "end" } else { "barrier" };
            finding.with_waves(role, site(launch, pc), waves(indices, group))
        });
    finding.fix(
        "have every wave of the work-group run each barrier, outside the branch that parts them",
    )
}

pub(super) fn deadlock(machine: &Machine) -> Finding {
    let launch = machine.stepper.launch();
    let mut places = BTreeMap::new();
    for group in machine.live.iter().map(|number| &machine.groups[number]) {
        for (index, (wave, state)) in group.waves.iter().zip(&group.states).enumerate() {
            let place = match *state {
                State::Ready => (false, wave.pc()),
                State::Waiting(pc) => (true, pc),
                State::Ended(_) => continue,
            };
            places
                .entry(place)
                .or_insert((waves(&[index], wave.group()), 0))
                .1 += 1;
        }
    }
    let finding = Finding::new(
        Kind::Deadlock,
        launch.name,
        "every wave waits for something that none will do",
    );
    let places = places.into_iter().take(MOST_PLACES);
    let finding = places.fold(finding, |finding, ((is_at_barrier, pc), (first, count))| {
        let who = match count {
            1 => first,
            _ => format!("{first}, and {} more", count - 1),
        };
        finding.with_waves(
            if is_at_barrier { "barrier" } else { "loop" },
            site(launch, pc),
            who,
        )
    });
    finding.fix(match machine.has_unstarted_groups() {
        true => format!(
            "launch fewer work-groups: the grid has {}, and {}",
            launch.grid.groups(),
            machine.stepper.residency()
        ),
        false => "have some wave store what these wait for, or arrive where they expect it".into(),
    })
}
