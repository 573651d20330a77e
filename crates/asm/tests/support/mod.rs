//! Test files of assembly text. The kernel language's tests use this too.

use std::fs;
use std::path::{Path, PathBuf};
use wavesmith_asm::Diagnostics;

/// The `.s` files in a folder of the crate's `tests`, each with its text.
pub fn files(folder: &str) -> Vec<(PathBuf, String)> {
    let entries = fs::read_dir(format!("{}/tests/{folder}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let paths = entries.map(|entry| entry.unwrap().path());
    let sources = paths.filter(|path| path.extension().is_some_and(|extension| extension == "s"));
    let files: Vec<_> = sources
        .map(|path| (path.clone(), fs::read_to_string(path).unwrap()))
        .collect();
    assert!(!files.is_empty());
    files
}

/// Each line that ends in `//! TEXT` must have a message with that text, and no other line may have one.
pub fn assert_marked_lines_have_messages(path: &Path, text: &str, diagnostics: &Diagnostics) {
    let mut found: Vec<_> = diagnostics.0.iter().collect();
    for (line, number) in text.lines().zip(1..) {
        for expected in line.split("//! ").skip(1).map(str::trim) {
            let index = found.iter().position(|diagnostic| {
                let mut texts = std::iter::once(&diagnostic.message).chain(&diagnostic.help);
                diagnostic.place.as_ref().unwrap().line == number
                    && texts.any(|text| text.contains(expected))
            });
            let missing = || {
                panic!(
                    "{}:{number} lacks `{expected}`:\n{}",
                    path.display(),
                    diagnostics
                )
            };
            found.remove(index.unwrap_or_else(missing));
        }
    }
    assert!(found.is_empty(), "unexpected: {found:#?}");
}
