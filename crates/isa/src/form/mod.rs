//! Forms: the ways to encode one instruction on one target.
//!
//! A form joins a table row to a generation's layout. It lists the operands in the order of the text,
//! each with its field and what it may hold, and then the modifiers. The parser, encoder, decoder and
//! printer only follow these lists, so none of them knows a format.

mod draft;
mod dual;
mod extended;
mod image;
mod matrix;
mod memory;
mod scalar;
mod slot;
mod vector;

pub(crate) use slot::{Bit, Kind, ModifierSlot, Role, Slot, Style};

use crate::field::{Bits, Field};
use crate::layout::Layout;
use crate::line::Word;
use crate::{Encoding, Format, Modifier, Op, Target, Traits};
use draft::Draft;
use rustc_hash::{FxBuildHasher, FxHashSet};
use std::sync::{Mutex, PoisonError};

pub(crate) type Mnemonic = Word<40>;

/// Dereferences to its shape.
#[derive(Clone, Debug)]
pub(crate) struct Form {
    pub op: Op,
    pub partner: Option<Op>,
    /// The instruction with every operand zero and every modifier at its default.
    pub template: Bits,
    /// The bits in which a word must equal the template to be this form.
    pub identifying: Bits,
    pub mnemonic: Mnemonic,
    shape: &'static Shape,
}

impl std::ops::Deref for Form {
    type Target = Shape;

    #[inline]
    fn deref(&self) -> &Shape {
        self.shape
    }
}

/// What forms that differ only in their opcode share. There are few enough to stay in the cache.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Shape {
    pub encoding: Encoding,
    pub format: Format,
    /// Without a literal.
    pub dwords: u8,
    /// The bits that operands and modifiers occupy.
    pub variable: Bits,
    /// The bits of the modifiers in `modifiers`, and of the slots' `neg`, `abs` and `sext`.
    pub modifier_bits: Bits,
    pub source_modifier_bits: Bits,
    /// A bit for each [`Modifier`] that the text may have, and for each that it must have.
    pub allowed: u64,
    pub required: u64,
    /// Those that LLVM takes although the encoding has no bit for them.
    pub ignored: u64,
    /// Whether some modifier is printed even at its default.
    pub always_shows_modifiers: bool,
    /// The slots' fields that can call for a literal, and whether there always is one.
    pub literal_fields: [Field; 3],
    pub always_literal: bool,
    /// How many different scalar values it can read.
    pub bus_width: u8,
    /// How many scalars it reads that no operand names.
    pub implied_scalars: u8,
    /// Whether some values of a modifier, or some combinations of operands, are not allowed.
    pub has_restricted_modifiers: bool,
    pub traits: Traits,
    pub slots: Vec<Slot>,
    pub modifiers: Vec<ModifierSlot>,
}

impl Shape {
    fn shared(self) -> &'static Self {
        static SHAPES: Mutex<FxHashSet<&Shape>> = Mutex::new(FxHashSet::with_hasher(FxBuildHasher));
        let mut shapes = SHAPES.lock().unwrap_or_else(PoisonError::into_inner);
        shapes.get(&self).copied().unwrap_or_else(|| {
            let shape = Box::leak(Box::new(self));
            shapes.insert(shape);
            shape
        })
    }

    /// The bits of the instruction, its literal apart.
    #[inline]
    pub fn word_mask(&self) -> Bits {
        const MASKS: [Bits; 4] = [!0, !0 >> 96, !0 >> 64, !0 >> 32];
        MASKS[usize::from(self.dwords % 4)]
    }

    /// What comes before an operand in the text.
    #[inline]
    pub fn separator(&self, index: usize) -> &'static str {
        let starts_partner = self.format == Format::Vopd && self.slots[index].role == Role::Dst(1);
        match index <= usize::from(self.format == Format::Exp) || starts_partner {
            true => " ",
            false => ", ",
        }
    }

    pub fn modifier(&self, modifier: Modifier) -> Option<&ModifierSlot> {
        self.modifiers.iter().find(|slot| slot.modifier == modifier)
    }

    /// A modifier's value in `word`: zero if this form lacks it.
    pub fn value(&self, modifier: Modifier, word: Bits) -> i32 {
        self.modifier(modifier).map_or(0, |slot| slot.get(word))
    }
}

/// Every form of `op`, in the order in which the assembler tries them. Where a word fits several,
/// it is the last.
pub(crate) fn forms(op: Op, target: Target) -> Vec<Form> {
    let Some(opcode) = op.opcode(target) else {
        return Vec::new();
    };
    let layout = Layout::of(target);
    let draft = Draft::new(op, target, layout, opcode);
    let drafts = match opcode.format {
        Format::Sop2 | Format::Sopk | Format::Sop1 | Format::Sopc | Format::Sopp => {
            vec![scalar::alu(draft)]
        }
        Format::Smem => scalar::memory(draft),
        Format::Vop1 | Format::Vop2 | Format::Vopc | Format::Vintrp => vector::short(draft),
        Format::Vop3 => vector::long(draft),
        Format::Vop3p | Format::Vop3px if op.is(Traits::MATRIX) => matrix::forms(draft),
        Format::Vop3p | Format::Vop3px => vector::long(draft),
        Format::Vopd => dual::forms(draft),
        Format::Vinterp => vec![vector::direct_interpolation(draft)],
        Format::Ldsdir => vec![memory::direct(draft)],
        Format::Ds => memory::ds(draft),
        Format::Mubuf | Format::Mtbuf => memory::buffer(draft),
        Format::Mimg | Format::Vsample => image::forms(draft),
        Format::Flat | Format::Global | Format::Scratch => memory::flat(draft),
        Format::Exp => memory::export(draft),
    };
    drafts.into_iter().map(Draft::finish).collect()
}
