//! The sentences and tables about a launch's predicted time, which the text and the page both show.

use crate::summary::{Table, or_blank, percent};
use crate::{Instruction, Kernel};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use wavesmith_inspect::Sources;
use wavesmith_timing::{Cause, Pipe, Stalls, Timing};

/// The rows of the tables of hot spots.
const MOST_ROWS: usize = 8;

/// With three digits, in the unit that suits it.
pub fn duration(nanoseconds: f64) -> String {
    scaled(nanoseconds, &["ns", "µs", "ms", "s"])
}

fn scaled(mut value: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while value >= 999.5 && unit + 1 < units.len() {
        (value, unit) = (value / 1000.0, unit + 1);
    }
    let decimals = usize::from(value < 99.95) + usize::from(value < 9.995);
    format!("{value:.decimals$} {}", units[unit])
}

pub(crate) fn flop_rate(per_second: f64) -> String {
    scaled(
        per_second / 1e6,
        &["MFLOP/s", "GFLOP/s", "TFLOP/s", "PFLOP/s"],
    )
}

pub(crate) fn byte_rate(per_second: f64) -> String {
    scaled(per_second / 1e6, &["MB/s", "GB/s", "TB/s"])
}

/// What the times are predicted for, and how far they can be trusted.
pub fn provenance(card: &wavesmith_timing::Card) -> String {
    let (name, evidence) = (card.description(), card.evidence());
    format!("Times are predictions for {name}. Its model was {evidence}.")
}

/// The predicted time and its bound, and then what else a reader should know.
pub(crate) fn sentences(timing: &Timing) -> Vec<String> {
    let (time, roofline) = (duration(timing.nanoseconds), &timing.roofline);
    let mut all = vec![format!(
        "The launch is predicted to take {time}. {}",
        timing.advice
    )];
    if timing.groups_interact {
        all.push(
            "Its groups wait for each other or take values from atomics, so the prediction may be far off.".into(),
        );
    }
    let per_second = 1e9 / timing.nanoseconds;
    let arithmetic = or_blank((roofline.flops > 0.0).then_some(roofline.flops), |flops| {
        let [rate, peak] = [flops * per_second, roofline.peak_flops_per_second].map(flop_rate);
        format!("{rate} of {peak}, and ")
    });
    all.push(format!(
        "Roofline: {arithmetic}{} of {} from {}.",
        byte_rate(roofline.bytes * per_second),
        byte_rate(roofline.peak_bytes_per_second),
        roofline.level.name(),
    ));
    all
}

/// Those that do any work, with the share of the time for which each is busy.
pub(crate) fn busy_pipes(timing: &Timing) -> impl Iterator<Item = (Pipe, f64)> {
    (Pipe::ALL.into_iter().zip(timing.uses)).filter(|&(_, busy)| busy > 0.0)
}

pub(crate) fn pipes(timing: &Timing) -> Table {
    let (names, uses): (Vec<_>, Vec<_>) =
        (busy_pipes(timing).map(|(pipe, busy)| (pipe.name().to_owned(), percent(busy)))).unzip();
    Table {
        heading: [vec!["pipe".into()], names].concat(),
        rows: vec![[vec!["busy".into()], uses].concat()],
    }
}

/// The causes that matter, the worst first, each with its share of the stalls.
fn causes(stalls: &Stalls) -> String {
    let mut all = Vec::from_iter(Cause::ALL.into_iter().zip(stalls.by_cause));
    all.retain(|&(_, cycles)| cycles > stalls.stalled() / 10);
    all.sort_by_key(|&(_, cycles)| Reverse(cycles));
    let text = |&(cause, cycles): &(Cause, u64)| match all.len() {
        1 => cause.name().to_owned(),
        _ => format!(
            "{} {}",
            cause.name(),
            percent(cycles as f64 / stalls.stalled() as f64)
        ),
    };
    Vec::from_iter(all.iter().map(text)).join(", ")
}

impl Instruction {
    /// The cycles that a wave waits at it, each time that it comes there.
    pub(crate) fn mean_stall(&self) -> Option<f64> {
        let (stalls, counts) = self.stalls.zip(self.profile)?;
        (stalls.stalled() > 0).then(|| stalls.stalled() as f64 / counts.executed.max(1) as f64)
    }
}

