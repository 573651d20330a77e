//! Our assembler's objects equal LLVM's, and LLVM's tools and AMD's comgr read them.

mod bundles;

use super::Options;
use crate::test_kernel::{BENCHMARKS, TestKernel};
use crate::tools;
use anyhow::{Context, Result, ensure};
use std::path::{Path, PathBuf};
use std::{fs, process::Command};
use wavesmith_hsaco::{CodeObject, Version};
use wavesmith_isa::{Features, Generation, PROCESSORS, Processor};

const HERE: &str = "xtask/src/conformance/objects";

struct Suite {
    wavesmith: PathBuf,
    comgr: PathBuf,
    folder: PathBuf,
}

pub fn run(options: &Options) -> Result<()> {
    let folder = tools::work_folder("objects")?;
    let suite = Suite {
        wavesmith: tools::build_wavesmith(options.release)?,
        comgr: folder.join("comgr"),
        folder,
    };
    let mut clang = Command::new("clang-22");
    clang.args([
        &format!("{HERE}/comgr.c"),
        "-I/usr/include/amd_comgr",
        "-lamd_comgr",
        "-o",
    ]);
    tools::output(clang.arg(&suite.comgr))?;

    suite.directives()?;
    suite.hand_written()?;
    bundles::run(&suite)?;

    let kernels = TestKernel::find(&[BENCHMARKS, "tests/kernels"], options.only.as_deref())?;
    let mut cases = Vec::new();
    for (row, kernel) in kernels.iter().map(Some).chain([None]).enumerate() {
        for (column, processor) in PROCESSORS.iter().enumerate() {
            let is_sampled = !options.sample || (row * 7 + column) % PROCESSORS.len() < 2;
            let is_chosen = options
                .target
                .as_ref()
                .is_none_or(|target| target == processor.name);
            let compiles = kernel.map_or(processor.generation > Generation::Gfx6, |kernel| {
                kernel.compiles_for(processor.name)
            });
            if is_sampled && is_chosen && compiles {
                // Each source meets every version, and debug information, on some of the targets.
                let turn = row + column;
                let is_generic = processor.features.contains(Features::GENERIC);
                let version = if is_generic { 6 } else { 4 + turn % 3 };
                cases.extend(
                    ["-O0", "-O3"].map(|level| (kernel, processor, level, version, turn % 4 == 0)),
                );
            }
        }
    }
    let results = tools::parallel_map(&cases, |&(kernel, processor, level, version, debug)| {
        let stem = format!(
            "{}-{}{level}",
            kernel.map_or("features", |kernel| &kernel.name),
            processor.name
        );
        let source = suite.folder.join(format!("{stem}.s"));
        let mut clang = Command::new("clang-22");
        match kernel {
            Some(kernel) => clang
                .args([
                    "-target",
                    "amdgcn-amd-amdhsa",
                    &format!("-mcpu={}", processor.name),
                ])
                .args(kernel.flags())
                .arg(&kernel.path),
            None => clang.args([
                "--cuda-device-only",
                "-nogpuinc",
                &format!("--offload-arch={}", processor.name),
                &format!("{HERE}/features.hip"),
            ]),
        };
        clang
            .args([
                "-nogpulib",
                "-w",
                level,
                &format!("-mcode-object-version={version}"),
            ])
            .args(debug.then_some("-g"));
        tools::output(
            Command::new(clang.get_program())
                .args(clang.get_args())
                .args(["-S", "-o"])
                .arg(&source),
        )?;
        let reference = |object: &Path| match processor.generation {
            // There `llvm-mc` reserves SGPRs for a FLAT_SCRATCH that does not exist; clang does not.
            Generation::Gfx6 => tools::output(clang.args(["-c", "-o"]).arg(object)),
            _ => tools::output(&mut tools::llvm_mc(22, processor.name, &source, object)),
        };
        suite
            .compare(&source, processor, &[], reference)
            .with_context(|| source.display().to_string())
    });
    let errors: Vec<_> = results.into_iter().filter_map(Result::err).collect();
    errors
        .iter()
        .take(5)
        .for_each(|error| eprintln!("{error:#}"));
    ensure!(
        errors.is_empty(),
        "{} of {} compiled sources differ",
        errors.len(),
        cases.len()
    );
    eprintln!(
        "{} compiled sources give LLVM's code, data, descriptors and metadata",
        cases.len()
    );
    Ok(())
}

