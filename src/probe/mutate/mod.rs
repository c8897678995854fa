//! Mutation testing: injects one fault at a time into the kernels that the tests launch, and sees whether any fails.
//!
//! A test runs once unchanged, which is its baseline. Its checks are then replayed on each mutant, against the outputs
//! of that run. The script runs again only for a mutant that passes the checks with other outputs, as an assertion may
//! still catch it. There are three passes: the quick tests, the slow tests, and the tests that expect a finding.

mod baseline;
mod injector;
mod proof;
mod ptx;
mod scope;
mod scripted;
mod source;
mod subject;

pub use scope::{Acceptance, Scope};

use super::{
    ProbeError, TestList,
    execute::{SuiteLoader, TestId},
};
use crate::{
    base::{Location, RunContext},
    finding::Kind,
    runner::TestResult,
    script::Verdict,
};
use baseline::Baseline;
use injector::Injector;
use parking_lot::Mutex;
use std::{
    cmp::Ordering,
    collections::{BTreeMap, BTreeSet},
    io,
    sync::Arc,
    time::Duration,
};
use subject::Subject;

/// A test whose checks take longer is left to the second pass, when quicker ones have killed most mutants.
const QUICK: Duration = Duration::from_millis(30);

/// A fault at a place in a source file, wherever that place is used.
#[derive(Clone, PartialEq, Eq)]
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

#[derive(Clone)]
pub enum MutantStatus {
    /// It provably changes nothing, for this reason.
    Equivalent(&'static str),
    /// `test` launched it and passed.
    Survived { test: String, outputs_changed: bool },
    /// It has survived, and the user has accepted that for this reason.
    Accepted(String),
    /// `test` failed. With `by_reference`, it states no answer, and the baseline's outputs were expected instead.
    Killed { test: String, kind: Kind, by_reference: bool },
}

impl MutantStatus {
    /// No further test can change it.
    fn is_final(&self) -> bool {
        matches!(self, Self::Killed { by_reference: false, .. })
    }

    /// If several tests give a mutant a status, the highest counts.
    fn rank(&self) -> u8 {
        match self {
            Self::Equivalent(_) => 0,
            Self::Survived { outputs_changed, .. } => 1 + u8::from(*outputs_changed),
            Self::Accepted(_) => 3,
            Self::Killed { by_reference, .. } => 5 - u8::from(*by_reference),
        }
    }
}

pub enum MutationEvent {
    /// A test has tried all of its mutants, or none if its baseline did not pass.
    Test(Box<TestResult>),
    /// Those that a stated answer kills come as they are found, and the others at the end.
    Mutant(Mutant, MutantStatus),
    /// What a reader must know beside the counts.
    Remark(String),
}

/// With `stated_only`, an output for which a test states no answer is not compared with the baseline's.
pub fn mutate(
    list: &TestList,
    scope: Scope,
    stated_only: bool,
    mut report: impl FnMut(MutationEvent) -> io::Result<()>,
) -> Result<(), ProbeError> {
    let run = MutationRun { stated_only, scope: scope.into(), ..MutationRun::default() };
    list.for_each(&list.tests, |loader, test, send| run.try_all(QUICK, loader, test, send), &mut report)?;
    let mut slow = std::mem::take(&mut *run.slow.lock());
    slow.sort_by_key(|(cost, _)| *cost);
    let slow = Vec::from_iter(slow.into_iter().map(|(_, test)| test));
    list.for_each(&slow, |loader, test, send| run.try_all(Duration::MAX, loader, test, send), &mut report)?;
    let expecting = std::mem::take(&mut *run.expecting.lock());
    list.for_each(&expecting, |loader, test, send| run.try_survivors(loader, test, send), &mut report)?;
    Ok(run.last_events().into_iter().try_for_each(report)?)
}

#[derive(Default)]
struct MutationRun {
    stated_only: bool,
    scope: Arc<Scope>,
    statuses: Mutex<BTreeMap<Mutant, MutantStatus>>,
    /// The tests for the second pass, with what their checks cost.
    slow: Mutex<Vec<(Duration, TestId)>>,
    /// Those with a check that is meant to fail.
    expecting: Mutex<Vec<TestId>>,
}

impl MutationRun {
    fn last_events(&self) -> Vec<MutationEvent> {
        let (statuses, accepted) = (std::mem::take(&mut *self.statuses.lock()), &self.scope.accepted);
        let survivors = || statuses.iter().filter(|it| matches!(it.1, MutantStatus::Survived { .. })).map(|it| it.0);
        let is_unused = |it: &&Acceptance| {
            statuses.keys().any(|mutant| it.names(&mutant.at)) && !survivors().any(|mutant| it.covers(mutant))
        };
        let unused =
            accepted.iter().filter(is_unused).map(|it| format!("The `accept` at {} matches no survivor.", it.at));
        let remarks = Vec::from_iter(std::mem::take(&mut *self.scope.remarks.lock()).into_iter().chain(unused));
        let event =
            |(mutant, status): (Mutant, MutantStatus)| match (accepted.iter().find(|it| it.covers(&mutant)), status) {
                (Some(it), MutantStatus::Survived { .. }) => {
                    MutationEvent::Mutant(mutant, MutantStatus::Accepted(it.why.clone()))
                }
                (_, status) => MutationEvent::Mutant(mutant, status),
            };
        let mutants = statuses.into_iter().filter(|(_, status)| !status.is_final()).map(event);
        mutants.chain(remarks.into_iter().map(MutationEvent::Remark)).collect()
    }

