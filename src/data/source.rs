//! Texts that users wrote, and places in them.

use super::Limit;
use std::{
    fmt, io,
    path::{Path, PathBuf},
    sync::Arc,
};

/// A file's text as it was when it was read, so that a report never shows a later edit.
#[derive(Debug, PartialEq, Eq)]
pub struct Source {
    pub path: PathBuf,
    pub text: String,
}

impl Source {
    pub fn new(path: impl Into<PathBuf>, text: impl Into<String>) -> Arc<Self> {
        Arc::new(Self { path: path.into(), text: text.into() })
    }

    pub fn read(path: &Path) -> io::Result<Arc<Self>> {
        if !Limit::File.allows(regular_file_len(path)?) {
            return Err(io::Error::new(
                io::ErrorKind::FileTooLarge,
                format!("it is past {} on a file", Limit::File.describe()),
            ));
        }
        Self::read_any_size(path)
    }

    /// For results that we have written ourselves.
    pub fn read_any_size(path: &Path) -> io::Result<Arc<Self>> {
        regular_file_len(path)?;
        let bytes = std::fs::read(path)?;
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        Ok(Self::new(path, text))
    }

    /// With a first line of `#!` made a comment.
    pub fn without_shebang(self: &Arc<Self>) -> Arc<Self> {
        self.text.strip_prefix("#!").map_or_else(|| self.clone(), |rest| Self::new(&self.path, format!("//{rest}")))
    }

    pub fn at(self: &Arc<Self>, line: u32, column: u32) -> Location {
        Location { source: self.clone(), line, column }
    }
}

/// Refuses a pipe or a device, which reading might never get to the end of.
pub(super) fn regular_file_len(path: &Path) -> io::Result<usize> {
    let about = path.metadata()?;
    if about.is_file() { Ok(about.len() as usize) } else { Err(io::Error::other("it is not an ordinary file")) }
}

/// Lines and columns count from 1; column 0 stands for the whole line.
#[derive(Clone, PartialEq, Eq)]
pub struct Location {
    pub source: Arc<Source>,
    pub line: u32,
    pub column: u32,
}

impl Location {
    /// What places are put in order by.
    pub fn key(&self) -> (&std::ffi::OsStr, u32, u32) {
        (self.source.path.as_os_str(), self.line, self.column)
    }
}

impl std::hash::Hash for Location {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.key().hash(state);
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.source.path.display(), self.line)
    }
}

impl fmt::Debug for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self}:{}", self.column)
    }
}

/// The shortest name of a file, which need not exist: free of `..` and links where it can be, and
/// relative if the file lies below the working folder.
pub fn tidy_path(path: &Path) -> PathBuf {
    let Ok(absolute) = std::path::absolute(path) else { return path.into() };
    let resolve = |existing: &Path| Some(existing.canonicalize().ok()?.join(absolute.strip_prefix(existing).ok()?));
    let resolved = absolute.ancestors().skip(1).find_map(resolve).unwrap_or_else(|| absolute.clone());
    let relative = std::env::current_dir().ok().and_then(|here| Some(resolved.strip_prefix(here).ok()?.to_owned()));
    relative.map_or(resolved, |relative| if relative.as_os_str().is_empty() { ".".into() } else { relative })
}
