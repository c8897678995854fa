//! The script host: the only place that knows Rhai.
//!
//! An engine cannot leave its thread, so each thread loads a suite for itself.

mod bindings;
mod call;
mod carried;
mod convert;
mod diagnose;
mod files;
mod guards;
mod host;
mod isolate;
mod outcome;
mod recording;
mod suite;

pub use outcome::{Outcome, Unsettled, Verdict};
pub use suite::{Settings, Suite};
