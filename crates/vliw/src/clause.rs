//! ALU clauses: the constants that they lock, where they are split, and their bytes.

use crate::alu::LAST_IN_BUNDLE;
use crate::field::{BANK0, BANK1, LINE0, LINE1, MODE0, MODE1};
use crate::{AluOp, Bundle, Field, Op, Operand, Rule, TRANS, Word, code};
use std::ops::Range;
use wavesmith_isa::Target;

pub(crate) const MAX_WORDS: usize = 128;
const LINE_CONSTANTS: u32 = 16;
const WINDOW_CONSTANTS: u32 = 2 * LINE_CONSTANTS;
/// The buffer, the mode and the first line of each window. Modes 1 and 2 lock so many lines.
pub(crate) const LOCKS: [[Field; 3]; 2] = [[BANK0, MODE0, LINE0], [BANK1, MODE1, LINE1]];

/// The buffer and the constants in each of a clause's windows.
fn windows(header: Word) -> [(u8, Range<u32>); 2] {
    LOCKS.map(|fields| {
        let [buffer, mode, line] = fields.map(|field| header.get(field));
        let lines = if mode < 3 { mode } else { 0 };
        let constants = line * LINE_CONSTANTS..(line + lines) * LINE_CONSTANTS;
        (buffer as u8, constants)
    })
}

/// The constant that a source's code means in a clause.
pub(crate) fn constant_at(header: Word, code: u16) -> Option<Operand> {
    let offset = u32::from(code.checked_sub(code::CACHE)?);
    let windows = windows(header);
    let (buffer, constants) = windows.get((offset / WINDOW_CONSTANTS) as usize)?;
    let index = constants.start + offset % WINDOW_CONSTANTS;
    constants.contains(&index).then_some(Operand::Constant {
        buffer: *buffer,
        index: index as u16,
    })
}

fn code_of(header: Word, buffer: u8, index: u16) -> Option<u16> {
    let firsts = [code::CACHE, code::CACHE + WINDOW_CONSTANTS as u16];
    let mut windows = windows(header).into_iter().zip(firsts);
    windows.find_map(|((own, constants), first)| {
        let is_within = own == buffer && constants.contains(&index.into());
        is_within.then(|| first + index - constants.start as u16)
    })
}

/// Locks the constants of a bundle too, if there is room.
pub(crate) fn lock(mut header: Word, bundle: &Bundle) -> Option<Word> {
    for operand in bundle.operands() {
        if let Operand::Constant { buffer, index } = operand
            && code_of(header, buffer, index).is_none()
        {
            let [bank, mode, line] = LOCKS.into_iter().find(|lock| header.get(lock[1]) == 0)?;
            let first_line = u32::from(index) / WINDOW_CONSTANTS * 2;
            header = (header.with(bank, buffer.into()).with(mode, 2)).with(line, first_line);
        }
    }
    Some(header)
}

/// Checks what bundles take from those before them. An error has the index of its bundle.
pub(crate) fn check(bundles: &[Bundle]) -> Result<(), (usize, Rule)> {
    if bundles.iter().any(Bundle::is_unchecked) {
        return Ok(());
    }
    let mut queued = [0; 2];
    for (index, bundle) in bundles.iter().enumerate() {
        queued = (bundle.queued_after(queued)).ok_or((index, Rule::EmptyQueue))?;
        for source in bundle.instructions().flat_map(|alu| alu.sources()) {
            let slot = match source.operand {
                Operand::Coded(code::PV) => source.channel,
                Operand::Coded(code::PS) => TRANS,
                _ => continue,
            };
            if bundles[..index]
                .last()
                .is_none_or(|it| it.slot(slot).is_none())
            {
                return Err((index, Rule::NothingToForward(slot)));
            }
        }
    }
    match queued {
        [0, 0] => Ok(()),
        _ => Err((bundles.len() - 1, Rule::QueueLeft)),
    }
}

