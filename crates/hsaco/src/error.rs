use crate::metadata::MetadataError;

/// Why bytes could not be read as a code object.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("not a code object: it does not start with an ELF header")]
    NotElf,
    #[error("not an AMD GPU code object: it is an ELF file for {0}")]
    Foreign(String),
    #[error("the code object is truncated or damaged: {0}")]
    Damaged(String),
    #[error("the code object is for a processor that Wavesmith does not know ({0})")]
    UnknownProcessor(String),
    #[error("code object version {0} is not supported; versions 2 to 6 are")]
    UnknownVersion(u32),
    #[error("{what} takes {size} bytes, and the limit is {limit}")]
    TooLarge {
        what: &'static str,
        size: u64,
        limit: u64,
    },
    #[error("the offload bundle is truncated or damaged: {0}")]
    DamagedBundle(String),
    #[error(
        "its GPU code is not in this file, but in a kpack archive, which Wavesmith does not read: {0}"
    )]
    InKpack(String),
    #[error("bad metadata: {0}")]
    Metadata(#[from] MetadataError),
}

impl Error {
    pub(crate) fn damaged(cause: impl ToString) -> Self {
        Self::Damaged(cause.to_string())
    }
}
