//! Stubs that move data lane by lane, at offsets from `rax` that have been checked.
//!
//! Scalar loads are as fast as the gather instructions on most processors, and far faster on some.
//! AVX2 has no scatter. Where few lanes are active, a loop over just those is faster still.

use super::{Writer, byte};
use crate::Vectors::{Avx2, Avx512};
use crate::x86::assemble::Operand;
use crate::x86::codes::{self, HIGH_PAIRS, LOW_PAIRS};
use crate::x86::frame::{Frame, ROW};
use crate::x86::mir::{Condition, FRAME, Kind, Label};
use iced_x86::{Code::*, OpKind, Register, Register::*};
use std::mem::offset_of;

/// Where [`Writer::transpose`] leaves what began in the first four vector registers.
const TRANSPOSED: [u8; 4] = [3, 4, 1, 0];

/// The lanes that are left to do, and the number of the lane at which the stub stands.
const LANES_LEFT: Register = RDI;
const LANE: Register = RSI;

fn element(offset: Register, displacement: usize) -> Operand {
    Operand::Memory {
        base: RAX,
        index: offset,
        scale: 1,
        displacement: displacement as i64,
    }
}

/// A place in one of the frame's rows, counted from the current lane.
fn in_row(displacement: usize) -> Operand {
    Operand::Memory {
        base: FRAME,
        index: LANE,
        scale: 4,
        displacement: displacement as i64,
    }
}

fn number(value: usize) -> Operand {
    Operand::Immediate(OpKind::Immediate32to64, value as i64)
}

impl Writer {
    fn vector(&self, number: u8) -> Operand {
        Kind::Vector.register(self.vectors, number).into()
    }

    fn load_vector(&mut self, number: u8, place: Operand) {
        self.add(
            Kind::Vector.load(self.vectors),
            &[self.vector(number), place],
        );
    }

    fn store_vector(&mut self, number: u8, place: Operand) {
        self.add(
            Kind::Vector.store(self.vectors),
            &[place, self.vector(number)],
        );
    }

    fn stub(&mut self, registers: &[Register], body: impl FnOnce(&mut Self)) -> Label {
        let label = self.label();
        for &register in registers {
            self.add(Push_r64, &[register.into()]);
        }
        body(self);
        for &register in registers.iter().rev() {
            self.add(Pop_r64, &[register.into()]);
        }
        self.add(Retnq, &[]);
        label
    }

    /// Lets `body` use so many of the first vector registers.
    fn with_vectors(&mut self, count: u8, body: impl FnOnce(&mut Self)) {
        let saved = if self.vectors == Avx512 { 3 } else { 2 }..count;
        let place = |number| {
            Operand::at(
                FRAME,
                offset_of!(Frame, saved_vectors) + 64 * usize::from(number),
            )
        };
        (saved.clone()).for_each(|number| self.store_vector(number, place(number)));
        body(self);
        saved.for_each(|number| self.load_vector(number, place(number)));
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
        let halves = [
            (4, 1, LOW_PAIRS),
            (4, 1, HIGH_PAIRS),
            (0, 2, LOW_PAIRS),
            (0, 2, HIGH_PAIRS),
        ];
        for (result, (a, b, half)) in TRANSPOSED.into_iter().zip(halves) {
            let operands = [
                self.vector(result),
                self.vector(a),
                self.vector(b),
                byte(half.into()),
            ];
            self.add(codes::SHUFFLE_TWO.on(self.vectors), &operands);
        }
    }

    pub(super) fn gather(&mut self) -> Label {
        self.stub(&[RCX, RDX], |this| {
            this.with_vectors(this.vectors_of_gather(), Self::gather_strip)
        })
    }

    fn vectors_of_gather(&self) -> u8 {
        2 + self.vectors.lanes() as u8 / 8
    }

