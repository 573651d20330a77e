//! Takes a whole [`Program`] through the passes: checks, registers, waits and hazards, and the output.

use crate::allocate::{Budget, MOST_SGPRS, Placement, allocate};
use crate::check::{self, Finding};
use crate::emit::{self, RegisterCounts};
use crate::failure::{Failure, Result};
use crate::insert::{insertions, placed};
use crate::program::{Header, Item, Program, When};
use crate::{KernelMap, Severity};
use wavesmith_asm::dialect::Assembler;
use wavesmith_flow::{
    File, Graph, Liveness, Occupancy, Queue, Register, Step, errata, vgprs_needed,
};
use wavesmith_hsaco::metadata;
use wavesmith_hsaco::{Field, KernelDescriptor, ReservedSgprs};
use wavesmith_isa::{Features, Target, sreg, vreg};

/// Drops the items that turn out not to be needed.
fn settle_items(program: &mut Program) {
    let uses_lds = |item: &Item| {
        matches!(item.step.queue, Some(Queue::Lds))
            && item
                .step
                .reads()
                .any(|read| read.registers.first == Register::M0)
    };
    let is_written = |item: &Item| {
        item.instruction().is_some_and(|line| {
            line.given
                .as_ref()
                .is_none_or(|given| given.contains(&Register::M0.span(1)))
        })
    };
    let writes_m0 = |item: &Item| is_written(item) && item.step.writes_any(Register::M0.span(1));
    let needs_limit = program.items.iter().any(uses_lds) || program.lds_bytes > 0;
    // On older chips, M0 limits LDS accesses. A kernel sets it once at its start, and again before each access only
    // if the source also writes M0. An `automatic` block has no such start.
    let loses_limit = program.items.iter().any(writes_m0) || program.header.is_none();
    program.items.retain(|item| match item.when {
        When::Always => true,
        When::Never => false,
        When::LdsIsUsed => needs_limit,
        When::SourceWritesM0 => loses_limit,
    });
}

fn budget(target: Target, header: &Header, file: File, reserved: ReservedSgprs) -> Budget {
    let for_waves = |waves| match file {
        File::Vector | File::Accumulator => Some(Occupancy::vgprs_for(target, waves)),
        File::Scalar => {
            Occupancy::sgprs_for(target, waves).map(|count| count - reserved.count(target))
        }
    };
    let all = for_waves(1)
        .unwrap_or(MOST_SGPRS.min(target.processor.most_sgprs - reserved.count(target)));
    let items = header.group.map_or(1, |group| group.iter().product());
    let stated = header.budget[usize::from(file != File::Scalar)];
    let limits = [
        (Some(all), format!("that {} has", target.processor.name)),
        (
            for_waves(Occupancy::waves_for_group(target, items)),
            format!("that a group of {items} allows"),
        ),
        (
            header.waves.and_then(for_waves),
            format!("that `waves({})` allows", header.waves.unwrap_or(0)),
        ),
        (stated, "of the budget".into()),
    ];
    let given = limits.into_iter().filter_map(|(registers, reason)| {
        Some(Budget {
            registers: registers?,
            reason,
        })
    });
    given
        .reduce(|least, next| {
            if next.registers < least.registers {
                next
            } else {
                least
            }
        })
        .unwrap_or(Budget {
            registers: all,
            reason: String::new(),
        })
}

/// What a file may have of a budget that VGPRs and accumulation registers share.
fn share(target: Target, whole: Budget, accumulators: u32) -> Budget {
    if target.has(Features::UNIFIED_REGISTERS) && accumulators > 0 {
        let left = (whole.registers - accumulators) & !3;
        let reason = format!(
            "that {accumulators} accumulation registers leave of the {} {}",
            whole.registers, whole.reason
        );
        return share(
            target,
            Budget {
                registers: left,
                reason,
            },
            0,
        );
    }
    match whole.registers > vreg::ACCUMULATORS.into() {
        true => Budget {
            registers: vreg::ACCUMULATORS.into(),
            reason: "that instructions can name".into(),
        },
        false => whole,
    }
}

fn reserved_sgprs(program: &Program, descriptor: &KernelDescriptor) -> ReservedSgprs {
    let flat_scratch = Register::new(File::Scalar, sreg::FLAT_SCRATCH.into()).span(2);
    let mut accesses = program.items.iter().flat_map(|item| &item.step.accesses);
    let usual = ReservedSgprs::default_for(program.target);
    let uses_scratch = descriptor.is_set(Field::PrivateSegmentSize)
        || accesses.any(|access| access.registers.overlaps(flat_scratch));
    ReservedSgprs {
        flat_scratch: usual.flat_scratch && uses_scratch,
        ..usual
    }
}

