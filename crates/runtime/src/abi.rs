//! The numbers of HSA's C headers, for the library that exports them and the device that calls them.

use crate::{Error, FaultKind, GridError, PacketError, QueueError};
use std::ffi::CStr;

/// `hsa_status_t`.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status(pub u32);

macro_rules! statuses {
    (
        $($name:ident $code:literal $meaning:literal,)*
        ;
        $($ext:ident $ext_code:literal $ext_meaning:literal,)*
    ) => {
        impl Status {
            $(pub const $name: Self = Self($code);)*
            $(pub const $ext: Self = Self($ext_code);)*

            /// Its name in C, and what it means.
            pub fn text(self) -> Option<&'static CStr> {
                let text = match self.0 {
                    0 => "HSA_STATUS_SUCCESS: the call succeeded\0",
                    1 => "HSA_STATUS_INFO_BREAK: a callback ended the iteration\0",
                    0x1000 => "HSA_STATUS_ERROR: the call failed, or is not supported\0",
                    $($code => concat!("HSA_STATUS_ERROR_", stringify!($name), ": ", $meaning, "\0"),)*
                    $($ext_code => concat!("HSA_EXT_STATUS_ERROR_", stringify!($ext), ": ", $ext_meaning, "\0"),)*
                    _ => return None,
                };
                CStr::from_bytes_with_nul(text.as_bytes()).ok()
            }
        }
    };
}

statuses! {
    INVALID_MEMORY_POOL 40 "that is no memory pool",
    MEMORY_APERTURE_VIOLATION 41 "a kernel reached past its LDS or scratch memory",
    ILLEGAL_INSTRUCTION 42 "a kernel reached an instruction that cannot run",
    MEMORY_FAULT 43 "a kernel touched memory that it may not",
    INVALID_ARGUMENT 0x1001 "an argument is not what the call requires",
    INVALID_QUEUE_CREATION 0x1002 "the agent has no queues of that kind",
    INVALID_ALLOCATION 0x1003 "that memory cannot be had",
    INVALID_AGENT 0x1004 "that is no agent",
    INVALID_REGION 0x1005 "that is no memory region",
    INVALID_SIGNAL 0x1006 "that is no live signal",
    INVALID_QUEUE 0x1007 "that is no live queue",
    OUT_OF_RESOURCES 0x1008 "there are not enough resources",
    INVALID_PACKET_FORMAT 0x1009 "a packet is malformed",
    RESOURCE_FREE 0x100a "a resource could not be released",
    NOT_INITIALIZED 0x100b "hsa_init has not been called",
    REFCOUNT_OVERFLOW 0x100c "hsa_init has been called too often",
    INCOMPATIBLE_ARGUMENTS 0x100d "the arguments do not suit each other",
    IMAGE_FORMAT_UNSUPPORTED 0x3000 "the agent has no image of that format",
    IMAGE_SIZE_UNSUPPORTED 0x3001 "the agent has no image of that size",
    IMAGE_PITCH_UNSUPPORTED 0x3002 "the agent has no image with those pitches",
    SAMPLER_DESCRIPTOR_UNSUPPORTED 0x3003 "the agent has no such sampler",
    INVALID_INDEX 0x100e "the index is out of range",
    INVALID_ISA 0x100f "that is no instruction set",
    INVALID_CODE_OBJECT 0x1010 "that is no valid code object",
    INVALID_EXECUTABLE 0x1011 "that is no live executable",
    FROZEN_EXECUTABLE 0x1012 "the executable is frozen",
    INVALID_SYMBOL_NAME 0x1013 "no symbol has that name",
    VARIABLE_ALREADY_DEFINED 0x1014 "the symbol is already defined",
    VARIABLE_UNDEFINED 0x1015 "a symbol is undefined",
    EXCEPTION 0x1016 "a kernel trapped, or could not go on",
    INVALID_ISA_NAME 0x1017 "no instruction set has that name",
    INVALID_CODE_SYMBOL 0x1018 "that is no symbol of a live code object",
    INVALID_EXECUTABLE_SYMBOL 0x1019 "that is no symbol of a live executable",
    INVALID_FILE 0x1020 "the file cannot be read",
    INVALID_CODE_OBJECT_READER 0x1021 "that is no live code object reader",
    INVALID_CACHE 0x1022 "that is no cache",
    INVALID_WAVEFRONT 0x1023 "that is no wavefront",
    INVALID_SIGNAL_GROUP 0x1024 "that is no live signal group",
    INVALID_RUNTIME_STATE 0x1025 "the runtime is not in the state for that",
    FATAL 0x1026 "the queue failed beyond recovery",
    ;
    INVALID_PROGRAM 0x2000 "that is no live HSAIL program",
    INVALID_MODULE 0x2001 "that is no valid HSAIL module",
    INCOMPATIBLE_MODULE 0x2002 "the module's machine model or profile is not the program's",
    MODULE_ALREADY_INCLUDED 0x2003 "the program has that module already",
    SYMBOL_MISMATCH 0x2004 "two declarations of a symbol disagree",
    FINALIZATION_FAILED 0x2005 "the program cannot be compiled",
    DIRECTIVE_MISMATCH 0x2006 "control directives contradict each other",
}

