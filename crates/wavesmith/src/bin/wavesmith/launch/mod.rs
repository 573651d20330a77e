//! The options that describe a kernel's launch, and the launch that they make.

mod arguments;
mod limit;
mod npy;
mod scalar;
mod spec;

pub use arguments::ResultBuffer;
pub use limit::{TimeLimit, progress, stop_on_interrupt};

use crate::files::Output;
use crate::input::{Built, Input};
use crate::status_line::StatusLine;
use anyhow::{Context, Result, bail, ensure};
use spec::Spec;
use std::io::Write;
use std::num::{NonZeroU32, NonZeroUsize};
use std::time::Duration;
use wavesmith::inspect::Program;
use wavesmith::runtime::{DispatchOptions, PrintfBuffer, QueueKind};
use wavesmith::{Agent, DeviceKind, DeviceOptions, Dispatch, Executable, Grid, Kernel, Queue};

#[derive(clap::Args)]
pub struct LaunchArgs {
    #[command(flatten)]
    pub input: Input,
    /// The kernel to run; needed only when the file has several
    #[arg(long, value_name = "NAME")]
    pub kernel: Option<String>,
    /// The number of work-items on each axis
    #[arg(long, value_name = "X[,Y,Z]", value_parser = Sizes::parse, required = true)]
    grid: Option<Sizes>,
    /// The size of a work-group [default: what the kernel requires, or up to 256 that divide the grid]
    #[arg(long, value_name = "X[,Y,Z]", value_parser = Sizes::parse)]
    group: Option<Sizes>,
    /// An argument of the kernel; one for each, in order (see --help)
    #[arg(long = "arg", value_name = "ARG", long_help = spec::HELP, allow_hyphen_values = true, value_parser = Spec::parse)]
    arguments: Vec<Spec>,
    /// LDS after the kernel's own, as HIP's `extern __shared__` and Triton's kernels need
    #[arg(long, value_name = "BYTES", default_value_t = 0)]
    dynamic_lds: u32,
    /// Refuse a grid whose work-groups the chip cannot hold all at once
    #[arg(long)]
    cooperative: bool,
    #[command(flatten)]
    pub device: DeviceArgs,
}

#[derive(clap::Args)]
pub struct DeviceArgs {
    /// `cpu`, `cuda`, `amd`, `interpreter`, or `strict`: the interpreter, which stops at a missing wait
    #[arg(long, default_value_t)]
    device: DeviceKind,
    /// How many threads run work-groups [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=4096))]
    threads: Option<u16>,
}

impl DeviceArgs {
    pub fn options(&self) -> DeviceOptions {
        let threads = self
            .threads
            .and_then(|threads| NonZeroUsize::new(threads.into()));
        DeviceOptions {
            kind: self.device,
            threads,
        }
    }
}

#[derive(Clone)]
struct Sizes(Vec<u32>);

impl Sizes {
    fn parse(text: &str) -> Result<Self> {
        let sizes: Result<Vec<_>, _> = text
            .split(',')
            .map(|size| size.trim().parse().map(NonZeroU32::get))
            .collect();
        match sizes {
            Ok(sizes) if sizes.len() <= 3 => Ok(Self(sizes)),
            _ => bail!(
                "expected one to three numbers from 1 to {}, separated by commas",
                u32::MAX
            ),
        }
    }
}

/// A launch that is ready to be submitted.
pub struct Launch {
    pub dispatch: Dispatch,
    pub groups: u64,
    pub results: Vec<ResultBuffer>,
    pub printf: Option<PrintfBuffer>,
}

impl Launch {
    /// Gives the results what they hold before a run.
    pub fn reset(&self) -> Result<()> {
        self.results.iter().try_for_each(ResultBuffer::reset)
    }

    /// What the kernel has printed since this was last asked.
    pub fn take_printed(&self) -> Result<Vec<u8>> {
        Ok(self
            .printf
            .as_ref()
            .map(PrintfBuffer::take_text)
            .transpose()?
            .unwrap_or_default())
    }

    /// Writes the results that have files, all or none, and gives the others.
    pub fn save(self) -> Result<Vec<ResultBuffer>> {
        let (printed, saved): (Vec<_>, Vec<_>) =
            self.results.into_iter().partition(ResultBuffer::is_printed);
        let files: Vec<_> = saved
            .into_iter()
            .map(ResultBuffer::write)
            .collect::<Result<_>>()?;
        files.into_iter().flatten().try_for_each(Output::commit)?;
        Ok(printed)
    }
}

