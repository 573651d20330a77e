//! Executables: code objects that are loaded together, and share their symbols.

use super::{
    agent::Role,
    code_object::{CODE_OBJECTS, READERS},
    convert::*,
    loader::{LOADED, Loaded},
    symbol::{MemberVisitor, Symbol, Symbols, visit_members},
    system::runtime,
    table::Table,
};
use parking_lot::Mutex;
use std::{
    ffi::{c_char, c_void},
    ptr::null,
};
use wavesmith_hsaco::CodeObject;
use wavesmith_hsail::symbol::Home;
use wavesmith_runtime::abi::{profile, rounding};

pub struct Executable {
    profile: u32,
    rounding: u32,
    is_frozen: bool,
    symbols: Symbols,
    pub loaded: Vec<u64>,
}

pub static EXECUTABLES: Table<Mutex<Executable>> = Table::new(Status::INVALID_EXECUTABLE);

pub fn clear() {
    EXECUTABLES.clear();
}

impl Drop for Executable {
    fn drop(&mut self) {
        self.loaded
            .iter()
            .for_each(|&handle| drop(LOADED.remove(handle)));
    }
}

fn create(profile: u32, rounding: u32, is_frozen: bool, handle: Out<u64>) -> Result {
    valid(profile <= profile::FULL && rounding <= rounding::NEAR)?;
    let executable = Executable {
        profile,
        rounding,
        is_frozen,
        symbols: Symbols::for_executable(),
        loaded: Vec::new(),
    };
    given(handle)?.write(EXECUTABLES.add(Mutex::new(executable)));
    Ok(())
}

fn change<T>(handle: u64, act: impl FnOnce(&mut Executable) -> Result<T>) -> Result<T> {
    let executable = EXECUTABLES.find(handle)?;
    let mut executable = executable.lock();
    require(!executable.is_frozen, Status::FROZEN_EXECUTABLE)?;
    act(&mut executable)
}

/// Returns the loaded code object's handle.
fn load(handle: u64, agent: u64, bytes: &[u8]) -> Result<u64> {
    change(handle, |executable| {
        let gpu = Role::of(agent)?;
        require(gpu.is_gpu(), Status::INCOMPATIBLE_ARGUMENTS)?;
        let bytes = &*crate::tuning::with_replacements(bytes);
        let object = CodeObject::parse(bytes).map_err(reported)?;
        let externals = |name: &str| executable.symbols.address_of(name, gpu);
        let image = runtime()?.load_with(bytes, &externals).map_err(reported)?;
        executable
            .symbols
            .add(Symbol::all_of(&object, Some((gpu, image.base()))))?;
        let loaded = LOADED.add(Loaded::new(handle, gpu, &object, image));
        executable.loaded.push(loaded);
        Ok(loaded)
    })
}

unsafe fn define(
    handle: u64,
    agent: Option<u64>,
    name: *const c_char,
    address: u64,
    home: Home,
) -> Result {
    let gpu = agent
        .map(Role::of)
        .transpose()?
        .filter(|role| role.is_gpu());
    let symbol = Symbol::defined(text(name)?.into_owned(), address, home, gpu);
    change(handle, |executable| executable.symbols.add(vec![symbol]))
}

fn symbols_of(handle: u64, is_wanted: impl Fn(&Symbol) -> bool) -> Result<Vec<u64>> {
    Ok(EXECUTABLES.find(handle)?.lock().symbols.handles(is_wanted))
}

