//! Repeatable random data.
//!
//! The generator (SplitMix64) is written out because a seed must give the same tensor in every
//! release, which no general-purpose crate promises.

use super::{DataError, Number, Rounding, Scalar, Tensor, Type};

const STEP: u64 = 0x9e37_79b9_7f4a_7c15;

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
        self.skip(1).ahead(0)
    }

    /// Moves on by `count` numbers, and gives the stream as it was.
    fn skip(&mut self, count: usize) -> Self {
        let after = self.0.wrapping_add(STEP.wrapping_mul(count as u64));
        Self(std::mem::replace(&mut self.0, after))
    }

    /// The number that comes after `count` others.
    #[inline]
    pub fn ahead(&self, count: usize) -> u64 {
        let z = self.0.wrapping_add(STEP.wrapping_mul(count as u64 + 1));
        let z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        z ^ (z >> 31)
    }

    /// Uniform from `low` up to, and without, `high`. Equal bounds give that one value.
    pub fn tensor(&mut self, ty: Type, len: usize, low: Number, high: Number) -> Result<Tensor, DataError> {
        // A bool has only the two values, so bounds of 0 and 1 can only mean both.
        let high = if ty == Type::Bool && high.to_f64() == 1.0 { Number::Bool(true) } else { high };
        let (first, stream) = (Scalar::new(ty, low)?, self.skip(len));
        if let Some(format) = ty.format() {
            for bound in [low, high] {
                if Scalar::new(ty, bound)?.number().to_f64().is_infinite() {
                    return Err(DataError::DoesNotFit { value: bound, ty });
                }
            }
            let (low, high) = (first.number().to_f64(), high.to_f64());
            let last = high.next_down();
            let value = |index| {
                let share = (stream.ahead(index) >> 11) as f64 / (1u64 << 53) as f64;
                (low * (1.0 - share) + high * share).min(last).max(low)
            };
            // The processor's own rounding is many times faster, and at most one step too high.
            let single = |value: f64| {
                let bits = (value as f32).to_bits();
                let step = if value < 0.0 { 1 } else { u32::MAX };
                bits.wrapping_add(step * u32::from(f64::from(value as f32) > value)).into()
            };
            return match ty {
                Type::F32 => Tensor::tabulate(ty, len, |index| single(value(index))),
                _ => Tensor::tabulate(ty, len, |index| format.encode(value(index), Rounding::Down)),
            };
        }
        let last = match high {
            Number::Int(end) => Scalar::new(ty, Number::Int((end - 1).max(first.int())))?,
            Number::Float(end) => Scalar::new(ty, Number::Float((end - 1.0).max(low.to_f64())))?,
            Number::Bool(_) => Scalar::new(ty, high)?,
        };
        let count = (last.int() - first.int()) as u128 + 1;
        Tensor::tabulate(ty, len, |index| {
            first.bits.wrapping_add(((u128::from(stream.ahead(index)) * count) >> 64) as u64)
        })
    }
}
