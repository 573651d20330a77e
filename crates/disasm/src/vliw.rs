//! Evergreen and Northern Islands objects. Each clause is printed where it runs.
//!
//! A kernel's text is used only if the assembler makes the same bytes of it. Any other is shown as
//! data, with what could be read of it in comments.

use super::names::token;
use super::output::Output;
use super::{Error, Options, Summary, no_such_kernel};
use std::collections::BTreeSet;
use std::fmt::{self, Formatter};
use std::io::{self, Write};
use std::ops::Range;
use wavesmith_isa::Target;
use wavesmith_vliw::{
    Function, KERNEL_ALIGNMENT, Listing, Names, Object, PADDING, SLOT_NAMES, Statement, Symbol,
    Usage,
};

const COMMENT_COLUMN: usize = 56;

/// Takes the bytes for one kernel.
pub(super) fn print_raw(
    target: Target,
    text: &[u8],
    options: &Options,
    sink: &mut dyn Write,
) -> Result<Summary, Error> {
    let usage = Usage::of(target, &Listing::read(target, text, &|_| None));
    let function = Function {
        symbol: Symbol {
            name: "code",
            offset: 0,
            size: text.len() as u32,
            is_global: true,
        },
        resources: usage.resources(),
    };
    let object = Object {
        target,
        text,
        functions: vec![function],
        variables: Vec::new(),
        addresses: Vec::new(),
        signatures: None,
    };
    print(&object, options, sink)
}

pub fn print(object: &Object, options: &Options, sink: &mut dyn Write) -> Result<Summary, Error> {
    let kernels = object.functions.iter().filter(|it| it.is_kernel());
    let names: Vec<_> = kernels.map(|it| it.symbol.name).collect();
    if let Some(name) = options.kernel.filter(|name| !names.contains(name)) {
        return Err(no_such_kernel(name, &names));
    }
    let mut printer = Printer {
        object,
        addresses: options.addresses,
        out: Output::new(sink, options.colour),
        summary: Summary::default(),
    };
    writeln!(printer.out, "\t.r600_target \"{}\"", object.target)?;
    let mut end = 0;
    for function in &object.functions {
        let start = function.symbol.offset as usize;
        printer.data(end..without_padding(object.text, end..start))?;
        if options
            .kernel
            .is_none_or(|name| name == function.symbol.name)
        {
            printer.function(function)?;
        }
        end = start + function.symbol.size as usize;
    }
    printer.data(end..object.text.len())?;
    printer.variables()?;
    printer.out.finish()?;
    Ok(printer.summary)
}

/// Where a gap ends, less what the assembler itself puts before the next kernel.
fn without_padding(text: &[u8], gap: Range<usize>) -> usize {
    let room = gap.len().min(KERNEL_ALIGNMENT as usize - 4);
    let dwords = text[gap.end - room..gap.end].rchunks_exact(4);
    gap.end - 4 * dwords.take_while(|it| *it == PADDING.to_le_bytes()).count()
}

struct Printer<'a, 'o> {
    object: &'a Object<'a>,
    addresses: bool,
    out: Output<'o>,
    summary: Summary,
}

/// A label's id counts from its kernel, and a symbol's is an index into the object's addresses.
struct InKernel<'a>(&'a Object<'a>, u32);

impl Names for InKernel<'_> {
    fn label(&self, id: u32, f: &mut Formatter) -> fmt::Result {
        write!(f, ".L{:x}", self.1 + 8 * id)
    }

    fn symbol(&self, id: u32, f: &mut Formatter) -> fmt::Result {
        let (_, value) = self.0.addresses[id as usize];
        match self.0.variable_at(value) {
            Some((index, 0)) => f.write_str(&token(self.0.variables[index].name)),
            Some((index, offset)) => write!(f, "{}+{offset}", token(self.0.variables[index].name)),
            None => write!(f, ".text+{value}"),
        }
    }
}

impl Printer<'_, '_> {
    fn address_at(&self, offset: usize) -> Option<u32> {
        let addresses = &self.object.addresses;
        let index = addresses.binary_search_by_key(&offset, |&(at, _)| at as usize);
        index.ok().map(|index| index as u32)
    }

    fn function(&mut self, function: &Function) -> io::Result<()> {
        let (target, code) = (self.object.target, self.object.code_of(function));
        let Function { symbol, resources } = *function;
        let (name, start) = (token(symbol.name), symbol.offset as usize);
        let listing = Listing::read(target, code, &|offset| self.address_at(start + offset));
        writeln!(
            self.out,
            "\n\t.r600_kernel {name} registers:{} stack:{} lds:{}",
            resources.registers, resources.stack_entries, resources.lds_bytes
        )?;
        let is_exact = listing.error.is_none() && listing.gives_back(target, code);
        self.lines(&listing, symbol.offset, if is_exact { "" } else { "; " })?;
        if is_exact {
            self.summary.instructions += listing.lines.len() as u64;
        } else {
            match listing.error {
                Some(error) => writeln!(self.out, "\t; {error}")?,
                None => writeln!(self.out, "\t; the assembler would make other bytes of this")?,
            }
            self.summary.undecoded_bytes += code.len() as u64;
            self.bytes(start..start + code.len())?;
        }
        writeln!(self.out, "\t.end_r600_kernel")?;
        match symbol.is_global {
            true => Ok(()),
            false => writeln!(self.out, "\t.local {name}"),
        }
    }

