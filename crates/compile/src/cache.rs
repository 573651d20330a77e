//! Compiled outputs, stored under a hash of all that went into them. The cache is disposable, so
//! a failure to read or write it only costs a compilation.

use crate::{Compiled, Error, process::variable};
use rustc_hash::FxBuildHasher;
use sha2::{Digest, Sha256};
use std::{
    fs,
    hash::{BuildHasher, Hash},
    io::{self, BufRead, BufReader, Write},
    path::{Path, PathBuf},
    time::{Duration, UNIX_EPOCH},
};

const KEPT_FOR: Duration = Duration::from_secs(30 * 24 * 3600);

/// `WAVESMITH_CACHE`, or else `wavesmith` in the user's cache folder.
fn cache_folder() -> Option<PathBuf> {
    variable("WAVESMITH_CACHE")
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

fn entries(folder: &Path) -> impl Iterator<Item = fs::DirEntry> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

fn is_named_by_hash(entry: &fs::DirEntry, digits: usize) -> bool {
    let name = entry.file_name().into_encoded_bytes();
    name.len() == digits && name.iter().all(u8::is_ascii_hexdigit)
}

fn is_old_file(entry: &fs::DirEntry) -> bool {
    let is_old = |time: std::time::SystemTime| time.elapsed().is_ok_and(|age| age > KEPT_FOR);
    (entry.metadata()).is_ok_and(|file| file.is_file() && file.modified().is_ok_and(is_old))
}

/// Deletes what [`cached_file`] wrote long ago. The user may keep other things in the same place,
/// so a file goes only if its folder is named by the hash of its contents.
fn prune_files(files: &Path) {
    for folder in entries(files).filter(|folder| is_named_by_hash(folder, 16)) {
        for file in entries(&folder.path()).filter(is_old_file) {
            if fs::read(file.path()).is_ok_and(|bytes| *folder_name(&bytes) == folder.file_name()) {
                let _ = fs::remove_file(file.path()).and_then(|()| fs::remove_dir(folder.path()));
            }
        }
    }
}

/// Deletes old compiled outputs. One is ours if it starts with the hash of its rest.
fn prune_compiled(folder: &Path) {
    for file in entries(folder).filter(|file| is_named_by_hash(file, 64) && is_old_file(file)) {
        if Entry(file.path()).load().is_some() {
            let _ = fs::remove_file(file.path());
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

/// The contents are compared in full, so a quick hash will do: `exec` waits for it each time.
fn folder_name(contents: &[u8]) -> String {
    format!("{:016x}", FxBuildHasher.hash_one(contents))
}

/// The absolute path of a file with this name and contents, alone in a folder of the cache.
pub fn cached_file(name: &str, contents: &[u8]) -> Result<PathBuf, Error> {
    let files = absolute_cache(name)?.join("files");
    let path = files.join(folder_name(contents)).join(name);
    if !holds(&path, contents).unwrap_or(false) {
        prune_files(&files);
        write_whole(&path, &[contents]).map_err(Error::io("write", &path))?;
    }
    Ok(path)
}

/// The absolute path of a folder of the cache, which `fill` fills once for each `description`.
pub fn cached_folder(
    description: impl Hash,
    fill: impl FnOnce(&Path) -> io::Result<()>,
) -> Result<PathBuf, Error> {
    let folders = absolute_cache("a folder")?.join("folders");
    let path = folders.join(format!("{:016x}", FxBuildHasher.hash_one(description)));
    let make = || {
        fs::create_dir_all(&folders)?;
        let new = tempfile::tempdir_in(&folders)?;
        fill(new.path())?;
        fs::rename(new.path(), &path)
    };
    // It fails too if another process has been quicker.
    match (!path.exists()).then(make) {
        Some(Err(error)) if !path.exists() => Err(Error::io("write", &path)(error)),
        _ => Ok(path),
    }
}

fn absolute_cache(for_storing: &str) -> Result<PathBuf, Error> {
    let no_folder = || io::Error::other("there is no home folder; set WAVESMITH_CACHE");
    let cache = cache_folder().ok_or_else(no_folder);
    (cache.and_then(std::path::absolute)).map_err(Error::io("store", for_storing))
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
            self.0.parent().inspect(|folder| prune_compiled(folder));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::time::SystemTime;

    fn write_aged(path: &Path, contents: &[u8], days: u64) {
        write_whole(path, &[contents]).unwrap();
        let time = SystemTime::now() - Duration::from_secs(days * 24 * 3600);
        for path in [path, path.parent().unwrap()] {
            fs::File::open(path).unwrap().set_modified(time).unwrap();
        }
    }

    #[test]
    fn pruning_deletes_only_old_files_that_we_made() {
        let cache = tempfile::tempdir().unwrap();
        let ours = |contents: &[u8]| cache.path().join(folder_name(contents)).join("a");
        let cases = [
            (ours(b"old"), &b"old"[..], 40, false),
            (ours(b"new"), b"new", 2, true),
            (ours(b"alone"), b"alone", 40, false),
            (ours(b"old").with_file_name("notes"), b"theirs", 40, true),
            (cache.path().join("thesis/one.txt"), b"theirs", 40, true),
            (cache.path().join("0123456789abcdef/a"), b"theirs", 40, true),
            (cache.path().join("0".repeat(64)), b"theirs", 40, true),
        ];
        for (path, contents, days, _) in &cases {
            write_aged(path, contents, *days);
        }
        let entry = Entry(cache.path().join("1".repeat(64)));
        let (output, log) = Default::default();
        entry.store(&Compiled { output, log });
        write_aged(&entry.0, &fs::read(&entry.0).unwrap(), 40);

        prune_files(cache.path());
        prune_compiled(cache.path());
        for (path, _, _, is_kept) in cases {
            assert_eq!(path.exists(), is_kept, "{}", path.display());
        }
        assert!(!entry.0.exists() && !ours(b"alone").parent().unwrap().exists());
    }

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
