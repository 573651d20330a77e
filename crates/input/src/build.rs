//! Builds a code object from source, or finds it in a file that holds one.

use crate::Contents;
use anyhow::{Context, Result, ensure};
use std::{
    borrow::Cow,
    ffi::OsString,
    path::{Path, PathBuf},
};
use wavesmith_capture::Capture;
use wavesmith_compile::{self as compile, Emit, HsailFile, Job, Language, Source};
use wavesmith_hsaco::bundle::{Bundles, Entry};
use wavesmith_hsaco::{self as hsaco, CodeObject, names};
use wavesmith_inspect::Program;
use wavesmith_isa::{Features, Target};
use wavesmith_language as asm;

/// What a build has to say, whether it succeeds or not.
pub enum Notice<'a> {
    /// The assembler has read this file too.
    Included(&'a Path),
    /// The assembler's errors and warnings. There is at least one.
    Diagnostics(&'a asm::Diagnostics),
    /// A compiler's, as it printed them.
    Log(&'a str),
}

pub type Listener<'a> = &'a dyn Fn(Notice);

/// A failure whose messages have already been passed on.
#[derive(Debug, thiserror::Error)]
#[error("failed")]
pub struct Reported;

#[derive(clap::Args, Clone, Default)]
pub struct Input {
    /// A code object, source to build one from, or a capture
    #[arg(index = 1)]
    pub file: PathBuf,
    /// `gfx803`, `gfx906:xnack-` or a chip's name; needed only when the file names none
    #[arg(long)]
    pub target: Option<Target>,
    /// Look for included files here too
    #[arg(short = 'I', value_name = "DIR")]
    pub include_directories: Vec<PathBuf>,
    /// Define a symbol before the source is read; its value is 1 if none is given
    #[arg(short = 'D', value_name = "NAME=VALUE", value_parser = definition)]
    pub defines: Vec<(String, String)>,
    /// Further arguments of clang, for OpenCL C and HIP
    #[arg(index = 2, last = true)]
    pub clang_flags: Vec<OsString>,
    /// What stands in for the contents of `file`, which then need not exist.
    #[arg(skip)]
    pub text: Option<Contents>,
}

/// A valid code object for the target.
pub struct Built<Bytes = Vec<u8>> {
    pub bytes: Bytes,
    pub target: Target,
    /// The file's name.
    pub name: String,
    pub is_source: bool,
    /// One for each `kernel` of the kernel language.
    pub maps: Vec<asm::KernelMap>,
    /// The symbol of the kernel that was asked for, or captured.
    pub kernel: Option<String>,
    pub capture: Option<Capture>,
}

impl<Bytes> Built<Bytes> {
    pub fn is_vliw(&self) -> bool {
        self.target.has(Features::VLIW)
    }
}

/// The checker and the debugger know the instructions of GCN and later only.
pub fn require_gcn(target: Target) -> Result<()> {
    ensure!(
        !target.has(Features::VLIW),
        "this needs GCN or later; code for {target} has `run`, `disasm` and `analyze`"
    );
    Ok(())
}

impl Built {
    pub fn program(&self) -> Result<Program<'_>> {
        Program::parse(&self.bytes).with_context(|| self.name.clone())
    }
}

pub fn definition(text: &str) -> Result<(String, String)> {
    let (name, value) = text.split_once('=').unwrap_or((text, "1"));
    Ok((name.to_owned(), value.to_owned()))
}

impl Input {
    /// The file's code object, built first if the file is source. Of the code objects in a library, it
    /// is the one that has `kernel`, which is a name as users give it.
    pub fn build(&self, kernel: Option<&str>, listener: Listener) -> Result<Built> {
        let contents = self
            .text
            .clone()
            .map_or_else(|| Contents::of_file(&self.file), Ok)?;
        let built = self.build_from(&contents, kernel, true, listener)?;
        Ok(Built {
            bytes: built.bytes.into_owned(),
            target: built.target,
            name: built.name,
            is_source: built.is_source,
            maps: built.maps,
            kernel: built.kernel,
            capture: built.capture,
        })
    }

    /// The same input, of which clang too makes a line table.
    pub fn with_line_tables(&self) -> Self {
        let mut input = self.clone();
        if !self.target.is_some_and(|target| target.has(Features::VLIW)) {
            input.clang_flags.insert(0, "-gline-tables-only".into());
        }
        input
    }

    /// The same input with these symbols, which take the place of any of their names.
    pub fn defining(&self, defines: &[(String, String)]) -> Self {
        let mut input = self.clone();
        (input.defines).retain(|(name, _)| defines.iter().all(|(new, _)| new != name));
        input.defines.extend_from_slice(defines);
        input
    }

    /// Like [`Self::build`], given the file's contents, and whether to give assembly a line table.
    pub fn build_from<'a>(
        &self,
        contents: &'a Contents,
        kernel: Option<&str>,
        line_table: bool,
        listener: Listener,
    ) -> Result<Built<Cow<'a, [u8]>>> {
        let (name, mut maps) = (self.file.display().to_string(), Vec::new());
        let capture =
            Capture::is_one(&self.file, contents).then(|| Capture::open(contents.clone()));
        let capture = capture.transpose().with_context(|| name.clone())?;
        let (bytes, is_source): (Cow<_>, _) = if let Some(capture) = &capture {
            (capture.code_object().to_vec().into(), false)
        } else if let Some(language) = Language::of_path(&self.file) {
            (
                self.compile(language, Emit::CodeObject, listener)?.into(),
                true,
            )
        } else if let Some(file) = self.hsail(contents, listener)? {
            (
                passed_on(file.compile(self.given_target()?), listener)?.into(),
                true,
            )
        } else if let Some(bundles) = Bundles::find(contents) {
            (
                self.only_entry(contents, bundles, kernel)
                    .with_context(|| name.clone())?
                    .into(),
                false,
            )
        } else if self.is_assembly(contents) {
            let options = asm::Options {
                line_table,
                ..Default::default()
            };
            let bytes;
            (bytes, maps) = self.assemble(contents, options, listener)?;
            (bytes.into(), true)
        } else {
            (contents[..].into(), false)
        };
        let object = CodeObject::parse(&bytes).with_context(|| name.clone())?;
        let symbols = Vec::from_iter(object.kernels.iter().map(|kernel| kernel.name));
        let kernel = kernel.or(capture.as_ref().map(|it| it.manifest().kernel.as_str()));
        let kernel = kernel
            .map(|wanted| names::choose(wanted, &symbols))
            .transpose();
        let kernel = kernel
            .with_context(|| name.clone())?
            .map(|index| symbols[index].to_owned());
        let built_for = capture.as_ref().map_or(object.target, Capture::target);
        if let Some(target) = self.target {
            ensure!(
                built_for.is_compatible_with(target),
                "{name} is built for {built_for}, not {target}"
            );
        }
        Ok(Built {
            bytes,
            target: built_for.with_settings_of(self.target.unwrap_or(built_for)),
            name,
            is_source,
            maps,
            kernel,
            capture,
        })
    }

    fn is_assembly(&self, contents: &[u8]) -> bool {
        let extension = self
            .file
            .extension()
            .unwrap_or_default()
            .to_ascii_lowercase();
        match extension.to_str() {
            _ if hsaco::is_elf(contents) => false,
            Some("s" | "asm") => true,
            Some("hsaco" | "co" | "o") => false,
            _ => !contents.is_empty() && !contents.iter().take(1024).any(|&byte| byte == 0),
        }
    }

    /// Whether a bundle's entry is a code object that `--target` allows.
    pub fn takes(&self, entry: &Entry) -> bool {
        let allows = |name: &str, target: Target| {
            name.parse()
                .is_ok_and(|own| Target::is_compatible_with(own, target))
        };
        entry
            .target()
            .is_some_and(|name| self.target.is_none_or(|target| allows(name, target)))
    }

    fn only_entry(
        &self,
        contents: &[u8],
        bundles: Bundles,
        kernel: Option<&str>,
    ) -> Result<Vec<u8>> {
        const LACKS_TARGET: &str =
            "it holds no code object for the target; `wavesmith info` lists what it has";
        let symbol = kernel.map(|wanted| {
            let mut kernels = wavesmith_patch::kernels_in(contents)?;
            kernels.retain(|(_, own)| {
                self.target
                    .is_none_or(|target| own.is_compatible_with(target))
            });
            ensure!(!kernels.is_empty(), LACKS_TARGET);
            let symbols = Vec::from_iter(kernels.iter().map(|(symbol, _)| symbol.as_str()));
            Ok(symbols[names::choose(wanted, &symbols)?].to_owned())
        });
        let (symbol, mut found) = (symbol.transpose()?, None);
        for bundle in bundles {
            for entry in bundle?.entries()?.iter().filter(|entry| self.takes(entry)) {
                if (symbol.as_deref()).is_none_or(|symbol| entry.kernel_names().contains(&symbol)) {
                    ensure!(
                        found.replace(entry.data.to_vec()).is_none(),
                        "it holds several code objects; choose one with --target and --kernel, or take \
                         them out with `wavesmith info --extract DIR`"
                    );
                }
            }
        }
        found.context(LACKS_TARGET)
    }

    /// Runs the assembler, and passes its messages on. `options` has what this input does not.
    pub fn assemble(
        &self,
        source: &[u8],
        options: asm::Options,
        listener: Listener,
    ) -> Result<(Vec<u8>, Vec<asm::KernelMap>)> {
        let options = asm::Options {
            path: self.file.clone(),
            target: self.target,
            include_directories: self.include_directories.clone(),
            defines: self.defines.clone(),
            ..options
        };
        let assembly = asm::assemble_with_warnings(source, &options);
        assembly
            .included
            .iter()
            .for_each(|path| listener(Notice::Included(path)));
        if !assembly.diagnostics.0.is_empty() {
            listener(Notice::Diagnostics(&assembly.diagnostics));
        }
        Ok((assembly.output.ok_or(Reported)?, assembly.kernels))
    }

    /// `-I` and `-D` as clang takes them, then its further arguments.
    pub fn all_clang_flags(&self) -> Vec<OsString> {
        let directories = self
            .include_directories
            .iter()
            .flat_map(|path| ["-I".into(), path.into()]);
        let defines = self
            .defines
            .iter()
            .map(|(name, value)| format!("-D{name}={value}").into());
        directories
            .chain(defines)
            .chain(self.clang_flags.clone())
            .collect()
    }

    pub fn given_target(&self) -> Result<Target> {
        let name = self.file.display();
        (self.target)
            .with_context(|| format!("{name} names no target; give one, such as --target gfx803"))
    }

    /// `None` unless the file is HSAIL or BRIG.
    pub fn hsail<'a>(
        &self,
        contents: &'a [u8],
        listener: Listener,
    ) -> Result<Option<HsailFile<'a>>> {
        passed_on(HsailFile::of(&self.file, contents), listener)
    }

    /// Runs clang, and passes its messages on.
    pub fn compile(&self, language: Language, emit: Emit, listener: Listener) -> Result<Vec<u8>> {
        let source = self
            .text
            .as_deref()
            .map_or(Source::File(&self.file), Source::Text);
        let job = Job {
            emit,
            flags: self.all_clang_flags(),
            ..Job::new(language, source, self.given_target()?)
        };
        logged(job.compile(), listener)
    }
}

/// Passes clang's warnings or errors on, and gives its output.
pub fn logged(
    result: Result<compile::Compiled, compile::Error>,
    listener: Listener,
) -> Result<Vec<u8>> {
    let compiled = passed_on(result, listener)?;
    if !compiled.log.is_empty() {
        listener(Notice::Log(&compiled.log));
    }
    Ok(compiled.output)
}

/// Passes the log of a compiler that has failed on.
pub fn passed_on<T>(result: Result<T, compile::Error>, listener: Listener) -> Result<T> {
    result.map_err(|error| match error {
        compile::Error::Failed(log) => {
            listener(Notice::Log(&log));
            Reported.into()
        }
        other => other.into(),
    })
}
