//! Packs sequential instructions into bundles.
//!
//! This is list scheduling. An instruction is ready once those that it depends on are placed, and
//! each bundle takes the ready ones with the longest chains behind them, as far as the rules allow.
//! Registers keep their names, so a destination's channel decides its slot. Where the read ports do
//! not suffice, results of the previous bundle are read from `pv` and `ps`, which need none.

use crate::clause::MAX_WORDS;
use crate::{Alu, AluOp, Bundle, Operand, REGISTERS, TRANS, code};
use smallvec::SmallVec;
use std::cmp::Reverse;
use std::collections::BTreeSet;
use wavesmith_isa::Target;

/// The ready instructions that a bundle tries, so that time grows in step with the code.
const CANDIDATES: usize = 48;
/// A clause cannot be split before a bundle that forwards, so runs of those stay this short.
const MAX_FORWARDING_WORDS: usize = MAX_WORDS / 2;

/// What instructions depend on, after the channels of the registers.
const PREDICATE: usize = 4 * REGISTERS as usize;
const ADDRESS: usize = PREDICATE + 1;
/// LDS, its queues, barriers and all else whose order shows.
const EFFECTS: usize = PREDICATE + 2;
/// All instructions read it, and one that nothing may pass writes it.
const EVERYTHING: usize = PREDICATE + 3;

#[derive(Clone, Default)]
struct Node {
    /// Each with whether it must go into a later bundle.
    successors: SmallVec<[(usize, bool); 4]>,
    waits_for: usize,
    first_bundle: usize,
    /// The bundles that must follow its own.
    height: usize,
}

/// What an instruction reads, and what it writes.
fn accesses(alu: &Alu) -> [SmallVec<[usize; 6]>; 2] {
    let channel = |register: u8, channel: u8| 4 * usize::from(register) + usize::from(channel);
    let [mut reads, mut writes] = [SmallVec::new(), SmallVec::new()];
    reads.push(EVERYTHING);
    for source in alu.sources() {
        match source.operand {
            Operand::Register(register) => reads.push(channel(register, source.channel)),
            Operand::Coded(_) if source.operand.bits().is_none() => writes.push(EFFECTS),
            _ => {}
        }
    }
    reads.extend(alu.predicate.map(|_| PREDICATE));
    reads.extend(alu.uses_address_register().then_some(ADDRESS));
    writes.extend(alu.writes.then(|| channel(alu.register, alu.channel)));
    writes.extend(alu.updates_predicate.then_some(PREDICATE));
    writes.extend((alu.op == AluOp::mova_int).then_some(ADDRESS));
    writes.extend((!alu.op.has_result() || alu.op.is_test()).then_some(EFFECTS));
    let is_fence = alu.uses_address_register() || alu.updates_exec || alu.is_unchecked;
    writes.extend(is_fence.then_some(EVERYTHING));
    [reads, writes]
}

fn dependences(groups: &[Bundle]) -> Vec<Node> {
    let mut nodes = vec![Node::default(); groups.len()];
    let mut writers = vec![None; EVERYTHING + 1];
    let mut readers = vec![Vec::new(); EVERYTHING + 1];
    for (index, group) in groups.iter().enumerate() {
        let accesses: SmallVec<[_; 4]> = group.instructions().map(accesses).collect();
        let [reads, writes] = [0, 1].map(|kind| accesses.iter().flat_map(move |both| &both[kind]));
        let mut follow = |earlier: usize, is_later| {
            nodes[earlier].successors.push((index, is_later));
            nodes[index].waits_for += 1;
        };
        for &resource in reads.clone().chain(writes.clone()) {
            writers[resource].inspect(|&writer| follow(writer, true));
        }
        // An update of EXEC takes effect after its clause, so it may share a bundle.
        let shares = |alu: &Alu| !alu.uses_address_register() && !alu.is_unchecked;
        for &resource in writes.clone() {
            let is_later = resource == EVERYTHING && !group.instructions().all(shares);
            (readers[resource].drain(..)).for_each(|reader| follow(reader, is_later));
        }
        reads.for_each(|&resource| readers[resource].push(index));
        writes.for_each(|&resource| writers[resource] = Some(index));
    }
    for index in (0..nodes.len()).rev() {
        let after = nodes[index].successors.iter();
        let heights = after.map(|&(next, is_later)| nodes[next].height + usize::from(is_later));
        nodes[index].height = heights.max().unwrap_or(0);
    }
    nodes
}

