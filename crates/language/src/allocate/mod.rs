//! Gives each dword of each variable one register for all its life. Nothing is spilled or copied.
//!
//! Dwords that some operand names together form a group, which needs consecutive registers; the other
//! elements of an array go wherever they fit. Each [slot](LiveRange) has a mask of the registers that
//! are taken there, and a group goes to the lowest place that is free in all its dwords' slots. The
//! order of the groups decides how well they pack, so a few orders are tried. If none meets the budget,
//! the groups that did not fit move up in the order, and it is tried again.

mod banks;
mod report;

use crate::check::Finding;
use crate::forms::Abilities;
use crate::program::{Origin, Program};
use banks::Banks;
use smallvec::SmallVec;
use std::cmp::Reverse;
use std::ops::Range;
use wavesmith_flow::{File, LiveRange, Place, Register, RegisterSet, Registers};
use wavesmith_isa::{Features, Op};

/// The SGPRs that code can name on every target.
pub const MOST_SGPRS: u32 = wavesmith_isa::Processor::FEWEST_NAMED_SGPRS;
/// How often a packing that misses the budget is tried again, in a program of few slots.
const RETRIES: usize = 200;
/// The slots that all retries may take together.
const RETRY_SLOTS: usize = 20_000_000;

/// A bit for each register of a file.
#[derive(Clone, Copy, Default)]
struct Taken([u64; 4]);

impl Taken {
    const COUNT: u32 = 256;
    const EVERY_EIGHTH: Self = Self([0x8080_8080_8080_8080; 4]);

    fn has(&self, register: u32) -> bool {
        self.0[register as usize / 64] >> (register % 64) & 1 != 0
    }

    fn take(&mut self, register: u32) {
        self.0[register as usize / 64] |= 1 << (register % 64);
    }

    fn or(self, other: &Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] | other.0[word]))
    }
}

struct Group {
    dwords: Range<usize>,
    /// Its first register must leave `remainder` when divided by `alignment`.
    alignment: u32,
    remainder: u32,
    pin: Option<u32>,
    /// The first slot of its dwords, and how many they have in all.
    start: u32,
    length: u32,
}

/// Groups with more of it are placed first.
type Priority = fn(&Group) -> (usize, u32);

/// The registers of one file.
#[derive(Default)]
pub struct Allocation {
    /// For each virtual register; `None` if no instruction uses it.
    pub places: Vec<Option<u32>>,
    /// One more than the highest register in use.
    pub count: u32,
}

/// The registers of a whole program.
#[derive(Default)]
pub struct Placement {
    pub files: [Allocation; 3],
    pub ranges: Vec<LiveRange>,
}

impl Placement {
    pub fn find(&self, register: Register) -> Option<Register> {
        let Some(index) = register.number().checked_sub(Register::FIRST_VIRTUAL) else {
            return Some(register);
        };
        let place = self.files[register.file() as usize].places[index as usize];
        place.map(|number| Register::new(register.file(), number))
    }

    pub fn place(&self, register: Register) -> Register {
        self.find(register).unwrap_or(register)
    }
}

pub struct Budget {
    pub registers: u32,
    /// Where it comes from, for a message.
    pub reason: String,
}

struct Problem<'a> {
    program: &'a Program,
    file: File,
    /// For each virtual register.
    lives: Vec<Vec<Range<u32>>>,
    groups: Vec<Group>,
    /// The registers that the source names by number.
    named: Taken,
    /// The counts of 64-bit shifts. Some chips misread a count that is in the last VGPR of an allocated block.
    shift_counts: RegisterSet,
    banks: Banks,
    slots: usize,
}

pub fn alignment(abilities: &Abilities, operand: Registers) -> u32 {
    match operand.file() {
        File::Scalar => operand.count.next_power_of_two().min(4),
        _ => abilities.vector_alignment.min(operand.count),
    }
}

fn shift_counts(program: &Program) -> RegisterSet {
    let mut counts = RegisterSet::default();
    for item in program
        .items
        .iter()
        .filter(|_| program.target.has(Features::WIDE_SHIFT_BUG))
    {
        if let Some(Op::v_lshlrev_b64 | Op::v_lshrrev_b64 | Op::v_ashrrev_i64) = item.step.op
            && let Some(count) = item.step.operand(Place::Src(0))
            && count.file() == File::Vector
        {
            counts.insert(count);
        }
    }
    counts
}

fn index_of(register: Register) -> usize {
    (register.number() - Register::FIRST_VIRTUAL) as usize
}

