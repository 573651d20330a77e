//! Compiles OpenCL C and HIP device code through the user's clang, and HSAIL through LLVM's library.

mod cache;
pub mod hip;
mod hsail;
mod job;
mod link;
mod llvm;
mod process;
mod r600;
mod signatures;
mod toolchain;

pub use cache::{Entry as CacheEntry, Key as CacheKey, cached_file, cached_folder};
pub use hsail::{HsailFile, Listing, finalize};
pub use job::{Compiled, Emit, Job, Language, Source};
pub use toolchain::{Clang, Toolchain};

use std::{io, path::PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Says what was found, and what to install.
    #[error("{0}")]
    NoToolchain(String),
    /// The compiler's log.
    #[error("{}", .0.trim_end())]
    Failed(String),
    #[error(transparent)]
    Hsail(#[from] wavesmith_hsail::Error),
    #[error("cannot {action} {}: {error}", path.display())]
    Io {
        action: &'static str,
        path: PathBuf,
        error: io::Error,
    },
}

impl Error {
    fn io(action: &'static str, path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        move |error| Self::Io {
            action,
            path: path.into(),
            error,
        }
    }
}
