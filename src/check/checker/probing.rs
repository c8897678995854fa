//! How a probe sees the launches of a test, and puts its own in their place.

use super::{Checker, Expectations};
use crate::{
    base::Location,
    check::{Checked, Failure, Invocation, Mismatch, Outputs, Path, Run},
    data::{Tensor, Tolerance},
};
use std::rc::Rc;

/// One `check`, as data that can be changed and run again.
#[derive(Clone)]
pub struct Case {
    pub invocations: Vec<Invocation>,
    pub is_sequence: bool,
    pub expectations: Expectations,
    pub at: Location,
}

impl Case {
    pub fn run(&self) -> Checked<Run> {
        Run::new(&self.invocations, self.is_sequence)
    }

    /// Waits for the verdict.
    pub fn check(&self, checker: &mut Checker) -> Checked<Outputs> {
        let outputs = checker.check(self.run()?, self.expectations.clone(), &self.at)?;
        checker.settle().map(|()| outputs)
    }

    pub fn is_scripted(&self) -> bool {
        self.invocations.iter().all(|invocation| invocation.kernel.program().is_some())
    }

    /// The fastest path on the CPU that can run it.
    pub fn cpu_path(&self) -> Path {
        if self.is_scripted() { Path::Reference } else { Path::Emulator }
    }
}

pub trait Interceptor {
    /// Stands in for a script's `check`.
    fn check(&self, case: Case, checker: &mut Checker) -> Checked<Outputs>;

    /// Sees a launch that the script makes with `dispatch`.
    fn dispatch(&self, _invocation: &mut Invocation) {}

    /// Sees the sanitizer find fault with such a launch.
    fn dispatch_failed(&self, _case: Case, _failure: &Failure) {}

    /// Sees an assertion fail on two tensors of one shape.
    fn tensors_differ(&self, _tensors: [&Tensor; 2], _tolerance: Tolerance) {}

    /// Whether the script's results are its own, and so may be saved.
    fn is_faithful(&self) -> bool {
        true
    }
}

#[derive(Default)]
pub struct Probing {
    pub interceptor: Option<Rc<dyn Interceptor>>,
    /// Mismatches are not looked into, as nobody will read of them.
    pub is_terse: bool,
    pub first_mismatch: Option<Mismatch>,
}

impl Checker {
    /// A check that a script asks for.
    pub fn check_intercepted(&mut self, run: Run, expectations: Expectations, at: &Location) -> Checked<Outputs> {
        let Some(interceptor) = self.probing.interceptor.clone() else { return self.check(run, expectations, at) };
        let Run { invocations, is_sequence, .. } = run;
        interceptor.check(Case { invocations, is_sequence, expectations, at: at.clone() }, self)
    }

    /// A launch that a script dispatches by hand.
    pub fn intercepted(&self, mut invocation: Invocation) -> Invocation {
        self.probing.interceptor.iter().for_each(|interceptor| interceptor.dispatch(&mut invocation));
        invocation
    }
}
