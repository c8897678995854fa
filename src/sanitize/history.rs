//! The shadow of a region: who touched each part of it, and whether a new access races with them.

use super::{
    Scope, Site,
    clock::{Clock, GroupClock},
};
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
pub(super) struct Stamp(pub u64);

impl Stamp {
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
pub(super) struct Judge<'a> {
    pub clock: &'a mut Clock,
    pub group: &'a mut GroupClock,
    pub shared: bool,
}

impl Judge<'_> {
    #[inline]
    fn plainly_ordered(&self, earlier: Stamp, now: Stamp) -> bool {
        self.clock.plainly_ordered(self.group, self.shared, earlier, now.thread())
    }

    #[inline]
    fn conflict(&mut self, earlier: Stamp, now: Stamp) -> bool {
        !self.plainly_ordered(earlier, now) && self.unsynchronized(earlier, now)
    }

    #[cold]
    fn unsynchronized(&mut self, earlier: Stamp, now: Stamp) -> bool {
        let both_atomic = match (earlier.strength(), now.strength()) {
            (Strength::Plain, _) | (_, Strength::Plain) => false,
            (Strength::Volatile, Strength::Volatile) => earlier.thread() / 32 != now.thread() / 32,
            (Strength::Atomic(Scope::Device), Strength::Atomic(Scope::Device)) => true,
            _ => self.clock.group_of(earlier) == self.group.id,
        };
        !both_atomic && !self.clock.learned(self.group, earlier, now.thread(), now.strength() != Strength::Plain)
    }
}

/// For each cell, the accesses of one kind that a later access could still race with.
///
/// While only full barriers order things, two accesses can stand for any number. Each level is
/// allocated at its first use, as zeroed pages that cost nothing until they are touched.
#[derive(Default)]
struct Accesses {
    first: Vec<u64>,
    second: Vec<u64>,
    rest: FxHashMap<usize, Vec<Stamp>>,
}

impl Accesses {
    #[inline]
    fn conflict(&self, cell: usize, now: Stamp, judge: &mut Judge) -> Option<Stamp> {
        let first = Stamp(*self.first.get(cell).filter(|&&stamp| stamp != 0)?);
        if judge.conflict(first, now) {
            return Some(first);
        }
        let second = Stamp(*self.second.get(cell).filter(|&&stamp| stamp != 0)?);
        if judge.conflict(second, now) {
            return Some(second);
        }
        if self.rest.is_empty() {
            return None;
        }
        self.rest.get(&cell)?.iter().copied().find(|&earlier| judge.conflict(earlier, now))
    }

    #[inline]
    fn add(&mut self, cells: usize, cell: usize, now: Stamp, judge: &Judge) {
        // A stronger access cannot stand for a weaker one: fewer things race with it.
        let replaces = |old: u64| {
            old == 0
                || judge.plainly_ordered(Stamp(old), now) && Stamp(old).strength() == now.strength()
                || judge.is_settled(Stamp(old))
        };
        for level in [&mut self.first, &mut self.second] {
            if level.is_empty() {
                *level = vec![0; cells];
            }
            if replaces(level[cell]) {
                level[cell] = now.0;
                return;
            }
        }
        if judge.clock.fine {
            self.add_to_rest(cell, now, judge.clock);
        } else if !judge.shared && self.first[cell].min(self.second[cell]) >> 32 < judge.clock.turn.into() {
            // Two workgroups are enough: whoever writes next is outside one of them.
            let clock = &judge.clock;
            if clock.group_of(Stamp(self.first[cell])) != judge.group.id {
                self.second[cell] = now.0;
            }
        }
    }

    #[cold]
    fn add_to_rest(&mut self, cell: usize, now: Stamp, clock: &Clock) {
        let rest = self.rest.entry(cell).or_default();
        if rest.len() >= 64 && rest.len() == rest.capacity() {
            let author = |stamp: &Stamp| (clock.group_of(*stamp), stamp.0 & 0xfff);
            rest.reverse();
            rest.sort_by_cached_key(author);
            rest.dedup_by_key(|stamp| author(stamp));
            rest.reserve(rest.len());
        }
        rest.push(now);
    }

