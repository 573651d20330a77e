//! The descriptor's fields: where each lies in the two layouts, and what source text calls it.

use crate::Layout;
use wavesmith_isa::{Features, Generation, Target};

/// A run of bits, counted from the start of the descriptor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bits {
    pub start: u16,
    pub width: u8,
}

impl Bits {
    pub fn max(self) -> u64 {
        u64::MAX >> (64 - self.width)
    }
}

const fn at(byte: u16, bit: u16, width: u8) -> Option<Bits> {
    Some(Bits {
        start: byte * 8 + bit,
        width,
    })
}

type Places = (Option<Bits>, Option<Bits>);

const fn both(byte: u16, bit: u16, width: u8) -> Places {
    (at(byte, bit, width), at(byte, bit, width))
}
const fn rsrc1(bit: u16, width: u8) -> Places {
    both(48, bit, width)
}
const fn rsrc2(bit: u16, width: u8) -> Places {
    both(52, bit, width)
}
const fn property(bit: u16) -> Places {
    both(56, bit, 1)
}
/// In the third resource register or the words after the properties, which version 2 lacks.
const fn v3(byte: u16, bit: u16, width: u8) -> Places {
    (at(byte, bit, width), None)
}
const fn v2(byte: u16, bit: u16, width: u8) -> Places {
    (None, at(byte, bit, width))
}

struct Row {
    /// In the 64-byte descriptor, and in `amd_kernel_code_t`.
    places: Places,
    directive: &'static str,
    keys: &'static [&'static str],
}

macro_rules! fields {
    ($($name:ident $places:expr, $directive:literal, $keys:expr;)*) => {
        /// A field of a kernel descriptor. Some span others, as `FloatMode` does.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Field { $($name),* }

        impl Field {
            pub const ALL: &[Field] = &[$(Field::$name),*];
        }

        static ROWS: &[Row] = &[$(Row { places: $places, directive: $directive, keys: &$keys }),*];
    };
}

