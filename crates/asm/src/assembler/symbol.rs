//! Labels, assignments, and the directives that describe symbols.

use super::Assembler;
use crate::expression::Term;
use crate::limits;
use crate::sources::Location;
use crate::symbols::{Definition, Symbol, SymbolId};
use crate::text::{Cursor, Result, mistake, mistake_with_help};
use std::ops::Range;
use wavesmith_hsaco::{Binding, Layout, SymbolKind};

/// A `.size` directive.
pub struct Size(SymbolId, Term, Location);

impl Assembler<'_> {
    pub(super) fn label(&mut self, name: &[u8], span: Range<usize>) -> Result {
        let number = name[0]
            .is_ascii_digit()
            .then(|| str::from_utf8(name).ok()?.parse().ok());
        let symbol = match number.flatten() {
            Some(number) => self.scope.symbols.pass_numbered(number),
            None => self.scope.symbols.named(name),
        };
        self.close_vliw_clause(span.clone())?;
        self.define_label(symbol, span)
    }

    pub(super) fn define_label(&mut self, id: SymbolId, span: Range<usize>) -> Result {
        let symbol = &mut self.scope.symbols[id];
        if symbol.is_defined() {
            let help = "a label in a macro or a repetition needs a name with `\\@`, or a number as in `1:`";
            return Err(mistake_with_help(
                span,
                format!("`{}` is already defined", symbol.name()),
                help,
            ));
        }
        symbol.define(Definition::Label(self.sections.address()));
        if !symbol.is_temporary {
            self.registers.start_run();
            self.kernels.last_label = Some(id);
        }
        Ok(())
    }

    /// What follows `NAME =`.
    pub(super) fn assign(
        &mut self,
        name: &[u8],
        span: Range<usize>,
        cursor: &mut Cursor,
    ) -> Result {
        if name == b"." {
            return self.origin(cursor).and_then(|()| cursor.expect_end());
        }
        let value = self.expression(cursor)?;
        cursor.expect_end()?;
        let id = self.scope.symbols.named(name);
        let symbol = &mut self.scope.symbols[id];
        if symbol.address().is_some() {
            return Err(mistake(
                span,
                format!(
                    "`{}` is a label, and cannot be given a value",
                    symbol.name()
                ),
            ));
        }
        symbol.define(Definition::Variable(value));
        self.registers.note_assignment();
        symbol.defined_for = None;
        Ok(())
    }

    /// `.set` and `.equ`; or `.equiv`, which refuses to redefine.
    pub(super) fn set(&mut self, may_redefine: bool, cursor: &mut Cursor) -> Result {
        let start = cursor.start();
        let name = cursor.name()?;
        let span = start..cursor.at;
        if !may_redefine && self.is_defined(name) {
            return Err(mistake(span, "this symbol is already defined"));
        }
        cursor.expect(b',')?;
        self.assign(name, span, cursor)
    }

    pub fn is_defined(&self, name: &[u8]) -> bool {
        let layout = self.known_layout().unwrap_or(Layout::Descriptor);
        let symbol = self
            .scope
            .symbols
            .find(name)
            .map(|id| &self.scope.symbols[id]);
        symbol.is_some_and(|s| s.is_defined() && s.defined_for.is_none_or(|own| own == layout))
    }

    pub(super) fn symbol(&mut self, cursor: &mut Cursor) -> Result<SymbolId> {
        Ok(self.scope.symbols.named(cursor.name()?))
    }

    /// `.globl`, `.hidden` and their like.
    pub(super) fn mark_symbols(&mut self, cursor: &mut Cursor, mark: fn(&mut Symbol)) -> Result {
        self.list(cursor, |this, cursor| {
            let id = this.symbol(cursor)?;
            mark(&mut this.scope.symbols[id]);
            Ok(())
        })
    }

    pub(super) fn symbol_type(&mut self, cursor: &mut Cursor) -> Result {
        let id = self.symbol(cursor)?;
        cursor.eat(b',');
        let _ = cursor.eat(b'@') || cursor.eat(b'%') || cursor.eat(b'#');
        let before = *cursor;
        let kind = match &*cursor.name()?.to_ascii_lowercase() {
            b"function" | b"stt_func" => SymbolKind::Function,
            b"object" | b"stt_object" => SymbolKind::Object,
            b"notype" | b"stt_notype" => SymbolKind::Untyped,
            _ => return Err(before.expected("`function`, `object` or `notype`")),
        };
        let symbol = &mut self.scope.symbols[id];
        if symbol.kind != SymbolKind::Kernel {
            symbol.kind = kind;
        }
        Ok(())
    }

    pub(super) fn symbol_size(&mut self, cursor: &mut Cursor) -> Result {
        let id = self.symbol(cursor)?;
        cursor.expect(b',')?;
        let (size, location) = self.located_expression(cursor)?;
        self.sizes.push(Size(id, size, location));
        Ok(())
    }

    pub(super) fn resolve_sizes(&mut self) {
        for Size(id, size, location) in std::mem::take(&mut self.sizes) {
            match self.scope.integer(size) {
                Ok(size) => self.scope.symbols[id].size = size as u64,
                Err(message) => self.report_at(location, message),
            }
        }
    }

    /// `.comm` and `.lcomm`: `NAME, SIZE [, EXPONENT]`. Both take their room in `.bss` at once.
    pub(super) fn common(&mut self, binding: Binding, cursor: &mut Cursor) -> Result {
        let start = cursor.start();
        let id = self.symbol(cursor)?;
        let span = start..cursor.at;
        cursor.expect(b',')?;
        let size = self.integer_in(cursor, 0..=limits::SECTION_BYTES as i64, "a size")? as u64;
        let alignment = if cursor.eat(b',') {
            self.alignment(true, cursor)?
        } else {
            1
        };
        let symbol = &mut self.scope.symbols[id];
        symbol.binding.get_or_insert(binding);
        (symbol.kind, symbol.size) = (SymbolKind::Object, size);

        self.sections.push();
        self.enter_section(".bss");
        let padding = self.padding_for(alignment);
        let result = (self.emit_repeated(&[0], padding, cursor))
            .and_then(|()| self.define_label(id, span))
            .and_then(|()| self.emit_repeated(&[0], size, cursor));
        self.sections.pop();
        result
    }
}
