//! The fields whose values have both a name and a meaning.

use GlobalWrite::*;
use wavesmith_isa::Update::{self, *};

/// What a `mem_rat` instruction does to global memory. The variants that return the old value have
/// the same meaning here, since it goes to a buffer that a compute kernel cannot read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GlobalWrite {
    Nothing,
    /// Stores the channels that its mask names.
    Dwords,
    /// Stores one element in the buffer's format.
    Typed,
    Atomic(Update),
    /// A narrow store, or one that treats its data as floats.
    Other,
}

/// What a vertex fetch reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Elements {
    pub count: u32,
    pub bits: u32,
    pub is_float: bool,
}

/// Makes the list of a field's names, and a function from its values to their meanings.
macro_rules! values {
    ($names:ident, $function:ident -> $ty:ty; $($value:literal $name:literal => $meaning:expr,)*) => {
        pub(crate) const $names: &[(u32, &str)] = &[$(($value, $name)),*];

        pub(crate) fn $function(value: u32) -> Option<$ty> {
            match value {
                $($value => Some($meaning),)*
                _ => None,
            }
        }
    };
}

values! {
    RAT_OPERATIONS, global_write -> GlobalWrite;
    0 "nop" => Nothing,
    1 "store_typed" => Typed,
    2 "store_raw" => Dwords,
    3 "store_raw_fdenorm" => Other,
    4 "cmpxchg_int" => Atomic(CompareSwap),
    5 "cmpxchg_flt" => Other,
    6 "cmpxchg_fdenorm" => Other,
    7 "add" => Atomic(Add),
    8 "sub" => Atomic(Sub),
    9 "rsub" => Atomic(ReverseSub),
    10 "min_int" => Atomic(SignedMin),
    11 "min_uint" => Atomic(UnsignedMin),
    12 "max_int" => Atomic(SignedMax),
    13 "max_uint" => Atomic(UnsignedMax),
    14 "and" => Atomic(And),
    15 "or" => Atomic(Or),
    16 "xor" => Atomic(Xor),
    17 "mskor" => Atomic(MaskOr),
    18 "inc_uint" => Atomic(Increment),
    19 "dec_uint" => Atomic(Decrement),
    20 "store_dword" => Dwords,
    21 "store_short" => Other,
    22 "store_byte" => Other,
    32 "nop_rtn" => Nothing,
    34 "xchg_rtn" => Atomic(Swap),
    35 "xchg_fdenorm_rtn" => Other,
    36 "cmpxchg_int_rtn" => Atomic(CompareSwap),
    37 "cmpxchg_flt_rtn" => Other,
    38 "cmpxchg_fdenorm_rtn" => Other,
    39 "add_rtn" => Atomic(Add),
    40 "sub_rtn" => Atomic(Sub),
    41 "rsub_rtn" => Atomic(ReverseSub),
    42 "min_int_rtn" => Atomic(SignedMin),
    43 "min_uint_rtn" => Atomic(UnsignedMin),
    44 "max_int_rtn" => Atomic(SignedMax),
    45 "max_uint_rtn" => Atomic(UnsignedMax),
    46 "and_rtn" => Atomic(And),
    47 "or_rtn" => Atomic(Or),
    48 "xor_rtn" => Atomic(Xor),
    49 "mskor_rtn" => Atomic(MaskOr),
    50 "inc_uint_rtn" => Atomic(Increment),
    51 "dec_uint_rtn" => Atomic(Decrement),
}

values! {
    FORMATS, elements -> Elements;
    1 "fmt_8" => Elements { count: 1, bits: 8, is_float: false },
    5 "fmt_16" => Elements { count: 1, bits: 16, is_float: false },
    6 "fmt_16_float" => Elements { count: 1, bits: 16, is_float: true },
    7 "fmt_8_8" => Elements { count: 2, bits: 8, is_float: false },
    13 "fmt_32" => Elements { count: 1, bits: 32, is_float: false },
    14 "fmt_32_float" => Elements { count: 1, bits: 32, is_float: true },
    15 "fmt_16_16" => Elements { count: 2, bits: 16, is_float: false },
    16 "fmt_16_16_float" => Elements { count: 2, bits: 16, is_float: true },
    26 "fmt_8_8_8_8" => Elements { count: 4, bits: 8, is_float: false },
    29 "fmt_32_32" => Elements { count: 2, bits: 32, is_float: false },
    30 "fmt_32_32_float" => Elements { count: 2, bits: 32, is_float: true },
    31 "fmt_16_16_16_16" => Elements { count: 4, bits: 16, is_float: false },
    32 "fmt_16_16_16_16_float" => Elements { count: 4, bits: 16, is_float: true },
    34 "fmt_32_32_32_32" => Elements { count: 4, bits: 32, is_float: false },
    35 "fmt_32_32_32_32_float" => Elements { count: 4, bits: 32, is_float: true },
    47 "fmt_32_32_32" => Elements { count: 3, bits: 32, is_float: false },
    48 "fmt_32_32_32_float" => Elements { count: 3, bits: 32, is_float: true },
}
