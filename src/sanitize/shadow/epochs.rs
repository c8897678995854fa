//! One epoch for each cell of a region, stored compactly where a warp touched neighbouring cells.

use crate::lanes::WARP;
use std::ops::Range;

/// Marks a chunk whose cells have epochs of their own.
const SCATTERED: u64 = u64::MAX;

/// What the [`WARP`] cells of a chunk hold.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Chunk {
    Empty,
    /// This epoch, and then the same for each next thread.
    Warp(u64),
    Scattered,
}

/// Both arrays are allocated at their first use, as zeroed pages that cost nothing until they are touched.
#[derive(Default)]
pub struct Epochs {
    chunks: Vec<u64>,
    cells: Vec<u64>,
}

impl Epochs {
    #[inline]
    pub fn chunk(&self, chunk: usize) -> Chunk {
        match self.chunks.get(chunk) {
            None | Some(0) => Chunk::Empty,
            Some(&SCATTERED) => Chunk::Scattered,
            Some(&first) => Chunk::Warp(first),
        }
    }

    pub fn is_unused(&self) -> bool {
        self.chunks.is_empty()
    }

    /// Zero stands for none.
    #[inline]
    pub fn get(&self, cell: usize) -> u64 {
        match self.chunk(cell / WARP) {
            Chunk::Empty => 0,
            Chunk::Warp(first) => first + (cell % WARP) as u64,
            Chunk::Scattered => self.cells[cell],
        }
    }

    /// `len` is the number of cells in the region.
    #[inline]
    pub fn set(&mut self, len: usize, cell: usize, epoch: u64) {
        if self.chunk(cell / WARP) != Chunk::Scattered {
            self.scatter(len, cell / WARP);
        }
        self.cells[cell] = epoch;
    }

    #[inline]
    pub fn set_chunk(&mut self, len: usize, chunk: usize, first: u64) {
        if self.chunks.is_empty() {
            self.chunks = vec![0; len.div_ceil(WARP)];
        }
        self.chunks[chunk] = first;
    }

    #[inline]
    pub fn clear_chunk(&mut self, chunk: usize) {
        if self.chunk(chunk) != Chunk::Empty {
            self.chunks[chunk] = 0;
        }
    }

    #[cold]
    fn scatter(&mut self, len: usize, chunk: usize) {
        if self.cells.is_empty() {
            self.cells = vec![0; len.next_multiple_of(WARP)];
        }
        let (first, step) = if let Chunk::Warp(first) = self.chunk(chunk) { (first, 1) } else { (0, 0) };
        self.cells[chunk * WARP..][..WARP].iter_mut().zip(0..).for_each(|(epoch, lane)| *epoch = first + lane * step);
        self.set_chunk(len, chunk, SCATTERED);
    }

    /// Whether `holds` is true of every epoch in the chunk and its lane.
    /// A warp's epochs differ only in their thread, so only lane 0 is checked.
    #[inline]
    pub fn all(&self, chunk: usize, holds: impl Fn(u64, u64) -> bool) -> bool {
        match self.chunk(chunk) {
            Chunk::Empty => true,
            Chunk::Warp(first) => holds(first, 0),
            Chunk::Scattered => self.cells[chunk * WARP..][..WARP]
                .iter()
                .zip(0..)
                .all(|(&epoch, lane)| epoch == 0 || holds(epoch, lane)),
        }
    }

    /// One bit for each cell of the chunk that has an epoch.
    pub fn present(&self, chunk: usize) -> u32 {
        match self.chunk(chunk) {
            Chunk::Empty => 0,
            Chunk::Warp(_) => u32::MAX,
            Chunk::Scattered => {
                self.cells[chunk * WARP..][..WARP].iter().rfold(0, |bits, &epoch| bits << 1 | u32::from(epoch != 0))
            }
        }
    }

    /// In order: each cell that has an epoch, or a warp's cells with the epoch of the first.
    pub fn occupied(&self) -> impl Iterator<Item = (Range<usize>, u64)> {
        self.chunks.iter().enumerate().filter(|(_, first)| **first != 0).flat_map(move |(chunk, &first)| {
            let step = if first == SCATTERED { 1 } else { WARP };
            let starts = (chunk * WARP..(chunk + 1) * WARP).step_by(step);
            starts.map(move |cell| (cell..cell + step, self.get(cell))).filter(|it| it.1 != 0)
        })
    }

    /// Turns each cell into `parts` cells with the same epoch, which makes `len` in all.
    pub fn split(&mut self, parts: usize, len: usize) {
        let old = std::mem::take(self);
        let used = (0..old.chunks.len())
            .filter(|&chunk| old.chunk(chunk) != Chunk::Empty)
            .flat_map(|chunk| chunk * WARP..(chunk + 1) * WARP);
        for cell in used.filter(|&cell| old.get(cell) != 0) {
            (cell * parts..(cell + 1) * parts).for_each(|part| self.set(len, part, old.get(cell)));
        }
    }
}
