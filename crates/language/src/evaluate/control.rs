//! `if`, loops and `break`. The condition decides what each is: compile-time if it is a number,
//! a branch if it is uniform, and a change of EXEC if it differs between lanes.
//!
//! No block runs with EXEC empty, since its scalar instructions would still take effect.

use super::{Evaluator, Leaving};
use crate::Severity;
use crate::condition::Condition;
use crate::failure::{Result, fail};
use crate::forms::MaskOp;
use crate::program::{ItemKind, LabelId, LanePath, Program, When};
use crate::syntax::{Arm, BracedLines, Expression};
use crate::value::Value;
use wavesmith_flow::{Register, Step};
use wavesmith_isa::{Op, Traits};

pub enum Nest {
    Call,
    /// A compile-time loop.
    Unrolled,
    /// An arm of a uniform `if`, or a whole kernel.
    Uniform,
    /// An arm of a divergent `if`.
    Divergent {
        /// The lanes that came to the `if`, less those that have left its loop since.
        saved: Value,
        /// Where the arm's end is.
        end: LabelId,
        has_break: bool,
    },
    Loop {
        end: LabelId,
        is_divergent: bool,
    },
}

impl Nest {
    fn has_break(&self) -> bool {
        matches!(
            self,
            Self::Divergent {
                has_break: true,
                ..
            }
        )
    }
}

/// What the arms of one `if` have left open. All arms share these ends, so a chain of any length
/// nests no deeper, and holds no more masks, than one of two arms.
#[derive(Default)]
struct Chain {
    /// Where the uniform arms before any divergent one go when they are done.
    uniform_end: Option<LabelId>,
    /// The lanes that came to the first divergent arm, and the place where they come together again.
    divergent: Option<(Value, LabelId)>,
    /// Whether that arm has a `break`.
    first_has_break: bool,
}

enum Decision {
    Now(bool),
    Later(Condition),
}

impl Evaluator<'_, '_> {
    /// Runs `run` inside `nest`, and gives that back.
    pub(super) fn nested<T>(&mut self, nest: Nest, run: impl FnOnce(&mut Self) -> T) -> (T, Nest) {
        self.language.nest.push(nest);
        let result = run(self);
        (result, self.language.nest.pop().unwrap_or(Nest::Uniform))
    }

    /// Runs an instruction, a form or an assignment of the source's, and notes what it does to EXEC.
    pub(super) fn run_time_statement(&mut self, run: impl FnOnce(&mut Self) -> Result) -> Result {
        let count = |this: &Self| {
            this.language
                .program
                .as_ref()
                .map_or(0, |program| program.items.len())
        };
        let before = count(self);
        run(self)?;
        if let Some(Program {
            items,
            exec_changes,
            target,
            ..
        }) = &mut self.language.program
        {
            let changes = items
                .iter()
                .skip(before)
                .filter(|item| item.step.writes_any(Register::EXEC.span(2)));
            exec_changes
                .extend(changes.map(|item| (item.location, item.step.may_widen_exec(*target))));
        }
        Ok(())
    }

    /// An arm or a loop's body. One that turns lanes off, and has nothing that could turn them on, is an error.
    fn run_time_block(&mut self, lines: &BracedLines) -> Result {
        let before = self.program()?.exec_changes.len();
        let is_clean = self.run_block(lines)?;
        let program = self.program()?;
        let changes = program.exec_changes.split_off(before);
        let goes_on = !program
            .items
            .last()
            .is_some_and(|item| item.step.is(Traits::ENDS | Traits::JUMPS));
        if let Some(&(location, _)) = changes
            .first()
            .filter(|_| is_clean && goes_on && changes.iter().all(|change| !change.1))
        {
            let help =
                "save EXEC in a `mask`, and put it back with `mov exec` before the block's `}`";
            let message = "this turns lanes off, and its block ends without restoring EXEC";
            self.assembler
                .report_located(Severity::Error, location, message, Some(help.into()));
        }
        Ok(())
    }

    /// A missing condition holds.
    fn decision(&mut self, condition: Option<&Expression>) -> Result<Decision> {
        let Some(condition) = condition else {
            return Ok(Decision::Now(true));
        };
        self.evaluate_as(condition, |value| match value {
            Value::Integer(known) => Ok(Decision::Now(*known != 0)),
            _ => Condition::of(value).map(Decision::Later),
        })
    }

    pub(super) fn if_statement(&mut self, arms: &[Arm]) -> Result {
        let (mut chain, depth) = (Chain::default(), self.language.nest.len());
        let result = self.run_arms(arms, &mut chain);
        let has_break = chain.first_has_break
            | self
                .language
                .nest
                .drain(depth..)
                .any(|nest| nest.has_break());
        result?;
        self.at_closing(arms[arms.len() - 1].lines, |this| {
            if let Some((saved, end)) = chain.divergent {
                let program = this.program()?;
                program.place_label(end)?;
                program.emit_mask(MaskOp::Move, &[program.exec(), saved])?;
                if has_break {
                    this.skip_if_empty(LanePath::Next)?;
                }
            }
            chain
                .uniform_end
                .map_or(Ok(()), |end| this.program()?.place_label(end))
        })
    }

