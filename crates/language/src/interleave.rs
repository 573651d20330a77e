//! Merges the code of two blocks by a pattern, and checks that this changes no result.

use crate::check::{Finding, hide_scratch};
use crate::program::{Item, ItemKind, Program};
use rustc_hash::FxHashMap;
use std::ops::Range;
use wavesmith_flow::{Mode, Register, Step};
use wavesmith_isa::Traits;

/// What two statements may both use.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Memory {
    Global,
    /// `None` is any part.
    Lds(Option<Range<u32>>),
}

impl Memory {
    /// With whether it is written.
    fn of(item: &Item) -> impl Iterator<Item = (Self, bool)> {
        let (step, writes) = (&item.step, item.step.is(Traits::STORES | Traits::ATOMIC));
        let is_ds = step
            .op
            .is_some_and(|op| op.format() == wavesmith_isa::Format::Ds);
        let global =
            (!is_ds && (writes || step.is(Traits::LOADS))).then_some((Self::Global, writes));
        let lds = step
            .may_touch_lds()
            .then(|| (Self::Lds(item.lds.clone()), writes || step.fills_lds()));
        global.into_iter().chain(lds)
    }

    fn overlaps(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Lds(Some(a)), Self::Lds(Some(b))) => a.start < b.end && b.start < a.end,
            _ => std::mem::discriminant(self) == std::mem::discriminant(other),
        }
    }
}

/// Each register that the source has it use, with whether it is written.
fn registers(item: &Item) -> Vec<(Register, bool)> {
    let mut step = item.step.clone();
    hide_scratch(item, &mut step);
    let accesses = step
        .accesses
        .iter()
        .filter(|access| access.mode != Mode::Forget);
    accesses
        .flat_map(|access| {
            access
                .registers
                .iter()
                .map(|one| (one, access.mode.writes()))
        })
        .collect()
}

/// How many of the items make up so many statements that have code.
fn length_of(items: &[Item], statements: usize) -> usize {
    let (mut length, mut left) = (0, statements);
    for statement in items.chunk_by(|a, b| a.statement == b.statement) {
        length += statement.len();
        left -= usize::from(statement.iter().any(|item| item.instruction().is_some()));
        if left == 0 {
            break;
        }
    }
    length
}

/// The first block's items start at `starts[0]`, and the second's run from `starts[1]` to the end.
pub fn interleave(
    program: &mut Program,
    starts: [usize; 2],
    pattern: [usize; 2],
) -> Result<(), Box<Finding>> {
    let all = &program.items[starts[0]..];
    let is_obstacle = |item: &&Item| {
        let step = &item.step;
        matches!(item.kind, ItemKind::Label(_))
            || step.is_fence
            || step.is_barrier()
            || step.is(Traits::BRANCHES | Traits::JUMPS | Traits::ENDS)
    };
    if let Some(item) = all.iter().find(is_obstacle) {
        return Err(Finding::new(
            item.location,
            "only code without branches, labels and barriers can be interleaved",
        )
        .into());
    }
    // Most scalar instructions set SCC in passing. That matters only if something reads it.
    let reads_scc = all
        .iter()
        .any(|item| registers(item).contains(&(Register::SCC, false)));
    let (first, second) = all.split_at(starts[1] - starts[0]);
    let (mut last_uses, mut last_accesses) = (FxHashMap::default(), FxHashMap::default());
    for (index, item) in first.iter().enumerate() {
        last_uses.extend(registers(item).into_iter().map(|used| (used, index)));
        last_accesses.extend(Memory::of(item).map(|used| (used, index)));
    }
    let (mut order, mut done) = (Vec::new(), [0, 0]);
    while done != [first.len(), second.len()] {
        let length = length_of(&first[done[0]..], pattern[0]);
        order.extend(std::iter::repeat_n(0, length));
        done[0] += length;
        for item in &second[done[1]..][..length_of(&second[done[1]..], pattern[1])] {
            let used = registers(item)
                .into_iter()
                .filter(|used| reads_scc || used.0 != Register::SCC);
            let by_register = used.flat_map(|(register, writes)| {
                let rivals = [true, !writes].map(|other| last_uses.get(&(register, other)));
                rivals
                    .into_iter()
                    .flatten()
                    .map(move |&index| (index, Some(register)))
            });
            let by_memory = Memory::of(item).flat_map(|(own, writes)| {
                let rivals = last_accesses
                    .iter()
                    .filter(move |((other, other_writes), _)| {
                        (writes || *other_writes) && own.overlaps(other)
                    });
                rivals.map(|(_, &index)| (index, None))
            });
            if let Some((index, register)) = by_register
                .chain(by_memory)
                .max()
                .filter(|rival| rival.0 >= done[0])
            {
                let what = register.map_or("memory".into(), |it| {
                    format!("`{}`", program.name_of(it.span(1)))
                });
                let message = format!(
                    "this would move ahead of a statement of the first block, and one of them writes {what} that the other uses"
                );
                let note = Some(("this is that statement".into(), first[index].location));
                return Err(Finding {
                    note,
                    ..Finding::new(item.location, message)
                }
                .into());
            }
            order.push(1);
            done[1] += 1;
        }
    }
    let loses_scc = last_uses.contains_key(&(Register::SCC, true)) && !reads_scc;
    let second = program.items.split_off(starts[1]);
    let mut blocks = [program.items.split_off(starts[0]), second].map(Vec::into_iter);
    program.items.extend(
        order
            .into_iter()
            .filter_map(|block: usize| blocks[block].next()),
    );
    if loses_scc {
        let marker = Item::new(
            ItemKind::Marker,
            Step::forgetting(Register::SCC.span(1)),
            program.location,
        );
        program.items.push(marker);
    }
    Ok(())
}
