//! Finds a clang and device libraries that fit each other.
//!
//! The libraries are LLVM bitcode whose symbol names and intrinsics change between releases. Other
//! pairs fail to link or, worse, compile to wrong code. So a pair fits only if the libraries were
//! built by that clang's major version.

use crate::Error;
use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

/// Before this, clang compiles OpenCL's `printf` to nothing.
const FIRST_WITH_PRINTF: u32 = 16;
/// Before this, clang has no code object version 4.
const OLDEST: u32 = 13;
pub(crate) const NEWEST_TO_LOOK_FOR: u32 = 30;

#[derive(Clone, Debug)]
pub struct Toolchain {
    pub clang: PathBuf,
    /// clang's major version.
    pub version: u32,
    /// The folder of the ROCm device libraries.
    pub libraries: Option<PathBuf>,
}

impl Toolchain {
    /// The newest pair that fits. `WAVESMITH_CLANG` and `WAVESMITH_DEVICE_LIBS` each fix one side.
    pub fn find() -> Result<Self, Error> {
        let mut found = Vec::new();
        let mut libraries: Vec<_> = (library_folders().into_iter())
            .filter_map(|folder| Some((library_version(&folder)?, folder)))
            .collect();
        libraries.sort_by_key(|(version, _)| std::cmp::Reverse(*version));
        for (version, folder) in libraries {
            match clang_of_version(version, Some(&folder)) {
                Ok(clang) => {
                    return Ok(Self {
                        clang,
                        version,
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
            found.push(match env::var_os("WAVESMITH_DEVICE_LIBS") {
                Some(folder) => format!(
                    "WAVESMITH_DEVICE_LIBS names {}, which holds none.",
                    folder.display()
                ),
                None => "No ROCm device libraries were found.".to_owned(),
            });
        }
        Err(Error::NoToolchain(format!(
            "no clang with device libraries that fit it\n{}\n{}",
            found.join("\n"),
            advice()
        )))
    }

    /// The newest clang, for code that calls no library function.
    pub fn find_without_libraries() -> Result<Self, Error> {
        let named = (OLDEST..=NEWEST_TO_LOOK_FOR)
            .rev()
            .filter_map(|version| in_path(&format!("clang-{version}")));
        let candidates: Vec<_> = chosen_clang().map_or_else(
            || named.chain(unversioned_clangs(None)).collect(),
            |clang| vec![clang],
        );
        let usable = |clang: PathBuf| {
            let version =
                clang_version(&clang).filter(|&version| version >= OLDEST && has_linker(&clang))?;
            Some(Self {
                clang,
                version,
                libraries: None,
            })
        };
        let none = || {
            Error::NoToolchain(format!(
                "no clang {OLDEST} or later with its lld was found\n{}",
                advice()
            ))
        };
        candidates.into_iter().find_map(usable).ok_or_else(none)
    }

    pub fn has_printf(&self) -> bool {
        self.version >= FIRST_WITH_PRINTF
    }

    pub(crate) fn lacks_printf(&self) -> Error {
        Error::NoToolchain(format!(
            "the source calls printf, which clang {} would drop\n{}",
            self.version,
            advice()
        ))
    }
}

/// Where [`advice`] has the libraries installed.
fn own_prefix() -> PathBuf {
    dirs::data_dir()
        .unwrap_or_default()
        .join("wavesmith/device-libs")
}

fn advice() -> String {
    format!(
        "Install clang 19 and ROCm 6.4's device libraries. On Debian or Ubuntu:\n    \
         apt install clang-19 lld-19\n    \
         micromamba create --no-deps -p {} -c conda-forge rocm-device-libs=6.4.3\n\
         WAVESMITH_CLANG names a clang, and WAVESMITH_DEVICE_LIBS the folder of ocml.bc.",
        own_prefix().display()
    )
}

fn rocm_roots() -> impl Iterator<Item = PathBuf> {
    env::var_os("ROCM_PATH")
        .map(PathBuf::from)
        .into_iter()
        .chain(["/opt/rocm".into()])
}

fn library_folders() -> Vec<PathBuf> {
    if let Some(folder) = env::var_os("WAVESMITH_DEVICE_LIBS") {
        return vec![folder.into()];
    }
    let prefixes = [own_prefix()]
        .into_iter()
        .chain(env::var_os("CONDA_PREFIX").map(PathBuf::from));
    let mut parents: Vec<_> = prefixes
        .map(|prefix| prefix.join("lib"))
        .chain(rocm_roots())
        .collect();
    parents.extend(["/usr/lib", "/usr/lib64"].map(PathBuf::from));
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
    in_name
        .filter(|_| clang.is_file())
        .or_else(|| major_version(&Command::new(clang).arg("--version").output().ok()?.stdout))
}

fn in_path(program: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?)
        .map(|folder| folder.join(program))
        .find(|path| path.is_file())
}

fn chosen_clang() -> Option<PathBuf> {
    let chosen = env::var_os("WAVESMITH_CLANG")?;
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
pub(crate) fn clang_of_version(version: u32, libraries: Option<&Path>) -> Result<PathBuf, String> {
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
        true => Ok(clang),
        false => Err(format!("lld-{version}, which is not installed")),
    }
}
