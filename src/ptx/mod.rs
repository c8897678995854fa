//! Anybody's PTX: its parser, its lint, and an emulator that runs it under the sanitizer.
//!
//! Knows nothing of our IR's operations or of the generators.

pub mod emulator;
mod lint;
mod parse;
pub mod rewrite;
pub mod syntax;

pub use lint::{Lint, bytes, lint};
pub use parse::parse;
