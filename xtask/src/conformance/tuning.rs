//! Launches of outside programs are captured and replay to the same bits, and those programs take
//! edited kernels, from `exec --replace` and from `patch`.

use super::hsa::{PASSED, expect, hipcc};
use super::{Options, triton};
use crate::tools;
use anyhow::{Context, Result, ensure};
use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

const SAME: &str = "the outputs equal the captured ones, bit for bit\n";
const ROCRAND: &str = "/usr/lib/x86_64-linux-gnu/librocrand.so.1";
const PHILOX: &str = "generate_kernel<unsigned int, uniform_distribution<unsigned int>>(rocrand_host::detail::philox";
const FLIPPED: &str = "0x5a5a5a5a";

struct Case<'a> {
    options: &'a Options,
    wavesmith: &'a Path,
    /// It starts empty, and commands run in it.
    folder: PathBuf,
}

pub fn run(options: &Options) -> Result<()> {
    let wavesmith = &tools::build_wavesmith(options.release)?;
    type Run<'a> = fn(&Case<'a>) -> Result<()>;
    let cases: [(&str, Run); _] = [
        ("rocrand", Case::rocrand),
        ("hip", Case::hip),
        ("triton", Case::triton),
        ("amd", Case::amd),
        ("cooperative", Case::cooperative),
        ("openmp", Case::openmp),
    ];
    for (name, run) in &cases[..if options.sample { 4 } else { cases.len() }] {
        if options.chooses(name) {
            eprintln!("{name}");
            let folder = tools::emptied(tools::work_folder("tuning")?.join(name))?;
            let case = Case {
                options,
                wavesmith,
                folder,
            };
            run(&case).with_context(|| format!("in {name}"))?;
        }
    }
    Ok(())
}

/// Each capture in a folder gives its own outputs again, on the JIT and on the interpreter.
pub fn replay_all(wavesmith: &Path, folder: &Path) -> Result<Vec<PathBuf>> {
    let captures = fs::read_dir(folder)?.map(|entry| Ok(entry?.path()));
    let captures: Vec<_> = captures.collect::<Result<_>>()?;
    ensure!(!captures.is_empty(), "nothing was captured");
    for capture in &captures {
        for device in ["cpu", "interpreter"] {
            let mut run = Command::new(wavesmith);
            let printed = tools::output(run.args(["run", "--device", device]).arg(capture))?;
            ensure!(printed == SAME, "`{}` said {printed}", tools::show(&run));
        }
    }
    eprintln!("{} replayed", captures.len());
    Ok(captures)
}

/// LLVM finds nothing to warn of in an ELF file.
fn passes_readelf(file: &Path) -> Result<()> {
    let mut readelf = Command::new("llvm-readelf-22");
    let output = readelf.arg("--all").arg(file).output()?;
    let said = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success() && said.is_empty(),
        "`{}` said:\n{said}",
        tools::show(&readelf)
    );
    Ok(())
}

/// Has each of a kernel's stores of four numbers flip some of their bits first, in new registers.
fn with_flipped_stores(source: &str) -> String {
    let edit = |line: &str| {
        let operands = line.trim().split_once("_store_dwordx4 ");
        let Some(data) = operands.and_then(|(_, rest)| rest.split(", ").nth(1)) else {
            return format!("{line}\n");
        };
        let store = line.replace(data, "flipped");
        format!(
            "automatic {{
                vector flipped[4]
                mov flipped, {data}
                for i in range(4) {{
                    v_xor_b32 flipped[i], {FLIPPED}, flipped[i]
                }}
                {store}
            }}\n"
        )
    };
    source.lines().map(edit).collect()
}

