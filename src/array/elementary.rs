//! `exp`, `log` and their kin for arguments in the range of an f32, to about 45 bits.
//!
//! They are Taylor series after the usual reductions. They have no branches and no tables, so that a loop over them is
//! vectorized, and they call no library, so that every machine gives the same bits.

use super::{
    Result,
    cast::cast,
    lanes::{build, unary, write},
};
use crate::data::{DataError, Extents, Rng, Type};
use std::f64::consts::{FRAC_1_PI, LN_2, LOG2_E, TAU};

/// Beyond this, `sin` and `cos` would need more digits of π.
pub(super) const MAX_ANGLE: f64 = 1e5;
/// π in three parts. The first two have 33 bits, so that their multiples are exact.
const PI_PARTS: [f64; 3] = [3.141_592_653_468_251_2, 1.215_420_101_260_793_2e-10, 4.044_532_497_591_901e-21];
/// Adding this rounds to a whole number, which then stands in the sum's low bits.
pub(super) const WHOLE: f64 = 1.5 * (1u64 << 52) as f64;

/// `1 / first!`, `1 / (first + step)!` and so on.
pub(super) const fn inverse_factorials<const N: usize>(first: usize, step: usize) -> [f64; N] {
    let (mut terms, mut factorial, mut n) = ([0.0; N], 1.0, 1);
    while n < first + N * step {
        factorial *= n as f64;
        if n >= first && (n - first).is_multiple_of(step) {
            terms[(n - first) / step] = 1.0 / factorial;
        }
        n += 1;
    }
    terms
}

/// The lowest power comes first. Even and odd powers are summed apart, which halves the wait for each step.
#[inline(always)]
pub(super) fn polynomial<const N: usize>(x: f64, terms: [[f64; 2]; N]) -> f64 {
    let ([mut even, mut odd], square) = (terms[N - 1], x * x);
    for index in (0..N - 1).rev() {
        (even, odd) = (even.mul_add(square, terms[index][0]), odd.mul_add(square, terms[index][1]));
    }
    odd.mul_add(x, even)
}

pub(super) const fn pairs<const N: usize>(terms: &[f64]) -> [[f64; 2]; N] {
    *terms.as_chunks().0.first_chunk().expect("there are enough terms")
}

/// 2 to the whole number that `WHOLE` was added to.
#[inline(always)]
pub(super) fn power_of_two(shifted: f64) -> f64 {
    f64::from_bits(1f64.to_bits().wrapping_add(shifted.to_bits() << 52))
}

/// A positive normal number as a power of 2, and a factor from √½ to √2.
#[inline(always)]
pub(super) fn split_exponent(x: f64) -> (f64, f64) {
    let field = x.to_bits().wrapping_add(1f64.to_bits() - std::f64::consts::FRAC_1_SQRT_2.to_bits()) >> 52;
    let near_one = f64::from_bits(x.to_bits().wrapping_sub(field << 52).wrapping_add(1f64.to_bits()));
    (f64::from_bits(WHOLE.to_bits() + field) - (WHOLE + 1023.0), near_one)
}

/// `exp(x)` as `scale * (1 + rest)`.
#[inline(always)]
fn exp_parts(x: f64) -> (f64, f64) {
    let x = x.clamp(-200.0, 200.0);
    let shifted = x.mul_add(LOG2_E, WHOLE);
    let small = (WHOLE - shifted).mul_add(LN_2, x);
    (power_of_two(shifted), small * polynomial(small, const { pairs::<6>(&inverse_factorials::<12>(1, 1)) }))
}

#[inline(always)]
pub(super) fn exp(x: f64) -> f64 {
    let (scale, rest) = exp_parts(x);
    scale.mul_add(rest, scale)
}

#[inline(always)]
pub(super) fn tanh(x: f64) -> f64 {
    let (scale, rest) = exp_parts(2.0 * x);
    let less_one = scale.mul_add(rest, scale - 1.0);
    (less_one / (less_one + 2.0)).copysign(x)
}

#[inline(always)]
pub(super) fn log(x: f64) -> f64 {
    const ODD_INVERSES: [f64; 8] = [1., 1. / 3., 1. / 5., 1. / 7., 1. / 9., 1. / 11., 1. / 13., 1. / 15.];
    let (power, near_one) = split_exponent(x);
    let ratio = (near_one - 1.0) / (near_one + 1.0);
    match x {
        _ if x > 0.0 && x < f64::INFINITY => {
            power.mul_add(LN_2, 2.0 * ratio * polynomial(ratio * ratio, const { pairs::<4>(&ODD_INVERSES) }))
        }
        _ if x == 0.0 => f64::NEG_INFINITY,
        _ if x < 0.0 => f64::NAN,
        _ => x,
    }
}

/// `sin(x + lead * π)`.
#[inline(always)]
fn shifted_sin(x: f64, lead: f64) -> f64 {
    let shifted = (x * FRAC_1_PI + lead) + WHOLE;
    let half_turns = (shifted - WHOLE) - lead;
    let small = x - half_turns * PI_PARTS[0] - half_turns * PI_PARTS[1] - half_turns * PI_PARTS[2];
    let sine = small * polynomial(-small * small, const { pairs::<5>(&inverse_factorials::<10>(1, 2)) });
    f64::from_bits(sine.to_bits() ^ (shifted.to_bits() << 63))
}

#[inline(always)]
pub(super) fn sin(x: f64) -> f64 {
    shifted_sin(x, 0.0)
}

#[inline(always)]
pub(super) fn cos(x: f64) -> f64 {
    shifted_sin(x, 0.5)
}

/// Standard normal values, by the method of Box and Muller. A seed must give the same in every release.
pub fn normal(ty: Type, shape: &Extents, seed: u64) -> Result {
    if !ty.is_float() {
        let message = format!("normal values are floats, not {ty}");
        return Err(DataError::malformed(message, "for integers, use `random(TYPE, shape, low, high)`"));
    }
    let rng = Rng::new(seed);
    let uniform = |bits: u64| 2.0 - f64::from_bits(1f64.to_bits() | bits >> 12);
    let values = unary(
        #[inline(always)]
        move |[radius, angle]: [u64; 2]| (-2.0 * log(uniform(radius))).sqrt() * cos(TAU * uniform(angle)),
    );
    let wide = build(Type::F64, shape, |out| {
        let mut bits = [0; 4096];
        for (out, first) in out.chunks_mut(bits.len() / 2).zip((0..).step_by(bits.len() / 8)) {
            write(&mut bits, (first..).map(|count| rng.ahead(count)));
            values(out, &[&bits]);
        }
    })?;
    cast(&wide, ty)
}
