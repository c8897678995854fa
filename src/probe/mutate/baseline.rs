//! Replays one test's checks on a mutant.

use super::{
    Mutant, MutantStatus, Scope,
    injector::{Injector, subject_of},
    mutant_timeout,
    subject::Subject,
};
use crate::{
    check::{Case, CheckContext, Checker, Invocation, Oracle, Outputs, Run},
    finding::Kind,
    probe::execute::{Record, RecordedCheck, SuiteLoader, TestId},
};
use std::{collections::BTreeSet, sync::Arc, time::Duration};

/// One test that passed, and what it launched.
pub(super) struct Baseline<'a> {
    test: &'a TestId,
    /// Those that passed. The others were meant to fail.
    checks: Vec<(Case, Outputs, Duration)>,
    dispatched: Vec<Invocation>,
    subjects: Vec<Subject>,
    time: Duration,
    stated_only: bool,
    scope: &'a Arc<Scope>,
    context: CheckContext,
}

impl<'a> Baseline<'a> {
    pub fn new(
        test: &'a TestId,
        record: Record,
        time: Duration,
        stated_only: bool,
        scope: &'a Arc<Scope>,
        mut context: CheckContext,
    ) -> Self {
        let passed = |RecordedCheck { case, outcome, time }| Some((case, outcome.ok()?, time));
        let checks: Vec<_> = record.checks.into_iter().filter_map(passed).collect();
        let mut subjects: Vec<Subject> = Vec::new();
        for launch in checks.iter().flat_map(|(case, ..)| &case.invocations).chain(&record.dispatched) {
            if subject_of(launch, &subjects).is_none() {
                subjects.extend(Subject::new(&launch.kernel, scope, &mut context));
            }
        }
        Self { test, checks, dispatched: record.dispatched, subjects, time, stated_only, scope, context }
    }

    fn subject(&self, launch: &Invocation) -> Option<&Subject> {
        subject_of(launch, &self.subjects)
    }

    pub fn mutants(&self) -> BTreeSet<&Mutant> {
        let launches =
            self.checks.iter().flat_map(|(case, outputs, _)| case.invocations.iter().map(move |it| (it, outputs)));
        let checked = launches.filter_map(|(launch, outputs)| {
            let subject = self.subject(launch)?;
            Some(subject.mutants().filter(move |mutant| !subject.spoils_an_input(mutant, launch, outputs)))
        });
        let by_hand = self.dispatched.iter().filter_map(|launch| self.subject(launch));
        let within = by_hand.flat_map(|subject| subject.mutants().filter(|mutant| subject.has_within(mutant)));
        checked.flatten().chain(within).collect()
    }

    pub fn prepare(&self, mutants: &[&Mutant]) {
        self.subjects.iter().for_each(|subject| subject.prepare(mutants, &self.context));
    }

    pub fn forget(&self, mutant: &Mutant) {
        self.subjects.iter().for_each(|subject| subject.forget(mutant));
    }

    /// `None` if the fault makes no valid kernel, or none that this test can launch.
    pub fn status(&self, mutant: &Mutant, may_be_equivalent: bool, loader: &mut SuiteLoader) -> Option<MutantStatus> {
        let injector = Injector::new(mutant, self.scope, &self.context);
        for subject in &self.subjects {
            injector.mutated_kernel(subject).ok()?;
        }
        let test = self.test.name.clone();
        let has_fault = |launch: &Invocation| self.subject(launch).is_some_and(|subject| subject.has(mutant));
        let (mut outputs_changed, mut by_reference) = (false, false);
        for (case, outputs, time) in self.checks.iter().filter(|(case, ..)| case.invocations.iter().any(has_fault)) {
            let mut mutated = injector.mutated_case(case, &self.subjects).ok()?;
            mutated.expectations.paths = Some(vec![mutated.cpu_path()]);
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
            let check = |case: &Case| case.check(&mut Checker::scratch(&self.context, mutant_timeout(*time)));
            match check(&mutated).map_err(|failure| failure.kind()) {
                Ok(after) if after == *outputs => continue,
                Ok(_) => outputs_changed = true,
                Err(Kind::Script | Kind::Internal | Kind::Unsupported) => return None,
                Err(kind) => return Some(MutantStatus::Killed { test, kind, by_reference: false }),
            }
            let needs_answer = |name: &str| !self.stated_only && case.is_scripted() && !is_stated(case, name);
            let unstated: Outputs = outputs.iter().filter(|(name, _)| needs_answer(name)).cloned().collect();
            if !by_reference && !unstated.is_empty() {
                (mutated.expectations.expect, mutated.expectations.oracle) = (unstated, None);
                by_reference = check(&mutated).is_err_and(|failure| failure.kind() == Kind::Mismatch);
            }
        }
        if (outputs_changed || self.dispatched.iter().any(has_fault))
            && let Some(killed) = injector.kill(self.test, self.time, loader)
        {
            return Some(killed);
        } else if by_reference {
            return Some(MutantStatus::Killed { test, kind: Kind::Mismatch, by_reference });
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