    fn run_arms(&mut self, arms: &[Arm], chain: &mut Chain) -> Result {
        for (index, arm) in arms.iter().enumerate() {
            let mut run = |this: &mut Self| this.run_arm(arm, index + 1 < arms.len(), chain);
            let goes_on = match index {
                0 => run(self)?,
                _ => self.at_closing(arms[index - 1].lines, run)?,
            };
            if !goes_on || self.assembler.is_stopped() {
                break;
            }
        }
        Ok(())
    }

    /// Returns whether a later arm can be reached.
    fn run_arm(&mut self, arm: &Arm, has_else: bool, chain: &mut Chain) -> Result<bool> {
        match self.decision(arm.condition.as_ref())? {
            Decision::Now(true) => return self.run_block(arm.lines).map(|_| false),
            Decision::Now(false) => {}
            Decision::Later(condition) if condition.is_uniform => {
                self.uniform_arm(condition, arm.lines, has_else, chain)?
            }
            Decision::Later(condition) => {
                self.divergent_arm(&condition, arm.lines, has_else, chain)?
            }
        }
        Ok(true)
    }

    fn uniform_arm(
        &mut self,
        condition: Condition,
        lines: &BracedLines,
        has_else: bool,
        chain: &mut Chain,
    ) -> Result {
        let end = match (&chain.divergent, chain.uniform_end) {
            (&Some((_, end)), _) | (None, Some(end)) => end,
            (None, None) => {
                self.language.nest.push(Nest::Uniform);
                *chain.uniform_end.insert(self.program()?.new_label("endif"))
            }
        };
        let program = self.program()?;
        let skip = if has_else {
            program.new_label("else")
        } else {
            end
        };
        program.branch_if(&condition.negated(), skip)?;
        self.run_time_block(lines)?;
        if has_else {
            self.at_closing(lines, |this| {
                this.program()?.branch(Op::s_branch, end, LanePath::AsWave)
            })?;
            self.program()?.place_label(skip)?;
        }
        Ok(())
    }

    fn divergent_arm(
        &mut self,
        condition: &Condition,
        lines: &BracedLines,
        has_else: bool,
        chain: &mut Chain,
    ) -> Result {
        let program = self.program()?;
        let lanes = program.test_lanes(condition, &program.scratch_vcc(), false)?;
        let saved = program.temporary_mask("lanes at `if`")?;
        program.emit_mask(MaskOp::AndSaveExec, &[saved.clone(), lanes])?;
        let nest = |end| Nest::Divergent {
            saved: saved.clone(),
            end,
            has_break: false,
        };
        let end = match chain.divergent {
            Some((_, end)) => end,
            None => program.new_label("endif"),
        };
        let [flip, other] = match has_else {
            true => [program.new_label("else"), program.new_label("other_lanes")],
            false => [end; 2],
        };
        program.branch(Op::s_cbranch_execz, flip, LanePath::Branch(other))?;
        let (result, own) = self.nested(nest(flip), |this| this.run_time_block(lines));
        result?;
        if has_else {
            self.at_closing(lines, |this| {
                let program = this.program()?;
                program
                    .push_item(ItemKind::Marker, Step::default())?
                    .lane_path = LanePath::Jump(end);
                program.place_label(flip)?;
                program.emit_mask(
                    MaskOp::AndNot,
                    &[program.exec(), saved.clone(), program.exec()],
                )?;
                program.branch(Op::s_cbranch_execz, end, LanePath::Next)?;
                program.place_label(other)
            })?;
        }
        if chain.divergent.is_none() {
            self.language.nest.push(nest(end));
            (chain.divergent, chain.first_has_break) = (Some((saved, end)), own.has_break());
        }
        Ok(())
    }

    /// Goes to the next place where lanes come back, if none is left.
    fn skip_if_empty(&mut self, lane_path: LanePath) -> Result {
        let next = self.language.nest.iter().rev().find_map(|nest| match nest {
            Nest::Divergent { end, .. } | Nest::Loop { end, .. } => Some(*end),
            _ => None,
        });
        next.map_or(Ok(()), |next| {
            self.program()?.branch(Op::s_cbranch_execz, next, lane_path)
        })
    }

    pub(super) fn while_loop(&mut self, test: &Expression, lines: &BracedLines) -> Result {
        let mut decision = self.decision(Some(test))?;
        if let Decision::Later(condition) = decision {
            return self.run_time_loop(lines, Some(condition), Some(test));
        }
        self.unroll(|this| match decision {
            Decision::Now(false) => Ok(false),
            Decision::Now(true) => {
                let goes_on = this.run_block(lines)? && !this.assembler.is_stopped();
                if goes_on {
                    this.spend(test.span.len())?;
                    decision = this.decision(Some(test))?;
                }
                Ok(goes_on)
            }
            Decision::Later(_) => fail("this condition was known at first, and no longer is"),
        })
    }

