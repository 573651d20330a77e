//! The table of ALU instructions.

use wavesmith_isa::{Features, Name, Number, Relation, Target, Update};

/// The slots of a bundle that can run an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// Its destination's channel, or else the transcendental slot.
    Any,
    Vector,
    Trans,
    /// x, y and z together, and w too if the result goes there.
    Three,
    /// x, y, z and w together.
    Four,
    Absent,
}

/// The families of instructions, each with what tells its members apart. In the table, a class
/// follows its opcode in brackets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AluClass {
    Plain,
    /// Compares two sources, and gives 1.0 or 0.0.
    SetFloat(Relation, Number),
    /// Compares two sources, and gives -1 or 0.
    SetMask(Relation, Number),
    /// Compares the first source with zero, and gives the second or the third.
    Choose(Relation, Number),
    /// Compares two sources, and sets the predicate.
    Predicate(Relation, Number),
    /// Sets the predicate in another way: from a counter of nesting, from f64, or to a constant.
    OtherPredicate,
    /// Kills pixels.
    Kill,
    Interpolate,
    /// An atomic on LDS.
    Atomic(Update),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Float,
    Integer,
    Double,
    Lds,
}

struct Row {
    opcode: u16,
    sources: u8,
    /// With five slots, and with four.
    units: [Unit; 2],
    kind: Kind,
    class: AluClass,
}

macro_rules! alu_ops {
    ($($sources:literal $kind:ident $five:ident $four:ident: $($name:ident $opcode:literal $([$class:expr])?)*;)*) => {
        #[allow(non_camel_case_types)]
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum AluOp { $($($name,)*)* }

        static ROWS: &[Row] = {
            use {AluClass::*, Number::*, Relation::*, Update::*};
            &[$($(Row {
                opcode: $opcode,
                sources: $sources,
                units: [Unit::$five, Unit::$four],
                kind: Kind::$kind,
                // The first of these is the row's own class, if it has one.
                class: [$($class,)? Plain][0],
            },)*)*]
        };

        impl AluOp {
            pub const ALL: &[Self] = &[$($(Self::$name,)*)*];

            /// For suggestions, in the order of [`ALL`](Self::ALL).
            pub const NAMES: &[&str] = &[$($(stringify!($name),)*)*];

            /// By its name in lower case.
            pub fn from_name(name: &str) -> Option<Self> {
                match name {
                    $($(stringify!($name) => Some(Self::$name),)*)*
                    _ => None,
                }
            }
        }
    };
}

