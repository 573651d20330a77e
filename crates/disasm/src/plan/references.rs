//! Follows a span's branches, relocations and PC-relative sequences, and names what they reach.

use super::{Content, Mark, Plan, Reference, Span, Spelling, within};
use crate::descriptor;
use crate::names::{Name, SectionOffset, is_named};
use crate::scan::{Finding, scan};
use wavesmith_flow::Relative;
use wavesmith_hsaco::{FileKind, Layout, Relocation, RelocationKind, SymbolKind};

impl Plan<'_> {
    /// Names a place, and has it shown.
    fn name(&mut self, place: SectionOffset) -> Name {
        self.keep(place);
        self.symbol_at(place).map(Name::Symbol).unwrap_or_else(|| {
            self.sections[place.section]
                .marks
                .push((place.offset, Mark::Label));
            Name::Label(place)
        })
    }

    /// Notes a kept span's names and references, and keeps what it needs.
    pub(super) fn visit(&mut self, section: usize, span: usize, relocations: &[Relocation]) {
        let Span {
            ref range, content, ..
        } = self.sections[section].spans[span];
        let range = range.clone();
        let at = |offset| SectionOffset { section, offset };
        let is_last = range.end == self.size_of(section);
        let symbols: Vec<_> = self
            .symbols_in(section, range.start..range.end + usize::from(is_last))
            .collect();
        for index in symbols {
            self.mark_symbol(index);
        }
        // A label that has no type is no boundary: code runs on into it, and data may be indexed.
        let is_boundary = |index: usize| self.object.symbols[index].kind != SymbolKind::Untyped;
        if !is_last
            && !self
                .symbols_in(section, range.end..range.end + 1)
                .any(is_boundary)
        {
            self.keep(at(range.end));
        }

        let relocations = within(relocations, range.clone());
        let kernel = self
            .symbols_in(section, range.start..range.start + 1)
            .find_map(|symbol| self.kernel_of(symbol));
        if let Some(kernel) = kernel {
            self.refer_to_entry(at(range.start), kernel, content);
        }
        for relocation in relocations {
            self.refer_by_relocation(section, relocation);
        }
        if content == Content::Code {
            let code = &self.object.sections[section].data[range.clone()];
            let is_relocated = |offset: usize| {
                let offset = range.start + offset;
                !within(relocations, offset..offset + 1).is_empty()
            };
            scan(self.set, code, |finding| match finding {
                Finding::Branch { target } => {
                    let target = usize::try_from(range.start as i64 + target).ok();
                    if let Some(target) = target.filter(|&target| target <= self.size_of(section)) {
                        self.name(at(target));
                    }
                }
                // Only a literal can be given a name.
                Finding::Relative(relative) => {
                    if let Some(low) = relative.low.filter(|&low| !is_relocated(low)) {
                        self.refer_from_pc(at(range.start), &relative, low);
                    }
                }
            });
        }
    }

    fn kernel_of(&self, symbol: usize) -> Option<usize> {
        let kernels = &self.object.kernels;
        let address = self.object.symbols[symbol].value;
        let first = kernels.partition_point(|kernel| kernel.descriptor_address < address);
        let mut same =
            (first..kernels.len()).take_while(|&at| kernels[at].descriptor_address == address);
        same.find(|&at| kernels[at].symbol == symbol)
    }

    fn mark_symbol(&mut self, symbol: usize) {
        let Some(SectionOffset { section, offset }) = self.place_of(symbol) else {
            return;
        };
        self.sections[section]
            .marks
            .push((offset, Mark::Symbol(symbol)));
        if let Some(end) = self.end_of(symbol) {
            self.sections[section].marks.push((end, Mark::End(symbol)));
            self.keep(SectionOffset {
                section,
                offset: end - 1,
            });
        }
    }

    fn refer_to_entry(&mut self, descriptor: SectionOffset, kernel: usize, content: Content) {
        let kernel = &self.object.kernels[kernel];
        if self.object.kind == FileKind::Relocatable
            || kernel.descriptor.layout() == Layout::KernelCode
        {
            return;
        }
        let (entry, beyond) = self.nearest(0, kernel.entry_address as i64);
        let name = Some(self.name(entry));
        if content == Content::Data {
            self.sections[descriptor.section]
                .references
                .push(Reference {
                    offset: descriptor.offset + descriptor::ENTRY_FIELD,
                    spelling: Spelling::Relocation(RelocationKind::Rel64),
                    name,
                    addend: beyond.wrapping_add(descriptor::ENTRY_FIELD as i64),
                });
        }
    }

    fn refer_by_relocation(&mut self, section: usize, relocation: &Relocation) {
        // Code adds these two literals to the result of `s_getpc_b64`, and they lie 4 and 12 bytes past that
        // address. So their addends are that much more than the offset of what they point at.
        let bias = match relocation.kind {
            RelocationKind::Rel32Lo => 4,
            RelocationKind::Rel32Hi => 12,
            _ => 0,
        };
        let unnamed = |plan: &mut Self, section: usize, start: usize| {
            let offset = relocation.addend.wrapping_add(start as i64 - bias);
            let (place, beyond) = plan.nearest(section, offset);
            (Some(plan.name(place)), beyond.wrapping_add(bias))
        };
        let (name, addend) = match relocation.symbol.map(|index| (index, self.place_of(index))) {
            Some((index, place)) if is_named(&self.object.symbols[index]) => {
                place.into_iter().for_each(|place| self.keep(place));
                (Some(Name::Symbol(index)), relocation.addend)
            }
            Some((_, Some(place))) => unnamed(self, place.section, place.offset),
            None if relocation.kind == RelocationKind::Relative64 => unnamed(self, 0, 0),
            _ => (None, relocation.addend),
        };
        self.sections[section].references.push(Reference {
            offset: relocation.offset as usize,
            spelling: Spelling::Relocation(relocation.kind),
            name,
            addend,
        });
    }

    fn refer_from_pc(&mut self, code: SectionOffset, relative: &Relative, low: usize) {
        let (target, beyond) = self.nearest(
            code.section,
            (code.offset as i64).wrapping_add(relative.target),
        );
        // A sum that lands far outside every section is probably no address, and is left as a number.
        const SLACK: u64 = 1 << 16;
        let is_linked = self.object.kind == FileKind::Loadable;
        if beyond != 0 && !is_linked
            || beyond.unsigned_abs() > SLACK
            || relative.subtracts && target.section != code.section
        {
            return;
        }
        let name = Some(self.name(target));
        let refer = |plan: &mut Self, offset: usize, spelling, addend| {
            plan.sections[code.section].references.push(Reference {
                offset: code.offset + offset,
                spelling,
                name,
                addend,
            });
        };
        if relative.subtracts {
            let pc = SectionOffset {
                offset: code.offset + relative.pc,
                ..code
            };
            self.sections[pc.section]
                .marks
                .push((pc.offset, Mark::Label));
            return refer(self, low, Spelling::Before(pc), -beyond);
        }
        let halves = [
            (Some(low), RelocationKind::Rel32Lo),
            (relative.high, RelocationKind::Rel32Hi),
        ];
        for (offset, kind) in halves {
            if let Some(offset) = offset {
                refer(
                    self,
                    offset,
                    Spelling::Relocation(kind),
                    beyond + (offset - relative.pc) as i64,
                );
            }
        }
    }
}
