//! A processor together with its `xnack` and `sramecc` settings.

use crate::{Features, Generation, PROCESSORS, Processor, VLIW_PROCESSORS};
use std::{fmt, str::FromStr};

/// Whether code needs a switchable processor feature on, off, or runs either way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Setting {
    #[default]
    Any,
    Off,
    On,
}

/// What code is built for: `gfx803`, `gfx906:sramecc+:xnack-`, or the name of a chip or a card.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    pub processor: &'static Processor,
    pub sramecc: Setting,
    pub xnack: Setting,
    /// 32 or 64. Where a processor has both, each kernel chooses, so no target's name says it.
    pub wave_lanes: u32,
    /// Whether the text can name a 16-bit operand as `v0.l` or `v0.h`. It changes no machine code.
    pub true16: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TargetError {
    #[error("unknown target `{0}`; the known ones are {known}, and the names of their chips and cards", known = known_processors())]
    UnknownProcessor(String),
    #[error("{processor} has no setting `{setting}`{}", owners.iter().map(|owners| format!("; it exists on {owners}")).collect::<String>())]
    UnknownSetting {
        processor: &'static str,
        setting: String,
        owners: Option<String>,
    },
}

fn all_processors() -> impl Iterator<Item = &'static Processor> {
    PROCESSORS.iter().chain(VLIW_PROCESSORS)
}

fn known_processors() -> String {
    let names: Vec<_> = all_processors().map(|processor| processor.name).collect();
    names.join(", ")
}

/// The targets for which `has` holds: whole generations by name, and other processors one by one.
pub fn describe_targets(has: impl Fn(Target) -> bool) -> Option<String> {
    let mut names = Vec::new();
    for generation in PROCESSORS.chunk_by(|a, b| a.generation == b.generation) {
        let having = generation.iter().filter(|&it| has(Target::new(it)));
        match having.clone().count() == generation.len() {
            true => names.push(generation[0].generation.to_string()),
            false => names.extend(having.map(|processor| processor.name.to_owned())),
        }
    }
    (!names.is_empty()).then(|| crate::explain::list(&names, "and"))
}

impl fmt::Display for Generation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl Target {
    pub fn new(processor: &'static Processor) -> Self {
        Self {
            processor,
            sramecc: Setting::Any,
            xnack: Setting::Any,
            wave_lanes: processor.wave_lanes,
            // As in LLVM 22.
            true16: processor.generation == Generation::Gfx11,
        }
    }

    /// RDNA1 goes wrong on a branch of exactly 0x3f dwords.
    pub fn mishandles_branch(self, dwords: i64) -> bool {
        dwords == 0x3f && self.generation() == Generation::Gfx10 && !self.has(Features::RDNA2)
    }

    /// With the notation that can say all that the hardware can do.
    pub(crate) fn with_all_operands(self) -> Self {
        let true16 = self.has(Features::HALF_REGISTERS);
        Self { true16, ..self }
    }

    /// Applies a setting such as `xnack-` or `wave64`.
    pub fn set(&mut self, setting: &str) -> Result<(), TargetError> {
        match setting {
            "xnack+" if self.has(Features::XNACK) => self.xnack = Setting::On,
            "xnack-" if self.has(Features::XNACK) => self.xnack = Setting::Off,
            "sramecc+" if self.has(Features::SRAMECC) => self.sramecc = Setting::On,
            "sramecc-" if self.has(Features::SRAMECC) => self.sramecc = Setting::Off,
            "wave32" if self.has(Features::WAVE32) => self.wave_lanes = 32,
            "wave64" if !self.has(Features::VLIW) => self.wave_lanes = 64,
            "true16+" if self.has(Features::HALF_REGISTERS) => self.true16 = true,
            "true16-" => self.true16 = false,
            _ => {
                let needs = match setting.trim_end_matches(['+', '-']) {
                    "xnack" => Features::XNACK,
                    "sramecc" => Features::SRAMECC,
                    "wave32" => Features::WAVE32,
                    "true16" => Features::HALF_REGISTERS,
                    _ => Features::all(),
                };
                return Err(TargetError::UnknownSetting {
                    processor: self.processor.name,
                    setting: setting.to_owned(),
                    owners: describe_targets(|target| target.has(needs) && !self.has(needs)),
                });
            }
        }
        Ok(())
    }

    pub fn generation(self) -> Generation {
        self.processor.generation
    }

    #[inline]
    pub fn has(self, features: Features) -> bool {
        self.processor.features.contains(features)
    }

    /// Whether its registers have ECC. A chip that offers it has it on, unless the target says not.
    pub fn has_sram_ecc(self) -> bool {
        self.has(Features::SRAMECC) && self.sramecc != Setting::Off
    }

    /// Takes each of `xnack` and `sramecc` that it leaves open from `other`.
    pub fn with_settings_of(self, other: Self) -> Self {
        let decided = |own, other| if own == Setting::Any { other } else { own };
        Self {
            xnack: decided(self.xnack, other.xnack),
            sramecc: decided(self.sramecc, other.sramecc),
            ..self
        }
    }

    /// Whether code for it runs on `other`'s processor, and none of their settings contradict.
    pub fn is_compatible_with(self, other: Self) -> bool {
        let agree = |a, b| a == b || a == Setting::Any || b == Setting::Any;
        self.processor.covers(other.processor)
            && agree(self.xnack, other.xnack)
            && agree(self.sramecc, other.sramecc)
    }
}

impl FromStr for Target {
    type Err = TargetError;

    fn from_str(text: &str) -> Result<Self, TargetError> {
        let lower = text.to_ascii_lowercase();
        let mut parts = lower.split(':');
        let name = parts.next().unwrap_or_default();
        // Most names are a processor's own, and a large bundle has thousands to read.
        let exact = all_processors().find(|processor| processor.name == name);
        let mut target = (exact
            .or_else(|| all_processors().find(|processor| processor.is_named(name))))
        .map(Self::new)
        .ok_or_else(|| TargetError::UnknownProcessor(text.to_owned()))?;
        parts.try_for_each(|setting| target.set(setting))?;
        Ok(target)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.processor.name)?;
        for (name, setting) in [("sramecc", self.sramecc), ("xnack", self.xnack)] {
            match setting {
                Setting::Any => {}
                Setting::Off => write!(f, ":{name}-")?,
                Setting::On => write!(f, ":{name}+")?,
            }
        }
        Ok(())
    }
}
