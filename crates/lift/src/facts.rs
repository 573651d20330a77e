//! What one block passes on to the next about the registers' values.
//!
//! Registers are always written in full, so a fact may be forgotten at any point.

use wavesmith_ir::{KnownBits, Pattern, Width};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Register {
    Scalar(u8),
    Vector(u16),
}

/// Every lane, active or not, holds the first lane's value plus the pattern.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Fact {
    pub first: KnownBits,
    pub pattern: Pattern,
}

impl Fact {
    pub fn uniform(first: KnownBits) -> Self {
        let pattern = Pattern::ZERO;
        Self { first, pattern }
    }

    /// What holds of both registers.
    pub fn shared_with(self, other: Self) -> Option<Self> {
        let first = self.first.shared_with(other.first);
        (self.pattern == other.pattern).then_some(Self { first, ..self })
    }

    /// What is likely to last in a loop that writes the register. An address keeps its pattern,
    /// but a uniform value is most often the start of a sum.
    pub(crate) fn moving(self) -> Option<Self> {
        let first = KnownBits::nothing(Width::B32);
        (self.pattern != Pattern::ZERO).then_some(Self { first, ..self })
    }
}

/// In the order of their registers.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Facts(Vec<(Register, Fact)>);

impl Facts {
    fn place(&self, register: Register) -> Result<usize, usize> {
        self.0.binary_search_by_key(&register, |&(own, _)| own)
    }

    pub(crate) fn get(&self, register: Register) -> Option<Fact> {
        self.place(register).ok().map(|place| self.0[place].1)
    }

    pub fn set(&mut self, register: Register, fact: Option<Fact>) {
        match (self.place(register), fact) {
            (Ok(place), Some(fact)) => self.0[place].1 = fact,
            (Ok(place), None) => _ = self.0.remove(place),
            (Err(place), Some(fact)) => self.0.insert(place, (register, fact)),
            (Err(_), None) => {}
        }
    }

    pub(crate) fn filter_map(&self, keep: impl Fn(Register, Fact) -> Option<Fact>) -> Self {
        let kept = |&(register, fact)| Some((register, keep(register, fact)?));
        Self(self.0.iter().filter_map(kept).collect())
    }

    pub fn shared_with(&self, other: &Self) -> Self {
        self.filter_map(|register, fact| fact.shared_with(other.get(register)?))
    }

    pub fn implies(&self, other: &Self) -> bool {
        self.shared_with(other) == *other
    }

    /// How many VGPRs it knows something of.
    pub fn vectors(&self) -> usize {
        self.0.len()
            - self
                .place(Register::Vector(0))
                .unwrap_or_else(|place| place)
    }
}
