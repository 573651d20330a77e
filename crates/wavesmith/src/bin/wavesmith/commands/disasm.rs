use crate::{
    files,
    input::{Input, passed_on, show},
};
use anyhow::{Context, Result};
use std::io;
use wavesmith::asm::disasm::{self, Options};
use wavesmith::hsaco::{self, CodeObject};

/// Print a code object as assembly that builds it again
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    input: Input,
    /// The file is bare instruction bytes
    #[arg(long, requires = "target", conflicts_with = "kernel")]
    raw: bool,
    /// Only the kernel with this name or unique part of one, with the functions and data that it refers to
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
    /// Show each instruction's address and encoding in a comment
    #[arg(long)]
    addresses: bool,
}

pub fn run(args: Args) -> Result<()> {
    let contents = files::map(&args.input.file)?;
    let name = args.input.file.display();
    let stdout = io::stdout();
    let options = Options {
        kernel: args.kernel.as_deref(),
        addresses: args.addresses,
        colour: anstream::AutoStream::choice(&stdout) != anstream::ColorChoice::Never,
    };
    let summary = match args.input.target.filter(|_| args.raw) {
        Some(target) => {
            if hsaco::is_elf(&contents) {
                tell!("warning: {name} is an ELF file; without --raw it is read as one");
            }
            disasm::disassemble_raw(target, &contents, &options, &mut stdout.lock())
        }
        None if let Some(file) = args.input.hsail(&contents, &show)? => {
            let listing = passed_on(file.listing(args.input.given_target()?), &show)?;
            let (object, comments) = (CodeObject::parse(&listing.code_object)?, listing.comments);
            let symbols = Vec::from_iter(object.kernels.iter().map(|kernel| kernel.name));
            let kernel = options
                .kernel
                .map(|wanted| hsaco::names::choose(wanted, &symbols));
            let kernel = kernel.transpose()?.map(|index| symbols[index]);
            disasm::disassemble_with_comments(
                &object,
                &Options { kernel, ..options },
                &comments,
                &mut stdout.lock(),
            )
        }
        None => {
            let built = args
                .input
                .build_from(&contents, options.kernel, false, &show)?;
            let kernel = built.kernel.as_deref();
            let (object, options) = (
                CodeObject::parse(&built.bytes)?,
                Options { kernel, ..options },
            );
            disasm::disassemble(&object, &options, &mut stdout.lock())
        }
    };
    let undecoded = summary.with_context(|| name.to_string())?.undecoded_bytes;
    if undecoded != 0 {
        tell!("note: {undecoded} bytes of code are no instruction, and are shown as data");
    }
    Ok(())
}
