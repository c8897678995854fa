//! The shadow of a region: who touched each part of it, and whether a new access races with them.

use super::{
    Scope, Site,
    clock::{Clock, GroupClock},
    epochs::{Chunk, Epochs},
};
use crate::{finding::Direction, lanes::WARP};
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strength {
    Plain,
    /// A volatile access to shared memory. It may serve as a flag between warps, but within one
    /// it only shows that the kernel counts on lockstep.
    Volatile,
    Atomic(Scope),
}

/// One access: its time, site, strength and thread. Zero stands for none.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Epoch(pub u64);

impl Epoch {
    #[inline]
    pub fn new(time: u32, site: Site, strength: Strength, thread: usize) -> Self {
        let strength = match strength {
            Strength::Plain => 0,
            Strength::Volatile => 1,
            Strength::Atomic(Scope::Workgroup) => 2,
            Strength::Atomic(Scope::Device) => 3,
        };
        Self(u64::from(time) << 32 | u64::from(site.0) << 12 | strength << 10 | thread as u64)
    }

    pub fn time(self) -> u32 {
        (self.0 >> 32) as u32
    }

    pub fn site(self) -> Site {
        Site(self.0 as u32 >> 12)
    }

    pub fn thread(self) -> usize {
        self.0 as usize & 1023
    }

    pub fn strength(self) -> Strength {
        [Strength::Plain, Strength::Volatile, Strength::Atomic(Scope::Workgroup), Strength::Atomic(Scope::Device)]
            [self.0 as usize >> 10 & 3]
    }
}

/// The workgroup whose access is being judged.
pub(super) struct RaceContext<'a> {
    pub clock: &'a mut Clock,
    pub group: &'a mut GroupClock,
    pub shared: bool,
}

impl RaceContext<'_> {
    #[inline]
    fn barrier_ordered(&self, earlier: Epoch, now: Epoch) -> bool {
        self.clock.barrier_ordered(self.group, self.shared, earlier, now.thread())
    }

    #[inline]
    fn conflict(&mut self, earlier: Epoch, now: Epoch) -> bool {
        !self.barrier_ordered(earlier, now) && self.unsynchronized(earlier, now)
    }

    #[cold]
    fn unsynchronized(&mut self, earlier: Epoch, now: Epoch) -> bool {
        let both_atomic = match (earlier.strength(), now.strength()) {
            (Strength::Plain, _) | (_, Strength::Plain) => false,
            (Strength::Volatile, Strength::Volatile) => earlier.thread() / 32 != now.thread() / 32,
            (Strength::Atomic(Scope::Device), Strength::Atomic(Scope::Device)) => true,
            _ => self.clock.group_of(earlier) == self.group.id,
        };
        !both_atomic && !self.clock.is_ordered_before(self.group, earlier, now)
    }
}

/// For each cell, the accesses of one kind that a later access could still race with.
///
/// While only full barriers order things, two accesses are enough: of two threads, one is not the next writer.
#[derive(Default)]
struct Accesses {
    first: Epochs,
    second: Epochs,
    rest: FxHashMap<usize, Vec<Epoch>>,
}

impl Accesses {
    #[inline]
    fn conflict(&self, cell: usize, now: Epoch, context: &mut RaceContext) -> Option<Epoch> {
        self.find(cell, |earlier| context.conflict(earlier, now))
    }

    #[inline]
    fn find(&self, cell: usize, mut is_wanted: impl FnMut(Epoch) -> bool) -> Option<Epoch> {
        let first = Epoch(Some(self.first.get(cell)).filter(|&epoch| epoch != 0)?);
        if is_wanted(first) {
            return Some(first);
        }
        let second = Epoch(Some(self.second.get(cell)).filter(|&epoch| epoch != 0)?);
        if is_wanted(second) {
            return Some(second);
        }
        if self.rest.is_empty() {
            return None;
        }
        self.rest.get(&cell)?.iter().copied().find(|&earlier| is_wanted(earlier))
    }

    #[inline]
    fn add(&mut self, cells: usize, cell: usize, now: Epoch, context: &RaceContext) {
        for level in [&mut self.first, &mut self.second] {
            if context.replaces(Epoch(level.get(cell)), now) {
                return level.set(cells, cell, now.0);
            }
        }
        if context.clock.has_partial_sync {
            self.add_to_rest(cell, now, context.clock);
        } else if !context.shared && self.first.get(cell).min(self.second.get(cell)) >> 32 < context.clock.turn.into() {
            // Two workgroups are enough: whoever writes next is outside one of them.
            let clock = &context.clock;
            if clock.group_of(Epoch(self.first.get(cell))) != context.group.id {
                self.second.set(cells, cell, now.0);
            }
        }
    }

