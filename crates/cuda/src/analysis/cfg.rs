//! The order of blocks, and which dominate which.

use crate::graph::{BlockId, End};
use petgraph::algo::dominators;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{DfsPostOrder, Walker};

type Edges = DiGraph<(), ()>;

fn edges(blocks: usize, pairs: impl Iterator<Item = (BlockId, BlockId)>) -> Edges {
    let mut graph = Edges::new();
    (0..blocks).for_each(|_| _ = graph.add_node(()));
    graph.extend_with_edges(pairs.map(|(from, to)| (from as u32, to as u32)));
    graph
}

fn parents(graph: &Edges, root: BlockId) -> Vec<Option<BlockId>> {
    let tree = dominators::simple_fast(graph, NodeIndex::new(root));
    let parent = |block| Some(tree.immediate_dominator(block)?.index());
    graph.node_indices().map(parent).collect()
}

fn pairs(ends: &[End]) -> impl Iterator<Item = (BlockId, BlockId)> {
    let numbered = ends.iter().enumerate();
    numbered.flat_map(|(from, end)| end.successors().iter().map(move |&to| (from, to)))
}

pub(crate) struct Cfg {
    pub ends: Vec<End>,
    /// The blocks that can be reached. Only loops go backward in it.
    pub order: Vec<BlockId>,
    positions: Vec<Option<usize>>,
    parents: Vec<Option<BlockId>>,
    /// Where each block and those that it dominates lie in a walk of the dominator tree.
    spans: Vec<std::ops::Range<usize>>,
}

impl Cfg {
    pub fn new(ends: Vec<End>) -> Self {
        let graph = edges(ends.len(), pairs(&ends));
        let walk = DfsPostOrder::new(&graph, NodeIndex::new(0)).iter(&graph);
        let mut order: Vec<_> = walk.map(NodeIndex::index).collect();
        order.reverse();
        let parents = parents(&graph, 0);
        let mut sizes = vec![1; ends.len()];
        for &block in order.iter().rev() {
            parents[block].inspect(|&parent| sizes[parent] += sizes[block]);
        }
        let (mut positions, mut spans) = (vec![None; ends.len()], vec![0..0; ends.len()]);
        let mut next_child = vec![0; ends.len()];
        for (position, &block) in order.iter().enumerate() {
            let start = parents[block].map_or(0, |parent| {
                next_child[parent] += sizes[block];
                next_child[parent] - sizes[block]
            });
            (spans[block], next_child[block]) = (start..start + sizes[block], start + 1);
            positions[block] = Some(position);
        }
        Self {
            ends,
            order,
            positions,
            parents,
            spans,
        }
    }

    pub fn reaches(&self, block: BlockId) -> bool {
        self.positions[block].is_some()
    }

    /// Every cycle has such an edge.
    pub fn goes_back(&self, from: BlockId, to: BlockId) -> bool {
        self.positions[to] <= self.positions[from]
    }

    pub fn dominates(&self, above: BlockId, below: BlockId) -> bool {
        self.spans[above].contains(&self.spans[below].start)
    }

    pub fn common_dominator(&self, mut a: BlockId, b: BlockId) -> BlockId {
        while !self.dominates(a, b) {
            a = self.parents[a].expect("the entry dominates every block");
        }
        a
    }

    /// For each block, the first that all paths from it go through. One past the last block stands
    /// for the kernel's end, and `None` for no end at all.
    pub fn meeting_points(&self) -> Vec<Option<BlockId>> {
        let end = self.ends.len();
        let exits = (0..end).filter(|&block| self.ends[block] == End::Exit);
        let reversed = pairs(&self.ends).map(|(from, to)| (to, from));
        parents(
            &edges(end + 1, reversed.chain(exits.map(|exit| (end, exit)))),
            end,
        )
    }
}
