//! Float operations worked out in integers and rounded once, in any direction and any format.

use super::nan_from;
use crate::data::{Exact, Format, Rounding};

/// The result when an operand is a zero, an infinity or a NaN that leaves nothing to round.
fn special(format: Format, value: f64, operands: &[u64]) -> u64 {
    if value.is_nan() { nan_from(format, operands) } else { format.encode(value, Rounding::NearestEven) }
}

/// Moves the leading bit to bit `top`.
fn normalized(value: Exact, top: u32) -> Exact {
    let by = top - value.mantissa.ilog2();
    Exact { mantissa: value.mantissa << by, exponent: value.exponent - by as i32, ..value }
}

fn product(a: Exact, b: Exact) -> Exact {
    Exact { negative: a.negative != b.negative, mantissa: a.mantissa * b.mantissa, exponent: a.exponent + b.exponent }
}

fn sum(a: Exact, b: Exact, rounding: Rounding) -> Exact {
    let cancelled = Exact { negative: rounding == Rounding::Down, mantissa: 0, exponent: 0 };
    match (a.mantissa, b.mantissa) {
        (0, 0) if a.negative != b.negative => return cancelled,
        (_, 0) => return a,
        (0, _) => return b,
        _ => {}
    }
    let (a, b) = (normalized(a, 125), normalized(b, 125));
    let (large, small) = if (a.exponent, a.mantissa) >= (b.exponent, b.mantissa) { (a, b) } else { (b, a) };
    let gap = (large.exponent - small.exponent).min(127);
    let kept = small.mantissa >> gap;
    let aligned = kept | u128::from(kept << gap != small.mantissa);
    match if large.negative == small.negative { large.mantissa + aligned } else { large.mantissa - aligned } {
        0 => cancelled,
        mantissa => Exact { mantissa, ..large },
    }
}

pub fn add(format: Format, rounding: Rounding, a: u64, b: u64) -> u64 {
    if !(format.is_finite(a) && format.is_finite(b)) {
        return special(format, format.decode(a) + format.decode(b), &[b, a]);
    }
    format.round(sum(format.exact(a), format.exact(b), rounding), rounding)
}

pub fn sub(format: Format, rounding: Rounding, a: u64, b: u64) -> u64 {
    add(format, rounding, a, if format.is_nan(b) { b } else { b ^ format.sign() })
}

pub fn mul(format: Format, rounding: Rounding, a: u64, b: u64) -> u64 {
    if !(format.is_finite(a) && format.is_finite(b)) {
        return special(format, format.decode(a) * format.decode(b), &[b, a]);
    }
    format.round(product(format.exact(a), format.exact(b)), rounding)
}

pub fn fma(format: Format, rounding: Rounding, a: u64, b: u64, c: u64) -> u64 {
    if ![a, b, c].iter().all(|&bits| format.is_finite(bits)) {
        return special(format, format.decode(a).mul_add(format.decode(b), format.decode(c)), &[b, c, a]);
    }
    format.round(sum(product(format.exact(a), format.exact(b)), format.exact(c), rounding), rounding)
}

pub fn div(format: Format, rounding: Rounding, a: u64, b: u64) -> u64 {
    if ![a, b].iter().all(|&bits| format.is_finite(bits) && format.magnitude(bits) != 0) {
        return special(format, format.decode(a) / format.decode(b), &[a, b]);
    }
    let (a, b) = (normalized(format.exact(a), 126), normalized(format.exact(b), 62));
    let mantissa = (a.mantissa / b.mantissa) | u128::from(a.mantissa % b.mantissa != 0);
    format.round(Exact { negative: a.negative != b.negative, mantissa, exponent: a.exponent - b.exponent }, rounding)
}

pub fn sqrt(format: Format, rounding: Rounding, a: u64) -> u64 {
    if a == 0 || a >= format.infinity() {
        return special(format, format.decode(a).sqrt(), &[a]);
    }
    let square = normalized(format.exact(a), 124);
    let square = if square.exponent % 2 == 0 { square } else { normalized(square, 125) };
    let root = square.mantissa.isqrt();
    let mantissa = root | u128::from(root * root != square.mantissa);
    format.round(Exact { negative: false, mantissa, exponent: square.exponent / 2 }, rounding)
}

/// With no branch. No instruction rounds a tie away to a whole number.
#[inline(always)]
pub fn to_whole(value: f64, rounding: Rounding) -> f64 {
    let is_negative = value.is_sign_negative();
    let is_down = (rounding == Rounding::Down) | (rounding == Rounding::TowardZero) & !is_negative;
    let directed = if is_down { value.floor() } else { value.ceil() };
    if rounding == Rounding::NearestEven { value.round_ties_even() } else { directed }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::Rng;

    #[test]
    fn nearest_agrees_with_the_processor() {
        let (mut rng, format, nearest) = (Rng::new(7), Format::F64, Rounding::NearestEven);
        for _ in 0..50_000 {
            let [a, b] = [rng.bits(), rng.bits()];
            let (x, y) = (f64::from_bits(a), f64::from_bits(b));
            // An addend that cancels most of the product, where a lost bit would show.
            let c = (-x * y).to_bits() ^ rng.bits() >> (rng.bits() % 64);
            let pairs = [
                (add(format, nearest, a, b), x + y),
                (mul(format, nearest, a, b), x * y),
                (div(format, nearest, a, b), x / y),
                (sqrt(format, nearest, a), x.sqrt()),
                (fma(format, nearest, a, b, c), x.mul_add(y, f64::from_bits(c))),
            ];
            for (got, want) in pairs {
                assert!(got == want.to_bits() || format.is_nan(got) && want.is_nan(), "{a:#x} {b:#x} {c:#x}");
            }
        }
    }
}
