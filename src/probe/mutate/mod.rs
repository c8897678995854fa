//! Tests the tests: plants one fault at a time in the kernels that they launch, and sees whether any fails.
//!
//! A test runs once as it is. Its checks are then replayed on each mutant, against the answers of that
//! run. Only a mutant that passes them with other outputs needs the script again, for its assertions.

mod foreign;
mod planter;
mod proof;
mod scripted;
mod subject;
mod trial;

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
use planter::Planter;
use std::{
    cmp::Ordering,
    collections::{BTreeMap, BTreeSet},
    io,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};
use subject::Subject;
use trial::Trial;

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
pub enum MutantStatus {
    /// With the reason.
    Equivalent(&'static str),
    /// `test` launched it; with `outputs_changed`, that test passed although the outputs changed.
    Survived { test: String, outputs_changed: bool },
    /// With `by_reference`, the test states no answer, and the unmutated program's stood in.
    Killed { test: String, kind: Kind, by_reference: bool },
}

impl MutantStatus {
    fn is_killed(&self) -> bool {
        matches!(self, Self::Killed { .. })
    }

    /// Of the fates that a mutant meets in several tests, the highest counts.
    fn rank(&self) -> u8 {
        match self {
            Self::Equivalent(_) => 0,
            Self::Survived { outputs_changed, .. } => 1 + u8::from(*outputs_changed),
            Self::Killed { .. } => 3,
        }
    }
}

pub enum MutationEvent {
    /// A test has been through its mutants. One that did not pass as it stands has judged none.
    Test(TestResult),
    /// The killed come as they are found, and the others at the end.
    Mutant(Mutant, MutantStatus),
}

/// With `stated_only`, the unmutated reference does not stand in for an answer that a test leaves out.
pub fn mutate(
    list: &TestList,
    stated_only: bool,
    mut report: impl FnMut(MutationEvent) -> io::Result<()>,
) -> Result<(), ProbeError> {
    let (fates, slow, expecting) = Default::default();
    let campaign = Campaign { stated_only, fates, slow, expecting };
    list.for_each(&list.tests, |loader, test, tell| campaign.try_all(true, loader, test, tell), &mut report)?;
    let mut slow = std::mem::take(&mut *locked(&campaign.slow));
    slow.sort_by_key(|(cost, _)| *cost);
    let slow = Vec::from_iter(slow.into_iter().map(|(_, test)| test));
    list.for_each(&slow, |loader, test, tell| campaign.try_all(false, loader, test, tell), &mut report)?;
    let expecting = std::mem::take(&mut *locked(&campaign.expecting));
    list.for_each(&expecting, |loader, test, tell| campaign.try_survivors(loader, test, tell), &mut report)?;
    let mut alive = std::mem::take(&mut *locked(&campaign.fates)).into_iter().filter(|(_, fate)| !fate.is_killed());
    Ok(alive.try_for_each(|(mutant, fate)| report(MutationEvent::Mutant(mutant, fate)))?)
}

fn locked<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

struct Campaign {
    stated_only: bool,
    fates: Mutex<BTreeMap<Mutant, MutantStatus>>,
    /// The tests that wait, with what their checks cost.
    slow: Mutex<Vec<(Duration, TestId)>>,
    /// Those with a check that is meant to fail.
    expecting: Mutex<Vec<TestId>>,
}

impl Campaign {
    fn try_all(&self, may_wait: bool, loader: &mut SuiteLoader, test: &TestId, tell: &dyn Fn(MutationEvent)) {
        let (result, record) = loader.record(test);
        if matches!(result.verdict, Verdict::Passed) {
            let cost: Duration = record.checks.iter().map(|check| check.time).sum();
            if may_wait && cost > QUICK {
                return locked(&self.slow).push((cost, test.clone()));
            }
            if record.checks.iter().any(|check| check.outcome.is_err()) {
                locked(&self.expecting).push(test.clone());
            }
            let trial = Trial::new(test, record, result.time, self.stated_only, loader.checker());
            for mutant in trial.mutants() {
                let earlier = locked(&self.fates).get(mutant).cloned();
                if !earlier.as_ref().is_some_and(MutantStatus::is_killed) {
                    let may_be_equivalent = matches!(earlier, None | Some(MutantStatus::Equivalent(_)));
                    self.note(mutant, trial.fate(mutant, may_be_equivalent, loader), tell);
                }
            }
        }
        tell(MutationEvent::Test(result));
    }

    /// A kernel that is meant to fail gets no mutants of its own, but may share its lines with one that did.
    fn try_survivors(&self, loader: &mut SuiteLoader, test: &TestId, tell: &dyn Fn(MutationEvent)) {
        let (result, record) = loader.record(test);
        let failed = record.checks.iter().filter(|check| check.outcome.is_err() && result.findings().is_empty());
        let launches = failed.flat_map(|check| &check.case.invocations);
        let subjects = Vec::from_iter(launches.flat_map(|launch| Subject::new(&launch.kernel, &mut loader.checker())));
        for mutant in BTreeSet::from_iter(subjects.iter().flat_map(Subject::mutants)) {
            if matches!(locked(&self.fates).get(mutant), Some(MutantStatus::Survived { .. })) {
                let planter = Planter::new(mutant, &loader.checker());
                self.note(mutant, planter.kill(test, result.time, loader), tell);
            }
        }
    }

    fn note(&self, mutant: &Mutant, fate: Option<MutantStatus>, tell: &dyn Fn(MutationEvent)) {
        let Some(fate) = fate.filter(|_| !RunContext::is_cancelled()) else { return };
        let mut fates = locked(&self.fates);
        if fates.get(mutant).is_none_or(|earlier| earlier.rank() < fate.rank()) {
            fates.insert(mutant.clone(), fate.clone());
            if fate.is_killed() {
                tell(MutationEvent::Mutant(mutant.clone(), fate));
            }
        }
    }
}

/// A mutant that takes this long has lost the end of a loop.
fn patience(usual: Duration) -> Duration {
    usual * 20 + Duration::from_secs(2)
}
