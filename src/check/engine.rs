//! The one trait that every path stands behind.

use super::{
    Checked, Checker, Path, Run,
    cpu::Cpu,
    gpu::{Gpu, QueuedRun},
    selection::{Pieces, Selection},
};

pub(super) trait Engine {
    /// Runs every step, or queues them, and reads back the selected parts of the buffers.
    fn start(&self, run: &Run, selection: &Selection, checker: &mut Checker) -> Checked<Answer>;
}

pub(super) fn engine(path: Path) -> Box<dyn Engine> {
    if path.is_on_gpu() { Box::new(Gpu(path)) } else { Box::new(Cpu(path)) }
}

pub(super) enum Answer {
    Given(Vec<Pieces>),
    Queued(QueuedRun),
}

impl Answer {
    pub fn is_ready(&self) -> bool {
        match self {
            Self::Given(_) => true,
            Self::Queued(ticket) => ticket.is_ready(),
        }
    }

    /// For each of the selection's parts.
    pub fn wait(self, run: &Run, selection: &Selection, checker: &mut Checker) -> Checked<Vec<Pieces>> {
        match self {
            Self::Given(pieces) => Ok(pieces),
            Self::Queued(ticket) => ticket.wait(run, selection, checker),
        }
    }
}
