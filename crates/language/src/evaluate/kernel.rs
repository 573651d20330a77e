//! `kernel`, and the regions that turn inserted waits on and off.

use super::Evaluator;
use super::control::Nest;
use crate::allocate::MOST_SGPRS;
use crate::compile::{compile, report_findings};
use crate::failure::{Result, fail, fail_at};
use crate::interleave::interleave;
use crate::program::{Header, Program};
use crate::syntax::{Attribute, AttributeKind, BracedLines, Expression, Kernel, KernelName, Name};
use std::rc::Rc;
use wavesmith_asm::dialect::Cursor;
use wavesmith_flow::Occupancy;
use wavesmith_hsaco::setting::{Key, check_setting};
use wavesmith_hsaco::{Field, Layout, MAX_GROUP_SIZE};
use wavesmith_isa::Op;

/// What `waves` may ask for on any target. A target that holds fewer takes its own most.
const MOST_WAVES: u32 = 20;

impl Evaluator<'_, '_> {
    pub(super) fn kernel(&mut self, kernel: &Kernel) -> Result {
        if self.language.program.is_some() {
            return fail("a kernel cannot be inside another");
        }
        self.language.end_function_variables();
        self.assembler
            .use_layout(Layout::Descriptor, &Cursor::new(b""))?;
        self.collect(Some(Header::default()), kernel.lines, |this| {
            this.program()?.header()?.name = this.kernel_name(kernel)?;
            let declared: Vec<_> = kernel
                .arguments
                .iter()
                .map(|(name, ty)| (name.as_str(), *ty))
                .collect();
            let variables = this.program()?.add_arguments(&declared)?;
            for ((name, _), held) in kernel.arguments.iter().zip(variables) {
                this.define(name, held.into(), false)?;
            }
            kernel
                .attributes
                .iter()
                .try_for_each(|attribute| this.attribute(attribute))
        })
    }

    pub(super) fn region(&mut self, is_manual: bool, lines: &BracedLines) -> Result {
        if self.language.program.is_none() && !is_manual {
            return self.collect(None, lines, |_| Ok(()));
        }
        let outer = std::mem::replace(&mut self.program()?.is_manual, is_manual);
        // The block has no scope of its own, so that it can be put around any lines.
        let result = self.run_lines(self.assembler.sources.line.file, lines.body);
        self.program()?.is_manual = outer;
        result.map(drop)
    }

    pub(super) fn interleave(
        &mut self,
        counts: &[Expression; 2],
        blocks: [&BracedLines; 2],
    ) -> Result {
        let (mut pattern, mut starts, mut is_clean) = ([0; 2], [0; 2], true);
        for part in 0..2 {
            pattern[part] = self.evaluate_as(&counts[part], |count| {
                count.integer_in(1, i32::MAX.into(), "a count")
            })? as usize;
            starts[part] = self.program()?.items.len();
            is_clean &= self.run_block(blocks[part])?;
        }
        let length = self.program()?.items.len() - starts[0];
        self.spend(length)?;
        let finding = is_clean
            .then(|| interleave(self.program().ok()?, starts, pattern).err())
            .flatten();
        report_findings(
            self.assembler,
            Vec::from_iter(finding.map(|finding| *finding)),
        )
    }

    /// Collects a block's code, and compiles it unless it has errors.
    fn collect(
        &mut self,
        header: Option<Header>,
        lines: &BracedLines,
        begin: impl FnOnce(&mut Self) -> Result,
    ) -> Result {
        let (target, errors) = (
            self.assembler.require_target(0..0)?,
            self.assembler.error_count(),
        );
        let program = Program::new(target, header, self.language.scopes.current());
        self.language.program = Some(program);
        let collected = self.in_inner_scope(|this| {
            begin(this)?;
            let run = |this: &mut Self| {
                let is_clean = this.run_lines(this.assembler.sources.line.file, lines.body)?;
                if this.program()?.header.is_some() {
                    let constants = this.language.scopes.constants();
                    this.spend(constants.len())?;
                    this.program()?.constants = constants;
                }
                Ok(is_clean)
            };
            this.nested(Nest::Uniform, |this| this.in_inner_scope(run))
                .0
        });
        let is_clean = self.assembler.error_count() == errors && !self.assembler.is_stopped();
        let result = match collected {
            Ok(_) if is_clean => self.finish_program(lines),
            other => other.map(drop),
        };
        self.language.program = None;
        result
    }

    fn finish_program(&mut self, lines: &BracedLines) -> Result {
        let program = self.program()?;
        let last = program.items.last().and_then(|item| item.step.op);
        if program.header.is_some() && last != Some(Op::s_endpgm) {
            self.at_closing(lines, |this| {
                this.program()?.emit(Op::s_endpgm, &[]).map(drop)
            })?;
        }
        self.compile_program()
    }

    pub(super) fn compile_program(&mut self) -> Result {
        let names = std::mem::take(&mut self.program()?.labels);
        self.program()?.labels = names.iter().map(|name| self.unique_label(name)).collect();
        if let Some(program) = self.language.program.take()
            && let Some((entry, map)) =
                compile(self.assembler, program, &mut self.language.surroundings)?
        {
            self.language.entries.push(entry);
            self.language.maps.push(map);
        }
        Ok(())
    }

    fn kernel_name(&mut self, kernel: &Kernel) -> Result<Rc<str>> {
        let text = match &kernel.name {
            KernelName::Written(word) => word.to_vec(),
            KernelName::Computed(parts) => {
                let parts = self.evaluate_all(parts)?;
                self.text_of(&parts)?.into_bytes()
            }
        };
        match Name::parse(&mut Cursor::new(&text)) {
            Ok(name) if name.text == text && !self.assembler.is_defined(&text) => {
                Ok(name.as_str().into())
            }
            _ => fail_at(
                kernel.name_span.clone(),
                "expected a new name of letters, digits and `_`",
            ),
        }
    }

    fn attribute(&mut self, attribute: &Attribute) -> Result {
        let target = self.program()?.target;
        let most = match attribute.kind {
            AttributeKind::Group => MAX_GROUP_SIZE,
            AttributeKind::Waves => MOST_WAVES,
            AttributeKind::Vgprs => Occupancy::vgprs_for(target, 1),
            AttributeKind::Sgprs => MOST_SGPRS,
            AttributeKind::Unshared => 0,
        };
        let mut numbers = [1; 3];
        for (number, expression) in numbers.iter_mut().zip(&attribute.numbers) {
            *number = self.evaluate_as(expression, |value| {
                value.integer_in(1, most.into(), "a number")
            })? as u32;
        }
        let header = self.program()?.header()?;
        match attribute.kind {
            AttributeKind::Group if numbers.iter().product::<u32>() > most => {
                return fail_at(
                    attribute.span.clone(),
                    format!("a group may have only {most} work-items"),
                );
            }
            AttributeKind::Group => header.group = Some(numbers),
            AttributeKind::Waves => {
                header.waves = Some(numbers[0].min(Occupancy::most_waves(target)))
            }
            AttributeKind::Sgprs => header.budget[0] = Some(numbers[0]),
            AttributeKind::Vgprs => header.budget[1] = Some(numbers[0]),
            AttributeKind::Unshared => header.is_unshared = true,
        }
        Ok(())
    }

    /// `.amdhsa_NAME VALUE` inside a kernel. The cursor is at the value.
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
        let (value, program) = (self.assembler.integer(cursor)?, self.program()?);
        let value = check_setting(Key::Field(field), value, Layout::Descriptor, program.target)
            .or_else(fail)?;
        program.header()?.settings.push((field, value));
        Ok(cursor.expect_end()?)
    }
}
