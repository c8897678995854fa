//! One number: as a script writes it, and as typed bits.

use super::{Class, DataError, Rounding, Type};
use std::fmt;

/// A number that has no type yet.
#[derive(Clone, Copy, Debug, PartialEq, derive_more::Display)]
pub enum Number {
    Bool(bool),
    Int(i128),
    #[display("{_0:?}")]
    Float(f64),
}

impl Number {
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Bool(value) => u8::from(value).into(),
            Self::Int(value) => value as f64,
            Self::Float(value) => value,
        }
    }
}

/// A typed value. Bits above the type's width are zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Scalar {
    pub ty: Type,
    pub bits: u64,
}

impl Scalar {
    pub const fn from_bits(ty: Type, bits: u64) -> Self {
        Self { ty, bits: bits & ty.mask() }
    }

    /// Floats round to nearest. An integer type takes only the whole numbers that it can hold.
    pub fn new(ty: Type, value: Number) -> Result<Self, DataError> {
        let misfit = || DataError::DoesNotFit { value, ty };
        let whole = match (value, ty.format()) {
            (Number::Float(float), Some(format)) => {
                return Ok(Self::from_bits(ty, format.encode(float, Rounding::NearestEven)));
            }
            (Number::Int(int), Some(format)) => {
                return Ok(Self::from_bits(ty, format.round(int.into(), Rounding::NearestEven)));
            }
            (Number::Int(int), None) => int,
            (Number::Bool(truth), None) => truth.into(),
            (Number::Float(float), None) if float.fract() == 0.0 => float as i128,
            _ => return Err(misfit()),
        };
        match ty.int_range() {
            Some((min, max)) if (min..=max).contains(&whole) => Ok(Self::from_bits(ty, whole as u64)),
            _ => Err(misfit()),
        }
    }

    pub fn number(self) -> Number {
        match (self.ty.class(), self.ty.format()) {
            (_, Some(format)) => Number::Float(format.decode(self.bits)),
            (Class::Bool, _) => Number::Bool(self.bits != 0),
            _ => Number::Int(self.int()),
        }
    }

    /// The bits as a whole number, negative only for a signed type.
    pub fn int(self) -> i128 {
        let unused_bits = 64 - self.ty.width();
        if self.ty.is_signed() { ((self.bits << unused_bits) as i64 >> unused_bits).into() } else { self.bits.into() }
    }

    pub fn hex(self) -> String {
        format!("0x{:01$x}", self.bits, self.ty.size() * 2)
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.number() {
            // The shortest digits that name an f32, not those of the f64 that equals it.
            Number::Float(value) if self.ty != Type::F64 => write!(f, "{:?}", value as f32),
            number => write!(f, "{number}"),
        }
    }
}
