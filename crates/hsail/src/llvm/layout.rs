//! What each kernel reaches, and where the variables lie that its functions share with it.
//!
//! Those are all group variables, and the private ones of module scope. One that a function uses
//! has the same offset under every kernel. A kernel's others come after the last of those that it reaches.

use super::is_entry;
use crate::{
    Controls, Error, ErrorKind, Fault, Program,
    brig::{Opcode, Operand, Routine, RoutineKind, Segment, Variable},
    program::Id,
    unsupported,
};
use rustc_hash::FxHashMap;
use std::collections::{BTreeMap, BTreeSet};

/// What a work-item has for `alloca`, besides the sizes that are constants.
const HEAP_BYTES: u64 = 4096;
/// A wave's scratch memory must stay under 8 MiB.
const MAX_PRIVATE_BYTES: u64 = (8 << 20) / super::WAVE_LANES - 16;

/// Variables of one segment, side by side.
#[derive(Default)]
pub struct PackedVariables {
    offsets: FxHashMap<Id, u64>,
    pub bytes: u64,
    pub alignment: u64,
}

impl PackedVariables {
    fn place(&mut self, id: Id, variable: &Variable) {
        let start = self.bytes.next_multiple_of(variable.alignment);
        let start = *self.offsets.entry(id).or_insert(start);
        self.bytes = self.bytes.max(start + variable.bytes);
        self.alignment = self.alignment.max(variable.alignment);
    }
}

#[derive(Default)]
pub struct KernelLayout {
    pub group: PackedVariables,
    pub private: PackedVariables,
    pub heap_bytes: u64,
    pub controls: Controls,
}

impl KernelLayout {
    fn block(&mut self, variable: &Variable) -> &mut PackedVariables {
        match variable.segment {
            Segment::Group => &mut self.group,
            _ => &mut self.private,
        }
    }

    fn offset(&self, id: Id) -> Option<u64> {
        let found = self.group.offsets.get(&id);
        found.or(self.private.offsets.get(&id)).copied()
    }
}

/// What one routine names.
#[derive(Default)]
struct Uses {
    callees: BTreeSet<Id>,
    shared: BTreeSet<Id>,
    calls_by_address: bool,
    /// The sum of its constant sizes, if it has an `alloca`.
    allocated: Option<u64>,
}

pub struct Layout {
    uses: BTreeMap<Id, Uses>,
    /// The offsets that functions rely on.
    common: KernelLayout,
    pub kernels: FxHashMap<Id, KernelLayout>,
}

pub fn is_shared(variable: &Variable) -> bool {
    variable.segment == Segment::Group
        || (variable.segment == Segment::Private && variable.owner.is_none())
}

impl Layout {
    pub fn of(program: &Program) -> Result<Self, Error> {
        let mut layout = Self {
            uses: BTreeMap::new(),
            common: KernelLayout::default(),
            kernels: FxHashMap::default(),
        };
        let entries: Vec<_> = program
            .routines()
            .filter(|(_, own)| is_entry(own))
            .collect();
        let mut waiting: Vec<_> = entries.iter().map(|&(id, _)| id).collect();
        while let Some(id) = waiting.pop() {
            if let Some(routine) = program
                .routine(id)
                .filter(|_| !layout.uses.contains_key(&id))
            {
                let uses = Uses::of(program, id, routine)?;
                if routine.kind != RoutineKind::Kernel {
                    for (id, variable) in variables(program, &uses.shared) {
                        layout.common.block(variable).place(id, variable);
                    }
                }
                waiting.extend(&uses.callees);
                layout.uses.insert(id, uses);
            }
        }
        let (kernels, indirect): (Vec<_>, Vec<_>) =
            (entries.into_iter()).partition(|(_, own)| own.kind == RoutineKind::Kernel);
        let indirect: Vec<_> = indirect.into_iter().map(|(id, _)| id).collect();
        for (id, routine) in kernels {
            let kernel = layout.of_kernel(program, id, &indirect);
            let kernel = kernel.map_err(|fault| fault.at(routine.place()))?;
            layout.kernels.insert(id, kernel);
        }
        Ok(layout)
    }