/// Hands the code to the assembler. For a kernel, returns its entry for the metadata, and its map.
pub fn compile(
    assembler: &mut Assembler,
    mut program: Program,
) -> Result<Option<(metadata::Value, KernelMap)>> {
    let mut descriptor = None;
    if program.header.is_some() {
        program.prepend_prologue()?;
        descriptor = Some(program.place_inputs()?);
    }
    settle_items(&mut program);
    report_findings(assembler, check::lost_branches(&program))?;
    let steps = program.steps();
    let graph = Graph::of(&steps);
    report_findings(
        assembler,
        check::unset_uses(&program, steps.clone(), &graph),
    )?;
    let (Some(header), Some(descriptor)) = (&program.header, descriptor) else {
        let placement = Placement::default();
        let steps = placed(&program, steps, &placement);
        report_errata(assembler, &program, &steps, None)?;
        let inserted = insertions(program.target, steps, &graph);
        emit::code(assembler, &program, &placement, &inserted)?;
        return Ok(None);
    };
    let liveness = Liveness::new(program.target, &steps, &graph, program.skippable.clone());
    let mut placement = Placement {
        ranges: liveness.ranges(),
        ..Default::default()
    };
    let (reserved, mut findings) = (reserved_sgprs(&program, &descriptor), Vec::new());
    let mut most_vgprs = 0;
    for file in [File::Scalar, File::Accumulator, File::Vector] {
        let whole = budget(program.target, header, file, reserved);
        let budget = share(
            program.target,
            whole,
            placement.files[File::Accumulator as usize].count,
        );
        if file == File::Vector {
            most_vgprs = budget.registers;
        }
        match allocate(&program, &placement.ranges, file, &budget) {
            Ok(allocation) => placement.files[file as usize] = allocation,
            Err(finding) => findings.push(*finding),
        }
    }
    report_findings(assembler, findings)?;
    let steps = placed(&program, steps, &placement);
    // A kernel can avoid some errata by having a VGPR more than it uses.
    let needs = steps
        .iter()
        .filter_map(|step| vgprs_needed(program.target, step));
    let [_, vgprs, _] = &mut placement.files;
    vgprs.count = needs.fold(vgprs.count, |count, (needed, _)| {
        count.max(needed.min(most_vgprs))
    });
    report_errata(assembler, &program, &steps, Some(vgprs.count))?;
    let inserted = insertions(program.target, steps, &graph);
    let offsets = assembler.in_section(".text", |assembler| {
        assembler.begin_function(&header.name)?;
        let offsets = emit::code(assembler, &program, &placement, &inserted);
        assembler.end_function(&header.name);
        offsets
    })?;
    let [sgprs, vgprs, accumulators] = placement.files.each_ref().map(|file| file.count);
    let counts = RegisterCounts {
        sgprs,
        vgprs,
        accumulators,
        reserved,
    };
    let entry = emit::descriptor(assembler, &program, header, &descriptor, counts)?;
    let map = emit::kernel_map(
        &assembler.sources,
        &header.name,
        &program,
        &placement,
        &offsets,
    );
    Ok(Some((entry, map)))
}

/// Refuses what the chip would get wrong, and warns of what it might.
fn report_errata(
    assembler: &mut Assembler,
    program: &Program,
    steps: &[Step],
    vgprs: Option<u32>,
) -> Result {
    let mut findings = Vec::new();
    for (index, erratum) in errata(program.target, steps, vgprs) {
        let location = program.items[index].location;
        let help = Some(format!(
            "{}; a `manual` block takes it as it is",
            erratum.fix
        ));
        match erratum.is_precaution {
            true => assembler.report_located(Severity::Warning, location, erratum.name, help),
            false => findings.push(Finding {
                help,
                ..Finding::new(location, erratum.name)
            }),
        }
    }
    report_findings(assembler, findings)
}

fn report_findings(assembler: &mut Assembler, findings: Vec<Finding>) -> Result {
    let is_clean = findings.is_empty();
    for finding in findings {
        assembler.report_located(
            Severity::Error,
            finding.location,
            finding.message,
            finding.help,
        );
        if let Some((title, location)) = finding.note {
            assembler.add_note(title, location);
        }
    }
    if is_clean {
        Ok(())
    } else {
        Err(Failure::Reported)
    }
}
