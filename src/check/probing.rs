//! How a probe sees the launches of a test, and puts its own in their place.

use super::{
    Binding, Checked, Checker, Code, Expectations, Invocation, Kernel, Path, Run,
    engine::{Answer, engine},
    selection::Selection,
};
use crate::{
    base::Location,
    data::{Scalar, Tensor, Tolerance},
    ir::Editor,
};
use std::rc::Rc;

/// The writable buffers, by name.
pub type Outputs = Vec<(String, Tensor)>;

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

    /// Sees an assertion fail on two tensors of one shape.
    fn tensors_differ(&self, _tensors: [&Tensor; 2], _tolerance: Tolerance) {}

    /// Whether the script's results are its own, and so may be saved.
    fn is_faithful(&self) -> bool {
        true
    }
}

/// A buffer that did not hold what it should.
#[derive(Clone, Debug)]
pub struct Mismatch {
    pub buffer: String,
    pub path: Path,
    /// `expect`, `oracle` or a path.
    pub author: String,
    pub first_lane: usize,
    /// What that lane should hold.
    pub want: Scalar,
    pub tolerance: Tolerance,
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

    /// Starts a run on one path, to read back only the buffers that are named.
    pub fn begin(&mut self, run: Run, path: Path, wanted: &[&str]) -> Checked<StartedRun> {
        let buffers = wanted.iter().map(|name| run.writable(name, "a probe")).collect::<Checked<Vec<_>>>()?;
        let selection = Selection::of(&run, buffers);
        Ok(StartedRun { answer: engine(path).start(&run, &selection, self)?, run, selection })
    }

    /// A checker for experiments, which leave no trace on this one.
    pub fn scratch(&self, timeout: std::time::Duration) -> Self {
        let mut checker = Self::new(self.devices.clone(), self.paths.clone(), timeout);
        checker.probing.is_terse = true;
        checker
    }
}

/// A run that the GPU may still be working on.
pub struct StartedRun {
    run: Run,
    selection: Selection,
    answer: Answer,
}

impl StartedRun {
    /// The buffers, in the order in which they were named.
    pub fn finish(self, checker: &mut Checker) -> Checked<Vec<Tensor>> {
        Ok(self.answer.wait(&self.run, &self.selection, checker)?.concat())
    }
}

impl Invocation {
    /// The same launch of an edited program, whose added buffer `log` starts as zeros.
    pub fn with_log(&self, edited: Editor, log: &str) -> Checked<Self> {
        let (program, mut launch) = (edited.finish()?, self.clone());
        for param in program.signature.params.iter().filter(|param| param.name == log) {
            launch.bindings.insert(log.into(), Binding::Data(Tensor::tabulate(param.ty, param.len, |_| 0)?));
        }
        (launch.kernel, launch.options.grid) = (Rc::new(Kernel::new(Code::Scripted(program))), Some(self.grid()));
        Ok(launch)
    }
}

impl Expectations {
    /// No more than that the paths agree.
    pub fn within(tolerance: Tolerance) -> Self {
        let (expect, oracle, ranges, unordered, paths, sample) = Default::default();
        Self { tolerance, expect, oracle, ranges, unordered, paths, sample }
    }
}
