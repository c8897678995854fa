//! The files that a result came from, and whether any has changed since.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::OsString,
    os::unix::fs::MetadataExt,
    path::Path,
};

/// Changes when a file is written, and when another is renamed over it. `None` for no file.
pub type Version = Option<(u64, u64, i64, i64)>;

pub fn version(path: &Path) -> Version {
    path.metadata().ok().map(|file| (file.ino(), file.len(), file.ctime(), file.ctime_nsec()))
}

/// Its paths are `OsString`s because serde refuses a path that is not UTF-8.
#[derive(Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Dependencies {
    read: BTreeMap<OsString, Version>,
    /// Folders as they were named, and where that led. A link on the way can be given another target.
    folders: BTreeMap<OsString, Option<OsString>>,
    /// A suite's own output is no reason to run it again.
    written: BTreeSet<OsString>,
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

    /// For a file's path as it was written, before its links are resolved.
    pub fn will_follow(&mut self, path: &Path) {
        let folder = path.parent().unwrap_or(path);
        self.folders.entry(folder.into()).or_insert_with(|| target(folder));
    }

    pub fn wrote(&mut self, path: &Path) {
        self.written.insert(path.into());
    }

    pub fn merge(&mut self, other: Self) {
        other.read.into_iter().for_each(|(path, version)| _ = self.read.entry(path).or_insert(version));
        other.folders.into_iter().for_each(|(path, target)| _ = self.folders.entry(path).or_insert(target));
        self.written.extend(other.written);
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.read.keys().map(Path::new)
    }

    /// Those that the suite did not write itself.
    pub fn inputs(&self) -> impl Iterator<Item = &Path> {
        self.paths().filter(|path| !self.written.contains(path.as_os_str()))
    }

    pub fn have_changed(&self) -> bool {
        self.read.iter().any(|(path, seen)| !self.written.contains(path) && version(path.as_ref()) != *seen)
            || self.folders.iter().any(|(folder, seen)| seen.is_some() && target(folder.as_ref()) != *seen)
    }
}

fn target(folder: &Path) -> Option<OsString> {
    folder.canonicalize().ok().map(Into::into)
}
