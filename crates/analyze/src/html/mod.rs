//! The report as one page, which has no script and loads nothing.

mod charts;
mod graph;
mod timing;

use super::summary::{self, Table};
use super::{Kernel, Report, prediction};
use std::fmt::{self, Write};
use wavesmith_inspect::Sources;

/// How many rows of the listing the browser lays out at a time.
const ROWS_IN_CHUNK: usize = 100;

/// Text of the user's, which stays text.
struct Escaped<'a>(&'a str);

impl fmt::Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|character| match character {
            '&' | '<' | '>' | '"' | '\'' => write!(f, "&#{};", u32::from(character)),
            _ => f.write_char(character),
        })
    }
}

/// A kernel, and what its anchors start with.
#[derive(Clone, Copy)]
struct Shown<'a> {
    kernel: &'a Kernel,
    id: &'a str,
}

/// `anchor` gives what a row's first cell links to.
fn table(
    out: &mut String,
    class: &str,
    table: &Table,
    anchor: impl Fn(&str) -> Option<String>,
) -> fmt::Result {
    write!(out, "<div class=scroll><table class={class}><tr>")?;
    (table.heading.iter()).try_for_each(|cell| write!(out, "<th>{}", Escaped(cell)))?;
    for row in &table.rows {
        match anchor(&row[0]) {
            Some(anchor) => write!(out, "\n<tr><td><a href=#{anchor}>{}</a>", Escaped(&row[0]))?,
            None => write!(out, "\n<tr><td>{}", Escaped(&row[0]))?,
        }
        (row[1..].iter()).try_for_each(|cell| write!(out, "<td>{}", Escaped(cell)))?;
    }
    writeln!(out, "</table></div>")
}

fn listing(out: &mut String, Shown { kernel, id }: Shown, sources: &Sources) -> fmt::Result {
    let titles = summary::listing_heading(kernel);
    let columns = |cells: &[String]| {
        let padded = |(cell, title): (&String, &String)| format!("{cell:>0$} ", title.len().max(5));
        String::from_iter(cells.iter().zip(&titles).map(padded))
    };
    let heading = columns(&titles);
    write!(
        out,
        "<div class=listing><div><p class=heading>{heading}</p>"
    )?;
    let stalled =
        |instruction: &crate::Instruction| instruction.stalls.map_or(0, |it| it.stalled());
    let worst = kernel
        .instructions
        .iter()
        .map(stalled)
        .max()
        .unwrap_or(0)
        .max(1);
    let (mut line, most_live) = (None, kernel.total.live[1].max(1));
    for (number, block) in kernel.blocks.iter().enumerate() {
        let Some(first) = block.instructions.clone().next() else {
            continue;
        };
        let depth = (block.depth > 0).then(|| format!(", loop depth {}", block.depth));
        let (cycles, depth) = (block.cost.cycles, depth.unwrap_or_default());
        writeln!(
            out,
            "<p class=block id={id}b{number}>B{number}: about {cycles} cycles{depth}</p>"
        )?;
        for (chunk, instructions) in kernel.instructions[block.instructions.clone()]
            .chunks(ROWS_IN_CHUNK)
            .enumerate()
        {
            write!(out, "<div class=chunk style=--rows:{}>", instructions.len())?;
            for (index, instruction) in (first + chunk * ROWS_IN_CHUNK..).zip(instructions) {
                let (share, unit) = (
                    100 * instruction.live[1] / most_live,
                    instruction.unit.name(),
                );
                let cells = columns(&summary::listing_cells(instruction));
                let heat = match 40 * stalled(instruction) / worst {
                    0 => String::new(),
                    heat => format!(" class=hot style=--heat:{heat}%"),
                };
                write!(
                    out,
                    "<p id={id}i{index}{heat}>{cells}<i style=--live:{share}%></i><code class={unit}>{}</code><span>",
                    Escaped(&instruction.text)
                )?;
                for (registers, name) in &instruction.variables {
                    write!(out, "<var>{registers}={}</var> ", Escaped(name))?;
                }
                if let Some(remark) = prediction::remark(kernel, instruction) {
                    write!(out, "<em>{}</em> ", Escaped(&remark))?;
                }
                if std::mem::replace(&mut line, instruction.line) != line
                    && let Some(text) = line.and_then(|line| sources.line(line))
                {
                    write!(out, "<q>{}</q>", Escaped(text.trim()))?;
                }
                writeln!(out, "</span></p>")?;
            }
            write!(out, "</div>")?;
        }
    }
    writeln!(out, "</div></div>")
}

