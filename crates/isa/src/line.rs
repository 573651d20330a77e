//! Text output without allocation or formatting machinery, which would dominate disassembly.

/// A short text, padded so that copying it is a fixed-size move.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Word<const N: usize>([u8; N]);

impl<const N: usize> Word<N> {
    pub const EMPTY: Self = Self([0; N]);

    /// The last byte holds the length, so `text` must be shorter than `N`.
    pub const fn new(text: &[u8]) -> Self {
        assert!(text.len() < N);
        let mut bytes = [0; N];
        bytes.split_at_mut(text.len()).0.copy_from_slice(text);
        bytes[N - 1] = text.len() as u8;
        Self(bytes)
    }

    #[inline]
    pub const fn len(&self) -> u8 {
        self.0[N - 1]
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0[..self.len().into()]
    }
}

/// Room for the text of any instruction. Bytes past the text's end may be overwritten.
pub type LineBuffer = [u8; 256 + 40];

/// No instruction's text reaches 256 bytes, so a `u8` length needs no bounds checks.
pub(crate) struct Line<'a> {
    buffer: &'a mut LineBuffer,
    length: u8,
}

static DECIMALS: [Word<4>; 1000] = {
    let mut words = [Word::EMPTY; 1000];
    let mut n = 0;
    while n < 1000 {
        let digits = [(n / 100) as u8, (n / 10 % 10) as u8, (n % 10) as u8];
        let digits = [b'0' + digits[0], b'0' + digits[1], b'0' + digits[2]];
        let zeros = (n < 100) as usize + (n < 10) as usize;
        words[n] = Word::new(digits.split_at(zeros).1);
        n += 1;
    }
    words
};

impl<'a> Line<'a> {
    pub fn new(buffer: &'a mut LineBuffer) -> Self {
        Self { buffer, length: 0 }
    }

    pub fn len(&self) -> usize {
        self.length.into()
    }

    pub fn bytes(&self) -> &[u8] {
        &self.buffer[..self.len()]
    }

    /// A copy that continues the text. [`Self::set_len`] takes its progress back.
    #[inline]
    pub fn split(&mut self) -> Line<'_> {
        Line {
            buffer: self.buffer,
            length: self.length,
        }
    }

    #[inline]
    pub fn set_len(&mut self, length: usize) {
        self.length = length as u8;
    }

    /// Copies all of `padded`, and keeps the first `length` bytes.
    #[inline]
    pub fn put<const N: usize>(&mut self, padded: &[u8; N], length: u8) {
        self.buffer[usize::from(self.length)..][..N].copy_from_slice(padded);
        self.length = self.length.wrapping_add(length);
    }

    #[inline]
    pub fn word<const N: usize>(&mut self, word: &Word<N>) {
        self.put(&word.0, word.len());
    }

    /// Without a branch, since flags come and go unpredictably.
    #[inline]
    pub fn word_if<const N: usize>(&mut self, word: &Word<N>, wanted: bool) {
        self.put(&word.0, word.len() * u8::from(wanted));
    }

    #[inline]
    pub fn text(&mut self, text: &str) {
        self.buffer[usize::from(self.length)..][..text.len()].copy_from_slice(text.as_bytes());
        self.length = self.length.wrapping_add(text.len() as u8);
    }

    #[inline]
    pub fn byte(&mut self, byte: u8) {
        self.put(&[byte], 1);
    }

    #[inline]
    pub fn drop_last(&mut self, count: u8) {
        self.length = self.length.wrapping_sub(count);
    }

    #[inline]
    pub fn decimal(&mut self, value: u32) {
        match DECIMALS.get(value as usize) {
            Some(word) => self.word(word),
            None => self.long_decimal(value),
        }
    }

    fn long_decimal(&mut self, value: u32) {
        self.decimal(value / 1000);
        let digit = |unit: u32| b'0' + (value / unit % 10) as u8;
        self.put(&[digit(100), digit(10), digit(1)], 3);
    }

    pub fn signed(&mut self, value: i32) {
        self.put(b"-", (value < 0).into());
        self.decimal(value.unsigned_abs());
    }

    #[inline]
    pub fn hex(&mut self, value: u32) {
        let count = (value | 1).ilog2() / 4 + 1;
        // Spreads the nibbles over eight bytes, and turns them all into digits at once.
        let mut nibbles = u64::from(value << (32 - 4 * count));
        nibbles = (nibbles | nibbles << 16) & 0x0000_ffff_0000_ffff;
        nibbles = (nibbles | nibbles << 8) & 0x00ff_00ff_00ff_00ff;
        nibbles = (nibbles | nibbles << 4) & 0x0f0f_0f0f_0f0f_0f0f;
        const EACH: u64 = 0x0101_0101_0101_0101;
        let letters = (nibbles + 6 * EACH) >> 4 & EACH;
        let digits = nibbles + u64::from(b'0') * EACH + letters * u64::from(b'a' - b'0' - 10);
        self.put(b"0x", 2);
        self.put(&digits.to_be_bytes(), count as u8);
    }

    pub fn signed_hex(&mut self, value: i32) {
        self.put(b"-", (value < 0).into());
        self.hex(value.unsigned_abs());
    }
}
