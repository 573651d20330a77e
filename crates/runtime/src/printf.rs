//! OpenCL C's `printf`. A kernel appends records to a buffer, and the host formats them afterwards.
//!
//! The buffer starts with two 32-bit numbers: the bytes of records so far, and its own size. A
//! record is the id of a format, then the arguments. The metadata lists each format as
//! `ID:COUNT:SIZE:...:TEXT`, with one size for each argument.
//!
//! LLVM 19 counts a word for the terminator of a string whose length is a multiple of four, but does
//! not store it: later arguments come a word early, and the record's last word is never written. So
//! the buffer is filled with a marker first, which shows how many words a record lacks.
//!
//! It also overlooks `%F` and `%A`, and for each of them leaves out the call's last argument, but
//! not from `COUNT`. The conversions that are left without an argument stay text.

use crate::{Buffer, Error, Kernel};
use std::{
    collections::{HashMap, VecDeque},
    ffi::CString,
};
use wavesmith_hsaco::ValueKind;

const HEADER_BYTES: usize = 8;
/// As a float it is a NaN that no operation makes.
const UNWRITTEN: [u8; 4] = [0xd3, 0x5a, 0xb7, 0xff];

/// Where a kernel's `printf` calls go. Pass it in [`DispatchOptions`](crate::DispatchOptions).
#[derive(Clone, Debug)]
pub struct PrintfBuffer {
    pub(crate) buffer: Buffer,
    kernel: Kernel,
}

impl PrintfBuffer {
    /// Once it is full, `printf` returns -1 and prints nothing.
    pub const BYTES: usize = 4 << 20;

    /// `None` if the kernel cannot call `printf`.
    pub fn for_kernel(kernel: &Kernel) -> Result<Option<Self>, Error> {
        let mut parameters = kernel
            .metadata()
            .into_iter()
            .flat_map(|metadata| &metadata.arguments);
        if kernel.0.printf_formats.is_empty()
            || !parameters.any(|parameter| parameter.kind == ValueKind::HiddenPrintfBuffer)
        {
            return Ok(None);
        }
        let buffer = kernel.0.agent.allocate(Self::BYTES)?;
        let printf = Self {
            buffer,
            kernel: kernel.clone(),
        };
        printf.reset(Self::BYTES - HEADER_BYTES)?;
        Ok(Some(printf))
    }

    fn reset(&self, used: usize) -> Result<(), Error> {
        let mut formats = self
            .kernel
            .0
            .printf_formats
            .iter()
            .filter_map(|entry| Format::parse(entry));
        if formats.any(|(_, format)| format.arguments.iter().any(Slot::may_be_short)) {
            self.buffer
                .write(HEADER_BYTES, &UNWRITTEN.repeat(used / 4))?;
        }
        self.buffer.write(0, &[0, Self::BYTES as u32])
    }

    /// Empties it, and returns the text. No kernel may be writing to it.
    pub fn take_text(&self) -> Result<Vec<u8>, Error> {
        let mut used = [0u32];
        self.buffer.read(0, &mut used)?;
        let mut records = vec![0; (used[0] as usize).min(Self::BYTES - HEADER_BYTES)];
        self.buffer.read(HEADER_BYTES, &mut records)?;
        self.reset(records.len())?;
        Ok(format_records(&self.kernel.0.printf_formats, &records))
    }
}

/// A damaged record ends the text, since nothing says where the next one starts.
fn format_records(formats: &[String], mut records: &[u8]) -> Vec<u8> {
    let formats: HashMap<_, _> = formats
        .iter()
        .filter_map(|entry| Format::parse(entry))
        .collect();
    let mut text = Vec::new();
    let mut next = || {
        let id = u32::from_le_bytes(records.split_off(..4)?.try_into().ok()?);
        let format = formats.get(&id)?;
        let record =
            records.split_off(..format.arguments.iter().map(|slot| slot.size as usize).sum())?;
        let unwritten = record
            .rchunks(4)
            .take_while(|word| *word == UNWRITTEN)
            .count();
        let arguments = (0..=unwritten)
            .rev()
            .find_map(|short| split(&format.arguments, record, short))?;
        format.write(arguments, &mut text);
        Some(())
    };
    while next().is_some() {}
    text
}

/// Divides a record into its arguments, given how many strings are a word short.
fn split<'a>(slots: &[Slot], record: &'a [u8], short: usize) -> Option<VecDeque<&'a [u8]>> {
    let Some((slot, later)) = slots.split_first() else {
        return (short == 0).then(VecDeque::new);
    };
    let taking = |size: usize, short: usize| {
        let (argument, rest) = record.split_at(size);
        let mut arguments = split(later, rest, short)?;
        arguments.push_front(argument);
        Some(arguments)
    };
    let size = slot.size as usize;
    if short == 0 || !slot.may_be_short() {
        return taking(size, short);
    }
    let (start, last_word) = record[..size].split_at(size - 4);
    let ends_here = matches!(last_word, [1..=255, 0, 0, 0] | [1..=255, 1..=255, _, 0]);
    let is_text = !start.contains(&0);
    let whole = || (is_text && ends_here).then(|| taking(size, short))?;
    whole().or_else(|| is_text.then(|| taking(size - 4, short - 1))?)
}

