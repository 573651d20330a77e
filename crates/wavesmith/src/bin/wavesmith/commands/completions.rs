use anyhow::Result;
use clap::CommandFactory;
use std::io::{self, Write};

/// Print a shell's completions
#[derive(clap::Args)]
pub struct Args {
    shell: clap_complete::Shell,
}

pub fn run(args: Args) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(
        args.shell,
        &mut crate::Cli::command(),
        "wavesmith",
        &mut script,
    );
    Ok(io::stdout().write_all(&script)?)
}
