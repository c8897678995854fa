//! Tests the tests: plants one fault at a time in the kernels that they launch, and sees whether any fails.
//!
//! A test runs once as it is. Its checks are then replayed on each mutant, against the answers of that
//! run. Only a mutant that passes them with other outputs needs the script again, for its assertions.

mod foreign;
mod proof;
mod scripted;
mod subject;

use super::{
    ProbeError, Survey,
    survey::{Chosen, Loader, Record, RecordedCheck},
};
use crate::{
    check::{Bench, Case, Checked, Invocation, Kernel, Oracle, Outputs, Probing, Run, Watcher},
    data::Location,
    runner::TestResult,
    sanitize::{Alarm, Kind},
    script::Verdict,
};
use std::{
    cell::RefCell,
    cmp::Ordering,
    collections::{BTreeMap, BTreeSet},
    io,
    rc::Rc,
    sync::{Mutex, PoisonError},
    time::Duration,
};
use subject::Subject;

/// A test whose checks take longer waits, to try only the mutants that quicker ones have left.
const QUICK: Duration = Duration::from_millis(30);

/// A fault at a place in a source file, wherever that place is used.
#[derive(Clone)]
pub struct Mutant {
    pub at: Location,
    pub what: String,
}

impl Ord for Mutant {
    fn cmp(&self, other: &Self) -> Ordering {
        (self.at.key(), &self.what).cmp(&(other.at.key(), &other.what))
    }
}

impl PartialOrd for Mutant {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Mutant {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Mutant {}

#[derive(Clone)]
pub enum Fate {
    /// With the reason.
    Equivalent(&'static str),
    /// `test` launched it; with `was_wrong`, that test passed although the outputs changed.
    Survived { test: String, was_wrong: bool },
    /// With `by_reference`, the test states no answer, and the unmutated program's stood in.
    Killed { test: String, kind: Kind, by_reference: bool },
}

impl Fate {
    /// Of the fates that a mutant meets in several tests, the highest counts.
    fn rank(&self) -> u8 {
        match self {
            Self::Equivalent(_) => 0,
            Self::Survived { was_wrong, .. } => 1 + u8::from(*was_wrong),
            Self::Killed { .. } => 3,
        }
    }
}

pub enum News {
    /// A test has been through its mutants. One that did not pass as it stands has judged none.
    Test(TestResult),
    /// The killed come as they are found, and the others at the end.
    Mutant(Mutant, Fate),
}

/// With `stated_only`, the unmutated reference does not stand in for an answer that a test leaves out.
pub fn mutate(
    survey: &Survey,
    stated_only: bool,
    mut report: impl FnMut(News) -> io::Result<()>,
) -> Result<(), ProbeError> {
    let fates = Mutex::new(BTreeMap::<Mutant, Fate>::new());
    let known = || fates.lock().unwrap_or_else(PoisonError::into_inner);
    let slow = Mutex::new(Vec::new());
    let work = |may_wait: bool, loader: &mut Loader, test: &Chosen, tell: &dyn Fn(News)| {
        let (result, record) = loader.record(test);
        if matches!(result.verdict, Verdict::Passed) {
            let cost: Duration = record.checks.iter().map(|check| check.time).sum();
            if may_wait && cost > QUICK {
                return slow.lock().unwrap_or_else(PoisonError::into_inner).push((cost, test.clone()));
            }
            let trial = Trial::new(test, record, result.time, stated_only, loader.bench());
            for mutant in trial.mutants() {
                let rank = known().get(mutant).map(Fate::rank);
                if rank == Some(3) {
                    continue;
                }
                let Some(fate) =
                    trial.fate(mutant, rank.is_none_or(|rank| rank == 0), loader).filter(|_| !Alarm::any())
                else {
                    continue;
                };
                let mut known = known();
                if known.get(mutant).is_none_or(|earlier| earlier.rank() < fate.rank()) {
                    known.insert(mutant.clone(), fate.clone());
                    if matches!(fate, Fate::Killed { .. }) {
                        tell(News::Mutant(mutant.clone(), fate));
                    }
                }
            }
        }
        tell(News::Test(result));
    };
    survey.for_each(&survey.tests, |loader, test, tell| work(true, loader, test, tell), &mut report)?;
    let mut waiting = std::mem::take(&mut *slow.lock().unwrap_or_else(PoisonError::into_inner));
    waiting.sort_by_key(|(cost, _)| *cost);
    let waiting = Vec::from_iter(waiting.into_iter().map(|(_, test)| test));
    survey.for_each(&waiting, |loader, test, tell| work(false, loader, test, tell), &mut report)?;
    let mut alive = std::mem::take(&mut *known()).into_iter().filter(|(_, fate)| !matches!(fate, Fate::Killed { .. }));
    Ok(alive.try_for_each(|(mutant, fate)| report(News::Mutant(mutant, fate)))?)
}

/// One test that passed, and what it launched.
struct Trial<'a> {
    test: &'a Chosen,
    /// Those that passed. The others were meant to fail.
    checks: Vec<(Case, Outputs, Duration)>,
    dispatched: Vec<Invocation>,
    subjects: Vec<Subject>,
    time: Duration,
    stated_only: bool,
    bench: Bench,
}

/// A mutant that takes this long has lost the end of a loop.
fn patience(usual: Duration) -> Duration {
    usual * 20 + Duration::from_secs(2)
}

impl<'a> Trial<'a> {
    fn new(test: &'a Chosen, record: Record, time: Duration, stated_only: bool, mut bench: Bench) -> Self {
        let passed = |RecordedCheck { case, outcome, time }| Some((case, outcome.ok()?, time));
        let checks: Vec<_> = record.checks.into_iter().filter_map(passed).collect();
        let mut subjects: Vec<Subject> = Vec::new();
        for launch in checks.iter().flat_map(|(case, ..)| &case.invocations).chain(&record.dispatched) {
            if !subjects.iter().any(|subject| Rc::ptr_eq(&subject.kernel, &launch.kernel)) {
                subjects.extend(Subject::new(&launch.kernel, &mut bench));
            }
        }
        Self { test, checks, dispatched: record.dispatched, subjects, time, stated_only, bench }
    }

