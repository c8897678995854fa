//! Deals the tests out among shards.
//!
//! The deal follows from the files' and the tests' names alone. The shards differ by one test at most, in each file
//! and in all.

use super::{FileResult, Plan, RunError, list};
use serde::{Deserialize, Serialize};
use std::{
    collections::{BTreeMap, HashSet},
    path::{Path, PathBuf},
};

/// Part `index` of `count`, from 1.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Shard {
    pub index: usize,
    pub count: usize,
}

/// A shard, and what it is a part of.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Dealt {
    #[serde(flatten)]
    pub shard: Shard,
    /// Of the names of all the shards' tests.
    pub digest: String,
}

#[derive(Default)]
pub(super) struct Deal {
    pub dealt: Option<Dealt>,
    /// The other shards' tests. Kept this way round, so that a test which the deal missed still runs.
    pub elsewhere: BTreeMap<PathBuf, HashSet<String>>,
}

impl Deal {
    /// Loads every file, if the plan is for a shard.
    pub fn new(plan: &Plan, files: &[PathBuf]) -> Result<Self, RunError> {
        let Some(shard) = plan.shard else { return Ok(Self::default()) };
        let (_, mut tests) = list(&Plan { shard: None, ..plan.clone() }, files, &mut |_| Ok(()))?;
        // In the order of declaration, an axis as long as the count would give one shard all the large sizes.
        tests.sort_by_cached_key(|(file, name)| (file.clone(), *blake3::hash(name.as_bytes()).as_bytes()));
        let (mut digest, mut deal) = (blake3::Hasher::new(), Self::default());
        for (turn, (file, name)) in tests.into_iter().enumerate() {
            digest.update(format!("{file:?}{name:?}").as_bytes());
            if turn % shard.count + 1 != shard.index {
                deal.elsewhere.entry(file).or_default().insert(name);
            }
        }
        deal.dealt = Some(Dealt { shard, digest: format!("{:.32}", digest.finalize().to_hex()) });
        Ok(deal)
    }
}

/// The digest of each file that a shard read, by which `merge` tells that all ran the same code.
pub(super) fn inputs(results: &[FileResult]) -> BTreeMap<String, String> {
    let files: HashSet<&Path> = results.iter().flat_map(|result| result.dependencies.inputs()).collect();
    files.into_iter().filter_map(|file| Some((file.display().to_string(), input_digest(file)?))).collect()
}

/// `None` if there is no such file.
pub fn input_digest(file: &Path) -> Option<String> {
    let file = file.is_file().then(|| std::fs::File::open(file).ok())??;
    Some(format!("{:.32}", blake3::Hasher::new().update_reader(file).ok()?.finalize().to_hex()))
}
