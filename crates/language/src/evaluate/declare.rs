//! Declarations of variables, LDS arrays and tables.

use super::Evaluator;
use crate::compile::lasting_registers;
use crate::failure::{Result, fail, within};
use crate::program::{Origin, Program};
use crate::syntax::{Declarator, Expression, LdsLayout, Name};
use crate::tile::{LdsArray, Swizzle, Tile};
use crate::types::{Data, Type};
use crate::value::{Base, Held, MemoryPlace, Value};
use std::rc::Rc;
use wavesmith_flow::{File, Register};
use wavesmith_isa::{Features, Target, describe_targets};

/// No register file has more.
const LONGEST_ARRAY: i64 = 512;
const MOST_DIMENSIONS: usize = 8;
/// Suits the widest access.
const ALIGNMENT: u32 = 16;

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
        let length = match &declarator.lengths[..] {
            [] => return Ok(None),
            [length] => length,
            _ => {
                return fail(
                    "only an `lds` array has several dimensions; registers can be an array of tuples",
                );
            }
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

    fn power_of_two(&mut self, expression: &Expression) -> Result<u32> {
        self.evaluate_as(expression, |value| {
            match value.integer_in(1, 1 << 15, "a power of two")? as u32 {
                number if number.is_power_of_two() => Ok(number),
                number => fail(format!("expected a power of two, found {number}")),
            }
        })
    }

    pub(super) fn declare_lds(
        &mut self,
        declarators: &[Declarator],
        element: Data,
        layout: &LdsLayout,
    ) -> Result {
        let alignment = layout
            .alignment
            .as_ref()
            .map_or(Ok(ALIGNMENT), |[bytes]| self.power_of_two(bytes))?;
        let padding = match &layout.padding {
            Some([count]) => {
                self.evaluate_as(count, |it| it.integer_in(0, u16::MAX.into(), "a padding"))? as u32
            }
            None => 0,
        };
        let swizzle = match &layout.swizzle {
            Some([run, rows, phases]) => Some(Swizzle {
                run: self.power_of_two(run)?,
                rows: self.power_of_two(rows)?,
                phases: self.power_of_two(phases)?,
            }),
            None => None,
        };
        for Declarator { name, lengths, pin } in declarators {
            let length = |length| {
                Ok(
                    self.evaluate_as(length, |it| it.integer_in(1, i32::MAX.into(), "a length"))?
                        as u32,
                )
            };
            let lengths: Vec<_> = lengths.iter().map(length).collect::<Result<_>>()?;
            let program = self.program()?;
            let (Some(&columns), None, Some(_)) = (lengths.last(), pin, &program.header) else {
                return fail("expected `lds NAME[LENGTH]: TYPE`, inside a `kernel`");
            };
            let has_rows = lengths.len() > 1;
            if lengths.len() > MOST_DIMENSIONS || !has_rows && (padding > 0 || swizzle.is_some()) {
                return fail(format!(
                    "an array may have {MOST_DIMENSIONS} dimensions, and needs two for `pad` or `swizzle`"
                ));
            }
            if let Some(period) = swizzle
                .map(|it| it.run * it.phases)
                .filter(|period| columns % period != 0)
            {
                return fail(format!(
                    "this swizzle needs rows of a multiple of {period} elements"
                ));
            }
            let array = Rc::new(LdsArray {
                name: name.as_str().into(),
                type_name: element.to_string(),
                element_bytes: element.size(),
                start: program
                    .lds_bytes
                    .next_multiple_of(alignment.max(element.size().min(ALIGNMENT))),
                lengths,
                padding,
                swizzle,
            });
            let end = array.bytes_at(0).saturating_add(array.start.into());
            let (target, most) = (program.target, program.target.processor.lds_bytes);
            if end > most.into() {
                return fail(format!(
                    "this takes the kernel's LDS to {end} bytes, and {target} allows {most}"
                ));
            }
            program.lds_bytes = end as u32;
            program.lds_arrays.push(array.clone());
            let tile = Tile {
                array,
                element,
                subscripts: Vec::new(),
            };
            let value = match has_rows {
                true => Value::Tile(tile.into()),
                false => Value::Array(tile.flattened()?.into()),
            };
            self.define(name, value, false)?;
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
            Value::Array(MemoryPlace::array(Base::Table(label.into()), element, bytes).into()),
            false,
        )
    }
}
