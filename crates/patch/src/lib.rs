//! Replaces one kernel of a code object, an offload bundle, or a HIP program or library.
//!
//! The original keeps all that it has, at the same addresses. The code object of the new kernel is
//! added after it, and the old kernel's descriptor then leads there. Where the new code uses a
//! variable that the original has too, it is pointed at the original's, which the host and the
//! other kernels use.

mod container;
mod findings;
mod host;
mod interface;
mod splice;
mod variables;

pub use container::{Patched, kernels_in, patch};
pub use splice::{Replacement, replace};

use wavesmith_check::Finding;
use wavesmith_hsaco::names::NameError;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Object(#[from] wavesmith_hsaco::Error),
    #[error(transparent)]
    Name(#[from] NameError),
    #[error(transparent)]
    Code(#[from] wavesmith_disasm::Error),
    #[error(
        "the hardware could get the new kernel wrong; --no-check takes it anyway{}",
        String::from_iter(.0.iter().map(|finding| format!("\n\n{finding}")))
    )]
    Findings(Vec<Finding>),
    /// Why the new kernel cannot stand in for the old one, or the file cannot take it.
    #[error("{0}")]
    Refused(String),
}

fn refuse<T>(cause: impl Into<String>) -> Result<T, Error> {
    Err(Error::Refused(cause.into()))
}
