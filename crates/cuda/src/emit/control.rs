//! Blocks, the edges between them, and how a kernel is stopped.

use super::Emitter;
use super::text::{Label, Operand, bits_type, ptx};
use crate::analysis::loops::Loop;
use crate::graph::{BlockId, Cause, End, Id};
use crate::input::Input;
use crate::report::{Control, Report};
use rustc_hash::FxHashMap;
use std::mem::offset_of;
use wavesmith_ir::Width;

/// A thread asks whether it is to stop once in this many turns of its loops.
const FUEL: u32 = 4096;

/// An inner loop that also has a copy without the checks that it can do without.
struct Versioned<'l> {
    inner: &'l Loop,
    /// The labels of that copy.
    labels: FxHashMap<BlockId, Label>,
    /// What to test at each exit, if the copy does not test for NaNs as it goes.
    late_tests: Option<Vec<(BlockId, Vec<Id>)>>,
}

struct Blocks<'l> {
    labels: Vec<Label>,
    /// By the blocks that jump into them.
    loops: FxHashMap<BlockId, Versioned<'l>>,
    /// Where the edges into a block leave each phi's value.
    arriving: FxHashMap<Id, Operand>,
}

impl Emitter<'_> {
    pub(super) fn kernel(&self, loops: &[Loop]) {
        let (graph, cfg) = (self.plan.graph, &self.plan.cfg);
        let version = |inner| {
            let late_tests = self.nans.tests_after(graph, cfg, &self.schedule, inner);
            let labels = (inner.blocks.iter()).map(|&block| (block, self.text.label()));
            (late_tests.is_some() || inner.count.is_some()).then(|| {
                let labels = labels.collect();
                (
                    inner.entry,
                    Versioned {
                        inner,
                        labels,
                        late_tests,
                    },
                )
            })
        };
        let phis = self.schedule.phis.iter().flatten();
        let blocks = Blocks {
            labels: cfg.ends.iter().map(|_| self.text.label()).collect(),
            loops: loops.iter().filter_map(version).collect(),
            arriving: (phis.map(|&phi| (phi, self.text.register(self.value(phi).width()))))
                .collect(),
        };
        ptx!(
            self,
            "mov.pred %true, 1; mov.pred %false, 0; mov.u32 %fuel, {FUEL}"
        );
        for &block in &cfg.order {
            let is_fallback = (blocks.loops.values()).any(|fast| fast.labels.contains_key(&block));
            match is_fallback {
                true => _ = self.text.aside(|| self.block(&blocks, block, None)),
                false => self.block(&blocks, block, None),
            }
            if let Some(fast) = blocks.loops.get(&block) {
                (fast.inner.blocks.iter())
                    .for_each(|&block| self.block(&blocks, block, Some(fast)));
            }
        }
        self.report();
    }

    fn block(&self, blocks: &Blocks, block: BlockId, fast: Option<&Versioned>) {
        let label = |block| {
            *(fast.and_then(|fast| fast.labels.get(&block))).unwrap_or(&blocks.labels[block])
        };
        let late_tests = fast.and_then(|fast| fast.late_tests.as_ref());
        self.text.place(label(block));
        for &phi in &self.schedule.phis[block] {
            let (ty, to) = (
                bits_type(self.value(phi).width()),
                self.name(self.value(phi)),
            );
            ptx!(self, "mov.{ty} {to}, {}", blocks.arriving[&phi]);
        }
        let stretches = late_tests.map_or(&self.nans.stretches[block][..], |_| &[]);
        self.code(&self.schedule.code[block], stretches);
        match self.plan.cfg.ends[block] {
            End::Exit => ptx!(self, "ret"),
            End::Branch(condition, arms) => {
                let [if_true, if_false] = arms.map(|arm| {
                    let tests =
                        late_tests.and_then(|tests| tests.iter().find(|(exit, _)| *exit == arm));
                    let Some(((_, tested), fast)) = tests.zip(fast) else {
                        return label(arm);
                    };
                    self.text.aside(|| {
                        self.branch_if(format_args!("!{}", self.any_nan(tested)), label(arm));
                        self.pass_phis(blocks, fast.inner.entry, fast.inner.blocks[0]);
                        ptx!(self, "bra {}", blocks.labels[fast.inner.blocks[0]]);
                    })
                });
                self.branch_if(self.name(self.value(condition)), if_true);
                ptx!(self, "bra.uni {if_false}");
            }
            End::Jump(next) => {
                self.pass_phis(blocks, block, next);
                let is_counted = fast.is_some_and(|fast| fast.inner.count.is_some());
                if self.plan.cfg.goes_back(block, next) && !is_counted {
                    self.burn_fuel(Operand::Bits(Width::B32, 1), next);
                }
                let Some(entered) = blocks.loops.get(&block) else {
                    return ptx!(self, "bra.uni {}", label(next));
                };
                if let Some(count) = entered.inner.count {
                    let is_short = self.name(self.value(count.is_short));
                    self.branch_if(format_args!("!{is_short}"), label(next));
                    self.burn_fuel(self.name(self.value(count.turns)), next);
                }
                ptx!(self, "bra.uni {}", entered.labels[&next]);
            }
        }
    }

    fn pass_phis(&self, blocks: &Blocks, from: BlockId, to: BlockId) {
        for &phi in &self.schedule.phis[to] {
            let edge = self.value(phi).incoming().find(|&(block, _)| block == from);
            self.copy(
                blocks.arriving[&phi],
                edge.expect("a phi has a value for each edge").1,
            );
        }
    }

    fn burn_fuel(&self, turns: Operand, next: BlockId) {
        ptx!(self, "sub.u32 %fuel, %fuel, {turns}");
        let is_empty = self.compute(Width::Bool, "setp.lt.s32", format_args!("%fuel, 0"));
        self.rarely(is_empty, true, || {
            ptx!(self, "mov.u32 %fuel, {FUEL}");
            // A loop may be waiting on a plain load, which must not be cached or hoisted for ever.
            self.acquire();
            let control = self.input(Input::Control, Width::B64);
            let at = offset_of!(Control, stop);
            let stop = self.compute(
                Width::B32,
                "ld.volatile.global.u32",
                format_args!("[{control}+{at}]"),
            );
            let must_stop = self.compute(Width::Bool, "setp.ne.u32", format_args!("{stop}, 0"));
            let pc = self.plan.graph.blocks()[next].pc as u32;
            self.fault(must_stop, Cause::Stopped, pc, Operand::Bits(Width::B64, 0));
        });
    }

    pub(super) fn fault(&self, condition: Operand, cause: Cause, pc: u32, address: Operand) {
        self.sites.borrow_mut().push((cause, pc));
        let aside = self.text.aside(|| {
            let site = self.sites.borrow().len();
            ptx!(
                self,
                "mov.u32 %site, {site}; mov.b64 %address, {address}; bra {}",
                self.report
            );
        });
        ptx!(self, "@{condition} bra {aside}");
    }

    /// The first thread to fault tells the host why, and all others to stop.
    fn report(&self) {
        if self.sites.borrow().is_empty() {
            return;
        }
        let (stop, claimed) = (offset_of!(Control, stop), offset_of!(Control, claimed));
        self.text.aside(|| {
            self.text.place(self.report);
            let control = self.input(Input::Control, Width::B64);
            let taken = self.compute(
                Width::B32,
                "atom.global.exch.b32",
                format_args!("[{control}+{claimed}], 1"),
            );
            let is_late = self.compute(Width::Bool, "setp.ne.u32", format_args!("{taken}, 0"));
            ptx!(self, "@{is_late} ret");
            ptx!(self, "st.volatile.global.u32 [{control}+{stop}], 1");
            let report = self.input(Input::Report, Width::B64);
            ptx!(
                self,
                "st.global.b64 [{report}+{}], %address",
                offset_of!(Report, address)
            );
            let block = offset_of!(Report, block);
            let fields = [
                ("%site", offset_of!(Report, site)),
                ("%tid.x", offset_of!(Report, thread)),
                ("%ctaid.x", block),
                ("%ctaid.y", block + 4),
                ("%ctaid.z", block + 8),
            ];
            for (source, at) in fields {
                let value = self.compute(Width::B32, "mov.u32", format_args!("{source}"));
                ptx!(self, "st.global.u32 [{report}+{at}], {value}");
            }
            ptx!(self, "ret");
        });
    }
}
