//! Parses one operand: a register or a value, and the source modifiers around it.

use super::cursor::is_word_byte;
use super::statement::Span;
use super::{Cursor, Extent, Parse, Value};
use crate::codes::{self, PAIRS, SPECIALS};
use crate::{Features, Operand, Special, sreg};

/// Registers, by the first one's code. A special source has a count of zero, and fits any size.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Registers {
    pub code: u16,
    pub count: u8,
    /// `.l` or `.h`, as whether it is the high half.
    pub half: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Content {
    Off,
    Registers(Registers),
    /// The statement's address list.
    Addresses,
    Value(Value),
}

bitflags::bitflags! {
    /// What is written around an operand.
    #[derive(Clone, Copy, Debug, PartialEq)]
    pub(super) struct Wrappers: u8 {
        const NEG = 1 << 0;
        const ABS = 1 << 1;
        const SEXT = 1 << 2;
        const LIT = 1 << 3;
    }
}

/// An operand as written.
#[derive(Clone, Copy, Debug)]
pub(super) struct Argument {
    pub content: Content,
    pub wrappers: Wrappers,
    pub span: Span,
}

impl Argument {
    #[inline]
    pub const fn new(content: Content) -> Self {
        Self {
            content,
            wrappers: Wrappers::empty(),
            span: Span::EMPTY,
        }
    }

    #[inline]
    pub fn register(registers: Registers) -> Self {
        Self::new(Content::Registers(registers))
    }
}

/// `sext(neg(abs(lit(x))))` is the most that an operand can be, in that order.
#[inline(always)]
pub(super) fn parse(cursor: &mut Cursor) -> Parse<Argument> {
    if cursor.peek(0).is_ascii_digit() {
        return Ok(Argument::new(Content::Value(cursor.value(Extent::Whole)?)));
    }
    parse_wrapped(cursor)
}

fn parse_wrapped(cursor: &mut Cursor) -> Parse<Argument> {
    let mut wrappers = Wrappers::empty();
    let mut closers = [0; 4];
    let mut depth = 0;
    let mut extent = Extent::Whole;
    for (wrapper, name) in [
        (Wrappers::SEXT, "sext"),
        (Wrappers::NEG, "neg"),
        (Wrappers::ABS, "abs"),
        (Wrappers::LIT, "lit"),
    ] {
        cursor.start();
        let closer = if cursor.peek(0) == name.as_bytes()[0] && cursor.eat_call(name) {
            extent = Extent::Whole;
            Some(b')')
        } else if wrapper == Wrappers::ABS && cursor.eat(b'|') {
            extent = Extent::Primary;
            Some(b'|')
        } else if wrapper == Wrappers::NEG && eat_negation(cursor)? {
            None
        } else {
            continue;
        };
        wrappers |= wrapper;
        if let Some(closer) = closer {
            closers[depth] = closer;
            depth += 1;
        }
    }
    let content = match register_or_off(cursor)? {
        Some(content) => content,
        None => Content::Value(cursor.value(extent)?),
    };
    for &closer in closers[..depth].iter().rev() {
        cursor.expect(closer)?;
    }
    Ok(Argument {
        wrappers,
        ..Argument::new(content)
    })
}

/// Takes a minus that is a modifier. Before a number or a symbol it is part of the expression.
fn eat_negation(cursor: &mut Cursor) -> Parse<bool> {
    let start = cursor.position();
    if !cursor.eat(b'-') {
        return Ok(false);
    }
    let after = cursor.position();
    let is_modifier = !cursor.peek(0).is_ascii_digit()
        && (cursor.eat(b'|') || cursor.eat_call("abs") || register_or_off(cursor)?.is_some());
    cursor.rewind(if is_modifier { after } else { start });
    Ok(is_modifier)
}

