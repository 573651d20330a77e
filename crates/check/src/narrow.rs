//! Kernels that may rightly touch the rest of a buffer's last dword.
//!
//! A chip has few atomics on bytes or halves, so a compiler makes one of an atomic on the dword
//! around them. For the last element of a buffer, that dword may run past the end.

use wavesmith_inspect::{Program, Routine};
use wavesmith_isa::{Datum, Format, Op, OpClass, Update};

fn may_be_widened(op: Op) -> bool {
    use Update::{And, CompareSwap, Or, Xor};
    op.format() != Format::Ds
        && matches!(
            op.class(),
            OpClass::Atomic(And | CompareSwap | Or | Xor, Datum::Dwords(1))
        )
}

/// Whether the kernel, or a function that it may call, has such an atomic.
pub(crate) fn has_widened_atomics(program: &Program, kernel: &str) -> bool {
    let has_one = |routine: &Routine| {
        routine
            .steps
            .iter()
            .flat_map(|it| it.op)
            .any(may_be_widened)
    };
    let Some(own) = program
        .kernels(Some(kernel))
        .next()
        .map(|it| Routine::decode(*it))
    else {
        return false;
    };
    let mut functions = program.extents.iter().filter(|it| it.kernel.is_none());
    has_one(&own) || own.makes_calls() && functions.any(|it| has_one(&Routine::decode(*it)))
}
