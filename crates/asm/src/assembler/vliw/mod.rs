//! Evergreen and Northern Islands: kernels, and the object that holds them.
//!
//! A kernel's bytes are known only at its end. Until then `.text` grows by its control-flow
//! instructions alone, which come first, so that a label gets its final address.

mod alu;
mod word;

use super::Assembler;
use super::fixup::{Field, Reference};
use crate::Emit;
use crate::expression::{NodeId, Term};
use crate::sources::Location;
use crate::symbols::{Address, SymbolId};
use crate::text::{Cursor, Result, lower_case, mistake, unknown};
use std::ops::Range;
use wavesmith_hsaco::{Binding, RelocationKind, SymbolKind};
use wavesmith_isa::{Features, Target};
use wavesmith_vliw::{
    AluOp, Function, KERNEL_ALIGNMENT, KernelBuilder, Listing, Object, Op, PADDING, REGISTERS,
    Resources, Statement, Symbol, Usage, Word,
};

/// `.text` is the first section.
const TEXT: u32 = 0;

#[derive(Default)]
pub struct State {
    open: Option<OpenKernel>,
    finished: Vec<(SymbolId, Resources)>,
    packs: bool,
    /// The statement began with `||`.
    joins: bool,
}

struct OpenKernel {
    symbol: SymbolId,
    start: usize,
    /// The bytes of `.text` that stand for its control-flow instructions so far.
    reserved: usize,
    registers: Option<u8>,
    stack_entries: Option<u8>,
    lds_bytes: u32,
    /// `None` until it has an instruction. One with none is taken as the data that it has.
    builder: Option<KernelBuilder>,
    /// By the builder's places. The first is that of `.r600_kernel`.
    places: Vec<Location>,
    /// By the ids of labels and of symbols in literals.
    references: Vec<(NodeId, Location)>,
}

