//! The instruction table: what each instruction is called, takes and touches, and its opcodes.

mod traits;
mod types;

pub use traits::Traits;
pub use types::Type;

use crate::{Features, Generation, Target};

/// A family of machine encodings, named as in AMD's manuals. `Smem` includes GCN1's SMRD.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Format {
    Sop2,
    Sopk,
    Sop1,
    Sopc,
    Sopp,
    Smem,
    Vop2,
    Vop1,
    Vopc,
    Vop3,
    Vop3p,
    Vintrp,
    Ds,
    Mubuf,
    Mtbuf,
    Mimg,
    Flat,
    Global,
    Scratch,
    Exp,
}

impl Format {
    /// Whether it runs once for the wave, not once for each lane.
    pub fn is_scalar(self) -> bool {
        use Format::*;
        matches!(self, Sop2 | Sopk | Sop1 | Sopc | Sopp | Smem)
    }

    pub fn is_vector_alu(self) -> bool {
        use Format::*;
        matches!(self, Vop2 | Vop1 | Vopc | Vop3 | Vop3p | Vintrp)
    }
}

/// How one target encodes and spells an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Opcode {
    pub format: Format,
    pub number: u16,
    pub spelling: &'static str,
}

/// An opcode from one generation on, or the instruction's end.
struct Change {
    since: Generation,
    opcode: Option<Opcode>,
}

struct Row {
    name: &'static str,
    format: Format,
    dst: [Type; 2],
    src: [Type; 6],
    traits: Traits,
    requires: Features,
    changes: &'static [Change],
}

const fn padded<const N: usize>(given: &[Type]) -> [Type; N] {
    let mut types = [Type::Absent; N];
    types.split_at_mut(given.len()).0.copy_from_slice(given);
    types
}

macro_rules! opcode {
    ($section:ident $name:ident Gone) => {
        None
    };
    ($section:ident $name:ident $format:ident $($rest:tt)*) => {
        opcode!($format $name $($rest)*)
    };
    ($format:ident $name:ident $number:literal) => {
        opcode!($format $name $number stringify!($name))
    };
    ($format:ident $name:ident $number:literal $spelling:expr) => {
        Some(Opcode {
            format: Format::$format,
            number: $number,
            spelling: $spelling,
        })
    };
}

macro_rules! instructions {
    ($($section:ident {$(
        $name:ident ($($dst:ident)* <- $($src:ident)*)
        [$($since:ident $($format:ident)? $($number:literal $(as $spelling:literal)?)?),* $(; if $feature:ident)?]
        $($trait:ident)*;
    )*})*) => {
        /// An instruction's meaning, under its GCN5 name. Where generations use one name for two
        /// meanings there are two variants: gfx8's `v_add_u32` is [`Op::v_add_co_u32`].
        #[allow(non_camel_case_types)]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Op {
            $($($name,)*)*
        }

        impl Op {
            pub const ALL: &[Op] = &[$($(Op::$name,)*)*];
        }

        static ROWS: [Row; Op::ALL.len()] = [$($(Row {
            name: stringify!($name),
            format: Format::$section,
            dst: padded(&[$(Type::$dst),*]),
            src: padded(&[$(Type::$src),*]),
            traits: Traits::empty()$(.union(Traits::$trait))*,
            requires: Features::empty()$(.union(Features::$feature))?,
            changes: &[$(Change {
                since: Generation::$since,
                opcode: opcode!($section $name $($format)? $($number $($spelling)?)?),
            }),*],
        },)*)*];
    };
}

include!("rows.rs");

impl Op {
    fn row(self) -> &'static Row {
        &ROWS[self as usize]
    }

    pub fn name(self) -> &'static str {
        self.row().name
    }

    /// Its format in the latest generation that has it.
    pub fn format(self) -> Format {
        self.row().format
    }

    /// The types of [`Instruction::dst`](crate::Instruction::dst).
    pub fn dst_types(self) -> [Type; 2] {
        self.row().dst
    }

    /// The types of [`Instruction::src`](crate::Instruction::src). A buffer's resource and a memory
    /// format's scalar offset or base come with the format, and are `Absent` here.
    pub fn src_types(self) -> [Type; 6] {
        self.row().src
    }

    /// The traits in its row. [`Op::traits_on`] adds those that come with its format.
    pub fn traits(self) -> Traits {
        self.row().traits
    }

    pub fn is(self, traits: Traits) -> bool {
        self.traits().intersects(traits)
    }

    pub fn traits_on(self, target: Target) -> Traits {
        let mut traits = self.traits();
        if !self.format().is_scalar() && !self.is(Traits::IGNORES_EXEC) {
            traits |= Traits::READS_EXEC;
        }
        let accesses = self.is(Traits::LOADS | Traits::STORES | Traits::ATOMIC);
        if self.format() == Format::Ds && accesses && target.has(Features::LDS_LIMIT_IN_M0) {
            traits |= Traits::READS_M0;
        }
        traits
    }

    pub fn opcode(self, target: Target) -> Option<Opcode> {
        let row = self.row();
        let mut changes = row.changes.iter();
        let change = changes.rfind(|change| change.since <= target.generation())?;
        change.opcode.filter(|_| target.has(row.requires))
    }

    pub fn exists_on(self, target: Target) -> bool {
        self.opcode(target).is_some()
    }

    /// Its mnemonic on `target`, without an encoding suffix.
    pub fn spelling(self, target: Target) -> Option<&'static str> {
        Some(self.opcode(target)?.spelling)
    }
}
