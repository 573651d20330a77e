//! Colours finished text for a terminal.

use anstyle::{AnsiColor, Style};
use std::io::{self, Write};

const COMMENT: Style = Style::new().dimmed();
const LABEL: Style = AnsiColor::Yellow.on_default();
const DIRECTIVE: Style = AnsiColor::Magenta.on_default();
const MNEMONIC: Style = Style::new().bold();
const VECTOR: Style = AnsiColor::Green.on_default();
const SCALAR: Style = AnsiColor::Cyan.on_default();
const NUMBER: Style = AnsiColor::Blue.on_default();

/// Statements start with a tab and labels with nothing. Metadata is left plain.
pub fn paint(lines: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
    for line in String::from_utf8_lossy(lines).lines() {
        match line.strip_prefix('\t') {
            Some(statement) => paint_statement(statement, out)?,
            None if line.ends_with(':') && !line.starts_with([' ', 'a']) => {
                write!(out, "{LABEL}{line}{LABEL:#}")?;
            }
            None => out.extend(line.as_bytes()),
        }
        out.push(b'\n');
    }
    Ok(())
}

fn paint_statement(mut rest: &str, out: &mut Vec<u8>) -> io::Result<()> {
    let is_word = |c: char| c.is_ascii_alphanumeric() || "_.$".contains(c);
    let mut is_first = true;
    out.push(b'\t');
    while let Some(first) = rest.chars().next() {
        let word = &rest[..rest.find(|c| !is_word(c)).unwrap_or(rest.len())];
        let through = |end: char| rest[1..].find(end).map_or(rest.len(), |at| at + 2);
        let (length, style) = match first {
            ';' => (rest.len(), COMMENT),
            '"' => (through('"'), Style::new()),
            _ if word.is_empty() => (first.len_utf8(), Style::new()),
            '.' if is_first => (word.len(), DIRECTIVE),
            _ if is_first => (word.len(), MNEMONIC),
            '.' => (word.len(), LABEL),
            '0'..='9' => (word.len(), NUMBER),
            _ if wavesmith_isa::is_register_name(word) => {
                let is_range = rest[word.len()..].starts_with('[');
                let is_vector = first == 'v' && !word.starts_with("vcc");
                let length = if is_range { through(']') } else { word.len() };
                (length, if is_vector { VECTOR } else { SCALAR })
            }
            _ => (word.len(), Style::new()),
        };
        write!(out, "{style}{}{style:#}", &rest[..length])?;
        is_first &= word.is_empty();
        rest = &rest[length..];
    }
    Ok(())
}
