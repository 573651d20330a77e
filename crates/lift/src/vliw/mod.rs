//! Evergreen and Northern Islands.
//!
//! The program counter is always that of a control-flow instruction, so that only loops go back,
//! and a block can start or end within its clause: see [`state`]. Both ways out of a branch share
//! that state. So what one of them does besides, such as a pop, is done at an address of its own:
//! the second half of the instruction.

mod alu;
mod arithmetic;
mod control;
mod memory;
mod state;

pub use state::{initial_mode, slot};

use crate::trace::{Flow, MAX_INSTRUCTIONS, MAX_OPERATIONS, Reach};
use crate::wave::Wave;
use crate::{Code, Facts, Machine, Refusal};
use state::{Position, State, row};
use wavesmith_ir::scalar_slot::MODE;
use wavesmith_ir::{Entry, Exit, Val};
use wavesmith_vliw::{self as vliw, Listing, MAX_CONTROL_BYTES, Shape, Statement};

/// From an instruction to its second half.
const HALF: u64 = 4;

struct Kernel<'w, 'b> {
    wave: &'w mut Wave<'b>,
    /// From the kernel's start on.
    bytes: &'w [u8],
    state: State,
    /// The address of the instruction that is being lifted, which may lie in a clause.
    at: u64,
    is_block_empty: bool,
    /// The dwords of the arguments that the block has read.
    constants: Vec<(u32, Val<'b>)>,
}

/// Lifts a block into `wave`, and says how it leaves.
pub(crate) fn follow(wave: &mut Wave, code: &dyn Code, entry: Entry, reach: Reach) -> Exit {
    let state = State::from_bits(entry.mode, entry.pc);
    let Some(bytes) = code.bytes_at(state.start) else {
        return Exit::Illegal(entry.pc);
    };
    let mut kernel = Kernel::new(wave, bytes, state);
    let exit = kernel.run(entry.pc, reach);
    let mode = kernel.state.to_bits();
    wave.set_scalar(MODE, wave.b.b32(mode));
    exit
}

impl<'w, 'b> Kernel<'w, 'b> {
    fn new(wave: &'w mut Wave<'b>, bytes: &'w [u8], state: State) -> Self {
        Self {
            wave,
            bytes,
            state,
            at: state.start,
            is_block_empty: true,
            constants: Vec::new(),
        }
    }

    fn run(&mut self, mut pc: u64, reach: Reach) -> Exit {
        let guesser = match reach {
            Reach::Specialised(guesser) => Some(guesser),
            _ => None,
        };
        for count in 0.. {
            if count == MAX_INSTRUCTIONS || self.wave.b.operations() > MAX_OPERATIONS {
                self.wave.is_cut_off = true;
                break;
            }
            let is_in_clause = matches!(self.state.position, Position::Clause(_));
            let must_end = matches!(reach, Reach::OneInstruction)
                || reach.meets_cut(pc, self.state.to_bits())
                || (self.wave.exec_may_have_grown() && (is_in_clause || self.touches_lanes(pc)));
            if must_end && !self.is_block_empty {
                break;
            }
            match self.step(pc) {
                Err(_) => return Exit::Illegal(self.at),
                Ok(Flow::Next) => {}
                Ok(Flow::Jump(next)) => pc = next,
                Ok(Flow::Leave(exit)) => {
                    let guesser = guesser.filter(|_| !self.wave.has_indexed());
                    let Some((guesser, next)) =
                        guesser.and_then(|it| Some((it, it.pass(self.wave, exit, pc)?)))
                    else {
                        return exit;
                    };
                    if next <= pc && !guesser.takes_another_pass(self.wave.b) {
                        return Exit::Jump(next);
                    }
                    pc = next;
                }
            }
            self.is_block_empty = false;
        }
        Exit::Jump(pc)
    }

    /// Whether the control-flow instruction at `pc` does more than move masks.
    fn touches_lanes(&self, pc: u64) -> bool {
        let word = self.control_at(self.offset_of(pc));
        word.is_ok_and(|word| !matches!(word.op.shape(), Shape::Branch | Shape::Plain))
    }

    fn offset_of(&self, pc: u64) -> usize {
        (pc - self.state.start) as usize & !7
    }

