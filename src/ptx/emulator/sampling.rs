//! Which texels a texture fetch reads, and what it makes of them (CUDA programming guide, "Texture Fetching").

use super::numeric::Int;
use crate::data::{
    Format, Type,
    descriptor::{Addressing, Image, Sampler},
};

/// A filter's weights have eight bits of fraction.
const WHOLE: i64 = 256;

/// What no recording has explained to the bit.
pub fn lacks(image: &Image, sampler: Sampler) -> bool {
    sampler.is_linear && (image.extents.len() > 2 || matches!(image.ty, Type::F16 | Type::I8))
}

/// The two texels along one axis, and the weight of the second. `None` stands for the border.
fn neighbours(sampler: Sampler, coordinate: f32, extent: usize) -> ([Option<usize>; 2], i64) {
    let (extent, scale) = (extent as i64, if sampler.is_normalized { extent as f64 } else { 1.0 });
    let position = if coordinate.is_nan() { 0.0 } else { (f64::from(coordinate) * scale).clamp(-1e15, 1e15) };
    let steps = match sampler.is_linear {
        true => ((position - 0.5) * WHOLE as f64 + 0.5).floor() as i64,
        false => position.floor() as i64 * WHOLE,
    };
    let texel = |index: i64| {
        let within = match sampler.addressing {
            Addressing::Clamp => index.clamp(0, extent - 1),
            Addressing::Border => index,
            Addressing::Wrap => index.rem_euclid(extent),
            Addressing::Mirror => index.rem_euclid(2 * extent).min(2 * extent - 1 - index.rem_euclid(2 * extent)),
        };
        (0..extent).contains(&within).then_some(within as usize)
    };
    ([0, 1].map(|next| texel(steps.div_euclid(WHOLE) + next)), steps.rem_euclid(WHOLE))
}

/// The texels that count at a point, each with its weight. An image of one axis is a row, read along its upper edge.
pub fn texels(image: &Image, sampler: Sampler, point: [f32; 3]) -> [Option<(usize, i64)>; 4] {
    let [width, height, depth] = [0, 1, 2].map(|axis| image.extents.get(axis).copied().unwrap_or(1));
    let [(x, across), (y, down)] =
        [(point[0], width), (point[1], height)].map(|(at, extent)| neighbours(sampler, at, extent));
    let ([z, _], _) = neighbours(Sampler { is_linear: false, ..sampler }, point[2], depth);
    let both = (across * down + WHOLE / 2) / WHOLE;
    let weights = [WHOLE - across - down + both, across - both, down - both, both];
    [0, 1, 2, 3].map(|it| Some(((z? * height + y[it / 2]?) * width + x[it % 2]?, weights[it])).filter(|it| it.1 != 0))
}

/// One channel of a texel, as a linear filter weighs it.
pub fn number(ty: Type, bits: u64) -> f64 {
    if ty.is_float() {
        Format::F32.decode(bits)
    } else {
        Int::new(ty.size() as u32 * 8, ty.is_signed()).extend(bits) as i64 as f64
    }
}

/// The 32 bits that a linear filter gives for a weighted sum. Integers are filtered as fractions of 16 bits.
pub fn filtered(ty: Type, sum: f64) -> u64 {
    let mean = sum / WHOLE as f64;
    let result = match ty {
        Type::U8 => (mean * 257.0 + 0.5).floor() as f32 / 65535.0,
        Type::U16 => (mean + 0.5).floor() as f32 / 65535.0,
        Type::I16 => ((mean + 0.5).floor() as f32 / 32767.0).max(-1.0),
        // Ties go away from zero.
        _ => (mean * (1.0 + f64::EPSILON)) as f32,
    };
    result.to_bits().into()
}

/// One channel of a texel, as the 32 bits that a fetch gives.
pub fn widen(ty: Type, sampler: Sampler, bits: u64) -> u64 {
    let int = Int::new(ty.size() as u32 * 8, ty.is_signed());
    let float = match ty {
        Type::F16 => Format::F16.decode(bits) as f32,
        _ if sampler.reads_fractions => {
            (int.extend(bits) as i64 as f32 / (int.mask >> u32::from(ty.is_signed())) as f32).max(-1.0)
        }
        _ => return int.extend(bits),
    };
    float.to_bits().into()
}
