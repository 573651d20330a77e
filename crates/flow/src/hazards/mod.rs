//! Pairs of instructions that the hardware does not keep apart by itself.
//!
//! From each instruction that can be a rule's second, every path is followed backwards, and the rule
//! looks at each instruction on it until it finds the path safe. Each instruction passed is a wait
//! state, and `s_nop N` is N + 1.
//!
//! The rules are those of AMD's manuals and of LLVM's `GCNHazardRecognizer`, and where the two differ
//! the safer holds. What working code is known to go without is a *precaution*: it does not apply to
//! a step that [is judged by practice](Step::is_judged_by_practice).

mod cdna;
mod gcn;
mod rdna;

pub(crate) use cdna::Pipeline;

use crate::family::Gaps;
use crate::{Access, File, Graph, Mode, Queue, Registers, Step};
use std::collections::VecDeque;
use wavesmith_isa::{Features, Format, NumbersOnly, Op, Target, Traits};

/// `s_nop` counts this far on every target.
const LONGEST_NOP: u8 = 8;

#[derive(Debug)]
pub struct Rule {
    pub name: &'static str,
    on: Gaps,
    /// The wait states after which every path is safe.
    reach: u8,
    is_second: fn(&Step) -> bool,
    judge: Judge,
    /// The instructions to put before the second, one to a line, where wait states do not help.
    cure: Option<fn(Target, &Step) -> String>,
    is_precaution: bool,
}

#[derive(Debug)]
enum Judge {
    /// Whether a first instruction needs the rule's whole reach before the second.
    Pair(fn(&Step, &Step) -> bool),
    Path(fn(&mut Look) -> Verdict),
}

/// An instruction on a path that leads to a rule's second.
struct Look<'a> {
    target: Target,
    first: &'a Step,
    second: &'a Step,
    /// The wait states between the two. A rule may add to it for a first that takes longer.
    between: u8,
    /// What the rule remembers of the instructions between. It starts as zero.
    state: u16,
    /// A bit for each pair of SGPRs that a VALU instruction has read by the first, on some path.
    pairs_read_by_valu: u64,
    /// The numbered SGPRs that might be the ones which hold VCC.
    vcc_alias: Option<Registers>,
    has_scalar_stores: bool,
}

enum Verdict {
    /// The two need so many wait states between them; zero says nothing.
    Needs(u8),
    /// The path needs the rule's cure.
    Unsafe,
    /// Nothing earlier on the path matters.
    Safe,
}

/// Nothing so far.
const OPEN: Verdict = Verdict::Needs(0);

const fn rule(
    name: &'static str,
    wait_states: u8,
    on: Gaps,
    is_second: fn(&Step) -> bool,
    endangers: fn(&Step, &Step) -> bool,
) -> Rule {
    Rule {
        name,
        on,
        reach: wait_states,
        is_second,
        judge: Judge::Pair(endangers),
        cure: None,
        is_precaution: false,
    }
}

const fn path_rule(
    name: &'static str,
    reach: u8,
    on: Gaps,
    is_second: fn(&Step) -> bool,
    judge: fn(&mut Look) -> Verdict,
) -> Rule {
    Rule {
        name,
        on,
        reach,
        is_second,
        judge: Judge::Path(judge),
        cure: None,
        is_precaution: false,
    }
}

/// A rule that wait states do not help. Its first is taken to have left the pipeline after 255 others.
const fn erratum(
    name: &'static str,
    on: Gaps,
    is_second: fn(&Step) -> bool,
    judge: fn(&mut Look) -> Verdict,
    cure: fn(Target, &Step) -> String,
) -> Rule {
    Rule {
        cure: Some(cure),
        ..path_rule(name, u8::MAX, on, is_second, judge)
    }
}

const fn precaution(rule: Rule) -> Rule {
    Rule {
        is_precaution: true,
        ..rule
    }
}

