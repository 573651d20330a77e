//! An instruction whose operands may be variables.
//!
//! `isa` knows only real registers. So each variable is given a stand-in, a real register that the
//! instruction does not otherwise name, and the stand-ins are replaced after allocation.

use super::{Item, ItemKind, Origin, Program};
use crate::failure::{Result, fail};
use smallvec::SmallVec;
use wavesmith_flow::{File, Mode, Place, Register, Registers, Step};
use wavesmith_isa::{
    Encoding, Features, Format, Instruction, Op, Operand, Target, Traits, role, vreg,
};

/// The bit of `s_set_gpr_idx_on`'s mode that indexes the result. Those below it index the sources.
pub const INDEXED_RESULT: i32 = 1 << 3;
/// Suits every tuple of either file.
const STAND_IN_ALIGNMENT: usize = 4;
const WIDEST_OPERAND: u32 = 32;

/// Each stand-in, and the first virtual register that it stands for.
pub struct StandIns(SmallVec<[(Registers, Register); 4]>);

impl StandIns {
    /// `named` has all the registers of an instruction's operands, real and virtual.
    pub fn choose(named: impl Iterator<Item = Registers> + Clone) -> Result<Self> {
        let mut chosen = Self(SmallVec::new());
        for registers in named.clone() {
            if !chosen.real(registers).first.is_virtual() {
                continue;
            }
            let starts = (0..Register::VCC.number()).step_by(STAND_IN_ALIGNMENT);
            let mut candidates =
                starts.map(|first| Register::new(registers.file(), first).span(registers.count));
            let taken = named.clone().chain(chosen.0.iter().map(|chosen| chosen.0));
            let free =
                candidates.find(|&candidate| !taken.clone().any(|taken| taken.overlaps(candidate)));
            match free.filter(|_| registers.count <= WIDEST_OPERAND) {
                Some(free) => chosen.0.push((free, registers.first)),
                None => return fail("no instruction takes so many registers"),
            }
        }
        Ok(chosen)
    }

    /// The two halves of a dual instruction must be in different banks. So each VGPR operand gets a stand-in of its
    /// own, in the bank of its half. Returns them too, in the order of the operands.
    pub fn for_dual(halves: [&[Registers]; 2], banks: [u32; 2]) -> Result<(Self, Vec<Registers>)> {
        let named = halves.concat();
        let mut chosen =
            Self::choose(named.iter().copied().filter(|it| it.file() != File::Vector))?;
        let mut operands = Vec::new();
        for (half, bank) in halves.into_iter().zip(banks) {
            for &registers in half {
                if registers.file() != File::Vector || !registers.first.is_virtual() {
                    operands.push(chosen.real(registers));
                    continue;
                }
                let starts = (bank..vreg::ACCUMULATORS.into()).step_by(STAND_IN_ALIGNMENT);
                let is_free = |own: &Registers| {
                    !named
                        .iter()
                        .chain(&operands)
                        .any(|taken| taken.overlaps(*own))
                };
                let Some(free) = starts
                    .map(|first| Register::new(File::Vector, first).span(registers.count))
                    .find(is_free)
                else {
                    return fail("no instruction takes so many registers");
                };
                chosen.0.push((free, registers.first));
                operands.push(free);
            }
        }
        Ok((chosen, operands))
    }

    /// The stand-in for an operand, or the operand itself if it has none.
    pub fn real(&self, operand: Registers) -> Registers {
        let found = (self.0.iter()).find(|(own, first)| first.span(own.count) == operand);
        found.map_or(operand, |found| found.0)
    }

    /// The stand-in that these registers are a part of, or else the registers themselves.
    fn whole(&self, part: Registers) -> Registers {
        let found = self.0.iter().find(|(stand_in, _)| stand_in.overlaps(part));
        found.map_or(part, |found| found.0)
    }

    /// What some or all of a stand-in's registers stand for. Other registers stand for themselves.
    fn meant(&self, registers: Registers) -> Registers {
        let found = self
            .0
            .iter()
            .find(|(stand_in, _)| stand_in.overlaps(registers));
        found.map_or(registers, |(stand_in, actual)| {
            actual
                .plus(registers.first.number() - stand_in.first.number())
                .span(registers.count)
        })
    }
}

pub struct VirtualInstruction {
    /// With the stand-ins in it.
    pub instruction: Instruction,
    pub stand_ins: StandIns,
    /// The assembler's expression for a literal that is not known yet.
    pub symbolic: Option<String>,
    /// `None` if the source wrote this instruction. If a form made it, these are the registers such
    /// as VCC that the source gave to the form. Any other such register is the form's scratch.
    pub given: Option<SmallVec<[Registers; 2]>>,
}

