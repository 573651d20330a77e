//! `vmcnt(0) lgkmcnt(0)` and `depctr_va_vdst(0)`

use crate::explain::list;
use crate::field::{Bits, Field, bit, bits};
use crate::line::Line;
use crate::parse::{Cursor, Parse};
use crate::{Features, InstructionSet, Target, Type};

/// RDNA1 lacks the first.
const DEPENDENCIES: [(&str, Field); 7] = [
    ("depctr_hold_cnt", bit(7)),
    ("depctr_sa_sdst", bit(0)),
    ("depctr_va_vdst", bits(12, 4)),
    ("depctr_va_sdst", bits(9, 3)),
    ("depctr_va_ssrc", bit(8)),
    ("depctr_va_vcc", bit(1)),
    ("depctr_vm_vsrc", bits(2, 3)),
];

fn counters(set: &InstructionSet, ty: Type) -> &'static [(&'static str, Field)] {
    match ty {
        Type::Counters => &set.layout.counters,
        _ => &DEPENDENCIES[usize::from(!set.target.has(Features::RDNA2))..],
    }
}

/// What the operand of `s_waitcnt` or `s_waitcnt_depctr` holds for the counter of this name.
pub fn wait_count(target: Target, operand: u32, name: &str) -> Option<u32> {
    let mut counters = (InstructionSet::of(target).layout.counters.iter()).chain(&DEPENDENCIES);
    let (_, field) = counters.find(|(own, _)| *own == name)?;
    Some(field.get(operand.into()))
}

/// Every counter at its maximum, which waits for nothing.
fn no_wait(counters: &[(&str, Field)]) -> Bits {
    counters.iter().map(|(_, field)| field.mask()).sum()
}

pub(super) fn print(line: &mut Line, set: &InstructionSet, ty: Type, value: u32) {
    let (word, counters) = (Bits::from(value), counters(set, ty));
    if word & !no_wait(counters) != 0 {
        return line.hex(value);
    }
    for (name, field) in counters {
        if field.get(word) != field.max() || word == no_wait(counters) {
            line.text(name);
            line.byte(b'(');
            line.decimal(field.get(word));
            line.text(") ");
        }
    }
    line.drop_last(1);
}

pub(super) fn parse(cursor: &mut Cursor, ty: Type) -> Parse<Option<u32>> {
    let counters = counters(cursor.set, ty);
    let mut word = no_wait(counters);
    let mut is_first = true;
    loop {
        let start = cursor.start();
        let written = cursor.identifier();
        let saturating = written.strip_suffix(b"_sat");
        let counter = counters
            .iter()
            .find(|(name, _)| name.as_bytes() == saturating.unwrap_or(written));
        let Some((_, field)) = counter.filter(|_| cursor.eat(b'(')) else {
            if is_first && (written.is_empty() || !cursor.eat(b'(')) {
                cursor.rewind(start);
                return Ok(None);
            }
            let known: Vec<_> = counters
                .iter()
                .map(|(name, _)| format!("`{name}(N)`"))
                .collect();
            return cursor.fail_from(start, format!("expected {}", list(&known, "or")));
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
