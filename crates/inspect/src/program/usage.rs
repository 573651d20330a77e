//! The registers that a function's instructions name.

use super::Routine;
use wavesmith_flow::{File, Register, Resources};
use wavesmith_hsaco::ReservedSgprs;
use wavesmith_isa::{Target, sreg};

#[derive(Default)]
pub struct Usage {
    /// For each file, one more than the highest number, and the first step that names it.
    peaks: [(u32, usize); 3],
    pub reserved: ReservedSgprs,
}

impl Usage {
    pub fn of(routine: &Routine) -> Self {
        let flat_scratch = Register::new(File::Scalar, sreg::FLAT_SCRATCH.into()).span(2);
        let mut usage = Self::default();
        for (index, step) in routine.reachable() {
            for registers in step.accesses.iter().map(|access| access.registers) {
                let peak = &mut usage.peaks[registers.file() as usize];
                let end = registers.first.number() + registers.count;
                if !registers.first.is_general() {
                    usage.reserved.vcc |= registers.overlaps(Register::VCC.span(2));
                    usage.reserved.flat_scratch |= registers.overlaps(flat_scratch);
                } else if end > peak.0 {
                    *peak = (end, index);
                }
            }
        }
        usage
    }

    pub fn count(&self, file: File) -> u32 {
        self.peaks[file as usize].0
    }

    pub fn peak_step(&self, file: File) -> usize {
        self.peaks[file as usize].1
    }

    /// As metadata counts them: with the accumulation registers.
    pub fn vgprs(&self, target: Target) -> u32 {
        Resources::vgpr_count(
            target,
            self.count(File::Vector),
            self.count(File::Accumulator),
        )
    }

    /// As metadata counts them: with the reserved ones.
    pub fn sgprs(&self, target: Target) -> u32 {
        self.count(File::Scalar) + self.reserved.count(target)
    }
}
