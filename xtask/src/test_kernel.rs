//! An OpenCL C file that says how to launch itself. The kernel has the file's name.
//!
//! ```text
//! // check: grid 48,48 group 16,16 args out:f32x2304 in:f32x2304 inout:u32x16 local:64 u32:48
//! // small: ...            the same, at a size for timing that fits the caches (benchmarks only)
//! // large: ...            and at one that takes milliseconds
//! // gpu: ...              and at one that fills a GPU
//! // flags: -cl-std=CL2.0  optional, for both compilers
//! // targets: gfx900 ...   optional, where some targets cannot compile it
//! ```
//!
//! Inputs are seeded random numbers: any bits for integers, and from -1 to 1 for floats.

use crate::tools;
use anyhow::{Context, Result, bail, ensure};
use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

/// The folder of `portable.h` and of the benchmark kernels.
pub const BENCHMARKS: &str = "benchmarks";

#[derive(Clone)]
pub struct TestKernel {
    pub name: String,
    pub path: PathBuf,
    pub source: String,
}

#[derive(Clone)]
pub struct Launch {
    pub grid: Vec<usize>,
    pub group: Vec<usize>,
    pub arguments: Vec<Argument>,
}

#[derive(Clone)]
pub enum Argument {
    /// `text` is what `wavesmith run` takes.
    Value {
        text: String,
        bytes: Vec<u8>,
    },
    Local(usize),
    Buffer {
        initial: Vec<u8>,
        element_bytes: usize,
        is_output: bool,
    },
}

impl TestKernel {
    pub fn read(path: &Path) -> Result<Self> {
        Ok(Self {
            name: path
                .file_stem()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned(),
            source: fs::read_to_string(path)
                .with_context(|| format!("cannot read {}", path.display()))?,
            path: path.to_owned(),
        })
    }

    /// The kernels of these folders whose names contain `only`.
    pub fn find(folders: &[&str], only: Option<&str>) -> Result<Vec<Self>> {
        let mut kernels = Vec::new();
        for folder in folders {
            for entry in fs::read_dir(folder).with_context(|| format!("cannot list {folder}"))? {
                let path = entry?.path();
                if path.extension().is_some_and(|extension| extension == "cl") {
                    kernels.push(Self::read(&path)?);
                }
            }
        }
        kernels.retain(|kernel| kernel.name.contains(only.unwrap_or_default()));
        kernels.sort_by(|a, b| a.path.cmp(&b.path));
        ensure!(
            !kernels.is_empty(),
            "no kernel's name contains `{}`",
            only.unwrap_or_default()
        );
        Ok(kernels)
    }

    pub fn setting(&self, key: &str) -> Option<&str> {
        (self.source.lines()).find_map(|line| {
            line.strip_prefix("// ")?
                .strip_prefix(key)?
                .strip_prefix(':')
        })
    }

    pub fn compiles_for(&self, target: &str) -> bool {
        self.setting("targets")
            .is_none_or(|list| list.split_whitespace().any(|name| name == target))
    }

    /// The options that clang and the OpenCL driver both get.
    pub fn flags(&self) -> Vec<&str> {
        let common = ["-I", BENCHMARKS, "-cl-fp32-correctly-rounded-divide-sqrt"];
        common
            .into_iter()
            .chain(self.setting("flags").unwrap_or_default().split_whitespace())
            .collect()
    }

    /// Compiles it with clang, to text if `output` ends in `.s`, and else to a code object.
    pub fn compile(&self, target: &str, optimisation: &str, output: &Path) -> Result<()> {
        let mut clang = Command::new("clang-22");
        clang.args([
            "-target",
            "amdgcn-amd-amdhsa",
            "-nogpulib",
            "-w",
            optimisation,
        ]);
        // The oracle keeps denormals, which clang flushes by default on the older targets.
        clang.args(["-Xclang", "-fdenormal-fp-math-f32=ieee"]);
        // With 16-bit registers, clang 22 at -O0 copies only half of a byte swap's operand.
        if optimisation == "-O0" && target.starts_with("gfx11") && self.name == "bit_tricks" {
            clang.args(["-Xclang", "-target-feature", "-Xclang", "-real-true16"]);
        }
        clang.arg(format!("-mcpu={target}")).args(self.flags());
        clang.args(
            output
                .extension()
                .filter(|extension| *extension == "s")
                .map(|_| "-S"),
        );
        tools::output(clang.arg(&self.path).arg("-o").arg(output)).map(drop)
    }

    /// The launch on its `check`, `small` or `large` line.
    pub fn launch(&self, key: &str) -> Result<Launch> {
        let context = || format!("in the `// {key}:` line of {}", self.path.display());
        let words: Vec<_> = self
            .setting(key)
            .unwrap_or_default()
            .split_whitespace()
            .collect();
        Launch::parse(&words).with_context(context)
    }
}

impl Launch {
    pub fn parse(words: &[&str]) -> Result<Self> {
        let ["grid", grid, "group", group, "args", arguments @ ..] = words else {
            bail!("expected `grid X,Y group X,Y args ARG...`");
        };
        let sizes = |text: &str| text.split(',').map(str::parse).collect::<Result<_, _>>();
        let mut random = fastrand::Rng::with_seed(1);
        let argument = |text: &&str| {
            Argument::parse(text, &mut random).with_context(|| format!("in `{text}`"))
        };
        Ok(Self {
            grid: sizes(grid)?,
            group: sizes(group)?,
            arguments: arguments.iter().map(argument).collect::<Result<_>>()?,
        })
    }

