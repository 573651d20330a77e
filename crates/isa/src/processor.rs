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
    /// GCN5, Vega.
    Gfx9,
}

bitflags::bitflags! {
    /// What sets one processor apart from another.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct Features: u64 {
        /// Shares memory with the host, and has the HSA full profile.
        const APU = 1 << 0;
        /// Can replay faulting accesses, so `xnack` may appear in its target name.
        const XNACK = 1 << 1;
        /// Has optional ECC on its SRAM, so `sramecc` may appear in its target name.
        const SRAMECC = 1 << 2;
        /// Has the flat address space.
        const FLAT = 1 << 3;
        /// M0 bounds every LDS access.
        const LDS_LIMIT_IN_M0 = 1 << 4;
        /// FLAT_SCRATCH holds a 64-bit address, not a size and an offset.
        const FLAT_SCRATCH_IS_POINTER = 1 << 5;
        /// A buffer's range check depends on the instruction, not on the stride, and leaves out
        /// the scalar offset. Swizzled elements are always dwords.
        const GFX9_BUFFERS = 1 << 6;
        /// Float minimum and maximum follow the denormal mode.
        const MIN_MAX_FLUSHES = 1 << 7;
        /// Initialises SGPRs wrongly unless a kernel asks for exactly 96.
        const SGPR_INIT_BUG = 1 << 12;
        /// 1/(2π) is an inline constant.
        const INVERSE_TWO_PI = 1 << 16;
        /// `clamp` saturates integer results.
        const INTEGER_CLAMP = 1 << 17;
        /// 16-bit memory elements are packed two to a register.
        const PACKED_D16 = 1 << 18;
        /// `v_mac` has an SDWA form.
        const SDWA_MAC = 1 << 19;
        /// Has the unfused `v_mad_mix` instructions.
        const MAD_MIX = 1 << 20;
        /// Has the fused `v_fma_mix` instructions.
        const FMA_MIX = 1 << 21;
        /// Has the dot products, `v_fmac_f32` and `v_xnor_b32`.
        const DEEP_LEARNING = 1 << 22;
        /// An f16 operand of VOP3 can be an inline constant.
        const INLINE_F16 = 1 << 23;
        /// `v_fract` can round up to one, and `v_frexp` mishandles infinity and NaN.
        const FRACT_BUG = 1 << 32;
        /// Has f16 arithmetic, and f16 conversions follow its part of MODE.
        const HALF_MODE = 1 << 33;
        /// `v_sin` and `v_cos` take any angle, not only those within 256 turns.
        const FULL_RANGE_SINE = 1 << 34;
        /// `v_mac_f16`, `v_madak_f16` and `v_madmk_f16` keep their destination's high half.
        const MAC_KEEPS_HIGH_HALF = 1 << 35;
        /// An LDS address keeps its low bits, whatever the size of the access.
        const UNALIGNED_LDS = 1 << 36;
        /// `ds_swizzle_b32` has its rotate and FFT modes.
        const SWIZZLE_ROTATES = 1 << 37;
        /// A buffer that is not swizzled has its size in bytes, whatever its stride.
        const LINEAR_BUFFERS_IN_BYTES = 1 << 38;
        /// In a buffer that adds the lane to the index, the data format extends the stride.
        const LONG_SCRATCH_STRIDE = 1 << 39;
    }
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
    pub generation: Generation,
    pub features: Features,
    /// The most LDS that one work-group can have.
    pub lds_bytes: u32,
    pub wave_lanes: u32,
}

