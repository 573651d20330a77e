use crate::{
    Command, Error, Info, Memory, Program, Result, Sampler,
    device::MAX_GROUP_ITEMS,
    handle::{self, Handle, Object, object},
    pipeline::Launch,
    require,
};
use opencl_sys::*;
use parking_lot::Mutex;
use smallvec::SmallVec;
use std::sync::{Arc, Weak, atomic::Ordering};
use wavesmith_hsaco::{self as hsaco, KernelMetadata, ValueKind};
use wavesmith_runtime::{self as runtime, Argument, DispatchOptions, Grid, PrintfBuffer, Profile};

pub struct Kernel {
    handle: Handle,
    program: Arc<Program>,
    kernel: runtime::Kernel,
    allows_partial_groups: bool,
    arguments: Mutex<Vec<Option<Setting>>>,
}
object!(Kernel, CL_INVALID_KERNEL);

enum Setting {
    /// Setting an argument does not retain it.
    Memory(Weak<Memory>),
    Plain(Argument),
}

/// The sizes of `clEnqueueNDRangeKernel`, one for each dimension.
pub struct Range<'a> {
    pub offset: Option<&'a [usize]>,
    pub global: &'a [usize],
    pub local: Option<&'a [usize]>,
}

fn handle_in<'a>(read: Option<impl FnOnce() -> &'a [u8]>) -> Result<usize> {
    let read = read.ok_or(Error(CL_INVALID_ARG_VALUE))?;
    Ok(bytemuck::pod_read_unaligned(read()))
}

impl Kernel {
    pub fn new(program: Arc<Program>, name: &str) -> Result<Arc<Self>> {
        let kernel = program
            .executable()?
            .kernel(name)
            .map_err(|_| Error(CL_INVALID_KERNEL_NAME))?;
        Self::of(program, kernel)
    }

    pub fn all_of(program: &Arc<Program>) -> Result<Vec<Arc<Self>>> {
        program
            .executable()?
            .kernels()
            .iter()
            .map(|kernel| Self::of(program.clone(), kernel.clone()))
            .collect()
    }

    fn of(program: Arc<Program>, kernel: runtime::Kernel) -> Result<Arc<Self>> {
        let Some(metadata) = kernel.metadata() else {
            program.context.report(format_args!(
                "kernel `{}` has no metadata, so its arguments are unknown",
                kernel.name()
            ));
            return Err(Error(CL_INVALID_KERNEL_DEFINITION));
        };
        let arguments = Mutex::new(metadata.explicit_arguments().map(|_| None).collect());
        let allows_partial_groups = !metadata.uniform_group_size
            && metadata
                .language_version
                .is_none_or(|[major, _]| major >= 2)
            && !program.was_built_with("-cl-uniform-work-group-size");
        program.kernel_objects.fetch_add(1, Ordering::Relaxed);
        Ok(handle::create(|handle| Self {
            handle,
            program,
            kernel,
            allows_partial_groups,
            arguments,
        }))
    }

    fn metadata(&self) -> &KernelMetadata {
        self.kernel.metadata().expect("it was checked on creation")
    }

    fn parameter(&self, index: usize) -> Result<&hsaco::Argument> {
        self.metadata()
            .explicit_arguments()
            .nth(index)
            .ok_or(Error(CL_INVALID_ARG_INDEX))
    }

