//! Pairs of instructions that the hardware does not keep apart by itself.
//!
//! The rules are those of the table of wait states in AMD's Vega manual, on the generations for
//! which LLVM applies them. Each instruction between the two is a wait state; `s_nop N` is N + 1.

use crate::family::Gaps;
use crate::{Access, File, Graph, Mode, Place, Queue, Register, Registers, Step};
use wavesmith_isa::{Format, Op, Target, Traits, role};

#[derive(Debug)]
pub struct Rule {
    pub name: &'static str,
    pub wait_states: u8,
    on: Gaps,
    /// The two may be any distance apart, with only instructions like the second between them.
    spans_clause: bool,
    is_second: fn(&Step) -> bool,
    /// Whether a first instruction endangers the second.
    endangers: fn(&Step, &Step) -> bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Hazard {
    pub rule: &'static Rule,
    pub first: usize,
    pub second: usize,
    /// How many more wait states belong before the second.
    pub missing: u8,
}

/// How far back a clause is followed.
const CLAUSE_LENGTH: u8 = 64;
const MODE: i32 = 1;
const TRAPSTS: i32 = 3;
const VSKIP_BIT: i32 = 28;

const fn rule(
    name: &'static str,
    wait_states: u8,
    on: Gaps,
    is_second: fn(&Step) -> bool,
    endangers: fn(&Step, &Step) -> bool,
) -> Rule {
    Rule {
        name,
        wait_states,
        on,
        spans_clause: false,
        is_second,
        endangers,
    }
}

const fn clause(name: &'static str, is_member: fn(&Step) -> bool) -> Rule {
    Rule {
        spans_clause: true,
        ..rule(name, 1, Gaps::REPLAY, is_member, spoils_replay)
    }
}

#[rustfmt::skip]
static RULES: &[Rule] = &[
    rule("s_setreg, then s_getreg", 2, Gaps::GCN,
        |second| second.op == Some(Op::s_getreg_b32),
        |first, second| sets(first, hardware_register(second))
            || first.op == Some(Op::s_setvskip) && hardware_register(second) == Some(MODE)),
    rule("s_setreg, then s_setreg", 1, Gaps::GCN, is_setreg,
        |first, second| sets(first, hardware_register(second))),
    rule("s_setreg, then s_setreg", 2, Gaps::SLOW_SETREG, is_setreg,
        |first, second| sets(first, hardware_register(second))),
    rule("s_setreg of VSKIP, then a vector instruction", 2, Gaps::GCN,
        |second| second.op.is_some_and(|op| !op.format().is_scalar()),
        |first, _| sets(first, Some(MODE)) && first.constant.is_some_and(|field| {
            let (offset, size) = (field >> 6 & 31, (field >> 11 & 31) + 1);
            (offset..offset + size).contains(&VSKIP_BIT)
        })),
    rule("s_setreg of TRAPSTS, then s_rfe", 1, Gaps::TRAP_RETURN,
        |second| matches!(second.op, Some(Op::s_rfe_b64 | Op::s_rfe_restore_b64)),
        |first, _| sets(first, Some(TRAPSTS))),
    rule("VALU writes VCC or EXEC, then VALU reads VCCZ or EXECZ", 5, Gaps::GCN,
        |second| is_valu(second) && second.operand(Place::Flag).is_some(),
        |first, second| valu_feeds(first, second, |read| read.place == Place::Flag)),
    rule("VALU writes an SGPR, then it selects a lane", 4, Gaps::GCN,
        |second| second.is(Traits::LANE_SELECT),
        |first, second| valu_feeds(first, second, |read| read.place == Place::Src(1))),
    rule("VALU writes VCC, then v_div_fmas", 4, Gaps::GCN,
        |second| is_valu(second) && second.is(Traits::READS_VCC),
        |first, _| is_valu(first) && first.writes_any(Register::VCC.span(2))),
    rule("a wide store, then VALU overwrites its data", 1, Gaps::WIDE_STORE_DATA, is_valu,
        |first, second| wide_data(first).is_some_and(|data| second.writes_any(data))),
    rule("VALU writes an SGPR, then vector memory reads it", 5, Gaps::VECTOR_MEMORY_OPERANDS,
        is_vector_memory,
        |first, second| valu_feeds(first, second, |read| {
            read.registers.file() == File::Scalar && read.place != Place::Implicit
        })),
    rule("VALU writes an SGPR, then scalar memory reads it", 4, Gaps::SCALAR_LOAD_OPERANDS,
        is_scalar_memory,
        |first, second| valu_feeds(first, second, |_| true)),
    rule("SALU writes an SGPR, then s_buffer_load reads it", 4, Gaps::SCALAR_LOAD_OPERANDS,
        |second| is_scalar_memory(second)
            && second.operand(Place::Src(role::ADDRESS as u8)).is_some_and(|base| base.count == 4),
        |first, second| is_salu(first) && feeds(first, second, |_| true)),
    rule("a VGPR is written, then DPP reads it", 2, Gaps::GCN,
        |second| second.is_dpp,
        |first, second| is_valu(first) && second.accesses.iter().any(|access| {
            access.mode != Mode::Write
                && access.registers.file() == File::Vector
                && first.writes_any(access.registers)
        })),
    rule("VALU writes EXEC, then DPP", 5, Gaps::GCN,
        |second| second.is_dpp,
        |first, _| is_valu(first) && first.writes_any(Register::EXEC.span(2))),
    rule("SALU writes M0, then GDS or a message", 1, Gaps::M0_FOR_MESSAGES,
        |second| matches!(second.queue, Some(Queue::Gds | Queue::Message))
            || second.op == Some(Op::s_ttracedata),
        salu_writes_m0),
    rule("SALU writes M0, then it is an address or an index", 1, Gaps::M0_FOR_ADDRESSES,
        |second| second.is_lds_direct
            || second.is(Traits::INDEXED_SRC | Traits::INDEXED_DST)
            || second.is(Traits::READS_M0) && second.op.is_some_and(|op| !op.format().is_scalar()),
        salu_writes_m0),
    clause("a scalar memory clause that cannot be replayed", is_scalar_memory),
    clause("a vector memory clause that cannot be replayed", is_vector_memory),
];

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
    matches!(step.queue, Some(VectorLoad | VectorStore | Flat))
}

