//! One compilation, which takes one or more runs of clang.

use crate::{
    Clang, Error, Toolchain,
    cache::{Entry, Key},
    process::variable,
    r600, signatures,
};
use memchr::memmem;
use std::{
    borrow::Cow,
    ffi::OsString,
    fs,
    path::{Component, Path},
    process::Stdio,
};
use wavesmith_isa::descriptor::ImageFields;
use wavesmith_isa::{Features, Target};

/// Has LLVM drop the functions that no kernel calls. It takes the option only once.
pub(crate) const ONLY_KERNELS: [&str; 2] = ["-mllvm", "-amdgpu-internalize-symbols"];
const BITCODE: [&str; 2] = ["-c", "-emit-llvm"];
const UNOPTIMISED: [&str; 2] = ["-Xclang", "-disable-llvm-passes"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    OpenCl,
    Hip,
}

impl Language {
    /// By the file's extension.
    pub fn of_path(path: &Path) -> Option<Self> {
        match path.extension()?.to_ascii_lowercase().to_str()? {
            "cl" => Some(Self::OpenCl),
            "hip" | "cu" | "cpp" | "cc" | "cxx" => Some(Self::Hip),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Emit {
    /// A linked hsaco.
    CodeObject,
    Assembly,
    /// Unoptimised LLVM bitcode, for [`Job::link`] of a later job.
    Bitcode,
}

#[derive(Clone, Copy, Debug)]
pub enum Source<'a> {
    File(&'a Path),
    Text(&'a [u8]),
}

#[derive(Clone, Debug)]
pub struct Job<'a> {
    pub language: Language,
    pub source: Source<'a>,
    pub target: Target,
    pub emit: Emit,
    /// Further arguments of clang, which override the defaults.
    pub flags: Vec<OsString>,
    /// Files that `#include` finds by these relative names.
    pub headers: Vec<(&'a Path, &'a [u8])>,
    /// Bitcode to link in.
    pub link: Vec<&'a [u8]>,
    /// Whether a VLIW chip's object gets a description of its kernels' arguments, as others have.
    pub describes_kernels: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Compiled {
    pub output: Vec<u8>,
    /// The compiler's warnings.
    pub log: String,
}

impl Compiled {
    /// What the entry holds, or else what `make` gives, which it then holds.
    pub(crate) fn cached(
        entry: Option<Entry>,
        make: impl FnOnce() -> Result<Self, Error>,
    ) -> Result<Self, Error> {
        if let Some(compiled) = entry.as_ref().and_then(Entry::load) {
            return Ok(compiled);
        }
        let compiled = make()?;
        entry.inspect(|entry| entry.store(&compiled));
        Ok(compiled)
    }
}

impl<'a> Job<'a> {
    pub fn new(language: Language, source: Source<'a>, target: Target) -> Self {
        Self {
            language,
            source,
            target,
            emit: Emit::CodeObject,
            flags: Vec::new(),
            headers: Vec::new(),
            link: Vec::new(),
            describes_kernels: false,
        }
    }

    /// Compiles it, or finds the result in the cache.
    pub fn compile(&self) -> Result<Compiled, Error> {
        let text = match self.source {
            Source::File(path) => Cow::Owned(fs::read(path).map_err(Error::io("read", path))?),
            Source::Text(text) => Cow::Borrowed(text),
        };
        let toolchain = self.toolchain()?;
        let entry = self.cache_entry(&toolchain, &text);
        Compiled::cached(entry, || self.build(&toolchain, &text))
    }

    fn has_flag(&self, names: &[&str]) -> bool {
        (self.flags.iter()).any(|flag| names.iter().any(|name| flag == name))
    }

    fn toolchain(&self) -> Result<Toolchain, Error> {
        let target = self.target;
        if self.language == Language::Hip && self.is_vliw() {
            return Err(Error::Failed(format!(
                "error: HIP needs GCN or later, not {target}"
            )));
        }
        if self.has_flag(&["-nogpulib", "--no-offloadlib"]) {
            return Toolchain::find_without_libraries(target);
        }
        if self.is_vliw() {
            return r600::toolchain(target);
        }
        let mut toolchain = Toolchain::find(target)?;
        // Newer clangs have dropped these versions, and the other flags stop before machine code.
        let front_end_only = [
            "-mcode-object-version=2",
            "-mcode-object-version=3",
            "-emit-llvm",
            "-E",
        ];
        toolchain
            .back_end
            .take_if(|_| self.has_flag(&front_end_only));
        Ok(toolchain)
    }

    fn is_vliw(&self) -> bool {
        self.target.has(Features::VLIW)
    }

    fn build(&self, toolchain: &Toolchain, text: &[u8]) -> Result<Compiled, Error> {
        let unoptimised_bitcode = [BITCODE, UNOPTIMISED].concat();
        let mode: &[&str] = match self.emit {
            Emit::CodeObject => &[],
            Emit::Assembly => &["-S"],
            Emit::Bitcode => &unoptimised_bitcode,
        };
        let last_mode = [&UNOPTIMISED, mode].concat();
        if self.is_vliw() && self.emit != Emit::Bitcode {
            let mut optimised = self.read(toolchain, &["-S", "-emit-llvm"])?;
            optimised.output = r600::mend_atomics(&optimised.output, self.target)?;
            if self.describes_kernels && self.emit == Emit::CodeObject {
                signatures::append(&mut optimised.output).map_err(Error::Failed)?;
            }
            return self.carry_on(toolchain, optimised, &last_mode);
        }
        let flags = format!("{:?}", self.flags);
        let mut inputs = [text, flags.as_bytes()]
            .into_iter()
            .chain(self.link.iter().copied());
        let may_print = self.language == Language::OpenCl
            && toolchain.libraries.is_some()
            && !self.is_vliw()
            && inputs.any(|input| mentions(input, &["printf", "include"]));
        if may_print && !toolchain.has_printf() {
            let unoptimised =
                self.read(toolchain, &[["-S", "-emit-llvm"], UNOPTIMISED].concat())?;
            if mentions(&unoptimised.output, &["@printf("]) {
                return Err(toolchain.lacks_printf());
            }
        }
        if self.emit == Emit::Bitcode {
            return self.read(toolchain, mode);
        }
        let optimise = |mode| match toolchain.back_end {
            Some(_) => self.carry_on(toolchain, self.read(toolchain, &unoptimised_bitcode)?, mode),
            None => self.read(toolchain, mode),
        };
        if may_print && toolchain.has_printf() {
            // The optimiser turns `printf` into calls to the libraries, after clang has linked
            // them. Another run links again. (`-mlink-builtin-bitcode-postopt` would link only
            // then, and so leave every built-in function a real call.)
            return self.carry_on(toolchain, optimise(&BITCODE)?, &last_mode);
        }
        optimise(mode)
    }

    /// Runs the clang that reads the source.
    fn read(&self, toolchain: &Toolchain, mode: &[&str]) -> Result<Compiled, Error> {
        self.run(&toolchain.front_end, toolchain, mode)
    }

    /// Runs the last clang on the IR of an earlier run.
    fn carry_on(
        &self,
        toolchain: &Toolchain,
        earlier: Compiled,
        mode: &[&str],
    ) -> Result<Compiled, Error> {
        let mut flags = self.flags.clone();
        if self.language == Language::Hip {
            // These are what clang's own driver does for HIP, whose libraries are linked by now.
            flags.push("-nogpulib".into());
            if !self.has_flag(&[ONLY_KERNELS[1]]) {
                flags.extend(ONLY_KERNELS.map(OsString::from));
            }
        }
        // IR has no language, and OpenCL's arguments are the ones that name a target directly.
        let rest = Job {
            flags,
            ..Job::new(Language::OpenCl, Source::Text(&earlier.output), self.target)
        };
        let mode = [&["-x", "ir", "-Qunused-arguments"], mode].concat();
        let finished = rest.run(toolchain.last(), toolchain, &mode)?;
        Ok(Compiled {
            output: finished.output,
            log: earlier.log + &finished.log,
        })
    }

    fn arguments(&self, toolchain: &Toolchain) -> Vec<OsString> {
        let target = self.target;
        if self.is_vliw() {
            return r600::arguments(self, toolchain);
        }
        let version = match target.has(Features::GENERIC) {
            true => "-mcode-object-version=6",
            false => "-mcode-object-version=4",
        };
        let mut arguments: Vec<OsString> = vec!["-O3".into(), version.into()];
        let mut add = |words: &[&str]| arguments.extend(words.iter().map(OsString::from));
        match self.language {
            Language::OpenCl => {
                add(&[
                    "-x",
                    "cl",
                    "-target",
                    "amdgcn-amd-amdhsa",
                    &format!("-mcpu={target}"),
                    "-cl-kernel-arg-info",
                ]);
                add(&["-D__OPENCL_VERSION__=120"]);
                if ImageFields::of(target).is_some() {
                    add(&["-D__IMAGE_SUPPORT__=1"]);
                }
            }
            Language::Hip => {
                add(&[
                    "-x",
                    "hip",
                    "--cuda-device-only",
                    "--no-gpu-bundle-output",
                    &format!("--offload-arch={target}"),
                ]);
                // The headers of HIP before 7 need these, and clang 22 no longer defines them.
                if toolchain.front_end.version >= 22 {
                    let is_wide = self.has_flag(&["-mwavefrontsize64"]);
                    let lanes = if is_wide {
                        64
                    } else {
                        target.processor.wave_lanes
                    };
                    add(&[
                        &format!("-D__AMDGCN_WAVEFRONT_SIZE={lanes}"),
                        &format!("-D__AMDGCN_WAVEFRONT_SIZE__={lanes}"),
                    ]);
                }
                // Older clangs do not look for a distribution's HIP.
                if Path::new("/usr/include/hip").is_dir()
                    && !Path::new("/opt/rocm").is_dir()
                    && variable("ROCM_PATH").is_none()
                {
                    add(&["--rocm-path=/usr"]);
                }
            }
        }
        if let Some(libraries) = &toolchain.libraries {
            let mut flag = OsString::from("--rocm-device-lib-path=");
            flag.push(libraries);
            arguments.push(flag);
        }
        arguments.extend(self.flags.iter().cloned());
        arguments
    }

    /// `None` if the result depends on more than a key can hold, or clang has other files to write.
    fn cache_entry(&self, toolchain: &Toolchain, text: &[u8]) -> Option<Entry> {
        let uses_files = |flag: &OsString| {
            let text = flag.to_string_lossy();
            let prefixes = [
                "-save-temps",
                "--save-temps",
                "-M",
                "@",
                "-Wl,",
                "-ftime-",
                "-fsave-",
            ];
            prefixes.iter().any(|prefix| text.starts_with(prefix))
                || Path::new(text.rsplit('=').next().unwrap_or_default()).is_file()
        };
        if !self.headers.is_empty() || self.flags.iter().any(uses_files) {
            return None;
        }

        let mut key = Key::default();
        key.add(env!("CARGO_PKG_VERSION"));
        key.add_installed(&toolchain.front_end.path);
        key.add_installed(&toolchain.last().path);
        toolchain
            .libraries
            .iter()
            .for_each(|folder| match self.is_vliw() {
                true => key.add_installed(&r600::library(folder, self.target)),
                false => key.add_installed(&folder.join("ocml.bc")),
            });
        let arguments = format!("{:?}", self.arguments(toolchain));
        key.add(&arguments);
        // Debug information and `__FILE__` hold the file's name and folder.
        let name = match self.source {
            Source::File(path) => Some(path),
            Source::Text(_) => None,
        };
        let folder = arguments.contains("\"-g").then(std::env::current_dir);
        key.add(format!("{:?} {name:?} {folder:?}", self.emit));
        if self.is_vliw() {
            key.add([u8::from(self.describes_kernels)]);
        }
        key.add(text);
        self.link.iter().for_each(|bitcode| key.add(bitcode));

        // Only the preprocessor knows which files a source reads.
        let reads_more = [
            "include", "import", "embed", "incbin", "imacros", "__DATE__", "__TIME",
        ];
        if self.language == Language::Hip
            || mentions(text, &reads_more)
            || mentions(arguments.as_bytes(), &reads_more)
        {
            let expanded = self.read(toolchain, &["-E"]).ok()?.output;
            if mentions(&expanded, &[".include", ".incbin"]) {
                return None;
            }
            key.add(expanded);
        }
        key.entry()
    }

    fn run(
        &self,
        program: &Clang,
        toolchain: &Toolchain,
        mode: &[&str],
    ) -> Result<Compiled, Error> {
        let folder =
            tempfile::tempdir().map_err(Error::io("create a folder in", std::env::temp_dir()))?;
        let save = |name: &Path, bytes: &[u8]| {
            let path = folder.path().join(name);
            let written = fs::create_dir_all(path.parent().unwrap_or(&path))
                .and_then(|()| fs::write(&path, bytes));
            written.map_err(Error::io("write", &path)).map(|()| path)
        };
        let mut clang = program.command();
        if !self.headers.is_empty() {
            clang.arg("-I").arg(folder.path().join("headers"));
        }
        for (name, text) in &self.headers {
            if !name
                .components()
                .all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
            {
                return Err(Error::Failed(format!(
                    "error: the header name `{}` must be relative, without `..`",
                    name.display()
                )));
            }
            save(&Path::new("headers").join(name), text)?;
        }
        for (index, bitcode) in self.link.iter().enumerate() {
            let path = save(Path::new(&format!("{index}.bc")), bitcode)?;
            clang
                .args(["-Xclang", "-mlink-bitcode-file", "-Xclang"])
                .arg(path);
        }
        // The output of `-E` keys the cache, so it must not have this folder's name.
        if self.language == Language::Hip && mode != ["-E"] {
            let header = save(Path::new("fence.h"), include_bytes!("hip_fence.h"))?;
            clang.arg("-include").arg(header);
        }
        let output = folder.path().join("output");
        clang
            .args(self.arguments(toolchain))
            .args(mode)
            .arg("-o")
            .arg(&output);
        match self.source {
            Source::File(path) => clang.arg("--").arg(path).stdin(Stdio::null()),
            Source::Text(text) => {
                let path = save(Path::new("source"), text)?;
                clang
                    .arg("-")
                    .stdin(fs::File::open(&path).map_err(Error::io("read", path))?)
            }
        };

        program.finish(clang, &output)
    }
}

fn mentions(text: &[u8], words: &[&str]) -> bool {
    words
        .iter()
        .any(|word| memmem::find(text, word.as_bytes()).is_some())
}
