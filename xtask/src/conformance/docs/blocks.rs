//! How each kind of code block is checked. CONTRIBUTING.md describes the same for those who write one.

use super::{CodeBlock, excerpt, replay, shell::Shell};
use anyhow::{Context, Result, bail, ensure};
use std::fs;

const COMMENTS: [&str; 6] = ["excerpt", "file", "inside", "run", "status", "target"];

/// The exit status for options that the command does not take.
const BAD_USAGE: i32 = 2;

pub fn check(block: &CodeBlock, shell: &Shell, sample: bool) -> Result<()> {
    for (key, _) in &block.comments {
        ensure!(COMMENTS.contains(&&**key), "unknown comment `{key}`");
    }
    ensure!(!block.language.is_empty(), "the block names no language");
    match block.comment("run") {
        Some("ci" | "rocm") => return Ok(()),
        Some("slow") if sample => return Ok(()),
        Some("slow") | None => {}
        Some(other) => bail!("`run` is ci, rocm or slow, not `{other}`"),
    }
    if let Some(file) = block.comment("excerpt") {
        let whole = fs::read_to_string(file).with_context(|| file.to_owned())?;
        let is_there = excerpt::is_part_of(&block.text, &whole);
        ensure!(is_there, "{file} does not have these lines");
        return Ok(());
    }

    let status = block.comment("status").map_or(Ok(0), str::parse)?;
    let file = block.comment("file").unwrap_or("snippet");
    let target = block.comment("target");
    let target = target.map_or(String::new(), |name| format!("--target {name}"));
    let on_file = |command: &str| {
        shell.write(file, &whole_source(block)?)?;
        shell.expect(command, "", status).map(drop)
    };
    match &*block.language {
        "console" => replay(&block.text, status, |script, input, status| {
            shell.expect(script, input, status)
        }),
        "sh" => shell.expect(&block.text, "", status).map(drop),
        "synopsis" => synopsis(&block.text, shell),
        // `check` is for GCN and later.
        "asm" => on_file(&match block.text.contains(".r600_target") {
            true => format!("wavesmith asm {file} -o snippet.o"),
            false => format!("wavesmith check {file} {target}"),
        }),
        "c" if file.ends_with(".cl") => {
            on_file(&format!("wavesmith cc {file} {target} -o snippet.o"))
        }
        "toml" => on_file(&format!(
            "python3 -c 'import sys, tomllib; tomllib.load(sys.stdin.buffer)' < {file}"
        )),
        // Debian 12's Neovim is older than the calls that the docs use, so it only compiles them.
        "lua" => on_file(&format!(
            "nvim --headless --clean -c 'lua os.exit(loadfile(\"{file}\") and 0 or 1)'"
        )),
        "text" => Ok(()),
        other => bail!("a `{other}` block must be an excerpt of a file"),
    }
}

/// A fragment takes the place of the gap in its `inside` comment. Its own gaps are left out.
fn whole_source(block: &CodeBlock) -> Result<String> {
    let lines = block.text.split_inclusive('\n');
    let text: String = lines.filter(|line| line.trim() != excerpt::GAP).collect();
    let Some(outer) = block.comment("inside") else {
        return Ok(text);
    };
    let parts = outer.split_once(excerpt::GAP);
    let (before, after) = parts.context("`inside` has no `...` for the block")?;
    Ok(format!("{before}{text}{after}\n"))
}

/// Each line is a form of the command, which must take all the options that it shows at once.
/// A last line `NAME = OPTIONS` is an abbreviation.
fn synopsis(text: &str, shell: &Shell) -> Result<()> {
    let mut text = text.replace(['[', ']'], "").replace("...", "");
    if let Some((forms, abbreviation)) = text.split_once("\n\n") {
        let (name, options) = abbreviation.split_once(" = ").context("expected ` = `")?;
        text = forms.replace(name, options.trim());
    }
    for form in text.lines() {
        let words: Vec<_> = form.split_whitespace().map(sample_value).collect();
        let command = words.join(" ");
        let (status, printed) = shell.run(&command, "")?;
        ensure!(
            words.first() == Some(&"wavesmith") && status != BAD_USAGE,
            "`{command}` is refused:\n{printed}"
        );
    }
    Ok(())
}

/// Files keep their made-up names, so a command ends as soon as it has accepted its options.
fn sample_value(word: &str) -> &str {
    match word {
        "N" | "X,Y,Z" | "ARG" | "BYTES" | "SECONDS" | "NUMBERS" | "X" => "4",
        "KERNEL=FILE" | "N=FILE" => "4=FILE",
        "TYPE" => "f32",
        "SIZE" => "1G",
        "T" => "gfx900",
        "D" => "cpu",
        "SHELL" => "bash",
        _ => word.split('|').next().unwrap_or(word),
    }
}
