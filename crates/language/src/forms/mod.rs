//! Portable forms: statements that stand for whichever instructions the target has for a job.
//!
//! All that they need to know of a target is in [`Abilities`], or in the instruction table.

mod abilities;
mod arithmetic;
mod atomic;
mod buffer;
mod caches;
mod compare;
mod compute;
mod emit;
mod global;
mod lanes;
mod memory;
mod moves;
mod tiles;

pub use abilities::Abilities;
pub use caches::Policy;
pub use emit::MaskOp;

use crate::failure::{Result, fail};
use crate::program::Program;
use crate::value::Value;
use atomic::Atomic;
use caches::Caches;
use std::ops::RangeInclusive;

/// Gets its operands, and the cache flags that follow them.
type Expand = fn(&mut Program, &[Value], Policy) -> Result;

pub struct Form {
    name: &'static str,
    /// As a message shows them.
    operands: &'static str,
    count: RangeInclusive<usize>,
    expand: Expand,
}

const fn form(
    name: &'static str,
    operands: &'static str,
    count: RangeInclusive<usize>,
    expand: Expand,
) -> Form {
    Form {
        name,
        operands,
        count,
        expand,
    }
}

const ATOMIC: &str = "[OLD,] PLACE, VALUE";
const BINARY: &str = "RESULT, A, B";
const SHIFT: &str = "RESULT, VALUE, BITS";
const CARRY: &str = "RESULT, MASK, A, B [, MASK]";

#[rustfmt::skip]
static FORMS: &[Form] = &[
    form("mov", "RESULT, VALUE", 2..=2, |this, o, _| this.assign_value(&o[0], &o[1])),
    form("select", "RESULT, CONDITION, IF_TRUE, IF_FALSE", 4..=4, |this, o, _| this.choose_value(o[0].held()?, &o[1], [&o[2], &o[3]])),
    form("add", BINARY, 3..=3, |this, o, _| this.add_or_subtract(false, o[0].held()?, &o[1], &o[2])),
    form("sub", BINARY, 3..=3, |this, o, _| this.add_or_subtract(true, o[0].held()?, &o[1], &o[2])),
    form("add_carry", CARRY, 4..=5, |this, o, _| this.with_carry(false, &o[..2], &o[2..])),
    form("sub_borrow", CARRY, 4..=5, |this, o, _| this.with_carry(true, &o[..2], &o[2..])),
    form("shl", SHIFT, 3..=3, |this, o, _| this.shift(true, o[0].held()?, &o[1], &o[2])),
    form("shr", SHIFT, 3..=3, |this, o, _| this.shift(false, o[0].held()?, &o[1], &o[2])),
    form("rotl", SHIFT, 3..=3, |this, o, _| this.rotate(true, o[0].held()?, &o[1], &o[2])),
    form("rotr", SHIFT, 3..=3, |this, o, _| this.rotate(false, o[0].held()?, &o[1], &o[2])),
    form("address", "POINTER, PLACE", 2..=2, |this, o, _| this.address_of(o[0].held()?, &o[1])),
    form("bound", "BUFFER, PLACE, COUNT", 3..=3, |this, o, _| this.bound(o[0].held()?, &o[1], &o[2])),
    form("fill", "LDS_PLACE, BUFFER_PLACE", 2..=2, |this, o, _| this.fill(&o[0], &o[1])),
    form("load", "RESULT, PLACE", 2..=2, |this, o, policy| this.load(o[0].held()?, &o[1], policy)),
    form("store", "PLACE, VALUE", 2..=2, |this, o, policy| this.store(&o[0], &o[1], policy)),
    form("atomic_add", ATOMIC, 2..=3, |this, o, _| this.atomic(Atomic::Add, o)),
    form("atomic_sub", ATOMIC, 2..=3, |this, o, _| this.atomic(Atomic::Subtract, o)),
    form("atomic_and", ATOMIC, 2..=3, |this, o, _| this.atomic(Atomic::And, o)),
    form("atomic_or", ATOMIC, 2..=3, |this, o, _| this.atomic(Atomic::Or, o)),
    form("atomic_xor", ATOMIC, 2..=3, |this, o, _| this.atomic(Atomic::Xor, o)),
    form("atomic_min", ATOMIC, 2..=3, |this, o, _| this.atomic(Atomic::Min, o)),
    form("atomic_max", ATOMIC, 2..=3, |this, o, _| this.atomic(Atomic::Max, o)),
    form("atomic_swap", "OLD, PLACE, VALUE", 3..=3, |this, o, _| this.atomic(Atomic::Swap, o)),
    form("atomic_compare_swap", "OLD, PLACE, EXPECTED, VALUE", 4..=4, |this, o, _| this.atomic(Atomic::CompareSwap, o)),
    form("shuffle", "RESULT, VALUE, LANE", 3..=3, |this, o, _| this.shuffle(o[0].held()?, o[1].held()?, &o[2])),
    form("shuffle_xor", "RESULT, VALUE, BITS", 3..=3, |this, o, _| this.shuffle_xor(o[0].held()?, o[1].held()?, &o[2])),
    form("lane_number", "RESULT", 1..=1, |this, o, _| this.count_lanes(o[0].held()?)),
    form("barrier", "", 0..=0, |this, _, _| this.synchronise(Caches::barrier)),
    form("lds_barrier", "", 0..=0, |this, _, _| this.emit_sequence(Caches::lds_barrier)),
    form("fence", "", 0..=0, |this, _, _| this.synchronise(Caches::fence)),
];

/// The name of each portable form of the kernel language, and its operands.
pub fn portable_forms() -> impl Iterator<Item = (&'static str, &'static str)> {
    FORMS.iter().map(|form| (form.name, form.operands))
}

impl Form {
    pub fn named(name: &[u8]) -> Option<&'static Self> {
        FORMS.iter().find(|form| form.name.as_bytes() == name)
    }

    pub fn names<'a>() -> impl Iterator<Item = &'a str> {
        FORMS.iter().map(|form| form.name)
    }

    /// Whether `glc` and `slc` may follow its operands.
    pub fn takes_policy(&self) -> bool {
        matches!(self.name, "load" | "store")
    }

    pub fn check_count(&self, operands: usize) -> Result {
        match self.count.contains(&operands) {
            true => Ok(()),
            false => fail(format!(
                "expected `{}`",
                [self.name, self.operands].join(" ").trim_end()
            )),
        }
    }

    pub fn expand(&self, program: &mut Program, operands: &[Value], policy: Policy) -> Result {
        // `mov` computes straight into its result. Arithmetic is no result, so there it stays to be refused.
        let is_kept = |index| self.name == "mov" || index == 0;
        let operand = |(index, operand): (usize, &Value)| match is_kept(index) {
            true => Ok(operand.clone()),
            false => program.computed(operand),
        };
        let operands: Vec<_> = operands
            .iter()
            .enumerate()
            .map(operand)
            .collect::<Result<_>>()?;
        (self.expand)(program, &operands, policy)
    }
}
