//! Moves dwords between lanes: in ways known beforehand, or as each lane chooses.

use super::mask::Mask;
use super::{Lowering, Regs, codes};
use crate::Vectors::Avx512;
use crate::wave::lanes_of;
use crate::x86::mir::{Arg, Kind, Memory, Reg};
use iced_x86::Code::{EVEX_Vpermi2d_zmm_k1z_zmm_zmmm512b32, VEX_Vpblendd_ymm_ymm_ymmm256_imm8};
use wavesmith_ir::{self as ir, Value};

/// The strips that share each load. More would need more masks than there are registers for.
const STRIPS_TOGETHER: usize = 2;

/// For each lane of a strip that matters, the number of a source and of a dword in that.
pub(super) type Picks = [Option<(usize, u32)>; 16];

/// One bit for each lane whose source is wanted.
pub(super) fn lanes_that(picks: &Picks, is_wanted: impl Fn(usize) -> bool) -> u32 {
    let bit = |(lane, pick): (usize, &Option<(usize, u32)>)| {
        u32::from(pick.is_some_and(|(source, _)| is_wanted(source))) << lane
    };
    picks.iter().enumerate().map(bit).sum()
}

impl Lowering<'_> {
    /// A strip whose lanes have what they pick, and else what `others` has. Some lane picks.
    pub(super) fn compose(
        &mut self,
        others: Option<Reg>,
        picks: &Picks,
        mut source: impl FnMut(&mut Self, usize) -> Arg,
    ) -> Reg {
        let mut left = lanes_that(picks, |_| true);
        let mut strip = others.filter(|_| left != self.whole_strip());
        let from = |lane: u32| picks[lane as usize].map_or(lane, |(_, dword)| dword);
        while let Some(&Some((number, _))) = picks.get(left.trailing_zeros() as usize) {
            let takes = lanes_that(picks, |own| own == number);
            let moves = lanes_of(takes.into()).any(|lane| from(lane as u32) != lane as u32);
            let (order, source) = (moves.then(|| self.table(from)), source(self, number));
            strip = Some(self.take_lanes(strip, takes, source, order));
            left &= !takes;
        }
        strip.expect("some lane picks")
    }

    /// The source, permuted if there is an order, in the lanes that it `takes`.
    fn take_lanes(
        &mut self,
        others: Option<Reg>,
        takes: u32,
        source: Arg,
        order: Option<Reg>,
    ) -> Reg {
        let load = Kind::Vector.load(self.vectors);
        let (code, operands) = match order {
            Some(order) => (
                codes::PERMUTE.on(self.vectors),
                &[self.read(order), source][..],
            ),
            None => (load, &[source][..]),
        };
        if let (Some(others), Avx512) = (others, self.vectors) {
            let mask = self.constant_mask(takes);
            let merged = self.update(Kind::Vector, code, others, operands);
            self.masked(mask, false);
            return merged;
        }
        let own = match operands {
            &[Arg::Any(reg)] => reg,
            _ => self.define(Kind::Vector, code, operands),
        };
        others.map_or(own, |others| {
            let operands = [self.read(others), Arg::Any(own), Arg::byte(takes)];
            self.define(Kind::Vector, VEX_Vpblendd_ymm_ymm_ymmm256_imm8, &operands)
        })
    }

    pub(super) fn shuffle(&mut self, inst: &ir::Inst) -> Regs {
        if let Some(from) =
            (self.block.fixed_elements(inst.args[1])).filter(|_| !self.plan.has_loops)
        {
            return self.fixed_shuffle(inst.args[0], from);
        }
        let (row, from) = (self.whole_row(inst.args[0]), self.lanes(inst.args[1]));
        let registers = self.width() / self.vectors.lanes();
        self.pick_dwords(row, &from, registers)
    }

    fn fixed_shuffle(&mut self, source: Value, from: [u64; 64]) -> Regs {
        let (lanes, strips) = (self.vectors.lanes(), 0..self.plan.strips);
        let strip = |strip| {
            let mut picks: Picks = [None; _];
            for (pick, &from) in picks[..lanes]
                .iter_mut()
                .zip(&from[self.first_lane_of(strip)..])
            {
                // What a narrow wave takes from the lanes that it lacks is unspecified.
                let from = from as usize % self.width();
                *pick = Some((from / lanes, (from % lanes) as u32));
            }
            self.compose(None, &picks, |this, number| match this.plan.passes {
                1 => Arg::Any(this.lanes(source)[number]),
                _ => Arg::Memory(this.whole_row(source).plus(number * this.vectors.bytes())),
            })
        };
        strips.map(strip).collect()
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
