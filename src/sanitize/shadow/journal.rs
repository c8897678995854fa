//! The recent accesses to a region of shared memory, one note for each instruction, in front of the cells' lists.
//!
//! A tiled kernel reads the same shared memory very often, and its next barrier settles all of those reads. So an
//! instruction whose range of bytes plainly conflicts with no note is *deferred*: it becomes a note, and no cell is touched.
//! Any other is *recorded* in the cells, after the deferred notes that it overlaps have been. A note of its range then
//! stands for it here. The cells thus hold all that an access could conflict with, whenever they are asked.

use super::{Class, Epoch, History, RaceContext, accesses::Keep};
use crate::{
    finding::Direction,
    lanes::{Active, Mask},
};
use std::ops::Range;

/// Every write looks through the notes, so only reads and atomics of many lanes are deferred beyond this many.
const FEW_NOTES: usize = 64;
const MANY_LANES: usize = 16;
const MOST_NOTES: usize = 4096;
/// How far back a loop's earlier round is looked for.
const RECENT_NOTES: usize = 4;
/// The time of a note for several operations, none of which is ever known to be complete.
const NEVER: u32 = u32::MAX;

/// Accesses of one kind conflict with those of the others, and writes with each other too.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Read,
    Write,
    Atomic,
}

impl Kind {
    const ALL: [Self; 3] = [Self::Read, Self::Write, Self::Atomic];

    fn conflicting(self) -> impl Iterator<Item = usize> {
        Self::ALL.into_iter().filter(move |&other| other != self || self == Self::Write).map(|other| other as usize)
    }
}

/// Where an instruction's accesses of `width` bytes lie.
#[derive(Clone, Copy)]
pub enum Layout<'a> {
    /// Neighbouring lanes have neighbouring bytes.
    Run { width: usize },
    /// With an offset for each lane of the workgroup.
    Lanes { width: usize, offsets: &'a [u64] },
    /// One thread has all of them.
    Parts { width: usize, offsets: &'a [u64] },
}

/// One instruction's accesses.
pub struct Visit<'a> {
    /// From the first byte to the last.
    pub bytes: Range<usize>,
    pub active: &'a Active,
    /// Of thread 0.
    pub epoch: Epoch,
    pub class: Class,
    pub direction: Direction,
    /// It is a write that another proxy needs a fence after.
    pub is_generic_write: bool,
}

impl Visit<'_> {
    fn kind(&self) -> Kind {
        match (self.class, self.direction) {
            (Class::Atomic, _) => Kind::Atomic,
            (_, Direction::Read) => Kind::Read,
            (_, Direction::Write) => Kind::Write,
        }
    }
}

struct Note {
    /// Those of its accesses that lie outside no longer count.
    bytes: Range<usize>,
    epoch: Epoch,
    detail: Box<Detail>,
}

#[derive(Clone, Default)]
struct Detail {
    lanes: Mask,
    shape: Shape,
    width: usize,
    offsets: Vec<u32>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Shape {
    /// With the offset that lane 0 would have, which may have wrapped.
    Run(usize),
    /// With the lane of the first offset.
    Lanes(usize),
    #[default]
    Parts,
}

impl Note {
    fn of_lane(&self, lane: usize) -> Epoch {
        Epoch(self.epoch.0 | lane as u64)
    }

    fn is_settled(&self, context: &RaceContext) -> bool {
        match self.epoch.is_async() {
            _ if !context.shared => context.is_settled(self.epoch),
            true if self.epoch.is_async_op() => context.group.is_op_before_barrier(self.epoch.time()),
            true => self.detail.lanes.iter().all(|lane| context.is_settled(self.of_lane(lane))),
            false => context.is_settled(self.epoch),
        }
    }

