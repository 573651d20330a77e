//! Programs. An executable's binary is an hsaco, and that of an object or library is LLVM bitcode.

use crate::{
    Context, Error, Info, Result,
    handle::{self, Handle, Object, object},
    options::Options,
    require,
};
use opencl_sys::*;
use parking_lot::Mutex;
use std::{
    fs,
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};
use wavesmith_compile::{self as compile, Emit, Job, Language, Source};
use wavesmith_hsaco::{CodeObject, FileKind};
use wavesmith_runtime::Executable;

const BITCODE_MAGIC: &[u8] = b"BC\xc0\xde";

pub struct Program {
    handle: Handle,
    pub(crate) context: Arc<Context>,
    source: Option<Vec<u8>>,
    build: Mutex<Build>,
    /// How many kernel objects use it. It cannot be built again while there are any.
    pub(crate) kernel_objects: AtomicUsize,
}
object!(Program, CL_INVALID_PROGRAM);

struct Build {
    status: cl_build_status,
    options: String,
    log: String,
    binary: Binary,
    executable: Option<Arc<Executable>>,
}

#[derive(Clone, Default)]
struct Binary {
    kind: cl_program_binary_type,
    bytes: Arc<[u8]>,
}

/// The error codes of `clBuildProgram`, `clCompileProgram` or `clLinkProgram`.
struct Codes {
    options: cl_int,
    no_compiler: cl_int,
    failure: cl_int,
}

const BUILD: Codes = Codes {
    options: CL_INVALID_BUILD_OPTIONS,
    no_compiler: CL_COMPILER_NOT_AVAILABLE,
    failure: CL_BUILD_PROGRAM_FAILURE,
};
const COMPILE: Codes = Codes {
    options: CL_INVALID_COMPILER_OPTIONS,
    no_compiler: CL_COMPILER_NOT_AVAILABLE,
    failure: CL_COMPILE_PROGRAM_FAILURE,
};
const LINK: Codes = Codes {
    options: CL_INVALID_LINKER_OPTIONS,
    no_compiler: CL_LINKER_NOT_AVAILABLE,
    failure: CL_LINK_PROGRAM_FAILURE,
};

/// Why a build failed, with the text for its log.
enum Failure {
    Options(String),
    NoCompiler(String),
    Other(String),
}

/// A binary, and the warnings of its build.
type Outcome = std::result::Result<(Binary, String), Failure>;

impl Program {
    fn create(context: Arc<Context>, source: Option<Vec<u8>>, binary: Binary) -> Arc<Self> {
        let build = Mutex::new(Build {
            status: CL_BUILD_NONE,
            options: String::new(),
            log: String::new(),
            binary,
            executable: None,
        });
        handle::create(|handle| Self {
            handle,
            context,
            source,
            build,
            kernel_objects: AtomicUsize::new(0),
        })
    }

    pub fn from_source(context: Arc<Context>, source: Vec<u8>) -> Arc<Self> {
        Self::create(context, Some(source), Binary::default())
    }

    pub fn from_binary(context: Arc<Context>, bytes: &[u8]) -> Result<Arc<Self>> {
        let kind = if bytes.starts_with(BITCODE_MAGIC) {
            CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT
        } else {
            let object = CodeObject::parse(bytes).map_err(|_| Error(CL_INVALID_BINARY))?;
            require(
                object.kind == FileKind::Loadable
                    && object
                        .target
                        .is_compatible_with(context.agent().info().target),
                CL_INVALID_BINARY,
            )?;
            CL_PROGRAM_BINARY_TYPE_EXECUTABLE
        };
        Ok(Self::create(
            context,
            None,
            Binary {
                kind,
                bytes: bytes.into(),
            },
        ))
    }

    pub fn build(&self, options: &str) -> Result {
        let binary = self.build.lock().binary.clone();
        require(
            self.source.is_some() || !binary.bytes.is_empty(),
            CL_INVALID_OPERATION,
        )?;
        self.rebuild(options, &BUILD, |options| match &self.source {
            Some(source) => {
                self.run_clang(source, options, CL_PROGRAM_BINARY_TYPE_EXECUTABLE, |job| {
                    job
                })
            }
            None if binary.kind == CL_PROGRAM_BINARY_TYPE_EXECUTABLE => Ok((binary, String::new())),
            None => self.link_binaries(&[binary], options),
        })
    }