    fn subject(&self, launch: &Invocation) -> Option<&Subject> {
        self.subjects.iter().find(|subject| Rc::ptr_eq(&subject.kernel, &launch.kernel))
    }

    fn mutants(&self) -> BTreeSet<&Mutant> {
        let checked =
            self.checks.iter().flat_map(|(case, ..)| &case.invocations).filter_map(|launch| self.subject(launch));
        let by_hand = self.dispatched.iter().filter_map(|launch| self.subject(launch));
        let within = by_hand.flat_map(|subject| subject.mutants().filter(|mutant| subject.has_within(mutant)));
        checked.flat_map(Subject::mutants).chain(within).collect()
    }

    /// `None` if the fault makes no valid kernel, or none that this test can launch.
    fn fate(&self, mutant: &Mutant, may_be_equivalent: bool, loader: &mut Loader) -> Option<Fate> {
        let planter = Planter {
            mutant: mutant.clone(),
            bench: self.bench.scratch(self.bench.deadline.limit).into(),
            mutated: RefCell::default(),
        };
        for subject in &self.subjects {
            planter.learn(subject).ok()?;
        }
        let killed = |kind, by_reference| Some(Fate::Killed { test: self.test.name.clone(), kind, by_reference });
        let has_fault = |launch: &Invocation| self.subject(launch).is_some_and(|subject| subject.has(mutant));
        let mut was_wrong = false;
        for (case, outputs, time) in self.checks.iter().filter(|(case, ..)| case.invocations.iter().any(has_fault)) {
            let mut mutated = planter.case(case, |launch| self.subject(launch)).ok()?;
            mutated.expectations.paths = Some(vec![mutated.cpu_path()]);
            let unstated: Outputs = outputs
                .iter()
                .filter(|(name, _)| !self.stated_only && case.is_scripted() && !is_stated(case, name))
                .cloned()
                .collect();
            mutated.expectations.expect.extend(unstated.iter().cloned());
            // The oracle has accepted these outputs once, and may be slow.
            if let Some(oracle) = mutated.expectations.oracle.take() {
                match mutated.check(&mut self.bench.scratch(patience(*time))) {
                    Ok(after) if after == *outputs => continue,
                    Err(failure) if failure.findings[0].kind == Kind::Timeout => return killed(Kind::Timeout, false),
                    _ => mutated.expectations.oracle = Some(oracle),
                }
            }
            let mut bench = self.bench.scratch(patience(*time));
            match mutated.check(&mut bench).map_err(|failure| failure.findings[0].kind) {
                Ok(after) => was_wrong |= after != *outputs,
                Err(Kind::Script | Kind::Unsupported) => return None,
                Err(kind) => {
                    let buffer = bench.probing.first_mismatch.map(|mismatch| mismatch.buffer);
                    return killed(kind, unstated.iter().any(|(name, _)| Some(name) == buffer.as_ref()));
                }
            }
        }
        if was_wrong || self.dispatched.iter().any(has_fault) {
            let probing = Probing { watcher: Some(Rc::new(planter)), is_terse: true, ..Probing::default() };
            if let Some(finding) = loader.run(self.test, probing, Some(patience(self.time))).findings().first() {
                return killed(finding.kind, false);
            }
        }
        let proof = (may_be_equivalent && !was_wrong).then(|| self.equivalence(mutant)).flatten();
        Some(proof.map_or_else(|| Fate::Survived { test: self.test.name.clone(), was_wrong }, Fate::Equivalent))
    }

