//! Compiled outputs, stored under a hash of all that went into them. The cache is disposable, so
//! a failure to read or write it only costs a compilation.

use crate::{Compiled, Error};
use rustc_hash::FxBuildHasher;
use sha2::{Digest, Sha256};
use std::{
    env, fs,
    hash::BuildHasher,
    io::{self, BufRead, BufReader, Write},
    path::{Path, PathBuf},
    time::{Duration, UNIX_EPOCH},
};

const KEPT_FOR: Duration = Duration::from_secs(30 * 24 * 3600);

/// `WAVESMITH_CACHE`, or else `wavesmith` in the user's cache folder.
fn cache_folder() -> Option<PathBuf> {
    env::var_os("WAVESMITH_CACHE")
        .map(PathBuf::from)
        .or_else(|| Some(dirs::cache_dir()?.join("wavesmith")))
}

/// Writes a file of the cache, which other processes may be reading or writing too.
fn write_whole(path: &Path, parts: &[&[u8]]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    parts.iter().try_for_each(|part| file.write_all(part))?;
    file.persist(path)?;
    Ok(())
}

fn hexadecimal(hash: &[u8]) -> String {
    hash.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Deletes what is old in a folder of the cache.
fn prune(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let written = entry.metadata().and_then(|metadata| metadata.modified());
        if written.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > KEPT_FOR)) {
            let _ = fs::remove_file(entry.path()).or_else(|_| fs::remove_dir_all(entry.path()));
        }
    }
}

/// Reads in pieces, since fresh memory for a whole library costs more than the comparison.
fn holds(path: &Path, mut contents: &[u8]) -> io::Result<bool> {
    let mut file = BufReader::with_capacity(64 << 10, fs::File::open(path)?);
    loop {
        let piece = file.fill_buf()?;
        let length = piece.len();
        match contents.strip_prefix(piece) {
            Some(rest) if length != 0 => contents = rest,
            rest => return Ok(rest.is_some_and(<[u8]>::is_empty)),
        }
        file.consume(length);
    }
}

/// The absolute path of a file with this name and contents, alone in a folder of the cache.
pub fn cached_file(name: &str, contents: &[u8]) -> Result<PathBuf, Error> {
    let no_folder = || io::Error::other("there is no home folder; set WAVESMITH_CACHE");
    let cache = cache_folder()
        .ok_or_else(no_folder)
        .and_then(std::path::absolute);
    let files = cache.map_err(Error::io("store", name))?.join("files");
    // The contents are compared in full, so a quick hash will do: `exec` waits for it each time.
    let hash = FxBuildHasher.hash_one(contents);
    let path = files.join(format!("{hash:016x}")).join(name);
    if !holds(&path, contents).unwrap_or(false) {
        prune(&files);
        write_whole(&path, &[contents]).map_err(Error::io("write", &path))?;
    }
    Ok(path)
}

/// A hash of all that goes into an output.
#[derive(Default)]
pub struct Key(Sha256);

impl Key {
    pub fn add(&mut self, bytes: impl AsRef<[u8]>) {
        self.0.update(bytes.as_ref().len().to_le_bytes());
        self.0.update(bytes);
    }

    /// Adds a tool that is too large to read: its size and date stand for its contents.
    pub fn add_installed(&mut self, path: &Path) {
        let metadata = fs::metadata(path).ok();
        let stamp =
            metadata.map(|metadata| (metadata.len(), metadata.modified().unwrap_or(UNIX_EPOCH)));
        self.add(format!("{path:?} {stamp:?}"));
    }

    pub fn entry(self) -> Option<Entry> {
        let name = hexadecimal(&self.0.finalize());
        Some(Entry(cache_folder()?.join("compiled").join(name)))
    }
}

/// A file that holds a hash of the rest, the log's length, the log and the output.
pub struct Entry(PathBuf);

impl Entry {
    pub fn load(&self) -> Option<Compiled> {
        let bytes = fs::read(&self.0).ok()?;
        let (hash, rest) = bytes.split_at_checked(Sha256::output_size())?;
        let (length, rest) = rest
            .split_first_chunk()
            .filter(|_| Sha256::digest(rest)[..] == *hash)?;
        let (log, output) = rest.split_at_checked(usize::from_le_bytes(*length))?;
        Some(Compiled {
            output: output.to_vec(),
            log: String::from_utf8_lossy(log).into_owned(),
        })
    }

    pub fn store(&self, compiled: &Compiled) {
        let body = [
            &compiled.log.len().to_le_bytes(),
            compiled.log.as_bytes(),
            &compiled.output,
        ]
        .concat();
        let hash = Sha256::digest(&body);
        // One store in 256 also clears out old entries.
        if write_whole(&self.0, &[&hash, &body]).is_ok() && hash[0] == 0 {
            self.0.parent().inspect(|folder| prune(folder));
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_file_holds_only_its_own_bytes() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let bytes = vec![7; 200_000];
        std::fs::write(&file, &bytes).unwrap();
        let holds = |contents: &[u8]| super::holds(file.path(), contents).unwrap();
        assert!(holds(&bytes));
        assert!(!holds(&bytes[1..]), "shorter");
        assert!(!holds(&[&bytes[..], &[7]].concat()), "longer");
        assert!(!holds(&[&bytes[1..], &[8]].concat()), "changed");
    }
}
