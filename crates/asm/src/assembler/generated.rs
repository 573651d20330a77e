//! Code, data and descriptors that a dialect hands over as values. Each also goes to the listing, as
//! the text that would give it. Their mistakes have no span.

use super::Assembler;
use super::fixup::Field;
use super::instruction::Hole;
use crate::expression::Term;
use crate::text::{Cursor, Result, mistake};
use std::fmt::{self, Write};
use wavesmith_hsaco::setting::Key;
use wavesmith_hsaco::{Binding, Document, KernelDescriptor, Layout, SymbolKind};
use wavesmith_isa::{Instruction, InstructionSet, Target};

/// Where a listing's comments start.
const COMMENT_COLUMN: usize = 56;
const NUMBERS_PER_LINE: usize = 8;
/// For the methods that take the current statement only to point at it.
const NO_STATEMENT: Cursor = Cursor { text: b"", at: 0 };

impl Assembler<'_> {
    fn echo_text(&mut self, text: fmt::Arguments) {
        if self.makes_listing() {
            self.echo(&[text.to_string().as_bytes()]);
        }
    }

    fn echo_instruction(&mut self, text: &str, comment: &str) {
        match comment {
            "" => self.echo_text(format_args!("    {text}")),
            _ => self.echo_text(format_args!("    {text:COMMENT_COLUMN$} // {comment}")),
        }
    }

    /// `symbolic` is an expression for its branch target or its literal. `comment` is for the listing.
    pub fn emit_instruction(
        &mut self,
        target: Target,
        instruction: &Instruction,
        symbolic: Option<&str>,
        comment: impl FnOnce() -> String,
    ) -> Result {
        let encoded = InstructionSet::of(target).encode(instruction);
        let encoded = encoded.map_err(|error| mistake(0..0, error.to_string()))?;
        let mut hole = None;
        if let Some(expression) = symbolic {
            let term = self.expression(&mut Cursor::new(expression.as_bytes()))?;
            let (field, offset) = match encoded.branch_offset() {
                Some(_) => (Field::Branch, 0),
                None => (Field::Literal, encoded.length() as u8 - 4),
            };
            let (node, span) = (self.scope.node(term), 0..0);
            hole = Some(Hole {
                field,
                offset,
                node,
                span,
            });
        }
        let (address, counts) = (self.sections.address(), encoded.next_free_registers());
        self.append_code(&encoded.code(), hole, 0..0)?;
        self.note_registers(address, counts, target.wave_lanes);
        if self.makes_listing() {
            let mut buffer = [0; _];
            let printed = encoded.print(&mut buffer);
            let mut text = String::from_utf8_lossy(&buffer[..printed.length]).into_owned();
            if let Some(expression) = symbolic {
                text.replace_range(printed.number, expression);
            }
            self.echo_instruction(&text, &comment());
        }
        Ok(())
    }

    /// The same for an instruction that the dialect has only as text.
    pub fn emit_instruction_text(
        &mut self,
        text: &str,
        comment: impl FnOnce() -> String,
    ) -> Result {
        self.instruction(text.as_bytes(), 0..0)?;
        if self.makes_listing() {
            self.echo_instruction(text, &comment());
        }
        Ok(())
    }

    pub fn emit_label(&mut self, name: &str) -> Result {
        self.echo_text(format_args!("{name}:"));
        self.label(name.as_bytes(), 0..0)
    }

    /// Pads to a multiple of `1 << exponent` bytes.
    pub fn emit_alignment(&mut self, exponent: u32) -> Result {
        self.echo_text(format_args!(".p2align {exponent}"));
        let padding = self.padding_for(1 << exponent);
        self.emit_padding(padding, None, &NO_STATEMENT)
    }

    /// Numbers of `width` bytes each, which is 1, 2, 4 or 8.
    pub fn emit_numbers(&mut self, width: u8, numbers: &[u64]) -> Result {
        let directive = [".byte", ".short", ".long", ".quad"][width.ilog2() as usize];
        let listed = if self.makes_listing() { numbers } else { &[] };
        for numbers in listed.chunks(NUMBERS_PER_LINE) {
            let mut line = format!("    {directive} {:#x}", numbers[0]);
            numbers[1..]
                .iter()
                .for_each(|number| _ = write!(line, ", {number:#x}"));
            self.echo(&[line.as_bytes()]);
        }
        let bytes = numbers
            .iter()
            .flat_map(|number| number.to_le_bytes().into_iter().take(width.into()));
        self.emit_repeated(&Vec::from_iter(bytes), 1, &NO_STATEMENT)
    }

    pub fn emit_dwords(&mut self, count: u64, dword: u32, comment: &str) -> Result {
        self.echo_text(format_args!(".fill {count}, 4, {dword:#x} // {comment}"));
        self.emit_repeated(&dword.to_le_bytes(), count, &NO_STATEMENT)
    }

    /// Runs `emit` with `name` as the current section.
    pub fn in_section<T>(&mut self, name: &str, emit: impl FnOnce(&mut Self) -> T) -> T {
        self.echo_text(format_args!(".pushsection {name}"));
        self.sections.push();
        self.enter_section(name);
        let result = emit(self);
        self.sections.pop();
        self.echo_text(format_args!(".popsection"));
        result
    }

    /// Starts the code of a kernel, with a global symbol.
    pub fn begin_function(&mut self, name: &str) -> Result {
        self.echo_text(format_args!(".globl {name}\n.type {name},@function"));
        let id = self.scope.symbols.named(name.as_bytes());
        let symbol = &mut self.scope.symbols[id];
        (symbol.binding, symbol.kind) = (Some(Binding::Global), SymbolKind::Function);
        self.emit_alignment(KernelDescriptor::ENTRY_ALIGNMENT.ilog2())?;
        self.emit_label(name)
    }

    pub fn end_function(&mut self, name: &str) {
        self.echo_text(format_args!(".size {name}, . - {name}"));
        let (id, end) = (
            self.scope.symbols.named(name.as_bytes()),
            self.sections.address(),
        );
        let symbol = &mut self.scope.symbols[id];
        symbol.size = symbol
            .address()
            .map_or(0, |start| end.offset - start.offset)
            .into();
    }

    /// As `.amdhsa_kernel` does.
    pub fn emit_descriptor(&mut self, name: &str, settings: &[(Key, u64)]) -> Result {
        self.echo_text(format_args!(".amdhsa_kernel {name}"));
        self.begin_named_descriptor(name.as_bytes(), 0..0, &NO_STATEMENT)?;
        let location = self.sources.locate(0..0);
        for &(key, value) in settings {
            let directive = key.directive().unwrap_or_default();
            self.echo_text(format_args!("    {directive} {value}"));
            self.push_setting(key, Term::Integer(value as i64), location);
        }
        self.echo_text(format_args!(".end_amdhsa_kernel"));
        self.end_kernel(Layout::Descriptor, 0..0)
    }

    /// As `.amdgpu_metadata` does. The listing gets all metadata at its end, once that is complete.
    pub fn emit_metadata(&mut self, document: Document) {
        let location = self.sources.locate(0..0);
        self.add_metadata(document, location);
    }
}
