//! Instructions that the source writes inside a `kernel` or an `automatic` block.

use super::Evaluator;
use super::splice::{ARITHMETIC_OPERAND, Content, Splice, Spliced};
use crate::failure::{Failure, Result, fail, fail_at};
use crate::forms::Form;
use crate::program::{StandIns, VirtualInstruction};
use crate::value::Value;
use crate::{Severity, syntax};
use smallvec::SmallVec;
use std::ops::Range;
use wavesmith_asm::dialect::{Cursor, Number, Term, is_name_byte, read_number};
use wavesmith_isa::{Expressions, Extent, NumbersOnly, Op, ParseError, Type};

/// Evaluates the operands of a spliced statement, which has only numbers and the assembler's symbols.
struct Operands<'e, 'a, 's> {
    evaluator: &'e mut Evaluator<'a, 's>,
    deferred: Option<Range<usize>>,
}

impl Expressions for Operands<'_, '_, '_> {
    fn parse(
        &mut self,
        text: &[u8],
        at: usize,
        extent: Extent,
    ) -> std::result::Result<(wavesmith_isa::Value, usize), ParseError> {
        use wavesmith_isa::Value::{Deferred, Float, Integer};
        let mut cursor = Cursor { text, at };
        let term = match extent {
            Extent::Whole => self.evaluator.assembler.expression(&mut cursor),
            Extent::Primary => self.evaluator.assembler.operand(&mut cursor),
        };
        let value = match term {
            Ok(Term::Integer(value)) => Integer(value),
            Ok(Term::Float(value)) => Float(value),
            Ok(Term::Node(_)) => {
                self.deferred = Some(at..cursor.at);
                Deferred(0)
            }
            // The plain assembler has no arithmetic on floats, and the language has.
            Err(mistake) => {
                cursor.at = at;
                match syntax::expression(&mut cursor).map(|it| self.evaluator.evaluate(&it)) {
                    Ok(Ok(Value::Float(value))) => Float(value),
                    _ => return Err(*mistake),
                }
            }
        };
        Ok((value, cursor.at))
    }
}

/// Whether its one operand is a label.
fn is_plain_branch(op: Op) -> bool {
    op.src_types()[0] == Type::Label && op.dst_types()[0] == Type::Absent
}

impl Evaluator<'_, '_> {
    /// The cursor is after the mnemonic.
    pub(super) fn written_instruction(
        &mut self,
        mnemonic: Range<usize>,
        mut cursor: Cursor,
    ) -> Result {
        let target = self.program()?.target;
        // In `v_{operation}`, the first word is only a part of the mnemonic.
        if cursor.ahead(0) != b'{' {
            match Op::named(target, &cursor.text[mnemonic.clone()]) {
                None => return Err(self.unknown_statement(mnemonic, cursor.text)),
                Some(op) if is_plain_branch(op) => return self.written_branch(mnemonic, cursor),
                Some(_) => {}
            }
        }
        let splices = self.splices(&mut cursor, true)?;
        let instruction = self.parse_instruction(cursor.text, mnemonic.start, &splices)?;
        self.program()?.push_instruction(instruction).map(drop)
    }

    /// The word may be a misspelt instruction, but also a misspelt form or function.
    #[cold]
    fn unknown_statement(&mut self, word: Range<usize>, statement: &[u8]) -> Failure {
        let name = &statement[word.clone()];
        let target = self.language.program.as_ref().map(|program| program.target);
        let refusal =
            target.and_then(|target| wavesmith_isa::parse(target, name, &mut NumbersOnly).err());
        let mut error = refusal.unwrap_or_else(|| ParseError::new(0..0, "unknown instruction"));
        let known = self.language.scopes.names().chain(Form::names());
        if let Some(nearest) =
            wavesmith_isa::nearest(&String::from_utf8_lossy(name).to_ascii_lowercase(), known)
        {
            error.help = Some(format!("did you mean `{nearest}`?"));
        }
        Box::new(ParseError {
            span: word,
            ..error
        })
        .into()
    }

    fn written_branch(&mut self, mnemonic: Range<usize>, mut cursor: Cursor) -> Result {
        let (start, label) = (cursor.start(), cursor.word());
        if label.is_empty() || !cursor.at_end() {
            return fail("in this block, a branch goes to a label and nothing else");
        }
        let (span, content) = (start..cursor.at, Content::Text("0".into()));
        let instruction =
            self.parse_instruction(cursor.text, mnemonic.start, &[Splice { span, content }])?;
        let program = self.program()?;
        let location = program.push_instruction(instruction)?.location;
        program.has_written_branch = true;
        let item = program.items.len() - 1;
        if !label[0].is_ascii_digit() {
            self.language.scopes.add_branch(label, item, location);
            return Ok(());
        }
        let label = match read_number(&mut Cursor::new(label)) {
            Ok(Number::LabelAhead(number)) => program.numbered_label(number, true)?,
            Ok(Number::LabelBehind(number)) => program.numbered_label(number, false)?,
            _ => return fail("inserted waits change distances, so a branch must go to a label"),
        };
        program.aim(item, label);
        Ok(())
    }

