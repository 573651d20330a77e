//! Reads files.

use anyhow::{Context, Result, ensure};
use std::{fs, io::Read, path::Path, sync::Arc};

/// A pipe or a device does not say how long it is, and may never end.
const MAX_STREAM_BYTES: u64 = 1 << 30;

pub fn read(path: &Path) -> Result<Vec<u8>> {
    let bytes = match path.is_file() {
        true => fs::read(path).map_err(Into::into),
        false => read_stream(path),
    };
    bytes.with_context(|| format!("cannot read {}", path.display()))
}

fn read_stream(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut stream = fs::File::open(path)?.take(MAX_STREAM_BYTES + 1);
    stream.read_to_end(&mut bytes)?;
    ensure!(
        stream.limit() > 0,
        "a pipe or device may give 1 GiB at most; put more than that in a file"
    );
    Ok(bytes)
}

/// A file's bytes. Of one that can be mapped, only those that are used are read. Clones share them.
#[derive(Clone)]
pub struct Contents(Arc<dyn AsRef<[u8]> + Send + Sync>);

impl AsRef<[u8]> for Contents {
    fn as_ref(&self) -> &[u8] {
        (*self.0).as_ref()
    }
}

impl std::ops::Deref for Contents {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        self.as_ref()
    }
}

impl From<Vec<u8>> for Contents {
    fn from(bytes: Vec<u8>) -> Self {
        Self(Arc::new(bytes))
    }
}

impl Contents {
    pub fn of_file(path: &Path) -> Result<Self> {
        if !path.is_file() {
            return read(path).map(Self::from);
        }
        // SAFETY: the bytes are only read, and our own outputs replace a file without changing it. As
        // with any linker, another program must not rewrite an input while it is in use.
        let mapped = fs::File::open(path).and_then(|file| unsafe { memmap2::Mmap::map(&file) });
        mapped
            .map(|bytes| Self(Arc::new(bytes)))
            .with_context(|| format!("cannot read {}", path.display()))
    }
}
