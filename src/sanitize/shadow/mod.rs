//! The shadow of a region: who has touched each part of it, and which of them conflict with a new access in no order.
//!
//! At first a history keeps only enough to tell whether there is any such conflict, and it may see one where there is
//! none. If it does, the launch runs again with a *detailed* history for that region, which finds each pair of instructions.
//! Unless it is detailed, the history of shared memory has a `journal`, and most accesses get no further.

mod accesses;
mod epoch;
mod epochs;
mod journal;
mod observers;

pub use epoch::{Epoch, Label, Labels, Tag};
pub use journal::{Layout, Visit};

use super::{
    Proxy, Purpose, Scope, Strength,
    order::{Clock, Gap, GroupClock},
};
use crate::{
    finding::{Agent, Direction},
    lanes::{WARP, WARPGROUP, transfer::have_step},
};
use accesses::{Accesses, Added, Keep};
use journal::Journal;
use observers::Observers;
use std::ops::Range;

/// An access is compared with a cell's list until it has this many conflicts there. A longer list is thinned out by a
/// write that comes after all of it. Otherwise a lock, or a race of all threads, would take quadratic time.
pub const LONG_LIST: usize = 32;

/// The workgroup whose access is being judged.
pub struct RaceContext<'a> {
    pub clock: &'a mut Clock,
    pub group: &'a mut GroupClock,
    pub labels: &'a Labels,
    /// Only this workgroup can reach the region.
    pub shared: bool,
    /// What the history has found for the access, which the caller takes away.
    pub conflicts: Vec<Conflict>,
    /// How many conflicts with plain reads are looked for.
    pub most_reads: usize,
    /// Counts the slow steps.
    pub work: u64,
}

impl<'a> RaceContext<'a> {
    #[inline]
    pub fn new(clock: &'a mut Clock, group: &'a mut GroupClock, labels: &'a Labels, shared: bool) -> Self {
        Self { clock, group, labels, shared, conflicts: Vec::new(), most_reads: LONG_LIST, work: 0 }
    }

    #[inline(always)]
    fn barrier_ordered(&self, earlier: Epoch, now: Epoch) -> bool {
        self.clock.barrier_ordered(self.group, self.shared, earlier, now.thread())
    }

    #[inline]
    fn is_settled(&self, epoch: Epoch) -> bool {
        self.clock.is_settled(self.group, self.shared, epoch)
    }

    /// Whether all that races with `old` from now on races with `now` too, and `now` may stand for it.
    #[inline]
    fn supersedes(&self, now: Epoch, old: Epoch, keep: Keep) -> bool {
        if keep == Keep::Late {
            let is_own = !Epoch(old.0 | now.0).is_async() && old.thread() == now.thread();
            // Between two full barriers, only finer synchronization tells a thread's accesses apart.
            return (old.time() <= now.time() || !self.clock.has_partial_sync)
                && (is_own || now.is_async_op() && self.completes_with(old, now));
        }
        (keep == Keep::Any || old.0 as u32 == now.0 as u32)
            && if now.is_async_op() { self.completes_with(old, now) } else { self.barrier_ordered(old, now) }
    }

    /// Whether `old` is complete once the operation of `now` is. A warpgroup's products complete in order.
    fn completes_with(&self, old: Epoch, now: Epoch) -> bool {
        let warpgroup = |it: Epoch| (self.labels.of(it).agent == Some(Agent::Wgmma)).then_some(it.thread() / WARPGROUP);
        old.is_async_op() && (old.time() == now.time() || warpgroup(old).is_some_and(|it| Some(it) == warpgroup(now)))
    }

    fn gap(&mut self, earlier: Epoch, now: Epoch) -> Option<Gap> {
        if self.barrier_ordered(earlier, now) {
            Some(Gap::None)
        } else {
            self.clock.gap(self.group, earlier, now.thread())
        }
    }

    /// With its workgroup, for a strong access.
    fn scope_of(&self, epoch: Epoch) -> Option<(Scope, u32)> {
        Some((self.labels.of(epoch).strength.scope()?, self.clock.group_of(epoch)))
    }
}

/// An earlier access that the new one conflicts with, and that causality order does not put before it.
#[derive(Clone, Copy)]
pub struct Conflict {
    pub earlier: Epoch,
    pub direction: Direction,
    /// The first byte of their cell.
    pub offset: usize,
    /// The model allows a morally strong pair. It is listed only if one of the two is a volatile write.
    pub is_morally_strong: bool,
    /// What is lacking to order them, if they are linked at all, and the access where that path begins.
    pub gap: Option<(Gap, Epoch)>,
    /// The list had further entries, which were not looked at.
    pub is_last_seen: bool,
}

