//! `vmcnt(0) lgkmcnt(0)`

use crate::line::Line;
use crate::parse::{Cursor, Parse};
use crate::{InstructionSet, Target};

/// Every counter at its maximum, which waits for nothing.
fn no_wait(set: &InstructionSet) -> u64 {
    let fields = set.layout.counters.iter().map(|(_, field)| field.mask());
    fields.sum()
}

/// What `s_waitcnt`'s operand holds for the counter of this name, if the target has it.
pub fn wait_count(target: Target, operand: u32, name: &str) -> Option<u32> {
    let mut counters = InstructionSet::of(target).layout.counters.iter();
    let (_, field) = counters.find(|(own, _)| *own == name)?;
    Some(field.get(operand.into()))
}

pub(super) fn print(line: &mut Line, set: &InstructionSet, value: u32) {
    let word = u64::from(value);
    if word & !no_wait(set) != 0 {
        return line.hex(value);
    }
    for (name, field) in set.layout.counters {
        if field.get(word) != field.max() || word == no_wait(set) {
            line.text(name);
            line.byte(b'(');
            line.decimal(field.get(word));
            line.text(") ");
        }
    }
    line.drop_last(1);
}

pub(super) fn parse(cursor: &mut Cursor) -> Parse<Option<u32>> {
    let mut word = no_wait(cursor.set);
    let mut is_first = true;
    loop {
        let start = cursor.start();
        let written = cursor.identifier();
        let saturating = written.strip_suffix(b"_sat");
        let mut counters = cursor.set.layout.counters.iter();
        let counter = counters.find(|(name, _)| name.as_bytes() == saturating.unwrap_or(written));
        let Some((_, field)) = counter.filter(|_| cursor.eat(b'(')) else {
            if is_first && (written.is_empty() || !cursor.eat(b'(')) {
                cursor.rewind(start);
                return Ok(None);
            }
            return cursor.fail_from(start, "expected `vmcnt(N)`, `expcnt(N)` or `lgkmcnt(N)`");
        };
        let limit = saturating.map_or(field.max(), |_| u32::MAX);
        let count = cursor.number_up_to(limit)?.min(field.max());
        cursor.expect(b')')?;
        word = word & !field.mask() | field.place(count);
        is_first = false;
        if !cursor.eat(b'&') && !cursor.eat(b',') && cursor.is_at_end() {
            return Ok(Some(word as u32));
        }
    }
}
