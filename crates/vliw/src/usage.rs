//! What a kernel uses: registers, the branch stack, and the slots of its bundles.

use crate::field::POP;
use crate::{Listing, Op, Operand, REGISTERS, Resources, Shape, Statement, Word};
use wavesmith_isa::{Features, Target};

const ELEMENTS_PER_ENTRY: u32 = 4;

/// Counts are of the code, not of a run.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// One more than the highest that it names.
    pub registers: u32,
    /// Whether it also reaches registers through the address register.
    pub indexes_registers: bool,
    /// The most pushes and loops that are open at once.
    pub stack_depth: u32,
    /// What that needs of the hardware's stack, by Mesa's reckoning.
    pub stack_entries: u32,
    pub control_instructions: u32,
    pub alu_clauses: u32,
    pub fetch_clauses: u32,
    pub fetches: u32,
    pub bundles: u32,
    /// The instructions in each slot.
    pub slots: [u32; 5],
    /// How many bundles have one instruction, two, and so on.
    pub bundles_by_size: [u32; 5],
}

impl Usage {
    pub fn of(target: Target, listing: &Listing) -> Self {
        let mut usage = Self::default();
        let (mut stack, mut size) = (Stack::default(), 0);
        for line in &listing.lines {
            match line.statement {
                Statement::Alu { alu, joins } => {
                    if joins {
                        usage.bundles_by_size[size] -= 1;
                    }
                    size = if joins { size + 1 } else { 0 };
                    usage.bundles_by_size[size] += 1;
                    usage.slots[usize::from(line.slot.unwrap_or(0))] += 1;
                    usage.name(alu.register.into(), alu.is_relative);
                    for source in alu.sources() {
                        if let Operand::Register(register) = source.operand {
                            usage.name(register.into(), source.is_relative);
                        }
                    }
                }
                Statement::Word { word, .. } => {
                    for register in word.registers() {
                        usage.name(word.get(register.number), false);
                    }
                    match word.op.shape() {
                        Shape::Vertex | Shape::Texture => usage.fetches += 1,
                        Shape::AluClause => usage.alu_clauses += 1,
                        Shape::FetchClause => usage.fetch_clauses += 1,
                        _ => usage.control_instructions += 1,
                    }
                    usage.follow(target, word, &mut stack);
                }
            }
        }
        usage.control_instructions += usage.alu_clauses + usage.fetch_clauses;
        usage.bundles = usage.bundles_by_size.iter().sum();
        usage
    }

    /// What to set aside for it, LDS apart.
    pub fn resources(&self) -> Resources {
        Resources {
            // The hardware loads the work-item's and the group's ids into the first two.
            registers: self.registers.max(2) as u8,
            stack_entries: self.stack_entries.min(u8::MAX.into()) as u8,
            lds_bytes: 0,
        }
    }

    pub fn alu_instructions(&self) -> u32 {
        self.slots.iter().sum()
    }

    pub fn slots_per_bundle(target: Target) -> u32 {
        if target.has(Features::VLIW4) { 4 } else { 5 }
    }

    /// How many waves with so many registers a SIMD holds. Clause temporaries take 8 of its 256.
    pub fn waves_per_simd(registers: u32) -> u32 {
        ((2 * u32::from(REGISTERS) - 8) / registers.max(1)).min(32)
    }

    fn name(&mut self, register: u32, is_relative: bool) {
        self.registers = self.registers.max(register + 1);
        self.indexes_registers |= is_relative;
    }

    /// Control flow is structured, so the path that takes no jump meets every depth.
    fn follow(&mut self, target: Target, word: Word, stack: &mut Stack) {
        let loop_elements = ELEMENTS_PER_ENTRY * 64 / target.processor.wave_lanes;
        let (pushed, pops) = match word.op {
            Op::loop_start | Op::loop_start_dx10 | Op::loop_start_no_al | Op::push_wqm => {
                (loop_elements, 0)
            }
            Op::push | Op::alu_push_before => (1, 0),
            Op::alu_break | Op::alu_continue => (1, 1),
            Op::call => (loop_elements, 1),
            Op::pop | Op::pop_wqm => (0, word.get(POP)),
            Op::loop_end | Op::alu_pop_after => (0, 1),
            Op::alu_pop2_after => (0, 2),
            _ => return,
        };
        if pushed > 0 {
            stack.push(stack.last().unwrap_or(&0) + pushed);
            let spare = if target.has(Features::VLIW4) { 3 } else { 1 };
            let entries = (stack[stack.len() - 1] + spare).div_ceil(ELEMENTS_PER_ENTRY);
            self.stack_entries = self.stack_entries.max(entries);
            self.stack_depth = self.stack_depth.max(stack.len() as u32);
        }
        stack.truncate(stack.len().saturating_sub(pops as usize));
    }
}

/// For each open push or loop, the elements in use with it.
type Stack = Vec<u32>;
