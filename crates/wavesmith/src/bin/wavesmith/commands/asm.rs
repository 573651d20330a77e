use crate::{
    files,
    input::{Input, show},
};
use anyhow::Result;
use std::path::PathBuf;
use wavesmith::asm::{Emit, Options};
use wavesmith::hsaco::Version;

/// Assemble a source to a code object that is ready to load
#[derive(clap::Args)]
#[command(
    mut_arg("file", |file| file.help("Assembly source, in LLVM's syntax or the kernel language")),
    mut_arg("clang_flags", |flags| flags.hide(true).conflicts_with("output"))
)]
pub struct Args {
    #[command(flatten)]
    input: Input,
    /// What to write
    #[arg(long, value_enum, default_value = "hsaco")]
    emit: Form,
    /// From 2 to 6 [default: 4, or what the source declares or needs]
    #[arg(long, value_name = "N", value_parser = version)]
    code_object_version: Option<Version>,
    /// Add a DWARF line table, so that faults name a source line
    #[arg(short = 'g', long)]
    line_table: bool,
    /// The file to write; `-` is standard output
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Form {
    /// A linked code object
    Hsaco,
    /// A relocatable object, for ld.lld
    Obj,
    /// The bare bytes of the code
    Raw,
    /// Plain text for llvm-mc, with macros and the kernel language expanded
    Listing,
}

fn version(text: &str) -> Result<Version> {
    Ok(Version::from_number(text.parse()?)?)
}

pub fn run(args: Args) -> Result<()> {
    let options = Options {
        emit: match args.emit {
            Form::Hsaco => Emit::Hsaco,
            Form::Obj => Emit::Object,
            Form::Raw => Emit::Raw,
            Form::Listing => Emit::Listing,
        },
        version: args.code_object_version,
        line_table: args.line_table,
        ..Options::default()
    };
    let (output, _) = args
        .input
        .assemble(&files::map(&args.input.file)?, options, &show)?;
    files::write(&args.output, &output)
}