alu_ops! {
    0 Integer Any Vector: alu_nop 0x1a pred_set_clr 0x26 [OtherPredicate] group_barrier 0x54;
    0 Integer Any Absent: group_seq_begin 0x55 group_seq_end 0x56 set_cf_idx0 0x58 set_cf_idx1 0x59;
    1 Float Any Vector:
        fract 0x10 trunc 0x11 ceil 0x12 rndne 0x13 floor 0x14 pred_set_inv 0x24 [OtherPredicate]
        pred_set_restore 0x27 [OtherPredicate] flt_to_int 0x50;
    1 Integer Any Vector: mov 0x19 not_int 0x33 bfrev_int 0x51;
    2 Float Any Vector:
        add 0x00 mul 0x01 mul_ieee 0x02 max 0x03 min 0x04 max_dx10 0x05 min_dx10 0x06
        sete 0x08 [SetFloat(Eq, Float)] setgt 0x09 [SetFloat(Gt, Float)]
        setge 0x0a [SetFloat(Ge, Float)] setne 0x0b [SetFloat(NotEq, Float)]
        sete_dx10 0x0c [SetMask(Eq, Float)] setgt_dx10 0x0d [SetMask(Gt, Float)]
        setge_dx10 0x0e [SetMask(Ge, Float)] setne_dx10 0x0f [SetMask(NotEq, Float)]
        pred_sete 0x20 [Predicate(Eq, Float)] pred_setgt 0x21 [Predicate(Gt, Float)]
        pred_setge 0x22 [Predicate(Ge, Float)] pred_setne 0x23 [Predicate(NotEq, Float)]
        pred_set_pop 0x25 [OtherPredicate] pred_sete_push 0x28 [OtherPredicate]
        pred_setgt_push 0x29 [OtherPredicate] pred_setge_push 0x2a [OtherPredicate]
        pred_setne_push 0x2b [OtherPredicate] kille 0x2c [Kill] killgt 0x2d [Kill]
        killge 0x2e [Kill] killne 0x2f [Kill];
    2 Integer Any Vector:
        ashr_int 0x15 lshr_int 0x16 lshl_int 0x17 pred_setgt_uint 0x1e [Predicate(Gt, Unsigned)]
        pred_setge_uint 0x1f [Predicate(Ge, Unsigned)] and_int 0x30 or_int 0x31 xor_int 0x32
        add_int 0x34 sub_int 0x35 max_int 0x36 min_int 0x37 max_uint 0x38 min_uint 0x39
        sete_int 0x3a [SetMask(Eq, Signed)] setgt_int 0x3b [SetMask(Gt, Signed)]
        setge_int 0x3c [SetMask(Ge, Signed)] setne_int 0x3d [SetMask(NotEq, Signed)]
        setgt_uint 0x3e [SetMask(Gt, Unsigned)] setge_uint 0x3f [SetMask(Ge, Unsigned)]
        killgt_uint 0x40 [Kill] killge_uint 0x41 [Kill] pred_sete_int 0x42 [Predicate(Eq, Signed)]
        pred_setgt_int 0x43 [Predicate(Gt, Signed)] pred_setge_int 0x44 [Predicate(Ge, Signed)]
        pred_setne_int 0x45 [Predicate(NotEq, Signed)] kille_int 0x46 [Kill] killgt_int 0x47 [Kill]
        killge_int 0x48 [Kill] killne_int 0x49 [Kill] pred_sete_push_int 0x4a [OtherPredicate]
        pred_setgt_push_int 0x4b [OtherPredicate] pred_setge_push_int 0x4c [OtherPredicate]
        pred_setne_push_int 0x4d [OtherPredicate] pred_setlt_push_int 0x4e [OtherPredicate]
        pred_setle_push_int 0x4f [OtherPredicate] addc_uint 0x52 subb_uint 0x53 set_mode 0x57
        set_lds_size 0x5a;
    2 Integer Absent Vector: mul_int24 0x5b mulhi_int24 0x5c;
    1 Float Absent Vector: flt_to_int_trunc 0x5d;
    1 Float Trans Three:
        exp_ieee 0x81 log_clamped 0x82 log_ieee 0x83 recip_clamped 0x84 recip_ff 0x85
        recip_ieee 0x86 recipsqrt_clamped 0x87 recipsqrt_ff 0x88 recipsqrt_ieee 0x89 sqrt_ieee 0x8a
        sin 0x8d cos 0x8e;
    2 Integer Trans Four: mullo_int 0x8f mulhi_int 0x90 mullo_uint 0x91 mulhi_uint 0x92;
    1 Integer Trans Absent: recip_int 0x93 recip_uint 0x94;
    2 Double Trans Three:
        recip_64 0x95 recip_clamped_64 0x96 recipsqrt_64 0x97 recipsqrt_clamped_64 0x98
        sqrt_64 0x99;
    1 Float Trans Vector: flt_to_uint 0x9a;
    1 Integer Trans Vector: int_to_flt 0x9b uint_to_flt 0x9c;
    1 Float Vector Vector:
        flt32_to_flt16 0xa2 flt_to_uint4 0xae flt_to_int_rpi 0xb0 flt_to_int_floor 0xb1
        mul_prev 0xd1 mul_ieee_prev 0xd2 add_prev 0xd3 interp_load_p0 0xe0 [Interpolate]
        interp_load_p10 0xe1 [Interpolate] interp_load_p20 0xe2 [Interpolate];
    1 Integer Vector Vector:
        flt16_to_flt32 0xa3 ubyte0_flt 0xa4 ubyte1_flt 0xa5 ubyte2_flt 0xa6 ubyte3_flt 0xa7
        bcnt_int 0xaa ffbh_uint 0xab ffbl_int 0xac ffbh_int 0xad mbcnt_32hi_int 0xb3
        offset_to_flt 0xb4 bcnt_accum_prev_int 0xb6 mbcnt_32lo_accum_prev_int 0xb7 mova_int 0xcc
        store_flags 0xda load_store_flags 0xdb;
    2 Float Vector Vector:
        dot_ieee 0xaf dot 0xd0 muladd_prev 0xd4 muladd_ieee_prev 0xd5 interp_x 0xd8 [Interpolate]
        interp_z 0xd9 [Interpolate];
    2 Integer Vector Vector:
        bfm_int 0xa0 mulhi_uint24 0xb2 mul_uint24 0xb5 sad_accum_prev_uint 0xcf;
    1 Float Four Four: max4 0xc1;
    2 Float Four Four:
        dot4 0xbe dot4_ieee 0xbf cube 0xc0 interp_xy 0xd6 [Interpolate]
        interp_zw 0xd7 [Interpolate];
    1 Double Vector Vector: frexp_64 0xc4 fract_64 0xc6 flt64_to_flt32 0xcd flt32_to_flt64 0xce;
    2 Double Vector Vector:
        sete_64 0xb8 setne_64 0xb9 setgt_64 0xba setge_64 0xbb min_64 0xbc max_64 0xbd
        ldexp_64 0xc5 pred_setgt_64 0xc7 [OtherPredicate] pred_sete_64 0xc8 [OtherPredicate]
        pred_setge_64 0xc9 [OtherPredicate] mul_64 0xca add_64 0xcb;

    3 Integer Vector Vector:
        bfe_uint 0x04 bfe_int 0x05 bfi_int 0x06 lerp_uint 0x0b bit_align_int 0x0c
        byte_align_int 0x0d sad_accum_uint 0x0e sad_accum_hi_uint 0x0f muladd_uint24 0x10;
    3 Integer Absent Vector: muladd_int24 0x08;
    3 Double Vector Vector: fma 0x07 cndne_64 0x09 fma_64 0x0a;
    3 Float Any Vector:
        muladd 0x14 muladd_m2 0x15 muladd_m4 0x16 muladd_d2 0x17 muladd_ieee 0x18
        cnde 0x19 [Choose(Eq, Float)] cndgt 0x1a [Choose(Gt, Float)] cndge 0x1b [Choose(Ge, Float)];
    3 Integer Any Vector:
        cnde_int 0x1c [Choose(Eq, Signed)] cndgt_int 0x1d [Choose(Gt, Signed)]
        cndge_int 0x1e [Choose(Ge, Signed)];
    3 Float Trans Vector: mul_lit 0x1f;

    1 Lds Vector Vector:
        lds_read_ret 0x32 lds_read_rel_ret 0x33 lds_byte_read_ret 0x36 lds_ubyte_read_ret 0x37
        lds_short_read_ret 0x38 lds_ushort_read_ret 0x39;
    2 Lds Vector Vector:
        lds_add 0x00 [Atomic(Add)] lds_sub 0x01 [Atomic(Sub)] lds_rsub 0x02 [Atomic(ReverseSub)]
        lds_inc 0x03 [Atomic(Increment)] lds_dec 0x04 [Atomic(Decrement)]
        lds_min_int 0x05 [Atomic(SignedMin)] lds_max_int 0x06 [Atomic(SignedMax)]
        lds_min_uint 0x07 [Atomic(UnsignedMin)] lds_max_uint 0x08 [Atomic(UnsignedMax)]
        lds_and 0x09 [Atomic(And)] lds_or 0x0a [Atomic(Or)] lds_xor 0x0b [Atomic(Xor)]
        lds_write 0x0d lds_byte_write 0x12 lds_short_write 0x13 lds_add_ret 0x20 [Atomic(Add)]
        lds_sub_ret 0x21 [Atomic(Sub)] lds_rsub_ret 0x22 [Atomic(ReverseSub)]
        lds_inc_ret 0x23 [Atomic(Increment)] lds_dec_ret 0x24 [Atomic(Decrement)]
        lds_min_int_ret 0x25 [Atomic(SignedMin)] lds_max_int_ret 0x26 [Atomic(SignedMax)]
        lds_min_uint_ret 0x27 [Atomic(UnsignedMin)] lds_max_uint_ret 0x28 [Atomic(UnsignedMax)]
        lds_and_ret 0x29 [Atomic(And)] lds_or_ret 0x2a [Atomic(Or)] lds_xor_ret 0x2b [Atomic(Xor)]
        lds_xchg_ret 0x2d [Atomic(Swap)] lds_read2_ret 0x34;
    3 Lds Vector Vector:
        lds_mskor 0x0c [Atomic(MaskOr)] lds_write_rel 0x0e lds_write2 0x0f
        lds_cmp_store 0x10 [Atomic(CompareSwap)] lds_cmp_store_spf 0x11
        lds_mskor_ret 0x2c [Atomic(MaskOr)] lds_xchg_rel_ret 0x2e lds_xchg2_ret 0x2f
        lds_cmp_xchg_ret 0x30 [Atomic(CompareSwap)] lds_cmp_xchg_spf_ret 0x31
        lds_readwrite_ret 0x35;
}

