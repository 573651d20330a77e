//! Stubs that move a strip lane by lane, at offsets from `rax` that have been checked.
//!
//! Scalar loads beat the gather instructions on most processors, and AVX2 has no scatter.

use super::{Writer, byte};
use crate::Vectors::{Avx2, Avx512};
use crate::x86::assemble::{Line, Operand};
use crate::x86::codes;
use crate::x86::frame::{Frame, ROW};
use crate::x86::mir::{Condition, FRAME, Kind, Label, Target};
use iced_x86::{Code::*, OpKind, Register, Register::*};
use std::mem::offset_of;

/// Where [`Writer::transpose`] leaves what began in the first four vector registers.
const TRANSPOSED: [u8; 4] = [3, 4, 1, 0];

/// The lane's address, once its offset is in `rdx`.
fn element(displacement: usize) -> Operand {
    element_at(RDX, displacement)
}

fn element_at(offset: Register, displacement: usize) -> Operand {
    Operand::Memory {
        base: RAX,
        index: offset,
        scale: 1,
        displacement: displacement as i64,
    }
}

impl Writer {
    fn vector(&self, number: u8) -> Operand {
        Kind::Vector.register(self.vectors, number).into()
    }

    fn load_vector(&mut self, number: u8, offset: usize) {
        self.add(
            Kind::Vector.load(self.vectors),
            &[self.vector(number), Operand::at(FRAME, offset)],
        );
    }

    fn store_vector(&mut self, number: u8, offset: usize) {
        self.add(
            Kind::Vector.store(self.vectors),
            &[Operand::at(FRAME, offset), self.vector(number)],
        );
    }

    fn offset_of_lane(&mut self, lane: usize) {
        self.add(
            Mov_r32_rm32,
            &[EDX.into(), Operand::at(FRAME, Frame::LOW + 4 * lane)],
        );
    }

    /// A stub that may use `rdx`, and so many of the first vector registers.
    fn stub(&mut self, vector_registers: u8, body: impl FnOnce(&mut Self)) -> Label {
        let label = self.label();
        let saved = (if self.vectors == Avx512 { 3 } else { 2 }..vector_registers).map(|number| {
            (
                number,
                offset_of!(Frame, saved_vectors) + 64 * usize::from(number),
            )
        });
        self.add(Push_r64, &[RDX.into()]);
        saved
            .clone()
            .for_each(|(number, offset)| self.store_vector(number, offset));
        body(self);
        saved.for_each(|(number, offset)| self.load_vector(number, offset));
        self.add(Pop_r64, &[RDX.into()]);
        self.add(Retnq, &[]);
        label
    }

    /// Transposes four by four dwords within each 128 bits.
    fn transpose(&mut self) {
        for (code, registers) in [
            (codes::UNPACK_LOW, [4, 0, 1]),
            (codes::UNPACK_HIGH, [0, 0, 1]),
            (codes::UNPACK_LOW, [1, 2, 3]),
            (codes::UNPACK_HIGH, [2, 2, 3]),
        ] {
            self.add(
                code.on(self.vectors),
                &registers.map(|number| self.vector(number)),
            );
        }
        let halves = [(4, 1, 0x44), (4, 1, 0xee), (0, 2, 0x44), (0, 2, 0xee)];
        for (result, (a, b, half)) in TRANSPOSED.into_iter().zip(halves) {
            self.add(
                codes::SHUFFLE_TWO.on(self.vectors),
                &[
                    self.vector(result),
                    self.vector(a),
                    self.vector(b),
                    byte(half),
                ],
            );
        }
    }

    /// Moving offsets out in pairs beats storing them and loading each.
    pub(super) fn gather(&mut self) -> Label {
        let halves = self.vectors.lanes() / 8;
        self.stub(2 + halves as u8, |this| {
            this.add(Push_r64, &[RCX.into()]);
            let load = Kind::Vector.load(this.vectors);
            this.add(load, &[this.vector(2), this.vector(0)]);
            for pair in 0..4 * halves {
                match (pair % 2, this.vectors) {
                    (1, _) => this.add(
                        VEX_Vpextrq_rm64_xmm_imm8,
                        &[RCX.into(), XMM2.into(), byte(1)],
                    ),
                    (_, Avx2) if pair > 0 => this.add(
                        VEX_Vextracti128_xmmm128_ymm_imm8,
                        &[XMM2.into(), YMM2.into(), byte(1)],
                    ),
                    (_, Avx512) if pair > 0 => this.add(
                        EVEX_Valignq_zmm_k1z_zmm_zmmm512b64_imm8,
                        &[ZMM2.into(), ZMM2.into(), ZMM2.into(), byte(2)],
                    ),
                    _ => {}
                }
                if pair % 2 == 0 {
                    this.add(VEX_Vmovq_rm64_xmm, &[RCX.into(), XMM2.into()]);
                }
                this.add(Mov_r32_rm32, &[EDX.into(), ECX.into()]);
                this.add(Shr_rm64_imm8, &[RCX.into(), byte(32)]);
                this.gather_lane(2 * pair, RDX);
                this.gather_lane(2 * pair + 1, RCX);
            }
            if this.vectors == Avx512 {
                let join = EVEX_Vinserti64x4_zmm_k1z_zmm_ymmm256_imm8;
                this.add(join, &[ZMM0.into(), ZMM0.into(), YMM3.into(), byte(1)]);
            }
            this.add(Pop_r64, &[RCX.into()]);
        })
    }