impl Assembler<'_> {
    #[inline]
    pub(super) fn vliw_target(&self) -> Option<Target> {
        (self.target.target).filter(|target| target.has(Features::VLIW))
    }

    /// Takes the `||` that puts an instruction into the bundle of the one before.
    pub(super) fn eat_join(&mut self, cursor: &mut Cursor) -> bool {
        let is_join = self.vliw_target().is_some() && cursor.text[cursor.at..].starts_with(b"||");
        if is_join {
            (cursor.at, self.vliw.joins) = (cursor.at + 2, true);
        }
        is_join
    }

    /// `.r600_target "CHIP"`
    pub(super) fn r600_target(&mut self, cursor: &mut Cursor) -> Result {
        let start = cursor.start();
        let parsed = cursor.text_string()?.parse::<Target>();
        let span = cursor.span_from(start);
        match parsed {
            Ok(target) if target.has(Features::VLIW) => self.declare_target(target, span),
            Ok(target) => self.fatal(span, format!("{target} is not one of the VLIW chips")),
            Err(error) => self.fatal(span, error.to_string()),
        }
    }

    fn require_vliw(&mut self, statement: &Cursor) -> Result<Target> {
        let message = "this needs an Evergreen or Northern Islands target: give `--target`, or start \
            the source with a line such as `.r600_target \"palm\"`";
        (self.vliw_target()).map_or_else(|| self.fatal(statement.whole(), message), Ok)
    }

    /// `.pack CONDITION`
    pub(super) fn set_packing(&mut self, cursor: &mut Cursor) -> Result {
        self.require_vliw(cursor)?;
        self.vliw.packs = cursor.at_end() || self.integer(cursor)? != 0;
        if let Some(builder) = self.vliw.open.as_mut().and_then(|it| it.builder.as_mut()) {
            builder.set_packing(self.vliw.packs);
        }
        Ok(())
    }

    /// `.r600_kernel NAME [lds:BYTES] [registers:COUNT] [stack:ENTRIES]`
    pub(super) fn begin_r600_kernel(&mut self, cursor: &mut Cursor) -> Result {
        let target = self.require_vliw(cursor)?;
        if self.vliw.open.is_some() || self.sections.address().section != TEXT {
            let message = "a kernel must start in `.text`, after the end of the one before";
            return self.fatal(cursor.whole(), message);
        }
        let text = &mut self.sections.contents().data;
        text.resize(text.len().next_multiple_of(4), 0);
        while !text.len().is_multiple_of(KERNEL_ALIGNMENT as usize) {
            text.extend(PADDING.to_le_bytes());
        }
        let (start, name) = (text.len(), cursor.start());
        self.budget.held += u64::from(KERNEL_ALIGNMENT);
        let symbol = self.symbol(cursor)?;
        let defined = self.define_label(symbol, name..cursor.at);
        let mut kernel = OpenKernel {
            symbol,
            start,
            reserved: 0,
            registers: None,
            stack_entries: None,
            lds_bytes: 0,
            builder: None,
            places: vec![self.sources.locate(0..0)],
            references: Vec::new(),
        };
        let mut settings = || {
            while !cursor.at_end() {
                cursor.eat(b',');
                let (before, key) = (*cursor, cursor.word().to_ascii_lowercase());
                let mut value = |most: u32, what| {
                    cursor.expect(b':')?;
                    self.integer_in(cursor, 0..=most.into(), what)
                };
                match &*key {
                    b"lds" => {
                        kernel.lds_bytes = value(target.processor.lds_bytes, "a size")? as u32
                    }
                    b"registers" => {
                        kernel.registers = Some(value(REGISTERS.into(), "a count")? as u8)
                    }
                    b"stack" => kernel.stack_entries = Some(value(255, "a count")? as u8),
                    _ => return Err(before.expected("`lds`, `registers` or `stack`")),
                }
            }
            Ok(())
        };
        let read = settings();
        self.vliw.open = Some(kernel);
        defined.and(read)
    }

    /// Ends the open clause, so that the next address is that of a control-flow instruction.
    pub(super) fn close_vliw_clause(&mut self, span: Range<usize>) -> Result {
        let address = self.sections.address();
        let Some(kernel) = &mut self.vliw.open else {
            return Ok(());
        };
        let Some(builder) = &mut kernel.builder else {
            return Ok(());
        };
        if (address.section, address.offset as usize) != (TEXT, kernel.start + kernel.reserved) {
            let message = "the kernel before this has data among its instructions, or leaves \
                `.text`; put constants after `.end_r600_kernel`";
            return self.fatal(span, message);
        }
        kernel.reserved = 8 * builder.close_clause();
        (self.sections.contents().data).resize(kernel.start + kernel.reserved, 0);
        Ok(())
    }

    pub(super) fn vliw_instruction(
        &mut self,
        target: Target,
        statement: &[u8],
        span: Range<usize>,
    ) -> Result {
        let joins = std::mem::take(&mut self.vliw.joins);
        if self.vliw.open.is_none() {
            let message =
                "an instruction belongs between `.r600_kernel NAME` and `.end_r600_kernel`";
            return self.fatal(span, message);
        }
        let parsed = self.vliw_statement(target, statement, span, joins);
        let (place, packs) = (self.sources.locate(0..0), self.vliw.packs);
        self.budget.add_instruction();
        self.budget.held += 4 * size_of::<Statement>() as u64;
        let kernel = self.vliw.open.as_mut().expect("it was checked above");
        let builder = kernel.builder.get_or_insert_with(|| {
            let mut builder = KernelBuilder::new(target);
            builder.set_packing(packs);
            builder
        });
        match parsed {
            Ok(statement) => builder.push(statement, kernel.places.len()),
            Err(_) => builder.skip(),
        }
        kernel.places.push(place);
        parsed.map(drop)
    }

    fn vliw_statement(
        &mut self,
        target: Target,
        text: &[u8],
        span: Range<usize>,
        joins: bool,
    ) -> Result<Statement> {
        let (mut cursor, mut buffer) = (Cursor { text, at: span.end }, [0; _]);
        let name = str::from_utf8(lower_case(&text[span.clone()], &mut buffer)).unwrap_or_default();
        if let Some(op) = AluOp::from_name(name) {
            let alu = self.alu_operands(op, &mut cursor)?;
            return Ok(Statement::Alu { alu, joins });
        }
        let word = match Op::from_name(name) {
            Some(op) if op.exists_on(target) => Word::new(target, op),
            Some(_) => return Err(mistake(span, format!("{target} has no `{name}`"))),
            None if name == "end" => Word::end(target),
            None => {
                let message = format!("{target} has no instruction or macro `{name}`");
                let known = (AluOp::NAMES.iter().copied())
                    .chain(Op::names().map(|name| -> &str { name }))
                    .chain(self.expansion.names());
                return Err(unknown(span, message, name.as_bytes(), known));
            }
        };
        match joins {
            true => Err(mistake(span, "only ALU instructions form bundles")),
            false => self.word_operands(target, word, &mut cursor),
        }
    }

    /// An id for an expression that is settled at the end of the kernel, or later.
    fn vliw_reference(&mut self, term: Term, span: Range<usize>) -> u32 {
        let reference = (self.scope.node(term), self.sources.locate(span));
        let kernel = self.vliw.open.as_mut().expect("an instruction has one");
        kernel.references.push(reference);
        kernel.references.len() as u32 - 1
    }

    pub(super) fn end_r600_kernel(&mut self, span: Range<usize>) -> Result {
        self.close_vliw_clause(span.clone())?;
        let (Some(mut kernel), Some(target)) = (self.vliw.open.take(), self.vliw_target()) else {
            return Err(mistake(span, "there is no kernel for this to end"));
        };
        if let Some(builder) = kernel.builder.take() {
            self.place_code(&kernel, builder);
        }
        let code = &self.sections.all[TEXT as usize].contents.data[kernel.start..];
        let usage = Usage::of(target, &Listing::read(target, code, &|_| None));
        let symbol = &mut self.scope.symbols[kernel.symbol];
        (symbol.kind, symbol.size) = (SymbolKind::Function, code.len() as u64);
        symbol.binding.get_or_insert(Binding::Global);
        let needed = usage.resources();
        let resources = Resources {
            registers: kernel.registers.unwrap_or(needed.registers),
            stack_entries: kernel.stack_entries.unwrap_or(needed.stack_entries),
            lds_bytes: kernel.lds_bytes,
        };
        if usage.indexes_registers && kernel.registers.is_none() {
            let message = "this kernel indexes registers, so it must say how many it needs: add `registers:COUNT`";
            self.report_at(kernel.places[0], message);
        } else if usage.registers > resources.registers.into() {
            let (last, count) = (usage.registers - 1, resources.registers);
            let message = format!("this kernel uses r{last}, and asks for only {count} registers");
            self.report_at(kernel.places[0], message);
        }
        self.vliw.finished.push((kernel.symbol, resources));
        Ok(())
    }

    fn place_code(&mut self, kernel: &OpenKernel, builder: KernelBuilder) {
        let scope = &mut self.scope;
        let locate = |id: u32| {
            let (node, _) = kernel.references[id as usize];
            let address = scope.label_address(Term::Node(node));
            let offset = address.filter(|address| address.section == TEXT);
            let offset = offset.and_then(|it| (it.offset as usize).checked_sub(kernel.start));
            let index = offset.filter(|it| it % 8 == 0).map(|offset| offset / 8);
            index.ok_or_else(|| {
                (scope.missing_symbol(node))
                    .map_or("expected a label of this kernel".into(), |it| {
                        it.replace("before this line", "in this kernel")
                    })
            })
        };
        let code = match builder.finish(0, locate) {
            Ok(code) => code,
            Err(mistakes) => {
                let report = |it: wavesmith_vliw::Mistake| {
                    self.report_at(kernel.places[it.place], it.message)
                };
                return mistakes.into_iter().for_each(report);
            }
        };
        let text = &mut self.sections.contents().data;
        text.truncate(kernel.start);
        text.extend(&code.bytes);
        for (offset, id) in code.symbols {
            let (node, location) = kernel.references[id as usize];
            let (section, offset) = (TEXT, kernel.start as u32 + offset);
            self.add_located_fixup(Field::Data(4), Address { section, offset }, node, location);
        }
    }

    /// The file that the options ask for.
    pub(super) fn vliw_output(
        &mut self,
        target: Target,
        references: &[Reference],
    ) -> Option<Vec<u8>> {
        if let Some(kernel) = self.vliw.open.take() {
            self.report_at(kernel.places[0], "expected an `.end_r600_kernel` for this");
        }
        let others = self.sections.all[1..].iter().map(|it| &it.contents);
        if let Some(name) = others
            .filter(|it| it.size() > 0)
            .map(|it| it.name.clone())
            .next()
        {
            self.report_general(format!(
                "only `.text` is loaded on {target}, so `{name}` must be empty"
            ));
        }
        if self.errors > 0 {
            return None;
        }
        let (text, symbols) = (&self.sections.all[0].contents.data, &self.scope.symbols);
        let symbol = |id: SymbolId| {
            let (own, offset) = (&symbols[id], symbols[id].address()?.offset);
            Some(Symbol {
                name: own.name(),
                offset,
                size: own.size.min(text.len() as u64 - u64::from(offset)) as u32,
                is_global: own.binding.is_some_and(|binding| binding != Binding::Local),
            })
        };
        let functions = self.vliw.finished.iter().filter_map(|&(id, resources)| {
            let symbol = symbol(id)?;
            Some(Function { symbol, resources })
        });
        let variables = symbols
            .ids()
            .filter(|&id| symbols[id].kind == SymbolKind::Object);
        let addresses = references.iter().filter_map(|reference| {
            let value = i64::from(symbol(reference.symbol)?.offset).wrapping_add(reference.addend);
            (reference.kind == RelocationKind::Abs32)
                .then_some((reference.address.offset, value as u32))
        });
        let mut object = Object {
            target,
            text,
            functions: functions.collect(),
            variables: variables.filter_map(symbol).collect(),
            addresses: addresses.collect(),
            signatures: None,
        };
        object.variables.sort_by_key(|variable| variable.offset);
        object.addresses.sort_unstable();
        Some(match self.options.emit {
            Emit::Hsaco | Emit::Object => object.write(),
            Emit::Raw => object.linked_text(),
            Emit::Listing => {
                let mut listing = Vec::new();
                wavesmith_disasm::disassemble_vliw(&object, &Default::default(), &mut listing)
                    .ok()?;
                listing
            }
        })
    }
}
