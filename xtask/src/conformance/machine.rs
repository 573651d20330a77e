//! The machine that `exec` shows to a program: tools find its GPUs, there can be several, and a
//! program that does not fit it is told why. The programs are built as users would, with `cc --program`.

use super::{Options, hsa};
use crate::tools;
use anyhow::{Context, Result, ensure};
use std::{
    io::{BufRead, BufReader},
    os::unix::process::ExitStatusExt,
    path::PathBuf,
    process::{Command, Stdio},
};

struct Suite {
    wavesmith: PathBuf,
    folder: PathBuf,
}

pub fn run(options: &Options) -> Result<()> {
    let suite = Suite {
        wavesmith: tools::build_wavesmith(options.release)?,
        folder: tools::work_folder("machine")?,
    };
    type Case = fn(&Suite, &str) -> Result<()>;
    let cases: [(&str, Case); _] = [
        ("discovery", Suite::discovery),
        ("sharing", Suite::sharing),
        ("mismatches", Suite::mismatches),
        ("interrupt", Suite::interrupt),
        ("openmp", Suite::openmp),
    ];
    for target in options.targets(&["gfx942", "gfx1100"]) {
        for (name, case) in cases.into_iter().filter(|(name, _)| options.chooses(name)) {
            eprintln!("{name} on {target}");
            case(&suite, target).with_context(|| format!("in {name}"))?;
        }
    }
    Ok(())
}

/// The command must say all of these, and not crash. Its status is otherwise up to the program.
fn expect_message(command: &mut Command, parts: &[&str]) -> Result<()> {
    let output = command.output()?;
    let message = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.code().is_some() && parts.iter().all(|part| message.contains(part)),
        "`{}` ({}) said: {message}",
        tools::show(command),
        output.status
    );
    Ok(())
}

impl Suite {
    fn exec(&self, target: &str, options: &[&str]) -> Command {
        tools::exec(&self.wavesmith, &[&["--target", target], options].concat())
    }

    fn build(&self, source: &str, target: &str) -> Result<PathBuf> {
        let (program, mut cc) = (self.folder.join("program"), Command::new(&self.wavesmith));
        cc.args(["cc", "--program", source, "--target", target, "-o"]);
        tools::output(cc.arg(&program)).map(|_| program)
    }

    fn discovery(&self, target: &str) -> Result<()> {
        let native = "clang-22 -x hip --offload-arch=native -nogpulib -nogpuinc -dM -E --cuda-device-only /dev/null";
        for (line, visible, expected, count) in [
            ("rocminfo", "0,1,2", format!("--{target}"), 3),
            ("rocminfo", "2,0", format!("--{target}"), 2),
            ("rocminfo", "", format!("--{target}"), 0),
            ("rocm_agent_enumerator", "0,1,2", target.into(), 3),
            ("amdgpu-arch-22", "0,1,2", target.into(), 3),
            (native, "0,1,2", format!("#define __{target}__"), 1),
        ] {
            let mut exec = self.exec(target, &["--gpus", "3"]);
            exec.env("ROCR_VISIBLE_DEVICES", visible);
            let printed = tools::output(exec.args(line.split(' ')))?;
            ensure!(
                printed.matches(&expected).count() == count,
                "{line} printed {printed}"
            );
        }
        let mut doctor = Command::new(&self.wavesmith);
        let report = tools::output(doctor.args(["doctor", "--target", target]))?;
        ensure!(report.contains("HIP 6.3 in "), "doctor printed {report}");
        Ok(())
    }

    fn sharing(&self, target: &str) -> Result<()> {
        let program = self.build("tests/hip/machine.hip", target)?;
        let command = [program.as_os_str()];
        hsa::expect(
            &mut self.exec(target, &hsa::TWO_GPUS),
            &command,
            hsa::PASSED,
        )?;
        let mut two_of_four = self.exec(target, &["--gpus", "4", "--memory", "256M"]);
        two_of_four.env("HIP_VISIBLE_DEVICES", "3,1");
        hsa::expect(&mut two_of_four, &command, hsa::PASSED)
    }

    fn mismatches(&self, target: &str) -> Result<()> {
        let program = self.build("examples/saxpy.hip", "gfx90a:xnack+")?;
        let fit = [
            "has code for gfx90a:xnack+",
            "`exec --target gfx90a:xnack+`",
        ];
        for other in [target, "gfx90a"] {
            expect_message(self.exec(other, &[]).arg(&program), &fit)?;
        }
        let on_old_hip = hsa::hipcc("examples/saxpy.hip", &["gfx900"], &[], &self.folder)?;
        let too_old = ["libamdhip64.so.5.2", &format!("too old to know {target}")];
        expect_message(self.exec(target, &[]).arg(on_old_hip), &too_old)
    }

    fn interrupt(&self, target: &str) -> Result<()> {
        let mut exec = self.exec(target, &[]);
        // A shell that runs this in the background has it ignore Ctrl-C.
        let mut with_ctrl_c = Command::new("env");
        exec.arg(self.build("tests/hip/interrupt.hip", target)?);
        with_ctrl_c
            .arg("--default-signal=INT")
            .arg(exec.get_program());
        with_ctrl_c.args(exec.get_args()).stdout(Stdio::piped());
        let mut child = with_ctrl_c.stderr(Stdio::piped()).spawn()?;
        BufReader::new(child.stdout.take().context("no output")?).read_line(&mut String::new())?;
        tools::run(Command::new("kill").args(["-INT", &child.id().to_string()]))?;
        let output = child.wait_with_output()?;
        let message = String::from_utf8_lossy(&output.stderr);
        let says_where = message.contains("kernel `endless`") && message.contains("instruction: ");
        ensure!(
            output.status.signal() == Some(2) && says_where,
            "{}: {message}",
            output.status
        );
        Ok(())
    }

    /// LLVM's runtime opens ours by a name without its version. If that fails it runs the region on
    /// the host, which the program notices.
    fn openmp(&self, target: &str) -> Result<()> {
        let libraries = tools::installed("device-libs/lib/amdgcn/bitcode")?;
        let libraries = format!("--rocm-device-lib-path={}", libraries.display());
        let flags = [
            "-fopenmp",
            "-Wl,-rpath,/usr/lib/llvm-19/lib",
            &libraries,
            &format!("--offload-arch={target}"),
        ];
        let program = tools::compile("clang-19", "tests/hsa/openmp.c", &flags, &self.folder)?;
        hsa::expect(
            &mut self.exec(target, &[]),
            &[program.as_ref()],
            hsa::PASSED,
        )?;
        let fit = format!("`exec --target {target}`");
        expect_message(self.exec("gfx900", &[]).arg(program), &[&fit])
    }
}
