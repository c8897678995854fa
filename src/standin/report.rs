//! What the stand-ins tell of a program.

use crate::{
    base::{Location, Source},
    lanes::Geometry,
    sanitize::{Buffer, Outcome, Schedule, Touch},
};
use std::{sync::Arc, time::Duration};

pub struct Report {
    /// A kernel as C++ names it, or a function of CUDA's.
    pub name: String,
    pub has_run_kernel: bool,
    /// The first is the one that the program went on with. There is none in the report that a launch has begun.
    pub outcomes: Vec<(Schedule, Outcome)>,
    pub time: Duration,
    pub recorded: Option<Recorded>,
}

/// A launch with its data.
pub struct Recorded {
    pub ptx: Arc<Source>,
    pub symbol: String,
    /// The kernel's first line in the user's own files.
    pub definition: Option<Location>,
    pub geometry: Geometry,
    pub is_explicit_cluster: bool,
    pub shared_bytes: usize,
    pub is_cooperative: bool,
    pub arguments: Vec<Vec<u8>>,
    /// In the order of their addresses. A touch's buffer is a place among them.
    pub memory: Vec<RecordedMemory>,
    pub touches: Vec<Touch<Location>>,
    /// An argument is the handle of a texture or a surface.
    pub has_images: bool,
}

pub struct RecordedMemory {
    pub start: u64,
    /// Its name in the PTX, if the kernel names it as a variable and it has been changed.
    pub variable: Option<String>,
    pub before: Buffer,
    /// One for each schedule.
    pub after: Vec<Buffer>,
}
