//! Reads of registers that some path leaves unset.

use crate::{Block, Control, Graph, Mode, Register, RegisterSet, Step};

/// Each step that reads a register which, on some path of `graph`, has not been written since the
/// entry (where `unset` hold nothing) or since it was forgotten. Along a path, only the first such
/// read of a register is listed. A write counts whatever lanes are active.
pub fn unset_reads(steps: &[Step], graph: &Graph, unset: RegisterSet) -> Vec<(usize, Register)> {
    let follow = |block: &Block, unset: &mut RegisterSet, found: &mut Vec<_>| {
        for index in block.steps.clone() {
            for access in &steps[index].accesses {
                let registers = access.registers;
                if access.mode == Mode::Forget {
                    unset.insert(registers);
                    continue;
                }
                if access.mode.reads() {
                    let first = registers.iter().find(|&register| unset.contains(register));
                    found.extend(first.map(|register| (index, register)));
                }
                unset.remove(registers);
            }
            if steps[index].control == Control::Call {
                *unset = RegisterSet::default();
            }
        }
    };
    let starts = graph.solve_forward(
        unset,
        |block, unset| follow(block, unset, &mut Vec::new()),
        |known, more| known.update(known.union(more)),
    );
    let mut found = Vec::new();
    for (block, start) in graph.blocks.iter().zip(starts) {
        if let Some(mut unset) = start {
            follow(block, &mut unset, &mut found);
        }
    }
    found
}
