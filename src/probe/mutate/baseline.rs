//! Replays one test's checks on a mutant.

use super::{
    Mutant, MutantStatus,
    injector::{Injector, subject_of},
    mutant_timeout,
    subject::Subject,
};
use crate::{
    check::{Case, CheckContext, Checker, Invocation, Oracle, Outputs, Run},
    finding::Kind,
    probe::execute::{Record, RecordedCheck, SuiteLoader, TestId},
};
use std::{collections::BTreeSet, time::Duration};

/// One test that passed, and what it launched.
pub(super) struct Baseline<'a> {
    test: &'a TestId,
    /// Those that passed. The others were meant to fail.
    checks: Vec<(Case, Outputs, Duration)>,
    dispatched: Vec<Invocation>,
    subjects: Vec<Subject>,
    time: Duration,
    stated_only: bool,
    context: CheckContext,
}

impl<'a> Baseline<'a> {
    pub fn new(test: &'a TestId, record: Record, time: Duration, stated_only: bool, mut context: CheckContext) -> Self {
        let passed = |RecordedCheck { case, outcome, time }| Some((case, outcome.ok()?, time));
        let checks: Vec<_> = record.checks.into_iter().filter_map(passed).collect();
        let mut subjects: Vec<Subject> = Vec::new();
        for launch in checks.iter().flat_map(|(case, ..)| &case.invocations).chain(&record.dispatched) {
            if subject_of(launch, &subjects).is_none() {
                subjects.extend(Subject::new(&launch.kernel, &mut context));
            }
        }
        Self { test, checks, dispatched: record.dispatched, subjects, time, stated_only, context }
    }

    fn subject(&self, launch: &Invocation) -> Option<&Subject> {
        subject_of(launch, &self.subjects)
    }

    pub fn mutants(&self) -> BTreeSet<&Mutant> {
        let checked =
            self.checks.iter().flat_map(|(case, ..)| &case.invocations).filter_map(|launch| self.subject(launch));
        let by_hand = self.dispatched.iter().filter_map(|launch| self.subject(launch));
        let within = by_hand.flat_map(|subject| subject.mutants().filter(|mutant| subject.has_within(mutant)));
        checked.flat_map(Subject::mutants).chain(within).collect()
    }

    /// `None` if the fault makes no valid kernel, or none that this test can launch.
    pub fn status(&self, mutant: &Mutant, may_be_equivalent: bool, loader: &mut SuiteLoader) -> Option<MutantStatus> {
        let injector = Injector::new(mutant, &self.context);
        for subject in &self.subjects {
            injector.mutated_kernel(subject).ok()?;
        }
        let test = self.test.name.clone();
        let has_fault = |launch: &Invocation| self.subject(launch).is_some_and(|subject| subject.has(mutant));
        let mut outputs_changed = false;
        for (case, outputs, time) in self.checks.iter().filter(|(case, ..)| case.invocations.iter().any(has_fault)) {
            let mut mutated = injector.mutated_case(case, &self.subjects).ok()?;
            mutated.expectations.paths = Some(vec![mutated.cpu_path()]);
            let needs_answer = |name: &str| !self.stated_only && case.is_scripted() && !is_stated(case, name);
            let unstated: Outputs = outputs.iter().filter(|(name, _)| needs_answer(name)).cloned().collect();
            mutated.expectations.expect.extend(unstated.iter().cloned());
            // The oracle may be slow, so it runs only if the outputs differ from those that it has accepted.
            if let Some(oracle) = mutated.expectations.oracle.take() {
                match mutated.check(&mut Checker::scratch(&self.context, mutant_timeout(*time))) {
                    Ok(after) if after == *outputs => continue,
                    Err(failure) if failure.kind() == Kind::Timeout => {
                        return Some(MutantStatus::Killed { test, kind: Kind::Timeout, by_reference: false });
                    }
                    _ => mutated.expectations.oracle = Some(oracle),
                }
            }
            let mut checker = Checker::scratch(&self.context, mutant_timeout(*time));
            match mutated.check(&mut checker).map_err(|failure| failure.kind()) {
                Ok(after) => outputs_changed |= after != *outputs,
                Err(Kind::Script | Kind::Internal | Kind::Unsupported) => return None,
                Err(kind) => {
                    let buffer = checker.probing.first_mismatch.map(|mismatch| mismatch.buffer);
                    let by_reference = unstated.iter().any(|(name, _)| Some(name) == buffer.as_ref());
                    return Some(MutantStatus::Killed { test, kind, by_reference });
                }
            }
        }
        if (outputs_changed || self.dispatched.iter().any(has_fault))
            && let Some(killed) = injector.kill(self.test, self.time, loader)
        {
            return Some(killed);
        }
        let proof = (may_be_equivalent && !outputs_changed).then(|| self.equivalence(mutant)).flatten();
        Some(proof.map_or(MutantStatus::Survived { test, outputs_changed }, MutantStatus::Equivalent))
    }

    fn equivalence(&self, mutant: &Mutant) -> Option<&'static str> {
        let mut launches = self.checks.iter().flat_map(|(case, ..)| &case.invocations).chain(&self.dispatched);
        launches.try_fold("", |reason, launch| match self.subject(launch).filter(|subject| subject.has(mutant)) {
            Some(subject) => {
                subject.equivalence(mutant, launch.grid(), &mut self.context.fresh(mutant_timeout(self.time)))
            }
            None => Some(reason),
        })
    }
}

/// Whether the check says what the buffer should hold.
fn is_stated(case: &Case, buffer: &str) -> bool {
    let writes = |run: &Run| run.writable_buffers().any(|(name, ..)| name == buffer);
    case.expectations.expect.iter().any(|(name, _)| name == buffer)
        || match &case.expectations.oracle {
            Some(Oracle::Kernel(kernel)) => {
                kernel.signature().params.iter().any(|param| param.name == buffer && param.role.is_writable())
            }
            Some(Oracle::Run(run)) => writes(run),
            None => false,
        }
}
