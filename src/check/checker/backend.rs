//! The part of a check that judges a back end's paths. They are held to our reference as it is under that back end's
//! rules, and so apart from our own paths.

use super::{Checker, Expectations, expected::Expected};
use crate::{
    backend::Route,
    base::Location,
    check::{
        CheckContext, Checked, Outputs, Path, Run,
        engines::{ptx_file_name, read_back, run_on_cpu},
    },
    data::{Bound, Tensor, Tolerance},
    finding::Kind,
};
use itertools::Itertools;

impl Checker {
    pub(super) fn check_backend(
        &mut self,
        run: Run,
        paths: &[Path],
        mut expectations: Expectations,
        at: &Location,
    ) -> Checked<Outputs> {
        expectations.tolerance = self.context.tolerance_of_backend(&expectations)?;
        let outer = std::mem::replace(&mut self.context.follows_backend_rules, true);
        let outputs = self.check_on(run.clone(), paths, expectations, at, super::Remaining::Nothing);
        self.context.follows_backend_rules = outer;
        let rules = self.context.backend()?.iter().flat_map(|it| &it.rules).map(|rule| &rule.name).join(", ");
        outputs.map_err(|mut failure| {
            if failure.kind() == Kind::Mismatch && !rules.is_empty() && run.is_scripted() {
                failure.findings[0].notes.push(format!("the reference follows the back end's rules: {rules}"));
            }
            // Races are told only when every path has run.
            let place = failure.findings[0].at.as_ref().map(|at| &at.source.path);
            let is_there = |path: &&Path| {
                matches!(path, Path::Backend(_, Route::Ptx)) && place.is_some_and(|it| *it == *ptx_file_name(**path))
            };
            match paths.iter().find(is_there) {
                Some(&path) => failure.on(path, &run.steps),
                None => failure,
            }
        })
    }
}

impl CheckContext {
    /// It is the back end's own for an approximate operation, unless the check states one.
    pub fn tolerance_of_backend(&mut self, expectations: &Expectations) -> Checked<Tolerance> {
        let own = self.backend()?.zip(expectations.approximate).and_then(|(backend, op)| backend.accuracy(op));
        Ok(own.map_or(expectations.tolerance, Tolerance::Ulp))
    }

    /// Where a stated lane is right by our rules, and the back end's give another value, that value takes its place.
    /// `by_rules` are the reference's outputs under them.
    pub(super) fn restate_expected(
        &mut self,
        run: &Run,
        sample: Option<usize>,
        expected: &mut [Expected],
        by_rules: &Outputs,
        bound: impl Fn(usize) -> Bound,
    ) -> Checked<()> {
        let mut plain = CheckContext { follows_backend_rules: false, ..self.fresh(self.deadline.left()) };
        let mut ours = None;
        for stated in expected.iter_mut().filter(|it| it.source == "expect") {
            let Some(index) = run.written().position(|(buffer, _)| buffer == stated.buffer) else { continue };
            let (want, (name, theirs), bound) = (&stated.tensor, &by_rules[index], bound(stated.buffer));
            if theirs.bytes() == want.bytes() {
                continue;
            }
            // By our rules the kernel may have no answer, as when it goes out of bounds.
            let Some(ours) = ours.get_or_insert_with(|| run_on_cpu(run, Path::Reference, sample, &mut plain).ok())
            else {
                break;
            };
            let ours = read_back(&run.buffers[stated.buffer], &ours[stated.buffer])?;
            let is_restated = |lane| {
                let own = ours.at(lane);
                !Tolerance::EXACT.accepts(theirs.at(lane), own) && bound.at(lane, want.ty()).accepts(own, want.at(lane))
            };
            let count = (0..want.len()).filter(|&lane| is_restated(lane)).count();
            if count > 0 {
                let lane = |lane| if is_restated(lane) { theirs.at(lane).bits } else { want.at(lane).bits };
                stated.tensor = Tensor::tabulate(want.ty(), want.len(), lane)?;
                stated.exact = stated.tensor.clone();
                self.tally
                    .notes
                    .push(format!("in {count} lanes of `{name}`, the back end's rules take the place of `expect`"));
            }
        }
        Ok(())
    }
}
