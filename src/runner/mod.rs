//! Finds suites, runs their tests, and watches for changes.
//!
//! Scripts run in a test process (`worker`), so that no crash of one can end the command. The command's own process
//! supervises it (`round`), and tells of what happens through [`Event`]s. It knows nothing of how they are shown.

mod discover;
mod event;
mod failed;
mod host_functions;
mod keys;
mod plan;
mod process;
mod protocol;
mod round;
mod shard;
mod threads;
mod watch;
mod worker;

pub use discover::discover;
pub use event::{CommandEnd, Event, Exit, Listing, Stop, Summary, TestResult};
pub use failed::TestSet;
pub use plan::{Filter, Mode, Plan};
pub use process::{TESTS_ROLE, TestProcess};
pub use round::{FileResult, Report, list, run};
pub use shard::{Dealt, Shard, input_digest};
pub use threads::ScriptThreads;
pub use watch::watch;
pub use worker::serve;

use crate::base::{Cancellation, RunContext};
use std::{io, path::PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum RunError {
    #[error("cannot look in {}: {source}\nFix: name a .rhai file, or a folder that holds some", path.display())]
    Discovery { path: PathBuf, source: io::Error },
    #[error("cannot write the report: {0}\nFix: check the path, and the space on the disk")]
    Report(#[from] io::Error),
    #[error(transparent)]
    Golden(#[from] crate::check::GoldenError),
    #[error("cannot start a thread: {0}\nFix: use fewer `--jobs`")]
    Thread(rayon_core::ThreadPoolBuildError),
    #[error(
        "cannot start the process that runs the tests: {0}\nFix: check the limit on processes, and that TMPDIR is a writable folder"
    )]
    Process(io::Error),
}

/// From now on Ctrl-C cancels the current run, and a second one ends the process.
pub fn heed_interrupts() -> io::Result<()> {
    use signal_hook::consts::{SIGINT, SIGTERM};
    let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM])?;
    let run = RunContext::current();
    let listen = move || {
        for _ in signals.forever() {
            if run.cancellation().is_some() {
                signal_hook::low_level::exit(Exit::Interrupted as i32);
            }
            run.cancel(Cancellation::Interrupted);
        }
    };
    std::thread::Builder::new().spawn(listen).map(drop)
}