impl Status {
    pub const SUCCESS: Self = Self(0);
    pub const INFO_BREAK: Self = Self(1);
    pub const ERROR: Self = Self(0x1000);
}

/// What ROCr gives a queue's callback for the same failure.
impl From<&QueueError> for Status {
    fn from(error: &QueueError) -> Self {
        match error {
            QueueError::Packet { error, .. } => match error {
                PacketError::Kind(_) => Self::INVALID_PACKET_FORMAT,
                PacketError::Grid(GridError::GroupTooLarge { .. }) => Self::INVALID_ARGUMENT,
                PacketError::Grid(_) => Self::INCOMPATIBLE_ARGUMENTS,
                PacketError::KernelObject(_) => Self::INVALID_CODE_OBJECT,
                PacketError::Signal(_) => Self::INVALID_SIGNAL,
                PacketError::GroupSegment { .. } => Self::INVALID_ALLOCATION,
                PacketError::PrivateSegment { .. } | PacketError::NotResident { .. } => {
                    Self::OUT_OF_RESOURCES
                }
            },
            QueueError::Kernel(kernel) => match kernel.fault.kind {
                FaultKind::Memory {
                    space: crate::Space::Global,
                    ..
                } => Self::MEMORY_FAULT,
                FaultKind::Memory { .. } => Self::MEMORY_APERTURE_VIOLATION,
                FaultKind::IllegalInstruction(_) | FaultKind::UnsupportedInstruction(_) => {
                    Self::ILLEGAL_INSTRUCTION
                }
                FaultKind::OutOfResources(_) => Self::OUT_OF_RESOURCES,
                _ => Self::EXCEPTION,
            },
            QueueError::Stopped | QueueError::Device(_) => Self::ERROR,
        }
    }
}

impl From<&Error> for Status {
    fn from(error: &Error) -> Self {
        match error {
            Error::OutOfMemory(_) => Self::OUT_OF_RESOURCES,
            Error::CodeObject(_) | Error::NotLinked | Error::Relocation(_) => {
                Self::INVALID_CODE_OBJECT
            }
            Error::WrongTarget { .. } => Self::INCOMPATIBLE_ARGUMENTS,
            Error::UndefinedSymbol(_) => Self::VARIABLE_UNDEFINED,
            Error::Device(_) => Self::ERROR,
            _ => Self::INVALID_ARGUMENT,
        }
    }
}

