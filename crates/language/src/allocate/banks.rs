//! The rules that dual instructions put on their variables: certain pairs of VGPRs must differ modulo 2 or 4.

use super::{Taken, index_of};
use crate::check::Finding;
use crate::program::Program;
use rustc_hash::FxHashMap;
use std::collections::hash_map::Entry;
use wavesmith_flow::{File, Register};

struct Rule {
    registers: [Register; 2],
    modulus: u32,
    item: usize,
}

#[derive(Default)]
pub struct Banks {
    rules: Vec<Rule>,
    /// For each register, the others that it must differ from, each with the modulus.
    rivals: FxHashMap<Register, Vec<(Register, u32)>>,
    /// The rules modulo 2 make chains, in which one register's parity decides that of all. This gives each register
    /// the first of its chain, and 1 if their parities differ.
    chains: FxHashMap<Register, (Register, u32)>,
}

/// The parity of each chain's first register, once that is decided.
pub type Parities = FxHashMap<Register, u32>;

fn place(register: Register, places: &[Option<u32>]) -> Option<u32> {
    match register.is_virtual() {
        true => places[index_of(register)],
        false => Some(register.number()),
    }
}

impl Banks {
    pub fn of(program: &Program, file: File) -> Self {
        let mut banks = Self::default();
        for (item, line) in program
            .items
            .iter()
            .enumerate()
            .filter(|_| file == File::Vector)
        {
            for (registers, modulus) in line
                .instruction()
                .into_iter()
                .flat_map(|it| it.dual_rules(program.target))
            {
                banks.rules.push(Rule {
                    registers,
                    modulus,
                    item,
                });
                for [own, other] in [registers, [registers[1], registers[0]]] {
                    banks.rivals.entry(own).or_default().push((other, modulus));
                }
            }
        }
        for first in banks.rules.iter().map(|rule| rule.registers[0]) {
            let mut waiting = vec![(first, 0)];
            while let Some((register, parity)) = waiting.pop() {
                if let Entry::Vacant(entry) = banks.chains.entry(register) {
                    entry.insert((first, parity));
                    let rivals = banks.rivals[&register].iter().filter(|rival| rival.1 == 2);
                    waiting.extend(rivals.map(|rival| (rival.0, 1 - parity)));
                }
            }
        }
        banks
    }

    /// Those that the registers which the source names by number decide.
    pub fn first_parities(&self) -> Parities {
        let mut parities = Parities::default();
        for &register in self
            .rules
            .iter()
            .flat_map(|rule| &rule.registers)
            .filter(|it| !it.is_virtual())
        {
            self.decide(register, register.number(), &mut parities);
        }
        parities
    }

    pub fn decide(&self, register: Register, place: u32, parities: &mut Parities) {
        if let Some(&(first, differs)) = self.chains.get(&register) {
            parities.entry(first).or_insert((place + differs) % 2);
        }
    }

    /// The places that a virtual register cannot have, given those of the others so far.
    pub fn ruled_out(
        &self,
        register: Register,
        places: &[Option<u32>],
        parities: &Parities,
    ) -> Taken {
        let (Some(rivals), Some((first, differs))) =
            (self.rivals.get(&register), self.chains.get(&register))
        else {
            return Taken::default();
        };
        let placed = rivals
            .iter()
            .filter_map(|&(other, modulus)| Some((place(other, places)?, modulus)));
        let wrong_parity = parities.get(first).map(|parity| (parity + differs + 1, 2));
        let like =
            |(number, modulus): (u32, u32)| (u64::MAX / ((1 << modulus) - 1)) << (number % modulus);
        Taken(
            [placed
                .chain(wrong_parity)
                .map(like)
                .fold(0, |all, bits| all | bits); 4],
        )
    }

    /// The first rule that an allocation breaks.
    pub fn broken(&self, program: &Program, places: &[Option<u32>]) -> Option<Finding> {
        let rule = self.rules.iter().find(|rule| {
            let [a, b] = rule
                .registers
                .map(|it| place(it, places).map(|number| number % rule.modulus));
            a.is_some() && a == b
        })?;
        let [a, b] = rule
            .registers
            .map(|register| program.name_of(register.span(1)));
        let message = format!(
            "here `{a}` and `{b}` need registers that differ modulo {}, and no such were found",
            rule.modulus
        );
        let help = Some(
            "pair other operations, swap the sources of one, or choose the registers with `@`"
                .into(),
        );
        Some(Finding {
            help,
            ..Finding::new(program.items[rule.item].location, message)
        })
    }
}