impl Conflict {
    /// With a write at some offset, for a rule that does not ask what orders the two.
    pub fn with_write((offset, earlier): (usize, Epoch)) -> Self {
        Self { earlier, direction: Direction::Write, offset, is_morally_strong: false, gap: None, is_last_seen: false }
    }
}

/// Whether an access is over by the time that its thread signals, so that the signal's scope does not matter. CUTLASS hands
/// a stage back to another workgroup's producer with an arrival of workgroup scope.
pub fn needs_no_release(label: Label, direction: Direction) -> bool {
    direction == Direction::Read || label.agent.is_some() || label.is_mbarrier
}

/// Accesses are kept apart by what they can conflict with.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Weak,
    /// Atomics whose scope includes every thread that can reach the region. No two of them conflict.
    Atomic,
    /// Volatile accesses, atomics of a narrower scope, and the first guesses of compare-and-swap loops.
    Other,
}

impl Class {
    pub fn of(label: Label, shared: bool) -> Self {
        match label.strength {
            Strength::Atomic(scope) if shared || scope == Scope::Device => Self::Atomic,
            strength if strength.is_strong() || label.purpose == Purpose::Guess => Self::Other,
            _ => Self::Weak,
        }
    }
}

/// One lane's access, as its history needs it.
#[derive(Clone, Copy)]
pub struct Entry {
    pub epoch: Epoch,
    pub label: Label,
    pub class: Class,
    /// It is a strong read, or a read-modify-write whose result counts.
    pub observes: bool,
    /// Whatever it meets among the strong accesses here, an idiom has excused the like before.
    pub is_excused: bool,
}

/// Cells are as wide as the narrowest access so far, so neighbouring bytes never seem to race.
#[derive(Default)]
pub struct History {
    cell_size: usize,
    cells: usize,
    pub is_detailed: bool,
    /// By class.
    writes: [Accesses; 3],
    reads: [Accesses; 3],
    /// Some access was not of the weak class.
    has_strong: bool,
    observers: Observers,
    pub journal: Journal,
    /// Some atomics are represented only by others, which an atomic of a narrower scope might not race with.
    pub has_merged_atomics: bool,
    /// Some accesses are represented only by the write after them, which a store of the same value does not race with.
    pub has_merged_into_write: bool,
}

impl History {
    /// Makes the cells of a region of `len` bytes no wider than `size`.
    #[inline]
    pub fn refine(&mut self, len: usize, size: usize) {
        if self.cell_size == 0 {
            (self.cell_size, self.cells) = (size, len.div_ceil(size));
        } else if size < self.cell_size {
            let (parts, cells) = (self.cell_size / size, self.cells * (self.cell_size / size));
            self.writes.iter_mut().chain(&mut self.reads).for_each(|accesses| accesses.split(parts, cells));
            (self.cell_size, self.cells) = (size, cells);
        }
    }

    /// `None` until something is accessed.
    pub fn cell_size(&self) -> Option<usize> {
        (self.cell_size > 0).then_some(self.cell_size)
    }

    /// One bit for each cell of the chunk that was written, and for each that was touched at all.
    pub fn footprint(&self, chunk: usize) -> (u32, u32) {
        let present = |lists: &[Accesses]| lists.iter().fold(0, |bits, list| bits | list.present(chunk));
        (present(&self.writes), present(&self.writes) | present(&self.reads))
    }

    /// Gives one access of each direction and class for every byte that has one. Those of an instruction come in order.
    pub fn each_access(&self, mut visit: impl FnMut(Direction, Epoch, Range<usize>)) {
        for (direction, lists) in [(Direction::Read, &self.reads), (Direction::Write, &self.writes)] {
            for (cells, epoch) in lists.iter().flat_map(Accesses::runs) {
                visit(direction, epoch, cells.start * self.cell_size..cells.end * self.cell_size);
            }
        }
    }

    /// Records only that the bytes have been read, and by which instruction if they had not.
    #[inline]
    pub fn touch(&mut self, bytes: Range<usize>, now: Epoch) {
        self.cells_of(bytes).for_each(|cell| self.reads[0].add_if_first(self.cells, cell, now));
    }

