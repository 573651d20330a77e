//! The instruction table: what each instruction is called, takes and touches, and its opcodes.

mod class;
mod traits;
mod types;

pub use class::{Datum, ImagePart, Logic, Number, OpClass, Relation, Update};
pub use traits::Traits;
pub use types::Type;

use crate::{Element, Features, Generation, Name, Target};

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
    /// A matrix instruction, after the two dwords that give its scales.
    Vop3px,
    /// Two operations that issue together.
    Vopd,
    Vintrp,
    Vinterp,
    Ldsdir,
    Ds,
    Mubuf,
    Mtbuf,
    Mimg,
    /// RDNA4's format for image instructions that take a sampler.
    Vsample,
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
        matches!(
            self,
            Vop2 | Vop1 | Vopc | Vop3 | Vop3p | Vop3px | Vopd | Vintrp | Vinterp
        )
    }
}

/// How one target encodes and spells an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Opcode {
    pub format: Format,
    pub number: u16,
    pub spelling: Name,
}

/// An opcode from one generation on, or the instruction's end.
struct Change {
    since: Generation,
    requires: Features,
    opcode: Option<Opcode>,
}

struct Row {
    name: Name,
    format: Format,
    dst: [Type; 2],
    src: [Type; 6],
    traits: Traits,
    class: OpClass,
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
            spelling: Name::new($spelling),
        })
    };
}

macro_rules! class {
    () => {
        Plain
    };
    ($class:expr) => {
        $class
    };
}

macro_rules! instructions {
    ($($section:ident {$(
        $name:ident ($($dst:ident)* <- $($src:ident)*)
        [$($since:ident $($format:ident)? $($number:literal $(as $spelling:literal)?)? $(; if $feature:ident)?),*]
        $($trait:ident)* $(= $class:expr)?;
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

        static ROWS: [Row; Op::ALL.len()] = {
        use {Datum::*, Element::*, ImagePart::*, Number::*, OpClass::*, Relation::*, Update::*};
        [$($(Row {
            name: Name::new(stringify!($name)),
            format: Format::$section,
            dst: padded(&[$(Type::$dst),*]),
            src: padded(&[$(Type::$src),*]),
            traits: Traits::empty()$(.union(Traits::$trait))*,
            class: class!($($class)?),
            changes: &[$(Change {
                since: Generation::$since,
                requires: Features::empty()$(.union(Features::$feature))?,
                opcode: opcode!($section $name $($format)? $($number $($spelling)?)?),
            }),*],
        },)*)*]};
    };
}

include!("rows.rs");

impl Op {
    fn row(self) -> &'static Row {
        &ROWS[self as usize]
    }

    pub fn name(self) -> Name {
        self.row().name
    }

    pub fn class(self) -> OpClass {
        self.row().class
    }

    /// Its usual format. [`Op::opcode`] has that of one target.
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

    /// Whether a constant for this source is an f16, although the source is no float. From RDNA3
    /// on, that is so for a 16-bit class test's mask and for a pair of 8-bit floats.
    pub fn has_f16_constant(self, source: usize, target: Target) -> bool {
        target.has(Features::HALF_REGISTERS)
            && (source == 0 && self.is(Traits::WORD_SEL)
                || source == 1
                    && self.class() == OpClass::ClassTest
                    && self.src_types()[0] == Type::F16)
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
        let applies =
            |change: &&Change| change.since <= target.generation() && target.has(change.requires);
        self.row().changes.iter().rfind(applies)?.opcode
    }

    /// The names that it had before `target`'s, which LLVM still takes there.
    pub(crate) fn former_spellings(self, target: Target) -> impl Iterator<Item = Name> {
        let changes = self.row().changes;
        let first = match target.generation() {
            Generation::Gfx11 | Generation::Gfx12 => changes
                .iter()
                .rposition(|change| change.since <= Generation::Gfx10),
            _ if self.is(Traits::MATRIX) && target.has(Features::CDNA3) => None,
            _ => Some(changes.len()),
        };
        let earlier = changes[first.unwrap_or(0)..].iter();
        earlier
            .filter(move |change| change.since <= target.generation() && self.exists_on(target))
            .filter_map(|change| Some(change.opcode?.spelling))
    }

    /// What one half of a dual instruction does.
    pub fn alone(self) -> Self {
        match self {
            Self::v_dual_fmac_f32 => Self::v_fmac_f32,
            Self::v_dual_fmaak_f32 => Self::v_fmaak_f32,
            Self::v_dual_fmamk_f32 => Self::v_fmamk_f32,
            Self::v_dual_mul_f32 => Self::v_mul_f32,
            Self::v_dual_add_f32 => Self::v_add_f32,
            Self::v_dual_sub_f32 => Self::v_sub_f32,
            Self::v_dual_subrev_f32 => Self::v_subrev_f32,
            Self::v_dual_mul_legacy_f32 => Self::v_mul_legacy_f32,
            Self::v_dual_mov_b32 => Self::v_mov_b32,
            Self::v_dual_cndmask_b32 => Self::v_cndmask_b32,
            Self::v_dual_max_f32 => Self::v_max_f32,
            Self::v_dual_min_f32 => Self::v_min_f32,
            Self::v_dual_dot2c_f32_f16 => Self::v_dot2c_f32_f16,
            Self::v_dual_dot2c_f32_bf16 => Self::v_dot2c_f32_bf16,
            Self::v_dual_add_u32 => Self::v_add_u32,
            Self::v_dual_lshlrev_b32 => Self::v_lshlrev_b32,
            Self::v_dual_and_b32 => Self::v_and_b32,
            _ => self,
        }
    }

    pub fn exists_on(self, target: Target) -> bool {
        self.opcode(target).is_some()
    }

    /// Its mnemonic on `target`, without an encoding suffix.
    pub fn spelling(self, target: Target) -> Option<Name> {
        Some(self.opcode(target)?.spelling)
    }
}
