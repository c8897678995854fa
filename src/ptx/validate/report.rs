//! Gathers what the checks object to.

use crate::{
    base::{Source, similar_names},
    finding::Finding,
};
use itertools::Itertools;
use std::sync::Arc;

pub type Checked<T = ()> = Result<T, Finding>;

/// `Ok` when the rule holds, and otherwise a finding whose message and fix are format strings.
macro_rules! require {
    ($holds:expr, $message:literal, $fix:literal) => {
        if $holds { Ok(()) } else { Err($crate::ptx::invalid(format!($message), format!($fix))) }
    };
}
pub(super) use require;

/// Both lists are in the file's order.
#[derive(Debug, Default)]
pub struct Lint {
    pub errors: Vec<Finding>,
    pub warnings: Vec<Finding>,
}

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

    pub fn refuse(&mut self, line: u32, problem: Finding) {
        self.errors.push((line, problem.at(&self.source.at(line, 0))));
    }

    pub fn warn(&mut self, line: u32, problem: Finding) {
        self.warnings.push((line, problem.at(&self.source.at(line, 0))));
    }

    pub fn finish(self) -> Lint {
        let in_order = |all: Vec<(u32, Finding)>| all.into_iter().sorted_by_key(|it| it.0).map(|it| it.1).collect();
        Lint { errors: in_order(self.errors), warnings: in_order(self.warnings) }
    }
}

/// The candidate that `word` is most likely a slip for.
pub fn nearest<'a>(word: &str, candidates: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    similar_names(word, candidates, word.len().div_ceil(4).min(2)).first().copied()
}