    /// `headers` are programs whose source `#include` finds by the given names.
    pub fn compile(&self, options: &str, headers: &[(String, Arc<Self>)]) -> Result {
        let source = self.source.as_ref().ok_or(Error(CL_INVALID_OPERATION))?;
        // The first of two with one name wins.
        let headers = headers
            .iter()
            .rev()
            .map(|(name, header)| Some((Path::new(name), header.source.as_deref()?)));
        let headers = headers
            .collect::<Option<_>>()
            .ok_or(Error(CL_INVALID_OPERATION))?;
        self.rebuild(options, &COMPILE, |options| {
            self.run_clang(
                source,
                options,
                CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT,
                |job| Job { headers, ..job },
            )
        })
    }

    /// A link that fails still gives a program, which holds the log.
    pub fn link(
        context: Arc<Context>,
        options: &str,
        inputs: &[Arc<Self>],
    ) -> Result<(Arc<Self>, Result)> {
        let binaries: Vec<_> = inputs
            .iter()
            .map(|input| input.build.lock().binary.clone())
            .collect();
        require(
            binaries
                .iter()
                .all(|binary| binary.bytes.starts_with(BITCODE_MAGIC)),
            CL_INVALID_OPERATION,
        )?;
        let program = Self::create(context, None, Binary::default());
        match program.rebuild(options, &LINK, |options| {
            program.link_binaries(&binaries, options)
        }) {
            Err(error) if error != Error(LINK.failure) => Err(error),
            linked => Ok((program, linked)),
        }
    }

    fn link_binaries(&self, binaries: &[Binary], options: &Options) -> Outcome {
        let kind = if options.create_library {
            CL_PROGRAM_BINARY_TYPE_LIBRARY
        } else {
            CL_PROGRAM_BINARY_TYPE_EXECUTABLE
        };
        let link = binaries.iter().map(|binary| &*binary.bytes).collect();
        self.run_clang(b"", options, kind, |job| Job { link, ..job })
    }

    fn run_clang<'a>(
        &self,
        source: &'a [u8],
        options: &Options,
        kind: cl_program_binary_type,
        complete: impl FnOnce(Job<'a>) -> Job<'a>,
    ) -> Outcome {
        let emit = if kind == CL_PROGRAM_BINARY_TYPE_EXECUTABLE {
            Emit::CodeObject
        } else {
            Emit::Bitcode
        };
        let job = Job::new(
            Language::OpenCl,
            Source::Text(source),
            self.context.agent().info().target,
        );
        let mut flags = options.flags.clone();
        if self.context.agent().info().has_guards {
            // The checker's findings then name source lines.
            flags.insert(0, "-gline-tables-only".into());
        }
        if emit == Emit::CodeObject {
            // Only kernels can be called from outside. Without this, every helper function in the
            // source is compiled too, which takes hashcat a minute in place of a second.
            flags.extend(["-mllvm", "-amdgpu-internalize-symbols"].map(Into::into));
        }
        let job = complete(Job {
            emit,
            flags,
            describes_kernels: true,
            ..job
        });
        let compiled = job.compile().map_err(|error| match error {
            compile::Error::NoToolchain(message) => Failure::NoCompiler(message),
            compile::Error::Failed(log) if Options::are_blamed_by(&log) => Failure::Options(log),
            other => Failure::Other(other.to_string()),
        })?;
        if let Some(prefix) = &options.save_temps {
            save_temps(prefix, source, job, &compiled.output).map_err(Failure::Other)?;
        }
        Ok((
            Binary {
                kind,
                bytes: compiled.output.into(),
            },
            compiled.log,
        ))
    }

    fn rebuild(
        &self,
        options: &str,
        codes: &Codes,
        make: impl FnOnce(&Options) -> Outcome,
    ) -> Result {
        let mut build = self.build.lock();
        require(
            build.status != CL_BUILD_IN_PROGRESS
                && self.kernel_objects.load(Ordering::Relaxed) == 0,
            CL_INVALID_OPERATION,
        )?;
        (build.status, build.options, build.executable) =
            (CL_BUILD_IN_PROGRESS, options.to_owned(), None);
        drop(build);

        let loaded = Options::parse(options, &self.context.device.absent_extensions())
            .map_err(Failure::Options)
            .and_then(|options| make(&options))
            .and_then(|(binary, log)| {
                let executable = (binary.kind == CL_PROGRAM_BINARY_TYPE_EXECUTABLE)
                    .then(|| self.context.load(&binary.bytes));
                Ok((
                    executable
                        .transpose()
                        .map_err(|error| Failure::Other(format!("{log}error: {error}")))?,
                    binary,
                    log,
                ))
            });
        if let Err(Failure::NoCompiler(advice)) = &loaded {
            self.context.report(advice);
        }
        let mut build = self.build.lock();
        let (code, log) = match loaded {
            Ok((executable, binary, log)) => {
                (build.executable, build.binary) = (executable.map(Arc::new), binary);
                (CL_SUCCESS, log)
            }
            Err(Failure::Options(log)) => (codes.options, log),
            Err(Failure::NoCompiler(log)) => (codes.no_compiler, log),
            Err(Failure::Other(log)) => (codes.failure, log),
        };
        if code != CL_SUCCESS && self.source.is_some() {
            build.binary = Binary::default();
        }
        (build.status, build.log) = (
            if code == CL_SUCCESS {
                CL_BUILD_SUCCESS
            } else {
                CL_BUILD_ERROR
            },
            log,
        );
        require(code == CL_SUCCESS, code)
    }

