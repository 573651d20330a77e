//! Specialises a block to the kinds of its descriptors.
//!
//! A descriptor gives a format, a shape or a filter only as the code runs, so the IR of an image
//! instruction chooses among all that there are, and is up to a hundred times longer than any one
//! of them needs. A back end that translates as it runs can look at a real wave's descriptors. Its
//! block assumes that the bits which decide those choices stay the same, and all other choices fold away.

use super::typed;
use crate::Guesses;
use crate::wave::Wave;
use wavesmith_ir::Val;
use wavesmith_isa::{Format, Instruction, role};

/// A block that meets more kinds than this runs the long IR for the rest.
const MAX_KINDS: u8 = 24;

/// What a block guesses, when one that guessed its descriptors was wrong about something.
pub(crate) fn after(guesses: Guesses) -> Guesses {
    match guesses {
        Guesses::Branches => Guesses::Addresses,
        Guesses::Addresses => Guesses::Descriptors(1),
        Guesses::Descriptors(kinds @ ..MAX_KINDS) => Guesses::Descriptors(kinds + 1),
        Guesses::Descriptors(_) | Guesses::None => Guesses::None,
    }
}

impl<'b> Wave<'b> {
    /// The same value: a constant, if the block can assume one.
    pub(super) fn guess(&mut self, value: Val<'b>) -> Val<'b> {
        let pinned = self.sampler.as_mut().and_then(|sampler| sampler.pin(value));
        pinned.unwrap_or(value)
    }

    /// The same dword, of which the bits in `mask` are known if the block can assume them.
    pub(super) fn guess_bits(&mut self, dword: Val<'b>, mask: u32) -> Val<'b> {
        match self.guess(dword & mask).constant() {
            Some(bits) => (dword & !mask) | bits,
            None => dword,
        }
    }

    /// Whether an instruction has a descriptor that is not known at the block's start, where guesses
    /// are tested. A block that starts with the instruction would know it.
    pub fn learns_descriptor_late(&mut self, instruction: &Instruction) -> bool {
        let op = instruction.op;
        let roles = match op.format() {
            _ if self.sampler.is_none() => return false,
            Format::Mimg | Format::Vsample => &[role::RESOURCE, role::SAMPLER][..],
            _ if typed::has_format_in_resource(op) => &[role::RESOURCE],
            _ => return false,
        };
        roles.iter().any(|&role| {
            let dwords = self.read_dwords(instruction.src[role]);
            (self.sampler.as_mut())
                .is_some_and(|sampler| dwords.iter().any(|&dword| sampler.value(dword).is_none()))
        })
    }
}

/// A choice that builds only the side which a constant condition takes. The other would be dead
/// code, but would count against the size of the block.
pub(super) fn either<'b>(
    condition: Val<'b>,
    if_true: impl FnOnce() -> Val<'b>,
    if_false: impl FnOnce() -> Val<'b>,
) -> Val<'b> {
    match condition.constant() {
        Some(0) => if_false(),
        Some(_) => if_true(),
        None => condition.select(if_true(), if_false()),
    }
}

/// `value`, or where the condition holds, what `replacement` builds.
pub(super) fn unless<'b>(
    value: Val<'b>,
    condition: Val<'b>,
    replacement: impl FnOnce() -> Val<'b>,
) -> Val<'b> {
    either(condition, replacement, || value)
}

pub(super) fn is_never(condition: Val) -> bool {
    condition.constant() == Some(0)
}
