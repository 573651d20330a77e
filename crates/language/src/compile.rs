//! Takes a whole [`Program`] through the passes: checks, registers, waits and hazards, and the output.

use crate::allocate::{Budget, MOST_SGPRS, Placement, alignment, allocate};
use crate::check::{self, Finding};
use crate::emit::{self, RegisterCounts};
use crate::failure::{Failure, Result, fail};
use crate::forms::Abilities;
use crate::insert::{insertions, placed};
use crate::program::{Header, Item, Program, When};
use crate::surroundings::{Room, Site, Surroundings};
use crate::{KernelMap, Severity};
use wavesmith_asm::dialect::Assembler;
use wavesmith_flow::{
    File, Graph, Liveness, Occupancy, Queue, Register, RegisterSet, Registers, Step, errata,
    vgprs_needed,
};
use wavesmith_hsaco::metadata;
use wavesmith_hsaco::{Field, KernelDescriptor, MAX_GROUP_SIZE, ReservedSgprs};
use wavesmith_isa::{Features, Target, Traits, sreg, vreg};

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
    surroundings: &mut Surroundings,
) -> Result<Option<(metadata::Value, KernelMap)>> {
    let mut descriptor = None;
    if program.header.is_some() {
        program.prepend_prologue()?;
        descriptor = Some(program.place_inputs()?);
    }
    settle_items(&mut program);
    report_findings(assembler, check::lost_branches(&program))?;
    for (location, message, help) in std::mem::take(&mut program.warnings) {
        assembler.report_located(Severity::Warning, location, message, Some(help.into()));
    }
    let steps = program.steps();
    let graph = Graph::of(&steps);
    report_findings(
        assembler,
        check::unset_uses(&program, steps.clone(), &graph),
    )?;
    let (Some(header), Some(descriptor)) = (&program.header, descriptor) else {
        return compile_block(assembler, &program, (steps, graph), surroundings).map(|()| None);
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
        match allocate(
            &program,
            &placement.ranges,
            file,
            &budget,
            &RegisterSet::default(),
        ) {
            Ok(allocation) => placement.files[file as usize] = allocation,
            Err(finding) => findings.push(*finding),
        }
    }
    report_findings(assembler, findings)?;
    let mut steps = placed(&program, steps, &placement);
    crate::lds_parts::mark(&program, &mut steps, &graph);
    // A kernel can avoid some errata by having a VGPR more than it uses.
    let needs = steps
        .iter()
        .filter_map(|step| vgprs_needed(program.target, step));
    let [_, vgprs, _] = &mut placement.files;
    vgprs.count = needs.fold(vgprs.count, |count, (needed, _)| {
        count.max(needed.min(most_vgprs))
    });
    report_errata(assembler, &program, &steps, Some(vgprs.count))?;
    let mut inserted = insertions(program.target, &steps, &graph);
    crate::delays::insert(program.target, &steps, &mut inserted);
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

/// What variables of plain code may have of a file.
fn budget_in(target: Target, room: &Room, file: File) -> Budget {
    let header = Header {
        group: room
            .most_group_items
            .map(|items| [items.clamp(1, MAX_GROUP_SIZE), 1, 1]),
        ..Header::default()
    };
    let whole = budget(target, &header, file, ReservedSgprs::default_for(target));
    let accumulators = match file {
        File::Vector => room.taken.count(File::Accumulator).min(whole.registers),
        _ => 0,
    };
    share(target, whole, accumulators)
}

/// An `automatic` block outside a kernel.
fn compile_block(
    assembler: &mut Assembler,
    program: &Program,
    (steps, graph): (Vec<Step>, Graph),
    surroundings: &mut Surroundings,
) -> Result {
    let (target, start) = (program.target, assembler.address());
    let (has_variables, overwritten) = (
        !program.variables.is_empty(),
        check::scratch_registers(program),
    );
    let is_lasting = steps.iter().any(|step| step.is(Traits::CALLS));
    let (mut placement, mut findings) = (Placement::default(), Vec::new());
    let [mut named, mut given] = [(); 2].map(|()| RegisterSet::default());
    let accesses = steps.iter().flat_map(|step| &step.accesses);
    (accesses.filter(|it| !it.registers.first.is_virtual()))
        .for_each(|it| named.insert(it.registers));
    if has_variables {
        let room = surroundings.room(is_lasting).unwrap_or_default();
        placement.ranges =
            Liveness::new(target, &steps, &graph, program.skippable.clone()).ranges();
        for file in [File::Scalar, File::Accumulator, File::Vector] {
            if program.virtual_count(file) == 0 {
                continue;
            }
            match allocate(
                program,
                &placement.ranges,
                file,
                &budget_in(target, &room, file),
                &room.taken,
            ) {
                Ok(allocation) => placement.files[file as usize] = allocation,
                Err(finding) => findings.push(*finding),
            }
            let numbers = placement.files[file as usize].places.iter().flatten();
            numbers.for_each(|&number| given.insert(Register::new(file, number).span(1)));
        }
        for variable in &program.variables {
            let pinned = variable
                .pin
                .map(|pin| Register::new(variable.held.registers.file(), pin));
            pinned.inspect(|first| named.insert(first.span(variable.held.count())));
        }
    }
    report_findings(assembler, findings)?;
    let is_site = has_variables || !overwritten.is_empty();
    if is_site {
        let has_vcc = overwritten.iter().any(|it| it.0 == Register::VCC);
        assembler.count_registers_here(has_vcc || given.count(File::Scalar) > 0);
    }
    let steps = placed(program, steps, &placement);
    report_errata(assembler, program, &steps, None)?;
    emit::code(
        assembler,
        program,
        &placement,
        &insertions(target, &steps, &graph),
    )?;
    if is_site {
        let site = Site {
            section: start.section,
            offsets: start.offset..assembler.address().offset,
            target,
            has_variables,
            named,
            overwritten,
        };
        surroundings.add(site, &given, is_lasting);
    }
    Ok(())
}

/// The first of as many registers as `shape` has, for a variable that lasts through a function of plain code.
pub fn lasting_registers(
    assembler: &mut Assembler,
    surroundings: &mut Surroundings,
    target: Target,
    shape: Registers,
) -> Result<u32> {
    let (file, room) = (shape.file(), surroundings.room(true));
    let Budget { registers, reason } = budget_in(target, &room.clone().unwrap_or_default(), file);
    let at = |first| Register::new(file, first).span(shape.count);
    let mut starts = (0..(registers + 1).saturating_sub(shape.count))
        .step_by(alignment(&Abilities::of(target), shape) as usize);
    // The first pass takes the last registers, which are then thought to be named. They are the least likely to be needed.
    let first = match &room {
        Some(room) => starts.find(|&first| !at(first).iter().any(|it| room.taken.contains(it))),
        None => starts.next_back(),
    };
    let Some(first) = first else {
        return fail(format!(
            "this needs {} in a row, and the function leaves no such registers free among the {registers} {reason}",
            shape.count
        ));
    };
    let (start, mut given) = (assembler.address(), RegisterSet::default());
    given.insert(at(first));
    assembler.count_registers_here(file == File::Scalar);
    let site = Site {
        section: start.section,
        offsets: start.offset..start.offset,
        target,
        has_variables: true,
        named: RegisterSet::default(),
        overwritten: Vec::new(),
    };
    surroundings.add(site, &given, true);
    Ok(first)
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

pub fn report_findings(assembler: &mut Assembler, findings: Vec<Finding>) -> Result {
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
