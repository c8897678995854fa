//! Golden results: what each path answered in one run, kept so that later runs can be held to it.

mod file;

pub(super) use file::{Answer, Output};
pub use file::{GoldenError, Origin};

use file::Tests;
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

#[derive(Serialize, Deserialize)]
pub(super) enum Purpose {
    /// The file is left as it is.
    Compare,
    /// An output of more lanes than these is kept as a digest alone.
    Record { origin: Origin, most_lanes: usize },
}

#[derive(Serialize, Deserialize)]
pub struct Golden {
    /// As messages show it.
    pub(super) name: String,
    /// Only the process that concludes a round needs it.
    #[serde(skip)]
    path: PathBuf,
    pub(super) purpose: Purpose,
    /// What the file held.
    origin: Origin,
    #[serde(with = "file::as_json")]
    pub(super) recorded: Tests,
}

/// The tests of a round that have been recorded or compared. Those compared have their outputs only counted.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Recording {
    #[serde(with = "file::as_json")]
    pub(super) tests: Tests,
    pub(super) outputs: usize,
}

impl Recording {
    pub fn merge(&mut self, other: Self) {
        self.tests.extend(other.tests);
        self.outputs += other.outputs;
    }
}

impl Golden {
    pub fn to_compare(path: &Path, seed: u64) -> Result<Self, GoldenError> {
        let (origin, recorded) = file::read(path)?;
        if origin.seed != seed {
            return Err(GoldenError::Seed(path.display().to_string(), origin.seed));
        }
        Ok(Self { name: path.display().to_string(), path: path.into(), purpose: Purpose::Compare, origin, recorded })
    }

    pub fn to_record(path: &Path, origin: Origin, most_lanes: usize) -> Result<Self, GoldenError> {
        let (earlier, recorded) = file::read_if_any(path)?.unwrap_or_else(|| (origin.clone(), Tests::new()));
        let purpose = Purpose::Record { origin, most_lanes };
        Ok(Self { name: path.display().to_string(), path: path.into(), purpose, origin: earlier, recorded })
    }

    /// Ends a round: writes the file if it is being recorded, and says what was done.
    pub fn conclude(&self, Recording { tests, outputs }: Recording) -> Result<String, GoldenError> {
        let file = &self.name;
        let done = format!("outputs: {outputs}, tests: {}", tests.len());
        let others = |recorded: &Tests| recorded.keys().filter(|key| !tests.contains_key(key)).count();
        let counted = |what: &str, count: usize| if count == 0 { String::new() } else { format!(" {what}: {count}.") };
        let Purpose::Record { origin, .. } = &self.purpose else {
            let gpu = self.origin.gpu.as_deref().unwrap_or("no GPU");
            let others = counted("Recorded tests that were not compared", others(&self.recorded));
            return Ok(format!("Compared with {file}, recorded on {gpu} ({done}).{others}"));
        };
        if tests.is_empty() {
            return Ok(format!("No test passed, so {file} was not written."));
        }
        // Another run may have recorded other tests since this one began.
        let _lock = file::lock(&self.path);
        let (earlier, mut recorded) = file::read_if_any(&self.path)?.unwrap_or_else(|| (origin.clone(), Tests::new()));
        if others(&recorded) > 0 && *origin != earlier {
            return Err(GoldenError::Mixed(file.to_string()));
        }
        let kept = counted("Tests kept from an earlier recording", others(&recorded));
        recorded.extend(tests);
        file::write(&self.path, origin, &recorded)?;
        Ok(format!("Recorded {file} on {} ({done}).{kept}", origin.gpu.as_deref().unwrap_or("no GPU")))
    }

    /// The recording may be from a folder above or below the working one: the longest tail of the path decides.
    pub(super) fn find(&self, suite: &Path, test: &str) -> Option<(&(PathBuf, String), &Vec<Output>)> {
        let whole = std::path::absolute(suite).ok()?;
        let names_no_other = |tail: &PathBuf| !tail.exists() || tail.canonicalize().ok() == whole.canonicalize().ok();
        let mut tails =
            (0..whole.iter().count()).map(|start| whole.iter().skip(start).collect()).filter(names_no_other);
        tails.find_map(|tail| self.recorded.get_key_value(&(tail, test.into())))
    }
}
