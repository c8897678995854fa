//! The classes of value at which operations tend to go wrong.

use super::{Class, Scalar, Tensor, Type};
use std::ops::RangeInclusive;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, strum::VariantArray)]
pub enum Edge {
    #[strum(to_string = "zero")]
    Zero,
    #[strum(to_string = "-0")]
    NegativeZero,
    #[strum(to_string = "subnormal")]
    Subnormal,
    #[strum(to_string = "the greatest")]
    Greatest,
    #[strum(to_string = "the least")]
    Least,
    #[strum(to_string = "-1")]
    MinusOne,
    #[strum(to_string = "infinite")]
    Infinite,
    #[strum(to_string = "NaN")]
    Nan,
}

impl Edge {
    /// A value of `ty` is of this class if its bits, under the mask, are in the range. `None` if none is.
    pub fn bits(self, ty: Type) -> Option<(u64, RangeInclusive<u64>)> {
        let (all, top) = (ty.mask(), ty.mask() / 2 + 1);
        let exactly = |bits| (all, bits..=bits);
        Some(match (self, ty.format(), ty.class()) {
            (Self::Zero, ..) => exactly(0),
            (Self::NegativeZero, Some(_), _) | (Self::Least, _, Class::Signed) => exactly(top),
            (Self::Subnormal, Some(format), _) => (top - 1, 1..=format.min_normal() - 1),
            (Self::Greatest, Some(format), _) => exactly(format.infinity() - 1),
            (Self::Least, Some(format), _) => exactly(top | (format.infinity() - 1)),
            (Self::Infinite, Some(format), _) if format.has_infinity => {
                (top - 1, format.infinity()..=format.infinity())
            }
            (Self::Nan, Some(format), _) => (top - 1, format.infinity() + u64::from(format.has_infinity)..=top - 1),
            (Self::Greatest, _, Class::Bool) => (all, 1..=all),
            (Self::Greatest, _, Class::Signed) => exactly(top - 1),
            (Self::Greatest, _, Class::Unsigned) | (Self::MinusOne, _, Class::Signed) => exactly(all),
            _ => return None,
        })
    }

    /// The classes that `ty` has.
    pub fn all(ty: Type) -> impl Iterator<Item = Self> {
        <Self as strum::VariantArray>::VARIANTS.iter().copied().filter(move |edge| edge.bits(ty).is_some())
    }

    pub fn is_in(self, tensor: &Tensor) -> bool {
        self.bits(tensor.ty())
            .is_some_and(|(mask, range)| tensor.iter().any(|value| range.contains(&(value.bits & mask))))
    }

    /// `None` for an ordinary value.
    pub fn of(value: Scalar) -> Option<Self> {
        Self::all(value.ty)
            .find(|edge| edge.bits(value.ty).is_some_and(|(mask, range)| range.contains(&(value.bits & mask))))
    }
}
