//! Finds a clang and device libraries that fit each other, and that serve a target.
//!
//! The libraries are LLVM bitcode whose symbol names change between releases. So the clang that reads
//! the source is the one of the major version that built them. Any later LLVM reads the bitcode
//! that results, so a newer clang can take over from there.

use crate::{
    Compiled, Error,
    cache::Key,
    process::{Finished, finish, variable},
};
use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};
use wavesmith_isa::{Generation, Target};

/// Before this, clang compiles OpenCL's `printf` to nothing.
const FIRST_WITH_PRINTF: u32 = 16;
/// Before this, LLVM leaves `s_wait_alu` out of RDNA4's code, which then goes wrong on the chip.
const FIRST_FOR_RDNA4: u32 = 20;
/// LLVM 19 narrows some unsigned divisions to 24 bits wrongly. This is the oldest that is known not to.
const FIRST_SOUND: u32 = 21;
/// Before this, clang has no code object version 4.
const OLDEST: u32 = 13;
pub(crate) const NEWEST_TO_LOOK_FOR: u32 = 30;

#[derive(Clone, Debug)]
pub struct Clang {
    pub path: PathBuf,
    /// The major version.
    pub version: u32,
}

impl Clang {
    /// Those that have their linker, the newest first; or only `WAVESMITH_CLANG`.
    pub fn installed() -> impl Iterator<Item = Self> {
        let named = (OLDEST..=NEWEST_TO_LOOK_FOR)
            .rev()
            .filter_map(|version| in_path(&format!("clang-{version}")));
        let found = chosen_clang()
            .is_none()
            .then(|| named.chain(unversioned_clangs(None)));
        let usable = |path: PathBuf| {
            let version =
                clang_version(&path).filter(|&version| version >= OLDEST && has_linker(&path))?;
            Some(Self { path, version })
        };
        (chosen_clang()
            .into_iter()
            .chain(found.into_iter().flatten()))
        .filter_map(usable)
    }

    pub(crate) fn command(&self) -> Command {
        Command::new(&self.path)
    }

    /// Runs a command of it, which writes the file `output`.
    pub(crate) fn finish(&self, command: Command, output: &Path) -> Result<Compiled, Error> {
        let Finished { log, failure } = finish(command).map_err(Error::io("start", &self.path))?;
        let name = self.path.display();
        match (failure, fs::read(output)) {
            (None, Ok(output)) => Ok(Compiled { output, log }),
            _ if !log.is_empty() => Err(Error::Failed(log)),
            (Some(status), _) => Err(Error::Failed(format!("{name} failed ({status})"))),
            (None, Err(error)) => Err(Error::io("read clang's output", output)(error)),
        }
    }

    /// Whether it has heard of the processor. Starting clang is slow, so its list is cached.
    pub fn knows(&self, target: Target) -> bool {
        let arguments = ["-target", "amdgcn", "-nogpulib", "--print-supported-cpus"];
        let mut key = Key::default();
        key.add(arguments.concat());
        key.add_installed(&self.path);
        let ask = || {
            let mut clang = self.command();
            clang.args(arguments);
            let log = finish(clang).map_err(Error::io("start", &self.path))?.log;
            let output = Vec::new();
            Ok(Compiled { output, log })
        };
        Compiled::cached(key.entry(), ask).is_ok_and(|list| {
            (list.log.split_whitespace()).any(|name| name == target.processor.name)
        })
    }
}

#[derive(Clone, Debug)]
pub struct Toolchain {
    /// Reads the source, and links the libraries in.
    pub front_end: Clang,
    /// A newer clang that optimises and writes the machine code, where the first is too old to trust.
    pub back_end: Option<Clang>,
    /// The folder of the ROCm device libraries.
    pub libraries: Option<PathBuf>,
}

impl Toolchain {
    /// The best that is installed. `WAVESMITH_CLANG` and `WAVESMITH_DEVICE_LIBS` each fix one side.
    pub fn find(target: Target) -> Result<Self, Error> {
        let mut toolchain = Self::newest_pair()?;
        let (own, knows_target) = (
            toolchain.front_end.version,
            toolchain.front_end.knows(target),
        );
        if (own < FIRST_SOUND || !knows_target)
            && let Some(newer) = Clang::installed()
                .next()
                .filter(|newest| newest.version > own)
        {
            match knows_target {
                true => toolchain.back_end = Some(newer),
                // A library function whose name has changed since then is an error when linking.
                false => toolchain.front_end = newer,
            }
        }
        toolchain.serving(target)
    }

