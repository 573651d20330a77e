//! `NAME = VALUE` and `NAME += VALUE`, which set a variable at run time, or change a `let` now.

use super::Evaluator;
use super::expression::split_half;
use super::operate::ELEMENT_COST;
use crate::Severity;
use crate::failure::{Result, fail, within};
use crate::syntax::{Assignment, Node, Suffix};
use crate::value::Value;
use std::rc::Rc;
use wavesmith_asm::dialect::{Mistake, mistake_with_help};

impl Evaluator<'_, '_> {
    pub(super) fn assign(&mut self, assignment: &Assignment, statement: &[u8]) -> Result {
        let Assignment {
            target,
            operator,
            value,
        } = assignment;
        let Node::Name(name, suffixes) = &target.node else {
            return fail("expected a name before the `=`");
        };
        let remark = |message: &str, help: &str| -> Mistake {
            mistake_with_help(target.span.clone(), message, help)
        };
        let stem = split_half(name).map_or(*name, |(stem, _)| stem);
        let (is_held, is_assignable) = match self.language.scopes.find_mut(stem) {
            Some(binding) => (
                matches!(binding.value, Value::Held(_)),
                binding.is_assignable,
            ),
            None => (false, false),
        };
        let mut new = self.evaluate(value)?;
        if let Some(operator) = operator {
            let old = self.evaluate(target)?;
            new = self.operate(*operator, old, new)?;
        }
        let is_whole_name = stem == *name && suffixes.is_empty();
        if is_held && !(is_assignable && is_whole_name && operator.is_none()) {
            let variable = self.evaluate(target)?;
            if matches!(variable, Value::Place(_))
                || matches!(new, Value::Place(_) | Value::Tile(_))
            {
                return Err(remark("`=` does not reach memory", "write `load` or `store`").into());
            }
            return self.run_time_statement(|this| {
                this.program()?
                    .set(&variable, &new)
                    .map_err(within(value.span.clone()))
            });
        }
        if !is_assignable || stem != *name {
            return Err(remark(
                "`=` changes only variables, and what `let` defines",
                "`store` writes memory",
            )
            .into());
        }
        if is_held && matches!(new, Value::Formula(_)) {
            let warning = remark(
                "this changes what the name stands for, and sets no register",
                "`mov` sets the register",
            );
            self.assembler
                .report_statement(Severity::Warning, statement, *warning);
        }
        let index = |suffix: &Suffix| match suffix {
            Suffix::Subscript(index, None) => self.evaluate(index),
            _ => fail("expected a name, or one element of a list"),
        };
        let path: Vec<_> = suffixes.iter().map(index).collect::<Result<_>>()?;
        let scopes = &mut self.language.scopes;
        if let Some(program) = &self.language.program
            && scopes.is_outside(name, program.outer_scope)
            && !new.is_constant()
        {
            return fail(
                "a name from outside the kernel can take only numbers, strings and lists of them",
            );
        }
        let copied = match scopes.find_mut(name) {
            Some(binding) => replace(&mut binding.value, &path, new)?,
            None => 0,
        };
        self.spend(ELEMENT_COST * copied)
    }
}

/// Sets an element of nested lists. Returns how many elements had to be copied, being shared.
fn replace(whole: &mut Value, path: &[Value], value: Value) -> Result<usize> {
    let Some((index, inner)) = path.split_first() else {
        *whole = value;
        return Ok(0);
    };
    let Value::List(list) = whole else {
        return whole.mismatch("a list");
    };
    let index = index.integer_in(0, list.items.len() as i64 - 1, "an index")? as usize;
    let shared = if Rc::strong_count(list) > 1 {
        list.items.len()
    } else {
        0
    };
    let list = Rc::make_mut(list);
    let mut element = list.replace(index, Value::Invalid)?;
    let copied = replace(&mut element, inner, value)?;
    list.replace(index, element)?;
    Ok(shared + copied)
}
