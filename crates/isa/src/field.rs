//! Bit fields of an instruction's first two dwords.

/// A run of bits, and optionally a second run that holds the value's higher bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Field {
    shift: u8,
    width: u8,
    high_shift: u8,
    high_width: u8,
}

pub(crate) const fn bits(shift: u8, width: u8) -> Field {
    Field {
        shift,
        width,
        high_shift: 0,
        high_width: 0,
    }
}

pub(crate) const fn bit(shift: u8) -> Field {
    bits(shift, 1)
}

const fn ones(width: u8) -> u64 {
    (1 << width) - 1
}

impl Field {
    /// Reads as zero and holds nothing.
    pub const NONE: Self = bits(0, 0);

    /// This field with `high` above it.
    pub const fn then(self, high: Self) -> Self {
        Self {
            high_shift: high.shift,
            high_width: high.width,
            ..self
        }
    }

    /// The field's low `width` bits.
    pub const fn first(self, width: u8) -> Self {
        if width <= self.width {
            return bits(self.shift, width);
        }
        self
    }

    /// One bit of a field that has a bit for each source.
    pub const fn nth(self, index: usize) -> Self {
        if index < self.width as usize {
            return bit(self.shift + index as u8);
        }
        Self::NONE
    }

    pub const fn width(self) -> u8 {
        self.width + self.high_width
    }

    pub const fn exists(self) -> bool {
        self.width != 0
    }

    pub const fn max(self) -> u32 {
        ones(self.width()) as u32
    }

    pub const fn mask(self) -> u64 {
        ones(self.width) << self.shift | ones(self.high_width) << self.high_shift
    }

    #[inline]
    pub const fn get(self, word: u64) -> u32 {
        let low = word >> self.shift & ones(self.width);
        let high = word >> self.high_shift & ones(self.high_width);
        (low | high << self.width) as u32
    }

    pub const fn get_signed(self, word: u64) -> i32 {
        let unused = 32 - self.width();
        (self.get(word) << unused) as i32 >> unused
    }

    /// `value`'s low bits, in place.
    #[inline]
    pub const fn place(self, value: u32) -> u64 {
        let value = value as u64;
        (value & ones(self.width)) << self.shift
            | (value >> self.width & ones(self.high_width)) << self.high_shift
    }
}
