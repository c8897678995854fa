//! For each cell of a region, the accesses of one kind that a later access could still race with.

use super::{
    Epoch, RaceContext,
    epochs::{Chunk, Epochs},
};
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::Range;

/// Which accesses an entry may stand for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Keep {
    /// Enough to tell whether a later access races with any. While only full barriers order things, that is two: of two
    /// threads, one is not the next writer.
    Any,
    /// The last of each instruction in each thread.
    Each,
    /// As `Any`, for an access that is added after later ones.
    Late,
}

/// What became of the access that was added.
#[derive(PartialEq, Eq)]
pub enum Added {
    Kept,
    /// Two others stand for it, or it and another for a third.
    Merged,
}

#[derive(Default)]
pub struct Accesses {
    first: Epochs,
    second: Epochs,
    rest: FxHashMap<usize, Vec<Epoch>>,
}

impl Accesses {
    /// The two that are kept apart, and then the rest from the newest on.
    pub fn iter(&self, cell: usize) -> impl Iterator<Item = Epoch> {
        let rest = self.rest(cell).iter().rev().copied();
        [self.first.get(cell), self.second.get(cell)].into_iter().take_while(|&it| it != 0).map(Epoch).chain(rest)
    }

    pub fn rest(&self, cell: usize) -> &[Epoch] {
        if self.rest.is_empty() { &[] } else { self.rest.get(&cell).map_or(&[], Vec::as_slice) }
    }

    #[inline]
    pub fn all(&self, cell: usize, holds: impl Fn(Epoch) -> bool) -> bool {
        let first = self.first.get(cell);
        first == 0
            || holds(Epoch(first)) && {
                let second = self.second.get(cell);
                second == 0 || holds(Epoch(second)) && self.rest(cell).iter().rev().all(|&it| holds(it))
            }
    }

    pub fn is_unused(&self) -> bool {
        self.first.is_unused()
    }

    #[inline]
    pub fn is_empty(&self, cell: usize) -> bool {
        self.first.get(cell) == 0
    }

    /// Whether there are at most two, which program order or a full barrier puts before `now`.
    #[inline(always)]
    pub fn are_few_and_precede(&self, cell: usize, now: Epoch, context: &RaceContext) -> bool {
        let first = self.first.get(cell);
        first == 0
            || context.barrier_ordered(Epoch(first), now) && {
                let second = self.second.get(cell);
                second == 0 || context.barrier_ordered(Epoch(second), now) && self.rest(cell).is_empty()
            }
    }

    /// For a cell of which that holds.
    #[inline(always)]
    pub fn replace(&mut self, cells: usize, cell: usize, now: Epoch) {
        if self.second.get(cell) != 0 {
            self.second.set(cells, cell, 0);
        }
        self.first.set(cells, cell, now.0);
    }

    #[inline]
    pub fn add_if_first(&mut self, cells: usize, cell: usize, now: Epoch) {
        if self.is_empty(cell) {
            self.first.set(cells, cell, now.0);
        }
    }

    #[inline]
    pub fn add(&mut self, cells: usize, cell: usize, now: Epoch, keep: Keep, context: &RaceContext) -> Added {
        for level in [&mut self.first, &mut self.second] {
            let old = Epoch(level.get(cell));
            if context.is_settled(old) || context.supersedes(now, old, keep) {
                level.set(cells, cell, now.0);
                return Added::Kept;
            }
        }
        let [first, second] = [&self.first, &self.second].map(|level| Epoch(level.get(cell)));
        if keep == Keep::Each || context.clock.has_partial_sync || Epoch(first.0 | second.0 | now.0).is_async() {
            self.add_to_rest(cell, now, context);
            return Added::Kept;
        }
        // Two workgroups are enough: whoever writes next is outside one of them.
        let clock = &context.clock;
        if !context.shared && first.time().min(second.time()) < clock.turn && clock.group_of(first) != context.group.id
        {
            self.second.set(cells, cell, now.0);
        }
        Added::Merged
    }

