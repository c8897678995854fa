//! The script host: the only place that knows Rhai.
//!
//! A script's kernel is not interpreted. Its closure runs once, on symbolic values (`recording::Lane`), and each
//! operator or function that it applies to one adds a statement to the IR. `call` adapts Rust functions to Rhai,
//! `bindings` holds those functions, and `writer` goes the other way, from a check to a script.
//!
//! Rhai's `Engine` is not `Send`, so each thread loads a suite for itself.

mod bindings;
mod call;
mod captures;
mod convert;
mod deep_copy;
mod definitions;
mod diagnose;
mod files;
mod frozen;
mod guards;
mod host;
mod manual;
mod panics;
mod recording;
mod suite;
mod syntax;
mod verdict;
mod writer;

pub use bindings::embedded::{HOST_FUNCTIONS, HostFunction, LATER_NAMES, Value};
pub use definitions::{DEFINITIONS_MARK, definitions};
pub use files::is_in_standard_library;
pub use manual::{Chapter, Entry, manual};
pub use panics::guarded;
pub use suite::{Settings, Suite};
pub use verdict::{NOTHING_CHECKED, Settled, Unsettled, Verdict};
pub use writer::{Guess, Purpose, Starter, is_long, write_skipped_test, write_stored_test};
