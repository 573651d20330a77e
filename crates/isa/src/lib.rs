//! AMD GPU targets and their instructions. No I/O.

mod processor;
mod target;

pub use processor::{Features, Generation, PROCESSORS, Processor};
pub use target::{Setting, Target, TargetError};
