use crate::Reported;
use anyhow::Result;
use std::io::{self, Write};
use wavesmith::compile::{self, Clang, Toolchain, hip};
use wavesmith::isa::{Features, PROCESSORS, Target};

/// List the compilers and HIP runtimes that are installed, the targets that they serve, and what is missing
#[derive(clap::Args)]
pub struct Args {
    /// Look only at this target, and fail unless everything for it is there
    #[arg(long)]
    target: Option<Target>,
}

/// The chips that the report is about.
struct Chips(Vec<Target>);

impl Chips {
    /// Those for which `holds`, in the fewest words.
    fn describe(&self, holds: impl Fn(Target) -> bool) -> String {
        let (with, without): (Vec<_>, Vec<_>) = self.0.iter().partition(|&&chip| holds(chip));
        let list =
            |chips: &[Target]| Vec::from_iter(chips.iter().map(|it| it.processor.name)).join(", ");
        match (with.len(), without.len()) {
            (0, 1) => format!("not {}", list(&without)),
            (0, _) => "no target".into(),
            (2.., 0) => "every target".into(),
            (many, few) if (1..many).contains(&few) => {
                format!("every target but {}", list(&without))
            }
            _ => list(&with),
        }
    }

    /// Says for which chips a job can be done, and what the others lack. Returns whether it can for all.
    fn report<T>(
        &self,
        out: &mut impl Write,
        job: &str,
        find: impl Fn(Target) -> Result<T, compile::Error>,
    ) -> Result<bool> {
        let missing = self
            .0
            .iter()
            .filter_map(|&chip| Some((chip, find(chip).err()?)));
        let missing: Vec<_> = missing.collect();
        let served = self.describe(|chip| missing.iter().all(|(other, _)| *other != chip));
        writeln!(out, "\n{job}: {served}")?;
        // The newest chip's needs cover those of the others.
        if let Some((chip, error)) = missing.last() {
            writeln!(
                out,
                "  for {chip}: {}",
                error.to_string().replace('\n', "\n  ")
            )?;
        }
        Ok(missing.is_empty())
    }
}

fn section(out: &mut impl Write, heading: &str, lines: Vec<String>) -> io::Result<()> {
    writeln!(out, "{heading}")?;
    if lines.is_empty() {
        writeln!(out, "  none")?;
    }
    lines.iter().try_for_each(|line| writeln!(out, "  {line}"))
}

pub fn run(args: Args) -> Result<()> {
    let all = PROCESSORS.iter().map(Target::new);
    let chips = Chips(match args.target {
        Some(target) => vec![target],
        None => all.filter(|chip| !chip.has(Features::GENERIC)).collect(),
    });
    if let Some(target) = args.target {
        crate::input::require_gcn(target)?;
    }
    let (out, runtimes) = (&mut io::stdout().lock(), hip::runtimes());

    let clangs = Clang::installed().map(|clang| {
        let known = chips.describe(|chip| clang.knows(chip));
        format!(
            "clang {} in {}: {known}",
            clang.version,
            clang.path.display()
        )
    });
    section(out, "Compilers", clangs.collect())?;
    let libraries = Toolchain::installed_libraries().into_iter();
    let libraries =
        libraries.map(|(version, folder)| format!("for clang {version} in {}", folder.display()));
    section(out, "Device libraries", libraries.collect())?;
    let part =
        |hip::Part {
             path,
             version: [major, minor],
         }: &hip::Part| { format!("HIP {major}.{minor} in {}", path.display()) };
    let runtime = |(runtime, bytes): &(_, Vec<u8>)| {
        format!(
            "{}: {}",
            part(runtime),
            chips.describe(|chip| hip::knows(bytes, chip))
        )
    };
    section(out, "HIP runtimes", runtimes.iter().map(runtime).collect())?;
    section(
        out,
        "HIP headers",
        hip::headers().iter().map(part).collect(),
    )?;

    let compiles = chips.report(out, "Compiling OpenCL C and HIP kernels", Toolchain::find)?;
    let builds = chips.report(out, "Building and running HIP programs", |chip| {
        hip::Hip::find(chip, &runtimes).and_then(|_| Toolchain::find(chip))
    })?;
    match args.target.is_some() && !(compiles && builds) {
        true => Err(Reported.into()),
        false => Ok(()),
    }
}
