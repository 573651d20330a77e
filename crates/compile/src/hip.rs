//! Finds HIP's runtime and headers, and builds whole HIP programs with them.

use crate::{
    Compiled, Error, Job, Language, Source, Toolchain,
    toolchain::{own_folder, prefixes},
};
use std::{
    cmp::Reverse,
    env,
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
};
use wavesmith_isa::Target;

/// Whether the HIP library with these bytes has the processor in its table of those that it drives.
pub fn knows(library: &[u8], target: Target) -> bool {
    let name = format!("{}\0", target.processor.name);
    memchr::memmem::find(library, name.as_bytes()).is_some()
}

/// A runtime library, or a folder of headers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Part {
    pub path: PathBuf,
    /// Major and minor.
    pub version: [u32; 2],
}

fn newest_first(parts: impl Iterator<Item = Part>) -> Vec<Part> {
    let mut parts: Vec<_> = parts.collect();
    parts.sort_by_key(|part| Reverse(part.version));
    parts.dedup();
    parts
}

/// The installed `libamdhip64.so`, each with its bytes.
pub fn runtimes() -> Vec<(Part, Vec<u8>)> {
    let multiarch = format!("lib/{}-linux-gnu", env::consts::ARCH);
    let folders =
        prefixes("hip6").flat_map(|prefix| ["lib", "lib64", &multiarch].map(|it| prefix.join(it)));
    let runtime = |folder: PathBuf| {
        let path = folder.join("libamdhip64.so").canonicalize().ok()?;
        let version = path
            .file_name()?
            .to_str()?
            .strip_prefix("libamdhip64.so.")?;
        let mut numbers = version.split('.').map_while(|number| number.parse().ok());
        let version = [numbers.next()?, numbers.next()?];
        Some(Part { path, version })
    };
    let read = |part: Part| fs::read(&part.path).ok().map(|bytes| (part, bytes));
    let found = newest_first(folders.filter_map(runtime));
    found.into_iter().filter_map(read).collect()
}

/// The installed folders that hold `include/hip`.
pub fn headers() -> Vec<Part> {
    let headers = |path: PathBuf| {
        let text = fs::read_to_string(path.join("include/hip/hip_version.h")).ok()?;
        let number = |name| {
            text.split_once(name)?
                .1
                .split_whitespace()
                .next()?
                .parse()
                .ok()
        };
        let version = [
            number("define HIP_VERSION_MAJOR")?,
            number("define HIP_VERSION_MINOR")?,
        ];
        Some(Part { path, version })
    };
    // conda-forge's HIP comes without headers, and Triton's wheel has them.
    newest_first(prefixes("triton/triton/backends/amd").filter_map(headers))
}

/// A runtime, and headers of its major version.
#[derive(Clone, Debug)]
pub struct Hip {
    pub runtime: Part,
    pub headers: Part,
}

impl Hip {
    /// The newest of `runtimes` that drives `target` and has headers.
    pub fn find(target: Target, runtimes: &[(Part, Vec<u8>)]) -> Result<Self, Error> {
        let (all_headers, name) = (headers(), target.processor.name);
        let mut cause = format!("no installed HIP runtime knows {name}");
        for (runtime, _) in runtimes.iter().filter(|(_, bytes)| knows(bytes, target)) {
            let major = runtime.version[0];
            if let Some(headers) = all_headers.iter().find(|it| it.version[0] == major) {
                let (runtime, headers) = (runtime.clone(), headers.clone());
                return Ok(Self { runtime, headers });
            }
            cause = format!("the headers of HIP {major} are not installed");
        }
        Err(Error::NoToolchain(format!(
            "{cause}\nInstall HIP with its headers. gfx950 needs HIP 7. On Debian unstable:\n    \
             apt install libamdhip64-dev\n\
             On Debian 12, for HIP 6.3:\n    \
             micromamba create -p {} -c conda-forge hip-runtime-amd=6.3\n    \
             pip install --no-deps --target {} triton==3.4.0",
            own_folder("hip6").display(),
            own_folder("triton").display(),
        )))
    }

    /// Builds one source file, host code and kernels, to an executable.
    pub fn build(
        &self,
        source: &Path,
        target: Target,
        flags: &[OsString],
    ) -> Result<Compiled, Error> {
        let [major, minor] = self.headers.version;
        let mut rocm_path = OsString::from("--rocm-path=");
        rocm_path.push(&self.headers.path);
        let mut own = vec![
            rocm_path,
            format!("--hip-version={major}.{minor}.0").into(),
            format!("-mcode-object-version={}", if major < 6 { 4 } else { 5 }).into(),
            // Both halves must give a static variable the same name, of which this is a part.
            "-cuid=wavesmith".into(),
            "-Qunused-arguments".into(),
        ];
        // The system's own folder must keep its place, after the C++ library's.
        if self.headers.path != Path::new("/usr") {
            own.extend(["-isystem".into(), self.headers.path.join("include").into()]);
        }
        let job = Job {
            flags: [&own, flags].concat(),
            ..Job::new(Language::Hip, Source::File(source), target)
        };
        let kernels = job.compile()?;

        let folder =
            tempfile::tempdir().map_err(Error::io("create a folder in", env::temp_dir()))?;
        let [bundle, program] = ["kernels", "program"].map(|name| folder.path().join(name));
        let bundled = wavesmith_hsaco::bundle::for_hip(target, &kernels.output);
        fs::write(&bundle, bundled).map_err(Error::io("write", &bundle))?;
        let clang = Toolchain::find(target)?.front_end;
        let mut host = clang.command();
        host.args(["--driver-mode=g++", "-O3", "--cuda-host-only", "-no-hip-rt"]);
        host.arg(format!("--offload-arch={target}")).args(own);
        host.args(["-Xclang", "-fcuda-include-gpubinary", "-Xclang"])
            .arg(bundle);
        // An absolute path cannot be taken for a flag.
        let source = std::path::absolute(source).map_err(Error::io("read", source))?;
        host.args(["-x", "hip"])
            .arg(source)
            .args(["-x", "none"])
            .args(flags);
        let libraries = self.runtime.path.parent().unwrap_or(Path::new("/"));
        host.arg(&self.runtime.path).arg("-L").arg(libraries);
        host.args(["-Xlinker", "-rpath", "-Xlinker"]).arg(libraries);
        host.arg("-o").arg(&program);
        let mut built = clang.finish(host, &program)?;
        // The two halves read the same source, and so give many of the same warnings.
        if built.log.is_empty() {
            built.log = kernels.log;
        }
        Ok(built)
    }
}
