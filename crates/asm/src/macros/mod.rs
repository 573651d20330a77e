//! Macros as text: their definitions, the arguments of a call, and substitution.

mod arguments;
mod template;

pub use arguments::{Arguments, Evaluate};
pub use template::{Substitution, Template};

use crate::sources::Line;
use crate::text::{Cursor, Result, mistake};
use rustc_hash::FxHashMap;
use std::rc::Rc;

#[derive(Default)]
pub struct Parameter {
    pub name: Box<[u8]>,
    pub default: Box<[u8]>,
    pub is_required: bool,
    /// Takes the rest of the line.
    pub is_variadic: bool,
}

#[derive(Default)]
pub struct Parameters {
    pub list: Vec<Parameter>,
    positions: FxHashMap<Box<[u8]>, usize>,
}

impl Parameters {
    /// The one parameter of `.irp` and `.irpc`.
    pub fn single(name: &[u8]) -> Self {
        let mut parameters = Self::default();
        parameters.push(Parameter {
            name: name.into(),
            ..Parameter::default()
        });
        parameters
    }

    fn push(&mut self, parameter: Parameter) {
        self.positions
            .insert(parameter.name.clone(), self.list.len());
        self.list.push(parameter);
    }

    pub fn position(&self, name: &[u8]) -> Option<usize> {
        self.positions.get(name).copied()
    }

    /// Reads what follows the name in `.macro`.
    pub fn parse(cursor: &mut Cursor) -> Result<Self> {
        let mut parameters = Self::default();
        cursor.eat(b',');
        while !cursor.at_end() {
            let start = cursor.at;
            let mut parameter = Parameter {
                name: cursor.name()?.into(),
                ..Parameter::default()
            };
            if parameters.position(&parameter.name).is_some() {
                return Err(mistake(start..cursor.at, "another parameter has this name"));
            }
            if parameters.list.last().is_some_and(|last| last.is_variadic) {
                return Err(mistake(
                    start..cursor.at,
                    "no parameter can follow a `:vararg` one",
                ));
            }
            if cursor.eat(b':') {
                let qualifier = *cursor;
                match &*cursor.word().to_ascii_lowercase() {
                    b"req" => parameter.is_required = true,
                    b"vararg" => parameter.is_variadic = true,
                    _ => return Err(qualifier.expected("`req` or `vararg`")),
                }
            }
            if cursor.eat(b'=') {
                let mut default = Vec::new();
                arguments::read_plain(cursor, false, &mut default)?;
                parameter.default = default.into();
            }
            parameters.push(parameter);
            cursor.eat(b',');
        }
        Ok(parameters)
    }
}

pub struct Macro {
    pub name: Rc<str>,
    pub parameters: Parameters,
    pub template: Template,
    pub first_line: Line,
    /// How often it has been called: the value of `\+`.
    pub calls: std::cell::Cell<u64>,
}

impl Macro {
    pub fn memory(&self) -> u64 {
        let parameter = |p: &Parameter| 2 * (size_of_val(p) + p.name.len()) + p.default.len();
        let parameters: usize = self.parameters.list.iter().map(parameter).sum();
        (size_of::<Self>() + 2 * self.name.len() + parameters + self.template.memory()) as u64
    }
}
