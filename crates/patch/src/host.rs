//! Gives a linked HIP program or library new bundles.
//!
//! They lie in `.hip_fatbin`, between other things that cannot move, and HIP finds each through a
//! pointer in `.hipFatBinSegment`. So the section is written anew at the end of the file, in a
//! segment of its own, and those pointers are changed. The table of segments, which has no room for
//! another, goes there too.

use crate::{Error, Patched, refuse};
use object::elf::{self, FileHeader64, ProgramHeader64, Rela64, SectionHeader64, Sym64};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader};
use object::{LittleEndian as Le, Pod, U32, U64, bytes_of, bytes_of_slice};
use std::borrow::Cow;
use std::collections::BTreeMap;
use wavesmith_hsaco::bundle::ALIGNMENT;

/// No system that runs ROCm has larger pages.
const PAGE: u64 = 64 << 10;
/// A program's file must be padded to the size of its memory, as far as this.
const MOST_PADDING: u64 = 1 << 30;

/// Each bundle's offset in the old file, and its new bytes.
pub type Rebuilt<'a> = Vec<(usize, Cow<'a, [u8]>)>;

pub struct LaidOut<'a> {
    pub pieces: Patched<'a>,
    /// For each bundle's offset in the old file, its offset in the pieces.
    offsets: BTreeMap<u64, u64>,
    size: u64,
}

pub fn laid_out(bundles: Rebuilt) -> LaidOut {
    static ZEROS: [u8; ALIGNMENT] = [0; _];
    let (mut pieces, mut offsets, mut size) = (Vec::new(), BTreeMap::new(), 0usize);
    for (old_offset, bytes) in bundles {
        let start = size.next_multiple_of(ALIGNMENT);
        pieces.push(ZEROS[..start - size].into());
        offsets.insert(old_offset as u64, start as u64);
        size = start + bytes.len();
        pieces.push(bytes);
    }
    LaidOut {
        pieces,
        offsets,
        size: size as u64,
    }
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::Refused(format!("the file is truncated or damaged: {cause}"))
}

/// New bytes for places of a file.
struct Edits<'a> {
    file: &'a [u8],
    by_offset: BTreeMap<usize, Vec<u8>>,
}

impl<'a> Edits<'a> {
    /// `old` is a part of the file.
    fn set<T: Pod>(&mut self, old: &T, new: T) {
        let offset = bytes_of(old).as_ptr().addr() - self.file.as_ptr().addr();
        self.by_offset.insert(offset, bytes_of(&new).to_vec());
    }

    fn into_pieces(self) -> Result<Patched<'a>, Error> {
        let (mut pieces, mut done) = (Vec::new(), 0);
        for (offset, bytes) in self.by_offset {
            let between = self.file.get(done..offset);
            pieces.push(between.ok_or_else(|| damaged("its tables overlap"))?.into());
            done = offset + bytes.len();
            pieces.push(bytes.into());
        }
        pieces.push(self.file[done..].into());
        Ok(pieces)
    }
}

