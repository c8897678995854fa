//! Texts that users wrote, and places in them.

use super::{regular_file_len, require_within_limit};
use std::{
    io,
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
        require_within_limit(path)?;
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

/// Lines and columns count from 1; column 0 stands for the whole line.
#[derive(Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize, derive_more::Display, derive_more::Debug)]
#[display("{}:{line}", source.path.display())]
#[debug("{self}:{column}")]
pub struct Location {
    #[serde(with = "super::wire::source")]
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

/// Cuts a text that a script has made, if it is longer than `most` bytes.
pub fn shorten(text: &mut String, most: usize) {
    if text.len() > most {
        *text = format!("{}\n… and more, which is left out\n", &text[..text.floor_char_boundary(most)]);
    }
}
