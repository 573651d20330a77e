//! Prints the planned sections: their symbols, labels and alignment, around code and data.

use super::names::{Name, SectionOffset, token};
use super::output::Output;
use super::plan::{Content, Mark, Plan, Reference, Span, Spelling};
use super::{Options, Summary, descriptor};
use std::io::{self, Write};
use wavesmith_hsaco::{
    Binding, FileKind, KernelDescriptor, Layout, RelocationKind, Section, SectionKind, Symbol,
    SymbolKind, Visibility,
};
use wavesmith_isa::{InstructionSet, Lister, Target};

const ENTRY_ALIGNMENT: usize = KernelDescriptor::ENTRY_ALIGNMENT as usize;
/// `s_nop 0`, with which `.p2align` pads code.
const NOP: [u8; 4] = 0xbf80_0000u32.to_le_bytes();

/// One section while it is printed. `marks` and `references` hold what is still to come.
pub struct Printer<'a, 'o> {
    pub plan: &'a Plan<'a>,
    pub options: &'a Options<'a>,
    pub comments: &'a [(u64, String)],
    pub out: &'a mut Output<'o>,
    pub lister: &'a mut Lister,
    pub index: usize,
    pub section: &'a Section<'a>,
    pub summary: &'a mut Summary,
    marks: &'a [(usize, Mark)],
    pub references: &'a [Reference],
}

/// Code comes first, since that is what a reader is after.
pub fn print_sections(
    plan: &Plan,
    options: &Options,
    comments: &[(u64, String)],
    with_headers: bool,
    out: &mut Output,
) -> io::Result<Summary> {
    let (mut summary, mut lister) = (Summary::default(), Lister::new(plan.set));
    let mut order: Vec<_> = plan.object.sections.iter().enumerate().collect();
    order.sort_by_key(|(_, section)| !section.flags.executable);
    for (index, section) in order {
        let planned = &plan.sections[index];
        if !planned.spans.iter().any(|span| span.is_kept) {
            continue;
        }
        let mut printer = Printer {
            plan,
            options,
            comments,
            out,
            lister: &mut lister,
            index,
            section,
            summary: &mut summary,
            marks: &planned.marks,
            references: &planned.references,
        };
        if with_headers {
            printer.header()?;
        }
        for span in planned.spans.iter().filter(|span| span.is_kept) {
            printer.span(span)?;
        }
        printer.marks_through(section.size as usize)?;
    }
    Ok(summary)
}

/// `.globl` and its like.
pub fn print_attributes(symbol: &Symbol, name: &str, out: &mut Output) -> io::Result<()> {
    let binding = match symbol.binding {
        Binding::Local => None,
        Binding::Global => Some(".globl"),
        Binding::Weak => Some(".weak"),
    };
    let visibility = match symbol.visibility {
        Visibility::Default => None,
        Visibility::Internal => Some(".internal"),
        Visibility::Hidden => Some(".hidden"),
        Visibility::Protected => Some(".protected"),
    };
    for directive in binding.into_iter().chain(visibility) {
        writeln!(out, "\t{directive} {name}")?;
    }
    match symbol.kind {
        SymbolKind::Function => writeln!(out, "\t.type {name},@function"),
        SymbolKind::Object => writeln!(out, "\t.type {name},@object"),
        SymbolKind::Kernel => writeln!(out, "\t.amdgpu_hsa_kernel {name}"),
        _ => Ok(()),
    }
}

impl Printer<'_, '_> {
    pub fn place(&self, offset: usize) -> SectionOffset {
        SectionOffset {
            section: self.index,
            offset,
        }
    }

    fn header(&mut self) -> io::Result<()> {
        let section = self.section;
        let writable = if section.flags.writable { "w" } else { "" };
        let executable = if section.flags.executable { "x" } else { "" };
        let kind = match section.kind {
            SectionKind::Zeros => "nobits",
            SectionKind::InitArray => "init_array",
            SectionKind::FiniArray => "fini_array",
            _ => "progbits",
        };
        let name = token(section.name);
        writeln!(
            self.out,
            "\n\t.section {name},\"a{writable}{executable}\",@{kind}"
        )?;
        if self.plan.object.kind == FileKind::Loadable && self.plan.kernel.is_none() {
            writeln!(self.out, "\t.section_address {:#x}", section.address)?;
        }
        Ok(())
    }

