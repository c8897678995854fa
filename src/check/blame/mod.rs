//! Experiments that explain a mismatch: the kernel is run again, changed or traced.
//!
//! They only add to a finding, and never decide a verdict. An experiment that fails is left unsaid.

mod lanewise;
mod rounding;
mod trace;

use super::{CheckContext, Invocation, Outputs, Path, Run, compare::Disagreement};
use crate::finding::Finding;
use std::time::Duration;

/// For all the experiments on one mismatch.
const TIME_LIMIT: Duration = Duration::from_secs(10);

impl Disagreement<'_> {
    pub fn explained(&self, context: &CheckContext) -> Finding {
        let mut finding = self.with_patterns();
        // Sorted lanes have no thread, and a sampled run is too large to repeat.
        if !self.comparison.order.is_in_place() || self.comparison.is_sampled {
            return finding;
        }
        let context = &mut context.fresh(TIME_LIMIT.min(context.deadline.limit));
        finding.notes.extend(self.rounding(context).map(|cause| format!("explained: {cause}")));
        let Some((what, at)) = self.first_difference(context) else { return finding };
        finding.notes.push(format!("first difference: {what}"));
        finding.related("the paths first differ here", &at)
    }

    fn rerun(&self, invocations: &[Invocation], path: Path, context: &mut CheckContext) -> Option<Outputs> {
        context.dispatch(&Run::new(invocations, self.comparison.run.is_sequence).ok()?, path).ok()
    }
}
