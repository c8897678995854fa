//! Sums and products of floats no wider than f32, worked out in f64 with no branch, so that a loop of them takes vectors.
//!
//! Such a product is exact in f64. A sum is rounded to odd, after which any rounding to fewer bits is that of the exact
//! sum (Boldo and Melquiond, 2008).

use super::default_nan;
use crate::data::{Format, Rounding};

#[inline(always)]
pub fn round(format: Format, rounding: Rounding, value: f64) -> u64 {
    if value.is_nan() { default_nan(format) } else { format.narrow(value, rounding) }
}

#[inline(always)]
pub fn sum(format: Format, rounding: Rounding, a: f64, b: f64) -> u64 {
    // An exact zero is negative when rounding down, unless both terms are positive.
    let sum = if rounding == Rounding::Down { -(-a - b) } else { a + b };
    let of_b = sum - a;
    let error = (a - (sum - of_b)) + (b - of_b);
    // An infinite sum has no error.
    let is_inexact = error.abs() > 0.0;
    let is_too_far = is_inexact & (error.is_sign_negative() != sum.is_sign_negative());
    round(format, rounding, f64::from_bits(sum.to_bits().wrapping_sub(is_too_far.into()) | u64::from(is_inexact)))
}

#[cfg(test)]
mod tests {
    use super::{super::exact, *};
    use crate::data::Rng;

    #[test]
    fn agrees_with_integer_arithmetic() {
        let mut rng = Rng::new(3);
        for format in [Format::F16, Format::BF16, Format::F32] {
            let edges = [0, 1, format.one(), format.min_normal(), format.infinity() - 1, format.infinity(), !0];
            for round_number in 0..30_000 {
                let mut any = || match rng.bits() % 4 {
                    0 => edges[rng.bits() as usize % edges.len()] ^ rng.bits() & format.sign(),
                    _ => rng.bits(),
                } & (2 * format.sign() - 1);
                let (a, b, mut c) = (any(), any(), any());
                let way = [Rounding::NearestEven, Rounding::TowardZero, Rounding::Down, Rounding::Up][round_number % 4];
                if round_number % 3 == 0 {
                    c = exact::mul(format, way, a, b) ^ format.sign() ^ (rng.bits() % 4);
                }
                let ([x, y, z], case) = ([a, b, c].map(|it| format.widen(it)), (format, way, a, b, c));
                assert_eq!(sum(format, way, x, y), exact::add(format, way, a, b), "{case:x?}");
                assert_eq!(round(format, way, x * y), exact::mul(format, way, a, b), "{case:x?}");
                assert_eq!(sum(format, way, x * y, z), exact::fma(format, way, a, b, c), "{case:x?}");
            }
        }
    }
}
