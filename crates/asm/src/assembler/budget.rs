//! Keeps a small source from costing unbounded time or memory.

use super::Assembler;
use crate::limits;
use crate::text::{Cursor, Result};

/// What starting an expansion costs, in bytes of text that take as long.
const EXPANSION_OVERHEAD: u64 = 16;

#[derive(Default)]
pub struct Budget {
    /// What the size of the input files adds to both limits.
    allowance: u64,
    expanded: u64,
    instructions: u64,
    /// A dialect has computed something, so `expanded` counts more than text.
    pub counts_work: bool,
    /// Output, macro definitions and the text of expansions in progress.
    pub held: u64,
}

/// Amounts to compare with [`limits::EXPANSION_BYTES`] and [`limits::MEMORY_BYTES`].
#[derive(Clone, Copy)]
pub struct Spending {
    pub expansion: u64,
    pub memory: u64,
}

impl Budget {
    pub fn add_input(&mut self, bytes: usize) {
        self.allowance += bytes as u64 * limits::BYTES_PER_INPUT_BYTE;
    }

    pub fn add_expansion(&mut self, bytes: usize) {
        self.expanded += bytes as u64 + EXPANSION_OVERHEAD;
    }

    /// The limit on expansion is there to stop sources that expand for ever to nothing. Text that
    /// yields an instruction is not like that, so it is taken off the count.
    #[inline]
    pub fn add_instruction(&mut self) {
        self.instructions += 1;
        if self.instructions <= limits::PAYING_INSTRUCTIONS {
            self.expanded = self.expanded.saturating_sub(limits::BYTES_PER_INSTRUCTION);
        }
    }

    pub fn call_bytes(&self) -> usize {
        (limits::CALL_BYTES + self.allowance) as usize
    }
}

impl Assembler<'_> {
    #[inline]
    pub(super) fn spending(&self) -> Spending {
        let tables = self.scope.memory()
            + self.sources.memory()
            + self.registers.memory()
            + self.conditions.memory()
            + size_of_val(&*self.fixups)
            + size_of_val(&*self.sizes);
        Spending {
            expansion: self.budget.expanded,
            memory: self.budget.held + tables as u64,
        }
    }

    #[inline]
    pub(super) fn check_spending(&mut self, spending: Spending, statement: &Cursor) -> Result {
        let allowance = self.budget.allowance;
        let (limit, what) = if spending.memory > limits::MEMORY_BYTES + allowance {
            (limits::MEMORY_BYTES, "the output and its symbols")
        } else if spending.expansion > limits::EXPANSION_BYTES + allowance {
            (
                limits::EXPANSION_BYTES,
                match self.budget.counts_work {
                    true => "the compile-time work, counted in bytes of text,",
                    false => "the text that macros and repetitions expand to",
                },
            )
        } else {
            return Ok(());
        };
        self.fatal(
            statement.whole(),
            format!(
                "this takes {what} past the limit of {} MiB",
                (limit + allowance) >> 20
            ),
        )
    }

    /// Fails unless `bytes` more fit in memory.
    pub(super) fn check_room(&mut self, bytes: u64, statement: &Cursor) -> Result {
        let spending = self.spending();
        self.check_spending(
            Spending {
                memory: spending.memory.saturating_add(bytes),
                ..spending
            },
            statement,
        )
    }
}
