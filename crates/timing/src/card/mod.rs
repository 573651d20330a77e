//! Cards as data, and which one a name means.

mod designs;
mod rows;

pub use designs::Design;
pub(crate) use designs::WideReads;
pub use rows::CARDS;

use wavesmith_isa::{Features, Processor, Target};

/// What the model knows of one card.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Card {
    pub name: &'static str,
    /// As in `gfx942`.
    pub processor: &'static str,
    /// On RDNA these are work-group processors, of two compute units each.
    pub units: u32,
    pub megahertz: u32,
    /// The parts that each have an L2 cache and a dispatcher of their own.
    pub dies: u32,
    /// Of each die.
    pub l2_kib: u32,
    /// The Infinity Cache, or zero.
    pub l3_mib: u32,
    /// Of its memory, at the peak.
    pub gigabytes_per_second: u32,
    pub design: Design,
    /// How it came to be chosen.
    pub choice: Choice,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Choice {
    Named,
    /// It is the first row of its processor.
    Usual,
    /// The processor has no row, so it has that of a relative, with its own number of units.
    Borrowed,
}

impl Card {
    /// The card that the text of a target names, such as `mi300a` or `polaris:xnack-`. If it names
    /// none that has a row, it is the target's [usual](Self::usual) one.
    pub fn named(text: &str, target: Target) -> Self {
        let name = text.split(':').next().unwrap_or_default();
        let is_meant = |card: &&'static Self| {
            let chip = rows::CHIPS.iter().find(|(_, own)| *own == card.name);
            let only_this_card = Processor {
                name: card.name,
                chips: &[],
                cards: std::slice::from_ref(&card.name),
                ..*target.processor
            };
            chip.is_some_and(|(chip, _)| name.to_ascii_lowercase().starts_with(chip))
                || only_this_card.is_named(name)
        };
        (CARDS.iter().find(is_meant).copied()).unwrap_or_else(|| Self::usual(target))
    }

    pub fn usual(target: Target) -> Self {
        let own = target.processor;
        if let Some(&card) = CARDS.iter().find(|card| card.processor == own.name) {
            let choice = Choice::Usual;
            return Self { choice, ..card };
        }
        let distance = |card: &&Self| {
            let other = card.target().processor;
            let differences = (own.features ^ other.features).difference(Features::APU);
            (
                own.version[0].abs_diff(other.version[0]),
                own.features.contains(Features::APU) != other.features.contains(Features::APU),
                differences.bits().count_ones(),
            )
        };
        let relative = *CARDS.iter().min_by_key(distance).expect("there are cards");
        Self {
            processor: own.name,
            units: own.compute_units,
            choice: Choice::Borrowed,
            ..relative
        }
    }

    pub fn target(&self) -> Target {
        self.processor.parse().expect("a row names a processor")
    }

    /// Its name, and why it was chosen if it was not asked for.
    pub fn description(&self) -> String {
        let Self {
            name, processor, ..
        } = self;
        match self.choice {
            Choice::Named => (*name).into(),
            Choice::Usual => format!("{name}, the usual card of {processor}"),
            Choice::Borrowed => format!(
                "{name} with the {} units of {processor}, which has no row of its own",
                self.units
            ),
        }
    }

    /// Whether the model of this card was held against measurements, and with what error.
    pub fn evidence(&self) -> &'static str {
        let row = rows::EVIDENCE.iter().find(|row| row.0.contains(&self.name));
        (row.filter(|_| self.choice != Choice::Borrowed))
            .map_or("not held against measurements", |row| row.1)
    }

    pub(crate) fn cycles(&self, nanoseconds: u32) -> u64 {
        u64::from(nanoseconds * self.megahertz / 1000)
    }

    /// Of the whole chip.
    pub(crate) fn bytes_per_cycle(&self, gigabytes_per_second: f64) -> f64 {
        1000.0 * gigabytes_per_second / f64::from(self.megahertz)
    }

    /// What streaming reaches, in GB/s.
    pub(crate) fn memory_bandwidth(&self) -> f64 {
        f64::from(self.gigabytes_per_second) * self.design.memory_efficiency
    }

    pub(crate) fn l3_bandwidth(&self) -> f64 {
        f64::from(self.gigabytes_per_second) * self.design.l3_speed
    }
}
