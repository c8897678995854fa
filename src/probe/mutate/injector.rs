//! Injects one fault into every launch whose kernel has the fault's source line. Oracles are left unchanged.

use super::{
    Mutant, MutantStatus, Scope, mutant_timeout,
    subject::{Mutated, Subject},
};
use crate::{
    base::RunContext,
    check::{Case, CheckContext, Checked, Checker, Interceptor, Invocation, Kernel, Outputs, Probing},
    finding::Kind,
    probe::execute::{SuiteLoader, TestId},
};
use std::{cell::RefCell, rc::Rc, sync::Arc, time::Duration};

pub(super) struct Injector {
    mutant: Mutant,
    scope: Arc<Scope>,
    context: RefCell<CheckContext>,
    /// Each kernel met so far, and what stands in for it.
    mutated: RefCell<Vec<(Rc<Kernel>, Mutated)>>,
}

impl Injector {
    pub fn new(mutant: &Mutant, scope: &Arc<Scope>, context: &CheckContext) -> Self {
        let context = context.fresh(context.deadline.limit).into();
        Self { mutant: mutant.clone(), scope: scope.clone(), context, mutated: RefCell::default() }
    }

    /// Runs the whole test, which `usually` takes so long. `None` if it passes.
    pub fn kill(self, test: &TestId, usually: Duration, loader: &mut SuiteLoader) -> Option<MutantStatus> {
        let (scope, injector) = (self.scope.clone(), Rc::new(self));
        let mut run = || {
            let probing = Probing { interceptor: Some(injector.clone()), is_terse: true, ..Probing::default() };
            RunContext::expendably(|| loader.run(test, probing, Some(mutant_timeout(usually))))
        };
        // A wrong count can make a script take all the memory. To see whether this one did, it is run again alone.
        let beside_others = {
            let _shared = scope.running_scripts.read();
            run()
        };
        let alone = || {
            let _alone = scope.running_scripts.write();
            run()
        };
        let kind = match beside_others.or_else(alone) {
            Some(result) => result.findings().first()?.kind(),
            None => Kind::Script,
        };
        (kind != Kind::Internal).then(|| MutantStatus::Killed { test: test.name.clone(), kind, by_reference: false })
    }

    pub fn mutated_kernel(&self, subject: &Subject) -> Checked<Mutated> {
        let is_original = |(original, _): &&(Rc<Kernel>, Mutated)| Rc::ptr_eq(original, &subject.kernel);
        if let Some((_, mutated)) = self.mutated.borrow().iter().find(is_original) {
            return Ok(mutated.clone());
        }
        let mutated = subject.mutated(&self.mutant, &mut self.context.borrow_mut())?;
        self.mutated.borrow_mut().push((subject.kernel.clone(), mutated.clone()));
        Ok(mutated)
    }

    pub fn mutated_case(&self, case: &Case, subjects: &[Subject]) -> Checked<Case> {
        let mut invocations = Vec::new();
        for launch in &case.invocations {
            let Some(subject) = subject_of(launch, subjects) else {
                invocations.push(launch.clone());
                continue;
            };
            invocations.push(self.mutated_kernel(subject)?.in_place_of(launch));
            invocations.extend(subject.overwriting_launch(&self.mutant, launch)?);
        }
        Ok(Case { invocations, ..case.clone() })
    }
}

pub(super) fn subject_of<'s>(launch: &Invocation, subjects: &'s [Subject]) -> Option<&'s Subject> {
    subjects.iter().find(|subject| Rc::ptr_eq(&subject.kernel, &launch.kernel))
}

impl Interceptor for Injector {
    fn check(&self, case: Case, checker: &mut Checker) -> Checked<Outputs> {
        let subjects: Vec<Subject> = case
            .invocations
            .iter()
            .flat_map(|launch| Subject::new(&launch.kernel, &self.scope, &mut checker.context))
            .collect();
        self.mutated_case(&case, &subjects).unwrap_or(case).check(checker)
    }

    fn dispatch(&self, launch: &mut Invocation) {
        let subject = Subject::new(&launch.kernel, &self.scope, &mut self.context.borrow_mut());
        if let Some(mutated) = subject.and_then(|subject| self.mutated_kernel(&subject).ok()) {
            *launch = mutated.in_place_of(launch);
        }
    }

    fn is_faithful(&self) -> bool {
        false
    }
}
