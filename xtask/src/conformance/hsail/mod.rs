//! HSAIL from HSAILasm, through the command and through the finalizer extension. The manual and
//! IEEE 754 give the results.

#[path = "../../../../crates/hsail/tests/damage/mod.rs"]
mod damage;
mod rounding;

use super::{Options, hsa};
use crate::tools;
use anyhow::{Context, Result, bail, ensure};
use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};
use wavesmith_compile::HsailFile;

const FEATURES: &str = "tests/hsail/features.hsail";
const FEATURES_BRIG: &str = "crates/hsail/tests/features.brig";
const EXAMPLE: &str = "examples/saxpy.hsail";

struct Suite {
    wavesmith: PathBuf,
    folder: PathBuf,
    target: String,
    sample: bool,
}

pub fn run(options: &Options) -> Result<()> {
    let usual = ["kaveri", "carrizo", "gfx900", "gfx90a", "gfx942"];
    let targets = match &options.target {
        Some(target) => vec![&**target],
        None => usual[..if options.sample { 1 } else { usual.len() }].to_vec(),
    };
    let wavesmith = tools::build_wavesmith(options.release)?;
    type Case = fn(&Suite) -> Result<()>;
    let cases: [(&str, Case); _] = [
        ("features", Suite::features),
        ("rounding", rounding::check),
        ("finalizer", Suite::finalizer),
        ("listing", Suite::listing),
        ("messages", Suite::messages),
        ("damage", Suite::damage),
    ];
    for target in targets {
        let suite = Suite {
            wavesmith: wavesmith.clone(),
            folder: tools::work_folder("hsail")?,
            target: target.to_owned(),
            sample: options.sample,
        };
        for (name, case) in cases {
            if name.contains(options.only.as_deref().unwrap_or_default()) {
                eprintln!("{name} on {target}");
                case(&suite).with_context(|| format!("in {name} on {target}"))?;
            }
        }
    }
    Ok(())
}

impl Suite {
    fn command(&self, name: &str, file: impl AsRef<Path>) -> Command {
        let mut command = Command::new(&self.wavesmith);
        command
            .arg(name)
            .arg(file.as_ref())
            .args(["--target", &self.target]);
        command
    }

    fn save(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = self.folder.join(name);
        fs::write(&path, contents)?;
        Ok(path)
    }

    /// Runs `cc` or `asm`.
    fn build(&self, tool: &str, source: impl AsRef<Path>, name: &str) -> Result<PathBuf> {
        let code = self.folder.join(name);
        tools::output(self.command(tool, source).arg("-o").arg(&code))?;
        Ok(code)
    }

    fn brig_of(&self, source: &str) -> Result<PathBuf> {
        let name = Path::new(source).file_name().unwrap_or_default();
        let brig = self.folder.join(name).with_extension("brig");
        tools::output(Command::new("HSAILasm").args([source, "-o"]).arg(&brig))?;
        Ok(brig)
    }

    fn features(&self) -> Result<()> {
        let is_current = fs::read(self.brig_of(FEATURES)?)? == fs::read(FEATURES_BRIG)?;
        ensure!(is_current, "run `HSAILasm {FEATURES} -o {FEATURES_BRIG}`");
        let (text, code) = (
            fs::read_to_string(FEATURES)?,
            self.build("cc", FEATURES, "features.hsaco")?,
        );
        let cases: Vec<_> = text.split("// run: ").skip(1).collect();
        ensure!(
            cases.len() == text.matches("prog kernel").count(),
            "a kernel has no launch"
        );
        for case in cases {
            let parts = case.split_once("\n// gives: ").and_then(|(launch, rest)| {
                let (expected, rest) = rest.split_once("\nprog kernel ")?;
                Some((launch, expected, rest.split_once('(')?.0))
            });
            let (launch, expected, kernel) = parts.context("a kernel's comments are incomplete")?;
            let out = format!("out:u32x{}", expected.split(' ').count());
            let mut run = self.command("run", &code);
            let printed = tools::output(
                run.args(launch.split(' '))
                    .args(["--kernel", kernel, "--arg", &out]),
            )?;
            let is_right = printed.split_whitespace().eq(expected.split(' '));
            ensure!(is_right, "{kernel} gave\n{printed}not\n{expected}");
        }
        Ok(())
    }

