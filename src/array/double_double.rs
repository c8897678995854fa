//! `exp`, `log`, `tanh` and `pow` for f64 lanes, to little more than half a ULP, in forms that are vectorized.
//!
//! The leading terms of each series are carried in double-double numbers, so that only the last rounding counts.
//! Arguments near the ends of the range, which would need branches, are left to the caller.

use super::elementary::{WHOLE, inverse_factorials, pairs, polynomial, power_of_two, split_exponent};
use std::f64::consts::{LN_2, LOG2_E};

/// Up to this, `exp` and its inverse are normal numbers.
const MAX_EXPONENT: f64 = 700.0;
/// What `LN_2` lacks.
const LN_2_REST: f64 = 2.319_046_813_846_299_6e-17;
const TWO_THIRDS: Pair = Pair(2.0 / 3.0, 3.700_743_415_417_188e-17);

/// A number as the sum of a leading part and a much smaller one.
#[derive(Clone, Copy)]
struct Pair(f64, f64);

impl Pair {
    /// Exact if `large` is zero or has the larger exponent.
    #[inline(always)]
    fn sum(large: f64, small: f64) -> Self {
        let sum = large + small;
        Self(sum, small - (sum - large))
    }

    #[inline(always)]
    fn product(a: f64, b: f64) -> Self {
        Self(a * b, a.mul_add(b, -(a * b)))
    }

    #[inline(always)]
    fn plus_rest(self, rest: f64) -> Self {
        Self(self.0, self.1 + rest)
    }

    /// `self` must be zero or the larger.
    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        Self::sum(self.0, other.0).plus_rest(self.1 + other.1)
    }

    #[inline(always)]
    fn times(self, other: Self) -> Self {
        Self::product(self.0, other.0).plus_rest(self.0.mul_add(other.1, self.1 * other.0))
    }

    #[inline(always)]
    fn over(self, other: Self) -> Self {
        let inverse = 1.0 / other.0;
        let first = self.0 * inverse;
        Self(first, (-first).mul_add(other.1, (-first).mul_add(other.0, self.0) + self.1) * inverse)
    }

    #[inline(always)]
    fn rounded(self) -> f64 {
        self.0 + self.1
    }
}

/// `exp(x)` as `scale * (1 + rest)`.
#[inline(always)]
fn exp_parts(x: Pair) -> (f64, Pair) {
    let shifted = x.0.mul_add(LOG2_E, WHOLE);
    let (small, tiny) = ((WHOLE - shifted).mul_add(LN_2, x.0), (WHOLE - shifted).mul_add(LN_2_REST, x.1));
    let series = polynomial(small, const { pairs::<6>(&inverse_factorials::<12>(3, 1)) });
    let half_square = Pair::product(small, 0.5 * small);
    let rest = Pair::sum(small, half_square.0).plus_rest((small * small * small).mul_add(series, half_square.1));
    (power_of_two(shifted), rest.plus_rest(tiny.mul_add(rest.rounded(), tiny)))
}

#[inline(always)]
fn exp_of(x: Pair) -> f64 {
    let (scale, rest) = exp_parts(x);
    match x.0 {
        _ if x.0.abs() <= MAX_EXPONENT => scale * Pair::sum(1.0, rest.0).plus_rest(rest.1).rounded(),
        // Masks make this common.
        _ if x.0 < -1000.0 => 0.0,
        _ => f64::NAN,
    }
}

/// It is NaN where the result is near an end of the range.
#[inline(always)]
pub(super) fn exp(x: f64) -> f64 {
    exp_of(Pair(x, 0.0))
}

#[inline(always)]
pub(super) fn tanh(x: f64) -> f64 {
    let (scale, rest) = exp_parts(Pair(2.0 * x.abs().clamp(0.0, 20.0), 0.0));
    let rest = Pair::sum(scale * rest.0, scale * rest.1);
    // Past 2^53, `scale ± 1` is itself rounded.
    Pair::sum(scale, -1.0).plus(rest).over(Pair::sum(scale, 1.0).plus(rest)).rounded().copysign(x)
}

/// `2 / 3`, `2 / 5` and so on.
const LOG_TERMS: [f64; 13] = {
    let (mut terms, mut index) = ([0.0; 13], 0);
    while index < terms.len() {
        terms[index] = 2.0 / (2 * index + 3) as f64;
        index += 1;
    }
    terms
};

/// `log(x)` is the first, plus the series of `LOG_TERMS` in the cube and the higher odd powers of the second.
#[inline(always)]
fn log_parts(x: f64) -> (Pair, Pair) {
    let (power, near_one) = split_exponent(x);
    let ratio = Pair(near_one - 1.0, 0.0).over(Pair::sum(2.0, near_one - 1.0));
    (Pair::product(power, LN_2).plus_rest(power * LN_2_REST).plus(Pair(2.0 * ratio.0, 2.0 * ratio.1)), ratio)
}

/// For a positive normal number.
#[inline(always)]
pub(super) fn log(x: f64) -> f64 {
    let (leading, Pair(ratio, rest)) = log_parts(x);
    let square = ratio * ratio;
    let series = polynomial(square, const { pairs::<5>(&LOG_TERMS) });
    leading.plus_rest(square * ratio.mul_add(series, 2.0 * rest)).rounded()
}

/// For a positive normal base. It is NaN where `exp` is.
#[inline(always)]
pub(super) fn pow(base: f64, exponent: f64) -> f64 {
    // The exponent magnifies the error of the logarithm, so one more term needs both parts.
    let (leading, ratio) = log_parts(base);
    let square = ratio.times(ratio);
    let series = square.rounded() * polynomial(square.rounded(), const { pairs::<6>(LOG_TERMS.split_at(1).1) });
    let log = leading.plus(square.times(ratio).times(TWO_THIRDS.plus(Pair(series, 0.0))));
    exp_of(log.times(Pair(exponent, 0.0)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::Rng;

    /// pxfm rounds correctly, so a result that differs from its answer was nearly a tie.
    #[test]
    fn nearly_every_result_is_correctly_rounded_and_the_others_are_neighbours() {
        let rng = Rng::new(1);
        let mut differ = [0; 4];
        for case in 0..50_000 {
            let [a, b, c, d] =
                [0, 1, 2, 3].map(|draw| (rng.ahead(4 * case + draw) >> 11) as f64 / (1u64 << 52) as f64 - 1.0);
            let x = a * (b * 10.0 - 0.6).exp2();
            let base = if case % 2 == 0 { 1.0 + c / 2.0 } else { (c * 1000.0).exp2() };
            let exponent = d * 699.0 / base.ln();
            let pairs = [
                (exp(x), pxfm::f_exp(x)),
                (tanh(x), pxfm::f_tanh(x)),
                (log(base), pxfm::f_log(base)),
                (pow(base, exponent), pxfm::f_pow(base, exponent)),
            ];
            for (count, (ours, correct)) in differ.iter_mut().zip(pairs) {
                assert!(ours.to_bits().abs_diff(correct.to_bits()) <= 1, "{ours} for {correct}, in case {case}");
                *count += usize::from(ours != correct);
            }
        }
        assert!(differ.iter().all(|&count| count < 500), "{differ:?}");
    }
}
