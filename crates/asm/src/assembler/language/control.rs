//! `if`, loops and `break`. The condition decides what each is: compile-time if it is a number,
//! a branch if it is uniform, and a change of EXEC if it differs between lanes.
//!
//! No block runs with EXEC empty, since its scalar instructions would still take effect.

use super::blocks::{Block, expect_brace, opens};
use super::condition::Condition;
use super::program::{Kind, LabelId, LanePath, When};
use super::value::Value;
use super::{Assembler, fail};
use crate::assembler::Stop;
use crate::text::{Cursor, Reader, Result};
use wavesmith_flow::Step;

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

impl Assembler<'_> {
    /// Runs `run` inside `nest`, and gives that back.
    pub(super) fn nested<T>(&mut self, nest: Nest, run: impl FnOnce(&mut Self) -> T) -> (T, Nest) {
        self.language.nest.push(nest);
        let result = run(self);
        (result, self.language.nest.pop().unwrap_or(Nest::Uniform))
    }

    fn decision(&mut self, cursor: &mut Cursor) -> Result<Decision> {
        self.evaluate_as(cursor, |value| match value {
            Value::Integer(known) => Ok(Decision::Now(*known != 0)),
            _ => Condition::of(value).map(Decision::Later),
        })
    }

    pub(super) fn branch(&mut self, name: &str, label: LabelId, lane_path: LanePath) -> Result {
        let item = self.emit(name, &[0.into()])?;
        (item.destination, item.lane_path) = (Some(label), lane_path);
        Ok(())
    }

    fn branch_if(&mut self, condition: &Condition, label: LabelId) -> Result {
        let holds = u8::from(self.test_uniform(condition)?);
        self.branch(&format!("s_cbranch_scc{holds}"), label, LanePath::AsWave)
    }

    /// `if CONDITION {`, with any `} else if CONDITION {` and `} else {`.
    pub(super) fn if_statement(&mut self, cursor: &mut Cursor, reader: &mut Reader) -> Result {
        let mut arms = vec![self.read_block(cursor, reader)?];
        while let Some(last) = arms.last().filter(|last| opens(last.tail().text)) {
            let next = self.read_block(&last.tail(), reader)?;
            arms.push(next);
        }
        for (index, arm) in arms.iter().enumerate() {
            self.at_closing(arm, |_, tail| match arms.len() - index {
                1 => tail.expect_end(),
                _ if !tail.eat_word("else") => Err(tail.expected("`else`")),
                _ if tail.eat_word("if") => Ok(()),
                2 => expect_brace(tail),
                _ => Err(tail.expected("`if`, since another `else` follows")),
            })?;
        }
        let (mut chain, depth) = (Chain::default(), self.language.nest.len());
        let result = self.run_arms(cursor, &arms, &mut chain);
        let mut later_arms = self.language.nest.drain(depth..);
        let has_break = later_arms.any(|nest| nest.has_break()) | chain.first_has_break;
        drop(later_arms);
        result?;
        self.at_closing(&arms[arms.len() - 1], |this, _| {
            if let Some((saved, end)) = chain.divergent {
                this.place_label(end)?;
                let exec = this.exec()?;
                this.emit_mask("s_mov", &[exec, saved])?;
                if has_break {
                    this.skip_if_empty(LanePath::Next)?;
                }
            }
            chain
                .uniform_end
                .map_or(Ok(()), |end| this.place_label(end))
        })
    }

    /// The cursor is at the condition of the first of `arms`.
    fn run_arms(&mut self, cursor: &mut Cursor, arms: &[Block], chain: &mut Chain) -> Result {
        let mut goes_on = self.run_arm(cursor, &arms[0], arms.len() > 1, chain)?;
        for (index, [before, arm]) in arms.array_windows().enumerate() {
            if !goes_on || self.stop.is_some() {
                break;
            }
            goes_on = self.at_closing(before, |this, tail| {
                match tail.eat_word("else") && tail.eat_word("if") {
                    true => this.run_arm(tail, arm, index + 2 < arms.len(), chain),
                    false => this.run_block(arm).map(|_| false),
                }
            })?;
        }
        Ok(())
    }

    /// The cursor is at the arm's condition. Returns whether a later arm can be reached.
    fn run_arm(
        &mut self,
        cursor: &mut Cursor,
        arm: &Block,
        has_else: bool,
        chain: &mut Chain,
    ) -> Result<bool> {
        let decision = self.decision(cursor)?;
        expect_brace(cursor)?;
        match decision {
            Decision::Now(true) => return self.run_block(arm).map(|_| false),
            Decision::Now(false) => {}
            Decision::Later(condition) if condition.is_uniform => {
                self.uniform_arm(condition, arm, has_else, chain)?
            }
            Decision::Later(condition) => self.divergent_arm(&condition, arm, has_else, chain)?,
        }
        Ok(true)
    }

    fn uniform_arm(
        &mut self,
        condition: Condition,
        arm: &Block,
        has_else: bool,
        chain: &mut Chain,
    ) -> Result {
        let end = match (&chain.divergent, chain.uniform_end) {
            (&Some((_, end)), _) | (None, Some(end)) => end,
            (None, None) => {
                self.language.nest.push(Nest::Uniform);
                *chain.uniform_end.insert(self.new_label("endif")?)
            }
        };
        let skip = if has_else {
            self.new_label("else")?
        } else {
            end
        };
        self.branch_if(&condition.negated(), skip)?;
        self.run_block(arm)?;
        if has_else {
            self.at_closing(arm, |this, _| {
                this.branch("s_branch", end, LanePath::AsWave)
            })?;
            self.place_label(skip)?;
        }
        Ok(())
    }

    fn divergent_arm(
        &mut self,
        condition: &Condition,
        arm: &Block,
        has_else: bool,
        chain: &mut Chain,
    ) -> Result {
        let (vcc, exec) = (self.scratch_vcc()?, self.exec()?);
        let lanes = self.test_lanes(condition, &vcc, false)?;
        let saved = self.temporary_mask("lanes at `if`")?;
        self.emit_mask("s_and_saveexec", &[saved.clone(), lanes])?;
        let nest = |end| Nest::Divergent {
            saved: saved.clone(),
            end,
            has_break: false,
        };
        let end = match chain.divergent {
            Some((_, end)) => end,
            None => self.new_label("endif")?,
        };
        let [flip, other] = match has_else {
            true => [self.new_label("else")?, self.new_label("other_lanes")?],
            false => [end; 2],
        };
        self.branch("s_cbranch_execz", flip, LanePath::Branch(other))?;
        let (result, own) = self.nested(nest(flip), |this| this.run_block(arm));
        result?;
        if has_else {
            self.at_closing(arm, |this, _| {
                this.push_item(Kind::Marker, Step::default())?.lane_path = LanePath::Jump(end);
                this.place_label(flip)?;
                this.emit_mask("s_andn2", &[exec.clone(), saved.clone(), exec.clone()])?;
                this.branch("s_cbranch_execz", end, LanePath::Next)?;
                this.place_label(other)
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
            self.branch("s_cbranch_execz", next, lane_path)
        })
    }

    /// `while CONDITION {`
    pub(super) fn while_loop(&mut self, cursor: &mut Cursor, reader: &mut Reader) -> Result {
        let (block, test) = (self.read_last_block(cursor, reader)?, *cursor);
        let mut decision = self.decision(cursor)?;
        expect_brace(cursor)?;
        if let Decision::Later(condition) = decision {
            return self.run_time_loop(&block, Some(&condition), |this, _| {
                this.decision(&mut { test })
            });
        }
        self.unroll(|this| match decision {
            Decision::Now(false) => Ok(false),
            Decision::Now(true) => {
                let goes_on = this.run_block(&block)? && this.stop.is_none();
                if goes_on {
                    this.spend(test.text.len())?;
                    decision = this.decision(&mut { test })?;
                }
                Ok(goes_on)
            }
            Decision::Later(_) => fail("this condition was known at first, and no longer is"),
        })
    }

    /// `loop {`, or `do {` with its `} while CONDITION`.
    pub(super) fn do_loop(
        &mut self,
        has_test: bool,
        cursor: &mut Cursor,
        reader: &mut Reader,
    ) -> Result {
        let block = self.read_block(cursor, reader)?;
        expect_brace(cursor)?;
        self.run_time_loop(&block, None, |this, tail| {
            let decision = match has_test {
                true if tail.eat_word("while") => this.decision(tail)?,
                true => return Err(tail.expected("`while`")),
                false => Decision::Now(true),
            };
            tail.expect_end().map(|()| decision)
        })
    }

    /// `goes_on` is given what follows the `}`.
    fn run_time_loop(
        &mut self,
        block: &Block,
        enters: Option<&Condition>,
        goes_on: impl FnOnce(&mut Self, &mut Cursor) -> Result<Decision>,
    ) -> Result {
        let (top, end) = (self.new_label("loop")?, self.new_label("endloop")?);
        let (exec, vcc) = (self.exec()?, self.scratch_vcc()?);
        let saved = self.temporary_mask("lanes at loop")?;
        self.emit_mask("s_mov", &[saved.clone(), exec.clone()])?;
        let saving = self.program()?.items.len() - 1;
        let (result, nest) = self.nested(
            Nest::Loop {
                end,
                is_divergent: false,
            },
            |this| {
                if let Some(condition) = enters {
                    this.leave_loop(Some(&condition.clone().negated()))?;
                }
                this.place_label(top)?;
                this.run_block(block)?;
                this.at_closing(block, |this, tail| match goes_on(this, tail)? {
                    Decision::Now(false) => Ok(false),
                    Decision::Now(true) => this
                        .branch("s_branch", top, LanePath::AsWave)
                        .map(|()| false),
                    Decision::Later(condition) if condition.is_uniform => {
                        this.branch_if(&condition, top).map(|()| false)
                    }
                    Decision::Later(condition) => {
                        let lanes = this.test_lanes(&condition, &vcc, false)?;
                        this.emit_mask("s_and", &[exec.clone(), exec.clone(), lanes])?;
                        this.branch("s_cbranch_execnz", top, LanePath::AsWave)
                            .map(|()| true)
                    }
                })
            },
        );
        self.place_label(end)?;
        if result?
            || matches!(
                nest,
                Nest::Loop {
                    is_divergent: true,
                    ..
                }
            )
        {
            return self.at_closing(block, |this, _| this.emit_mask("s_mov", &[exec, saved]));
        }
        self.program()?.items[saving].when = When::Never;
        Ok(())
    }

    /// `break [if CONDITION]`
    pub(super) fn break_statement(&mut self, cursor: &mut Cursor) -> Result {
        let decision = match cursor.eat_word("if") {
            true => self.decision(cursor)?,
            false => Decision::Now(true),
        };
        cursor.expect_end()?;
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
                self.stop = Some(Stop::Break);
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
        let (exec, vcc) = (self.exec()?, self.scratch_vcc()?);
        let (lanes, path) = match (destination, condition) {
            (None, _) => return fail("`break` belongs inside a loop"),
            (Some((end, false)), None) => return self.branch("s_branch", end, LanePath::AsWave),
            (Some((end, false)), Some(condition)) => return self.branch_if(condition, end),
            (Some((end, true)), None) => (exec.clone(), LanePath::Jump(end)),
            (Some((end, true)), Some(condition)) => (
                self.test_lanes(condition, &vcc, !masks.is_empty())?,
                LanePath::Branch(end),
            ),
        };
        for mask in masks.into_iter().chain([exec]) {
            self.emit_mask("s_andn2", &[mask.clone(), mask, lanes.clone()])?;
        }
        self.skip_if_empty(path)
    }
}
