//! A kernel, bound to its grid and arguments.

use crate::{
    AgentInfo, Argument, ArgumentError, Buffer, DispatchPacket, Error, Grid, Kernel, PacketError,
    PacketKind, PrintfBuffer, Residency, arguments::Kernarg,
};
use std::sync::Arc;
use wavesmith_hsaco::ValueKind;
use wavesmith_isa::Features;

/// Scratch bytes per work-item for a stack whose depth the compiler could not bound.
const DYNAMIC_STACK_BYTES: u64 = 16 << 10;

/// Every chip hands LDS out in multiples of this.
const LDS_GRANULE: u64 = 256;

/// The less common inputs of a dispatch.
#[derive(Clone, Debug, Default)]
pub struct DispatchOptions {
    /// What OpenCL adds to every global id.
    pub global_offset: [u64; 3],
    /// LDS that directly follows the kernel's own, as HIP's `extern __shared__` does.
    pub dynamic_lds_bytes: u32,
    /// Rounds a group's LDS up as the chip does, so that an access just past its end is no fault.
    pub round_lds_up: bool,
    pub printf: Option<PrintfBuffer>,
    /// Refuses a grid whose groups the chip cannot hold all at once.
    pub cooperative: bool,
}

/// A launch's arguments as the kernel reads them, with the sizes that go into its packet.
#[derive(Clone, Copy, Debug)]
pub struct LaidOut<'a> {
    pub bytes: &'a [u8],
    /// All the LDS of a work-group.
    pub group_bytes: u64,
    /// All the scratch memory of a work-item.
    pub private_bytes: u64,
    /// The dispatch keeps them alive.
    pub buffers: &'a [Buffer],
}

/// A launch that is ready to be submitted, any number of times. It keeps its kernel and its
/// buffers alive. Clones share it.
#[derive(Clone, Debug)]
pub struct Dispatch(Arc<Bound>);

#[derive(Debug)]
struct Bound {
    kernel: Kernel,
    packet: DispatchPacket,
    kernarg: Buffer,
    _buffers: Vec<Buffer>,
}

impl Kernel {
    /// Checks a grid and arguments against the kernel's metadata, and lays them out.
    pub fn bind(&self, grid: Grid, arguments: &[Argument]) -> Result<Dispatch, Error> {
        self.bind_with(grid, arguments, &DispatchOptions::default())
    }

    pub fn bind_with(
        &self,
        grid: Grid,
        arguments: &[Argument],
        options: &DispatchOptions,
    ) -> Result<Dispatch, Error> {
        let stack = if self.descriptor().uses_dynamic_stack() {
            DYNAMIC_STACK_BYTES
        } else {
            0
        };
        let private_bytes = u64::from(self.descriptor().private_segment_size()) + stack;
        let buffers = arguments.iter().filter_map(|argument| match argument {
            Argument::Buffer(buffer) => Some(buffer),
            _ => None,
        });
        let fill = || self.fill_kernarg(&grid, arguments, options);
        self.bind_filled(grid, fill, private_bytes, buffers, options)
    }

    /// Like [`bind_with`](Self::bind_with), for arguments that are laid out already. Of the hidden
    /// ones, it fills in only those that belong to this agent.
    pub fn bind_laid_out(
        &self,
        grid: Grid,
        laid_out: &LaidOut,
        options: &DispatchOptions,
    ) -> Result<Dispatch, Error> {
        let fill = || {
            let mut kernarg = Kernarg::of(laid_out.bytes, laid_out.group_bytes)?;
            let parameters = self.metadata().into_iter().flat_map(|it| &it.arguments);
            kernarg.put_agents_own(parameters, options, self.0.agent.info())?;
            Ok(kernarg)
        };
        let buffers = laid_out.buffers.iter();
        self.bind_filled(grid, fill, laid_out.private_bytes, buffers, options)
    }

