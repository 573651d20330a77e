//! Parses one statement to a tree.
//!
//! The lines inside a block stay text. They may hold macro calls and `.if`s, and a function may hide a
//! keyword, so which statements they are is known only each time that the block runs.

mod block;
mod expression;
mod keyword;
mod name;
mod statement;

pub use block::{BracedLines, join_lines, quoted_end, read_blocks};
pub use expression::{Expression, Iteration, Node, Suffix, expression, operand};
pub use keyword::Keyword;
pub use name::{Name, SPECIAL_REGISTERS, numbered_register};
pub use statement::{
    Arm, Assignment, Attribute, AttributeKind, Declarator, Kernel, KernelName, LdsLayout, Parser,
    Statement, assignment, call_arguments, compound_operator, form_use,
};
