//! Tools that go beyond running the tests as they are written: `fuzz`, `shrink`, `mutate`, `sweep` and `coverage`;
//! and `record`, which writes tests.
//!
//! It works on checks as data, and knows neither Rhai nor how its results are shown.

pub mod coverage;
mod execute;
pub mod fuzz;
pub mod mutate;
pub mod record;
mod resize;
pub mod shrink;
pub mod sweep;

pub use execute::{TestId, TestList};

use crate::{
    check::{Code, Failure, Invocation, Kernel, LaunchOptions},
    ir::Validated,
    runner::RunError,
};
use std::rc::Rc;

#[derive(Debug, derive_more::Display, derive_more::From)]
pub enum ProbeError {
    #[from(RunError, std::io::Error)]
    Run(RunError),
    /// What was asked cannot be done.
    #[from]
    #[display("{}{}", _0.findings[0].at.as_ref().map(|at| format!("{at}: ")).unwrap_or_default(), _0.findings[0].with_advice())]
    Refused(Failure),
}

impl std::error::Error for ProbeError {}

/// A launch of a program that a probe has built, with nothing bound yet.
fn launch_of(program: Validated, grid: Option<[u32; 3]>) -> Invocation {
    let (at, options) = (program.signature.at.clone(), LaunchOptions { grid, ..LaunchOptions::default() });
    Invocation { kernel: Rc::new(Kernel::new(Code::Scripted(program))), bindings: Default::default(), options, at }
}

fn refuse<T>(message: impl Into<String>, fix: impl Into<String>) -> Result<T, ProbeError> {
    Err(Failure::mistake(message, fix).into())
}