macro_rules! numbers {
    ($($(#[$doc:meta])* $module:ident { $($name:ident $value:literal),* $(,)? })*) => {$(
        $(#[$doc])*
        pub mod $module {
            $(pub const $name: u32 = $value;)*
        }
    )*};
}

numbers! {
    /// `hsa_system_info_t`
    system_info {
        VERSION_MAJOR 0, VERSION_MINOR 1, TIMESTAMP 2, TIMESTAMP_FREQUENCY 3, SIGNAL_MAX_WAIT 4,
        ENDIANNESS 5, MACHINE_MODEL 6, EXTENSIONS 7, BUILD_VERSION 0x200, SVM_SUPPORTED 0x201,
        SVM_ACCESSIBLE_BY_DEFAULT 0x202, MWAITX_ENABLED 0x203, DMABUF_SUPPORTED 0x204,
        VIRTUAL_MEM_API_SUPPORTED 0x205, XNACK_ENABLED 0x206, EXT_VERSION_MAJOR 0x207,
        EXT_VERSION_MINOR 0x208,
    }
    /// `hsa_agent_info_t` and `hsa_amd_agent_info_t`
    agent_info {
        NAME 0, VENDOR_NAME 1, FEATURE 2, MACHINE_MODEL 3, PROFILE 4, ROUNDING_MODE 5,
        WAVEFRONT_SIZE 6, WORKGROUP_MAX_DIM 7, WORKGROUP_MAX_SIZE 8, GRID_MAX_DIM 9,
        GRID_MAX_SIZE 10, FBARRIER_MAX_SIZE 11, QUEUES_MAX 12, QUEUE_MIN_SIZE 13,
        QUEUE_MAX_SIZE 14, QUEUE_TYPE 15, NODE 16, DEVICE 17, CACHE_SIZE 18, ISA 19, EXTENSIONS 20,
        VERSION_MAJOR 21, VERSION_MINOR 22, BASE_ROUNDING_MODES 23, FAST_F16 24,
        IMAGE_1D_MAX 0x3000, IMAGE_1DA_MAX 0x3001, IMAGE_1DB_MAX 0x3002, IMAGE_2D_MAX 0x3003,
        IMAGE_2DADEPTH_MAX 0x3006, IMAGE_3D_MAX 0x3007, IMAGE_MAX_LAYERS 0x3008,
        MAX_READ_IMAGES 0x3009, MAX_WRITE_IMAGES 0x300a, MAX_SAMPLERS 0x300b,
        IMAGE_PITCH_ALIGNMENT 0x300c, IMAGE_SUPPORT 0x300d,
        CHIP_ID 0xa000, CACHELINE_SIZE 0xa001, COMPUTE_UNIT_COUNT 0xa002, MAX_CLOCK_FREQUENCY 0xa003,
        DRIVER_NODE_ID 0xa004, MAX_ADDRESS_WATCH_POINTS 0xa005, BDFID 0xa006, MEMORY_WIDTH 0xa007,
        MEMORY_MAX_FREQUENCY 0xa008, PRODUCT_NAME 0xa009, MAX_WAVES_PER_CU 0xa00a,
        NUM_SIMDS_PER_CU 0xa00b, NUM_SHADER_ENGINES 0xa00c, NUM_SHADER_ARRAYS_PER_SE 0xa00d,
        HDP_FLUSH 0xa00e, DOMAIN 0xa00f, COOPERATIVE_QUEUES 0xa010, UUID 0xa011,
        ASIC_REVISION 0xa012, SVM_DIRECT_HOST_ACCESS 0xa013, COOPERATIVE_COMPUTE_UNIT_COUNT 0xa014,
        MEMORY_AVAIL 0xa015, TIMESTAMP_FREQUENCY 0xa016, ASIC_FAMILY_ID 0xa107, UCODE_VERSION 0xa108,
        SDMA_UCODE_VERSION 0xa109, NUM_SDMA_ENG 0xa10a, NUM_SDMA_XGMI_ENG 0xa10b,
        IOMMU_SUPPORT 0xa110, NUM_XCC 0xa111, DRIVER_UID 0xa112, NEAREST_CPU 0xa113,
        MEMORY_PROPERTIES 0xa114, AQL_EXTENSIONS 0xa115, SCRATCH_LIMIT_MAX 0xa116,
        SCRATCH_LIMIT_CURRENT 0xa117, CLOCK_COUNTERS 0xa118,
    }
    /// `hsa_isa_info_t`
    isa_info {
        NAME_LENGTH 0, NAME 1, CALL_CONVENTION_COUNT 2, WAVEFRONT_SIZE 3, WAVEFRONTS_PER_UNIT 4,
        MACHINE_MODELS 5, PROFILES 6, ROUNDING_MODES 7, BASE_ROUNDING_MODES 8, FAST_F16 9,
        WORKGROUP_MAX_DIM 12, WORKGROUP_MAX_SIZE 13, GRID_MAX_DIM 14, GRID_MAX_SIZE 16,
        FBARRIER_MAX_SIZE 17,
    }
    /// `hsa_region_info_t` and `hsa_amd_memory_pool_info_t`, which agree where both have a number.
    memory_info {
        SEGMENT 0, GLOBAL_FLAGS 1, SIZE 2, REGION_ALLOC_MAX_SIZE 4, ALLOC_ALLOWED 5, ALLOC_GRANULE 6,
        ALLOC_ALIGNMENT 7, ACCESSIBLE_BY_ALL 15, POOL_ALLOC_MAX_SIZE 16, LOCATION 17,
        ALLOC_RECOMMENDED_GRANULE 18, HOST_ACCESSIBLE 0xa000, BASE 0xa001, BUS_WIDTH 0xa002,
        MAX_CLOCK_FREQUENCY 0xa003,
    }
    /// `hsa_executable_symbol_info_t`, of which `hsa_code_symbol_info_t` is a part.
    symbol_info {
        TYPE 0, NAME_LENGTH 1, NAME 2, MODULE_NAME_LENGTH 3, MODULE_NAME 4, LINKAGE 5,
        VARIABLE_ALLOCATION 6, VARIABLE_SEGMENT 7, VARIABLE_ALIGNMENT 8, VARIABLE_SIZE 9,
        VARIABLE_IS_CONST 10, KERNARG_SIZE 11, KERNARG_ALIGNMENT 12, GROUP_SEGMENT_SIZE 13,
        PRIVATE_SEGMENT_SIZE 14, DYNAMIC_CALLSTACK 15, IS_DEFINITION 17, CALL_CONVENTION 18,
        AGENT 20, VARIABLE_ADDRESS 21, KERNEL_OBJECT 22,
        INDIRECT_FUNCTION_OBJECT 23, CODE_FUNCTION_CONVENTION 16, FUNCTION_CONVENTION 24,
    }
    /// `hsa_ven_amd_loader_loaded_code_object_info_t`
    loaded_info {
        EXECUTABLE 1, KIND 2, AGENT 3, STORAGE_TYPE 4, STORAGE_MEMORY_BASE 5, STORAGE_MEMORY_SIZE 6,
        LOAD_DELTA 8, LOAD_BASE 9, LOAD_SIZE 10, URI_LENGTH 11, URI 12,
    }
    device_type { CPU 0, GPU 1 }
    profile { BASE 0, FULL 1 }
    rounding { DEFAULT 0, ZERO 1, NEAR 2 }
    segment { GLOBAL 0, GROUP 3 }
    global_flag { KERNARG 1, FINE_GRAINED 2, COARSE_GRAINED 4 }
    queue_type { MULTI 0, SINGLE 1, COOPERATIVE 2 }
    wait_state { BLOCKED 0, ACTIVE 1 }
}

/// `hsa_amd_event_t`, as it is for a memory fault.
#[repr(C)]
pub struct FaultEvent {
    pub kind: u32,
    pub agent: u64,
    pub address: u64,
    pub reasons: u32,
}

impl FaultEvent {
    pub const MEMORY_FAULT: u32 = 0;
}

pub const LARGE_MACHINE_MODEL: u32 = 1;
pub const FINALIZER_EXTENSION: u16 = 0;
pub const IMAGES_EXTENSION: u16 = 1;
pub const LOADER_EXTENSION: u16 = 0x201;

/// A symbol that only Wavesmith's own HSA library exports.
pub const WAVESMITH_MARK: &str = "wavesmith_hsa_library";
