//! Looks for the faults that no test was written for, and makes them small: `fuzz`, `shrink`, `mutate`, `sweep`
//! and `coverage`.
//!
//! It works on checks as data, and knows neither Rhai nor how its results are shown.

pub mod coverage;
mod execute;
pub mod fuzz;
pub mod mutate;
mod resize;
pub mod shrink;

pub mod sweep;

pub use execute::{TestId, TestList};

use crate::{check::Failure, runner::RunError};

#[derive(Debug, thiserror::Error)]
pub enum ProbeError {
    #[error(transparent)]
    Run(#[from] RunError),
    /// What was asked cannot be done.
    #[error("{}{}", .0.findings[0].at.as_ref().map(|at| format!("{at}: ")).unwrap_or_default(), .0.findings[0].with_advice())]
    Refused(Failure),
}

impl From<Failure> for ProbeError {
    fn from(failure: Failure) -> Self {
        Self::Refused(failure)
    }
}

impl From<std::io::Error> for ProbeError {
    fn from(error: std::io::Error) -> Self {
        Self::Run(error.into())
    }
}

fn refuse<T>(message: impl Into<String>, fix: impl Into<String>) -> Result<T, ProbeError> {
    Err(Failure::mistake(message, fix).into())
}
