//! The golden file: a line of JSON for its origin, and one for each test, sorted so that a diff is short.

use crate::{
    base::{Source, write_whole},
    check::Path as RunPath,
};
use serde::{Deserialize, Serialize};
use std::{
    collections::BTreeMap,
    io,
    path::{Path, PathBuf},
};

const FORMAT: u64 = 1;
/// The first line's key for the format, by which such a file is known.
const MARK: &str = "vyre_script_golden";

#[derive(Debug, thiserror::Error)]
pub enum GoldenError {
    #[error("cannot read {0}: {1}\nFix: check the path; `--record-golden` makes such a file")]
    Unreadable(String, io::Error),
    #[error("cannot write {0}: {1}\nFix: check the path and its permissions")]
    Unwritable(String, io::Error),
    #[error("{0} is not a golden file\nFix: name another; `--record-golden` makes one, and overwrites nothing else")]
    Foreign(String),
    #[error(
        "{0} is in format {1}, and this version reads format {FORMAT}\nFix: use the version that recorded it, or record a new file"
    )]
    Format(String, u64),
    #[error("{0}:{1}: {2}\nFix: restore the file, or delete it and record it again")]
    Damaged(String, usize, String),
    #[error("{0} was recorded with another seed\nFix: add `--seed {1}`")]
    Seed(String, u64),
    #[error(
        "{0} has tests that this run did not record, from another GPU, driver or seed, so it is left as it was\nFix: record to a new file, or delete that one"
    )]
    Mixed(String),
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    /// The GPU and its driver, if there was one.
    pub gpu: Option<String>,
    pub seed: u64,
}

#[derive(Serialize, Deserialize)]
struct Head {
    vyre_script_golden: u64,
    #[serde(flatten)]
    origin: Origin,
}

#[derive(Serialize, Deserialize)]
struct Line<Outputs> {
    suite: PathBuf,
    test: String,
    outputs: Outputs,
}

/// One writable buffer of one `check`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Output {
    /// As in `out: f32[512]`, with the count of the lanes that are compared.
    pub buffer: String,
    /// A digest, which only helps to explain a difference.
    pub inputs: String,
    /// The distinct ones.
    pub answers: Vec<Answer>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Answer {
    pub paths: Vec<RunPath>,
    pub digest: String,
    /// Little-endian, in base64.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub values: Option<String>,
}

/// By suite and test.
pub(super) type Tests = BTreeMap<(PathBuf, String), Vec<Output>>;

/// For `#[serde(with)]`. An answer may leave out a field, which `postcard` cannot express.
pub(super) mod as_json {
    use super::Tests;
    use serde::{Deserialize, Deserializer, Serializer, de, ser};

    pub fn serialize<S: Serializer>(tests: &Tests, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&serde_json::to_string(&Vec::from_iter(tests)).map_err(ser::Error::custom)?)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Tests, D::Error> {
        serde_json::from_str::<Vec<_>>(&String::deserialize(deserializer)?)
            .map(Tests::from_iter)
            .map_err(de::Error::custom)
    }
}

pub(super) fn read(path: &Path) -> Result<(Origin, Tests), GoldenError> {
    let name = || path.display().to_string();
    let source = Source::read_any_size(path).map_err(|error| GoldenError::Unreadable(name(), error))?;
    let mut lines = source.text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty());
    let head: serde_json::Value =
        lines.next().and_then(|(line, _)| serde_json::from_str(line).ok()).unwrap_or_default();
    let Head { origin, .. } = match head[MARK].as_u64() {
        Some(FORMAT) => {
            serde_json::from_value(head).map_err(|error| GoldenError::Damaged(name(), 1, error.to_string()))?
        }
        Some(other) => return Err(GoldenError::Format(name(), other)),
        None => return Err(GoldenError::Foreign(name())),
    };
    let mut tests = Tests::new();
    for (line, number) in lines {
        let damaged = |why: String| GoldenError::Damaged(name(), number, why);
        let Line::<Vec<Output>> { suite, test, outputs } =
            serde_json::from_str(line).map_err(|error| damaged(error.to_string()))?;
        if outputs.iter().any(|output| output.answers.is_empty()) {
            return Err(damaged("an output has no answer".into()));
        }
        if tests.insert((suite, test), outputs).is_some() {
            return Err(damaged("this test is in the file twice".into()));
        }
    }
    Ok((origin, tests))
}

/// `None` if the file is missing or empty.
pub(super) fn read_if_any(path: &Path) -> Result<Option<(Origin, Tests)>, GoldenError> {
    path.metadata().is_ok_and(|file| !file.is_file() || file.len() > 0).then(|| read(path)).transpose()
}

/// Keeps other runs from writing the file until the result is dropped. The file itself is replaced, so the lock is on
/// its folder. `None` where the file system has no such locks.
pub(super) fn lock(path: &Path) -> Option<std::fs::File> {
    let path = path.canonicalize().or_else(|_| std::path::absolute(path)).ok()?;
    std::fs::create_dir_all(path.parent()?).ok()?;
    std::fs::File::open(path.parent()?).ok().filter(|folder| folder.lock().is_ok())
}

pub(super) fn write(path: &Path, origin: &Origin, tests: &Tests) -> Result<(), GoldenError> {
    let head = serde_json::to_string(&Head { vyre_script_golden: FORMAT, origin: origin.clone() });
    let lines = tests.iter().map(|((suite, test), outputs)| {
        serde_json::to_string(&Line { suite: suite.clone(), test: test.clone(), outputs })
    });
    let write = || {
        let text = [head].into_iter().chain(lines).map(|line| Ok(line? + "\n")).collect::<io::Result<String>>()?;
        // A link to the file stays a link.
        write_whole(&path.canonicalize().unwrap_or_else(|_| path.into()), text.as_bytes())
    };
    write().map_err(|error| GoldenError::Unwritable(path.display().to_string(), error))
}
