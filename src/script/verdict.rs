//! How a test ended.

use crate::{
    base::Location,
    check::{Checker, Failure, Kernel, Tally},
    finding::{Finding, Kind},
};
use std::rc::Rc;

pub const NOTHING_CHECKED: &str = "this test compared and asserted nothing";

#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub enum Verdict {
    Passed,
    Skipped(String),
    Failed(Failure),
}

impl Verdict {
    /// Under `--strict`, where warnings are findings.
    pub fn counting(self, warnings: &[Finding]) -> Self {
        match self {
            Self::Failed(mut failure) => {
                failure.findings.extend_from_slice(warnings);
                Self::Failed(failure)
            }
            _ if !warnings.is_empty() => Self::Failed(warnings.to_vec().into()),
            verdict => verdict,
        }
    }
}

pub struct Settled {
    pub verdict: Verdict,
    pub tally: Tally,
    pub launched: Vec<Rc<Kernel>>,
}

impl From<Verdict> for Settled {
    fn from(verdict: Verdict) -> Self {
        Self { verdict, tally: Tally::default(), launched: Vec::new() }
    }
}

/// A test whose script has ended, though the GPU may still be working on its checks.
pub struct Unsettled {
    pub checker: Checker,
    /// The verdict so far, without the checks that are still running.
    pub(super) verdict: Verdict,
    pub(super) launched: Vec<Rc<Kernel>>,
    pub(super) expected_failure: Option<String>,
    pub(super) is_strict: bool,
    /// The declaration; `None` for a file's top level.
    pub test: Option<Location>,
}

impl Unsettled {
    pub fn settle(mut self) -> Settled {
        let (settled, lacking) = (self.checker.settle(), self.checker.context.tally.lacking.take());
        let verdict = match (settled, self.verdict, &self.test) {
            // That check came before whatever else the script met.
            (Err(failure), ..) => Verdict::Failed(failure),
            (Ok(()), Verdict::Passed, _) if lacking.is_some() => Verdict::Skipped(lacking.unwrap_or_default()),
            (Ok(()), Verdict::Passed, Some(at)) if self.checker.context.tally.verdicts == 0 => {
                let fix = "`check` a launch, giving `expect` or `oracle` if the kernel is from a file; or `sanitize` it, or `assert` something";
                Verdict::Failed(Failure::mistake(NOTHING_CHECKED, fix).at(at))
            }
            (Ok(()), verdict, _) => verdict,
        };
        let verdict = match (verdict, self.expected_failure, &self.test) {
            (Verdict::Passed, Some(why), Some(at)) => {
                let finding =
                    Finding::new(Kind::Assertion, format!("this test passed, but was expected to fail: {why}"));
                Verdict::Failed(finding.at(at).fix("remove `expect_failure`").into())
            }
            // A mistake in the script would hide whether the known fault is still there.
            (Verdict::Failed(failure), Some(why), _) if !failure.unavailable && !failure.kind().is_mistake() => {
                Verdict::Skipped(format!("fails as expected ({}): {why}", failure.kind()))
            }
            (verdict, ..) => verdict,
        };
        let verdict = if self.is_strict { verdict.counting(&self.checker.context.tally.warnings) } else { verdict };
        let verdict = match (verdict, self.checker.golden_test.take(), &self.test) {
            (Verdict::Passed, Some(golden_test), Some(at)) => golden_test
                .close(&mut self.checker.context.tally)
                .map_or_else(|failure| Verdict::Failed(failure.at(at)), |()| Verdict::Passed),
            (verdict, ..) => verdict,
        };
        Settled { verdict, tally: self.checker.context.tally, launched: self.launched }
    }
}
