//! The counters of unfinished memory instructions, and the instructions that wait on them.

use crate::family::Family;
use wavesmith_isa::{Format, Instruction, Modifier, Op, Operand, Special, Target};

/// A count of a wave's unfinished memory instructions. Each family has some of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Counter {
    Vm,
    Exp,
    Lgkm,
    /// The stores of RDNA1 to RDNA3.
    Vs,
    Load,
    Store,
    Sample,
    Bvh,
    Ds,
    Km,
}

/// The instructions that wait on one counter. The operand of those that `s_waitcnt` also covers
/// follows a register, whose value is added to it.
const SINGLE_WAITS: [(Op, Counter); 11] = [
    (Op::s_waitcnt_vmcnt, Counter::Vm),
    (Op::s_waitcnt_expcnt, Counter::Exp),
    (Op::s_waitcnt_lgkmcnt, Counter::Lgkm),
    (Op::s_waitcnt_vscnt, Counter::Vs),
    (Op::s_wait_loadcnt, Counter::Load),
    (Op::s_wait_storecnt, Counter::Store),
    (Op::s_wait_samplecnt, Counter::Sample),
    (Op::s_wait_bvhcnt, Counter::Bvh),
    (Op::s_wait_expcnt, Counter::Exp),
    (Op::s_wait_dscnt, Counter::Ds),
    (Op::s_wait_kmcnt, Counter::Km),
];

/// Those that wait on one counter in their high byte, and on [`Counter::Ds`] in the low one.
const DOUBLE_WAITS: [(Op, Counter); 2] = [
    (Op::s_wait_loadcnt_dscnt, Counter::Load),
    (Op::s_wait_storecnt_dscnt, Counter::Store),
];

impl Counter {
    pub const ALL: [Self; 10] = {
        use Counter::*;
        [Vm, Exp, Lgkm, Vs, Load, Store, Sample, Bvh, Ds, Km]
    };

    /// As instructions spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Vm => "vmcnt",
            Self::Exp => "expcnt",
            Self::Lgkm => "lgkmcnt",
            Self::Vs => "vscnt",
            Self::Load => "loadcnt",
            Self::Store => "storecnt",
            Self::Sample => "samplecnt",
            Self::Bvh => "bvhcnt",
            Self::Ds => "dscnt",
            Self::Km => "kmcnt",
        }
    }

    /// Its count in an operand of `s_waitcnt`, if that has one.
    fn in_field(self, target: Target, field: u32) -> Option<u8> {
        let has_fields = !Family::of(target).has_split_waits;
        let count = wavesmith_isa::wait_count(target, field, self.name());
        count.filter(|_| has_fields).map(|count| count as u8)
    }

    /// The count that stands for no wait.
    pub fn highest(self, target: Target) -> u8 {
        self.in_field(target, !0).unwrap_or(match self {
            Self::Exp | Self::Bvh => 7,
            Self::Km => 31,
            _ => 63,
        })
    }
}

/// What a wait lets each counter be at most.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts([Option<u8>; Counter::ALL.len()]);

impl Counts {
    /// What an instruction waits for.
    pub fn of(target: Target, instruction: &Instruction) -> Self {
        let (op, mut counts) = (instruction.op, Self::default());
        let operand = match instruction.src {
            _ if op.format() == Format::Vinterp => instruction.modifiers.get(Modifier::WaitExp),
            _ if !op.format().is_scalar() => return counts,
            [Operand::Immediate(operand), ..]
            | [
                Operand::Special(Special::Null),
                Operand::Immediate(operand),
                ..,
            ] => operand,
            _ if op == Op::s_wait_idle => 0,
            _ => return counts,
        };
        let mut require = |counter: Counter, count: u8| {
            let highest = counter.highest(target);
            if count & highest != highest {
                counts.require(counter, count & highest);
            }
        };
        let counter_of =
            |waits: &[(Op, Counter)]| waits.iter().find(|row| row.0 == op).map(|row| row.1);
        if op == Op::s_wait_idle || op == Op::s_waitcnt && Family::of(target).has_split_waits {
            return Self([Some(0); _]);
        } else if op == Op::s_waitcnt {
            for counter in [Counter::Vm, Counter::Exp, Counter::Lgkm] {
                require(
                    counter,
                    counter.in_field(target, operand as u32).unwrap_or(!0),
                );
            }
        } else if op.format() == Format::Vinterp {
            require(Counter::Exp, operand as u8);
        } else if let Some(counter) = counter_of(&SINGLE_WAITS) {
            require(counter, operand as u8);
        } else if let Some(counter) = counter_of(&DOUBLE_WAITS) {
            require(counter, (operand >> 8) as u8);
            require(Counter::Ds, operand as u8);
        }
        counts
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

    /// The text of the fewest instructions that wait so.
    pub fn instructions(mut self, target: Target) -> Vec<String> {
        let (mut texts, mut fields) = (Vec::new(), String::new());
        for (op, counter) in DOUBLE_WAITS {
            if let (Some(high), Some(low)) = (self.get(counter), self.get(Counter::Ds)) {
                texts.push(format!(
                    "{} {:#x}",
                    op.name(),
                    u16::from_be_bytes([high, low])
                ));
                (self.0[counter as usize], self.0[Counter::Ds as usize]) = (None, None);
            }
        }
        for (counter, count) in self.iter() {
            let name = counter.name();
            match counter.in_field(target, 0) {
                Some(_) => fields += &format!(" {name}({count})"),
                None if counter == Counter::Vs => {
                    texts.push(format!("s_waitcnt_{name} null, {count}"))
                }
                None => texts.push(format!("s_wait_{name} {count}")),
            }
        }
        texts.extend((!fields.is_empty()).then(|| format!("s_waitcnt{fields}")));
        texts
    }
}
