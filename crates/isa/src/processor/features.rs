//! What sets one processor apart from another, and what each family has.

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
    /// It is of the RDNA line, whose compute units work in pairs and take a vector instruction for
    /// 32 lanes in each cycle.
    RDNA,
    /// A wave has 32 lanes or 64, as its kernel chooses.
    WAVE32,
    /// Every wave has all SGPRs, so a kernel does not ask for them.
    ALL_SGPRS,
    /// `v_fma_f32` is as fast as other f32 arithmetic, where elsewhere it takes four times as long.
    FAST_FMA,
    /// The speed of f64 arithmetic against f32's. With none of these, it is a sixteenth.
    HALF_RATE_F64,
    QUARTER_RATE_F64,
    EIGHTH_RATE_F64,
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

/// A set of features, and of the constants below.
macro_rules! with {
    ($($feature:ident)*) => {
        Features::empty()$(.union(Features::$feature))*
    };
}

/// The features that a whole family has.
impl Features {
    pub(super) const GFX6: Self = with!(LDS_LIMIT_IN_M0 FRACT_BUG NEGATIVE_LDS_BASE_BUG);
    pub(super) const GFX7: Self = with!(LDS_LIMIT_IN_M0 FLAT);
    pub(super) const FROM_GFX8: Self =
        with!(FLAT INVERSE_TWO_PI INLINE_F16 INTEGER_CLAMP HALF_MODE);
    pub(super) const GFX8: Self =
        with!(FROM_GFX8 LDS_LIMIT_IN_M0 LINEAR_BUFFERS_IN_BYTES LONG_SCRATCH_STRIDE SDWA_MAC);
    pub(super) const FROM_GFX9: Self = with!(
        FROM_GFX8 FLAT_SCRATCH_IS_POINTER GFX9_BUFFERS MIN_MAX_FLUSHES FULL_RANGE_SINE
        MAC_KEEPS_HIGH_HALF UNALIGNED_LDS SWIZZLE_ROTATES PACKED_D16 FAST_FMA
    );
    pub(super) const GFX9: Self = with!(FROM_GFX9 XNACK LONG_SCRATCH_STRIDE);
    pub(super) const MI100: Self =
        with!(SRAMECC FMA_MIX DEEP_LEARNING CDNA1 ACCUMULATORS HALF_RATE_F64);
    pub(super) const MI200: Self =
        with!(MI100 CDNA2 WIDE_SHIFT_BUG UNIFIED_REGISTERS PACKED_WORK_ITEM_IDS PRELOADS_ARGUMENTS);
    pub(super) const MI300: Self = with!(MI200 CDNA3 ARCHITECTED_SCRATCH);
    pub(super) const FROM_GFX10: Self = with!(
        FROM_GFX9 FMA_MIX WAVE32 WIDE_CONSTANT_BUS CMPX_ONLY_EXEC KEEPS_OTHER_HALF ROW_DPP
        STORE_COUNTER RDNA_BUFFERS RDNA ALL_SGPRS
    );
    pub(super) const GFX10: Self = with!(FROM_GFX10 PERMUTES_WITHIN_32);
    pub(super) const NAVI2: Self = with!(RDNA2 DEEP_LEARNING RAY_TRACING);
    pub(super) const FROM_GFX11: Self = with!(FROM_GFX10 NAVI2 HALF_REGISTERS PACKED_WORK_ITEM_IDS ARCHITECTED_SCRATCH WIDE_SWIZZLE);
    pub(super) const GFX11: Self = with!(FROM_GFX11 PERMUTES_WITHIN_32);
    pub(super) const GFX12: Self = with!(FROM_GFX11 SCALAR_FLOAT FP8 OCP_FP8 ARCHITECTED_GROUP_IDS FIXED_IEEE_MODE STRIDE_SCALE);
}