impl LaunchArgs {
    /// Builds `input`, which is the one of these options or stands in for it.
    pub fn build(&self, input: &Input) -> Result<Built> {
        input.build(self.kernel.as_deref())
    }

    /// For a command that runs the kernel only if it has a grid, and on a device of its own.
    pub fn optional(argument: clap::Arg) -> clap::Arg {
        match argument.get_id().as_str() {
            "grid" => argument.required(false),
            "group" | "arguments" | "cooperative" | "dynamic_lds" => argument.requires("grid"),
            "kernel" => {
                argument.help("Only this kernel; needed with --grid when the file has several")
            }
            "device" | "threads" => argument.hide(true),
            _ => argument,
        }
    }

    pub fn has_grid(&self) -> bool {
        self.grid.is_some()
    }

    /// The kernel that `--kernel` names, if it is given.
    pub fn named_kernel<'a>(&self, program: &Program<'a>) -> Result<Option<&'a str>> {
        let find = |name: &String| {
            let all = || {
                Vec::from_iter(program.object.kernels.iter().map(|kernel| kernel.name)).join(", ")
            };
            let kernel = program
                .object
                .kernel(name)
                .with_context(|| format!("there is no kernel `{name}`, only {}", all()));
            Ok(kernel?.name)
        };
        self.kernel.as_ref().map(find).transpose()
    }

    /// Runs the kernel once, for what the agent's device learns of it. No result is saved.
    pub fn run_on(
        &self,
        agent: Agent,
        built: &Built,
        limit: &TimeLimit,
    ) -> Result<(Kernel, Duration)> {
        let queue = self.create_queue(&agent)?;
        stop_on_interrupt(queue.clone())?;
        let launch = self.prepare(agent, built)?;
        launch.reset()?;
        let mut status = StatusLine::new();
        let outcome = limit.run(&launch, &queue, || {
            status.update(|| progress(1, 1, queue.groups_taken(), launch.groups))
        });
        drop(status);
        std::io::stderr().write_all(&launch.take_printed()?)?;
        Ok((launch.dispatch.kernel().clone(), outcome?))
    }

    pub fn create_queue(&self, agent: &Agent) -> Result<Queue> {
        let kind = match self.cooperative {
            true => QueueKind::Cooperative,
            false => QueueKind::Ordinary,
        };
        Ok(agent.create_queue_of(kind, 16, None)?)
    }

    /// Loads the kernel, reads the inputs, and opens the outputs.
    pub fn prepare(&self, agent: Agent, built: &Built) -> Result<Launch> {
        let kernel = self.choose_kernel(&agent.load(&built.bytes)?, &built.name)?;
        let Sizes(size) = self.grid.as_ref().context("a launch needs --grid")?;
        let grid = match &self.group {
            Some(group) => Grid::from_axes(size, &group.0),
            None => kernel.grid(size),
        };
        if grid.has_partial_groups()
            && kernel
                .metadata()
                .is_some_and(|metadata| metadata.uniform_group_size)
        {
            tell!(
                "warning: the last work-group is partial, and `{}` is compiled for whole ones",
                kernel.name()
            );
        }
        let (arguments, results) = arguments::prepare(&agent, &kernel, &self.arguments)?;
        let options = DispatchOptions {
            printf: PrintfBuffer::for_kernel(&kernel)?,
            dynamic_lds_bytes: self.dynamic_lds,
            cooperative: self.cooperative,
            ..Default::default()
        };
        Ok(Launch {
            dispatch: kernel.bind_with(grid, &arguments, &options)?,
            groups: grid.groups(),
            results,
            printf: options.printf,
        })
    }

    fn choose_kernel(&self, executable: &Executable, file: &str) -> Result<Kernel> {
        let kernels = executable.kernels();
        ensure!(!kernels.is_empty(), "{file} has no kernel");
        match (&self.kernel, kernels) {
            (Some(name), _) => Ok(executable.kernel(name)?),
            (None, [only]) => Ok(only.clone()),
            (None, _) => {
                let names: Vec<_> = kernels.iter().map(Kernel::name).collect();
                bail!(
                    "{file} has several kernels; choose one with --kernel: {}",
                    names.join(", ")
                )
            }
        }
    }
}
