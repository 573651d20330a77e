//! One instruction whose operands may be variables.
//!
//! The plain parser knows only real registers. So each variable is given a stand-in that the
//! instruction does not otherwise name, and the stand-ins are replaced after allocation.

use super::program::{Item, Kind, Origin};
use super::splice::{Content, Splice, Spliced};
use super::value::{Held, Value};
use super::{Assembler, fail, forms};
use crate::Severity;
use crate::expression::{Number, Parser, Term, read_number};
use crate::text::{Cursor, Mistake, Result, is_name_byte, mistake};
use smallvec::SmallVec;
use std::ops::Range;
use wavesmith_flow::{File, Mode, Place, Register, Registers, Step};
use wavesmith_isa::{
    Expressions, Extent, Instruction, InstructionSet, Op, Operand, ParseError, Target, Traits, vreg,
};

/// The bit of `s_set_gpr_idx_on`'s mode that indexes the result.
const INDEXED_RESULT: i32 = 1 << 3;
/// Suits every tuple of either file.
const STAND_IN_ALIGNMENT: usize = 4;
const WIDEST_OPERAND: u32 = 32;

pub struct Line {
    instruction: Instruction,
    /// Each stand-in, and the first virtual register that it stands for.
    stand_ins: SmallVec<[(Registers, Register); 4]>,
    /// The text of a literal that is not known yet.
    symbolic: Option<String>,
    /// Made by a form: with the named registers that the source gave to it. Any other that it
    /// touches is the form's scratch.
    pub given: Option<SmallVec<[Registers; 2]>>,
}

impl Line {
    fn resolve(&self, registers: Registers) -> Registers {
        let found = self
            .stand_ins
            .iter()
            .find(|(stand_in, _)| stand_in.overlaps(registers));
        found.map_or(registers, |(stand_in, actual)| {
            actual
                .plus(registers.first.number() - stand_in.first.number())
                .span(registers.count)
        })
    }

    /// The virtual registers of its operands, in the order of the text.
    pub fn variables(&self) -> impl Iterator<Item = Registers> {
        (self.stand_ins.iter()).map(|(stand_in, actual)| actual.span(stand_in.count))
    }

    /// Its text, with registers placed as `place` says, and `label` as its destination. `delay` is
    /// the bytes that were inserted since an `s_getpc_b64`, which a relative address must allow for.
    pub fn text(
        &self,
        target: Target,
        place: impl Fn(Register) -> Register,
        label: Option<&str>,
        delay: u32,
    ) -> Result<String> {
        let mut instruction = self.instruction;
        for operand in instruction.dst.iter_mut().chain(&mut instruction.src) {
            if let Some(registers) = Registers::of(*operand) {
                *operand = place(self.resolve(registers).first)
                    .span(registers.count)
                    .operand();
            }
        }
        let encoded = InstructionSet::of(target).encode(&instruction);
        let mut buffer = [0; _];
        let printed = encoded
            .or_else(|error| fail(error.to_string()))?
            .print(&mut buffer);
        let mut text = String::from_utf8_lossy(&buffer[..printed.length]).into_owned();
        if let Some(name) = label.or(self.symbolic.as_deref()) {
            match delay > 0 && name.contains("rel32@") {
                true => text.replace_range(printed.number, &format!("{name}+{delay}")),
                false => text.replace_range(printed.number, name),
            }
        }
        Ok(text)
    }
}

/// Evaluates the operands of a spliced statement, which has only numbers and the assembler's symbols.
struct Operands<'a, 's> {
    assembler: &'a mut Assembler<'s>,
    deferred: Option<Range<usize>>,
}

impl Expressions for Operands<'_, '_> {
    fn parse(
        &mut self,
        text: &[u8],
        at: usize,
        extent: Extent,
    ) -> std::result::Result<(wavesmith_isa::Value, usize), ParseError> {
        use wavesmith_isa::Value::{Deferred, Float, Integer};
        let (mut cursor, place) = (Cursor { text, at }, self.assembler.place());
        let mut parser = Parser::new(&mut self.assembler.scope, &mut cursor, &place);
        let term = match extent {
            Extent::Whole => parser.expression(),
            Extent::Primary => parser.operand(),
        };
        let value = match term {
            Ok(Term::Integer(value)) => Integer(value),
            Ok(Term::Float(value)) => Float(value),
            Ok(Term::Node(_)) => {
                self.deferred = Some(at..cursor.at);
                Deferred(0)
            }
            // The plain assembler has no arithmetic on floats.
            Err(mistake) => {
                cursor.at = at;
                match self.assembler.evaluate(&mut cursor) {
                    Ok(Value::Float(value)) => Float(value),
                    _ => return Err(*mistake),
                }
            }
        };
        Ok((value, cursor.at))
    }
}

