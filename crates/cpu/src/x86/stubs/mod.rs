//! The code that all of an image's blocks share.

mod scattered;

use super::arena::Arena;
use super::assemble::{Line, Operand, assemble};
use super::frame::{Frame, Leave};
use super::jumps::{Jump, Jumps};
use super::mir::{Condition, FIRST_LANE, FIRST_MASK_BYTE, FRAME, Kind, Label, Target, WAVE};
use super::{Error, profile, routines};
use crate::Vectors;
use crate::wave::Wave;
use iced_x86::{Code, Code::*, OpKind, Register, Register::*};
use std::mem::offset_of;
use wavesmith_ir::scalar_slot;

const CALLEE_SAVED: [Register; 6] = [RBX, RBP, R12, R13, R14, R15];
const CALLER_SAVED: [Register; 8] = [RCX, RDX, RSI, RDI, R8, R9, R10, R11];

const STORE_SIZES: [u8; 6] = [1, 2, 4, 8, 12, 16];

/// Requests save vector registers in steps of this many.
const SAVE_STEP: u32 = 8;

pub(super) struct Stubs {
    /// `fn(&mut Wave, &mut Frame) -> Leave`, which goes to the wave's link.
    pub enter: u64,
    /// Returns from `enter` with `eax`.
    pub leave: u64,
    /// These two take a link in `rax`, and leave.
    pub untranslated: u64,
    pub out_of_fuel: u64,
    /// Goes to the wave's `pc`. It takes a [key](Jumps::key) in `rax`, without its MODE.
    pub jump: u64,
    /// Replaces each offset in the first vector register by the dword that far from `rax`.
    pub gather: u64,
    /// Like a [`store`](Self::store) of dwords, but adds them, and puts the old ones in `LOADED`.
    pub add: u64,
    /// For one, two and four dwords.
    loads: [u64; 3],
    /// In the order of [`STORE_SIZES`].
    stores: [u64; STORE_SIZES.len()],
    requests: Vec<u64>,
}

struct Writer {
    vectors: Vectors,
    lines: Vec<Line>,
    labels: u32,
}

impl Stubs {
    pub fn new(vectors: Vectors, arena: &mut Arena) -> Result<Self, Error> {
        let mut writer = Writer {
            vectors,
            lines: Vec::new(),
            labels: 0,
        };
        let (gather, add) = (writer.gather(), writer.add_to_memory());
        let loads = [1, 2, 4].map(|dwords| writer.load(dwords));
        let stores = STORE_SIZES.map(|bytes| writer.store(bytes.into()));
        let enter = writer.enter();
        let leave = writer.leave();
        let untranslated = writer.leave_with_link(Leave::Untranslated, leave);
        let out_of_fuel = writer.leave_with_link(Leave::OutOfFuel, leave);
        let jump = writer.jump(leave, out_of_fuel);
        let fault = writer.fault(leave);
        let steps = 1..=u32::from(vectors.registers()) / SAVE_STEP;
        let requests: Vec<_> = steps
            .map(|step| writer.request(step * SAVE_STEP, fault))
            .collect();
        let code = assemble(&writer.lines, arena.next_code());
        profile::record_stubs(arena.add_code(&code.bytes)?, code.bytes.len() as u64);
        Ok(Self {
            enter: code.address_of(enter),
            leave: code.address_of(leave),
            untranslated: code.address_of(untranslated),
            out_of_fuel: code.address_of(out_of_fuel),
            jump: code.address_of(jump),
            gather: code.address_of(gather),
            add: code.address_of(add),
            loads: loads.map(|label| code.address_of(label)),
            stores: stores.map(|label| code.address_of(label)),
            requests: requests
                .into_iter()
                .map(|label| code.address_of(label))
                .collect(),
        })
    }

