//! The calling convention. A scalar argument goes by value, and an array by its address.

use super::{
    builder::{Builder, Space, Ty, Value},
    function::{Function, operand, reference},
    layout::KernelLayout,
};
use crate::{Checked, brig::*, malformed, program::Id, require};

/// What a function needs of its kernel. They are its first parameters, and LLVM drops the unused.
#[derive(Clone, Copy)]
pub struct Context<'b> {
    pub kernargs: Value<'b>,
    /// The private variables of module scope.
    pub statics: Value<'b>,
    /// A slot with the address that `alloca` gives next. A callee has a copy, so its return frees.
    pub heap_next: Value<'b>,
    pub heap_end: Value<'b>,
}

impl<'b> Context<'b> {
    pub fn of_kernel(b: &'b Builder, layout: &KernelLayout) -> Self {
        let heap = match layout.heap_bytes {
            0 => b.int(32, 0),
            bytes => b.allocate_bytes(bytes, 16).cast("ptrtoint", Ty::Int(32)),
        };
        let statics = match layout.private.bytes {
            0 => b.int(32, 0).cast("inttoptr", Ty::Pointer(Space::Private)),
            bytes => b.allocate_bytes(bytes, layout.private.alignment),
        };
        let heap_next = b.variable(32);
        heap_next.store(heap);
        Self {
            kernargs: b.intrinsic(
                Ty::Pointer(Space::Constant),
                "amdgcn.kernarg.segment.ptr",
                &[],
            ),
            statics,
            heap_next,
            heap_end: heap + b.int(32, layout.heap_bytes),
        }
    }

    /// With the parameters that bring it.
    pub fn of_function(b: &'b Builder) -> (Self, Vec<String>) {
        let (heap, heap_end) = (b.named(Ty::Int(32)), b.named(Ty::Int(32)));
        let context = Self {
            kernargs: b.named(Ty::Pointer(Space::Constant)),
            statics: b.named(Ty::Pointer(Space::Private)),
            heap_next: b.variable(32),
            heap_end,
        };
        context.heap_next.store(heap);
        (
            context,
            context
                .with_heap(heap)
                .map(|value| value.to_string())
                .into(),
        )
    }

    fn with_heap(self, heap: Value<'b>) -> [Value<'b>; 4] {
        [self.kernargs, self.statics, heap, self.heap_end]
    }
}

pub fn passed_as(argument: &Variable) -> Ty {
    match argument.is_array {
        true => Ty::Pointer(Space::Private),
        false => Ty::Int(argument.ty.total_bits().max(32)),
    }
}

impl<'b> Function<'b> {
    pub fn result_of(&self, id: Id, routine: &Routine) -> Ty {
        let output = routine
            .output
            .and_then(|at| self.unit.program.variable(id.with(at)));
        let scalar = output.filter(|output| !output.is_array);
        scalar.map_or(Ty::Void, passed_as)
    }

    pub fn call(&self, i: &Instruction) -> Checked {
        let b = self.b;
        match i.opcode {
            Opcode::Call => self.call_one(i, reference(i, 1)?, None),
            Opcode::Icall => {
                let address = self.source(i, 1, i.ty)?;
                let pointer = address.cast("inttoptr", Ty::Pointer(Space::Flat));
                self.call_one(i, reference(i, 3)?, Some(pointer))
            }
            _ => {
                let callees = operand(i, 3)?.references();
                let labels: Vec<_> = callees.iter().map(|_| b.label()).collect();
                let end = b.label();
                self.switch(self.source(i, 1, i.ty)?, &labels)?;
                for (&callee, label) in callees.iter().zip(labels) {
                    b.leave(format_args!("br {end}"), label);
                    self.call_one(i, callee, None)?;
                }
                b.fall_into(end);
                Ok(())
            }
        }
    }

    /// With a `pointer`, `callee` is its signature.
    fn call_one(&self, i: &Instruction, callee: Offset, pointer: Option<Value<'b>>) -> Checked {
        let program = self.unit.program;
        let id = program.resolve(self.id.with(callee));
        let is_callable = |routine: &&Routine| match routine.kind {
            RoutineKind::Kernel => false,
            kind => (kind == RoutineKind::Signature) == pointer.is_some(),
        };
        let routine = program.routine(id).filter(is_callable);
        let routine =
            routine.ok_or_else(|| malformed(format!("it cannot call hsa_code+{callee:#x}")))?;
        let (outputs, inputs) = (operand(i, 0)?.references(), operand(i, 2)?.references());
        let counts = (routine.output.as_slice().len(), routine.inputs.len());
        let is_whole = (outputs.len(), inputs.len()) == counts;
        require(is_whole, "it has the wrong number of arguments")?;

        let mut arguments = self
            .context
            .with_heap(self.context.heap_next.load(32))
            .to_vec();
        let mut result_slot = None;
        let formals = routine.output.iter().chain(&routine.inputs);
        for (&formal, &actual) in formals.zip(outputs.iter().chain(inputs)) {
            let (own, variable) = self.variable(actual)?;
            let ty = passed_as(variable);
            let agrees = program.variable(id.with(formal)).map(passed_as) == Some(ty);
            require(
                agrees && variable.segment == Segment::Arg,
                "an argument is of the wrong kind",
            )?;
            let slot = self.pointer_to(own, variable);
            match ty {
                Ty::Int(_) if routine.output == Some(formal) => result_slot = Some(slot),
                Ty::Int(bits) => arguments.push(slot.load(bits)),
                _ => arguments.push(slot),
            }
        }
        let name = pointer.map_or_else(|| self.unit.global_name(id), |own| own.bare().to_string());
        let result = self.b.call(self.result_of(id, routine), name, &arguments);
        result_slot.inspect(|slot| slot.store(result));
        Ok(())
    }
}