/// `taken` has the registers that the code around the program names.
pub fn allocate(
    program: &Program,
    ranges: &[LiveRange],
    file: File,
    budget: &Budget,
    taken: &RegisterSet,
) -> Result<Allocation, Box<Finding>> {
    let mut problem = Problem {
        program,
        file,
        lives: vec![Vec::new(); program.virtual_count(file)],
        groups: Vec::new(),
        named: Taken::default(),
        shift_counts: shift_counts(program),
        banks: Banks::of(program, file),
        slots: 2 * program.items.len(),
    };
    let is_unshared = program
        .header
        .as_ref()
        .is_some_and(|header| header.is_unshared);
    for range in ranges
        .iter()
        .filter(|range| range.register.file() == file && range.register.is_virtual())
    {
        let life = &mut problem.lives[index_of(range.register)];
        let is_declared = |variable: &crate::program::Variable| variable.origin == Origin::Declared;
        match is_unshared && program.owner(range.register).is_some_and(is_declared) {
            true => *life = Vec::from_iter(std::iter::once(0..problem.slots as u32)),
            false => life.push(range.slots.clone()),
        }
    }
    problem.form_groups()?;
    let named_count = problem.reserve_named(budget)?;
    let numbers = (0..budget.registers).filter(|&it| taken.contains(Register::new(file, it)));
    numbers.for_each(|number| problem.named.take(number));
    let (slot, pressure) = problem.highest_pressure();
    if pressure > budget.registers {
        return Err(problem.over_budget(slot, pressure, None, budget));
    }
    let mut best = problem.pack(pressure, budget)?;
    if best.count > budget.registers {
        return Err(problem.over_budget(slot, pressure, Some(best.count), budget));
    }
    if let Some(finding) = problem.banks.broken(program, &best.places) {
        return Err(finding.into());
    }
    best.count = best.count.max(named_count);
    Ok(best)
}

