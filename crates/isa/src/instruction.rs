//! A decoded instruction, whose operands have the same roles in every encoding.

use crate::{
    Dpp, DppControl, Modifier, Modifiers, Omod, Op, Operand, Sdwa, Select, Target, Traits, Type,
    Unused, sreg,
};

/// Which of its encodings an instruction uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Encoding {
    /// The format's own: `_e32`, where there is a choice.
    Native,
    /// VOP1, VOP2, VOPC or VINTRP in the VOP3 format: `_e64`.
    E64,
    Sdwa,
    Dpp,
}

/// Indices into [`Instruction::src`] for the memory formats.
pub mod role {
    pub const ADDRESS: usize = 0;
    pub const DATA: usize = 1;
    /// An LDS instruction's second data operand.
    pub const DATA2: usize = 2;
    /// A buffer's or an image's descriptor.
    pub const RESOURCE: usize = 2;
    /// `saddr` of a global or scratch instruction.
    pub const SCALAR_BASE: usize = 2;
    pub const SCALAR_OFFSET: usize = 3;
    pub const SAMPLER: usize = 3;
}

/// ALU and export operands are in the order of the text: destinations, then sources. The `vcc` of a
/// 32-bit encoding is an operand like any other: `dst[0]` of a compare, `dst[1]` as a carry out,
/// `src[2]` as a carry in or `v_cndmask_b32`'s selector. The `.h` of a 16-bit operand is its bit of
/// [`Modifier::OpSel`], in every encoding.
///
/// Memory instructions return data in `dst[0]`, which for an atomic outside LDS is `None` without
/// `glc`, and have their sources at the indices in [`role`]:
///
/// | format | `ADDRESS` | `DATA` | 2 | 3 |
/// | --- | --- | --- | --- | --- |
/// | SMEM | base or buffer descriptor | data | | `SCALAR_OFFSET` |
/// | DS | address | data | `DATA2` | |
/// | MUBUF, MTBUF | index, then offset; or a 64-bit address | data | `RESOURCE` | `SCALAR_OFFSET` |
/// | MIMG | coordinates (the fewest that it can take) | data | `RESOURCE` | `SAMPLER` |
/// | FLAT, GLOBAL, SCRATCH | address or offset | data | `SCALAR_BASE` | |
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Instruction {
    pub op: Op,
    pub encoding: Encoding,
    pub dst: [Operand; 2],
    pub src: [Operand; 6],
    pub modifiers: Modifiers,
    /// A dual instruction's second operation, whose operands are `dst[1]` and `src[3..]`.
    pub partner: Option<Op>,
    /// Where an image's address is a list, the first register of each entry after the first.
    pub more_addresses: [u8; 12],
    /// How many registers each of those entries has, and then zeros.
    pub more_address_sizes: [u8; 12],
}

impl Instruction {
    /// With no operands, and every modifier zero.
    pub fn new(op: Op, encoding: Encoding) -> Self {
        Self {
            op,
            encoding,
            dst: Default::default(),
            src: Default::default(),
            modifiers: Modifiers::default(),
            partner: None,
            more_addresses: [0; _],
            more_address_sizes: [0; _],
        }
    }

    /// A dual instruction as two plain ones. Both read their sources before either writes.
    pub fn halves(&self) -> Option<[Self; 2]> {
        Some([(self.op, 0), (self.partner?, 1)].map(|(op, half)| {
            let mut plain = Self::new(op.alone(), Encoding::Native);
            plain.dst[0] = self.dst[half];
            plain.src[..3].copy_from_slice(&self.src[3 * half..][..3]);
            if op.is(Traits::READS_VCC) {
                let (first, count) = (sreg::VCC, 1);
                plain.src[2] = Operand::Scalar { first, count };
            }
            plain
        }))
    }

    /// The pairs of a dual instruction's operands whose VGPRs must differ, each modulo a number.
    pub fn dual_rules(&self, target: Target) -> Vec<([Operand; 2], u16)> {
        let Some(partner) = self.partner else {
            return Vec::new();
        };
        let ops = [self.op, partner];
        let source = |half: usize, index: usize| match index == 2 && ops[half].is(Traits::READS_DST)
        {
            true => self.dst[half],
            false => self.src[3 * half + index],
        };
        let banks = crate::check::dual_banks(target, ops).iter().enumerate();
        let sources = banks.map(|(index, &banks)| ([source(0, index), source(1, index)], banks));
        let is_vgpr = |operand: &Operand| matches!(operand, Operand::Vector { .. });
        (sources
            .chain([(self.dst, 2)])
            .filter(|rule| rule.0.iter().all(is_vgpr)))
        .collect()
    }

    /// Whether an atomic outside LDS gives the old value.
    pub fn returns_old_value(&self) -> bool {
        self.has(Modifier::Glc) || self.has(Modifier::Sc0) || self.source_has(0, Modifier::Th)
    }

    /// Whether an access goes past the caches of its compute unit.
    pub fn is_coherent(&self) -> bool {
        use Modifier::*;
        [Glc, Dlc, Sc0, Sc1, Scope]
            .into_iter()
            .any(|it| self.has(it))
    }

    pub fn has(&self, modifier: Modifier) -> bool {
        self.modifiers.get(modifier) != 0
    }

    /// One source's bit of a modifier that has one for each: `Neg`, `Abs`, `Sext`, `OpSel` ...
    pub fn source_has(&self, source: usize, modifier: Modifier) -> bool {
        self.modifiers.get(modifier) >> source & 1 != 0
    }

    /// A memory instruction's constant offset, in bytes on every generation.
    pub fn offset(&self) -> i32 {
        self.modifiers.get(Modifier::Offset)
    }

    pub fn omod(&self) -> Omod {
        match self.modifiers.get(Modifier::Omod) {
            1 => Omod::Mul2,
            2 => Omod::Mul4,
            3 => Omod::Div2,
            _ => Omod::None,
        }
    }

    pub fn sdwa(&self) -> Option<Sdwa> {
        let select = |modifier| Select::from_field(self.modifiers.get(modifier));
        (self.encoding == Encoding::Sdwa).then(|| Sdwa {
            dst: match self.op.dst_types()[0] {
                Type::Mask => Select::Dword,
                _ => select(Modifier::DstSel),
            },
            unused: match self.modifiers.get(Modifier::DstUnused) {
                0 => Unused::Pad,
                1 => Unused::SignExtend,
                _ => Unused::Preserve,
            },
            src: [select(Modifier::Src0Sel), select(Modifier::Src1Sel)],
        })
    }

    pub fn dpp(&self) -> Option<Dpp> {
        if self.encoding != Encoding::Dpp {
            return None;
        }
        let control = DppControl::from_field(self.modifiers.get(Modifier::DppControl))?;
        let is_octet = matches!(control, DppControl::Octet(_));
        let mask = |modifier| self.modifiers.get(modifier) as u8 | (15 * u8::from(is_octet));
        Some(Dpp {
            control,
            row_mask: mask(Modifier::RowMask),
            bank_mask: mask(Modifier::BankMask),
            bound_control: self.has(Modifier::BoundControl) || is_octet,
            fetches_inactive: self.has(Modifier::Fi),
        })
    }

    /// Where a branch to a label goes, in bytes from the end of this instruction.
    pub fn branch_offset(&self) -> Option<i32> {
        let label = self.op.src_types().iter().position(|&ty| ty == Type::Label);
        match self.src[label?] {
            Operand::Immediate(dwords) => Some(dwords * 4),
            _ => None,
        }
    }
}
