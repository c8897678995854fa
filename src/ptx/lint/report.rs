//! What a check objects to, and how that becomes a located finding.

use super::Lint;
use crate::{
    base::{Source, similar_names},
    finding::{Finding, Kind},
};
use std::sync::Arc;

pub type Checked<T = ()> = Result<T, Problem>;

#[derive(Debug)]
pub struct Problem {
    pub message: String,
    pub fix: String,
}

impl Problem {
    pub fn new(message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { message: message.into(), fix: fix.into() }
    }
}

/// `Ok` when the rule holds, and otherwise a [`Problem`] whose two texts are format strings.
macro_rules! require {
    ($holds:expr, $message:literal, $fix:literal) => {
        if $holds { Ok(()) } else { Err($crate::ptx::lint::report::Problem::new(format!($message), format!($fix))) }
    };
}
pub(super) use require;

pub struct Report<'a> {
    source: &'a Arc<Source>,
    lint: Lint,
}

impl<'a> Report<'a> {
    pub fn new(source: &'a Arc<Source>) -> Self {
        Self { source, lint: Lint::default() }
    }

    pub fn check(&mut self, line: u32, outcome: Checked) {
        if let Err(problem) = outcome {
            self.refuse(line, problem);
        }
    }

    pub fn refuse(&mut self, line: u32, problem: Problem) {
        self.lint.errors.push(self.locate(line, problem));
    }

    pub fn warn(&mut self, line: u32, problem: Problem) {
        self.lint.warnings.push(self.locate(line, problem));
    }

    fn locate(&self, line: u32, problem: Problem) -> Finding {
        Finding::new(Kind::InvalidPtx, problem.message).at(&self.source.at(line, 0)).fix(problem.fix)
    }

    pub fn finish(mut self) -> Lint {
        for findings in [&mut self.lint.errors, &mut self.lint.warnings] {
            findings.sort_by_key(|finding| finding.at.as_ref().map(|at| at.line));
        }
        self.lint
    }
}

/// The candidate that `word` is most likely a slip for.
pub fn nearest<'a>(word: &str, candidates: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    similar_names(word, candidates, word.len().div_ceil(4).min(2)).first().copied()
}
