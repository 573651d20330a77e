//! What kind of thing an instruction does, and the properties that go with that kind.
//!
//! A family such as the comparisons has hundreds of members that differ only in such properties. So
//! code that handles a family matches on its class, and needs no list of the members.

use crate::Element;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OpClass {
    /// It belongs to no family, so code that cares about it names the [`Op`](crate::Op).
    Plain,
    /// Copies or swaps registers, and computes nothing.
    CopyRegister,
    /// Puts its result together from parts of its sources, and may leave other parts out.
    Merge,
    Bitwise(Logic),
    /// Takes one of its first two sources from the other.
    Subtract,
    Compare(Relation, Number),
    /// Tests which of ten classes a float is in.
    ClassTest,
    /// Sets EXEC to the source combined with EXEC, and gives the old EXEC.
    SaveExec(Logic),
    /// The same, but gives the new EXEC.
    WriteExec(Logic),
    /// Holds the wave until earlier work has finished.
    Wait,
    /// Sends a message out of the compute unit.
    Message,
    /// Integer arithmetic, or a step of an f32 division, that takes four times as long as usual.
    QuarterRate,
    /// Needs the f64 multiplier, and so takes twice as long as other f64 arithmetic.
    DoubleMultiply,
    /// `(from, to, count)`: converts `count` elements to or from floats of at most 8 bits.
    Convert(Element, Element, u8),
    /// The same for any narrowing whose rounding follows the random bits of the second source.
    ConvertStochastically(Element, Element, u8),
    /// A dot product of four 8-bit floats, with the format of each source.
    SmallFloatDot(Element, Element),
    /// A matrix product. [`Matrix`](crate::Matrix) explains the fields.
    Product {
        size: u8,
        depth: u8,
        blocks: u8,
        result: Element,
        factors: [Element; 2],
    },
    /// A load or a store of this much for each address.
    Move(Datum),
    Atomic(Update, Datum),
    /// A load that then transposes elements of so many bits among neighbouring lanes.
    Transpose(Datum, u8),
    /// A load or a store of those of 32 VGPRs whose bits are set in M0.
    RegisterBlock,
    /// A buffer access that converts so many channels between a format in memory and registers.
    Channels(u8),
    /// The same, with 16 bits for each channel in the registers.
    ShortChannels(u8),
    /// An image access whose address has these parts besides its coordinates.
    Image(&'static [ImagePart]),
    RayTrace,
    /// It works on the state of the graphics pipeline.
    Graphics,
}

/// When a comparison holds. As a number it has a bit for each outcome: from the lowest, less,
/// equal, greater and unordered. Integers are never unordered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relation {
    Never,
    Lt,
    Eq,
    Le,
    Gt,
    /// Less or greater.
    Lg,
    Ge,
    Ordered,
    Unordered,
    NotGe,
    NotLg,
    NotGt,
    NotLe,
    NotEq,
    NotLt,
    Always,
}

/// How a comparison reads its sources. Their types give the width.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Number {
    Signed,
    Unsigned,
    Float,
}

/// A bitwise operation. `AndNotFirst` is `!first & second`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Logic {
    And,
    Or,
    Xor,
    AndNotFirst,
    AndNotSecond,
    OrNotFirst,
    OrNotSecond,
    Nand,
    Nor,
    Xnor,
}

/// What lies at one address. A load extends a byte or a short to its register's size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Datum {
    Byte,
    SignedByte,
    Short,
    SignedShort,
    Dwords(u8),
}

impl Datum {
    pub fn bytes(self) -> u8 {
        match self {
            Self::Byte | Self::SignedByte => 1,
            Self::Short | Self::SignedShort => 2,
            Self::Dwords(count) => 4 * count,
        }
    }

    pub fn is_signed(self) -> bool {
        matches!(self, Self::SignedByte | Self::SignedShort)
    }
}

/// What an atomic does to the value in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Update {
    Swap,
    /// Stores each dword whose top bit is set, without that bit.
    ConditionalSwap,
    CompareSwap,
    Add,
    Sub,
    /// Subtracts the value in memory from the data.
    ReverseSub,
    /// Stops at zero.
    SaturatingSub,
    /// Subtracts only if the result would not be below zero.
    ConditionalSub,
    /// Subtracts the first operand if it can, and else adds the second.
    Wrap,
    /// Counts up to the data, and then starts again at zero.
    Increment,
    /// Counts down to zero, and then starts again at the data.
    Decrement,
    SignedMin,
    SignedMax,
    UnsignedMin,
    UnsignedMax,
    And,
    Or,
    Xor,
    /// Clears the bits of the first operand, and sets those of the second.
    MaskOr,
    FloatAdd,
    FloatMin,
    FloatMax,
    FloatCompareSwap,
    /// Of two f16 in a dword.
    HalvesAdd,
    /// Of two bf16 in a dword.
    BrainHalvesAdd,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ImagePart {
    /// Texel offsets, packed into one register.
    Offset,
    /// What is added to the level of detail.
    Bias,
    /// The depth to compare with.
    Reference,
    Gradients,
    /// Gradients of 16 bits each.
    ShortGradients,
    /// A level of detail, or a mip level. It is packed with the coordinates.
    Level,
    /// The least level of detail, packed in the same way.
    LevelClamp,
    /// The level of detail is zero, and takes no register.
    LevelZero,
}