fn register_or_off(cursor: &mut Cursor) -> Parse<Option<Content>> {
    let start = cursor.start();
    if cursor.peek(0) == b'[' {
        return register_list(cursor).map(|registers| Some(Content::Registers(registers)));
    }
    if let Some(registers) = register(cursor)? {
        return Ok(Some(Content::Registers(registers)));
    }
    let is_off = cursor.identifier() == b"off";
    if !is_off {
        cursor.rewind(start);
    }
    Ok(is_off.then_some(Content::Off))
}

fn register(cursor: &mut Cursor) -> Parse<Option<Registers>> {
    cursor.start();
    match numbered_register(cursor)? {
        None if cursor.peek(0).is_ascii_lowercase() => named_register(cursor),
        found => Ok(found),
    }
}

/// `v1`, `s[2:3]` or `ttmp[base]`, if one starts right here.
#[inline(always)]
pub(super) fn numbered_register(cursor: &mut Cursor) -> Parse<Option<Registers>> {
    let start = cursor.position();
    let codes = &cursor.set.codes;
    let (prefix, first_code, limit) = match cursor.peek(0) {
        b'v' => ("v", codes::FIRST_VGPR, 256),
        b'a' if cursor.set.target.has(Features::ACCUMULATORS) => {
            match [1, 2].map(|ahead| cursor.peek(ahead)) == *b"cc" {
                true => ("acc", codes::FIRST_AGPR, 256),
                false => ("a", codes::FIRST_AGPR, 256),
            }
        }
        b's' => ("s", 0, codes.sgprs.into()),
        b't' if [1, 2, 3].map(|ahead| cursor.peek(ahead)) == *b"tmp" => {
            ("ttmp", codes.first_ttmp, codes.ttmps.into())
        }
        _ => return Ok(None),
    };
    let (digits, number) = cursor.peek_digits(prefix.len());
    let (length, mut first) = (prefix.len() + digits, number.min(1 << 32) as i64);
    if is_word_byte(cursor.peek(length)) && half_suffix(cursor, length).is_none() {
        return Ok(None);
    }
    cursor.rewind(start + length);
    let mut last = first;
    if length == prefix.len() {
        if !cursor.eat(b'[') {
            cursor.rewind(start);
            return Ok(None);
        }
        first = cursor.integer()?;
        last = if cursor.eat(b':') {
            cursor.integer()?
        } else {
            first
        };
        cursor.expect(b']')?;
    }
    if first < 0 || last < first || last >= limit || last - first >= 32 {
        // A call that gave the whole result would keep that in memory, where it is slow to read.
        let Err(error) = fail_range(cursor, start, prefix, [first, last], limit);
        return Err(error);
    }
    let half = half_suffix(cursor, 0);
    if half.is_some() {
        cursor.rewind(cursor.position() + 2);
    }
    Ok(Some(Registers {
        half,
        code: first_code + first as u16,
        count: (last - first + 1) as u8,
    }))
}

#[inline]
fn half_suffix(cursor: &Cursor, ahead: usize) -> Option<bool> {
    let is_suffix = cursor.peek(ahead) == b'.'
        && matches!(cursor.peek(ahead + 1), b'l' | b'h')
        && !is_word_byte(cursor.peek(ahead + 2))
        && cursor.set.target.has(Features::HALF_REGISTERS);
    is_suffix.then(|| cursor.peek(ahead + 1) == b'h')
}

#[cold]
fn fail_range(
    cursor: &mut Cursor,
    start: usize,
    prefix: &str,
    [first, last]: [i64; 2],
    limit: i64,
) -> Parse<std::convert::Infallible> {
    let (target, highest) = (cursor.set.target, limit - 1);
    let message = if let Some(wrong) = [first, last].iter().find(|at| !(0..limit).contains(at)) {
        format!("there is no {prefix}{wrong}: {target} has {prefix}0 to {prefix}{highest}")
    } else if last < first {
        format!("this range runs backwards, from {first} to {last}")
    } else {
        "no operand has more than 32 registers".into()
    };
    cursor.fail_from(start, message)
}

