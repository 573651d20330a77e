//! The processor table. Code elsewhere asks for a named feature, never for a version number.

/// A family of processors that share one set of encodings and opcodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Generation {
    /// GCN1, Southern Islands.
    Gfx6,
    /// GCN2, Sea Islands.
    Gfx7,
    /// GCN3 and GCN4, Volcanic Islands and Polaris.
    Gfx8,
    /// GCN5, Vega, and the CDNA chips that extend it.
    Gfx9,
    /// RDNA1 and RDNA2.
    Gfx10,
    /// RDNA3 and RDNA3.5.
    Gfx11,
    /// RDNA4.
    Gfx12,
}

macro_rules! features {
    ($($(#[$($doc:tt)*])* $feature:ident,)*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Bit {
            $($feature,)*
        }

        bitflags::bitflags! {
            /// What sets one processor apart from another.
            #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
            pub struct Features: u128 {
                $($(#[$($doc)*])* const $feature = 1 << Bit::$feature as u32;)*
            }
        }
    };
}

features! {
    /// Shares memory with the host, and has the HSA full profile.
    APU,
    /// Can replay faulting accesses, so `xnack` may appear in its target name.
    XNACK,
    /// Has optional ECC on its SRAM, so `sramecc` may appear in its target name.
    SRAMECC,
    /// Has the flat address space.
    FLAT,
    /// M0 bounds every LDS access.
    LDS_LIMIT_IN_M0,
    /// FLAT_SCRATCH holds a 64-bit address, not a size and an offset.
    FLAT_SCRATCH_IS_POINTER,
    /// A buffer's range check depends on the instruction, not on the stride, and counts
    /// the bytes that an access moves. Swizzled elements are always dwords.
    GFX9_BUFFERS,
    /// Float minimum and maximum follow the denormal mode.
    MIN_MAX_FLUSHES,
    /// Initialises SGPRs wrongly unless a kernel asks for exactly 96.
    SGPR_INIT_BUG,
    /// Initialises a wave of 32's SGPRs wrongly unless a kernel asks for at least 16 initial ones.
    FEW_INITIAL_SGPRS_BUG,
    /// A 64-bit shift misreads its count from the last VGPR that the wave has.
    WIDE_SHIFT_BUG,
    /// An LDS access fails if its address register is negative, even when the offset makes up for it.
    NEGATIVE_LDS_BASE_BUG,
    /// The plain VOP1 forms of `v_cvt_f32_fp8` and `v_cvt_f32_bf8` are unreliable.
    FP8_VOP1_BUG,
    /// A `d16` image store is taken to read a whole VGPR for each channel.
    D16_IMAGE_STORE_BUG,
    /// 1/(2π) is an inline constant.
    INVERSE_TWO_PI,
    /// `clamp` saturates integer results.
    INTEGER_CLAMP,
    /// 16-bit memory elements are packed two to a register.
    PACKED_D16,
    /// `v_mac` has an SDWA form.
    SDWA_MAC,
    /// Has the unfused `v_mad_mix` instructions.
    MAD_MIX,
    /// Has the fused `v_fma_mix` instructions.
    FMA_MIX,
    /// Has the dot products, `v_fmac_f32` and `v_xnor_b32`.
    DEEP_LEARNING,
    /// An f16 operand of VOP3 can be an inline constant.
    INLINE_F16,
    /// `v_fract` can round up to one, and `v_frexp` mishandles infinity and NaN.
    FRACT_BUG,
    /// Has f16 arithmetic, and f16 conversions follow its part of MODE.
    HALF_MODE,
    /// `v_sin` and `v_cos` take any angle, not only those within 256 turns.
    FULL_RANGE_SINE,
    /// `v_mac_f16`, `v_madak_f16` and `v_madmk_f16` keep their destination's high half.
    MAC_KEEPS_HIGH_HALF,
    /// An LDS address keeps its low bits, whatever the size of the access.
    UNALIGNED_LDS,
    /// `ds_swizzle_b32` has its rotate and FFT modes.
    SWIZZLE_ROTATES,
    /// A buffer that is not swizzled has its size in bytes, whatever its stride.
    LINEAR_BUFFERS_IN_BYTES,
    /// In a buffer that adds the lane to the index, the data format extends the stride.
    LONG_SCRATCH_STRIDE,
    /// Code for it runs on a whole family of processors, and has only what they share.
    GENERIC,
    /// The instructions that each CDNA generation added or took away. Later ones have them too.
    CDNA1,
    CDNA2,
    CDNA3,
    CDNA4,
    /// The same for RDNA2.
    RDNA2,
    /// Has the conversions and matrix products of 8-bit floats.
    FP8,
    /// Its 8-bit floats are those of the Open Compute Project, which have a minus zero.
    OCP_FP8,
    /// Has matrix products of f32 with a shortened fraction.
    XF32,
    RAY_TRACING,
    /// Its scalar unit has float arithmetic, and DPP takes a scalar second source.
    SCALAR_FLOAT,
    /// Has accumulation registers.
    ACCUMULATORS,
    /// Accumulation registers share the VGPRs' file, and a run of either starts at an even one.
    UNIFIED_REGISTERS,
    /// `v0` starts with all three work-item ids, in ten bits each.
    PACKED_WORK_ITEM_IDS,
    /// The hardware sets up FLAT_SCRATCH, and there is no scratch buffer resource.
    ARCHITECTED_SCRATCH,
    /// Work-group ids start in `ttmp9` and `ttmp7`.
    ARCHITECTED_GROUP_IDS,
    /// Can load a kernel's first arguments into SGPRs.
    PRELOADS_ARGUMENTS,
    /// A wave has 32 lanes or 64, as its kernel chooses, and always all SGPRs.
    WAVE32,
    /// Each SIMD has half as many VGPRs again as is usual for its generation.
    MORE_VGPRS,
    /// VOP3 takes a literal, and a vector instruction can read two scalar values.
    WIDE_CONSTANT_BUS,
    /// `v_cmpx` writes nothing but EXEC.
    CMPX_ONLY_EXEC,
    /// Every 16-bit result keeps the other half of its register.
    KEEPS_OTHER_HALF,
    /// A 16-bit operand can be either half of a VGPR, in every encoding.
    HALF_REGISTERS,
    /// DPP has `dpp8`, `row_share` and `row_xmask`, and moves nothing between rows.
    ROW_DPP,
    /// Has `s_waitcnt_vscnt` or `s_wait_storecnt`: stores have a counter of their own.
    STORE_COUNTER,
    /// A buffer descriptor has one format field, and chooses its own range check.
    RDNA_BUFFERS,
    /// A swizzled buffer's elements have 4 bytes or 16.
    WIDE_SWIZZLE,
    /// A buffer descriptor can multiply its stride.
    STRIDE_SCALE,
    /// `ds_permute_b32` and `ds_bpermute_b32` move nothing between the halves of a wave of 64.
    PERMUTES_WITHIN_32,
    /// MODE has no IEEE and DX10 clamp bits.
    FIXED_IEEE_MODE,
    /// An Evergreen or Northern Islands chip. None of this crate's instructions are its own.
    VLIW,
    /// Its bundles have four slots: Cayman lacks the transcendental unit.
    VLIW4,
    /// It has fused multiply-add and f64 arithmetic.
    VLIW_DOUBLES,
}

/// One row of the processor table.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Processor {
    pub name: &'static str,
    /// Names of the chips that it covers.
    pub chips: &'static [&'static str],
    /// `EF_AMDGPU_MACH` in a code object's header.
    pub elf_mach: u8,
    /// Major, minor and stepping.
    pub version: [u8; 3],
    /// A [`VLIW`](Features::VLIW) chip has the oldest, whose capacities are nearest to its own.
    pub generation: Generation,
    pub features: Features,
    /// The most LDS that one work-group can have.
    pub lds_bytes: u32,
    /// A work-group gets its LDS in blocks of this many bytes.
    pub lds_granule: u32,
    /// Unless a kernel chooses otherwise.
    pub wave_lanes: u32,
}

/// A set of features, and of the constants below.
macro_rules! with {
    ($($feature:ident)*) => {
        Features::empty()$(.union(Features::$feature))*
    };
}

/// The features that a whole family has.
impl Features {
    const GFX6: Self = with!(LDS_LIMIT_IN_M0 FRACT_BUG NEGATIVE_LDS_BASE_BUG);
    const GFX7: Self = with!(LDS_LIMIT_IN_M0 FLAT);
    const FROM_GFX8: Self = with!(FLAT INVERSE_TWO_PI INLINE_F16 INTEGER_CLAMP HALF_MODE);
    const GFX8: Self =
        with!(FROM_GFX8 LDS_LIMIT_IN_M0 LINEAR_BUFFERS_IN_BYTES LONG_SCRATCH_STRIDE SDWA_MAC);
    const FROM_GFX9: Self = with!(
        FROM_GFX8 FLAT_SCRATCH_IS_POINTER GFX9_BUFFERS MIN_MAX_FLUSHES FULL_RANGE_SINE
        MAC_KEEPS_HIGH_HALF UNALIGNED_LDS SWIZZLE_ROTATES PACKED_D16
    );
    const GFX9: Self = with!(FROM_GFX9 XNACK LONG_SCRATCH_STRIDE);
    const MI100: Self = with!(SRAMECC FMA_MIX DEEP_LEARNING CDNA1 ACCUMULATORS);
    const MI200: Self =
        with!(MI100 CDNA2 WIDE_SHIFT_BUG UNIFIED_REGISTERS PACKED_WORK_ITEM_IDS PRELOADS_ARGUMENTS);
    const MI300: Self = with!(MI200 CDNA3 ARCHITECTED_SCRATCH);
    const FROM_GFX10: Self = with!(
        FROM_GFX9 FMA_MIX WAVE32 WIDE_CONSTANT_BUS CMPX_ONLY_EXEC KEEPS_OTHER_HALF ROW_DPP
        STORE_COUNTER RDNA_BUFFERS
    );
    const GFX10: Self = with!(FROM_GFX10 PERMUTES_WITHIN_32);
    const NAVI2: Self = with!(RDNA2 DEEP_LEARNING RAY_TRACING);
    const FROM_GFX11: Self = with!(FROM_GFX10 NAVI2 HALF_REGISTERS PACKED_WORK_ITEM_IDS ARCHITECTED_SCRATCH WIDE_SWIZZLE);
    const GFX11: Self = with!(FROM_GFX11 PERMUTES_WITHIN_32);
    const GFX12: Self = with!(FROM_GFX11 SCALAR_FLOAT FP8 OCP_FP8 ARCHITECTED_GROUP_IDS FIXED_IEEE_MODE STRIDE_SCALE);
}

impl Processor {
    const fn new(
        name: &'static str,
        elf_mach: u8,
        version: [u8; 3],
        own: Features,
        chips: &'static [&'static str],
    ) -> Self {
        let (generation, shared) = match version[0] {
            6 => (Generation::Gfx6, Features::GFX6),
            7 => (Generation::Gfx7, Features::GFX7),
            8 => (Generation::Gfx8, Features::GFX8),
            9 => (Generation::Gfx9, Features::GFX9),
            10 => (Generation::Gfx10, Features::GFX10),
            11 => (Generation::Gfx11, Features::GFX11),
            _ => (Generation::Gfx12, Features::GFX12),
        };
        let features = shared.union(own);
        Self {
            name,
            chips,
            elf_mach,
            version,
            generation,
            features,
            lds_bytes: match generation {
                Generation::Gfx6 => 32 << 10,
                _ if features.contains(Features::CDNA4) => 160 << 10,
                _ => 64 << 10,
            },
            lds_granule: match generation {
                Generation::Gfx6 => 256,
                _ if features.contains(Features::CDNA4) => 1280,
                _ if features.contains(Features::RDNA2) => 1024,
                _ => 512,
            },
            wave_lanes: if features.contains(Features::WAVE32) {
                32
            } else {
                64
            },
        }
    }

    const fn vliw(
        name: &'static str,
        elf_mach: u8,
        wave_lanes: u32,
        own: Features,
        chips: &'static [&'static str],
    ) -> Self {
        Self {
            version: [0; 3],
            features: own.union(Features::VLIW),
            wave_lanes,
            ..Self::new(name, elf_mach, [6, 0, 0], own, chips)
        }
    }

    /// Whether code for this processor runs on `other`.
    pub fn covers(&self, other: &Self) -> bool {
        let family = |processor: &Self| {
            let later = processor.features.intersection(with!(CDNA1 CDNA3 RDNA2));
            (processor.generation, later)
        };
        self == other || self.features.contains(Features::GENERIC) && family(self) == family(other)
    }
}

