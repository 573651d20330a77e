//! The kernel language against outside programs: LLVM assembles each example's listing to our code,
//! and Groestl runs no more instructions than clang's build of the same method.

use super::Options;
use crate::test_kernel::{BENCHMARKS, TestKernel};
use crate::tools;
use anyhow::{Context, Result, ensure};
use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};
use wavesmith_hsaco::CodeObject;

const GCN: [&str; 6] = ["gfx600", "gfx700", "gfx801", "gfx803", "gfx900", "gfx906"];
const LATER: [&str; 8] = [
    "gfx908", "gfx90a", "gfx942", "gfx950", "gfx1010", "gfx1030", "gfx1100", "gfx1201",
];
const HASHES: usize = 256;

/// The targets of an example that needs matrix instructions, which the older chips lack.
pub fn matrix_targets(example: &Path) -> Option<&'static [&'static str]> {
    match example.file_name()?.to_str()? {
        "attention.s" => Some(&["gfx90a", "gfx942", "gfx950"]),
        "gemm.s" => Some(&["gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1201"]),
        _ => None,
    }
}

pub fn run(options: &Options) -> Result<()> {
    let (wavesmith, folder) = (
        tools::build_wavesmith(options.release)?,
        tools::work_folder("language")?,
    );
    let targets = options
        .target
        .as_deref()
        .map_or(GCN.to_vec(), |target| vec![target]);
    let mut cases = Vec::new();
    for source in [
        tools::sources_in("examples")?,
        tools::sources_in("examples/language")?,
    ]
    .concat()
    {
        let text = fs::read_to_string(&source)?;
        let named = text
            .split_once("amdgcn-amd-amdhsa--")
            .and_then(|(_, rest)| rest.split(['"', ':']).next());
        let mut own = named.map_or(targets.clone(), |name| vec![name]);
        // The examples in plain assembly are for GCN.
        if options.target.is_none() && text.contains("\nkernel ") {
            own.extend(LATER);
        }
        if let Some(possible) = matrix_targets(&source) {
            own.retain(|target| possible.contains(target));
        }
        // The work queue needs flat addresses.
        let is_possible = |target: &&str| {
            *target != "gfx600"
                || !["persistent.inc", "work_queue.inc"]
                    .iter()
                    .any(|name| text.contains(name))
        };
        cases.extend(
            own.into_iter()
                .filter(is_possible)
                .map(|target| (source.clone(), target.to_owned())),
        );
    }
    let results = tools::parallel_map(&cases, |(source, target)| {
        same_code(&wavesmith, source, target, &folder)
            .with_context(|| format!("{} on {target}", source.display()))
    });
    let errors: Vec<_> = results.into_iter().filter_map(Result::err).collect();
    errors.iter().for_each(|error| eprintln!("{error:#}"));
    ensure!(
        errors.is_empty(),
        "{} of {} listings fail",
        errors.len(),
        cases.len()
    );
    eprintln!("LLVM gives our code for {} listings", cases.len());

    let mut headers = vec![0; 80 * HASHES];
    fastrand::Rng::with_seed(1).fill(&mut headers);
    fs::write(folder.join("headers"), headers)?;
    let targets = if options.sample {
        &targets[targets.len() - 1..]
    } else {
        &targets
    };
    eprintln!("Groestl: instructions per hash, VGPRs, LDS bytes and code bytes");
    for row in tools::parallel_map(targets, |target| groestl(&wavesmith, target, &folder)) {
        eprintln!("{}", row?);
    }
    Ok(())
}

fn assemble(
    wavesmith: &Path,
    source: &Path,
    target: &str,
    emit: &str,
    output: &Path,
) -> Result<()> {
    let mut command = Command::new(wavesmith);
    command
        .arg("asm")
        .arg(source)
        .args(["--target", target, "--emit", emit, "-o"]);
    tools::output(command.arg(output)).map(drop)
}

