//! Runs outside programs.

use anyhow::{Context, Result, ensure};
use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
    sync::{
        Mutex,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
};

/// The repository, which is also the working directory of every task.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .parent()
        .expect("xtask is a folder of the repository")
}

fn target_folder() -> PathBuf {
    root().join(env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}

/// A folder under `target` for a task's files. They stay, so that a failure can be run again.
pub fn work_folder(name: &str) -> Result<PathBuf> {
    let folder = target_folder().join("xtask").join(name);
    fs::create_dir_all(&folder)?;
    Ok(folder)
}

/// Makes a folder, without what an earlier run left in it.
pub fn emptied(folder: PathBuf) -> Result<PathBuf> {
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    fs::create_dir_all(&folder)?;
    Ok(folder)
}

pub fn cargo() -> Command {
    Command::new(env::var_os("CARGO").unwrap_or("cargo".into()))
}

/// Builds the `wavesmith` command and returns its path.
pub fn build_wavesmith(release: bool) -> Result<PathBuf> {
    run(cargo()
        .args(["build", "--quiet", "--package", "wavesmith"])
        .args(release.then_some("--release")))?;
    Ok(built(release).join("wavesmith"))
}

/// The folder that cargo puts programs into.
pub fn built(release: bool) -> PathBuf {
    target_folder().join(if release { "release" } else { "debug" })
}

/// Where packages go that the system's own folders cannot hold.
pub fn data_folder() -> Result<PathBuf> {
    let home = env::home_dir().context("there is no home folder")?;
    let data = env::var_os("XDG_DATA_HOME").map_or(home.join(".local/share"), PathBuf::from);
    Ok(data.join("wavesmith"))
}

/// A package that `.ci/run` installs there.
pub fn installed(name: &str) -> Result<PathBuf> {
    let path = data_folder()?.join(name);
    ensure!(
        path.exists(),
        "{} is missing; .ci/run installs it",
        path.display()
    );
    Ok(path)
}

/// The start of a command line that runs a program on our HSA runtime and OpenCL driver.
pub fn exec(wavesmith: &Path, options: &[&str]) -> Command {
    let mut command = Command::new(wavesmith);
    command.arg("exec").args(options).arg("--");
    command
}

/// Builds a host program from one file, into `folder`.
pub fn compile(compiler: &str, source: &str, flags: &[&str], folder: &Path) -> Result<PathBuf> {
    let program = folder.join(Path::new(source).file_stem().unwrap_or_default());
    output(
        Command::new(compiler)
            .args(["-O2", source])
            .args(flags)
            .arg("-o")
            .arg(&program),
    )?;
    Ok(program)
}

/// Assembles a file with our assembler, into `folder`.
pub fn assemble(wavesmith: &Path, source: &str, target: &str, folder: &Path) -> Result<PathBuf> {
    let code = folder.join(
        Path::new(source)
            .with_extension("hsaco")
            .file_name()
            .unwrap_or_default(),
    );
    run(Command::new(wavesmith)
        .args(["asm", source, "--target", target, "-o"])
        .arg(&code))?;
    Ok(code)
}

/// The command as one would type it.
pub fn show(command: &Command) -> String {
    let words = std::iter::once(command.get_program()).chain(command.get_args());
    words
        .map(|word| word.to_string_lossy())
        .collect::<Vec<_>>()
        .join(" ")
}

fn cannot_start(command: &Command) -> String {
    format!(
        "cannot start {}; .ci/run lists the packages to install",
        command.get_program().display()
    )
}

/// Runs a command on this terminal. It must succeed.
pub fn run(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| cannot_start(command))?;
    ensure!(status.success(), "`{}` failed ({status})", show(command));
    Ok(())
}

/// Runs a command and returns what it printed. It must succeed.
pub fn output(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| cannot_start(command))?;
    let errors = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success(),
        "`{}` failed ({}):\n{}",
        show(command),
        output.status,
        errors.trim_end()
    );
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// Maps `items` on every core, and keeps their order.
pub fn parallel_map<T: Sync, R: Send>(items: &[T], map: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let next = AtomicUsize::new(0);
    let results = Mutex::new(Vec::new());
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| {
                loop {
                    let index = next.fetch_add(1, Ordering::Relaxed);
                    let Some(item) = items.get(index) else { break };
                    let result = map(item);
                    results
                        .lock()
                        .expect("no panic while locked")
                        .push((index, result));
                }
            });
        }
    });
    let mut results = results.into_inner().expect("no panic while locked");
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

/// The command that assembles `source` to a relocatable object with one version of LLVM.
pub fn llvm_mc(version: u32, processor: &str, source: &Path, object: &Path) -> Command {
    let mut command = Command::new(format!("llvm-mc-{version}"));
    command.args([
        "-triple=amdgcn-amd-amdhsa",
        "-filetype=obj",
        &format!("-mcpu={processor}"),
    ]);
    command.arg(source).arg("-o").arg(object);
    command
}

/// The bytes of a section as LLVM reads them; none if there is no such section.
pub fn section(object: &Path, name: &str) -> Result<Vec<u8>> {
    let bytes = object.with_added_extension("section");
    let mut objcopy = Command::new("llvm-objcopy-22");
    objcopy.args(["--output-target=binary", "--only-section", name]);
    output(objcopy.arg(object).arg(&bytes))?;
    Ok(fs::read(bytes)?)
}

/// The assembly files of a folder.
pub fn sources_in(folder: &str) -> Result<Vec<PathBuf>> {
    let paths: Vec<_> = fs::read_dir(folder)?
        .map(|entry| Ok(entry?.path()))
        .collect::<Result<_>>()?;
    Ok(paths
        .into_iter()
        .filter(|path| path.extension().is_some_and(|e| e == "s"))
        .collect())
}

/// Whether `output` exists, and was written after all of `sources`.
pub fn is_newer(output: &Path, sources: &[impl AsRef<Path>]) -> bool {
    let changed = |path: &Path| fs::metadata(path).and_then(|file| file.modified()).ok();
    (sources.iter()).all(|source| changed(output) > changed(source.as_ref()))
}
