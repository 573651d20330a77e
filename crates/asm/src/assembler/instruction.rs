//! Instruction statements, and the registers that they use.

use super::Assembler;
use super::fixup::Field;
use crate::Severity;
use crate::expression::{NodeId, OutputPosition, Parser, Scope, Term};
use crate::sources::Location;
use crate::symbols::{Address, Definition, SymbolId, Symbols};
use crate::text::{Cursor, Result, mistake, mistake_with_help};
use std::ops::Range;
use wavesmith_hsaco::SectionKind;
use wavesmith_isa::{
    Code, Expressions, Extent, Features, FixupKind, InstructionSet, ParseError, Value,
};

const INSTRUCTION_ALIGNMENT: u32 = 4;

/// For VGPRs, SGPRs and accumulation registers: one more than the highest in use, and where it is first used.
pub type Peaks = [(u16, Location); 3];

/// Instructions with no data or named label between them.
pub struct Run {
    pub start: Address,
    /// The offset after the last.
    pub end: u32,
    pub peaks: Peaks,
    pub wave_lanes: u32,
}

pub struct RegisterUse {
    /// The predefined symbols that count VGPRs and SGPRs: over the source, and per version 2 kernel.
    counters: [[SymbolId; 2]; 2],
    /// The counters and the last run's peaks are at least this, so most instructions need not update them.
    floors: [u16; 3],
    pub runs: Vec<Run>,
    starts_run: bool,
}

impl RegisterUse {
    pub fn new(symbols: &mut Symbols) -> Self {
        let names = [
            [".amdgcn.next_free_vgpr", ".amdgcn.next_free_sgpr"],
            [".kernel.vgpr_count", ".kernel.sgpr_count"],
        ];
        let counters = names.map(|pair| pair.map(|name| symbols.predefine(name, 0)));
        Self {
            counters,
            floors: [0; 3],
            runs: Vec::new(),
            starts_run: true,
        }
    }

    pub fn start_run(&mut self) {
        self.starts_run = true;
    }

    /// The source may set a counter to less, as it may any symbol.
    pub fn note_assignment(&mut self) {
        self.floors = [0; 3];
    }

    pub fn start_kernel(&mut self, symbols: &mut Symbols) {
        self.note_assignment();
        for counter in self.counters[1] {
            symbols[counter].define(Definition::Variable(Term::Integer(0)));
        }
    }

    pub fn memory(&self) -> usize {
        size_of_val(&*self.runs)
    }
}

/// A field of an instruction whose value is not known yet.
pub struct Hole {
    pub field: Field,
    /// In bytes from the start of the instruction.
    pub offset: u8,
    pub node: NodeId,
    /// Of the operand, in the statement.
    pub span: Range<usize>,
}

/// Evaluates operands for the instruction parser.
struct Operands<'a> {
    scope: &'a mut Scope,
    place: OutputPosition,
    /// LLVM makes a literal of a distance between labels, even one that could be inline, and so do we.
    /// Where the instruction has no room for a literal, it is parsed again with this off.
    keeps_distances: bool,
    kept_distance: bool,
    /// The last operand that was not a number.
    deferred: Option<(NodeId, Range<usize>)>,
}

impl Expressions for Operands<'_> {
    fn parse(
        &mut self,
        text: &[u8],
        at: usize,
        extent: Extent,
    ) -> std::result::Result<(Value, usize), ParseError> {
        let mut cursor = Cursor { text, at };
        let mut parser = Parser::new(self.scope, &mut cursor, &self.place);
        let term = match extent {
            Extent::Whole => parser.expression(),
            Extent::Primary => parser.operand(),
        };
        let is_distance = parser.saw_address && self.keeps_distances;
        let value = match term.map_err(|mistake| *mistake)? {
            Term::Integer(value) if !is_distance => Value::Integer(value),
            Term::Float(value) => Value::Float(value),
            term => {
                self.kept_distance |= matches!(term, Term::Integer(_));
                let node = self.scope.node(term);
                self.deferred = Some((node, at..cursor.at));
                Value::Deferred(node.0)
            }
        };
        Ok((value, cursor.at))
    }
}

impl Operands<'_> {
    /// Where an operand was refused for not being a number, says which symbol is missing.
    #[cold]
    fn explain(&mut self, mut error: ParseError, start: usize) -> ParseError {
        if let Some((node, span)) = self.deferred.clone()
            && error.span.start < span.end
            && span.start < error.span.end
            && let Some(missing) = self.scope.missing_symbol(node)
        {
            error.help = Some(missing);
        }
        ParseError {
            span: start + error.span.start..start + error.span.end,
            ..error
        }
    }
}

