//! Puts one fault into every launch that has its place. Oracles are no launches.

use super::{Mutant, MutantStatus, patience, subject::Subject};
use crate::{
    check::{Case, Checked, Checker, Interceptor, Invocation, Kernel, Outputs, Probing},
    probe::execute::{SuiteLoader, TestId},
};
use std::{cell::RefCell, rc::Rc, time::Duration};

pub(super) struct Planter {
    mutant: Mutant,
    checker: RefCell<Checker>,
    /// Each kernel met so far, and what stands in for it.
    mutated: RefCell<Vec<[Rc<Kernel>; 2]>>,
}

impl Planter {
    pub fn new(mutant: &Mutant, checker: &Checker) -> Self {
        Self {
            mutant: mutant.clone(),
            checker: checker.scratch(checker.deadline.limit).into(),
            mutated: RefCell::default(),
        }
    }

    /// Runs the whole test, which `usually` takes so long. `None` if it passes.
    pub fn kill(self, test: &TestId, usually: Duration, loader: &mut SuiteLoader) -> Option<MutantStatus> {
        let probing = Probing { interceptor: Some(Rc::new(self)), is_terse: true, ..Probing::default() };
        let kind = loader.run(test, probing, Some(patience(usually))).findings().first()?.kind();
        (kind != crate::finding::Kind::Internal).then(|| MutantStatus::Killed {
            test: test.name.clone(),
            kind,
            by_reference: false,
        })
    }

    pub fn learn(&self, subject: &Subject) -> Checked<Rc<Kernel>> {
        if let Some([_, mutated]) =
            self.mutated.borrow().iter().find(|[original, _]| Rc::ptr_eq(original, &subject.kernel))
        {
            return Ok(mutated.clone());
        }
        let mutated = subject.mutated(&self.mutant, &mut self.checker.borrow_mut())?;
        self.mutated.borrow_mut().push([subject.kernel.clone(), mutated.clone()]);
        Ok(mutated)
    }

    pub fn case<'s>(&self, case: &Case, subject: impl Fn(&Invocation) -> Option<&'s Subject>) -> Checked<Case> {
        let mut invocations = Vec::new();
        for launch in &case.invocations {
            let Some(subject) = subject(launch) else {
                invocations.push(launch.clone());
                continue;
            };
            invocations.push(Invocation { kernel: self.learn(subject)?, ..launch.clone() });
            invocations.extend(subject.aftermath(&self.mutant, launch)?);
        }
        Ok(Case { invocations, ..case.clone() })
    }
}

impl Interceptor for Planter {
    fn check(&self, case: Case, checker: &mut Checker) -> Checked<Outputs> {
        let subjects: Vec<Subject> =
            case.invocations.iter().flat_map(|launch| Subject::new(&launch.kernel, checker)).collect();
        let subject = |launch: &Invocation| subjects.iter().find(|subject| Rc::ptr_eq(&subject.kernel, &launch.kernel));
        self.case(&case, subject).unwrap_or(case).check(checker)
    }

    fn dispatch(&self, launch: &mut Invocation) {
        let subject = Subject::new(&launch.kernel, &mut self.checker.borrow_mut());
        if let Ok(mutated) = subject.and_then(|subject| self.learn(&subject)) {
            launch.kernel = mutated;
        }
    }

    fn is_faithful(&self) -> bool {
        false
    }
}