impl Kernel {
    /// Of all the time that the launch's waves are resident.
    pub(crate) fn share(&self, stalls: &Stalls) -> f64 {
        let all = self
            .timing
            .as_ref()
            .map_or(0, |timing| timing.total.cycles());
        stalls.cycles() as f64 / all.max(1) as f64
    }

    pub(crate) fn index_at(&self, address: u64) -> Option<usize> {
        (self
            .instructions
            .binary_search_by_key(&address, |it| it.address))
        .ok()
    }

    /// The access that an instruction waits for. One in a function that the kernel calls has only its address.
    pub(crate) fn awaited(&self, instruction: &Instruction) -> Option<String> {
        let address = instruction.stalls?.waits_for?;
        let text = self
            .index_at(address)
            .map(|index| &self.instructions[index].text);
        Some(format!("{address:#x} {}", or_blank(text, String::clone)))
    }

    /// The stalls of each source line, by its file and its number.
    pub(crate) fn stalls_by_line(&self) -> BTreeMap<(usize, u32), Stalls> {
        let mut lines = BTreeMap::<_, Stalls>::new();
        for (line, stalls) in self
            .instructions
            .iter()
            .filter_map(|it| it.line.zip(it.stalls))
        {
            *lines.entry(line).or_default() += stalls;
        }
        lines
    }
}

/// The instructions at which waves stall for longest.
pub(crate) fn hot_spots(kernel: &Kernel) -> Table {
    let stalled = kernel
        .instructions
        .iter()
        .filter_map(|it| Some((it, it.stalls?, it.mean_stall()?)));
    let mut stalled = Vec::from_iter(stalled);
    stalled.sort_by_key(|(_, stalls, _)| Reverse(stalls.stalled()));
    let row = |&(instruction, stalls, mean): &(&Instruction, Stalls, f64)| {
        let awaited = or_blank(kernel.awaited(instruction), |access| {
            format!(", for {access}")
        });
        vec![
            format!("{:#x}", instruction.address),
            or_blank(instruction.line, |line| line.1.to_string()),
            percent(kernel.share(&stalls)),
            format!("{mean:.1}"),
            format!("{}: {}{awaited}", instruction.text, causes(&stalls)),
        ]
    };
    Table {
        heading: ["hot spot", "line", "time", "stall"]
            .map(String::from)
            .into(),
        rows: stalled.iter().take(MOST_ROWS).map(row).collect(),
    }
}

/// The source lines at which waves spend most time.
pub(crate) fn hot_lines(kernel: &Kernel, files: &[String], sources: &Sources) -> Table {
    let mut lines = Vec::from_iter(kernel.stalls_by_line());
    lines.retain(|(_, stalls)| kernel.share(stalls) >= 0.005);
    lines.sort_by_key(|(_, stalls)| Reverse(stalls.cycles()));
    let row = |&(line, stalls): &((usize, u32), Stalls)| {
        let file = std::path::Path::new(&files[line.0])
            .file_name()
            .unwrap_or_default();
        let text = sources.line(line).unwrap_or_default().trim();
        let causes = or_blank(stalls.worst(), |_| format!("  ({})", causes(&stalls)));
        vec![
            format!("{}:{}", file.display(), line.1),
            percent(kernel.share(&stalls)),
            percent(stalls.stalled() as f64 / stalls.cycles() as f64),
            format!("{text}{causes}"),
        ]
    };
    Table {
        heading: ["hot line", "time", "stalled"].map(String::from).into(),
        rows: lines.iter().take(MOST_ROWS).map(row).collect(),
    }
}

/// What the listing says after an instruction that stalls.
pub(crate) fn remark(kernel: &Kernel, instruction: &Instruction) -> Option<String> {
    let stalls = instruction
        .stalls
        .filter(|_| instruction.mean_stall() >= Some(0.5))?;
    let awaited = or_blank(kernel.awaited(instruction), |access| {
        format!(", for {access}")
    });
    Some(causes(&stalls) + &awaited)
}
