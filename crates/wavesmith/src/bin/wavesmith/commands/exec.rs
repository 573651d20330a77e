use crate::launch::DeviceArgs;
use anyhow::{Context, Result, ensure};
use std::{
    env,
    ffi::{OsStr, OsString},
    os::unix::{ffi::OsStrExt, process::CommandExt},
    path::Path,
    process::Command,
};
use wavesmith::{DeviceKind, Target, compile::cached_file};
use wavesmith_devices::{DEFAULT_TARGET, DEVICE_VARIABLE, TARGET_VARIABLE, THREADS_VARIABLE};

const LIBRARY_NAME: &str = "libwavesmith.so";
static LIBRARY: &[u8] = wavesmith_embed::shared_library!(wavesmith_capi);

/// Run a program with Wavesmith as its HSA runtime and its only OpenCL driver
#[derive(clap::Args)]
pub struct Args {
    /// The chip that the program sees
    #[arg(long, default_value = DEFAULT_TARGET)]
    target: Target,
    #[command(flatten)]
    device: DeviceArgs,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

pub fn run(args: Args) -> Result<()> {
    ensure!(
        !LIBRARY.is_empty(),
        "this build lacks its shared library; build it with cargo"
    );
    let library = cached_file(LIBRARY_NAME, LIBRARY)?;
    let icd = cached_file(
        "wavesmith.icd",
        &[library.as_os_str().as_bytes(), b"\n"].concat(),
    )?;
    let device = args.device.options();

    let mut command = Command::new(&args.command[0]);
    command
        .args(&args.command[1..])
        // Some loaders need the slash at the end.
        .env("OCL_ICD_VENDORS", icd.with_file_name(""))
        .env_remove("OCL_ICD_FILENAMES")
        .env(TARGET_VARIABLE, args.target.to_string())
        .env(DEVICE_VARIABLE, device.kind.name())
        .envs(
            device
                .threads
                .map(|threads| (THREADS_VARIABLE, threads.to_string())),
        );
    // On real hardware, AMD's runtime serves HSA programs itself.
    if device.kind != DeviceKind::Amd {
        replace_hsa_runtime(&mut command, &library)?;
    }
    Err(command.exec()).with_context(|| format!("cannot run {}", args.command[0].display()))
}

/// The library's own name is that of AMD's, so once it is preloaded nothing loads that one. A search
/// path would not do: a program's RPATH comes before it.
fn replace_hsa_runtime(command: &mut Command, library: &Path) -> Result<()> {
    let mut put_first = |variable: &str, item: &OsStr| {
        let rest = env::var_os(variable).filter(|rest| !rest.is_empty());
        let items: Vec<_> = [item.to_owned()].into_iter().chain(rest).collect();
        command.env(variable, items.join(OsStr::new(":")));
    };
    let path = library.as_os_str().as_bytes();
    ensure!(
        !path.contains(&b':') && !path.contains(&b';'),
        "a library cannot be preloaded from {}; set WAVESMITH_CACHE to a path without `:` or `;`",
        library.display()
    );
    // Spaces separate the names of preloaded libraries, but not the folders to search.
    if let Some(folder) = library.parent().filter(|_| path.contains(&b' ')) {
        put_first("LD_LIBRARY_PATH", folder.as_os_str());
        put_first("LD_PRELOAD", LIBRARY_NAME.as_ref());
    } else {
        put_first("LD_PRELOAD", library.as_os_str());
    }
    // The library replaces nothing that AddressSanitizer does, so it may come first.
    put_first("ASAN_OPTIONS", "verify_asan_link_order=0".as_ref());
    Ok(())
}