    fn gather_lane(&mut self, lane: usize, offset: Register) {
        let element = element_at(offset, 0);
        let gathered = Operand::from(if lane < 8 { YMM0 } else { YMM3 });
        if lane.is_multiple_of(8) {
            return self.add(VEX_Vpbroadcastd_ymm_xmmm32, &[gathered, element]);
        }
        self.add(VEX_Vpbroadcastd_ymm_xmmm32, &[YMM1.into(), element]);
        let blend = VEX_Vpblendd_ymm_ymm_ymmm256_imm8;
        self.add(
            blend,
            &[gathered, gathered, YMM1.into(), byte(1 << (lane % 8))],
        );
    }

    pub(super) fn load_records(&mut self, strips: usize) -> Label {
        let insert = match self.vectors {
            Avx2 => VEX_Vinserti128_ymm_ymm_xmmm128_imm8,
            Avx512 => EVEX_Vinserti32x4_zmm_k1z_zmm_xmmm128_imm8,
        };
        self.stub(5, |this| {
            let lanes = this.vectors.lanes();
            for strip in 0..strips {
                for lane in 0..lanes {
                    let number = lane as u8 % 4;
                    this.offset_of_lane(strip * lanes + lane);
                    match lane / 4 {
                        0 => this.add(
                            VEX_Vmovdqu_xmm_xmmm128,
                            &[Kind::Xmm.register(this.vectors, number).into(), element(0)],
                        ),
                        part => this.add(
                            insert,
                            &[
                                this.vector(number),
                                this.vector(number),
                                element(0),
                                byte(part),
                            ],
                        ),
                    }
                }
                this.transpose();
                for (dword, number) in TRANSPOSED.into_iter().enumerate() {
                    this.store_vector(
                        number,
                        Frame::LOADED + dword * ROW + strip * this.vectors.bytes(),
                    );
                }
            }
        })
    }

    /// Records are first gathered in the `LOADED` rows, which a store has no other use for.
    /// Inactive lanes store into the `HIGH` row, which is cheaper than a branch around each.
    pub(super) fn scatter(&mut self, bytes: usize, is_masked: bool) -> Label {
        let mask = Operand::at(FRAME, Frame::MASK);
        let stores = self.stub(if bytes > 4 { 5 } else { 1 }, |this| {
            if is_masked {
                this.add(Push_r64, &[RCX.into()]);
                this.add(Push_r64, &[RSI.into()]);
                this.add(Mov_r64_rm64, &[RCX.into(), mask]);
                this.add(Lea_r64_m, &[RSI.into(), Operand::at(FRAME, Frame::HIGH)]);
                this.add(Sub_r64_rm64, &[RSI.into(), RAX.into()]);
            }
            if bytes > 4 {
                (0..4).for_each(|dword| {
                    this.load_vector(dword, Frame::DATA + usize::from(dword) * ROW)
                });
                this.transpose();
                for (row, number) in TRANSPOSED.into_iter().enumerate() {
                    this.store_vector(number, Frame::LOADED + row * ROW);
                }
            }
            for lane in 0..this.vectors.lanes() {
                let (load, source) = match bytes {
                    ..=4 => (VEX_Vmovd_xmm_rm32, Frame::DATA + 4 * lane),
                    _ => (
                        VEX_Vmovdqu_xmm_xmmm128,
                        Frame::LOADED + lane % 4 * ROW + lane / 4 * 16,
                    ),
                };
                let data = XMM0.into();
                this.offset_of_lane(lane);
                if is_masked {
                    this.add(Shr_rm64_imm8, &[RCX.into(), byte(1)]);
                    this.add(Cmovae_r64_rm64, &[RDX.into(), RSI.into()]);
                }
                this.add(load, &[data, Operand::at(FRAME, source)]);
                match bytes {
                    1 => this.add(VEX_Vpextrb_r32m8_xmm_imm8, &[element(0), data, byte(0)]),
                    2 => this.add(VEX_Vpextrw_r32m16_xmm_imm8, &[element(0), data, byte(0)]),
                    4 => this.add(VEX_Vmovd_rm32_xmm, &[element(0), data]),
                    16 => this.add(VEX_Vmovdqu_xmmm128_xmm, &[element(0), data]),
                    _ => this.add(VEX_Vmovq_xmmm64_xmm, &[element(0), data]),
                }
                if bytes == 12 {
                    this.add(VEX_Vpextrd_rm32_xmm_imm8, &[element(8), data, byte(2)]);
                }
            }
            if is_masked {
                this.add(Mov_rm64_r64, &[mask, RCX.into()]);
                this.add(Pop_r64, &[RSI.into()]);
                this.add(Pop_r64, &[RCX.into()]);
            }
        });
        if !is_masked {
            return stores;
        }
        // Often one lane stores for its whole group.
        let (label, lanes) = (self.label(), self.vectors.lanes());
        let strip = Operand::Immediate(OpKind::Immediate32to64, (1 << lanes) - 1);
        self.add(Test_rm64_imm32, &[mask, strip]);
        (self.lines).push(Line::Jump(Some(Condition::NotEqual), Target::Label(stores)));
        self.add(Shr_rm64_imm8, &[mask, byte(lanes)]);
        self.add(Retnq, &[]);
        label
    }
}
