//! Looks into a mismatch: whom it points at, what the wrong lanes share, and what would explain it.
//!
//! It only adds to a finding, and never decides a verdict. An experiment that fails is left unsaid.

mod culprit;
mod patterns;
mod rounding;
mod trace;

pub(super) use culprit::culprit;

use super::{Checker, Invocation, Outputs, Path, Run, mismatch::Comparison, selection::Pieces};
use crate::finding::Finding;
use std::time::Duration;

/// For all the experiments on one mismatch.
const PATIENCE: Duration = Duration::from_secs(10);

/// A path's answer, and the standard that it does not meet.
pub(super) struct Disagreement<'a> {
    pub comparison: &'a Comparison<'a>,
    pub path: Path,
    pub answer: &'a Pieces,
    pub standard: &'a Pieces,
    pub first_lane: usize,
}

impl Disagreement<'_> {
    pub fn explain(&self, mut finding: Finding, checker: Option<&Checker>) -> Finding {
        // Sorted lanes have neither a place nor a thread.
        if self.comparison.unordered || checker.is_some_and(|checker| checker.probing.is_terse) {
            return finding;
        }
        finding.notes.extend(self.patterns().iter().map(|pattern| format!("pattern: {pattern}")));
        let Some(checker) = checker.filter(|_| !self.comparison.is_sampled) else { return finding };
        let mut checker = checker.scratch(PATIENCE.min(checker.deadline.limit));
        if let Some(cause) = self.rounding(&mut checker) {
            finding.notes.push(format!("explained: {cause}"));
        }
        match self.first_difference(&mut checker) {
            Some((what, at)) => {
                finding.notes.push(format!("first difference: {what}"));
                finding.related("the paths first differ here", &at)
            }
            None => finding,
        }
    }

    fn rerun(&self, invocations: &[Invocation], path: Path, checker: &mut Checker) -> Option<Outputs> {
        checker.dispatch(&Run::new(invocations, self.comparison.run.is_sequence).ok()?, path).ok()
    }
}
