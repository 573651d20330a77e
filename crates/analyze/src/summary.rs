//! The tables that the text and the page both show.

use super::{Cost, Counts, Instruction, Kernel, Unit, duration};

pub(super) const ESTIMATES: &str = "The cycles of instructions, blocks and loops are estimates of one \
    wave's issue, and leave out its stalls.";

/// A heading, and rows of as many cells.
pub struct Table {
    pub heading: Vec<String>,
    pub rows: Vec<Vec<String>>,
}

pub(super) fn or_blank<T>(value: Option<T>, show: impl Fn(T) -> String) -> String {
    value.map_or(String::new(), show)
}

pub(super) fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

/// A name, a number to compare by, and the value's text.
fn facts(kernel: &Kernel) -> Vec<(&'static str, Option<i64>, String)> {
    let Kernel {
        residence, total, ..
    } = kernel;
    let count =
        |name, number: u64, after: &str| (name, Some(number as i64), format!("{number}{after}"));
    let live = |file: usize| format!(" ({} live at most)", total.live[file]);
    let stack = if kernel.has_dynamic_stack {
        " bytes, and a dynamic stack"
    } else {
        " bytes"
    };
    let limits = match &residence.limits[..] {
        [] => "nothing".into(),
        limits => limits.join(", "),
    };
    let mut facts = vec![
        (
            "target",
            None,
            format!("{}, wave{}", kernel.target, kernel.target.wave_lanes),
        ),
        count("VGPRs", kernel.vgprs.into(), &live(1)),
        count("SGPRs", kernel.sgprs.into(), &live(0)),
        count("LDS", kernel.lds_bytes.into(), " bytes"),
        count("scratch", kernel.scratch_bytes.into(), stack),
        count("code", kernel.code_bytes as u64, " bytes"),
        count("instructions", total.instructions().into(), ""),
        count("cycles (estimate)", total.cycles, ""),
        count(
            "waves per SIMD",
            residence.waves.into(),
            &format!(" of {}", residence.most_waves),
        ),
        ("limited by", None, limits),
        (
            "to raise it",
            None,
            residence.advice.clone().unwrap_or_default(),
        ),
    ];
    if let Some(run) = total.profile {
        let lanes = or_blank(run.mean_lanes(), |lanes| {
            format!("{lanes:.1} of {}", kernel.target.wave_lanes)
        });
        facts.extend([
            count("executed", run.executed, " instructions"),
            count("executed cycles (estimate)", total.executed_cycles, ""),
            ("active lanes", None, lanes),
            count(
                "bank conflicts (estimate)",
                run.bank_conflicts,
                &format!(" of {} LDS passes", run.lds_passes),
            ),
            (
                "coalescing (estimate)",
                None,
                or_blank(run.coalescing(), percent),
            ),
        ]);
    }
    if let Some(timing) = &kernel.timing {
        let groups = format!(" of {}", timing.groups);
        facts.extend([
            count("groups run", timing.sampled_groups, &groups),
            ("card", None, timing.card.name.into()),
            count("predicted cycles", timing.cycles, ""),
            ("predicted time", None, duration(timing.nanoseconds)),
            ("predicted bound", None, timing.bound.name().into()),
        ]);
    }
    facts
}

/// `other` is another build's kernel, with the labels of the two.
pub(super) fn overview(kernel: &Kernel, other: Option<(&Kernel, [&str; 2])>) -> Table {
    let Some((other, [own_label, other_label])) = other else {
        let stated = facts(kernel).into_iter().filter(|fact| !fact.2.is_empty());
        return Table {
            heading: Vec::new(),
            rows: stated
                .map(|(name, _, text)| vec![name.into(), text])
                .collect(),
        };
    };
    let with_mix = |kernel: &Kernel| {
        let mix = Unit::ALL.into_iter().zip(kernel.total.mix);
        let mix = mix.map(|(unit, count)| (unit.name(), Some(count.into()), count.to_string()));
        facts(kernel).into_iter().chain(mix)
    };
    let rows = with_mix(kernel).zip(with_mix(other)).map(|(own, other)| {
        let change = own
            .1
            .zip(other.1)
            .map(|(own, other)| own - other)
            .filter(|&change| change != 0);
        vec![
            own.0.into(),
            own.2,
            other.2,
            or_blank(change, |change| format!("{change:+}")),
        ]
    });
    Table {
        heading: ["", own_label, other_label, "difference"]
            .map(String::from)
            .into(),
        rows: rows.collect(),
    }
}

const PROFILE_HEADING: [&str; 4] = ["executed", "lanes", "conflicts", "coalescing"];

fn profile_cells(executed: u64, counts: Counts) -> [String; 4] {
    [
        executed.to_string(),
        or_blank(counts.mean_lanes(), |lanes| format!("{lanes:.1}")),
        or_blank(
            (counts.lds_passes > 0).then_some(counts.bank_conflicts),
            |count| count.to_string(),
        ),
        or_blank(counts.coalescing(), percent),
    ]
}

