//! Naming, measuring and replacing files.

use super::Limit;
use std::{
    fs,
    io::{self, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

/// Refuses a pipe or a device, which reading might never get to the end of.
pub fn regular_file_len(path: &Path) -> io::Result<usize> {
    let about = path.metadata()?;
    if about.is_file() { Ok(about.len() as usize) } else { Err(io::Error::other("it is not an ordinary file")) }
}

/// For a file that is read whole.
pub fn require_within_limit(path: &Path) -> io::Result<()> {
    let too_large =
        || io::Error::new(io::ErrorKind::FileTooLarge, format!("it is past {} on a file", Limit::File.describe()));
    Limit::File.allows(regular_file_len(path)?).then_some(()).ok_or_else(too_large)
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

/// Replaces the file at `path` in one step, so that no reader ever sees half of it.
pub fn write_whole(path: &Path, bytes: &[u8]) -> io::Result<()> {
    replace(path, bytes).map(drop)
}

/// The same, for a file that more is written to.
pub fn replace(path: &Path, bytes: &[u8]) -> io::Result<fs::File> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    let ordinary = fs::Permissions::from_mode(0o666);
    let mut file = tempfile::Builder::new().permissions(ordinary).tempfile_in(folder)?;
    file.write_all(bytes)?;
    Ok(file.persist(path)?)
}
