use anyhow::{Context, Result};
use clap::CommandFactory;
use std::{fs, path::PathBuf};

/// Write the man pages into a folder
#[derive(clap::Args)]
pub struct Args {
    folder: PathBuf,
}

pub fn run(Args { folder }: Args) -> Result<()> {
    fs::create_dir_all(&folder)
        .and_then(|()| clap_mangen::generate_to(crate::Cli::command(), &folder))
        .with_context(|| format!("cannot write to {}", folder.display()))
}