fn is_setreg(step: &Step) -> bool {
    matches!(step.op, Some(Op::s_setreg_b32 | Op::s_setreg_imm32_b32))
}

fn hardware_register(step: &Step) -> Option<i32> {
    step.constant.map(|field| field & 63)
}

fn sets(step: &Step, register: Option<i32>) -> bool {
    is_setreg(step) && hardware_register(step) == register
}

fn feeds(first: &Step, second: &Step, counts: fn(&Access) -> bool) -> bool {
    (second.reads()).any(|read| counts(read) && first.writes_any(read.registers))
}

fn valu_feeds(first: &Step, second: &Step, counts: fn(&Access) -> bool) -> bool {
    is_valu(first) && feeds(first, second, counts)
}

fn salu_writes_m0(first: &Step, _: &Step) -> bool {
    is_salu(first) && first.writes_any(Register::M0.span(1))
}

/// The data of a store of more than 64 bits. A buffer store with an SGPR offset reads it in time.
fn wide_data(step: &Step) -> Option<Registers> {
    if !is_vector_memory(step) || step.op?.format() == Format::Mimg {
        return None;
    }
    let has_offset = step
        .operand(Place::Src(role::SCALAR_OFFSET as u8))
        .is_some();
    step.data().filter(|data| data.count > 2 && !has_offset)
}

/// A clause is issued again as a whole, so it must leave its own operands and memory as they were.
fn spoils_replay(first: &Step, second: &Step) -> bool {
    let pairs = [
        (second, first),
        (first, second),
        (first, first),
        (second, second),
    ];
    first.writes().next().is_some()
        && (second.is(Traits::STORES | Traits::ATOMIC)
            || pairs
                .iter()
                .any(|(writer, reader)| feeds(writer, reader, |_| true)))
}

fn wait_states(step: &Step) -> u8 {
    match step.op {
        None => 0,
        Some(Op::s_nop) => (step.constant.unwrap_or(0) & 15) as u8 + 1,
        Some(_) => 1,
    }
}

struct Search<'a> {
    steps: &'a [Step],
    graph: &'a Graph,
    /// The wait states that are found missing before each step.
    padding: Vec<u8>,
    /// Paths to follow back: a block, the end of its steps to look at, and the wait states so far.
    paths: Vec<(u32, usize, u8)>,
    seen: Vec<(u32, u8)>,
}

impl Search<'_> {
    /// The first instruction that is the fewest wait states before `second`, and those.
    fn nearest(&mut self, rule: &Rule, block: u32, second: usize) -> Option<(usize, u8)> {
        let mut nearest = None;
        let mut reach = if rule.spans_clause {
            CLAUSE_LENGTH
        } else {
            rule.wait_states
        };
        self.seen.clear();
        self.paths.push((block, second, 0));
        'paths: while let Some((block, end, mut between)) = self.paths.pop() {
            let block = &self.graph.blocks[block as usize];
            for index in (block.steps.start..end).rev() {
                let step = &self.steps[index];
                let ends_clause = rule.spans_clause && step.op.is_some() && !(rule.is_second)(step);
                if between >= reach || ends_clause {
                    continue 'paths;
                }
                if (rule.endangers)(step, &self.steps[second]) {
                    reach = if rule.spans_clause { 0 } else { between };
                    nearest = Some((index, reach));
                }
                if rule.spans_clause && self.padding[index] != 0 {
                    continue 'paths;
                }
                between += wait_states(step) + self.padding[index];
            }
            for &from in block.predecessors.iter().filter(|_| between < reach) {
                if !self.seen.contains(&(from, between)) {
                    self.seen.push((from, between));
                    let end = self.graph.blocks[from as usize].steps.end;
                    self.paths.push((from, end, between));
                }
            }
        }
        nearest
    }
}

/// The hazards that lack wait states on some path, in the code's order: for each step, the one that
/// lacks most. Each is taken to be mended for the rest, so inserting them all leaves none.
pub fn missing_wait_states(target: Target, steps: &[Step], graph: &Graph) -> Vec<Hazard> {
    let gaps = Gaps::of(target);
    let rules: Vec<_> = RULES.iter().filter(|rule| gaps.contains(rule.on)).collect();
    let mut search = Search {
        steps,
        graph,
        padding: vec![0; steps.len()],
        paths: Vec::new(),
        seen: Vec::new(),
    };
    let mut found = Vec::new();
    for (number, block) in (0..).zip(&graph.blocks) {
        for second in block.steps.clone().filter(|&index| !steps[index].is_manual) {
            let candidates = rules.iter().filter(|rule| (rule.is_second)(&steps[second]));
            let hazards = candidates.filter_map(|&rule| {
                let (first, between) = search.nearest(rule, number, second)?;
                Some(Hazard {
                    rule,
                    first,
                    second,
                    missing: rule.wait_states - between,
                })
            });
            if let Some(worst) = hazards.max_by_key(|hazard| hazard.missing) {
                search.padding[second] = worst.missing;
                found.push(worst);
            }
        }
    }
    found
}