    fn equivalence(&self, mutant: &Mutant) -> Option<&'static str> {
        let mut launches = self.checks.iter().flat_map(|(case, ..)| &case.invocations).chain(&self.dispatched);
        launches.try_fold("", |reason, launch| match self.subject(launch).filter(|subject| subject.has(mutant)) {
            Some(subject) => subject.equivalence(mutant, launch.grid(), &mut self.bench.scratch(patience(self.time))),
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

/// Puts one fault into every launch that has its place. Oracles are no launches.
struct Planter {
    mutant: Mutant,
    bench: RefCell<Bench>,
    /// Each kernel met so far, and what stands in for it.
    mutated: RefCell<Vec<[Rc<Kernel>; 2]>>,
}

impl Planter {
    fn learn(&self, subject: &Subject) -> Checked<Rc<Kernel>> {
        if let Some([_, mutated]) =
            self.mutated.borrow().iter().find(|[original, _]| Rc::ptr_eq(original, &subject.kernel))
        {
            return Ok(mutated.clone());
        }
        let mutated = subject.mutated(&self.mutant, &mut self.bench.borrow_mut())?;
        self.mutated.borrow_mut().push([subject.kernel.clone(), mutated.clone()]);
        Ok(mutated)
    }

    fn case<'s>(&self, case: &Case, subject: impl Fn(&Invocation) -> Option<&'s Subject>) -> Checked<Case> {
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

impl Watcher for Planter {
    fn check(&self, case: Case, bench: &mut Bench) -> Checked<Outputs> {
        let subjects: Vec<Subject> =
            case.invocations.iter().flat_map(|launch| Subject::new(&launch.kernel, bench)).collect();
        let subject = |launch: &Invocation| subjects.iter().find(|subject| Rc::ptr_eq(&subject.kernel, &launch.kernel));
        self.case(&case, subject).unwrap_or(case).check(bench)
    }

    fn dispatch(&self, launch: &mut Invocation) {
        let subject = Subject::new(&launch.kernel, &mut self.bench.borrow_mut());
        if let Ok(mutated) = subject.and_then(|subject| self.learn(&subject)) {
            launch.kernel = mutated;
        }
    }

    fn is_faithful(&self) -> bool {
        false
    }
}
