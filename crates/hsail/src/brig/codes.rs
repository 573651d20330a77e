//! BRIG's enumerations.

use super::types::Types;
use crate::{Checked, malformed};

/// An enumeration whose codes count up from `$first`.
macro_rules! codes {
    ($($name:ident $what:literal from $first:literal: $($variant:ident)+;)*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name {
            $($variant),+
        }

        impl $name {
            pub fn from_code(code: u8) -> Checked<Self> {
                let found = code.checked_sub($first).and_then(|index| [$(Self::$variant),+].get(usize::from(index)));
                found.copied().ok_or_else(|| malformed(format!("{code} is no {}", $what)))
            }
        }
    )*};
}

codes! {
    Segment "segment" from 1: Flat Global Readonly Kernarg Group Private Spill Arg;
    Linkage "linkage" from 0: None Program Module Function Arg;
    Order "memory order" from 1: Relaxed Acquire Release AcquireRelease;
    Scope "memory scope" from 1: WorkItem Wavefront WorkGroup Agent System;
    Atomic "atomic operation" from 0:
        Add And Cas Exch Ld Max Min Or St Sub WrapDec WrapInc Xor
        WaitEq WaitNe WaitLt WaitGte TimeoutEq TimeoutNe TimeoutLt TimeoutGte;
    Compare "comparison" from 0:
        Eq Ne Lt Le Gt Ge Equ Neu Ltu Leu Gtu Geu Num Nan
        Seq Sne Slt Sle Sgt Sge Sgeu Sequ Sneu Sltu Sleu Snum Snan Sgtu;
}

impl Segment {
    pub fn address_bits(self) -> u32 {
        match self {
            Self::Flat | Self::Global | Self::Readonly | Self::Kernarg => 64,
            Self::Group | Self::Private | Self::Spill | Self::Arg => 32,
        }
    }
}

/// Which way a result is rounded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Nearest,
    Zero,
    Up,
    Down,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Rounding {
    /// `None` leaves it to the module.
    pub direction: Option<Direction>,
    pub saturates: bool,
}

