//! A run as plain data. `--json` writes these, `merge` reads them back, and every report is made from them.

use crate::{
    check::Path,
    finding::{Evidence, Kind},
    runner::{Dealt, Listing, Summary},
    sanitize::IdiomCounts,
};
use serde::{Deserialize, Serialize, Serializer};
use std::collections::BTreeSet;

/// Changes when a reader of the last format would misread a file. New events and fields do not change it.
pub const FORMAT: u32 = 1;

#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
pub enum Record {
    /// The first record of a run.
    Start(Start),
    /// A round of `watch` begins.
    Round { files: Vec<String> },
    /// A round of `watch` that gets no summary.
    Cancelled,
    /// A test that `list` has found.
    Listed { name: String, file: String },
    /// A suite's text, before the first of its tests.
    Source { file: String, text: String },
    /// A kernel's generated code, before the first test that names it.
    Code {
        id: String,
        #[serde(flatten)]
        listing: Listing,
    },
    /// A test that has ended.
    Test(Test),
    /// A file that does not load.
    Error { file: String, findings: Vec<Finding> },
    /// The last record of a run or a round.
    Summary(Summary),
    /// From a later version.
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Start {
    pub format: u32,
    pub version: String,
    /// The user's name for a run that has several shards.
    pub run_id: Option<String>,
    /// The options that decide the results, as a command takes them.
    pub options: String,
    pub shard: Option<Dealt>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Status {
    Passed,
    Failed,
    Skipped,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Test {
    pub name: String,
    pub file: String,
    pub status: Status,
    pub paths: BTreeSet<Path>,
    pub lanes: u64,
    pub seconds: f64,
    pub findings: Vec<Finding>,
    #[serde(default)]
    pub warnings: Vec<Finding>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waived: Vec<Waived>,
    /// How many conflicts each harmless idiom has excused.
    #[serde(default, skip_serializing_if = "IdiomCounts::is_empty")]
    pub idioms: IdiomCounts,
    /// Why it was skipped.
    pub reason: Option<String>,
    pub notes: Vec<String>,
    pub output: String,
    /// Its place among the tests of its file, from 0.
    pub index: usize,
    /// Of its declaration, if that is in `file`.
    pub line: Option<u32>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub evidence: Vec<Evidence>,
    /// The ids of its kernels' code.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub code: Vec<String>,
    /// There was no room for some of it.
    #[serde(default, rename = "code_left_out", skip_serializing_if = "std::ops::Not::not")]
    pub is_code_left_out: bool,
    /// The command that runs a failed test again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repeat: Option<String>,
}

impl Test {
    /// Those that `--strict` has not made findings.
    pub fn open_warnings(&self) -> impl Iterator<Item = &Finding> {
        self.warnings.iter().filter(|warning| self.findings.iter().all(|finding| finding.message != warning.message))
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Finding {
    pub kind: Kind,
    pub message: String,
    pub file: Option<String>,
    pub line: Option<u32>,
    pub related: Vec<Place>,
    /// With the lines of source that it points at.
    pub rendered: Coloured,
}

impl Finding {
    pub fn headline(&self) -> &str {
        self.message.lines().next().unwrap_or_default()
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Waived {
    #[serde(flatten)]
    pub finding: Finding,
    pub why: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Place {
    pub label: String,
    pub file: String,
    pub line: u32,
}

/// Text whose colours are for a terminal alone.
#[derive(Clone, Deserialize)]
pub struct Coloured(pub String);

impl Coloured {
    pub fn plain(&self) -> String {
        anstream::adapter::strip_str(&self.0).to_string()
    }
}

impl Serialize for Coloured {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.plain())
    }
}
