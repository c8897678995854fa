//! A run's limits, cores and cancellation; other processes; and the texts and files that users wrote.
//!
//! Knows nothing of tensors or kernels.

mod context;
mod cores;
mod dependencies;
mod files;
mod limits;
mod panics;
mod pattern;
mod source;
mod spelling;
mod subprocess;
pub mod wire;

pub use context::{Cancellation, RunContext};
pub use cores::Cores;
pub use dependencies::{Dependencies, Version, version};
pub use files::{regular_file_len, require_within_limit, tidy_path, write_whole};
pub use limits::{Limit, Limits};
pub use panics::panic_message;
pub(crate) use pattern::regex;
pub use source::{Location, Source};
pub use spelling::similar_names;
pub use subprocess::{Subprocess, WORKER_COMMAND};