fn details(out: &mut String, shown: Shown, sources: &Sources) -> fmt::Result {
    let Shown { kernel, id } = shown;
    write!(
        out,
        "<div class=flow><figure><h3>Control flow</h3><div class=scroll>"
    )?;
    graph::draw(out, shown)?;
    write!(out, "</div></figure><figure>")?;
    for (title, costs) in [
        ("Loops", summary::loops(kernel)),
        ("Blocks", summary::blocks(kernel, usize::MAX)),
    ] {
        if !costs.rows.is_empty() {
            write!(out, "<h3>{title}</h3>")?;
            table(out, "costs", &costs, |cell| {
                Some(format!("{id}b{}", cell.rsplit_once('B')?.1))
            })?;
        }
    }
    write!(out, "</figure></div><h3>Listing</h3>")?;
    listing(out, shown, sources)
}

impl Report {
    pub fn to_html(&self) -> String {
        let mut page = String::new();
        self.write_page(&mut page).expect("a string takes any text");
        page
    }

    fn write_page(&self, out: &mut String) -> fmt::Result {
        let (title, style) = (Escaped(&self.build.label), include_str!("page.css"));
        writeln!(
            out,
            "<!doctype html><html lang=en><meta charset=utf-8>\
             <meta name=viewport content='width=device-width,initial-scale=1'>\
             <title>{title}</title><style>{style}</style><h1>{title}</h1>"
        )?;
        for note in self.notes() {
            write!(out, "<p class=note>{}</p>", Escaped(&note))?;
        }
        if self.build.kernels.len() > 1 {
            write!(out, "<nav>")?;
            for (number, kernel) in self.build.kernels.iter().enumerate() {
                writeln!(out, "<a href=#k{number}>{}</a>", Escaped(&kernel.name))?;
            }
            write!(out, "</nav>")?;
        }
        let sources: Vec<_> = self.builds().map(|build| build.sources()).collect();
        for (number, (kernel, other)) in self.pairs().enumerate() {
            let ids = [format!("k{number}"), format!("k{number}o")];
            let kernels = [Some(kernel), other].into_iter().flatten();
            let all: Vec<_> = kernels
                .zip(&ids)
                .map(|(kernel, id)| Shown { kernel, id })
                .collect();
            write!(
                out,
                "<section id=k{number}><h2>{}</h2>",
                Escaped(&kernel.name)
            )?;
            let label = |at: usize| match self.builds().nth(at).filter(|_| other.is_some()) {
                Some(build) => format!(": {}", Escaped(&build.label)),
                None => String::new(),
            };
            for ((at, &shown), build) in all.iter().enumerate().zip(self.builds()) {
                if other.is_some() && shown.kernel.timing.is_some() {
                    write!(out, "<h3>Prediction{}</h3>", label(at))?;
                }
                timing::section(out, shown, &build.files, &sources[at])?;
            }
            write!(out, "<div class=top>")?;
            table(
                out,
                "facts",
                &summary::overview(kernel, self.labelled(other)),
                |_| None,
            )?;
            write!(
                out,
                "<figure><h3>Waves per SIMD that each resource allows</h3><div class=occupancy>"
            )?;
            charts::occupancy(out, kernel)?;
            write!(out, "</div></figure></div>")?;
            for (at, &shown) in all.iter().enumerate() {
                write!(
                    out,
                    "<figure><h3>Live registers at each instruction{}</h3>",
                    label(at)
                )?;
                charts::pressure(out, shown)?;
                write!(out, "</figure>")?;
            }
            for (at, &shown) in all.iter().enumerate() {
                if other.is_some() {
                    write!(out, "<h2>{}{}</h2>", Escaped(&shown.kernel.name), label(at))?;
                }
                details(out, shown, &sources[at])?;
            }
            writeln!(out, "</section>")?;
        }
        Ok(())
    }
}
