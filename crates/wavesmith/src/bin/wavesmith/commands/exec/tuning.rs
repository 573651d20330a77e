//! `--capture`, `--replace`, `--debug` and `--profile`: makes the plan that the shared library follows,
//! and says afterwards what came of it.

use crate::input::Input;
use crate::replacement::{Replace, SourceCheck};
use anyhow::{Context, Result, bail, ensure};
use std::{collections::BTreeSet, fs, ops::RangeInclusive, path::PathBuf};
use tempfile::TempDir;
use wavesmith::capture::plan::{Action, Event, Folder, Plan, Wish};
use wavesmith::{DeviceKind, Target, hsaco::names, timing::Card};

#[derive(clap::Args)]
#[command(
    group(clap::ArgGroup::new("watches").args(["capture", "check", "debug"]).multiple(true)),
    group(clap::ArgGroup::new("filters").args(["capture", "check"]).multiple(true))
)]
pub struct TuningArgs {
    /// Save the first launch of each kernel in this folder, with its memory, for `run`, `check`, `debug` and `analyze`
    #[arg(long, value_name = "DIR")]
    capture: Option<PathBuf>,
    /// Capture or check only the kernel with this name, or this part of one; may be repeated
    #[arg(long, value_name = "NAME", requires = "filters")]
    pub kernel: Vec<String>,
    /// Capture, check or debug these launches of a kernel, counted from 1: `3`, `2,5`, `10-20`, `10-` or `all`
    #[arg(long, value_name = "NUMBERS", requires = "watches", value_delimiter = ',', value_parser = launches)]
    pub launch: Vec<RangeInclusive<u64>>,
    /// Stop in the debugger at the first launch of this kernel
    #[arg(long, value_name = "KERNEL", conflicts_with = "check")]
    debug: Option<String>,
    /// Give the program the kernel of this source or code object in place of its own; may be repeated
    #[arg(long, value_name = "KERNEL=FILE", value_parser = Replace::parse)]
    replace: Vec<Replace>,
    /// Afterwards, list the program's kernels with the times that they are predicted to take on the target's card
    #[arg(long)]
    profile: bool,
    #[command(flatten)]
    source_check: SourceCheck,
}

fn launches(text: &str) -> Result<RangeInclusive<u64>> {
    let numbers = match text.split_once('-') {
        _ if text == "all" => Some((1, u64::MAX)),
        Some((first, "")) => first.parse().ok().zip(Some(u64::MAX)),
        Some((first, last)) => first.parse().ok().zip(last.parse().ok()),
        None => text.parse().ok().map(|only| (only, only)),
    };
    let numbers = numbers.filter(|&(first, last)| 1 <= first && first <= last);
    let (first, last) =
        numbers.context("expected a number from 1 up, a range such as 10-20 or 10-, or `all`")?;
    Ok(first..=last)
}

/// Says which kernels the program has launched.
pub fn launched(symbols: &[&String]) -> String {
    match symbols.is_empty() {
        true => "the program launched no kernel".to_owned(),
        false => format!("the program launched:{}", names::list(symbols)),
    }
}

/// A plan that a program can follow. Its folder goes when it is dropped.
pub struct Tuning {
    pub folder: Folder,
    plan: Plan,
    target: Target,
    device: DeviceKind,
    _temporary: TempDir,
}

impl TuningArgs {
    /// `None` if nothing is asked for. `card` is the text that named the target.
    pub fn prepare(
        &self,
        target: Target,
        card: &str,
        device: DeviceKind,
    ) -> Result<Option<Tuning>> {
        if self.capture.is_none()
            && self.debug.is_none()
            && self.replace.is_empty()
            && !self.profile
        {
            return Ok(None);
        }
        crate::input::require_gcn(target)?;
        ensure!(
            self.capture.is_none() || device != DeviceKind::Amd,
            "AMD's runtime shows no launches; capture on another device, and `run --device amd` the capture"
        );
        ensure!(
            self.debug.is_none() && !self.profile
                || !matches!(device, DeviceKind::Amd | DeviceKind::Cuda),
            "--debug and --profile need a device that runs on this machine's processor"
        );
        let build = |replace: &Replace| replace.build(&Input::default(), Some(target));
        let replacements = self.replace.iter().map(build).collect::<Result<Vec<_>>>()?;

        let mut builder = tempfile::Builder::new();
        builder.prefix(".wavesmith");
        let temporary = match &self.capture {
            // A finished capture is then only renamed.
            Some(folder) => fs::create_dir_all(folder)
                .and_then(|()| builder.tempdir_in(std::path::absolute(folder)?))
                .with_context(|| format!("cannot write to {}", folder.display()))?,
            None => builder.tempdir()?,
        };
        let folder = Folder(temporary.path().into());
        let captured = self.kernel.iter().filter(|_| self.capture.is_some());
        let captured = captured.map(|kernel| (Action::Capture, kernel));
        let debugged = self.debug.iter().map(|kernel| (Action::Debug, kernel));
        let replaced = self.replace.iter().enumerate().map(|(number, replace)| {
            let is_checked = self.source_check.covers(&replacements[number]);
            (Action::Replace { number, is_checked }, &replace.kernel)
        });
        let wishes = captured.chain(debugged).chain(replaced);
        let plan = Plan {
            wishes: Vec::from_iter(wishes.map(|(action, kernel)| Wish {
                action,
                kernel: kernel.clone(),
            })),
            captures_all: self.capture.is_some() && self.kernel.is_empty(),
            launches: self.launch.clone(),
            profiled_card: self.profile.then(|| card.into()),
        };
        folder.write_plan(&plan)?;
        for (number, built) in replacements.iter().enumerate() {
            fs::write(folder.replacement(number), &built.bytes)?;
        }
        Ok(Some(Tuning {
            folder,
            plan,
            target,
            device,
            _temporary: temporary,
        }))
    }

    /// Fails unless the program has done all that was asked.
    pub fn conclude(&self, tuning: Tuning) -> Result<()> {
        let events = tuning.folder.events()?;
        if let Some(card) = &tuning.plan.profiled_card {
            super::profile::print(&events, &Card::named(card, tuning.target));
        }
        let (mut launched, mut saved) = (BTreeSet::new(), 0);
        for event in &events {
            match (event, &self.capture) {
                (Event::Launched(symbol), _) => _ = launched.insert(symbol),
                (Event::Saved(name), Some(folder)) => {
                    saved += 1;
                    tell!("captured {}", folder.join(name).display());
                }
                _ => {}
            }
        }
        if events.contains(&Event::Failed) {
            return Err(crate::Reported.into());
        }
        let is_granted = |wish: &&Wish| events.contains(&Event::Granted((*wish).clone()));
        let unused = tuning.plan.wishes.iter().filter(|wish| !is_granted(wish));
        let unused = Vec::from_iter(unused.map(|wish| format!("`{}`", wish.kernel))).join(" or ");
        let ran = self::launched(&Vec::from_iter(launched));
        let chosen = if self.launch.is_empty() {
            ""
        } else {
            " that --launch chooses"
        };
        match &*unused {
            "" if tuning.plan.captures_all && saved == 0 => {
                bail!("there was no launch{chosen} to capture; {ran}")
            }
            "" => Ok(()),
            _ if tuning.device == DeviceKind::Amd => bail!("the program loaded no kernel {unused}"),
            _ => bail!("no launch{chosen} used a kernel {unused}; {ran}"),
        }
    }
}
