//! Finds the instruction that a mnemonic names.

use super::bytes::eight_bytes;
use super::{Cursor, NumbersOnly, alias};
use crate::form::Form;
use crate::{Encoding, Format, InstructionSet, Op, Target, Traits};
use rustc_hash::FxHashMap;
use std::hash::{Hash, Hasher};
use std::ops::Range;

pub(super) const SUFFIXES: [&str; 5] = ["_e32", "_e64", "_sdwa", "_dpp", "_e64_dpp"];

/// One target's mnemonics, without suffixes.
pub(crate) struct Mnemonics(FxHashMap<Key, Op>);

/// A name's length, and five overlapping pieces of eight bytes that cover it. Unlike a slice, this
/// is hashed and compared with no branch on the length.
#[derive(PartialEq, Eq)]
struct Key(usize, u64, u64, u64, u64, u64);

/// The first two pieces and the last are enough to spread the names out.
impl Hash for Key {
    #[inline]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write_u64(self.1 ^ self.2.rotate_left(21) ^ self.5.rotate_left(43));
    }
}

impl Key {
    const LONGEST_NAME: usize = 40;

    #[inline(always)]
    fn of(name: &[u8]) -> Self {
        let last = name.len().saturating_sub(8);
        let piece = |index: usize| match name[last.min(8 * index)..].first_chunk() {
            Some(&bytes) => u64::from_le_bytes(bytes),
            None => eight_bytes(name, 0),
        };
        Self(name.len(), piece(0), piece(1), piece(2), piece(3), piece(4))
    }
}

impl Mnemonics {
    pub fn new(target: Target) -> Self {
        let spelled = |&op: &Op| Some((op.spelling(target)?.0, op));
        let former = |&op: &Op| op.former_spellings(target).map(move |name| (name.0, op));
        let aliases: Vec<_> = alias::aliases(target).collect();
        let names = (aliases.iter().map(|(name, op)| (name.as_str(), *op)))
            .chain(Op::ALL.iter().flat_map(former))
            .chain(Op::ALL.iter().filter_map(spelled));
        let mut map = FxHashMap::with_capacity_and_hasher(Op::ALL.len(), Default::default());
        for (name, op) in names {
            assert!(name.len() <= Key::LONGEST_NAME);
            map.insert(Key::of(name.as_bytes()), op);
        }
        Self(map)
    }

    #[inline]
    pub fn get(&self, name: &[u8]) -> Option<Op> {
        self.0.get(&Key::of(name)).copied()
    }
}

impl Op {
    /// The instruction that a mnemonic names on `target`, in either case and with any suffix.
    pub fn named(target: Target, mnemonic: &[u8]) -> Option<Self> {
        let (text, mut numbers) = (mnemonic.to_ascii_lowercase(), NumbersOnly);
        let mut cursor = Cursor::new(InstructionSet::of(target), &text, &text, &mut numbers);
        parse(&mut cursor, 0).ok().map(|mnemonic| mnemonic.op)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Suffix {
    None,
    E32,
    E64,
    Sdwa,
    Dpp,
    E64Dpp,
}

impl Suffix {
    #[inline(always)]
    pub fn split(name: &[u8]) -> (&[u8], Self) {
        match name {
            [stem @ .., b'_', b'e', b'3', b'2'] => (stem, Self::E32),
            [stem @ .., b'_', b'e', b'6', b'4'] => (stem, Self::E64),
            [stem @ .., b'_', b's', b'd', b'w', b'a'] => (stem, Self::Sdwa),
            [stem @ .., b'_', b'e', b'6', b'4', b'_', b'd', b'p', b'p'] => (stem, Self::E64Dpp),
            [stem @ .., b'_', b'd', b'p', b'p'] => (stem, Self::Dpp),
            _ => (name, Self::None),
        }
    }

    pub fn text(self) -> &'static str {
        (self as usize).checked_sub(1).map_or("", |at| SUFFIXES[at])
    }

    #[inline]
    pub fn admits(self, form: &Form) -> bool {
        let is_vop3 = matches!(form.format, Format::Vop3 | Format::Vop3p);
        match self {
            Self::None => true,
            // The lane reads and writes were 32 bits long before GCN3, and LLVM still lets them say so.
            Self::E32 => {
                form.encoding == Encoding::Native
                    && (!is_vop3 || form.traits.contains(Traits::LANE_SELECT))
            }
            Self::E64 => {
                is_vop3 && form.encoding != Encoding::Dpp || form.format == Format::Vinterp
            }
            Self::Sdwa => form.encoding == Encoding::Sdwa,
            Self::Dpp => form.encoding == Encoding::Dpp && !is_vop3,
            Self::E64Dpp => form.encoding == Encoding::Dpp && is_vop3,
        }
    }
}

pub(super) struct Mnemonic {
    pub op: Op,
    pub suffix: Suffix,
    /// All of the instruction's forms, whatever the suffix.
    pub forms: &'static [Form],
    pub span: Range<usize>,
    /// Whether it is an alias that [means the long encoding](alias::means_long_encoding).
    pub is_long_alias: bool,
}

/// An unknown mnemonic gives its span.
#[inline(always)]
pub(super) fn parse(cursor: &mut Cursor, known_length: usize) -> Result<Mnemonic, Range<usize>> {
    let start = cursor.start();
    let (stem, suffix) = Suffix::split(cursor.word_of_at_least(known_length));
    let span = start..cursor.position();
    let (mnemonics, target) = (cursor.set.mnemonics(), cursor.set.target);
    let internal = || mnemonics.get(alias::without_internal_ending(stem, target)?);
    let Some(op) = mnemonics.get(stem).or_else(internal) else {
        return Err(span);
    };
    let is_long_alias = alias::means_long_encoding(stem, op, target);
    let suffix = match (is_long_alias, suffix) {
        (true, Suffix::None | Suffix::E64) => Suffix::E64,
        (true, _) => return Err(span),
        (false, written) => written,
    };
    let forms = cursor.set.forms(op);
    Ok(Mnemonic {
        op,
        suffix,
        forms,
        span,
        is_long_alias,
    })
}
