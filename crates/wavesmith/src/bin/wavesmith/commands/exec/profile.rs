//! The table that `--profile` prints when the program has ended.

use std::collections::BTreeMap;
use wavesmith::capture::plan::{Event, Prediction};
use wavesmith::hsaco::names;
use wavesmith::inspect::analyze::{Table, duration, provenance};
use wavesmith::timing::Card;

/// The launches of one kernel.
#[derive(Default)]
struct Launches<'a> {
    count: u64,
    /// Those that have no prediction.
    unknown: u64,
    /// The time of the others, by what bounds them.
    nanoseconds: BTreeMap<&'a str, u64>,
}

impl Launches<'_> {
    fn total(&self) -> u64 {
        self.nanoseconds.values().sum()
    }
}

pub fn print(events: &[Event], card: &Card) {
    let mut kernels = BTreeMap::<&str, Launches>::new();
    for event in events {
        if let Event::Timed(symbol, prediction) = event {
            let launches = kernels.entry(symbol).or_default();
            launches.count += 1;
            match prediction {
                Some(Prediction { nanoseconds, bound }) => {
                    *launches.nanoseconds.entry(bound).or_default() += nanoseconds
                }
                None => launches.unknown += 1,
            }
        }
    }
    if kernels.is_empty() {
        return tell!("the program launched no kernel");
    }
    let mut kernels = Vec::from_iter(kernels);
    kernels.sort_by_key(|(_, launches)| std::cmp::Reverse(launches.total()));
    let all: u64 = kernels.iter().map(|(_, launches)| launches.total()).sum();
    let row = |(symbol, launches): &(&str, Launches)| {
        let total = launches.total() as f64;
        let figures = match launches.nanoseconds.iter().max_by_key(|(_, time)| **time) {
            Some((bound, _)) => [
                duration(total),
                format!("{:.0}%", 100.0 * total / all as f64),
                duration(total / (launches.count - launches.unknown) as f64),
                (*bound).into(),
            ],
            None => Default::default(),
        };
        let name = names::demangled(symbol).to_string();
        [&[launches.count.to_string()][..], &figures, &[name]].concat()
    };
    let table = Table {
        heading: ["launches", "predicted", "share", "each", "bound"]
            .map(String::from)
            .into(),
        rows: kernels.iter().map(row).collect(),
    };
    table.lines(0).iter().for_each(|line| tell!("{line}"));
    for (symbol, Launches { unknown, .. }) in kernels.iter().filter(|(_, it)| it.unknown > 0) {
        let name = names::demangled(symbol);
        tell!(
            "{unknown} of the launches of `{name}` have no prediction: they fault, run very long, or depend on what they or the host write"
        );
    }
    tell!("In all {}. {}", duration(all as f64), provenance(card));
}
