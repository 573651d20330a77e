//! Instructions and descriptors that a chip is known to get wrong.

use super::{Finding, Kind, MOST_FINDINGS, Standard};
use wavesmith_flow as flow;
use wavesmith_hsaco::{Field, KernelAbi, KernelDescriptor};
use wavesmith_inspect::{Program, Routine};
use wavesmith_isa::Features;

pub(super) fn check(program: &Program, routine: &Routine, standard: Standard) -> Vec<Finding> {
    let (name, target) = (routine.extent.name, routine.extent.target);
    let descriptor = program
        .kernel(&routine.extent)
        .map(|(kernel, _)| &kernel.descriptor);
    let vgprs = descriptor.map(|descriptor| KernelAbi::new(descriptor, target).vgprs);
    let found = flow::errata(target, &routine.steps, vgprs).into_iter();
    let counts = |&(index, erratum): &(usize, &flow::Erratum)| {
        routine.reaches(index) && (standard == Standard::Precautions || !erratum.is_precaution)
    };
    let findings = found
        .filter(counts)
        .take(MOST_FINDINGS)
        .map(|(index, erratum)| {
            (Finding::new(Kind::Erratum, name, erratum.name)
                .with("at", routine.site(program, index)))
            .fix(erratum.fix)
        });
    let initial = descriptor.and_then(|descriptor| initial_sgprs(routine, descriptor, standard));
    initial.into_iter().chain(findings).collect()
}

fn initial_sgprs(
    routine: &Routine,
    descriptor: &KernelDescriptor,
    standard: Standard,
) -> Option<Finding> {
    let target = routine.extent.target;
    let abi = KernelAbi::new(descriptor, target);
    let system = [
        Field::GroupIdX,
        Field::GroupIdY,
        Field::GroupIdZ,
        Field::GroupInfo,
    ];
    let initial = descriptor.get(Field::UserSgprCount)
        + system
            .map(|field| descriptor.get(field))
            .iter()
            .sum::<u64>();
    let has_too_few =
        target.has(Features::FEW_INITIAL_SGPRS_BUG) && abi.wave_lanes == 32 && initial < 16;
    let (message, fix) = if target.has(Features::SGPR_INIT_BUG) && abi.sgprs != 96 {
        (
            "this chip sets up a wave's SGPRs wrongly unless it has exactly 96",
            "assemble the kernel for this chip, with `.amdhsa_kernel`",
        )
    } else if has_too_few && standard == Standard::Precautions {
        (
            "this chip may set up a wave of 32 wrongly unless it has 16 user and system SGPRs",
            "raise `.amdhsa_user_sgpr_count`; the work-group ids then come later",
        )
    } else {
        return None;
    };
    Some(Finding::new(Kind::Erratum, routine.extent.name, message).fix(fix))
}
