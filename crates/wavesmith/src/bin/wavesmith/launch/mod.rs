//! The options that describe a kernel's launch, and the launch that they make.

mod arguments;
mod compare;
mod image;
mod limit;
mod npy;
mod png;
mod spec;

pub use arguments::ResultBuffer;
pub use compare::{CompareArgs, Differences, Reference};
pub use limit::{TimeLimit, progress, stop_on_interrupt};

use crate::files::Output;
use crate::input::{Built, Input};
use crate::replacement::{Replace, SourceCheck};
use crate::status_line::StatusLine;
use anyhow::{Context, Result, bail, ensure};
use spec::Spec;
use std::io::Write;
use std::num::{NonZeroU32, NonZeroUsize};
use std::time::Duration;
use wavesmith::capture::{Capture, Replay};
use wavesmith::hsaco::{CodeObject, names};
use wavesmith::runtime::host::HostDevice;
use wavesmith::runtime::{DispatchOptions, PrintfBuffer, QueueKind};
use wavesmith::{Agent, DeviceKind, DeviceOptions, Dispatch, Grid, Kernel, Queue};

#[derive(clap::Args)]
pub struct LaunchArgs {
    #[command(flatten)]
    pub input: Input,
    /// The kernel to run, by its name or a unique part of it; needed only when the file has several
    #[arg(long, value_name = "NAME")]
    pub kernel: Option<String>,
    /// Run the kernel of this source or code object in its place
    #[arg(long, value_name = "[KERNEL=]FILE", value_parser = Replace::parse_with_optional_kernel)]
    pub replace: Option<Replace>,
    /// The number of work-items on each axis; a capture has its own launch
    #[arg(long, value_name = "X[,Y,Z]", value_parser = Sizes::parse)]
    grid: Option<Sizes>,
    /// The size of a work-group [default: what the kernel requires, or up to 256 that divide the grid]
    #[arg(long, value_name = "X[,Y,Z]", value_parser = Sizes::parse, requires = "grid")]
    group: Option<Sizes>,
    /// An argument of the kernel; one for each, in order (see --help)
    #[arg(long = "arg", value_name = "ARG", long_help = spec::HELP, allow_hyphen_values = true, value_parser = Spec::parse, requires = "grid")]
    arguments: Vec<Spec>,
    /// LDS after the kernel's own, as HIP's `extern __shared__` and Triton's kernels need
    #[arg(long, value_name = "BYTES", default_value_t = 0, requires = "grid")]
    dynamic_lds: u32,
    /// Refuse a grid whose work-groups the chip cannot hold all at once
    #[arg(long, requires = "grid")]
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
    /// If the launch is a capture's.
    pub replay: Option<Replay>,
}