    fn of_kernel(
        &self,
        program: &Program,
        kernel: Id,
        indirect: &[Id],
    ) -> Result<KernelLayout, Fault> {
        let mut layout = KernelLayout::default();
        let (mut reached, mut waiting) = (BTreeSet::new(), vec![kernel]);
        let (mut shared, mut allocated) = (BTreeSet::new(), None);
        while let Some(id) = waiting.pop() {
            let Some(routine) = program.routine(id).filter(|_| reached.insert(id)) else {
                continue;
            };
            let uses = &self.uses[&id];
            waiting.extend(&uses.callees);
            waiting.extend(indirect.iter().filter(|_| uses.calls_by_address));
            shared.extend(&uses.shared);
            if let Some(bytes) = uses.allocated {
                *allocated.get_or_insert(HEAP_BYTES) += bytes;
            }
            for &(control, operands) in &routine.controls {
                layout.controls.add(control, operands)?;
            }
        }
        let mut placed: Vec<_> = variables(program, &shared).collect();
        placed.sort_by_key(|&(id, _)| self.common.offset(id).is_none());
        for (id, variable) in placed {
            let block = layout.block(variable);
            block
                .offsets
                .extend(self.common.offset(id).map(|offset| (id, offset)));
            block.place(id, variable);
        }
        // LLVM widens a load as far as its alignment allows.
        layout.group.bytes = layout.group.bytes.next_multiple_of(16);
        layout.heap_bytes = allocated.unwrap_or(0);
        check_private(layout.private.bytes + layout.heap_bytes)?;
        Ok(layout)
    }

    /// The kernels, the indirect functions, and all that they call.
    pub fn routines(&self) -> impl Iterator<Item = Id> {
        self.uses.keys().copied()
    }

    /// Of a shared variable that `routine` names, within its block.
    pub fn offset(&self, routine: Id, variable: Id) -> u64 {
        let layout = self.kernels.get(&routine).unwrap_or(&self.common);
        layout.offset(variable).expect("each use was placed")
    }
}

pub fn check_private(bytes: u64) -> Result<(), Fault> {
    match bytes {
        ..=MAX_PRIVATE_BYTES => Ok(()),
        _ => Err(unsupported(format!(
            "it needs {bytes} bytes of private memory, and the limit is {MAX_PRIVATE_BYTES}"
        ))),
    }
}

fn variables<'a>(
    program: &'a Program,
    ids: &'a BTreeSet<Id>,
) -> impl Iterator<Item = (Id, &'a Variable)> {
    ids.iter()
        .filter_map(|&id| Some((id, program.variable(id)?)))
}

impl Uses {
    fn of(program: &Program, own: Id, routine: &Routine) -> Result<Self, Error> {
        let mut uses = Self::default();
        let locals = routine.locals.iter().map(|&offset| own.with(offset));
        uses.shared
            .extend(locals.filter(|&id| program.variable(id).is_some_and(is_shared)));
        for instruction in routine.instructions() {
            let undefined = |name| {
                let fault = Fault(ErrorKind::Symbol, format!("`{name}` is not defined"));
                Err(routine.error_in(instruction, fault))
            };
            for &offset in instruction.operands.iter().flat_map(Operand::references) {
                let id = program.resolve(own.with(offset));
                match (program.variable(id), program.routine(id)) {
                    (Some(found), _) if is_shared(found) && !found.is_definition => {
                        return undefined(&found.name);
                    }
                    (Some(found), _) if is_shared(found) => drop(uses.shared.insert(id)),
                    (_, Some(found)) if found.kind == RoutineKind::Signature => {}
                    (_, Some(found)) if !found.is_definition => return undefined(&found.name),
                    (_, Some(_)) => drop(uses.callees.insert(id)),
                    _ => {}
                }
            }
            uses.calls_by_address |= instruction.opcode == Opcode::Icall;
            if instruction.opcode == Opcode::Alloca {
                *uses.allocated.get_or_insert(0) += match instruction.operands.get(1) {
                    Some(&Operand::Constant { value, .. }) => {
                        u64::from(value as u32) + instruction.alignment
                    }
                    _ => 0,
                };
            }
        }
        Ok(uses)
    }
}
