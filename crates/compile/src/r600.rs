//! Evergreen and Northern Islands: clang's r600 target, with libclc for the built-in functions.

use crate::toolchain::{clang_of_version, major_version};
use crate::{Emit, Error, Job, Toolchain, job::ONLY_KERNELS, process::variable};
use std::{
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
};
use wavesmith_isa::{Features, Target};

const FOLDERS: [&str; 3] = ["/usr/lib/clc", "/usr/lib64/clc", "/usr/share/clc"];

pub(crate) fn library(folder: &Path, target: Target) -> PathBuf {
    folder.join(format!("{target}-r600--.bc"))
}

/// libclc, with the clang that built it.
pub(crate) fn toolchain(target: Target) -> Result<Toolchain, Error> {
    let folders = match variable("WAVESMITH_LIBCLC") {
        Some(folder) => vec![folder.into()],
        None => Vec::from(FOLDERS.map(PathBuf::from)),
    };
    let found = folders.into_iter().find_map(|folder| {
        let version = major_version(&fs::read(library(&folder, target)).ok()?)?;
        Some((version, folder))
    });
    let fail = |cause: String| {
        Error::NoToolchain(format!(
            "{cause}\nInstall libclc and a clang of the same version. On Debian or Ubuntu:\n    \
             apt install libclc-15 clang-15 lld-15\n\
             WAVESMITH_CLANG names a clang, and WAVESMITH_LIBCLC the folder of {target}-r600--.bc."
        ))
    };
    let (version, folder) =
        found.ok_or_else(|| fail(format!("libclc for {target} was not found")))?;
    let clang = clang_of_version(version, None).map_err(|missing| {
        fail(format!(
            "the libclc in {} needs {missing}",
            folder.display()
        ))
    })?;
    Ok(Toolchain {
        front_end: clang,
        back_end: None,
        libraries: Some(folder),
    })
}

pub(crate) fn arguments(job: &Job, toolchain: &Toolchain) -> Vec<OsString> {
    let target = job.target;
    let processor = format!("-mcpu={target}");
    let words = [
        &["-O3", "-x", "cl", "-target", "r600", &processor][..],
        &["-cl-kernel-arg-info", "-D__OPENCL_VERSION__=120"],
        // libclc has this only in a header of its own.
        &["-Dmad_hi(a,b,c)=(mul_hi((a),(b))+(c))"],
        // Nothing is linked, and the back end has no assembler to run.
        &["-c", "-fintegrated-as", "-Qunused-arguments"],
        // It crashes on what it cannot compile, and would leave files behind.
        &["-fno-crash-diagnostics"],
    ];
    let mut arguments: Vec<_> = words.concat().into_iter().map(OsString::from).collect();
    if let Some(folder) = &toolchain.libraries {
        arguments.extend(["-Xclang", "-mlink-builtin-bitcode", "-Xclang"].map(OsString::from));
        arguments.push(library(folder, target).into());
    }
    // These chips have no calls, so only kernels are worth compiling.
    let only_kernels = ONLY_KERNELS.map(OsString::from);
    if job.emit != Emit::Bitcode && !job.flags.contains(&only_kernels[1]) {
        arguments.extend(only_kernels);
    }
    arguments.extend(job.flags.iter().cloned());
    arguments
}

/// LLVM gives a global atomic its address in bytes, where the hardware takes dwords, as it does for
/// LLVM's own stores. So the pointer is divided in the IR's text.
pub(crate) fn mend_atomics(ir: &[u8], target: Target) -> Result<Vec<u8>, Error> {
    let mut mended = String::with_capacity(ir.len());
    for (number, line) in String::from_utf8_lossy(ir).lines().enumerate() {
        let operation = line.split(' ').nth(4).filter(|_| line.starts_with("  %"));
        match (operation, global_pointer(line)) {
            (Some("cmpxchg"), Some(_)) if target.has(Features::VLIW4) => {
                return Err(Error::Failed(format!(
                    "error: LLVM puts the operands of a global atomic_cmpxchg where {target} does not read them"
                )));
            }
            (Some("atomicrmw" | "cmpxchg"), Some((ty, pointer))) => {
                let [bytes, dwords, index] =
                    ["bytes", "dwords", "index"].map(|it| format!("%.{it}{number}"));
                mended += &format!(
                    "  {bytes} = ptrtoint {ty} {pointer} to i32\n  {dwords} = lshr i32 {bytes}, 2\n  \
                     {index} = inttoptr i32 {dwords} to {ty}\n"
                );
                mended += &line.replacen(&format!("{ty} {pointer}"), &format!("{ty} {index}"), 1);
            }
            _ => mended += line,
        }
        mended.push('\n');
    }
    Ok(mended.into_bytes())
}

/// The type and the name of an instruction's first operand, if that points to global memory.
fn global_pointer(line: &str) -> Option<(&str, &str)> {
    let (start, _) = line.split_once(',')?;
    ["ptr addrspace(1)", "i32 addrspace(1)*"]
        .into_iter()
        .find_map(|ty| Some((ty, start.split_once(ty)?.1.trim())))
}