    /// Moving offsets out in pairs beats storing them and loading each.
    fn gather_strip(&mut self) {
        self.load_vector(2, self.vector(0));
        for pair in 0..self.vectors.lanes() / 2 {
            match (pair % 2, self.vectors) {
                (1, _) => self.add(
                    VEX_Vpextrq_rm64_xmm_imm8,
                    &[RCX.into(), XMM2.into(), byte(1)],
                ),
                (_, Avx2) if pair > 0 => self.add(
                    VEX_Vextracti128_xmmm128_ymm_imm8,
                    &[XMM2.into(), YMM2.into(), byte(1)],
                ),
                (_, Avx512) if pair > 0 => self.add(
                    EVEX_Valignq_zmm_k1z_zmm_zmmm512b64_imm8,
                    &[ZMM2.into(), ZMM2.into(), ZMM2.into(), byte(2)],
                ),
                _ => {}
            }
            if pair % 2 == 0 {
                self.add(VEX_Vmovq_rm64_xmm, &[RCX.into(), XMM2.into()]);
            }
            self.add(Mov_r32_rm32, &[EDX.into(), ECX.into()]);
            self.add(Shr_rm64_imm8, &[RCX.into(), byte(32)]);
            self.gather_lane(2 * pair, RDX);
            self.gather_lane(2 * pair + 1, RCX);
        }
        if self.vectors == Avx512 {
            let join = EVEX_Vinserti64x4_zmm_k1z_zmm_ymmm256_imm8;
            self.add(join, &[ZMM0.into(), ZMM0.into(), YMM3.into(), byte(1)]);
        }
    }

    fn gather_lane(&mut self, lane: usize, offset: Register) {
        let gathered = Operand::from(if lane < 8 { YMM0 } else { YMM3 });
        if lane.is_multiple_of(8) {
            return self.add(VEX_Vpbroadcastd_ymm_xmmm32, &[gathered, element(offset, 0)]);
        }
        self.add(
            VEX_Vpbroadcastd_ymm_xmmm32,
            &[YMM1.into(), element(offset, 0)],
        );
        let operands = [gathered, gathered, YMM1.into(), byte(1 << (lane % 8))];
        self.add(VEX_Vpblendd_ymm_ymm_ymmm256_imm8, &operands);
    }

    /// Gets the offset of a lane, counted from the current one, into `rdx`.
    fn offset_of_lane(&mut self, lane: usize) {
        self.add(Mov_r32_rm32, &[EDX.into(), in_row(Frame::LOW + 4 * lane)]);
    }

    /// Runs `body` for each of the lanes that are left, with its offset in `rdx`.
    fn for_each_lane(&mut self, body: impl FnOnce(&mut Self)) {
        let done = self.later_label();
        self.add(Test_rm64_r64, &[LANES_LEFT.into(); 2]);
        self.jump_if(Condition::Equal, done);
        let top = self.label();
        self.add(Tzcnt_r64_rm64, &[LANE.into(), LANES_LEFT.into()]);
        self.offset_of_lane(0);
        body(self);
        self.add(VEX_Blsr_r64_rm64, &[LANES_LEFT.into(); 2]);
        self.jump_if(Condition::NotEqual, top);
        self.place(done);
    }

    /// Runs `body` for each strip that has a lane left, after which none is left.
    fn for_each_strip(&mut self, body: impl FnOnce(&mut Self)) {
        let (lanes, next) = (self.vectors.lanes(), self.later_label());
        self.add(Xor_r64_rm64, &[LANE.into(); 2]);
        let top = self.label();
        self.add(
            Test_rm64_imm32,
            &[LANES_LEFT.into(), number((1 << lanes) - 1)],
        );
        self.jump_if(Condition::Equal, next);
        body(self);
        self.place(next);
        self.add(Add_rm64_imm32, &[LANE.into(), number(lanes)]);
        self.add(Shr_rm64_imm8, &[LANES_LEFT.into(), byte(lanes)]);
        self.jump_if(Condition::NotEqual, top);
    }

    fn stub_for_mask(&mut self, body: impl FnOnce(&mut Self)) -> Label {
        self.stub(&[RCX, RDX, LANE, LANES_LEFT], |this| {
            this.add(
                Mov_r64_rm64,
                &[LANES_LEFT.into(), Operand::at(FRAME, Frame::MASK)],
            );
            body(this);
        })
    }

    pub(super) fn load(&mut self, dwords: usize) -> Label {
        self.stub_for_mask(|this| {
            // A strip costs about as much as a loop does for half of its lanes.
            let sparse = this.later_label();
            this.add(Popcnt_r64_rm64, &[RDX.into(), LANES_LEFT.into()]);
            this.add(Cmp_rm64_imm32, &[RDX.into(), number(this.vectors.lanes())]);
            this.jump_if(Condition::Below, sparse);
            match dwords {
                1 => this.with_vectors(this.vectors_of_gather(), |this| {
                    this.for_each_strip(|this| {
                        this.load_vector(0, in_row(Frame::LOW));
                        this.gather_strip();
                        this.store_vector(0, in_row(Frame::LOADED));
                    })
                }),
                _ => this.with_vectors(5, |this| {
                    this.for_each_strip(|this| this.load_records(dwords))
                }),
            }
            this.place(sparse);
            this.for_each_lane(|this| {
                for dword in 0..dwords {
                    this.add(Mov_r32_rm32, &[ECX.into(), element(RDX, 4 * dword)]);
                    this.add(
                        Mov_rm32_r32,
                        &[in_row(Frame::LOADED + dword * ROW), ECX.into()],
                    );
                }
            });
        })
    }

