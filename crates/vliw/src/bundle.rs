//! Bundles, and the rules of their slots.

use crate::{Alu, AluOp, Operand, Unit, ports};
use smallvec::SmallVec;
use wavesmith_isa::{Features, Target};

pub const SLOT_NAMES: [char; 5] = ['x', 'y', 'z', 'w', 't'];
/// The transcendental slot.
pub const TRANS: u8 = 4;
const MAX_LITERALS: usize = 4;

/// What an illegal bundle breaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Rule {
    #[error("slot rule: {1} has no `{name}`", name = .0.name())]
    Absent(AluOp, &'static str),
    #[error("slot rule: `{}` needs slot {}, and another instruction of the bundle has it", .0.name(), slot_name(*.1))]
    SlotTaken(AluOp, u8),
    #[error("slot rule: `{}` needs slot {} or t, and other instructions of the bundle have both", .0.name(), slot_name(*.1))]
    BothSlotsTaken(AluOp, u8),
    #[error("slot rule: `{}` must fill the slots {} of its bundle", .0.name(), .1)]
    Incomplete(AluOp, &'static str),
    #[error("slot rule: a bundle can have only one {0}")]
    OnlyOne(&'static str),
    #[error("write rule: two instructions of the bundle write r{}.{}", .0, slot_name(*.1))]
    WrittenTwice(u8, u8),
    #[error("address rule: a bundle cannot both set the address register and use it")]
    AddressRegister,
    #[error("literal rule: a bundle has room for {MAX_LITERALS} literals, and this one needs {0}")]
    Literals(usize),
    #[error("read-port rule: a bundle can read 3 registers in each channel, and this one reads {} in {}", .1, slot_name(*.0))]
    ChannelPorts(u8, u32),
    #[error(
        "read-port rule: no bank swizzles fit the bundle's reads into 3 cycles, with one register for each channel in a cycle"
    )]
    NoSwizzles,
    #[error(
        "read-port rule: the given bank swizzles do not fit the bundle's reads into 3 cycles; without them the assembler finds some that do"
    )]
    GivenSwizzles,
    #[error(
        "constant-port rule: a bundle can read 2 halves (xy or zw) of constants, and this one reads {0}"
    )]
    ConstantPorts(usize),
    #[error("constant-port rule: slot t can read only 2 constants or numbers")]
    TransConstants,
    #[error("forwarding rule: the bundle before this one in its clause has nothing in slot {}", slot_name(*.0))]
    NothingToForward(u8),
    #[error("queue rule: the LDS output queue is empty here")]
    EmptyQueue,
    #[error("queue rule: the clause ends with a result in an LDS output queue")]
    QueueLeft,
    #[error(
        "clause rule: a clause holds 128 slots and locks 2 runs of 32 constants, and this one cannot be split, \
         since `pv`, `ps`, a queue, the predicate or the address register is in use throughout"
    )]
    ClauseFull,
    #[error("clause rule: a clause cannot be empty")]
    EmptyClause,
}

fn slot_name(slot: u8) -> char {
    SLOT_NAMES[usize::from(slot)]
}

/// Instructions that run together: all read their sources before any writes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Bundle(pub SmallVec<[(u8, Alu); 5]>);

impl Bundle {
    /// Puts instructions into slots, in order, and chooses their bank swizzles.
    pub(crate) fn form(target: Target, instructions: &[Alu]) -> Result<Self, Rule> {
        if instructions.iter().any(|alu| alu.is_unchecked) {
            return Self::as_written(target, instructions);
        }
        let mut all = spread(target, instructions);
        all.sort_by_key(|alu| alu.op.unit(target) == Unit::Any);
        let mut bundle = Self::as_written(target, &all)?;
        bundle.0.sort_by_key(|(slot, _)| *slot);
        bundle.check(target)?;
        ports::choose_swizzles(&mut bundle.0)?;
        Ok(bundle)
    }

    /// Gives each instruction the slot that the hardware would.
    pub(crate) fn as_written(target: Target, instructions: &[Alu]) -> Result<Self, Rule> {
        let mut bundle = Self::default();
        for alu in instructions {
            let (op, unit) = (alu.op, alu.op.unit(target));
            let slot = match unit {
                Unit::Absent => return Err(Rule::Absent(op, target.processor.name)),
                Unit::Trans => TRANS,
                Unit::Any if bundle.slot(alu.channel).is_some() => TRANS,
                _ => alu.channel,
            };
            match bundle.slot(slot) {
                None => bundle.0.push((slot, *alu)),
                Some(_) if unit == Unit::Any => return Err(Rule::BothSlotsTaken(op, alu.channel)),
                Some(_) => return Err(Rule::SlotTaken(op, slot)),
            }
        }
        match bundle.literals().len() {
            0..=MAX_LITERALS => Ok(bundle),
            count => Err(Rule::Literals(count)),
        }
    }

