//! Registers: one row of 64-bit lanes for each, as wide as the workgroup.

use super::{Active, LaneFn, vector};
use std::ops::{Index, IndexMut};

pub struct Rows {
    rows: Vec<Box<[u64]>>,
    /// Where a result is made, so that it may replace one of its own operands.
    scratch: Box<[u64]>,
}

impl Rows {
    pub fn new(count: usize, lanes: usize) -> Self {
        let scratch = vec![0; lanes].into_boxed_slice();
        Self { rows: vec![scratch.clone(); count], scratch }
    }

    pub fn grow_to(&mut self, count: usize) {
        if self.rows.len() < count {
            self.rows.resize(count, vec![0; self.scratch.len()].into());
        }
    }

    /// Sets the active lanes of `target` to `function` of up to four rows.
    #[inline]
    pub fn apply(&mut self, target: usize, function: &LaneFn, sources: &[usize], active: &Active) {
        let mut operands: [&[u64]; 4] = [&[]; 4];
        for (operand, &source) in operands.iter_mut().zip(sources) {
            *operand = &self.rows[source][active.span.clone()];
        }
        function(&mut self.scratch[active.span.clone()], &operands);
        self.commit(target, active);
    }

    /// Sets the active lanes of `target` to what `fill` leaves in the row that it is given.
    #[inline]
    pub fn produce<T>(
        &mut self,
        target: usize,
        active: &Active,
        fill: impl FnOnce(&mut [u64], &[Box<[u64]>]) -> T,
    ) -> T {
        let outcome = fill(&mut self.scratch, &self.rows);
        self.commit(target, active);
        outcome
    }

    pub fn copy(&mut self, target: usize, source: usize, active: &Active) {
        let span = active.span.clone();
        self.produce(target, active, |out, rows| out[span.clone()].copy_from_slice(&rows[source][span]));
    }

    #[inline]
    fn commit(&mut self, target: usize, active: &Active) {
        let (row, span) = (&mut self.rows[target], active.span.clone());
        if !active.dense {
            let word = span.start / 64;
            vector::blend(&mut row[word * 64..span.end], &self.scratch[word * 64..], &active.mask.words()[word..]);
        } else if span.len() == row.len() {
            std::mem::swap(row, &mut self.scratch);
        } else {
            row[span.clone()].copy_from_slice(&self.scratch[span]);
        }
    }
}

impl Index<usize> for Rows {
    type Output = [u64];
    fn index(&self, row: usize) -> &[u64] {
        &self.rows[row]
    }
}

impl IndexMut<usize> for Rows {
    fn index_mut(&mut self, row: usize) -> &mut [u64] {
        &mut self.rows[row]
    }
}
