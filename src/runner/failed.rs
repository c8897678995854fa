//! The tests that failed when they last ran, remembered from run to run for each working folder.

use super::Event;
use crate::{base::write_whole, device::Cache, script::Verdict};
use itertools::Itertools;
use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

/// For each file, the names of some tests. No name at all stands for the whole file.
#[derive(Clone, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct TestSet(BTreeMap<PathBuf, BTreeSet<String>>);

/// Some tests of one file.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub(super) enum Names {
    All,
    Only(BTreeSet<String>),
}

impl Names {
    pub fn contains(&self, name: &str) -> bool {
        if let Self::Only(names) = self { names.contains(name) } else { true }
    }
}

impl TestSet {
    pub(super) fn names(&self, file: &Path) -> Names {
        match self.0.get(file) {
            Some(names) if names.is_empty() => Names::All,
            names => Names::Only(names.cloned().unwrap_or_default()),
        }
    }

    pub fn touches(&self, file: &Path) -> bool {
        self.0.contains_key(file)
    }

    /// Keeps the set at the tests that are failing.
    pub fn follow(&mut self, event: &Event) {
        match event {
            Event::NotLoaded { file, .. } => _ = self.0.insert(file.clone(), BTreeSet::new()),
            Event::Test(result) if matches!(result.verdict, Verdict::Failed(_)) => {
                self.0.entry(result.file.clone()).or_default().insert(result.name.clone());
            }
            Event::Test(result) => {
                if let Some(names) = self.0.get_mut(&result.file) {
                    names.remove(&result.name);
                    if names.is_empty() {
                        self.0.remove(&result.file);
                    }
                }
            }
            _ => {}
        }
    }

    pub fn last_failed() -> Self {
        memo().and_then(|memo| serde_json::from_slice(&std::fs::read(memo).ok()?).ok()).unwrap_or_default()
    }

    pub fn remember_as_failed(&self) {
        if let (Some(memo), Ok(text)) = (memo(), serde_json::to_vec(self))
            && *self != Self::last_failed()
        {
            // Like the rest of the cache, this is a convenience that no verdict rests on.
            let _ = write_whole(&memo, &text);
        }
    }
}

impl FromIterator<(PathBuf, String)> for TestSet {
    fn from_iter<Tests: IntoIterator<Item = (PathBuf, String)>>(tests: Tests) -> Self {
        Self(tests.into_iter().into_grouping_map().collect().into_iter().collect())
    }
}

fn memo() -> Option<PathBuf> {
    let here = blake3::hash(std::env::current_dir().ok()?.as_os_str().as_encoded_bytes());
    Some(Cache::folder()?.join(format!("failed-{:.16}.json", here.to_hex())))
}
