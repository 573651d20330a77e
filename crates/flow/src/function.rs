//! Steps from machine code.

use crate::{Control, Step};
use wavesmith_isa::{DecodeError, Instruction, Target};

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
        let mut first = None;
        let function = Self::decode_with(target, code, |offset, decoded| {
            first = first.or(decoded.err().map(|cause| Undecodable { offset, cause }));
            None
        });
        first.map_or(Ok(function), Err)
    }

    /// Like [`Self::decode`], but a dword that starts no instruction becomes a marker that leaves.
    /// `visit` sees each step's offset and instruction, and may give the offset that a computed jump
    /// goes to.
    pub fn decode_with(
        target: Target,
        code: &[u8],
        mut visit: impl FnMut(u32, Result<&Instruction, DecodeError>) -> Option<u32>,
    ) -> Self {
        let (mut function, mut branches, mut at) = (Self::default(), Vec::new(), 0);
        while at < code.len() {
            let offset = at as u32;
            function.offsets.push(offset);
            let (instruction, length) = match wavesmith_isa::decode(target, &code[at..]) {
                Ok(decoded) => decoded,
                Err(cause) => {
                    visit(offset, Err(cause));
                    function.steps.push(Step {
                        control: Control::Leave,
                        ..Step::default()
                    });
                    at += 4;
                    continue;
                }
            };
            let step = Step::new(target, &instruction);
            at += length;
            let label = instruction.branch_offset();
            let label = label.map(|distance| (at as u32).wrapping_add_signed(distance));
            if let Some(destination) = visit(offset, Ok(&instruction)).or(label)
                && step.control != Control::Call
            {
                branches.push((function.steps.len(), destination));
            }
            function.steps.push(step);
        }
        for (branch, destination) in branches {
            let found = function.offsets.binary_search(&destination);
            function.steps[branch].aim(found.unwrap_or(function.offsets.len()) as u32);
        }
        function
    }
}
