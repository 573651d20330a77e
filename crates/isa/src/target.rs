//! A processor together with its `xnack` and `sramecc` settings.

use crate::{Features, Generation, PROCESSORS, Processor};
use std::{fmt, str::FromStr};

/// Whether code needs a switchable processor feature on, off, or runs either way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Setting {
    #[default]
    Any,
    Off,
    On,
}

/// What code is built for: `gfx803`, `gfx906:sramecc+:xnack-`, or a chip's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    pub processor: &'static Processor,
    pub sramecc: Setting,
    pub xnack: Setting,
    /// 32 or 64. Where a processor has both, each kernel chooses, so no target's name says it.
    pub wave_lanes: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TargetError {
    #[error("unknown target `{0}`; the known ones are {known}, and their chips' names", known = known_processors())]
    UnknownProcessor(String),
    #[error("{processor} has no setting `{setting}`")]
    UnknownSetting {
        processor: &'static str,
        setting: String,
    },
}

fn known_processors() -> String {
    let names: Vec<_> = PROCESSORS.iter().map(|processor| processor.name).collect();
    names.join(", ")
}

impl Target {
    pub fn new(processor: &'static Processor) -> Self {
        Self {
            processor,
            sramecc: Setting::Any,
            xnack: Setting::Any,
            wave_lanes: processor.wave_lanes,
        }
    }

    pub fn generation(self) -> Generation {
        self.processor.generation
    }

    pub fn has(self, features: Features) -> bool {
        self.processor.features.contains(features)
    }

    /// Whether both name one processor, and no setting of one contradicts the other's.
    pub fn is_compatible_with(self, other: Self) -> bool {
        let agree = |a, b| a == b || a == Setting::Any || b == Setting::Any;
        self.processor == other.processor
            && agree(self.xnack, other.xnack)
            && agree(self.sramecc, other.sramecc)
    }
}

impl FromStr for Target {
    type Err = TargetError;

    fn from_str(text: &str) -> Result<Self, TargetError> {
        let lower = text.to_ascii_lowercase();
        let mut parts = lower.split(':');
        let name = parts.next().unwrap_or_default().replace([' ', '_'], "-");
        let mut target = PROCESSORS
            .iter()
            .find(|processor| processor.name == name || processor.chips.contains(&name.as_str()))
            .map(Self::new)
            .ok_or_else(|| TargetError::UnknownProcessor(text.to_owned()))?;
        for part in parts {
            match part {
                "xnack+" if target.has(Features::XNACK) => target.xnack = Setting::On,
                "xnack-" if target.has(Features::XNACK) => target.xnack = Setting::Off,
                "sramecc+" if target.has(Features::SRAMECC) => target.sramecc = Setting::On,
                "sramecc-" if target.has(Features::SRAMECC) => target.sramecc = Setting::Off,
                _ => {
                    return Err(TargetError::UnknownSetting {
                        processor: target.processor.name,
                        setting: part.to_owned(),
                    });
                }
            }
        }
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