    pub fn slot(&self, slot: u8) -> Option<&Alu> {
        let (_, alu) = self.0.iter().find(|(own, _)| *own == slot)?;
        Some(alu)
    }

    pub fn instructions(&self) -> impl Iterator<Item = &Alu> + Clone {
        self.0.iter().map(|(_, alu)| alu)
    }

    pub(crate) fn operands(&self) -> impl Iterator<Item = Operand> {
        let sources = self.instructions().flat_map(Alu::sources);
        sources.map(|source| source.operand)
    }

    /// In the order of their first use.
    pub(crate) fn literals(&self) -> SmallVec<[Operand; 4]> {
        let mut literals = SmallVec::new();
        for operand in self.operands().filter(|operand| operand.is_literal()) {
            if !literals.contains(&operand) {
                literals.push(operand);
            }
        }
        literals
    }

    /// The 64-bit words that it takes with its literals.
    pub(crate) fn words(&self) -> usize {
        self.0.len() + self.literals().len().div_ceil(2)
    }

    pub(crate) fn is_unchecked(&self) -> bool {
        self.instructions().any(|alu| alu.is_unchecked)
    }

    /// Whether it pops each of the LDS output queues. However many sources say so, it pops once.
    pub fn pops(&self) -> [bool; 2] {
        [0, 1].map(|queue| self.operands().any(|it| it.queue() == Some((queue, true))))
    }

    /// How many results wait in the LDS output queues after it. `None` if it reads an empty one.
    pub fn queued_after(&self, mut queued: [u8; 2]) -> Option<[u8; 2]> {
        let mut reads = self.operands().filter_map(Operand::queue);
        if reads.any(|(queue, _)| queued[queue] == 0) {
            return None;
        }
        for (queue, pops) in self.pops().into_iter().enumerate() {
            let added = self.instructions().map(|it| it.op.queued_results()[queue]);
            queued[queue] = (queued[queue] - u8::from(pops)).saturating_add(added.sum());
        }
        Some(queued)
    }

    fn check(&self, target: Target) -> Result<(), Rule> {
        let count = |is: fn(AluOp) -> bool| self.instructions().filter(|alu| is(alu.op)).count();
        if count(AluOp::is_test) > 1 {
            return Err(Rule::OnlyOne("`pred_set` or `kill` instruction"));
        }
        if count(AluOp::is_lds) > 1 {
            return Err(Rule::OnlyOne("LDS instruction"));
        }
        match count(|op| op == AluOp::mova_int) {
            2.. => return Err(Rule::OnlyOne("`mova_int`")),
            1 if self.instructions().any(Alu::uses_address_register) => {
                return Err(Rule::AddressRegister);
            }
            _ => {}
        }
        for (index, alu) in self.instructions().enumerate() {
            let fills =
                |count| (0..count).all(|at| self.slot(at).is_some_and(|it| it.op == alu.op));
            match alu.op.unit(target) {
                Unit::Three if !fills(3) => return Err(Rule::Incomplete(alu.op, "x, y and z")),
                Unit::Four if !fills(4) => return Err(Rule::Incomplete(alu.op, "x, y, z and w")),
                _ => {}
            }
            let place = |alu: &Alu| (alu.writes, alu.register, alu.channel, alu.is_relative);
            let mut earlier = self.instructions().take(index);
            if alu.writes && earlier.any(|other| place(other) == place(alu)) {
                return Err(Rule::WrittenTwice(alu.register, alu.channel));
            }
        }
        Ok(())
    }
}

/// Cayman runs the transcendental slot's work in three or four vector slots. An instruction that is
/// written once gets copies there, which write nothing.
fn spread(target: Target, instructions: &[Alu]) -> SmallVec<[Alu; 5]> {
    let mut all = SmallVec::from(instructions);
    for alu in instructions.iter().filter(|_| target.has(Features::VLIW4)) {
        let slots = match alu.op.unit(target) {
            Unit::Three => 3,
            Unit::Four if !alu.op.is_reduction() => 4,
            _ => continue,
        };
        if instructions.iter().filter(|it| it.op == alu.op).count() == 1 {
            let others = (0..slots).filter(|&channel| channel != alu.channel);
            all.extend(others.map(|channel| Alu {
                channel,
                writes: false,
                ..*alu
            }));
        }
    }
    all
}