    /// The instruction is what follows `start`.
    fn parse_instruction(
        &mut self,
        statement: &[u8],
        start: usize,
        splices: &[Splice],
    ) -> Result<VirtualInstruction> {
        let named = |splices: &[Splice]| {
            SmallVec::<[_; 6]>::from_iter(splices.iter().filter_map(
                |splice| match splice.content {
                    Content::Held(held) => Some(held.registers),
                    Content::Text(_) => None,
                },
            ))
        };
        let Some(joint) = statement.windows(2).position(|pair| pair == b"::") else {
            let stand_ins = StandIns::choose(named(splices).iter().copied())?;
            let spliced = Spliced::new(statement, splices, |held| {
                Ok(stand_ins.real(held.registers).to_string())
            })?;
            return self.parse_spliced(statement, start, splices, &spliced, stand_ins);
        };
        let (first, second) =
            splices.split_at(splices.partition_point(|splice| splice.span.start < joint));
        let mut attempt = |banks| {
            let (stand_ins, operands) = StandIns::for_dual([&named(first), &named(second)], banks)?;
            let mut operands = operands.iter();
            let spliced = Spliced::new(statement, splices, |held| {
                Ok(operands.next().unwrap_or(&held.registers).to_string())
            })?;
            self.parse_spliced(statement, start, splices, &spliced, stand_ins)
        };
        // Registers that are named by number may rule out some banks for the stand-ins.
        attempt([0, 1]).or_else(|failure| {
            (0..16)
                .find_map(|banks| attempt([banks / 4, banks % 4]).ok())
                .ok_or(failure)
        })
    }

    fn parse_spliced(
        &mut self,
        statement: &[u8],
        start: usize,
        splices: &[Splice],
        spliced: &Spliced,
        stand_ins: StandIns,
    ) -> Result<VirtualInstruction> {
        let target = self.program()?.target;
        let text = spliced.text[start..].trim_ascii_end();
        let mut operands = Operands {
            evaluator: self,
            deferred: None,
        };
        let parsed = wavesmith_isa::parse(target, text, &mut operands);
        // To the parser, a register inside an expression is a symbol that is not defined yet.
        if let Some(span) = operands
            .deferred
            .clone()
            .map(|span| spliced.original(start + span.start..start + span.end))
            && splices.iter().any(|splice| {
                matches!(splice.content, Content::Held(_)) && span.contains(&splice.span.start)
            })
        {
            return fail_at(span, ARITHMETIC_OPERAND);
        }
        let deferred = operands.deferred.map(|span| &text[span]);
        let parsed = parsed.map_err(|mut error| {
            error.span = spliced.original(start + error.span.start..start + error.span.end);
            error.help = self
                .explain_operand(&error, splices, deferred)
                .or(error.help);
            Box::new(error)
        })?;
        if let Some(warning) = parsed.warning {
            let warning = ParseError::new(Cursor::new(statement).whole(), warning);
            self.assembler
                .report_statement(Severity::Warning, statement, warning);
        }
        let decoded = wavesmith_isa::decode(target, &parsed.code);
        let instruction = decoded.or_else(|error| fail(error.to_string()))?.0;
        Ok(VirtualInstruction {
            instruction,
            stand_ins,
            symbolic: deferred
                .filter(|_| parsed.fixup.is_some())
                .map(|text| self.freeze(text)),
            given: None,
        })
    }

    /// Says what the operand at fault is, since the parser has seen only its stand-in.
    #[cold]
    fn explain_operand(
        &self,
        error: &ParseError,
        splices: &[Splice],
        deferred: Option<&[u8]>,
    ) -> Option<String> {
        let at_fault = splices.iter().find(|splice| splice.span == error.span);
        if let Some(&Content::Held(held)) = at_fault.map(|splice| &splice.content)
            && let Some(description) = self.language.program.as_ref()?.describe_variable(held)
        {
            return Some(description);
        }
        let name = deferred.filter(|name| name.iter().all(|&byte| is_name_byte(byte)))?;
        (!self.assembler.is_defined(name))
            .then(|| format!("`{}` is not defined here", name.escape_ascii()))
    }

    /// The assembler reads this expression when the whole block is done, and by then a symbol may
    /// have been set again. So the symbols that are numbers now are replaced by those numbers.
    fn freeze(&self, expression: &[u8]) -> String {
        let words = expression.chunk_by(|&a, &b| is_name_byte(a) == is_name_byte(b));
        let frozen = words.map(|word| match self.symbol_value(word) {
            Some(Value::Integer(value)) => format!("({value})"),
            _ => String::from_utf8_lossy(word).into_owned(),
        });
        frozen.collect::<String>().trim().into()
    }
}