impl Case<'_> {
    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(self.wavesmith);
        command.args(arguments).current_dir(&self.folder);
        command
    }

    fn exec(&self, target: &str, options: &[&str]) -> Command {
        self.command(&[&["exec", "--target", target], options, &["--"]].concat())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    fn replay(&self, folder: &str) -> Result<Vec<PathBuf>> {
        replay_all(self.wavesmith, &self.path(folder))
    }

    fn rocrand(&self) -> Result<()> {
        let targets = self.options.targets(&["gfx900:xnack-", "gfx803"]);
        let source = "tests/hip/philox.hip";
        let program = hipcc(source, &targets, &["-lrocrand"], &self.folder)?;
        let [plain, flipped] = ["0", FLIPPED].map(|bits| [program.as_os_str(), bits.as_ref()]);
        for target in targets {
            expect(
                &mut self.exec(target, &["--capture", target]),
                &plain,
                PASSED,
            )?;
            let captures = self.replay(target)?;
            let source = tools::output(self.command(&["disasm"]).arg(&captures[0]))?;
            fs::write(self.path("flipped.s"), with_flipped_stores(&source))?;
            let replace = &format!("--replace={PHILOX}=flipped.s");
            expect(&mut self.exec(target, &[replace]), &flipped, PASSED)?;

            let library = self.path("librocrand.so.1");
            tools::output(
                self.command(&["patch", ROCRAND, replace, "-o"])
                    .arg(&library),
            )?;
            let mut exec = self.exec(target, &[]);
            expect(exec.env("LD_LIBRARY_PATH", &self.folder), &flipped, PASSED)?;
            let code = tools::output(
                Command::new("llvm-objdump-22")
                    .arg("-d")
                    .arg(self.unbundle(&library, target)?),
            )?;
            ensure!(code.contains(FLIPPED), "LLVM does not find the new code");
        }
        Ok(())
    }

    /// Has LLVM's tools read a host file, and take a code object out of it.
    fn unbundle(&self, file: &Path, target: &str) -> Result<PathBuf> {
        passes_readelf(file)?;
        fs::write(self.path("bundle"), tools::section(file, ".hip_fatbin")?)?;
        // Version 22 refuses the ids in Debian 12's own bundles.
        let mut bundler = Command::new("clang-offload-bundler-19");
        bundler.args([
            "--type=o",
            "--unbundle",
            "--input=bundle",
            "--output=unbundled",
        ]);
        bundler.arg(format!("--targets=hipv4-amdgcn-amd-amdhsa--{target}"));
        tools::output(bundler.current_dir(&self.folder))?;
        passes_readelf(&self.path("unbundled"))?;
        Ok(self.path("unbundled"))
    }

    fn hip(&self) -> Result<()> {
        const REPLACE: &str = "--replace=weigh<int>=edited.hsaco";
        let source = tools::root().join("tests/hip/tuning.hip");
        for target in self.options.targets(&["gfx900", "gfx1100", "gfx942"]) {
            for options in [
                ["--program", "-o", "program"],
                ["-DEDITED", "-o", "edited.hsaco"],
            ] {
                let mut cc = self.command(&["cc", "--target", target]);
                tools::output(cc.args(options).arg(&source))?;
            }
            let passes = |options: &[&str], program: &[&str]| {
                let program = Vec::from_iter(program.iter().map(AsRef::as_ref));
                expect(&mut self.exec(target, options), &program, PASSED)
            };
            passes(&["--capture", target], &["./program", "0"])?;
            ensure!(self.replay(target)?.len() == 2, "it has two kernels");
            passes(&[REPLACE], &["./program", "1000"])?;
            tools::output(&mut self.command(&["patch", "program", REPLACE, "-o", "patched"]))?;
            passes(&[], &["./patched", "1000"])?;
            self.unbundle(&self.path("patched"), target)?;

            self.unbundle(&self.path("program"), target)?;
            for module in ["unbundled", "bundle"] {
                passes(&[REPLACE], &["./program", "1000", module])?;
                tools::output(&mut self.command(&["patch", module, REPLACE, "-o", "module"]))?;
                passes(&[], &["./program", "1000", "module"])?;
            }
        }
        Ok(())
    }

    fn triton(&self) -> Result<()> {
        for target in self.options.targets(&["gfx942", "gfx1100"]) {
            let mut exec = self.exec(target, &["--capture", target]);
            triton::provide_with_hip(&mut exec)?;
            let program = tools::root().join("tests/triton/program.py");
            tools::output(exec.arg("python3").arg(program).arg("."))?;
            self.replay(target)?;
            // The attention kernel rounds its weights to f16.
            for (kernel, output) in [("product", 3), ("attention", 4)] {
                let mut run = self.command(&["run", "--compare-as=f32", "--atol=2e-3"]);
                run.arg(format!("{target}/{kernel}-1.capture"));
                tools::output(run.arg(format!("--expect={output}={kernel}.npy")))?;
            }
        }
        Ok(())
    }

    /// AMD's runtime needs a GPU, so a program that has its table of functions stands in for it.
    fn amd(&self) -> Result<()> {
        let host = tools::compile("c++", "tests/hsa/tool_host.cpp", &[], &self.folder)?;
        let source = "examples/vector_add.s";
        let original = tools::assemble(self.wavesmith, source, "gfx803", &self.folder)?;
        let edited = fs::read_to_string(source)?.replace("v_add_f32", "v_mul_f32");
        fs::write(self.path("multiply.s"), edited)?;
        let mut exec = self.exec(
            "gfx803",
            &["--device=amd", "--replace=vector_add=multiply.s"],
        );
        expect(
            &mut exec,
            &[host.as_ref(), original.as_ref(), ".".as_ref()],
            PASSED,
        )?;
        for received in ["0.hsaco", "1.hsaco", "2.hsaco"] {
            let mut run = self.command(&["run", received, "--grid=1", "--arg=out:f32x1"]);
            let printed =
                tools::output(run.args(["--arg=list:f32:3", "--arg=list:f32:5", "--arg=1"]))?;
            ensure!(printed == "15.0\n", "{received} gives {printed}");
        }
        Ok(())
    }

    /// Its barrier is one that an earlier kernel of HIP's has set up.
    fn cooperative(&self) -> Result<()> {
        let program = hipcc("tests/hip/features.hip", &["gfx900"], &[], &self.folder)?;
        let module = tools::assemble(
            self.wavesmith,
            "examples/persistent.s",
            "gfx900",
            &self.folder,
        )?;
        let mut exec = self.exec("gfx900", &["--capture=launches", "--kernel=rotate"]);
        tools::output(exec.args([program, module]).arg("cooperative"))?;
        self.replay("launches").map(drop)
    }

    /// GCC's kernels read more arguments than they state.
    fn openmp(&self) -> Result<()> {
        let flags = [
            "-fopenmp",
            "-foffload=amdgcn-amdhsa",
            "-foffload-options=-march=gfx900",
            "-no-pie",
        ];
        let program = tools::compile("gcc-12", "tests/hsa/openmp.c", &flags, &self.folder)?;
        expect(
            &mut self.exec("gfx900", &["--capture=launches"]),
            &[program.as_ref()],
            PASSED,
        )?;
        self.replay("launches").map(drop)
    }
}
