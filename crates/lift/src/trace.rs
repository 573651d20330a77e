//! Decides how far a block goes.
//!
//! A block runs through unconditional jumps, through branches whose outcome it knows, and past
//! places where other paths join. It ends where EXEC may have grown, since the code that follows
//! is likely to have a faster form for a full wave.

use crate::guess::Guesser;
use crate::journal::{self, Draft, Journal};
use crate::liveness::{Live, Summary};
use crate::sample::Sampler;
use crate::wave::Wave;
use crate::{Code, Facts, Guesses, Machine, Refusal, control, matrix, memory, salu, valu, vliw};
use rustc_hash::FxHashSet;
use std::sync::Arc;
use wavesmith_ir::{Block, Builder, Entry, Exit};
use wavesmith_isa::{Features, Format, Instruction, OpClass, Operand, Traits, sreg};

/// Bounds a back end's working storage, and the code that joining paths repeat.
pub(crate) const MAX_OPERATIONS: usize = 1500;
pub(crate) const MAX_INSTRUCTIONS: usize = 1000;

/// Where an instruction leaves control.
pub(crate) enum Flow {
    Next,
    Jump(u64),
    Leave(Exit),
}

/// How far a block may go.
#[derive(Clone, Copy)]
pub(crate) enum Reach<'a> {
    OneInstruction,
    /// As far as it can, but not past a place at which another block was cut off for its size.
    Far(&'a FxHashSet<Entry>),
    /// As far as it can, which is further if more is known.
    Specialised(&'a Guesser<'a>),
    /// To a jump, or to an address at which another block starts. Its code may be loaded anywhere.
    Basic(&'a dyn Fn(u64) -> bool),
}

impl Reach<'_> {
    pub fn meets_cut(self, pc: u64, mode: u32) -> bool {
        matches!(self, Self::Far(cuts) if cuts.contains(&Entry::new(pc, mode)))
    }
}

pub(crate) struct Trace<'b> {
    wave: Wave<'b>,
    journal: Option<Draft<'b>>,
    exit: Exit,
    /// The address after its last instruction.
    pub end: u64,
    /// Whether that instruction is a call.
    pub calls: bool,
}

impl<'b> Trace<'b> {
    pub fn follow(
        builder: &'b Builder,
        machine: Machine,
        code: &dyn Code,
        entry: Entry,
        reach: Reach<'b>,
    ) -> Self {
        let facts = match reach {
            Reach::Specialised(guesser) => guesser.version.facts.clone(),
            _ => Facts::default(),
        };
        let mut trace = Self {
            wave: Wave::new(builder, machine, entry, facts),
            journal: (machine.keeps_journals && matches!(reach, Reach::Specialised(_)))
                .then(Draft::default),
            exit: Exit::End,
            end: entry.pc,
            calls: false,
        };
        if let Reach::Specialised(guesser) = reach
            && guesser.version.guesses != Guesses::None
        {
            trace.wave.sampler = Some(Sampler::new(builder, guesser.sample));
        }
        trace.exit = match machine.target.has(Features::VLIW) {
            true => vliw::follow(&mut trace.wave, code, entry, reach),
            false => trace.run(code, entry.pc, reach),
        };
        if let Some(journal) = &mut trace.journal {
            trace.exit = journal.cut(trace.exit, entry.pc);
        }
        trace
    }

    fn run(&mut self, code: &dyn Code, mut pc: u64, reach: Reach) -> Exit {
        let wave = &mut self.wave;
        let (builder, machine) = (wave.b, wave.machine);
        wave.is_relocatable = matches!(reach, Reach::Basic(_));
        wave.has_products = matches!(reach, Reach::Far(_) | Reach::Specialised(_));
        let guesser = match reach {
            Reach::Specialised(guesser) => Some(guesser),
            _ => None,
        };
        // After a backward jump the block takes in only scalar code, such as the rest of a loop's
        // test. To go further would translate the loop's body a second time.
        let (start, mut has_gone_back) = (pc, false);
        for count in 0.. {
            // A division's steps vanish only if the block has them all.
            let room =
                MAX_OPERATIONS + usize::from(wave.divisions.are_pending()) * MAX_OPERATIONS / 2;
            if count == MAX_INSTRUCTIONS || builder.operations() > room {
                wave.is_cut_off = true;
                break;
            }
            match reach {
                _ if count > 0 && reach.meets_cut(pc, wave.mode_bits()) => break,
                Reach::OneInstruction if count > 0 => break,
                Reach::Basic(starts_block) if count > 0 && starts_block(pc) => break,
                Reach::Specialised(guesser) if count > 0 && pc == start => {
                    has_gone_back = false;
                    if !guesser.takes_another_pass(builder) {
                        break;
                    }
                }
                _ => {}
            }
            let Ok((instruction, length)) = machine.fetch(code, pc) else {
                return Exit::Illegal(pc);
            };
            let format = instruction.op.format();
            let must_end = ((has_gone_back || wave.exec_may_have_grown()) && !format.is_scalar())
                || (format == Format::Smem && guesser.is_some_and(Guesser::has_guessed_late))
                || wave.indexes_at_run_time(&instruction)
                || wave.learns_descriptor_late(&instruction);
            if count > 0 && must_end {
                break;
            }
            if let Some(journal) = &mut self.journal
                && !format.is_vector_alu()
                && journal.ends_before(machine, code, Entry::new(pc, wave.mode_bits()))
            {
                break;
            }
            let (next, first) = (pc + length as u64, builder.operations());
            builder.set_pc(pc);
            (self.end, self.calls) = (next, instruction.op.is(Traits::CALLS));
            let flow = execute(wave, &instruction, pc, next);
            let is_cut = match &mut self.journal {
                Some(journal) => {
                    journal::is_noted(&instruction) && journal.note(wave, &instruction, pc, first)
                }
                // The liveness analysis then has blocks that start where those with journals do.
                None => machine.keeps_journals && journal::is_wait(&instruction),
            };
            match flow {
                Err(_) => return Exit::Illegal(pc),
                Ok(Flow::Leave(exit)) => {
                    match guesser.and_then(|guesser| guesser.pass(wave, exit, pc)) {
                        Some(target) => pc = target,
                        None => return exit,
                    }
                }
                Ok(Flow::Jump(target)) if !wave.knows_mode() => pc = target,
                Ok(Flow::Jump(target))
                    if target <= start && guesser.is_some() && !has_gone_back =>
                {
                    (pc, has_gone_back) = (target, true);
                }
                // A loop has to leave its block, so that its wave can be made to yield.
                Ok(Flow::Jump(target)) if target <= pc || wave.is_relocatable => {
                    return Exit::Jump(target);
                }
                Ok(Flow::Jump(target)) => pc = target,
                Ok(Flow::Next) => pc = next,
            }
            if !wave.knows_mode() {
                return Exit::Indirect(wave.code_address(pc).value());
            }
            if wave.has_indexed() || is_cut {
                break;
            }
        }
        Exit::Jump(pc)
    }