    fn is_entry(&self, offset: usize) -> bool {
        self.plan.entries.binary_search(&self.place(offset)).is_ok()
    }

    /// The alignment that a span has now, and that should outlast an edit before it.
    fn alignment_of(&self, span: &Span) -> usize {
        let start = span.range.start;
        let wanted = match span.content {
            _ if start == 0 => self.section.alignment as usize,
            _ if self.is_entry(start) => ENTRY_ALIGNMENT,
            Content::Data if self.plan.symbol_at(self.place(start)).is_some() => {
                self.section.alignment as usize
            }
            _ => 1,
        };
        1 << (start | wanted).trailing_zeros()
    }

    /// Where the padding before a kernel at `end` starts, and whether it is zeros, not `s_nop`.
    fn padding_before(&self, start: usize, end: usize) -> (usize, bool) {
        if !end.is_multiple_of(ENTRY_ALIGNMENT) || !self.is_entry(end) {
            return (end, false);
        }
        let marks = self.marks.iter().map(|&(offset, _)| offset);
        let fields = self.references.iter().map(|reference| reference.offset);
        let last_mark = marks.take_while(|&offset| offset < end).last();
        let last_field = fields.take_while(|&offset| offset < end).last();
        let ends_here = self
            .marks
            .iter()
            .take_while(|mark| mark.0 <= end)
            .any(|mark| matches!(*mark, (at, Mark::End(_)) if at == end));
        let floor = (start.max(end + 4 - ENTRY_ALIGNMENT.min(end)))
            .max(last_mark.unwrap_or(0))
            .max(last_field.map_or(0, |offset| offset + 8));
        if ends_here || floor >= end {
            return (end, false);
        }
        let (_, words) = self.section.data[floor..end].as_rchunks::<4>();
        let filler = words.last().filter(|&&word| word == [0; 4]).unwrap_or(&NOP);
        let count = words
            .iter()
            .rev()
            .take_while(|&word| word == filler)
            .count();
        (end - 4 * count, *filler != NOP)
    }

    fn span(&mut self, span: &Span) -> io::Result<()> {
        let (start, end) = (span.range.start, span.range.end);
        if start != 0 && self.plan.symbol_at(self.place(start)).is_some() {
            self.out.text("\n")?;
        }
        if let alignment @ 2.. = self.alignment_of(span) {
            writeln!(self.out, "\t.p2align {}", alignment.ilog2())?;
        }
        match span.content {
            Content::Code => {
                self.follow_wave_size(start)?;
                let (padding, is_zeros) = self.padding_before(start, end);
                let padding = self.code(start, padding, end)?;
                if padding < end {
                    self.marks_through(padding)?;
                    if is_zeros {
                        writeln!(self.out, "\t.p2align {}, 0", ENTRY_ALIGNMENT.ilog2())?;
                    }
                }
            }
            Content::Data => self.data(start..end)?,
            Content::Descriptor(kernel) => self.descriptor(kernel, start, end)?,
        }
        // A symbol that ends here gets its `.size` now. After the next span's `.p2align`, the size would include
        // the padding.
        while let Some(&(offset, mark)) = self.marks.first()
            && (offset < end || offset == end && matches!(mark, Mark::End(_)))
        {
            self.next_mark(end)?;
        }
        Ok(())
    }

    /// Each kernel chooses its wave size, which decides how many registers a lane mask has.
    fn follow_wave_size(&mut self, start: usize) -> io::Result<()> {
        let target = self.lister.set().target();
        let chosen = self.plan.wave_sizes.get(&self.place(start));
        if let Some(&wave_lanes) = chosen.filter(|&&lanes| lanes != target.wave_lanes) {
            *self.lister = Lister::new(InstructionSet::of(Target {
                wave_lanes,
                ..target
            }));
            writeln!(self.out, "\t.target_setting wave{wave_lanes}")?;
        }
        Ok(())
    }

