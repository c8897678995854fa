//! The two 8-bit float formats, and TF32.

use crate::data::{Format, Rounding};

pub const TF32: Format = Format::new(8, 10);
/// A TF32 value lies in the high bits of a word.
pub const TF32_SHIFT: u32 = 13;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fp8 {
    E4M3,
    E5M2,
}

impl Fp8 {
    const NAN: u64 = 0x7f;
    /// E4M3 spends its top exponent on numbers, so it is handled as part of a format with more range.
    const WIDE_E4M3: Format = Format::new(5, 3);
    /// What turns an E4M3 value into the wide format's value of the same bits.
    const E4M3_SCALE: f64 = 1.0 / 256.0;

    pub fn decode(self, bits: u64) -> f64 {
        let magnitude = match (self, bits & 0x7f) {
            (Self::E5M2, bits) => Format::new(5, 2).decode(bits),
            (Self::E4M3, Self::NAN) => f64::NAN,
            (Self::E4M3, bits) => Self::WIDE_E4M3.decode(bits) / Self::E4M3_SCALE,
        };
        if bits & 0x80 == 0 { magnitude } else { -magnitude }
    }

    /// Rounds to the nearest finite value.
    pub fn encode(self, value: f64) -> u64 {
        if value.is_nan() {
            return Self::NAN;
        }
        let magnitude = match self {
            Self::E5M2 => Format::new(5, 2).encode(value.abs(), Rounding::NearestEven).min(0x7b),
            Self::E4M3 => Self::WIDE_E4M3.encode(value.abs() * Self::E4M3_SCALE, Rounding::NearestEven).min(0x7e),
        };
        magnitude | u64::from(value.is_sign_negative()) << 7
    }
}