fn verdict(is_unsafe: bool, is_safe: bool) -> Verdict {
    match (is_unsafe, is_safe) {
        (true, _) => Verdict::Unsafe,
        (_, true) => Verdict::Safe,
        _ => OPEN,
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Hazard {
    pub rule: &'static Rule,
    pub first: usize,
    pub second: usize,
    /// How many more wait states belong before the second; 1 if another instruction does.
    pub missing: u8,
}

impl Hazard {
    /// The text of the instructions that belong before the second.
    pub fn cure(&self, target: Target, second: &Step) -> Vec<String> {
        let nop = |done: u8| format!("s_nop {}", (self.missing - done).min(LONGEST_NOP) - 1);
        match self.rule.cure {
            Some(cure) => cure(target, second).lines().map(String::from).collect(),
            None => (0..self.missing)
                .step_by(LONGEST_NOP.into())
                .map(nop)
                .collect(),
        }
    }
}

fn is_valu(step: &Step) -> bool {
    step.op.is_some_and(|op| op.format().is_vector_alu())
}

fn is_salu(step: &Step) -> bool {
    step.op.is_some_and(|op| op.format().is_scalar()) && !is_scalar_memory(step)
}

fn is_scalar_memory(step: &Step) -> bool {
    step.queue == Some(Queue::Scalar)
}

fn is_vector_memory(step: &Step) -> bool {
    use Queue::*;
    matches!(
        step.queue,
        Some(VectorLoad | VectorStore | Flat | Sample | Bvh)
    )
}

/// Cache operations too, which no counter may count.
fn uses_vector_memory(step: &Step) -> bool {
    is_vector_memory(step) || step.op.is_some_and(|op| op.format() == Format::Mubuf)
}

fn is_data_share(step: &Step) -> bool {
    matches!(step.queue, Some(Queue::Lds | Queue::Gds))
}

fn is_export(step: &Step) -> bool {
    step.op.is_some_and(|op| op.format() == Format::Exp)
}

fn is_transcendental(step: &Step) -> bool {
    step.is(Traits::TRANSCENDENTAL)
}

fn is_vector(access: &Access) -> bool {
    access.registers.file() != File::Scalar
}

/// What a step reads. As a precaution, that includes a destination of which it may keep a part.
fn uses(step: &Step) -> impl Iterator<Item = &Access> {
    let may_keep =
        |access: &Access| is_vector(access) && (access.mode == Mode::Merge || step.is_dpp);
    (step.accesses.iter()).filter(move |access| {
        access.mode.reads() || !step.is_judged_by_practice && may_keep(access)
    })
}

fn feeds(first: &Step, second: &Step, counts: impl Fn(&Access) -> bool) -> bool {
    uses(second).any(|read| counts(read) && first.writes_any(read.registers))
}

fn valu_feeds(first: &Step, second: &Step, counts: impl Fn(&Access) -> bool) -> bool {
    is_valu(first) && feeds(first, second, counts)
}

/// A VGPR that goes to other lanes needs two wait states after VALU's write. From CDNA3 on, AMD's
/// attention kernels leave only one.
fn crossing_lanes(look: &mut Look, crosses: fn(&Access) -> bool) -> Verdict {
    let needs_one = look.second.is_judged_by_practice && look.target.has(Features::CDNA3);
    match valu_feeds(look.first, look.second, crosses) {
        true => Verdict::Needs(if needs_one { 1 } else { 2 }),
        false => OPEN,
    }
}

fn wait_states(step: &Step) -> u8 {
    match step.op {
        Some(Op::s_nop) => (step.constant.unwrap_or(0) & 15) as u8 + 1,
        _ => 1,
    }
}

/// How far a path has been followed back.
#[derive(Clone, Copy)]
struct Path {
    block: u32,
    between: u8,
    state: u16,
}

struct Search<'a> {
    target: Target,
    steps: &'a [Step],
    graph: &'a Graph,
    /// The cures found so far, each with the step that it belongs before, in order.
    cures: Vec<(usize, Step)>,
    /// Empty unless a rule needs it.
    pairs_read_by_valu: Vec<u64>,
    vcc_alias: Option<Registers>,
    has_scalar_stores: bool,
    paths: VecDeque<Path>,
    seen: Vec<Path>,
}

impl Search<'_> {
    /// The hazard of one rule that lacks most.
    fn worst(&mut self, rule: &'static Rule, block: u32, second: usize) -> Option<Hazard> {
        let (mut worst, mut end) = (None, Some(second));
        self.seen.clear();
        self.paths.push_back(Path {
            block,
            between: 0,
            state: 0,
        });
        while let Some(path) = self.paths.pop_front() {
            let Some(path) = self.follow(rule, path, end.take(), second, &mut worst) else {
                continue;
            };
            for &block in &self.graph.blocks[path.block as usize].predecessors {
                let covers = |old: &Path| {
                    (old.block, old.state) == (block, path.state) && old.between <= path.between
                };
                if !self.seen.iter().any(covers) {
                    self.seen.push(Path { block, ..path });
                    self.paths.push_back(Path { block, ..path });
                }
            }
        }
        worst
    }

    /// Takes a path from before the step `end`, or else from its block's end, to the block's start,
    /// if it gets there.
    fn follow(
        &self,
        rule: &'static Rule,
        mut path: Path,
        end: Option<usize>,
        second: usize,
        worst: &mut Option<Hazard>,
    ) -> Option<Path> {
        let steps = &self.graph.blocks[path.block as usize].steps;
        let last = end.unwrap_or(steps.end - 1);
        let mut cures = &self.cures[..self.cures.partition_point(|cure| cure.0 <= last)];
        for index in (steps.start..=last).rev() {
            let own =
                Some(&self.steps[index]).filter(|step| step.op.is_some() && Some(index) != end);
            let before = std::iter::from_fn(|| {
                cures.last().filter(|cure| cure.0 == index)?;
                cures.split_off_last().map(|cure| &cure.1)
            });
            for first in own.into_iter().chain(before) {
                let mut look = Look {
                    target: self.target,
                    first,
                    second: &self.steps[second],
                    between: path.between,
                    state: path.state,
                    pairs_read_by_valu: self.pairs_read_by_valu.get(index).copied().unwrap_or(0),
                    vcc_alias: self.vcc_alias,
                    has_scalar_stores: self.has_scalar_stores,
                };
                let verdict = match rule.judge {
                    Judge::Pair(endangers) if endangers(first, look.second) => {
                        Verdict::Needs(rule.reach)
                    }
                    Judge::Pair(_) => OPEN,
                    Judge::Path(judge) => judge(&mut look),
                };
                let missing = match verdict {
                    Verdict::Needs(count) => count.saturating_sub(path.between),
                    Verdict::Unsafe => 1,
                    Verdict::Safe => return None,
                };
                if missing > worst.map_or(0, |worst| worst.missing) {
                    *worst = Some(Hazard {
                        rule,
                        first: index,
                        second,
                        missing,
                    });
                }
                (path.between, path.state) =
                    (look.between.saturating_add(wait_states(first)), look.state);
                if path.between >= rule.reach || matches!(verdict, Verdict::Unsafe) {
                    return None;
                }
            }
        }
        Some(path)
    }

    /// Takes a hazard's cure to be there from now on.
    fn mend(&mut self, hazard: Hazard) -> Hazard {
        for text in hazard.cure(self.target, &self.steps[hazard.second]) {
            let parsed = wavesmith_isa::parse(self.target, text.as_bytes(), &mut NumbersOnly).ok();
            let decoded =
                parsed.and_then(|parsed| wavesmith_isa::decode(self.target, &parsed.code).ok());
            let step = decoded.map(|(instruction, _)| Step::new(self.target, &instruction));
            self.cures.extend(step.map(|step| (hazard.second, step)));
        }
        hazard
    }
}

