//! What to print: each section's spans, the names that fall in them, and their references.

mod references;
mod spans;

use super::names::{Name, Names, SectionOffset, is_named};
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::Range;
use wavesmith_hsaco::{CodeObject, FileKind, Relocation, RelocationKind, SymbolPlace};
use wavesmith_isa::InstructionSet;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Content {
    Code,
    Data,
    /// The descriptor of this kernel, which directives can express.
    Descriptor(usize),
}

/// From one symbol to the next.
pub struct Span {
    pub range: Range<usize>,
    pub content: Content,
    pub is_kept: bool,
}

/// Something to say at an offset, in the order in which those at one offset are said.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mark {
    /// This symbol's size runs out.
    End(usize),
    Symbol(usize),
    Label,
}

#[derive(Clone, Copy)]
pub enum Spelling {
    Relocation(RelocationKind),
    /// The name is subtracted from the label here.
    Before(SectionOffset),
}

/// A field whose value is an address.
#[derive(Clone, Copy)]
pub struct Reference {
    pub offset: usize,
    pub spelling: Spelling,
    pub name: Option<Name>,
    pub addend: i64,
}

/// Each list is sorted by offset.
#[derive(Default)]
pub struct SectionPlan {
    /// Empty if the section is not shown.
    pub spans: Vec<Span>,
    pub marks: Vec<(usize, Mark)>,
    pub references: Vec<Reference>,
    /// Offsets and indices.
    symbols: Vec<(usize, usize)>,
}

pub struct Plan<'a> {
    pub object: &'a CodeObject<'a>,
    pub set: &'static InstructionSet,
    pub names: Names<'a>,
    pub sections: Vec<SectionPlan>,
    /// The one kernel to show.
    pub kernel: Option<usize>,
    /// The places where kernels start, sorted.
    pub entries: Vec<SectionOffset>,
    pub wave_sizes: FxHashMap<SectionOffset, u32>,
    /// Kernels' symbols that `.amdhsa_kernel` makes protected. Saying so would do the same to their
    /// descriptors' symbols.
    pub promoted: FxHashSet<usize>,
    /// The shown sections, by address.
    by_address: Vec<usize>,
    /// Spans that are kept but not yet scanned, each as a section and an index.
    pending: Vec<(usize, usize)>,
}

impl<'a> Plan<'a> {
    pub fn new(object: &'a CodeObject<'a>, kernel: Option<usize>) -> Self {
        let mut by_address: Vec<_> = (0..object.sections.len()).collect();
        by_address.retain(|&index| object.sections[index].is_contents());
        by_address.sort_by_key(|&index| object.sections[index].address);
        let mut plan = Self {
            object,
            set: InstructionSet::of(object.target),
            names: Names::new(object),
            sections: object.sections.iter().map(|_| Default::default()).collect(),
            kernel,
            entries: Vec::new(),
            wave_sizes: FxHashMap::default(),
            promoted: FxHashSet::default(),
            by_address,
            pending: Vec::new(),
        };
        plan.place_symbols();
        let relocations = plan.relocations_by_section();
        let descriptors = plan.place_kernels(&relocations);
        for section in plan.by_address.clone() {
            plan.cut(section, &descriptors);
        }
        match kernel {
            Some(kernel) => {
                let place = plan.place_of(object.kernels[kernel].symbol);
                place.into_iter().for_each(|place| plan.keep(place));
            }
            None => plan.keep_all(),
        }
        while let Some((section, span)) = plan.pending.pop() {
            plan.visit(section, span, &relocations[section]);
        }
        for section in &mut plan.sections {
            section.marks.sort_unstable();
            section.marks.dedup();
            section.references.sort_by_key(|reference| reference.offset);
            section
                .references
                .dedup_by_key(|reference| reference.offset);
        }
        plan
    }

    fn size_of(&self, section: usize) -> usize {
        self.object.sections[section].size as usize
    }

