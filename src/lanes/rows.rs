//! Registers: one row of 64-bit lanes for each, as wide as the workgroup.

use super::{Active, LaneFn, vector};
use std::{
    hash::{Hash, Hasher},
    ops::{Index, IndexMut},
};

/// The lanes of a cache line. A vector that straddles two takes twice as long to move.
const LINE: usize = 8;

/// All rows lie in one block, whose pages cost nothing until they are used.
pub struct Rows {
    block: Vec<u64>,
    /// Where each row starts in the block.
    starts: Vec<usize>,
    /// Where a result is made, so that it may replace one of its own operands. It then changes places with its target.
    scratch: usize,
    lanes: usize,
    /// While this is set, a result may overwrite the inactive lanes of its target. [`Self::assign`] never does.
    pub may_clobber_inactive_lanes: bool,
}

/// All rows, while the scratch row is being written.
pub struct Others<'r> {
    before: &'r [u64],
    after: &'r [u64],
    starts: &'r [usize],
    lanes: usize,
}

impl Rows {
    pub fn new(count: usize, lanes: usize) -> Self {
        // With an odd number of lines in each, the rows do not all fall in the same sets of the cache.
        let stride = (lanes.div_ceil(LINE) | 1) * LINE;
        let block = vec![0; (count + 1) * stride + LINE];
        let scratch = block.as_ptr().align_offset(LINE * size_of::<u64>()).min(LINE);
        let starts = (1..=count).map(|row| scratch + row * stride).collect();
        Self { block, starts, scratch, lanes, may_clobber_inactive_lanes: false }
    }

    pub fn grow_to(&mut self, count: usize) {
        if self.starts.len() < count {
            let mut larger = Self::new(count.max(self.starts.len() * 5 / 4), self.lanes);
            (0..self.starts.len()).for_each(|row| larger[row].copy_from_slice(&self[row]));
            *self = larger;
        }
    }

    /// Sets the active lanes of `target` to `function` of up to four rows.
    #[inline(always)]
    pub fn apply(&mut self, target: usize, function: &LaneFn, sources: &[usize], active: &Active) {
        let ((out, rows), mut operands) = (self.split(), [&[][..]; 4]);
        for (operand, &source) in operands.iter_mut().zip(sources) {
            *operand = rows.lanes(source, active.span.start, active.span.len());
        }
        function(&mut out[active.span.clone()], &operands);
        self.commit(target, active);
    }

    /// Sets the active lanes of `target` to what `fill` leaves in the row that it is given.
    #[inline]
    pub fn produce<T>(&mut self, target: usize, active: &Active, fill: impl FnOnce(&mut [u64], &Others) -> T) -> T {
        let (out, rows) = self.split();
        let outcome = fill(out, &rows);
        self.commit(target, active);
        outcome
    }

    pub fn copy(&mut self, target: usize, source: usize, active: &Active) {
        let span = active.span.clone();
        self.produce(target, active, |out, rows| out[span.clone()].copy_from_slice(&rows[source][span]));
    }

    pub fn assign(&mut self, target: usize, source: usize, active: &Active) {
        self.copy_active(self.starts[target], self.starts[source], active);
    }

    /// `None` if two are the same.
    #[inline]
    pub fn several<const COUNT: usize>(&mut self, rows: [usize; COUNT]) -> Option<[&mut [u64]; COUNT]> {
        self.block.get_disjoint_mut(rows.map(|row| self.starts[row]..self.starts[row] + self.lanes)).ok()
    }

    #[inline(always)]
    fn split(&mut self) -> (&mut [u64], Others<'_>) {
        let (before, rest) = self.block.split_at_mut(self.scratch);
        let (out, after) = rest.split_at_mut(self.lanes);
        (out, Others { before, after, starts: &self.starts, lanes: self.lanes })
    }

    #[inline(always)]
    fn commit(&mut self, target: usize, active: &Active) {
        if self.may_clobber_inactive_lanes || active.dense && active.span.len() == self.lanes {
            std::mem::swap(&mut self.starts[target], &mut self.scratch);
        } else {
            self.copy_active(self.starts[target], self.scratch, active);
        }
    }

    fn copy_active(&mut self, to: usize, from: usize, active: &Active) {
        let Ok([target, source]) = self.block.get_disjoint_mut([to..to + self.lanes, from..from + self.lanes]) else {
            return;
        };
        let span = active.span.clone();
        if active.dense {
            target[span.clone()].copy_from_slice(&source[span]);
        } else {
            let (word, end) = (span.start / 64, span.end.next_multiple_of(64).min(target.len()));
            vector::blend(&mut target[word * 64..end], &source[word * 64..], &active.mask.words()[word..]);
        }
    }
}

impl<'r> Others<'r> {
    #[inline(always)]
    fn lanes(&self, row: usize, first: usize, count: usize) -> &'r [u64] {
        let (start, skipped) = (self.starts[row] + first, self.before.len() + self.lanes);
        let (part, start) = std::hint::select_unpredictable(
            start < skipped,
            (self.before, start),
            (self.after, start.wrapping_sub(skipped)),
        );
        &part[start..start + count]
    }
}

impl Index<usize> for Others<'_> {
    type Output = [u64];
    #[inline]
    fn index(&self, row: usize) -> &[u64] {
        self.lanes(row, 0, self.lanes)
    }
}

impl Hash for Rows {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (0..self.starts.len()).for_each(|row| self[row].hash(hasher));
    }
}

impl Index<usize> for Rows {
    type Output = [u64];
    #[inline]
    fn index(&self, row: usize) -> &[u64] {
        &self.block[self.starts[row]..][..self.lanes]
    }
}

impl IndexMut<usize> for Rows {
    #[inline]
    fn index_mut(&mut self, row: usize) -> &mut [u64] {
        &mut self.block[self.starts[row]..][..self.lanes]
    }
}
