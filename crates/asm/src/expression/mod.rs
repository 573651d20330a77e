//! Expressions. Numbers are folded as they are parsed; only what involves an address or a symbol
//! that is not defined yet becomes a tree.

mod number;
mod operator;
mod parse;
mod tree;

pub use number::{Number, read as read_number};
pub use operator::Operator;
pub use parse::{OutputPosition, Parser};
pub use tree::{NodeId, Resolved, Scope, Unresolved};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Term {
    Integer(i64),
    Float(f64),
    Node(NodeId),
}
