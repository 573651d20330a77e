use crate::{files, input::Input};
use anyhow::{Context, Result};
use std::path::PathBuf;
use wavesmith::compile::{Emit, Language};

/// Compile OpenCL C or HIP device code, with clang
#[derive(clap::Args)]
#[command(
    mut_arg("file", |file| file.help("OpenCL C (.cl) or HIP (.hip, .cpp) source")),
    mut_arg("target", |target| target.required(true).help("`gfx803`, `gfx906:xnack-` or a chip's name"))
)]
pub struct Args {
    #[command(flatten)]
    input: Input,
    /// Write assembly, not a code object
    #[arg(short = 'S')]
    assembly: bool,
    /// The file to write; `-` is standard output
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
}

pub fn run(args: Args) -> Result<()> {
    let file = &args.input.file;
    let unknown = || {
        format!(
            "{} is not named as OpenCL C (.cl) or HIP (.hip, .cpp)",
            file.display()
        )
    };
    let language = Language::of_path(file).with_context(unknown)?;
    let emit = if args.assembly {
        Emit::Assembly
    } else {
        Emit::CodeObject
    };
    files::write(&args.output, &args.input.compile(language, emit)?)
}
