//! Another compiler under test, behind `--backend`.
//!
//! It is a long-lived process that answers lines of JSON (`protocol`, `process`). It is given a scripted program
//! (`encode`), and gives back PTX or outputs. Where it defines an operation otherwise than we do, it says so, and our
//! reference then follows it (`rules`). Nothing here judges an answer.

mod encode;
mod process;
pub mod protocol;
mod rules;

pub use encode::{encode, encode_param, operation};
pub use process::{Backend, Description};
pub use protocol::Route;

use crate::finding::{Finding, Kind};

/// It is the first word of each of its paths.
pub type Name = arrayvec::ArrayString<16>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum BackendError {
    #[error("cannot be started: {0}")]
    NotStarted(String),
    #[error("lacks {0}")]
    Lacks(String),
    #[error("has failed: {0}")]
    Failed(String),
    /// With the end of what it has written to its standard error.
    #[error("has ended, with {0}")]
    Ended(String, String),
    #[error("was still working when the time ran out")]
    Timeout,
    #[error("has broken the protocol: {0}")]
    Protocol(String),
    /// What it prints is not one answer for each request.
    #[error("has broken the protocol: {0}")]
    Garbled(String),
}

impl BackendError {
    /// `who` is the back end, or one of its paths.
    pub fn finding(&self, who: &str) -> Finding {
        let (kind, fix) = match self {
            Self::NotStarted(_) => (Kind::Backend, "give `--backend` the path of a program, or its name on the PATH"),
            Self::Lacks(_) => (Kind::Unsupported, "choose other `--paths`"),
            Self::Failed(_) | Self::Ended(..) => (
                Kind::Backend,
                "mend the back end, or mark a known fault with `expect_failure`; `shrink` cuts the test down",
            ),
            Self::Timeout => (Kind::Timeout, "allow more time with `--timeout SECONDS`, or use smaller buffers"),
            Self::Protocol(_) => {
                (Kind::Backend, "correct that answer; the manual's page on the back-end protocol has each")
            }
            Self::Garbled(_) => (
                Kind::Backend,
                "have it answer each line with one line of JSON, and print all else to its standard error",
            ),
        };
        let mut finding = Finding::new(kind, format!("{who} {self}")).fix(fix);
        if let Self::Ended(_, printed) = self {
            finding.notes.extend(printed.lines().map(String::from));
        }
        finding
    }
}
