use crate::platform::Rewrite;
use crate::{
    Error, Info, Result,
    handle::{self, Handle, object},
    image::{MAX_BUFFER_TEXELS, MAX_VOLUME_SIDE},
    platform,
};
use opencl_sys::*;
use std::sync::Arc;
use wavesmith_isa::{Features, Generation};
use wavesmith_runtime::images::{Geometry, ImageLayout};
use wavesmith_runtime::{Agent, PrintfBuffer, Profile};

/// clang compiles OpenCL C kernels for groups of this size, unless they require another.
pub(crate) const MAX_GROUP_ITEMS: usize = 256;
/// The size of the largest type, `long16`.
pub(crate) const BASE_ALIGNMENT: usize = 128;
pub(crate) const QUEUE_PROPERTIES: cl_command_queue_properties =
    CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE;

const EXTENSIONS: &str = "cl_khr_byte_addressable_store cl_khr_fp16 cl_khr_fp64 \
    cl_khr_global_int32_base_atomics cl_khr_global_int32_extended_atomics \
    cl_khr_local_int32_base_atomics cl_khr_local_int32_extended_atomics \
    cl_khr_int64_base_atomics cl_khr_int64_extended_atomics cl_khr_icd \
    cl_amd_media_ops cl_amd_media_ops2";

/// What the VLIW chips have of them, through clang.
const VLIW_EXTENSIONS: &str = "cl_khr_byte_addressable_store \
    cl_khr_global_int32_base_atomics cl_khr_global_int32_extended_atomics \
    cl_khr_local_int32_base_atomics cl_khr_local_int32_extended_atomics cl_khr_icd";

const IMAGE_EXTENSIONS: &str = "cl_khr_3d_image_writes";

/// What clang would announce to kernels for the chip, and this driver lacks.
const ABSENT_EXTENSIONS: &str =
    "-cl-ext=-cl_khr_mipmap_image,-cl_khr_mipmap_image_writes,-cl_khr_subgroups";
const ABSENT_WITHOUT_IMAGES: &str =
    ",-cl_khr_3d_image_writes,-__opencl_c_images,-__opencl_c_3d_image_writes";

pub struct Device {
    handle: Handle,
    pub(crate) rewrite: Rewrite,
    platform: usize,
    pub(crate) agent: Agent,
    memory_bytes: u64,
}
object!(Device, CL_INVALID_DEVICE);

impl Device {
    pub(crate) fn new(
        agent: Agent,
        memory_bytes: u64,
        rewrite: Rewrite,
        platform: usize,
    ) -> Arc<Self> {
        handle::create(|handle| Self {
            handle,
            platform,
            agent,
            memory_bytes,
            rewrite,
        })
    }

    pub(crate) fn max_allocation(&self) -> usize {
        (self.memory_bytes / 4) as usize
    }

    pub(crate) fn has_images(&self) -> bool {
        ImageLayout::exists_on(self.agent.info().target)
    }

    /// An option of clang's front end.
    pub(crate) fn absent_extensions(&self) -> String {
        match self.has_images() {
            true => ABSENT_EXTENSIONS.into(),
            false => [ABSENT_EXTENSIONS, ABSENT_WITHOUT_IMAGES].concat(),
        }
    }