    fn each_access(&self, mut visit: impl FnMut(Epoch, Range<usize>)) {
        let Detail { lanes, shape, width, offsets } = &*self.detail;
        let mut visit = |lane, offset: usize| {
            visit(self.of_lane(lane), offset.max(self.bytes.start)..(offset + width).min(self.bytes.end))
        };
        for lane in lanes.iter() {
            match *shape {
                Shape::Run(start) => visit(lane, start.wrapping_add(lane * width)),
                Shape::Lanes(first) => visit(lane, offsets[lane - first] as usize),
                Shape::Parts => offsets.iter().for_each(|&offset| visit(lane, offset as usize)),
            }
        }
    }
}

#[inline]
fn overlap(a: &Range<usize>, b: &Range<usize>) -> bool {
    (a.start < b.end) & (b.start < a.end)
}

fn hull(a: &Range<usize>, b: &Range<usize>) -> Range<usize> {
    a.start.min(b.start)..a.end.max(b.end)
}

#[derive(Default)]
pub struct Journal {
    /// By kind.
    deferred: [Vec<Note>; 3],
    recorded: [Vec<Note>; 3],
    /// Where generic writes have ever been, if the kernel may have another proxy.
    generic: Vec<Range<usize>>,
    /// The time of the barrier whose settled notes are gone.
    barrier: u32,
    #[expect(clippy::vec_box, reason = "they are kept for their allocations")]
    spare: Vec<Box<Detail>>,
}

impl Journal {
    /// For the next workgroup, whose start settles every note.
    pub fn recycle(&mut self) {
        self.generic.clear();
    }

    pub fn has_generic_write(&self, bytes: &Range<usize>) -> bool {
        self.generic.iter().any(|written| overlap(written, bytes))
    }

    #[inline]
    fn drop_settled(&mut self, context: &RaceContext) {
        if self.barrier != context.group.last_barrier() {
            self.barrier = context.group.last_barrier();
            for notes in self.deferred.iter_mut().chain(&mut self.recorded).filter(|notes| !notes.is_empty()) {
                self.spare.extend(notes.extract_if(.., |note| note.is_settled(context)).map(|note| note.detail));
            }
        }
    }

    /// Notes the accesses, unless they have to be recorded. No two lanes of a write may meet, and an operation's write
    /// must fill its range. Atomics may neither observe nor publish.
    #[inline]
    fn defer(&mut self, visit: &Visit, layout: Layout, context: &mut RaceContext) -> bool {
        self.drop_settled(context);
        let (kind, span) = (visit.kind(), visit.active.span.clone());
        let (shape, width, offsets) = match layout {
            Layout::Run { width } => (Shape::Run(visit.bytes.start.wrapping_sub(span.start * width)), width, &[][..]),
            Layout::Lanes { width, offsets } => (Shape::Lanes(span.start), width, &offsets[span.clone()]),
            Layout::Parts { width, offsets } => (Shape::Parts, width, offsets),
        };
        let is_large = kind != Kind::Write && offsets.len().max(span.len()) >= MANY_LANES;
        // In a cluster, a barrier settles nothing, and a thread's number does not tell which it is.
        if !context.shared && !visit.epoch.is_async_op() {
            return false;
        }
        // The check for a proxy fence needs each byte's last write, settled or not.
        let needs_cells = kind != Kind::Read
            && context.clock.has_partial_sync
            && (visit.is_generic_write || self.has_generic_write(&visit.bytes));
        if needs_cells || self.deferred[kind as usize].len() >= FEW_NOTES && !is_large {
            return false;
        }
        let is_op_write = kind == Kind::Write && visit.epoch.is_async_op();
        for theirs in kind.conflicting() {
            for note in self.recorded[theirs].iter().filter(|note| overlap(&note.bytes, &visit.bytes)) {
                if is_op_write || !is_complete_before(note, visit, context) {
                    return false;
                }
            }
            for note in self.deferred[theirs].iter().filter(|note| overlap(&note.bytes, &visit.bytes)) {
                let is_own = matches!(shape, Shape::Run(_))
                    && (note.detail.shape, note.detail.width) == (shape, width)
                    && !Epoch(note.epoch.0 | visit.epoch.0).is_async();
                let is_read_over = |context: &mut RaceContext| {
                    is_op_write && theirs == Kind::Read as usize && is_over_before(note, span.start, context)
                };
                if !(is_own || is_complete_before(note, visit, context) || is_read_over(context)) {
                    return false;
                }
            }
        }
        if is_op_write {
            self.overwrite(&visit.bytes);
        }
        let mut detail = self.spare.pop().unwrap_or_default();
        (detail.lanes, detail.shape, detail.width) = (visit.active.mask, shape, width);
        detail.offsets.resize(offsets.len(), 0);
        crate::lanes::transfer::narrow::<4>(bytemuck::cast_slice_mut(&mut detail.offsets), offsets);
        self.add(kind, Note { bytes: visit.bytes.clone(), epoch: visit.epoch, detail }, context);
        true
    }

