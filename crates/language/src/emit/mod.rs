//! Hands a finished program to the assembler.

mod descriptor;
mod map;

pub use descriptor::{RegisterCounts, descriptor, end_of_source};
pub use map::kernel_map;

use crate::allocate::Placement;
use crate::failure::{Failure, Result};
use crate::insert::Inserted;
use crate::program::{Item, ItemKind, Program};
use wavesmith_asm::dialect::{self, Assembler, Line, Location};
use wavesmith_flow::Registers;
use wavesmith_isa::Op;

/// Returns the offset at which each item starts, with what is inserted before it, and the end.
pub fn code(
    assembler: &mut Assembler,
    program: &Program,
    placement: &Placement,
    inserted: &[Inserted],
) -> Result<Vec<u32>> {
    let (outer, start) = (assembler.sources.line, assembler.address().offset);
    let (mut offsets, mut shown) = (Vec::new(), None);
    // The bytes inserted since an `s_getpc_b64`. The source's relative addresses do not count them.
    let mut delay = None;
    for (item, inserted) in program.items.iter().zip(inserted) {
        let (before, line) = (assembler.address().offset, item.location.line);
        offsets.push(before - start);
        assembler.sources.line = line;
        let is_code = item.instruction().is_some() || !inserted.counts.is_empty();
        if is_code && assembler.makes_listing() && shown.replace(line) != Some(line) {
            echo_source(assembler, line);
        }
        let result = emit_inserted(assembler, program, inserted).and_then(|()| {
            delay = delay.map(|bytes| bytes + assembler.address().offset - before);
            emit_item(assembler, program, placement, item, delay.unwrap_or(0))
        });
        match item.kind {
            ItemKind::Label(_) => delay = None,
            _ if item.step.op == Some(Op::s_getpc_b64) => delay = Some(0),
            _ => {}
        }
        assembler.sources.line = outer;
        if let Err(mistake) = result {
            assembler.report_at(item.location, mistake.message);
            return Err(Failure::Reported);
        }
    }
    offsets.push(assembler.address().offset - start);
    Ok(offsets)
}

fn echo_source(assembler: &mut Assembler, line: Line) {
    let excerpt = assembler.sources.excerpt(Location::of_line(line));
    let comment = format!(
        "// {}:{}: {}",
        excerpt.path,
        excerpt.line,
        excerpt.text.trim()
    );
    assembler.echo(&[comment.replace(char::is_control, " ").as_bytes()]);
}

fn emit_inserted(
    assembler: &mut Assembler,
    program: &Program,
    inserted: &Inserted,
) -> dialect::Result {
    if !inserted.counts.is_empty() {
        let line = program.items[inserted.awaited].location.line.number;
        for wait in inserted.counts.instructions(program.target) {
            assembler.emit_instruction_text(&wait, || format!("inserted, for line {line}"))?;
        }
    }
    for (cure, hazard) in &inserted.cures {
        assembler.emit_instruction_text(cure, || format!("inserted: {hazard}"))?;
    }
    if !inserted.delay.is_empty() {
        assembler.emit_instruction_text(&format!("s_delay_alu {}", inserted.delay), || {
            "inserted".into()
        })?;
    }
    Ok(())
}

fn emit_item(
    assembler: &mut Assembler,
    program: &Program,
    placement: &Placement,
    item: &Item,
    delay: u32,
) -> dialect::Result {
    let own = match &item.kind {
        ItemKind::Marker => return Ok(()),
        ItemKind::Label(label) => return assembler.emit_label(&program.labels[label.0]),
        ItemKind::Alignment(exponent) => return assembler.emit_alignment(*exponent),
        ItemKind::Instruction(own) => own,
    };
    let delayed = (own.symbolic.as_ref())
        .filter(|expression| delay > 0 && expression.contains("rel32@"))
        .map(|expression| format!("{expression}+{delay}"));
    let label = item.destination.map(|label| &program.labels[label.0]);
    let symbolic = label.or(delayed.as_ref()).or(own.symbolic.as_ref());
    let instruction = own.placed(program.target, |register| placement.place(register));
    assembler.emit_instruction(
        program.target,
        &instruction,
        symbolic.map(String::as_str),
        || {
            let name = |registers: Registers| {
                let place = placement.place(registers.first).span(registers.count);
                format!("{place} = {}", program.name_of(registers))
            };
            own.variables().map(name).collect::<Vec<_>>().join(", ")
        },
    )
}
