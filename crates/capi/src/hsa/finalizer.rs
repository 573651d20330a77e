//! The finalizer extension: HSAIL programs, and their compilation to code objects.

use super::{
    code_object::{self, Origin},
    convert::*,
    isa,
    symbol::{MemberVisitor, visit_members},
    table::Table,
};
use parking_lot::RwLock;
use std::ffi::{c_char, c_void};
use wavesmith_compile as compile;
use wavesmith_hsail::{self as hsail, Control, Controls, Direction, ErrorKind, Module};
use wavesmith_runtime::abi::{LARGE_MACHINE_MODEL, profile, rounding};

struct Program {
    model: u32,
    origin: Origin,
    /// The addresses of the caller's modules. What they hold is copied.
    modules: Vec<u64>,
    linked: hsail::Program,
}

static PROGRAMS: Table<RwLock<Program>> = Table::new(Status::INVALID_PROGRAM);

pub fn clear() {
    PROGRAMS.clear();
}

/// `hsa_ext_control_directives_t`
#[repr(C)]
pub struct Directives {
    mask: u64,
    break_exceptions: u16,
    detect_exceptions: u16,
    max_dynamic_group_size: u32,
    max_flat_grid_size: u64,
    max_flat_group_size: u32,
    reserved1: u32,
    required_grid_size: [u64; 3],
    required_group_size: [u32; 3],
    required_dimensions: u8,
    reserved2: [u8; 75],
}

impl Directives {
    fn controls(&self) -> Controls {
        let mut controls = Controls::default();
        let one = |value: u64| [value, 0, 0];
        for control in Control::ALL {
            let operands = match control {
                _ if self.mask >> control as u32 & 1 == 0 => continue,
                Control::EnableBreakExceptions => one(self.break_exceptions.into()),
                Control::EnableDetectExceptions => one(self.detect_exceptions.into()),
                Control::MaxDynamicGroupSize => one(self.max_dynamic_group_size.into()),
                Control::MaxFlatGridSize => one(self.max_flat_grid_size),
                Control::MaxFlatWorkGroupSize => one(self.max_flat_group_size.into()),
                Control::RequiredDim => one(self.required_dimensions.into()),
                Control::RequiredGridSize => self.required_grid_size,
                Control::RequiredWorkGroupSize => self.required_group_size.map(u64::from),
                Control::RequireNoPartialWorkGroups => one(0),
            };
            controls.set(control, operands);
        }
        controls
    }
}

/// A status says little, so the cause goes to standard error.
fn refused(error: impl std::fmt::Display, status: Status) -> Status {
    warn(&error);
    status
}

unsafe fn read_module(start: *const u8) -> Result<Module> {
    require(!start.is_null(), Status::INVALID_MODULE)?;
    let first = |bytes| std::slice::from_raw_parts(start, bytes);
    // Only its first bytes show that there is a whole header.
    let header = Some(8).filter(|&bytes| !hsail::is_brig(first(bytes)));
    let module = hsail::module_bytes(first(header.unwrap_or(hsail::HEADER_BYTES)));
    let module = module.and_then(|bytes| Module::read(first(bytes)));
    module.map_err(|error| refused(format!("BRIG: {error}"), Status::INVALID_MODULE))
}

/// `hsa_ext_finalizer_1_00_pfn_t`
pub fn functions() -> [usize; 6] {
    let functions = [
        hsa_ext_program_create as *const (),
        hsa_ext_program_destroy as _,
        hsa_ext_program_add_module as _,
        hsa_ext_program_iterate_modules as _,
        hsa_ext_program_get_info as _,
        hsa_ext_program_finalize as _,
    ];
    functions.map(<*const ()>::expose_provenance)
}

entry_points! {
    fn hsa_ext_program_create(model: u32, profile: u32, rounding: u32, _options: *const c_char, handle: Out<u64>) {
        valid(model <= LARGE_MACHINE_MODEL && profile <= profile::FULL && rounding <= rounding::NEAR)?;
        let linked = hsail::Program::new((rounding == rounding::ZERO).then_some(Direction::Zero));
        let program = Program { model, origin: Origin { profile, rounding }, modules: Vec::new(), linked };
        given(handle)?.write(PROGRAMS.add(RwLock::new(program)));
        Ok(())
    }

    fn hsa_ext_program_destroy(handle: u64) {
        PROGRAMS.remove(handle).map(drop)
    }

    fn hsa_ext_program_add_module(handle: u64, start: *const u8) {
        let program = PROGRAMS.find(handle)?;
        let (mut program, module) = (program.write(), read_module(start)?);
        require(!program.modules.contains(&(start as u64)), Status::MODULE_ALREADY_INCLUDED)?;
        let kind = (module.is_large_model.into(), module.is_full_profile.into());
        require(kind == (program.model, program.origin.profile), Status::INCOMPATIBLE_MODULE)?;
        program.linked.add(module).map_err(|error| refused(error, Status::SYMBOL_MISMATCH))?;
        program.modules.push(start as u64);
        Ok(())
    }

    fn hsa_ext_program_iterate_modules(handle: u64, visitor: MemberVisitor, data: UserData) {
        let modules = PROGRAMS.find(handle)?.read().modules.clone();
        visit_members(handle, modules, visitor, data)
    }

    fn hsa_ext_program_get_info(handle: u64, attribute: u32, value: *mut c_void) {
        let program = PROGRAMS.find(handle)?;
        let Program { model, origin, .. } = *program.read();
        put_info(value, [model, origin.profile, origin.rounding].get(attribute as usize).copied().map(number))
    }

    fn hsa_ext_program_finalize(
        handle: u64, isa: u64, convention: i32, directives: Directives, _options: *const c_char, kind: u32,
        code_object: Out<u64>,
    ) {
        let (program, target) = (PROGRAMS.find(handle)?, isa::target_of(isa)?);
        let (program, code_object) = (program.read(), given(code_object)?);
        valid(matches!(convention, -1 | 0) && kind == code_object::PROGRAM_TYPE)?;
        let options = hsail::Options { target, controls: directives.controls(), lines: None };
        let bytes = compile::finalize(&program.linked, &options).map_err(|error| match &error {
            compile::Error::Hsail(own) if own.kind == ErrorKind::Directive => refused(error, Status::DIRECTIVE_MISMATCH),
            _ => refused(error, Status::FINALIZATION_FAILED),
        })?;
        put(Some(code_object), code_object::add(bytes, Some(program.origin))?)
    }
}
