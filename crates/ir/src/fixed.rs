//! Lane values that follow from nothing but each lane's number, such as those that DPP shuffles by.

use crate::{Inst, IntOp, Op, Value, eval};

/// How many operations deep it looks. Without a bound, a long chain would be searched again for
/// each operation added to it.
const SEARCH_DEPTH: u32 = 5;

/// One for each lane that a wave can have.
type Elements = [u64; 64];

pub(crate) fn elements(insts: &[Inst], value: Value) -> Option<Elements> {
    is_fixed(insts, value, SEARCH_DEPTH).then(|| evaluate(insts, value))
}

fn is_fixed(insts: &[Inst], value: Value, depth: u32) -> bool {
    let inst = &insts[value.index()];
    match inst.op {
        Op::Const(_) | Op::Pattern(_) => true,
        Op::Int(_) | Op::LaneBit if inst.on_lanes() && depth > 0 => {
            (inst.args.iter()).all(|&arg| is_fixed(insts, arg, depth - 1))
        }
        _ => false,
    }
}

fn evaluate(insts: &[Inst], value: Value) -> Elements {
    let inst = &insts[value.index()];
    let mut args = [[0; 64]; 3];
    for (elements, &arg) in args.iter_mut().zip(&inst.args) {
        *elements = evaluate(insts, arg);
    }
    std::array::from_fn(|lane| match inst.op {
        Op::Const(bits) => bits,
        Op::Pattern(pattern) => pattern.at(lane).into(),
        Op::Int(op) => {
            let operand = inst.args[usize::from(op == IntOp::Select)];
            let once = eval::Once::new(&[args[0][lane], args[1][lane], args[2][lane]]);
            eval::int(op, insts[operand.index()].ty.width, once)
        }
        _ => args[0][lane] >> lane & 1,
    })
}
