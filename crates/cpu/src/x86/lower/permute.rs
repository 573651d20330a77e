//! Gives each lane the dword that it chooses from a run of memory: a shuffle, or a small table.

use super::mask::Mask;
use super::{Lowering, Regs, codes};
use crate::Vectors::Avx512;
use crate::x86::mir::{Arg, Kind, Memory, Reg};
use iced_x86::Code::EVEX_Vpermi2d_zmm_k1z_zmm_zmmm512b32;
use wavesmith_ir as ir;

/// The strips that share each load. More would need more masks than there are registers for.
const STRIPS_TOGETHER: usize = 2;

impl Lowering<'_> {
    pub(super) fn shuffle(&mut self, inst: &ir::Inst) -> Regs {
        let (row, from) = (self.whole_row(inst.args[0]), self.lanes(inst.args[1]));
        let registers = self.block.wave_lanes as usize / self.vectors.lanes();
        self.pick_dwords(row, &from, registers)
    }

    /// The run is a power of two of registers long. Higher bits of a choice are ignored.
    pub(super) fn pick_dwords(&mut self, run: Memory, choices: &[Reg], registers: usize) -> Regs {
        let pick = |choices: &[Reg]| {
            let first_bit = self.vectors.lanes().ilog2();
            let bits = first_bit..first_bit + registers.ilog2();
            let in_upper_half: Vec<_> = bits.map(|bit| self.has_bit(choices, bit)).collect();
            self.pick_from_halves(run, choices, &in_upper_half)
        };
        choices.chunks(STRIPS_TOGETHER).flat_map(pick).collect()
    }

    fn pick_from_halves(&mut self, run: Memory, choices: &[Reg], in_upper_half: &[Mask]) -> Regs {
        let Some((is_upper, within_half)) = in_upper_half.split_last() else {
            return self.map(choices, |this, choice| {
                this.vector(codes::PERMUTE, &[this.read(choice), Arg::Memory(run)])
            });
        };
        let halves = [run, run.plus(self.vectors.bytes() << within_half.len())];
        if within_half.is_empty() && self.vectors == Avx512 {
            let [lower, upper] = halves.map(|half| self.load(Kind::Vector, half));
            return self.map(choices, |this, choice| {
                let code = EVEX_Vpermi2d_zmm_k1z_zmm_zmmm512b32;
                this.update(
                    Kind::Vector,
                    code,
                    choice,
                    &[this.read(lower), Arg::Any(upper)],
                )
            });
        }
        let [lower, upper] = halves.map(|half| self.pick_from_halves(half, choices, within_half));
        self.blend(is_upper, &upper, &lower)
    }
}
