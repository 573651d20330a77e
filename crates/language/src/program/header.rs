//! What a kernel's first line says, and the variables of its arguments.

use super::{Input, Item, Origin, Program};
use crate::failure::{Result, fail};
use crate::types::Type;
use crate::value::Held;
use std::rc::Rc;
use wavesmith_flow::File;
use wavesmith_hsaco::Field;

/// What runtimes give a kernel.
const MOST_ARGUMENT_BYTES: u32 = 4096;

pub struct Argument {
    pub name: Rc<str>,
    pub ty: Type,
    pub offset: u32,
    pub size: u32,
}

/// What a kernel's first line says, and what it needs at its start.
#[derive(Default)]
pub struct Header {
    pub name: Rc<str>,
    pub arguments: Vec<Argument>,
    pub group: Option<[u32; 3]>,
    pub waves: Option<u32>,
    /// The most SGPRs and VGPRs.
    pub budget: [Option<u32>; 2],
    /// No two variables share a register.
    pub is_unshared: bool,
    /// From `.amdhsa_` lines.
    pub settings: Vec<(Field, u64)>,
    /// Each dword of the arguments, in the virtual register that it is loaded to.
    pub argument_dwords: Vec<Held>,
    /// The arguments that are less than a dword: their index, and their variable.
    pub narrow_arguments: Vec<(usize, Held)>,
    pub inputs: Vec<(Input, Held)>,
    pub prologue: Vec<Item>,
}

impl Header {
    pub fn argument_bytes(&self) -> u32 {
        self.arguments
            .last()
            .map_or(0, |last| last.offset + last.size)
            .next_multiple_of(4)
    }
}

impl Program {
    pub fn header(&mut self) -> Result<&mut Header> {
        match &mut self.header {
            Some(header) => Ok(header),
            None => fail("this belongs inside a `kernel`"),
        }
    }

    /// Returns a variable for each argument. The variables lie as the arguments do in memory, so that
    /// one load can fill several. An argument of less than a dword is extracted from its dword later.
    pub fn add_arguments(&mut self, declared: &[(&str, Type)]) -> Result<Vec<Held>> {
        let (mut arguments, mut end) = (Vec::new(), 0u32);
        for &(name, ty) in declared {
            let (name, size) = (name.into(), ty.data(self.target).size());
            let offset = end.next_multiple_of(size);
            end = offset + size;
            if end > MOST_ARGUMENT_BYTES {
                return fail(format!(
                    "arguments may take only {MOST_ARGUMENT_BYTES} bytes"
                ));
            }
            arguments.push(Argument {
                name,
                ty,
                offset,
                size,
            });
        }
        let variable = |this: &mut Self, argument: &Argument| {
            this.add_variable(
                &argument.name,
                (File::Scalar, argument.ty, None),
                Origin::Argument,
            )
        };
        let (mut dwords, mut variables) = (Vec::new(), Vec::new());
        for argument in &arguments {
            let is_narrow = argument.size < 4;
            while dwords.len() < argument.offset as usize / 4 + usize::from(is_narrow) {
                let shape = (File::Scalar, Type::U32, None);
                dwords.push(self.add_variable("arguments", shape, Origin::Generated)?);
            }
            let wide = (!is_narrow).then(|| variable(self, argument)).transpose()?;
            if let Some(held) = wide {
                dwords.extend((0..held.count()).map(|dword| held.part(dword, 1)));
            }
            variables.push(wide);
        }
        let mut narrow = Vec::new();
        for (index, own) in variables
            .iter_mut()
            .enumerate()
            .filter(|(_, own)| own.is_none())
        {
            narrow.push((index, *own.insert(variable(self, &arguments[index])?)));
        }
        let header = self.header()?;
        (
            header.arguments,
            header.argument_dwords,
            header.narrow_arguments,
        ) = (arguments, dwords, narrow);
        Ok(variables.into_iter().flatten().collect())
    }
}