    pub fn is_unwritten(&self) -> bool {
        self.writes.iter().all(Accesses::is_unused)
    }

    /// With the first byte of its cell.
    pub fn last_write(&self, bytes: Range<usize>) -> Option<(usize, Epoch)> {
        let mut last: Option<(usize, Epoch)> = None;
        for cell in self.cells_of(bytes) {
            for list in self.writes[..self.classes()].iter().filter(|list| !list.is_empty(cell)) {
                for write in list.iter(cell).take(LONG_LIST) {
                    last = last.filter(|(_, last)| last.time() > write.time()).or(Some((cell * self.cell_size, write)));
                }
            }
        }
        last
    }

    /// The first of these bytes that a thread has written before the access `now`, with no fence of its proxy between.
    pub fn unfenced_write(
        &self,
        bytes: Range<usize>,
        now: Epoch,
        proxy: Proxy,
        context: &mut RaceContext,
    ) -> Option<(usize, Epoch)> {
        let mut judged = Epoch(0);
        self.cells_of(bytes).find_map(|cell| {
            let (offset, write) = self.last_write(cell * self.cell_size..(cell + 1) * self.cell_size)?;
            // A `cp.async` is in the generic proxy too, but NVIDIA's and Triton's own kernels give it no fence.
            let is_exempt = std::mem::replace(&mut judged, write) == write
                || write.is_async()
                || context.shared && context.group.is_before_start(write)
                || context.labels.of(write).is_mbarrier;
            let lacks_fence = !is_exempt
                && !context.clock.is_fenced(context.group, write, now.thread(), proxy)
                && context.gap(write, now).is_some_and(|gap| gap < Gap::Release);
            lacks_fence.then_some((offset, write))
        })
    }

    /// A workgroup's region goes to the next workgroup. The accesses stay, as they are all older than its start.
    pub fn recycle(&mut self) {
        self.journal.recycle();
        if self.is_detailed {
            self.observers = Observers::default();
        }
    }

    /// Records plain accesses of `width` bytes, for as long as program order and full barriers order them after all that
    /// they conflict with. After `false` the lanes must be judged one by one, and it does no harm that some are recorded.
    #[inline]
    pub fn record_ordered(
        &mut self,
        visit: &Visit,
        (offsets, width): (&[u64], usize),
        is_run: bool,
        context: &RaceContext,
    ) -> bool {
        let (&Visit { active, epoch, direction, .. }, shift) = (visit, self.cell_size.trailing_zeros());
        (active.span.start / WARP..active.span.end.div_ceil(WARP)).all(|warp| {
            let (first, mut present) = (warp * WARP, active.mask.warp(warp));
            let cell = |lane: usize| offsets[lane] as usize >> shift;
            let fills_chunk = present == u32::MAX
                && !epoch.is_async()
                && width == self.cell_size
                && cell(first) % WARP == 0
                && (is_run || have_step(&offsets[first..first + WARP], width as u64));
            if fills_chunk && self.record_chunk(cell(first) / WARP, Epoch(epoch.0 | first as u64), direction, context) {
                return true;
            }
            while present != 0 {
                let lane = first + present.trailing_zeros() as usize;
                for cell in cell(lane)..cell(lane) + (width >> shift) {
                    if !self.record_cell(cell, Epoch(epoch.0 | lane as u64), direction, context) {
                        return false;
                    }
                }
                present &= present - 1;
            }
            true
        })
    }

    /// For a whole warp's accesses to the cells of a chunk. After `false`, nothing has changed.
    #[inline]
    fn record_chunk(&mut self, chunk: usize, now: Epoch, direction: Direction, context: &RaceContext) -> bool {
        let precede = |[weak, strong @ ..]: &[Accesses; 3]| {
            weak.precede(chunk, now, context)
                && (!self.has_strong || strong.iter().all(|list| list.precede(chunk, now, context)))
        };
        if direction == Direction::Read {
            return precede(&self.writes) && self.reads[0].add_chunk(self.cells, chunk, now, context);
        }
        let is_clear = precede(&self.writes) && precede(&self.reads);
        if is_clear {
            self.writes[0].replace_chunk(self.cells, chunk, now);
        }
        is_clear
    }

