//! Whether a value is close enough to the expected one.

use super::{Number, Scalar, Type};
use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tolerance {
    /// At most this many floats apart. Integers must be equal.
    Ulp(u64),
    /// `|got - want| <= abs + rel * |want|`.
    Near { abs: f64, rel: f64 },
}

impl Tolerance {
    pub const EXACT: Self = Self::Ulp(0);

    /// A relative tolerance is meant for the floats, and would let a large count be far off.
    pub fn for_type(self, ty: Type) -> Self {
        match self {
            _ if ty.is_float() => self,
            Self::Near { abs, .. } if abs >= 1.0 => Self::Near { abs, rel: 0.0 },
            _ => Self::EXACT,
        }
    }

    pub fn accepts(self, got: Scalar, want: Scalar) -> bool {
        if got.bits == want.bits {
            return true;
        }
        match (got.number(), want.number(), self) {
            (Number::Float(g), Number::Float(w), _) if g.is_nan() || w.is_nan() => g.is_nan() && w.is_nan(),
            (Number::Float(_), Number::Float(w), Self::Ulp(most)) => {
                w != 0.0 && w.is_finite() && ulp_distance(got, want).is_some_and(|apart| apart <= most)
            }
            (Number::Float(g), Number::Float(w), Self::Near { abs, rel }) => {
                g.is_finite() && w.is_finite() && (g - w).abs() <= abs + rel * w.abs()
            }
            (Number::Int(g), Number::Int(w), Self::Near { abs, rel }) => {
                (g - w).abs() as f64 <= abs + rel * w.abs() as f64
            }
            _ => false,
        }
    }
}

impl fmt::Display for Tolerance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ulp(0) => write!(f, "exact"),
            Self::Ulp(most) => write!(f, "within {most} ULP"),
            Self::Near { abs, rel } => write!(f, "within abs {abs:e} + rel {rel:e}"),
        }
    }
}

/// A value's place among all the values of its type; every NaN comes last.
pub(super) fn rank(value: Scalar) -> i128 {
    match value.ty.format() {
        None => value.int(),
        Some(format) if format.is_nan(value.bits) => i128::MAX,
        Some(format) if value.bits & format.sign() == 0 => value.bits.into(),
        Some(format) => -1 - i128::from(format.magnitude(value.bits)),
    }
}

/// How many floats apart two numbers are; `None` for NaNs and integers.
pub fn ulp_distance(a: Scalar, b: Scalar) -> Option<u64> {
    let format = a.ty.format()?;
    (!format.is_nan(a.bits) && !format.is_nan(b.bits)).then(|| rank(a).abs_diff(rank(b)) as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn accepts(tolerance: Tolerance, got: f32, want: f32) -> bool {
        let scalar = |value: f32| Scalar::from_bits(Type::F32, value.to_bits().into());
        tolerance.accepts(scalar(got), scalar(want))
    }

    #[test]
    fn ulp_counts_floats_and_is_strict_at_zero_and_infinity() {
        let one = Tolerance::Ulp(1);
        assert!(accepts(one, 1f32.next_up(), 1.0));
        assert!(!accepts(one, 1f32.next_up().next_up(), 1.0));
        assert!(!accepts(one, -0.0, 0.0));
        assert!(!accepts(one, f32::MAX, f32::INFINITY));
    }

    #[test]
    fn near_joins_the_zeros_and_never_reaches_infinity() {
        let near = Tolerance::Near { abs: 0.0, rel: 1e300 };
        assert!(accepts(near, -0.0, 0.0));
        assert!(!accepts(near, 1.0, f32::INFINITY));
        assert!(!accepts(near, f32::INFINITY, f32::MAX));
    }

    #[test]
    fn nan_passes_only_for_nan() {
        for tolerance in [Tolerance::Ulp(u64::MAX), Tolerance::Near { abs: 1e300, rel: 1.0 }] {
            assert!(accepts(tolerance, -f32::NAN, f32::NAN));
            assert!(!accepts(tolerance, f32::NAN, 1.0));
            assert!(!accepts(tolerance, 1.0, f32::NAN));
        }
    }
}
