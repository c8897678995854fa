//! What vyre cannot do, and what has gone wrong in it.

use std::fmt::Display;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Lacks(String),
    /// vyre declines the program, in these words.
    #[error("{0}")]
    Refused(String),
    /// vyre has no code for some operation, which the program may not even hold.
    #[error("{0}")]
    NoCode(String),
    /// vyre has accepted a program, and then failed on it.
    #[error("{0}")]
    Failed(String),
    #[error("{0}")]
    BadRequest(String),
}

/// vyre's errors are text, and only these phrases tell its limits from its failures.
const REFUSALS: [&str; 2] = ["ulp_budget is not positive", "GridSync barrier inside a loop"];
const NO_CODE: [&str; 4] = ["has no PTX lowering", "unsupported PTX cast", "unsupported IR", "is not defined for"];

impl Error {
    pub fn of_vyre(error: impl Display) -> Self {
        let text = error.to_string();
        let has = |phrases: &[&str]| phrases.iter().any(|phrase| text.contains(phrase));
        let cause = without_advice(&text).rsplit("failed: ").next().unwrap_or(&text).into();
        match () {
            () if has(&REFUSALS) => Self::Refused(cause),
            () if has(&NO_CODE) => Self::NoCode(cause),
            () => Self::Failed(without_advice(&text).into()),
        }
    }
}

/// vyre's advice is for the author of its Rust.
pub fn without_advice(text: &str) -> &str {
    text.split(" Fix:").next().unwrap_or(text).trim_end_matches('.')
}

pub fn lacks<T>(what: impl Into<String>) -> Result<T> {
    Err(Error::Lacks(what.into()))
}

pub fn bad_request<T>(what: impl Into<String>) -> Result<T> {
    Err(Error::BadRequest(what.into()))
}