    /// For each lane of the frame's `MASK`, fills its `LOADED` rows with the dwords at `rax` plus
    /// the lane's offset in `LOW`. It may also read at the offsets of other lanes of those strips.
    pub fn load(&self, dwords: usize) -> u64 {
        self.loads[dwords.next_power_of_two().ilog2() as usize]
    }

    /// Stores those lanes of the frame's `DATA` rows at such places.
    pub fn store(&self, bytes: u8) -> u64 {
        self.stores[STORE_SIZES.partition_point(|&size| size < bytes)]
    }

    /// Serves the request at `rax`, and keeps the vector registers below `in_use`.
    pub fn request(&self, in_use: u32) -> u64 {
        self.requests[(in_use.saturating_sub(1) / SAVE_STEP) as usize]
    }
}

fn byte(value: usize) -> Operand {
    Operand::Immediate(OpKind::Immediate8, value as i64)
}

impl Writer {
    fn add(&mut self, code: Code, operands: &[Operand]) {
        self.lines.push(Line::new(code, operands));
    }

    fn label(&mut self) -> Label {
        let label = self.later_label();
        self.place(label);
        label
    }

    fn later_label(&mut self) -> Label {
        self.labels += 1;
        Label(self.labels)
    }

    fn place(&mut self, label: Label) {
        self.lines.push(Line::Label(label));
    }

    fn jump_if(&mut self, condition: Condition, label: Label) {
        (self.lines).push(Line::Jump(Some(condition), Target::Label(label)));
    }

    fn grow_stack(&mut self, bytes: i64) {
        let bytes = Operand::Immediate(OpKind::Immediate8to64, bytes);
        self.add(Sub_rm64_imm8, &[RSP.into(), bytes]);
    }

    fn leave_as(&mut self, reason: Leave, leave: Label) {
        let reason = Operand::Immediate(OpKind::Immediate32, reason as i64);
        self.add(Mov_r32_imm32, &[EAX.into(), reason]);
        self.lines
            .push(Line::Jump(Option::None, Target::Label(leave)));
    }

    /// Blocks run with the stack eight bytes off alignment, so that a request's stub has it right.
    fn enter(&mut self) -> Label {
        let label = self.label();
        for register in CALLEE_SAVED {
            self.add(Push_r64, &[register.into()]);
        }
        self.add(Mov_r64_rm64, &[WAVE.into(), RDI.into()]);
        self.add(Mov_r64_rm64, &[FRAME.into(), RSI.into()]);
        for register in [FIRST_LANE, FIRST_MASK_BYTE] {
            self.add(Xor_r64_rm64, &[register.into(), register.into()]);
        }
        self.add(
            Mov_r64_rm64,
            &[RAX.into(), Operand::at(WAVE, offset_of!(Wave, link))],
        );
        self.add(Jmp_rm64, &[Operand::at(RAX, 0)]);
        label
    }

    fn leave(&mut self) -> Label {
        let label = self.label();
        self.add(
            Mov_rm64_r64,
            &[Operand::at(FRAME, offset_of!(Frame, wave)), WAVE.into()],
        );
        self.add(VEX_Vzeroupper, &[]);
        for register in CALLEE_SAVED.into_iter().rev() {
            self.add(Pop_r64, &[register.into()]);
        }
        self.add(Retnq, &[]);
        label
    }

    fn leave_with_link(&mut self, reason: Leave, leave: Label) -> Label {
        let label = self.label();
        self.add(
            Mov_rm64_r64,
            &[Operand::at(WAVE, offset_of!(Wave, link)), RAX.into()],
        );
        self.leave_as(reason, leave);
        label
    }

