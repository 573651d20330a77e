//! Keeps the bits of NaNs exact, at almost no cost to code that meets none.
//!
//! NVIDIA's arithmetic makes NaNs where GCN's does, but with other bits, and mending each result
//! would take seven more instructions. So a stretch of code first runs unmended. Its results are
//! then tested, only where a NaN's bits could be seen and a later operation would not pass it on.
//! If one is NaN, the stretch runs again with every result mended. A stretch therefore ends before
//! anything that must happen only once. A whole inner loop can be one stretch.

use super::loops::Loop;
use super::{Cfg, Live, Schedule};
use crate::graph::{BlockId, End, Graph, Id, Op, Value};
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::Range;
use wavesmith_ir::{FloatOp, IntOp};

/// What an operation does with an argument that is NaN.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Use {
    IgnoresBits,
    /// Its result is NaN.
    Propagates,
    /// Its result may be that argument.
    Passes,
    ReadsBits,
}

fn use_by(user: Value) -> Use {
    match user.op() {
        Op::Float(float) => match float.op {
            FloatOp::Compare(_) | FloatOp::ToInt => Use::IgnoresBits,
            FloatOp::FromInt | FloatOp::FromHalf => Use::ReadsBits,
            _ => Use::Propagates,
        },
        Op::Phi | Op::Int(IntOp::Select) => Use::Passes,
        _ => Use::ReadsBits,
    }
}

/// A run of a block's code, and the results that decide whether it runs again.
pub(crate) struct Stretch {
    pub code: Range<usize>,
    pub tested: Vec<Id>,
}

/// The values to test, by the block that a loop leaves to.
pub(crate) type ExitTests = FxHashMap<BlockId, Vec<Id>>;

pub(crate) struct Nans {
    /// By node: whether the bits that it has as a NaN can be seen.
    is_seen: Vec<bool>,
    /// By block.
    pub stretches: Vec<Vec<Stretch>>,
    users: Vec<Vec<Id>>,
}

impl Nans {
    pub fn new(graph: &Graph, live: &Live, schedule: &Schedule) -> Self {
        let mut nans = Self {
            is_seen: vec![false; graph.len()],
            stretches: Vec::new(),
            users: vec![Vec::new(); graph.len()],
        };
        let mut pending = Vec::new();
        for user in live.values(graph) {
            (user.args().iter()).for_each(|arg| nans.users[arg.index()].push(user.id));
            if use_by(user) == Use::ReadsBits {
                pending.extend(user.args());
            }
        }
        while let Some(value) = pending.pop() {
            let is_new = !std::mem::replace(&mut nans.is_seen[value.index()], true);
            if is_new && matches!(use_by(value), Use::Propagates | Use::Passes) {
                pending.extend(value.args());
            }
        }
        nans.stretches = (schedule.code.iter())
            .map(|code| nans.split(graph, code))
            .collect();
        nans
    }

    /// Whether it is a result whose NaNs have to be mended.
    pub fn is_suspect(&self, value: Value) -> bool {
        let Op::Float(float) = value.op() else {
            return false;
        };
        let makes_nans = use_by(value) == Use::Propagates || float.op == FloatOp::FromHalf;
        makes_nans && self.is_seen[value.index()]
    }

    /// The users that the bits of a NaN matter to.
    fn watchers<'g>(&self, value: Value<'g>) -> impl Iterator<Item = Value<'g>> {
        let users = (self.users[value.index()].iter()).map(move |&user| value.graph.value(user));
        users.filter(|&user| match use_by(user) {
            Use::IgnoresBits => false,
            Use::ReadsBits => true,
            _ => self.is_seen[user.index()],
        })
    }

    /// Whether a use may take the value as what it is not: a half as a float.
    fn is_half(value: Value) -> bool {
        matches!(value.op(), Op::Float(float) if float.op == FloatOp::ToHalf)
    }

    fn split(&self, graph: &Graph, code: &[Id]) -> Vec<Stretch> {
        let mut runs: Vec<Range<usize>> = Vec::new();
        // What has been computed from suspects since the current run began.
        let mut doubtful = FxHashSet::default();
        for (index, value) in code.iter().map(|&id| graph.value(id)).enumerate() {
            let takes_doubtful = value.args().iter().any(|arg| doubtful.contains(&arg.id));
            if value.op().happens_once() || (value.op().is_pinned() && takes_doubtful) {
                doubtful.clear();
            } else if self.is_suspect(value) || takes_doubtful {
                match runs.last_mut().filter(|_| !doubtful.is_empty()) {
                    Some(run) => run.end = index + 1,
                    None => runs.push(index..index + 1),
                }
                doubtful.insert(value.id);
            }
        }
        let stretch = |run: Range<usize>| {
            let inside = &code[run.clone()];
            let is_passed_on = |value: Value, user: Value| {
                use_by(user) == Use::Propagates
                    && !Self::is_half(value)
                    && inside.binary_search(&user.id).is_ok()
            };
            let needs_test = |&value: &Value| {
                self.is_suspect(value)
                    && !self.watchers(value).all(|user| is_passed_on(value, user))
            };
            let tested = inside.iter().map(|&id| graph.value(id)).filter(needs_test);
            Stretch {
                tested: tested.map(|value| value.id).collect(),
                code: run,
            }
        };
        runs.into_iter().map(stretch).collect()
    }

    /// If a loop can run unmended to its end: what to test when it leaves by each of its exits.
    pub fn tests_after(
        &self,
        graph: &Graph,
        cfg: &Cfg,
        schedule: &Schedule,
        inner: &Loop,
    ) -> Option<ExitTests> {
        let code = (inner.blocks.iter()).flat_map(|&block| &schedule.code[block]);
        let code: Vec<_> = code.map(|&id| graph.value(id)).collect();
        let mut pending: Vec<_> = code
            .iter()
            .copied()
            .filter(|&value| self.is_suspect(value))
            .collect();
        if pending.is_empty()
            || code
                .iter()
                .any(|&value| value.op().happens_once() || Self::is_half(value))
        {
            return None;
        }
        let is_inside = |value| {
            schedule
                .place(value)
                .is_some_and(|block| inner.blocks.contains(&block))
        };
        let (mut doubtful, mut escaping) = (FxHashSet::default(), Vec::new());
        while let Some(value) = pending.pop() {
            if doubtful.insert(value.id) {
                let (inside, outside): (Vec<_>, Vec<_>) =
                    self.watchers(value).partition(|&user| is_inside(user));
                if inside.iter().any(|&user| use_by(user) == Use::ReadsBits) {
                    return None;
                }
                pending.extend(inside);
                escaping.extend((!outside.is_empty()).then_some(value));
            }
        }
        let mut exits = ExitTests::default();
        for &block in &inner.blocks {
            if let End::Branch(_, arms) = cfg.ends[block] {
                let exists = |value: &&Value| {
                    schedule
                        .place(**value)
                        .is_some_and(|at| cfg.dominates(at, block))
                };
                let tested: Vec<_> = escaping
                    .iter()
                    .filter(exists)
                    .map(|value| value.id)
                    .collect();
                let leaving = arms.into_iter().filter(|arm| !inner.blocks.contains(arm));
                exits.extend(leaving.map(|arm| (arm, tested.clone())));
            }
        }
        Some(exits)
    }
}
