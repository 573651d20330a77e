//! Floats of 8 bits: the two of the Open Compute Project, and the two that CDNA3 has instead.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Float8 {
    /// It has no infinity, and its largest magnitude is NaN.
    E4M3,
    /// The high byte of an f16.
    E5M2,
    /// These two have no infinity, their minus zero is NaN, and their bias is one more than usual.
    E4M3Fnuz,
    E5M2Fnuz,
}

const SIGN: u8 = 0x80;

impl Float8 {
    fn is_fnuz(self) -> bool {
        matches!(self, Self::E4M3Fnuz | Self::E5M2Fnuz)
    }

    /// The value of a magnitude's bits, as if all of them were numbers.
    fn magnitude(self, bits: u8) -> f64 {
        let fraction_bits = match self {
            Self::E4M3 | Self::E4M3Fnuz => 3,
            Self::E5M2 | Self::E5M2Fnuz => 2,
        };
        let bias = (1 << (6 - fraction_bits)) - i32::from(!self.is_fnuz());
        let (exponent, one) = (i32::from(bits >> fraction_bits), 1 << fraction_bits);
        let significand = bits % one + if exponent == 0 { 0 } else { one };
        f64::from(significand) * 2f64.powi(exponent.max(1) - bias - fraction_bits)
    }

    /// The first magnitude that is no number.
    fn overflow(self) -> u8 {
        match self {
            Self::E4M3 => 0x7f,
            Self::E5M2 => 0x7c,
            Self::E4M3Fnuz | Self::E5M2Fnuz => SIGN,
        }
    }

    pub fn decode(self, bits: u8) -> f64 {
        let magnitude = match bits & !SIGN {
            0x7c if self == Self::E5M2 => f64::INFINITY,
            own if own >= self.overflow() || (self.is_fnuz() && bits == SIGN) => return f64::NAN,
            own => self.magnitude(own),
        };
        if bits & SIGN == 0 {
            magnitude
        } else {
            -magnitude
        }
    }

    /// The nearest, or of two the even one. What is too large becomes infinity if there is one, and else NaN.
    pub fn encode(self, value: f64) -> u8 {
        let is_past = |&bits: &u8| {
            let middle = self.magnitude(bits).midpoint(self.magnitude(bits + 1));
            value.abs() > middle || (value.abs() == middle && bits % 2 == 1)
        };
        match (0..self.overflow()).take_while(is_past).count() as u8 {
            _ if value.is_nan() => self.overflow() | if self.is_fnuz() { 0 } else { 0x7f },
            0 if self.is_fnuz() => 0,
            bits => bits | if value.is_sign_negative() { SIGN } else { 0 },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Float8::*;

    /// The limits are those of OCP's "8-bit Floating Point Specification", and of the table of
    /// 8-bit formats in AMD's CDNA3 manual.
    #[test]
    fn each_format_has_its_manuals_range() {
        for (format, bits, largest, least, one) in [
            (E4M3, 0x7e, 448.0, 2f64.powi(-9), 0x38),
            (E5M2, 0x7b, 57344.0, 2f64.powi(-16), 0x3c),
            (E4M3Fnuz, 0x7f, 240.0, 2f64.powi(-10), 0x40),
            (E5M2Fnuz, 0x7f, 57344.0, 2f64.powi(-17), 0x40),
        ] {
            assert_eq!(
                [bits, 1, one].map(|it| format.decode(it)),
                [largest, least, 1.0]
            );
            assert!(!format.decode(format.encode(-2.0 * largest)).is_finite());
            assert!(format.decode(format.encode(f64::NAN)).is_nan());
            for bits in (0..=255).filter(|&bits| !format.decode(bits).is_nan()) {
                assert_eq!(format.encode(format.decode(bits)), bits, "{format:?}");
            }
        }
    }

    #[test]
    fn a_tie_goes_to_the_even_number() {
        let rounded = [17.0, 19.0, 17.1, 464.0].map(|it| E4M3.decode(E4M3.encode(it)));
        assert_eq!(rounded, [16.0, 20.0, 18.0, 448.0]);
    }
}
