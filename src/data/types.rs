//! The element types.

use super::Format;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, strum::VariantArray, serde::Serialize, serde::Deserialize,
)]
#[strum(serialize_all = "lowercase")]
pub enum Type {
    Bool,
    U8,
    I8,
    U16,
    I16,
    U32,
    I32,
    U64,
    I64,
    F16,
    BF16,
    F32,
    F64,
    F8E4M3,
    F8E5M2,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Bool,
    Unsigned,
    Signed,
    Float,
}

impl Type {
    pub const ALL: &[Type] = <Type as strum::VariantArray>::VARIANTS;
    /// Those in which a scripted kernel can compute. The two fp8 types are only for tensors and for kernels from files.
    pub const SCRIPTED: &[Type] = Self::ALL.split_at(13).0;

    /// Bytes in a buffer, where a bool is a whole word.
    pub const fn size(self) -> usize {
        match self {
            Self::U8 | Self::I8 | Self::F8E4M3 | Self::F8E5M2 => 1,
            Self::U16 | Self::I16 | Self::F16 | Self::BF16 => 2,
            Self::Bool | Self::U32 | Self::I32 | Self::F32 => 4,
            Self::U64 | Self::I64 | Self::F64 => 8,
        }
    }

    pub const fn width(self) -> u32 {
        self.size() as u32 * 8
    }

    /// All of the type's bits set.
    pub const fn mask(self) -> u64 {
        u64::MAX >> (64 - self.width())
    }

    pub const fn class(self) -> Class {
        match self {
            Self::Bool => Class::Bool,
            Self::U8 | Self::U16 | Self::U32 | Self::U64 => Class::Unsigned,
            Self::I8 | Self::I16 | Self::I32 | Self::I64 => Class::Signed,
            Self::F16 | Self::BF16 | Self::F32 | Self::F64 | Self::F8E4M3 | Self::F8E5M2 => Class::Float,
        }
    }

    pub fn is_int(self) -> bool {
        matches!(self.class(), Class::Unsigned | Class::Signed)
    }

    pub fn is_signed(self) -> bool {
        self.class() == Class::Signed
    }

    pub fn is_float(self) -> bool {
        self.class() == Class::Float
    }

    pub const fn format(self) -> Option<Format> {
        match self {
            Self::F16 => Some(Format::F16),
            Self::BF16 => Some(Format::BF16),
            Self::F32 => Some(Format::F32),
            Self::F64 => Some(Format::F64),
            Self::F8E4M3 => Some(Format::E4M3),
            Self::F8E5M2 => Some(Format::E5M2),
            _ => None,
        }
    }

    /// The least and greatest value of a bool or an integer.
    pub fn int_range(self) -> Option<(i128, i128)> {
        let all = i128::from(self.mask());
        match self.class() {
            Class::Bool => Some((0, 1)),
            Class::Unsigned => Some((0, all)),
            Class::Signed => Some((-(all / 2) - 1, all / 2)),
            Class::Float => None,
        }
    }

    /// The unsigned type of the same width.
    pub const fn unsigned(self) -> Type {
        match self.size() {
            1 => Self::U8,
            2 => Self::U16,
            4 => Self::U32,
            _ => Self::U64,
        }
    }

    /// As PyTorch and NumPy, with ml_dtypes, name it.
    pub fn python_name(self) -> String {
        match (self, self.class()) {
            (Self::BF16, _) => "bfloat16".into(),
            (Self::F8E4M3, _) => "float8_e4m3fn".into(),
            (Self::F8E5M2, _) => "float8_e5m2".into(),
            (_, Class::Bool) => "bool".into(),
            (_, Class::Float) => format!("float{}", self.width()),
            (_, Class::Signed) => format!("int{}", self.width()),
            (_, Class::Unsigned) => format!("uint{}", self.width()),
        }
    }

    /// The name that scripts give the type, such as `F32`.
    pub fn constant_name(self) -> String {
        self.to_string().to_uppercase()
    }
}
