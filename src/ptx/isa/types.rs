//! PTX's types.

use crate::data::Format;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
#[rustfmt::skip]
pub enum Type {
    Pred,
    B1, B8, B16, B32, B64, B128,
    U2, U4, U8, U16, U32, U64, U16x2,
    S2, S4, S8, S16, S32, S64, S16x2,
    F16, F32, F64, F16x2, F32x2, BF16, BF16x2, Tf32,
    E4m3, E5m2, E4m3x2, E5m2x2, E2m3x2, E3m2x2, E2m1x2, Ue8m0x2, E4m3x4, E5m2x4, E2m3x4, E3m2x4, E2m1x4,
    Texref, Samplerref, Surfref,
}

/// Which registers can hold a type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Predicate,
    Bits,
    Integer,
    Float,
    /// `.f16x2`, which `ptxas` also lets pass for an integer.
    HalfPair,
    /// `.u16x2` and `.s16x2`.
    IntegerPair,
    /// A format such as `.bf16` that no register can be declared with.
    Format,
    /// A texture, sampler or surface.
    Opaque,
}

use Type::*;

impl Type {
    pub fn bits(self) -> u32 {
        match self {
            Pred | B1 => 1,
            U2 | S2 => 2,
            U4 | S4 => 4,
            B8 | U8 | S8 | E4m3 | E5m2 | E2m1x2 => 8,
            B16 | U16 | S16 | F16 | BF16 | E4m3x2 | E5m2x2 | E2m3x2 | E3m2x2 | Ue8m0x2 | E2m1x4 => 16,
            B32 | U32 | S32 | U16x2 | S16x2 | F32 | F16x2 | BF16x2 | Tf32 | E4m3x4 | E5m2x4 | E2m3x4 | E3m2x4 => 32,
            B64 | U64 | S64 | F64 | F32x2 | Texref | Samplerref | Surfref => 64,
            B128 => 128,
        }
    }

    pub fn size(self) -> usize {
        self.bits().div_ceil(8) as usize
    }

    pub fn class(self) -> Class {
        match self {
            Pred => Class::Predicate,
            B8 | B16 | B32 | B64 | B128 => Class::Bits,
            U8 | U16 | U32 | U64 | S8 | S16 | S32 | S64 => Class::Integer,
            F16 | F32 | F64 => Class::Float,
            F16x2 => Class::HalfPair,
            U16x2 | S16x2 => Class::IntegerPair,
            Texref | Samplerref | Surfref => Class::Opaque,
            _ => Class::Format,
        }
    }

    pub fn is_integral(self) -> bool {
        matches!(self.class(), Class::Bits | Class::Integer)
    }

    pub fn is_signed(self) -> bool {
        matches!(self, S2 | S4 | S8 | S16 | S32 | S64 | S16x2)
    }

    /// It holds two 16-bit values.
    pub fn is_packed(self) -> bool {
        matches!(self, U16x2 | S16x2 | F16x2 | BF16x2)
    }

    /// The float format of the value, or of each half.
    pub fn format(self) -> Option<Format> {
        match self {
            F16 | F16x2 => Some(Format::F16),
            BF16 | BF16x2 => Some(Format::BF16),
            F32 => Some(Format::F32),
            F64 => Some(Format::F64),
            _ => None,
        }
    }

    /// The type of a `.wide` product.
    pub fn doubled(self) -> Self {
        [(U16, U32), (S16, S32), (U32, U64), (S32, S64)].into_iter().find(|it| it.0 == self).map_or(self, |it| it.1)
    }

    /// The `.b` type of the same width. A predicate stays one.
    pub fn untyped(self) -> Self {
        [B8, B16, B32, B64].into_iter().find(|ty| ty.bits() == self.bits()).unwrap_or(self)
    }
}
