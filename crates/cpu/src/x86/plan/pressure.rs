//! Keeps few values alive at once, so that several strips fit the registers side by side.
//!
//! A GPU has hundreds of registers, so its compilers interleave many calculations to hide latency.
//! Here the strips hide it instead. So each calculation is finished before the next one starts.

use super::{crosses_lanes, is_made_on_demand};
use crate::Vectors;
use crate::x86::footprint::{Footprint, Footprints, Lanes};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use wavesmith_ir::{Block, Inst, Op, Value, Width};

/// So few values fit the registers with any number of strips.
const LOW_PRESSURE: usize = 7;

pub(super) struct Pressure<'a> {
    block: &'a Block,
    /// How many vector registers each value takes for a strip.
    weights: Vec<u8>,
    /// Loads whose results take no register until they are first used.
    is_put_off: Vec<bool>,
}

/// What an order of operations asks of the registers.
pub(super) struct Demand {
    /// The registers in use after each operation on lanes, for one strip.
    levels: Vec<u32>,
}

impl Demand {
    pub fn operations(&self) -> usize {
        self.levels.len()
    }

    pub fn peak(&self) -> usize {
        self.levels.iter().fold(1, |peak, &level| level.max(peak)) as usize
    }

    /// About how many values go to memory, if a strip has so many registers.
    pub fn spills(&self, registers: usize) -> usize {
        let (mut spilled, mut spills) = (0, 0);
        for &level in &self.levels {
            // Those that are needed last are spilled, so they are the last to leave memory too.
            let excess = (level as usize).saturating_sub(registers);
            spills += excess.saturating_sub(spilled);
            spilled = spilled
                .max(excess)
                .min((level as usize).saturating_sub(registers / 2));
        }
        spills
    }
}

/// An operation of a stretch that is being reordered.
#[derive(Default)]
struct Node {
    /// Those that must come before it, the one with the longest chain behind it last.
    needs: SmallVec<[u32; 4]>,
    users: SmallVec<[u32; 4]>,
    chain: u32,
    needs_left: u32,
    users_left: u32,
    is_placed: bool,
}

impl<'a> Pressure<'a> {
    pub fn new(block: &'a Block, footprints: &Footprints, vectors: Vectors) -> Self {
        let weight = |inst: &Inst| match inst.ty.width {
            _ if !inst.on_lanes() || is_made_on_demand(inst.op) || inst.op.has_effect() => 0,
            // AVX-512 has registers of their own for conditions, but far fewer.
            Width::Bool => 1 + u8::from(vectors == Vectors::Avx512),
            Width::B32 => 1,
            Width::B64 => 2,
        };
        let has_windows = |footprint: &Footprint| matches!(footprint.lanes, Lanes::InWindows(..));
        let is_put_off = |inst: &Inst| {
            matches!(inst.op, Op::Loaded(_))
                && footprints.of.get(&inst.args[0]).is_some_and(has_windows)
        };
        Self {
            block,
            weights: block.insts.iter().map(weight).collect(),
            is_put_off: block.insts.iter().map(is_put_off).collect(),
        }
    }

    /// The arguments that an operation wants in registers.
    fn operands(&self, value: Value) -> impl Iterator<Item = Value> {
        let inst = &self.block[value];
        let args = inst.args.iter().enumerate();
        args.filter_map(|(at, &arg)| (!crosses_lanes(inst, at)).then_some(arg))
    }

    pub fn demand(&self, order: &[Value]) -> Demand {
        let mut uses_left = vec![0u32; self.weights.len()];
        (order.iter().flat_map(|&value| self.operands(value)))
            .for_each(|arg| uses_left[arg.index()] += 1);
        let mut is_held = vec![false; self.weights.len()];
        let (mut level, mut levels) = (0, Vec::with_capacity(order.len()));
        for &value in order
            .iter()
            .filter(|&&value| self.block[value].on_lanes() || self.block[value].op == Op::Ballot)
        {
            self.operands(value)
                .for_each(|arg| uses_left[arg.index()] -= 1);
            let result = (!self.is_put_off[value.index()]).then_some(value);
            for touched in self.operands(value).chain(result).map(Value::index) {
                let weight = u32::from(self.weights[touched]);
                level -= weight * u32::from(is_held[touched]);
                is_held[touched] = uses_left[touched] > 0;
                level += weight * u32::from(is_held[touched]);
            }
            if !matches!(self.block[value].op, Op::Loaded(_)) {
                levels.push(level);
            }
        }
        Demand { levels }
    }