impl Assembler<'_> {
    #[inline]
    pub(super) fn instruction(&mut self, statement: &[u8], mnemonic: Range<usize>) -> Result {
        let set = match self.target.set {
            Some(set) => set,
            None => {
                let target = self.require_target(mnemonic.clone())?;
                if target.has(Features::VLIW) {
                    return self.vliw_instruction(target, statement, mnemonic);
                }
                *self.target.set.insert(InstructionSet::of(target))
            }
        };
        let (start, address) = (mnemonic.start, self.sections.address());
        if let Some(closing) = self.kernels.closing_directive() {
            return Err(mistake(
                mnemonic,
                format!("expected a setting or `{closing}`"),
            ));
        }
        let text = statement[start..].trim_ascii_end();
        let place = self.place();
        let mut operands = Operands {
            scope: &mut self.scope,
            place,
            keeps_distances: true,
            kept_distance: false,
            deferred: None,
        };
        let parsed = loop {
            match wavesmith_isa::parse_in(set, text, mnemonic.len(), &mut operands) {
                Ok(parsed) => break parsed,
                Err(_) if operands.kept_distance && operands.keeps_distances => {
                    operands.keeps_distances = false
                }
                Err(error) => return Err(Box::new(operands.explain(error, start))),
            }
        };
        let deferred = operands.deferred;
        if let Some(warning) = parsed.warning {
            let warning = ParseError::new(mnemonic.clone(), warning);
            self.report_statement(Severity::Warning, statement, warning);
        }

        let hole = parsed.fixup.map(|fixup| Hole {
            field: match fixup.kind {
                FixupKind::Branch => Field::Branch,
                FixupKind::Literal => Field::Literal,
            },
            offset: fixup.offset,
            node: NodeId(fixup.id),
            span: deferred.map_or(0..0, |(_, span)| start + span.start..start + span.end),
        });
        self.append_code(&parsed.code, hole, mnemonic)?;
        let counts = [
            parsed.next_free_vgpr,
            parsed.next_free_sgpr,
            parsed.next_free_agpr,
        ];
        self.note_registers(address, counts, set.target().wave_lanes);
        Ok(())
    }

    /// Puts one instruction's bytes into the current section.
    #[inline]
    pub(super) fn append_code(
        &mut self,
        code: &Code,
        hole: Option<Hole>,
        mnemonic: Range<usize>,
    ) -> Result {
        let (address, section) = (self.sections.address(), self.sections.contents());
        if section.kind == SectionKind::Zeros {
            return Err(self.only_zeros(mnemonic));
        }
        if address.offset % INSTRUCTION_ALIGNMENT != 0 {
            section.data.resize(
                address.offset.next_multiple_of(INSTRUCTION_ALIGNMENT) as usize,
                0,
            );
            let message = format!(
                "this instruction is at offset {}, which is not a multiple of 4",
                address.offset
            );
            return Err(mistake_with_help(
                mnemonic,
                message,
                "put `.p2align 2` after the data before it",
            ));
        }
        section.alignment = section.alignment.max(INSTRUCTION_ALIGNMENT.into());
        code.append_to(&mut section.data);
        self.budget.held += code.len() as u64;
        self.budget.add_instruction();
        if let Some(hole) = hole {
            let offset = address.offset + u32::from(hole.offset);
            self.add_fixup(
                hole.field,
                Address { offset, ..address },
                hole.node,
                hole.span,
            );
            if hole.field == Field::Branch && self.padding.pads_next() {
                self.sections.contents().data.extend(super::padding::NO_OP);
            }
        }
        self.note_line(address);
        Ok(())
    }

    #[inline]
    pub(super) fn note_registers(&mut self, address: Address, counts: [u16; 3], wave_lanes: u32) {
        let registers = &mut self.registers;
        if std::mem::take(&mut registers.starts_run)
            || registers
                .runs
                .last()
                .is_none_or(|run| (run.start.section, run.end) != (address.section, address.offset))
        {
            registers.floors = [0; 3];
            registers.runs.push(Run {
                start: address,
                end: 0,
                peaks: Peaks::default(),
                wave_lanes,
            });
        }
        let Some(run) = registers.runs.last_mut() else {
            return;
        };
        run.end = self.sections.address().offset;
        for (kind, count) in counts.into_iter().enumerate() {
            if count <= registers.floors[kind] {
                continue;
            }
            registers.floors[kind] = count;
            if count > run.peaks[kind].0 {
                run.peaks[kind] = (count, self.sources.locate(0..0));
            }
            for &counter in registers.counters.iter().filter_map(|pair| pair.get(kind)) {
                if let Definition::Variable(Term::Integer(value)) =
                    &mut self.scope.symbols[counter].current
                {
                    *value = (*value).max(count.into());
                }
            }
        }
    }
}
