//! Loops and their nesting.
//!
//! Headers are taken innermost first. Each collects the blocks from which its back edges are reached,
//! stepping over the loops that are already found, so every edge is followed about once.

use crate::Graph;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Loop {
    pub header: u32,
    /// The index of the loop around it.
    pub parent: Option<u32>,
}

#[derive(Clone, Debug)]
pub struct Loops {
    /// Inner loops come before those around them.
    pub all: Vec<Loop>,
    /// For each block, the index of the innermost loop that has it.
    pub of_block: Vec<Option<u32>>,
}

impl Loops {
    /// A loop with several entries is taken from the first of them.
    pub fn of(graph: &Graph) -> Self {
        let mut loops = Self {
            all: Vec::new(),
            of_block: vec![None; graph.blocks.len()],
        };
        // Leads from a block to the header of the outermost loop so far that has it.
        let mut outer: Vec<u32> = (0..graph.blocks.len() as u32).collect();
        for &header in graph.order.iter().rev() {
            let inner_predecessors = |block: u32| {
                let all = graph.blocks[block as usize].predecessors.iter().copied();
                all.filter(|&from| graph.rank(from) >= graph.rank(header))
            };
            let mut waiting: Vec<_> = inner_predecessors(header).collect();
            if waiting.is_empty() {
                continue;
            }
            let index = Some(loops.all.len() as u32);
            loops.all.push(Loop {
                header,
                parent: None,
            });
            loops.of_block[header as usize] = index;
            while let Some(mut block) = waiting.pop() {
                while outer[block as usize] != block {
                    outer[block as usize] = outer[outer[block as usize] as usize];
                    block = outer[block as usize];
                }
                if block != header {
                    outer[block as usize] = header;
                    match &mut loops.of_block[block as usize] {
                        Some(inner) => loops.all[*inner as usize].parent = index,
                        free => *free = index,
                    }
                    waiting.extend(inner_predecessors(block));
                }
            }
        }
        loops
    }
}
