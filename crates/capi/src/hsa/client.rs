//! What the program and its runtime libraries can do with our GPU. Neither says why it cannot.

use super::convert::warn;
use std::{
    ffi::{CStr, OsStr, c_void},
    fs::File,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};
use wavesmith_compile::hip;
use wavesmith_isa::{Features, PROCESSORS, Target};
use wavesmith_runtime::process::end_program;

fn contents(path: &Path) -> Option<memmap2::Mmap> {
    // SAFETY: the process has the file loaded already, and so relies on its not changing.
    unsafe { memmap2::Mmap::map(&File::open(path).ok()?) }.ok()
}

/// The library that has called us.
pub struct Caller(PathBuf);

impl Caller {
    /// The one in which `callback` lies.
    pub fn holding(callback: usize) -> Self {
        // SAFETY: `dladdr` takes any address, and on success names a file by a C string.
        let path = unsafe {
            let mut found: libc::Dl_info = std::mem::zeroed();
            let is_found = libc::dladdr(callback as *const c_void, &mut found) != 0;
            is_found.then(|| CStr::from_ptr(found.dli_fname))
        };
        Self(OsStr::from_bytes(path.unwrap_or_default().to_bytes()).into())
    }

    fn name(&self) -> &str {
        self.0
            .file_name()
            .and_then(OsStr::to_str)
            .unwrap_or_default()
    }

    /// Whether it is a HIP whose table of processors lacks this one.
    pub fn is_hip_without(&self, target: Target) -> bool {
        self.name().starts_with("libamdhip64")
            && contents(&self.0).is_some_and(|library| !hip::knows(&library, target))
    }

    /// Libraries from before the generic targets expect a GPU to have one instruction set. HIP then
    /// refuses a GPU that has two, and LLVM's OpenMP takes the last for the GPU's own.
    pub fn predates(&self, generic: Target) -> bool {
        const FIRST_OPENMP_WITH_GENERIC: u32 = 20;
        let is_old_openmp = self
            .name()
            .strip_prefix("libomptarget.")
            .is_some_and(|rest| {
                let major = rest.split('.').find_map(|part| part.parse::<u32>().ok());
                major.is_some_and(|major| major < FIRST_OPENMP_WITH_GENERIC)
            });
        is_old_openmp || self.is_hip_without(generic)
    }

    /// Ends the program. A HIP that lacks the target would crash, whether it was shown the GPU or not.
    pub fn refuse(&self, target: Target) -> ! {
        let path = self.0.canonicalize().unwrap_or(self.0.clone());
        warn(format!(
            "the program's HIP, {}, is too old to know {}; use a newer HIP or another --target (`wavesmith doctor` lists what each knows)",
            path.display(),
            target.processor.name
        ));
        end_program(1)
    }
}

/// The program and its libraries.
fn loaded_files() -> Vec<PathBuf> {
    unsafe extern "C" fn add(object: *mut libc::dl_phdr_info, _: usize, all: *mut c_void) -> i32 {
        // SAFETY: the loader gives a C string, and `all` is the list below.
        unsafe {
            let name = OsStr::from_bytes(CStr::from_ptr((*object).dlpi_name).to_bytes());
            (*all.cast::<Vec<PathBuf>>()).push(name.into());
        }
        0
    }
    let mut all = Vec::from_iter(std::env::current_exe());
    // SAFETY: the callback gets the list that it expects.
    unsafe { libc::dl_iterate_phdr(Some(add), (&raw mut all).cast()) };
    all
}

/// Names each loaded file that has GPU code, but none that `gpu` runs.
pub fn complain_of_missing_code(gpu: Target) {
    for path in loaded_files() {
        let targets = contents(&path).map(|file| wavesmith_hsaco::bundle::embedded_targets(&file));
        if let Some(advice) = targets.and_then(|targets| advice(&targets, gpu)) {
            warn(format!("{} {advice}", path.display()));
        }
    }
}

fn advice(names: &[String], gpu: Target) -> Option<String> {
    // HIP may be able to compile an entry that is for no chip, such as SPIR-V.
    let targets: Vec<Target> = names
        .iter()
        .map(|name| name.parse().ok())
        .collect::<Option<_>>()?;
    if targets.iter().any(|target| target.is_compatible_with(gpu)) {
        return None;
    }
    let same_chip = targets
        .iter()
        .find(|own| own.processor.covers(gpu.processor));
    let mut fitting = *same_chip.or(targets.first())?;
    let is_chip = |processor: &&wavesmith_isa::Processor| {
        fitting.processor.covers(processor) && !processor.features.contains(Features::GENERIC)
    };
    fitting.processor = [gpu.processor]
        .into_iter()
        .chain(PROCESSORS)
        .find(is_chip)?;
    Some(format!(
        "has code for {}, and none for this GPU, {gpu}; `exec --target {fitting}` would fit",
        names.join(", ")
    ))
}
