//! What one test's launches have to work with, and the account of what they did.

use super::{Path, Recording, SanitizerSettings, sanitizer::Deferred};
use crate::{
    backend::Backend,
    device::{DeviceTime, Devices},
    finding::{Finding, Waiver},
    sanitize::{Deadline, IdiomCounts},
};
use std::{
    collections::BTreeSet,
    sync::Arc,
    time::{Duration, Instant},
};

const MAX_PRINTED_BYTES: usize = 1 << 20;

#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
pub struct Tally {
    /// Elements compared, once for each path beside the reference.
    pub lanes: u64,
    /// Comparisons and assertions that could have failed.
    pub verdicts: u64,
    pub paths: BTreeSet<Path>,
    /// A check has named its own paths, and left out some that the command line chose.
    pub overrules_paths: bool,
    /// What a reader must know to trust the result, such as that it was sampled.
    pub notes: Vec<String>,
    /// What has passed, but deserves doubt. No two have one cause.
    pub warnings: Vec<Finding>,
    /// What `allow` has let pass, each with its waiver.
    pub waived: Vec<(Finding, Waiver)>,
    pub idioms: IdiomCounts,
    /// What the script and its kernels printed.
    pub printed: String,
    /// What the GPU spent on its runs.
    pub device_time: Duration,
    /// The first thing that a back end could not do. The test is then skipped, unless it fails.
    pub lacking: Option<String>,
    /// What it adds to the golden results.
    pub golden: Option<Recording>,
}

impl Tally {
    pub fn print(&mut self, text: &str) {
        let room = MAX_PRINTED_BYTES.saturating_sub(self.printed.len());
        if text.len() < room {
            self.printed += text;
        } else if room > 0 {
            self.printed.extend(text.char_indices().take_while(|&(offset, _)| offset < room).map(|(_, c)| c));
            self.printed += "\n… and more, which is left out\n";
        }
    }
}

pub struct CheckContext {
    pub devices: Arc<Devices>,
    /// The paths that the command line chose.
    pub paths: Option<Vec<Path>>,
    pub backend: Option<Arc<Backend>>,
    /// The reference runs each program as the back end's rules would have it.
    pub follows_backend_rules: bool,
    pub deadline: Deadline,
    pub tally: Tally,
    pub sanitizer: SanitizerSettings,
    /// Nobody will read the findings, so a launch ends at its first.
    pub wants_first_finding: bool,
    /// The waivers of the check in hand, and what its launches have left for it.
    pub(super) allowed: Vec<Waiver>,
    pub(super) deferred: Option<Deferred>,
    pub(super) device_time: DeviceTime,
}

impl CheckContext {
    pub fn new(devices: Arc<Devices>, paths: Option<Vec<Path>>, timeout: Duration) -> Self {
        let (tally, sanitizer, wants_first_finding, allowed, deferred, device_time) = Default::default();
        let deadline = Deadline::after(timeout);
        let (backend, follows_backend_rules) = (None, false);
        Self {
            devices,
            paths,
            backend,
            follows_backend_rules,
            deadline,
            tally,
            sanitizer,
            wants_first_finding,
            allowed,
            deferred,
            device_time,
        }
    }

    /// The same devices, paths and waivers with a new deadline and an empty tally.
    pub fn fresh(&self, timeout: Duration) -> Self {
        let (sanitizer, allowed) = (self.sanitizer.clone(), self.allowed.clone());
        let (backend, follows_backend_rules) = (self.backend.clone(), self.follows_backend_rules);
        Self {
            sanitizer,
            allowed,
            backend,
            follows_backend_rules,
            ..Self::new(self.devices.clone(), self.paths.clone(), timeout)
        }
    }

    /// Gives `work` a time of its own, which is not taken from the test's.
    pub(super) fn within<T>(&mut self, limit: Duration, work: impl FnOnce(&mut Self) -> T) -> T {
        let (outer, started) = (std::mem::replace(&mut self.deadline, Deadline::after(limit)), Instant::now());
        let result = work(self);
        self.deadline = outer;
        self.deadline.extend(started.elapsed());
        result
    }

    pub(super) fn note_path(&mut self, path: Path) {
        self.tally.paths.extend((path != Path::Reference).then_some(path));
    }
}