impl Launch {
    /// Gives the results what they hold before a run.
    pub fn reset(&self) -> Result<()> {
        self.replay.iter().try_for_each(Replay::reset)?;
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
    pub fn build_original(&self, input: &Input) -> Result<Built> {
        let replaced = self.replace.as_ref().map(|replace| replace.kernel.as_str());
        let built = crate::input::build(
            input,
            self.kernel
                .as_deref()
                .or(replaced.filter(|it| !it.is_empty())),
        )?;
        if let Some(capture) = &built.capture {
            let (name, captured) = (&built.name, &capture.manifest().kernel);
            ensure!(
                self.grid.is_none(),
                "{name} is a capture, which has its own grid and arguments"
            );
            ensure!(
                built.kernel.as_ref() == Some(captured),
                "{name} is a launch of `{}`",
                names::demangled(captured)
            );
        }
        Ok(built)
    }

    /// The same, with `--replace` applied.
    pub fn build(&self, input: &Input) -> Result<Built> {
        self.build_checked(input, SourceCheck::OFF)
    }

    pub fn build_checked(&self, input: &Input, check: SourceCheck) -> Result<Built> {
        let original = self.build_original(input)?;
        let Some(replace) = &self.replace else {
            return Ok(original);
        };
        let symbol = kernel_to_run(&original)?;
        ensure!(
            names::fit(&replace.kernel, &symbol).is_some(),
            "--replace names `{}`, and the launch is of `{}`",
            replace.kernel,
            names::demangled(&symbol)
        );
        let new = replace.build(input, Some(original.target))?;
        replace.apply(original, &symbol, new, check)
    }

    /// For a command that runs the kernel only if it has a launch, and on a device of its own.
    pub fn optional(argument: clap::Arg) -> clap::Arg {
        match argument.get_id().as_str() {
            "kernel" => {
                argument.help("Only this kernel; needed with --grid when the file has several")
            }
            "device" | "threads" => argument.hide(true),
            _ => argument,
        }
    }

    pub fn has_launch(&self, built: &Built) -> bool {
        self.grid.is_some() || built.capture.is_some()
    }

    /// Opens the device of these options.
    pub fn open(&self, built: &Built) -> Result<Agent> {
        Ok(match is_forgiven(built) {
            true => self.device.options().open_forgiving(built.target)?,
            false => self.device.options().open(built.target)?,
        })
    }

    /// The agent of a tool's device, which forgives what the captured launch was forgiven.
    pub fn agent_of(&self, device: HostDevice, built: &Built) -> Agent {
        match is_forgiven(built) && self.device.device != DeviceKind::Strict {
            true => Agent::new(device.forgiving()),
            false => Agent::new(device),
        }
    }

    /// Runs the kernel once, for what the agent's device learns of it. No result is saved.
    pub fn run_on(
        &self,
        agent: Agent,
        built: &Built,
        limit: &TimeLimit,
    ) -> Result<(Kernel, Duration)> {
        let queue = self.create_queue(&agent, built)?;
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

    pub fn create_queue(&self, agent: &Agent, built: &Built) -> Result<Queue> {
        let captured = built.capture.as_ref().map(|it| it.manifest().cooperative);
        let kind = match captured.unwrap_or(self.cooperative) {
            true => QueueKind::Cooperative,
            false => QueueKind::Ordinary,
        };
        Ok(agent.create_queue_of(kind, 16, None)?)
    }

    /// Loads the kernel, reads the inputs, and opens the outputs.
    pub fn prepare(&self, agent: Agent, built: &Built) -> Result<Launch> {
        if let Some(capture) = &built.capture {
            return replay(capture, &agent, built).with_context(|| built.name.clone());
        }
        let Some(Sizes(size)) = &self.grid else {
            let message = "a launch needs --grid <X[,Y,Z]>, unless the file is a capture\n";
            return Err(
                clap::Error::raw(clap::error::ErrorKind::MissingRequiredArgument, message).into(),
            );
        };
        let kernel = agent.load(&built.bytes)?.kernel(&kernel_to_run(built)?)?;
        let grid = match &self.group {
            Some(group) => Grid::from_axes(size, &group.0),
            None => kernel.grid(size),
        };
        // Work-items that share LDS count on each other, so part of one such group is hardly ever meant.
        let needs_whole_group = kernel.metadata().is_some_and(|metadata| {
            metadata.required_group_size.is_some() && metadata.group_segment_size > 0
        });
        if needs_whole_group
            && grid
                .size
                .iter()
                .zip(grid.group)
                .any(|(&size, group)| size < group)
        {
            let (name, group) = (kernel.name(), grid.group);
            tell!(
                "warning: --grid counts work-items, not groups, and this is less than one group of `{name}`, which is {group:?}"
            );
        } else if grid.has_partial_groups()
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
            replay: None,
        })
    }
}

fn is_forgiven(built: &Built) -> bool {
    (built.capture.as_ref()).is_some_and(|capture| capture.manifest().forgiving)
}

fn replay(capture: &Capture, agent: &Agent, built: &Built) -> Result<Launch> {
    let replay = Replay::new(capture, agent, &built.bytes)?;
    Ok(Launch {
        groups: Grid::of_packet(&replay.dispatch.packet()).groups(),
        dispatch: replay.dispatch.clone(),
        results: Vec::new(),
        printf: replay.printf.clone(),
        replay: Some(replay),
    })
}

/// The symbol of the kernel that was chosen, or else of the only one.
fn kernel_to_run(built: &Built) -> Result<String> {
    if let Some(symbol) = &built.kernel {
        return Ok(symbol.clone());
    }
    let kernels = CodeObject::parse(&built.bytes)?.kernels;
    match Vec::from_iter(kernels.iter().map(|kernel| kernel.name))[..] {
        [] => bail!("{} has no kernel", built.name),
        [only] => Ok(only.to_owned()),
        ref all => bail!(
            "{} has several kernels; choose one with --kernel:{}",
            built.name,
            names::list(all)
        ),
    }
}
