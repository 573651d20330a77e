//! The nine-bit codes by which an instruction names a register or a constant.

use crate::{Features, Generation, InlineFloat, Operand, Special, Target, sreg, vreg};

pub(crate) const VCC: u16 = 106;
const EXEC: u16 = 126;
const ZERO: u16 = 128;
const FIRST_FLOAT: u16 = 240;
pub(crate) const LITERAL: u16 = 255;
pub(crate) const FIRST_VGPR: u16 = 256;
/// A tenth bit, which the field or its form supplies, marks an accumulation register.
pub(crate) const FIRST_AGPR: u16 = 768;
pub(crate) const COUNT: usize = 1024;

bitflags::bitflags! {
    /// Kinds of operand. A code is of one kind, and a slot takes several.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub(crate) struct Class: u16 {
        const VGPR = 1 << 0;
        /// Any scalar register without a kind of its own.
        const SGPR = 1 << 1;
        const VCC = 1 << 2;
        const M0 = 1 << 3;
        const SPECIAL = 1 << 4;
        const LDS_DIRECT = 1 << 5;
        const INLINE = 1 << 6;
        const LITERAL = 1 << 7;
        /// It has a kind of its own because, as a scratch instruction's base, its code means `off`.
        const EXEC_HI = 1 << 8;
        const AGPR = 1 << 9;
        const NULL = 1 << 10;
        const EXEC = 1 << 11;
    }
}

impl Class {
    /// What a scalar load can write.
    pub const SCALAR_DATA: Self = Self::SGPR.union(Self::VCC).union(Self::NULL);
    pub const SCALAR: Self = Self::SCALAR_DATA
        .union(Self::M0)
        .union(Self::EXEC)
        .union(Self::EXEC_HI);
    pub const SCALAR_OR_SPECIAL: Self = Self::SCALAR.union(Self::SPECIAL);
    pub const UNIFORM: Self = Self::SCALAR_OR_SPECIAL.union(Self::INLINE);
    /// What reaches the vector ALU over the constant bus.
    pub const ON_BUS: Self = Self::SCALAR_OR_SPECIAL
        .union(Self::LITERAL)
        .difference(Self::NULL);
}

/// The register pairs that have a name, with `_lo` and `_hi` halves.
pub(crate) const PAIRS: [(&str, u8); 6] = [
    ("vcc", sreg::VCC),
    ("exec", sreg::EXEC),
    ("flat_scratch", sreg::FLAT_SCRATCH),
    ("xnack_mask", sreg::XNACK_MASK),
    ("tba", sreg::TBA),
    ("tma", sreg::TMA),
];

/// In the order of [`Special`]. Each is written with or without `src_` before it.
pub(crate) const SPECIALS: [(&str, Special, u16); 9] = [
    ("shared_base", Special::SharedBase, 235),
    ("shared_limit", Special::SharedLimit, 236),
    ("private_base", Special::PrivateBase, 237),
    ("private_limit", Special::PrivateLimit, 238),
    ("pops_exiting_wave_id", Special::PopsExitingWaveId, 239),
    ("vccz", Special::Vccz, 251),
    ("execz", Special::Execz, 252),
    ("scc", Special::Scc, 253),
    ("lds_direct", Special::LdsDirect, 254),
];

/// The codes that differ between generations.
struct Bank {
    /// The first code, and how many.
    ttmps: (u16, u8),
    flat_scratch: Option<u16>,
    /// TBA's code. TMA follows it.
    trap_base: Option<u16>,
    apertures: bool,
    m0: u16,
    null: Option<u16>,
}

const XNACK_MASK: u16 = 104;

