//! Programs built against AMD's own headers and libraries run unmodified on our HSA runtime: C on
//! `libhsa-runtime64`, HIP, rocRAND and GCC's OpenMP. Each checks its own results.

use super::Options;
use crate::tools;
use anyhow::{Context, Result, ensure};
use std::{
    collections::BTreeSet,
    ffi::OsStr,
    path::{Path, PathBuf},
    process::Command,
};

pub const PASSED: &str = "all passed\n";
/// The options of `exec` that `tests/hip/machine.hip` expects.
pub const TWO_GPUS: [&str; 4] = ["--gpus", "2", "--memory", "256M"];
pub const GREETING: &str = "item 70 says hello and 2.50\n";
const TEXTURES: &str = "tests/hip/textures.hip";
pub const SAXPY: &str = "0 3 6 ... 3069\n";

struct Suite<'a> {
    options: &'a Options,
    wavesmith: PathBuf,
    folder: PathBuf,
}

pub fn run(options: &Options) -> Result<()> {
    let suite = Suite {
        options,
        wavesmith: tools::build_wavesmith(options.release)?,
        folder: tools::work_folder("hsa")?,
    };
    type Case<'a> = fn(&Suite<'a>) -> Result<()>;
    let cases: [(&str, Case); _] = [
        ("symbols", Suite::symbols),
        ("api", Suite::api),
        ("images", Suite::images),
        ("examples", Suite::examples),
        ("hip5", Suite::hip5),
        ("hip6", Suite::hip6),
        ("rocrand", Suite::rocrand),
        ("openmp", Suite::openmp),
    ];
    for (name, case) in cases {
        if options.chooses(name) {
            eprintln!("{name}");
            case(&suite).with_context(|| format!("in {name}"))?;
        }
    }
    Ok(())
}

/// Fails if the program hangs, or prints anything else.
pub fn expect(exec: &mut Command, program: &[&OsStr], expected: &str) -> Result<()> {
    let printed = tools::output(exec.args(["timeout", "300"]).args(program))?;
    ensure!(
        printed == expected,
        "`{}` printed {printed:?}, not {expected:?}",
        tools::show(exec)
    );
    Ok(())
}

pub fn hipcc(source: &str, targets: &[&str], flags: &[&str], folder: &Path) -> Result<PathBuf> {
    let targets = format!("--offload-arch={}", targets.join(","));
    tools::compile("hipcc", source, &[&[&*targets], flags].concat(), folder)
}

/// The functions that a library defines, each with its version.
fn exported(library: &Path) -> Result<BTreeSet<String>> {
    let listed = tools::output(
        Command::new("nm")
            .args(["--dynamic", "--defined-only"])
            .arg(library),
    )?;
    let names = listed.lines().filter_map(|line| line.split_once(" T "));
    Ok(names.map(|(_, name)| name.to_owned()).collect())
}

/// We export all that this library of AMD's does, under the same version.
pub fn exports_all_of(wavesmith: &Path, library: &Path) -> Result<()> {
    let preloaded = tools::output(tools::exec(wavesmith, &[]).args(["printenv", "LD_PRELOAD"]))?;
    let ours = preloaded.split(':').next().unwrap_or_default();
    let (theirs, ours) = (exported(library)?, exported(ours.as_ref())?);
    let missing: Vec<_> = theirs.difference(&ours).collect();
    ensure!(
        theirs.len() > 200 && missing.is_empty(),
        "missing: {missing:?}"
    );
    Ok(())
}