    /// The newest clang, for code that calls no library function.
    pub fn find_without_libraries(target: Target) -> Result<Self, Error> {
        let none = || lacking(format!("no clang {OLDEST} or later with its lld was found"));
        let toolchain = Self {
            front_end: Clang::installed().next().ok_or_else(none)?,
            back_end: None,
            libraries: None,
        };
        toolchain.serving(target)
    }

    /// The folders of device libraries, the newest first, each with the version of clang that built them.
    pub fn installed_libraries() -> Vec<(u32, PathBuf)> {
        let mut libraries: Vec<_> = (library_folders().into_iter())
            .filter_map(|folder| Some((library_version(&folder)?, folder.canonicalize().ok()?)))
            .collect();
        libraries.sort_by_key(|(version, _)| std::cmp::Reverse(*version));
        libraries.dedup();
        libraries
    }

    fn newest_pair() -> Result<Self, Error> {
        let mut found = Vec::new();
        for (version, folder) in Self::installed_libraries() {
            match clang_of_version(version, Some(&folder)) {
                Ok(front_end) => {
                    return Ok(Self {
                        front_end,
                        back_end: None,
                        libraries: Some(folder),
                    });
                }
                Err(missing) => found.push(format!(
                    "The device libraries in {} need {missing}.",
                    folder.display()
                )),
            }
        }
        if found.is_empty() {
            found.push(match variable("WAVESMITH_DEVICE_LIBS") {
                Some(folder) => format!(
                    "WAVESMITH_DEVICE_LIBS names {}, which holds none.",
                    folder.display()
                ),
                None => "No ROCm device libraries were found.".to_owned(),
            });
        }
        Err(lacking(format!(
            "no clang with device libraries that fit it\n{}",
            found.join("\n")
        )))
    }

    /// Fails unless it makes right code for `target`.
    fn serving(self, target: Target) -> Result<Self, Error> {
        let (name, version) = (target.processor.name, self.last().version);
        if !self.front_end.knows(target) {
            return Err(lacking(format!(
                "clang {version} does not know {name}; a newer one is needed"
            )));
        }
        if target.generation() >= Generation::Gfx12 && version < FIRST_FOR_RDNA4 {
            return Err(lacking(format!(
                "clang {version} leaves out waits that {name} needs; clang {FIRST_FOR_RDNA4} or later is needed"
            )));
        }
        Ok(self)
    }

    /// The clang that writes the machine code.
    pub fn last(&self) -> &Clang {
        self.back_end.as_ref().unwrap_or(&self.front_end)
    }

    pub fn has_printf(&self) -> bool {
        self.last().version >= FIRST_WITH_PRINTF
    }

    pub(crate) fn lacks_printf(&self) -> Error {
        let version = self.last().version;
        lacking(format!(
            "the source calls printf, which clang {version} would drop"
        ))
    }
}

/// Where our messages have a package installed that the distribution lacks.
pub(crate) fn own_folder(package: &str) -> PathBuf {
    dirs::data_dir()
        .unwrap_or_default()
        .join("wavesmith")
        .join(package)
}

/// The folders under which a package's `lib` and `include` may lie.
pub(crate) fn prefixes(package: &str) -> impl Iterator<Item = PathBuf> {
    let conda = variable("CONDA_PREFIX").map(PathBuf::from);
    let others = conda.into_iter().chain(rocm_roots()).chain(["/usr".into()]);
    [own_folder(package)].into_iter().chain(others)
}

/// The cause, and what to install.
fn lacking(cause: String) -> Error {
    Error::NoToolchain(format!(
        "{cause}\nInstall a clang and the ROCm device libraries that it built. On Debian unstable:\n    \
         apt install clang-21 lld-21 rocm-device-libs-21\n\
         On Debian 12, where clang 22 takes over from clang 19 after the source is read:\n    \
         apt install clang-19 lld-19 clang-22 lld-22\n    \
         micromamba create --no-deps -p {} -c conda-forge rocm-device-libs=6.4.3\n\
         WAVESMITH_CLANG names the only clang to use, and WAVESMITH_DEVICE_LIBS the folder of ocml.bc.",
        own_folder("device-libs").display()
    ))
}

