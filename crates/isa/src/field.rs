//! Bit fields of an instruction.

/// An instruction's first four dwords.
pub(crate) type Bits = u128;

/// A run of bits, and optionally a second run that holds the value's higher bits. Each is kept as
/// a rotation and a mask of the value, so that reading takes few operations. Both lie in the
/// same half of the [`Bits`], and the first rotation is 64 more for the upper one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Field {
    low_mask: u32,
    high_mask: u16,
    low_rotation: u8,
    high_rotation: u8,
}

pub(crate) const fn bits(shift: u8, width: u8) -> Field {
    Field {
        low_mask: (1 << width) - 1,
        high_mask: 0,
        low_rotation: shift,
        high_rotation: 0,
    }
}

pub(crate) const fn bit(shift: u8) -> Field {
    bits(shift, 1)
}

impl Field {
    /// Reads as zero and holds nothing.
    pub const NONE: Self = bits(0, 0);

    /// This field with `high` above it.
    pub const fn then(self, high: Self) -> Self {
        if !high.exists() {
            return self;
        }
        assert!(self.width() + high.width() <= 16);
        assert!(self.is_beside(high));
        Self {
            high_mask: (high.low_mask << self.width()) as u16,
            high_rotation: high.low_rotation.wrapping_sub(self.width()) % 64,
            ..self
        }
    }

    /// Whether both are in one half.
    pub const fn is_beside(self, other: Self) -> bool {
        self.is_upper() == other.is_upper()
    }

    #[inline]
    pub const fn is_upper(self) -> bool {
        self.low_rotation >= 64
    }

    /// The same field, so many dwords further on.
    pub const fn moved(self, dwords: u8) -> Self {
        Self {
            low_rotation: self.low_rotation + 32 * dwords,
            high_rotation: self.high_rotation + 32 * dwords,
            ..self
        }
    }

    /// The field's low `width` bits.
    pub const fn first(self, width: u8) -> Self {
        match width <= self.low_mask.count_ones() as u8 {
            true => bits(self.low_rotation, width),
            false => self,
        }
    }

    /// One bit of a field that has a bit for each source.
    pub const fn nth(self, index: usize) -> Self {
        match self.low_mask >> index != 0 {
            true => bit(self.low_rotation + index as u8),
            false => Self::NONE,
        }
    }

    const fn width(self) -> u8 {
        self.max().count_ones() as u8
    }

    pub const fn exists(self) -> bool {
        self.low_mask != 0
    }

    #[inline]
    pub const fn max(self) -> u32 {
        self.low_mask | self.high_mask as u32
    }

    #[inline]
    pub const fn mask(self) -> Bits {
        self.place(!0)
    }

    #[inline]
    pub const fn get(self, word: Bits) -> u32 {
        self.get_in_half(if self.is_upper() { word >> 64 } else { word } as u64)
    }

    /// For a caller that already has the half of the word that this field lies in.
    #[inline]
    pub const fn get_in_half(self, word: u64) -> u32 {
        word.rotate_right(self.low_rotation as u32) as u32 & self.low_mask
            | word.rotate_right(self.high_rotation as u32) as u32 & self.high_mask as u32
    }

    /// The same for a field that is one run of bits.
    #[inline]
    pub const fn get_run_in_half(self, word: u64) -> u32 {
        word.rotate_right(self.low_rotation as u32) as u32 & self.low_mask
    }

    pub const fn get_signed(self, word: Bits) -> i32 {
        let sign = self.max().div_ceil(2);
        (self.get(word) ^ sign).wrapping_sub(sign) as i32
    }

    /// `value`'s low bits, in place.
    #[inline]
    pub const fn place(self, value: u32) -> Bits {
        let half = ((value & self.low_mask) as u64).rotate_left(self.low_rotation as u32)
            | ((value & self.high_mask as u32) as u64).rotate_left(self.high_rotation as u32);
        if self.is_upper() {
            (half as Bits) << 64
        } else {
            half as Bits
        }
    }
}
