//! Code objects to text that assembles to the same code, descriptors, metadata and data.
//!
//! Each section is cut into spans at its symbols. A quick pass over the spans finds what branches
//! and PC-relative sequences point at, and gives those places names. A second pass prints, so the
//! text streams out and only the names are held.

mod code;
mod colour;
mod data;
mod descriptor;
mod header;
mod names;
mod output;
mod plan;
mod printer;
mod scan;
mod vliw;

pub use vliw::print as disassemble_vliw;

use output::Output;
use plan::Plan;
use std::io::{self, Write};
use wavesmith_hsaco::{
    CodeObject, Document, FileKind, Section, SectionFlags, SectionKind, Version,
};
use wavesmith_isa::{Features, Target};

#[derive(Clone, Copy, Debug, Default)]
pub struct Options<'a> {
    /// Only this kernel, with the functions and data that it refers to.
    pub kernel: Option<&'a str>,
    /// Each instruction's address and dwords, in a comment.
    pub addresses: bool,
    /// ANSI colours.
    pub colour: bool,
}

/// What the code turned out to be.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Summary {
    pub instructions: u64,
    /// Bytes of code that no instruction's text would give back, and that are shown as data.
    pub undecoded_bytes: u64,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("there is no kernel `{name}`; {known}")]
    NoSuchKernel { name: String, known: String },
    #[error(transparent)]
    Object(#[from] wavesmith_hsaco::Error),
    #[error("cannot write the disassembly")]
    Write(#[from] io::Error),
}

pub fn disassemble(
    object: &CodeObject,
    options: &Options,
    sink: &mut dyn Write,
) -> Result<Summary, Error> {
    disassemble_with_comments(object, options, &[], sink)
}

/// Each comment is one line, and goes before the instruction at its address. They are in address order.
pub fn disassemble_with_comments(
    object: &CodeObject,
    options: &Options,
    comments: &[(u64, String)],
    sink: &mut dyn Write,
) -> Result<Summary, Error> {
    if object.target.has(Features::VLIW) {
        let object = wavesmith_vliw::Object::parse(object.bytes);
        return vliw::print(
            &object.map_err(wavesmith_hsaco::Error::from)?,
            options,
            sink,
        );
    }
    let kernel = options.kernel.map(|name| find_kernel(object, name));
    let kernel = kernel.transpose()?;
    let documents = object.documents()?;
    let printable = documents.iter().try_for_each(Document::check_printable);
    printable.map_err(wavesmith_hsaco::Error::from)?;
    let plan = Plan::new(object, kernel);
    let mut output = Output::new(sink, options.colour);
    header::print_start(&plan, &mut output)?;
    let summary = printer::print_sections(&plan, options, comments, true, &mut output)?;
    header::print_metadata(&plan, documents, &mut output)?;
    output.finish()?;
    Ok(summary)
}

/// The code of a kernel and of the functions that it refers to, each piece with its address.
pub fn code_of<'a>(object: &CodeObject<'a>, kernel: &str) -> Result<Vec<(u64, &'a [u8])>, Error> {
    let plan = Plan::new(object, Some(find_kernel(object, kernel)?));
    let mut code = Vec::new();
    for (section, planned) in object.sections.iter().zip(&plan.sections) {
        let spans = planned.spans.iter();
        for span in spans.filter(|span| span.is_kept && span.content == plan::Content::Code) {
            let address = section.address + span.range.start as u64;
            code.push((address, &section.data[span.range.clone()]));
        }
    }
    Ok(code)
}

/// Disassembles bare instruction bytes.
pub fn disassemble_raw(
    target: Target,
    code: &[u8],
    options: &Options,
    sink: &mut dyn Write,
) -> Result<Summary, Error> {
    if target.has(Features::VLIW) {
        return vliw::print_raw(target, code, options, sink);
    }
    let text = Section {
        name: ".text",
        kind: SectionKind::Bytes,
        flags: SectionFlags {
            allocated: true,
            writable: false,
            executable: true,
        },
        address: 0,
        size: code.len() as u64,
        alignment: 1,
        data: code,
        relocations: Vec::new(),
    };
    let object = CodeObject {
        bytes: code,
        kind: FileKind::Relocatable,
        version: Version::default(),
        target,
        segments: Vec::new(),
        sections: vec![text],
        symbols: Vec::new(),
        dynamic_relocations: Vec::new(),
        notes: Vec::new(),
        kernels: Vec::new(),
    };
    let kernel = options.kernel.map(|name| find_kernel(&object, name));
    let plan = Plan::new(&object, kernel.transpose()?);
    let mut output = Output::new(sink, options.colour);
    header::print_target(&object, &mut output)?;
    let summary = printer::print_sections(&plan, options, &[], false, &mut output)?;
    output.finish()?;
    Ok(summary)
}

fn find_kernel(object: &CodeObject, name: &str) -> Result<usize, Error> {
    let found = object.kernel(name).and_then(|found| {
        let mut kernels = object.kernels.iter();
        kernels.position(|kernel| kernel.symbol == found.symbol)
    });
    found.ok_or_else(|| {
        let names: Vec<_> = object.kernels.iter().map(|kernel| kernel.name).collect();
        no_such_kernel(name, &names)
    })
}

fn no_such_kernel(name: &str, names: &[&str]) -> Error {
    const MOST_LISTED: usize = 10;
    let known = match names.len() {
        0 => "this code has none".into(),
        1..=MOST_LISTED => format!("there are: {}", names.join(", ")),
        count => format!("`wavesmith info` lists all {count}"),
    };
    let name = name.to_owned();
    Error::NoSuchKernel { name, known }
}
