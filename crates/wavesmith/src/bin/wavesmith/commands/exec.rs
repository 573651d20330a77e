use crate::launch::DeviceArgs;
use anyhow::{Context, Result, ensure};
use std::{
    ffi::OsString,
    os::unix::{ffi::OsStrExt, process::CommandExt},
    process::Command,
};
use wavesmith::{Target, compile::cached_file};
use wavesmith_devices::{DEFAULT_TARGET, DEVICE_VARIABLE, TARGET_VARIABLE, THREADS_VARIABLE};

static LIBRARY: &[u8] = wavesmith_embed::shared_library!(wavesmith_capi);

/// Run a program with Wavesmith as its only OpenCL driver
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
    let library = cached_file("libwavesmith.so", LIBRARY)?;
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
    Err(command.exec()).with_context(|| format!("cannot run {}", args.command[0].display()))
}
