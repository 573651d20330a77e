//! Encodes instructions on real registers, and resolves their jumps.

use super::mir::{Condition, Label, Target};
use iced_x86::{Code, Encoder, Instruction, OpKind, Register};

#[derive(Clone, Copy)]
pub(super) enum Operand {
    Register(Register),
    /// An absolute address has RIP as its base.
    Memory {
        base: Register,
        index: Register,
        scale: u32,
        displacement: i64,
    },
    Immediate(OpKind, i64),
}

impl From<Register> for Operand {
    fn from(register: Register) -> Self {
        Self::Register(register)
    }
}

impl Operand {
    pub fn at(base: Register, displacement: usize) -> Self {
        Self::Memory {
            base,
            index: Register::None,
            scale: 1,
            displacement: displacement as i64,
        }
    }
}

pub(super) enum Line {
    Instruction(Instruction),
    Label(Label),
    Jump(Option<Condition>, Target),
    Call(u64),
}

impl Line {
    pub fn new(code: Code, operands: &[Operand]) -> Self {
        Self::Instruction(instruction(code, operands))
    }
}

pub(super) fn instruction(code: Code, operands: &[Operand]) -> Instruction {
    let mut instruction = Instruction::new();
    instruction.set_code(code);
    for (position, &operand) in (0..).zip(operands) {
        match operand {
            Operand::Register(register) => instruction.set_op_register(position, register),
            Operand::Memory {
                base,
                index,
                scale,
                displacement,
            } => {
                instruction.set_op_kind(position, OpKind::Memory);
                instruction.set_memory_base(base);
                instruction.set_memory_index(index);
                instruction.set_memory_index_scale(scale);
                instruction.set_memory_displacement64(displacement as u64);
                // One byte asks for the shortest form that fits.
                instruction.set_memory_displ_size(if base == Register::RIP { 8 } else { 1 });
            }
            Operand::Immediate(kind, value) => {
                instruction.set_op_kind(position, kind);
                instruction.set_immediate_i64(position, value);
            }
        }
    }
    instruction
}

pub(super) struct Assembled {
    pub bytes: Vec<u8>,
    labels: Vec<u64>,
}

impl Assembled {
    pub fn address_of(&self, label: Label) -> u64 {
        self.labels[label.0 as usize]
    }
}

/// Every jump takes 32 bits, so one pass fixes all addresses.
pub(super) fn assemble(lines: &[Line], start: u64) -> Assembled {
    let mut encoder =
        Encoder::try_with_capacity(64, 8 * lines.len()).expect("64 is a valid bitness");
    let mut labels = Vec::new();
    let mut forward = Vec::new();
    let mut address = start;
    for line in lines {
        let branch = |code, target| Instruction::with_branch(code, target).expect("it is a branch");
        let instruction = match *line {
            Line::Instruction(instruction) => instruction,
            Line::Label(Label(label)) => {
                labels.resize(labels.len().max(label as usize + 1), 0);
                labels[label as usize] = address;
                continue;
            }
            Line::Jump(condition, target) => {
                let code = condition.map_or(Code::Jmp_rel32_64, Condition::jump);
                match target {
                    Target::Address(target) => branch(code, target),
                    Target::Label(_) => branch(code, address),
                }
            }
            Line::Call(target) => branch(Code::Call_rel32_64, target),
        };
        match encoder.encode(&instruction, address) {
            Ok(length) => address += length as u64,
            Err(error) => panic!("cannot encode {:?}: {error}", instruction.code()),
        }
        if let Line::Jump(_, Target::Label(label)) = *line {
            forward.push((address, label));
        }
    }
    let mut bytes = encoder.take_buffer();
    for (end, label) in forward {
        let distance = labels[label.0 as usize].wrapping_sub(end) as u32;
        let end = (end - start) as usize;
        bytes[end - 4..end].copy_from_slice(&distance.to_le_bytes());
    }
    Assembled { bytes, labels }
}
