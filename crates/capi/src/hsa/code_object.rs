//! Code that is not loaded yet: readers, and the code objects of HSA 1.0.

use super::{
    agent::profile_of,
    convert::*,
    isa,
    symbol::{MemberVisitor, Symbol, Symbols, visit_members},
    system::runtime,
    table::Table,
};
use std::{
    borrow::Cow,
    ffi::{c_char, c_void},
    fs::File,
    os::{fd::BorrowedFd, unix::fs::FileExt},
    ptr::null,
};
use wavesmith_hsaco::CodeObject;
use wavesmith_runtime::abi::{LARGE_MACHINE_MODEL, rounding};

pub struct Deserialized {
    pub bytes: Vec<u8>,
    symbols: Symbols,
    origin: Option<Origin>,
}

/// The HSAIL program that a code object was finalized from. Machine code itself has no profile.
#[derive(Clone, Copy)]
pub struct Origin {
    pub profile: u32,
    pub rounding: u32,
}

pub const PROGRAM_TYPE: u32 = 0;

/// Memory stays the program's, which must keep it as long as the reader.
pub static READERS: Table<Cow<'static, [u8]>> = Table::new(Status::INVALID_CODE_OBJECT_READER);
pub static CODE_OBJECTS: Table<Deserialized> = Table::new(Status::INVALID_CODE_OBJECT);

pub fn clear() {
    READERS.clear();
    CODE_OBJECTS.clear();
}

/// Returns its handle.
pub fn add(bytes: Vec<u8>, origin: Option<Origin>) -> Result<u64> {
    let mut symbols = Symbols::for_code_object();
    symbols.add(Symbol::all_of(
        &CodeObject::parse(&bytes).map_err(reported)?,
        None,
    ))?;
    Ok(CODE_OBJECTS.add(Deserialized {
        bytes,
        symbols,
        origin,
    }))
}

unsafe fn borrow(start: *const u8, bytes: usize) -> Result<&'static [u8]> {
    valid(!start.is_null() && bytes > 0).map(|()| std::slice::from_raw_parts(start, bytes))
}

/// Without `bytes`, it reads to the file's end.
pub unsafe fn read_file(
    descriptor: i32,
    offset: u64,
    bytes: Option<u64>,
    reader: Out<u64>,
) -> Result {
    let reader = given(reader)?;
    require(descriptor >= 0, Status::INVALID_FILE)?;
    let read = || {
        let file = File::from(
            BorrowedFd::borrow_raw(descriptor)
                .try_clone_to_owned()
                .ok()?,
        );
        let rest = file.metadata().ok()?.len().checked_sub(offset)?;
        let bytes = bytes.unwrap_or(rest);
        let mut contents = (bytes <= rest.min(wavesmith_hsaco::MAX_IMAGE_BYTES))
            .then(|| vec![0; bytes as usize])?;
        file.read_exact_at(&mut contents, offset)
            .ok()
            .map(|()| contents)
    };
    put(
        Some(reader),
        READERS.add(read().ok_or(Status::INVALID_FILE)?.into()),
    )
}

entry_points! {
    fn hsa_code_object_reader_create_from_file(descriptor: i32, reader: Out<u64>) {
        read_file(descriptor, 0, None, reader)
    }

    fn hsa_code_object_reader_create_from_memory(start: *const u8, bytes: usize, reader: Out<u64>) {
        given(reader)?.write(READERS.add(borrow(start, bytes)?.into()));
        Ok(())
    }

    fn hsa_code_object_reader_destroy(reader: u64) {
        READERS.remove(reader).map(drop)
    }

    fn hsa_code_object_deserialize(start: *const u8, bytes: usize, _options: *const c_char, handle: Out<u64>) {
        let (bytes, handle) = (borrow(start, bytes)?, given(handle)?);
        put(Some(handle), add(bytes.to_vec(), None)?)
    }

    fn hsa_code_object_serialize(
        handle: u64, allocate: Option<unsafe extern "C" fn(usize, UserData, &mut *mut c_void) -> Status>,
        data: UserData, _options: *const c_char, start: Option<&mut *mut c_void>, bytes: Out<usize>,
    ) {
        let (object, allocate, start) = (CODE_OBJECTS.find(handle)?, given(allocate)?, given(start)?);
        put(bytes, object.bytes.len())?;
        visit([object.bytes.len()], |bytes| allocate(bytes, data, start))?;
        put_info(*start, Some(Info::list(&object.bytes)))
    }

    fn hsa_code_object_destroy(handle: u64) {
        CODE_OBJECTS.remove(handle).map(drop)
    }

    fn hsa_code_object_get_info(handle: u64, attribute: u32, value: *mut c_void) {
        let stored = CODE_OBJECTS.find(handle)?;
        let object = CodeObject::parse(&stored.bytes).map_err(reported)?;
        let agents = Origin { profile: profile_of(runtime()?.info()), rounding: rounding::DEFAULT };
        let origin = stored.origin.unwrap_or(agents);
        let answers = [
            super::agent::name(&format!("{}.0", object.version.number())),
            number(PROGRAM_TYPE),
            Info::of(isa::handle(object.target)),
            number(LARGE_MACHINE_MODEL),
            number(origin.profile),
            number(origin.rounding),
        ];
        put_info(value, answers.into_iter().nth(attribute as usize))
    }

    fn hsa_code_object_get_symbol(handle: u64, name: *const c_char, symbol: Out<u64>) {
        put(symbol, CODE_OBJECTS.find(handle)?.symbols.find(null(), name, None)?)
    }

    fn hsa_code_object_get_symbol_from_name(handle: u64, module: *const c_char, name: *const c_char, symbol: Out<u64>) {
        put(symbol, CODE_OBJECTS.find(handle)?.symbols.find(module, name, None)?)
    }

    fn hsa_code_object_iterate_symbols(handle: u64, visitor: MemberVisitor, data: UserData) {
        visit_members(handle, CODE_OBJECTS.find(handle)?.symbols.handles(|_| true), visitor, data)
    }
}
