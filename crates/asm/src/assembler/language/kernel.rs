//! `kernel`, and the regions that turn inserted waits on and off.

use super::blocks::{Block, expect_brace};
use super::control::Nest;
use super::program::{Item, Origin, Program};
use super::prologue::Input;
use super::types::Type;
use super::value::{Held, Value};
use super::{Assembler, fail};
use crate::text::{Cursor, Reader, Result, mistake};
use std::rc::Rc;
use wavesmith_flow::{File, Occupancy};
use wavesmith_hsaco::setting::{Key, check_setting};
use wavesmith_hsaco::{Field, Layout};

pub const MOST_GROUP_ITEMS: u32 = 1024;
/// On any target. One that holds fewer gives the budget of its own most.
const MOST_WAVES: u32 = 20;
/// What runtimes give a kernel.
const MOST_ARGUMENT_BYTES: u32 = 4096;
pub const ARGUMENT_ALIGNMENT: u32 = 16;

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

impl Assembler<'_> {
    pub(super) fn header(&mut self) -> Result<&mut Header> {
        match &mut self.program()?.header {
            Some(header) => Ok(header),
            None => fail("this belongs inside a `kernel`"),
        }
    }

    /// `kernel NAME(ARGUMENT: TYPE, ...) ATTRIBUTES {`
    pub(super) fn kernel(&mut self, cursor: &mut Cursor, reader: &mut Reader) -> Result {
        let block = self.read_last_block(cursor, reader)?;
        if self.language.program.is_some() {
            return fail("a kernel cannot be inside another");
        }
        self.use_layout(Layout::Descriptor, cursor)?;
        self.collect(Some(Header::default()), &block, |this| {
            this.header()?.name = this.kernel_name(cursor)?;
            this.arguments(cursor)?;
            while cursor.peek() != b'{' {
                this.attribute(cursor)?;
            }
            expect_brace(cursor)
        })
    }

    /// `automatic {` or `manual {`
    pub(super) fn region(
        &mut self,
        is_manual: bool,
        cursor: &mut Cursor,
        reader: &mut Reader,
    ) -> Result {
        let block = self.read_last_block(cursor, reader)?;
        expect_brace(cursor)?;
        if self.language.program.is_none() && !is_manual {
            return self.collect(None, &block, |_| Ok(()));
        }
        let outer = std::mem::replace(&mut self.program()?.is_manual, is_manual);
        // It is no scope, so that it can be put around any lines.
        let result = self.run_body(self.sources.line.file, block.body);
        self.program()?.is_manual = outer;
        result.map(drop)
    }

    /// Collects a block's code, and assembles it unless it has errors.
    fn collect(
        &mut self,
        header: Option<Header>,
        block: &Block,
        begin: impl FnOnce(&mut Self) -> Result,
    ) -> Result {
        let (target, errors) = (self.require_target(0..0)?, self.errors);
        let program = Program::new(target, header, self.language.scopes.current());
        self.language.program = Some(program);
        let collected = self.in_inner_scope(|this| {
            begin(this)?;
            this.nested(Nest::Uniform, |this| this.run_block(block)).0
        });
        let result = collected.and_then(|_| match self.errors == errors && self.stop.is_none() {
            true => self.finish_program(block),
            false => Ok(()),
        });
        self.language.program = None;
        result
    }

    /// A name, or `{EXPRESSION}` to compute one.
    fn kernel_name(&mut self, cursor: &mut Cursor) -> Result<Rc<str>> {
        let start = cursor.start();
        let name = match cursor.eat(b'{') {
            true => {
                let parts = self.evaluate_all(cursor, b'}')?;
                self.text_of(&parts)?.into_bytes()
            }
            false => cursor.word().into(),
        };
        let mut whole = Cursor::new(&name);
        match self.new_name(&mut whole) {
            Ok(word) if word == name && !self.is_defined(word) => {
                Ok(String::from_utf8_lossy(word).into())
            }
            _ => Err(mistake(
                cursor.span_from(start),
                "expected a new name of letters, digits and `_`",
            )),
        }
    }

    fn arguments(&mut self, cursor: &mut Cursor) -> Result {
        let (target, mut end) = (self.program()?.target, 0u32);
        cursor.expect(b'(')?;
        while cursor.peek() != b')' {
            let name = self.unused_name(cursor)?;
            self.language.scopes.bind(name, Value::Invalid, false);
            cursor.expect(b':')?;
            let (name, ty) = (String::from_utf8_lossy(name).into(), Type::parse(cursor)?);
            let size = ty.data(target).size();
            let offset = end.next_multiple_of(size);
            end = offset + size;
            if end > MOST_ARGUMENT_BYTES {
                return fail(format!(
                    "arguments may take only {MOST_ARGUMENT_BYTES} bytes"
                ));
            }
            self.header()?.arguments.push(Argument {
                name,
                ty,
                offset,
                size,
            });
            if !cursor.eat(b',') {
                break;
            }
        }
        cursor.expect(b')')?;
        self.bind_arguments()
    }

    /// Their variables lie as they do in memory, so that one load can fill several.
    fn bind_arguments(&mut self) -> Result {
        let arguments = std::mem::take(&mut self.header()?.arguments);
        let variable = |this: &mut Self, argument: &Argument| {
            let held = this.add_variable(
                &argument.name,
                (File::Scalar, argument.ty, None),
                Origin::Argument,
            )?;
            this.language
                .scopes
                .bind(argument.name.as_bytes(), held.into(), false);
            Ok::<_, crate::text::Mistake>(held)
        };
        let (mut dwords, mut narrow) = (Vec::new(), Vec::new());
        for argument in &arguments {
            let is_narrow = argument.size < 4;
            while dwords.len() < argument.offset as usize / 4 + usize::from(is_narrow) {
                dwords.push(self.add_variable(
                    "arguments",
                    (File::Scalar, Type::U32, None),
                    Origin::Generated,
                )?);
            }
            if !is_narrow {
                let held = variable(self, argument)?;
                dwords.extend((0..held.count()).map(|dword| held.part(dword, 1)));
            }
        }
        for (index, argument) in arguments
            .iter()
            .enumerate()
            .filter(|(_, argument)| argument.size < 4)
        {
            narrow.push((index, variable(self, argument)?));
        }
        let header = self.header()?;
        (
            header.arguments,
            header.argument_dwords,
            header.narrow_arguments,
        ) = (arguments, dwords, narrow);
        Ok(())
    }

    fn attribute(&mut self, cursor: &mut Cursor) -> Result {
        let (before, start, target) = (*cursor, cursor.start(), self.program()?.target);
        let name = cursor.word().to_ascii_lowercase();
        let (most, count) = match &name[..] {
            b"group" => (MOST_GROUP_ITEMS, 3),
            b"waves" => (MOST_WAVES, 1),
            b"vgprs" => (Occupancy::vgprs_for(target, 1), 1),
            b"sgprs" => (super::allocate::MOST_SGPRS, 1),
            b"unshared" => return self.header().map(|header| header.is_unshared = true),
            _ => {
                return Err(
                    before.expected("`group`, `waves`, `vgprs`, `sgprs`, `unshared` or `{`")
                );
            }
        };
        let mut numbers = [1; 3];
        cursor.expect(b'(')?;
        for (index, number) in numbers[..count].iter_mut().enumerate() {
            if index > 0 && !cursor.eat(b',') {
                break;
            }
            *number = self
                .evaluate_as(cursor, |value| value.integer_in(1, most.into(), "a number"))?
                as u32;
        }
        cursor.expect(b')')?;
        let header = self.header()?;
        match &name[..] {
            b"group" if numbers.iter().product::<u32>() > most => {
                return Err(mistake(
                    start..cursor.at,
                    format!("a group may have only {most} work-items"),
                ));
            }
            b"group" => header.group = Some(numbers),
            b"waves" => header.waves = Some(numbers[0].min(Occupancy::most_waves(target))),
            _ => header.budget[usize::from(name == b"vgprs")] = Some(numbers[0]),
        }
        Ok(())
    }

    /// `.amdhsa_NAME VALUE` inside a kernel.
    pub(super) fn kernel_setting(&mut self, name: &str, cursor: &mut Cursor) -> Result {
        use Field::*;
        let found = Field::ALL
            .iter()
            .find(|field| field.directive() == Some(name));
        let Some(&field) = found.filter(|field| {
            !matches!(
                field,
                GroupSegmentSize | KernargSize | UserSgprCount | Wave32
            )
        }) else {
            return fail("this is no setting that a `kernel` leaves to its source");
        };
        cursor.word();
        let value = self.integer(cursor)?;
        let value = check_setting(
            Key::Field(field),
            value,
            Layout::Descriptor,
            self.program()?.target,
        );
        let setting = (field, value.or_else(fail)?);
        self.header()?.settings.push(setting);
        cursor.expect_end()
    }
}
