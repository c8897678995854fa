//! What the checks that pass have reached: operations, edge values and branches.
//!
//! Each check is run again on the CPU with instrumented kernels. A [`Fact`] is one thing that can be covered, and an
//! instrumented kernel sets a byte in its log when it covers one. Facts that are already covered are not logged again.

mod foreign;
mod operation;
mod scripted;

pub use operation::{Form, Operation};

use super::{
    ProbeError, TestList,
    execute::{SuiteLoader, TestId},
};
use crate::{
    base::Location,
    check::{Binding, Case, CheckContext, Checked, Failure, Invocation, Kernel, Run},
    data::{Edge, Type},
    ir::Role,
    runner::TestResult,
    script::{Verdict, guarded},
};
use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};
use std::{io, rc::Rc};

/// How many times its test's time limit a check may take while it logs.
const SLOWDOWN: u32 = 10;

/// All the kernels that one place in a script defines under one name count as one.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct KernelName {
    pub name: String,
    pub at: Location,
}

impl KernelName {
    fn of(kernel: &Kernel) -> Self {
        Self { name: kernel.signature().name.clone(), at: kernel.signature().at.clone() }
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Branch {
    pub kernel: KernelName,
    pub at: Location,
    pub fork: Fork,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Fork {
    /// The condition of a `when`.
    When,
    /// The condition under which a thread leaves a loop.
    LoopExit,
    /// A predicated PTX instruction. Those of different builds cannot be matched, so each build counts by itself.
    Guard { spelling: String, offset: usize, build: blake3::Hash },
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Fact {
    Ran(Operation),
    /// An edge value was among the operation's operands.
    Met(Operation, Edge),
    /// The branch's condition had this value.
    Went(Branch, bool),
    /// The kernel's buffer of this name held an edge value at the launch.
    Held(KernelName, String, Type, Edge),
}

/// Each fact that the kernels could cover, and whether one has.
#[derive(Default)]
pub struct Coverage(FxHashMap<Fact, bool>);

#[derive(Default)]
pub struct KernelCoverage {
    /// Two for each branch.
    pub ways: usize,
    pub missed: Vec<(Branch, bool)>,
    /// For each buffer that starts with a value, the classes that it never held.
    pub inputs: Vec<(String, Type, Vec<Edge>)>,
}

pub enum CoverageEvent {
    /// A test has ended. Its launches outside a `check` do not count, as nothing need look at their outputs.
    Test { result: Box<TestResult>, unchecked_launches: usize },
    /// A check that passed, but could not be run with logs.
    Unmeasured(Location, Failure),
}

pub fn measure(list: &TestList, report: impl FnMut(CoverageEvent) -> io::Result<()>) -> Result<Coverage, ProbeError> {
    let shared = SharedCoverage::default();
    let work = |loader: &mut SuiteLoader, test: &TestId, send: &dyn Fn(CoverageEvent)| {
        let (result, record) = loader.record(test);
        let has_passed = matches!(result.verdict, Verdict::Passed);
        for check in record.checks.iter().filter(|check| has_passed && check.outcome.is_ok()) {
            let mut context = loader.context().fresh(list.settings.timeout.saturating_mul(SLOWDOWN));
            if let Err(failure) = guarded(|| shared.measure_check(&check.case, &mut context)).flatten() {
                send(CoverageEvent::Unmeasured(check.case.at.clone(), failure));
            }
        }
        send(CoverageEvent::Test { result: result.into(), unchecked_launches: record.dispatched.len() });
    };
    list.for_each(&list.tests, work, report)?;
    Ok(std::mem::take(&mut *shared.0.lock()))
}

#[derive(Default)]
struct SharedCoverage(Mutex<Coverage>);

impl SharedCoverage {
    /// Registers the facts as possible, and gives those that are not covered yet.
    fn uncovered(&self, facts: impl IntoIterator<Item = Fact>) -> Vec<Fact> {
        let mut shared = self.0.lock();
        facts.into_iter().filter(|fact| !*shared.0.entry(fact.clone()).or_default()).collect()
    }

    fn measure_check(&self, case: &Case, context: &mut CheckContext) -> Checked<()> {
        let (mut steps, mut logs) = (Vec::<Invocation>::new(), Vec::new());
        for (step, launch) in case.invocations.iter().enumerate() {
            self.measure_inputs(launch);
            let log = format!("vyre_script_coverage_{step}");
            let earlier = case.invocations[..step].iter().position(|other| Rc::ptr_eq(&other.kernel, &launch.kernel));
            let (logging, facts) = match (launch.kernel.program(), earlier) {
                (Some(program), _) => {
                    match self.uncovered(scripted::possible(program, &KernelName::of(&launch.kernel))) {
                        facts if facts.is_empty() => (launch.clone(), facts),
                        facts => (scripted::logging(launch, program, &facts, &log)?, facts),
                    }
                }
                // A module's variables last from step to step, so this step must reuse the module that has the log.
                (None, Some(earlier)) => {
                    (Invocation { kernel: steps[earlier].kernel.clone(), ..launch.clone() }, Vec::new())
                }
                (None, None) => {
                    let (kernel, facts) = foreign::logging(&launch.kernel, &log, context)?;
                    (Invocation { kernel, ..launch.clone() }, facts)
                }
            };
            steps.push(logging);
            logs.extend((!self.uncovered(facts.iter().cloned()).is_empty()).then_some((log, facts)));
        }
        if logs.is_empty() {
            return Ok(());
        }
        let sample = case.expectations.sample.filter(|_| steps.len() == 1);
        let left = context.final_memory(&Run::new(&steps, case.is_sequence)?, case.cpu_path(), sample)?;
        for (log, facts) in logs {
            let bytes = left.get(&log).into_iter().flat_map(|log| log.data().iter());
            let covered = facts.into_iter().zip(bytes).filter(|(_, byte)| **byte != 0);
            self.0.lock().0.extend(covered.map(|(fact, _)| (fact, true)));
        }
        Ok(())
    }

    fn measure_inputs(&self, launch: &Invocation) {
        let signature = launch.kernel.signature();
        // The buffers of `elementwise` are left out: the script declares none, and its operands are covered anyway.
        for param in signature.params.iter().filter(|param| param.role != Role::Scalar && param.at != signature.at) {
            let Some(Binding::Data(data)) = launch.bindings.get(&param.name) else { continue };
            let fact = |edge| Fact::Held(KernelName::of(&launch.kernel), param.name.clone(), param.ty, edge);
            for edge in Edge::all(param.ty).filter(|&edge| !self.uncovered([fact(edge)]).is_empty()) {
                if edge.is_in(data) {
                    self.0.lock().0.insert(fact(edge), true);
                }
            }
        }
    }
}

impl Coverage {
    fn has(&self, fact: &Fact) -> bool {
        self.0.get(fact) == Some(&true)
    }

    pub fn has_run(&self, operation: Operation) -> bool {
        self.has(&Fact::Ran(operation))
    }

    /// The classes of value that were never among its operands.
    pub fn unmet(&self, operation: Operation) -> Vec<Edge> {
        operation.edges().filter(|&edge| !self.has(&Fact::Met(operation, edge))).collect()
    }

    /// In the order of their places.
    pub fn kernels(&self) -> Vec<(KernelName, KernelCoverage)> {
        let (mut kernels, mut inputs) = (FxHashMap::<KernelName, KernelCoverage>::default(), FxHashSet::default());
        for (fact, &is_covered) in &self.0 {
            match fact {
                Fact::Went(branch, way) => {
                    let kernel = kernels.entry(branch.kernel.clone()).or_default();
                    kernel.ways += 1;
                    kernel.missed.extend((!is_covered).then(|| (branch.clone(), *way)));
                }
                Fact::Held(kernel, name, ty, _) => _ = inputs.insert((kernel, name, *ty)),
                Fact::Ran(_) | Fact::Met(..) => {}
            }
        }
        for (kernel, name, ty) in inputs {
            let unmet = Edge::all(ty).filter(|&edge| !self.has(&Fact::Held(kernel.clone(), name.clone(), ty, edge)));
            kernels.entry(kernel.clone()).or_default().inputs.push((name.clone(), ty, unmet.collect()));
        }
        let mut kernels = Vec::from_iter(kernels);
        kernels.sort_by(|(a, _), (b, _)| (a.at.key(), &a.name).cmp(&(b.at.key(), &b.name)));
        for (_, kernel) in &mut kernels {
            kernel.missed.sort_by(|(a, a_way), (b, b_way)| (a.at.key(), a_way).cmp(&(b.at.key(), b_way)));
            kernel.inputs.sort_by_key(|(name, ty, _)| (name.clone(), *ty as u8));
        }
        kernels
    }
}
