//! The options that `check` and `exec --check` share.

use crate::files::{self, Output};
use anyhow::{Result, anyhow};
use std::{env, path::PathBuf};
use wavesmith::inspect::check::{Suppressions, report::Tally};

#[derive(clap::Args)]
pub struct FindingsArgs {
    /// Also write the findings to this file: as SARIF if it ends in `.sarif` or `.sarif.json`, and otherwise as JSON
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Leave out the findings that this file lists, a line `KIND: PATTERN` for each; may be repeated
    #[arg(long, value_name = "FILE")]
    suppressions: Vec<PathBuf>,
}

/// The file of `--report`. It is opened early, so that a bad path does not cost a whole run.
pub struct ReportFile {
    output: Output,
    is_sarif: bool,
}

impl FindingsArgs {
    pub fn suppressions(&self) -> Result<Suppressions> {
        let mut all = Suppressions::default();
        for path in &self.suppressions {
            files::protect(path);
            let added = all.add(&String::from_utf8_lossy(&files::read(path)?));
            added.map_err(|error| anyhow!("{}:{error}", path.display()))?;
        }
        Ok(all)
    }

    pub fn report_file(&self) -> Result<Option<ReportFile>> {
        let Some(path) = &self.report else {
            return Ok(None);
        };
        let name = path.to_string_lossy().to_ascii_lowercase();
        Ok(Some(ReportFile {
            output: Output::create(path)?,
            is_sarif: name.ends_with(".sarif") || name.ends_with(".sarif.json"),
        }))
    }
}

impl ReportFile {
    pub fn write(mut self, tally: &Tally) -> Result<()> {
        let json = match self.is_sarif {
            true => tally.to_sarif(&env::current_dir()?),
            false => tally.to_json(),
        };
        self.output.write(format!("{json:#}\n").as_bytes())?;
        self.output.commit()
    }
}

pub fn tell_of_suppressed(tally: &Tally) {
    if tally.suppressed > 0 {
        tell!("suppressed findings: {}", tally.suppressed);
    }
}
