use crate::replacement::{Replace, SourceCheck};
use crate::{files, input::Input};
use anyhow::{Context, Result, ensure};
use std::collections::BTreeSet;
use std::{fs, os::unix::fs::PermissionsExt, path::PathBuf};
use wavesmith::hsaco::names;
use wavesmith::patch;
use wavesmith::{Target, capture::Capture};

/// Write a copy of a HIP program, a library, a bundle or a code object, with a kernel replaced
#[derive(clap::Args)]
#[command(
    mut_arg("file", |file| file.help("A HIP program or library, an offload bundle, or a code object")),
    mut_arg("target", |target| target.help("Only the code for this target; needed when there are several, and the new kernel names none"))
)]
pub struct Args {
    #[command(flatten)]
    input: Input,
    /// A kernel's name or a unique part of it, and the source or code object of the new one
    #[arg(long, value_name = "KERNEL=FILE", required = true, value_parser = Replace::parse)]
    replace: Vec<Replace>,
    #[command(flatten)]
    check: SourceCheck,
    /// The file to write
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
}

pub fn run(args: Args) -> Result<()> {
    let (file, name) = (files::map(&args.input.file)?, args.input.file.display());
    ensure!(
        !Capture::is_one(&args.input.file, &file),
        "{name} is a capture; `run` takes it with --replace"
    );
    let mut kernels = patch::kernels_in(&file).with_context(|| name.to_string())?;
    if let Some(wanted) = args.input.target {
        kernels.retain(|(_, own)| own.is_compatible_with(wanted));
        ensure!(!kernels.is_empty(), "{name} has no kernel for {wanted}");
    }
    let symbols = Vec::from_iter(kernels.iter().map(|(symbol, _)| symbol.as_str()));
    let (mut built, mut notes) = (Vec::new(), Vec::new());
    for replace in &args.replace {
        let symbol =
            symbols[names::choose(&replace.kernel, &symbols).with_context(|| name.to_string())?];
        let owners = kernels.iter().filter(|(own, _)| own == symbol);
        let targets = Vec::from_iter(owners.map(|&(_, target)| target));
        let only = Some(targets[0]).filter(|first| targets.iter().all(|it| it == first));
        let new = replace.build(&args.input, args.input.target.or(only))?;
        let (suited, others): (Vec<_>, _) =
            (targets.iter()).partition(|&&target| new.target.is_compatible_with(target));
        let kernel = names::demangled(symbol);
        ensure!(
            !suited.is_empty(),
            "{} is for {}, and {name} has `{kernel}` for {}",
            new.name,
            new.target,
            list(&others)
        );
        let mut note = format!("replaced `{kernel}` for {}", list(&suited));
        if !others.is_empty() {
            note += &format!("; it stays as it was for {}", list(&others));
        }
        notes.push(note);
        built.push((symbol, replace, new));
    }
    let replacements =
        (built.iter()).map(|(symbol, replace, new)| (*symbol, replace.with(new, args.check)));
    let pieces = patch::patch(&file, &Vec::from_iter(replacements));
    let pieces = pieces.with_context(|| format!("cannot patch {name}"))?;

    let mut output = files::Output::create(&args.output)?;
    pieces.iter().try_for_each(|piece| output.write(piece))?;
    if fs::metadata(&args.input.file)?.permissions().mode() & 0o111 != 0 {
        output.make_executable()?;
    }
    output.commit()?;
    notes.iter().for_each(|note| tell!("{note}"));
    Ok(())
}

fn list(targets: &[Target]) -> String {
    let names = BTreeSet::from_iter(targets.iter().map(Target::to_string));
    Vec::from_iter(names).join(", ")
}