/// Both objects are linked, since code refers to tables.
fn same_code(wavesmith: &Path, source: &Path, target: &str, folder: &Path) -> Result<()> {
    let stem = format!("{}-{target}", source.display()).replace('/', "-");
    let [listing, ours, object, theirs] =
        ["listing", "hsaco", "o", "llvm"].map(|form| folder.join(format!("{stem}.{form}")));
    assemble(wavesmith, source, target, "listing", &listing)?;
    assemble(wavesmith, source, target, "hsaco", &ours)?;
    let xnack = fs::read_to_string(&listing)?
        .contains(":xnack-")
        .then_some("-mattr=-xnack");
    tools::output(tools::llvm_mc(22, target, &listing, &object).args(xnack))?;
    tools::output(
        Command::new("ld.lld-22")
            .arg("-shared")
            .arg(&object)
            .arg("-o")
            .arg(&theirs),
    )?;
    let files = [fs::read(ours)?, fs::read(theirs)?];
    let [ours, theirs] = [CodeObject::parse(&files[0])?, CodeObject::parse(&files[1])?];
    // In a descriptor, llvm-mc counts SGPRs for FLAT_SCRATCH even where there is none.
    let has_same_descriptors = ours.target.has(wavesmith_isa::Features::FLAT);
    for name in std::iter::once(".text").chain(has_same_descriptors.then_some(".rodata")) {
        let [ours, theirs] =
            [&ours, &theirs].map(|object| object.section(name).map(|section| section.data));
        ensure!(
            ours.is_some() && ours == theirs,
            "LLVM's `{name}` is different"
        );
    }
    ensure!(
        ours.metadata()? == theirs.metadata()?,
        "LLVM's metadata is different"
    );
    Ok(())
}

fn groestl(wavesmith: &Path, target: &str, folder: &Path) -> Result<String> {
    let [ours, theirs] =
        ["ours", "clang"].map(|form| folder.join(format!("groestl-{target}-{form}.hsaco")));
    assemble(
        wavesmith,
        Path::new("examples/groestl.s"),
        target,
        "hsaco",
        &ours,
    )?;
    let mut kernel = TestKernel::read(Path::new("examples/groestl.cl"))?;
    kernel.source += &format!("// flags: -include {BENCHMARKS}/portable.h");
    kernel.compile(target, "-O3", &theirs)?;
    let measure = |code: &PathBuf| {
        let (mut command, hashes) = (Command::new(wavesmith), code.with_extension("hashes"));
        command.arg("run").arg(code).args([
            "--device",
            "strict",
            "--json",
            "--grid",
            &HASHES.to_string(),
        ]);
        for argument in [
            format!("in:{}", folder.join("headers").display()),
            format!("out:u8x{}:{}", 32 * HASHES, hashes.display()),
            HASHES.to_string(),
        ] {
            command.args(["--arg", &argument]);
        }
        let report: serde_json::Value = serde_json::from_str(&tools::output(&mut command)?)?;
        let file = fs::read(code)?;
        let object = CodeObject::parse(&file)?;
        let entry = object.metadata()?.kernels.remove(0);
        // Each lane computes a hash, so a hash takes what its wave does.
        let count = report["instructions"]
            .as_u64()
            .context("the interpreter counts")?
            * u64::from(entry.wave_lanes)
            / HASHES as u64;
        ensure!(
            entry.private_segment_size == 0,
            "{} uses scratch memory",
            code.display()
        );
        let code = object
            .symbols
            .iter()
            .find(|symbol| symbol.name == "groestlcoin")
            .map_or(0, |symbol| symbol.size);
        anyhow::Ok((
            count,
            fs::read(hashes)?,
            format!(
                "{count:>7}{:>4}{:>7}{code:>7}",
                entry.vgprs, entry.group_segment_size
            ),
        ))
    };
    let (ours, theirs) = (measure(&ours)?, measure(&theirs)?);
    let row = format!("{target:<8} ours{}    clang{}", ours.2, theirs.2);
    ensure!(
        ours.1 == theirs.1,
        "the two kernels' hashes differ on {target}"
    );
    ensure!(ours.0 <= theirs.0, "ours runs more instructions: {row}");
    Ok(row)
}
