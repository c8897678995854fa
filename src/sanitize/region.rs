//! One buffer or array, with its own bounds.

use super::{
    Access, Buffer, RegionId, buffer::PAGE, idioms::Locations, order::Released, shadow::History, whole::Reach,
};
use crate::{
    finding::{Direction, Element, Sizing},
    lanes::{Active, Space, transfer::little_endian},
};
use itertools::Itertools;
use rustc_hash::FxHashMap;
use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

pub struct Region {
    name: String,
    /// The size of what an index counts, or 0 where the kernel gives the region no type.
    element: usize,
    pub space: Space,
    /// In bytes; for local memory, those of one thread.
    pub len: usize,
    pub sizing: Sizing,
    /// Only cooperative groups' own code uses it.
    pub(super) is_reserved: bool,
    pub(super) writable: bool,
    /// It keeps a history even if it cannot be written.
    pub(super) is_traced: bool,
    pub(super) buffer: Buffer,
    pub(super) history: History,
    /// What the value at each offset carries.
    pub(super) releases: FxHashMap<usize, Released>,
    pub(super) locations: Locations,
    /// See [`Allocation::reads`](super::Allocation::reads).
    pub(super) reads: Option<Arc<[AtomicBool]>>,
    /// How many more reads are recorded before a global region that has no write is taken for an input.
    pub(super) reads_to_record: u64,
    /// It has been, so a write to it cannot be judged.
    pub(super) has_skipped_reads: bool,
    private: Option<Private>,
}

/// What makes a region one core's own copy.
struct Private {
    /// By page.
    is_used: Vec<bool>,
    /// Until the first write, the region's own buffer is the original.
    original: Option<Buffer>,
}

impl Region {
    pub fn global(name: &str, element: usize, buffer: Buffer, writable: bool) -> Self {
        let (name, len, (is_reserved, history, releases, locations, reads, private)) =
            (name.into(), buffer.len(), Default::default());
        let (space, sizing) = (Space::Global, Sizing::Buffer);
        Self {
            name,
            element,
            space,
            len,
            sizing,
            is_reserved,
            writable,
            is_traced: false,
            buffer,
            history,
            releases,
            locations,
            reads,
            reads_to_record: u64::MAX,
            has_skipped_reads: false,
            private,
        }
    }

    pub fn with_sizing(self, sizing: Sizing) -> Self {
        Self { sizing, ..self }
    }

    pub fn reserved(self) -> Self {
        Self { is_reserved: true, ..self }
    }

    pub fn shared(name: &str, element: usize, len: usize) -> Self {
        Self {
            space: Space::Shared,
            sizing: Sizing::Declared,
            ..Self::global(name, element, Buffer::undefined(len), true)
        }
    }

    pub fn local(name: &str, element: usize, len: usize, threads: usize) -> Self {
        let buffer = Buffer::undefined(len.next_multiple_of(8) * threads);
        Self { space: Space::Local, sizing: Sizing::Declared, len, ..Self::global(name, element, buffer, true) }
    }

    /// Of a workgroup's shared region, for a cluster.
    pub(super) fn blank_copy(&self) -> Self {
        Self { sizing: self.sizing, is_reserved: self.is_reserved, ..Self::shared(&self.name, self.element, self.len) }
    }

    pub(super) fn name(&self) -> &str {
        &self.name
    }

    /// Of a global region that nothing has accessed.
    pub(super) fn copy(&self) -> Self {
        Self {
            reads: self.reads.clone(),
            sizing: self.sizing,
            is_traced: self.is_traced,
            ..Self::global(&self.name, self.element, self.buffer.clone(), self.writable)
        }
    }

    /// The same, but taking memory only for the pages that are used.
    pub(super) fn private_copy(&self, reads_to_record: u64) -> Self {
        let private = Private { is_used: vec![false; self.len.div_ceil(PAGE)], original: None };
        Self { private: self.writable.then_some(private), reads_to_record, ..self.copy() }
    }

    /// Makes sure that a private copy holds the bytes at these offsets.
    #[inline]
    pub(super) fn fetch(&mut self, offsets: impl Iterator<Item = usize>, direction: Direction) {
        let Some(Private { is_used, original }) = self.private.as_mut().filter(|_| !self.has_skipped_reads) else {
            return;
        };
        if direction == Direction::Write && original.is_none() {
            let original = original.insert(std::mem::replace(&mut self.buffer, Buffer::undefined(self.len)));
            is_used.iter().positions(|&it| it).for_each(|page| self.buffer.fetch(page, original));
        }
        for page in offsets.map(|offset| offset / PAGE) {
            if let (false, Some(original)) = (std::mem::replace(&mut is_used[page], true), &original) {
                self.buffer.fetch(page, original);
            }
        }
    }