    pub fn summary(&self) -> Summary {
        self.wave.summary(self.exit)
    }

    /// Whether it ends only because it has reached the greatest size.
    pub fn is_cut_off(&self) -> bool {
        self.wave.is_cut_off
    }

    pub fn has_guessed_descriptors(&self) -> bool {
        self.wave.sampler.as_ref().is_some_and(Sampler::has_pinned)
    }

    pub fn facts(&self, live: &Live) -> Facts {
        self.wave.facts(live)
    }

    pub fn close_journal(&mut self) -> Option<Arc<Journal>> {
        let journal;
        (journal, self.wave.journal_writes) = self.journal.take()?.finish(&self.wave)?;
        Some(journal)
    }

    pub fn finish(self, live: &Live, exit_facts: &[(u64, Facts)]) -> Block {
        self.wave.finish(self.exit, live, exit_facts)
    }
}

/// Applies one instruction. A refused one leaves the wave as it was.
pub(crate) fn execute(
    wave: &mut Wave,
    instruction: &Instruction,
    pc: u64,
    next: u64,
) -> Result<Flow, Refusal> {
    check_registers(instruction)?;
    let format = instruction.op.format();
    if !format.is_scalar() && wave.mode().skips_vectors() {
        return Ok(Flow::Next);
    }
    match format {
        Format::Sop1 | Format::Sop2 | Format::Sopk | Format::Sopc | Format::Sopp => {
            if let Some(flow) = control::execute(wave, instruction, pc, next)? {
                return Ok(flow);
            }
            salu::execute(wave, instruction)?;
        }
        Format::Vop3p | Format::Vop3px if instruction.op.is(Traits::MATRIX) => {
            matrix::execute(wave, instruction)?;
        }
        Format::Vop1
        | Format::Vop2
        | Format::Vopc
        | Format::Vop3
        | Format::Vop3p
        | Format::Vop3px
        | Format::Vopd => {
            valu::execute(wave, instruction)?;
        }
        Format::Smem => memory::scalar::execute(wave, instruction)?,
        Format::Ds
            if matches!(
                instruction.op.class(),
                OpClass::Graphics | OpClass::RayTrace
            ) =>
        {
            return Err(Refusal::Graphics);
        }
        Format::Ds if instruction.op.is(Traits::GDS_ONLY) => {
            return memory::gws::execute(wave, instruction, pc, next);
        }
        Format::Ds => memory::lds::execute(wave, instruction)?,
        Format::Mubuf | Format::Mtbuf => memory::buffer::execute(wave, instruction)?,
        Format::Flat | Format::Global | Format::Scratch => {
            memory::flat::execute(wave, instruction)?;
        }
        Format::Mimg | Format::Vsample => memory::image::execute(wave, instruction)?,
        Format::Vintrp | Format::Vinterp | Format::Ldsdir | Format::Exp => {
            return Err(Refusal::Graphics);
        }
    }
    Ok(Flow::Next)
}

fn check_registers(instruction: &Instruction) -> Result<(), Refusal> {
    let fits = |operand: &Operand| match *operand {
        Operand::Scalar { first, count } => usize::from(first) + usize::from(count) <= sreg::COUNT,
        Operand::Vector { first, count } => first % 256 + u16::from(count) <= 256,
        _ => true,
    };
    match instruction.dst.iter().chain(&instruction.src).all(fits) {
        true => Ok(()),
        false => Err(Refusal::BadOperand("its registers run past the last one")),
    }
}