impl Suite<'_> {
    fn exec(&self, target: &str) -> Command {
        tools::exec(&self.wavesmith, &["--target", target])
    }

    fn assemble(&self, source: &str, target: &str) -> Result<PathBuf> {
        tools::assemble(&self.wavesmith, source, target, &self.folder)
    }

    fn compile_c(&self, source: &str) -> Result<PathBuf> {
        let flags = [
            "-Wall",
            "-Werror",
            "-Wno-deprecated-declarations",
            "-lhsa-runtime64",
            "-lOpenCL",
        ];
        tools::compile("cc", source, &flags, &self.folder)
    }

    fn symbols(&self) -> Result<()> {
        let theirs = tools::output(Command::new("cc").arg("-print-file-name=libhsa-runtime64.so"))?;
        exports_all_of(&self.wavesmith, theirs.trim().as_ref())?;
        exports_all_of(
            &self.wavesmith,
            &tools::installed("hip6/lib/libhsa-runtime64.so.1")?,
        )
    }

    fn api(&self) -> Result<()> {
        let program = self.compile_c("tests/hsa/api.c")?;
        for target in self
            .options
            .targets(&["gfx700", "gfx801", "gfx803", "gfx900"])
        {
            let code = self.assemble("tests/hsa/kernels.s", target)?;
            expect(
                &mut self.exec(target),
                &[program.as_ref(), code.as_ref(), target.as_ref()],
                PASSED,
            )?;
        }
        Ok(())
    }

    fn images(&self) -> Result<()> {
        let program = self.compile_c("tests/hsa/images.c")?;
        for target in self.options.targets(&["gfx900", "gfx700", "gfx1201"]) {
            expect(&mut self.exec(target), &[program.as_ref()], PASSED)?;
        }
        let targets = self.options.targets(&["gfx900", "gfx803"]);
        let program = hipcc(TEXTURES, &targets, &[], &self.folder)?;
        for target in targets {
            expect(&mut self.exec(target), &[program.as_ref()], PASSED)?;
        }
        if !self.options.sample {
            let program = self.compile_for_hip6(TEXTURES, &["gfx1100"])?;
            expect(&mut self.exec("gfx1100"), &[program.as_ref()], PASSED)?;
        }
        Ok(())
    }

    fn examples(&self) -> Result<()> {
        // These two assert their own results.
        for example in [&["persistent"][..], &["filter", "kaveri"]] {
            for device in ["cpu", "strict"] {
                let mut cargo = tools::cargo();
                cargo.args(["run", "--quiet", "--example"]);
                tools::output(cargo.args(example).arg(device))?;
            }
        }
        let in_both = "in HSA's buffer, the squares add up to 338350\nin OpenCL's buffer, the squares add up to 338350\n";
        for (source, expected) in [
            (
                "examples/persistent.c",
                "the first 100 squares add up to 338350\n",
            ),
            ("examples/shared_buffer.c", in_both),
        ] {
            let program = self.compile_c(source)?;
            for target in self.options.targets(&["gfx700", "gfx801", "gfx803"]) {
                let code = self.assemble("examples/persistent.s", target)?;
                expect(
                    &mut self.exec(target),
                    &[program.as_ref(), code.as_ref()],
                    expected,
                )?;
            }
        }
        Ok(())
    }

    fn features(&self, program: &Path, target: &str, exec: &mut Command) -> Result<()> {
        let module = match target {
            "gfx803" | "gfx900" => "examples/persistent.s",
            _ => "examples/language/vector_add.s",
        };
        let code = self.assemble(module, target)?;
        let mut command = vec![program.as_os_str(), code.as_ref()];
        // HIP has cooperative launch from GCN5 on.
        command.extend((!target.starts_with("gfx8")).then_some(OsStr::new("cooperative")));
        expect(exec, &command, &[GREETING, PASSED].concat())
    }

    fn hip5(&self) -> Result<()> {
        let targets = self.options.targets(&["gfx900", "gfx803"]);
        let program = hipcc("tests/hip/features.hip", &targets, &[], &self.folder)?;
        // Without a large BAR, HIP never touches device memory itself.
        for (target, large_bar) in targets
            .iter()
            .flat_map(|target| [(target, "1"), (target, "0")])
        {
            self.features(
                &program,
                target,
                self.exec(target).env("ROC_ENABLE_LARGE_BAR", large_bar),
            )?;
        }
        Ok(())
    }

    fn hip6(&self) -> Result<()> {
        let targets = self
            .options
            .targets(&["gfx1100", "gfx900", "gfx90a", "gfx942"]);
        let program = self.compile_for_hip6("tests/hip/features.hip", &targets)?;
        targets
            .iter()
            .try_for_each(|target| self.features(&program, target, &mut self.exec(target)))
    }

    /// conda-forge's, where `.ci/run` puts it. It comes without headers, so Debian's serve.
    fn compile_for_hip6(&self, source: &str, targets: &[&str]) -> Result<PathBuf> {
        let hip = tools::installed("hip6/lib")?;
        // Debian's `hipcc` is too old for the later targets.
        let (object, mut clang) = (self.folder.join("hip6.o"), Command::new("clang-19"));
        let libraries = tools::installed("device-libs/lib/amdgcn/bitcode")?;
        clang.args([
            "-x",
            "hip",
            "-O2",
            "--rocm-path=/usr",
            "-include",
            "crates/compile/src/hip_fence.h",
        ]);
        clang.arg(format!("--rocm-device-lib-path={}", libraries.display()));
        clang.arg(format!("--offload-arch={}", targets.join(",")));
        tools::output(clang.args(["-c", source, "-o"]).arg(&object))?;
        let program = self.folder.join("hip6");
        let mut link = Command::new("c++");
        link.arg("-L").arg(&hip);
        link.arg(object)
            .arg(hip.join("libamdhip64.so"))
            .arg("-o")
            .arg(&program);
        // Its own HSA library is then ahead of any search path, as conda has it.
        tools::output(link.arg(format!("-Wl,--disable-new-dtags,-rpath,{}", hip.display())))?;
        Ok(program)
    }

    fn rocrand(&self) -> Result<()> {
        let targets = self.options.targets(&["gfx900", "gfx803"]);
        let program = hipcc(
            "tests/hip/rocrand.hip",
            &targets,
            &["-lrocrand"],
            &self.folder,
        )?;
        let mut command = vec![program.as_os_str()];
        command.extend((!self.options.sample).then_some(OsStr::new("xorwow")));
        targets
            .iter()
            .try_for_each(|target| expect(&mut self.exec(target), &command, PASSED))
    }

    fn openmp(&self) -> Result<()> {
        for target in self.options.targets(&["gfx900", "gfx803", "gfx906"]) {
            let chip = format!(
                "-foffload-options=-march={}",
                target.replace("gfx803", "fiji")
            );
            let flags = ["-fopenmp", "-foffload=amdgcn-amdhsa", &chip, "-no-pie"];
            let program = tools::compile("gcc-12", "tests/hsa/openmp.c", &flags, &self.folder)?;
            expect(&mut self.exec(target), &[program.as_ref()], PASSED)?;
        }
        Ok(())
    }
}