    #[inline]
    pub(super) fn note_loads(&self, offsets: impl Iterator<Item = usize>, size: usize) {
        let Some(reads) = &self.reads else { return };
        for offset in offsets {
            reads[offset / self.element..(offset + size).div_ceil(self.element)]
                .iter()
                .for_each(|it| it.store(true, Relaxed));
        }
    }

    pub(super) fn is_private(&self) -> bool {
        self.private.is_some()
    }

    pub(super) fn has_page(&self, page: usize) -> bool {
        self.private.as_ref().is_none_or(|private| private.is_used[page])
    }

    /// Whether accesses to it can race.
    pub(super) fn is_contended(&self) -> bool {
        (self.writable || self.is_traced) && self.space != Space::Local
    }

    /// Before an access to a contended region, in a pass whose histories of these regions are `detailed`.
    #[inline]
    pub(super) fn ready_history(&mut self, access: &Access, detailed: &[RegionId]) {
        if self.history.cell_size().is_none() {
            self.history.is_detailed = detailed.contains(&access.region);
        }
        self.history.refine(self.len, access.size);
    }

    /// Whether so many weak reads need not be recorded, but for the launch's touches. Most of a large launch's reads are of
    /// buffers that it could write and never does, and such reads cannot race.
    #[inline]
    pub(super) fn skips_reads(&mut self, count: usize) -> bool {
        self.reads_to_record = self.reads_to_record.saturating_sub(count as u64);
        self.has_skipped_reads |= self.reads_to_record == 0 && !self.history.is_detailed && self.history.is_unwritten();
        self.has_skipped_reads
    }

    pub(super) fn has_journal(&self) -> bool {
        self.space == Space::Shared && !self.history.is_detailed
    }

    /// How far apart the threads' own copies lie.
    pub(super) fn stride(&self) -> usize {
        if self.space == Space::Local { self.len.next_multiple_of(8) } else { 0 }
    }

    fn holds(&self, offset: u64, size: usize) -> bool {
        offset.checked_add(size as u64).is_some_and(|end| end <= self.len as u64)
    }

    /// One bit for each undefined byte of an access. One that is out of bounds or misaligned has none.
    pub fn undefined_bytes(&self, lane: usize, offset: u64, size: usize) -> u8 {
        let is_made = self.holds(offset, size) && offset.is_multiple_of(size as u64);
        if is_made { self.buffer.undefined_bytes(lane * self.stride() + offset as usize, size) } else { 0 }
    }

    /// A quick way to tell that no lane has any. It may be wrong the other way.
    pub fn are_defined(&self, active: &Active, offsets: &[u64], size: usize) -> bool {
        let reach = Reach::of(active, offsets, (size, size), self.len).filter(|_| self.stride() == 0);
        reach.is_some_and(|reach| self.is_defined_at(&reach, active, offsets, size))
    }

    #[inline]
    pub(super) fn is_defined_at(&self, reach: &Reach, active: &Active, offsets: &[u64], width: usize) -> bool {
        match reach.bytes.clone() {
            bytes if reach.is_run => self.buffer.first_undefined(bytes).is_none(),
            bytes if reach.is_compact(active) && self.buffer.is_defined(bytes.clone()) => true,
            // Padding may lie between the lanes' bytes.
            _ => self.buffer.are_defined(active.lanes().map(|lane| offsets[lane] as usize), width),
        }
    }

    /// Makes bytes undefined again, unless a store to them is refused.
    pub fn forget(&mut self, lane: usize, offset: u64, size: usize) {
        if self.writable && self.holds(offset, size) {
            let start = lane * self.stride() + offset as usize;
            self.buffer.mark(start..start + size, false);
        }
    }

    /// Without any check.
    pub fn value(&self, offset: u64, size: usize) -> u64 {
        let rest = self.buffer.data().get(offset as usize..).unwrap_or_default();
        little_endian(&rest[..size.min(rest.len())])
    }

    /// Readies a workgroup's region for the next workgroup. The history stays: it is all older
    /// than that workgroup's start.
    pub(super) fn recycle(&mut self) {
        self.buffer.mark(0..self.buffer.len(), false);
        self.releases.clear();
        self.history.recycle();
    }

    /// The bytes that an access reaches, for a finding.
    pub fn element(&self, offset: u64, size: usize) -> Element {
        let (region, offset) = (self.name.clone(), offset as i64);
        let Self { space, sizing, len: region_bytes, element: declared_size, .. } = *self;
        Element { region, space, sizing, region_bytes, declared_size, offset, size }
    }
}