struct Slot {
    size: u32,
    is_string: bool,
}

impl Slot {
    fn may_be_short(&self) -> bool {
        self.is_string && self.size >= 8
    }
}

struct Format {
    arguments: Vec<Slot>,
    pieces: Vec<Piece>,
}

enum Piece {
    Text(String),
    Conversion(Conversion),
}

impl Format {
    fn parse(entry: &str) -> Option<(u32, Self)> {
        let (id, rest) = entry.split_once(':')?;
        let (numbers, text) = rest.rsplit_once(':')?;
        let sizes = numbers.split(':').skip(1).map(|size| size.parse().ok());
        let sizes: Vec<u32> = sizes.collect::<Option<_>>()?;
        // `split` recurses once for each.
        let count = Some(sizes.len()).filter(|&count| count <= 1024)?;
        let escapes = [
            ("\\a", "\x07"),
            ("\\b", "\x08"),
            ("\\f", "\x0c"),
            ("\\n", "\n"),
            ("\\r", "\r"),
            ("\\v", "\x0b"),
            ("\\72", ":"),
        ];
        let text = escapes
            .iter()
            .fold(text.to_owned(), |text, (escape, character)| {
                text.replace(escape, character)
            });
        let pieces = Self::pieces(&text, count);
        let conversions = pieces.iter().filter_map(|piece| match piece {
            Piece::Conversion(conversion) => Some(conversion.kind == 's'),
            Piece::Text(_) => None,
        });
        let strings = conversions.chain(std::iter::repeat(false));
        let arguments = sizes
            .into_iter()
            .zip(strings)
            .map(|(size, is_string)| Slot { size, is_string });
        Some((
            id.parse().ok()?,
            Self {
                arguments: arguments.collect(),
                pieces,
            },
        ))
    }

    /// A conversion that is not valid, or that has no argument, stays text.
    fn pieces(mut text: &str, mut arguments: usize) -> Vec<Piece> {
        let mut pieces = Vec::new();
        while let Some((literal, after)) = text.split_once('%') {
            pieces.push(Piece::Text(literal.to_owned()));
            if let Some((conversion, after)) = Conversion::parse(after).filter(|_| arguments > 0) {
                pieces.push(Piece::Conversion(conversion));
                (text, arguments) = (after, arguments - 1);
            } else {
                pieces.push(Piece::Text("%".to_owned()));
                text = after.strip_prefix('%').unwrap_or(after);
            }
        }
        pieces.push(Piece::Text(text.to_owned()));
        pieces
    }

    fn write(&self, mut arguments: VecDeque<&[u8]>, out: &mut Vec<u8>) {
        for piece in &self.pieces {
            match piece {
                Piece::Text(text) => out.extend(text.as_bytes()),
                Piece::Conversion(conversion) => {
                    conversion.write(arguments.pop_front().unwrap_or_default(), out)
                }
            }
        }
    }
}

/// What follows a `%`: `-8.3v4hlf`.
struct Conversion {
    /// Flags, width and precision, which C reads alike.
    style: String,
    elements: usize,
    length: String,
    kind: char,
}

