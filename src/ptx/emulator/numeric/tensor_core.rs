//! How an H100's tensor core adds up products.
//!
//! It is not a chain of IEEE additions. The products are exact; they and the addend are aligned to
//! the largest exponent among them and cut short there, and only their sum is normalized.

use super::{default_nan, minifloat::Fp8};
use crate::data::{Exact, Format, Rounding};

/// Bits kept below the largest term's exponent.
pub(super) const FRACTION_BITS: i32 = 25;
/// The same for `wgmma` on eight-bit floats, whose sum is cut to as many.
pub(super) const NARROW_FRACTION_BITS: i32 = 13;
/// Low enough that a zero, or a product with one, never decides the alignment.
pub(super) const NO_EXPONENT: i32 = -400;
/// The alignment never goes below this.
pub(super) const LEAST_EXPONENT: i32 = -133;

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

    pub fn of_fp8(kind: Fp8, bits: u64) -> Self {
        let (fraction_bits, bias) = if kind == Fp8::E4M3 { (3, 7) } else { (2, 15) };
        let exponent =
            if bits & 0x7f == 0 { NO_EXPONENT } else { ((bits as i32 & 0x7f) >> fraction_bits).max(1) - bias };
        Self { value: kind.decode(bits), exponent }
    }
}

/// The order of a product's additions, which shows in the last bits.
#[derive(Clone, Copy)]
pub enum Order {
    /// The tensor core takes this many products at a time.
    Passes(usize),
    /// Eight-bit floats go through it as halves, every other pair in a pass, and the addend comes last.
    Widened,
    /// `wgmma` takes them as they are, in one pass of little precision.
    Narrow,
    /// The half-precision `m8n8k4` has no tensor core any more, and runs as f32 arithmetic.
    Scalar,
}

impl Order {
    /// `addend + a · b`, in the format `result`.
    pub fn sum(self, a: &[Term], b: &[Term], addend: Term, result: Format) -> u64 {
        let then = |sum: u64| Term::new(result, sum);
        let total = match self {
            Self::Passes(size) => {
                let mut passes = a.chunks(size).zip(b.chunks(size));
                let first = passes.next().map_or(0, |(a, b)| dot(a, b, addend, result, FRACTION_BITS));
                return passes.fold(first, |sum, (a, b)| dot(a, b, then(sum), result, FRACTION_BITS));
            }
            Self::Narrow => return dot(a, b, addend, result, NARROW_FRACTION_BITS),
            Self::Widened => {
                let pairs = |terms: &[Term], first| terms.chunks(2).skip(first).step_by(2).flatten().copied().collect();
                let pass = |sum, first| {
                    let [a, b]: [Vec<Term>; 2] = [pairs(a, first), pairs(b, first)];
                    dot(&a, &b, then(sum), result, FRACTION_BITS)
                };
                result.decode((0..2).fold(0, pass)) + addend.value
            }
            Self::Scalar => {
                let product = |k: usize| a.get(k).zip(b.get(k)).map_or(0.0, |(a, b)| (a.value * b.value) as f32);
                let ([p0, p1, p2, p3], addend) = ([0, 1, 2, 3].map(product), addend.value as f32);
                f64::from(if result == Format::F16 { p0 + p1 + addend + (p2 + p3) } else { p0 + p1 + p2 + p3 + addend })
            }
        };
        if total.is_nan() { default_nan(result) } else { result.encode(total, Rounding::NearestEven) }
    }
}

/// One pass.
fn dot(a: &[Term], b: &[Term], addend: Term, result: Format, fraction_bits: i32) -> u64 {
    let pairs = || a.iter().zip(b);
    let rough = pairs().fold(addend.value, |sum, (a, b)| sum + a.value * b.value);
    if !rough.is_finite() {
        return if rough.is_nan() { default_nan(result) } else { result.encode(rough, Rounding::NearestEven) };
    }
    let top = pairs().fold(addend.exponent.max(LEAST_EXPONENT), |top, (a, b)| top.max(a.exponent + b.exponent));
    let scale = f64::from_bits(((1023 + fraction_bits - top) as u64) << 52);
    let sum = pairs().fold((addend.value * scale) as i64, |sum, (a, b)| sum + (a.value * b.value * scale) as i64);
    let sum = Exact { exponent: top - fraction_bits, ..Exact::from(i128::from(sum)) };
    let nearest = result.round(sum, Rounding::NearestEven);
    let overflows = sum.mantissa != 0 && sum.exponent + sum.mantissa.ilog2() as i32 >= 128;
    let bits = if result == Format::F16 || overflows { nearest } else { result.round(sum, Rounding::TowardZero) };
    let cut = (result.fraction_bits as i32 - fraction_bits).max(0);
    let bits = bits >> cut << cut;
    if result.magnitude(bits) == 0 { 0 } else { bits }
}