fn stand_ins(splices: &[Splice]) -> Result<SmallVec<[(Registers, Register); 4]>> {
    let named = splices.iter().filter_map(|splice| match splice.content {
        Content::Held(held) => Some((held.registers, &splice.span)),
        Content::Text(_) => None,
    });
    let mut chosen = SmallVec::<[(Registers, Register); 4]>::new();
    for (registers, span) in named
        .clone()
        .filter(|(registers, _)| registers.first.is_virtual())
    {
        if chosen
            .iter()
            .any(|(stand_in, first)| first.span(stand_in.count) == registers)
        {
            continue;
        }
        let starts = (0..Register::VCC.number()).step_by(STAND_IN_ALIGNMENT);
        let mut candidates =
            starts.map(|first| Register::new(registers.file(), first).span(registers.count));
        let taken = named
            .clone()
            .map(|named| named.0)
            .chain(chosen.iter().map(|chosen| chosen.0));
        let free =
            candidates.find(|&candidate| !taken.clone().any(|taken| taken.overlaps(candidate)));
        match free.filter(|_| registers.count <= WIDEST_OPERAND) {
            Some(free) => chosen.push((free, registers.first)),
            None => {
                return Err(mistake(
                    span.clone(),
                    "no instruction takes so many registers",
                ));
            }
        }
    }
    Ok(chosen)
}

fn is_unknown(mistake: &ParseError) -> bool {
    mistake.message.starts_with("unknown instruction")
}