impl Generation {
    const fn features(self) -> Features {
        match self {
            Self::Gfx6 => Features::LDS_LIMIT_IN_M0.union(Features::FRACT_BUG),
            Self::Gfx7 => Features::LDS_LIMIT_IN_M0.union(Features::FLAT),
            Self::Gfx8 => Features::LDS_LIMIT_IN_M0
                .union(Features::FLAT)
                .union(Features::INVERSE_TWO_PI)
                .union(Features::INLINE_F16)
                .union(Features::INTEGER_CLAMP)
                .union(Features::HALF_MODE)
                .union(Features::LINEAR_BUFFERS_IN_BYTES)
                .union(Features::LONG_SCRATCH_STRIDE)
                .union(Features::SDWA_MAC),
            Self::Gfx9 => Features::FLAT
                .union(Features::FLAT_SCRATCH_IS_POINTER)
                .union(Features::GFX9_BUFFERS)
                .union(Features::MIN_MAX_FLUSHES)
                .union(Features::XNACK)
                .union(Features::INVERSE_TWO_PI)
                .union(Features::INLINE_F16)
                .union(Features::INTEGER_CLAMP)
                .union(Features::HALF_MODE)
                .union(Features::FULL_RANGE_SINE)
                .union(Features::MAC_KEEPS_HIGH_HALF)
                .union(Features::UNALIGNED_LDS)
                .union(Features::SWIZZLE_ROTATES)
                .union(Features::LONG_SCRATCH_STRIDE)
                .union(Features::PACKED_D16),
        }
    }

    const fn lds_bytes(self) -> u32 {
        match self {
            Self::Gfx6 => 32 << 10,
            Self::Gfx7 | Self::Gfx8 | Self::Gfx9 => 64 << 10,
        }
    }
}

macro_rules! processors {
    ($($name:ident $mach:literal $version:tt $generation:ident [$($feature:ident)*] $chips:tt;)*) => {
        /// Every processor that Wavesmith knows.
        pub static PROCESSORS: &[Processor] = &[$(Processor {
            name: stringify!($name),
            chips: &$chips,
            elf_mach: $mach,
            version: $version,
            generation: Generation::$generation,
            features: Generation::$generation.features()$(.union(Features::$feature))*,
            lds_bytes: Generation::$generation.lds_bytes(),
            wave_lanes: 64,
        }),*];
    };
}

processors! {
    gfx600 0x20 [6, 0, 0] Gfx6 [] ["tahiti"];
    gfx601 0x21 [6, 0, 1] Gfx6 [] ["pitcairn", "verde"];
    gfx602 0x3a [6, 0, 2] Gfx6 [] ["hainan", "oland"];
    gfx700 0x22 [7, 0, 0] Gfx7 [APU] ["kaveri"];
    gfx701 0x23 [7, 0, 1] Gfx7 [] ["hawaii"];
    gfx702 0x24 [7, 0, 2] Gfx7 [] [];
    gfx703 0x25 [7, 0, 3] Gfx7 [APU] ["kabini", "mullins"];
    gfx704 0x26 [7, 0, 4] Gfx7 [] ["bonaire"];
    gfx705 0x3b [7, 0, 5] Gfx7 [APU] [];
    gfx801 0x28 [8, 0, 1] Gfx8 [APU XNACK] ["carrizo", "bristol-ridge"];
    gfx802 0x29 [8, 0, 2] Gfx8 [SGPR_INIT_BUG] ["iceland", "tonga"];
    gfx803 0x2a [8, 0, 3] Gfx8 [] ["fiji", "polaris", "polaris10", "polaris11", "polaris12"];
    gfx805 0x3c [8, 0, 5] Gfx8 [SGPR_INIT_BUG] ["tongapro"];
    gfx810 0x2b [8, 1, 0] Gfx8 [APU XNACK PACKED_D16] ["stoney"];
    gfx900 0x2c [9, 0, 0] Gfx9 [MAD_MIX] ["vega10"];
    gfx902 0x2d [9, 0, 2] Gfx9 [APU MAD_MIX] ["raven", "picasso"];
    gfx904 0x2e [9, 0, 4] Gfx9 [FMA_MIX] ["vega12"];
    gfx906 0x2f [9, 0, 6] Gfx9 [SRAMECC FMA_MIX DEEP_LEARNING] ["vega20"];
    gfx909 0x31 [9, 0, 9] Gfx9 [APU MAD_MIX] ["raven2"];
    gfx90c 0x32 [9, 0, 12] Gfx9 [APU MAD_MIX] ["renoir", "cezanne"];
}
