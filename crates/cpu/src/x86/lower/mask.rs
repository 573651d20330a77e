//! Lane conditions: mask registers with AVX-512, and lanes of all ones with AVX2.

use super::{Lowering, Regs, codes};
use crate::Vectors::{Avx2, Avx512};
use crate::wave::MAX_LANES;
use crate::x86::linker::Constant;
use crate::x86::mir::{Arg, FIRST_LANE, Kind, Reg, Step};
use iced_x86::Code::*;
use wavesmith_ir::{self as ir, FloatOp, IntOp, Op, Pattern, Value};

/// Negation is only noted, since most users can take either sense at no cost.
#[derive(Clone)]
pub(super) struct Mask {
    regs: Regs,
    is_negated: bool,
}

impl Mask {
    pub fn new(regs: Regs) -> Self {
        let is_negated = false;
        Self { regs, is_negated }
    }

    fn negated_if(self, negate: bool) -> Self {
        let is_negated = self.is_negated ^ negate;
        Self { is_negated, ..self }
    }
}

impl Lowering<'_> {
    pub(super) fn mask_kind(&self) -> Kind {
        match self.vectors {
            Avx2 => Kind::Vector,
            Avx512 => Kind::Mask,
        }
    }

    pub(super) fn mask(&mut self, value: Value) -> Mask {
        if let Some(mask) = self.pass.masks.get(&value) {
            return mask.clone();
        }
        let inst = &self.block[value];
        let regs = match inst.op {
            Op::Const(bit) => {
                let all = self.constant(self.mask_kind(), Constant::of_qwords(bit.wrapping_neg()));
                Regs::from_elem(all, self.plan.strips)
            }
            Op::LaneBit => match self.block.constant(inst.args[0]) {
                Some(lanes) if !self.plan.has_loops => (0..self.plan.strips)
                    .map(|strip| self.constant_mask(self.in_strip_of(lanes, strip)))
                    .collect(),
                _ => self.lane_bits(inst.args[0]),
            },
            _ if inst.on_lanes() => self.homed(self.mask_kind(), self.kept[&value], 1),
            _ => {
                let flag = self.scalar(value);
                let ones = self.update(Kind::Dword, Neg_rm32, flag, &[]);
                let all = match self.vectors {
                    Avx2 => self.broadcast(ones, ir::Width::B32),
                    Avx512 => self.define(Kind::Mask, VEX_Kmovw_kr_r32, &[self.read(ones)]),
                };
                Regs::from_elem(all, self.plan.strips)
            }
        };
        self.pass.masks.insert(value, Mask::new(regs.clone()));
        Mask::new(regs)
    }

    /// One bit for each lane of a strip.
    pub(super) fn whole_strip(&self) -> u32 {
        (1 << self.vectors.lanes()) - 1
    }

    /// The bits of a wave's lanes that belong to one of the pass's strips.
    pub(super) fn in_strip_of(&self, lanes: u64, strip: usize) -> u32 {
        (lanes >> self.first_lane_of(strip)) as u32 & self.whole_strip()
    }

    pub(super) fn constant_mask(&mut self, lanes: u32) -> Reg {
        match self.vectors {
            Avx2 => self.table(|lane| (lanes >> (lane % 8) & 1).wrapping_neg()),
            Avx512 => self.constant(Kind::Mask, Constant::of_qwords(lanes.into())),
        }
    }

    fn lane_bits(&mut self, bits: Value) -> Regs {
        let mut bits = self.scalar(bits);
        // Constants are addressed relative to RIP, and such an address takes no index register.
        if self.constant_in(bits).is_some() {
            let kind = self.kind(bits);
            bits = self.define(kind, kind.load(self.vectors), &[Arg::Any(bits)]);
        }
        let has_loops = self.plan.has_loops;
        let first = (self.pass.first_lane / self.vectors.lanes()) as u8;
        let strips = first..first + self.plan.strips as u8;
        if self.vectors == Avx512 {
            let load = |strip| {
                self.define(
                    Kind::Mask,
                    VEX_Kmovw_kr_km16,
                    &[Arg::Spilled(bits, 2 * strip, has_loops)],
                )
            };
            return strips.map(load).collect();
        }
        let own_bit = self.table(|lane| 1 << lane);
        let expand = |strip| {
            let byte = self.define(
                Kind::Vector,
                VEX_Vpbroadcastb_ymm_xmmm8,
                &[Arg::Spilled(bits, strip, has_loops)],
            );
            let bit = self.binary(codes::AND, byte, own_bit);
            self.define(
                Kind::Vector,
                VEX_Vpcmpeqd_ymm_ymm_ymmm256,
                &[self.read(bit), Arg::Any(own_bit)],
            )
        };
        strips.map(expand).collect()
    }

    /// The pass's part of a mask in scalar registers, as the low bits of a qword.
    pub(super) fn lane_bits_of_pass(&mut self, bits: Value) -> Reg {
        if self.pass_lanes() == MAX_LANES {
            return self.scalar(bits);
        }
        let bits = Arg::Use(self.scalar(bits), Kind::Qword);
        let first = match self.plan.has_loops {
            true => Arg::Fixed(FIRST_LANE),
            false => Arg::Use(
                self.number(Kind::Qword, self.pass.first_lane as i64),
                Kind::Qword,
            ),
        };
        let from_first = self.define(Kind::Qword, VEX_Shrx_r64_rm64_r64, &[bits, first]);
        let own = self.number(Kind::Qword, (u64::MAX >> (64 - self.pass_lanes())) as i64);
        self.arithmetic(super::scalar::AND, Kind::Qword, from_first, own)
    }

    /// The registers in which a set lane means true.
    pub(super) fn upright(&mut self, mask: &Mask) -> Regs {
        if !mask.is_negated {
            return mask.regs.clone();
        }
        self.map(&mask.regs, |this, reg| match this.vectors {
            Avx512 => this.define(Kind::Mask, VEX_Knotw_kr_kr, &[this.read(reg)]),
            Avx2 => {
                let ones = this.splat(u32::MAX);
                this.binary(codes::XOR, reg, ones)
            }
        })
    }

    /// The two values of a comparison of `a & b` with zero, which AVX-512 does in one instruction.
    fn tested_bits(&self, comparison: Value) -> Option<[Value; 2]> {
        let [both, zero] = [0, 1].map(|index| self.block[comparison].args[index]);
        let fits = self.vectors == Avx512
            && self.block[both].op == Op::Int(IntOp::And)
            && self.block.constant(zero) == Some(0)
            && self.is_near(both, comparison);
        fits.then(|| [0, 1].map(|index| self.block[both].args[index]))
    }

    pub(super) fn mask_operation(&mut self, value: Value) -> Mask {
        let inst = &self.block[value];
        let [a, b] = [inst.args[0], inst.args[1]];
        match inst.op {
            Op::Float(FloatOp::Compare(relation), env) => self.compare_floats(a, b, relation, env),
            Op::Int(IntOp::Xor) if self.is_true(b) => self.mask(a).negated_if(true),
            Op::Int(op) if op.is_logic() => {
                let (a, b) = (self.mask(a), self.mask(b));
                self.mask_logic(op, a, b)
            }
            Op::Int(op @ (IntOp::Eq | IntOp::Ne)) if let Some([a, b]) = self.tested_bits(value) => {
                let code = match op {
                    IntOp::Eq => EVEX_Vptestnmd_kr_k1_zmm_zmmm512b32,
                    _ => EVEX_Vptestmd_kr_k1_zmm_zmmm512b32,
                };
                let (a, b) = (self.lanes(a), self.lanes(b));
                Mask::new(self.zip(&a, &b, |this, a, b| {
                    this.define(Kind::Mask, code, &[this.read(a), Arg::Any(b)])
                }))
            }
            Op::Int(op) => {
                let (a, b) = (self.lanes(a), self.lanes(b));
                self.compare_integers(op, &a, &b)
            }
            op => unreachable!("{op:?} gives no condition"),
        }
    }

    fn mask_logic(&mut self, op: IntOp, a: Mask, b: Mask) -> Mask {
        let (avx2, avx512, is_negated) = match (op, a.is_negated, b.is_negated) {
            (IntOp::Xor, ..) => (codes::XOR, VEX_Kxorw_kr_kr_kr, a.is_negated ^ b.is_negated),
            (IntOp::Or, ..) => {
                return self
                    .mask_logic(IntOp::And, a.negated_if(true), b.negated_if(true))
                    .negated_if(true);
            }
            (_, false, false) => (codes::AND, VEX_Kandw_kr_kr_kr, false),
            (_, true, true) => (codes::OR, VEX_Korw_kr_kr_kr, true),
            (_, true, false) => (codes::AND_NOT, VEX_Kandnw_kr_kr_kr, false),
            (_, false, true) => return self.mask_logic(op, b, a),
        };
        let regs = self.zip(&a.regs, &b.regs, |this, a, b| match this.vectors {
            Avx2 => this.binary(avx2, a, b),
            Avx512 => this.define(Kind::Mask, avx512, &[this.read(a), this.read(b)]),
        });
        Mask { regs, is_negated }
    }

    pub(super) fn compare_integers(&mut self, op: IntOp, a: &[Reg], b: &[Reg]) -> Mask {
        use IntOp::*;
        if self.vectors == Avx512 {
            let code = match op {
                LtU | LeU => EVEX_Vpcmpud_kr_k1_zmm_zmmm512b32_imm8,
                _ => EVEX_Vpcmpd_kr_k1_zmm_zmmm512b32_imm8,
            };
            let predicate = Arg::byte(match op {
                Eq => 0,
                LtU | LtS => 1,
                LeU | LeS => 2,
                _ => 4,
            });
            return Mask::new(self.zip(a, b, |this, a, b| {
                this.define(Kind::Mask, code, &[this.read(a), Arg::Any(b), predicate])
            }));
        }
        // AVX2 has only "equal" and "greater, signed".
        let regs = self.zip(a, b, |this, a, b| {
            let (code, a, b) = match op {
                LtS => (VEX_Vpcmpgtd_ymm_ymm_ymmm256, b, a),
                LeS => (VEX_Vpcmpgtd_ymm_ymm_ymmm256, a, b),
                LtU => (
                    VEX_Vpcmpeqd_ymm_ymm_ymmm256,
                    this.binary(codes::MAX_U, a, b),
                    a,
                ),
                LeU => (
                    VEX_Vpcmpeqd_ymm_ymm_ymmm256,
                    this.binary(codes::MIN_U, a, b),
                    a,
                ),
                _ => (VEX_Vpcmpeqd_ymm_ymm_ymmm256, a, b),
            };
            this.define(Kind::Vector, code, &[this.read(a), Arg::Any(b)])
        });
        Mask::new(regs).negated_if(matches!(op, Ne | LeS | LtU))
    }

    /// Good only for a [`blend`](Self::blend), which with AVX2 looks only at the top bit.
    pub(super) fn has_bit(&mut self, values: &[Reg], bit: u32) -> Mask {
        Mask::new(self.map(values, |this, value| match this.vectors {
            Avx2 => this.shift_by(codes::SHL, value, 31 - bit),
            Avx512 => {
                let operands = [this.read(value), Arg::Any(this.splat(1 << bit))];
                this.define(Kind::Mask, EVEX_Vptestmd_kr_k1_zmm_zmmm512b32, &operands)
            }
        }))
    }

    pub(super) fn blend(&mut self, mask: &Mask, if_true: &[Reg], if_false: &[Reg]) -> Regs {
        let (if_set, if_clear) = if mask.is_negated {
            (if_false, if_true)
        } else {
            (if_true, if_false)
        };
        let [none, all] = [0, self.whole_strip()].map(|lanes| self.constant_mask(lanes));
        self.by_strip(
            [&mask.regs, if_clear, if_set],
            |this, [mask, if_clear, if_set]| {
                let choices = [this.read(if_clear), Arg::Any(if_set)];
                match this.vectors {
                    _ if mask == none => if_clear,
                    _ if mask == all => if_set,
                    Avx2 => {
                        let operands = [choices[0], choices[1], this.read(mask)];
                        this.define(Kind::Vector, VEX_Vblendvps_ymm_ymm_ymmm256_ymm, &operands)
                    }
                    Avx512 => {
                        let code = EVEX_Vpblendmd_zmm_k1z_zmm_zmmm512b32;
                        let blended = this.define(Kind::Vector, code, &choices);
                        this.masked(mask, false);
                        blended
                    }
                }
            },
        )
    }

    /// Zero where the condition fails.
    pub(super) fn only_where(&mut self, mask: &Mask, values: &[Reg]) -> Regs {
        match (self.vectors, mask.is_negated) {
            (Avx2, false) => self.zip(&mask.regs, values, |this, mask, value| {
                this.binary(codes::AND, mask, value)
            }),
            (Avx2, true) => self.zip(&mask.regs, values, |this, mask, value| {
                this.binary(codes::AND_NOT, mask, value)
            }),
            (Avx512, false) => self.zip(&mask.regs, values, |this, mask, value| {
                let kept = this.define(Kind::Vector, Kind::Vector.load(Avx512), &[Arg::Any(value)]);
                this.masked(mask, true);
                kept
            }),
            (Avx512, true) => {
                let zeros = Regs::from_elem(self.splat(0), values.len());
                self.blend(mask, values, &zeros)
            }
        }
    }

    pub(super) fn select(&mut self, [condition, if_true, if_false]: [Value; 3]) -> Regs {
        let mask = self.mask(condition);
        let (a, b) = (self.lanes(if_true), self.lanes(if_false));
        match [if_true, if_false].map(|choice| self.block.constant(choice)) {
            [_, Some(0)] => self.only_where(&mask, &a),
            [Some(0), _] => self.only_where(&mask.negated_if(true), &b),
            _ => self.blend(&mask, &a, &b),
        }
    }

    /// The pass's conditions as the low bits of a general-purpose register.
    pub(super) fn mask_bits(&mut self, mask: &Mask) -> Reg {
        use super::scalar::{OR, XOR};
        let code = codes::MASK_BITS.on(self.vectors);
        let mut bits = self.map(&mask.regs, |this, strip| {
            let bits = this.register(Kind::Qword, None);
            this.push(
                crate::x86::mir::Role::Pure,
                code,
                Arg::Def(bits, Kind::Dword),
                &[this.read(strip)],
            );
            bits
        });
        let mut width = self.vectors.lanes() as u8;
        while bits.len() > 1 {
            let join = |pair: &[Reg]| {
                let high = self.update(Kind::Qword, Shl_rm64_imm8, pair[1], &[Arg::byte(width)]);
                self.arithmetic(OR, Kind::Qword, high, pair[0])
            };
            bits = bits.chunks(2).map(join).collect();
            width *= 2;
        }
        if !mask.is_negated {
            return bits[0];
        }
        let ones = self.number(Kind::Qword, (u64::MAX >> (64 - width)) as i64);
        self.arithmetic(XOR, Kind::Qword, bits[0], ones)
    }

    fn as_mask(&mut self, qword: Reg, width: ir::Width) -> Reg {
        match width {
            ir::Width::B64 => qword,
            _ => self.define(Kind::Dword, Mov_r32_rm32, &[Arg::Use(qword, Kind::Dword)]),
        }
    }

    pub(super) fn pattern_lanes(&mut self, inst: &ir::Inst, pattern: Pattern, op: IntOp) -> Reg {
        let number = self.scalar(inst.args[0]);
        let number = self.broadcast(number, ir::Width::B32);
        let firsts = (0..self.block.wave_lanes as usize).step_by(self.vectors.lanes());
        let constants: Regs = firsts
            .map(|first| self.table(|lane| pattern.at(first + lane as usize)))
            .collect();
        let mask = self.compare_integers(op, &constants, &Regs::from_elem(number, constants.len()));
        let bits = self.mask_bits(&mask);
        self.as_mask(bits, inst.ty.width)
    }

    pub(super) fn ballot(&mut self, value: Value) {
        let mask = self.mask(self.block[value].args[0]);
        let mut bits = self.mask_bits(&mask);
        let Some(&collected) = self.kept.get(&value) else {
            if let Some(earlier) = self.scalars[value.index()] {
                let place = Arg::byte(self.pass.first_lane as u8);
                bits = self.update(Kind::Qword, Shl_rm64_imm8, bits, &[place]);
                bits = self.arithmetic(super::scalar::OR, Kind::Qword, bits, earlier);
            }
            self.scalars[value.index()] = Some(self.as_mask(bits, self.block[value].ty.width));
            return;
        };
        let placed = self.define(
            Kind::Qword,
            VEX_Shlx_r64_rm64_r64,
            &[Arg::Any(bits), Arg::Fixed(FIRST_LANE)],
        );
        let earlier = self.load(Kind::Qword, collected);
        let so_far = self.arithmetic(super::scalar::OR, Kind::Qword, placed, earlier);
        self.program.steps.push(Step::Store(so_far, collected));
    }
}
