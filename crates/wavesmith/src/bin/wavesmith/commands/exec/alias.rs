//! A shared library for the host that gives another one a second name.

use object::{
    LittleEndian as Le, U16, U32, U64, bytes_of, bytes_of_slice,
    elf::{self, Dyn64, FileHeader64, ProgramHeader64, Sym64},
};

/// A library that is called `name`, has no symbols, and depends on `real`. Once it is loaded,
/// `dlopen` finds it by that name, and `dlsym` searches on into `real`.
///
/// `host` is any 64-bit library of the same machine, whose file header serves as the pattern.
pub fn alias_library(name: &str, real: &str, host: &[u8]) -> Option<Vec<u8>> {
    let (pattern, _) = object::from_bytes::<FileHeader64<Le>>(host).ok()?;
    let names = format!("\0{name}\0{real}\0");
    let dynamic_at = size_of::<FileHeader64<Le>>() + 3 * size_of::<ProgramHeader64<Le>>();
    let symbols_at = dynamic_at + 7 * size_of::<Dyn64<Le>>();
    let names_at = symbols_at + size_of::<Sym64<Le>>();
    let segment = |kind, start: usize, end: usize, alignment| {
        let [start, size] = [start, end - start].map(|number| U64::new(Le, number as u64));
        ProgramHeader64 {
            p_type: U32::new(Le, kind),
            p_flags: U32::new(Le, elf::PF_R | elf::PF_W),
            p_offset: start,
            p_vaddr: start,
            p_paddr: start,
            p_filesz: size,
            p_memsz: size,
            p_align: U64::new(Le, alignment),
        }
    };
    let segments = [
        segment(elf::PT_LOAD, 0, names_at + names.len(), 64 << 10),
        segment(elf::PT_DYNAMIC, dynamic_at, symbols_at, 8),
        // Without this one, the loader would make the stack executable.
        segment(elf::PT_GNU_STACK, 0, 0, 0),
    ];
    let dynamic = [
        (elf::DT_SONAME, 1),
        (elf::DT_NEEDED, name.len() + 2),
        (elf::DT_SYMTAB, symbols_at),
        (elf::DT_SYMENT, size_of::<Sym64<Le>>()),
        (elf::DT_STRTAB, names_at),
        (elf::DT_STRSZ, names.len()),
        (elf::DT_NULL, 0),
    ]
    .map(|(tag, value)| Dyn64 {
        d_tag: object::I64::new(Le, tag),
        d_val: U64::new(Le, value as u64),
    });
    let header = FileHeader64 {
        e_entry: U64::new(Le, 0),
        e_phoff: U64::new(Le, size_of::<FileHeader64<Le>>() as u64),
        e_phnum: U16::new(Le, segments.len() as u16),
        e_shoff: U64::new(Le, 0),
        e_shnum: U16::new(Le, 0),
        e_shstrndx: U16::default(),
        ..*pattern
    };
    let parts = [
        bytes_of(&header),
        bytes_of_slice(&segments),
        bytes_of_slice(&dynamic),
        &[0; size_of::<Sym64<Le>>()],
        names.as_bytes(),
    ];
    Some(parts.concat())
}
