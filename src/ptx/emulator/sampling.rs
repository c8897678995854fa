//! Which texels a texture fetch reads, and what it makes of them (CUDA programming guide, "Texture Fetching").

use super::numeric::Int;
use crate::data::{
    Format, Type,
    descriptor::{Addressing, Sampler},
};

/// A filter's weights have eight bits of fraction.
const WEIGHT_STEPS: f64 = 256.0;

/// The two texels along one axis, with their weights. `None` stands for the border.
pub fn taps(sampler: Sampler, coordinate: f32, extent: usize) -> [(Option<usize>, f64); 2] {
    let scale = if sampler.is_normalized { extent as f64 } else { 1.0 };
    let position = if coordinate.is_nan() { 0.0 } else { f64::from(coordinate).clamp(-1e15, 1e15) * scale };
    let position = if sampler.is_linear {
        ((position - 0.5) * WEIGHT_STEPS + 0.5).floor() / WEIGHT_STEPS
    } else {
        position.floor()
    };
    let texel = |index: i64| {
        let extent = extent as i64;
        let within = match sampler.addressing {
            Addressing::Clamp => index.clamp(0, extent - 1),
            Addressing::Border => index,
            Addressing::Wrap => index.rem_euclid(extent),
            Addressing::Mirror => index.rem_euclid(2 * extent).min(2 * extent - 1 - index.rem_euclid(2 * extent)),
        };
        (0..extent).contains(&within).then_some(within as usize)
    };
    let (first, fraction) = (position.floor() as i64, position - position.floor());
    [(texel(first), 1.0 - fraction), (texel(first.saturating_add(1)), fraction)]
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
