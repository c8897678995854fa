//! What the supervisor and the test process tell each other.

use super::{Listing, Mode, plan::Selection};
use crate::{
    base::{Cancellation, Dependencies, Limits, Location, Source, wire},
    check::{Golden, Path, SanitizerSettings, Tally},
    script::Verdict,
};
use serde::{Deserialize, Serialize};
use std::{ffi::OsString, sync::Arc, time::Duration};

#[derive(Serialize, Deserialize)]
pub(super) enum Request {
    /// The first request.
    Setup(Box<Setup>),
    /// Starts the driver and NVRTC.
    WarmUp,
    /// Answered with the GPU that the path runs on, if any, or with what the machine lacks for it.
    Require(Path),
    Golden(Arc<Golden>),
    /// Answered with batches of [`Message`]s, up to [`Message::Ended`].
    Run(Assignment),
    Cancel(Cancellation),
}

/// A run's settings, from which the test process makes its own.
#[derive(Serialize, Deserialize)]
pub(super) struct Setup {
    pub limits: Limits,
    pub gpus: Vec<u32>,
    pub paths: Option<Vec<Path>>,
    pub backend: Option<OsString>,
    pub seed: u64,
    pub timeout: Duration,
    pub writable: Vec<OsString>,
    pub allows_exec: bool,
    pub is_strict: bool,
    pub sanitizer: SanitizerSettings,
    pub host_functions: Option<super::host_functions::Directory>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Assignment {
    pub jobs: Vec<Job>,
    pub mode: Mode,
    pub threads: usize,
    /// Whether a file's tests are run once it has loaded.
    pub runs_new_tests: bool,
    pub fail_fast: bool,
    pub wants_listings: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct JobId {
    pub file: usize,
    /// The test's place in the order of running; `None` for loading the file.
    pub test: Option<usize>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Job {
    pub id: JobId,
    pub task: Task,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Task {
    Load(OsString, Box<Selection>),
    Test {
        /// Read once, so that every thread loads the same text.
        #[serde(with = "wire::source")]
        source: Arc<Source>,
        /// Its place among the tests of its file.
        index: usize,
        name: String,
        at: Location,
    },
}

#[derive(Serialize, Deserialize)]
pub(super) enum Message {
    Started(JobId),
    /// The suite of this number depends on these files.
    Read(usize, Dependencies),
    Finished(JobId, Box<Outcome>),
    /// A cancellation stopped a job at this place.
    Stopped(Location),
    /// The job is past its time, and cannot be stopped.
    Overdue(JobId),
    /// The test process has cancelled the assignment, and its threads are winding down.
    Cancelling(Cancellation),
    Ended(Option<Cancellation>),
}

/// Of a test, or of a file's top level.
#[derive(Serialize, Deserialize)]
pub(super) struct Outcome {
    pub verdict: Verdict,
    pub tally: Tally,
    pub time: Duration,
    pub listings: Vec<Listing>,
    /// For a file that was read: its first line, which holds its text, and its chosen tests.
    pub loaded: Option<(Location, Vec<Job>)>,
    /// The file has loaded, and has no test at all, chosen or not.
    pub declares_no_test: bool,
}

impl Outcome {
    pub fn of(verdict: Verdict, tally: Tally) -> Self {
        Self { verdict, tally, time: Duration::ZERO, listings: Vec::new(), loaded: None, declares_no_test: false }
    }
}