    pub(super) fn do_loop(&mut self, lines: &BracedLines, test: Option<&Expression>) -> Result {
        self.run_time_loop(lines, None, test)
    }

    /// `enters` is tested before the first pass, and `repeats` after each.
    fn run_time_loop(
        &mut self,
        lines: &BracedLines,
        enters: Option<Condition>,
        repeats: Option<&Expression>,
    ) -> Result {
        let program = self.program()?;
        let (top, end) = (program.new_label("loop"), program.new_label("endloop"));
        let (exec, saved) = (program.exec(), program.temporary_mask("lanes at loop")?);
        program.emit_mask(MaskOp::Move, &[saved.clone(), exec.clone()])?;
        let saving = program.items.len() - 1;
        let (result, nest) = self.nested(
            Nest::Loop {
                end,
                is_divergent: false,
            },
            |this| {
                if let Some(condition) = enters {
                    this.leave_loop(Some(&condition.negated()))?;
                }
                this.program()?.place_label(top)?;
                this.program()?.loop_depth += 1;
                let result = (this.run_time_block(lines))
                    .and_then(|()| this.at_closing(lines, |this| this.repeat(repeats, top)));
                this.program()?.loop_depth -= 1;
                result
            },
        );
        self.program()?.place_label(end)?;
        if result?
            || matches!(
                nest,
                Nest::Loop {
                    is_divergent: true,
                    ..
                }
            )
        {
            return self.at_closing(lines, |this| {
                this.program()?.emit_mask(MaskOp::Move, &[exec, saved])
            });
        }
        // No lane ever leaves early, so EXEC need not be saved.
        self.program()?.items[saving].when = When::Never;
        Ok(())
    }

    /// Goes back to `top` while a condition holds. Returns whether that takes lanes out of EXEC.
    fn repeat(&mut self, condition: Option<&Expression>, top: LabelId) -> Result<bool> {
        let (decision, program) = (self.decision(condition)?, self.program()?);
        match decision {
            Decision::Now(false) => {}
            Decision::Now(true) => program.branch(Op::s_branch, top, LanePath::AsWave)?,
            Decision::Later(condition) if condition.is_uniform => {
                program.branch_if(&condition, top)?
            }
            Decision::Later(condition) => {
                let lanes = program.test_lanes(&condition, &program.scratch_vcc(), false)?;
                program.emit_mask(MaskOp::And, &[program.exec(), program.exec(), lanes])?;
                program.branch(Op::s_cbranch_execnz, top, LanePath::AsWave)?;
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub(super) fn break_statement(&mut self, condition: Option<&Expression>) -> Result {
        let decision = self.decision(condition)?;
        let mut around = self.language.nest.iter().rev().enumerate();
        let found = around
            .find(|(_, nest)| matches!(nest, Nest::Call | Nest::Unrolled | Nest::Loop { .. }));
        match (found, decision) {
            (None | Some((_, Nest::Call)), _) => fail("`break` belongs inside a loop"),
            (_, Decision::Now(false)) => Ok(()),
            (Some((_, Nest::Loop { .. })), Decision::Now(true)) => self.leave_loop(None),
            (Some((_, Nest::Loop { .. })), Decision::Later(condition)) => {
                self.leave_loop(Some(&condition))
            }
            (Some((0, _)), Decision::Now(true)) => {
                self.leave(Leaving::Loop);
                Ok(())
            }
            _ => fail("this loop is unrolled now, so a run-time condition cannot end it"),
        }
    }

    /// Takes the lanes in which `condition` holds out of the innermost run-time loop.
    fn leave_loop(&mut self, condition: Option<&Condition>) -> Result {
        let (mut masks, mut destination) = (Vec::new(), None);
        for nest in self.language.nest.iter_mut().rev() {
            match nest {
                Nest::Divergent {
                    saved, has_break, ..
                } => {
                    *has_break = true;
                    masks.push(saved.clone());
                }
                Nest::Loop { end, is_divergent } => {
                    let parts_lanes = !masks.is_empty() || condition.is_some_and(|c| !c.is_uniform);
                    *is_divergent |= parts_lanes;
                    destination = Some((*end, parts_lanes));
                    break;
                }
                _ => {}
            }
        }
        let program = self.program()?;
        let (lanes, path) = match (destination, condition) {
            (None, _) => return fail("`break` belongs inside a loop"),
            (Some((end, false)), None) => {
                return program.branch(Op::s_branch, end, LanePath::AsWave);
            }
            (Some((end, false)), Some(condition)) => return program.branch_if(condition, end),
            (Some((end, true)), None) => (program.exec(), LanePath::Jump(end)),
            (Some((end, true)), Some(condition)) => (
                program.test_lanes(condition, &program.scratch_vcc(), !masks.is_empty())?,
                LanePath::Branch(end),
            ),
        };
        for mask in masks.into_iter().chain([program.exec()]) {
            program.emit_mask(MaskOp::AndNot, &[mask.clone(), mask, lanes.clone()])?;
        }
        self.skip_if_empty(path)
    }
}
