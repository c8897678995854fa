//! Stands in for NVIDIA's runtime and driver, so that a whole program runs its kernels on the emulator.
//!
//! The libraries that a program loads (`library/`) do nothing but pass each call to a [`Server`], which gives every
//! process a thread and a GPU of its own. `api` knows CUDA's functions, structs and error codes. It turns the calls into
//! operations of `gpu`, which runs them and finds what is wrong across launches. Both reach the program's memory through
//! `process`. What comes out is a [`Report`] for each launch, and for each other call that has a finding.
//!
//! Nothing here knows scripts, waivers or how a report is shown.

mod api;
mod backtrace;
mod error;
mod fat_binary;
mod gpu;
mod process;
#[path = "library/protocol.rs"]
mod protocol;
mod report;
mod server;

pub use api::Session;
pub use report::{Recorded, RecordedMemory, Report};
pub use server::Server;

use crate::sanitize::{Deadline, Schedule};
use std::time::Duration;

#[derive(Clone, Copy)]
pub struct Settings {
    pub time: TimeLimit,
    /// The one whose results the program gets.
    pub schedule: Schedule,
    /// A launch that acts on an atomic's result is also run in those after it, up to this many in all.
    pub schedules: u32,
    /// A launch's report is to hold its data.
    pub records: bool,
}

#[derive(Clone, Copy)]
pub enum TimeLimit {
    EachLaunch(Duration),
    All(Deadline),
}