pub fn with_bundles<'a>(file: &'a [u8], bundles: Rebuilt<'a>) -> Result<Patched<'a>, Error> {
    let header = FileHeader64::<Le>::parse(file).map_err(damaged)?;
    let sections = header.sections(Le, file).map_err(damaged)?;
    let segments = header.program_headers(Le, file).map_err(damaged)?;
    let [bundles_section, wrappers] = [".hip_fatbin", ".hipFatBinSegment"]
        .map(|name| sections.section_by_name(Le, name.as_bytes()));
    let (Some((index, old)), Some((_, wrappers)), false) =
        (bundles_section, wrappers, segments.is_empty())
    else {
        return refuse(
            "it is no linked HIP program or library; link it first, and patch the result",
        );
    };
    let bundles = laid_out(bundles);
    let (table, [offset, address]) = new_segments(file, segments, bundles.size)?;
    let table_bytes = size_of_val(&table[..]) as u64;
    let skip = table_bytes.next_multiple_of(ALIGNMENT as u64);
    let moved = |pointer: u64| {
        let old_offset = (pointer.wrapping_sub(old.sh_addr(Le))).wrapping_add(old.sh_offset(Le));
        Some(address + skip + bundles.offsets.get(&old_offset)?)
    };

    let mut edits = Edits {
        file,
        by_offset: BTreeMap::new(),
    };
    let mut new_header = *header;
    new_header.e_phoff.set(Le, offset);
    new_header.e_phnum.set(Le, table.len() as u16);
    edits.set(header, new_header);
    let new = SectionHeader64 {
        sh_addr: U64::new(Le, address + skip),
        sh_offset: U64::new(Le, offset + skip),
        sh_size: U64::new(Le, bundles.size),
        ..*old
    };
    edits.set(old, new);
    // A pointer is in its place, or in a relocation for it, or is the value of a symbol.
    for pointer in wrappers
        .data_as_array::<U64<Le>, _>(Le, file)
        .map_err(damaged)?
    {
        if let Some(address) = moved(pointer.get(Le)) {
            edits.set(pointer, U64::new(Le, address));
        }
    }
    let is_in_wrapper =
        |place: u64| place.wrapping_sub(wrappers.sh_addr(Le)) < wrappers.sh_size(Le);
    for section in sections.iter() {
        match section.sh_type(Le) {
            elf::SHT_RELA => {
                for entry in section
                    .data_as_array::<Rela64<Le>, _>(Le, file)
                    .map_err(damaged)?
                {
                    if is_in_wrapper(entry.r_offset.get(Le))
                        && let Some(address) = moved(entry.r_addend.get(Le) as u64)
                    {
                        edits.set(&entry.r_addend, object::I64::new(Le, address as i64));
                    }
                }
            }
            elf::SHT_SYMTAB | elf::SHT_DYNSYM => {
                for symbol in section
                    .data_as_array::<Sym64<Le>, _>(Le, file)
                    .map_err(damaged)?
                {
                    if usize::from(symbol.st_shndx.get(Le).0) == index.0
                        && let Some(address) = moved(symbol.st_value.get(Le))
                    {
                        edits.set(&symbol.st_value, U64::new(Le, address));
                    }
                }
            }
            _ => {}
        }
    }

    let mut pieces = edits.into_pieces()?;
    pieces.push(vec![0; offset as usize - file.len()].into());
    let mut table = bytes_of_slice(&table).to_vec();
    table.resize(skip as usize, 0);
    pieces.push(table.into());
    pieces.extend(bundles.pieces);
    Ok(pieces)
}

/// The table of segments with one more, which holds the table and then `bytes`. Also that one's
/// offset and address.
fn new_segments(
    file: &[u8],
    old: &[ProgramHeader64<Le>],
    bytes: u64,
) -> Result<(Vec<ProgramHeader64<Le>>, [u64; 2]), Error> {
    let is_loaded = |segment: &ProgramHeader64<Le>| segment.p_type(Le) == elf::PT_LOAD;
    let (Some(first), Some(last)) = (
        old.iter().position(is_loaded),
        old.iter().rposition(is_loaded),
    ) else {
        return Err(damaged("it has no segment to load"));
    };
    let end = old[last].p_vaddr(Le).saturating_add(old[last].p_memsz(Le));
    if end >= 1 << 48 {
        return Err(damaged("a segment lies outside the address space"));
    }
    let mut offset = (file.len() as u64).next_multiple_of(PAGE);
    let mut address = end.next_multiple_of(PAGE);
    // Before version 5.18, Linux takes a program's table to be as far from the first segment in
    // memory as it is in the file.
    if old
        .iter()
        .any(|segment| segment.p_type(Le) == elf::PT_INTERP)
    {
        let base = old[first]
            .p_vaddr(Le)
            .saturating_sub(old[first].p_offset(Le));
        offset = offset.max(end.saturating_sub(base).next_multiple_of(PAGE));
        address = base + offset;
        if offset - file.len() as u64 > MOST_PADDING {
            return refuse(
                "the program has more than 1 GiB of static arrays; use `exec --replace`",
            );
        }
    }
    let table_bytes = (size_of_val(old) + size_of_val(&old[0])) as u64;
    let segment = |kind, size, alignment| ProgramHeader64 {
        p_type: U32::new(Le, kind),
        p_flags: U32::new(Le, elf::PF_R),
        p_offset: U64::new(Le, offset),
        p_vaddr: U64::new(Le, address),
        p_paddr: U64::new(Le, address),
        p_filesz: U64::new(Le, size),
        p_memsz: U64::new(Le, size),
        p_align: U64::new(Le, alignment),
    };
    let mut table = old.to_vec();
    let size = table_bytes.next_multiple_of(ALIGNMENT as u64) + bytes;
    table.insert(
        last + 1,
        segment(elf::PT_LOAD, size, old[last].p_align(Le).min(PAGE)),
    );
    for own in table.iter_mut().filter(|it| it.p_type(Le) == elf::PT_PHDR) {
        *own = segment(elf::PT_PHDR, table_bytes, 8);
    }
    Ok((table, [offset, address]))
}
