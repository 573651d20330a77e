//! Steps from machine code.

use crate::{Control, Step};
use wavesmith_isa::{DecodeError, Target};

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("at offset {offset:#x}: {cause}")]
pub struct Undecodable {
    pub offset: u32,
    pub cause: DecodeError,
}

/// The code of one function, which is entered at its start.
#[derive(Clone, Debug, Default)]
pub struct Function {
    pub steps: Vec<Step>,
    /// Where each step starts, in bytes.
    pub offsets: Vec<u32>,
}

impl Function {
    /// A branch to anything but one of the function's instructions counts as leaving it.
    pub fn decode(target: Target, code: &[u8]) -> Result<Self, Undecodable> {
        let (mut function, mut branches, mut at) = (Self::default(), Vec::new(), 0);
        while at < code.len() {
            let offset = at as u32;
            let (instruction, length) = wavesmith_isa::decode(target, &code[at..])
                .map_err(|cause| Undecodable { offset, cause })?;
            let step = Step::new(target, &instruction);
            at += length;
            if let Some(distance) = instruction.branch_offset()
                && step.control != Control::Call
            {
                let destination = (at as u32).wrapping_add_signed(distance);
                branches.push((function.steps.len(), destination));
            }
            function.steps.push(step);
            function.offsets.push(offset);
        }
        for (branch, destination) in branches {
            let found = function.offsets.binary_search(&destination);
            function.steps[branch].aim(found.unwrap_or(function.offsets.len()) as u32);
        }
        Ok(function)
    }
}