fn processor(name: &str) -> Result<&'static Processor> {
    Ok(name.parse::<wavesmith_isa::Target>()?.processor)
}

/// What a command prints. It must succeed, and print no warning.
fn quiet_output(command: &mut Command) -> Result<String> {
    let output = command
        .output()
        .with_context(|| format!("cannot start `{}`", tools::show(command)))?;
    let messages = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success() && messages.is_empty(),
        "`{}`: {messages}",
        tools::show(command)
    );
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

fn link(object: &Path) -> Result<PathBuf> {
    let linked = object.with_added_extension("linked");
    quiet_output(
        Command::new("ld.lld-22")
            .arg("-shared")
            .arg(object)
            .arg("-o")
            .arg(&linked),
    )?;
    Ok(linked)
}

impl Suite {
    fn assemble(
        &self,
        source: &Path,
        processor: &Processor,
        flags: &[&str],
        output: &Path,
    ) -> Result<()> {
        let mut command = Command::new(&self.wavesmith);
        command
            .arg("asm")
            .arg(source)
            .args(["--target", processor.name])
            .args(flags);
        quiet_output(command.arg("-o").arg(output)).map(drop)
    }

    /// The bytes that the assembler's own tests expect are LLVM's.
    fn directives(&self) -> Result<()> {
        let object = self.folder.join("directives.o");
        for source in tools::sources_in("crates/asm/tests/sources")? {
            tools::output(&mut tools::llvm_mc(22, "gfx900", &source, &object))?;
            let hex: String = tools::section(&object, ".text")?
                .iter()
                .map(|byte| format!("{byte:02x}"))
                .collect();
            let expected = fs::read_to_string(source.with_extension("hex"))?.replace('\n', "");
            ensure!(
                hex == expected,
                "LLVM assembles {} to {hex}",
                source.display()
            );
        }
        Ok(())
    }

    /// Every code object version, with LLVM 14 for those that 22 has dropped.
    fn hand_written(&self) -> Result<()> {
        let kernels = Path::new("crates/asm/tests/kernels");
        for version in 2..=6 {
            let (name, llvm) = (
                if version == 2 {
                    "version_2.s"
                } else {
                    "kernel.s"
                },
                if version < 4 { 14 } else { 22 },
            );
            let (ours, theirs) = (
                format!("--code-object-version={version}"),
                format!("--amdhsa-code-object-version={version}"),
            );
            for target in if version == 2 {
                &["gfx803"][..]
            } else {
                &["gfx802", "gfx803", "gfx906"]
            } {
                let source = kernels.join(name);
                let reference = |object: &Path| {
                    tools::output(tools::llvm_mc(llvm, target, &source, object).arg(&theirs))
                };
                self.compare(&source, processor(target)?, &[&ours], reference)
                    .with_context(|| format!("{name} as version {version} for {target}"))?;
            }
        }
        let object = self.folder.join("example.hsaco");
        for source in tools::sources_in("examples")? {
            let names_target = fs::read_to_string(&source)?.contains(".amdgcn_target");
            let target = super::language::matrix_targets(&source).map_or("gfx900", |all| all[0]);
            quiet_output(
                Command::new(&self.wavesmith)
                    .arg("asm")
                    .arg(&source)
                    .args((!names_target).then(|| format!("--target={target}")))
                    .args(["-g", "-o"])
                    .arg(&object),
            )?;
            self.read_with_tools(&object)?;
            same_lines(&object, &object)?;
        }
        Ok(())
    }

    /// Compares with LLVM's linked object both our own, and what `ld.lld` makes of our relocatable one.
    fn compare(
        &self,
        source: &Path,
        processor: &Processor,
        flags: &[&str],
        write_reference: impl FnOnce(&Path) -> Result<String>,
    ) -> Result<()> {
        let stem = self
            .folder
            .join(source.file_name().context("a source has a name")?);
        let [hsaco, object, reference] =
            ["hsaco", "o", "llvm.o"].map(|extension| stem.with_extension(extension));
        self.assemble(source, processor, flags, &hsaco)?;
        self.assemble(
            source,
            processor,
            &[flags, &["--emit=obj"]].concat(),
            &object,
        )?;
        write_reference(&reference)?;
        let reference = link(&reference)?;
        self.read_with_tools(&hsaco)?;
        quiet_output(Command::new("llvm-readelf-22").arg("--all").arg(&object))?;
        for ours in [hsaco, link(&object)?] {
            same_contents(&ours, &reference).with_context(|| ours.display().to_string())?;
            same_lines(&ours, &reference)?;
        }
        Ok(())
    }