    /// Reorders each vector run, unless that leaves no fewer values to spill.
    pub fn relieve(&self, order: &mut Vec<Value>, stage: &[u32]) -> Demand {
        let demand = self.demand(order);
        if demand.peak() <= LOW_PRESSURE {
            return demand;
        }
        let mut other = order.clone();
        let stages = other.chunk_by_mut(|a, b| stage[a.index()] == stage[b.index()]);
        for run in stages.filter(|run| stage[run[0].index()] % 2 == 1) {
            self.reorder(run);
        }
        let other_demand = self.demand(&other);
        if other_demand.spills(LOW_PRESSURE) >= demand.spills(LOW_PRESSURE) {
            return demand;
        }
        *order = other;
        other_demand
    }

    /// Nothing moves past a store, since the loads before it cannot be put off any longer there.
    fn reorder(&self, run: &mut [Value]) {
        let stores =
            |value: &Value| matches!(self.block[*value].op, Op::Memory(access) if access.writes());
        for stretch in run.split_inclusive_mut(stores) {
            let movable = stretch.len() - usize::from(stretch.last().is_some_and(stores));
            self.reorder_stretch(&mut stretch[..movable]);
        }
    }

    fn reorder_stretch(&self, stretch: &mut [Value]) {
        let mut nodes = self.graph(stretch);
        let is_load = |at: u32| matches!(self.block[stretch[at as usize]].op, Op::Memory(_));
        let mut placed = Vec::with_capacity(stretch.len());
        let mut wanted = Vec::new();
        for root in 0..nodes.len() as u32 {
            if nodes[root as usize].users.is_empty() || is_load(root) {
                wanted.push(root);
            }
            while let Some(&at) = wanted.last() {
                let node = &nodes[at as usize];
                if node.needs_left > 0 {
                    let needs = node.needs.iter().copied();
                    wanted.extend(needs.filter(|&need| !nodes[need as usize].is_placed));
                    continue;
                }
                wanted.pop();
                if std::mem::replace(&mut nodes[at as usize].is_placed, true) {
                    continue;
                }
                placed.push(stretch[at as usize]);
                for need in nodes[at as usize].needs.clone() {
                    nodes[need as usize].users_left -= 1;
                }
                for user in nodes[at as usize].users.clone().into_iter().rev() {
                    nodes[user as usize].needs_left -= 1;
                    if !is_load(user) && self.is_worth_doing_now(&nodes, stretch, user) {
                        wanted.push(user);
                    }
                }
            }
        }
        stretch.copy_from_slice(&placed);
    }

    /// Whether an operation is ready, and frees as many registers as it takes.
    fn is_worth_doing_now(&self, nodes: &[Node], stretch: &[Value], at: u32) -> bool {
        let weight = |at: u32| u32::from(self.weights[stretch[at as usize].index()]);
        let is_freed = |&need: &u32| {
            nodes[need as usize].users_left == 1 && !self.is_put_off[stretch[need as usize].index()]
        };
        let (node, op) = (&nodes[at as usize], self.block[stretch[at as usize]].op);
        let freed: u32 = node
            .needs
            .iter()
            .copied()
            .filter(is_freed)
            .map(weight)
            .sum();
        node.needs_left == 0
            && (matches!(op, Op::Loaded(_)) || op.has_effect() || freed >= weight(at).max(1))
    }

    fn graph(&self, stretch: &[Value]) -> Vec<Node> {
        let mut places = FxHashMap::default();
        let mut readers = FxHashMap::<u16, SmallVec<[u32; 4]>>::default();
        let (mut nodes, mut last_load) = (Vec::<Node>::with_capacity(stretch.len()), None);
        for (at, &value) in (0u32..).zip(stretch) {
            let inst = &self.block[value];
            let mut needs: SmallVec<[u32; 4]> =
                (inst.args.iter().filter_map(|arg| places.get(arg).copied())).collect();
            match inst.op {
                Op::Memory(_) => needs.extend(last_load.replace(at)),
                // A register is overwritten only after its old value has been read.
                Op::SetVector(register) => {
                    needs.extend(readers.remove(&register).unwrap_or_default())
                }
                _ => {}
            }
            for &arg in &inst.args {
                if let Op::GetVector(register) = self.block[arg].op {
                    readers.entry(register).or_default().push(at);
                }
            }
            needs.sort_unstable_by_key(|&need| (nodes[need as usize].chain, !need));
            needs.dedup();
            for &need in &needs {
                nodes[need as usize].users.push(at);
                nodes[need as usize].users_left += 1;
            }
            // A load's place in the chain of loads is no work that the processor waits for.
            let longest = needs.last().map_or(0, |&need| nodes[need as usize].chain);
            nodes.push(Node {
                chain: if matches!(inst.op, Op::Memory(_)) {
                    0
                } else {
                    longest + 1
                },
                needs_left: needs.len() as u32,
                needs,
                ..Node::default()
            });
            places.insert(value, at);
        }
        nodes
    }
}
