//! `--replace KERNEL=FILE`

use crate::input::{Built, Input};
use anyhow::{Context, Result, ensure};
use std::path::PathBuf;
use wavesmith::{Target, patch::Replacement};

#[derive(Clone)]
pub struct Replace {
    /// Empty if the command knows its kernel already.
    pub kernel: String,
    pub file: PathBuf,
}

impl Replace {
    pub fn parse(text: &str) -> Result<Self> {
        let replace = Self::parse_with_optional_kernel(text)?;
        ensure!(!replace.kernel.is_empty(), "expected KERNEL=FILE");
        Ok(replace)
    }

    pub fn parse_with_optional_kernel(text: &str) -> Result<Self> {
        let (kernel, file) = text.split_once('=').unwrap_or(("", text));
        ensure!(!file.is_empty(), "a file's name is missing");
        Ok(Self {
            kernel: kernel.to_owned(),
            file: file.into(),
        })
    }

    /// Builds the file, with the `-I`, `-D` and compiler flags of `options`.
    pub fn build(&self, options: &Input, target: Option<Target>) -> Result<Built> {
        let input = Input {
            file: self.file.clone(),
            target,
            ..options.clone()
        };
        crate::input::build(&input, None)
    }

    /// `new` is what [`Self::build`] gave.
    pub fn with<'a>(&'a self, new: &'a Built, check: SourceCheck) -> Replacement<'a> {
        Replacement {
            code_object: &new.bytes,
            wanted: &self.kernel,
            is_checked: check.covers(new),
        }
    }

    /// `original`, with this symbol's kernel replaced by `new`.
    pub fn apply(
        &self,
        original: Built,
        symbol: &str,
        new: Built,
        check: SourceCheck,
    ) -> Result<Built> {
        let mut replacement = self.with(&new, check);
        if self.kernel.is_empty() {
            replacement.wanted = symbol;
        }
        let bytes = wavesmith::patch::replace(&original.bytes, symbol, replacement);
        let bytes =
            bytes.with_context(|| format!("cannot replace the kernel with {}", new.name))?;
        let mut maps = new.maps;
        if let [only] = &mut maps[..] {
            only.name = symbol.into();
        }
        Ok(Built {
            bytes,
            maps,
            name: new.name,
            // The new kernel has had its check.
            is_source: false,
            ..original
        })
    }
}

#[derive(clap::Args, Clone, Copy)]
pub struct SourceCheck {
    /// Take a source although it lacks a wait or leaves a hazard unprotected
    #[arg(long)]
    no_check: bool,
}

impl SourceCheck {
    /// For a command whose job is to examine the kernel.
    pub const OFF: Self = Self { no_check: true };

    pub fn covers(self, built: &Built) -> bool {
        !self.no_check && built.is_source && !built.is_vliw()
    }
}
