//! From a whole [`Program`] to plain text: registers, then waits, then wait states.

use super::allocate::{Budget, MOST_SGPRS, Placement, allocate};
use super::blocks::Block;
use super::check::{self, Finding};
use super::descriptor::Usage;
use super::kernel::Header;
use super::program::{Item, Kind, Program, When};
use super::types::{Space, Type};
use super::{Assembler, give_up};
use crate::Severity;
use crate::sources::Location;
use crate::text::Result;
use std::fmt::Write;
use wavesmith_flow::{
    Control, Counts, File, Graph, Liveness, Occupancy, Queue, Register, Step, missing_wait_states,
    missing_waits,
};
use wavesmith_hsaco::setting::max_sgprs;
use wavesmith_hsaco::{Field, KernelDescriptor, ReservedSgprs};
use wavesmith_isa::{Features, Op, Target, sreg, vreg};

/// Where a listing's comments start.
const COMMENT_COLUMN: usize = 56;

/// What goes before an item.
#[derive(Clone, Default)]
struct Inserted {
    counts: Counts,
    /// The item that the wait is for.
    awaited: usize,
    /// Each instruction that cures a hazard, with the hazard's name.
    cures: Vec<(String, &'static str)>,
}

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
        item.line().is_some_and(|line| {
            line.given
                .as_ref()
                .is_none_or(|given| given.contains(&Register::M0.span(1)))
        })
    };
    let writes_m0 = |item: &Item| is_written(item) && item.step.writes_any(Register::M0.span(1));
    let needs_limit = program.items.iter().any(uses_lds) || program.lds_bytes > 0;
    // An `automatic` block has no start at which M0 is set.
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
    let all = for_waves(1).unwrap_or(MOST_SGPRS.min(max_sgprs(target) - reserved.count(target)));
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

fn insertions(
    program: &Program,
    mut steps: Vec<Step>,
    graph: &Graph,
    placement: &Placement,
) -> Vec<Inserted> {
    let target = program.target;
    let is_local = |ty| matches!(ty, Type::Pointer(Space::Local, _));
    let has_no_lds = program.lds_bytes == 0
        && (program.header.as_ref()).is_some_and(|header| {
            !header
                .arguments
                .iter()
                .any(|argument| is_local(argument.ty))
        });
    for (step, item) in steps.iter_mut().zip(&program.items) {
        step.accesses.retain(|access| {
            access.registers.first = placement.place(access.registers.first);
            item.line().is_some()
        });
        if has_no_lds || item.line().is_some_and(|line| line.given.is_some()) {
            step.assume_global();
        }
    }
    let mut inserted = vec![Inserted::default(); steps.len()];
    for (index, need) in missing_waits(target, &steps, graph) {
        inserted[index].counts.require(need.counter, need.count);
        inserted[index].awaited = need.source;
    }
    // The waits are wait states too.
    let (mut padded, mut positions) = (Vec::new(), Vec::new());
    for (step, inserted) in steps.into_iter().zip(&inserted) {
        padded.extend((!inserted.counts.is_empty()).then(|| Step::waiting(inserted.counts)));
        positions.push(padded.len());
        padded.push(step);
    }
    for step in &mut padded {
        if let Control::Branch(label) | Control::Jump(label) = step.control {
            step.aim(positions[label as usize] as u32);
        }
    }
    for hazard in missing_wait_states(target, &padded, &Graph::of(&padded)) {
        let inserted =
            &mut inserted[positions.partition_point(|&position| position < hazard.second)];
        let cure = hazard.cure(target, &padded[hazard.second]).into_iter();
        inserted
            .cures
            .extend(cure.map(|text| (text, hazard.rule.name)));
    }
    inserted
}