    #[cold]
    fn add_to_rest(&mut self, cell: usize, now: Epoch, clock: &Clock) {
        let rest = self.rest.entry(cell).or_default();
        if rest.len() >= 64 && rest.len() == rest.capacity() {
            let author = |epoch: &Epoch| (clock.group_of(*epoch), epoch.0 & 0xfff);
            rest.reverse();
            rest.sort_by_cached_key(author);
            rest.dedup_by_key(|epoch| author(epoch));
            rest.reserve(rest.len());
        }
        rest.push(now);
    }

    #[inline]
    fn clear(&mut self, cells: usize, cell: usize) {
        let take = |level: &mut Epochs| (level.get(cell) != 0).then(|| level.set(cells, cell, 0)).is_some();
        if take(&mut self.first) && take(&mut self.second) && !self.rest.is_empty() {
            self.rest.remove(&cell);
        }
    }

    /// Whether all that is known of a chunk plainly comes before the warp whose first lane made `now`.
    #[inline]
    fn precede(&self, chunk: usize, now: Epoch, context: &RaceContext) -> bool {
        let ordered = |earlier, lane| context.barrier_ordered(Epoch(earlier), Epoch(now.0 + lane));
        self.first.chunk(chunk) == Chunk::Empty
            || self.rest.is_empty() && self.first.all(chunk, ordered) && self.second.all(chunk, ordered)
    }

    /// False, with nothing changed, if the cells must be taken one by one.
    #[inline]
    fn add_chunk(&mut self, cells: usize, chunk: usize, now: Epoch, context: &RaceContext) -> bool {
        for level in [&mut self.first, &mut self.second] {
            if level.all(chunk, |old, lane| context.replaces(Epoch(old), Epoch(now.0 + lane))) {
                level.set_chunk(cells, chunk, now.0);
                return true;
            }
            if level.chunk(chunk) == Chunk::Scattered {
                break;
            }
        }
        false
    }

    /// Turns each cell into `parts` cells with the same history, which makes `cells` in all.
    fn split(&mut self, parts: usize, cells: usize) {
        self.first.split(parts, cells);
        self.second.split(parts, cells);
        let copies =
            |(cell, rest): (usize, Vec<Epoch>)| (0..parts).map(move |part| (cell * parts + part, rest.clone()));
        self.rest = self.rest.drain().flat_map(copies).collect();
    }
}

impl RaceContext<'_> {
    /// A stronger access cannot stand for a weaker one: fewer things race with it.
    #[inline]
    fn replaces(&self, old: Epoch, now: Epoch) -> bool {
        self.is_settled(old) || self.barrier_ordered(old, now) && old.strength() == now.strength()
    }

    /// No access from now on can race with `epoch`.
    #[inline]
    fn is_settled(&self, epoch: Epoch) -> bool {
        epoch.time() < if self.shared { self.group.barrier } else { self.clock.grid_barrier }
    }
}

/// An earlier access that the new one races with.
pub(super) struct Race {
    pub earlier: Epoch,
    pub direction: Direction,
}

/// Cells are as wide as the narrowest access so far, so neighbouring bytes never seem to race.
#[derive(Default)]
pub(super) struct History {
    cell_size: usize,
    cells: usize,
    writes: Accesses,
    reads: Accesses,
    atomic_writes: Accesses,
    atomic_reads: Accesses,
    /// The latest atomic write, if its thread decides something by the value that it replaced.
    branching_atomics: Epochs,
    /// Some atomic here was of a kind that can race with another.
    has_weak_atomics: bool,
}

impl History {
    /// Makes ready for accesses of `size` bytes to a region of `len`.
    pub fn prepare(&mut self, len: usize, size: usize, strength: Strength, shared: bool) {
        self.refine(len, size);
        self.has_weak_atomics |=
            strength == Strength::Volatile || strength == Strength::Atomic(Scope::Workgroup) && !shared;
    }

    /// Makes the cells no wider than `size`.
    #[inline]
    pub fn refine(&mut self, len: usize, size: usize) {
        if self.cell_size == 0 {
            (self.cell_size, self.cells) = (size, len.div_ceil(size));
        } else if size < self.cell_size {
            let (parts, cells) = (self.cell_size / size, self.cells * (self.cell_size / size));
            self.kinds().into_iter().for_each(|accesses| accesses.split(parts, cells));
            self.branching_atomics.split(parts, cells);
            (self.cell_size, self.cells) = (size, cells);
        }
    }

    /// `None` until something is accessed.
    pub fn cell_size(&self) -> Option<usize> {
        (self.cell_size > 0).then_some(self.cell_size)
    }

    /// One bit for each cell of the chunk that was written, and for each that was touched at all.
    pub fn footprint(&self, chunk: usize) -> (u32, u32) {
        let written = self.writes.first.present(chunk) | self.atomic_writes.first.present(chunk);
        (written, written | self.reads.first.present(chunk) | self.atomic_reads.first.present(chunk))
    }

    fn kinds(&mut self) -> [&mut Accesses; 4] {
        [&mut self.writes, &mut self.reads, &mut self.atomic_writes, &mut self.atomic_reads]
    }

