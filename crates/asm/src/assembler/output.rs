//! The end of the source: resolves what waited, and writes the file.

use super::fixup::Reference;
use super::{Assembler, Stop};
use crate::Emit;
use crate::dialect::Dialect;
use crate::expression::Term;
use crate::symbols::{Definition, SymbolId};
use wavesmith_hsaco::write::{InputSection, Module};
use wavesmith_hsaco::{Binding, CodeObject, Relocation, Symbol, SymbolKind, SymbolPlace};

impl Assembler<'_> {
    pub(super) fn finish(&mut self, dialect: &mut dyn Dialect) -> Option<Vec<u8>> {
        match self.stop {
            Some(Stop::Fatal) => return None,
            Some(_) if self.errors > 0 => return None,
            Some(_) => {}
            None => self.close_conditions(0),
        }
        self.close_kernel();
        dialect.finish(self);
        self.scope.is_complete = true;
        let source_errors = self.errors;
        self.resolve_sizes();
        let mut references = self.resolve_fixups();
        if let Some(target) = self.vliw_target() {
            return self.vliw_output(target, &references);
        }
        let (version, target) = match self.final_target() {
            Ok(choice) => choice,
            Err(_) if self.errors > 0 => return None,
            Err(message) => {
                self.report_general(message);
                return None;
            }
        };
        // After a bad statement, what is missing or misplaced is likely only its consequence.
        if source_errors > 0 {
            return None;
        }
        let mut kernels = self.resolve_kernels(target);
        let all_resolved = self.errors == 0;
        let used = self.check_kernels(&kernels, target);
        if !all_resolved {
            return None;
        }
        let metadata = self.resolve_metadata(&mut kernels, &used, version, target);
        if self.errors > 0 {
            return None;
        }
        references.extend(
            kernels
                .iter()
                .filter_map(|kernel| self.store_descriptor(kernel)),
        );

        let listing = self.take_listing(version, target, &kernels, &metadata);
        let (lines, emit) = (self.take_line_table(), self.options.emit);
        let (sections, symbols) = self.take_contents(&references);
        let mut module = Module {
            version,
            target,
            sections,
            symbols,
            metadata,
        };
        let with_lines = lines.map_or(Ok(()), |lines| module.add_line_table(&lines));
        let output = match emit {
            _ if let Err(error) = with_lines => {
                Err(format!("cannot write the line table: {error}"))
            }
            Emit::Object => module.into_relocatable().map_err(|error| error.to_string()),
            Emit::Hsaco => module.link().map_err(|error| error.to_string()),
            Emit::Listing => Ok(listing),
            Emit::Raw => module
                .link()
                .map_err(|error| error.to_string())
                .and_then(|file| code_of(&file)),
        };
        output.map_err(|message| self.report_general(message)).ok()
    }

    /// Where a symbol ends up. A variable that is no number or address has no place in the output.
    fn final_place(&mut self, id: SymbolId) -> Option<(SymbolPlace, u64)> {
        let address = match self.scope.symbols[id].current {
            Definition::Undefined => return Some((SymbolPlace::Undefined, 0)),
            Definition::Label(address) => address,
            Definition::Variable(Term::Float(value)) => {
                return Some((SymbolPlace::Absolute, value.to_bits()));
            }
            Definition::Variable(term) => match self.scope.label_address(term) {
                Some(address) => address,
                None => {
                    return Some((SymbolPlace::Absolute, self.scope.integer(term).ok()? as u64));
                }
            },
        };
        Some((
            SymbolPlace::Section(address.section as usize),
            address.offset.into(),
        ))
    }

    fn take_contents(&mut self, references: &[Reference]) -> (Vec<InputSection>, Vec<Symbol<'_>>) {
        let mut is_needed = vec![false; self.scope.symbols.len()];
        let groups = self.sections.all.iter().filter_map(|section| section.group);
        for id in references
            .iter()
            .map(|reference| reference.symbol)
            .chain(groups)
        {
            is_needed[id.index()] = true;
        }
        let mut places = Vec::new();
        for id in self.scope.symbols.ids() {
            let symbol = &self.scope.symbols[id];
            if is_needed[id.index()] || !symbol.is_temporary && symbol.is_defined() {
                places.extend(self.final_place(id).map(|place| (id, place)));
            }
        }

        let (mut symbols, mut indices) = (Vec::new(), vec![0; is_needed.len()]);
        for (id, (place, value)) in places {
            let symbol = &self.scope.symbols[id];
            let usual = if place == SymbolPlace::Undefined {
                Binding::Global
            } else {
                Binding::Local
            };
            indices[id.index()] = symbols.len();
            symbols.push(Symbol {
                name: if symbol.kind == SymbolKind::Section {
                    ""
                } else {
                    symbol.name()
                },
                value,
                size: symbol.size,
                kind: symbol.kind,
                binding: symbol.binding.unwrap_or(usual),
                visibility: symbol.visibility,
                place,
            });
        }
        let mut sections: Vec<_> = (self.sections.all.drain(..))
            .map(|section| InputSection {
                group: section.group.map(|id| indices[id.index()]),
                ..section.contents
            })
            .collect();
        for &Reference {
            address,
            kind,
            symbol,
            addend,
        } in references
        {
            let (offset, symbol) = (address.offset.into(), Some(indices[symbol.index()]));
            sections[address.section as usize]
                .relocations
                .push(Relocation {
                    offset,
                    kind,
                    symbol,
                    addend,
                });
        }
        (sections, symbols)
    }
}

/// The code sections of a linked object, one after another.
fn code_of(file: &[u8]) -> Result<Vec<u8>, String> {
    let object = CodeObject::parse(file).map_err(|error| error.to_string())?;
    let code = object
        .sections
        .iter()
        .filter(|section| section.flags.executable);
    Ok(code
        .map(|section| section.data)
        .collect::<Vec<_>>()
        .concat())
}
