//! What a run tells its reporters.

use super::Dealt;
use crate::{
    base::{Location, Source},
    check::{Failure, Path, Tally},
    finding::Finding,
    script::Verdict,
};
use serde::{Deserialize, Serialize};
use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

pub enum Event {
    /// A round of `watch` begins, for these suites.
    Round(Vec<PathBuf>),
    /// A change or a key has ended the round, which gets no summary.
    Cancelled,
    /// `watch` has something to tell its user.
    Hint(String),
    /// While this is true more events are at hand, so a report need not write each by itself.
    Burst(bool),
    /// What a file's top level printed.
    Printed(String),
    /// Before any file is loaded to be run.
    Began { suites: usize, shard: Option<Dealt> },
    /// This many of the file's tests are to run.
    Loaded { source: Arc<Source>, tests: usize },
    /// The file's top level failed, so none of its tests runs.
    NotLoaded { file: PathBuf, failure: Failure },
    /// In [`Mode::List`](super::Mode::List), in place of a result.
    Listed { file: PathBuf, name: String },
    /// A test has ended.
    Test(TestResult),
    /// Every chosen test of the file has run.
    SuiteDone { file: PathBuf, counts: Summary },
    /// The last event of a round.
    Summary(Summary),
}

pub struct TestResult {
    pub name: String,
    pub file: PathBuf,
    /// Otherwise `file` is no suite, and only says where the test came from.
    pub is_scripted: bool,
    /// Its place among the tests of its file, and where it is declared.
    pub index: usize,
    pub at: Option<Location>,
    pub verdict: Verdict,
    pub tally: Tally,
    pub time: Duration,
    /// The kernels that it launched, if it failed or they were asked for.
    pub listings: Vec<Listing>,
}

impl TestResult {
    pub fn findings(&self) -> &[Finding] {
        if let Verdict::Failed(failure) = &self.verdict { &failure.findings } else { &[] }
    }
}

/// For a kernel from a file, `ir` and `cuda` are empty.
#[derive(Clone, Serialize, Deserialize)]
pub struct Listing {
    #[serde(default)]
    pub name: String,
    pub ir: String,
    pub ptx: String,
    pub cuda: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Summary {
    pub passed: usize,
    pub failed: usize,
    pub skipped: usize,
    pub listed: usize,
    #[serde(default)]
    pub warnings: usize,
    #[serde(default)]
    pub waived: usize,
    #[serde(rename = "errors")]
    pub not_loaded: usize,
    pub lanes: u64,
    pub paths: BTreeSet<Path>,
    /// Something failed for lack of the GPU or NVRTC.
    pub unavailable: bool,
    /// The name of the GPU, if one was used.
    pub gpu: Option<String>,
    /// What the machine lacks, so that some paths could not run by default.
    pub lacking: Option<String>,
    /// Under `watch`: suites that failed in an earlier round, and have not changed.
    pub still_failing: usize,
    /// Why some chosen tests did not run.
    pub stopped: Option<Stop>,
    #[serde(rename = "seconds", with = "seconds")]
    pub time: Duration,
    /// What else a reader must know to trust the result.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub remarks: Vec<String>,
    /// Under `exec`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<CommandEnd>,
    /// For a shard: the digest of each file that it read.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub inputs: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CommandEnd {
    /// `None` if a signal has ended it.
    pub code: Option<i32>,
    pub signal: Option<i32>,
    pub launches: usize,
}

mod seconds {
    use serde::{Deserialize, Deserializer, Serializer, de::Error};
    use std::time::Duration;

    pub fn serialize<S: Serializer>(time: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_f64(time.as_secs_f64())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
        Duration::try_from_secs_f64(f64::deserialize(deserializer)?).map_err(Error::custom)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stop {
    FailFast,
    Cancelled,
    Interrupted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Passed = 0,
    Failed = 1,
    /// Bad usage, a file that does not load, or no test ran.
    NothingToTrust = 2,
    Unavailable = 3,
    Interrupted = 130,
}

impl Summary {
    pub fn add(&mut self, event: &Event) {
        match event {
            Event::NotLoaded { failure, .. } => {
                self.not_loaded += 1;
                self.unavailable |= failure.unavailable;
            }
            Event::Listed { .. } => self.listed += 1,
            Event::Test(result) => {
                match &result.verdict {
                    Verdict::Passed => self.passed += 1,
                    Verdict::Skipped(_) => self.skipped += 1,
                    Verdict::Failed(failure) => {
                        self.failed += 1;
                        self.unavailable |= failure.unavailable;
                    }
                }
                self.warnings += result.tally.warnings.len();
                self.waived += result.tally.waived.len();
                self.lanes += result.tally.lanes;
                self.paths.extend(&result.tally.paths);
                self.time += result.time;
            }
            _ => {}
        }
    }

    pub fn exit(&self) -> Exit {
        match self {
            Self { stopped: Some(Stop::Interrupted), .. } => Exit::Interrupted,
            Self { unavailable: true, .. } => Exit::Unavailable,
            Self { command: Some(CommandEnd { code, .. }), failed, .. } if *failed > 0 || *code != Some(0) => {
                Exit::Failed
            }
            Self { command: Some(CommandEnd { launches: 0, .. }), .. } => Exit::NothingToTrust,
            Self { not_loaded: 1.., .. } | Self { passed: 0, failed: 0, listed: 0, .. } => Exit::NothingToTrust,
            Self { failed: 1.., .. } => Exit::Failed,
            _ => Exit::Passed,
        }
    }
}
