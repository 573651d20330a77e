//! Reads inputs and writes outputs.

use anyhow::{Context, Result};
use std::{
    fs,
    io::{self, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard, PoisonError},
};
use tempfile::NamedTempFile;
use wavesmith_input::Contents;

pub use wavesmith_input::read;

/// The sources and code objects that this command has read, which no output may replace.
static INPUTS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

fn inputs() -> MutexGuard<'static, Vec<PathBuf>> {
    INPUTS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Keeps outputs from replacing this file.
pub fn protect(path: &Path) {
    inputs().extend(fs::canonicalize(path));
}

/// Reads a command's `FILE`, and [protects](protect) it.
pub fn map(path: &Path) -> Result<Contents> {
    protect(path);
    Contents::of_file(path)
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
