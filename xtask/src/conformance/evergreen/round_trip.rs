//! clang's code disassembles whole, breaks none of our rules, and assembles to the same bytes.

use super::{KERNELS, Suite};
use crate::test_kernel::TestKernel;
use crate::tools;
use anyhow::{Context, Result, ensure};
use std::{
    fs,
    path::{Path, PathBuf},
};
use wavesmith_disasm as disasm;
use wavesmith_hsaco::CodeObject;

const TARGETS: [&str; 2] = ["cedar", "cayman"];
const SAMPLE_STRIDE: usize = 83;

/// An OpenCL C file, and clang's flags for it.
type Program = (PathBuf, Vec<String>);

pub(super) fn run(suite: &Suite) -> Result<()> {
    let own = TestKernel::find(&KERNELS, None)?;
    let flags = |kernel: &TestKernel| kernel.flags().into_iter().map(String::from).collect();
    let mut programs: Vec<Program> = own.iter().map(|it| (it.path.clone(), flags(it))).collect();
    let piglit = PathBuf::from(format!(
        "/usr/lib/{}-linux-gnu/piglit",
        std::env::consts::ARCH
    ));
    for folder in ["tests/cl/program", "generated_tests/cl"] {
        find_piglit_programs(&piglit.join(folder), &suite.folder, &mut programs)?;
    }
    programs.sort();
    let stride = if suite.options.sample {
        SAMPLE_STRIDE
    } else {
        1
    };
    let programs: Vec<_> = programs.iter().enumerate().step_by(stride).collect();
    for target in TARGETS {
        let outcomes = tools::parallel_map(&programs, |(index, (source, flags))| {
            let object = suite.folder.join(format!("{index}-{target}.o"));
            let flags: Vec<_> = flags.iter().map(String::as_str).collect();
            suite.compile(source, target, &flags, &object).ok()?;
            Some(
                check(&object)
                    .with_context(|| format!("{} as {}", source.display(), object.display())),
            )
        });
        let (mut built, mut instructions, mut failures) = (0, 0, 0);
        for outcome in outcomes.into_iter().flatten() {
            built += 1;
            match outcome {
                Ok(count) => instructions += count,
                Err(error) => {
                    eprintln!("    {error:#}");
                    failures += 1;
                }
            }
        }
        eprintln!(
            "{target}: clang builds {built} of {} programs; {} come back whole, with {instructions} instructions",
            programs.len(),
            built - failures
        );
        ensure!(2 * built > programs.len(), "clang builds too few of them");
        ensure!(failures == 0, "{failures} do not come back on {target}");
    }
    Ok(())
}

/// Returns the number of instructions.
fn check(object: &Path) -> Result<u64> {
    let (bytes, mut text) = (fs::read(object)?, Vec::new());
    let summary = disasm::disassemble(&CodeObject::parse(&bytes)?, &Default::default(), &mut text)?;
    ensure!(
        summary.undecoded_bytes == 0,
        "{} bytes are not decoded",
        summary.undecoded_bytes
    );
    // The assembler refuses a bundle that breaks a rule, and splits a clause that LLVM made too long.
    let checked = str::from_utf8(&text)?.replace(" unchecked", "");
    if checked.len() < text.len() {
        wavesmith_language::assemble(&checked, &Default::default())?;
    }
    let again = object.with_extension("again.o");
    fs::write(
        &again,
        wavesmith_language::assemble(&text, &Default::default())?,
    )?;
    ensure!(
        tools::section(object, ".text")? == tools::section(&again, ".text")?,
        "the code differs"
    );
    let again = fs::read(again)?;
    let [ours, theirs] = [&again, &bytes].map(|bytes| wavesmith_vliw::Object::parse(bytes));
    ensure!(
        ours? == theirs?,
        "the symbols, resources or relocations differ"
    );
    Ok(summary.instructions)
}

/// A test is a source with its settings in a comment, or settings that name a source.
fn find_piglit_programs(folder: &Path, work: &Path, programs: &mut Vec<Program>) -> Result<()> {
    let entries =
        fs::read_dir(folder).with_context(|| format!("cannot list {}", folder.display()))?;
    for entry in entries {
        let path = entry?.path();
        if path.is_dir() {
            find_piglit_programs(&path, work, programs)?;
            continue;
        }
        let extension = path.extension().unwrap_or_default();
        if extension != "cl" && extension != "program_test" {
            continue;
        }
        let text = String::from_utf8_lossy(&fs::read(&path)?).into_owned();
        let setting = |key: &str| {
            let value = text
                .lines()
                .find_map(|line| line.trim().strip_prefix(key)?.strip_prefix(':'));
            value
                .unwrap_or_default()
                .split('#')
                .next()
                .unwrap_or_default()
                .trim()
        };
        let flags = setting("build_options")
            .split_whitespace()
            .map(String::from)
            .collect();
        match setting("program_source_file") {
            "" if extension == "cl" => programs.push((path, flags)),
            "" => {}
            // `cc` knows a language by the file's name.
            name => {
                let copy = work.join(name).with_added_extension("cl");
                fs::copy(folder.join(name), &copy)?;
                programs.push((copy, flags));
            }
        }
    }
    Ok(())
}
