//! Where the loops are, and which registers they write.
//!
//! Compilers also jump backward to call a function, and to reach code that they have moved. So a
//! backward edge counts only if it lies on a cycle. A loop's body is then the blocks of that cycle's
//! component that lie between the edge's ends.

use crate::liveness::{RegisterSet, Summary};
use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;
use rustc_hash::FxHashMap;
use std::collections::{BTreeMap, BTreeSet};
use wavesmith_ir::Entry;

const SHORT_LOOP_BYTES: u64 = 512;

/// A block that lies on a cycle.
struct Member {
    /// The address of some block that stands for its strongly connected component.
    component: u64,
    /// The scalars, and the vectors.
    writes: [RegisterSet; 2],
}

#[derive(Default)]
pub(crate) struct Loops {
    members: BTreeMap<u64, Member>,
    /// For each backward edge, the addresses of the blocks that it goes to and comes from.
    edges: BTreeSet<(u64, u64)>,
}

impl Loops {
    /// Adds the loops among newly found blocks. No earlier block leads to these, so no cycle has
    /// both old and new blocks, and the old ones need no second look.
    pub fn add(&mut self, blocks: &[(Entry, Summary)]) {
        let mut graph = DiGraph::<_, ()>::new();
        let nodes: FxHashMap<_, _> = (blocks.iter())
            .map(|(entry, summary)| (*entry, graph.add_node((entry.pc, summary))))
            .collect();
        for (entry, summary) in blocks {
            for &next in summary.next_entries().filter_map(|next| nodes.get(&next)) {
                graph.add_edge(nodes[entry], next, ());
            }
        }
        for cycle in kosaraju_scc(&graph) {
            if cycle.len() == 1 && !graph.contains_edge(cycle[0], cycle[0]) {
                continue;
            }
            let component = graph[cycle[0]].0;
            for (pc, summary) in cycle.iter().map(|&node| graph[node]) {
                let writes = [summary.written_scalars, summary.written_vectors];
                self.members.insert(pc, Member { component, writes });
            }
            for &node in &cycle {
                for (to, from) in graph.neighbors(node).map(|to| (graph[to].0, graph[node].0)) {
                    if to <= from && self.component_of(to) == Some(component) {
                        self.edges.insert((to, from));
                    }
                }
            }
        }
    }

    pub fn component_of(&self, pc: u64) -> Option<u64> {
        Some(self.members.get(&pc)?.component)
    }

    pub fn is_in_short_one(&self, pc: u64) -> bool {
        let near = (pc.saturating_sub(SHORT_LOOP_BYTES), 0)..=(pc, u64::MAX);
        (self.edges.range(near))
            .any(|&(first, last)| (pc..first + SHORT_LOOP_BYTES).contains(&last))
    }

    /// The scalars and the vectors that are written in the loops which an edge enters.
    pub fn written_after(&self, from: u64, to: u64) -> [RegisterSet; 2] {
        let component = self.component_of(to);
        let around = self.edges.range(..=(to, u64::MAX));
        let entered = (around.map(|&(first, last)| first..=last))
            .filter(|body| body.contains(&to) && self.component_of(*body.start()) == component)
            .filter(|body| !body.contains(&from));
        (entered.flat_map(|body| self.members.range(body)))
            .filter(|(_, member)| Some(member.component) == component)
            .fold(Default::default(), |[scalars, vectors], (_, member)| {
                [scalars | member.writes[0], vectors | member.writes[1]]
            })
    }
}