impl Bank {
    fn of(generation: Generation) -> Self {
        let (ttmps, flat_scratch, trap_base, apertures) = match generation {
            Generation::Gfx6 => ((112, 12), None, Some(108), false),
            Generation::Gfx7 => ((112, 12), Some(104), Some(108), false),
            Generation::Gfx8 => ((112, 12), Some(102), Some(108), false),
            Generation::Gfx9 => ((108, 16), Some(102), None, true),
            _ => ((108, 16), None, None, true),
        };
        let (m0, null) = match generation {
            Generation::Gfx10 => (124, Some(125)),
            Generation::Gfx11 | Generation::Gfx12 => (125, Some(124)),
            _ => (124, None),
        };
        Self {
            ttmps,
            flat_scratch,
            trap_base,
            apertures,
            m0,
            null,
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Meaning {
    pub class: Class,
    /// Bit `n - 1` is set if an operand of `n` dwords can start here.
    sizes: u32,
}

impl Meaning {
    #[inline]
    pub fn can_span(self, dwords: u8) -> bool {
        (u64::from(self.sizes) << 1).wrapping_shr(dwords.into()) & 1 != 0
    }
}

/// What every code means on one processor.
pub(crate) struct Codes {
    meanings: [Meaning; COUNT],
    /// With a count of one.
    operands: [Operand; FIRST_VGPR as usize],
    scalar_codes: [Option<u8>; sreg::COUNT],
    pub sgprs: u8,
    pub ttmps: u8,
    pub first_ttmp: u16,
    pub m0: u16,
    pub null: Option<u16>,
}

/// The sizes from one dword to `room`.
fn sizes_within(room: u16) -> u32 {
    ((1u64 << room.min(32)) - 1) as u32
}

impl Codes {
    pub fn new(target: Target) -> Self {
        let bank = Bank::of(target.generation());
        let sgprs = target.processor.named_sgprs as u8;
        let unused = Meaning {
            class: Class::empty(),
            sizes: 0,
        };
        let mut codes = Self {
            meanings: [unused; COUNT],
            operands: [Operand::None; _],
            scalar_codes: [None; _],
            sgprs,
            ttmps: bank.ttmps.1,
            first_ttmp: bank.ttmps.0,
            m0: bank.m0,
            null: bank.null,
        };
        let xnack_mask =
            (target.has(Features::XNACK) && u16::from(sgprs) < XNACK_MASK).then_some(XNACK_MASK);
        for (code, first, count, class) in [
            (Some(0), 0, sgprs, Class::SGPR),
            (Some(bank.ttmps.0), sreg::TTMP, bank.ttmps.1, Class::SGPR),
            (Some(VCC), sreg::VCC, 2, Class::VCC),
            (Some(bank.m0), sreg::M0, 1, Class::M0),
            (Some(EXEC), sreg::EXEC, 2, Class::EXEC),
            (bank.flat_scratch, sreg::FLAT_SCRATCH, 2, Class::SGPR),
            (xnack_mask, sreg::XNACK_MASK, 2, Class::SGPR),
            (bank.trap_base, sreg::TBA, 2, Class::SGPR),
            (bank.trap_base.map(|tba| tba + 2), sreg::TMA, 2, Class::SGPR),
        ] {
            if let Some(code) = code {
                codes.define_scalars(code, first, count, class);
            }
        }
        codes.meanings[usize::from(EXEC + 1)].class = Class::EXEC_HI;
        // In a wave of 32 lanes it is an ordinary register.
        codes.meanings[usize::from(VCC + 1)].class = Class::SGPR;
        for value in -16..=64 {
            let code = Self::integer(value);
            codes.define(code, Operand::Integer(value), Class::INLINE, !0);
        }
        for float in InlineFloat::ALL {
            if float != InlineFloat::InverseTwoPi || target.has(Features::INVERSE_TWO_PI) {
                let code = Self::float(float);
                codes.define(code, Operand::Float(float), Class::INLINE, !0);
            }
        }
        for (_, special, code) in SPECIALS {
            let operand = Operand::Special(special);
            let exists = match special {
                Special::Scc => true,
                Special::Vccz | Special::Execz => target.generation() < Generation::Gfx11,
                Special::LdsDirect => !target.has(Features::CDNA2),
                Special::PopsExitingWaveId => {
                    bank.apertures && target.generation() < Generation::Gfx11
                }
                _ => bank.apertures,
            };
            match special {
                _ if !exists => {}
                Special::LdsDirect => codes.define(code, operand, Class::LDS_DIRECT, 0b1),
                _ => codes.define(code, operand, Class::SPECIAL, 0b11),
            }
        }
        if let Some(null) = bank.null {
            codes.define(null, Operand::Special(Special::Null), Class::NULL, !0);
        }
        codes.define(LITERAL, Operand::Literal(0), Class::LITERAL, 0b11);
        let files = [(FIRST_VGPR, Class::VGPR), (FIRST_AGPR, Class::AGPR)];
        for &(first, class) in &files[..1 + usize::from(target.has(Features::ACCUMULATORS))] {
            for index in 0..256 {
                let sizes = match index % 2 == 1 && target.has(Features::UNIFIED_REGISTERS) {
                    true => 0b1,
                    false => sizes_within(256 - index),
                };
                codes.meanings[usize::from(first + index)] = Meaning { class, sizes };
            }
        }
        codes
    }

    fn define(&mut self, code: u16, operand: Operand, class: Class, sizes: u32) {
        self.meanings[usize::from(code)] = Meaning { class, sizes };
        self.operands[usize::from(code)] = operand;
    }

    /// Pairs start at an even register, and longer runs at a multiple of four.
    fn define_scalars(&mut self, first_code: u16, first: u8, count: u8, class: Class) {
        for index in 0..count {
            let aligned = match index % 4 {
                0 => !0,
                2 => 0b11,
                _ => 0b1,
            };
            let (code, first) = (first_code + u16::from(index), first + index);
            let sizes = aligned & sizes_within((count - index).into());
            self.define(code, Operand::Scalar { first, count: 1 }, class, sizes);
            self.scalar_codes[usize::from(first)] = Some(code as u8);
        }
    }

    pub fn integer(value: i8) -> u16 {
        match value {
            0.. => ZERO + value as u16,
            _ => ZERO + 64 + u16::from(value.unsigned_abs()),
        }
    }

    pub fn float(float: InlineFloat) -> u16 {
        FIRST_FLOAT + float as u16
    }

    #[inline]
    pub fn meaning(&self, code: u16) -> Meaning {
        self.meanings[usize::from(code) % COUNT]
    }

    pub fn operand(&self, code: u16, count: u8, literal: u32) -> Operand {
        match self.operands.get(usize::from(code)) {
            Some(&Operand::Scalar { first, .. }) => Operand::Scalar { first, count },
            Some(Operand::Literal(_)) => Operand::Literal(literal),
            Some(&operand) => operand,
            None => Operand::Vector {
                first: code & 255 | code >> 1 & vreg::ACCUMULATORS,
                count,
            },
        }
    }

    /// The code of an operand's first register, or of a constant, if the processor has it.
    pub fn code(&self, operand: Operand) -> Option<u16> {
        let code = match operand {
            Operand::Vector { first, .. } => FIRST_VGPR + first + (first & vreg::ACCUMULATORS),
            Operand::Scalar { first, .. } => (*self.scalar_codes.get(usize::from(first))?)?.into(),
            Operand::Integer(value @ -16..=64) => Self::integer(value),
            Operand::Float(float) => Self::float(float),
            Operand::Literal(_) => LITERAL,
            Operand::Special(Special::Null) => self.null?,
            Operand::Special(special) => SPECIALS[special as usize].2,
            Operand::None | Operand::Integer(_) | Operand::Immediate(_) => return None,
        };
        (!self.meaning(code).class.is_empty()).then_some(code)
    }
}
