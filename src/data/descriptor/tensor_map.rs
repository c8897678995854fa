//! What `cuTensorMapEncodeTiled` and `cuTensorMapEncodeIm2col` are told, and the limits that they apply.

use crate::data::Type;
use serde::{Deserialize, Serialize};

/// In the order of the numbers that `tensormap.replace.elemtype` gives them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[derive(strum::Display, strum::EnumString, strum::FromRepr, strum::VariantNames)]
#[strum(serialize_all = "lowercase")]
#[rustfmt::skip]
pub enum MapType {
    U8, U16, U32, I32, U64, I64, F16, F32,
    #[strum(serialize = "f32.ftz")] F32Ftz,
    F64, BF16, Tf32,
    #[strum(serialize = "tf32.ftz")] Tf32Ftz,
}

impl MapType {
    /// A type that a map lacks goes as the unsigned one of its size.
    pub fn of(ty: Type) -> Self {
        let unsigned = || [Self::U8, Self::U16, Self::U32, Self::U64][ty.size().ilog2() as usize];
        ty.to_string().parse().unwrap_or_else(|_| unsigned())
    }

    pub fn size(self) -> usize {
        match self {
            Self::U8 => 1,
            Self::U16 | Self::F16 | Self::BF16 => 2,
            Self::U64 | Self::I64 | Self::F64 => 8,
            _ => 4,
        }
    }

    pub fn is_float(self) -> bool {
        self as u8 >= Self::F16 as u8
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct MapAxis {
    pub extent: u64,
    /// In bytes.
    pub stride: u64,
    /// How much of the axis a copy spans. For im2col, only the innermost axis has one, which is the channels of a pixel.
    pub box_extent: u32,
    /// A copy takes every so many elements.
    pub step: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Traversal {
    Tiled,
    /// The corners say how far the pixels reach past each end of the axes between the innermost and the outermost.
    Im2col {
        pixels: u32,
        corners: Vec<[i32; 2]>,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TensorMap {
    pub element: MapType,
    /// From the innermost on, as in PTX.
    pub axes: Vec<MapAxis>,
    pub traversal: Traversal,
    /// The bytes within which it permutes chunks of 16, or 0.
    pub swizzle: u32,
    /// What lies outside the tensor loads as NaN, and not as zero.
    pub fills_nan: bool,
}

impl TensorMap {
    pub const BYTES: usize = 128;
    pub const ALIGNMENT: usize = 64;
    pub const MAX_AXES: usize = 5;
    /// In the order of their numbers, in PTX and in the driver.
    pub const SWIZZLES: [u32; 4] = [0, 32, 64, 128];

    /// The bytes of the box's innermost axis.
    pub fn row_bytes(&self) -> usize {
        self.axes[0].box_extent as usize * self.element.size()
    }

    /// The first rule that it breaks.
    pub fn flaw(&self) -> Option<String> {
        let [inner, outer @ ..] = &self.axes[..] else { return Some("it has no axis".into()) };
        let (rank, row) = (self.axes.len(), self.row_bytes());
        let any = |is_wrong: fn(&MapAxis) -> bool| self.axes.iter().any(is_wrong);
        let rules = [
            (rank > Self::MAX_AXES, "it has more than 5 axes"),
            (any(|it| !(1..=1 << 32).contains(&it.extent)), "each extent of its shape must be from 1 to 2^32"),
            (inner.stride != self.element.size() as u64, "its innermost stride must be 1"),
            (outer.iter().any(|it| it.stride % 16 != 0), "each outer stride must be a multiple of 16 bytes"),
            (any(|it| it.stride >= 1 << 40), "each stride must be under 2^40 bytes"),
            (any(|it| !(1..=256).contains(&it.box_extent)), "each extent of its box must be from 1 to 256"),
            (row % 16 != 0, "the innermost extent of its box must be a multiple of 16 bytes"),
            (!Self::SWIZZLES.contains(&self.swizzle), "its swizzle must be 0, 32, 64 or 128"),
            (
                self.swizzle > 0 && row > self.swizzle as usize,
                "the innermost extent of its box is wider than its swizzle",
            ),
            (any(|it| !(1..=8).contains(&it.step)), "each step must be from 1 to 8"),
            (inner.step != 1, "its innermost step must be 1"),
            (self.fills_nan && !self.element.is_float(), "only floats can be filled with NaN"),
        ];
        rules.into_iter().find(|rule| rule.0).map(|rule| rule.1.into()).or_else(|| self.im2col_flaw())
    }

    fn im2col_flaw(&self) -> Option<String> {
        let Traversal::Im2col { pixels, corners } = &self.traversal else { return None };
        if corners.is_empty() || corners.len() + 2 != self.axes.len() {
            return Some("im2col needs 3 to 5 axes, and corners for all but the first and the last".into());
        }
        let bound = 1 << (16 / corners.len() - 1);
        let is_empty =
            |(axis, [lower, upper]): (&MapAxis, &[i32; 2])| axis.extent as i64 + i64::from(*upper) <= i64::from(*lower);
        match () {
            () if !(1..=1024).contains(pixels) => Some("it must take from 1 to 1024 pixels".into()),
            () if corners.iter().flatten().any(|it| !(-bound..bound).contains(it)) => {
                Some(format!("each corner must be from {} to {}", -bound, bound - 1))
            }
            () => self.axes[1..].iter().zip(corners).any(is_empty).then(|| "its corners leave no pixel".into()),
        }
    }
}
