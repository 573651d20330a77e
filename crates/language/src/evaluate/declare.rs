//! Declarations of variables, LDS arrays and tables.

use super::Evaluator;
use crate::failure::{Result, fail, within};
use crate::program::Origin;
use crate::syntax::{Declarator, Expression, Name};
use crate::types::{Data, Type};
use crate::value::{Base, MemoryPlace, Value};
use wavesmith_flow::File;
use wavesmith_isa::{Features, Target, describe_targets};

/// No register file has more.
const LONGEST_ARRAY: i64 = 512;
/// Suits the widest access.
const ALIGNMENT: u32 = 16;

fn array(base: Base, element: Data, bytes: u32) -> Value {
    let place = MemoryPlace {
        base,
        index: None,
        offset: 0,
        element: Some(element),
        extent: Some(bytes),
    };
    Value::Array(place.into())
}

impl Evaluator<'_, '_> {
    fn length_of(&mut self, declarator: &Declarator, longest: i64) -> Result<Option<u32>> {
        let Some(length) = &declarator.length else {
            return Ok(None);
        };
        let length =
            self.evaluate_as(length, |length| length.integer_in(1, longest, "a length"))?;
        Ok(Some(length as u32))
    }

    pub(super) fn declare_variables(
        &mut self,
        file: File,
        declarators: &[Declarator],
        ty: Type,
        initial: Option<&Expression>,
    ) -> Result {
        let has_file =
            |target: Target| file != File::Accumulator || target.has(Features::ACCUMULATORS);
        if !has_file(self.program()?.target) {
            let owners = describe_targets(has_file).unwrap_or_default();
            return fail(format!("only {owners} have accumulation registers"));
        }
        // This comes before the names are bound, so a variable that hides another may start as a copy of it.
        let initial = initial.map(|value| self.evaluate(value)).transpose()?;
        for declarator in declarators {
            let (name, length) = (
                declarator.name.as_str(),
                self.length_of(declarator, LONGEST_ARRAY)?,
            );
            let pin = (declarator.pin.as_ref())
                .map(|pin| self.evaluate_as(pin, Value::held))
                .transpose()?;
            let held =
                self.program()?
                    .fresh_variable(name, (file, ty, length), Origin::Declared)?;
            self.define(&declarator.name, held.into(), false)?;
            let program = self.program()?;
            if program.has_written_branch {
                program.skippable.insert(held.registers);
            }
            if let (Some(pin), Some(variable)) = (pin, program.variables.last_mut()) {
                let first = pin.first();
                if first.is_virtual()
                    || !first.is_general()
                    || first.file() != file
                    || ![1, held.count()].contains(&pin.count())
                {
                    let what = held.describe();
                    return fail(format!(
                        "`{name}` is {what}, so `@` must name its first register, or all of them"
                    ));
                }
                variable.pin = Some(first.number());
            }
            if let Some(initial) = &initial {
                program.mov(held, initial)?;
            }
        }
        Ok(())
    }

    pub(super) fn declare_lds(&mut self, declarators: &[Declarator], element: Data) -> Result {
        for declarator in declarators {
            let length = self.length_of(declarator, i32::MAX.into())?;
            let program = self.program()?;
            let (Some(length), None, Some(_)) = (length, &declarator.pin, &program.header) else {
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
            self.define(&declarator.name, value, false)?;
        }
        Ok(())
    }

    pub(super) fn declare_table(
        &mut self,
        name: &Name,
        element: Data,
        list: &Expression,
    ) -> Result {
        let numbers = self.evaluate_as(list, Value::elements)?;
        if numbers.is_empty() || numbers.len() % usize::from(element.count) != 0 {
            return fail(format!(
                "{} numbers do not make elements of {element}",
                numbers.len()
            ));
        }
        let bits =
            |number: &Value| Ok(number.bits(element)? & u64::MAX >> (64 - 8 * element.bytes));
        let numbers: Result<Vec<_>> = numbers.iter().map(bits).collect();
        let numbers = numbers.map_err(within(list.span.clone()))?;
        let bytes = numbers.len() as u32 * u32::from(element.bytes);
        self.spend(bytes as usize)?;
        let label = self.unique_label(name.as_str());
        self.assembler.in_section(".rodata", |assembler| {
            assembler.emit_alignment(ALIGNMENT.ilog2())?;
            assembler.emit_label(&label)?;
            assembler.emit_numbers(element.bytes, &numbers)
        })?;
        self.define(
            name,
            array(Base::Table(label.into()), element, bytes),
            false,
        )
    }
}
