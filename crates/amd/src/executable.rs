//! Code objects, loaded by ROCr.

use crate::{
    gpu::Gpu,
    rocr::{Rocr, attribute, call, check},
};
use std::{
    ffi::{CString, c_void},
    ptr::null,
};
use wavesmith_hsaco::{CodeObject, SymbolPlace};
use wavesmith_runtime::{
    DeviceExecutable, Error, Externals,
    abi::{LOADER_EXTENSION, Status, agent_info, loaded_info, rounding},
};

pub struct RocrExecutable {
    rocr: &'static Rocr,
    executable: u64,
    reader: u64,
    /// ROCr keeps pointers into it, for debuggers.
    file: Box<[u8]>,
    base: u64,
    host_base: u64,
}

/// `hsa_ven_amd_loader_1_01_pfn_t`
#[repr(C)]
#[derive(Default)]
struct LoaderTable {
    query_host_address: Option<unsafe extern "C" fn(u64, &mut u64) -> Status>,
    unused: [usize; 3],
    loaded_info: Option<unsafe extern "C" fn(u64, u32, *mut c_void) -> Status>,
}

pub fn load(gpu: Gpu, object: &CodeObject, externals: Externals) -> Result<RocrExecutable, Error> {
    let Gpu { rocr, agent, .. } = gpu;
    let profile = rocr.agent_info(agent, agent_info::PROFILE)?;
    let mut own = RocrExecutable {
        rocr,
        executable: 0,
        reader: 0,
        file: object.bytes.into(),
        base: 0,
        host_base: 0,
    };
    // SAFETY: the file outlives the reader.
    unsafe {
        call!(
            rocr,
            hsa_code_object_reader_create_from_memory(
                own.file.as_ptr(),
                own.file.len(),
                &mut own.reader
            )
        )?;
        call!(
            rocr,
            hsa_executable_create_alt(profile, rounding::DEFAULT, null(), &mut own.executable)
        )?;
    }
    for (name, address) in undefined_symbols(object, externals)? {
        // SAFETY: the executable is live, and ROCr copies the name.
        unsafe {
            call!(
                rocr,
                hsa_executable_agent_global_variable_define(
                    own.executable,
                    agent,
                    name.as_ptr(),
                    address
                )
            )
        }?;
    }
    let (mut loaded, mut table) = (0, LoaderTable::default());
    // SAFETY: the handles are live, and the table has the size that is given.
    unsafe {
        call!(
            rocr,
            hsa_executable_load_agent_code_object(
                own.executable,
                agent,
                own.reader,
                null(),
                &mut loaded
            )
        )?;
        call!(rocr, hsa_executable_freeze(own.executable, null()))?;
        call!(
            rocr,
            hsa_system_get_major_extension_table(
                LOADER_EXTENSION,
                1,
                size_of_val(&table),
                (&raw mut table).cast()
            )
        )?;
    }
    let functions = table.loaded_info.zip(table.query_host_address);
    let (info, host_address) =
        functions.ok_or_else(|| Error::Device("AMD's HSA runtime is too old".into()))?;
    // ROCr keeps a code object's segments together, so one distance serves for all.
    // SAFETY: the loaded code object lives with the executable, and the place has room.
    let distance = |place| unsafe { info(loaded, loaded_info::LOAD_DELTA, place) };
    own.base = attribute(|place| check("the loader", distance(place)))?;
    let first = object.segments.first().map_or(0, |segment| segment.address);
    // SAFETY: it only looks the address up.
    check("the loader", unsafe {
        host_address(own.base.wrapping_add(first), &mut own.host_base)
    })?;
    own.host_base = own.host_base.wrapping_sub(first);
    Ok(own)
}

/// Each that a relocation uses, once. ROCr has no weak ones: it refuses the address zero.
fn undefined_symbols(
    object: &CodeObject,
    externals: Externals,
) -> Result<Vec<(CString, u64)>, Error> {
    let used = object
        .dynamic_relocations
        .iter()
        .filter_map(|relocation| Some(&object.symbols[relocation.symbol?]));
    let undefined = used.filter(|symbol| symbol.place == SymbolPlace::Undefined);
    let names: std::collections::BTreeSet<_> = undefined.map(|symbol| symbol.name).collect();
    let resolve = |name: &str| {
        let resolved = CString::new(name).ok().zip(externals(name));
        resolved.ok_or_else(|| Error::UndefinedSymbol(name.to_owned()))
    };
    names.into_iter().map(resolve).collect()
}

impl DeviceExecutable for RocrExecutable {
    fn base(&self) -> u64 {
        self.base
    }

    fn host_base(&self) -> u64 {
        self.host_base
    }
}

impl Drop for RocrExecutable {
    fn drop(&mut self) {
        // SAFETY: each is destroyed once. ROCr refuses a handle of zero.
        unsafe {
            (self.rocr.hsa_executable_destroy)(self.executable);
            (self.rocr.hsa_code_object_reader_destroy)(self.reader);
        }
    }
}
