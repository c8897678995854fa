//! What one test has to work with, and the account of what it did.

use super::{Checked, Failure, Path, Run, selection::Selection};
use crate::{data::Tensor, device::Devices, sanitize::Deadline};
use std::{collections::BTreeSet, sync::Arc};

#[derive(Clone, Debug, Default)]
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
}

pub struct Bench {
    pub devices: Arc<Devices>,
    /// The paths that the command line chose.
    pub paths: Option<Vec<Path>>,
    pub deadline: Deadline,
    pub tally: Tally,
}

impl Bench {
    /// One path's outputs, not compared.
    pub fn dispatch(&mut self, run: &Run, path: Path) -> Checked<Vec<(String, Tensor)>> {
        if path == Path::Reference && !run.is_scripted() {
            return Err(Failure::mistake(
                "the reference runs only scripted kernels",
                "use the `emulator` path for CUDA and PTX",
            ));
        }
        let selection = Selection::everything(run);
        let outputs = path.engine().execute(run, &selection, self)?;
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
