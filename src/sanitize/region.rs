//! One buffer or array, with its own bounds.

use super::{Buffer, buffer::PAGE, clock::ReleaseClock, history::History};
use crate::{finding::Element, lanes::Space};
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
    pub(super) writable: bool,
    pub(super) buffer: Buffer,
    pub(super) history: History,
    /// What has been published at each offset.
    pub(super) releases: FxHashMap<usize, ReleaseClock>,
    /// See [`Allocation::reads`](super::Allocation::reads).
    pub(super) reads: Option<Arc<[AtomicBool]>>,
    /// For a private copy: the buffer that it stands for, and the pages that it has fetched.
    original: Option<(Buffer, Vec<bool>)>,
}

impl Region {
    pub fn global(name: &str, element: usize, buffer: Buffer, writable: bool) -> Self {
        let (name, len, (history, releases, reads, original)) = (name.into(), buffer.len(), Default::default());
        Self { name, element, space: Space::Global, len, writable, buffer, history, releases, reads, original }
    }

    pub fn shared(name: &str, element: usize, len: usize) -> Self {
        Self { space: Space::Shared, ..Self::global(name, element, Buffer::undefined(len), true) }
    }

    pub fn local(name: &str, element: usize, len: usize, threads: usize) -> Self {
        let buffer = Buffer::undefined(len.next_multiple_of(8) * threads);
        Self { space: Space::Local, len, ..Self::global(name, element, buffer, true) }
    }

    /// Of a global region that nothing has accessed.
    pub(super) fn copy(&self) -> Self {
        Self { reads: self.reads.clone(), ..Self::global(&self.name, self.element, self.buffer.clone(), self.writable) }
    }

    /// The same, but taking memory only for the pages that are used.
    pub(super) fn private_copy(&self) -> Self {
        if !self.writable {
            return self.copy();
        }
        let original = Some((self.buffer.clone(), vec![false; self.len.div_ceil(PAGE)]));
        Self { original, ..Self::global(&self.name, self.element, Buffer::undefined(self.len), true) }
    }

    /// Makes sure that a private copy holds the bytes at these offsets.
    #[inline]
    pub(super) fn fetch(&mut self, offsets: impl Iterator<Item = usize>) {
        let Some((original, fetched)) = &mut self.original else { return };
        for page in offsets.map(|offset| offset / PAGE) {
            if !std::mem::replace(&mut fetched[page], true) {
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

    pub(super) fn has_page(&self, page: usize) -> bool {
        self.original.as_ref().is_none_or(|(_, fetched)| fetched[page])
    }

    /// How far apart the threads' own copies lie.
    pub(super) fn stride(&self) -> usize {
        if self.space == Space::Local { self.len.next_multiple_of(8) } else { 0 }
    }

    /// One bit for each undefined byte of an access that has been checked.
    pub fn undefined_bytes(&self, lane: usize, offset: u64, size: usize) -> u8 {
        self.buffer.undefined_bytes(lane * self.stride() + offset as usize, size)
    }

    /// Makes bytes that have been checked undefined again.
    pub fn forget(&mut self, lane: usize, offset: u64, size: usize) {
        let start = lane * self.stride() + offset as usize;
        self.buffer.mark(start..start + size, false);
    }

    /// Readies a workgroup's region for the next workgroup. The history stays: it is all older
    /// than that workgroup's start.
    pub(super) fn recycle(&mut self) {
        self.buffer.mark(0..self.buffer.len(), false);
        self.releases.clear();
    }

    /// The bytes that an access reaches, for a finding.
    pub fn element(&self, offset: u64, size: usize) -> Element {
        let (region, offset) = (self.name.clone(), offset as i64);
        Element { region, space: self.space, region_bytes: self.len, declared_size: self.element, offset, size }
    }
}
