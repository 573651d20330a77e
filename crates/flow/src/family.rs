//! What differs between families of processors, as data.

use wavesmith_isa::{Features, Generation, Instruction, Op, Operand, Setting, Target};

/// A count of a wave's unfinished memory instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Counter {
    Vm,
    Exp,
    Lgkm,
}

impl Counter {
    pub const ALL: [Self; 3] = [Self::Vm, Self::Exp, Self::Lgkm];

    /// As `s_waitcnt` spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Vm => "vmcnt",
            Self::Exp => "expcnt",
            Self::Lgkm => "lgkmcnt",
        }
    }
}

/// What a wait lets each counter be at most.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts([Option<u8>; Counter::ALL.len()]);

impl Counts {
    /// What an instruction waits for.
    pub fn of(target: Target, instruction: &Instruction) -> Self {
        let mut counts = Self::default();
        if let (Op::s_waitcnt, Operand::Immediate(field)) = (instruction.op, instruction.src[0]) {
            let highest = Self::in_field(target, !0);
            for (counter, count) in Self::in_field(target, field as u32).iter() {
                // The highest count waits for nothing.
                if highest.get(counter) != Some(count) {
                    counts.require(counter, count);
                }
            }
        }
        counts
    }

    /// The count of each counter that stands for no wait.
    pub(crate) fn highest(target: Target) -> Self {
        Self::in_field(target, !0)
    }

    fn in_field(target: Target, field: u32) -> Self {
        Self(Counter::ALL.map(|counter| {
            wavesmith_isa::wait_count(target, field, counter.name()).map(|count| count as u8)
        }))
    }

    pub fn get(self, counter: Counter) -> Option<u8> {
        self.0[counter as usize]
    }

    pub fn require(&mut self, counter: Counter, count: u8) {
        self.0[counter as usize] = Some(self.get(counter).map_or(count, |old| old.min(count)));
    }

    pub fn is_empty(self) -> bool {
        self == Self::default()
    }

    pub fn iter(self) -> impl Iterator<Item = (Counter, u8)> {
        (Counter::ALL.into_iter()).filter_map(move |counter| Some((counter, self.get(counter)?)))
    }

    /// The text of the instructions that wait so.
    pub fn instructions(self, _: Target) -> Vec<String> {
        let parts = (self.iter()).map(|(counter, count)| format!(" {}({count})", counter.name()));
        vec![format!("s_waitcnt{}", parts.collect::<String>())]
    }
}

/// A kind of unfinished work. Work of different kinds finishes in any order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Queue {
    VectorLoad,
    VectorStore,
    /// A flat access that may reach LDS.
    Flat,
    Lds,
    Gds,
    Scalar,
    Message,
    /// The reading of a store's data from its registers.
    StoreData,
    /// The reading of a GDS instruction's operands.
    GdsData,
    ExportData,
}

/// How a wave learns that work of one [`Queue`] has finished.
pub(crate) struct Tracking {
    pub counters: &'static [Counter],
    /// The work finishes in order with all that names the same queue here. With `None`, only a
    /// count of zero shows that it has finished.
    pub order: Option<Queue>,
    /// A full counter holds the wave up, so work has finished once that much has followed it.
    pub stalls_when_full: bool,
}

fn gcn_tracking(queue: Queue) -> Tracking {
    use {Counter::*, Queue::*};
    let (counters, order): (&[Counter], _) = match queue {
        VectorLoad | VectorStore => (&[Vm], Some(VectorLoad)),
        Flat => (&[Vm, Lgkm], None),
        Lds | Gds => (&[Lgkm], Some(queue)),
        Scalar | Message => (&[Lgkm], None),
        StoreData | GdsData | ExportData => (&[Exp], Some(queue)),
    };
    Tracking {
        counters,
        order,
        stalls_when_full: counters == [Exp],
    }
}

bitflags::bitflags! {
    /// Dependencies that some hardware leaves to the program.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(crate) struct Gaps: u32 {
        /// Those that every GCN processor leaves.
        const GCN = 1 << 0;
        /// A store reads its data some time after it is issued, and `expcnt` tells when.
        const LATE_STORE_DATA = 1 << 1;
        const SCALAR_LOAD_OPERANDS = 1 << 2;
        const VECTOR_MEMORY_OPERANDS = 1 << 3;
        const WIDE_STORE_DATA = 1 << 4;
        /// `s_setreg` takes a second wait state before the next.
        const SLOW_SETREG = 1 << 5;
        const M0_FOR_MESSAGES = 1 << 6;
        const M0_FOR_ADDRESSES = 1 << 7;
        const TRAP_RETURN = 1 << 8;
        /// A run of memory instructions is issued again after a page fault.
        const REPLAY = 1 << 9;
    }
}

/// What the waves of one compute unit share.
pub(crate) struct Capacity {
    pub simds: u32,
    pub waves_per_simd: u32,
    pub barriers: u32,
    /// For each lane of a SIMD.
    pub vgprs: u32,
    pub vgpr_block: u32,
    pub vgprs_per_wave: u32,
    /// The most SGPRs that allow the full number of waves, then one wave fewer, and so on.
    pub sgpr_steps: &'static [u32],
}

pub(crate) struct Family {
    pub tracking: fn(Queue) -> Tracking,
    gaps: Gaps,
    pub capacity: Capacity,
}

const GFX6: Family = Family {
    tracking: gcn_tracking,
    gaps: (Gaps::GCN.union(Gaps::LATE_STORE_DATA)).union(Gaps::SCALAR_LOAD_OPERANDS),
    capacity: Capacity {
        simds: 4,
        waves_per_simd: 10,
        barriers: 16,
        vgprs: 256,
        vgpr_block: 4,
        vgprs_per_wave: 256,
        sgpr_steps: &[48, 56, 64, 72, 80],
    },
};

const GFX7: Family = Family {
    gaps: Gaps::GCN.union(Gaps::WIDE_STORE_DATA),
    ..GFX6
};

const GFX8: Family = Family {
    gaps: (GFX7.gaps.union(Gaps::VECTOR_MEMORY_OPERANDS))
        .union(Gaps::SLOW_SETREG)
        .union(Gaps::M0_FOR_MESSAGES)
        .union(Gaps::TRAP_RETURN),
    capacity: Capacity {
        sgpr_steps: &[80, 88, 100],
        ..GFX6.capacity
    },
    ..GFX6
};

const GFX9: Family = Family {
    gaps: GFX8.gaps.union(Gaps::M0_FOR_ADDRESSES),
    ..GFX8
};

impl Family {
    pub fn of(target: Target) -> &'static Self {
        match target.generation() {
            Generation::Gfx6 => &GFX6,
            Generation::Gfx7 => &GFX7,
            Generation::Gfx8 => &GFX8,
            _ => &GFX9,
        }
    }
}

impl Gaps {
    pub fn of(target: Target) -> Self {
        let mut gaps = Family::of(target).gaps;
        let may_replay = target.has(Features::XNACK) && target.xnack != Setting::Off;
        gaps.set(Self::REPLAY, may_replay);
        gaps
    }
}