    fn control_at(&self, offset: usize) -> Result<vliw::Word, Refusal> {
        Ok(vliw::control_at(
            self.wave.machine.target,
            self.bytes,
            offset,
        )?)
    }

    /// The address of the control-flow instruction at an offset.
    fn control_address(&self, offset: usize) -> Result<u64, Refusal> {
        match offset < MAX_CONTROL_BYTES {
            true => Ok(self.state.start + offset as u64),
            false => Err(Refusal::BadOperand(
                "it leads past the most control-flow instructions that a kernel may have",
            )),
        }
    }

    fn begin(&mut self, offset: usize) {
        self.at = self.state.start + offset as u64;
        self.wave.b.set_pc(self.at);
    }

    /// Runs a control-flow instruction, a bundle or a fetch. [`Flow::Next`] stays at `pc`.
    fn step(&mut self, pc: u64) -> Result<Flow, Refusal> {
        let offset = self.offset_of(pc);
        self.begin(offset);
        let word = self.control_at(offset)?;
        let is_second_half = pc % 8 == HALF;
        let words = match self.state.position {
            Position::Launch => {
                self.launch();
                return Ok(Flow::Next);
            }
            Position::Control => return self.control(word, offset, is_second_half),
            Position::Clause(words) => usize::from(words),
        };
        let clause = word.clause().ok_or(Refusal::Undefined)?;
        let inner = clause.start + 8 * words;
        if inner >= clause.end {
            return self.end_clause(word, offset);
        }
        self.begin(inner);
        if word.op.shape() == Shape::AluClause {
            return self.bundle(word, inner, pc - pc % 8, is_second_half);
        }
        self.fetch(vliw::fetch_at(self.wave.machine.target, self.bytes, inner)?)?;
        self.state.position = Position::Clause(words as u8 + 2);
        Ok(Flow::Next)
    }

    /// The first register comes with the work-item's ids, and the second gets the group's.
    fn launch(&mut self) {
        let wave = &mut *self.wave;
        for axis in 0..3u8 {
            let id = wave.scalar(slot::GROUP_ID + axis);
            wave.set_vector(row::channel(1u8, axis), id);
        }
        for mask in [slot::PARKED, slot::CONTINUED, slot::SERVED] {
            wave.set_scalar(mask, wave.b.mask(0));
        }
        self.state.position = Position::Control;
    }

    fn mask(&mut self, slot: u8) -> Val<'b> {
        self.wave.scalar_of(slot, self.wave.b.mask_width())
    }
}

impl Machine {
    /// The text of the VLIW instruction at `pc` in the kernel at `start`, and the reason if a block
    /// has refused it.
    pub fn explain_vliw(self, code: &dyn Code, start: u64, pc: u64) -> (Option<String>, Refusal) {
        let Some(bytes) = code.bytes_at(start) else {
            return (None, Refusal::NoCode);
        };
        let listing = Listing::read(self.target, bytes, &|_| None);
        let (mut control, mut position, mut clause) = (0, Position::Control, 0);
        for line in &listing.lines {
            match line.statement {
                Statement::Alu { joins: true, .. } => {}
                Statement::Word { word, .. } if !word.op.is_fetch() => {
                    (control, position) = (line.offset, Position::Control);
                    let whole = vliw::control_at(self.target, bytes, control).unwrap_or(word);
                    clause = whole.clause().unwrap_or_default().start;
                }
                _ => position = Position::Clause(((line.offset - clause) / 8) as u8),
            }
            if start + line.offset as u64 != pc {
                continue;
            }
            let (builder, pc) = (self.builder(), start + control as u64);
            let state = State {
                depth: state::MAX_DEPTH / 2,
                queued: [state::MAX_QUEUED / 2; 2],
                ..State::at(start, position)
            };
            let entry = Entry::new(pc, state.to_bits());
            let mut wave = Wave::new(&builder, self, entry, Facts::default());
            let refusal = Kernel::new(&mut wave, bytes, state).step(pc).err();
            let text = line.text(self.target, &()).to_string();
            return (Some(text), refusal.unwrap_or(OUT_OF_BOUNDS));
        }
        (None, listing.error.map_or(Refusal::NoCode, Refusal::from))
    }
}

/// Of all refusals, only this one depends on what ran before.
const OUT_OF_BOUNDS: Refusal =
    Refusal::BadOperand("the branch stack or an LDS output queue is empty here, or full");
