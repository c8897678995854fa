//! What a check objects to, and how that becomes a located finding.

use super::Lint;
use crate::{
    base::{Location, Source, similar_names},
    finding::{Finding, Kind},
};
use std::sync::Arc;

pub type Checked<T = ()> = Result<T, Problem>;

#[derive(Clone, Debug)]
pub struct Problem {
    pub message: String,
    pub fix: String,
    /// Where to show it, if not in the PTX.
    origin: Option<Location>,
}

impl Problem {
    pub fn new(message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { message: message.into(), fix: fix.into(), origin: None }
    }

    pub fn at(self, origin: &Option<Location>) -> Self {
        Self { origin: origin.clone(), ..self }
    }
}

/// `Ok` when the rule holds, and otherwise a [`Problem`] whose two texts are format strings.
macro_rules! require {
    ($holds:expr, $message:literal, $fix:literal) => {
        if $holds { Ok(()) } else { Err($crate::ptx::validate::report::Problem::new(format!($message), format!($fix))) }
    };
}
pub(super) use require;

pub struct Report<'a> {
    source: &'a Arc<Source>,
    /// Each with its line in the PTX.
    errors: Vec<(u32, Finding)>,
    warnings: Vec<(u32, Finding)>,
}

impl<'a> Report<'a> {
    pub fn new(source: &'a Arc<Source>) -> Self {
        Self { source, errors: Vec::new(), warnings: Vec::new() }
    }

    pub fn check(&mut self, line: u32, outcome: Checked) {
        if let Err(problem) = outcome {
            self.refuse(line, problem);
        }
    }

    pub fn refuse(&mut self, line: u32, problem: Problem) {
        self.errors.push((line, self.locate(line, problem)));
    }

    pub fn warn(&mut self, line: u32, problem: Problem) {
        self.warnings.push((line, self.locate(line, problem)));
    }

    fn locate(&self, line: u32, Problem { message, fix, origin }: Problem) -> Finding {
        Finding::new(Kind::InvalidPtx, message).at(&origin.unwrap_or_else(|| self.source.at(line, 0))).fix(fix)
    }

    pub fn finish(self) -> Lint {
        let [errors, warnings] = [self.errors, self.warnings].map(|mut findings| {
            findings.sort_by_key(|(line, _)| *line);
            findings.into_iter().map(|(_, finding)| finding).collect()
        });
        Lint { errors, warnings }
    }
}

/// The candidate that `word` is most likely a slip for.
pub fn nearest<'a>(word: &str, candidates: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    similar_names(word, candidates, word.len().div_ceil(4).min(2)).first().copied()
}
