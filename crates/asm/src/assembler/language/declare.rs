//! Declarations of variables, LDS arrays and tables.

use super::program::Origin;
use super::types::{Data, Type};
use super::value::{Base, Place, Value};
use super::{Assembler, fail, within};
use crate::text::{Cursor, Result};
use std::fmt::Write;
use wavesmith_flow::File;
use wavesmith_isa::{Features, Target, describe_targets};

/// No register file has more.
const LONGEST_ARRAY: i64 = 512;
/// Suits the widest access.
const ALIGNMENT: u32 = 16;

struct Declarator<'t> {
    name: &'t [u8],
    length: Option<u32>,
    pin: Option<Value>,
}

fn array(base: Base, element: Data, bytes: u32) -> Value {
    let place = Place {
        base,
        index: None,
        offset: 0,
        element: Some(element),
        extent: Some(bytes),
    };
    Value::Array(place.into())
}

impl Assembler<'_> {
    /// `NAME[LENGTH] @ REGISTER, ...`. The names are bound as invalid until they have their values.
    fn declarators<'t>(
        &mut self,
        longest: i64,
        cursor: &mut Cursor<'t>,
    ) -> Result<Vec<Declarator<'t>>> {
        let mut declarators = Vec::new();
        while declarators.is_empty() || cursor.eat(b',') {
            let name = self.unused_name(cursor)?;
            self.language.scopes.bind(name, Value::Invalid, false);
            let mut length = None;
            if cursor.eat(b'[') {
                length = Some(
                    self.evaluate_as(cursor, |length| length.integer_in(1, longest, "a length"))?
                        as u32,
                );
                cursor.expect(b']')?;
            }
            let pin = cursor.eat(b'@').then(|| self.operand(cursor)).transpose()?;
            declarators.push(Declarator { name, length, pin });
        }
        Ok(declarators)
    }

    /// `vector|scalar|accumulator|mask DECLARATORS [: TYPE] [= VALUE]`
    pub(super) fn declare_variables(&mut self, kind: &[u8], cursor: &mut Cursor) -> Result {
        let file = match kind {
            b"vector" => File::Vector,
            b"accumulator" => File::Accumulator,
            _ => File::Scalar,
        };
        // A variable that hides another may start as a copy of it.
        let hidden = { *cursor }.word();
        let hidden = self.language.scopes.find(hidden).cloned();
        let declarators = self.declarators(LONGEST_ARRAY, cursor)?;
        let has_file =
            |target: Target| file != File::Accumulator || target.has(Features::ACCUMULATORS);
        if !has_file(self.program()?.target) {
            let owners = describe_targets(has_file).unwrap_or_default();
            return fail(format!("only {owners} have accumulation registers"));
        }
        let ty = match kind {
            b"mask" => Type::Mask,
            _ if cursor.eat(b':') => Type::parse(cursor)?,
            _ => Type::U32,
        };
        let mut initial = None;
        if cursor.eat(b'=') {
            initial = Some(self.in_inner_scope(|this| {
                for (index, declarator) in declarators.iter().enumerate() {
                    let outer = hidden.clone().filter(|_| index == 0);
                    this.language
                        .scopes
                        .bind(declarator.name, outer.unwrap_or_default(), false);
                }
                this.evaluate(cursor)
            })?);
        }
        cursor.expect_end()?;
        for Declarator { name, length, pin } in declarators {
            let text = String::from_utf8_lossy(name);
            let held = self.fresh_variable(&text, (file, ty, length), Origin::Declared)?;
            self.language.scopes.bind(name, held.into(), false);
            let program = self.program()?;
            if program.has_written_branch {
                program.skippable.insert(held.registers);
            }
            if let (Some(pin), Some(variable)) = (pin, program.variables.last_mut()) {
                let pin = pin.held()?;
                let first = pin.first();
                if first.is_virtual()
                    || !first.is_general()
                    || first.file() != file
                    || ![1, held.count()].contains(&pin.count())
                {
                    let what = held.describe();
                    return fail(format!(
                        "`{text}` is {what}, so `@` must name its first register, or all of them"
                    ));
                }
                variable.pin = Some(first.number());
            }
            if let Some(initial) = &initial {
                self.mov(held, initial)?;
            }
        }
        Ok(())
    }

    /// `lds NAME[LENGTH], ... [: TYPE]`
    pub(super) fn declare_lds(&mut self, cursor: &mut Cursor) -> Result {
        let declarators = self.declarators(i32::MAX.into(), cursor)?;
        let element = cursor
            .eat(b':')
            .then(|| Data::parse(cursor))
            .transpose()?
            .unwrap_or(Data::U32);
        cursor.expect_end()?;
        for Declarator { name, length, pin } in declarators {
            let program = self.program()?;
            let (Some(length), None, Some(_)) = (length, pin, &program.header) else {
                return fail("expected `lds NAME[LENGTH]: TYPE`, inside a `kernel`");
            };
            let start = program.lds_bytes.next_multiple_of(ALIGNMENT);
            let end = u64::from(start) + u64::from(length) * u64::from(element.size());
            let (target, most) = (program.target, program.target.processor.lds_bytes);
            if end > most.into() {
                return fail(format!(
                    "this takes the kernel's LDS to {end} bytes, and {target} allows {most}"
                ));
            }
            program.lds_bytes = end as u32;
            let value = array(Base::Lds(start), element, end as u32 - start);
            self.language.scopes.bind(name, value, false);
        }
        Ok(())
    }

    /// `table NAME [: TYPE] = LIST`
    pub(super) fn declare_table(&mut self, cursor: &mut Cursor) -> Result {
        let name = self.unused_name(cursor)?;
        self.language.scopes.bind(name, Value::Invalid, false);
        let element = cursor
            .eat(b':')
            .then(|| Data::parse(cursor))
            .transpose()?
            .unwrap_or(Data::U32);
        cursor.expect(b'=')?;
        let start = cursor.start();
        let numbers = self.evaluate_as(cursor, Value::elements)?;
        cursor.expect_end()?;
        if numbers.is_empty() || numbers.len() % usize::from(element.count) != 0 {
            return fail(format!(
                "{} numbers do not make elements of {element}",
                numbers.len()
            ));
        }
        let label = self.unique_label(&String::from_utf8_lossy(name));
        let mut text = format!(
            ".pushsection .rodata\n.p2align {}\n{label}:",
            ALIGNMENT.ilog2()
        );
        let directive = [".byte", ".short", ".long", ".quad"][element.bytes.ilog2() as usize];
        for (index, number) in numbers.iter().enumerate() {
            let bits = number
                .bits(element)
                .map_err(within(cursor.span_from(start)))?;
            let bits = bits & u64::MAX >> (64 - 8 * element.bytes);
            let _ = match index % 8 {
                0 => write!(text, "\n    {directive} {bits:#x}"),
                _ => write!(text, ", {bits:#x}"),
            };
        }
        self.spend(text.len())?;
        self.generate(&(text + "\n.popsection"))?;
        let bytes = numbers.len() as u32 * u32::from(element.bytes);
        let value = array(Base::Table(label.into()), element, bytes);
        self.language.scopes.bind(name, value, false);
        Ok(())
    }
}