    #[cold]
    fn add_to_rest(&mut self, cell: usize, now: Epoch, context: &RaceContext) {
        let rest = self.rest.entry(cell).or_default();
        if rest.len() >= 64 && rest.len() == rest.capacity() {
            let author = |epoch: &Epoch| (context.clock.group_of(*epoch), epoch.tag(), epoch.thread());
            rest.sort_by_key(|epoch| epoch.time());
            let mut seen = FxHashSet::default();
            *rest =
                rest.iter().rev().copied().filter(|it| !context.is_settled(*it) && seen.insert(author(it))).collect();
            rest.reverse();
            rest.reserve(rest.len());
        }
        rest.push(now);
    }

    #[inline]
    pub fn clear(&mut self, cells: usize, cell: usize) {
        let take = |level: &mut Epochs| (level.get(cell) != 0).then(|| level.set(cells, cell, 0)).is_some();
        if take(&mut self.first) && take(&mut self.second) && !self.rest.is_empty() {
            self.rest.remove(&cell);
        }
    }

    /// Keeps one access of each instruction in a cell's long list.
    pub fn thin_out(&mut self, cell: usize) {
        self.rest.entry(cell).and_modify(|rest| *rest = rest.iter().rev().copied().unique_by(|it| it.tag()).collect());
    }

    /// One bit for each cell of the chunk that has an access.
    pub fn present(&self, chunk: usize) -> u32 {
        self.first.present(chunk)
    }

    /// Neighbouring cells whose first accesses are by one instruction, with one of those.
    pub fn runs(&self) -> impl Iterator<Item = (Range<usize>, Epoch)> {
        let cells = self.first.occupied().map(|(cells, epoch)| (cells, Epoch(epoch)));
        cells.coalesce(|a, b| match a.0.end == b.0.start && a.1.tag() == b.1.tag() {
            true => Ok((a.0.start..b.0.end, a.1)),
            false => Err((a, b)),
        })
    }

    /// Whether all that is known of a chunk plainly comes before the warp whose first lane made `now`.
    #[inline]
    pub fn precede(&self, chunk: usize, now: Epoch, context: &RaceContext) -> bool {
        let ordered = |earlier, lane| context.barrier_ordered(Epoch(earlier), Epoch(now.0 + lane));
        self.first.chunk(chunk) == Chunk::Empty
            || self.first.all(chunk, ordered)
                && self.second.all(chunk, ordered)
                && (self.rest.is_empty() || self.second.chunk(chunk) == Chunk::Empty)
    }

    /// As [`Self::add`] with [`Keep::Any`], for a warp. False, with nothing changed, if the cells must be taken one by one.
    #[inline]
    pub fn add_chunk(&mut self, cells: usize, chunk: usize, now: Epoch, context: &RaceContext) -> bool {
        let is_replaced = |old, lane| context.barrier_ordered(Epoch(old), Epoch(now.0 + lane));
        for level in [&mut self.first, &mut self.second] {
            if level.all(chunk, is_replaced) {
                level.set_chunk(cells, chunk, now.0);
                return true;
            }
            if level.chunk(chunk) == Chunk::Scattered {
                break;
            }
        }
        false
    }

    /// For a chunk of which [`Self::precede`] holds.
    #[inline]
    pub fn replace_chunk(&mut self, cells: usize, chunk: usize, now: Epoch) {
        self.second.clear_chunk(chunk);
        self.first.set_chunk(cells, chunk, now.0);
    }

    /// Turns each cell into `parts` cells with the same history, which makes `cells` in all.
    pub fn split(&mut self, parts: usize, cells: usize) {
        self.first.split(parts, cells);
        self.second.split(parts, cells);
        let copies =
            |(cell, rest): (usize, Vec<Epoch>)| (0..parts).map(move |part| (cell * parts + part, rest.clone()));
        self.rest = self.rest.drain().flat_map(copies).collect();
    }
}
