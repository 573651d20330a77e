//! The control-flow graph: blocks in the order of the code, with jumps back on the left and jumps
//! ahead on the right.

use super::Shown;
use std::fmt::{self, Write};

const PITCH: usize = 38;
const HEIGHT: usize = 24;
const WIDTH: usize = 190;
const TRACK: usize = 9;
/// Edges past so many side by side share the outermost track.
const MOST_TRACKS: usize = 10;

/// Gives each edge the innermost track that is free over its blocks, short edges first.
fn tracks(mut edges: Vec<[usize; 2]>, blocks: usize) -> Vec<([usize; 2], usize)> {
    edges.sort_by_key(|[from, to]| from.abs_diff(*to));
    let mut taken = vec![0u16; blocks];
    let place = |[from, to]: [usize; 2]| {
        let passed = &mut taken[from.min(to)..=from.max(to)];
        let free = passed
            .iter()
            .fold(0, |all, tracks| all | tracks)
            .trailing_ones();
        let track = (free as usize).min(MOST_TRACKS - 1);
        passed.iter_mut().for_each(|tracks| *tracks |= 1 << track);
        ([from, to], track + 1)
    };
    edges.into_iter().map(place).collect()
}

pub(super) fn draw(out: &mut String, Shown { kernel, id }: Shown) -> fmt::Result {
    let blocks = &kernel.blocks;
    let edges = (blocks.iter().enumerate())
        .flat_map(|(from, block)| block.successors.iter().map(move |&to| [from, to]));
    let (falls, jumps): (Vec<_>, Vec<_>) = edges.partition(|[from, to]| *to == from + 1);
    let (back, ahead) = jumps.into_iter().partition(|[from, to]| to <= from);
    let [back, ahead] = [back, ahead].map(|edges| tracks(edges, blocks.len()));
    let [left, margin] = [&back, &ahead]
        .map(|edges| TRACK * (2 + edges.iter().map(|edge| edge.1).max().unwrap_or(0)));
    let right = left + WIDTH;
    write!(
        out,
        "<svg class=graph role=img aria-label='Control flow' width={} height={}>\
         <marker id={id}m viewBox='0 0 6 6' refX=6 refY=3 markerWidth=5 markerHeight=5 orient=auto><path d='M0 0L6 3L0 6z'/></marker>\
         <g class=edges marker-end=url(#{id}m)>",
        right + margin,
        blocks.len() * PITCH
    )?;
    for [from, to] in falls {
        writeln!(
            out,
            "<path d='M{} {}V{}'/>",
            left + WIDTH / 2,
            from * PITCH + HEIGHT + 1,
            to * PITCH + 1
        )?;
    }
    for (class, side, edges) in [("back", left, back), ("ahead", right, ahead)] {
        for ([from, to], track) in edges {
            let x = if side == left {
                left - TRACK * track - 4
            } else {
                right + TRACK * track + 4
            };
            writeln!(
                out,
                "<path class={class} d='M{side} {}H{x}V{}H{side}'/>",
                from * PITCH + HEIGHT - 5,
                to * PITCH + 7
            )?;
        }
    }
    write!(out, "</g>")?;
    for (number, block) in blocks.iter().enumerate() {
        let (y, class) = (
            number * PITCH + 1,
            if block.depth > 0 { "looped" } else { "plain" },
        );
        writeln!(
            out,
            "<a href=#{id}b{number}><rect class={class} x={left} y={y} width={WIDTH} height={HEIGHT} rx=4></rect>\
             <text x={} y={}>B{number}</text><text class=end x={} y={1}>{} instr, ~{} cycles</text></a>",
            left + 6,
            y + 16,
            right - 6,
            block.cost.instructions(),
            block.cost.cycles
        )?;
    }
    write!(out, "</svg>")
}