/// The three layouts of an instruction's second dword, each with opcodes of its own.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Layout {
    TwoSources,
    ThreeSources,
    Lds,
}

impl Row {
    const fn layout(&self) -> Layout {
        match (self.kind, self.sources) {
            (Kind::Lds, _) => Layout::Lds,
            (_, 3) => Layout::ThreeSources,
            _ => Layout::TwoSources,
        }
    }
}

static BY_OPCODE: [[Option<AluOp>; 256]; 3] = {
    let (mut table, mut index) = ([[None; 256]; 3], 0);
    while index < ROWS.len() {
        let row = &ROWS[index];
        table[row.layout() as usize][row.opcode as usize] = Some(AluOp::ALL[index]);
        index += 1;
    }
    table
};

impl AluOp {
    fn row(self) -> &'static Row {
        &ROWS[self as usize]
    }

    pub(crate) fn from_opcode(layout: Layout, opcode: u64) -> Option<Self> {
        *BY_OPCODE[layout as usize].get(opcode as usize)?
    }

    pub(crate) fn opcode(self) -> u64 {
        self.row().opcode.into()
    }

    pub(crate) fn layout(self) -> Layout {
        self.row().layout()
    }

    pub fn name(self) -> Name {
        Name::new(Self::NAMES[self as usize])
    }

    pub fn class(self) -> AluClass {
        self.row().class
    }

    pub fn sources(self) -> usize {
        self.row().sources.into()
    }

    pub fn unit(self, target: Target) -> Unit {
        match self.row().kind {
            Kind::Double if !target.has(Features::VLIW_DOUBLES) => Unit::Absent,
            _ => self.row().units[usize::from(target.has(Features::VLIW4))],
        }
    }

    pub(crate) fn reads_floats(self) -> bool {
        self.row().kind == Kind::Float || self == Self::fma
    }

    pub fn is_lds(self) -> bool {
        self.layout() == Layout::Lds
    }

    /// Only such an instruction has `abs`, `omod`, a write mask and the two updates.
    pub fn has_all_modifiers(self) -> bool {
        self.layout() == Layout::TwoSources
    }

    /// Whether its text has a destination.
    pub fn has_result(self) -> bool {
        !self.is_lds() && self.sources() > 0
    }

    /// Whether it sets the predicate or kills pixels.
    pub(crate) fn is_test(self) -> bool {
        matches!(
            self.class(),
            AluClass::Predicate(..) | AluClass::OtherPredicate | AluClass::Kill
        )
    }

    /// Whether its slots work together on different sources.
    pub(crate) fn is_reduction(self) -> bool {
        self.row().units[0] == Unit::Four
    }

    /// How many results it adds to the LDS output queues A and B.
    pub fn queued_results(self) -> [u8; 2] {
        use AluOp::*;
        let has_two = matches!(
            self,
            lds_read_rel_ret | lds_read2_ret | lds_xchg_rel_ret | lds_xchg2_ret
        );
        [self.is_lds() && self.opcode() >= 0x20, has_two].map(u8::from)
    }
}
