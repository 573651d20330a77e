use crate::{
    files,
    input::{Input, logged, passed_on, show},
};
use anyhow::{Context, Result, ensure};
use std::path::PathBuf;
use wavesmith::asm::disasm;
use wavesmith::compile::{
    Emit, HsailFile, Language,
    hip::{self, Hip},
};
use wavesmith::{Target, hsaco::CodeObject};

/// Compile OpenCL C, HIP or HSAIL, with clang and LLVM
#[derive(clap::Args)]
#[command(
    mut_arg("file", |file| file.help("OpenCL C (.cl), HIP (.hip, .cpp) or HSAIL (.hsail, .brig)")),
    mut_arg("target", |target| target.required(true).help("`gfx803`, `gfx906:xnack-` or a chip's name"))
)]
pub struct Args {
    #[command(flatten)]
    input: Input,
    /// Write assembly, not a code object
    #[arg(short = 'S')]
    assembly: bool,
    /// Build a whole HIP program, host code included, to run under `exec`
    #[arg(long, conflicts_with = "assembly")]
    program: bool,
    /// The file to write; `-` is standard output
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
}

pub fn run(args: Args) -> Result<()> {
    let file = &args.input.file;
    files::protect(file);
    if args.program {
        return build_program(&args);
    }
    if Language::of_path(file).is_none()
        && let Some(hsail) = args.input.hsail(&files::map(file)?, &show)?
    {
        let target = args.input.given_target()?;
        let output = match args.assembly {
            true => listing(hsail, target)?,
            false => passed_on(hsail.compile(target), &show)?,
        };
        return files::write(&args.output, &output);
    }
    let unknown = || {
        format!(
            "{} is not named as OpenCL C (.cl), HIP (.hip, .cpp) or HSAIL (.hsail, .brig)",
            file.display()
        )
    };
    let language = Language::of_path(file).with_context(unknown)?;
    let emit = if args.assembly {
        Emit::Assembly
    } else {
        Emit::CodeObject
    };
    files::write(&args.output, &args.input.compile(language, emit, &show)?)
}

fn build_program(Args { input, output, .. }: &Args) -> Result<()> {
    ensure!(
        Language::of_path(&input.file) == Some(Language::Hip),
        "{} is not named as HIP (.hip, .cpp)",
        input.file.display()
    );
    let target = input.given_target()?;
    let hip = Hip::find(target, &hip::runtimes())?;
    let program = logged(
        hip.build(&input.file, target, &input.all_clang_flags()),
        &show,
    )?;
    let mut output = files::Output::create(output)?;
    output.write(&program)?;
    output.make_executable()?;
    output.commit()
}

fn listing(file: HsailFile, target: Target) -> Result<Vec<u8>> {
    let (listing, mut text) = (passed_on(file.listing(target), &show)?, Vec::new());
    let object = CodeObject::parse(&listing.code_object)?;
    disasm::disassemble_with_comments(&object, &Default::default(), &listing.comments, &mut text)?;
    Ok(text)
}
