use crate::input::definition;
use anyhow::Result;
use std::path::PathBuf;
use wavesmith::Target;
use wavesmith::inspect::lsp::{self, Settings};
use wavesmith_devices::DEFAULT_TARGET;

/// Serve an editor, by the Language Server Protocol on standard input and output
#[derive(clap::Args)]
pub struct Args {
    /// The target of a source that names none
    #[arg(long, default_value = DEFAULT_TARGET)]
    target: Target,
    /// Look for included files here too
    #[arg(short = 'I', value_name = "DIR")]
    include_directories: Vec<PathBuf>,
    /// Define a symbol before each source is read; its value is 1 if none is given
    #[arg(short = 'D', value_name = "NAME=VALUE", value_parser = definition)]
    defines: Vec<(String, String)>,
}

pub fn run(args: Args) -> Result<()> {
    Ok(lsp::serve(Settings {
        target: args.target,
        include_directories: args.include_directories,
        defines: args.defines,
    })?)
}
