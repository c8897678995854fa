//! Which tests a round runs, and how.

use super::{Shard, TestProcess, TestSet, failed::Names, shard::Deal};
use crate::{
    check::Path as RunPath,
    device::{DeviceError, GpuInfo},
    script::Settings,
};
use serde::{Deserialize, Serialize};
use std::{cell::RefCell, collections::HashSet, path::Path, rc::Rc};

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mode {
    Run,
    List,
    /// Run, and keep the text of the kernels.
    Emit,
}

/// Chooses tests by name and by tag.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Filter {
    pub part_of_name: Option<String>,
    /// It must be the whole name.
    pub is_exact: bool,
    /// A test needs one of these, if there are any, and none of `skipped_tags`.
    pub tags: Vec<String>,
    pub skipped_tags: Vec<String>,
}

#[derive(Clone)]
pub struct Plan {
    pub settings: Settings,
    /// Where the tests run. It is started with `settings` at its first use.
    pub process: Rc<RefCell<TestProcess>>,
    pub mode: Mode,
    pub filter: Filter,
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
        let (process, filter, only, first, shard, fail_fast, wants_listings) = Default::default();
        Self { settings, process, mode, filter, only, first, shard, jobs, fail_fast, wants_listings }
    }

    /// Fails if the machine lacks what `path` needs. For a path on the GPU, gives that GPU.
    pub fn require(&self, path: RunPath) -> Result<Option<GpuInfo>, DeviceError> {
        self.process.borrow_mut().require(path, &self.settings)
    }

    /// Whether every test of a file that is loaded runs.
    pub(super) fn chooses_all(&self) -> bool {
        let Filter { part_of_name, tags, skipped_tags, .. } = &self.filter;
        part_of_name.is_none()
            && tags.is_empty()
            && skipped_tags.is_empty()
            && self.only.is_none()
            && self.shard.is_none()
    }

    pub(super) fn selection(&self, file: &Path, deal: &Deal) -> Selection {
        Selection {
            filter: self.filter.clone(),
            only: self.only.as_ref().map_or(Names::All, |only| only.names(file)),
            first: self.first.names(file),
            in_other_shards: deal.elsewhere.get(file).cloned().unwrap_or_default(),
        }
    }
}

/// What a plan says of the tests of one file.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Selection {
    filter: Filter,
    only: Names,
    pub first: Names,
    in_other_shards: HashSet<String>,
}

impl Selection {
    pub fn chooses(&self, name: &str, tags: &[String]) -> bool {
        let has_one_of = |wanted: &[String]| wanted.iter().any(|tag| tags.contains(tag));
        self.filter
            .part_of_name
            .as_ref()
            .is_none_or(|part| if self.filter.is_exact { name == part } else { name.contains(part) })
            && (self.filter.tags.is_empty() || has_one_of(&self.filter.tags))
            && !has_one_of(&self.filter.skipped_tags)
            && self.only.contains(name)
            && !self.in_other_shards.contains(name)
    }
}
