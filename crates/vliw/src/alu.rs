//! One ALU instruction, and its 64 bits.

use crate::alu_ops::Layout;
use crate::{AluOp, REGISTERS, bits};

/// The codes of the sources that are no registers.
pub mod code {
    /// Two windows of 32 constants each, which a clause locks in the cache.
    pub const CACHE: u16 = 128;
    pub const QUEUE_A: u16 = 219;
    pub const QUEUE_B: u16 = 220;
    pub const QUEUE_A_POP: u16 = 221;
    pub const QUEUE_B_POP: u16 = 222;
    pub const TIME_HIGH: u16 = 227;
    pub const TIME_LOW: u16 = 228;
    pub const MASK_HIGH: u16 = 229;
    pub const MASK_LOW: u16 = 230;
    pub const WAVE_IN_GROUP: u16 = 235;
    pub const LITERAL: u16 = 253;
    /// The previous bundle's results: of the vector slots, and of the transcendental one.
    pub const PV: u16 = 254;
    pub const PS: u16 = 255;
    pub const COUNT: u16 = 512;

    /// The numbers that need no literal, each with its bits.
    pub const INLINE: [(u16, u32); 9] = [
        (248, 0),
        (249, 0x3f80_0000),
        (250, 1),
        (251, u32::MAX),
        (252, 0x3f00_0000),
        // The halves of 1.0 and 0.5 as f64.
        (244, 0),
        (245, 0x3ff0_0000),
        (246, 0),
        (247, 0x3fe0_0000),
    ];

    pub const NAMES: [(u16, &str); 23] = [
        (QUEUE_A, "oqa"),
        (QUEUE_B, "oqb"),
        (QUEUE_A_POP, "oqa_pop"),
        (QUEUE_B_POP, "oqb_pop"),
        (223, "lds_direct_a"),
        (224, "lds_direct_b"),
        (TIME_HIGH, "time_hi"),
        (TIME_LOW, "time_lo"),
        (MASK_HIGH, "mask_hi"),
        (MASK_LOW, "mask_lo"),
        (231, "hw_wave_id"),
        (232, "simd_id"),
        (233, "se_id"),
        (234, "hw_threadgrp_id"),
        (WAVE_IN_GROUP, "wave_id_in_grp"),
        (236, "num_threadgrp_waves"),
        (237, "hw_alu_odd"),
        (238, "loop_idx"),
        (241, "new_prim_mask"),
        (242, "prim_mask_hi"),
        (243, "prim_mask_lo"),
        (PV, "pv"),
        (PS, "ps"),
    ];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    Register(u8),
    /// Four dwords of a constant buffer.
    Constant {
        buffer: u8,
        index: u16,
    },
    Literal(u32),
    /// A literal that is not known yet, under an id that the caller chose.
    Symbol(u32),
    /// Anything else, by its [`code`].
    Coded(u16),
}

impl Operand {
    /// An inline constant if there is one with these bits.
    pub fn number(bits: u32) -> Self {
        let inline = code::INLINE.iter().find(|(_, own)| *own == bits);
        inline.map_or(Self::Literal(bits), |&(code, _)| Self::Coded(code))
    }

    /// The bits of an inline constant or a literal.
    pub fn bits(self) -> Option<u32> {
        match self {
            Self::Literal(bits) => Some(bits),
            Self::Coded(code) => Some(code::INLINE.iter().find(|(own, _)| *own == code)?.1),
            _ => None,
        }
    }

    pub(crate) fn is_literal(self) -> bool {
        matches!(self, Self::Literal(_) | Self::Symbol(_))
    }

    pub(crate) fn is_previous(self) -> bool {
        matches!(self, Self::Coded(code::PV | code::PS))
    }

