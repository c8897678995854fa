//! Finds suites, runs their tests over threads, and watches for changes.
//!
//! It tells of what happens through [`Event`]s, and knows nothing of how they are shown.

mod board;
mod discover;
mod event;
mod failed;
mod gauge;
mod keys;
mod plan;
mod schedule;
mod shard;
mod watch;
mod worker;

pub use board::FileResult;
pub use discover::discover;
pub use event::{Event, Exit, Listing, Stop, Summary, TestResult};
pub use failed::TestSet;
pub use gauge::MemoryGauge;
pub use plan::{Mode, Plan};
pub use schedule::{Report, STACK_BYTES, run};
pub use shard::{Dealt, Shard};
pub use watch::watch;

use crate::base::Alarm;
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
    Thread(io::Error),
}

/// From now on Ctrl-C ends the round in good order, and a second one ends the process.
pub fn heed_interrupts() -> io::Result<()> {
    use signal_hook::consts::{SIGINT, SIGTERM};
    let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM])?;
    let listen = move || {
        for _ in signals.forever() {
            if Alarm::Interrupted.is_ringing() {
                signal_hook::low_level::exit(Exit::Interrupted as i32);
            }
            Alarm::Interrupted.ring();
        }
    };
    std::thread::Builder::new().spawn(listen).map(drop)
}
