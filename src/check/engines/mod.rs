//! Starts a run on any path. On the CPU it is done at once; for the GPU it is queued.

mod backend;
mod cpu;
mod gpu;
mod launcher;
mod resident;

pub(super) use backend::ptx_file_name;
pub(super) use cpu::{CpuMemory, Sample, read_back, require_written, run_on_cpu};
pub use resident::{Handle, Resident};

use super::{
    CheckContext, Checked, Failure, Path, Run,
    launch::{Pieces, Selection},
};
use crate::data::Tensor;

/// The writable buffers, by name.
pub type Outputs = Vec<(String, Tensor)>;

pub(super) enum Answer {
    Given(Vec<Pieces>),
    Queued(gpu::QueuedRun),
}

impl Answer {
    /// Runs every step, or queues them, and reads back the selected parts of the buffers.
    pub fn start(run: &Run, path: Path, selection: &Selection, context: &mut CheckContext) -> Checked<Self> {
        match (context.is_run_by_backend(path)?, path.is_on_gpu()) {
            (true, _) => backend::run_and_read(run, path, selection, context).map(Self::Given),
            (false, true) => {
                let compiled = path.is_backend().then(|| backend::compiled(run, path, context)).transpose()?;
                gpu::submit(compiled.as_ref().unwrap_or(run), path, selection, context).map(Self::Queued)
            }
            (false, false) => {
                cpu::run_and_read(run, path, selection, context).map(Self::Given).map_err(|it| it.on(path, &run.steps))
            }
        }
    }

    pub fn is_ready(&self) -> bool {
        match self {
            Self::Given(_) => true,
            Self::Queued(queued) => queued.is_ready(),
        }
    }

    /// For each of the selection's parts.
    pub fn wait(self, run: &Run, selection: &Selection, context: &mut CheckContext) -> Checked<Vec<Pieces>> {
        match self {
            Self::Given(pieces) => Ok(pieces),
            Self::Queued(queued) => queued.wait(run, selection, context),
        }
    }
}

impl CheckContext {
    /// One path's outputs, not compared.
    pub fn dispatch(&mut self, run: &Run, path: Path) -> Checked<Outputs> {
        self.dispatch_partly_written(run, path, &Selection::everything(run))
    }

    /// The same, where only the `required` parts must have been written.
    pub(super) fn dispatch_partly_written(&mut self, run: &Run, path: Path, required: &Selection) -> Checked<Outputs> {
        if path == Path::Reference && !run.is_scripted() {
            let fix = "use the `emulator` path for CUDA and PTX, and a back end's paths for its own programs";
            return Err(Failure::mistake("the reference runs only scripted kernels", fix));
        }
        self.require_known(path)?;
        let tensors: Checked<Vec<Tensor>> = if !path.is_sanitized() {
            let everything = Selection::everything(run);
            let whole = Answer::start(run, path, &everything, self)?.wait(run, &everything, self)?.concat();
            run.written().zip(whole).map(|((_, declared), lanes)| declared.shaped(lanes)).collect()
        } else {
            let buffers = run_on_cpu(run, path, None, self).map_err(|it| it.on(path, &run.steps))?;
            require_written(run, required, &buffers).map_err(|it| it.on(path, &run.steps))?;
            run.written().map(|(index, declared)| read_back(declared, &buffers[index])).collect()
        };
        Ok(run.written().map(|(_, declared)| declared.name.clone()).zip(tensors?).collect())
    }

    /// Starts a run on one path, to read back only the buffers that are named.
    pub fn begin(&mut self, run: Run, path: Path, wanted: &[&str]) -> Checked<StartedRun> {
        let buffers = wanted.iter().map(|name| run.writable(name, "a probe")).collect::<Checked<Vec<_>>>()?;
        let selection = Selection::of(&run, buffers);
        Ok(StartedRun { answer: Answer::start(&run, path, &selection, self)?, run, selection })
    }
}

/// A run that the GPU may still be working on.
pub struct StartedRun {
    run: Run,
    selection: Selection,
    answer: Answer,
}

impl StartedRun {
    /// The buffers, in the order in which they were named.
    pub fn finish(self, context: &mut CheckContext) -> Checked<Vec<Tensor>> {
        Ok(self.answer.wait(&self.run, &self.selection, context)?.concat())
    }
}