pub(super) fn named_register(cursor: &mut Cursor) -> Parse<Option<Registers>> {
    let start = cursor.position();
    let name = cursor.word();
    // Where there is no `null`, it is a name like any other.
    let exists = name != b"null" || cursor.set.codes.null.is_some();
    let Some((operand, count)) = by_name(name).filter(|_| exists) else {
        cursor.rewind(start);
        return Ok(None);
    };
    match cursor.set.codes.code(operand) {
        Some(code) => Ok(Some(Registers {
            code,
            count,
            half: None,
        })),
        None => {
            let (target, name) = (cursor.set.target, String::from_utf8_lossy(name));
            cursor.fail_from(start, format!("{target} has no `{name}`"))
        }
    }
}

/// Whether this names a register, or is the `v`, `s` or `ttmp` that starts a range.
pub fn is_register_name(name: &str) -> bool {
    let is_named = name != "null" && by_name(name.as_bytes()).is_some();
    is_named
        || ["v", "s", "ttmp"]
            .into_iter()
            .any(|prefix| is_numbered(name, prefix))
}

fn is_numbered(name: &str, prefix: &str) -> bool {
    let digits = name.strip_prefix(prefix);
    digits.is_some_and(|digits| digits.bytes().all(|byte| byte.is_ascii_digit()))
}

/// Whether a symbol with this name needs quotes to be an operand.
pub fn is_reserved_name(name: &str) -> bool {
    let is_accumulator = ["a", "acc"]
        .into_iter()
        .any(|prefix| is_numbered(name, prefix) && name != prefix);
    is_register_name(name) || is_accumulator || matches!(name, "off" | "null")
}

fn by_name(name: &[u8]) -> Option<(Operand, u8)> {
    let scalar = |first, count| Some((Operand::Scalar { first, count }, count));
    let (stem, offset, count) = match name {
        b"m0" => return scalar(sreg::M0, 1),
        b"null" => return Some((Operand::Special(Special::Null), 0)),
        [stem @ .., b'_', b'l', b'o'] => (stem, 0, 1),
        [stem @ .., b'_', b'h', b'i'] => (stem, 1, 1),
        _ => (name, 0, 2),
    };
    if let Some((_, first)) = PAIRS.iter().find(|pair| pair.0.as_bytes() == stem) {
        return scalar(first + offset, count);
    }
    let stem = name.strip_prefix(b"src_").unwrap_or(name);
    let (_, special, _) = SPECIALS.iter().find(|entry| entry.0.as_bytes() == stem)?;
    Some((Operand::Special(*special), 0))
}

/// `[s0, s1]`
fn register_list(cursor: &mut Cursor) -> Parse<Registers> {
    cursor.expect(b'[')?;
    let mut all: Option<Registers> = None;
    loop {
        let start = cursor.start();
        let Some(next) = register(cursor)?.filter(|next| next.count == 1) else {
            return cursor.fail_from(start, "expected a single register");
        };
        let all = all.get_or_insert(Registers { count: 0, ..next });
        if next.code != all.code + u16::from(all.count) || all.count == 16 {
            return cursor.fail_from(start, "a list holds up to 16 consecutive registers");
        }
        all.count += 1;
        if !cursor.eat(b',') {
            return cursor.expect(b']').map(|()| *all);
        }
    }
}

/// After the `[` of `[v4, v[8:9]]`.
pub(super) fn address_list(cursor: &mut Cursor) -> Parse<Vec<(u8, u8)>> {
    let mut entries = Vec::new();
    loop {
        let start = cursor.start();
        let is_vgpr =
            |next: &Registers| next.code >> 8 == codes::FIRST_VGPR >> 8 && next.half.is_none();
        let Some(next) = register(cursor)?.filter(is_vgpr) else {
            return cursor.fail_from(start, "expected a VGPR");
        };
        entries.push((next.code as u8, next.count));
        if !cursor.eat(b',') {
            return cursor.expect(b']').map(|()| entries);
        }
    }
}
