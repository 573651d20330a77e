//! `--sweep`: builds each variant of a kernel, checks that their outputs agree, and ranks them.

use super::Args;
use crate::input::Built;
use crate::launch::{Differences, Reference, stop_on_interrupt};
use anyhow::{Context, Result, ensure};
use std::io::{self, Write};
use wavesmith::inspect::analyze::{Outputs, Ranking, Variant};

const MOST_VARIANTS: usize = 4096;

#[derive(Clone)]
pub struct Sweep {
    name: String,
    values: Vec<String>,
}

impl Sweep {
    pub fn parse(text: &str) -> Result<Self> {
        let (name, values) = text.split_once('=').unwrap_or_default();
        let values = Vec::from_iter(values.split(',').map(|value| value.trim().to_owned()));
        ensure!(
            !name.is_empty() && !values.contains(&String::new()),
            "expected a name and its values, as in TILE=8,16,32"
        );
        let name = name.into();
        Ok(Self { name, values })
    }
}

/// Every choice of one value for each name. The last name's values change fastest.
fn combinations(sweeps: &[Sweep]) -> Result<Vec<Vec<(String, String)>>> {
    let mut all = vec![Vec::new()];
    for (index, Sweep { name, values }) in sweeps.iter().enumerate() {
        ensure!(
            sweeps[..index].iter().all(|it| it.name != *name),
            "--sweep has {name} twice"
        );
        ensure!(
            all.len() * values.len() <= MOST_VARIANTS,
            "a sweep can have at most {MOST_VARIANTS} variants"
        );
        let extended = |start: &Vec<_>| {
            Vec::from_iter(
                values
                    .iter()
                    .map(|value| [&start[..], &[(name.clone(), value.clone())]].concat()),
            )
        };
        all = all.iter().flat_map(extended).collect();
    }
    Ok(all)
}

pub(super) fn run(args: &Args) -> Result<()> {
    let (mut ranking, mut references) = (Ranking::default(), None);
    for defines in combinations(&args.sweep)? {
        let label = Variant::label(&defines);
        let built = match args.launch.build(&args.launch.input.defining(&defines)) {
            Ok(built) => built,
            // Some choices need more registers or LDS than there are.
            Err(error) => {
                if !error.is::<crate::Reported>() {
                    tell!("{error:#}");
                }
                tell!("{label} does not build");
                ranking.unbuilt.push(defines);
                continue;
            }
        };
        crate::input::require_gcn(built.target)?;
        let outputs =
            compare(args, &built, &mut references, &label).with_context(|| label.clone())?;
        let build = super::analyze(args, &built, args.names.card(built.target)).context(label)?;
        let kernel = build
            .kernels
            .into_iter()
            .next()
            .context("it has no kernel")?;
        ranking.add(Variant {
            defines,
            kernel,
            files: build.files,
            outputs,
        });
    }
    ensure!(!ranking.variants().is_empty(), "no variant builds");
    let mut out = io::BufWriter::new(io::stdout().lock());
    match args.json {
        true => writeln!(out, "{}", ranking.to_json())?,
        false => ranking.write_text(&mut out)?,
    }
    out.flush()?;
    ensure!(
        ranking
            .variants()
            .iter()
            .all(|it| it.outputs != Outputs::Differ),
        "the variants' outputs differ; --rtol and --atol allow for rounding"
    );
    Ok(())
}

/// Runs a whole launch. Its outputs should be those of `--expect`, of a capture, or of the first variant.
fn compare(
    args: &Args,
    built: &Built,
    references: &mut Option<Vec<Reference>>,
    label: &str,
) -> Result<Outputs> {
    let agent = args.launch.open(built)?;
    let queue = args.launch.create_queue(&agent, built)?;
    stop_on_interrupt(queue.clone())?;
    let launch = args.launch.prepare(agent, built)?;
    launch.reset()?;
    args.limit.run(&launch, &queue, || {})?;
    let references = match references {
        Some(references) => references,
        None => references.insert(args.compare.references_or_outputs(&launch)?),
    };
    let differences: Vec<Differences> = match &launch.replay {
        Some(replay) if references.is_empty() => args.compare.against_capture(replay)?.0,
        None if references.is_empty() => return Ok(Outputs::None),
        _ => args.compare.against_references(&launch, references)?,
    };
    differences
        .iter()
        .for_each(|buffer| tell!("{label}: {buffer}"));
    Ok(match differences.is_empty() {
        true => Outputs::Agree,
        false => Outputs::Differ,
    })
}
