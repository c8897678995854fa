//! Registers: one row of 64-bit lanes for each, as wide as the workgroup.

use super::{Active, LaneFn, vector};
use aligned_vec::{ABox, AVec, ConstAlign};
use std::{
    hash::{Hash, Hasher},
    ops::{Index, IndexMut},
};

/// A vector that straddles two cache lines takes twice as long to move.
const ALIGN: usize = 64;

type Row = ABox<[u64], ConstAlign<ALIGN>>;

pub struct Rows {
    rows: Vec<Row>,
    /// Where a result is made, so that it may replace one of its own operands.
    scratch: Row,
    /// While this is set, a result may overwrite the inactive lanes of its target. [`Self::assign`] never does.
    pub may_clobber_inactive_lanes: bool,
}

impl Rows {
    pub fn new(count: usize, lanes: usize) -> Self {
        let scratch = AVec::from_slice(ALIGN, &vec![0; lanes]).into_boxed_slice();
        Self { rows: vec![scratch.clone(); count], scratch, may_clobber_inactive_lanes: false }
    }

    pub fn grow_to(&mut self, count: usize) {
        if self.rows.len() < count {
            self.rows.resize(count, self.scratch.clone());
        }
    }

    /// Sets the active lanes of `target` to `function` of up to four rows.
    #[inline(always)]
    pub fn apply(&mut self, target: usize, function: &LaneFn, sources: &[usize], active: &Active) {
        let (mut operands, span): ([&[u64]; 4], _) = ([&[]; 4], active.span.clone());
        for (operand, &source) in operands.iter_mut().zip(sources) {
            *operand = &self.rows[source][span.clone()];
        }
        function(&mut self.scratch[span], &operands);
        self.commit(target, active);
    }

    /// Sets the active lanes of `target` to what `fill` leaves in the row that it is given.
    #[inline]
    pub fn produce<T>(&mut self, target: usize, active: &Active, fill: impl FnOnce(&mut [u64], &[Row]) -> T) -> T {
        let outcome = fill(&mut self.scratch, &self.rows);
        self.commit(target, active);
        outcome
    }

    pub fn copy(&mut self, target: usize, source: usize, active: &Active) {
        let span = active.span.clone();
        self.produce(target, active, |out, rows| out[span.clone()].copy_from_slice(&rows[source][span]));
    }

    pub fn assign(&mut self, target: usize, source: usize, active: &Active) {
        if let Ok([target, source]) = self.rows.get_disjoint_mut([target, source]) {
            copy_active(target, source, active);
        }
    }

    #[inline]
    fn commit(&mut self, target: usize, active: &Active) {
        let row = &mut self.rows[target];
        if self.may_clobber_inactive_lanes || active.dense && active.span.len() == row.len() {
            std::mem::swap(row, &mut self.scratch);
        } else {
            copy_active(row, &self.scratch, active);
        }
    }
}

#[inline]
fn copy_active(target: &mut [u64], source: &[u64], active: &Active) {
    let span = active.span.clone();
    if active.dense {
        target[span.clone()].copy_from_slice(&source[span]);
    } else {
        let (word, end) = (span.start / 64, span.end.next_multiple_of(64).min(target.len()));
        vector::blend(&mut target[word * 64..end], &source[word * 64..], &active.mask.words()[word..]);
    }
}

impl Hash for Rows {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.rows.iter().for_each(|row| row[..].hash(hasher));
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
