//! The text of the files that a line table names.

use std::{fs, path::Path};
use wavesmith_language::library;

/// A larger file is not shown.
const MOST_BYTES: u64 = 256 << 20;

/// For each file, its lines; none if it cannot be read.
#[derive(Default)]
pub struct Sources(pub Vec<Vec<String>>);

impl Sources {
    pub fn read(files: &[String]) -> Self {
        let lines = |path: &String| {
            let text = text_of(path).unwrap_or_default();
            (text.trim_start_matches('\u{feff}').lines())
                .map(str::to_owned)
                .collect()
        };
        Self(files.iter().map(lines).collect())
    }

    pub fn line(&self, (file, number): (usize, u32)) -> Option<&str> {
        Some(self.0.get(file)?.get(number.checked_sub(1)? as usize)?)
    }
}

/// A file of the user's, or of the built-in library.
pub fn text_of(path: &str) -> Option<String> {
    match Path::new(path).metadata() {
        Ok(file) if file.is_file() && file.len() <= MOST_BYTES => {
            Some(String::from_utf8_lossy(&fs::read(path).ok()?).into_owned())
        }
        _ => (library::FILES.iter().find(|file| file.0 == path)).map(|file| file.1.to_owned()),
    }
}