    /// Where a symbol is, if that lies in a shown section.
    pub fn place_of(&self, symbol: usize) -> Option<SectionOffset> {
        let symbol = &self.object.symbols[symbol];
        let SymbolPlace::Section(index) = symbol.place else {
            return None;
        };
        let section = &self.object.sections[index];
        let offset = symbol.value.checked_sub(section.address)?;
        (section.is_contents() && offset <= section.size).then_some(SectionOffset {
            section: index,
            offset: offset as usize,
        })
    }

    /// The first symbol at a place.
    pub fn symbol_at(&self, place: SectionOffset) -> Option<usize> {
        self.symbols_in(place.section, place.offset..place.offset + 1)
            .next()
    }

    fn symbols_in(&self, section: usize, range: Range<usize>) -> impl Iterator<Item = usize> {
        let symbols = &self.sections[section].symbols;
        let first = symbols.partition_point(|&(offset, _)| offset < range.start);
        let within = symbols[first..]
            .iter()
            .take_while(move |entry| entry.0 < range.end);
        within.map(|&(_, index)| index)
    }

    /// The place nearest to an offset from a section's start, and how far beyond it that lies.
    fn nearest(&self, mut section: usize, mut offset: i64) -> (SectionOffset, i64) {
        if self.object.kind == FileKind::Loadable {
            let start = |index: usize| self.object.sections[index].address as i64;
            let address = start(section).wrapping_add(offset);
            let after = self
                .by_address
                .partition_point(|&index| start(index) <= address);
            section = self
                .by_address
                .get(after.saturating_sub(1))
                .copied()
                .unwrap_or(section);
            offset = address.wrapping_sub(start(section));
        }
        let within = offset.clamp(0, self.size_of(section) as i64);
        let place = SectionOffset {
            section,
            offset: within as usize,
        };
        (place, offset.wrapping_sub(within))
    }

    fn place_symbols(&mut self) {
        for (index, symbol) in self.object.symbols.iter().enumerate() {
            if let Some(place) = self.place_of(index).filter(|_| is_named(symbol)) {
                self.sections[place.section]
                    .symbols
                    .push((place.offset, index));
            }
        }
        for section in &mut self.sections {
            section.symbols.sort_unstable();
        }
    }

    /// With offsets from each section's start, sorted.
    fn relocations_by_section(&self) -> Vec<Vec<Relocation>> {
        let sections = self.object.sections.iter();
        let mut all: Vec<_> = sections
            .map(|section| section.relocations.clone())
            .collect();
        for relocation in &self.object.dynamic_relocations {
            if let (place, 0) = self.nearest(0, relocation.offset as i64) {
                let offset = place.offset as u64;
                all[place.section].push(Relocation {
                    offset,
                    ..*relocation
                });
            }
        }
        for relocations in &mut all {
            relocations.sort_by_key(|relocation| relocation.offset);
        }
        all
    }

    /// Where a symbol's size ends, if it has one that ends in its section.
    pub fn end_of(&self, symbol: usize) -> Option<usize> {
        let (place, size) = (self.place_of(symbol)?, self.object.symbols[symbol].size);
        let end = place.offset.checked_add(size as usize)?;
        (size != 0 && end <= self.size_of(place.section)).then_some(end)
    }

    fn keep_all(&mut self) {
        for &section in &self.by_address {
            for (index, span) in self.sections[section].spans.iter_mut().enumerate() {
                span.is_kept = true;
                self.pending.push((section, index));
            }
        }
    }

    fn keep(&mut self, place: SectionOffset) {
        let spans = &mut self.sections[place.section].spans;
        let after = spans.partition_point(|span| span.range.start <= place.offset);
        if let Some(index) = after.checked_sub(1)
            && !std::mem::replace(&mut spans[index].is_kept, true)
        {
            self.pending.push((place.section, index));
        }
    }
}

fn within(relocations: &[Relocation], range: Range<usize>) -> &[Relocation] {
    let index =
        |offset| relocations.partition_point(|relocation| relocation.offset < offset as u64);
    &relocations[index(range.start)..index(range.end)]
}
