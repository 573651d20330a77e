//! Turns what a user gives into a code object, and into a kernel's numbers. The command and the
//! Python package both start here, so they take the same things.

mod build;
mod contents;
mod float8;
mod scalar;

pub use build::{
    Built, Input, Listener, Notice, Reported, definition, logged, passed_on, require_gcn,
};
pub use contents::{Contents, read};
pub use float8::Float8;
pub use scalar::{Number, Scalar, is_number};
