//! How much of its data a group shares with others, and how much data the whole launch has.
//!
//! The model runs one compute unit, but L2 serves many. So the first waves of some groups that would
//! run at the same time are run for a short while, to see how many of them want the same lines.

use super::GroupTrace;
use crate::Card;
use crate::operation::{Code, Kind, Transfer};
use crate::simulate::Layout;
use rustc_hash::{FxHashMap, FxHashSet};
use wavesmith_cpu::{Stepper, Yield};
use wavesmith_runtime::Space;
use wavesmith_runtime::host::Launch;

const PROBED_GROUPS: usize = 32;
/// For each of them, by [`Operation::effort`](crate::operation::Operation::effort).
const PROBED_EFFORT: u64 = 2500;

/// By operation, how many groups want each of its lines on average, if it was reached.
pub(super) struct Probed(FxHashMap<u32, f64>);

pub(super) fn probe(
    stepper: &mut Stepper,
    code: &mut Code,
    card: &Card,
    layout: &Layout,
) -> Probed {
    let (launch, together) = (stepper.launch(), layout.groups_on_die());
    // The dies take groups in turn.
    let dies = u64::from(card.dies);
    let first = layout.groups.saturating_sub((together - 1) * dies + 1) / 2;
    let mut chosen = Vec::from_iter((0..together).map(|index| first + index * dies));
    fastrand::Rng::with_seed(1).shuffle(&mut chosen);
    chosen.truncate(if together > 1 { PROBED_GROUPS } else { 0 });

    // For each line, a bit for each group that wants it.
    let mut users = FxHashMap::<u64, u32>::default();
    let mut wanted = FxHashSet::default();
    for (bit, &number) in chosen.iter().enumerate() {
        let mut waves = stepper.start_group(number);
        let mut effort = 0;
        while effort < PROBED_EFFORT {
            let (index, mut last) = (code.index(launch, waves[0].pc()), None);
            effort += code.operations[index as usize].effort();
            let outcome = stepper.step(&mut waves[0], |touch| {
                for (space, address) in touch.lanes().map(|lane| touch.place(lane)) {
                    let line = address / card.design.line_bytes;
                    if space == Space::Global && last.replace(line) != Some(line) {
                        *users.entry(line).or_default() |= 1 << bit;
                        wanted.insert((index, line));
                    }
                }
                touch.spare_global_memory();
            });
            // Without the rest of its group the wave may go astray. A real fault shows again later.
            if matches!(outcome, Err(_) | Ok(Some(Yield::End))) {
                break;
            }
        }
        stepper.recycle(waves);
    }

    // Each other group that was seen to want a line stands for several that were not probed.
    let stands_for = (together - 1) as f64 / chosen.len().saturating_sub(1).max(1) as f64;
    let mut sums = FxHashMap::<u32, (f64, f64)>::default();
    for (index, line) in wanted {
        let (count, sum) = (
            f64::from(users[&line].count_ones()),
            sums.entry(index).or_default(),
        );
        *sum = (sum.0 + count * (count - 1.0), sum.1 + count);
    }
    let mean = |(index, (pairs, uses))| (index, 1.0 + stands_for * pairs / uses);
    Probed(sums.into_iter().map(mean).collect())
}

impl Probed {
    /// A load that the probes did not reach is taken to be like those that they did.
    pub fn own_shares(&self, code: &Code) -> Vec<f64> {
        let is_load =
            |index: u32| code.operations[index as usize].kind == Kind::VectorMemory(Transfer::Load);
        let of_loads = self.0.iter().filter(|(index, _)| is_load(**index));
        let of_loads = Vec::from_iter(of_loads.map(|(_, users)| 1.0 / users));
        let usual = match of_loads.len() {
            0 => 1.0,
            count => of_loads.iter().sum::<f64>() / count as f64,
        };
        let share = |index| match self.0.get(&index) {
            Some(users) => 1.0 / users,
            None if is_load(index) => usual,
            None => 1.0,
        };
        (0..code.operations.len() as u32).map(share).collect()
    }
}

/// The bytes of global memory that a launch touches.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Footprint {
    pub on_chip: f64,
    pub on_die: f64,
    /// The mean of [`Sample::own_shares`](super::Sample::own_shares), over a group's lines.
    pub own_share: f64,
}

impl Footprint {
    pub(super) fn of(
        launch: &Launch,
        code: &Code,
        traces: &[GroupTrace],
        own_shares: &[f64],
        card: &Card,
    ) -> Self {
        // By the start and the length of each allocation.
        let mut own_lines = FxHashMap::<(u64, u64), f64>::default();
        let (mut seen, mut all_lines) = (FxHashSet::default(), 0.0);
        for group in traces {
            seen.clear();
            let unrecorded = group.executed as f64 / group.recorded() as f64;
            for wave in &group.waves {
                let operations = wave.operations.iter().map(|&index| index as usize);
                let operations =
                    operations.filter(|&index| code.operations[index].accesses_memory());
                let mut lines = wave.lines.iter();
                for (index, access) in operations.zip(&wave.accesses) {
                    let own = lines.by_ref().take(access.lines.into());
                    let mut new = own.filter(|line| seen.insert(line.address()));
                    let Some(last) = new.next() else { continue };
                    let (count, last) =
                        new.fold((1.0, last), |(count, _), line| (count + 1.0, line));
                    if let Some(region) = launch.memory.find(last.address()) {
                        *own_lines.entry((region.start, region.len)).or_default() +=
                            count * unrecorded * own_shares[index];
                        all_lines += count * unrecorded;
                    }
                }
            }
        }
        let groups = launch.grid.groups() as f64;
        let bytes = |groups: f64| {
            let scale = card.design.line_bytes as f64 * groups / traces.len() as f64;
            (own_lines
                .iter()
                .map(|(&(_, len), lines)| (lines * scale).min(len as f64)))
            .sum()
        };
        Self {
            on_chip: bytes(groups),
            on_die: bytes((groups / f64::from(card.dies)).ceil()),
            own_share: (own_lines.values().sum::<f64>() + 1.0) / (all_lines + 1.0),
        }
    }
}
