//! Cuts sections into code, data and descriptors.

use super::{Content, Plan, Span, within};
use crate::descriptor;
use crate::names::SectionOffset;
use wavesmith_hsaco::{
    FileKind, KernelDescriptor, Layout, Relocation, SectionKind, SymbolKind, Visibility,
};

impl Plan<'_> {
    /// Finds where each kernel starts. Returns each descriptor's place, sorted, with its kernel and
    /// whether directives can express it.
    pub(super) fn place_kernels(
        &mut self,
        relocations: &[Vec<Relocation>],
    ) -> Vec<(SectionOffset, usize, bool)> {
        let mut descriptors = Vec::new();
        for (index, kernel) in self.object.kernels.iter().enumerate() {
            let Some(place) = self.place_of(kernel.symbol) else {
                continue;
            };
            let layout = kernel.descriptor.layout();
            let entry = match layout {
                Layout::KernelCode => Some(place),
                Layout::Descriptor => self.entry_of(place, index, &relocations[place.section]),
            };
            self.entries.extend(entry);
            let wave_lanes = kernel.descriptor.target(self.object.target).wave_lanes;
            self.wave_sizes
                .extend(entry.map(|entry| (entry, wave_lanes)));
            let label = entry.and_then(|entry| {
                let mut symbols = self.symbols_in(entry.section, entry.offset..entry.offset + 1);
                symbols.find(|&symbol| self.object.symbols[symbol].name == kernel.name)
            });
            let end = place.offset + layout.size();
            let is_expressible = label.is_some()
                && entry.is_some_and(|entry| self.can_start_at(entry, &kernel.descriptor))
                && place.offset % Layout::Descriptor.size() == 0
                && self
                    .symbols_in(place.section, place.offset + 1..end)
                    .next()
                    .is_none()
                && descriptor::is_expressible(&kernel.descriptor, self.object.target);
            let visibility = |symbol: usize| self.object.symbols[symbol].visibility;
            if is_expressible && visibility(kernel.symbol) == Visibility::Default {
                let promoted = label.filter(|&label| visibility(label) == Visibility::Protected);
                self.promoted.extend(promoted);
            }
            descriptors.push((place, index, is_expressible));
        }
        self.entries.sort_unstable();
        descriptors.sort_unstable();
        descriptors
    }

    /// Whether the assembler lets a kernel have its label at `entry`.
    fn can_start_at(&self, entry: SectionOffset, descriptor: &KernelDescriptor) -> bool {
        let section = &self.object.sections[entry.section];
        let first_instruction = match descriptor.layout() {
            Layout::Descriptor => entry.offset as u64,
            Layout::KernelCode => {
                (entry.offset as u64).wrapping_add_signed(descriptor.entry_offset())
            }
        };
        section.flags.executable
            && first_instruction < section.size
            && first_instruction.is_multiple_of(KernelDescriptor::ENTRY_ALIGNMENT.into())
    }

    fn entry_of(
        &self,
        descriptor: SectionOffset,
        kernel: usize,
        relocations: &[Relocation],
    ) -> Option<SectionOffset> {
        let field = descriptor.offset + descriptor::ENTRY_FIELD;
        let (section, offset) = match self.object.kind {
            FileKind::Loadable => (0, self.object.kernels[kernel].entry_address as i64),
            FileKind::Relocatable => {
                let relocation = within(relocations, field..field + 1).first()?;
                let section = self.place_of(relocation.symbol?)?.section;
                (section, self.object.kernels[kernel].entry_address as i64)
            }
        };
        let (place, beyond) = self.nearest(section, offset);
        (beyond == 0).then_some(place)
    }

    /// Cuts a section at its symbols, and after its descriptors and the data in its code.
    pub(super) fn cut(&mut self, section: usize, descriptors: &[(SectionOffset, usize, bool)]) {
        let size = self.size_of(section);
        let mut symbols = self.sections[section].symbols.iter().peekable();
        let holds_code = self.object.sections[section].flags.executable
            && self.object.sections[section].kind == SectionKind::Bytes;
        let (mut spans, mut start, mut data_end) = (Vec::new(), 0, 0);
        while start < size || spans.is_empty() {
            while let Some(&(_, index)) = symbols.next_if(|entry| entry.0 <= start) {
                let symbol = &self.object.symbols[index];
                if symbol.kind == SymbolKind::Object {
                    data_end = data_end.max(start.saturating_add(symbol.size as usize));
                }
            }
            let mut end = symbols.peek().map_or(size, |entry| entry.0);
            let place = SectionOffset {
                section,
                offset: start,
            };
            let mut content = Content::Data;
            if let Ok(at) = descriptors.binary_search_by_key(&place, |entry| entry.0) {
                let (_, kernel, is_expressible) = descriptors[at];
                end = end.min(start + self.object.kernels[kernel].descriptor.layout().size());
                if is_expressible {
                    content = Content::Descriptor(kernel);
                }
            } else if holds_code && start < data_end {
                end = end.min(data_end);
            } else if holds_code && start % 4 != 0 {
                end = end.min(start.next_multiple_of(4));
            } else if holds_code {
                content = Content::Code;
            }
            spans.push(Span {
                range: start..end,
                content,
                is_kept: false,
            });
            start = end;
        }
        self.sections[section].spans = spans;
    }
}
