//! Links one relocatable object, without the cost of starting lld.

use std::error::Error;
use wavesmith_hsaco::{
    CodeObject, Section, SectionKind, Symbol, SymbolKind, SymbolPlace,
    write::{InputSection, Module},
};

pub fn link(relocatable: &[u8]) -> Result<Vec<u8>, Box<dyn Error>> {
    let object = CodeObject::parse(relocatable)?;
    let is_kept = |section: &Section| {
        matches!(section.kind, SectionKind::Bytes | SectionKind::Zeros)
            && (section.flags.allocated || section.name.starts_with(".debug_"))
    };
    let (mut sections, mut new_indices) = (Vec::new(), Vec::new());
    for section in &object.sections {
        new_indices.push(is_kept(section).then_some(sections.len()));
        sections.extend(is_kept(section).then(|| InputSection {
            alignment: section.alignment,
            data: section.data.to_vec(),
            zeros: section.size - section.data.len() as u64,
            relocations: section.relocations.clone(),
            ..InputSection::new(section.name, section.kind, section.flags)
        }));
    }
    // Relocations count symbols, so one that is of no use becomes a kind that the linker leaves out.
    let renumbered = |symbol: &Symbol<'_>| match symbol.place {
        _ if symbol.kind == SymbolKind::File => None,
        SymbolPlace::Section(old) => new_indices[old].map(SymbolPlace::Section),
        place => Some(place),
    };
    let symbols = object
        .symbols
        .iter()
        .map(|symbol| match renumbered(symbol) {
            Some(place) => Symbol { place, ..*symbol },
            None => Symbol::of_section(0),
        });
    let module = Module {
        version: object.version,
        target: object.target,
        sections,
        symbols: symbols.collect(),
        metadata: object.documents()?,
    };
    Ok(module.link()?)
}