macro_rules! processors {
    ($($name:literal $mach:literal $version:tt [$($feature:ident)*] $chips:tt;)*) => {
        /// Every processor from GCN on.
        pub static PROCESSORS: &[Processor] =
            &[$(Processor::new($name, $mach, $version, with!($($feature)*), &$chips)),*];
    };
}

processors! {
    "gfx600" 0x20 [6, 0, 0] [] ["tahiti"];
    "gfx601" 0x21 [6, 0, 1] [] ["pitcairn", "verde"];
    "gfx602" 0x3a [6, 0, 2] [] ["hainan", "oland"];
    "gfx700" 0x22 [7, 0, 0] [APU] ["kaveri"];
    "gfx701" 0x23 [7, 0, 1] [] ["hawaii"];
    "gfx702" 0x24 [7, 0, 2] [] [];
    "gfx703" 0x25 [7, 0, 3] [APU] ["kabini", "mullins"];
    "gfx704" 0x26 [7, 0, 4] [] ["bonaire"];
    "gfx705" 0x3b [7, 0, 5] [APU] [];
    "gfx801" 0x28 [8, 0, 1] [APU XNACK] ["carrizo", "bristol-ridge"];
    "gfx802" 0x29 [8, 0, 2] [SGPR_INIT_BUG] ["iceland", "tonga"];
    "gfx803" 0x2a [8, 0, 3] [] ["fiji", "polaris", "polaris10", "polaris11", "polaris12"];
    "gfx805" 0x3c [8, 0, 5] [SGPR_INIT_BUG] ["tongapro"];
    "gfx810" 0x2b [8, 1, 0] [APU XNACK PACKED_D16 D16_IMAGE_STORE_BUG] ["stoney"];
    "gfx900" 0x2c [9, 0, 0] [MAD_MIX] ["vega10"];
    "gfx902" 0x2d [9, 0, 2] [APU MAD_MIX] ["raven", "picasso"];
    "gfx904" 0x2e [9, 0, 4] [FMA_MIX] ["vega12"];
    "gfx906" 0x2f [9, 0, 6] [SRAMECC FMA_MIX DEEP_LEARNING] ["vega20"];
    "gfx909" 0x31 [9, 0, 9] [APU MAD_MIX] ["raven2"];
    "gfx90c" 0x32 [9, 0, 12] [APU MAD_MIX] ["renoir", "cezanne"];
    "gfx9-generic" 0x51 [9, 0, 0] [GENERIC] [];
    "gfx908" 0x30 [9, 0, 8] [MI100] ["mi100", "arcturus"];
    "gfx90a" 0x3f [9, 0, 10] [MI200] ["mi200", "mi210", "mi250", "mi250x", "aldebaran"];
    "gfx942" 0x4c [9, 4, 2] [MI300 FP8 XF32 FP8_VOP1_BUG] ["mi300", "mi300a", "mi300x", "mi325x"];
    "gfx950" 0x4f [9, 5, 0] [MI300 CDNA4 FP8 OCP_FP8] ["mi350", "mi350x", "mi355x"];
    "gfx9-4-generic" 0x5f [9, 4, 0] [MI300 GENERIC] [];
    "gfx1010" 0x33 [10, 1, 0] [XNACK] ["navi10"];
    "gfx1011" 0x34 [10, 1, 1] [XNACK DEEP_LEARNING] ["navi12"];
    "gfx1012" 0x35 [10, 1, 2] [XNACK DEEP_LEARNING] ["navi14"];
    "gfx1013" 0x42 [10, 1, 3] [APU XNACK RAY_TRACING] ["cyan-skillfish"];
    "gfx10-1-generic" 0x52 [10, 1, 0] [XNACK GENERIC] [];
    "gfx1030" 0x36 [10, 3, 0] [NAVI2] ["navi21"];
    "gfx1031" 0x37 [10, 3, 1] [NAVI2] ["navi22"];
    "gfx1032" 0x38 [10, 3, 2] [NAVI2] ["navi23"];
    "gfx1033" 0x39 [10, 3, 3] [APU NAVI2] ["vangogh"];
    "gfx1034" 0x3e [10, 3, 4] [NAVI2] ["navi24"];
    "gfx1035" 0x3d [10, 3, 5] [APU NAVI2] ["rembrandt"];
    "gfx1036" 0x45 [10, 3, 6] [APU NAVI2] ["raphael"];
    "gfx10-3-generic" 0x53 [10, 3, 0] [NAVI2 GENERIC] [];
    "gfx1100" 0x41 [11, 0, 0] [MORE_VGPRS FEW_INITIAL_SGPRS_BUG] ["navi31"];
    "gfx1101" 0x46 [11, 0, 1] [MORE_VGPRS] ["navi32"];
    "gfx1102" 0x47 [11, 0, 2] [FEW_INITIAL_SGPRS_BUG] ["navi33"];
    "gfx1103" 0x44 [11, 0, 3] [APU] ["phoenix"];
    "gfx1150" 0x43 [11, 5, 0] [APU SCALAR_FLOAT] ["strix-point"];
    "gfx1151" 0x4a [11, 5, 1] [APU SCALAR_FLOAT MORE_VGPRS] ["strix-halo"];
    "gfx1152" 0x55 [11, 5, 2] [APU SCALAR_FLOAT] ["krackan-point"];
    "gfx1153" 0x58 [11, 5, 3] [APU SCALAR_FLOAT] [];
    "gfx11-generic" 0x54 [11, 0, 3] [GENERIC FEW_INITIAL_SGPRS_BUG] [];
    "gfx1200" 0x48 [12, 0, 0] [MORE_VGPRS] ["navi44"];
    "gfx1201" 0x4e [12, 0, 1] [MORE_VGPRS] ["navi48"];
    "gfx12-generic" 0x59 [12, 0, 0] [GENERIC] [];
}

/// Evergreen and Northern Islands.
pub static VLIW_PROCESSORS: &[Processor] = &[
    Processor::vliw("cedar", 0x08, 32, with!(), &["palm"]),
    Processor::vliw("redwood", 0x0b, 64, with!(), &[]),
    Processor::vliw("sumo", 0x0c, 64, with!(), &["sumo2"]),
    Processor::vliw("juniper", 0x0a, 64, with!(), &[]),
    Processor::vliw("cypress", 0x09, 64, with!(VLIW_DOUBLES), &["hemlock"]),
    Processor::vliw("caicos", 0x0e, 64, with!(), &[]),
    Processor::vliw("turks", 0x10, 64, with!(), &[]),
    Processor::vliw("barts", 0x0d, 64, with!(), &[]),
    Processor::vliw("cayman", 0x0f, 64, with!(VLIW4 VLIW_DOUBLES), &["aruba"]),
];
