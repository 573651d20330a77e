//! What the matrix library asks of the instruction table.

use crate::failure::{Result, fail};
use crate::value::Value;
use wavesmith_isa::{Element, Op, Target, Traits};

const ELEMENTS: [(&str, Element); 5] = [
    ("f16", Element::F16),
    ("bf16", Element::Bf16),
    ("f32", Element::F32),
    ("fp8", Element::Fp8),
    ("bf8", Element::Bf8),
];

fn named<T: Copy>(rows: &[(&str, T)], name: &Value) -> Result<T> {
    let Value::Text(name) = name else {
        return name.mismatch("a string");
    };
    let found = rows.iter().find(|row| row.0 == &**name);
    found.map(|row| Ok(row.1)).unwrap_or_else(|| {
        let names = Vec::from_iter(rows.iter().map(|row| row.0)).join("`, `");
        fail(format!("expected one of `{names}`, found `{name}`"))
    })
}

/// `matrix(TYPE, SIZE)`: the name of the deepest instruction that multiplies such factors into one square of f32.
pub fn instruction(target: Target, factors: &Value, size: &Value) -> Result<Value> {
    let (element, size) = (named(&ELEMENTS, factors)?, size.integer()?);
    let all = Op::ALL.iter().filter(|op| op.is(Traits::MATRIX));
    let fitting = all
        .filter_map(|op| Some((op.spelling(target)?, op.matrix()?)))
        .filter(|(_, it)| {
            (it.a, it.b, it.result) == (element, element, Element::F32)
                && (i64::from(it.size), it.blocks, it.is_sparse) == (size, 1, false)
        });
    match fitting.max_by_key(|(_, matrix)| matrix.depth) {
        Some((name, _)) => Ok(name.to_string().as_str().into()),
        None => fail(format!(
            "{target} has no instruction for such a product of {size} by {size}"
        )),
    }
}

/// `layout(INSTRUCTION, FACT)`
pub fn fact(target: Target, instruction: &Value, fact: &Value) -> Result<Value> {
    let matrix = match instruction {
        Value::Text(name) => Op::named(target, name.as_bytes()).and_then(Op::matrix),
        _ => return instruction.mismatch("a string"),
    };
    let Some(matrix) = matrix else {
        return fail(format!(
            "expected the name of a matrix instruction of {target}"
        ));
    };
    let (layout, [factor, _, sums]) = (matrix.layout(target), matrix.dwords(target));
    let facts = [
        ("size", matrix.size),
        ("depth", matrix.depth),
        ("items", layout.items),
        ("groups", layout.groups),
        ("factor_registers", factor.into()),
        ("sum_registers", sums.into()),
        ("second_run_row", layout.run_rows[0].into()),
        ("third_run_row", layout.run_rows[1].into()),
    ];
    named(&facts, fact).map(|number| i64::from(number).into())
}