    fn lines(&mut self, listing: &Listing, start: u32, prefix: &str) -> io::Result<()> {
        let names = InKernel(self.object, start);
        let labels = listing
            .lines
            .iter()
            .filter_map(|line| match line.statement {
                Statement::Word { label, .. } => label,
                Statement::Alu { .. } => None,
            });
        let mut labels: BTreeSet<_> = labels.collect();
        let print_label = |out: &mut Output, id| {
            writeln!(out, "{prefix}{}:", fmt::from_fn(|f| names.label(id, f)))
        };
        let mut text = String::new();
        for line in &listing.lines {
            let indent = match line.statement {
                Statement::Alu { joins: true, .. } => " || ",
                Statement::Word { word, .. } if !word.op.is_fetch() => {
                    if let Some(id) = labels.take(&(line.offset as u32 / 8)) {
                        print_label(&mut self.out, id)?;
                    }
                    ""
                }
                _ => "    ",
            };
            text.clear();
            let shown = line.text(self.object.target, &names);
            fmt::write(&mut text, format_args!("{prefix}{indent}{shown}"))
                .map_err(io::Error::other)?;
            let slot = line.slot.map(|slot| SLOT_NAMES[usize::from(slot)]);
            match (slot, self.addresses) {
                (None, false) => writeln!(self.out, "\t{text}")?,
                (Some(slot), false) => writeln!(self.out, "\t{text:COMMENT_COLUMN$} ; {slot}")?,
                (slot, true) => {
                    let (slot, at) = (slot.unwrap_or(' '), start as usize + line.offset);
                    write!(self.out, "\t{text:COMMENT_COLUMN$} ; {slot} {at:06x}:")?;
                    let is_fetch = matches!(line.statement, Statement::Word { word, .. } if word.op.is_fetch());
                    let bytes = &self.object.text[at..][..if is_fetch { 12 } else { 8 }];
                    for dword in bytes.as_chunks().0 {
                        write!(self.out, " {:08x}", u32::from_le_bytes(*dword))?;
                    }
                    writeln!(self.out)?;
                }
            }
        }
        (labels.into_iter()).try_for_each(|id| print_label(&mut self.out, id))
    }

    /// What lies between kernels, with a label for each variable.
    fn data(&mut self, mut range: Range<usize>) -> io::Result<()> {
        let variables = &self.object.variables;
        let first = variables.partition_point(|it| (it.offset as usize) < range.start);
        let within = |it: &&Symbol| (it.offset as usize) < range.end;
        for variable in variables[first..].iter().take_while(within) {
            self.bytes(range.start..variable.offset as usize)?;
            range.start = variable.offset as usize;
            writeln!(self.out, "\n{}:", token(variable.name))?;
        }
        self.bytes(range)
    }

    fn bytes(&mut self, mut range: Range<usize>) -> io::Result<()> {
        while !range.is_empty() {
            let has_dword = range.len() >= 4;
            if let Some(id) = self.address_at(range.start).filter(|_| has_dword) {
                let names = InKernel(self.object, 0);
                writeln!(
                    self.out,
                    "\t.long {}",
                    fmt::from_fn(|f| names.symbol(id, f))
                )?;
                range.start += 4;
                continue;
            }
            let most = range.len().min(16);
            let is_plain = |length: &usize| self.address_at(range.start + length).is_none();
            let length = 1 + (1..most).take_while(is_plain).count();
            let (directive, size) = if length >= 4 {
                (".long", 4)
            } else {
                (".byte", 1)
            };
            let bytes = &self.object.text[range.start..][..length - length % size];
            let number = |it: &[u8]| it.iter().rfold(0, |all, &byte| all << 8 | u32::from(byte));
            let numbers = bytes
                .chunks(size)
                .map(|it| format!("{:#01$x}", number(it), 2 + 2 * size));
            writeln!(
                self.out,
                "\t{directive} {}",
                numbers.collect::<Vec<_>>().join(", ")
            )?;
            range.start += bytes.len();
        }
        Ok(())
    }

    fn variables(&mut self) -> io::Result<()> {
        for variable in &self.object.variables {
            let name = token(variable.name);
            writeln!(self.out, "\t.type {name}, @object")?;
            writeln!(self.out, "\t.size {name}, {}", variable.size)?;
            if variable.is_global {
                writeln!(self.out, "\t.globl {name}")?;
            }
        }
        Ok(())
    }
}
