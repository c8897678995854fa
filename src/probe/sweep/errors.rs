//! Statistics of how far results are from their answers.

use crate::data::{Scalar, Tolerance, Type, ulp_distance};
use std::ops::RangeInclusive;

/// Errors below this have a bar each, and the others one for each power of two.
const SINGLE_BARS: u64 = 8;

/// One input's result.
#[derive(Clone, Copy)]
pub struct Example {
    /// The input's place in the sweep.
    pub number: u64,
    pub got: Scalar,
    pub want: Scalar,
}

#[derive(Clone)]
pub struct ErrorStats {
    ty: Type,
    tolerance: Tolerance,
    pub compared: u64,
    /// The histogram. Exact results are not counted here, as they are all that remain of `compared`.
    bars: [u64; 70],
    /// In ULP, or for integers in units. The first input that has it.
    pub largest: Option<(u64, Example)>,
    /// Results where just one side is NaN, and so at no distance.
    pub lone_nans: u64,
    /// Results that `check` would refuse, and the first of them.
    pub refused: u64,
    pub first_refused: Option<Example>,
}

impl ErrorStats {
    pub(super) fn new(ty: Type, tolerance: Tolerance) -> Self {
        let (compared, largest, lone_nans, refused, first_refused) = Default::default();
        Self { ty, tolerance, compared, bars: [0; 70], largest, lone_nans, refused, first_refused }
    }

    /// Results come in order. One that has the answer's bits need not be added.
    #[inline]
    pub(super) fn add(&mut self, number: u64, got: u64, want: u64) {
        // The fast path, which billions of results take: a few ULP apart, of one sign, and far from zero and infinity.
        if let (Some(format), Tolerance::Ulp(most), Some((largest, _))) =
            (self.ty.format(), self.tolerance, &self.largest)
            && got.abs_diff(want) <= most.min(*largest).min(SINGLE_BARS - 1)
            && (SINGLE_BARS..format.infinity() - SINGLE_BARS).contains(&format.magnitude(want))
        {
            self.bars[got.abs_diff(want) as usize] += 1;
        } else {
            let [got, want] = [got, want].map(|bits| Scalar::from_bits(self.ty, bits));
            self.add_any(Example { number, got, want });
        }
    }

    fn add_any(&mut self, example: Example) {
        let Example { got, want, .. } = example;
        let is_accepted = self.tolerance.accepts(got, want);
        if !is_accepted {
            self.refused += 1;
            self.first_refused.get_or_insert(example);
        }
        match if self.ty.is_float() { ulp_distance(got, want) } else { Some(got.int().abs_diff(want.int()) as u64) } {
            None => self.lone_nans += u64::from(!is_accepted),
            Some(0) => {}
            Some(error) => {
                self.bars[if error < SINGLE_BARS { error as usize } else { 5 + error.ilog2() as usize }] += 1;
                if self.largest.is_none_or(|(largest, _)| error > largest) {
                    self.largest = Some((error, example));
                }
            }
        }
    }

    /// The outcome does not depend on the order of merging.
    pub(super) fn merge(&mut self, other: &Self) {
        self.compared += other.compared;
        self.lone_nans += other.lone_nans;
        self.refused += other.refused;
        self.bars.iter_mut().zip(other.bars).for_each(|(own, other)| *own += other);
        let largest = self.largest.into_iter().chain(other.largest);
        self.largest = largest.max_by_key(|(error, example)| (*error, std::cmp::Reverse(example.number)));
        self.first_refused = self.first_refused.into_iter().chain(other.first_refused).min_by_key(|first| first.number);
    }

    /// How many results have an error in each range. Empty ranges are left out.
    pub fn histogram(&self) -> Vec<(RangeInclusive<u64>, u64)> {
        let exact = self.compared - self.lone_nans - self.bars[1..].iter().sum::<u64>();
        let range = |bar: u64| if bar < SINGLE_BARS { bar..=bar } else { 1 << (bar - 5)..=u64::MAX >> (68 - bar) };
        let counts = [exact].into_iter().chain(self.bars[1..].iter().copied());
        counts.zip(0..).filter(|&(count, _)| count > 0).map(|(count, bar)| (range(bar), count)).collect()
    }
}
