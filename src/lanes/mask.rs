//! Sets of a workgroup's lanes.

use std::ops::{BitAnd, BitOr, Range, Sub};

const WORDS: usize = 16;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Mask([u64; WORDS]);

impl Mask {
    pub const NONE: Self = Self([0; WORDS]);
    pub const ALL: Self = Self([u64::MAX; WORDS]);

    /// Lanes `0..count`.
    pub fn first(count: usize) -> Self {
        Self(std::array::from_fn(|word| match count.saturating_sub(word * 64) {
            64.. => u64::MAX,
            bits => (1 << bits) - 1,
        }))
    }

    pub fn of_warp(warp: usize, lanes: u32) -> Self {
        let mut mask = Self::NONE;
        mask.0[warp / 2] = u64::from(lanes) << (warp % 2 * 32);
        mask
    }

    pub fn in_each_warp(lanes: u32) -> Self {
        Self([u64::from(lanes) << 32 | u64::from(lanes); WORDS])
    }

    pub fn has_whole_warps(&self) -> bool {
        self.0.iter().fold(0, |edges, word| edges | (word ^ word >> 1)) & 0x7fff_ffff_7fff_ffff == 0
    }

    /// The active lanes whose value in `row` has its lowest bit set.
    pub fn where_set(row: &[u64], active: &Active) -> Self {
        let mut mask = Self::NONE;
        let words = active.span.start / 64..active.span.end.div_ceil(64);
        super::vector::pack_bits(&mut mask.0[words.clone()], &row[words.start * 64..]);
        mask & active.mask
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().fold(0, |any, word| any | word) == 0
    }

    #[inline]
    pub fn meets(&self, active: &Active) -> bool {
        self.0.iter().zip(&active.mask.0).fold(0, |any, (a, b)| any | a & b) != 0
    }

    pub fn count(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    pub fn contains(&self, lane: usize) -> bool {
        self.0[lane / 64] >> (lane % 64) & 1 == 1
    }

    pub fn insert(&mut self, lane: usize) {
        self.0[lane / 64] |= 1 << (lane % 64);
    }

    /// One bit for each lane of the warp.
    pub fn warp(&self, warp: usize) -> u32 {
        (self.0[warp / 2] >> (warp % 2 * 32)) as u32
    }

    /// Each warp that has a lane here, with those lanes.
    pub fn warps(self) -> impl Iterator<Item = (usize, u32)> {
        let words = self.0.iter().rposition(|&word| word != 0).map_or(0, |last| last + 1);
        (0..words * 2).map(move |warp| (warp, self.warp(warp))).filter(|&(_, lanes)| lanes != 0)
    }

    pub fn lowest(&self) -> Option<usize> {
        let word = self.0.iter().position(|&word| word != 0)?;
        Some(word * 64 + self.0[word].trailing_zeros() as usize)
    }

    pub fn iter(&self) -> Lanes<'_> {
        Lanes { words: &self.0, word: 0, bits: self.0[0] }
    }

    pub(super) fn words(&self) -> &[u64] {
        &self.0
    }

    fn zip(self, other: Self, combine: impl Fn(u64, u64) -> u64) -> Self {
        Self(std::array::from_fn(|word| combine(self.0[word], other.0[word])))
    }
}

impl BitAnd for Mask {
    type Output = Self;
    fn bitand(self, other: Self) -> Self {
        self.zip(other, |a, b| a & b)
    }
}

impl BitOr for Mask {
    type Output = Self;
    fn bitor(self, other: Self) -> Self {
        self.zip(other, |a, b| a | b)
    }
}

impl Sub for Mask {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        self.zip(other, |a, b| a & !b)
    }
}

impl FromIterator<usize> for Mask {
    fn from_iter<I: IntoIterator<Item = usize>>(lanes: I) -> Self {
        let mut mask = Self::NONE;
        lanes.into_iter().for_each(|lane| mask.insert(lane));
        mask
    }
}

pub struct Lanes<'m> {
    words: &'m [u64],
    word: usize,
    bits: u64,
}

impl Iterator for Lanes<'_> {
    type Item = usize;

    #[inline]
    fn next(&mut self) -> Option<usize> {
        while self.bits == 0 {
            self.word += 1;
            self.bits = *self.words.get(self.word)?;
        }
        let lane = self.word * 64 + self.bits.trailing_zeros() as usize;
        self.bits &= self.bits - 1;
        Some(lane)
    }
}

/// The lanes that run a step, with what the vector loops need to know of them.
#[derive(Clone, Debug)]
pub struct Active {
    pub mask: Mask,
    /// From the first active lane to the last.
    pub span: Range<usize>,
    /// Every lane in the span is active.
    pub dense: bool,
}

impl Active {
    pub const NONE: Self = Self { mask: Mask::NONE, span: 0..0, dense: true };

    #[inline]
    pub fn new(mask: Mask) -> Self {
        let Some(start) = mask.lowest() else { return Self::NONE };
        let last = mask.0.iter().rposition(|&word| word != 0).unwrap_or(0);
        let end = last * 64 + 64 - mask.0[last].leading_zeros() as usize;
        let is_gapless = |word: usize| {
            let below = if word == start / 64 { !(u64::MAX << (start % 64)) } else { 0 };
            let above = if word == last { !(u64::MAX >> mask.0[last].leading_zeros()) } else { 0 };
            mask.0[word] | below | above == u64::MAX
        };
        Self { mask, span: start..end, dense: (start / 64..=last).all(is_gapless) }
    }

    pub fn of_lane(lane: usize) -> Self {
        Self::new(Mask::from_iter([lane]))
    }

    pub fn is_empty(&self) -> bool {
        self.span.is_empty()
    }

    pub fn lanes(&self) -> Lanes<'_> {
        let word = self.span.start / 64;
        Lanes { words: &self.mask.0[..self.span.end.div_ceil(64)], word, bits: self.mask.0[word] }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lanes_are_dense_unless_their_span_has_a_gap() {
        for span in [0..3, 0..64, 5..64, 62..65, 63..129, 64..1024] {
            let whole: Mask = span.clone().collect();
            assert!(Active::new(whole).dense && Active::new(whole).span == span);
            assert!((span.start + 1..span.end - 1).all(|gap| !Active::new(whole - Mask::from_iter([gap])).dense));
        }
    }
}
