//! Which tests a round runs, and how.

use super::TestSet;
use crate::script::Settings;
use std::path::Path;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Run,
    List,
    /// Run, and keep the text of the kernels.
    Emit,
}

/// Part `index` of `count`, from 0.
#[derive(Clone, Copy)]
pub struct Shard {
    pub index: usize,
    pub count: usize,
}

#[derive(Clone)]
pub struct Plan {
    pub settings: Settings,
    pub mode: Mode,
    pub filter: Option<String>,
    /// A test needs one of these, if there are any, and none of `skipped_tags`.
    pub tags: Vec<String>,
    pub skipped_tags: Vec<String>,
    pub only: Option<TestSet>,
    /// These go before the other tests of their file.
    pub first: TestSet,
    pub shard: Option<Shard>,
    pub jobs: usize,
    pub fail_fast: bool,
}

impl Plan {
    /// Every test.
    pub fn new(settings: Settings, mode: Mode, jobs: usize) -> Self {
        let (filter, tags, skipped_tags, only, first, shard, fail_fast) = Default::default();
        Self { settings, mode, filter, tags, skipped_tags, only, first, shard, jobs, fail_fast }
    }

    pub(super) fn chooses(&self, file: &Path, index: usize, name: &str, tags: &[String]) -> bool {
        // Dealt in turn, from a start that only the file's name decides.
        let start = || {
            crate::data::Rng::named(0, &file.file_name().unwrap_or_default().to_string_lossy()).bits() as u32 as usize
        };
        let has_one_of = |wanted: &[String]| wanted.iter().any(|tag| tags.contains(tag));
        self.filter.as_ref().is_none_or(|filter| name.contains(filter))
            && (self.tags.is_empty() || has_one_of(&self.tags))
            && !has_one_of(&self.skipped_tags)
            && self.only.as_ref().is_none_or(|only| only.contains(file, name))
            && self.shard.is_none_or(|shard| (start() + index) % shard.count == shard.index)
    }
}
