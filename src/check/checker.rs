//! What one test has to work with, and the account of what it did.

use super::{Checked, Failure, GoldenTest, Path, Run, engine::engine, pending::Pending, selection::Selection};
use crate::{
    data::Tensor,
    device::{DeviceTime, Devices},
    sanitize::Deadline,
};
use std::{
    collections::{BTreeSet, VecDeque},
    sync::Arc,
    time::Duration,
};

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
    /// What the script and its kernels printed.
    pub printed: String,
    /// What the GPU spent on its runs.
    pub device_time: Duration,
    /// What it adds to the golden results.
    pub golden: Option<super::Recording>,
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

pub struct Checker {
    pub devices: Arc<Devices>,
    /// The paths that the command line chose.
    pub paths: Option<Vec<Path>>,
    pub deadline: Deadline,
    pub tally: Tally,
    /// When golden results are recorded or compared.
    pub golden_test: Option<GoldenTest>,
    pub probing: super::Probing,
    pub(super) device_time: DeviceTime,
    /// Checks that wait for the GPU, the oldest first.
    pub(super) pending: VecDeque<Pending>,
    /// A check that failed while a later one was being started.
    pub(super) overtaken: Option<Failure>,
}

impl Checker {
    pub fn new(devices: Arc<Devices>, paths: Option<Vec<Path>>, timeout: Duration) -> Self {
        let (tally, golden_test, probing, device_time, pending, overtaken) = Default::default();
        let deadline = Deadline::after(timeout);
        Self { devices, paths, deadline, tally, golden_test, probing, device_time, pending, overtaken }
    }

    /// Takes all that has happened, and leaves a fresh checker for the next test.
    pub fn take(&mut self) -> Self {
        let fresh = Self::new(self.devices.clone(), self.paths.clone(), self.deadline.limit);
        std::mem::replace(self, fresh)
    }

    /// One path's outputs, not compared.
    pub fn dispatch(&mut self, run: &Run, path: Path) -> Checked<Vec<(String, Tensor)>> {
        if path == Path::Reference && !run.is_scripted() {
            return Err(Failure::mistake(
                "the reference runs only scripted kernels",
                "use the `emulator` path for CUDA and PTX",
            ));
        }
        let selection = Selection::everything(run);
        let outputs = engine(path).start(run, &selection, self)?.wait(run, &selection, self)?;
        Ok(selection
            .parts
            .iter()
            .zip(outputs.into_iter().flatten())
            .map(|(part, tensor)| (run.buffers[part.buffer].name.clone(), tensor))
            .collect())
    }

    pub(super) fn note_path(&mut self, path: Path) {
        if path != Path::Reference {
            self.tally.paths.insert(path);
        }
    }
}
