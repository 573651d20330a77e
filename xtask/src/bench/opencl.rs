//! Each kernel of an OpenCL program, on our driver and on both peers. Without a program it times
//! the corpus, whose outputs must also agree.

use super::{Options, Vectors, geometric_mean, peers::Peer};
use crate::{
    test_kernel::{BENCHMARKS, CORPUS, TestKernel},
    tools,
};
use anyhow::{Context, Result, bail, ensure};
use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

/// A few great wins would otherwise hide many losses.
const GREATEST_COUNTED_RATIO: f64 = 4.0;

/// In ns.
#[derive(Clone, Copy)]
struct Times {
    launches: u32,
    first: f64,
    all_later: f64,
}

impl Times {
    /// Of one launch. The first, which may include compiling, counts only if it is the only one.
    fn usual(self) -> f64 {
        match self.launches {
            1 => self.first,
            launches => self.all_later / f64::from(launches - 1),
        }
    }
}

/// By the kernel's name.
type Kernels = BTreeMap<String, Times>;

struct Bench<'a> {
    options: &'a Options,
    wavesmith: PathBuf,
    layer: PathBuf,
    folder: PathBuf,
    vectors: Vectors,
    targets: Vec<&'a str>,
    /// For each target, the faster peer's time over ours.
    ratios: Vec<Vec<f64>>,
}

pub fn run(options: &Options) -> Result<()> {
    let folder = tools::work_folder("bench/opencl")?;
    let source = "benchmarks/programs/kernel_times.c";
    let layer = tools::compile("cc", source, &["-shared", "-fPIC"], &folder)?;
    let targets = options.targets(&["gfx900"]);
    let mut bench = Bench {
        options,
        wavesmith: options.wavesmith()?,
        layer,
        folder,
        vectors: options.vectors()?[0],
        ratios: vec![Vec::new(); targets.len()],
        targets,
    };
    bench.print_heading();
    if options.program.is_empty() {
        for kernel in TestKernel::find(&[BENCHMARKS, CORPUS], options.only.as_deref())? {
            (bench.corpus_kernel(&kernel)).with_context(|| format!("in {}", kernel.name))?;
        }
    } else {
        // The first run fills each side's cache of compiled code.
        bench.compare(options.repeat.clamp(2, 3), |_, side| {
            side.args(&options.program);
        })?;
    }
    bench.print_summary();
    Ok(())
}

impl Bench<'_> {
    fn corpus_kernel(&mut self, kernel: &TestKernel) -> Result<()> {
        let (folder, xtask) = (self.folder.clone(), std::env::current_exe()?);
        let repeat = (2 * self.options.repeat).to_string();
        self.compare(1, |name, side| {
            side.arg(&xtask).args(["probe", "kernel"]).arg(&kernel.path);
            side.args(["large", &repeat]).arg(folder.join(name));
        })?;
        let launch = kernel.launch("large")?;
        let expected = launch.read_outputs(&folder.join(Peer::Pocl.name()))?;
        for target in &self.targets {
            (launch.compare_roughly(&folder.join(target), &expected))
                .with_context(|| format!("on {target}"))?;
        }
        Ok(())
    }

    /// `add_program` gets each side's name, and the start of its command line.
    fn compare(&mut self, runs: u32, add_program: impl Fn(&str, &mut Command)) -> Result<()> {
        let measure = |name: &str, side: &mut Command| {
            add_program(name, side);
            self.best_times(side, runs)
        };
        let peers = Peer::each(1, self.vectors, |peer, side| measure(peer.name(), side))?;
        let ours = self.targets.iter().map(|target| {
            let mut side = tools::exec(&self.wavesmith, &["--target", target, "--threads", "1"]);
            measure(target, side.env("WAVESMITH_VECTORS", self.vectors.name()))
        });
        let ours = ours.collect::<Result<Vec<_>>>()?;
        for (name, Times { launches, .. }) in &ours[0] {
            let on = |side: &Kernels| side.get(name).copied();
            let missing = || format!("only some sides launched {name}");
            let [intel, pocl] = peers.each_ref().map(|side| on(side).map(Times::usual));
            let (intel, pocl) = intel.zip(pocl).with_context(missing)?;
            print!(
                "{name:<28}{launches:>9}{:>11.1}{:>11.1}",
                intel / 1e3,
                pocl / 1e3
            );
            for (side, ratios) in ours.iter().zip(&mut self.ratios) {
                let times = on(side).with_context(missing)?;
                let ratio = *ratios.push_mut(intel.min(pocl) / times.usual());
                let [first, usual] = [times.first, times.usual()].map(|ns| ns / 1e3);
                print!(" |{first:>11.1}{usual:>11.1}{ratio:>7.2}x");
            }
            println!();
        }
        Ok(())
    }

    fn best_times(&self, side: &mut Command, runs: u32) -> Result<Kernels> {
        let (path, mut best) = (self.folder.join("times"), Kernels::new());
        side.env("OPENCL_LAYERS", &self.layer)
            .env("KERNEL_TIMES", &path);
        for _ in 0..runs {
            fs::write(&path, "")?;
            tools::output(side)?;
            for (name, times) in read_times(&path)? {
                let best = best.entry(name).or_insert(times);
                best.first = best.first.min(times.first);
                if times.usual() < best.usual() {
                    (best.launches, best.all_later) = (times.launches, times.all_later);
                }
            }
        }
        ensure!(!best.is_empty(), "`{}` ran no kernel", tools::show(side));
        Ok(best)
    }

    fn print_heading(&self) {
        let title = format!("µs, one thread, {}", self.vectors.name());
        print!("{title:<28}{:>9}{:>11}{:>11}", "launches", "Intel", "PoCL");
        for target in &self.targets {
            print!(" |{:>11}{target:>11}{:>8}", "first", "ratio");
        }
        println!();
    }

    fn print_summary(&mut self) {
        for (target, ratios) in self.targets.iter().zip(&mut self.ratios) {
            ratios.sort_by(f64::total_cmp);
            let count = ratios.len();
            let counted = ratios.iter().map(|ratio| ratio.min(GREATEST_COUNTED_RATIO));
            println!(
                "{target}, {count} kernels: geometric mean {:.2}x, or {:.2}x with each at most \
                 {GREATEST_COUNTED_RATIO}x; median {:.2}x; worst {:.2}x; behind on {}",
                geometric_mean(ratios.iter().copied()),
                geometric_mean(counted),
                ratios[(count - 1) / 2].midpoint(ratios[count / 2]),
                ratios[0],
                ratios.partition_point(|&ratio| ratio < 1.0),
            );
        }
    }
}

/// What `benchmarks/programs/kernel_times.c` has written.
fn read_times(path: &Path) -> Result<Vec<(String, Times)>> {
    let parse = |line: &str| {
        let [name, launches, first, all_later] = Vec::from_iter(line.split(' '))[..] else {
            bail!("{} has `{line}`", path.display());
        };
        let times = Times {
            launches: launches.parse()?,
            first: first.parse()?,
            all_later: all_later.parse()?,
        };
        Ok((name.to_owned(), times))
    };
    fs::read_to_string(path)?.lines().map(parse).collect()
}