impl Rounding {
    /// The signalling forms differ only in an exception, which nothing here traps.
    pub fn from_code(code: u8) -> Checked<Self> {
        use Direction::*;
        match code {
            0 | 1 => Ok(Self::default()),
            2..=21 => Ok(Self {
                direction: Some([Nearest, Zero, Up, Down][usize::from(code - 2) % 4]),
                saturates: matches!(code, 10..=13 | 18..=21),
            }),
            _ => Err(malformed(format!("{code} is no rounding mode"))),
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Packing {
    /// For each source, whether its lowest element stands for all.
    pub is_scalar: [bool; 2],
    pub saturates: bool,
}

impl Packing {
    pub fn from_code(code: u8) -> Checked<Self> {
        let is_scalar = match code {
            0 | 1 | 6 | 7 | 12 => [false, false],
            2 | 8 => [false, true],
            3 | 9 => [true, false],
            4 | 5 | 10 | 11 => [true, true],
            _ => return Err(malformed(format!("{code} is no packing control"))),
        };
        Ok(Self {
            is_scalar,
            saturates: code >= 7,
        })
    }
}

/// Each row has opcodes in the order of their codes, then the types that they take, and their source
/// types if they have a second.
macro_rules! opcodes {
    ($($($opcode:ident)+: $($types:ident)|+ $(<- $($sources:ident)|+)?;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Opcode {
            $($($opcode),+),*
        }

        const OPCODES: &[(Opcode, &str)] = &[$($((Opcode::$opcode, stringify!($opcode))),+),*];

        impl Opcode {
            pub fn types(self) -> (Types, Option<Types>) {
                match self {
                    $($(Self::$opcode)|+ => (
                        Types(0 $(| Types::$types.0)+),
                        None$(.or(Some(Types(0 $(| Types::$sources.0)+))))?,
                    ),)*
                }
            }
        }
    };
}

opcodes! {
    Nop: NONE;
    Abs Add: INTEGER | FLOAT | PACKED;
    Borrow Carry: INTEGER;
    Ceil CopySign: FLOAT | PACKED_FLOAT;
    Div: INTEGER | FLOAT | PACKED_FLOAT;
    Floor: FLOAT | PACKED_FLOAT;
    Fma: FLOAT;
    Fract: FLOAT | PACKED_FLOAT;
    Mad: INTEGER | FLOAT;
    Max Min Mul: INTEGER | FLOAT | PACKED;
    MulHi: INTEGER | PACKED_INTEGER;
    Neg: INTEGER | FLOAT | PACKED;
    Rem: INTEGER;
    Rint Sqrt: FLOAT | PACKED_FLOAT;
    Sub: INTEGER | FLOAT | PACKED;
    Trunc: FLOAT | PACKED_FLOAT;
    Mad24 Mad24Hi Mul24 Mul24Hi: INTEGER32;
    Shl Shr: INTEGER | PACKED_INTEGER;
    And Not Or: B1 | BITS;
    PopCount: INTEGER32 <- BITS;
    Xor: B1 | BITS;
    BitExtract BitInsert: INTEGER;
    BitMask BitRev BitSelect: BITS;
    FirstBit LastBit: INTEGER32 <- INTEGER;
    Combine: B64 | B128 <- BITS;
    Expand: BITS <- B64 | B128;
    Lda: INTEGER;
    Mov: B1 | BITS | B128 | INTEGER | FLOAT | SIGNAL;
    Shuffle UnpackHi UnpackLo: PACKED;
    Pack: PACKED <- INTEGER | FLOAT;
    Unpack: INTEGER | FLOAT <- PACKED;
    Cmov: B1 | BITS | PACKED;
    Class: B1 <- FLOAT;
    NCos NExp2: F32;
    NFma: FLOAT;
    NLog2: F32;
    NRcp NRsqrt: FLOAT;
    NSin: F32;
    NSqrt: FLOAT;
    BitAlign ByteAlign: B32;
    PackCvt: U8X4 <- F32;
    UnpackCvt: F32 <- U8X4;
    Lerp: U8X4;
    Sad: INTEGER32 <- INTEGER32 | U8X4 | U16X2;
    SadHi: U16X2 <- U8X4;
    SegmentP: B1 <- INTEGER64;
    FToS: INTEGER32 <- INTEGER64;
    SToF: INTEGER64 <- INTEGER32;
    Cmp: B1 | INTEGER | FLOAT | PACKED_INTEGER <- B1 | BITS | INTEGER | FLOAT | PACKED;
    Cvt: B1 | NARROW | INTEGER | FLOAT <- B1 | NARROW | INTEGER | FLOAT;
    Ld St: NARROW | INTEGER | FLOAT | B128 | SIGNAL;
    Atomic AtomicNoRet: BITS | INTEGER;
    Signal SignalNoRet: B64 | INTEGER64;
    MemFence RdImage LdImage StImage ImageFence QueryImage QuerySampler: NONE;
    Cbr: B1;
    Br: NONE;
    Sbr: INTEGER;
    Barrier WaveBarrier ArriveFbar InitFbar JoinFbar LeaveFbar ReleaseFbar WaitFbar: NONE;
    Ldf: INTEGER32;
    ActiveLaneCount ActiveLaneId: INTEGER32;
    ActiveLaneMask: B64;
    ActiveLanePermute: B1 | BITS | B128;
    Call: NONE;
    Scall: INTEGER;
    Icall: INTEGER64;
    Ret: NONE;
    Alloca CurrentWorkGroupSize CurrentWorkItemFlatId Dim GridGroups: INTEGER32;
    GridSize: INTEGER;
    PacketCompletionSig: SIGNAL;
    PacketId: INTEGER64;
    WorkGroupId WorkGroupSize: INTEGER32;
    WorkItemAbsId WorkItemFlatAbsId: INTEGER;
    WorkItemFlatId WorkItemId ClearDetectExcept GetDetectExcept SetDetectExcept: INTEGER32;
    AddQueueWriteIndex CasQueueWriteIndex LdQueueReadIndex LdQueueWriteIndex: INTEGER64;
    StQueueReadIndex StQueueWriteIndex Clock: INTEGER64;
    CuId DebugTrap GroupBasePtr: INTEGER32;
    KernargBasePtr: INTEGER64;
    LaneId MaxCuId MaxWaveId: INTEGER32;
    NullPtr: INTEGER;
    WaveId: INTEGER32;
}

impl Opcode {
    pub fn from_code(code: u16) -> Option<Self> {
        OPCODES.get(usize::from(code)).map(|row| row.0)
    }

    pub fn name(self) -> String {
        OPCODES[self as usize].1.to_ascii_lowercase()
    }

    pub fn is_name(word: &[u8]) -> bool {
        (OPCODES.iter()).any(|row| row.1.as_bytes().eq_ignore_ascii_case(word))
    }

    pub fn needs_images(self) -> bool {
        (Self::RdImage as u8..=Self::QuerySampler as u8).contains(&(self as u8))
    }
}
