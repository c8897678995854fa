//! How an H100's tensor core adds up products.
//!
//! It is not a chain of IEEE additions. The products are exact; they and the addend are aligned to
//! the largest exponent among them and cut short there, and only their sum is normalized.

use super::default_nan;
use crate::data::{Exact, Format, Rounding};

/// Bits kept below the largest term's exponent.
const FRACTION_BITS: i32 = 25;
/// Low enough that a zero, or a product with one, never decides the alignment.
const NO_EXPONENT: i32 = -400;
/// The alignment never goes below this.
const LEAST_EXPONENT: i32 = -133;

/// A value with the exponent that its format stores, which for a subnormal is above its own.
#[derive(Clone, Copy, Default)]
pub struct Term {
    value: f64,
    exponent: i32,
}

impl Term {
    pub fn new(format: Format, bits: u64) -> Self {
        let exponent = match format.magnitude(bits) {
            0 => NO_EXPONENT,
            _ => format.exact(bits).exponent + format.fraction_bits as i32,
        };
        Self { value: format.decode(bits), exponent }
    }
}

/// `addend + a · b`, in the format `result`.
pub fn dot(a: &[Term], b: &[Term], addend: Term, result: Format) -> u64 {
    let pairs = || a.iter().zip(b);
    let rough = pairs().fold(addend.value, |sum, (a, b)| sum + a.value * b.value);
    if !rough.is_finite() {
        return if rough.is_nan() { default_nan(result) } else { result.encode(rough, Rounding::NearestEven) };
    }
    let top = pairs().fold(addend.exponent.max(LEAST_EXPONENT), |top, (a, b)| top.max(a.exponent + b.exponent));
    let scale = f64::from_bits(((1023 + FRACTION_BITS - top) as u64) << 52);
    let sum = pairs().fold((addend.value * scale) as i64, |sum, (a, b)| sum + (a.value * b.value * scale) as i64);
    let sum = Exact { exponent: top - FRACTION_BITS, ..Exact::from(i128::from(sum)) };
    let nearest = result.round(sum, Rounding::NearestEven);
    let overflows = sum.mantissa != 0 && sum.exponent + sum.mantissa.ilog2() as i32 >= 128;
    let bits = if result == Format::F16 || overflows { nearest } else { result.round(sum, Rounding::TowardZero) };
    if result.magnitude(bits) == 0 { 0 } else { bits }
}
