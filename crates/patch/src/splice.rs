//! Replaces a kernel of one code object.

use crate::interface::{self, Side};
use crate::variables::Addresses;
use crate::{Error, refuse};
use wavesmith_hsaco::names::{self, NameError};
use wavesmith_hsaco::write::Amendment;
use wavesmith_hsaco::{
    Binding, CodeObject, Field, FileKind, Kernel, Layout, Section, Symbol, SymbolKind, SymbolPlace,
    Visibility,
};
use wavesmith_isa::Features;

const PAGE: u64 = 4096;

/// A code object with a kernel that is to take the place of another.
#[derive(Clone, Copy)]
pub struct Replacement<'a> {
    pub code_object: &'a [u8],
    /// What the user called the kernel.
    pub wanted: &'a str,
    /// Whether to refuse it for a missing wait or the like, unless the original has the same.
    pub is_checked: bool,
}

impl<'a> Replacement<'a> {
    /// Of its kernels, the only one, or else the one that is called as the original is.
    fn kernel<'o>(
        &self,
        object: &'o CodeObject<'a>,
        original: &str,
    ) -> Result<&'o Kernel<'a>, NameError> {
        if let [only] = &object.kernels[..] {
            return Ok(only);
        }
        let all = Vec::from_iter(object.kernels.iter().map(|kernel| kernel.name));
        let index = names::choose(&format!("{original}.kd"), &all);
        Ok(&object.kernels[index.or_else(|_| names::choose(self.wanted, &all))?])
    }
}

/// `original`, with its kernel of this symbol replaced.
pub fn replace(original: &[u8], kernel: &str, replacement: Replacement) -> Result<Vec<u8>, Error> {
    let old = CodeObject::parse(original)?;
    let new = CodeObject::parse(replacement.code_object)?;
    check_objects(&old, &new)?;
    let all = Vec::from_iter(old.kernels.iter().map(|kernel| kernel.name));
    let old = Side {
        kernel: &old.kernels[names::choose(kernel, &all)?],
        object: &old,
    };
    let new = Side {
        kernel: replacement.kernel(&new, old.kernel.name)?,
        object: &new,
    };
    interface::check(old, new)?;
    if replacement.is_checked {
        crate::findings::refuse_new(old, new)?;
    }
    splice(old, new)
}

fn check_objects(old: &CodeObject, new: &CodeObject) -> Result<(), Error> {
    let (theirs, ours) = (old.target, new.target);
    if theirs.has(Features::VLIW) {
        return refuse(format!(
            "replacing a kernel needs GCN or later, and this is for {theirs}"
        ));
    }
    if !ours.is_compatible_with(theirs) && !theirs.is_compatible_with(ours) {
        return refuse(format!(
            "the new kernel is for {ours}, and the original for {theirs}"
        ));
    }
    if old.kind != FileKind::Loadable || new.kind != FileKind::Loadable {
        return refuse("both code objects must be linked; `ld.lld -shared` links one");
    }
    if Layout::of(old.version) != Layout::of(new.version) {
        return refuse(format!(
            "the new kernel has code object version {}, which does not mix with the original's {}",
            new.version, old.version
        ));
    }
    Ok(())
}

fn splice(old: Side, new: Side) -> Result<Vec<u8>, Error> {
    let mut kept = Vec::from_iter(new.object.sections.iter().enumerate());
    kept.retain(|(_, section)| section.is_contents() && section.size != 0);
    kept.sort_by_key(|(_, section)| section.address);
    let alignment = kept.iter().map(|(_, it)| it.alignment).fold(PAGE, u64::max);
    let shift = old.object.image_size().next_multiple_of(alignment);
    let addresses = Addresses::new(old.object, new.object, shift);

    let mut contents = Vec::from_iter(kept.iter().map(|(_, section)| section.data.to_vec()));
    let target = new.kernel.descriptor.target(new.object.target);
    for (address, code) in wavesmith_disasm::code_of(new.object, new.kernel.name)? {
        if let Some(at) = kept.iter().position(|(_, section)| section.holds(address)) {
            let offset = (address - kept[at].1.address) as usize;
            addresses.correct(target, address, &mut contents[at][offset..][..code.len()])?;
        }
    }
    let section_names = Vec::from_iter(kept.iter().map(|(_, it)| format!("{}.new", it.name)));
    let sections = kept.iter().zip(&section_names).zip(&contents);
    let sections = sections.map(|(((_, section), name), data)| Section {
        name,
        data,
        address: section.address + shift,
        ..(*section).clone()
    });
    let moved = |symbol: &Symbol<'_>| {
        let at =
            (kept.iter()).position(|(index, _)| symbol.place == SymbolPlace::Section(*index))?;
        let place = SymbolPlace::Section(old.object.sections.len() + at);
        Some((symbol.value.wrapping_add(shift), place))
    };
    let relocations = new.object.dynamic_relocations.iter();
    let mut amendment = Amendment {
        sections: sections.collect(),
        relocations: (relocations.map(|it| addresses.relocation(it))).collect::<Result<_, _>>()?,
        metadata: interface::merged_metadata(old, new)?,
        lines: new.object.lines(),
        ..Default::default()
    };
    for (range, ..) in &mut amendment.lines.rows {
        *range = range.start.saturating_add(shift)..range.end.saturating_add(shift);
    }

    // The kernel keeps its name. All other symbols of the new object become local, and none a kernel.
    let code_symbol = |side: Side| {
        let is_it = |it: &Symbol| it.name == side.kernel.name && it.place != SymbolPlace::Undefined;
        side.object.symbols.iter().position(is_it)
    };
    let (old_symbol, new_symbol) = (code_symbol(old), code_symbol(new));
    let old_name = format!("{}.old", old.kernel.name);
    for (index, symbol) in new.object.symbols.iter().enumerate() {
        let Some((value, place)) = moved(symbol) else {
            continue;
        };
        let placed = Symbol {
            value,
            place,
            ..*symbol
        };
        if let Some(old_index) = old_symbol.filter(|_| Some(index) == new_symbol) {
            let own = old.object.symbols[old_index];
            let size = symbol.size;
            amendment.moved_symbol = Some((
                old_index,
                Symbol {
                    value,
                    place,
                    size,
                    ..own
                },
            ));
            amendment.symbols.push(local(Symbol {
                name: &old_name,
                ..own
            }));
        } else if !symbol.name.ends_with(".kd") && matches!(addresses.shared(symbol), Ok(None)) {
            amendment.symbols.push(local(placed));
        }
    }

    // In version 2 the descriptor comes with the code, and so has moved with the symbol.
    let mut descriptor = new.kernel.descriptor.clone();
    if descriptor.layout() == Layout::Descriptor {
        let (entry, place) = (
            new.kernel.entry_address + shift,
            old.kernel.descriptor_address,
        );
        descriptor.set(Field::EntryOffset, entry.wrapping_sub(place));
        descriptor.set(
            Field::KernargSize,
            old.kernel.descriptor.get(Field::KernargSize),
        );
        amendment.overwritten = Some((place, descriptor.bytes()));
    }
    Ok(old.object.amended(&amendment)?)
}

fn local(symbol: Symbol) -> Symbol {
    Symbol {
        binding: Binding::Local,
        visibility: Visibility::Default,
        kind: match symbol.kind {
            SymbolKind::Kernel => SymbolKind::Untyped,
            other => other,
        },
        ..symbol
    }
}
