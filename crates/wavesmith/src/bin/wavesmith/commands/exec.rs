use crate::launch::DeviceArgs;
use anyhow::{Context, Result, ensure};
use std::{
    env,
    ffi::{OsStr, OsString},
    os::unix::{
        ffi::OsStrExt,
        process::{CommandExt, ExitStatusExt},
    },
    path::Path,
    process::Command,
};
use wavesmith::{DeviceKind, Target, compile::cached_file};
use wavesmith_devices::{
    CHECK_VARIABLE, DEFAULT_TARGET, DEVICE_VARIABLE, TARGET_VARIABLE, THREADS_VARIABLE,
};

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
    /// Check each kernel and each launch as `check` does; any finding fails the run
    #[arg(long, conflicts_with_all = ["device", "threads"])]
    check: bool,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

pub fn run(args: Args) -> Result<()> {
    if args.check {
        crate::input::require_gcn(args.target)?;
    }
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
    let cannot_run = || format!("cannot run {}", args.command[0].display());
    if !args.check {
        return Err(command.exec()).with_context(cannot_run);
    }
    // Each process that has findings adds a byte for each to this file.
    let tally = tempfile::NamedTempFile::new()?;
    // Ctrl-C reaches the program too, which decides what it means.
    ctrlc::set_handler(|| {})?;
    let status = command
        .env(CHECK_VARIABLE, tally.path())
        .status()
        .with_context(cannot_run)?;
    let findings = tally.as_file().metadata()?.len();
    drop(tally);
    ensure!(
        findings == 0,
        "{findings} finding{}",
        if findings == 1 { "" } else { "s" }
    );
    std::process::exit(
        status
            .code()
            .or(status.signal().map(|signal| 128 + signal))
            .unwrap_or(1),
    )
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