entry_points! {
    fn hsa_executable_create(profile: u32, state: u32, _options: *const c_char, handle: Out<u64>) {
        valid(state <= 1)?;
        create(profile, rounding::DEFAULT, state == 1, handle)
    }

    fn hsa_executable_create_alt(profile: u32, rounding: u32, _options: *const c_char, handle: Out<u64>) {
        create(profile, rounding, false, handle)
    }

    fn hsa_executable_destroy(handle: u64) {
        EXECUTABLES.remove(handle).map(drop)
    }

    fn hsa_executable_load_code_object(handle: u64, agent: u64, code_object: u64, _options: *const c_char) {
        load(handle, agent, &CODE_OBJECTS.find(code_object)?.bytes).map(drop)
    }

    fn hsa_executable_load_agent_code_object(handle: u64, agent: u64, reader: u64, _options: *const c_char, loaded: Out<u64>) {
        offer(loaded, load(handle, agent, &READERS.find(reader)?)?);
        Ok(())
    }

    fn hsa_executable_load_program_code_object(handle: u64, reader: u64, _options: *const c_char, _loaded: Out<u64>) {
        // From version 2 on, every code object is an agent's.
        change(handle, |_| READERS.find(reader).and(Err(Status::INVALID_CODE_OBJECT)))
    }

    fn hsa_executable_freeze(handle: u64, _options: *const c_char) {
        change(handle, |executable| {
            executable.is_frozen = true;
            Ok(())
        })
    }

    fn hsa_executable_get_info(handle: u64, attribute: u32, value: *mut c_void) {
        let executable = EXECUTABLES.find(handle)?;
        let executable = executable.lock();
        let answers = [executable.profile, executable.is_frozen.into(), executable.rounding];
        put_info(value, answers.get(attribute.wrapping_sub(1) as usize).copied().map(number))
    }

    fn hsa_executable_global_variable_define(handle: u64, name: *const c_char, address: u64) {
        define(handle, None, name, address, Home::Program)
    }

    fn hsa_executable_agent_global_variable_define(handle: u64, agent: u64, name: *const c_char, address: u64) {
        define(handle, Some(agent), name, address, Home::Agent)
    }

    fn hsa_executable_readonly_variable_define(handle: u64, agent: u64, name: *const c_char, address: u64) {
        define(handle, Some(agent), name, address, Home::Readonly)
    }

    // Loading has checked all that there is to check.
    fn hsa_executable_validate(handle: u64, result: Out<u32>) {
        put(result, EXECUTABLES.with(handle, |_| 0)?)
    }

    fn hsa_executable_validate_alt(handle: u64, _options: *const c_char, result: Out<u32>) {
        put(result, EXECUTABLES.with(handle, |_| 0)?)
    }

    fn hsa_executable_get_symbol(
        handle: u64, module: *const c_char, name: *const c_char, agent: u64, _convention: i32, symbol: Out<u64>,
    ) {
        // The agent is to be ignored for a symbol that all of them share, so it may be anything.
        let gpu = Role::of(agent).ok().filter(|role| role.is_gpu());
        put(symbol, EXECUTABLES.find(handle)?.lock().symbols.find(module, name, gpu)?)
    }

    fn hsa_executable_get_symbol_by_name(handle: u64, name: *const c_char, agent: Option<&u64>, symbol: Out<u64>) {
        let gpu = agent.copied().map(Role::of).transpose()?.filter(|role| role.is_gpu());
        put(symbol, EXECUTABLES.find(handle)?.lock().symbols.find(null(), name, gpu)?)
    }

    fn hsa_executable_iterate_symbols(handle: u64, visitor: MemberVisitor, data: UserData) {
        visit_members(handle, symbols_of(handle, |_| true)?, visitor, data)
    }

    fn hsa_executable_iterate_program_symbols(handle: u64, visitor: MemberVisitor, data: UserData) {
        visit_members(handle, symbols_of(handle, Symbol::is_for_all_agents)?, visitor, data)
    }

    fn hsa_executable_iterate_agent_symbols(
        handle: u64, agent: u64, visitor: Option<unsafe extern "C" fn(u64, u64, u64, UserData) -> Status>, data: UserData,
    ) {
        let (role, visitor) = (Role::of(agent)?, given(visitor)?);
        let symbols = symbols_of(handle, |symbol| role.is_gpu() && symbol.serves(Some(role)) && !symbol.is_for_all_agents())?;
        visit(symbols, |symbol| visitor(handle, agent, symbol, data))
    }
}
