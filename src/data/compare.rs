//! Whether a value is close enough to the expected one.

use super::{Number, Scalar, Tensor, Type};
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

    /// The defaults of `torch.testing.assert_close`, from its documentation.
    pub fn torch(ty: Type) -> Self {
        let (abs, rel) = match ty {
            Type::F16 => (1e-5, 1e-3),
            Type::BF16 => (1e-5, 1.6e-2),
            Type::F32 => (1e-5, 1.3e-6),
            Type::F64 => (1e-7, 1e-7),
            _ => (0.0, 0.0),
        };
        Self::Near { abs, rel }
    }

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

/// The tolerance of one tensor, which may differ from lane to lane.
#[derive(Clone, Debug)]
pub struct Bound {
    pub tolerance: Tolerance,
    /// An F64 for each lane, which stands in the place of the tolerance's own `abs`.
    pub abs_by_lane: Option<Tensor>,
}

impl From<Tolerance> for Bound {
    fn from(tolerance: Tolerance) -> Self {
        Self { tolerance, abs_by_lane: None }
    }
}

impl Bound {
    pub fn at(&self, lane: usize, ty: Type) -> Tolerance {
        match (&self.abs_by_lane, self.tolerance) {
            (Some(lanes), Tolerance::Near { rel, .. }) => {
                Tolerance::Near { abs: f64::from_bits(lanes.at(lane).bits), rel }
            }
            _ => self.tolerance,
        }
        .for_type(ty)
    }

    pub fn is_exact(&self, ty: Type) -> bool {
        self.abs_by_lane.is_none() && self.tolerance.for_type(ty) == Tolerance::EXACT
    }

    pub fn describe(&self, ty: Type) -> String {
        match (&self.abs_by_lane, self.tolerance) {
            (Some(_), Tolerance::Near { rel, .. }) => format!("within each lane's own abs + rel {rel:e}"),
            _ => self.tolerance.for_type(ty).to_string(),
        }
    }

    pub fn doubled(&self) -> Self {
        let tolerance = match self.tolerance {
            Tolerance::Ulp(most) => Tolerance::Ulp(most.saturating_mul(2)),
            Tolerance::Near { abs, rel } => Tolerance::Near { abs: 2.0 * abs, rel: 2.0 * rel },
        };
        let double = |lanes: &Tensor| {
            Tensor::tabulate(Type::F64, lanes.len(), |lane| (2.0 * f64::from_bits(lanes.at(lane).bits)).to_bits()).ok()
        };
        Self { tolerance, abs_by_lane: self.abs_by_lane.as_ref().and_then(double) }
    }
}

/// A value's place among all the values of its type; every NaN comes last.
pub fn rank(value: Scalar) -> i128 {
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