impl Assembler<'_> {
    pub(super) fn finish_program(&mut self, block: &Block) -> Result {
        let mut descriptor = None;
        if self.program()?.header.is_some() {
            let last = self.program()?.items.last().and_then(|item| item.step.op);
            if last != Some(Op::s_endpgm) {
                self.at_closing(block, |this, _| this.emit("s_endpgm", &[]).map(drop))?;
            }
            self.prepend_prologue()?;
            descriptor = Some(self.place_inputs()?);
        }
        let Some(mut program) = self.language.program.take() else {
            return Ok(());
        };
        settle_items(&mut program);
        self.report_findings(check::lost_branches(&program))?;
        let steps = program.steps();
        let graph = Graph::of(&steps);
        self.report_findings(check::unset_uses(&program, steps.clone(), &graph))?;
        let (Some(header), Some(descriptor)) = (&program.header, descriptor) else {
            let placement = Placement::default();
            let inserted = insertions(&program, steps, &graph, &placement);
            return self.write_code(&program, &placement, &inserted).map(drop);
        };
        let liveness = Liveness::new(program.target, &steps, &graph, program.skippable.clone());
        let mut placement = Placement {
            ranges: liveness.ranges(),
            ..Default::default()
        };
        let (reserved, mut findings) = (reserved_sgprs(&program, &descriptor), Vec::new());
        for file in [File::Scalar, File::Accumulator, File::Vector] {
            let whole = budget(program.target, header, file, reserved);
            let budget = share(
                program.target,
                whole,
                placement.files[File::Accumulator as usize].count,
            );
            match allocate(&program, &placement.ranges, file, &budget) {
                Ok(allocation) => placement.files[file as usize] = allocation,
                Err(finding) => findings.push(*finding),
            }
        }
        self.report_findings(findings)?;
        let inserted = insertions(&program, steps, &graph, &placement);
        self.begin_code(header)?;
        let offsets = self.write_code(&program, &placement, &inserted)?;
        let [sgprs, vgprs, accumulators] = placement.files.each_ref().map(|file| file.count);
        self.describe_kernel(
            &program,
            header,
            &descriptor,
            Usage {
                sgprs,
                vgprs,
                accumulators,
                reserved,
            },
        )?;
        let map = self.kernel_map(&header.name, &program, &placement, &offsets);
        self.language.maps.push(map);
        Ok(())
    }

    fn report_findings(&mut self, findings: Vec<Finding>) -> Result {
        let is_clean = findings.is_empty();
        for Finding {
            location,
            message,
            help,
            note,
        } in findings
        {
            let listed = self.diagnostics.0.len();
            self.report_located(Severity::Error, location, message, help);
            if let (Some((title, place)), Some(diagnostic)) =
                (note, self.diagnostics.0.get_mut(listed))
            {
                diagnostic.chain.push((title, self.sources.excerpt(place)));
            }
        }
        if is_clean { Ok(()) } else { give_up() }
    }

    /// Returns the offset at which each item starts, with what is inserted before it, and the end.
    fn write_code(
        &mut self,
        program: &Program,
        placement: &Placement,
        inserted: &[Inserted],
    ) -> Result<Vec<u32>> {
        let (outer, start) = (self.sources.line, self.sections.address().offset);
        let (mut offsets, mut shown, mut delay) = (Vec::new(), None, None);
        for (item, inserted) in program.items.iter().zip(inserted) {
            let before = self.sections.address().offset;
            offsets.push(before - start);
            self.sources.line = item.location.line;
            let is_code = item.line().is_some() || !inserted.counts.is_empty();
            if is_code
                && self.language.listing.is_some()
                && shown.replace(self.sources.line) != Some(self.sources.line)
            {
                self.echo_source(item.location);
            }
            let result = self.write_inserted(program, inserted).and_then(|()| {
                delay = delay.map(|bytes| bytes + self.sections.address().offset - before);
                self.write_item(program, placement, item, delay.unwrap_or(0))
            });
            match item.kind {
                Kind::Label(_) => delay = None,
                _ if item.step.op == Some(Op::s_getpc_b64) => delay = Some(0),
                _ => {}
            }
            self.sources.line = outer;
            if let Err(mistake) = result {
                self.report_findings(vec![Finding::new(item.location, mistake.message)])?;
            }
        }
        offsets.push(self.sections.address().offset - start);
        Ok(offsets)
    }

    fn echo_source(&mut self, location: Location) {
        let excerpt = self.sources.excerpt(Location::of_line(location.line));
        let comment = format!(
            "// {}:{}: {}",
            excerpt.path,
            excerpt.line,
            excerpt.text.trim()
        );
        self.echo(comment.replace(char::is_control, " ").as_bytes());
    }

    fn write_inserted(&mut self, program: &Program, inserted: &Inserted) -> Result {
        if !inserted.counts.is_empty() {
            let line = program.items[inserted.awaited].location.line.number;
            for wait in inserted.counts.instructions(program.target) {
                self.write_instruction(wait, || format!("inserted, for line {line}"))?;
            }
        }
        for (text, hazard) in &inserted.cures {
            self.write_instruction(text.clone(), || format!("inserted: {hazard}"))?;
        }
        Ok(())
    }

    fn write_item(
        &mut self,
        program: &Program,
        placement: &Placement,
        item: &Item,
        delay: u32,
    ) -> Result {
        match &item.kind {
            Kind::Marker => Ok(()),
            Kind::Label(label) => self.generate(&format!("{}:", program.labels[label.0])),
            Kind::Alignment(directive) => self.generate(directive),
            Kind::Instruction(line) => {
                let label = item.destination.map(|label| &*program.labels[label.0]);
                let text = line.text(
                    program.target,
                    |register| placement.place(register),
                    label,
                    delay,
                )?;
                self.write_instruction(text, || {
                    let name = |registers: wavesmith_flow::Registers| {
                        let place = placement.place(registers.first).span(registers.count);
                        format!("{place} = {}", program.name_of(registers))
                    };
                    line.variables().map(name).collect::<Vec<_>>().join(", ")
                })
            }
        }
    }

    fn write_instruction(&mut self, text: String, comment: impl FnOnce() -> String) -> Result {
        self.instruction(text.as_bytes(), 0..0)?;
        if self.language.listing.is_some() {
            let (mut line, comment) = (format!("    {text:COMMENT_COLUMN$}"), comment());
            if !comment.is_empty() {
                let _ = write!(line, " // {comment}");
            }
            self.echo(line.as_bytes());
        }
        Ok(())
    }
}