    pub(crate) fn executable(&self) -> Result<Arc<Executable>> {
        self.build
            .lock()
            .executable
            .clone()
            .ok_or(Error(CL_INVALID_PROGRAM_EXECUTABLE))
    }

    pub(crate) fn was_built_with(&self, option: &str) -> bool {
        self.build
            .lock()
            .options
            .split_whitespace()
            .any(|word| word == option)
    }

    /// A binary has it anyway, but the specification withholds it from a source that did not ask.
    pub(crate) fn has_argument_info(&self) -> bool {
        self.source.is_none() || self.was_built_with("-cl-kernel-arg-info")
    }

    pub fn binary(&self) -> Arc<[u8]> {
        self.build.lock().binary.bytes.clone()
    }

    /// All but `CL_PROGRAM_BINARIES`, which writes through the caller's pointers.
    pub fn info(&self, name: cl_program_info) -> Result<Info> {
        Ok(match name {
            CL_PROGRAM_REFERENCE_COUNT => Info::of(self.handle.references()),
            CL_PROGRAM_CONTEXT => Info::of(self.context.address()),
            CL_PROGRAM_NUM_DEVICES => Info::of::<cl_uint>(1),
            CL_PROGRAM_DEVICES => Info::of(self.context.device.address()),
            CL_PROGRAM_SOURCE => Info::text(self.source.as_deref().unwrap_or_default()),
            CL_PROGRAM_BINARY_SIZES => Info::of(self.binary().len()),
            CL_PROGRAM_NUM_KERNELS => Info::of(self.executable()?.kernels().len()),
            CL_PROGRAM_KERNEL_NAMES => {
                let executable = self.executable()?;
                Info::text(
                    executable
                        .kernels()
                        .iter()
                        .map(|kernel| kernel.name())
                        .collect::<Vec<_>>()
                        .join(";"),
                )
            }
            _ => return Err(Error(CL_INVALID_VALUE)),
        })
    }

    pub fn build_info(&self, name: cl_program_build_info) -> Result<Info> {
        let build = self.build.lock();
        Ok(match name {
            CL_PROGRAM_BUILD_STATUS => Info::of(build.status),
            CL_PROGRAM_BUILD_OPTIONS => Info::text(&build.options),
            CL_PROGRAM_BUILD_LOG => Info::text(&build.log),
            CL_PROGRAM_BINARY_TYPE => Info::of(build.binary.kind),
            CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE => {
                let variables = build
                    .executable
                    .iter()
                    .flat_map(|executable| executable.variables());
                Info::of(
                    variables
                        .map(|variable| variable.size as usize)
                        .sum::<usize>(),
                )
            }
            _ => return Err(Error(CL_INVALID_VALUE)),
        })
    }
}

/// Writes `PREFIX_N_TARGET` as source, assembly and binary. `N` counts the process's builds.
fn save_temps(
    prefix: &str,
    source: &[u8],
    job: Job,
    binary: &[u8],
) -> std::result::Result<(), String> {
    static BUILDS: AtomicUsize = AtomicUsize::new(0);
    let stem = format!(
        "{prefix}_{}_{}",
        BUILDS.fetch_add(1, Ordering::Relaxed),
        job.target.processor.name
    );
    let binary_extension = if job.emit == Emit::Bitcode {
        "bc"
    } else {
        "hsaco"
    };
    let assembly = Job {
        emit: Emit::Assembly,
        ..job
    }
    .compile()
    .map_err(|error| error.to_string())?
    .output;
    [("cl", source), ("s", &assembly), (binary_extension, binary)]
        .iter()
        .try_for_each(|(extension, bytes)| {
            let path = format!("{stem}.{extension}");
            fs::write(&path, bytes).map_err(|error| format!("cannot write {path}: {error}"))
        })
}