impl Conversion {
    fn parse<'a>(text: &'a str) -> Option<(Self, &'a str)> {
        const WIDEST: u32 = 1 << 16;
        let span = |text: &'a str, set: &str| {
            text.split_at(text.find(|c| !set.contains(c)).unwrap_or(text.len()))
        };
        let digits = "0123456789";
        let (width, rest) = span(span(text, "-+ #0").1, digits);
        let (precision, rest) = rest
            .strip_prefix('.')
            .map_or(("", rest), |rest| span(rest, digits));
        let style = &text[..text.len() - rest.len()];
        let (elements, rest) = rest
            .strip_prefix('v')
            .map_or(("1", rest), |rest| span(rest, digits));
        let (length, rest) = span(rest, "hlzjt");
        let kind = rest
            .chars()
            .next()
            .filter(|&kind| "diouxXcspfFeEgGaA".contains(kind))?;
        let elements = elements
            .parse()
            .ok()
            .filter(|count| [1, 2, 3, 4, 8, 16].contains(count))?;
        let is_sane = |number: &str| {
            number.is_empty() || number.parse().is_ok_and(|number: u32| number <= WIDEST)
        };
        (is_sane(width) && is_sane(precision)).then(|| {
            (
                Self {
                    style: style.to_owned(),
                    elements,
                    length: length.to_owned(),
                    kind,
                },
                &rest[1..],
            )
        })
    }

    fn write(&self, argument: &[u8], out: &mut Vec<u8>) {
        if self.kind == 's' {
            let text = argument.split(|&byte| byte == 0).next().unwrap_or_default();
            return self.call_c(Value::Text(CString::new(text).unwrap_or_default()), out);
        }
        let size = (argument.len() / self.elements.next_power_of_two()).clamp(1, 8);
        for (index, bytes) in argument.chunks_exact(size).take(self.elements).enumerate() {
            out.extend((index > 0).then_some(b','));
            let bits = bytes
                .iter()
                .rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
            let unused = 64
                - 8 * match self.length.as_str() {
                    "hh" => 1,
                    "h" => size.min(2),
                    _ => size,
                };
            let value = match (self.kind, size) {
                ('d' | 'i', _) => Value::Integer(((bits << unused) as i64) >> unused),
                ('o' | 'u' | 'x' | 'X', _) => Value::Integer((bits << unused >> unused) as i64),
                ('c', _) => Value::Character(bits as u8),
                ('p', _) => Value::Pointer(bits),
                (_, 2) => Value::Float(half::f16::from_bits(bits as u16).into()),
                (_, 4) => Value::Float(f32::from_bits(bits as u32).into()),
                _ => Value::Float(f64::from_bits(bits)),
            };
            self.call_c(value, out);
        }
    }

    fn call_c(&self, value: Value, out: &mut Vec<u8>) {
        let length = if matches!(value, Value::Integer(_)) {
            "ll"
        } else {
            ""
        };
        let format =
            CString::new(format!("%{}{length}{}", self.style, self.kind)).unwrap_or_default();
        let print = |buffer: &mut [u8]| {
            let (to, size, format) = (buffer.as_mut_ptr().cast(), buffer.len(), format.as_ptr());
            // SAFETY: the format is one conversion that `parse` has checked, without `*` or `n`,
            // and `write` chose the value's type by its kind.
            let length = unsafe {
                match &value {
                    Value::Integer(value) => {
                        libc::snprintf(to, size, format, *value as libc::c_longlong)
                    }
                    Value::Character(value) => {
                        libc::snprintf(to, size, format, libc::c_int::from(*value))
                    }
                    Value::Pointer(value) => {
                        libc::snprintf(to, size, format, *value as *const libc::c_void)
                    }
                    Value::Float(value) => libc::snprintf(to, size, format, *value),
                    Value::Text(value) => libc::snprintf(to, size, format, value.as_ptr()),
                }
            };
            length.max(0) as usize
        };
        let start = out.len();
        out.resize(start + print(&mut []) + 1, 0);
        print(&mut out[start..]);
        out.pop();
    }
}

enum Value {
    Integer(i64),
    Character(u8),
    Pointer(u64),
    Float(f64),
    Text(CString),
}

#[cfg(test)]
mod tests {
    use super::{UNWRITTEN, format_records};

    fn text(format: &str, arguments: &[&[u8]]) -> String {
        let record = [&7u32.to_le_bytes()[..], &arguments.concat()].concat();
        String::from_utf8(format_records(&[format.to_owned()], &record)).unwrap()
    }

    /// The first three are the examples in the OpenCL C specification's section on `printf`.
    #[test]
    fn formats_as_opencl_c_defines() {
        let floats = bytemuck::bytes_of(&[1f32, 2.0, 3.0, 4.0]);
        assert_eq!(
            text(r"7:1:16:f4 = %2.2v4hlf\n", &[floats]),
            "f4 = 1.00,2.00,3.00,4.00\n"
        );
        assert_eq!(
            text("7:1:4:uc = %#v4hhx", &[&[0xfa, 0xfb, 0xfc, 0xfd]]),
            "uc = 0xfa,0xfb,0xfc,0xfd"
        );
        assert_eq!(text("7:1:8:%s", &[b"string\0\0"]), "string");
        assert_eq!(text("7:1:16:%v3hlg", &[floats]), "1,2,3");
        let (minus_two, big) = ((-2i32).to_le_bytes(), u64::MAX.to_le_bytes());
        assert_eq!(
            text(
                r"7:3:4:4:8:%-4d\72%hu %lu 100%%",
                &[&minus_two, &minus_two, &big]
            ),
            "-2  :65534 18446744073709551615 100%"
        );
    }

    #[test]
    fn strings_that_llvm_stores_a_word_short() {
        let format = "7:3:8:4:8:%s %d %s";
        assert_eq!(
            text(format, &[b"text", b"A\0\0\0", b"hello\0\0\0", &UNWRITTEN]),
            "text 65 hello"
        );
        assert_eq!(
            text(format, &[b"textA\0\0\0", &[0; 4], b"four", &UNWRITTEN]),
            "textA 0 four"
        );
        assert_eq!(
            text(format, &[b"text", &[0; 4], b"four", &UNWRITTEN, &UNWRITTEN]),
            "text 0 four"
        );
    }

    #[test]
    fn arguments_that_llvm_leaves_out() {
        let arguments: [&[u8]; 2] = [&5u32.to_le_bytes(), &f64::INFINITY.to_le_bytes()];
        assert_eq!(text("7:3:4:8:%i %F %x", &arguments), "5 INF %x");
    }

    #[test]
    fn bad_formats_stay_text_and_bad_records_are_dropped() {
        assert_eq!(
            text("7:1:4:%n %*d %99999999999d %d %d", &[&[5, 0, 0, 0]]),
            "%n %*d %99999999999d 5 %d"
        );
        assert_eq!(text("7:1:8:%ld", &[&[1, 2]]), "");
        assert_eq!(text("8:0:other", &[]), "");
    }
}