    /// A note stands for an earlier one of the same accesses.
    #[inline]
    fn add(&mut self, kind: Kind, new: Note, context: &RaceContext) {
        let notes = &mut self.deferred[kind as usize];
        let first_lane = |note: &Note| note.of_lane(note.detail.lanes.lowest().unwrap_or(0));
        let is_repeated = |old: &&mut Note| {
            let (a, b) = (&*old.detail, &*new.detail);
            old.bytes == new.bytes
                && (a.shape, a.width) == (b.shape, b.width)
                && match new.epoch.is_async_op() {
                    true => context.completes_with(first_lane(old), first_lane(&new)),
                    false => !Epoch(old.epoch.0 | new.epoch.0).is_async() && a.lanes == b.lanes,
                }
                && a.offsets == b.offsets
        };
        let reach = if new.epoch.is_async_op() { usize::MAX } else { RECENT_NOTES };
        match notes.iter_mut().rev().take(reach).find(is_repeated) {
            Some(old) => self.spare.push(std::mem::replace(old, new).detail),
            None => notes.push(new),
        }
    }

    /// An operation's write stands for all that it comes after, in its bytes.
    fn overwrite(&mut self, bytes: &Range<usize>) {
        for notes in &mut self.deferred {
            for place in (0..notes.len()).filter(|&it| overlap(&notes[it].bytes, bytes)).collect::<Vec<_>>() {
                let note = &mut notes[place];
                let (before, after) = (note.bytes.start..bytes.start, bytes.end..note.bytes.end);
                note.bytes = if before.is_empty() { after.clone() } else { before.clone() };
                if !before.is_empty() && !after.is_empty() {
                    let rest = Note { bytes: after, epoch: note.epoch, detail: note.detail.clone() };
                    notes.push(rest);
                }
            }
            self.spare.extend(notes.extract_if(.., |note| note.bytes.is_empty()).map(|note| note.detail));
        }
    }

    /// Notes that meet become one, which is settled once both would be.
    fn note_recorded(&mut self, kind: Kind, bytes: &Range<usize>, epoch: Epoch, lanes: Mask) {
        let notes = &mut self.recorded[kind as usize];
        let is_full = notes.len() >= FEW_NOTES;
        let author = |epoch: Epoch| (epoch.is_async(), epoch.is_async_op());
        let meets = |note: &&mut Note| {
            let touches = note.bytes.start <= bytes.end && bytes.start <= note.bytes.end;
            let is_alike = !epoch.is_async() || note.epoch.time() == epoch.time();
            author(note.epoch) == author(epoch) && (is_full || overlap(&note.bytes, bytes) || touches && is_alike)
        };
        if let Some(note) = notes.iter_mut().rev().find(meets) {
            let (old, new) = (note.epoch.time(), epoch.time());
            let time = if epoch.is_async_op() && old != new { NEVER } else { old.max(new) };
            (note.bytes, note.epoch) = (hull(&note.bytes, bytes), Epoch::new(time, epoch.tag(), 0));
            note.detail.lanes = note.detail.lanes | lanes;
        } else {
            let mut detail = self.spare.pop().unwrap_or_default();
            detail.lanes = lanes;
            notes.push(Note { bytes: bytes.clone(), epoch, detail });
        }
    }

