//! PTX as a loaded kernel, by way of the driver's compiler and a cache on disk.

use super::{DriverError, Gpu, Handle, Resource, check, get};
use crate::emit::ENTRY;
use cudarc::driver::sys::{self, CUfunction_attribute::*, CUjit_option::*};
use std::ffi::{CStr, CString, c_void};
use std::{ptr, sync::Arc};
use wavesmith_compile::{CacheKey, Compiled};

pub(crate) struct Module {
    gpu: Arc<Gpu>,
    module: Handle<sys::CUmod_st>,
    pub(super) function: Handle<sys::CUfunc_st>,
}

impl Gpu {
    /// Machine code for this card.
    pub fn compile(&self, ptx: &str) -> Result<Vec<u8>, String> {
        let mut key = CacheKey::default();
        key.add(format!(
            "cubin {:?} {}",
            self.card.capability, self.card.driver_version
        ));
        key.add(ptx);
        let entry = key.entry();
        if let Some(compiled) = entry.as_ref().and_then(|entry| entry.load()) {
            return Ok(compiled.output);
        }
        let mut log = [0u8; 4096];
        let output = self.call(|| link(ptx, &mut log)).map_err(|error| {
            let log = CStr::from_bytes_until_nul(&log).unwrap_or_default();
            format!(
                "NVIDIA's compiler failed: {error} {}",
                log.to_string_lossy()
            )
        })?;
        let compiled = Compiled {
            output,
            log: String::new(),
        };
        entry.inspect(|entry| entry.store(&compiled));
        Ok(compiled.output)
    }
}

fn link(ptx: &str, log: &mut [u8]) -> Result<Vec<u8>, DriverError> {
    let mut options = [CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
    let mut values = [log.as_mut_ptr().cast(), log.len() as *mut c_void];
    let text = CString::new(ptx).expect("PTX has no zero byte");
    let (text, kind) = (
        text.as_bytes_with_nul(),
        sys::CUjitInputType::CU_JIT_INPUT_PTX,
    );
    // SAFETY: the options outlive the linker, which only reads the text. Its output is copied
    // before it is destroyed.
    unsafe {
        let create = |to| sys::cuLinkCreate_v2(2, options.as_mut_ptr(), values.as_mut_ptr(), to);
        let linker = get(ptr::null_mut(), create)?;
        let (start, none) = (text.as_ptr().cast_mut().cast(), ptr::null_mut());
        let added = sys::cuLinkAddData_v2(
            linker,
            kind,
            start,
            text.len(),
            ENTRY.as_ptr(),
            0,
            none,
            ptr::null_mut(),
        );
        let mut len = 0;
        let output = check(added).and_then(|()| {
            get(ptr::null_mut(), |to| {
                sys::cuLinkComplete(linker, to, &mut len)
            })
        });
        let output =
            output.map(|start| std::slice::from_raw_parts(start.cast::<u8>(), len).to_vec());
        check(sys::cuLinkDestroy(linker)).and(output)
    }
}

impl Module {
    /// `code` comes from [`Gpu::compile`].
    pub fn load(gpu: &Arc<Gpu>, code: &[u8]) -> Result<Self, DriverError> {
        let module = gpu.call(|| {
            // SAFETY: the code is the driver's own output, and the cache checks its hash.
            get(ptr::null_mut(), |to| unsafe {
                sys::cuModuleLoadData(to, code.as_ptr().cast())
            })
        })?;
        let mut loaded = Self {
            gpu: gpu.clone(),
            module: Handle(module),
            function: Handle(ptr::null_mut()),
        };
        // SAFETY: the module was just loaded.
        loaded.function.0 = gpu.call(|| unsafe {
            let function = get(ptr::null_mut(), |to| {
                sys::cuModuleGetFunction(to, module, ENTRY.as_ptr())
            })?;
            let limit = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
            check(sys::cuFuncSetAttribute(
                function,
                limit,
                gpu.card.max_shared_bytes as i32,
            ))
            .map(|()| function)
        })?;
        Ok(loaded)
    }

    /// How many blocks the card holds at once.
    pub fn resident_blocks(&self, threads: u32, shared_bytes: u32) -> Result<u64, DriverError> {
        let (threads, bytes) = (threads as i32, shared_bytes as usize);
        // SAFETY: the function lives as long as `self`.
        let ask = |to| unsafe {
            sys::cuOccupancyMaxActiveBlocksPerMultiprocessor(to, self.function.0, threads, bytes)
        };
        Ok(self.gpu.call(|| get(0, ask))? as u64 * u64::from(self.gpu.card.multiprocessors))
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        self.gpu.discard(Resource::Module(Handle(self.module.0)));
    }
}