fields! {
    GroupSegmentSize (at(0, 0, 32), at(64, 0, 32)), ".amdhsa_group_segment_fixed_size", ["workgroup_group_segment_byte_size"];
    PrivateSegmentSize (at(4, 0, 32), at(60, 0, 32)), ".amdhsa_private_segment_fixed_size", ["workitem_private_segment_byte_size"];
    KernargSize (at(8, 0, 32), at(72, 0, 64)), ".amdhsa_kernarg_size", ["kernarg_segment_byte_size"];
    EntryOffset both(16, 0, 64), "", ["kernel_code_entry_byte_offset"];

    UserSgprCount rsrc2(1, 5), ".amdhsa_user_sgpr_count", ["user_sgpr_count", "compute_pgm_rsrc2_user_sgpr"];
    PrivateSegmentBuffer property(0), ".amdhsa_user_sgpr_private_segment_buffer", ["enable_sgpr_private_segment_buffer"];
    DispatchPtr property(1), ".amdhsa_user_sgpr_dispatch_ptr", ["enable_sgpr_dispatch_ptr"];
    QueuePtr property(2), ".amdhsa_user_sgpr_queue_ptr", ["enable_sgpr_queue_ptr"];
    KernargPtr property(3), ".amdhsa_user_sgpr_kernarg_segment_ptr", ["enable_sgpr_kernarg_segment_ptr"];
    DispatchId property(4), ".amdhsa_user_sgpr_dispatch_id", ["enable_sgpr_dispatch_id"];
    FlatScratchInit property(5), ".amdhsa_user_sgpr_flat_scratch_init", ["enable_sgpr_flat_scratch_init"];
    PreloadLength v3(58, 0, 7), ".amdhsa_user_sgpr_kernarg_preload_length", [];
    PreloadOffset v3(58, 7, 9), ".amdhsa_user_sgpr_kernarg_preload_offset", [];
    PrivateSegmentSizeSgpr property(6), ".amdhsa_user_sgpr_private_segment_size", ["enable_sgpr_private_segment_size"];
    GroupCountX v2(56, 7, 1), "", ["enable_sgpr_grid_workgroup_count_x"];
    GroupCountY v2(56, 8, 1), "", ["enable_sgpr_grid_workgroup_count_y"];
    GroupCountZ v2(56, 9, 1), "", ["enable_sgpr_grid_workgroup_count_z"];
    Wave32 property(10), ".amdhsa_wavefront_size32", ["enable_wavefront_size32"];
    UsesDynamicStack (at(56, 11, 1), at(56, 20, 1)), ".amdhsa_uses_dynamic_stack", ["is_dynamic_callstack"];

    ScratchWaveOffset rsrc2(0, 1), ".amdhsa_system_sgpr_private_segment_wavefront_offset", ["enable_sgpr_private_segment_wave_byte_offset", "compute_pgm_rsrc2_scratch_en"];
    HasScratch v3(52, 0, 1), ".amdhsa_enable_private_segment", [];
    GroupIdX rsrc2(7, 1), ".amdhsa_system_sgpr_workgroup_id_x", ["enable_sgpr_workgroup_id_x", "compute_pgm_rsrc2_tgid_x_en"];
    GroupIdY rsrc2(8, 1), ".amdhsa_system_sgpr_workgroup_id_y", ["enable_sgpr_workgroup_id_y", "compute_pgm_rsrc2_tgid_y_en"];
    GroupIdZ rsrc2(9, 1), ".amdhsa_system_sgpr_workgroup_id_z", ["enable_sgpr_workgroup_id_z", "compute_pgm_rsrc2_tgid_z_en"];
    GroupInfo rsrc2(10, 1), ".amdhsa_system_sgpr_workgroup_info", ["enable_sgpr_workgroup_info", "compute_pgm_rsrc2_tg_size_en"];
    WorkItemIds rsrc2(11, 2), ".amdhsa_system_vgpr_workitem_id", ["enable_vgpr_workitem_id", "compute_pgm_rsrc2_tidig_comp_cnt"];

    VgprBlocks rsrc1(0, 6), "", ["granulated_workitem_vgpr_count", "compute_pgm_rsrc1_vgprs"];
    SgprBlocks rsrc1(6, 4), "", ["granulated_wavefront_sgpr_count", "compute_pgm_rsrc1_sgprs"];
    Priority rsrc1(10, 2), "", ["priority", "compute_pgm_rsrc1_priority"];
    FloatMode rsrc1(12, 8), "", ["float_mode", "compute_pgm_rsrc1_float_mode"];
    RoundMode32 rsrc1(12, 2), ".amdhsa_float_round_mode_32", [];
    RoundMode16And64 rsrc1(14, 2), ".amdhsa_float_round_mode_16_64", [];
    DenormMode32 rsrc1(16, 2), ".amdhsa_float_denorm_mode_32", [];
    DenormMode16And64 rsrc1(18, 2), ".amdhsa_float_denorm_mode_16_64", [];
    Privileged rsrc1(20, 1), "", ["priv", "compute_pgm_rsrc1_priv"];
    Dx10Clamp rsrc1(21, 1), ".amdhsa_dx10_clamp", ["enable_dx10_clamp", "compute_pgm_rsrc1_dx10_clamp"];
    DebugMode rsrc1(22, 1), "", ["debug_mode", "compute_pgm_rsrc1_debug_mode"];
    IeeeMode rsrc1(23, 1), ".amdhsa_ieee_mode", ["enable_ieee_mode", "compute_pgm_rsrc1_ieee_mode"];
    Fp16Overflow rsrc1(26, 1), ".amdhsa_fp16_overflow", [];
    WgpMode rsrc1(29, 1), ".amdhsa_workgroup_processor_mode", ["enable_wgp_mode", "compute_pgm_rsrc1_wgp_mode"];
    MemOrdered rsrc1(30, 1), ".amdhsa_memory_ordered", ["enable_mem_ordered", "compute_pgm_rsrc1_mem_ordered"];
    ForwardProgress rsrc1(31, 1), ".amdhsa_forward_progress", ["enable_fwd_progress", "compute_pgm_rsrc1_fwd_progress"];
    RoundRobin v3(48, 21, 1), ".amdhsa_round_robin_scheduling", [];
    AccumulatorBlock v3(44, 0, 6), "", [];
    SplitsGroups v3(44, 16, 1), ".amdhsa_tg_split", [];
    SharedVgprs v3(44, 0, 4), ".amdhsa_shared_vgpr_count", [];
    PrefetchedLines v3(44, 4, 8), ".amdhsa_inst_pref_size", [];

    TrapHandler rsrc2(6, 1), "", ["enable_trap_handler", "compute_pgm_rsrc2_trap_handler"];
    MemoryExceptions rsrc2(13, 2), "", ["enable_exception_msb", "compute_pgm_rsrc2_excp_en_msb"];
    LdsBlocks rsrc2(15, 9), "", ["granulated_lds_size", "compute_pgm_rsrc2_lds_size"];
    Exceptions rsrc2(24, 7), "", ["enable_exception", "compute_pgm_rsrc2_excp_en"];
    InvalidException rsrc2(24, 1), ".amdhsa_exception_fp_ieee_invalid_op", [];
    DenormalException rsrc2(25, 1), ".amdhsa_exception_fp_denorm_src", [];
    DivideByZeroException rsrc2(26, 1), ".amdhsa_exception_fp_ieee_div_zero", [];
    OverflowException rsrc2(27, 1), ".amdhsa_exception_fp_ieee_overflow", [];
    UnderflowException rsrc2(28, 1), ".amdhsa_exception_fp_ieee_underflow", [];
    InexactException rsrc2(29, 1), ".amdhsa_exception_fp_ieee_inexact", [];
    IntegerDivideByZeroException rsrc2(30, 1), ".amdhsa_exception_int_div_zero", [];
    ResourceRegisters both(48, 0, 64), "", ["compute_pgm_resource_registers"];

    VersionMajor v2(0, 0, 32), "", ["amd_code_version_major", "kernel_code_version_major"];
    VersionMinor v2(4, 0, 32), "", ["amd_code_version_minor", "kernel_code_version_minor"];
    MachineKind v2(8, 0, 16), "", ["amd_machine_kind", "machine_kind"];
    MachineMajor v2(10, 0, 16), "", ["amd_machine_version_major", "machine_version_major"];
    MachineMinor v2(12, 0, 16), "", ["amd_machine_version_minor", "machine_version_minor"];
    MachineStepping v2(14, 0, 16), "", ["amd_machine_version_stepping", "machine_version_stepping"];
    PrefetchOffset v2(24, 0, 64), "", ["kernel_code_prefetch_byte_offset"];
    PrefetchSize v2(32, 0, 64), "", ["kernel_code_prefetch_byte_size"];
    MaxScratchSize v2(40, 0, 64), "", ["max_scratch_backing_memory_byte_size"];
    OrderedAppendGds v2(56, 16, 1), "", ["enable_ordered_append_gds"];
    PrivateElementSize v2(56, 17, 2), "", ["private_element_size"];
    Pointers64 v2(56, 19, 1), "", ["is_ptr64"];
    DebugEnabled v2(56, 21, 1), "", ["is_debug_enabled"];
    XnackEnabled v2(56, 22, 1), "", ["is_xnack_enabled"];
    GdsSize v2(68, 0, 32), "", ["gds_segment_byte_size"];
    FbarrierCount v2(80, 0, 32), "", ["workgroup_fbarrier_count"];
    SgprCount v2(84, 0, 16), "", ["wavefront_sgpr_count"];
    VgprCount v2(86, 0, 16), "", ["workitem_vgpr_count"];
    ReservedVgprFirst v2(88, 0, 16), "", ["reserved_vgpr_first"];
    ReservedVgprCount v2(90, 0, 16), "", ["reserved_vgpr_count"];
    ReservedSgprFirst v2(92, 0, 16), "", ["reserved_sgpr_first"];
    ReservedSgprCount v2(94, 0, 16), "", ["reserved_sgpr_count"];
    DebugScratchOffsetSgpr v2(96, 0, 16), "", ["debug_wavefront_private_segment_offset_sgpr"];
    DebugScratchBufferSgpr v2(98, 0, 16), "", ["debug_private_segment_buffer_sgpr"];
    KernargAlignment v2(100, 0, 8), "", ["kernarg_segment_alignment"];
    GroupAlignment v2(101, 0, 8), "", ["group_segment_alignment"];
    PrivateAlignment v2(102, 0, 8), "", ["private_segment_alignment"];
    WaveSize v2(103, 0, 8), "", ["wavefront_size"];
    CallConvention v2(104, 0, 32), "", ["call_convention"];
    LoaderSymbol v2(120, 0, 64), "", ["runtime_loader_kernel_symbol"];
}

