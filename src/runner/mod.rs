//! Finds suites, runs their tests over threads, and watches for changes.
//!
//! It tells of what happens through [`Event`]s, and knows nothing of how they are shown.

mod discover;
mod event;
mod schedule;
mod watch;

pub use discover::discover;
pub use event::{Event, Exit, Listing, Summary, TestResult};
pub use schedule::{Mode, Plan, Shard, run};
pub use watch::watch;

use std::{io, path::PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum RunError {
    #[error("cannot look in {}: {source}\nFix: name a .rhai file, or a folder that holds some", path.display())]
    Discovery { path: PathBuf, source: io::Error },
    #[error("cannot watch for changes: {0}\nFix: watch fewer folders, or raise the system's limit on watches")]
    Watch(#[from] notify::Error),
    #[error("cannot write the report: {0}\nFix: check the path, and the space on the disk")]
    Report(#[from] io::Error),
    #[error("cannot start a thread: {0}\nFix: use fewer `--jobs`")]
    Thread(io::Error),
}
