//! What a texture or a surface object is made from.

use crate::data::Type;
use serde::{Deserialize, Serialize};

/// What a coordinate outside the image reads. They are in the driver's order.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
#[strum(serialize_all = "lowercase")]
pub enum Addressing {
    Wrap,
    #[default]
    Clamp,
    Mirror,
    Border,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sampler {
    pub addressing: Addressing,
    /// It interpolates between neighbouring texels.
    pub is_linear: bool,
    /// Coordinates run from 0 to 1.
    pub is_normalized: bool,
    /// Integers are read as floats from 0 to 1, or from -1 if they have a sign.
    pub reads_fractions: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Usage {
    /// A texture over linear memory, which is read by index.
    Fetched,
    Sampled(Sampler),
    Surface,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Image {
    pub ty: Type,
    pub channels: usize,
    /// In texels, from the width on.
    pub extents: Vec<usize>,
    pub usage: Usage,
}

impl Image {
    pub fn texel_bytes(&self) -> usize {
        self.ty.size() * self.channels
    }

    pub fn row_bytes(&self) -> usize {
        self.extents[0] * self.texel_bytes()
    }

    pub fn bytes(&self) -> usize {
        self.extents.iter().fold(self.texel_bytes(), |bytes, &extent| bytes.saturating_mul(extent))
    }

    /// The first rule that it breaks.
    pub fn flaw(&self) -> Option<String> {
        use Type::*;
        let Sampler { addressing, is_linear, is_normalized, reads_fractions } =
            if let Usage::Sampled(sampler) = self.usage { sampler } else { Sampler::default() };
        let rules = [
            (
                ![U8, I8, U16, I16, U32, I32, F16, F32].contains(&self.ty),
                "its type must be F16, F32, or an integer of up to 32 bits",
            ),
            (![1, 2, 4].contains(&self.channels), "it must have 1, 2 or 4 channels"),
            (
                !(1..=3).contains(&self.extents.len()) || self.bytes() == 0,
                "it must have 1 to 3 axes, none of them empty",
            ),
            (
                reads_fractions && (self.ty.is_float() || self.ty.size() > 2),
                "only integers of 8 or 16 bits can be read as fractions",
            ),
            (
                is_linear && !self.ty.is_float() && !reads_fractions,
                "a linear filter needs floats, or integers that are read as fractions",
            ),
            (
                !is_normalized && matches!(addressing, Addressing::Wrap | Addressing::Mirror),
                "only normalized coordinates can wrap or mirror",
            ),
        ];
        rules.into_iter().find(|rule| rule.0).map(|rule| rule.1.into())
    }
}
