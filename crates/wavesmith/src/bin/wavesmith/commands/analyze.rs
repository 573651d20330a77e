use crate::files;
use crate::input::Built;
use crate::launch::{LaunchArgs, TimeLimit};
use anyhow::{Result, ensure};
use std::io::{self, Write};
use std::{path::PathBuf, sync::mpsc};
use wavesmith::Target;
use wavesmith::inspect::analyze::{Build, Profile, Report};

/// Show registers, occupancy, instruction mix and cycles; with --grid or a capture, also a profile
#[derive(clap::Args)]
#[command(mut_args(LaunchArgs::optional))]
pub struct Args {
    #[command(flatten)]
    launch: LaunchArgs,
    #[command(flatten)]
    limit: TimeLimit,
    /// Show this file's kernels beside them
    #[arg(long, value_name = "FILE")]
    against: Option<PathBuf>,
    /// Show the build for this target beside them
    #[arg(long, value_name = "TARGET")]
    against_target: Option<Target>,
    /// Show every instruction, with its live registers
    #[arg(long)]
    listing: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// Write one self-contained page, with charts and the listing
    #[arg(long, value_name = "OUT")]
    html: Option<PathBuf>,
}

pub fn run(args: Args) -> Result<()> {
    let input = args.launch.input.with_line_tables();
    let other = (args.against.is_some() || args.against_target.is_some()).then(|| {
        let mut other = input.clone();
        other.file = args.against.clone().unwrap_or(other.file);
        other.target = args.against_target.or(other.target);
        other
    });
    let built = args.launch.build(&input)?;
    // A replacement is shown beside the kernel that it replaces.
    let other = other.or(args.launch.replace.is_some().then_some(input));
    let other = other
        .map(|other| args.launch.build_original(&other))
        .transpose()?;
    let builds = Vec::from_iter([&built].into_iter().chain(&other));
    if builds.iter().any(|built| built.is_vliw()) {
        ensure!(
            !(args.launch.has_launch(&built) || args.listing || args.html.is_some()),
            "--grid, --listing and --html need GCN or later; `disasm` shows a VLIW kernel's slots"
        );
        return super::vliw::report(&builds, args.json);
    }
    let report = Report {
        build: analyze(&args, &built)?,
        against: other.map(|other| analyze(&args, &other)).transpose()?,
    };
    if let Some(path) = &args.html {
        files::write(path, report.to_html().as_bytes())?;
    }
    let mut out = io::BufWriter::new(io::stdout().lock());
    if args.json {
        writeln!(out, "{}", report.to_json(args.listing))?;
    } else if args.html.is_none() {
        report.write_text(&mut out, args.listing)?;
    }
    Ok(out.flush()?)
}

fn analyze(args: &Args, built: &Built) -> Result<Build> {
    let program = built.program()?;
    let mut label = built.name.clone();
    ensure!(!program.object.kernels.is_empty(), "{label} has no kernel");
    if args.against_target.is_some() {
        label += &format!(" for {}", built.target);
    }
    if !args.launch.has_launch(built) {
        return Ok(Build::of(label, &program, built.kernel.as_deref(), None));
    }
    let (sender, profiles) = mpsc::channel();
    let device = Profile::device(built.target, move |profile| _ = sender.send(profile));
    let agent = args.launch.agent_of(device, built);
    let (kernel, _) = args.launch.run_on(agent, built, &args.limit)?;
    Ok(Build::of(
        label,
        &program,
        Some(kernel.name()),
        Some(&profiles.try_recv()?),
    ))
}
