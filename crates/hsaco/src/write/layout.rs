//! Gives the sections of a linked object their order, addresses and segments, as `ld.lld` does.

use super::WriteError;
use super::file::{FileSection, HEADER_SIZE, PAGE, ProgramHeader};
use crate::{MAX_IMAGE_BYTES, SectionFlags};
use object::{LittleEndian as Le, U32, U64, elf};

/// How much padding a file may hold because of alignment and of addresses that sections ask for.
pub(super) const MAX_PADDING: u64 = 64 << 20;

/// The segments, in address order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Class {
    ReadOnly,
    Code,
    WritableCode,
    /// Written by the loader alone.
    Relocated,
    Data,
    NotLoaded,
}

fn class(section: &FileSection) -> Class {
    let SectionFlags {
        allocated,
        writable,
        executable,
    } = section.flags;
    let is_relocated = matches!(&*section.name, ".got" | ".data.rel.ro")
        || matches!(
            section.kind,
            elf::SHT_DYNAMIC | elf::SHT_INIT_ARRAY | elf::SHT_FINI_ARRAY
        );
    match (allocated, executable, writable) {
        (false, ..) => Class::NotLoaded,
        (_, false, false) => Class::ReadOnly,
        (_, true, false) => Class::Code,
        (_, true, true) => Class::WritableCode,
        _ if is_relocated => Class::Relocated,
        _ => Class::Data,
    }
}

/// Sections are sorted by this.
pub(super) fn rank(section: &FileSection) -> impl Ord + use<> {
    let within = match section.kind {
        elf::SHT_NOTE => 0,
        elf::SHT_NOBITS => 5,
        elf::SHT_DYNAMIC => 3,
        elf::SHT_PROGBITS if section.name == ".got" => 4,
        elf::SHT_PROGBITS => 2,
        _ => 1,
    };
    (class(section), within)
}

/// Places sorted sections, given the address that each asks for, and returns the program headers.
pub(super) fn place(
    sections: &mut [FileSection],
    wishes: &[Option<u64>],
) -> Result<Vec<ProgramHeader>, WriteError> {
    let loaded = sections.partition_point(|section| section.flags.allocated);
    let sections = &mut sections[..loaded];
    let same_class = |a: &FileSection, b: &FileSection| class(a) == class(b);
    let has_notes = sections[0].kind == elf::SHT_NOTE;
    let header_count = sections.chunk_by(same_class).count() + 4 + usize::from(has_notes);
    let headers_size = (header_count * size_of::<ProgramHeader>()) as u64;

    let (mut address, mut offset) = (HEADER_SIZE + headers_size, HEADER_SIZE + headers_size);
    let (mut previous, mut shift, mut padding) = (Class::ReadOnly, None, 0);
    for (section, wish) in sections.iter_mut().zip(wishes) {
        let starts_segment = std::mem::replace(&mut previous, class(section)) != previous;
        let lowest = if starts_segment {
            address.next_multiple_of(PAGE)
        } else {
            address
        };
        let start = match *wish {
            Some(wish) => {
                // The source asked for an address. If the symbol tables before it now reach past that, all such
                // sections move by the same whole pages, so that the distances between them stay right.
                let pages = lowest.saturating_sub(wish).next_multiple_of(PAGE);
                lowest.max(wish.saturating_add(*shift.get_or_insert(pages)))
            }
            None if starts_segment => lowest + address % PAGE,
            None => address,
        };
        if start.saturating_add(section.alignment + section.size) > MAX_IMAGE_BYTES {
            return Err(WriteError::TooLarge);
        }
        section.address = start.next_multiple_of(section.alignment);
        let gap = match section.kind {
            _ if starts_segment => section.address.wrapping_sub(offset) % PAGE,
            elf::SHT_NOBITS => 0,
            _ => section.address - address,
        };
        padding += gap;
        if padding > MAX_PADDING {
            return Err(WriteError::TooLarge);
        }
        section.offset = offset + gap;
        (address, offset) = (
            section.address + section.size,
            section.offset + section.data.len() as u64,
        );
    }

    let span = |kind, sections: &[FileSection], alignment| {
        let (first, last) = (&sections[0], &sections[sections.len() - 1]);
        let sizes = [
            last.offset + last.data.len() as u64 - first.offset,
            last.address + last.size - first.address,
        ];
        program_header(
            kind,
            first.flags,
            [first.offset, first.address],
            sizes,
            alignment,
        )
    };
    let read_only = SectionFlags::default();
    let mut headers = vec![program_header(
        elf::PT_PHDR,
        read_only,
        [HEADER_SIZE; 2],
        [headers_size; 2],
        8,
    )];
    let mut others = Vec::new();
    for segment in sections.chunk_by(same_class) {
        let mut header = span(elf::PT_LOAD, segment, PAGE);
        if class(&segment[0]) == Class::ReadOnly {
            let [file, memory] =
                [header.p_filesz, header.p_memsz].map(|size| size.get(Le) + segment[0].offset);
            header = program_header(elf::PT_LOAD, read_only, [0; 2], [file, memory], PAGE);
        }
        headers.push(header);
        if let Some(dynamic) = segment.iter().position(|s| s.kind == elf::SHT_DYNAMIC) {
            others.push(span(elf::PT_DYNAMIC, &segment[dynamic..=dynamic], 8));
            others.push(ProgramHeader {
                p_flags: U32::new(Le, elf::PF_R),
                ..span(elf::PT_GNU_RELRO, segment, 1)
            });
        }
    }
    headers.extend(others);
    let writable = SectionFlags {
        writable: true,
        ..read_only
    };
    headers.push(program_header(
        elf::PT_GNU_STACK,
        writable,
        [0; 2],
        [0; 2],
        0,
    ));
    if has_notes {
        let count =
            sections.partition_point(|s| s.kind == elf::SHT_NOTE && class(s) == Class::ReadOnly);
        headers.push(span(elf::PT_NOTE, &sections[..count.max(1)], 4));
    }
    Ok(headers)
}

pub(super) fn program_header(
    kind: elf::ProgramType,
    flags: SectionFlags,
    [offset, address]: [u64; 2],
    [file_size, memory_size]: [u64; 2],
    alignment: u64,
) -> ProgramHeader {
    let flags = elf::PF_R.0
        | (elf::PF_W.0 * u32::from(flags.writable))
        | (elf::PF_X.0 * u32::from(flags.executable));
    ProgramHeader {
        p_type: U32::new(Le, kind),
        p_flags: U32::new(Le, elf::ProgramFlags(flags)),
        p_offset: U64::new(Le, offset),
        p_vaddr: U64::new(Le, address),
        p_paddr: U64::new(Le, address),
        p_filesz: U64::new(Le, file_size),
        p_memsz: U64::new(Le, memory_size),
        p_align: U64::new(Le, alignment),
    }
}