    fn finalizer(&self) -> Result<()> {
        let flags = [
            "-Wall",
            "-Werror",
            "-Wno-deprecated-declarations",
            "-lhsa-runtime64",
        ];
        let program = tools::compile("cc", "tests/hsail/finalizer.c", &flags, &self.folder)?;
        let library = self.brig_of("tests/hsail/library.hsail")?;
        let client = self.brig_of("tests/hsail/client.hsail")?;
        let words = [&program, &library, &client].map(|path| path.as_os_str());
        let mut exec = tools::exec(&self.wavesmith, &["--target", &self.target]);
        hsa::expect(&mut exec, &words, hsa::PASSED)
    }

    /// It has each instruction beside its code, and assembles to that code, however the file was saved.
    fn listing(&self) -> Result<()> {
        let text = fs::read_to_string(EXAMPLE)?;
        let from_windows = format!(
            "\u{feff}{}",
            text.replace(" first ", " premiers é ")
                .replace('\n', "\r\n")
        );
        let code = tools::section(&self.build("cc", EXAMPLE, "example.hsaco")?, ".text")?;
        for source in [
            EXAMPLE.into(),
            self.brig_of(EXAMPLE)?,
            self.save("SAVED.HSAIL", from_windows)?,
        ] {
            let listing = tools::output(&mut self.command("disasm", &source))?;
            let code_of = |hsail: &str| -> String {
                let parts = listing.split("\n; ").filter(|part| part.contains(hsail));
                parts.collect()
            };
            for (hsail, gcn) in [
                (": fma_f32 ", "\tv_fma"),
                (": st_global_", "_store_dword"),
                (": ret;", "\ts_endpgm"),
            ] {
                ensure!(
                    code_of(hsail).contains(gcn),
                    "`{gcn}` is not under `{hsail}`:\n{listing}"
                );
            }
            for line in text.lines().filter(|line| line.starts_with("    ")) {
                let opcode = line.split_whitespace().next().unwrap_or_default();
                ensure!(
                    listing.contains(&format!(": {opcode}")),
                    "`{line}` is missing:\n{listing}"
                );
            }
            let again = self.build("asm", self.save("listing.s", &listing)?, "listing.hsaco")?;
            ensure!(
                tools::section(&again, ".text")? == code,
                "{} lists other code",
                source.display()
            );
        }
        Ok(())
    }

    fn messages(&self) -> Result<()> {
        let cases = [
            ("$large", "kernel &k() {\nadd_u32 $d0, 1, 2; ret; };", "(3,"),
            (
                "$small",
                "kernel &k() { ret; };",
                "module `&m`: the small machine model",
            ),
            ("$large", "extension \"amd:gcn\";", "amd:gcn"),
            (
                "$large",
                "extension \"IMAGE\"; kernel &k() {\nimagefence; ret; };",
                "images and samplers",
            ),
            (
                "$large",
                "decl prog function &f()(); kernel &k() {\n{ call &f()(); } ret; };",
                "bad.hsail:3: kernel `&k`, `call` at hsa_code+",
            ),
            (
                "$large",
                "kernel &k() { group_u8 %a[1000000]; ret; };",
                "it needs 1000000 bytes of group memory",
            ),
            (
                "$large",
                "kernel &k() { private_u8 %a[1000000]; ret; };",
                "it needs 1000000 bytes of private memory",
            ),
        ];
        for (model, body, expected) in cases {
            let source = self.save(
                "bad.hsail",
                format!("module &m:1:0:$full:{model}:$default;\n{body}"),
            )?;
            let output = self.command("cc", source).args(["-o", "-"]).output()?;
            let message = String::from_utf8_lossy(&output.stderr);
            ensure!(
                output.status.code() == Some(1) && message.contains(expected),
                "`{body}` gave: {message}"
            );
        }
        Ok(())
    }

    /// Whatever gets past our checks, LLVM must take.
    fn damage(&self) -> Result<()> {
        let (brig, target) = (fs::read(FEATURES_BRIG)?, self.target.parse()?);
        let (wanted, mut compiled) = (if self.sample { 20 } else { 300 }, 0);
        let first =
            fastrand::Rng::with_seed(self.target.bytes().map(u64::from).sum()).u64(..1 << 32);
        for seed in first.. {
            let damaged = damage::damaged(&brig, seed);
            let file =
                HsailFile::of("damaged.brig".as_ref(), &damaged)?.context("it is named as BRIG")?;
            match file.compile(target).map_err(|error| error.to_string()) {
                Ok(_) if compiled == wanted => break,
                Ok(_) => compiled += 1,
                Err(message) if message.starts_with("error: damaged.brig: ") => {}
                Err(message) => bail!("seed {seed}: {message}"),
            }
        }
        Ok(())
    }
}
