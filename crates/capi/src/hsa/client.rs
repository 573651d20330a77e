//! What the program and its HIP runtime can do with our GPU. Neither says why it cannot.

use super::convert::warn;
use std::{
    ffi::{CStr, OsStr, c_void},
    fs::File,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};
use wavesmith_isa::{Features, PROCESSORS, Target};

fn contents(path: &Path) -> Option<memmap2::Mmap> {
    // SAFETY: the process has the file loaded already, and so relies on its not changing.
    unsafe { memmap2::Mmap::map(&File::open(path).ok()?) }.ok()
}

/// AMD's HIP library, which has a table of the processors that it knows.
pub struct Hip(PathBuf);

impl Hip {
    /// `None` unless `function`, a callback, lies in it.
    pub fn holding(function: usize) -> Option<Self> {
        // SAFETY: `dladdr` takes any address, and on success names a file by a C string.
        let path = unsafe {
            let mut found: libc::Dl_info = std::mem::zeroed();
            let is_found = libc::dladdr(function as *const c_void, &mut found) != 0;
            is_found.then(|| CStr::from_ptr(found.dli_fname))?
        };
        let path = Path::new(OsStr::from_bytes(path.to_bytes()));
        let is_hip = path.file_name()?.as_bytes().starts_with(b"libamdhip64");
        is_hip.then(|| Self(path.to_owned()))
    }

    pub fn knows(&self, target: Target) -> bool {
        contents(&self.0).is_none_or(|library| wavesmith_compile::hip::knows(&library, target))
    }

    /// Ends the program. Such a HIP would crash, whether it was shown the GPU or not.
    pub fn refuse(&self, target: Target) -> ! {
        let path = self.0.canonicalize().unwrap_or(self.0.clone());
        warn(format!(
            "the program's HIP, {}, is too old to know {}; use a newer HIP or another --target (`wavesmith doctor` lists what each knows)",
            path.display(),
            target.processor.name
        ));
        // SAFETY: the calls touch no memory of ours. HIP is half started, so its exit handlers must not run.
        unsafe {
            libc::fflush(std::ptr::null_mut());
            libc::_exit(1)
        }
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
