//! Reads instructions and their operands.

use super::{container::Container, types::NO_IMAGES, *};
use crate::{Checked, malformed, require, unsupported};

const ADDR: u16 = 0x2000;
const ATOMIC: u16 = 0x2001;
const BASIC: u16 = 0x2002;
const BR: u16 = 0x2003;
const CMP: u16 = 0x2004;
const CVT: u16 = 0x2005;
const LANE: u16 = 0x2007;
const MEM: u16 = 0x2008;
const MEM_FENCE: u16 = 0x2009;
const MOD: u16 = 0x200a;
const QUEUE: u16 = 0x200d;
const SEG: u16 = 0x200e;
const SEG_CVT: u16 = 0x200f;
const SIGNAL: u16 = 0x2010;
const SOURCE_TYPE: u16 = 0x2011;

const ADDRESS: u16 = 0x3000;
const CODE_LIST: u16 = 0x3002;
const CODE_REF: u16 = 0x3003;
pub const CONSTANT_BYTES: u16 = 0x3004;
pub const IMAGE_OPERANDS: [u16; 2] = [0x3006, 0x3008];
const OPERAND_LIST: u16 = 0x3009;
const REGISTER: u16 = 0x300a;
const WAVESIZE: u16 = 0x300c;

const FIRST_VENDOR_OPCODE: u16 = 0x8000;
const MAX_OPERANDS: usize = 5;

impl Container<'_> {
    pub fn instruction(&self, offset: Offset, index: usize) -> Checked<Instruction> {
        let (format, fields) = self.code.entry(offset)?;
        let opcode = match fields.u16(4)? {
            code @ FIRST_VENDOR_OPCODE.. => {
                let cause = format!("opcode {code:#x} is of a vendor's extension");
                return Err(unsupported(cause));
            }
            code => Opcode::from_code(code)
                .ok_or_else(|| malformed(format!("{code:#x} is no opcode")))?,
        };
        if opcode.needs_images() {
            return Err(unsupported(NO_IMAGES));
        }
        let mut read = Instruction {
            offset,
            index,
            opcode,
            ty: Type::from_code(fields.u16(6)?)?,
            source_type: Type::NONE,
            operands: self.operands(fields.u32(8)?)?,
            flushes: false,
            rounding: Rounding::default(),
            packing: Packing::default(),
            compare: Compare::Eq,
            segment: Segment::Flat,
            alignment: 1,
            is_const: false,
            is_never_null: false,
            atomic: Atomic::Ld,
            order: Order::Relaxed,
            scope: Scope::System,
        };
        let flag = |at| fields.u8(at).map(|flags| flags & 1 != 0);
        if matches!(format, CMP | CVT | LANE | SEG_CVT | SOURCE_TYPE) {
            read.source_type = Type::from_code(fields.u16(12)?)?;
        }
        if matches!(format, ADDR | ATOMIC | MEM | QUEUE | SEG) {
            read.segment = Segment::from_code(fields.u8(12)?)?;
        }
        match format {
            ADDR | BASIC | BR | LANE | SEG | SOURCE_TYPE => {}
            ATOMIC => {
                read.order = Order::from_code(fields.u8(13)?)?;
                read.scope = Scope::from_code(fields.u8(14)?)?;
                read.atomic = Atomic::from_code(fields.u8(15)?)?;
            }
            CMP => {
                read.flushes = flag(14)?;
                read.compare = Compare::from_code(fields.u8(15)?)?;
            }
            CVT => {
                read.flushes = flag(14)?;
                read.rounding = Rounding::from_code(fields.u8(15)?)?;
            }
            MEM => {
                read.alignment = fields.alignment(13)?;
                read.is_const = flag(16)?;
            }
            MEM_FENCE => {
                read.order = Order::from_code(fields.u8(12)?)?;
                read.scope = Scope::from_code(fields.u8(13)?.max(fields.u8(14)?))?;
            }
            MOD => {
                read.flushes = flag(12)?;
                read.rounding = Rounding::from_code(fields.u8(13)?)?;
                read.packing = Packing::from_code(fields.u8(14)?)?;
            }
            QUEUE => read.order = Order::from_code(fields.u8(13)?)?,
            SEG_CVT => {
                read.segment = Segment::from_code(fields.u8(14)?)?;
                read.is_never_null = flag(15)?;
            }
            SIGNAL => {
                read.order = Order::from_code(fields.u8(14)?)?;
                read.atomic = Atomic::from_code(fields.u8(15)?)?;
            }
            _ => return Err(malformed(format!("{format:#x} is no instruction format"))),
        }
        Ok(read)
    }

    pub fn operands(&self, list: u32) -> Checked<Vec<Operand>> {
        self.operands_in(list, false)
    }

    fn operands_in(&self, list: u32, is_vector: bool) -> Checked<Vec<Operand>> {
        let offsets = self.list(list)?;
        require(offsets.len() <= MAX_OPERANDS, "it has too many operands")?;
        let read = |offset| self.operand(offset, is_vector);
        offsets.into_iter().map(read).collect()
    }

    fn operand(&self, offset: u32, is_element: bool) -> Checked<Operand> {
        let (kind, fields) = self.operands.entry(offset)?;
        let optional = |at| {
            fields
                .u32(at)
                .map(|offset| Some(offset).filter(|&o| o != 0))
        };
        Ok(match kind {
            REGISTER => Operand::Register(self.register(offset)?),
            WAVESIZE => Operand::WaveSize,
            CONSTANT_BYTES => {
                let (bytes, mut value) = (self.data(fields.u32(8)?)?, [0; 16]);
                require(bytes.len() <= value.len(), "a constant is too long")?;
                value[..bytes.len()].copy_from_slice(bytes);
                Operand::Constant {
                    value: u128::from_le_bytes(value),
                    bits: 8 * bytes.len() as u32,
                }
            }
            ADDRESS => Operand::Address {
                variable: optional(4)?,
                register: optional(8)?.map(|at| self.register(at)).transpose()?,
                offset: fields.u64(12)?,
            },
            CODE_REF => Operand::Reference(fields.u32(4)?),
            CODE_LIST => Operand::References(self.list(fields.u32(4)?)?),
            OPERAND_LIST if !is_element => Operand::Vector(self.operands_in(fields.u32(4)?, true)?),
            _ => {
                let cause = format!("hsa_operand+{offset:#x} cannot be its operand");
                return Err(malformed(cause));
            }
        })
    }

    fn register(&self, offset: u32) -> Checked<Register> {
        let (kind, fields) = self.operands.entry(offset)?;
        let bits = [1, 32, 64, 128].get(usize::from(fields.u16(4)?));
        let bits = bits.filter(|_| kind == REGISTER);
        Ok(Register {
            bits: *bits
                .ok_or_else(|| malformed(format!("hsa_operand+{offset:#x} is no register")))?,
            number: fields.u16(6)?,
        })
    }
}
