//! Mistakes that show only when a block's code is whole.

use crate::program::{Item, LanePath, Program};
use wavesmith_asm::dialect::Location;
use wavesmith_flow::{Control, File, Graph, Mode, Register, Step, unset_reads};
use wavesmith_isa::{Format, Op, Traits};

pub struct Finding {
    pub location: Location,
    pub message: String,
    pub help: Option<String>,
    /// Another place that has a part in it.
    pub note: Option<(String, Location)>,
}

impl Finding {
    pub fn new(location: Location, message: impl Into<String>) -> Self {
        Self {
            location,
            message: message.into(),
            help: None,
            note: None,
        }
    }
}

/// The places that the analyses could not follow the code to.
pub fn lost_branches(program: &Program) -> Vec<Finding> {
    let positions = program.label_positions();
    let finding = |item: &Item| {
        let message = match item.destination {
            Some(label) if positions[label.0].is_none() => {
                "this label is not in the rest of the block"
            }
            None if item.step.is(Traits::BRANCHES) => {
                "in this block, a branch goes to a label and nothing else"
            }
            None if item.step.is(Traits::JUMPS | Traits::CALLS) && program.header.is_some() => {
                "registers cannot be allocated across a call or a computed jump; a `fn` is expanded in place"
            }
            _ => return None,
        };
        Some(Finding::new(item.location, message))
    };
    program.items.iter().filter_map(finding).collect()
}

/// A form may use VCC, SCC and M0 as scratch. To the source, such a write sets nothing: it only loses
/// what the source had there. So this turns the writes into losses, and drops the reads.
pub fn hide_scratch(item: &Item, step: &mut Step) {
    let given = item.instruction().and_then(|line| line.given.as_ref());
    let bounds_lds = step
        .op
        .is_some_and(|op| op.format() == Format::Ds && !op.is(Traits::READS_M0));
    step.accesses.retain(|access| {
        let (registers, first) = (access.registers, access.registers.first);
        let is_given = |given: &[_]| given.iter().any(|&own| registers.overlaps(own));
        let is_scratch = [Register::VCC, Register::SCC, Register::M0].contains(&first)
            && given.is_some_and(|given| !is_given(given));
        if is_scratch && access.mode.writes() {
            access.mode = Mode::Forget;
        }
        !(access.mode.reads() && (is_scratch || bounds_lds && first == Register::M0))
    });
}

/// Each of VCC, SCC and M0 that a form uses as scratch, with the first place that does.
pub fn scratch_registers(program: &Program) -> Vec<(Register, Location)> {
    let mut found: Vec<(Register, Location)> = Vec::new();
    let is_form = |item: &&Item| item.instruction().is_some_and(|line| line.given.is_some());
    for item in program.items.iter().filter(is_form) {
        let mut step = item.step.clone();
        hide_scratch(item, &mut step);
        for access in step.accesses.iter().filter(|it| it.mode == Mode::Forget) {
            if found.iter().all(|it| it.0 != access.registers.first) {
                found.push((access.registers.first, item.location));
            }
        }
    }
    found
}

/// Reads of what some path leaves unset. VGPRs follow a lane's paths, and SGPRs the wave's.
pub fn unset_uses(program: &Program, mut steps: Vec<Step>, graph: &Graph) -> Vec<Finding> {
    let (items, positions) = (&program.items, program.label_positions());
    items
        .iter()
        .zip(&mut steps)
        .for_each(|(item, step)| hide_scratch(item, step));
    let position = |label: crate::program::LabelId| positions[label.0].unwrap_or_default();
    let lanes = Graph::new(steps.len(), |index| match items[index].lane_path {
        // A hand-written `else` turns EXEC over, and skips its arm if no lane is left. Every lane has
        // then run the other arm, so no lane's own path takes this branch.
        LanePath::AsWave
            if steps[index].op == Some(Op::s_cbranch_execz)
                && steps[index.saturating_sub(1)].may_widen_exec(program.target) =>
        {
            Control::Next
        }
        LanePath::AsWave => steps[index].control,
        LanePath::Next => Control::Next,
        LanePath::Branch(label) => Control::Branch(position(label)),
        LanePath::Jump(label) => Control::Jump(position(label)),
    });
    let mut reads = Vec::new();
    for (file, graph) in [
        (File::Scalar, graph),
        (File::Vector, &lanes),
        (File::Accumulator, &lanes),
    ] {
        if file == File::Accumulator && program.virtual_count(file) == 0 {
            continue;
        }
        let found = unset_reads(&steps, graph, program.skippable.clone());
        reads.extend(
            found
                .into_iter()
                .filter(|(_, register)| register.file() == file),
        );
    }
    reads.sort_unstable();
    reads.truncate(crate::limits::MESSAGES);
    let finding = |(index, register): (usize, Register)| {
        let name = program.name_of(register.span(1));
        let forgets = |step: &Step| {
            let mut accesses = step.accesses.iter();
            accesses
                .any(|access| access.mode == Mode::Forget && access.registers.contains(register))
        };
        let (message, note) = match program.owner(register) {
            Some(variable) => (
                format!("`{name}` is used before it is set, on some path"),
                Some(("it is declared here".into(), variable.location)),
            ),
            None => (
                format!(
                    "`{}` is used after a portable form or a condition has overwritten it",
                    name.trim_end_matches("_lo")
                ),
                (steps[..index]
                    .iter()
                    .rposition(forgets)
                    .or_else(|| steps.iter().rposition(forgets)))
                .map(|at| ("this overwrites it".into(), items[at].location)),
            ),
        };
        Finding {
            note,
            ..Finding::new(items[index].location, message)
        }
    };
    reads.into_iter().map(finding).collect()
}