    /// Notes a whole warp's plain accesses to neighbouring elements from `offset` on, if they clearly
    /// race with nothing. Otherwise it changes nothing, and the lanes must be judged one by one.
    #[inline]
    pub fn note_warp(
        &mut self,
        offset: usize,
        size: usize,
        now: Epoch,
        direction: Direction,
        context: &RaceContext,
    ) -> bool {
        let (chunk, cells) = (self.cells_of(offset, size).start / WARP, self.cells);
        if size != self.cell_size || offset != chunk * WARP * size {
            return false;
        }
        if direction == Direction::Read {
            return self.writes.precede(chunk, now, context)
                && self.atomic_writes.precede(chunk, now, context)
                && self.reads.add_chunk(cells, chunk, now, context);
        }
        if !self.kinds().iter().all(|accesses| accesses.precede(chunk, now, context)) {
            return false;
        }
        self.writes.second.clear_chunk(chunk);
        self.writes.first.set_chunk(cells, chunk, now.0);
        true
    }

    #[inline]
    fn cells_of(&self, offset: usize, size: usize) -> std::ops::Range<usize> {
        let shift = self.cell_size.trailing_zeros();
        offset >> shift..(offset + size) >> shift
    }

    /// Says of the atomic write just made whether its thread decides something by the old value.
    pub fn note_branching_atomic(&mut self, offset: usize, size: usize, branching: Option<Epoch>) {
        for cell in self.cells_of(offset, size) {
            if branching.is_some() || self.branching_atomics.get(cell) != 0 {
                self.branching_atomics.set(self.cells, cell, branching.map_or(0, |epoch| epoch.0));
            }
        }
    }

    #[inline]
    fn conflicting_atomic_write(&self, cell: usize, now: Epoch, context: &mut RaceContext) -> Option<Epoch> {
        let conflict = self.atomic_writes.conflict(cell, now, context)?;
        let branching = Epoch(self.branching_atomics.get(cell));
        if branching.0 == 0 || now.strength() != Strength::Plain || context.conflict(branching, now) {
            return Some(conflict);
        }
        // As in NVIDIA's threadFenceReduction, a thread that branches on an atomic's result may then access the counter
        // plainly. That is excused only against other workgroups, as the reverse run shows whether it was luck.
        context.clock.needs_reverse_run = true;
        self.atomic_writes
            .find(cell, |earlier| context.clock.group_of(earlier) == context.group.id && context.conflict(earlier, now))
    }

    #[inline]
    pub fn read(&mut self, offset: usize, size: usize, now: Epoch, context: &mut RaceContext) -> Result<(), Race> {
        let plain = now.strength() == Strength::Plain;
        for cell in self.cells_of(offset, size) {
            no_race(self.writes.conflict(cell, now, context), Direction::Write)?;
            if plain || self.has_weak_atomics {
                no_race(self.conflicting_atomic_write(cell, now, context), Direction::Write)?;
            }
            if plain { &mut self.reads } else { &mut self.atomic_reads }.add(self.cells, cell, now, context);
        }
        Ok(())
    }

    /// `unchanged` says that the store leaves the bytes as they were.
    #[inline]
    pub fn write(
        &mut self,
        offset: usize,
        size: usize,
        now: Epoch,
        unchanged: bool,
        context: &mut RaceContext,
    ) -> Result<(), Race> {
        let plain = now.strength() == Strength::Plain;
        for cell in self.cells_of(offset, size) {
            let conflict = self.writes.conflict(cell, now, context);
            if !(plain && unchanged) {
                no_race(conflict, Direction::Write)?;
            }
            no_race(self.reads.conflict(cell, now, context), Direction::Read)?;
            if plain || self.has_weak_atomics {
                no_race(self.conflicting_atomic_write(cell, now, context), Direction::Write)?;
                no_race(self.atomic_reads.conflict(cell, now, context), Direction::Read)?;
            }
            match conflict {
                _ if !plain => {}
                Some(conflict) => {
                    context.clock.needs_reverse_run |= context.clock.group_of(conflict) != context.group.id
                }
                None => {
                    // Earlier reads stay: a later store of the same value is excused against this write, but not against
                    // them. Only long lists are dropped, which a lock would grow without bound.
                    let (cells, [writes, others @ ..]) = (self.cells, self.kinds());
                    writes.clear(cells, cell);
                    for accesses in others
                        .into_iter()
                        .filter(|accesses| context.clock.has_partial_sync && accesses.second.get(cell) != 0)
                    {
                        accesses.clear(cells, cell);
                    }
                }
            }
            if plain { &mut self.writes } else { &mut self.atomic_writes }.add(self.cells, cell, now, context);
        }
        Ok(())
    }
}

#[inline]
fn no_race(earlier: Option<Epoch>, direction: Direction) -> Result<(), Race> {
    earlier.map_or(Ok(()), |earlier| Err(Race { earlier, direction }))
}
