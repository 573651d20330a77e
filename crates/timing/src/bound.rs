//! What keeps a launch from being faster, and what would help.

use crate::simulate::Layout;
use crate::{Card, Cause, Counts, Pipe, Stalls};
use wavesmith_flow::Occupancy;

/// A pipe that is busy for this share of the time is the bound.
const FULL: f64 = 0.7;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bound {
    /// It is busy most of the time.
    Pipe(Pipe),
    /// No pipe is, because the waves wait for this.
    Latency(Cause),
    /// The waves seldom wait, but there are too few of them to fill the pipes.
    Issue,
    /// The waves take less time than any launch does.
    Launch,
}

impl Bound {
    /// `length` is the waves' time over the time that any launch takes.
    pub(crate) fn of(uses: &[f64; Pipe::ALL.len()], stalls: &Stalls, length: f64) -> Self {
        let busiest =
            (Pipe::ALL.into_iter()).max_by(|&a, &b| uses[a as usize].total_cmp(&uses[b as usize]));
        match (busiest, stalls.worst()) {
            _ if length < 1.0 => Self::Launch,
            (Some(pipe), _) if uses[pipe as usize] >= FULL => Self::Pipe(pipe),
            (_, Some(cause)) if stalls.by_cause[cause as usize] > stalls.issue => match cause {
                Cause::Alu | Cause::RegisterBanks => Self::Pipe(Pipe::Vector),
                Cause::MatrixPipe => Self::Pipe(Pipe::Matrix),
                Cause::LdsQueue => Self::Pipe(Pipe::Lds),
                Cause::MemoryQueue => Self::Pipe(Pipe::L1),
                _ => Self::Latency(cause),
            },
            _ => Self::Issue,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Pipe(pipe) => pipe.name(),
            Self::Latency(cause) => cause.name(),
            Self::Issue => "issue",
            Self::Launch => "launch",
        }
    }

    pub(crate) fn advice(
        self,
        card: &Card,
        layout: &Layout,
        uses: &[f64],
        (counts, stalls): (&Counts, &Stalls),
    ) -> String {
        let (what, help) = match self {
            Self::Pipe(pipe) => {
                let (part, help) = pipe_advice(pipe, counts, stalls);
                (
                    format!(
                        "{part}, which is busy {:.0}% of the time",
                        100.0 * uses[pipe as usize]
                    ),
                    help,
                )
            }
            Self::Latency(cause) => {
                let (wait, help) = latency_advice(cause, counts);
                (wait.into(), help)
            }
            Self::Issue => (
                "how fast a wave can issue instructions".into(),
                "run fewer of them".into(),
            ),
            Self::Launch => (
                "the time that any launch takes".into(),
                "do more work in each launch".into(),
            ),
        };
        let (waves, most) = (
            layout.waves_per_simd(),
            Occupancy::most_waves(layout.target),
        );
        let more = match self {
            Self::Launch | Self::Pipe(Pipe::L2 | Pipe::L3 | Pipe::Memory | Pipe::Dispatch) => {
                String::new()
            }
            _ if 2 * layout.groups <= card.units.into() => {
                format!(
                    ", or use more groups: it has {} for {} units",
                    layout.groups, card.units
                )
            }
            Self::Latency(_) | Self::Issue if 2.0 * waves <= most.into() => {
                format!(
                    ", or give each SIMD more waves: it has {} of {most}",
                    waves.ceil()
                )
            }
            _ => String::new(),
        };
        format!("It is bound by {what}; {help}{more}.")
    }
}

fn conflicts(counts: &Counts) -> Option<String> {
    (5 * counts.bank_conflicts > counts.lds_passes).then(|| {
        let share = 100 * counts.bank_conflicts / counts.lds_passes;
        format!("pad or swizzle its arrays, since bank conflicts are {share}% of LDS's passes")
    })
}

fn scattering(counts: &Counts) -> Option<String> {
    counts.coalescing().filter(|&used| used < 0.5).map(|used| {
        format!("give neighbouring lanes neighbouring addresses, since accesses use {:.0}% of their lines", 100.0 * used)
    })
}

fn pipe_advice(pipe: Pipe, counts: &Counts, stalls: &Stalls) -> (&'static str, String) {
    let traffic = |usual: &str| scattering(counts).unwrap_or(usual.into());
    let reuse = "move fewer bytes, or use each more often once it is loaded";
    match pipe {
        Pipe::Vector if 10 * stalls.by_cause[Cause::RegisterBanks as usize] > stalls.issue => (
            "the vector ALU",
            "spread the operands of neighbouring instructions over the four banks of VGPRs".into(),
        ),
        Pipe::Vector => (
            "the vector ALU",
            "run fewer or cheaper vector instructions".into(),
        ),
        Pipe::Transcendental => (
            "the transcendental pipe",
            "take fewer roots, reciprocals and powers".into(),
        ),
        Pipe::Matrix => (
            "the matrix pipe",
            "only fewer products, or narrower types, would help much".into(),
        ),
        Pipe::Scalar => (
            "the scalar ALU",
            "run fewer scalar instructions, as by unrolling loops".into(),
        ),
        Pipe::Lds => (
            "LDS",
            conflicts(counts).unwrap_or("keep more of its data in registers".into()),
        ),
        Pipe::L1 => (
            "the first cache",
            traffic("keep more of its data in registers or LDS"),
        ),
        Pipe::L2 => ("the L2 cache", traffic(reuse)),
        Pipe::L3 => ("the L3 cache", traffic(reuse)),
        Pipe::Memory => ("memory", traffic(reuse)),
        Pipe::Dispatch => ("the dispatcher", "give each group more work".into()),
    }
}

fn latency_advice(cause: Cause, counts: &Counts) -> (&'static str, String) {
    let earlier = "issue loads earlier, and more of them before each wait";
    match cause {
        Cause::Memory => (
            "waits for memory",
            scattering(counts).unwrap_or(earlier.into()),
        ),
        Cause::Lds => ("waits for LDS", conflicts(counts).unwrap_or(earlier.into())),
        Cause::ScalarMemory => ("waits for scalar loads", earlier.into()),
        Cause::Barrier => (
            "waits at barriers",
            "use fewer of them, or even out the waves' work between them".into(),
        ),
        Cause::Fetch => (
            "branches and the fetching of instructions",
            "unroll short loops, and keep long ones within the instruction cache".into(),
        ),
        _ => (
            "instructions that need each other's results",
            "interleave independent ones".into(),
        ),
    }
}
