//! The files that decide what a compiler makes, for the cache and for `watch`.
//!
//! The compiler says which files it read. It does not say where it looked in vain, though a file that appears there
//! changes the result: it hides a header further down the search path, or turns a `__has_include` true. So each name
//! that the user's preprocessor lines hold is also noted, in each folder where it could be found.

use crate::{
    base::{Dependencies, Source, Version, tidy_path, version},
    frontend::Ownership,
};
use serde::{Deserialize, Serialize};
use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

#[derive(Serialize, Deserialize)]
struct Input {
    path: PathBuf,
    version: Version,
    /// Of its bytes, so that a file which was only touched or checked out again still counts as the same.
    digest: Option<[u8; 32]>,
    is_own: bool,
    was_read: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Inputs(Vec<Input>);

/// The files that a compiler reports to have read.
pub(super) enum FilesRead {
    Whole(Vec<PathBuf>),
    /// It stopped early, so any header that can be reached counts as read.
    Partial(Vec<PathBuf>),
}

fn digest(path: &Path) -> Option<[u8; 32]> {
    let file = path.is_file().then(|| std::fs::File::open(path).ok())??;
    Some(blake3::Hasher::new().update_reader(file).ok()?.finalize().into())
}

impl Inputs {
    /// `folders` are those that the user has put on the search path.
    pub fn new(files_read: FilesRead, folders: &[PathBuf], ownership: &Ownership) -> Self {
        let is_partial = matches!(files_read, FilesRead::Partial(_));
        let (FilesRead::Whole(mut pending) | FilesRead::Partial(mut pending)) = files_read;
        pending.push(ownership.main.path.clone());
        let mut all = BTreeMap::new();
        let input = |path: &Path| {
            let is_own = path.canonicalize().map_or(true, |real| ownership.owns(&real));
            Input { path: path.into(), version: version(path), digest: digest(path), is_own, was_read: false }
        };
        let mut unread = BTreeSet::new();
        while let Some(path) = pending.pop() {
            let Some(path) = std::path::absolute(path).ok().filter(|path| !all.contains_key(path)) else { continue };
            let read = Input { was_read: true, ..input(&path) };
            if let Some(source) = read.is_own.then(|| Source::read(&path).ok()).flatten() {
                for (_, candidate) in candidates(&source, folders) {
                    match is_partial && candidate.is_file() {
                        true => pending.extend(candidate.canonicalize()),
                        false => _ = unread.insert(candidate),
                    }
                }
            }
            all.insert(path, read);
        }
        for path in unread {
            all.entry(path).or_insert_with_key(|path| input(path));
        }
        Self(all.into_values().collect())
    }

    pub fn are_current(&self) -> bool {
        self.0.iter().all(|input| version(&input.path) == input.version || digest(&input.path) == input.digest)
    }

    /// Whether a file was written after `start`, so that the compiler may have read an older text than was noted.
    pub fn changed_since(&self, start: SystemTime) -> bool {
        let written = |input: &Input| {
            let (_, _, seconds, nanoseconds) = version(&input.path)?;
            SystemTime::UNIX_EPOCH.checked_add(Duration::new(seconds.try_into().ok()?, nanoseconds.try_into().ok()?))
        };
        // A date in the future comes from another machine's clock, and tells nothing.
        self.0.iter().filter_map(written).any(|written| (start..=SystemTime::now()).contains(&written))
    }

    /// The user's files that were read, the main one among them.
    pub fn own_files(&self) -> impl Iterator<Item = &Path> {
        self.0.iter().filter(|input| input.is_own && input.was_read).map(|input| input.path.as_path())
    }

    pub fn add_to(&self, dependencies: &mut Dependencies) {
        for input in self.0.iter().filter(|input| input.is_own) {
            let now = version(&input.path);
            let is_same = now == input.version || digest(&input.path) == input.digest;
            dependencies.will_follow(&input.path);
            dependencies.was_read(&tidy_path(&input.path), if is_same { now } else { input.version });
        }
    }
}

/// Each name between quotes or angle brackets on a preprocessor line, with each place where it could be found.
pub(super) fn candidates<'a>(source: &'a Source, folders: &'a [PathBuf]) -> impl Iterator<Item = (&'a str, PathBuf)> {
    let mut is_continued = false;
    let directives = source.text.lines().filter(move |line| {
        let after_comment = line.rsplit_once("*/").map_or("", |(_, rest)| rest);
        let is_directive = is_continued || [line, after_comment].iter().any(|it| it.trim_start().starts_with('#'));
        is_continued = is_directive && line.trim_end().ends_with('\\');
        is_directive
    });
    let names = directives.flat_map(|line| {
        let quoted = line.split('"').skip(1).step_by(2);
        let bracketed = line.split('<').skip(1).filter_map(|rest| Some(rest.split_once('>')?.0));
        let is_include = line.contains("include");
        let is_file_name = move |name: &&str| {
            (1..256).contains(&name.len())
                && (is_include || name.contains('.') && !name.contains([' ', '%', ';', '\\']))
        };
        quoted.chain(bracketed).filter(is_file_name)
    });
    names.flat_map(move |name| {
        let searched = source.path.parent().into_iter().chain(folders.iter().map(PathBuf::as_path));
        searched.filter_map(move |folder| Some((name, std::path::absolute(folder.join(name)).ok()?)))
    })
}

/// The files that a rule in Make's syntax depends on, as `-MD` writes it.
pub(super) fn prerequisites(rule: &str) -> Vec<PathBuf> {
    let list = rule.split_once(':').map_or("", |(_, list)| list).replace("\\\n", " ").replace("\\ ", "\0");
    list.split_whitespace().map(|name| name.replace('\0', " ").replace("\\#", "#").replace("$$", "$").into()).collect()
}
