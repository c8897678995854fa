//! Repeatable random data.
//!
//! The generator (SplitMix64) is written out because a seed must give the same tensor in every
//! release, which no general-purpose crate promises.

use super::{DataError, Number, Rounding, Scalar, Tensor, Type};

#[derive(Clone, Debug)]
pub struct Rng(u64);

impl Rng {
    pub fn new(seed: u64) -> Self {
        Self(seed)
    }

    /// A stream of its own for each seed and name.
    pub fn named(seed: u64, name: &str) -> Self {
        let mut state = [0; 8];
        blake3::Hasher::new().update(&seed.to_le_bytes()).update(name.as_bytes()).finalize_xof().fill(&mut state);
        Self::new(u64::from_le_bytes(state))
    }

    pub fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let z = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        z ^ (z >> 31)
    }

    /// In `0.0..1.0`.
    pub fn unit(&mut self) -> f64 {
        (self.bits() >> 11) as f64 / (1u64 << 53) as f64
    }

    /// Uniform from `low` up to, and without, `high`. Equal bounds give that one value.
    pub fn tensor(&mut self, ty: Type, len: usize, low: Number, high: Number) -> Result<Tensor, DataError> {
        let first = Scalar::new(ty, low)?;
        if let Some(format) = ty.format() {
            let (low, high) = (first.number().to_f64(), high.to_f64());
            return Tensor::tabulate(ty, len, |_| {
                let share = self.unit();
                let value = (low * (1.0 - share) + high * share).min(high.next_down()).max(low);
                format.encode(value, Rounding::Down)
            });
        }
        let last = match high {
            Number::Int(end) => Scalar::new(ty, Number::Int((end - 1).max(first.int())))?,
            Number::Float(end) => Scalar::new(ty, Number::Float((end - 1.0).max(low.to_f64())))?,
            Number::Bool(_) => Scalar::new(ty, high)?,
        };
        let count = (last.int() - first.int()) as u128 + 1;
        Tensor::tabulate(ty, len, |_| first.bits.wrapping_add(((u128::from(self.bits()) * count) >> 64) as u64))
    }
}
