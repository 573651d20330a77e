//! The card that an option such as `--target mi300a` names.

use clap::{ArgMatches, Command, Error};
use wavesmith::{Target, timing::Card};

/// The texts of a command's targets. A [`Target`] keeps only the processor.
///
/// It adds no option, and must be the first field of its command, before others take their values away.
pub struct TargetNames {
    own: Option<String>,
    against: Option<String>,
}

impl TargetNames {
    pub fn own(&self) -> &str {
        self.own.as_deref().unwrap_or_default()
    }

    pub fn card(&self, target: Target) -> Card {
        Card::named(self.own(), target)
    }

    /// For the build that `analyze` shows beside the first.
    pub fn other_card(&self, target: Target) -> Card {
        Card::named(self.against.as_deref().unwrap_or(self.own()), target)
    }
}

impl clap::FromArgMatches for TargetNames {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, Error> {
        let text = |id| Some(matches.try_get_raw(id).ok()??.next()?.to_str()?.to_owned());
        Ok(Self {
            own: text("target"),
            against: text("against_target"),
        })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), Error> {
        Self::from_arg_matches(matches).map(|names| *self = names)
    }
}

impl clap::Args for TargetNames {
    fn augment_args(command: Command) -> Command {
        command
    }

    fn augment_args_for_update(command: Command) -> Command {
        command
    }
}
