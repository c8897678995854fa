//! What one test's launches have to work with, and the account of what they did.

use super::{Path, Recording};
use crate::{
    device::{DeviceTime, Devices},
    finding::Finding,
    sanitize::Deadline,
};
use std::{collections::BTreeSet, sync::Arc, time::Duration};

const MAX_PRINTED_BYTES: usize = 1 << 20;

#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
pub struct Tally {
    /// Elements compared, once for each path beside the reference.
    pub lanes: u64,
    /// Comparisons and assertions that could have failed.
    pub verdicts: u64,
    pub paths: BTreeSet<Path>,
    /// What a reader must know to trust the result, such as that it was sampled.
    pub notes: Vec<String>,
    /// What has passed, but deserves doubt. No two have one cause.
    pub warnings: Vec<Finding>,
    /// What the script and its kernels printed.
    pub printed: String,
    /// What the GPU spent on its runs.
    pub device_time: Duration,
    /// What it adds to the golden results.
    pub golden: Option<Recording>,
}

impl Tally {
    pub fn warn(&mut self, warning: Finding) {
        let words = |it: &Finding| String::from_iter(it.to_string().chars().filter(|c| c.is_alphabetic()));
        if !self.warnings.iter().any(|known| known.at == warning.at && words(known) == words(&warning)) {
            self.warnings.push(warning);
        }
    }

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
    pub deadline: Deadline,
    pub tally: Tally,
    pub(super) device_time: DeviceTime,
}

impl CheckContext {
    pub fn new(devices: Arc<Devices>, paths: Option<Vec<Path>>, timeout: Duration) -> Self {
        let (tally, device_time) = Default::default();
        Self { devices, paths, deadline: Deadline::after(timeout), tally, device_time }
    }

    /// The same devices and paths with a new deadline and an empty tally.
    pub fn fresh(&self, timeout: Duration) -> Self {
        Self::new(self.devices.clone(), self.paths.clone(), timeout)
    }

    pub(super) fn note_path(&mut self, path: Path) {
        self.tally.paths.extend((path != Path::Reference).then_some(path));
    }
}