    fn load_records(&mut self, dwords: usize) {
        for lane in 0..self.vectors.lanes() {
            let (records, record) = (self.vector(lane as u8 % 4), element(RDX, 0));
            self.offset_of_lane(lane);
            match lane / 4 {
                0 => self.add(codes::BROADCAST_RECORD.on(self.vectors), &[records, record]),
                part => {
                    let operands = [records, records, record, byte(part)];
                    self.add(codes::INSERT_RECORD.on(self.vectors), &operands)
                }
            }
        }
        self.transpose();
        for (dword, number) in TRANSPOSED.into_iter().take(dwords).enumerate() {
            self.store_vector(number, in_row(Frame::LOADED + dword * ROW));
        }
    }

    pub(super) fn store(&mut self, bytes: usize) -> Label {
        self.stub_for_mask(|this| {
            // Strips that have all their lanes need no loop, as long as they come first.
            let (lanes, partial) = (this.vectors.lanes(), this.later_label());
            this.add(Lea_r64_m, &[RDX.into(), Operand::at(LANES_LEFT, 1)]);
            this.add(Test_rm64_r64, &[RDX.into(), LANES_LEFT.into()]);
            this.jump_if(Condition::NotEqual, partial);
            this.add(Popcnt_r64_rm64, &[RDX.into(), LANES_LEFT.into()]);
            this.add(Test_rm64_imm32, &[RDX.into(), number(lanes - 1)]);
            this.jump_if(Condition::NotEqual, partial);
            match bytes {
                ..=4 => this.for_each_strip(|this| {
                    for lane in 0..lanes {
                        this.offset_of_lane(lane);
                        this.store_element(bytes, lane);
                    }
                }),
                _ => this.with_vectors(5, |this| {
                    this.for_each_strip(|this| this.store_records(bytes))
                }),
            }
            this.place(partial);
            this.for_each_lane(|this| this.store_element(bytes, 0));
        })
    }

    pub(super) fn add_to_memory(&mut self) -> Label {
        self.stub_for_mask(|this| {
            this.for_each_lane(|this| {
                this.add(Mov_r32_rm32, &[ECX.into(), element(RDX, 0)]);
                this.add(Mov_rm32_r32, &[in_row(Frame::LOADED), ECX.into()]);
                this.add(Add_r32_rm32, &[ECX.into(), in_row(Frame::DATA)]);
                this.add(Mov_rm32_r32, &[element(RDX, 0), ECX.into()]);
            })
        })
    }

    fn store_element(&mut self, bytes: usize, lane: usize) {
        let (store, data) = match bytes {
            1 => (Mov_rm8_r8, CL),
            2 => (Mov_rm16_r16, CX),
            _ => (Mov_rm32_r32, ECX),
        };
        for dword in 0..bytes.div_ceil(4) {
            self.add(
                Mov_r32_rm32,
                &[ECX.into(), in_row(Frame::DATA + dword * ROW + 4 * lane)],
            );
            self.add(store, &[element(RDX, 4 * dword), data.into()]);
        }
    }

    /// Records are first put together in the `LOADED` rows, which a store has no other use for.
    fn store_records(&mut self, bytes: usize) {
        for dword in 0..4 {
            self.load_vector(dword, in_row(Frame::DATA + usize::from(dword) * ROW));
        }
        self.transpose();
        let row =
            |row: usize, part: usize| Operand::at(FRAME, Frame::LOADED + row * ROW + 16 * part);
        for (place, number) in TRANSPOSED.into_iter().enumerate() {
            self.store_vector(number, row(place, 0));
        }
        for lane in 0..self.vectors.lanes() {
            let data = XMM0.into();
            self.offset_of_lane(lane);
            self.add(VEX_Vmovdqu_xmm_xmmm128, &[data, row(lane % 4, lane / 4)]);
            match bytes {
                16 => self.add(VEX_Vmovdqu_xmmm128_xmm, &[element(RDX, 0), data]),
                _ => self.add(VEX_Vmovq_xmmm64_xmm, &[element(RDX, 0), data]),
            }
            if bytes == 12 {
                self.add(VEX_Vpextrd_rm32_xmm_imm8, &[element(RDX, 8), data, byte(2)]);
            }
        }
    }
}
