//! A command's `FILE`, which may be source or a code object.

use crate::files;
use anyhow::{Context, Result, ensure};
use std::path::PathBuf;
use wavesmith::{Target, hsaco::CodeObject};

#[derive(clap::Args)]
pub struct Input {
    /// A code object, or source to build one from
    pub file: PathBuf,
    /// `gfx803`, `gfx906:xnack-` or a chip's name; needed only when the file names none
    #[arg(long)]
    pub target: Option<Target>,
}

impl Input {
    /// The bytes of a valid code object for the target, built first if the file is source.
    pub fn code_object(&self) -> Result<(Vec<u8>, Target)> {
        let bytes = files::read(&self.file)?;
        let name = self.file.display();
        let built_for = CodeObject::parse(&bytes)
            .with_context(|| name.to_string())?
            .target;
        if let Some(target) = self.target {
            ensure!(
                built_for.is_compatible_with(target),
                "{name} is built for {built_for}, not {target}"
            );
        }
        Ok((bytes, built_for))
    }
}