/// Reads what `previous` wrote from there.
fn forward(instructions: &mut [Alu], previous: &Bundle) {
    let sources = instructions.iter_mut().flat_map(Alu::sources_mut);
    for source in sources.filter(|source| !source.is_relative) {
        let writer = previous.0.iter().find(|(_, alu)| {
            let is_plain = alu.predicate.is_none() && !alu.is_relative && !alu.op.is_reduction();
            let place = (Operand::Register(alu.register), alu.channel);
            alu.writes && is_plain && place == (source.operand, source.channel)
        });
        match writer {
            Some((TRANS, _)) => (source.operand, source.channel) = (Operand::Coded(code::PS), 0),
            Some(_) => source.operand = Operand::Coded(code::PV),
            None => {}
        }
    }
}

/// Each of `groups` is legal alone, stays together, and reads neither `pv` nor `ps`. Each bundle
/// comes with the index of a group in it.
pub(crate) fn pack(target: Target, groups: &[Bundle]) -> Vec<(usize, Bundle)> {
    let mut nodes = dependences(groups);
    let key = |nodes: &[Node], index: usize| (Reverse(nodes[index].height), index);
    let free = (0..nodes.len()).filter(|&index| nodes[index].waits_for == 0);
    let mut ready: BTreeSet<_> = free.map(|index| key(&nodes, index)).collect();
    let (mut bundles, mut forwarding_words) = (Vec::<(usize, Bundle)>::new(), 0);
    while !ready.is_empty() {
        let previous = bundles.last().map(|(_, bundle)| bundle);
        let previous = previous.filter(|_| forwarding_words < MAX_FORWARDING_WORDS);
        let (mut members, mut formed) = (SmallVec::<[Alu; 5]>::new(), None);
        let (mut later, mut tries) = (Vec::new(), 0);
        while members.len() <= TRANS.into()
            && tries < CANDIDATES
            && let Some(candidate @ (_, index)) = ready.pop_first()
        {
            tries += 1;
            let mut all = members.clone();
            all.extend(
                groups[index]
                    .instructions()
                    .map(|&alu| match alu.is_unchecked {
                        true => alu,
                        false => Alu {
                            swizzle: None,
                            ..alu
                        },
                    }),
            );
            let bundle = match formed {
                None => Some(groups[index].clone()),
                Some(_) => Bundle::form(target, &all).ok().or_else(|| {
                    let mut forwarded = all.clone();
                    forward(&mut forwarded, previous?);
                    Bundle::form(target, &forwarded).ok()
                }),
            };
            let Some(bundle) = bundle else {
                later.push(candidate);
                continue;
            };
            (members, formed) = (all, Some((index, bundle)));
            for (next, is_later) in std::mem::take(&mut nodes[index].successors) {
                let node = &mut nodes[next];
                node.first_bundle = node.first_bundle.max(bundles.len() + usize::from(is_later));
                node.waits_for -= 1;
                match (node.waits_for, node.first_bundle > bundles.len()) {
                    (0, true) => later.push(key(&nodes, next)),
                    (0, false) => _ = ready.insert(key(&nodes, next)),
                    _ => {}
                }
            }
        }
        ready.extend(later);
        let formed = formed.expect("the first candidate fits an empty bundle");
        forwarding_words = match formed.1.operands().any(Operand::is_previous) {
            true => forwarding_words + formed.1.words(),
            false => 0,
        };
        bundles.push(formed);
    }
    bundles
}