    fn note_generic_write(&mut self, bytes: &Range<usize>) {
        let is_full = self.generic.len() >= FEW_NOTES;
        match self.generic.iter_mut().rev().find(|it| is_full || it.start <= bytes.end && bytes.start <= it.end) {
            Some(written) => *written = hull(written, bytes),
            None => self.generic.push(bytes.clone()),
        }
    }
}

/// Whether the note is of an operation that all of the lanes come after.
fn is_complete_before(note: &Note, visit: &Visit, context: &mut RaceContext) -> bool {
    let (time, RaceContext { clock, group, .. }) = (note.epoch.time(), context);
    note.epoch.is_async_op()
        && time != NEVER
        && (visit.active.mask - group.known_after_async_op(time))
            .iter()
            .all(|lane| clock.follows_async_op(group, time, lane))
}

/// Whether all of a note's reads are over before what `thread` does now.
fn is_over_before(note: &Note, thread: usize, context: &mut RaceContext) -> bool {
    let mut reads = note.detail.lanes.iter().map(|lane| note.of_lane(lane));
    !note.epoch.is_async()
        && reads.all(|read| read.thread() == thread || context.clock.is_over(context.group, read, thread))
}

impl History {
    /// See [`Journal::defer`]. After `false`, the accesses must be [announced](Self::announce).
    #[inline]
    pub fn defer(&mut self, visit: &Visit, layout: Layout, context: &mut RaceContext) -> bool {
        if self.journal.deferred[visit.kind() as usize].len() >= MOST_NOTES {
            self.record_deferred(visit.kind() as usize, &(0..usize::MAX), context);
        }
        self.journal.defer(visit, layout, context)
    }

    /// Readies the cells for accesses that will be recorded there.
    pub fn announce(&mut self, visit: &Visit, context: &RaceContext) {
        self.journal.drop_settled(context);
        visit.kind().conflicting().for_each(|kind| self.record_deferred(kind, &visit.bytes, context));
        self.journal.note_recorded(visit.kind(), &visit.bytes, visit.epoch, visit.active.mask);
        if visit.is_generic_write && context.clock.has_partial_sync {
            self.journal.note_generic_write(&visit.bytes);
        }
    }

    #[inline]
    fn record_deferred(&mut self, kind: usize, bytes: &Range<usize>, context: &RaceContext) {
        if self.journal.deferred[kind].iter().any(|note| overlap(&note.bytes, bytes)) {
            let notes = Vec::from_iter(self.journal.deferred[kind].extract_if(.., |it| overlap(&it.bytes, bytes)));
            notes.into_iter().for_each(|note| self.record(Kind::ALL[kind], note, context));
        }
    }

    /// It conflicted with nothing, so it is only added.
    fn record(&mut self, kind: Kind, note: Note, context: &RaceContext) {
        let (cells, shift) = (self.cells, self.cell_size.trailing_zeros());
        self.has_strong |= kind == Kind::Atomic;
        let list = match kind {
            Kind::Read => self.list(Class::Weak, Direction::Read),
            Kind::Write => self.list(Class::Weak, Direction::Write),
            Kind::Atomic => self.list(Class::Atomic, Direction::Write),
        };
        note.each_access(|epoch, bytes| {
            for cell in bytes.start >> shift..bytes.end >> shift {
                list.add(cells, cell, epoch, Keep::Late, context);
            }
        });
        self.journal.note_recorded(kind, &note.bytes, note.epoch, note.detail.lanes);
        self.journal.spare.push(note.detail);
    }
}
