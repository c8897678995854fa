//! What the whole process shares: its limits, cores and alarms, and the texts and files that users wrote.
//!
//! Knows nothing of tensors or kernels.

mod alarm;
mod cores;
mod dependencies;
mod files;
mod limits;
mod source;
pub mod wire;

pub use alarm::Alarm;
pub use cores::Cores;
pub use dependencies::{Dependencies, Version, version};
pub use files::{regular_file_len, tidy_path, write_whole};
pub use limits::Limit;
pub use source::{Location, Source};
