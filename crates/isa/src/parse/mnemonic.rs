//! Finds the instruction that a mnemonic names.

use super::Cursor;
use crate::form::Form;
use crate::{Encoding, Features, Op, Target};
use rustc_hash::FxHashMap;
use std::ops::Range;

pub(super) const SUFFIXES: [&str; 5] = ["_e32", "_e64", "_sdwa", "_dpp", "_e64_dpp"];

/// Other names for an instruction, used where no instruction has the name itself.
const ALIASES: [(&str, Op); 6] = [
    ("v_accvgpr_read", Op::v_accvgpr_read_b32),
    ("v_accvgpr_write", Op::v_accvgpr_write_b32),
    ("v_mul_lo_i32", Op::v_mul_lo_u32),
    ("v_mqsad_u8", Op::v_mqsad_pk_u16_u8),
    ("s_cmp_ne_u64", Op::s_cmp_lg_u64),
    ("s_ttrace_data", Op::s_ttracedata),
];

/// One target's mnemonics, without suffixes.
pub(crate) struct Mnemonics(FxHashMap<&'static [u8], Op>);

impl Mnemonics {
    pub fn new(target: Target) -> Self {
        let aliases = ALIASES.into_iter().filter(|&(_, op)| {
            op.exists_on(target) && !(op == Op::v_mul_lo_u32 && target.has(Features::RDNA2))
        });
        let spelled = |&op: &Op| Some((op.spelling(target)?, op));
        let former = |&op: &Op| op.former_spellings(target).map(move |name| (name, op));
        let names = aliases
            .chain(Op::ALL.iter().flat_map(former))
            .chain(Op::ALL.iter().filter_map(spelled));
        let mut map = FxHashMap::with_capacity_and_hasher(Op::ALL.len(), Default::default());
        map.extend(names.map(|(name, op)| (name.as_bytes(), op)));
        Self(map)
    }

    #[inline]
    pub fn get(&self, name: &[u8]) -> Option<Op> {
        self.0.get(name).copied()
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
    #[inline]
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
        let is_vop3 = matches!(form.format, crate::Format::Vop3 | crate::Format::Vop3p);
        match self {
            Self::None => true,
            Self::E32 => form.encoding == Encoding::Native && !is_vop3,
            Self::E64 => is_vop3 && form.encoding != Encoding::Dpp,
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
}

/// An unknown mnemonic gives its span.
#[inline(always)]
pub(super) fn parse(cursor: &mut Cursor) -> Result<Mnemonic, Range<usize>> {
    let start = cursor.start();
    let (stem, suffix) = Suffix::split(cursor.word());
    let span = start..cursor.position();
    match cursor.set.mnemonics().get(stem) {
        Some(op) => Ok(Mnemonic {
            op,
            suffix,
            forms: cursor.set.forms(op),
            span,
        }),
        None => Err(span),
    }
}
