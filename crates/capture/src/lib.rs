//! Saves a kernel's launch with the memory that it can reach, and runs it again.
//!
//! A [`Recording`] writes the file while a program runs, a [`Capture`] reads it, and a [`Replay`] is
//! its launch on an agent. The [`plan`] is how `exec` tells a program's processes which launches it wants.

mod manifest;
mod pages;
pub mod plan;
mod pointers;
mod read;
mod record;
mod replay;

pub use manifest::{EXTENSION, MOST_MEMORY_BYTES, Manifest, VERSION};
pub use read::Capture;
pub use record::Recording;
pub use replay::{Output, Replay};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the capture is truncated or altered: {0}")]
    Damaged(String),
    #[error("the capture has format version {0}, and this Wavesmith reads up to {VERSION}")]
    TooNew(u32),
    #[error("the kernel can reach more than the {} GiB of memory that a capture may hold", MOST_MEMORY_BYTES >> 30)]
    TooLarge,
    #[error(
        "argument {0} points to memory that the program has neither allocated nor registered with \
         the runtime, so its size is not known"
    )]
    Unregistered(usize),
    #[error("the memory at {0:#x} cannot be read")]
    Unreadable(u64),
    #[error(transparent)]
    Write(#[from] std::io::Error),
    #[error(transparent)]
    Object(#[from] wavesmith_hsaco::Error),
    #[error(transparent)]
    Runtime(#[from] wavesmith_runtime::Error),
}

fn damaged(cause: impl ToString) -> Error {
    Error::Damaged(cause.to_string())
}