    fn bind_filled<'a>(
        &self,
        grid: Grid,
        fill: impl FnOnce() -> Result<Kernarg, ArgumentError>,
        private_bytes: u64,
        buffers: impl Iterator<Item = &'a Buffer>,
        options: &'a DispatchOptions,
    ) -> Result<Dispatch, Error> {
        let agent = self.0.agent.info();
        grid.validate(agent).map_err(PacketError::from)?;
        let filled = self.check_groups(&grid).and_then(|()| fill());
        let filled = filled.map_err(|error| Error::Arguments {
            kernel: self.name().to_owned(),
            error,
        })?;
        let group_bytes = filled
            .group_bytes
            .next_multiple_of(if options.round_lds_up { LDS_GRANULE } else { 1 });
        check_segments(group_bytes, private_bytes, agent)?;
        if options.cooperative {
            Residency::new(agent, self.descriptor(), &grid, group_bytes as u32).admit(&grid)?;
        }

        let spare = self.0.spare_kernargs.lock().pop();
        let kernarg = match spare.filter(|spare| spare.len() == filled.bytes.len()) {
            Some(spare) => spare,
            None => self.0.agent.allocate_shared(filled.bytes.len())?,
        };
        kernarg.write(0, &filled.bytes)?;
        Ok(Dispatch(Arc::new(Bound {
            kernel: self.clone(),
            packet: DispatchPacket {
                header: PacketKind::KernelDispatch.header(),
                setup: grid.dimensions.into(),
                workgroup_size: grid.group.map(|size| size as u16),
                grid_size: grid.size,
                private_segment_size: private_bytes as u32,
                group_segment_size: group_bytes as u32,
                kernel_object: self.object(),
                kernarg_address: kernarg.address(),
                ..Default::default()
            },
            kernarg,
            _buffers: buffers
                .chain(options.printf.as_ref().map(|printf| &printf.buffer))
                .cloned()
                .collect(),
        })))
    }

    fn check_groups(&self, grid: &Grid) -> Result<(), ArgumentError> {
        let Some(metadata) = self.metadata() else {
            return Ok(());
        };
        let group = grid.group;
        let (items, limit) = (grid.group_items(), self.max_group_items());
        match metadata.required_group_size {
            Some(required) if required != group => Err(ArgumentError::RequiredGroup {
                required,
                given: group,
            }),
            _ if items > limit.into() => Err(ArgumentError::GroupTooLarge { items, limit }),
            _ => Ok(()),
        }
    }

    fn fill_kernarg(
        &self,
        grid: &Grid,
        arguments: &[Argument],
        options: &DispatchOptions,
    ) -> Result<Kernarg, ArgumentError> {
        let descriptor = self.descriptor();
        let size = descriptor
            .kernarg_size()
            .max(self.metadata().map_or(0, |metadata| metadata.kernarg_size));
        let group_bytes =
            u64::from(descriptor.group_segment_size()) + u64::from(options.dynamic_lds_bytes);
        let mut kernarg = Kernarg::new(size as usize, group_bytes)?;
        match self.metadata() {
            metadata if self.0.agent.info().target.has(Features::VLIW) => {
                kernarg.put_as_mesa(metadata, arguments, grid, options, self.object())?;
            }
            // Hand-written metadata may give the arguments' size and leave their list out.
            Some(metadata) if !metadata.arguments.is_empty() || size == 0 => {
                kernarg.put_explicit(metadata, arguments)?;
                kernarg.put_hidden(metadata, grid, options, self.0.agent.info())?;
            }
            _ => kernarg.put_in_order(arguments)?,
        }
        Ok(kernarg)
    }
}

pub(crate) fn check_segments(
    group_bytes: u64,
    private_bytes: u64,
    agent: &AgentInfo,
) -> Result<(), PacketError> {
    if group_bytes > agent.max_group_bytes.into() {
        return Err(PacketError::GroupSegment {
            bytes: group_bytes,
            limit: agent.max_group_bytes,
        });
    }
    if private_bytes > agent.max_private_bytes.into() {
        return Err(PacketError::PrivateSegment {
            bytes: private_bytes,
            limit: agent.max_private_bytes,
        });
    }
    Ok(())
}

impl Dispatch {
    /// Its AQL packet, without a completion signal.
    pub fn packet(&self) -> DispatchPacket {
        self.0.packet
    }

    pub fn kernel(&self) -> &Kernel {
        &self.0.kernel
    }

    pub(crate) fn set_queue(&self, address: u64) -> Result<(), Error> {
        let mut parameters = self
            .0
            .kernel
            .metadata()
            .into_iter()
            .flat_map(|metadata| &metadata.arguments);
        match parameters.find(|parameter| parameter.kind == ValueKind::HiddenQueuePtr) {
            Some(parameter) => self.0.kernarg.write(parameter.offset as usize, &[address]),
            None => Ok(()),
        }
    }
}

impl Drop for Bound {
    fn drop(&mut self) {
        const MOST_SPARES: usize = 64;
        let mut spares = self.kernel.0.spare_kernargs.lock();
        if spares.len() < MOST_SPARES {
            spares.push(self.kernarg.clone());
        }
    }
}
