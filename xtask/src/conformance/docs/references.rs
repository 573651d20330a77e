//! What sentences and tables point to must exist: links, source files, commands and packages.

use super::{Page, shell::Shell};
use anyhow::{Result, ensure};
use clap::Parser;
use std::path::Path;

/// Code that starts with one of these is the path of a file or a folder.
const SOURCE_FOLDERS: [&str; 4] = ["benchmarks/", "crates/", "examples/", "xtask/"];

pub fn link(page: &Page, link: &str) -> Result<()> {
    if link.starts_with("https://") {
        return Ok(());
    }
    let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
    let path = match file {
        "" => page.path.clone(),
        _ => page.path.with_file_name(file),
    };
    ensure!(path.exists(), "the link to {link} names no file");
    ensure!(
        anchor.is_empty() || Page::read(&path)?.anchors.iter().any(|a| a == anchor),
        "the link to {link} names no heading"
    );
    Ok(())
}

pub fn span(code: &str, shell: &Shell) -> Result<()> {
    let words: Vec<_> = code.split_whitespace().collect();
    let is_pattern = code.contains(|c: char| c.is_ascii_uppercase() || "[*".contains(c));
    match words[..] {
        ["wavesmith", command, ref rest @ ..] if !command.contains(char::is_uppercase) => {
            let help = shell.expect(&format!("wavesmith {command} --help"), "", 0)?;
            let words = rest.iter().map(|word| word.trim_matches(['[', ']']));
            let ours = words.take_while(|word| *word != "--");
            for option in ours.filter(|word| word.starts_with("--")) {
                let is_listed = help.split_whitespace().any(|word| word == option);
                ensure!(is_listed, "`{command}` has no option {option}");
            }
        }
        _ if is_pattern => {}
        ["cargo", "xtask", _, ..] => drop(crate::Task::try_parse_from(&words[1..])?),
        ["apt", "install", _, ..] => drop(shell.expect(code, "", 0)?),
        [path] if SOURCE_FOLDERS.iter().any(|folder| path.starts_with(folder)) => {
            ensure!(Path::new(path).exists(), "there is no {path}");
        }
        _ => {}
    }
    Ok(())
}