    fn is_final(&self, mutant: &Mutant) -> bool {
        self.statuses.lock().get(mutant).is_some_and(MutantStatus::is_final)
    }

    /// Puts the test off if its checks take more than `max_cost`.
    fn try_all(&self, max_cost: Duration, loader: &mut SuiteLoader, test: &TestId, send: &dyn Fn(MutationEvent)) {
        let (result, record) = loader.record(test);
        if matches!(result.verdict, Verdict::Passed) {
            let cost: Duration = record.checks.iter().map(|check| check.time).sum();
            if cost > max_cost {
                return self.slow.lock().push((cost, test.clone()));
            }
            if record.checks.iter().any(|check| check.outcome.is_err()) {
                self.expecting.lock().push(test.clone());
            }
            let baseline = Baseline::new(test, record, result.time, self.stated_only, &self.scope, loader.context());
            let alive = Vec::from_iter(baseline.mutants().into_iter().filter(|mutant| !self.is_final(mutant)));
            baseline.prepare(&alive);
            for mutant in alive {
                let earlier = self.statuses.lock().get(mutant).cloned();
                if !earlier.as_ref().is_some_and(MutantStatus::is_final) {
                    let may_be_equivalent = matches!(earlier, None | Some(MutantStatus::Equivalent(_)));
                    self.set_status(mutant, baseline.status(mutant, may_be_equivalent, loader), send);
                }
                if self.is_final(mutant) {
                    baseline.forget(mutant);
                }
            }
        }
        send(MutationEvent::Test(result.into()));
    }

    /// A kernel that is meant to fail gets no mutants of its own, but may share its lines with one that did.
    fn try_survivors(&self, loader: &mut SuiteLoader, test: &TestId, send: &dyn Fn(MutationEvent)) {
        let (result, record) = loader.record(test);
        let failed = record.checks.iter().filter(|check| check.outcome.is_err() && result.findings().is_empty());
        let launches = failed.flat_map(|check| &check.case.invocations);
        let subjects = Vec::from_iter(
            launches.flat_map(|launch| Subject::new(&launch.kernel, &self.scope, &mut loader.context())),
        );
        for mutant in BTreeSet::from_iter(subjects.iter().flat_map(Subject::mutants)) {
            if matches!(
                self.statuses.lock().get(mutant),
                Some(MutantStatus::Survived { .. } | MutantStatus::Killed { by_reference: true, .. })
            ) {
                let injector = Injector::new(mutant, &self.scope, &loader.context());
                self.set_status(mutant, injector.kill(test, result.time, loader), send);
            }
        }
    }

    fn set_status(&self, mutant: &Mutant, status: Option<MutantStatus>, send: &dyn Fn(MutationEvent)) {
        let Some(status) = status.filter(|_| !RunContext::is_cancelled()) else { return };
        let mut statuses = self.statuses.lock();
        if statuses.get(mutant).is_none_or(|earlier| earlier.rank() < status.rank()) {
            statuses.insert(mutant.clone(), status.clone());
            if status.is_final() {
                send(MutationEvent::Mutant(mutant.clone(), status));
            }
        }
    }
}

/// A mutant that takes this long is taken to loop for ever.
fn mutant_timeout(usual: Duration) -> Duration {
    usual * 20 + Duration::from_secs(2)
}
