//! Parses one modifier.

use super::statement::Span;
use super::{Cursor, Parse, suggest};
use crate::field::Bits;
use crate::symbolic::{self, buffer_format, cache, dpp, swizzle};
use crate::{Features, Modifier};

/// A modifier as written.
#[derive(Clone, Copy, Debug)]
pub(super) struct Given {
    pub modifier: Modifier,
    /// A list's first entry is bit 0.
    pub value: i64,
    /// Which of the value's low bits it sets: some for `dfmt` and `nfmt`, none for `noglc`.
    pub parts: u8,
    pub span: Span,
}

impl Given {
    pub fn merge(&mut self, other: Self) {
        let parts = i64::from(other.parts);
        self.value = self.value & !parts | other.value & parts;
        self.parts |= other.parts;
    }
}

fn is_flag(modifier: Modifier) -> bool {
    use Modifier::*;
    matches!(
        modifier,
        Clamp | High | Glc | Slc | Lds | Tfe | Nv | Gds | Offen | Idxen | Addr64
    ) || matches!(
        modifier,
        Unorm
            | Da
            | R128
            | A16
            | Lwe
            | D16
            | Done
            | Compr
            | Vm
            | RowEn
            | Dlc
            | Scc
            | Sc0
            | Sc1
            | Nt
    )
}

/// Takes a modifier if one comes next. A name with no colon counts only if `flags_too`.
#[inline]
pub(super) fn parse(cursor: &mut Cursor, flags_too: bool) -> Parse<Option<Given>> {
    let start = cursor.position();
    if !cursor.peek(0).is_ascii_alphabetic() {
        return Ok(None);
    }
    let name = cursor.word();
    let after_name = cursor.position();
    // The `::` of a dual instruction may follow a symbol.
    let has_value = cursor.eat(b':') && cursor.peek(0) != b':';
    let found = match has_value {
        true => Some(with_value(cursor, name, start, after_name)?),
        false if flags_too => flag(cursor, name)?,
        false => None,
    };
    let Some((modifier, value, parts)) = found else {
        cursor.rewind(start);
        return Ok(None);
    };
    Ok(Some(Given {
        modifier,
        value,
        parts,
        span: Span::new(start, cursor.position()),
    }))
}

pub(super) const WHOLE: u8 = !0;

fn flag(cursor: &mut Cursor, name: &[u8]) -> Parse<Option<(Modifier, i64, u8)>> {
    let named = |name| Modifier::named(name).filter(|&modifier| is_flag(modifier));
    if let Some(modifier) = named(name) {
        return Ok(Some((modifier, 1, WHOLE)));
    }
    if let Some(modifier) = name.strip_prefix(b"no").and_then(named) {
        return Ok(Some((modifier, 0, 0)));
    }
    if !name.ends_with(b"mirror") {
        return Ok(None);
    }
    let control = dpp::parse(cursor, name)?;
    Ok(control.map(|value| (Modifier::DppControl, value.into(), WHOLE)))
}

/// After `name:`.
fn with_value(
    cursor: &mut Cursor,
    name: &[u8],
    start: usize,
    after_name: usize,
) -> Parse<(Modifier, i64, u8)> {
    use Modifier::*;
    let known = Modifier::named(name).filter(|&modifier| !matches!(modifier, Abs | Sext));
    let Some(modifier) = known else {
        return under_other_name(cursor, name, start, after_name);
    };
    let value = match modifier {
        Offset if cursor.peek(0) == b's' && cursor.eat_call("swizzle") => swizzle::parse(cursor)?,
        Offset | Offset0 | Offset1 | Dmask | RowMask | BankMask | Fi | Cbsz | Abid | Blgp
        | IndexKey | TruthTable | ByteSel | UnusedSdst | UnusedSel | WaitExp | WaitVdst
        | WaitVaVdst | WaitVmVsrc => {
            return Ok((modifier, cursor.integer()?, WHOLE));
        }
        Neg | NegHi | OpSel | OpSelHi | MatrixNeg => list(cursor)?,
        Th => cache::parse_hint(cursor)?,
        Scope => cursor.one_of(&cache::SCOPES)?,
        Dim => symbolic::parse_dimension(cursor)?,
        Omod => factor(cursor, [1, 2, 4].as_slice())?,
        DstSel | Src0Sel | Src1Sel => cursor.one_of(&symbolic::SELECTS)?,
        DstUnused => cursor.one_of(&symbolic::UNUSED)?,
        DppControl => dpp::parse_quad(cursor)?,
        // Both values set the bit: AMD's assembler spelled it `bound_ctrl:0`, for "read zero".
        BoundControl => cursor.number_up_to(1).map(|_| 1)?,
        Format => buffer_format::parse(cursor)?,
        _ => return cursor.fail_from(start, format!("`{}` takes no value", modifier.name())),
    };
    Ok((modifier, value.into(), WHOLE))
}

fn under_other_name(
    cursor: &mut Cursor,
    name: &[u8],
    start: usize,
    after_name: usize,
) -> Parse<(Modifier, i64, u8)> {
    if matches!(name, b"dfmt" | b"nfmt") && !cursor.set.target.has(Features::RDNA_BUFFERS) {
        let field = match name {
            b"dfmt" => buffer_format::DATA,
            _ => buffer_format::NUMBER,
        };
        let others = Bits::from(buffer_format::DEFAULT) & !field.mask();
        let value = others | field.place(cursor.number_up_to(field.max())?);
        return Ok((Modifier::Format, value as i64, field.mask() as u8));
    }
    if name == b"div" {
        return Ok((Modifier::Omod, (3 * factor(cursor, &[1, 2])?).into(), WHOLE));
    }
    cursor.rewind(after_name);
    match dpp::parse(cursor, name)? {
        Some(value) => Ok((Modifier::DppControl, value.into(), WHOLE)),
        None => Err(Box::new(suggest::unknown_modifier(name, start..after_name))),
    }
}

/// The index of the factor that comes next.
fn factor(cursor: &mut Cursor, factors: &[i64]) -> Parse<u32> {
    let start = cursor.start();
    let factor = cursor.integer()?;
    match factors.iter().position(|&known| known == factor) {
        Some(index) => Ok(index as u32),
        None => cursor.fail_from(start, "the factors are `mul:2`, `mul:4` and `div:2`"),
    }
}

fn list(cursor: &mut Cursor) -> Parse<u32> {
    cursor.expect(b'[')?;
    let mut value = cursor.number_up_to(1)?;
    for index in 1..4 {
        if cursor.eat(b',') {
            value |= cursor.number_up_to(1)? << index;
        }
    }
    cursor.expect(b']')?;
    Ok(value)
}
