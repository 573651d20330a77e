//! Tells the search for waits which parts of LDS each step touches. A load straight to one array then holds
//! up neither the accesses of another, nor a barrier after which only others are used.

use crate::program::{Item, Program};
use std::ops::Range;
use wavesmith_flow::{Graph, Register, Step};
use wavesmith_isa::{Op, OpClass};

/// The bytes that a load which the source has written fills, if `m0` is known there.
fn filled(item: &Item, m0: Option<i32>, lanes: u32) -> Option<Range<u32>> {
    let instruction = &item.instruction()?.instruction;
    let OpClass::Move(datum) = instruction.op.class() else {
        return None;
    };
    let start = u16::try_from(m0?.checked_add(instruction.offset())?)
        .ok()?
        .into();
    Some(start..start + lanes * u32::from(datum.bytes()).next_power_of_two().max(4))
}

pub fn mark(program: &Program, steps: &mut [Step], graph: &Graph) {
    if !steps.iter().any(Step::fills_lds) {
        return;
    }
    let mut ranges = vec![None; steps.len()];
    for block in &graph.blocks {
        let mut m0 = None;
        for index in block.steps.clone() {
            let (item, step) = (&program.items[index], &steps[index]);
            let own = || filled(item, m0, program.target.wave_lanes).filter(|_| step.fills_lds());
            ranges[index] = item.lds.clone().or_else(own);
            if step.writes_any(Register::M0.span(1)) {
                let is_known = item
                    .instruction()
                    .is_some_and(|line| line.symbolic.is_none());
                m0 = step
                    .constant
                    .filter(|_| is_known && step.op == Some(Op::s_mov_b32));
            }
        }
    }
    // The ends of the ranges divide LDS into parts. Those past the 64th are one.
    let mut ends = Vec::from_iter(
        ranges
            .iter()
            .flatten()
            .flat_map(|range| [range.start, range.end]),
    );
    ends.sort_unstable();
    ends.dedup();
    let part = |address: u32| ends.partition_point(|&end| end <= address).min(63);
    for (step, range) in steps.iter_mut().zip(ranges) {
        if let Some(range) = range {
            step.spared_lds =
                !(u64::MAX << part(range.start) & u64::MAX >> (63 - part(range.end - 1)));
        }
    }
    let step_back = |used: &mut u64, step: &Step| match step.is_barrier() {
        true => *used = 0,
        false if step.may_touch_lds() => *used |= !step.spared_lds,
        false => {}
    };
    let at_ends = graph.solve_backward(
        |block, used| {
            steps[graph.blocks[block].steps.clone()]
                .iter()
                .rev()
                .for_each(|step| step_back(used, step))
        },
        |known: &mut u64, more| std::mem::replace(known, *known | more) != *known,
    );
    for (block, mut used) in graph.blocks.iter().zip(at_ends) {
        for step in steps[block.steps.clone()].iter_mut().rev() {
            if step.is_barrier() {
                step.spared_lds = !used;
            }
            step_back(&mut used, step);
        }
    }
}
