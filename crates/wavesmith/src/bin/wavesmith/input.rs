//! A command's `FILE`, which may be source or a code object.

use crate::{Reported, files};
use anyhow::{Context, Result, ensure};
use std::{ffi::OsString, path::PathBuf};
use wavesmith::compile::{self, Emit, Job, Language, Source};
use wavesmith::{Target, hsaco::CodeObject};

#[derive(clap::Args)]
pub struct Input {
    /// A code object, or source to build one from
    #[arg(index = 1)]
    pub file: PathBuf,
    /// `gfx803`, `gfx906:xnack-` or a chip's name; needed only when the file names none
    #[arg(long)]
    pub target: Option<Target>,
    /// Further arguments of clang, for OpenCL C and HIP
    #[arg(index = 2, last = true)]
    pub clang_flags: Vec<OsString>,
}

impl Input {
    /// The bytes of a valid code object for the target, built first if the file is source.
    pub fn code_object(&self) -> Result<(Vec<u8>, Target)> {
        let bytes = match Language::of_path(&self.file) {
            Some(language) => self.compile(language, Emit::CodeObject)?,
            None => files::read(&self.file)?,
        };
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

    /// Runs clang, and passes its messages on.
    pub fn compile(&self, language: Language, emit: Emit) -> Result<Vec<u8>> {
        let no_target = || {
            format!(
                "{} names no target; give one, such as --target gfx803",
                self.file.display()
            )
        };
        let job = Job::new(
            language,
            Source::File(&self.file),
            self.target.with_context(no_target)?,
        );
        match (Job {
            emit,
            flags: self.clang_flags.clone(),
            ..job
        })
        .compile()
        {
            Ok(compiled) => {
                eprint!("{}", compiled.log);
                Ok(compiled.output)
            }
            Err(compile::Error::Failed(log)) => {
                eprintln!("{}", log.trim_end());
                Err(Reported.into())
            }
            Err(error) => Err(error.into()),
        }
    }
}
