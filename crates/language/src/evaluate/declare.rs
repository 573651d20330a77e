//! Declarations of variables, LDS arrays and tables.

use super::Evaluator;
use crate::compile::lasting_registers;
use crate::failure::{Result, fail, within};
use crate::program::{Origin, Program};
use crate::syntax::{Declarator, Expression, Name};
use crate::types::{Data, Type};
use crate::value::{Base, Held, MemoryPlace, Value};
use wavesmith_flow::{File, Register};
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

/// The number of the register that `@` names.
fn first_of_pin(name: &str, shape: Held, pin: Held) -> Result<u32> {
    let first = pin.first();
    if first.is_virtual()
        || !first.is_general()
        || first.file() != shape.registers.file()
        || ![1, shape.count()].contains(&pin.count())
    {
        let what = shape.describe();
        return fail(format!(
            "`{name}` is {what}, so `@` must name its first register, or all of them"
        ));
    }
    Ok(first.number())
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
        let target = self.assembler.require_target(0..0)?;
        if !has_file(target) {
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
            let shape = Held {
                registers: Register::new(file, 0).span(ty.dwords(target) * length.unwrap_or(1)),
                ty,
                stride: length.map(|_| ty.dwords(target) as u16),
            };
            let pin = pin.map(|pin| first_of_pin(name, shape, pin)).transpose()?;
            if self.language.program.is_none() {
                self.declare_in_function(&declarator.name, shape, pin, initial.as_ref())?;
                continue;
            }
            let held =
                self.program()?
                    .fresh_variable(name, (file, ty, length), Origin::Declared)?;
            self.define(&declarator.name, held.into(), false)?;
            let program = self.program()?;
            if program.has_written_branch {
                program.skippable.insert(held.registers);
            }
            if let Some(variable) = program.variables.last_mut() {
                variable.pin = pin;
            }
            if let Some(initial) = &initial {
                program.mov(held, initial)?;
            }
        }
        Ok(())
    }

    /// A variable of plain code, outside any `automatic` block. It has its registers for the whole function.
    fn declare_in_function(
        &mut self,
        name: &Name,
        shape: Held,
        pin: Option<u32>,
        initial: Option<&Value>,
    ) -> Result {
        let (target, file) = (self.assembler.require_target(0..0)?, shape.registers.file());
        let first = match pin {
            Some(pin) => pin,
            None => lasting_registers(
                self.assembler,
                &mut self.language.surroundings,
                target,
                shape.registers,
            )?,
        };
        let held = Held {
            registers: Register::new(file, first).span(shape.count()),
            ..shape
        };
        self.define(name, held.into(), false)?;
        if !self.language.scopes.is_nested() {
            self.language.function_variables.push(name.text.into());
        }
        let Some(initial) = initial else {
            return Ok(());
        };
        self.language.program = Some(Program::new(target, None, self.language.scopes.current()));
        let result = self
            .program()?
            .mov(held, initial)
            .and_then(|_| self.compile_program());
        self.language.program = None;
        result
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
