//! Texts that users wrote, and places in them.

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
        let bytes = std::fs::read(path)?;
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        Ok(Self::new(path, text))
    }

    pub fn at(self: &Arc<Self>, line: u32, column: u32) -> Location {
        Location { source: self.clone(), line, column }
    }
}

/// Lines and columns count from 1; column 0 stands for the whole line.
#[derive(Clone, PartialEq, Eq)]
pub struct Location {
    pub source: Arc<Source>,
    pub line: u32,
    pub column: u32,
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
