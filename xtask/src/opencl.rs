//! An OpenCL client, for PoCL as the oracle and for the benchmarks.

use crate::test_kernel::{Argument, Launch, TestKernel};
use anyhow::{Context as _, Result, anyhow, bail};
use opencl3::{
    command_queue::CommandQueue,
    context::Context,
    device::{CL_DEVICE_TYPE_ALL, Device},
    kernel::{Kernel, set_kernel_arg},
    memory::{Buffer, CL_MEM_READ_WRITE, ClMem},
    platform::{Platform, get_platforms},
    program::Program,
    types::CL_BLOCKING,
};
use std::{
    ptr,
    time::{Duration, Instant},
};

pub const POCL: &str = "Portable Computing Language";

pub struct Client {
    context: Context,
    pub queue: CommandQueue,
}

impl Client {
    /// Opens the first device of the platform with this name.
    pub fn open(platform: &str) -> Result<Self> {
        let missing =
            || format!("no OpenCL platform `{platform}`; .ci/run lists the packages to install");
        let platforms = get_platforms().with_context(missing)?;
        let found = platforms
            .iter()
            .find(|found| found.name().is_ok_and(|name| name == platform));
        Self::on(found.with_context(missing)?)
    }

    /// For a process that has been given one driver.
    pub fn open_any() -> Result<Self> {
        let platforms = get_platforms()?;
        Self::on(platforms.first().context("there is no OpenCL platform")?)
    }

    fn on(platform: &Platform) -> Result<Self> {
        let devices = platform.get_devices(CL_DEVICE_TYPE_ALL)?;
        let device = devices.first().context("the platform has no device")?;
        let context = Context::from_device(&Device::new(*device))?;
        Ok(Self {
            queue: CommandQueue::create_default(&context, 0)?,
            context,
        })
    }

    pub fn kernel(&self, source: &str, options: &str, name: &str) -> Result<Kernel> {
        let program = Program::create_and_build_from_source(&self.context, source, options);
        Ok(Kernel::create(
            &program.map_err(|log| anyhow!("OpenCL cannot build {name}: {log}"))?,
            name,
        )?)
    }

    pub fn buffer(&self, bytes: &[u8]) -> Result<Buffer<u8>> {
        // SAFETY: no host pointer is given.
        let mut buffer = unsafe {
            Buffer::create(
                &self.context,
                CL_MEM_READ_WRITE,
                bytes.len(),
                ptr::null_mut(),
            )
        }?;
        self.write(&mut buffer, bytes)?;
        Ok(buffer)
    }

    pub fn write(&self, buffer: &mut Buffer<u8>, bytes: &[u8]) -> Result<()> {
        // SAFETY: the call blocks, so `bytes` outlives it.
        unsafe {
            self.queue
                .enqueue_write_buffer(buffer, CL_BLOCKING, 0, bytes, &[])
        }?;
        Ok(())
    }

    pub fn read(&self, buffer: &Buffer<u8>, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: the call blocks, so `bytes` outlives it.
        unsafe {
            self.queue
                .enqueue_read_buffer(buffer, CL_BLOCKING, 0, bytes, &[])
        }?;
        Ok(())
    }

    /// Launches a kernel whose arguments are set, and waits for it. An empty `group` leaves that
    /// size to the driver.
    pub fn launch(&self, kernel: &Kernel, grid: &[usize], group: &[usize]) -> Result<()> {
        let group = match group {
            [] => ptr::null(),
            _ if group.len() == grid.len() => group.as_ptr(),
            _ => bail!("the grid and the group differ in their axes"),
        };
        // SAFETY: both lists have the given length, and the kernels are the repository's own.
        unsafe {
            self.queue.enqueue_nd_range_kernel(
                kernel.get(),
                grid.len() as u32,
                ptr::null(),
                grid.as_ptr(),
                group,
                &[],
            )
        }?;
        Ok(self.queue.finish()?)
    }

    /// Runs a kernel `repeat` times. Returns its outputs, in argument order, and the best time.
    pub fn run(
        &self,
        test: &TestKernel,
        launch: &Launch,
        repeat: u32,
    ) -> Result<(Vec<Vec<u8>>, Duration)> {
        let kernel = self.kernel(&test.source, &test.flags().join(" "), &test.name)?;
        let mut buffers = Vec::new();
        for (argument, index) in launch.arguments.iter().zip(0..) {
            let handle;
            let (size, value) = match argument {
                Argument::Value { bytes, .. } => (bytes.len(), bytes.as_ptr().cast()),
                Argument::Local(bytes) => (*bytes, ptr::null()),
                Argument::Buffer {
                    initial, is_output, ..
                } => {
                    let buffer = self.buffer(initial)?;
                    handle = buffer.get();
                    buffers.push((buffer, initial.len(), *is_output));
                    (size_of_val(&handle), ptr::from_ref(&handle).cast())
                }
            };
            // SAFETY: `value` is null or points at `size` bytes.
            unsafe { set_kernel_arg(kernel.get(), index, size, value) }.map_err(|code| {
                anyhow!(
                    "OpenCL refuses argument {} of {} ({code})",
                    index + 1,
                    test.name
                )
            })?;
        }
        let mut best = Duration::MAX;
        for _ in 0..repeat {
            let start = Instant::now();
            self.launch(&kernel, &launch.grid, &launch.group)?;
            best = best.min(start.elapsed());
        }
        let mut outputs = Vec::new();
        for (buffer, len, _) in buffers.iter().filter(|(_, _, is_output)| *is_output) {
            self.read(buffer, outputs.push_mut(vec![0; *len]))?;
        }
        Ok((outputs, best))
    }
}