/// One row for each part, which is a name, its first block and its cost.
fn costs<'a>(
    kernel: &Kernel,
    title: &str,
    parts: impl Iterator<Item = (String, usize, &'a Cost)>,
) -> Table {
    let units: Vec<_> = Unit::ALL
        .into_iter()
        .filter(|&unit| kernel.total.mix[unit as usize] > 0)
        .collect();
    let mut heading = vec![title, "address", "line", "instructions"];
    heading.extend(units.iter().map(|unit| unit.name()));
    heading.extend(["cycles", "VGPRs"]);
    heading.extend(kernel.total.profile.iter().flat_map(|_| PROFILE_HEADING));
    let row = |(name, block, cost): (String, usize, &Cost)| {
        let first = kernel.first_of(block);
        let line = or_blank(first.line, |line| line.1.to_string());
        let mut row = vec![
            name,
            format!("{:#x}", first.address),
            line,
            cost.instructions().to_string(),
        ];
        row.extend(
            units
                .iter()
                .map(|&unit| cost.mix[unit as usize].to_string()),
        );
        row.extend([cost.cycles.to_string(), cost.live[1].to_string()]);
        let entered = first.profile.map_or(0, |counts| counts.executed);
        row.extend(
            cost.profile
                .iter()
                .flat_map(|&counts| profile_cells(entered, counts)),
        );
        row
    };
    Table {
        heading: heading.into_iter().map(String::from).collect(),
        rows: parts.map(row).collect(),
    }
}

pub(super) fn loops(kernel: &Kernel) -> Table {
    let parts = kernel.loops.iter().map(|found| {
        let indent = "· ".repeat((found.depth as usize - 1).min(8));
        (
            format!("{indent}B{}", found.header),
            found.header,
            &found.cost,
        )
    });
    costs(kernel, "loop", parts)
}

/// The `most` blocks that cost most, in the order of the code.
pub(super) fn blocks(kernel: &Kernel, most: usize) -> Table {
    let mut chosen: Vec<_> = kernel.blocks.iter().enumerate().collect();
    chosen.sort_by_key(|(_, block)| {
        std::cmp::Reverse((block.cost.executed_cycles, block.cost.cycles))
    });
    chosen.truncate(most);
    chosen.sort_by_key(|(number, _)| *number);
    let parts = chosen
        .into_iter()
        .map(|(number, block)| (format!("B{number}"), number, &block.cost));
    costs(kernel, "block", parts)
}

/// The headings of [`listing_cells`].
pub(super) fn listing_heading(kernel: &Kernel) -> Vec<String> {
    let profile = kernel.total.profile.iter().flat_map(|_| PROFILE_HEADING);
    ["address", "line", "VGPRs", "SGPRs", "cycles"]
        .into_iter()
        .chain(profile)
        .chain(kernel.timing.iter().map(|_| "stall"))
        .map(String::from)
        .collect()
}

pub(super) fn listing_cells(instruction: &Instruction) -> Vec<String> {
    let mut cells = vec![
        format!("{:#x}", instruction.address),
        or_blank(instruction.line, |line| line.1.to_string()),
    ];
    cells.extend(
        [instruction.live[1], instruction.live[0], instruction.cycles]
            .map(|count| count.to_string()),
    );
    cells.extend(
        instruction
            .profile
            .iter()
            .flat_map(|&counts| profile_cells(counts.executed, counts)),
    );
    let stall = || or_blank(instruction.mean_stall(), |mean| format!("{mean:.1}"));
    cells.extend(instruction.stalls.map(|_| stall()));
    cells
}

impl Table {
    /// As text. The columns from `first_number` on are aligned to the right, but for a last one
    /// without a heading.
    pub fn lines(&self, first_number: usize) -> Vec<String> {
        let all = || {
            std::iter::once(&self.heading)
                .chain(&self.rows)
                .filter(|row| !row.is_empty())
        };
        let columns = all().map(Vec::len).max().unwrap_or(0);
        let widest = |column| {
            all()
                .filter_map(|row| row.get(column))
                .map(|cell: &String| cell.chars().count())
                .max()
        };
        let widths: Vec<_> = (0..columns)
            .map(|column| widest(column).unwrap_or(0))
            .collect();
        let line = |row: &Vec<String>| {
            let cells = row
                .iter()
                .zip(&widths)
                .enumerate()
                .map(|(column, (cell, &width))| {
                    match (first_number..self.heading.len()).contains(&column) {
                        true => format!("{cell:>width$}"),
                        false => format!("{cell:width$}"),
                    }
                });
            cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
        };
        all().map(line).collect()
    }
}