    /// Which LDS output queue it reads, and whether it pops it.
    pub fn queue(self) -> Option<(usize, bool)> {
        match self {
            Self::Coded(code @ code::QUEUE_A..=code::QUEUE_B_POP) => {
                let index = usize::from(code - code::QUEUE_A);
                Some((index % 2, index >= 2))
            }
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Source {
    pub operand: Operand,
    pub channel: u8,
    /// Whether the address register is added to its number.
    pub is_relative: bool,
    pub is_negated: bool,
    pub is_absolute: bool,
}

impl Source {
    pub fn new(operand: Operand, channel: u8) -> Self {
        Self {
            operand,
            channel,
            is_relative: false,
            is_negated: false,
            is_absolute: false,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Alu {
    pub op: AluOp,
    /// Only the first [`AluOp::sources`] count.
    pub all_sources: [Source; 3],
    pub register: u8,
    /// Of the destination. It chooses the slot, even if nothing is written.
    pub channel: u8,
    pub is_relative: bool,
    pub writes: bool,
    pub clamps: bool,
    /// An index into [`Alu::OMOD_NAMES`].
    pub omod: u8,
    /// Runs only where the predicate has this value.
    pub predicate: Option<bool>,
    pub updates_exec: bool,
    pub updates_predicate: bool,
    /// What a relative operand adds. Zero is the address register.
    pub index_mode: u8,
    /// The cycles in which the sources are read. `None` leaves them to the assembler.
    pub swizzle: Option<u8>,
    /// In dwords, for the LDS instructions that have a second address.
    pub lds_offset: u8,
    /// Takes its bundle as it is written, whatever rules that breaks.
    pub is_unchecked: bool,
}

const SOURCE_SHIFTS: [u32; 3] = [0, 13, 32];
const LDS_OPCODE: u64 = 0x11;
/// Where each bit of an LDS instruction's offset lies.
const LDS_OFFSET_BITS: [u32; 6] = [59, 44, 60, 63, 12, 25];
pub(crate) const LAST_IN_BUNDLE: u64 = 1 << 31;

impl Alu {
    pub const OMOD_NAMES: [&str; 4] = ["", "mul2", "mul4", "div2"];

    pub fn new(op: AluOp) -> Self {
        Self {
            op,
            all_sources: [Source::new(Operand::Register(0), 0); 3],
            register: 0,
            channel: 0,
            is_relative: false,
            writes: op.has_result(),
            clamps: false,
            omod: 0,
            predicate: None,
            updates_exec: false,
            updates_predicate: false,
            index_mode: 0,
            swizzle: None,
            lds_offset: 0,
            is_unchecked: false,
        }
    }

    pub fn sources(&self) -> &[Source] {
        &self.all_sources[..self.op.sources()]
    }

    pub fn sources_mut(&mut self) -> &mut [Source] {
        &mut self.all_sources[..self.op.sources()]
    }

    pub fn uses_address_register(&self) -> bool {
        self.is_relative || self.sources().iter().any(|source| source.is_relative)
    }

    /// `locate` gives the code and the channel of a constant or a literal.
    pub(crate) fn encode(&self, mut locate: impl FnMut(&Source) -> (u16, u8)) -> u64 {
        let flag = |is_set: bool, shift: u32| u64::from(is_set) << shift;
        let number = |value: u8, shift: u32| u64::from(value) << shift;
        let mut word = number(self.index_mode, 26)
            | number(self.predicate.map_or(0, |value| 2 + u8::from(value)), 29)
            | number(self.swizzle.unwrap_or(0), 50)
            | number(self.channel, 61);
        for ((source, shift), absolute) in self.sources().iter().zip(SOURCE_SHIFTS).zip(32..) {
            let (code, channel) = match source.operand {
                Operand::Register(register) => (register.into(), source.channel),
                Operand::Coded(code) => (code, source.channel),
                _ => locate(source),
            };
            word |= u64::from(code) << shift
                | flag(source.is_relative, shift + 9)
                | number(channel, shift + 10)
                | flag(source.is_negated, shift + 12)
                | flag(source.is_absolute, absolute);
        }
        let destination =
            number(self.register, 53) | flag(self.is_relative, 60) | flag(self.clamps, 63);
        word | match self.op.layout() {
            Layout::TwoSources => {
                destination
                    | flag(self.updates_exec, 34)
                    | flag(self.updates_predicate, 35)
                    | flag(self.writes, 36)
                    | number(self.omod, 37)
                    | self.op.opcode() << 39
            }
            Layout::ThreeSources => destination | self.op.opcode() << 45,
            Layout::Lds => (0..).zip(LDS_OFFSET_BITS).fold(
                LDS_OPCODE << 45 | self.op.opcode() << 53,
                |word, (bit, shift)| word | number(self.lds_offset >> bit & 1, shift),
            ),
        }
    }

    /// Constants and literals stay [`Operand::Coded`]. Bits that the instruction ignores are lost.
    pub(crate) fn decode(word: u64) -> Option<Self> {
        let flag = |shift| bits(word, shift, 1) != 0;
        let number = |shift, width| bits(word, shift, width) as u8;
        let op = match bits(word, 45, 5) {
            0..4 => AluOp::from_opcode(Layout::TwoSources, bits(word, 39, 11)),
            LDS_OPCODE => AluOp::from_opcode(Layout::Lds, bits(word, 53, 6)),
            opcode => AluOp::from_opcode(Layout::ThreeSources, opcode),
        }?;
        let mut alu = Self {
            index_mode: number(26, 3),
            predicate: flag(30).then(|| flag(29)),
            swizzle: Some(number(50, 3)),
            channel: number(61, 2),
            ..Self::new(op)
        };
        let places = SOURCE_SHIFTS.into_iter().zip(32..);
        for (source, (shift, absolute)) in alu.sources_mut().iter_mut().zip(places) {
            *source = Source {
                operand: match bits(word, shift, 9) as u16 {
                    code if code < REGISTERS.into() => Operand::Register(code as u8),
                    code => Operand::Coded(code),
                },
                channel: number(shift + 10, 2),
                is_relative: flag(shift + 9),
                is_negated: !op.is_lds() && flag(shift + 12),
                is_absolute: op.has_all_modifiers() && flag(absolute),
            };
        }
        if op.is_lds() {
            let offset = LDS_OFFSET_BITS.iter();
            alu.lds_offset = offset.rfold(0, |offset, &shift| offset << 1 | number(shift, 1));
        } else if op.has_result() {
            (alu.register, alu.is_relative, alu.clamps) = (number(53, 7), flag(60), flag(63));
            alu.writes = !op.has_all_modifiers() || flag(36);
        }
        if op.has_all_modifiers() {
            (alu.updates_exec, alu.updates_predicate) = (flag(34), flag(35));
            alu.omod = number(37, 2);
        }
        Some(alu)
    }
}