    fn read_with_tools(&self, path: &Path) -> Result<()> {
        let bytes = fs::read(path)?;
        let object = CodeObject::parse(&bytes)?;
        let report = quiet_output(
            Command::new("llvm-readelf-22")
                .args(["--all", "--hash-symbols"])
                .arg(path),
        )?;
        ensure!(
            !report.contains("Invalid") && !report.contains("<corrupt"),
            "llvm-readelf finds {} invalid",
            path.display()
        );
        if object.target.generation() >= Generation::Gfx8 {
            let listing = quiet_output(
                Command::new("llvm-objdump-22")
                    .args(["-d", "-t", "-p"])
                    .arg(path),
            )?;
            ensure!(
                listing.contains("s_endpgm"),
                "llvm-objdump finds no code in {}",
                path.display()
            );
        }
        if object.section(".debug_line").is_some() {
            quiet_output(
                Command::new("llvm-dwarfdump-22")
                    .args(["--verify", "--debug-line"])
                    .arg(path),
            )?;
        }
        // Debian's comgr is older than version 5, and refuses it from LLVM too.
        let (keys, suffix) = match object.version {
            Version::V2 => (["Kernels", "Name"], ""),
            Version::V3 | Version::V4 => (["amdhsa.kernels", ".symbol"], ".kd"),
            _ => return Ok(()),
        };
        let listed = quiet_output(Command::new(&self.comgr).arg(path).args(keys))?;
        let mut listed: Vec<_> = listed.lines().collect();
        let mut expected: Vec<_> = object
            .kernels
            .iter()
            .map(|kernel| format!("{}{suffix}", kernel.name))
            .collect();
        listed.sort_unstable();
        expected.sort_unstable();
        ensure!(
            !listed.is_empty() && listed == expected,
            "comgr lists {listed:?} in {}",
            path.display()
        );
        Ok(())
    }
}

fn same_contents(ours: &Path, reference: &Path) -> Result<()> {
    let (ours, reference) = (fs::read(ours)?, fs::read(reference)?);
    let (ours, reference) = (CodeObject::parse(&ours)?, CodeObject::parse(&reference)?);
    ensure!(
        (ours.version, ours.target) == (reference.version, reference.target),
        "the target or the version differs"
    );
    for name in [".text", ".rodata", ".data", ".bss", ".got"] {
        let contents = |object: &CodeObject| {
            object
                .section(name)
                .map(|section| (section.size, section.data.to_vec()))
        };
        ensure!(contents(&ours) == contents(&reference), "{name} differs");
    }
    ensure!(
        ours.metadata()? == reference.metadata()?,
        "the metadata differs"
    );
    Ok(())
}

/// Our reader finds in `ours` the lines that LLVM's finds in `reference`.
fn same_lines(ours: &Path, reference: &Path) -> Result<()> {
    let bytes = fs::read(ours)?;
    let object = CodeObject::parse(&bytes)?;
    let (Some(text), Some(_)) = (object.section(".text"), object.section(".debug_line")) else {
        return Ok(());
    };
    let addresses: Vec<_> = object
        .kernels
        .iter()
        .flat_map(|kernel| (0..8).map(|step| kernel.entry_address + 12 * step))
        .collect();
    let addresses: Vec<_> = addresses
        .into_iter()
        .filter(|&address| address < text.address + text.size)
        .collect();
    let mut command = Command::new("llvm-addr2line-22");
    command
        .arg("-e")
        .arg(reference)
        .args(addresses.iter().map(|address| format!("{address:#x}")));
    for (&address, expected) in addresses.iter().zip(tools::output(&mut command)?.lines()) {
        let expected = expected.split(" (").next().unwrap_or_default();
        let found = object
            .source_line(address)
            .map_or(":0".to_owned(), |line| line.to_string());
        ensure!(
            expected.replace(":?", ":0").ends_with(&found),
            "{address:#x} is at {expected}, not {found}"
        );
    }
    Ok(())
}
