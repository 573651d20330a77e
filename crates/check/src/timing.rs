//! Missing waits and unprotected hazards.

use super::{Finding, Kind, MOST_FINDINGS};
use wavesmith_flow::{self as flow, Counts, Hazard, Need, Reason};
use wavesmith_inspect::{Program, Routine};

/// How many instructions back a wait that is too weak is looked for.
const WEAK_WAIT_REACH: usize = 64;

fn quoted(instructions: &[String]) -> String {
    format!("`{}`", instructions.join("`, `"))
}

pub(super) fn missing_waits(program: &Program, routine: &Routine) -> Vec<Finding> {
    let Routine {
        steps,
        graph,
        extent,
        ..
    } = routine;
    let finding = |needs: &[(usize, Need)]| {
        let ((at, need), mut counts) = (needs[0], Counts::default());
        (needs.iter()).for_each(|(_, need)| counts.require(need.counter, need.count));
        let (message, role) = match need.reason {
            Reason::Reads(registers) => (
                format!("{registers} is read before its load has finished"),
                "load",
            ),
            Reason::Overwrites(registers) => (
                format!("{registers} is overwritten while an access still uses it"),
                "access",
            ),
            Reason::UsesLds => (
                "LDS is used while a load is filling some of it".into(),
                "load",
            ),
            Reason::Drains => (
                "LLVM would finish earlier accesses before this instruction".into(),
                "access",
            ),
            Reason::FollowsGlobalSync => (
                "a GWS instruction is not waited for at once".into(),
                "after",
            ),
            Reason::Orders => (
                "a barrier is reached before an LDS access has finished".into(),
                "access",
            ),
        };
        let finding = Finding::new(Kind::MissingWait, extent.name, message)
            .with("at", routine.site(program, at))
            .with(role, routine.site(program, need.source));
        let mut before = (0..at)
            .rev()
            .take(WEAK_WAIT_REACH)
            .take_while(|&index| index != need.source);
        let wait = quoted(&counts.instructions(extent.target));
        match before.find(|&index| {
            steps[index]
                .waits
                .get(need.counter)
                .is_some_and(|count| count > need.count)
        }) {
            Some(weak) => finding.with("too weak", routine.site(program, weak)),
            None => finding,
        }
        .fix(format!("put {wait} before the first of these"))
    };
    let needs = flow::missing_waits(extent.target, steps, graph);
    (needs.chunk_by(|a, b| a.0 == b.0).take(MOST_FINDINGS))
        .map(finding)
        .collect()
}

pub(super) fn hazards(program: &Program, routine: &Routine) -> Vec<Finding> {
    let Routine {
        steps,
        graph,
        extent,
        ..
    } = routine;
    let finding = |hazard: Hazard| {
        let cure = quoted(&hazard.cure(extent.target, &steps[hazard.second]));
        Finding::new(Kind::Hazard, extent.name, hazard.rule.name)
            .with("at", routine.site(program, hazard.second))
            .with("after", routine.site(program, hazard.first))
            .fix(format!("put {cure} before the first of these"))
    };
    let hazards = flow::missing_wait_states(extent.target, steps, graph).into_iter();
    hazards
        .filter(|hazard| routine.reaches(hazard.second))
        .take(MOST_FINDINGS)
        .map(finding)
        .collect()
}
