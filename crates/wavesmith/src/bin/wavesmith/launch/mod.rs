//! The options that describe a kernel's launch, and the launch that they make.

mod arguments;
mod npy;
mod scalar;
mod spec;

pub use arguments::ResultBuffer;

use crate::input::Input;
use anyhow::{Result, bail, ensure};
use spec::Spec;
use std::num::{NonZeroU32, NonZeroUsize};
use wavesmith::runtime::{DispatchOptions, PrintfBuffer, QueueKind};
use wavesmith::{Agent, DeviceKind, DeviceOptions, Dispatch, Executable, Grid, Kernel, Queue};

#[derive(clap::Args)]
pub struct LaunchArgs {
    #[command(flatten)]
    input: Input,
    /// The kernel to run; needed only when the file has several
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
    /// The number of work-items on each axis
    #[arg(long, value_name = "X[,Y,Z]", value_parser = Sizes::parse)]
    grid: Sizes,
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
    device: DeviceArgs,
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
    pub agent: Agent,
    pub dispatch: Dispatch,
    pub groups: u64,
    pub results: Vec<ResultBuffer>,
    pub printf: Option<PrintfBuffer>,
}

impl LaunchArgs {
    pub fn load(&self) -> Result<(Agent, Kernel)> {
        let (code_object, target) = self.input.code_object(self.kernel.as_deref())?;
        let agent = self.device.options().open(target)?;
        let kernel = self.choose_kernel(&agent.load(&code_object)?)?;
        Ok((agent, kernel))
    }

    pub fn create_queue(&self, agent: &Agent) -> Result<Queue> {
        let kind = match self.cooperative {
            true => QueueKind::Cooperative,
            false => QueueKind::Ordinary,
        };
        Ok(agent.create_queue_of(kind, 16, None)?)
    }

    /// Reads the inputs, and opens the outputs.
    pub fn prepare(&self, agent: Agent, kernel: Kernel) -> Result<Launch> {
        let grid = match &self.group {
            Some(group) => Grid::from_axes(&self.grid.0, &group.0),
            None => kernel.grid(&self.grid.0),
        };
        if grid.has_partial_groups()
            && kernel
                .metadata()
                .is_some_and(|metadata| metadata.uniform_group_size)
        {
            eprintln!(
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
            agent,
            results,
            printf: options.printf,
        })
    }

    fn choose_kernel(&self, executable: &Executable) -> Result<Kernel> {
        let (file, kernels) = (self.input.file.display(), executable.kernels());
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
