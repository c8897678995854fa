//! The suites under some files and folders.

use super::RunError;
use crate::base::tidy_path;
use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};
use walkdir::{DirEntry, WalkDir};

pub fn discover(roots: &[PathBuf]) -> Result<BTreeSet<PathBuf>, RunError> {
    let (suites, error) = search(roots);
    error.map_or(Ok(suites), Err)
}

/// Goes on past what cannot be searched, and gives the first such error too.
pub(super) fn search(roots: &[PathBuf]) -> (BTreeSet<PathBuf>, Option<RunError>) {
    // Editors keep their locks and backups in hidden files.
    let is_visible = |entry: &DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
    let is_suite = |entry: &DirEntry| {
        let name = entry.file_name().as_encoded_bytes().to_ascii_lowercase();
        // A `.d.rhai` file holds definitions for an editor.
        entry.depth() == 0 || name.ends_with(b".rhai") && !name.ends_with(b".d.rhai")
    };
    let is_other_link = |path: &Path| {
        let is_hidden = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        path.is_symlink() && (is_hidden || path.extension().is_none_or(|extension| extension != "rhai"))
    };
    let (mut suites, mut first_error) = (BTreeSet::new(), None);
    for root in roots {
        for entry in WalkDir::new(root).follow_links(true).into_iter().filter_entry(is_visible) {
            match entry {
                Ok(entry) if entry.file_type().is_file() && is_suite(&entry) => {
                    _ = suites.insert(tidy_path(entry.path()))
                }
                Ok(_) => {}
                // A link that leads nowhere matters only if it was meant as a suite.
                Err(error) if error.depth() > 0 && error.path().is_some_and(is_other_link) => {}
                // Such a suite then does not load.
                Err(error)
                    if error.depth() > 0
                        && error.loop_ancestor().is_none()
                        && error.path().is_some_and(Path::is_symlink) =>
                {
                    suites.extend(error.path().map(tidy_path))
                }
                Err(error) => {
                    let (path, cycle) = (error.path().unwrap_or(root).into(), "a link leads back to its own folder");
                    let source = error.into_io_error().unwrap_or_else(|| std::io::Error::other(cycle));
                    first_error.get_or_insert(RunError::Discovery { path, source });
                }
            }
        }
    }
    (suites, first_error)
}