fn rules(target: Target) -> impl Iterator<Item = &'static Rule> {
    let (all, gaps) = ([gcn::RULES, cdna::RULES, rdna::RULES], Gaps::of(target));
    all.into_iter()
        .flatten()
        .filter(move |rule| gaps.contains(rule.on))
}

/// The rules by which an earlier instruction may have to be kept away from this one.
pub fn rules_before(target: Target, step: &Step) -> impl Iterator<Item = &'static Rule> {
    rules(target).filter(|rule| (rule.is_second)(step))
}

/// The hazards that lack their cure on some path, in the code's order. Of those that wait states
/// cure, a step has only the one that lacks most. Each is taken to be mended for the rest, so
/// inserting all cures leaves none.
pub fn missing_wait_states(target: Target, steps: &[Step], graph: &Graph) -> Vec<Hazard> {
    let gaps = Gaps::of(target);
    let (by_nops, by_others): (Vec<_>, Vec<_>) =
        rules(target).partition(|rule| rule.cure.is_none());
    let mut search = Search {
        target,
        steps,
        graph,
        cures: Vec::new(),
        pairs_read_by_valu: match gaps.contains(Gaps::SCALAR_FORWARDING) {
            true => rdna::pairs_read_by_valu(steps, graph),
            false => Vec::new(),
        },
        vcc_alias: gcn::vcc_alias(steps),
        has_scalar_stores: steps.iter().any(gcn::is_scalar_store),
        paths: VecDeque::new(),
        seen: Vec::new(),
    };
    let mut found = Vec::new();
    for (number, block) in (0..).zip(&graph.blocks) {
        for second in block.steps.clone().filter(|&index| !steps[index].is_manual) {
            let applies = |rule: &&&Rule| {
                !(rule.is_precaution && steps[second].is_judged_by_practice)
                    && (rule.is_second)(&steps[second])
            };
            for rule in by_others.iter().filter(applies) {
                let hazard = search.worst(rule, number, second);
                found.extend(hazard.map(|hazard| search.mend(hazard)));
            }
            let hazards = by_nops.iter().filter(applies);
            let hazards = hazards.filter_map(|rule| search.worst(rule, number, second));
            let worst = hazards.max_by_key(|hazard| hazard.missing);
            found.extend(worst.map(|hazard| search.mend(hazard)));
        }
    }
    found
}