/// For each bundle, whether a new clause can start there: no state that ends with a clause is live.
fn cuts(bundles: &[Bundle]) -> Vec<bool> {
    let (mut queued, mut has_updated_exec) = ([0; 2], false);
    let forward = bundles.iter().map(|bundle| {
        let is_free =
            queued == [0; 2] && !has_updated_exec && !bundle.operands().any(Operand::is_previous);
        queued = bundle.queued_after(queued).unwrap_or_default();
        has_updated_exec |= bundle.instructions().any(|alu| alu.updates_exec);
        is_free
    });
    let mut cuts: Vec<_> = forward.collect();
    let (mut needs_predicate, mut needs_address) = (false, false);
    for (can_cut, bundle) in cuts.iter_mut().zip(bundles).rev() {
        for alu in bundle.instructions().filter(|alu| alu.predicate.is_none()) {
            needs_predicate &= !alu.updates_predicate;
            needs_address &= alu.op != AluOp::mova_int;
        }
        for alu in bundle.instructions() {
            needs_predicate |= alu.predicate.is_some();
            needs_address |= alu.uses_address_register();
        }
        *can_cut &= !needs_predicate && !needs_address;
    }
    cuts
}

/// How many of the first bundles one clause has room for.
pub(crate) fn fitting(bundles: &[Bundle]) -> usize {
    let mut words = 0;
    let fits = |bundle: &&Bundle| {
        words += bundle.words();
        words <= MAX_WORDS
    };
    bundles.iter().take_while(fits).count()
}

/// Divides bundles into as few clauses as hold them, each with its header and its count of bundles.
pub(crate) fn split(
    target: Target,
    header: Word,
    bundles: &[Bundle],
) -> Result<Vec<(Word, usize)>, (usize, Rule)> {
    let (cuts, mut parts, mut start) = (cuts(bundles), Vec::new(), 0);
    let is_whole = bundles[fitting(bundles)..].iter().all(Bundle::is_unchecked);
    while start < bundles.len() {
        let (mut locked, mut words, mut longest) = (header, 0, None);
        for (end, bundle) in (start + 1..).zip(&bundles[start..]) {
            words += bundle.words();
            match lock(locked, bundle).filter(|_| words <= MAX_WORDS || is_whole) {
                Some(more) => locked = more,
                None if longest.is_none() => return Err((end - 1, Rule::ClauseFull)),
                None => break,
            }
            if cuts.get(end) != Some(&false) {
                longest = Some((locked, end));
            }
        }
        let (locked, end) = longest.ok_or((start, Rule::ClauseFull))?;
        // A push belongs to the first part, and all other work on the stack to the last.
        let keeps_op = match header.op {
            Op::alu_push_before => start == 0,
            _ => end == bundles.len(),
        };
        let plain = locked
            .fields(target)
            .fold(Word::new(target, Op::alu), |word, field| {
                word.with(field, locked.get(field))
            });
        parts.push((if keeps_op { locked } else { plain }, end - start));
        start = end;
    }
    Ok(parts)
}

/// Appends a clause whose constants `header` locks, and notes the offset and id of each symbol.
pub(crate) fn write(
    header: Word,
    bundles: &[Bundle],
    out: &mut Vec<u8>,
    symbols: &mut Vec<(u32, u32)>,
) {
    for bundle in bundles {
        let literals = bundle.literals();
        for (count, alu) in (1..).zip(bundle.instructions()) {
            let word = alu.encode(|source| match source.operand {
                Operand::Constant { buffer, index } => {
                    let code = code_of(header, buffer, index);
                    (code.expect("the clause locks it"), source.channel)
                }
                literal => {
                    let place = literals.iter().position(|&own| own == literal);
                    (code::LITERAL, place.expect("the bundle has it") as u8)
                }
            });
            let is_last = count == bundle.0.len();
            out.extend((if is_last { word | LAST_IN_BUNDLE } else { word }).to_le_bytes());
        }
        for literal in literals {
            if let Operand::Symbol(id) = literal {
                symbols.push((out.len() as u32, id));
            }
            out.extend(literal.bits().unwrap_or(0).to_le_bytes());
        }
        out.resize(out.len().next_multiple_of(8), 0);
    }
}