    /// A block has ended, so the stub may use any register.
    fn jump(&mut self, leave: Label, out_of_fuel: Label) -> Label {
        let missed = self.label();
        let key = Operand::at(FRAME, Frame::JUMPS + Jumps::MISSED);
        self.add(Mov_rm64_r64, &[key, RAX.into()]);
        self.leave_as(Leave::Indirect, leave);

        let label = self.label();
        let mode = offset_of!(Wave, scalars) + 4 * usize::from(scalar_slot::MODE);
        self.add(Mov_r32_rm32, &[EDX.into(), Operand::at(WAVE, mode)]);
        self.add(Or_r64_rm64, &[RAX.into(), RDX.into()]);
        let pc = Operand::at(WAVE, offset_of!(Wave, pc));
        self.add(Mov_r64_rm64, &[RCX.into(), pc]);
        self.add(Mov_r32_rm32, &[EDX.into(), ECX.into()]);
        let low_bits = Operand::Immediate(OpKind::Immediate32, 4 * (Jumps::PLACES as i64 - 1));
        self.add(And_rm32_imm32, &[EDX.into(), low_bits]);
        let field = |offset: usize| Operand::Memory {
            base: FRAME,
            index: RDX,
            scale: size_of::<Jump>() as u32 / 4,
            displacement: (Frame::JUMPS + Jumps::TABLE + offset) as i64,
        };
        for (wanted, offset) in [(RCX, offset_of!(Jump, pc)), (RAX, offset_of!(Jump, key))] {
            self.add(Cmp_r64_rm64, &[wanted.into(), field(offset)]);
            self.jump_if(Condition::NotEqual, missed);
        }
        self.add(Mov_r64_rm64, &[RAX.into(), field(offset_of!(Jump, link))]);
        self.add(Dec_rm32, &[Operand::at(WAVE, offset_of!(Wave, fuel))]);
        self.jump_if(Condition::Less, out_of_fuel);
        self.add(Jmp_rm64, &[Operand::at(RAX, 0)]);
        label
    }

    /// Drops what a request has on the stack, its return address included.
    fn fault(&mut self, leave: Label) -> Label {
        let label = self.label();
        self.grow_stack(-8 * (CALLER_SAVED.len() as i64 + 1));
        self.leave_as(Leave::Fault, leave);
        label
    }

    fn request(&mut self, vector_registers: u32, fault: Label) -> Label {
        let (label, vectors) = (self.label(), self.vectors);
        let vector = |number| {
            (
                Kind::Vector,
                number,
                offset_of!(Frame, saved_vectors) + 64 * usize::from(number),
            )
        };
        let mask = |number| {
            (
                Kind::Mask,
                number,
                offset_of!(Frame, saved_masks) + 2 * usize::from(number),
            )
        };
        let masks = if vectors == Vectors::Avx512 { 8 } else { 0 };
        let saved = (2..vector_registers as u8)
            .map(vector)
            .chain((1..masks).map(mask));
        for register in CALLER_SAVED {
            self.add(Push_r64, &[register.into()]);
        }
        for (kind, number, offset) in saved.clone() {
            self.add(
                kind.store(vectors),
                &[
                    Operand::at(FRAME, offset),
                    kind.register(vectors, number).into(),
                ],
            );
        }
        self.add(VEX_Vzeroupper, &[]);
        for (argument, value) in [(RDI, WAVE), (RSI, FRAME), (RDX, RAX), (RCX, FIRST_LANE)] {
            self.add(Mov_r64_rm64, &[argument.into(), value.into()]);
        }
        let routine = Operand::Immediate(OpKind::Immediate64, routines::serve as *const () as i64);
        self.add(Mov_r64_imm64, &[RAX.into(), routine]);
        self.add(Call_rm64, &[RAX.into()]);
        self.add(Test_rm8_r8, &[AL.into(), AL.into()]);
        self.jump_if(Condition::NotEqual, fault);
        for (kind, number, offset) in saved {
            self.add(
                kind.load(vectors),
                &[
                    kind.register(vectors, number).into(),
                    Operand::at(FRAME, offset),
                ],
            );
        }
        for register in CALLER_SAVED.into_iter().rev() {
            self.add(Pop_r64, &[register.into()]);
        }
        self.add(Retnq, &[]);
        label
    }
}