    fn descriptor(&mut self, kernel: usize, start: usize, end: usize) -> io::Result<()> {
        let kernel = &self.plan.object.kernels[kernel];
        // `.amdhsa_kernel` defines its own symbol, but `.amd_kernel_code_t` must follow one.
        let mut is_defined = false;
        while let Some(&(offset, mark)) = self.marks.first()
            && offset == start
        {
            match mark == Mark::Symbol(kernel.symbol) {
                true => (is_defined, self.marks) = (true, &self.marks[1..]),
                false => self.next_mark(start)?,
            }
        }
        if is_defined && kernel.descriptor.layout() == Layout::KernelCode {
            self.symbol(kernel.symbol, 0)?;
        }
        descriptor::print(kernel, self.plan.object.target, self.out)?;
        if kernel.descriptor.layout() == Layout::Descriptor
            && self.marks.first() == Some(&(end, Mark::End(kernel.symbol)))
        {
            self.marks = &self.marks[1..];
        }
        self.skip_references_before(end);
        Ok(())
    }

    pub fn skip_references_before(&mut self, offset: usize) {
        while self
            .references
            .first()
            .is_some_and(|reference| reference.offset < offset)
        {
            self.references = &self.references[1..];
        }
    }

    pub fn next_mark_offset(&self) -> usize {
        self.marks.first().map_or(usize::MAX, |mark| mark.0)
    }

    pub fn next_reference_offset(&self) -> usize {
        self.references
            .first()
            .map_or(usize::MAX, |reference| reference.offset)
    }

    /// Prints the marks up to `here`, which is where the text has got to.
    pub fn marks_through(&mut self, here: usize) -> io::Result<()> {
        while self.next_mark_offset() <= here {
            self.next_mark(here)?;
        }
        Ok(())
    }

    fn next_mark(&mut self, here: usize) -> io::Result<()> {
        let (offset, mark) = self.marks[0];
        self.marks = &self.marks[1..];
        let passed = here - offset;
        match mark {
            Mark::Symbol(symbol) => self.symbol(symbol, passed),
            Mark::Label => self.define(Name::Label(self.place(offset)), passed),
            Mark::End(symbol) => {
                let name = self.plan.names.symbol(symbol);
                write!(self.out, "\t.size {name}, .-{name}")?;
                self.end_with_addend(-(passed as i64))
            }
        }
    }

    fn symbol(&mut self, index: usize, passed: usize) -> io::Result<()> {
        let (mut symbol, name) = (
            self.plan.object.symbols[index],
            self.plan.names.symbol(index),
        );
        if self.plan.promoted.contains(&index) {
            symbol.visibility = Visibility::Default;
        }
        print_attributes(&symbol, name, self.out)?;
        if symbol.size != 0 && self.plan.end_of(index).is_none() {
            writeln!(self.out, "\t.size {name}, {}", symbol.size)?;
        }
        self.define(Name::Symbol(index), passed)
    }

    /// A name inside an instruction or a field can only be given once that is `passed`.
    fn define(&mut self, name: Name, passed: usize) -> io::Result<()> {
        let name = self.plan.names.show(name);
        match passed {
            0 => writeln!(self.out, "{name}:"),
            _ => writeln!(self.out, "\t.set {name}, .-{passed}"),
        }
    }

    fn end_with_addend(&mut self, addend: i64) -> io::Result<()> {
        match addend {
            0 => self.out.text("\n"),
            _ => writeln!(self.out, "{addend:+}"),
        }
    }

    /// A reference as an expression. In data, a relative one has to subtract its own address.
    pub fn expression(&self, reference: &Reference, in_data: bool) -> String {
        let names = &self.plan.names;
        let Some(name) = reference.name.map(|name| names.show(name)) else {
            return reference.addend.to_string();
        };
        let mut text = match reference.spelling {
            Spelling::Before(pc) => format!("{}-{name}", names.show(Name::Label(pc))),
            Spelling::Relocation(kind) => {
                let suffix = match kind {
                    RelocationKind::Rel32 | RelocationKind::Rel64 if in_data => "-.",
                    RelocationKind::Abs32 if !in_data => "@abs32@lo",
                    RelocationKind::Abs64 => "",
                    _ => kind.suffix().unwrap_or_default(),
                };
                format!("{name}{suffix}")
            }
        };
        if reference.addend != 0 {
            text += &format!("{:+}", reference.addend);
        }
        text
    }
}

impl Reference {
    /// In bytes.
    pub fn width(&self) -> usize {
        match self.spelling {
            Spelling::Relocation(kind) => kind.width(),
            Spelling::Before(_) => 4,
        }
    }
}
