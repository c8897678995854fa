//! Anybody's PTX, from its text to a run under the sanitizer.
//!
//! `parse` gives the [`syntax`]. `validate` holds that to the instruction table in [`isa`], and resolves it, once, into
//! a typed [`Module`]. The [`emulator`] and the probes take the module. Knows nothing of our IR or of the generators.

mod cfg;
mod edit;
pub mod emulator;
pub mod isa;
mod module;
mod parse;
pub mod syntax;
mod validate;

pub use edit::Draft;
pub use module::{Function, Instruction, Module, Operand, Symbol, Variable};
pub use parse::parse;
pub use validate::{Lint, lint, validate, validate_part};

use crate::finding::{Finding, Kind};

fn invalid(message: impl Into<String>, fix: impl Into<String>) -> Finding {
    Finding::new(Kind::InvalidPtx, message).fix(fix)
}

#[cfg(test)]
mod tests;
