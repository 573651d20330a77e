mod sweep;

use crate::card::TargetNames;
use crate::files;
use crate::input::{Built, definition};
use crate::launch::{CompareArgs, LaunchArgs, TimeLimit};
use anyhow::{Result, ensure};
use std::io::{self, Write};
use std::{path::PathBuf, sync::mpsc};
use wavesmith::inspect::analyze::{Build, Profile, Report, Variant};
use wavesmith::{Target, timing::Card};

/// Show registers, occupancy, instruction mix and cycles; with --grid or a capture, also the predicted time
#[derive(clap::Args)]
#[command(mut_args(LaunchArgs::optional), mut_group("CompareArgs", |group| group.requires("sweep")))]
pub struct Args {
    #[command(flatten)]
    names: TargetNames,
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
    /// Show the build with this symbol beside them, in place of any -D of that name
    #[arg(long, value_name = "NAME=VALUE", value_parser = definition)]
    against_define: Vec<(String, String)>,
    /// Show every instruction, with its live registers and its stalls
    #[arg(long)]
    listing: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// Write one self-contained page, with charts and the listing
    #[arg(long, value_name = "OUT")]
    html: Option<PathBuf>,
    /// Write the predicted timeline of one SIMD's waves, for Perfetto
    #[arg(long, value_name = "OUT")]
    timeline: Option<PathBuf>,
    /// Build a variant for each value, check that their outputs agree, and rank them; may be repeated
    #[arg(long, value_name = "NAME=A,B,C", value_parser = sweep::Sweep::parse)]
    #[arg(conflicts_with_all = ["against", "against_target", "against_define", "listing", "html", "timeline"])]
    sweep: Vec<sweep::Sweep>,
    #[command(flatten)]
    compare: CompareArgs,
}

pub fn run(args: Args) -> Result<()> {
    if !args.sweep.is_empty() {
        return sweep::run(&args);
    }
    let input = args.launch.input.with_line_tables();
    let has_other =
        args.against.is_some() || args.against_target.is_some() || !args.against_define.is_empty();
    let other = has_other.then(|| {
        let mut other = input.defining(&args.against_define);
        other.file = args.against.clone().unwrap_or(other.file);
        other.target = args.against_target.or(other.target);
        other
    });
    let built = args.launch.build(&input)?;
    // A replacement is shown beside the kernel that it replaces.
    let other = other.or(args.launch.replace.is_some().then_some(input));
    // Unless it is shown beside itself, with other symbols.
    let is_variant = args.against.is_none() && !args.against_define.is_empty();
    let other = other.map(|other| match is_variant {
        true => args.launch.build(&other),
        false => args.launch.build_original(&other),
    });
    let other = other.transpose()?;
    let builds = Vec::from_iter([&built].into_iter().chain(&other));
    if builds.iter().any(|built| built.is_vliw()) {
        ensure!(
            !(args.launch.has_launch(&built) || args.listing || args.html.is_some()),
            "--grid, --listing and --html need GCN or later; `disasm` shows a VLIW kernel's slots"
        );
        return super::vliw::report(&builds, args.json);
    }
    ensure!(
        args.timeline.is_none() || args.launch.has_launch(&built),
        "--timeline needs a launch: give --grid and the arguments, or a capture"
    );
    let analyze_other = |other: Built| {
        let mut build = analyze(&args, &other, args.names.other_card(other.target))?;
        if !args.against_define.is_empty() {
            build.label += &format!(" with {}", Variant::label(&args.against_define));
        }
        anyhow::Ok(build)
    };
    let report = Report {
        build: analyze(&args, &built, args.names.card(built.target))?,
        against: other.map(analyze_other).transpose()?,
    };
    if let Some(path) = &args.timeline {
        files::write(path, report.to_perfetto().to_string().as_bytes())?;
    }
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

fn analyze(args: &Args, built: &Built, card: Card) -> Result<Build> {
    let program = built.program()?;
    let mut label = built.name.clone();
    ensure!(!program.object.kernels.is_empty(), "{label} has no kernel");
    if args.against_target.is_some() {
        label += &format!(" for {}", built.target);
    }
    let mut build = if args.launch.has_launch(built) {
        let (sender, profiles) = mpsc::channel();
        let device =
            Profile::device_for(card, built.target, move |profile| _ = sender.send(profile));
        let agent = args.launch.agent_of(device, built);
        let (kernel, _) = args.launch.run_on(agent, built, &args.limit)?;
        Build::of(
            label,
            &program,
            Some(kernel.name()),
            Some(&profiles.try_recv()?),
        )
    } else {
        Build::of(label, &program, built.kernel.as_deref(), None)
    };
    if args.html.is_some() {
        build.name_variables(&program, &built.maps);
    }
    Ok(build)
}
