//! HSAIL programs and files, to code objects.

use crate::{Error, link::link, llvm};
use std::{borrow::Cow, collections::BTreeSet, fs, io, path::Path, process::Command};
use wavesmith_hsaco::CodeObject;
use wavesmith_hsail::{Controls, Module, Options, Program, instruction_lines, is_brig};
use wavesmith_isa::Target;

const ASSEMBLER: &str = "HSAILasm";

/// A code object with all kernels of the program.
pub fn finalize(program: &Program, options: &Options) -> Result<Vec<u8>, Error> {
    let relocatable = llvm::compile(program.to_llvm(options)?, options.target)?;
    link(&relocatable).map_err(|cause| Error::Failed(format!("error: cannot link it: {cause}")))
}

/// One module, as BRIG or as text.
pub struct HsailFile<'a> {
    name: String,
    brig: Cow<'a, [u8]>,
    text: Option<Cow<'a, [u8]>>,
}

pub struct Listing {
    pub code_object: Vec<u8>,
    /// HSAIL lines, each with the address of the instruction that it goes before, in address order.
    pub comments: Vec<(u64, String)>,
}

impl<'a> HsailFile<'a> {
    /// `None` if the file is neither named as HSAIL nor starts as BRIG. Text is assembled.
    pub fn of(path: &Path, contents: &'a [u8]) -> Result<Option<Self>, Error> {
        let name = path.display().to_string();
        let is_named = |wanted| {
            path.extension()
                .is_some_and(|own| own.eq_ignore_ascii_case(wanted))
        };
        let (brig, text) = if is_brig(contents) || is_named("brig") {
            (contents.into(), None)
        } else if is_named("hsail") {
            let text = contents
                .strip_prefix("\u{feff}".as_bytes())
                .unwrap_or(contents);
            (convert("-assemble", &name, text)?.into(), Some(text.into()))
        } else {
            return Ok(None);
        };
        Ok(Some(Self { name, brig, text }))
    }

    /// If the file has text, the code object has a line table.
    pub fn compile(&self, target: Target) -> Result<Vec<u8>, Error> {
        let lines = self.text.as_deref().map(instruction_lines);
        let options = Options {
            target,
            controls: Controls::default(),
            lines: lines.as_deref().map(|lines| (&*self.name, lines)),
        };
        let compile = || {
            let mut program = Program::default();
            program.add(Module::read(&self.brig)?)?;
            finalize(&program, &options)
        };
        compile().map_err(|error| match error {
            Error::Hsail(error) => {
                let line = error
                    .instruction
                    .and_then(|index| lines.as_ref()?.get(index));
                let line = line.map_or(String::new(), |line| format!(":{line}"));
                Error::Failed(format!("error: {}{line}: {error}", self.name))
            }
            other => other,
        })
    }

    /// BRIG gets its lines from HSAILasm's text for it.
    pub fn listing(mut self, target: Target) -> Result<Listing, Error> {
        if self.text.is_none() {
            // Our reader names the place of a fault, so it goes first.
            let at_fault = |error| Error::Failed(format!("error: {}: {error}", self.name));
            Module::read(&self.brig).map_err(at_fault)?;
            self.text = Some(convert("-disassemble", &self.name, &self.brig)?.into());
        }
        let bytes = self.compile(target)?;
        let object = CodeObject::parse(&bytes).map_err(|error| Error::Failed(error.to_string()))?;
        let comments = comments(&object, self.text.as_deref().unwrap_or_default());
        Ok(Listing {
            code_object: bytes,
            comments,
        })
    }
}

fn comments(object: &CodeObject, text: &[u8]) -> Vec<(u64, String)> {
    let rows = object.lines().rows;
    let mut folded: BTreeSet<_> = instruction_lines(text).into_iter().collect();
    let mut with_code: BTreeSet<_> = rows.iter().map(|row| row.2).collect();
    folded.retain(|line| !with_code.contains(line));
    let text = String::from_utf8_lossy(text);
    let lines: Vec<_> = text.lines().collect();
    let show = |line: u32, remark: &str| {
        let source = lines.get(line as usize - 1).copied().unwrap_or_default();
        let words: Vec<_> = source.split_whitespace().collect();
        format!("{line}: {}{remark}", words.join(" "))
    };
    let (mut comments, mut previous) = (Vec::new(), None);
    let all_with_code = with_code.clone();
    for (addresses, _, line) in rows {
        if previous.replace(line) == Some(line) {
            continue;
        }
        // A line without code of its own stands before the next one that has some.
        if with_code.remove(&line) {
            let after = all_with_code
                .range(..line)
                .next_back()
                .map_or(0, |&before| before);
            let remarked = |&line| (addresses.start, show(line, "  (no code of its own)"));
            comments.extend(folded.range(after..line).map(remarked));
        }
        comments.push((addresses.start, show(line, "")));
    }
    comments
}

/// Runs the HSA Foundation's assembler, one way or the other.
fn convert(action: &str, name: &str, input: &[u8]) -> Result<Vec<u8>, Error> {
    let folder =
        tempfile::tempdir().map_err(Error::io("create a folder in", std::env::temp_dir()))?;
    let [from, to] = ["input", "output"].map(|file| folder.path().join(file));
    fs::write(&from, input).map_err(Error::io("write", &from))?;
    let mut command = Command::new(ASSEMBLER);
    command.arg(action).arg(&from).arg("-o").arg(&to);
    let finished = crate::process::finish(command).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => Error::NoToolchain(format!(
            "HSAIL text needs {ASSEMBLER}. On Debian or Ubuntu:\n    apt install hsail-tools"
        )),
        _ => Error::io("start", ASSEMBLER)(error),
    })?;
    if finished.failure.is_some() || !to.exists() {
        let status = finished.failure.map(|status| format!(" ({status})"));
        let (status, log) = (status.unwrap_or_default(), finished.log);
        return Err(Error::Failed(format!(
            "error: {ASSEMBLER} refuses {name}{status}\n{log}"
        )));
    }
    fs::read(&to).map_err(Error::io("read", to))
}