    pub fn info(&self, name: cl_device_info) -> Result<Info> {
        let agent = self.agent.info();
        let (uint, ulong, size) = (Info::of::<cl_uint>, Info::of::<cl_ulong>, Info::of::<usize>);
        let arithmetic = CL_FP_INF_NAN
            | CL_FP_ROUND_TO_NEAREST
            | CL_FP_ROUND_TO_ZERO
            | CL_FP_ROUND_TO_INF
            | CL_FP_FMA;
        let is_vliw = agent.target.has(Features::VLIW);
        let has_images = self.has_images();
        let of_images = |limit: usize| if has_images { limit } else { 0 };
        let [width, height, layers] = Geometry::PlaneArray.limits().map(of_images);
        Ok(match name {
            CL_DEVICE_EXTENSIONS if is_vliw => Info::text(VLIW_EXTENSIONS),
            CL_DEVICE_ADDRESS_BITS if is_vliw => uint(32),
            CL_DEVICE_SINGLE_FP_CONFIG if is_vliw => ulong(CL_FP_INF_NAN | CL_FP_ROUND_TO_NEAREST),
            CL_DEVICE_HALF_FP_CONFIG | CL_DEVICE_DOUBLE_FP_CONFIG | CL_DEVICE_SVM_CAPABILITIES
                if is_vliw =>
            {
                ulong(0)
            }
            CL_DEVICE_PREFERRED_VECTOR_WIDTH_HALF
            | CL_DEVICE_NATIVE_VECTOR_WIDTH_HALF
            | CL_DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE
            | CL_DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE
                if is_vliw =>
            {
                uint(0)
            }

            CL_DEVICE_NAME => Info::text(agent.target.to_string()),
            CL_DEVICE_VENDOR => Info::text(platform::NAME),
            CL_DEVICE_VERSION => Info::text(platform::VERSION),
            CL_DEVICE_PROFILE => Info::text(platform::PROFILE),
            CL_DRIVER_VERSION => Info::text(env!("CARGO_PKG_VERSION")),
            CL_DEVICE_OPENCL_C_VERSION => Info::text("OpenCL C 1.2 "),
            CL_DEVICE_EXTENSIONS if has_images => {
                Info::text([EXTENSIONS, IMAGE_EXTENSIONS].join(" "))
            }
            CL_DEVICE_EXTENSIONS => Info::text(EXTENSIONS),
            CL_DEVICE_BUILT_IN_KERNELS => Info::text(""),
            CL_DEVICE_TYPE => ulong(CL_DEVICE_TYPE_GPU),
            CL_DEVICE_PLATFORM => size(self.platform),
            CL_DEVICE_MAX_COMPUTE_UNITS => uint(agent.compute_units),
            CL_DEVICE_MAX_CLOCK_FREQUENCY => uint(1000),
            CL_DEVICE_ADDRESS_BITS => uint(64),

            CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS => uint(3),
            CL_DEVICE_MAX_WORK_GROUP_SIZE => size(MAX_GROUP_ITEMS),
            CL_DEVICE_MAX_WORK_ITEM_SIZES => Info::of([MAX_GROUP_ITEMS; 3]),
            CL_DEVICE_MAX_PARAMETER_SIZE => size(4096),
            CL_DEVICE_MAX_CONSTANT_ARGS => uint(64),
            CL_DEVICE_PRINTF_BUFFER_SIZE => size(PrintfBuffer::BYTES),
            CL_DEVICE_REFERENCE_COUNT => uint(1),
            CL_DEVICE_PROFILING_TIMER_RESOLUTION => size(1),
            CL_DEVICE_EXECUTION_CAPABILITIES => ulong(CL_EXEC_KERNEL),
            CL_DEVICE_QUEUE_PROPERTIES => ulong(QUEUE_PROPERTIES),

            CL_DEVICE_PREFERRED_VECTOR_WIDTH_CHAR | CL_DEVICE_NATIVE_VECTOR_WIDTH_CHAR => uint(4),
            CL_DEVICE_PREFERRED_VECTOR_WIDTH_SHORT | CL_DEVICE_NATIVE_VECTOR_WIDTH_SHORT => uint(2),
            CL_DEVICE_PREFERRED_VECTOR_WIDTH_INT
            | CL_DEVICE_NATIVE_VECTOR_WIDTH_INT
            | CL_DEVICE_PREFERRED_VECTOR_WIDTH_LONG
            | CL_DEVICE_NATIVE_VECTOR_WIDTH_LONG
            | CL_DEVICE_PREFERRED_VECTOR_WIDTH_HALF
            | CL_DEVICE_NATIVE_VECTOR_WIDTH_HALF
            | CL_DEVICE_PREFERRED_VECTOR_WIDTH_FLOAT
            | CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT
            | CL_DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE
            | CL_DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE => uint(1),
            CL_DEVICE_HALF_FP_CONFIG | CL_DEVICE_DOUBLE_FP_CONFIG => {
                ulong(arithmetic | CL_FP_DENORM)
            }
            CL_DEVICE_SINGLE_FP_CONFIG => {
                // clang flushes them on the chips where they are slow.
                let denormals = if agent.target.generation() >= Generation::Gfx9 {
                    CL_FP_DENORM
                } else {
                    0
                };
                ulong(arithmetic | denormals | CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT)
            }

            CL_DEVICE_GLOBAL_MEM_SIZE => ulong(self.memory_bytes),
            CL_DEVICE_MAX_MEM_ALLOC_SIZE => ulong(self.max_allocation() as u64),
            CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE => ulong(64 << 20),
            CL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE | CL_DEVICE_GLOBAL_VARIABLE_PREFERRED_TOTAL_SIZE => {
                size(self.max_allocation().min(1 << 30))
            }
            CL_DEVICE_MEM_BASE_ADDR_ALIGN => uint(BASE_ALIGNMENT as u32 * 8),
            CL_DEVICE_MIN_DATA_TYPE_ALIGN_SIZE => uint(BASE_ALIGNMENT as u32),
            CL_DEVICE_GLOBAL_MEM_CACHE_TYPE => uint(CL_READ_WRITE_CACHE),
            CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE => uint(64),
            CL_DEVICE_GLOBAL_MEM_CACHE_SIZE => ulong(16 << 10),
            CL_DEVICE_LOCAL_MEM_TYPE => uint(CL_LOCAL),
            CL_DEVICE_LOCAL_MEM_SIZE => ulong(agent.max_group_bytes.into()),
            CL_DEVICE_SVM_CAPABILITIES => {
                let system = if agent.profile == Profile::Full {
                    CL_DEVICE_SVM_FINE_GRAIN_SYSTEM
                } else {
                    0
                };
                // Without flat addresses there are no generic pointers, which C11 atomics take.
                let atomics = if agent.target.has(Features::FLAT) && agent.has_host_atomics {
                    CL_DEVICE_SVM_ATOMICS
                } else {
                    0
                };
                ulong(
                    CL_DEVICE_SVM_COARSE_GRAIN_BUFFER
                        | CL_DEVICE_SVM_FINE_GRAIN_BUFFER
                        | atomics
                        | system,
                )
            }

            CL_DEVICE_AVAILABLE
            | CL_DEVICE_COMPILER_AVAILABLE
            | CL_DEVICE_LINKER_AVAILABLE
            | CL_DEVICE_ENDIAN_LITTLE
            | CL_DEVICE_PREFERRED_INTEROP_USER_SYNC => Info::flag(true),
            CL_DEVICE_HOST_UNIFIED_MEMORY => Info::flag(agent.memory_bytes.is_none()),
            CL_DEVICE_ERROR_CORRECTION_SUPPORT => Info::flag(false),

            CL_DEVICE_IMAGE_SUPPORT => Info::flag(has_images),
            CL_DEVICE_IMAGE2D_MAX_WIDTH => size(width),
            CL_DEVICE_IMAGE2D_MAX_HEIGHT => size(height),
            CL_DEVICE_IMAGE_MAX_ARRAY_SIZE => size(layers),
            CL_DEVICE_IMAGE3D_MAX_WIDTH
            | CL_DEVICE_IMAGE3D_MAX_HEIGHT
            | CL_DEVICE_IMAGE3D_MAX_DEPTH => size(of_images(MAX_VOLUME_SIDE)),
            CL_DEVICE_IMAGE_MAX_BUFFER_SIZE => size(of_images(MAX_BUFFER_TEXELS)),
            CL_DEVICE_MAX_READ_IMAGE_ARGS => uint(of_images(128) as u32),
            CL_DEVICE_MAX_WRITE_IMAGE_ARGS | CL_DEVICE_MAX_READ_WRITE_IMAGE_ARGS => {
                uint(of_images(64) as u32)
            }
            CL_DEVICE_MAX_SAMPLERS => uint(of_images(16) as u32),

            // What it has none of.
            CL_DEVICE_VENDOR_ID
            | CL_DEVICE_IMAGE_PITCH_ALIGNMENT
            | CL_DEVICE_IMAGE_BASE_ADDRESS_ALIGNMENT
            | CL_DEVICE_PARTITION_MAX_SUB_DEVICES
            | CL_DEVICE_MAX_PIPE_ARGS
            | CL_DEVICE_PIPE_MAX_ACTIVE_RESERVATIONS
            | CL_DEVICE_PIPE_MAX_PACKET_SIZE
            | CL_DEVICE_MAX_ON_DEVICE_QUEUES
            | CL_DEVICE_MAX_ON_DEVICE_EVENTS
            | CL_DEVICE_QUEUE_ON_DEVICE_PREFERRED_SIZE
            | CL_DEVICE_QUEUE_ON_DEVICE_MAX_SIZE
            | CL_DEVICE_PREFERRED_PLATFORM_ATOMIC_ALIGNMENT
            | CL_DEVICE_PREFERRED_GLOBAL_ATOMIC_ALIGNMENT
            | CL_DEVICE_PREFERRED_LOCAL_ATOMIC_ALIGNMENT => uint(0),
            CL_DEVICE_PARENT_DEVICE | CL_DEVICE_PARTITION_PROPERTIES | CL_DEVICE_PARTITION_TYPE => {
                size(0)
            }
            CL_DEVICE_PARTITION_AFFINITY_DOMAIN | CL_DEVICE_QUEUE_ON_DEVICE_PROPERTIES => ulong(0),
            _ => return Err(Error(CL_INVALID_VALUE)),
        })
    }
}
