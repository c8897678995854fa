//! Which inputs a sweep tries, and in what order.
//!
//! An input is a pattern of at most 32 bits: those of its operands, side by side, the first highest.

use crate::{
    check::Checked,
    data::{Rng, Scalar, Tensor, Type, corpus},
};
use std::ops::Range;

/// Inputs are compared this many at a time.
pub(super) const BLOCK: u64 = 1 << 16;
/// The golden ratio in 32 bits. It is odd, so its multiples meet no pattern twice, and they spread evenly.
const STRIDE: u64 = 0x9e37_79b9;

#[derive(Clone, Copy)]
pub enum Extent {
    All,
    /// It is rounded up to whole blocks.
    Sample(u64),
}

#[derive(Clone)]
pub struct Inputs {
    pub types: Vec<Type>,
    pub count: u64,
    /// For a sample: the combinations of edge values, which come first, and where the others start.
    sample: Option<(Vec<u64>, u64)>,
}

impl Inputs {
    pub(super) fn new(types: Vec<Type>, extent: Extent, seed: u64) -> Checked<Self> {
        let mut inputs = Self { types, count: 0, sample: None };
        inputs.count = match extent {
            Extent::All => inputs.all(),
            Extent::Sample(count) => count.div_ceil(BLOCK).saturating_mul(BLOCK).min(inputs.all()),
        };
        if !inputs.is_exhaustive() {
            let mut edges = vec![0];
            for &ty in &inputs.types {
                let own = corpus::edges(ty)?;
                edges =
                    edges.iter().flat_map(|high| own.iter().map(move |low| high << ty.width() | low.bits)).collect();
            }
            inputs.sample = Some((edges, Rng::new(seed).bits()));
        }
        Ok(inputs)
    }

    /// How many there are to try.
    pub fn all(&self) -> u64 {
        1 << self.types.iter().map(|ty| ty.width()).sum::<u32>()
    }

    pub fn is_exhaustive(&self) -> bool {
        self.count == self.all()
    }

    pub(super) fn block(&self) -> usize {
        BLOCK.min(self.count) as usize
    }

    /// How far up in a pattern an operand lies.
    pub(super) fn shift(&self, operand: usize) -> u32 {
        self.types[operand + 1..].iter().map(|ty| ty.width()).sum()
    }

    #[inline]
    fn pattern(&self, number: u64) -> u64 {
        let Some((edges, start)) = &self.sample else { return number };
        edges.get(number as usize).copied().unwrap_or(start.wrapping_add(number * STRIDE))
    }

    pub fn operands(&self, number: u64) -> Vec<Scalar> {
        let operand = |(index, &ty)| Scalar::from_bits(ty, self.pattern(number) >> self.shift(index));
        self.types.iter().enumerate().map(operand).collect()
    }

    /// One operand of the inputs from `first` on.
    pub(super) fn fill(&self, row: &mut [u64], operand: usize, first: u64) {
        let (shift, mask) = (self.shift(operand), self.types[operand].mask());
        for (lane, bits) in row.iter_mut().enumerate() {
            *bits = self.pattern(first.wrapping_add(lane as u64)) >> shift & mask;
        }
    }

    /// One for each operand.
    pub(super) fn tensors(&self, numbers: Range<u64>) -> Checked<Vec<Tensor>> {
        let tensor = |(index, &ty)| {
            let (shift, len) = (self.shift(index), (numbers.end - numbers.start) as usize);
            Ok(Tensor::tabulate(ty, len, |lane| self.pattern(numbers.start + lane as u64) >> shift)?)
        };
        self.types.iter().enumerate().map(tensor).collect()
    }
}