impl VirtualInstruction {
    /// The virtual registers of its operands, in the order of the text.
    pub fn variables(&self) -> impl Iterator<Item = Registers> {
        (self.stand_ins.0.iter()).map(|(stand_in, actual)| actual.span(stand_in.count))
    }

    /// The pairs of VGPRs, real or virtual, that must differ modulo a number.
    pub fn dual_rules(&self, target: Target) -> impl Iterator<Item = ([Register; 2], u32)> {
        let meant = |operand| Some(self.stand_ins.meant(Registers::of(operand)?).first);
        let rules = self.instruction.dual_rules(target).into_iter();
        rules.filter_map(move |([a, b], modulus)| Some(([meant(a)?, meant(b)?], modulus.into())))
    }

    /// The instruction with its variables where `place` puts them.
    pub fn placed(&self, target: Target, place: impl Fn(Register) -> Register) -> Instruction {
        let mut instruction = self.instruction;
        for operand in instruction.dst.iter_mut().chain(&mut instruction.src) {
            if let Some(registers) = Registers::of(*operand) {
                *operand = place(self.stand_ins.meant(registers).first)
                    .span(registers.count)
                    .operand();
            }
        }
        let sizes = instruction
            .more_address_sizes
            .into_iter()
            .take_while(|&size| size > 0);
        for (number, size) in instruction.more_addresses.iter_mut().zip(sizes) {
            let registers = Register::new(File::Vector, (*number).into()).span(size.into());
            *number = place(self.stand_ins.meant(registers).first).number() as u8;
        }
        // From RDNA3 on, the short encodings have only the halves of the first 128 VGPRs.
        let mut types = instruction
            .op
            .dst_types()
            .into_iter()
            .chain(instruction.op.src_types());
        if target.has(Features::HALF_REGISTERS)
            && instruction.encoding == Encoding::Native
            && types.any(|ty| ty.is_narrow())
            && wavesmith_isa::encode(target, &instruction).is_err()
        {
            instruction.encoding = Encoding::E64;
        }
        instruction
    }
}

impl Program {
    pub fn push_instruction(&mut self, new: VirtualInstruction) -> Result<&mut Item> {
        self.new_instructions += 1;
        let instruction = &new.instruction;
        let (op, mut step) = (instruction.op, Step::new(self.target, instruction));
        let indexing = match op.format().is_vector_alu() {
            true => self.indexing,
            false => 0,
        };
        for access in &mut step.accesses {
            // GCN encodes only where an image's address starts, and the image decides how much is read.
            if op.format() == Format::Mimg && access.place == Place::Src(role::ADDRESS as _) {
                access.registers = new.stand_ins.whole(access.registers);
            }
            access.registers = new.stand_ins.meant(access.registers);
            let (first, owner) = (access.registers.first, self.owner(access.registers.first));
            if let Some(owner) = owner.filter(|_| access.mode.writes())
                && owner.origin == Origin::Given
                && !self.is_prologue
            {
                return fail(format!("`{}` can only be read", owner.name));
            }
            let is_vector = first.file() == File::Vector;
            let is_indexed = match access.place {
                Place::Src(index) => {
                    index == 0 && op.is(Traits::INDEXED_SRC)
                        || is_vector && indexing >> index & 1 != 0
                }
                Place::Dst(0) => {
                    op.is(Traits::INDEXED_DST) || is_vector && indexing & INDEXED_RESULT != 0
                }
                _ => false,
            };
            if is_indexed {
                // The hardware adds a run-time index to this register's number. So the instruction may use any
                // register from here to the end of the variable, or of the file if this is no variable.
                let end = match owner {
                    Some(owner) => owner.held.first().number() + owner.held.count(),
                    None if self.header.is_some() => {
                        return fail(
                            "an index could take this to any variable's register; index an array, pinned if need be",
                        );
                    }
                    None if is_vector => vreg::ACCUMULATORS.into(),
                    None => Register::VCC.number(),
                };
                access.registers.count = end
                    .saturating_sub(first.number())
                    .max(access.registers.count);
                if access.mode == Mode::Write {
                    access.mode = Mode::Merge;
                }
            }
        }
        match (op, instruction.src) {
            (Op::s_set_gpr_idx_on, [_, Operand::Immediate(mode), ..])
            | (Op::s_set_gpr_idx_mode, [Operand::Immediate(mode), ..]) => self.indexing = mode,
            (Op::s_set_gpr_idx_off, _) => self.indexing = 0,
            _ => {}
        }
        self.push_item(ItemKind::Instruction(new.into()), step)
    }
}
