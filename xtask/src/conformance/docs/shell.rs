//! Runs a page's commands, in a folder of its own that holds copies of the examples.

use super::excerpt;
use crate::tools;
use anyhow::{Context, Result, ensure};
use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};
use tempfile::TempDir;

/// Installs become dry runs, and cargo works in the checkout with the profile that is being tested.
const PRELUDE: &str = r#"
exec 2>&1
set -e -o pipefail
apt() { apt-get --simulate "$@"; }
micromamba() { command micromamba "$@" --dry-run --yes; }
cargo() {
    case "$*" in
        "run --release -- "*) wavesmith "${@:4}" ;;
        *) (cd "$CHECKOUT" && command cargo --quiet "${@/--release/$PROFILE}") ;;
    esac
}
"#;

const DEBUGGER_PROMPT: &str = "(wavesmith) ";

pub struct Shell {
    folder: TempDir,
    wavesmith: PathBuf,
    release: bool,
}

/// One command of a `console` block.
#[derive(Default)]
struct Exchange {
    command: String,
    input: String,
    output: String,
}

impl Shell {
    pub fn new(wavesmith: &Path, release: bool) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let mut copy = Command::new("cp");
        copy.args(["-R", "benchmarks", "editors", "examples"]);
        tools::run(copy.arg(folder.path()))?;
        Ok(Self {
            folder,
            wavesmith: wavesmith.to_owned(),
            release,
        })
    }

    pub fn write(&self, file: &str, text: &str) -> Result<()> {
        Ok(fs::write(self.folder.path().join(file), text)?)
    }

    /// Returns the exit status, and both outputs as a terminal would mix them.
    pub fn run(&self, script: &str, input: &str) -> Result<(i32, String)> {
        let programs = self.wavesmith.parent().context("the command's folder")?;
        let path = format!("{}:{}", programs.display(), env::var("PATH")?);
        let profile = match self.release {
            true => "--release",
            false => "--profile=dev",
        };
        self.write(".input", input)?;
        let output = Command::new("bash")
            .args(["-c", &format!("{PRELUDE}{script}")])
            .current_dir(&self.folder)
            .env("PATH", path)
            .env("CHECKOUT", tools::root())
            .env("PROFILE", profile)
            .stdin(fs::File::open(self.folder.path().join(".input"))?)
            .output()?;
        let status = output.status.code().context("a signal ended the shell")?;
        Ok((status, String::from_utf8_lossy(&output.stdout).into_owned()))
    }

    /// Returns what the script printed. It must end with this status.
    pub fn expect(&self, script: &str, input: &str, expected: i32) -> Result<String> {
        let (status, printed) = self.run(script, input)?;
        ensure!(
            status == expected,
            "`{}` ended with status {status}, not {expected}:\n{printed}",
            script.trim()
        );
        Ok(printed)
    }
}

/// Runs the commands of a `console` block. Each must print what follows it there. `expect` gets a
/// command, its input and the status that it must end with, and returns what it printed.
pub fn replay(
    console: &str,
    last_status: i32,
    expect: impl Fn(&str, &str, i32) -> Result<String>,
) -> Result<()> {
    let exchanges = exchanges(console)?;
    for (index, exchange) in exchanges.iter().enumerate() {
        let is_last = index + 1 == exchanges.len();
        let status = if is_last { last_status } else { 0 };
        let printed = expect(&exchange.command, &exchange.input, status)?;
        ensure!(
            excerpt::shows(&exchange.output, &printed),
            "`{}` printed something else:\n{printed}",
            exchange.command.trim()
        );
    }
    Ok(())
}

fn exchanges(console: &str) -> Result<Vec<Exchange>> {
    let mut exchanges: Vec<Exchange> = Vec::new();
    for line in console.split_inclusive('\n') {
        if let Some(command) = line.strip_prefix("$ ") {
            exchanges.push(Exchange {
                command: command.to_owned(),
                ..Default::default()
            });
            continue;
        }
        let last = exchanges.last_mut().context("it must start with `$ `")?;
        if last.command.ends_with("\\\n") {
            last.command += line;
        } else if let Some(typed) = line.strip_prefix(DEBUGGER_PROMPT) {
            last.input += typed;
        } else {
            last.output += line;
        }
    }
    Ok(exchanges)
}