    /// `read` gives the `size` bytes of the value, or `None` for a null pointer. It is called
    /// only if `size` is right.
    pub fn set_argument<'a>(
        &self,
        index: usize,
        size: usize,
        read: Option<impl FnOnce() -> &'a [u8]>,
    ) -> Result {
        let parameter = self.parameter(index)?;
        let setting = match parameter.kind {
            ValueKind::DynamicSharedPointer => {
                require(read.is_none(), CL_INVALID_ARG_VALUE)?;
                require(size != 0, CL_INVALID_ARG_SIZE)?;
                Setting::Plain(Argument::Local(size.try_into().unwrap_or(u32::MAX)))
            }
            ValueKind::GlobalBuffer => {
                require(size == size_of::<cl_mem>(), CL_INVALID_ARG_SIZE)?;
                match read.map_or(0, |read| bytemuck::pod_read_unaligned(read())) {
                    0 => Setting::Plain(Argument::Address(0)),
                    address => Setting::Memory(Arc::downgrade(
                        &handle::find::<Memory>(address)?.as_buffer()?,
                    )),
                }
            }
            ValueKind::ByValue => {
                let read = read.ok_or(Error(CL_INVALID_ARG_VALUE))?;
                require(size == parameter.size as usize, CL_INVALID_ARG_SIZE)?;
                Setting::Plain(Argument::Value(read().into()))
            }
            _ if size != size_of::<usize>() => return Err(Error(CL_INVALID_ARG_SIZE)),
            ValueKind::Sampler => {
                let sampler = handle::find::<Sampler>(handle_in(read)?)?;
                Setting::Plain(Argument::Buffer(sampler.descriptor.clone()))
            }
            ValueKind::Image => {
                let image = handle::find::<Memory>(handle_in(read)?)?;
                image.as_image()?;
                require(
                    image.allows(parameter.access.as_deref()),
                    CL_INVALID_ARG_VALUE,
                )?;
                Setting::Memory(Arc::downgrade(&image))
            }
            _ => return Err(Error(CL_INVALID_MEM_OBJECT)),
        };
        self.arguments.lock()[index] = Some(setting);
        Ok(())
    }

    /// `clSetKernelArgSVMPointer`.
    pub fn set_pointer(&self, index: usize, address: usize) -> Result {
        require(
            self.parameter(index)?.kind == ValueKind::GlobalBuffer,
            CL_INVALID_ARG_VALUE,
        )?;
        self.arguments.lock()[index] = Some(Setting::Plain(Argument::Address(address as u64)));
        Ok(())
    }

    /// `clSetKernelExecInfo`.
    pub fn check_execution_info(&self, name: cl_kernel_exec_info, value: &[u8]) -> Result {
        match name {
            CL_KERNEL_EXEC_INFO_SVM_PTRS => require(
                value.len().is_multiple_of(size_of::<usize>()),
                CL_INVALID_VALUE,
            ),
            CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM if value.len() == size_of::<cl_bool>() => {
                let has_system_memory =
                    self.program.context.agent().info().profile == Profile::Full;
                require(
                    has_system_memory || value == CL_FALSE.to_ne_bytes(),
                    CL_INVALID_OPERATION,
                )
            }
            _ => Err(Error(CL_INVALID_VALUE)),
        }
    }

    fn grid(&self, range: &Range) -> Result<Grid> {
        let narrow = |sizes: &[usize], code| {
            let sizes = sizes
                .iter()
                .map(|&size| u32::try_from(size).ok().filter(|&size| size != 0));
            sizes
                .collect::<Option<SmallVec<[u32; 3]>>>()
                .ok_or(Error(code))
        };
        let global = narrow(range.global, CL_INVALID_GLOBAL_WORK_SIZE)?;
        let required = self.metadata().required_group_size;
        let grid = match range.local {
            Some(local) => Grid::from_axes(&global, &narrow(local, CL_INVALID_WORK_GROUP_SIZE)?),
            None if required.is_some() => return Err(Error(CL_INVALID_WORK_GROUP_SIZE)),
            None => self.kernel.grid(&global),
        };
        let limit = self.kernel.max_group_items();
        require(
            grid.group
                .iter()
                .all(|&size| size <= limit.max(MAX_GROUP_ITEMS as u32)),
            CL_INVALID_WORK_ITEM_SIZE,
        )?;
        let fits = grid.group_items() <= limit.into()
            && required.is_none_or(|required| required == grid.group)
            && (self.allows_partial_groups || !grid.has_partial_groups());
        require(fits, CL_INVALID_WORK_GROUP_SIZE).map(|()| grid)
    }

    pub fn enqueue(&self, command: &mut Command, kind: cl_command_type, range: &Range) -> Result {
        let context = &self.program.context;
        command.context().require_same(context)?;
        let mut buffers = Vec::new();
        let mut argument = |setting: &Option<Setting>| match setting
            .as_ref()
            .ok_or(Error(CL_INVALID_KERNEL_ARGS))?
        {
            Setting::Plain(argument) => Ok(argument.clone()),
            Setting::Memory(memory) => {
                let memory = memory.upgrade().ok_or(Error(CL_INVALID_MEM_OBJECT))?;
                let memory = buffers.push_mut(memory);
                let descriptor = memory
                    .image
                    .as_ref()
                    .map(|image| image.descriptor.address());
                Ok(Argument::Address(
                    descriptor.unwrap_or(memory.start() as u64),
                ))
            }
        };
        let arguments: SmallVec<[_; 8]> = self
            .arguments
            .lock()
            .iter()
            .map(&mut argument)
            .collect::<Result<_>>()?;
        let grid = self.grid(range)?;
        let mut options = DispatchOptions {
            round_lds_up: true,
            ..Default::default()
        };
        for (axis, (&offset, &size)) in range
            .offset
            .unwrap_or_default()
            .iter()
            .zip(range.global)
            .enumerate()
        {
            require(offset.checked_add(size).is_some(), CL_INVALID_GLOBAL_OFFSET)?;
            options.global_offset[axis] = offset as u64;
        }
        let bound = PrintfBuffer::for_kernel(&self.kernel).and_then(|printf| {
            options.printf = printf;
            self.kernel.bind_with(grid, &arguments, &options)
        });
        let dispatch = bound.map_err(|error| {
            context.report(error);
            Error(CL_OUT_OF_RESOURCES)
        })?;
        command.launch(
            kind,
            Launch {
                dispatch,
                printf: options.printf,
                buffers,
            },
        )
    }

    pub fn info(&self, name: cl_kernel_info) -> Result<Info> {
        let metadata = self.metadata();
        Ok(match name {
            CL_KERNEL_FUNCTION_NAME => Info::text(self.kernel.name()),
            CL_KERNEL_NUM_ARGS => Info::of(metadata.explicit_arguments().count() as cl_uint),
            CL_KERNEL_REFERENCE_COUNT => Info::of(self.handle.references()),
            CL_KERNEL_CONTEXT => Info::of(self.program.context.address()),
            CL_KERNEL_PROGRAM => Info::of(self.program.address()),
            CL_KERNEL_ATTRIBUTES => {
                let sizes = |name, sizes: Option<[u32; 3]>| {
                    sizes.map(|[x, y, z]| format!("{name}({x},{y},{z})"))
                };
                let attributes = [
                    sizes("reqd_work_group_size", metadata.required_group_size),
                    sizes("work_group_size_hint", metadata.group_size_hint),
                    metadata
                        .vector_type_hint
                        .as_ref()
                        .map(|name| format!("vec_type_hint({name})")),
                ];
                Info::text(
                    attributes
                        .into_iter()
                        .flatten()
                        .collect::<Vec<_>>()
                        .join(" "),
                )
            }
            _ => return Err(Error(CL_INVALID_VALUE)),
        })
    }

    pub fn work_group_info(&self, name: cl_kernel_work_group_info) -> Result<Info> {
        let descriptor = self.kernel.descriptor();
        Ok(match name {
            CL_KERNEL_WORK_GROUP_SIZE => Info::of(self.kernel.max_group_items() as usize),
            CL_KERNEL_COMPILE_WORK_GROUP_SIZE => Info::of(
                self.metadata()
                    .required_group_size
                    .unwrap_or_default()
                    .map(|size| size as usize),
            ),
            CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE => Info::of(
                self.program
                    .context
                    .agent()
                    .info()
                    .target
                    .processor
                    .wave_lanes as usize,
            ),
            CL_KERNEL_PRIVATE_MEM_SIZE => {
                Info::of(cl_ulong::from(descriptor.private_segment_size()))
            }
            CL_KERNEL_LOCAL_MEM_SIZE => {
                let local = |setting: &Option<Setting>| match setting {
                    Some(Setting::Plain(Argument::Local(bytes))) => cl_ulong::from(*bytes),
                    _ => 0,
                };
                Info::of(
                    cl_ulong::from(descriptor.group_segment_size())
                        + self.arguments.lock().iter().map(local).sum::<cl_ulong>(),
                )
            }
            _ => return Err(Error(CL_INVALID_VALUE)),
        })
    }

    pub fn argument_info(&self, index: usize, name: cl_kernel_arg_info) -> Result<Info> {
        let parameter = self.parameter(index)?;
        require(
            self.program.has_argument_info(),
            CL_KERNEL_ARG_INFO_NOT_AVAILABLE,
        )?;
        let text = |text: &Option<String>| {
            text.as_ref()
                .map(Info::text)
                .ok_or(Error(CL_KERNEL_ARG_INFO_NOT_AVAILABLE))
        };
        Ok(match name {
            CL_KERNEL_ARG_NAME => text(&parameter.name)?,
            CL_KERNEL_ARG_TYPE_NAME => text(&parameter.type_name)?,
            CL_KERNEL_ARG_ACCESS_QUALIFIER => {
                Info::of(match (parameter.kind, parameter.access.as_deref()) {
                    (ValueKind::Image, Some("write_only")) => CL_KERNEL_ARG_ACCESS_WRITE_ONLY,
                    (ValueKind::Image, Some("read_write")) => CL_KERNEL_ARG_ACCESS_READ_WRITE,
                    (ValueKind::Image, _) => CL_KERNEL_ARG_ACCESS_READ_ONLY,
                    _ => CL_KERNEL_ARG_ACCESS_NONE,
                })
            }
            CL_KERNEL_ARG_ADDRESS_QUALIFIER => {
                Info::of(match (parameter.kind, parameter.address_space.as_deref()) {
                    (ValueKind::GlobalBuffer, Some("constant")) => CL_KERNEL_ARG_ADDRESS_CONSTANT,
                    (ValueKind::GlobalBuffer | ValueKind::Image | ValueKind::Pipe, _) => {
                        CL_KERNEL_ARG_ADDRESS_GLOBAL
                    }
                    (ValueKind::DynamicSharedPointer, _) => CL_KERNEL_ARG_ADDRESS_LOCAL,
                    _ => CL_KERNEL_ARG_ADDRESS_PRIVATE,
                })
            }
            CL_KERNEL_ARG_TYPE_QUALIFIER => {
                let qualifiers = [
                    (parameter.is_const, CL_KERNEL_ARG_TYPE_CONST),
                    (parameter.is_restrict, CL_KERNEL_ARG_TYPE_RESTRICT),
                    (parameter.is_volatile, CL_KERNEL_ARG_TYPE_VOLATILE),
                ];
                Info::of(
                    qualifiers
                        .iter()
                        .filter(|(is_set, _)| *is_set)
                        .map(|(_, bit)| cl_bitfield::from(*bit))
                        .sum::<cl_bitfield>(),
                )
            }
            _ => return Err(Error(CL_INVALID_VALUE)),
        })
    }
}

impl Drop for Kernel {
    fn drop(&mut self) {
        self.program.kernel_objects.fetch_sub(1, Ordering::Relaxed);
    }
}
