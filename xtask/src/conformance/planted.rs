//! `exec --check` finds each bug of `tests/planted` once, at its source line, and nothing in its twin.
//!
//! A comment `finds CASE: KIND` marks the line. Each program names its cases as tests, so a finding
//! counts only for the case that caused it.

use super::{Options, triton};
use crate::tools;
use anyhow::{Context, Result, ensure};
use serde_json::Value;
use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

const TARGETS: [&str; 5] = ["gfx942", "gfx1100", "gfx90a", "gfx1201", "gfx1030"];

struct Suite<'a> {
    wavesmith: &'a Path,
    target: &'a str,
    folder: PathBuf,
}

/// Adds a program to the command line of `exec`. The argument is `1` for the bugs, and `0` for their twins.
type Program<'a> = &'a dyn Fn(&mut Command, &str) -> Result<()>;

/// Gives the number of errors.
type Part = fn(&Suite) -> Result<usize>;

pub fn run(options: &Options) -> Result<()> {
    let wavesmith = &tools::build_wavesmith(options.release)?;
    let mut errors = 0;
    for target in options.targets(&TARGETS) {
        let suite = Suite {
            wavesmith,
            target,
            folder: tools::work_folder(&format!("planted/{target}"))?,
        };
        let parts: [(_, Part); 4] = [
            ("hip", hip),
            ("streams", streams),
            ("opencl", opencl),
            ("triton", triton),
        ];
        for (name, part) in parts.into_iter().filter(|part| options.chooses(part.0)) {
            errors += part(&suite).with_context(|| format!("in {name} for {target}"))?;
        }
    }
    ensure!(errors == 0, "{errors} cases went wrong");
    Ok(())
}

fn hip(suite: &Suite) -> Result<usize> {
    let source = "tests/planted/bugs.hip";
    let program = suite.compile_hip(source)?;
    suite.judge(source, "bugs.hip", &|exec, bug| {
        exec.arg(&program).arg(bug);
        Ok(())
    })
}

/// Each way in which HIP puts work in order is known to the checker.
fn streams(suite: &Suite) -> Result<usize> {
    let program = suite.compile_hip("tests/hip/streams.hip")?;
    let options = ["--check", "--target", suite.target];
    tools::output(tools::exec(suite.wavesmith, &options).arg(program)).map(|_| 0)
}

fn opencl(suite: &Suite) -> Result<usize> {
    let source = "tests/planted/bugs.cl";
    let program = tools::compile("cc", "tests/planted/bugs.c", &["-lOpenCL"], &suite.folder)?;
    suite.judge(source, "<stdin>", &|exec, bug| {
        exec.arg(&program).args([bug, source]);
        Ok(())
    })
}

fn triton(suite: &Suite) -> Result<usize> {
    let source = "tests/planted/bugs.py";
    suite.judge(source, "bugs.py", &|exec, bug| {
        triton::provide_with_hip(exec)?;
        exec.args(["python3", source, bug]);
        Ok(())
    })
}

impl Suite<'_> {
    fn compile_hip(&self, source: &str) -> Result<PathBuf> {
        let program = self.folder.join(source.replace(['/', '.'], "_"));
        if !tools::is_newer(&program, &[source]) {
            let mut cc = Command::new(self.wavesmith);
            cc.args(["cc", "--program", source, "--target", self.target, "-o"]);
            tools::output(
                cc.arg(&program)
                    .args(["--", "-gline-tables-only", "-std=c++17"]),
            )?;
        }
        Ok(program)
    }

    fn findings(&self, program: Program, bug: &str) -> Result<Vec<Value>> {
        let (report, ending) = (
            self.folder.join(format!("{bug}.json")),
            self.folder.join("ended"),
        );
        let mut exec = Command::new(self.wavesmith);
        exec.args(["exec", "--check", "--target", self.target, "--report"]);
        // With findings, the status of `exec` does not show whether the program ran to its end.
        exec.arg(&report)
            .args(["--", "sh", "-c", r#""$@"; echo $? >"$0""#]);
        program(exec.arg(&ending), bug)?;
        fs::write(&ending, "")?;
        let output = exec.output()?;
        let printed = String::from_utf8_lossy(&output.stderr);
        fs::write(report.with_extension("txt"), &*printed)?;
        ensure!(
            fs::read(&ending)? == b"0\n",
            "`{}` failed:\n{printed}",
            tools::show(&exec)
        );
        let report: Value = serde_json::from_slice(&fs::read(report)?)?;
        let findings = list(&report["findings"]);
        ensure!(
            output.status.success() == findings.is_empty(),
            "`exec` ended with {}",
            output.status
        );
        Ok(findings.to_vec())
    }

    /// Gives the number of errors. `file` is what findings call the source.
    fn judge(&self, source: &str, file: &str, program: Program) -> Result<usize> {
        let mut errors = Vec::new();
        for finding in self.findings(program, "0")? {
            errors.push(format!("a correct twin has a finding: {finding:#}"));
        }
        let (text, findings) = (fs::read_to_string(source)?, self.findings(program, "1")?);
        let (mut planted, mut found) = (0, 0);
        for (text, line) in text.lines().zip(1..) {
            let Some((case, kind)) =
                (text.split_once(" finds ")).and_then(|it| it.1.split_once(": "))
            else {
                continue;
            };
            let own = findings
                .iter()
                .filter(|it| list(&it["tests"]).iter().any(|test| test == case));
            let own = Vec::from_iter(own);
            planted += 1;
            match matches!(own[..], [it] if it["kind"] == kind && names_line(it, file, line)) {
                true => found += 1,
                false => errors.push(format!(
                    "{source}:{line}: expected one {kind} here in `{case}`, whose findings are {:?}",
                    Vec::from_iter(own.iter().map(|it| it["kind"].as_str().unwrap_or_default()))
                )),
            }
        }
        ensure!(planted > 0, "{source} marks no line");
        errors.iter().for_each(|error| eprintln!("{error}"));
        eprintln!("{source} on {}: {found} of {planted} found", self.target);
        Ok(errors.len())
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn names_line(finding: &Value, file: &str, line: u64) -> bool {
    let instructions = list(&finding["instructions"]).iter();
    let mut places = instructions.flat_map(|it| list(&it["stack"]).iter().chain([it]));
    let ends_with = |text: &Value, end: &str| text.as_str().is_some_and(|it| it.ends_with(end));
    places.any(|place| place["line"] == line && ends_with(&place["file"], file))
        || (list(&finding["also"]).iter()).any(|place| ends_with(place, &format!("{file}:{line}")))
}
