//! Where faults are planted, and which survivors the user has accepted.

use super::{Mutant, source::SourceMutants};
use crate::{base::Location, check::Checked, finding::Finding, script::is_in_standard_library};
use parking_lot::{Mutex, RwLock};
use serde::Deserialize;
use std::{
    collections::{BTreeSet, HashMap},
    path::{Component, PathBuf},
    sync::Arc,
};

/// `[[accept]]` in a project's settings.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Acceptance {
    /// The end of a file's or a folder's path, perhaps with a line.
    pub at: String,
    /// As the report words it. By default, any.
    mutation: Option<String>,
    pub why: String,
}

impl Acceptance {
    pub fn from_json(json: &str) -> Result<Self, Finding> {
        let fix =
            "write `at = \"file.cu:12\"` and `why = \"…\"` under `[[accept]]`, and for a single mutant its `mutation`";
        let parsed = serde_json::from_str::<Self>(json).ok().filter(|it| !it.why.trim().is_empty());
        let whole = parsed.filter(|it| !it.place().0.as_os_str().is_empty());
        whole.ok_or_else(|| Finding::mistake("an acceptance needs `at` and `why`, and takes `mutation` besides", fix))
    }

    fn place(&self) -> (PathBuf, Option<u32>) {
        let with_line = self.at.rsplit_once(':').and_then(|(path, line)| Some((path, Some(line.parse().ok()?))));
        let (path, line) = with_line.unwrap_or((&self.at, None));
        let parts = std::path::Path::new(path).components();
        (parts.skip_while(|it| matches!(it, Component::CurDir | Component::ParentDir)).collect(), line)
    }

    /// Whether it is about the file of this place.
    pub(super) fn names(&self, at: &Location) -> bool {
        let (file, (end, _)) = (&at.source.path, self.place());
        // A folder above the project would name every file.
        file.ancestors().any(|it| it.ends_with(&end)) || std::path::absolute(file).is_ok_and(|it| it.ends_with(&end))
    }

    pub(super) fn is_of_whole_files(&self) -> bool {
        self.place().1.is_none() && self.mutation.is_none()
    }

    pub(super) fn covers(&self, Mutant { at, what }: &Mutant) -> bool {
        self.names(at)
            && self.place().1.is_none_or(|line| line == at.line)
            && self.mutation.as_ref().is_none_or(|it| it.replace('`', "") == what.replace('`', ""))
    }
}

/// Locked while the first thread that needs it fills it.
type Slot<T> = Arc<Mutex<Option<Checked<T>>>>;

#[derive(Default)]
pub struct Scope {
    pub(super) accepted: Vec<Acceptance>,
    has_standard_library: bool,
    /// By the digest of a kernel's PTX.
    sources: Mutex<HashMap<blake3::Hash, Slot<Arc<SourceMutants>>>>,
    /// What has been left without faults, though the user would expect some.
    pub(super) remarks: Mutex<BTreeSet<String>>,
    /// Read while a script runs with a mutant, and written by one that must run alone.
    pub(super) running_scripts: RwLock<()>,
}

impl Scope {
    pub fn new(accepted: Vec<Acceptance>, has_standard_library: bool) -> Self {
        Self { accepted, has_standard_library, ..Self::default() }
    }

    pub(super) fn has(&self, at: &Location) -> bool {
        (self.has_standard_library || !is_in_standard_library(at))
            && !self.accepted.iter().any(|it| it.is_of_whole_files() && it.names(at))
    }

    /// Threads that want the same wait for one of them.
    pub(super) fn source_mutants(
        &self,
        ptx: &str,
        make: impl FnOnce() -> Checked<SourceMutants>,
    ) -> Checked<Arc<SourceMutants>> {
        let slot = self.sources.lock().entry(blake3::hash(ptx.as_bytes())).or_default().clone();
        slot.lock().get_or_insert_with(|| make().map(Arc::new)).clone()
    }
}