fn rocm_roots() -> impl Iterator<Item = PathBuf> {
    variable("ROCM_PATH")
        .map(PathBuf::from)
        .into_iter()
        .chain(["/opt/rocm".into()])
}

fn library_folders() -> Vec<PathBuf> {
    if let Some(folder) = variable("WAVESMITH_DEVICE_LIBS") {
        return vec![folder.into()];
    }
    let in_prefixes = prefixes("device-libs").map(|prefix| prefix.join("lib"));
    let mut parents: Vec<_> = in_prefixes.chain(rocm_roots()).collect();
    parents.push("/usr/lib64".into());
    parents.push(format!("/usr/lib/{}-linux-gnu", env::consts::ARCH).into());
    // Newer distributions keep them in clang's resource folder.
    for version in OLDEST..=NEWEST_TO_LOOK_FOR {
        parents.push(format!("/usr/lib/llvm-{version}/lib/clang/{version}").into());
        parents.push(format!("/usr/lib/clang/{version}").into());
    }
    parents
        .into_iter()
        .map(|parent| parent.join("amdgcn/bitcode"))
        .collect()
}

/// The major version in `Debian clang version 19.1.7`.
pub(crate) fn major_version(text: &[u8]) -> Option<u32> {
    const BEFORE: &[u8] = b"clang version ";
    let rest = &text[memchr::memmem::find(text, BEFORE)? + BEFORE.len()..];
    str::from_utf8(rest.split(|byte| !byte.is_ascii_digit()).next()?)
        .ok()?
        .parse()
        .ok()
}

/// The version of the clang that built the libraries, which each of them records.
fn library_version(folder: &Path) -> Option<u32> {
    major_version(&fs::read(folder.join("oclc_wavefrontsize64_on.bc")).ok()?)
}

fn clang_version(clang: &Path) -> Option<u32> {
    let in_name = clang
        .file_name()?
        .to_str()?
        .strip_prefix("clang-")
        .and_then(|version| version.parse().ok());
    in_name.filter(|_| clang.is_file()).or_else(|| {
        let mut command = Command::new(clang);
        command.arg("--version");
        major_version(finish(command).ok()?.log.as_bytes())
    })
}

fn in_path(program: &str) -> Option<PathBuf> {
    env::split_paths(&variable("PATH")?)
        .map(|folder| folder.join(program))
        .find(|path| path.is_file())
}

fn chosen_clang() -> Option<PathBuf> {
    let chosen = variable("WAVESMITH_CLANG")?;
    Some(
        chosen
            .to_str()
            .filter(|name| !name.contains('/'))
            .and_then(in_path)
            .unwrap_or(chosen.into()),
    )
}

fn unversioned_clangs(libraries: Option<&Path>) -> impl Iterator<Item = PathBuf> {
    let beside = libraries
        .into_iter()
        .flat_map(|folder| folder.ancestors().skip(2).take(2))
        .map(Path::to_owned);
    let roots = beside
        .chain(rocm_roots())
        .flat_map(|root| [root.join("llvm/bin/clang"), root.join("bin/clang")]);
    roots.filter(|path| path.is_file()).chain(in_path("clang"))
}

/// clang looks beside itself, then in `PATH`.
fn has_linker(clang: &Path) -> bool {
    fs::canonicalize(clang).is_ok_and(|clang| clang.with_file_name("ld.lld").is_file())
        || in_path("ld.lld").is_some()
}

/// A clang of this major version, or else what is missing.
pub(crate) fn clang_of_version(version: u32, libraries: Option<&Path>) -> Result<Clang, String> {
    let fits = |clang: &PathBuf| clang_version(clang) == Some(version);
    let clang = match chosen_clang() {
        Some(clang) if fits(&clang) => clang,
        Some(clang) => {
            return Err(format!(
                "clang {version}, which WAVESMITH_CLANG ({}) is not",
                clang.display()
            ));
        }
        None => {
            let mut candidates = in_path(&format!("clang-{version}"))
                .into_iter()
                .chain(unversioned_clangs(libraries));
            candidates
                .find(fits)
                .ok_or(format!("clang-{version}, which is not installed"))?
        }
    };
    match has_linker(&clang) {
        true => Ok(Clang {
            path: clang,
            version,
        }),
        false => Err(format!("lld-{version}, which is not installed")),
    }
}
