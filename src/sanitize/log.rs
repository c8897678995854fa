//! The distinct faults that a pass has found and gone on from.

use super::{Fault, IdiomCounts, RegionId, Site};
use crate::finding::{Idiom, Kind, RaceReason};
use rustc_hash::{FxHashMap, FxHashSet};

/// Past this many, racing reads are no longer told apart by whether their values are used.
const MAX_RACING_READS: usize = 1 << 22;

/// One thread's read of the byte at `offset`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Read {
    pub site: Site,
    pub region: RegionId,
    pub offset: usize,
    pub group: u32,
    pub thread: usize,
}

/// Faults with the same key are one.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Key {
    /// The two sites in ascending order, and that of the weak read, if the race is harmless without its value.
    Race { sites: [Site; 2], reason: RaceReason, read: Option<Site> },
    /// `None` stands for any site.
    Other(Kind, Option<Site>),
    /// By the site that it comes from, and not the one where it shows.
    Origin(Kind, Site),
}

pub struct Entry {
    pub key: Key,
    pub fault: Fault,
    /// Its place in the order of the faults.
    pub number: u64,
    /// For a race, or for a read of undefined memory, which a race there would explain.
    pub region: Option<RegionId>,
}

#[derive(Default)]
pub struct Log {
    pub entries: FxHashMap<Key, Entry>,
    next_number: u64,
    pub idioms: IdiomCounts,
    pub racing_reads: FxHashSet<Read>,
    /// In a pass that follows racing reads, the sites of those whose values are used.
    pub used_reads: FxHashSet<Site>,
    /// Some racing reads are not among `racing_reads`.
    pub has_unlisted_reads: bool,
}

impl Log {
    pub fn next_number(&mut self) -> u64 {
        self.next_number += 1;
        self.next_number
    }

    pub fn has(&self, key: Key) -> bool {
        self.entries.contains_key(&key)
    }

    pub fn add(&mut self, entry: Entry) {
        if self.entries.get(&entry.key).is_none_or(|known| entry.number < known.number) {
            self.entries.insert(entry.key, entry);
        }
    }

    pub fn add_next(&mut self, key: Key, fault: Fault, region: Option<RegionId>) {
        let number = self.next_number();
        self.add(Entry { key, fault, number, region });
    }

    pub fn count(&mut self, idiom: Idiom, conflicts: u64) {
        *self.idioms.entry(idiom).or_default() += conflicts;
    }

    pub fn note_racing_read(&mut self, read: Read) {
        self.has_unlisted_reads |= self.racing_reads.len() == MAX_RACING_READS;
        if !self.has_unlisted_reads {
            self.racing_reads.insert(read);
        }
    }

    /// Drops the races of the `count` reads at these sites.
    pub fn excuse_reads(&mut self, unused: &FxHashSet<Site>, count: usize) {
        self.entries.retain(|key, _| !matches!(key, Key::Race { read: Some(site), .. } if unused.contains(site)));
        if count > 0 {
            self.count(Idiom::UnusedRead, count as u64);
        }
    }

    pub fn has_error(&self) -> bool {
        self.entries.keys().any(|key| !matches!(key, Key::Race { reason, .. } if reason.is_warning()))
    }

    /// In the order in which they happened.
    pub fn take_faults(&mut self) -> Vec<Fault> {
        let is_error_race = |entry: &&Entry| matches!(entry.key, Key::Race { reason, .. } if !reason.is_warning());
        let raced_in = FxHashSet::from_iter(self.entries.values().filter(is_error_race).filter_map(|it| it.region));
        let is_explained = |entry: &Entry| {
            matches!(entry.key, Key::Other(Kind::Uninitialized, _))
                && entry.region.is_some_and(|it| raced_in.contains(&it))
        };
        let mut entries = Vec::from_iter(self.entries.drain().map(|(_, entry)| entry).filter(|it| !is_explained(it)));
        entries.sort_by_key(|entry| entry.number);
        entries.into_iter().map(|entry| entry.fault).collect()
    }
}
