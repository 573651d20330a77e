//! Simplifies conditions by their truth tables.
//!
//! Compiled control flow saves, narrows and restores masks. Seen from one lane that is logic on a
//! few conditions, and most of it cancels.

use super::{Op, Value};
use smallvec::SmallVec;
use wavesmith_ir::IntOp;

/// The column of each variable in a table of 64 rows.
const VARIABLES: [u64; 6] = [
    0xaaaa_aaaa_aaaa_aaaa,
    0xcccc_cccc_cccc_cccc,
    0xf0f0_f0f0_f0f0_f0f0,
    0xff00_ff00_ff00_ff00,
    0xffff_0000_ffff_0000,
    0xffff_ffff_0000_0000,
];

/// Two conditions and their parts, each with its truth table.
#[derive(Default)]
struct Tables<'g> {
    parts: SmallVec<[(Value<'g>, u64); 32]>,
    variables: usize,
}

impl<'g> Tables<'g> {
    /// Looks as deep into both as six variables allow.
    fn new(a: Value<'g>, b: Value<'g>) -> (Self, u64, u64) {
        let at_depth = |depth| {
            let mut tables = Self::default();
            let (a, b) = (tables.of(a, depth)?, tables.of(b, depth)?);
            Some((tables, a, b))
        };
        let deepest = [8, 4, 2, 1].into_iter().find_map(at_depth);
        deepest.expect("one level of two conditions has four variables")
    }

    fn of(&mut self, value: Value<'g>, depth: u32) -> Option<u64> {
        if let Some((_, table)) = self.parts.iter().find(|(part, _)| *part == value) {
            return Some(*table);
        }
        let table = match value.op() {
            Op::Const(bit) => bit.wrapping_neg(),
            Op::Int(op) if op.is_logic() && depth > 0 => {
                let a = self.of(value.arg(0), depth - 1)?;
                combine(op, a, self.of(value.arg(1), depth - 1)?)
            }
            _ => {
                self.variables += 1;
                *VARIABLES.get(self.variables - 1)?
            }
        };
        self.parts.push((value, table));
        Some(table)
    }

    /// A constant or the oldest part that agrees with `table` in `rows`.
    fn find(&self, table: u64, rows: u64) -> Option<Value<'g>> {
        let graph = self.parts[0].0.graph;
        if table & rows == 0 || table & rows == rows {
            return Some(graph.bool(table & rows != 0));
        }
        let agreeing = (self.parts.iter()).filter(|(_, own)| (own ^ table) & rows == 0);
        agreeing.map(|(part, _)| *part).min_by_key(|part| part.id)
    }
}

fn combine(op: IntOp, a: u64, b: u64) -> u64 {
    match op {
        IntOp::And => a & b,
        IntOp::Or => a | b,
        _ => a ^ b,
    }
}

pub(super) fn simpler<'g>(op: IntOp, a: Value<'g>, b: Value<'g>) -> Option<Value<'g>> {
    let (tables, of_a, of_b) = Tables::new(a, b);
    let table = combine(op, of_a, of_b);
    tables.find(table, u64::MAX).or_else(|| {
        let opposite = tables.find(!table, u64::MAX)?;
        let is_its_negation = op == IntOp::Xor && opposite == a && b.constant().is_some();
        (!is_its_negation).then(|| !opposite)
    })
}

impl<'g> Value<'g> {
    /// What this condition comes to where `fact` holds.
    pub fn given(self, fact: Self) -> Self {
        let (tables, own, rows) = Tables::new(self, fact);
        tables.find(own, rows).unwrap_or(self)
    }
}
