//! Makes a kernel's [`KernelMap`].

use crate::allocate::Placement;
use crate::program::{Origin, Program, Variable};
use crate::{DwordMap, InstructionMap, KernelMap, LdsArray, SourceLine, VariableMap};
use wavesmith_asm::dialect::{Line, Sources, display_path};
use wavesmith_flow::{LiveRange, Register};

fn source_line(line: Line) -> SourceLine {
    SourceLine {
        file: line.file as usize,
        line: line.number,
    }
}

/// For each slot, the registers of each file that are taken.
fn live_counts(ranges: &[LiveRange], slots: usize) -> Vec<[u32; 3]> {
    let mut changes = vec![[0i32; 3]; slots + 1];
    for range in ranges.iter().filter(|range| range.register.is_general()) {
        let file = range.register.file() as usize;
        changes[range.slots.start as usize][file] += 1;
        changes[range.slots.end as usize][file] -= 1;
    }
    let add = |live: &mut [u32; 3], change: [i32; 3]| {
        *live = [0, 1, 2].map(|file| live[file].wrapping_add_signed(change[file]));
        Some(*live)
    };
    changes.into_iter().scan([0; 3], add).collect()
}

fn variable_map(variable: &Variable, placement: &Placement, offsets: &[u32]) -> VariableMap {
    let address = |slot: u32| offsets[slot.div_ceil(2) as usize];
    let dword = |register: Register| {
        let first = (placement.ranges).partition_point(|range| range.register < register);
        let live = (placement.ranges[first..].iter())
            .take_while(|range| range.register == register)
            .map(|range| address(range.slots.start)..address(range.slots.end));
        Some(DwordMap {
            register: placement.find(register)?,
            live: live.filter(|range| !range.is_empty()).collect(),
        })
    };
    VariableMap {
        name: variable.name.to_string(),
        type_name: variable.held.ty.to_string(),
        length: variable.held.stride.map(|_| variable.held.length()),
        declared: source_line(variable.location.line),
        dwords: variable.held.registers.iter().map(dword).collect(),
    }
}

/// `offsets` has the address of each item, and the end.
pub fn kernel_map(
    sources: &Sources,
    name: &str,
    program: &Program,
    placement: &Placement,
    offsets: &[u32],
) -> KernelMap {
    let live = live_counts(&placement.ranges, 2 * program.items.len());
    let items = (program.items.iter()).zip(offsets.windows(2).zip(live.chunks(2)));
    let code = items.filter(|(_, (span, _))| span[0] < span[1]);
    let instructions = code.map(|(item, (span, live))| InstructionMap {
        addresses: span[0]..span[1],
        line: source_line(item.location.line),
        callers: sources.callers(item.location).map(source_line).collect(),
        functions: sources
            .called_names(item.location)
            .map(String::from)
            .collect(),
        lds: item.lds.clone(),
        live_sgprs: live[0][0].max(live[1][0]),
        live_vgprs: live[0][1].max(live[1][1]),
        live_accumulators: live[0][2].max(live[1][2]),
    });
    let variables = (program.variables.iter())
        .filter(|variable| variable.origin != Origin::Generated)
        .map(|variable| variable_map(variable, placement, offsets));
    let files = sources.files.iter();
    KernelMap {
        name: name.into(),
        files: files.map(|file| display_path(&file.path)).collect(),
        instructions: instructions.collect(),
        variables: variables.collect(),
        lds_arrays: program
            .lds_arrays
            .iter()
            .map(|array| LdsArray::clone(array))
            .collect(),
        constants: program.constants.clone(),
    }
}
