//! The docs are true: their commands run and print what they show, their sources assemble, and
//! their links lead somewhere.

mod blocks;
mod excerpt;
mod page;
mod references;
mod shell;

pub use page::{CodeBlock, Page};
pub use shell::replay;

use super::Options;
use crate::tools;
use anyhow::{Result, ensure};
use shell::Shell;
use std::path::{Path, PathBuf};

pub fn run(options: &Options) -> Result<()> {
    let wavesmith = tools::build_wavesmith(options.release)?;
    let mut paths: Vec<PathBuf> = Vec::new();
    for pattern in ["README.md", "CONTRIBUTING.md", "docs/**/*.md"] {
        paths.extend(glob::glob(pattern)?.collect::<Result<Vec<_>, _>>()?);
    }
    let mut faults = not_in_readme(&paths[1..])?;
    paths.retain(|path| options.chooses(&path.to_string_lossy()));
    for found in tools::parallel_map(&paths, |path| check_page(path, &wavesmith, options)) {
        faults.extend(found?);
    }
    ensure!(faults.is_empty(), "\n{}", faults.join("\n"));
    Ok(())
}

fn not_in_readme(paths: &[PathBuf]) -> Result<Vec<String>> {
    let readme = Page::read("README.md")?;
    let is_linked = |path: &Path| readme.links.iter().any(|l| Path::new(&l.text) == path);
    let missing = paths.iter().filter(|path| !is_linked(path));
    let fault = |path: &PathBuf| format!("README.md: no link to {}", path.display());
    Ok(missing.map(fault).collect())
}

/// Blocks run in their order and share a folder, so a command can use what an earlier one wrote.
fn check_page(path: &Path, wavesmith: &Path, options: &Options) -> Result<Vec<String>> {
    let page = Page::read(path)?;
    let shell = Shell::new(wavesmith, options.release)?;
    let blocks = (page.blocks.iter()).map(|b| (b.line, blocks::check(b, &shell, options.sample)));
    let links = (page.links.iter()).map(|link| (link.line, references::link(&page, &link.text)));
    let spans = (page.spans.iter()).map(|span| (span.line, references::span(&span.text, &shell)));
    let mut faults = Vec::new();
    for (line, result) in blocks.chain(links).chain(spans) {
        if let Err(error) = result {
            faults.push(format!("{}:{line}: {error:#}", path.display()));
        }
    }
    Ok(faults)
}
