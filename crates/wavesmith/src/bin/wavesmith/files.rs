//! Reads inputs and writes outputs.

use anyhow::{Context, Result, ensure};
use std::{
    fs,
    io::{self, Read, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};
use tempfile::NamedTempFile;

/// A pipe or a device does not say how long it is, and may never end.
const MAX_STREAM_BYTES: u64 = 1 << 30;

/// The sources and code objects that this command has read, which no output may replace.
static INPUTS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

fn inputs() -> MutexGuard<'static, Vec<PathBuf>> {
    INPUTS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Keeps outputs from replacing this file.
pub fn protect(path: &Path) {
    inputs().extend(fs::canonicalize(path));
}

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

/// Reads a command's `FILE`, and [protects](protect) it.
pub fn map(path: &Path) -> Result<Contents> {
    protect(path);
    if !path.is_file() {
        return read(path).map(|bytes| Contents(Arc::new(bytes)));
    }
    // SAFETY: the bytes are only read, and our own outputs replace a file without changing it. As
    // with any linker, another program must not rewrite an input while it is in use.
    let mapped = fs::File::open(path).and_then(|file| unsafe { memmap2::Mmap::map(&file) });
    mapped
        .map(|bytes| Contents(Arc::new(bytes)))
        .with_context(|| format!("cannot read {}", path.display()))
}

/// Replaces a file whole or not at all. `-` is standard output.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    let mut output = Output::create(path)?;
    output.write(bytes)?;
    output.commit()
}

/// An output that leaves the file at its path as it is until `commit`.
pub struct Output {
    path: PathBuf,
    sink: Sink,
}

enum Sink {
    Temporary {
        file: NamedTempFile,
        destination: PathBuf,
    },
    /// Standard output, a pipe or a device, which cannot be replaced.
    Stream(Box<dyn Write>),
}

impl Output {
    pub fn create(path: &Path) -> Result<Self> {
        let sink = Sink::open(path).with_context(|| cannot_write(path))?;
        Ok(Self {
            path: path.to_owned(),
            sink,
        })
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        match &mut self.sink {
            Sink::Temporary { file, .. } => file.as_file_mut().write_all(bytes),
            Sink::Stream(stream) => stream.write_all(bytes),
        }
        .with_context(|| cannot_write(&self.path))
    }

    /// Whoever may read the file may then run it.
    pub fn make_executable(&self) -> io::Result<()> {
        let Sink::Temporary { file, .. } = &self.sink else {
            return Ok(());
        };
        let mode = file.as_file().metadata()?.permissions().mode();
        let permissions = fs::Permissions::from_mode(mode | (mode & 0o444) >> 2);
        file.as_file().set_permissions(permissions)
    }

    pub fn commit(self) -> Result<()> {
        match self.sink {
            Sink::Temporary { file, destination } => file
                .persist(destination)
                .map(drop)
                .map_err(|error| error.error),
            Sink::Stream(mut stream) => stream.flush(),
        }
        .with_context(|| cannot_write(&self.path))
    }
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

impl Sink {
    fn open(path: &Path) -> io::Result<Self> {
        if path == Path::new("-") {
            return Ok(Self::Stream(Box::new(io::stdout())));
        }
        let existing = fs::metadata(path).ok();
        if existing
            .as_ref()
            .is_some_and(|metadata| !metadata.is_file())
        {
            return Ok(Self::Stream(Box::new(fs::File::create(path)?)));
        }
        // A link stays a link, and the file that it names is replaced.
        let destination = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        if inputs().contains(&destination) {
            return Err(io::Error::other("it is an input of this command"));
        }
        let folder = destination.parent().unwrap_or(&destination);
        let file = tempfile::Builder::new()
            .prefix(".wavesmith")
            .make_in(folder, |path| fs::File::create_new(path))?;
        if let Some(metadata) = existing {
            file.as_file().set_permissions(metadata.permissions())?;
        }
        Ok(Self::Temporary { file, destination })
    }
}
