//! What each instruction means, written once, as IR.
//!
//! A [`Lifter`] turns machine code into one [`Block`] at a time, specialised to the state in which
//! the block is entered. Each instruction family has a file that says what its members do to a
//! `Wave`, the registers of a wave as symbolic values.

mod bits;
mod control;
mod fork;
mod hardware_register;
mod liveness;
mod matrix;
mod memory;
mod minifloat;
mod mode;
mod operand;
mod salu;
mod trace;
mod valu;
mod wave;

pub use liveness::Live;

use liveness::Liveness;
use trace::{Reach, Trace};
use wavesmith_ir::{Block, Builder, Entry};
use wavesmith_isa::{DecodeError, Instruction, Target};

/// Machine code by address.
pub trait Code {
    /// The bytes from `address` to the end of the code that holds it.
    fn bytes_at(&self, address: u64) -> Option<&[u8]>;
}

/// The parts of the flat address space that lead to LDS and to scratch memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Apertures {
    pub shared: u64,
    pub private: u64,
}

/// The machine that the code runs on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Machine {
    pub target: Target,
    pub apertures: Apertures,
}

/// Why a block leaves by [`Exit::Illegal`](wavesmith_ir::Exit::Illegal).
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("there is no code at this address")]
    NoCode,
    #[error(transparent)]
    Undecodable(#[from] DecodeError),
    #[error("{0}")]
    BadOperand(&'static str),
    #[error("it needs the graphics pipeline")]
    Graphics,
    #[error("it needs a trap handler or a hardware debugger")]
    Privileged,
    #[error("it needs waves that were launched in order, which an AQL packet cannot ask for")]
    OrderedWaves,
    #[error("the hardware traps on it, by design")]
    Forbidden,
    #[error("Wavesmith does not define its meaning")]
    Undefined,
}

pub struct BasicBlock {
    pub block: Block,
    /// The address after its last instruction.
    pub end: u64,
    /// Whether that instruction is a call.
    pub calls: bool,
    pub live_on_entry: Live,
}

/// Lifts the code of one program, and remembers which registers are live where.
pub struct Lifter {
    machine: Machine,
    liveness: Liveness,
}

impl Lifter {
    pub fn new(machine: Machine) -> Self {
        let liveness = Liveness::default();
        Self { machine, liveness }
    }

    /// The block at `entry`, without the register writes that nothing can read.
    pub fn lift(&mut self, code: &dyn Code, entry: Entry) -> Block {
        let builder = self.machine.builder();
        let trace = Trace::follow(&builder, self.machine, code, entry, Reach::Far);
        let live = self.liveness.after(self.machine, code, &trace.summary());
        trace.finish(&live)
    }

    /// For a back end that translates whole programs: a block that ends at its first jump, or
    /// before an address that `starts_block`. The addresses of its exit count from
    /// [`CODE_BASE`](wavesmith_ir::scalar_slot::CODE_BASE), except for an indirect one.
    pub fn lift_basic(
        &mut self,
        code: &dyn Code,
        entry: Entry,
        starts_block: &dyn Fn(u64) -> bool,
    ) -> BasicBlock {
        let builder = self.machine.builder();
        let reach = Reach::Basic(starts_block);
        let trace = Trace::follow(&builder, self.machine, code, entry, reach);
        let summary = trace.summary();
        let live = self.liveness.after(self.machine, code, &summary);
        BasicBlock {
            end: trace.end,
            calls: trace.calls,
            live_on_entry: summary.live_before(live),
            block: trace.finish(&live),
        }
    }
}

impl Machine {
    fn builder(self) -> Builder {
        Builder::new(self.target.wave_lanes)
    }

    /// The one instruction at `entry`, after which all registers are exact.
    pub fn lift_exactly(self, code: &dyn Code, entry: Entry) -> Block {
        Trace::follow(&self.builder(), self, code, entry, Reach::OneInstruction)
            .finish(&Live::EVERYTHING)
    }

    /// The instruction at `pc`, and its length.
    pub fn fetch(self, code: &dyn Code, pc: u64) -> Result<(Instruction, usize), Refusal> {
        let bytes = code.bytes_at(pc).filter(|_| pc.is_multiple_of(4));
        let bytes = bytes.ok_or(Refusal::NoCode)?;
        Ok(wavesmith_isa::decode(self.target, bytes)?)
    }

    /// Why an instruction cannot be run, if it cannot.
    pub fn refusal(self, instruction: &Instruction) -> Option<Refusal> {
        let entry = Entry {
            pc: 0,
            mode: 0,
            full_exec: false,
        };
        let builder = self.builder();
        let mut wave = wave::Wave::new(&builder, self, entry);
        trace::execute(&mut wave, instruction, 0, 4).err()
    }
}
