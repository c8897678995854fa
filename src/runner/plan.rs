//! Which tests a round runs, and how.

use super::{Shard, TestSet};
use crate::script::Settings;
use std::path::Path;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Run,
    List,
    /// Run, and keep the text of the kernels.
    Emit,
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
    /// Keep the text of the kernels of tests that pass, too.
    pub wants_listings: bool,
}

impl Plan {
    /// Every test.
    pub fn new(settings: Settings, mode: Mode, jobs: usize) -> Self {
        let (filter, tags, skipped_tags, only, first, shard, fail_fast, wants_listings) = Default::default();
        Self { settings, mode, filter, tags, skipped_tags, only, first, shard, jobs, fail_fast, wants_listings }
    }

    pub(super) fn chooses(&self, file: &Path, name: &str, tags: &[String]) -> bool {
        let has_one_of = |wanted: &[String]| wanted.iter().any(|tag| tags.contains(tag));
        self.filter.as_ref().is_none_or(|filter| name.contains(filter))
            && (self.tags.is_empty() || has_one_of(&self.tags))
            && !has_one_of(&self.skipped_tags)
            && self.only.as_ref().is_none_or(|only| only.contains(file, name))
    }
}
