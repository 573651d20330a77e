//! Metadata as YAML text, in the dialect that LLVM reads and prints.

use super::{MAX_DEPTH, MetadataError, Value};
use saphyr_parser::{Event, Marker, Parser, ScalarStyle};
use std::fmt::Write;

pub(super) fn parse(text: &str) -> Result<Value, MetadataError> {
    let error = |at: &Marker, message: &str| MetadataError {
        message: message.to_owned(),
        position: Some((at.line().saturating_sub(1), at.col())),
    };
    // The items so far of each open list or map; a map's keys and values alternate.
    let mut open: Vec<Vec<Value>> = Vec::new();
    let mut root = None;
    for event in Parser::new_from_str(text) {
        let (event, span) = event.map_err(|cause| error(cause.marker(), cause.info()))?;
        let fail = |message: &str| Err(error(&span.start, message));
        let value = match event {
            Event::SequenceStart(..) | Event::MappingStart(..) if open.len() == MAX_DEPTH => {
                return fail(&format!("metadata may nest only {MAX_DEPTH} levels deep"));
            }
            Event::SequenceStart(..) | Event::MappingStart(..) => {
                open.push(Vec::new());
                continue;
            }
            Event::SequenceEnd => Value::Array(open.pop().unwrap_or_default()),
            Event::MappingEnd => {
                let mut items = open.pop().unwrap_or_default().into_iter();
                let pairs = std::iter::from_fn(|| items.next().zip(items.next()));
                Value::Map(pairs.collect())
            }
            Event::Scalar(text, style, _, tag) => {
                let is_text = style != ScalarStyle::Plain || tag.is_some_and(|t| t.suffix == "str");
                let typed = if is_text { None } else { typed_scalar(&text) };
                typed.unwrap_or_else(|| text.into_owned().into())
            }
            Event::Alias(_) => return fail("metadata cannot use YAML aliases"),
            _ => continue,
        };
        match open.last_mut() {
            Some(items) => items.push(value),
            None if root.is_none() => root = Some(value),
            None => return fail("metadata is one YAML document, and this starts another"),
        }
    }
    root.ok_or_else(|| MetadataError::new("the metadata is empty"))
}

/// What an unquoted scalar means, unless it is text.
fn typed_scalar(text: &str) -> Option<Value> {
    match text {
        "" | "~" | "null" => return Some(Value::Nil),
        "true" | "True" | "TRUE" => return Some(true.into()),
        "false" | "False" | "FALSE" => return Some(false.into()),
        _ => {}
    }
    if !text
        .trim_start_matches('-')
        .starts_with(|c: char| c.is_ascii_digit())
    {
        return None;
    }
    match text.strip_prefix("0x").or(text.strip_prefix("0X")) {
        Some(hex) => u64::from_str_radix(hex, 16).ok().map(Value::from),
        None => (text.parse::<u64>().map(Value::from).ok())
            .or_else(|| text.parse::<i64>().map(Value::from).ok())
            .or_else(|| text.parse::<f64>().map(Value::from).ok()),
    }
}

/// Whether [`print`] loses nothing of a value. MessagePack can hold more than this YAML can.
pub(super) fn is_printable(value: &Value) -> bool {
    match value {
        Value::Nil | Value::Boolean(_) | Value::Integer(_) => true,
        Value::F64(number) => number.is_finite(),
        Value::String(text) => text.is_str(),
        Value::Array(items) => items.iter().all(is_printable),
        Value::Map(entries) => (entries.iter())
            .all(|(key, value)| !is_block(key) && is_printable(key) && is_printable(value)),
        Value::F32(_) | Value::Binary(_) | Value::Ext(..) => false,
    }
}

pub(super) fn print(value: &Value) -> String {
    let mut text = String::from("---\n");
    print_block(value, 0, &mut text);
    text + "...\n"
}

fn is_block(value: &Value) -> bool {
    value.as_map().is_some_and(|entries| !entries.is_empty())
        || value.as_array().is_some_and(|items| !items.is_empty())
}

/// Prints a value whose first line is already indented.
fn print_block(value: &Value, indent: usize, out: &mut String) {
    let start_line = |out: &mut String, indent| out.extend(std::iter::repeat_n(' ', indent));
    match value {
        Value::Map(entries) if is_block(value) => {
            for (index, (key, value)) in entries.iter().enumerate() {
                start_line(out, if index == 0 { 0 } else { indent });
                print_inline(key, out);
                if is_block(value) {
                    out.push_str(":\n");
                    start_line(out, indent + 2);
                } else {
                    out.push_str(": ");
                }
                print_block(value, indent + 2, out);
            }
        }
        Value::Array(items) if is_block(value) => {
            for (index, item) in items.iter().enumerate() {
                start_line(out, if index == 0 { 0 } else { indent });
                out.push_str("- ");
                print_block(item, indent + 2, out);
            }
        }
        _ => {
            print_inline(value, out);
            out.push('\n');
        }
    }
}

fn print_inline(value: &Value, out: &mut String) {
    let _ = match value {
        Value::Nil => write!(out, "~"),
        Value::Boolean(_) | Value::Integer(_) => write!(out, "{value}"),
        Value::F32(number) => write!(out, "{number:?}"),
        Value::F64(number) => write!(out, "{number:?}"),
        Value::String(text) => print_text(&String::from_utf8_lossy(text.as_bytes()), out),
        Value::Array(items) if items.is_empty() => write!(out, "[]"),
        Value::Map(entries) if entries.is_empty() => write!(out, "{{}}"),
        other => print_text(&other.to_string(), out),
    };
}

fn print_text(text: &str, out: &mut String) -> std::fmt::Result {
    // LLVM reads these as booleans or numbers even in quotes, unless they have a tag.
    let words = [
        "y", "n", "yes", "no", "on", "off", "inf", "infinity", "nan", ".inf", ".nan",
    ];
    if typed_scalar(text).is_some()
        || text.parse::<f64>().is_ok()
        || words.iter().any(|word| word.eq_ignore_ascii_case(text))
    {
        return write!(out, "!str '{text}'");
    }
    let is_plain = text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '.' || c == '_')
        && !text.ends_with(' ')
        && !text.starts_with("...")
        && !text.starts_with(".end_")
        && (text.bytes()).all(|b| b.is_ascii_alphanumeric() || b" ._-".contains(&b));
    if is_plain {
        return out.write_str(text);
    }
    if !text.contains(|c: char| c.is_control() || c == '\u{feff}') {
        return write!(out, "'{}'", text.replace('\'', "''"));
    }
    out.push('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => write!(out, "\\{c}")?,
            ' '..='~' => out.push(c),
            _ => write!(out, "\\U{:08x}", u32::from(c))?,
        }
    }
    out.write_char('"')
}