    #[inline]
    fn clear(&mut self, cell: usize) {
        let take =
            |level: &mut Vec<u64>| level.get_mut(cell).is_some_and(|stamp| *stamp != 0 && std::mem::take(stamp) != 0);
        if take(&mut self.first) && take(&mut self.second) && !self.rest.is_empty() {
            self.rest.remove(&cell);
        }
    }

    /// Turns each cell into `parts` cells with the same history.
    fn split(&mut self, parts: usize) {
        for level in [&mut self.first, &mut self.second] {
            *level = level.iter().flat_map(|&stamp| std::iter::repeat_n(stamp, parts)).collect();
        }
        let copies =
            |(cell, rest): (usize, Vec<Stamp>)| (0..parts).map(move |part| (cell * parts + part, rest.clone()));
        self.rest = self.rest.drain().flat_map(copies).collect();
    }
}

impl Judge<'_> {
    /// No access from now on can race with `stamp`.
    #[inline]
    fn is_settled(&self, stamp: Stamp) -> bool {
        stamp.time() < if self.shared { self.group.barrier } else { self.clock.grid_barrier }
    }
}

/// An earlier access that the new one races with.
pub(super) struct Race {
    pub earlier: Stamp,
    pub wrote: bool,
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
    /// Some atomic here was of a kind that can race with another.
    has_weak_atomics: bool,
}

impl History {
    /// Makes ready for accesses of `size` bytes to a region of `len`.
    pub fn prepare(&mut self, len: usize, size: usize, strength: Strength, shared: bool) {
        if self.cell_size == 0 {
            (self.cell_size, self.cells) = (size, len.div_ceil(size));
        } else if size < self.cell_size {
            let parts = self.cell_size / size;
            for accesses in [&mut self.writes, &mut self.reads, &mut self.atomic_writes, &mut self.atomic_reads] {
                accesses.split(parts);
            }
            (self.cell_size, self.cells) = (size, self.cells * parts);
        }
        self.has_weak_atomics |=
            strength == Strength::Volatile || strength == Strength::Atomic(Scope::Workgroup) && !shared;
    }

    #[inline]
    fn cells_of(&self, offset: usize, size: usize) -> std::ops::Range<usize> {
        let shift = self.cell_size.trailing_zeros();
        offset >> shift..(offset + size) >> shift
    }

    #[inline]
    pub fn read(&mut self, offset: usize, size: usize, now: Stamp, judge: &mut Judge) -> Result<(), Race> {
        let plain = now.strength() == Strength::Plain;
        for cell in self.cells_of(offset, size) {
            no_race(self.writes.conflict(cell, now, judge), true)?;
            if plain || self.has_weak_atomics {
                no_race(self.atomic_writes.conflict(cell, now, judge), true)?;
            }
            if plain { &mut self.reads } else { &mut self.atomic_reads }.add(self.cells, cell, now, judge);
        }
        Ok(())
    }

    /// `unchanged` says that the store leaves the bytes as they were.
    #[inline]
    pub fn write(
        &mut self,
        offset: usize,
        size: usize,
        now: Stamp,
        unchanged: bool,
        judge: &mut Judge,
    ) -> Result<(), Race> {
        let plain = now.strength() == Strength::Plain;
        for cell in self.cells_of(offset, size) {
            let rival = self.writes.conflict(cell, now, judge);
            if !(plain && unchanged) {
                no_race(rival, true)?;
            }
            no_race(self.reads.conflict(cell, now, judge), false)?;
            if plain || self.has_weak_atomics {
                no_race(self.atomic_writes.conflict(cell, now, judge), true)?;
                no_race(self.atomic_reads.conflict(cell, now, judge), false)?;
            }
            match rival {
                _ if !plain => {}
                Some(rival) => judge.clock.order_mattered |= judge.clock.group_of(rival) != judge.group.id,
                None => {
                    for accesses in [&mut self.writes, &mut self.reads, &mut self.atomic_writes, &mut self.atomic_reads]
                    {
                        accesses.clear(cell);
                    }
                }
            }
            if plain { &mut self.writes } else { &mut self.atomic_writes }.add(self.cells, cell, now, judge);
        }
        Ok(())
    }
}

#[inline]
fn no_race(earlier: Option<Stamp>, wrote: bool) -> Result<(), Race> {
    earlier.map_or(Ok(()), |earlier| Err(Race { earlier, wrote }))
}