impl Assembler<'_> {
    /// Looks for an unknown mnemonic among the forms and the functions.
    fn suggest(&self, name: &[u8], mut mistake: Mistake) -> Mistake {
        let known = self.language.scopes.names().chain(forms::Form::names());
        if is_unknown(&mistake)
            && let Some(nearest) = wavesmith_isa::nearest(&String::from_utf8_lossy(name), known)
        {
            mistake.help = Some(format!("did you mean `{nearest}`?"));
        }
        mistake
    }

    /// An instruction as the source has it.
    pub(super) fn written_instruction(
        &mut self,
        mnemonic: Range<usize>,
        cursor: &mut Cursor,
    ) -> Result {
        let name = cursor.text[mnemonic.clone()].to_ascii_lowercase();
        cursor.at = mnemonic.end;
        let is_branch = name == b"s_branch" || name.starts_with(b"s_cbranch_");
        let label = is_branch.then(|| (cursor.start(), cursor.word()));
        let splices = match label {
            Some((start, [_, ..])) if cursor.at_end() => {
                let content = Content::Text("0".into());
                vec![Splice {
                    span: start..cursor.at,
                    content,
                }]
            }
            Some(_) => return fail("in this block, a branch goes to a label and nothing else"),
            None => self.splices(cursor, true).map_err(|mistake| {
                // A misspelt form has operands that no instruction takes.
                let alone = self.parse_line(&cursor.text[..mnemonic.end], mnemonic.start, &[]);
                let is_whole = cursor.text.get(mnemonic.end) != Some(&b'{');
                let unknown = alone.err().filter(|own| is_whole && is_unknown(own));
                unknown.map_or(mistake, |unknown| self.suggest(&name, unknown))
            })?,
        };
        let line = self.parse_line(cursor.text, mnemonic.start, &splices);
        let line = line.map_err(|mistake| self.suggest(&name, mistake))?;
        let location = self.push_line(line)?.location;
        let (program, Some((_, label))) = (self.program()?, label) else {
            return Ok(());
        };
        program.has_written_branch = true;
        let item = program.items.len() - 1;
        if !label[0].is_ascii_digit() {
            self.language.scopes.add_branch(label, item, location);
            return Ok(());
        }
        let label = match read_number(&mut Cursor::new(label)) {
            Ok(Number::LabelAhead(number)) => self.numbered_label(number, true)?,
            Ok(Number::LabelBehind(number)) => self.numbered_label(number, false)?,
            _ => return fail("inserted waits change distances, so a branch must go to a label"),
        };
        self.program()?.aim(item, label);
        Ok(())
    }

    /// The instruction is what follows `start`.
    pub(super) fn parse_line(
        &mut self,
        statement: &[u8],
        start: usize,
        splices: &[Splice],
    ) -> Result<Line> {
        let (target, stand_ins) = (self.program()?.target, stand_ins(splices)?);
        let spliced = Spliced::new(statement, splices, |held| {
            let found = stand_ins
                .iter()
                .find(|(own, first)| first.span(own.count) == held.registers);
            Ok(found.map_or(held.registers, |found| found.0).to_string())
        })?;
        let text = spliced.text[start..].trim_ascii_end();
        let mut operands = Operands {
            assembler: self,
            deferred: None,
        };
        let parsed = wavesmith_isa::parse(target, text, &mut operands);
        let deferred = operands.deferred;
        let parsed = parsed.map_err(|mut error| {
            error.span = spliced.original(start + error.span.start..start + error.span.end);
            self.explain_operand(
                &mut error,
                splices,
                deferred.clone().map(|span| &text[span]),
            );
            Box::new(error)
        })?;
        if let Some(warning) = parsed.warning {
            let warning = ParseError::new(Cursor::new(statement).whole(), warning);
            self.report_statement(Severity::Warning, statement, warning);
        }
        let decoded = wavesmith_isa::decode(target, &parsed.code);
        let instruction = decoded.or_else(|error| fail(error.to_string()))?.0;
        if instruction.more_addresses != [0; _] && !stand_ins.is_empty() {
            return fail("an instruction with a list of addresses takes only numbered registers");
        }
        Ok(Line {
            instruction,
            stand_ins,
            symbolic: deferred
                .filter(|_| parsed.fixup.is_some())
                .map(|span| self.freeze(&text[span])),
            given: None,
        })
    }

    /// Says what the operand at fault is, since the parser has seen only its stand-in.
    #[cold]
    fn explain_operand(&self, error: &mut ParseError, splices: &[Splice], deferred: Option<&[u8]>) {
        let at_fault = splices.iter().find(|splice| splice.span == error.span);
        let (content, program) = (
            at_fault.map(|splice| &splice.content),
            &self.language.program,
        );
        if let (Some(&Content::Held(held @ Held { registers, .. })), Some(program)) =
            (content, program)
            && registers.first.is_virtual()
        {
            error.help = Some(format!(
                "`{}` is {}",
                program.name_of(registers),
                held.describe()
            ));
        } else if let Some(name) =
            deferred.filter(|name| name.iter().all(|&byte| is_name_byte(byte)))
            && !self.is_defined(name)
        {
            error.help = Some(format!("`{}` is not defined here", name.escape_ascii()));
        }
    }

    /// An expression's text with the numbers that symbols have now, since those may change.
    fn freeze(&self, expression: &[u8]) -> String {
        let words = expression.chunk_by(|&a, &b| is_name_byte(a) == is_name_byte(b));
        let frozen = words.map(|word| match self.symbol_value(word) {
            Some(Value::Integer(value)) => format!("({value})"),
            _ => String::from_utf8_lossy(word).into_owned(),
        });
        frozen.collect::<String>().trim().into()
    }

    pub(super) fn push_line(&mut self, line: Line) -> Result<&mut Item> {
        self.budget.add_instruction();
        let (program, instruction) = (self.program()?, &line.instruction);
        let (op, mut step) = (instruction.op, Step::new(program.target, instruction));
        let indexing = match op.format().is_vector_alu() {
            true => program.indexing,
            false => 0,
        };
        for access in &mut step.accesses {
            access.registers = line.resolve(access.registers);
            let (first, owner) = (
                access.registers.first,
                program.owner(access.registers.first),
            );
            if let Some(owner) = owner.filter(|_| access.mode.writes())
                && owner.origin == Origin::Given
                && !program.is_prologue
            {
                return fail(format!("`{}` can only be read", owner.name));
            }
            let is_vector = first.file() == File::Vector;
            let is_indexed = match access.place {
                Place::Src(index) => {
                    index == 0 && op.is(Traits::INDEXED_SRC)
                        || is_vector && indexing >> index & 1 != 0
                }
                Place::Dst(0) => {
                    op.is(Traits::INDEXED_DST) || is_vector && indexing & INDEXED_RESULT != 0
                }
                _ => false,
            };
            if is_indexed {
                // An index may reach any register of the variable, or else of the file, from here on.
                let end = match owner {
                    Some(owner) => owner.held.first().number() + owner.held.count(),
                    None if program.header.is_some() => {
                        return fail(
                            "an index could take this to any variable's register; index an array, pinned if need be",
                        );
                    }
                    None if is_vector => vreg::ACCUMULATORS.into(),
                    None => Register::VCC.number(),
                };
                access.registers.count = end
                    .saturating_sub(first.number())
                    .max(access.registers.count);
                if access.mode == Mode::Write {
                    access.mode = Mode::Merge;
                }
            }
        }
        match (op, instruction.src) {
            (Op::s_set_gpr_idx_on, [_, Operand::Immediate(mode), ..])
            | (Op::s_set_gpr_idx_mode, [Operand::Immediate(mode), ..]) => program.indexing = mode,
            (Op::s_set_gpr_idx_off, _) => program.indexing = 0,
            _ => {}
        }
        self.push_item(Kind::Instruction(line.into()), step)
    }
}