    pub fn items(&self) -> usize {
        self.grid.iter().product()
    }

    /// Writes the files that `run_command` and the hand-vectorised kernels read.
    pub fn write_inputs(&self, folder: &Path) -> Result<()> {
        for (index, argument) in self.arguments.iter().enumerate() {
            if let Argument::Buffer { initial: bytes, .. } | Argument::Value { bytes, .. } =
                argument
            {
                fs::write(folder.join(format!("{index}.in")), bytes)?;
            }
        }
        Ok(())
    }

    /// `wavesmith run`, with its inputs in `folder` and its outputs next to `code`.
    pub fn run_command(&self, wavesmith: &Path, code: &Path, folder: &Path) -> Command {
        self.command(wavesmith, "run", code, folder)
    }

    /// The same for any command that takes the options of `run`.
    pub fn command(&self, wavesmith: &Path, name: &str, code: &Path, folder: &Path) -> Command {
        let list = |sizes: &[usize]| {
            sizes
                .iter()
                .map(usize::to_string)
                .collect::<Vec<_>>()
                .join(",")
        };
        let mut command = Command::new(wavesmith);
        command.arg(name).arg(code).args([
            "--grid",
            &list(&self.grid),
            "--group",
            &list(&self.group),
        ]);
        for (index, argument) in self.arguments.iter().enumerate() {
            let input = folder.join(format!("{index}.in"));
            command.arg("--arg").arg(match argument {
                Argument::Value { text, .. } => text.clone(),
                Argument::Local(bytes) => format!("local:{bytes}"),
                Argument::Buffer {
                    is_output: false, ..
                } => format!("in:{}", input.display()),
                Argument::Buffer { .. } => format!(
                    "inout:{}:{}",
                    input.display(),
                    output_path(code, index).display()
                ),
            });
        }
        command
    }

    /// Checks what `run_command` wrote against the oracle's outputs, which are in argument order.
    pub fn compare_outputs(&self, code: &Path, expected: &[Vec<u8>]) -> Result<()> {
        let outputs = self
            .arguments
            .iter()
            .enumerate()
            .filter_map(|(index, argument)| match argument {
                Argument::Buffer {
                    is_output: true,
                    element_bytes,
                    ..
                } => Some((index, *element_bytes)),
                _ => None,
            });
        ensure!(!expected.is_empty(), "the launch has no output to check");
        for ((index, size), expected) in outputs.zip(expected) {
            let actual = fs::read(output_path(code, index))?;
            ensure!(
                actual.len() == expected.len(),
                "argument {} has the wrong size",
                index + 1
            );
            if actual == *expected {
                continue;
            }
            let pairs = actual.chunks(size).zip(expected.chunks(size)).enumerate();
            let mut wrong = pairs.filter(|(_, (actual, expected))| actual != expected);
            if let Some((element, (actual, expected))) = wrong.next() {
                let bits = |bytes: &[u8]| {
                    bytes
                        .iter()
                        .rfold(0, |bits, &byte| bits << 8 | u64::from(byte))
                };
                bail!(
                    "argument {}: {} elements differ; element {element} is {:#x}, and PoCL gives {:#x}",
                    index + 1,
                    wrong.count() + 1,
                    bits(actual),
                    bits(expected),
                );
            }
        }
        Ok(())
    }
}

pub fn output_path(code: &Path, index: usize) -> PathBuf {
    code.with_added_extension(format!("{index}.out"))
}

impl Argument {
    fn parse(text: &str, random: &mut fastrand::Rng) -> Result<Self> {
        let (kind, rest) = text.split_once(':').context("expected KIND:VALUE")?;
        if kind == "local" {
            return Ok(Self::Local(rest.parse()?));
        }
        if !matches!(kind, "in" | "out" | "inout") {
            let bytes = match kind {
                "f32" => rest.parse::<f32>()?.to_le_bytes().into(),
                "f64" => rest.parse::<f64>()?.to_le_bytes().into(),
                _ => rest.parse::<i128>()?.to_le_bytes()[..type_bytes(kind)?].into(),
            };
            return Ok(Self::Value {
                text: text.to_owned(),
                bytes,
            });
        }
        let (element, count) = rest.split_once('x').context("expected TYPExCOUNT")?;
        let element_bytes = type_bytes(element)?;
        let mut initial = vec![0; element_bytes * count.parse::<usize>()?];
        match element {
            _ if kind == "out" => {}
            "f32" => initial
                .as_chunks_mut()
                .0
                .fill_with(|| (random.f32() * 2.0 - 1.0).to_le_bytes()),
            "f64" => initial
                .as_chunks_mut()
                .0
                .fill_with(|| (random.f64() * 2.0 - 1.0).to_le_bytes()),
            _ => random.fill(&mut initial),
        }
        Ok(Self::Buffer {
            initial,
            element_bytes,
            is_output: kind != "in",
        })
    }
}

fn type_bytes(name: &str) -> Result<usize> {
    Ok(match name {
        "u8" | "i8" => 1,
        "u16" | "i16" => 2,
        "u32" | "i32" | "f32" => 4,
        "u64" | "i64" | "f64" => 8,
        _ => bail!("unknown type `{name}`"),
    })
}
