//! A run's limits, cores and cancellation; other processes; and the texts and files that users wrote.
//!
//! Knows nothing of tensors or kernels.

mod context;
mod cores;
mod dependencies;
mod files;
mod limits;
pub mod memory;
mod panics;
mod pattern;
mod process_tree;
mod source;
mod spelling;
mod subprocess;
pub mod watchdog;
pub mod wire;

pub use context::{Cancellation, RunContext};
pub use cores::Cores;
pub use dependencies::{Dependencies, Version, version};
pub use files::{regular_file_len, replace, require_within_limit, tidy_path, write_whole};
pub use limits::{Limit, Limits};
pub use panics::panic_message;
pub(crate) use pattern::regex;
pub use source::{Location, Source, shorten};
pub use spelling::similar_names;
pub use subprocess::{Subprocess, WORKER_COMMAND};