impl Problem<'_> {
    fn register(&self, dword: usize) -> Register {
        Register::new(self.file, Register::FIRST_VIRTUAL + dword as u32)
    }

    fn plural(&self) -> &'static str {
        ["SGPRs", "VGPRs", "accumulation registers"][self.file as usize]
    }

    /// Each access to this file, with the index of its item.
    fn accesses(&self) -> impl Iterator<Item = (usize, &wavesmith_flow::Access)> {
        let items = self
            .program
            .items
            .iter()
            .enumerate()
            .filter(|(_, item)| item.instruction().is_some());
        let all = items
            .flat_map(|(index, item)| item.step.accesses.iter().map(move |access| (index, access)));
        all.filter(|(_, access)| {
            access.registers.file() == self.file && access.registers.first.is_general()
        })
    }

    fn at_item(&self, index: usize, message: String) -> Box<Finding> {
        Finding::new(self.program.items[index].location, message).into()
    }

    fn form_groups(&mut self) -> Result<(), Box<Finding>> {
        let count = self.lives.len();
        let (mut joins_next, mut is_used) = (vec![false; count], vec![false; count]);
        for (_, access) in self
            .accesses()
            .filter(|(_, access)| access.registers.first.is_virtual())
        {
            let (first, count) = (
                index_of(access.registers.first),
                access.registers.count as usize,
            );
            joins_next[first..first + count - 1].fill(true);
            is_used[first..first + count].fill(true);
        }
        let (mut group_of, mut groups, mut start) = (vec![0; count], Vec::new(), 0);
        for last in (0..count).filter(|&dword| !joins_next[dword]) {
            let dwords = std::mem::replace(&mut start, last + 1)..last + 1;
            if !is_used[last] {
                continue;
            }
            group_of[dwords.clone()].fill(groups.len());
            let (first, lives) = (
                self.register(dwords.start),
                self.lives[dwords.clone()].iter().flatten(),
            );
            let owner = self.program.owner(first);
            groups.push(Group {
                alignment: 1,
                remainder: 0,
                pin: owner.and_then(|owner| {
                    Some(owner.pin? + first.number() - owner.held.first().number())
                }),
                start: lives.clone().map(|life| life.start).min().unwrap_or(0),
                length: lives.map(|life| life.end - life.start).sum(),
                dwords,
            });
        }
        for (index, item) in self.program.items.iter().enumerate() {
            let operands = item
                .instruction()
                .into_iter()
                .flat_map(|line| line.variables());
            for operand in operands.filter(|operand| operand.file() == self.file) {
                let (dword, alignment) = (
                    index_of(operand.first),
                    alignment(&self.program.abilities, operand),
                );
                let group = &mut groups[group_of[dword]];
                let remainder = ((dword - group.dwords.start) as u32).wrapping_neg() % alignment;
                let common = alignment.min(group.alignment);
                let name = || self.program.name_of(operand);
                if group.pin.is_some_and(|pin| pin % alignment != remainder) {
                    return Err(self.at_item(index, format!("`{}` must start at a multiple of {alignment} here, and is pinned elsewhere", name())));
                }
                if remainder % common != group.remainder % common {
                    return Err(self.at_item(index, format!("`{}` must start at a multiple of {alignment} here, which an overlapping operand rules out", name())));
                }
                if alignment > group.alignment {
                    (group.alignment, group.remainder) = (alignment, remainder);
                }
            }
        }
        self.groups = groups;
        Ok(())
    }

    /// The variable that is pinned to `register` and live in `slot`.
    fn pinned_at(&self, pinned: &[&Group], register: u32, slot: u32) -> Option<Registers> {
        pinned.iter().find_map(|group| {
            let dword = group
                .dwords
                .clone()
                .nth(register.checked_sub(group.pin?)? as usize)?;
            let life = &self.lives[dword];
            let found = life.get(life.partition_point(|range| range.end <= slot))?;
            found.contains(&slot).then(|| self.register(dword).span(1))
        })
    }

    /// Returns one more than the highest.
    fn reserve_named(&mut self, budget: &Budget) -> Result<u32, Box<Finding>> {
        let pinned: Vec<_> = self
            .groups
            .iter()
            .filter(|group| group.pin.is_some())
            .collect();
        let (mut named, mut count) = (Taken::default(), 0);
        for (index, access) in self.accesses() {
            let is_own = |register: &Register| register.number() < Taken::COUNT;
            for register in access.registers.iter().filter(is_own) {
                let number = register.number();
                if number >= budget.registers && self.program.header.is_none() {
                    continue;
                }
                if number >= budget.registers {
                    let (most, plural, reason) = (budget.registers, self.plural(), &budget.reason);
                    return Err(self.at_item(
                        index,
                        format!("{register:?} is past the {most} {plural} {reason}"),
                    ));
                }
                if access.mode.writes()
                    && let Some(victim) = self.pinned_at(&pinned, number, 2 * index as u32 + 1)
                {
                    let name = self.program.name_of(victim);
                    return Err(self.at_item(
                        index,
                        format!(
                            "this overwrites `{name}`, which is in {register:?} and still needed"
                        ),
                    ));
                }
                named.take(number);
                count = count.max(number + 1);
            }
        }
        self.named = named;
        Ok(count)
    }

    fn named_count(&self) -> u32 {
        self.named.0.iter().map(|word| word.count_ones()).sum()
    }

    /// The dwords that need a register which the source does not name.
    fn competitors(&self) -> impl Iterator<Item = usize> {
        self.groups.iter().flat_map(|group| {
            let is_named = |offset: u32| {
                group
                    .pin
                    .is_some_and(|pin| pin + offset < Taken::COUNT && self.named.has(pin + offset))
            };
            (0..)
                .zip(group.dwords.clone())
                .filter(move |&(offset, _)| !is_named(offset))
                .map(|(_, dword)| dword)
        })
    }

    /// The first slot that needs the most registers, and how many.
    fn highest_pressure(&self) -> (u32, u32) {
        let mut changes = vec![0i32; self.slots + 1];
        for life in self.competitors().flat_map(|dword| &self.lives[dword]) {
            changes[life.start as usize] += 1;
            changes[life.end as usize] -= 1;
        }
        let (mut live, mut highest) = (0, (0, 0));
        for (slot, change) in (0..).zip(changes) {
            live += change;
            if live > highest.1 {
                highest = (slot, live);
            }
        }
        (highest.0, highest.1 as u32 + self.named_count())
    }

    fn pack(&self, pressure: u32, budget: &Budget) -> Result<Allocation, Box<Finding>> {
        let mut order: Vec<_> = self.groups.iter().collect();
        let keys: [Priority; 3] = [
            |group| (group.dwords.len(), !group.start),
            |group| (0, group.length / group.dwords.len() as u32),
            |group| (0, !group.start),
        ];
        let mut best = (
            Allocation {
                count: u32::MAX,
                ..Default::default()
            },
            Vec::new(),
        );
        for key in keys {
            order.sort_by_key(|group| (group.pin.is_none(), Reverse(key(group))));
            let allocation = self.place_all(&order, budget)?;
            if self.is_better(&allocation, &best.0) {
                best = (allocation, order.clone());
            }
            if best.0.count <= pressure && self.banks.broken(self.program, &best.0.places).is_none()
            {
                break;
            }
        }
        let (mut best, mut order) = best;
        let mut places = best.places.clone();
        for _ in 0..RETRIES.min(RETRY_SLOTS / self.slots.max(1)) {
            if best.count <= budget.registers {
                break;
            }
            let fits = |group: &Group| {
                places[group.dwords.end - 1].is_some_and(|place| place < budget.registers)
            };
            let ranks = order
                .iter()
                .enumerate()
                .map(|(rank, &group)| (if fits(group) { rank } else { rank / 2 }, group));
            let mut ranked: Vec<_> = ranks.collect();
            ranked.sort_by_key(|&(rank, group)| (group.pin.is_none(), rank, fits(group)));
            order = ranked.into_iter().map(|(_, group)| group).collect();
            let allocation = self.place_all(&order, budget)?;
            places.clone_from(&allocation.places);
            if self.is_better(&allocation, &best) {
                best = allocation;
            }
        }
        Ok(best)
    }

    fn is_better(&self, new: &Allocation, old: &Allocation) -> bool {
        let cost = |it: &Allocation| {
            (
                self.banks.broken(self.program, &it.places).is_some(),
                it.count,
            )
        };
        old.count == u32::MAX || cost(new) < cost(old)
    }

    /// Pinned groups must come first. A group that fits nowhere is counted past the file's end.
    fn place_all(&self, order: &[&Group], budget: &Budget) -> Result<Allocation, Box<Finding>> {
        let mut slots = vec![Taken::default(); self.slots];
        let mut allocation = Allocation {
            places: vec![None; self.lives.len()],
            count: 0,
        };
        let (mut blocked, mut parities) = (Vec::new(), self.banks.first_parities());
        for (rank, group) in order.iter().enumerate() {
            let (lives, size) = (&self.lives[group.dwords.clone()], group.dwords.len() as u32);
            let slots_of = |life: &Range<u32>| life.start as usize..life.end as usize;
            let reserved = if group.pin.is_some() {
                Taken::default()
            } else {
                self.named
            };
            blocked.clear();
            blocked.extend(lives.iter().map(|life| {
                life.iter().fold(reserved, |all, life| {
                    slots[slots_of(life)].iter().fold(all, Taken::or)
                })
            }));
            for (dword, blocked) in group.dwords.clone().zip(&mut blocked) {
                if group.pin.is_none() && self.shift_counts.contains(self.register(dword)) {
                    *blocked = blocked.or(&Taken::EVERY_EIGHTH);
                }
            }
            let ruled_out = |dword| {
                self.banks
                    .ruled_out(self.register(dword), &allocation.places, &parities)
            };
            let ruled_out: SmallVec<[_; 4]> = group.dwords.clone().map(ruled_out).collect();
            let suits_banks = |&first: &u32| {
                (first..)
                    .zip(&ruled_out)
                    .all(|(register, out)| !out.has(register))
            };
            let fits = |&first: &u32| {
                (first..)
                    .zip(&blocked)
                    .all(|(register, blocked)| !blocked.has(register))
            };
            let first = match group.pin {
                Some(pin) if pin + size <= budget.registers && fits(&pin) => pin,
                Some(pin) => return Err(self.bad_pin(group, pin, &order[..rank], budget)),
                None => {
                    let starts = (group.remainder..(Taken::COUNT + 1).saturating_sub(size))
                        .step_by(group.alignment as usize);
                    // A place that breaks a rule of the banks is reported in the end, at its instruction.
                    let mut free = starts.filter(fits);
                    let Some(first) = free.clone().find(suits_banks).or_else(|| free.next()) else {
                        allocation.count = allocation.count.max(Taken::COUNT + 1);
                        continue;
                    };
                    first
                }
            };
            for ((register, life), place) in (first..)
                .zip(lives)
                .zip(&mut allocation.places[group.dwords.clone()])
            {
                life.iter().for_each(|life| {
                    slots[slots_of(life)]
                        .iter_mut()
                        .for_each(|slot| slot.take(register))
                });
                *place = Some(register);
            }
            for (dword, register) in group.dwords.clone().zip(first..) {
                self.banks
                    .decide(self.register(dword), register, &mut parities);
            }
            allocation.count = allocation.count.max(first + size);
        }
        Ok(allocation)
    }
}