    /// The same for one cell. A longer list is left to [`Self::write`], which shortens it.
    #[inline(always)]
    fn record_cell(&mut self, cell: usize, now: Epoch, direction: Direction, context: &RaceContext) -> bool {
        let are_few_and_precede = |list: &Accesses| list.are_few_and_precede(cell, now, context);
        let is_write = direction == Direction::Write;
        if !self.writes[0].are_few_and_precede(cell, now, context)
            || is_write && !self.reads[0].are_few_and_precede(cell, now, context)
            || self.has_strong && !self.writes[1..].iter().chain(&self.reads[1..]).all(are_few_and_precede)
        {
            return false;
        }
        match direction {
            Direction::Read => _ = self.reads[0].add(self.cells, cell, now, Keep::Any, context),
            Direction::Write => self.writes[0].replace(self.cells, cell, now),
        }
        true
    }

    #[inline]
    fn classes(&self) -> usize {
        if self.has_strong { self.writes.len() } else { 1 }
    }

    #[inline]
    fn cells_of(&self, bytes: Range<usize>) -> Range<usize> {
        let shift = self.cell_size.trailing_zeros();
        bytes.start >> shift..bytes.end >> shift
    }

    #[inline]
    fn keep(&self, class: Class) -> Keep {
        if self.is_detailed || class == Class::Other { Keep::Each } else { Keep::Any }
    }

    #[inline]
    pub fn read(&mut self, bytes: Range<usize>, now: &Entry, context: &mut RaceContext) {
        self.has_strong |= now.class != Class::Weak;
        let keep = self.keep(now.class);
        for cell in self.cells_of(bytes.clone()) {
            self.check(Class::Weak, Direction::Write, cell, (now, Direction::Read), LONG_LIST, context);
            if self.has_strong {
                self.check_strong(cell, now, Direction::Read, context);
            }
            let added = self.reads[now.class as usize].add(self.cells, cell, now.epoch, keep, context);
            self.has_merged_atomics |= now.class == Class::Atomic && added == Added::Merged;
        }
        if now.observes && self.is_detailed {
            self.observers.note_read(bytes, now.epoch, context.group.id);
        }
    }

    /// `unchanged` says that the store leaves the bytes as they were.
    #[inline]
    pub fn write(&mut self, bytes: Range<usize>, now: &Entry, unchanged: bool, context: &mut RaceContext) {
        self.has_strong |= now.class != Class::Weak;
        let (keep, access) = (self.keep(now.class), (now, Direction::Write));
        for cell in self.cells_of(bytes.clone()) {
            // Weak stores of one value are excused alike, so the first is enough.
            let most = if unchanged { 1 } else { LONG_LIST };
            let follows_writes = self.check(Class::Weak, Direction::Write, cell, access, most, context);
            let follows_reads = self.check(Class::Weak, Direction::Read, cell, access, context.most_reads, context);
            if now.class == Class::Weak {
                match follows_writes {
                    true if keep == Keep::Any => self.writes[0].clear(self.cells, cell),
                    true => self.shorten(Class::Weak, Direction::Write, cell, now, context),
                    false => {}
                }
                if follows_reads && (now.epoch.is_async_op() || !self.reads[0].rest(cell).is_empty()) {
                    self.shorten(Class::Weak, Direction::Read, cell, now, context);
                }
            }
            if self.has_strong {
                self.check_strong(cell, now, Direction::Write, context);
            }
            let list = &mut self.writes[now.class as usize];
            // It observes the atomics before it, so whatever follows it follows them.
            let merges = now.class == Class::Atomic && keep == Keep::Any && now.label.purpose != Purpose::None;
            if merges {
                list.clear(self.cells, cell);
            }
            let added = list.add(self.cells, cell, now.epoch, keep, context);
            self.has_merged_atomics |= now.class == Class::Atomic && (merges || added == Added::Merged);
        }
        if self.is_detailed && now.class != Class::Weak {
            if now.observes {
                self.observers.note_read(bytes, now.epoch, context.group.id);
            }
            self.observers.note_write();
        }
    }

    fn check_strong(&mut self, cell: usize, now: &Entry, direction: Direction, context: &mut RaceContext) {
        let is_volatile = now.label.strength == Strength::Volatile;
        let is_weak_write = now.class == Class::Weak && direction == Direction::Write;
        let is_volatile_read = is_volatile && direction == Direction::Read;
        let meets_atomics = now.class != Class::Atomic && !is_volatile_read;
        let classes = [Class::Atomic, Class::Other].into_iter().skip(usize::from(!meets_atomics));
        for class in classes.filter(|_| !now.is_excused) {
            for theirs in
                [Direction::Write, Direction::Read].into_iter().take(1 + usize::from(direction == Direction::Write))
            {
                if self.check(class, theirs, cell, (now, direction), LONG_LIST, context)
                    && (is_weak_write || is_volatile && !is_volatile_read)
                {
                    self.shorten(class, theirs, cell, now, context);
                }
            }
        }
    }

