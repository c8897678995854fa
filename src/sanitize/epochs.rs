//! One epoch for each cell of a region, stored compactly where a warp touched neighbouring cells.

use crate::lanes::WARP;

/// Marks a run whose cells have epochs of their own.
const SCATTERED: u64 = u64::MAX;

/// What the [`WARP`] cells of a run hold.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Run {
    Empty,
    /// This epoch, and then the same for each next thread.
    Warp(u64),
    Scattered,
}

/// Both arrays are allocated at their first use, as zeroed pages that cost nothing until they are touched.
#[derive(Default)]
pub(super) struct Epochs {
    runs: Vec<u64>,
    cells: Vec<u64>,
}

impl Epochs {
    #[inline]
    pub fn run(&self, run: usize) -> Run {
        match self.runs.get(run) {
            None | Some(0) => Run::Empty,
            Some(&SCATTERED) => Run::Scattered,
            Some(&first) => Run::Warp(first),
        }
    }

    /// Zero stands for none.
    #[inline]
    pub fn get(&self, cell: usize) -> u64 {
        match self.run(cell / WARP) {
            Run::Empty => 0,
            Run::Warp(first) => first + (cell % WARP) as u64,
            Run::Scattered => self.cells[cell],
        }
    }

    /// `len` is the number of cells in the region.
    #[inline]
    pub fn set(&mut self, len: usize, cell: usize, epoch: u64) {
        if self.run(cell / WARP) != Run::Scattered {
            self.scatter(len, cell / WARP);
        }
        self.cells[cell] = epoch;
    }

    #[inline]
    pub fn set_run(&mut self, len: usize, run: usize, first: u64) {
        if self.runs.is_empty() {
            self.runs = vec![0; len.div_ceil(WARP)];
        }
        self.runs[run] = first;
    }

    #[inline]
    pub fn clear_run(&mut self, run: usize) {
        if self.run(run) != Run::Empty {
            self.runs[run] = 0;
        }
    }

    #[cold]
    fn scatter(&mut self, len: usize, run: usize) {
        if self.cells.is_empty() {
            self.cells = vec![0; len.next_multiple_of(WARP)];
        }
        let epochs: [u64; WARP] = std::array::from_fn(|lane| self.get(run * WARP + lane));
        self.cells[run * WARP..][..WARP].copy_from_slice(&epochs);
        self.set_run(len, run, SCATTERED);
    }

    /// Whether `holds` is true of every epoch in the run and its lane.
    /// A warp's epochs differ only in their thread, so only lane 0 is checked.
    #[inline]
    pub fn all(&self, run: usize, holds: impl Fn(u64, u64) -> bool) -> bool {
        match self.run(run) {
            Run::Empty => true,
            Run::Warp(first) => holds(first, 0),
            Run::Scattered => {
                self.cells[run * WARP..][..WARP].iter().zip(0..).all(|(&epoch, lane)| epoch == 0 || holds(epoch, lane))
            }
        }
    }

    /// One bit for each cell of the run that has an epoch.
    pub fn present(&self, run: usize) -> u32 {
        match self.run(run) {
            Run::Empty => 0,
            Run::Warp(_) => u32::MAX,
            Run::Scattered => {
                self.cells[run * WARP..][..WARP].iter().rfold(0, |bits, &epoch| bits << 1 | u32::from(epoch != 0))
            }
        }
    }

    /// Turns each cell into `parts` cells with the same epoch, which makes `len` in all.
    pub fn split(&mut self, parts: usize, len: usize) {
        let old = std::mem::take(self);
        let used =
            (0..old.runs.len()).filter(|&run| old.run(run) != Run::Empty).flat_map(|run| run * WARP..(run + 1) * WARP);
        for cell in used.filter(|&cell| old.get(cell) != 0) {
            (cell * parts..(cell + 1) * parts).for_each(|part| self.set(len, part, old.get(cell)));
        }
    }
}
