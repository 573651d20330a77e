mod alias;
mod checking;
mod profile;
mod tuning;

use crate::card::TargetNames;
use crate::launch::DeviceArgs;
use anyhow::{Context, Result, ensure};
use std::{
    env,
    ffi::{OsStr, OsString},
    fs,
    os::unix::{
        ffi::OsStrExt,
        fs::symlink,
        process::{CommandExt, ExitStatusExt},
    },
    path::{Path, PathBuf},
    process::Command,
};
use wavesmith::{
    DeviceKind, Target,
    compile::{cached_file, cached_folder},
    runtime::host_share_bytes,
};
use wavesmith_devices::{
    DEFAULT_TARGET, DEVICE_VARIABLE, DRIVER_FILES_VARIABLE, GPUS_VARIABLE, MEMORY_VARIABLE,
    PLAN_VARIABLE, TARGET_VARIABLE, THREADS_VARIABLE,
    machine::{DriverFile, MOST_GPUS, driver_files},
};

const LIBRARY_NAME: &str = "libwavesmith.so";
static LIBRARY: &[u8] = wavesmith_embed::shared_library!(wavesmith_capi);

/// Run a program with Wavesmith as its HSA runtime and its only OpenCL driver
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    names: TargetNames,
    /// The chip that the program sees
    #[arg(long, default_value = DEFAULT_TARGET)]
    target: Target,
    #[command(flatten)]
    device: DeviceArgs,
    /// How many GPUs an HSA or HIP program sees
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=MOST_GPUS.into()))]
    gpus: u32,
    /// The memory of each GPU, such as `512M` or `16G` [default: half of this machine's, or the card's]
    #[arg(long, value_name = "SIZE", value_parser = memory_size)]
    memory: Option<u64>,
    #[command(flatten)]
    checking: checking::CheckArgs,
    #[command(flatten)]
    tuning: tuning::TuningArgs,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

/// Cards' sizes count in powers of 1,024.
fn memory_size(text: &str) -> Result<u64> {
    let bytes = parse_size::Config::new().with_binary().parse_size(text)?;
    ensure!(bytes >= 1 << 20, "expected at least 1M, with its unit");
    Ok(bytes)
}

pub fn run(args: Args) -> Result<()> {
    if args.checking.check {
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
    let tuning = args
        .tuning
        .prepare(args.target, args.names.own(), device.kind)?;

    let mut command = Command::new(&args.command[0]);
    command
        .args(&args.command[1..])
        // Some loaders need the slash at the end.
        .env("OCL_ICD_VENDORS", icd.with_file_name(""))
        .env_remove("OCL_ICD_FILENAMES")
        .env(TARGET_VARIABLE, args.target.to_string())
        .env(GPUS_VARIABLE, args.gpus.to_string())
        .envs(
            args.memory
                .map(|bytes| (MEMORY_VARIABLE, bytes.to_string())),
        )
        .env(DEVICE_VARIABLE, device.kind.name())
        .envs(
            device
                .threads
                .map(|threads| (THREADS_VARIABLE, threads.to_string())),
        );
    // On real hardware, AMD's runtime serves HSA programs itself.
    if device.kind != DeviceKind::Amd {
        replace_hsa_runtime(&mut command, library)?;
        command.env(DRIVER_FILES_VARIABLE.to_str()?, write_driver_files(&args)?);
    } else if tuning.is_some() {
        command.env(TOOLS_VARIABLE, with_tool(&library));
    }
    let cannot_run = || format!("cannot run {}", args.command[0].display());
    let mut checking = args.checking.prepare(&args.tuning)?;
    if checking.is_none() && tuning.is_none() {
        return Err(command.exec()).with_context(cannot_run);
    }
    if let Some(checking) = &checking {
        checking.apply_to(&mut command);
    }
    // Ctrl-C reaches the program too, which decides what it means.
    ctrlc::set_handler(|| {})?;
    command.envs(tuning.iter().map(|it| (PLAN_VARIABLE, &it.folder.0)));
    let mut program = command.spawn().with_context(cannot_run)?;
    let status = match &mut checking {
        Some(checking) => checking.follow(program)?,
        None => program.wait()?,
    };
    let checked = checking.map_or(Ok(()), checking::Checking::conclude);
    tuning.map_or(Ok(()), |tuning| args.tuning.conclude(tuning))?;
    checked?;
    std::process::exit(
        status
            .code()
            .or(status.signal().map(|signal| 128 + signal))
            .unwrap_or(1),
    )
}

/// The libraries that AMD's runtime loads as tools. Spaces separate them, and a backslash escapes.
const TOOLS_VARIABLE: &str = "HSA_TOOLS_LIB";

fn with_tool(library: &Path) -> OsString {
    let escaped = library.as_os_str().as_bytes().iter().flat_map(|byte| {
        let escape = b" \"\\".contains(byte).then_some(b'\\');
        escape.into_iter().chain([*byte])
    });
    let own = OsStr::from_bytes(&Vec::from_iter(escaped)).to_owned();
    Vec::from_iter([own].into_iter().chain(env::var_os(TOOLS_VARIABLE))).join(OsStr::new(" "))
}

fn write_driver_files(args: &Args) -> Result<PathBuf> {
    let memory = args.memory.unwrap_or_else(host_share_bytes);
    let files = driver_files(args.target, args.gpus, memory);
    let write = |folder: &Path| {
        files.iter().try_for_each(|(path, file)| {
            let path = folder.join(path);
            fs::create_dir_all(path.parent().unwrap_or(folder))?;
            match file {
                DriverFile::Text(text) => fs::write(path, text),
                DriverFile::Folder => fs::create_dir(path),
                DriverFile::Link(to) => symlink(to, path),
            }
        })
    };
    Ok(cached_folder(&files, write)?)
}

/// The library's own name is that of AMD's, so once it is preloaded nothing loads that one. A search
/// path would not do: a program's RPATH comes before it. Some programs ask for the name without its
/// version, so a second, empty library has that name.
fn replace_hsa_runtime(command: &mut Command, library: PathBuf) -> Result<()> {
    let alias = alias::alias_library("libhsa-runtime64.so", "libhsa-runtime64.so.1", LIBRARY);
    let alias = alias.context("this build's shared library is damaged")?;
    let (mut preloaded, mut folders) = (Vec::<OsString>::new(), Vec::<OsString>::new());
    for library in [library, cached_file("libwavesmith-alias.so", &alias)?] {
        let path = library.as_os_str().as_bytes();
        ensure!(
            !path.contains(&b':') && !path.contains(&b';'),
            "a library cannot be preloaded from {}; set WAVESMITH_CACHE to a path without `:` or `;`",
            library.display()
        );
        // Spaces separate the names of preloaded libraries, but not the folders to search.
        if path.contains(&b' ') {
            folders.extend(library.parent().map(Into::into));
            preloaded.extend(library.file_name().map(Into::into));
        } else {
            preloaded.push(library.into());
        }
    }
    // The library passes on every call that AddressSanitizer wants to see, so it may come first.
    let sanitizer = vec!["verify_asan_link_order=0".into()];
    for (variable, mut items) in [
        ("LD_PRELOAD", preloaded),
        ("LD_LIBRARY_PATH", folders),
        ("ASAN_OPTIONS", sanitizer),
    ] {
        if !items.is_empty() {
            items.extend(env::var_os(variable).filter(|rest| !rest.is_empty()));
            command.env(variable, items.join(OsStr::new(":")));
        }
    }
    Ok(())
}