    fn list(&mut self, class: Class, direction: Direction) -> &mut Accesses {
        &mut (if direction == Direction::Read { &mut self.reads } else { &mut self.writes })[class as usize]
    }

    /// For a list that comes before the write `now`. Whatever races with one of its entries conflicts with `now` too.
    #[cold]
    fn shorten(&mut self, class: Class, direction: Direction, cell: usize, now: &Entry, context: &RaceContext) {
        let (cells, may_merge) = (self.cells, !self.is_detailed && now.class == Class::Weak);
        let list = self.list(class, direction);
        // An operation's end says nothing of what came before its start, but for the bytes that it has overwritten.
        if now.epoch.is_async_op() {
            return list.clear(cells, cell);
        }
        let is_settled = list.all(cell, |earlier| context.is_settled(earlier));
        match list.rest(cell).len() {
            0 => {}
            _ if is_settled || may_merge => {
                list.clear(cells, cell);
                self.has_merged_into_write |= !is_settled;
            }
            LONG_LIST.. => list.thin_out(cell),
            _ => {}
        }
    }

    /// Notes up to `most` conflicts of `now` with one list. True if some path, whole or not, leads from each entry to `now`.
    #[inline]
    fn check(
        &mut self,
        class: Class,
        theirs: Direction,
        cell: usize,
        now: (&Entry, Direction),
        most: usize,
        context: &mut RaceContext,
    ) -> bool {
        self.list(class, theirs).all(cell, |earlier| context.barrier_ordered(earlier, now.0.epoch))
            || self.find_conflicts(class, theirs, cell, now, most, context)
    }

    #[cold]
    fn find_conflicts(
        &self,
        class: Class,
        theirs: Direction,
        cell: usize,
        (now, direction): (&Entry, Direction),
        mut most: usize,
        context: &mut RaceContext,
    ) -> bool {
        let list = &(if theirs == Direction::Read { &self.reads } else { &self.writes })[class as usize];
        let (own, offset) = (now.label.strength.scope().map(|scope| (scope, context.group.id)), cell * self.cell_size);
        let is_volatile_write = |strength, direction| (strength, direction) == (Strength::Volatile, Direction::Write);
        let (mut entries, mut follows_all) = (list.iter(cell).peekable(), true);
        while most > 0
            && let Some(earlier) = entries.next()
        {
            context.work += 1;
            let is_morally_strong =
                own.is_some_and(|own| context.scope_of(earlier).is_some_and(|it| context.clock.are_mutual(own, it)));
            if is_morally_strong
                && !is_volatile_write(now.label.strength, direction)
                && !is_volatile_write(context.labels.of(earlier).strength, theirs)
            {
                continue;
            }
            // Outside a detailed history, a `cp.async` also stands for its thread's earlier writes, which do need a release.
            let may_stand_for_writes =
                !self.is_detailed && theirs == Direction::Write && earlier.is_async() && !earlier.is_async_op();
            if context.barrier_ordered(earlier, now.epoch)
                || !may_stand_for_writes
                    && needs_no_release(context.labels.of(earlier), theirs)
                    && context.clock.is_over(context.group, earlier, now.epoch.thread())
            {
                continue;
            }
            let mut gap = context.gap(earlier, now.epoch).map(|gap| (gap, earlier));
            if theirs == Direction::Write && self.is_detailed && gap.is_none_or(|(gap, _)| gap != Gap::None) {
                let observed = self.observers.gap(offset, earlier, now.epoch, context);
                gap = gap.into_iter().chain(observed).min_by_key(|&(gap, _)| gap);
            }
            if gap.is_none_or(|(gap, _)| gap != Gap::None) {
                most -= 1;
                follows_all &= gap.is_some_and(|(gap, _)| gap < Gap::Release && self.keep(class) == Keep::Each);
                let is_last_seen = most == 0 && entries.peek().is_some();
                context.conflicts.push(Conflict {
                    earlier,
                    direction: theirs,
                    offset,
                    is_morally_strong,
                    gap,
                    is_last_seen,
                });
            }
        }
        follows_all && entries.next().is_none()
    }
}
