//! The files that a result came from, and whether any has changed since.

use std::{
    collections::{BTreeMap, BTreeSet},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

/// Changes when a file is written, and when another is renamed over it. `None` for no file.
pub type Version = Option<(u64, u64, i64, i64)>;

pub fn version(path: &Path) -> Version {
    path.metadata().ok().map(|file| (file.ino(), file.len(), file.ctime(), file.ctime_nsec()))
}

#[derive(Debug, Default)]
pub struct Dependencies {
    read: BTreeMap<PathBuf, Version>,
    /// A suite's own output is no reason to run it again.
    written: BTreeSet<PathBuf>,
}

impl Dependencies {
    /// Call this before reading, so that a change made meanwhile is noticed.
    pub fn will_read(&mut self, path: &Path) {
        self.read.entry(path.into()).or_insert_with(|| version(path));
    }

    /// For a file that another program has read, at that version.
    pub fn was_read(&mut self, path: &Path, version: Version) {
        self.read.entry(path.into()).or_insert(version);
    }

    pub fn wrote(&mut self, path: &Path) {
        self.written.insert(path.into());
    }

    pub fn merge(&mut self, other: Self) {
        other.read.into_iter().for_each(|(path, version)| _ = self.read.entry(path).or_insert(version));
        self.written.extend(other.written);
    }

    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.read.keys()
    }

    /// Those that the suite did not write itself.
    pub fn inputs(&self) -> impl Iterator<Item = &PathBuf> {
        self.paths().filter(|path| !self.written.contains(*path))
    }

    pub fn have_changed(&self) -> bool {
        self.read.iter().any(|(path, seen)| !self.written.contains(path) && version(path) != *seen)
    }
}
