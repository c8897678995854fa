//! Why a command could not do its work, and reading and writing files with such an error.

use crate::{
    base::{Source, write_whole},
    check::Failure,
    device::DeviceError,
    probe::ProbeError,
    report::{DestinationError, MergeError, Severity, render},
    runner::{Exit, RunError},
};
use std::{
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

pub(super) type CliResult<T = Exit> = Result<T, CliError>;

#[derive(Debug, thiserror::Error)]
pub(super) enum CliError {
    #[error(transparent)]
    Run(#[from] RunError),
    #[error("{}", Failure::from(.0.clone()).findings[0].with_advice())]
    Unavailable(#[from] DeviceError),
    #[error("cannot {verb} {}: {source}\nFix: check the path and its permissions", path.display())]
    File { verb: &'static str, path: PathBuf, source: io::Error },
    #[error(transparent)]
    Destination(#[from] DestinationError),
    #[error(transparent)]
    Merge(#[from] MergeError),
    #[error(transparent)]
    Probe(#[from] ProbeError),
    #[error("{}", .0.findings.iter().map(|it| render(it, Severity::Error)).fold("the file cannot be used\n".to_owned(), |all, it| all + it.as_str()).trim_end())]
    Unusable(Failure),
    #[error("{0}\nFix: {1}")]
    Usage(String, String),
    #[error(transparent)]
    Output(#[from] io::Error),
}

pub(super) fn usage<T>(what: impl Into<String>, fix: impl Into<String>) -> CliResult<T> {
    Err(CliError::Usage(what.into(), fix.into()))
}

pub(super) fn would_overwrite<T>(path: &Path, fix: &str) -> CliResult<T> {
    usage(format!("{} exists, so nothing was written", path.display()), fix)
}

pub(super) fn read(path: &Path) -> CliResult<Arc<Source>> {
    Source::read(path).map_err(|source| CliError::File { verb: "read", path: path.into(), source })
}

pub(super) fn write(path: &Path, text: &str) -> CliResult<()> {
    write_whole(path, text.as_bytes()).map_err(|source| CliError::File { verb: "write", path: path.into(), source })
}
