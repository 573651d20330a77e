//! The report for a terminal.

use super::summary::{self, Table};
use super::{Build, Kernel, Report, prediction};
use std::io::{self, Write};

/// Without a listing, no more blocks than this are shown.
const MOST_BLOCKS: usize = 24;

fn write_table(out: &mut dyn Write, table: &Table, first_number: usize) -> io::Result<()> {
    if !table.rows.is_empty() {
        (table.lines(first_number).iter()).try_for_each(|line| writeln!(out, "  {line}"))?;
        writeln!(out)?;
    }
    Ok(())
}

fn listing(kernel: &Kernel) -> Table {
    let mut rows = Vec::new();
    for (number, block) in kernel.blocks.iter().enumerate() {
        for index in block.instructions.clone() {
            let instruction = &kernel.instructions[index];
            let label = (index == block.instructions.start).then(|| format!("B{number}"));
            let cells = summary::listing_cells(instruction).into_iter();
            let remark = prediction::remark(kernel, instruction);
            let remark = summary::or_blank(remark, |remark| format!("  ; {remark}"));
            rows.push(
                [label.unwrap_or_default()]
                    .into_iter()
                    .chain(cells)
                    .chain([instruction.text.clone() + &remark])
                    .collect(),
            );
        }
    }
    Table {
        heading: [vec!["block".into()], summary::listing_heading(kernel)].concat(),
        rows,
    }
}

fn write_prediction(out: &mut dyn Write, build: &Build, kernel: &Kernel) -> io::Result<()> {
    let Some(timing) = &kernel.timing else {
        return Ok(());
    };
    (prediction::sentences(timing).iter()).try_for_each(|line| writeln!(out, "  {line}"))?;
    writeln!(out)?;
    let lines = prediction::hot_lines(kernel, &build.files, &build.sources());
    let tables = [
        prediction::pipes(timing),
        prediction::hot_spots(kernel),
        lines,
    ];
    tables
        .iter()
        .try_for_each(|table| write_table(out, table, 1))
}

impl Report {
    pub fn write_text(&self, out: &mut dyn Write, has_listing: bool) -> io::Result<()> {
        for (kernel, other) in self.pairs() {
            writeln!(out, "{}", kernel.name)?;
            write_table(
                out,
                &summary::overview(kernel, self.labelled(other)),
                usize::MAX,
            )?;
            for (build, kernel) in self
                .builds()
                .zip([Some(kernel), other].into_iter().flatten())
            {
                if other.is_some() {
                    writeln!(out, "  {}", build.label)?;
                }
                write_prediction(out, build, kernel)?;
                write_table(out, &summary::loops(kernel), 1)?;
                let most = if has_listing { usize::MAX } else { MOST_BLOCKS };
                if kernel.blocks.len() > most {
                    writeln!(
                        out,
                        "  The {most} costliest of {} blocks; --listing shows all.",
                        kernel.blocks.len()
                    )?;
                }
                write_table(out, &summary::blocks(kernel, most), 1)?;
                if has_listing {
                    write_table(out, &listing(kernel), 1)?;
                }
            }
        }
        (self.notes().iter()).try_for_each(|note| writeln!(out, "{note}"))
    }
}
