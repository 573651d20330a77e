//! The machine code of Evergreen and Northern Islands, the VLIW chips before GCN. No I/O.
//!
//! A kernel is a list of control-flow instructions, some of which start a clause that lies after
//! the list. An ALU clause holds bundles of [`Alu`] instructions, and a fetch clause holds loads.
//! Control-flow and fetch instructions are both [`Word`]s. A [`KernelBuilder`] makes a kernel's
//! bytes from [`Statement`]s in the order in which they run, and [`Listing`] gives those back.

mod alu;
mod alu_ops;
mod bundle;
mod clause;
mod kernel;
mod object;
mod pack;
mod ports;
mod print;
mod read;
mod usage;
mod values;
mod word;
mod word_ops;
mod write;

pub use alu::{Alu, Operand, Source, code};
pub use alu_ops::{AluClass, AluOp, Unit};
pub use bundle::{Bundle, Rule, SLOT_NAMES, TRANS};
pub use kernel::{Code, Mistake, Statement, StatementId};
pub use kernel::{KernelBuilder, MAX_CONTROL_BYTES};
pub use object::{Function, Object, ObjectError, Resources, Symbol};
pub use print::Names;
pub use read::{AluClause, Line, Listing, ReadError, control_at, fetch_at};
pub use usage::Usage;
pub use values::{Elements, GlobalWrite};
pub use word::{Field, Register, Selection, Word, field};
pub use word_ops::{Op, Shape};

/// General registers, of four channels each.
pub const REGISTERS: u8 = 128;
pub const CHANNEL_NAMES: &str = "xyzw";
/// A kernel starts at a multiple of this.
pub const KERNEL_ALIGNMENT: u32 = 256;
/// What LLVM puts between kernels.
pub const PADDING: u32 = 0xbf80_0000;

/// Where Mesa's compute driver puts things.
pub mod abi {
    /// Before the arguments lie the group counts, the global sizes and the group sizes.
    pub const FIRST_ARGUMENT: u32 = 36;
    /// The fetch buffers that hold the arguments, as constant buffer 0 does.
    pub const ARGUMENT_BUFFERS: [u32; 2] = [0, 3];
    pub const GLOBAL_BUFFER: u32 = 1;
    /// The object's `.text`, which has its constants too.
    pub const TEXT_BUFFER: u32 = 2;
    pub const MAX_GROUP_ITEMS: u32 = 256;
}

/// Takes `width` bits from `shift` on.
fn bits(word: u64, shift: u32, width: u32) -> u64 {
    word >> shift & ((1 << width) - 1)
}
