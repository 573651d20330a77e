//! Prints a span of code.

use super::names::Name;
use super::printer::Printer;
use std::io::{self, Write};
use wavesmith_isa::{Encoded, InstructionSet};

/// An instruction has at most so many bytes before its literal.
const MOST_BEFORE_LITERAL: usize = 8;
/// Room for most labels, so that their text need not grow.
const USUAL_NAME: usize = 32;

/// Where comments start, not counting the indent.
const COMMENT_COLUMN: usize = 60;

impl Printer<'_, '_> {
    /// Prints the instructions that start before `stop`, none of which may run past `end`. Returns
    /// where the last one ended.
    pub fn code(&mut self, mut at: usize, stop: usize, end: usize) -> io::Result<usize> {
        let (set, code) = (self.lister.set(), &self.section.data[..end]);
        while at < stop {
            self.marks_through(at)?;
            self.comments_at(at)?;
            // The fast lister cannot print labels or symbols, so it may run only up to the next one.
            let plain_until = (self.next_mark_offset().min(stop)).min(
                self.next_reference_offset()
                    .saturating_sub(MOST_BEFORE_LITERAL),
            );
            if plain_until > at && !self.options.addresses && self.comments.is_empty() {
                let listed = self.out.list(self.lister, &code[at..], plain_until - at)?;
                self.summary.instructions += listed.instructions;
                at += listed.code_bytes;
                if at >= plain_until {
                    continue;
                }
            }
            let canonical = |set: &'static InstructionSet| {
                set.fetch(&code[at..]).ok().filter(Encoded::is_canonical)
            };
            let encoded = canonical(set);
            let next =
                end.min(at + encoded.map_or(set.skim(&code[at..]), |encoded| encoded.length()));
            let mut with_halves = set.target();
            if let Some(encoded) = encoded {
                self.instruction_with_names(&encoded, at)?;
            } else if with_halves.set("true16+").is_ok()
                && let Some(encoded) = canonical(InstructionSet::of(with_halves))
            {
                self.out.text("\t.target_setting true16+\n")?;
                self.instruction_with_names(&encoded, at)?;
                self.out.text("\t.target_setting true16-\n")?;
            } else {
                self.undecoded(at, next)?;
            }
            at = next;
        }
        Ok(at)
    }

    fn comments_at(&mut self, at: usize) -> io::Result<()> {
        let address = self.section.address + at as u64;
        let first = self.comments.partition_point(|comment| comment.0 < address);
        let mut here = self.comments[first..]
            .iter()
            .take_while(|comment| comment.0 == address);
        here.try_for_each(|(_, text)| writeln!(self.out, "; {text}"))
    }

    fn instruction_with_names(&mut self, encoded: &Encoded, at: usize) -> io::Result<()> {
        let end = at + encoded.length();
        let mut line = [0; _];
        let printed = encoded.print(&mut line);
        let branch = encoded.branch_offset();
        let mut name = None;
        if self.next_reference_offset() < end {
            let reference = &self.references[0];
            let field = if branch.is_some() {
                (at, 2)
            } else {
                (end - 4, 4)
            };
            let is_only = self.references.get(1).is_none_or(|next| next.offset >= end);
            if printed.number.is_empty()
                || (reference.offset, reference.width()) != field
                || !is_only
            {
                return self.undecoded(at, end);
            }
            name = Some(self.expression(reference, false));
            self.skip_references_before(end);
        } else if let Some(target) =
            branch.and_then(|offset| end.checked_add_signed(offset as isize))
            && target <= self.section.data.len()
            // Some chips mishandle a branch of one length. Given a label, the assembler would add a no-op to avoid
            // it, and change the bytes. So such a branch keeps its number.
            && !self.lister.set().target().mishandles_branch((target as i64 - end as i64) / 4)
        {
            let place = self.place(target);
            let label = self
                .plan
                .symbol_at(place)
                .map_or(Name::Label(place), Name::Symbol);
            let mut text = String::with_capacity(USUAL_NAME);
            _ = self.plan.names.write(label, &mut text);
            name = Some(text);
        }

        let text = &line[..printed.length];
        let parts = match &name {
            Some(name) => [
                &text[..printed.number.start],
                name.as_bytes(),
                &text[printed.number.end..],
            ],
            None => [text, &[], &[]],
        };
        self.out.text("\t")?;
        parts.iter().try_for_each(|part| self.out.text(part))?;
        if self.options.addresses {
            let gap = COMMENT_COLUMN.saturating_sub(parts.iter().map(|part| part.len()).sum());
            write!(
                self.out,
                "{:gap$} ; {:06x}:",
                "",
                self.section.address + at as u64
            )?;
            for &dword in self.section.data[at..end].as_chunks().0 {
                write!(self.out, " {:08x}", u32::from_le_bytes(dword))?;
            }
        }
        self.summary.instructions += 1;
        self.out.text("\n")
    }

    /// Bytes that no instruction's text gives back. If they come near to one, a comment says which.
    #[cold]
    fn undecoded(&mut self, at: usize, end: usize) -> io::Result<()> {
        self.summary.undecoded_bytes += (end - at) as u64;
        if let Ok(encoded) = self.lister.set().fetch(&self.section.data[at..end]) {
            writeln!(self.out, "\t; not exactly: {encoded}")?;
        }
        self.data(at..end)
    }
}
