//! What the host needs to know of images, worked out by the code that kernels run. With a constant
//! descriptor, that code folds to constants.

use super::super::format::ElementFormat;
use super::refusal::reason_at;
use super::resource::{Descriptor, Image};
use wavesmith_ir::{Builder, Val};
use wavesmith_isa::descriptor::{ImageFields, TexelFormat};
use wavesmith_isa::{Format, Instruction, Target};

fn folded(value: Val) -> u32 {
    value
        .constant()
        .expect("all that it comes from is constant") as u32
}

/// Why an instruction has refused its descriptors, if that is what its access to `address` means.
pub fn refusal(instruction: &Instruction, address: u64) -> Option<&'static str> {
    reason_at(address).filter(|_| matches!(instruction.op.format(), Format::Mimg | Format::Vsample))
}

/// The texel that a store of these channels writes, and then zeros.
pub fn encode(format: TexelFormat, selectors: u32, channels: [u32; 4]) -> [u32; 4] {
    let b = Builder::new(64);
    let format = ElementFormat::new(b.b32(format.data), b.b32(format.number), b.b32(selectors));
    format.encode(channels.map(|bits| b.b32(bits))).map(folded)
}

/// Where a mip level lies in its image. The offset and the pitches are in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Level {
    pub offset: usize,
    /// From one row, and from one slice, to the next.
    pub pitches: [usize; 2],
    /// The width, the height and the number of slices.
    pub size: [usize; 3],
}

/// `None` if the target has no images, or if instructions would refuse this one.
pub fn level(target: Target, descriptor: [u32; 8], number: u32) -> Option<Level> {
    let b = Builder::new(64);
    let descriptor = Descriptor(descriptor.map(|dword| b.b32(dword)));
    let image = Image::new(target, descriptor, ImageFields::of(target)?);
    if image
        .refusals()
        .iter()
        .any(|&(holds, _)| folded(holds) != 0)
    {
        return None;
    }
    let level = image.level(b.b32(number));
    let number = |value| folded(value) as usize;
    Some(Level {
        offset: number(level.offset),
        pitches: [level.row_pitch, level.slice_pitch].map(number),
        size: level.size.map(number),
    })
}
