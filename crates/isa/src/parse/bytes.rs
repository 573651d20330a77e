//! Reads numbers several bytes at a time.
//!
//! A loop over single bytes ends at a place that the processor cannot predict, and each wrong
//! prediction costs as much as dozens of instructions. These functions have no such loop for usual text.

/// The eight bytes from `at` on, with the first in the lowest bits, and zeros past the end.
#[inline(always)]
pub(super) fn eight_bytes(text: &[u8], at: usize) -> u64 {
    let from = at.min(text.len().saturating_sub(8));
    let bytes = text[from..]
        .first_chunk()
        .copied()
        .unwrap_or_else(|| padded(text));
    u64::from_le_bytes(bytes).unbounded_shr(8 * (at - from) as u32)
}

#[cold]
fn padded(short: &[u8]) -> [u8; 8] {
    std::array::from_fn(|index| short.get(index).copied().unwrap_or(0))
}

/// The decimal digits from `at` on: how many there are, and their value, which saturates.
#[inline(always)]
pub(super) fn decimal_digits(text: &[u8], at: usize) -> (usize, u64) {
    const EACH: u64 = 0x0101_0101_0101_0101;
    // Each digit becomes its value. Adding 0x76 sets a byte's top bit if it is over 9.
    let values = eight_bytes(text, at) ^ (u64::from(b'0') * EACH);
    let others = (((values & (0x7f * EACH)) + 0x76 * EACH) | values) & (0x80 * EACH);
    let mut count = others.trailing_zeros() as usize / 8;
    // With zeros before them, the eight digits are joined in pairs, then in fours, then all.
    let mut value = values.unbounded_shl(64 - 8 * count as u32);
    value = (value * 10 + (value >> 8)) & 0x00ff_00ff_00ff_00ff;
    value = (value * 100 + (value >> 16)) & 0x0000_ffff_0000_ffff;
    value = (value.wrapping_mul(10_000) + (value >> 32)) & 0xffff_ffff;
    while count >= 8
        && let Some(digit @ b'0'..=b'9') = text.get(at + count)
    {
        value = value
            .saturating_mul(10)
            .saturating_add((digit - b'0').into());
        count += 1;
    }
    (count, value)
}

/// The same for hexadecimal digits, of which the last 16 give the value.
#[inline]
pub(super) fn hexadecimal_digits(text: &[u8], at: usize) -> (usize, u64) {
    static VALUES: [Option<u8>; 256] = {
        let (mut values, mut byte) = ([None; 256], 0u8);
        while byte < 128 {
            if let Some(value) = (byte as char).to_digit(16) {
                values[byte as usize] = Some(value as u8);
            }
            byte += 1;
        }
        values
    };
    let digits = text[at..]
        .iter()
        .map_while(|&byte| VALUES[usize::from(byte)]);
    digits.fold((0, 0), |(count, value), digit| {
        (count + 1, value << 4 | u64::from(digit))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digits_end_where_a_plain_loop_ends_them() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let byte = |_| {
                if random.u8(..8) == 0 {
                    random.u8(..)
                } else {
                    random.u8(b'0'..=b'9')
                }
            };
            let whole: Vec<_> = (0..40).map(byte).collect();
            let text = &whole[..random.usize(..=40)];
            let at = random.usize(..=text.len());
            let digits: String = text[at..]
                .iter()
                .map(|&byte| char::from(byte))
                .take_while(char::is_ascii_digit)
                .collect();
            let value = format!("0{digits}").parse().unwrap_or(u64::MAX);
            assert_eq!(
                decimal_digits(text, at),
                (digits.len(), value),
                "{text:?} at {at}"
            );
        }
    }
}
