//! Prints bytes as data directives.

use super::printer::Printer;
use std::io::{self, Write};
use std::ops::Range;
use wavesmith_hsaco::SectionKind;

const LINE_BYTES: usize = 16;
const STRING_LINE_BYTES: usize = 80;
const SHORTEST_STRING: usize = 6;
const HEX: &[u8; 16] = b"0123456789abcdef";

fn is_text(byte: u8) -> bool {
    matches!(byte, b' '..=b'~' | b'\n' | b'\t')
}

impl Printer<'_, '_> {
    pub fn data(&mut self, range: Range<usize>) -> io::Result<()> {
        let mut at = range.start;
        while at < range.end {
            self.marks_through(at)?;
            self.skip_references_before(at);
            let reference = self
                .references
                .first()
                .filter(|reference| reference.offset == at);
            match reference {
                Some(reference) if at + reference.width() <= range.end && reference.width() > 2 => {
                    let directive = if reference.width() == 8 {
                        ".quad"
                    } else {
                        ".long"
                    };
                    let expression = self.expression(reference, true);
                    writeln!(self.out, "\t{directive} {expression}")?;
                    at += reference.width();
                }
                _ => {
                    self.skip_references_before(at + 1);
                    let end =
                        (range.end.min(self.next_mark_offset())).min(self.next_reference_offset());
                    self.bytes(at..end)?;
                    at = end;
                }
            }
        }
        self.skip_references_before(at);
        Ok(())
    }

    fn bytes(&mut self, range: Range<usize>) -> io::Result<()> {
        if self.section.kind == SectionKind::Zeros {
            return writeln!(self.out, "\t.zero {}", range.len());
        }
        let (mut rest, may_be_text) = (
            &self.section.data[range.clone()],
            !self.section.flags.executable,
        );
        // Letters are a string only if a zero ends them. Remembering where a run of letters ended keeps each line
        // inside a long one from scanning it again.
        let mut no_string_before = if may_be_text { 0 } else { usize::MAX };
        while !rest.is_empty() {
            let at = range.end - rest.len();
            let zeros = rest.iter().take_while(|&&byte| byte == 0).count();
            let mut letters = 0;
            if at >= no_string_before {
                letters = rest.iter().take_while(|&&byte| is_text(byte)).count();
                no_string_before = at + letters;
            }
            let taken = if zeros >= LINE_BYTES {
                let zeros = if zeros == rest.len() {
                    zeros
                } else {
                    (at + zeros) / 4 * 4 - at
                };
                writeln!(self.out, "\t.zero {zeros}")?;
                zeros
            } else if letters >= SHORTEST_STRING && rest.get(letters) == Some(&0) {
                self.string(&rest[..letters])?;
                letters + 1
            } else if at.is_multiple_of(4) && rest.len() >= 4 {
                let (dwords, _) = rest[..rest.len().min(LINE_BYTES)].as_chunks();
                self.numbers::<4>("\t.long", dwords)?;
                4 * dwords.len()
            } else {
                let bytes = &rest[..rest.len().min(4 - at % 4)];
                self.numbers::<1>("\t.byte", bytes.as_chunks().0)?;
                bytes.len()
            };
            rest = &rest[taken..];
        }
        Ok(())
    }

    /// Libraries hold megabytes of tables, for which `write!` is too slow.
    fn numbers<const N: usize>(&mut self, directive: &str, numbers: &[[u8; N]]) -> io::Result<()> {
        let mut line = [0; 8 * LINE_BYTES];
        let mut rest = &mut line[..];
        rest.write_all(directive.as_bytes())?;
        for (index, number) in numbers.iter().enumerate() {
            rest.write_all(if index == 0 { b" 0x" } else { b", 0x" })?;
            for &byte in number.iter().rev() {
                rest.write_all(&[byte >> 4, byte & 15].map(|digit| HEX[usize::from(digit)]))?;
            }
        }
        rest.write_all(b"\n")?;
        let unused = rest.len();
        self.out.text(&line[..line.len() - unused])
    }

    fn string(&mut self, text: &[u8]) -> io::Result<()> {
        let mut lines = text.chunks(STRING_LINE_BYTES).peekable();
        while let Some(line) = lines.next() {
            let directive = if lines.peek().is_some() {
                ".ascii"
            } else {
                ".asciz"
            };
            let escaped = line.escape_ascii().to_string().replace("\\'", "'");
            writeln!(self.out, "\t{directive} \"{escaped}\"")?;
        }
        Ok(())
    }
}
