//! The file that a report goes to. Only an earlier report of ours is ever replaced.

use super::{html, json, junit};
use crate::base::{replace, write_whole};
use std::{
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
};

/// Every format's mark comes within this many bytes of its start.
const HEAD_BYTES: u64 = 256;

#[derive(Clone, Copy, Debug, strum::Display)]
#[strum(serialize_all = "lowercase", prefix = "--")]
pub enum Format {
    Json,
    Junit,
    Html,
}

#[derive(Debug, thiserror::Error)]
pub enum DestinationError {
    #[error("`{0}` would overwrite {path}, which is not such a report\nFix: give it a file of its own, or delete that one", path = .1.display())]
    Taken(Format, PathBuf),
    #[error("`{0}` cannot write to standard output\nFix: give it a file")]
    NeedsAFile(Format),
    #[error("`{0}` cannot write {path}: {2}\nFix: check the path and its permissions", path = .1.display())]
    Unwritable(Format, PathBuf, io::Error),
}

pub struct Destination {
    format: Format,
    path: PathBuf,
    /// Such as `/dev/null` or a pipe, which is written to and never replaced.
    is_stream: bool,
}

impl Destination {
    /// Refuses now what would fail when the tests have run. Changes nothing.
    pub fn new(format: Format, path: &Path) -> Result<Self, DestinationError> {
        let unwritable = |error| DestinationError::Unwritable(format, path.into(), error);
        if path.as_os_str() == "-" {
            return Err(DestinationError::NeedsAFile(format));
        }
        if path.is_dir() || path.as_os_str().as_encoded_bytes().ends_with(b"/") {
            return Err(unwritable(io::ErrorKind::IsADirectory.into()));
        }
        // Another run may remove its report at any moment.
        let (mut head, is_file) = (Vec::new(), path.metadata().ok().map(|found| found.is_file()));
        if is_file == Some(true) {
            let read = File::open(path).and_then(|file| file.take(HEAD_BYTES).read_to_end(&mut head));
            unless_missing(read.map(drop)).map_err(unwritable)?;
        }
        let mark = match format {
            Format::Json => json::MARK,
            Format::Junit => junit::MARK,
            Format::Html => html::MARK,
        };
        // `--json scripts/new.rhai` would be run as a suite.
        let is_source =
            path.extension().is_some_and(|extension| ["rhai", "cu", "ptx"].iter().any(|source| extension == *source));
        if is_source || !(head.is_empty() || String::from_utf8_lossy(&head).contains(mark)) {
            return Err(DestinationError::Taken(format, path.into()));
        }
        let is_stream = is_file == Some(false) || path.starts_with("/dev/fd") || path == Path::new("/dev/stdout");
        let path = path.canonicalize().ok().filter(|_| !is_stream).unwrap_or_else(|| path.into());
        Ok(Self { format, path, is_stream })
    }

    /// Removes the earlier report, so that a run which dies leaves none that could pass for its own.
    pub fn clear(self) -> Result<Self, DestinationError> {
        if !self.is_stream {
            let folder = self.path.parent().unwrap_or(&self.path);
            let writable = fs::create_dir_all(folder).and_then(|()| tempfile::NamedTempFile::new_in(folder));
            let cleared = writable.and_then(|_| unless_missing(fs::remove_file(&self.path)));
            cleared.map_err(|error| self.unwritable(error))?;
        }
        Ok(self)
    }

    /// For a report that is written as the run goes. The file is a new one, which no other run is writing to.
    pub fn create(&self) -> Result<File, DestinationError> {
        let file = if self.is_stream { File::create(&self.path) } else { replace(&self.path, &[]) };
        file.map_err(|error| self.unwritable(error))
    }

    pub(super) fn write(&self, text: &str) -> io::Result<()> {
        let written =
            if self.is_stream { fs::write(&self.path, text) } else { write_whole(&self.path, text.as_bytes()) };
        written.map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", self.path.display())))
    }

    fn unwritable(&self, error: io::Error) -> DestinationError {
        DestinationError::Unwritable(self.format, self.path.clone(), error)
    }
}

fn unless_missing(outcome: io::Result<()>) -> io::Result<()> {
    outcome.or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}