impl Field {
    fn row(self) -> &'static Row {
        &ROWS[self as usize]
    }

    /// Where it lies, if that layout has it.
    pub fn bits(self, layout: Layout) -> Option<Bits> {
        match layout {
            Layout::Descriptor => self.row().places.0,
            Layout::KernelCode => self.row().places.1,
        }
    }

    /// The directive that sets it inside `.amdhsa_kernel`.
    pub fn directive(self) -> Option<&'static str> {
        Some(self.row().directive).filter(|name| !name.is_empty())
    }

    /// The keys that set it inside `.amd_kernel_code_t`; the first is the usual one.
    pub fn keys(self) -> &'static [&'static str] {
        self.row().keys
    }

    /// Whether it may be other than zero on this target.
    pub fn exists_on(self, target: Target) -> bool {
        match self {
            Self::Fp16Overflow => target.generation() >= Generation::Gfx9,
            Self::Wave32 => target.has(Features::WAVE32),
            Self::WgpMode | Self::MemOrdered | Self::ForwardProgress => target.has(Features::RDNA),
            Self::PrivateSegmentBuffer | Self::FlatScratchInit | Self::ScratchWaveOffset => {
                !target.has(Features::ARCHITECTED_SCRATCH)
            }
            Self::HasScratch => target.has(Features::ARCHITECTED_SCRATCH),
            Self::PreloadLength | Self::PreloadOffset => target.has(Features::PRELOADS_ARGUMENTS),
            Self::AccumulatorBlock | Self::SplitsGroups => target.has(Features::UNIFIED_REGISTERS),
            Self::Dx10Clamp | Self::IeeeMode => !target.has(Features::FIXED_IEEE_MODE),
            Self::RoundRobin => target.generation() >= Generation::Gfx12,
            Self::SharedVgprs => {
                matches!(target.generation(), Generation::Gfx10 | Generation::Gfx11)
            }
            Self::PrefetchedLines => target.generation() >= Generation::Gfx11,
            _ => true,
        }
    }
}
