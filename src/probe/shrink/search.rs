//! A greedy search: each step proposes a smaller case, which is kept only if it fails in the same way.
//!
//! Almost any cut breaks a kernel somehow, so "the same way" is strict (see [`Symptom`]), and what may be cut depends
//! on what detected the fault (see [`DetectedBy`]). `lanes` proposes smaller buffers, `values` simpler numbers, and `program` fewer statements.

use crate::{
    base::{Location, RunContext},
    check::{Case, CheckContext, Checker, Failure, Mismatch, Path},
    data::Tensor,
    finding::{Cause, Kind},
};
use std::time::{Duration, Instant};

const MAX_ROUNDS: usize = 4;

/// What two failures must have in common to count as the same.
#[derive(Clone)]
pub(super) struct Symptom {
    pub kind: Kind,
    headline: String,
    places: Vec<Location>,
    /// The kind and the places of each finding, the first too.
    findings: Vec<(Kind, Vec<Location>)>,
    /// How many elements no thread writes.
    pub unwritten: usize,
    pub mismatch: Option<Mismatch>,
    /// The back end's path that has failed in another way.
    failed_path: Option<Path>,
}

/// What says that the answer is wrong, which decides what may change.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum DetectedBy {
    /// Stated values, which hold only for the inputs and the computation as they are.
    Expect,
    /// An oracle, which answers for any input, but only for the computation as it is.
    Oracle,
    /// Another path, which answers for any program.
    Path,
    Sanitizer,
}

/// Whether a candidate's buffers are as long as those of the best case.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Lengths {
    Same,
    Changed,
}

impl Symptom {
    fn of(failure: &Failure, mismatch: Option<Mismatch>) -> Self {
        let finding = &failure.findings[0];
        Self {
            kind: finding.kind(),
            headline: finding.headline(),
            places: finding.places().cloned().collect(),
            findings: failure.findings.iter().map(|it| (it.kind(), it.places().cloned().collect())).collect(),
            unwritten: if let Cause::Unwritten { count, .. } = *finding.cause { count } else { 0 },
            mismatch,
            failed_path: failure.path,
        }
    }

    pub fn has(&self, kind: Kind) -> bool {
        self.findings.iter().any(|finding| finding.0 == kind)
    }

    /// Whether it has no fault that `other` lacks. Which access of a race comes first may differ.
    pub fn is_within(&self, other: &Self) -> bool {
        let is_known = |(kind, places): &(Kind, Vec<Location>)| {
            other.findings.iter().any(|known| known.0 == *kind && places.iter().all(|at| known.1.contains(at)))
        };
        self.findings.iter().all(is_known)
    }

    /// Whether even the numbers in its finding are the same.
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.headline == other.headline
    }

    /// The back end's path that is at fault, if one is.
    pub fn backend_path(&self) -> Option<Path> {
        self.mismatch.as_ref().map(|it| it.path).or(self.failed_path).filter(|path| path.is_backend())
    }

    pub fn detected_by(&self) -> DetectedBy {
        match self.mismatch.as_ref().map(|mismatch| mismatch.source.as_str()) {
            Some("expect") => DetectedBy::Expect,
            Some("oracle") => DetectedBy::Oracle,
            Some(_) => DetectedBy::Path,
            // The reference has found the program sound, so any such program should run.
            None if self.failed_path.is_some() => DetectedBy::Path,
            None => DetectedBy::Sanitizer,
        }
    }

    /// Removing a store or an index causes a sanitizer's finding in any kernel. So the numbers in the finding must
    /// stay the same too, unless the lengths have changed.
    fn is_like(&self, other: &Self, lengths: Lengths) -> bool {
        let words = |symptom: &Self| symptom.headline.replace(|c: char| c.is_ascii_digit(), "");
        match (&self.mismatch, &other.mismatch) {
            (Some(a), Some(b)) => {
                (a.path, &a.source) == (b.path, &b.source)
                    && (a.buffer == b.buffer || self.detected_by() == DetectedBy::Path)
            }
            // The lines of a back end's PTX move with every cut.
            _ if self.failed_path.or(other.failed_path).is_some() => {
                (self.kind, self.failed_path, words(self)) == (other.kind, other.failed_path, words(other))
            }
            _ if (self.kind, &self.places) != (other.kind, &other.places) || !other.is_within(self) => false,
            _ if lengths == Lengths::Changed => self.kind == Kind::Race || words(self) == words(other),
            _ => self.kind == Kind::Race || self.headline == other.headline,
        }
    }
}

pub(super) struct Search<'a> {
    pub best: Case,
    pub symptom: Symptom,
    pub trials: usize,
    /// Each case that was the best before, the first one first.
    pub earlier: Vec<Case>,
    context: CheckContext,
    /// The kernel needs no rule of a back end's to be sound, so no cut may make it need one.
    is_sound: bool,
    /// Short, because a cut may have made a loop endless.
    cpu_timeout: Duration,
    ends: Instant,
    on_trial: &'a dyn Fn(),
}

impl<'a> Search<'a> {
    /// `None` if the case passes.
    pub fn start(mut case: Case, context: &CheckContext, budget: Duration, on_trial: &'a dyn Fn()) -> Option<Self> {
        let (started, mut first) = (Instant::now(), Checker::scratch(context, context.deadline.limit));
        first.context.wants_first_finding = false;
        let symptom = Symptom::of(&case.check(&mut first).err()?, first.probing.first_mismatch);
        let cpu_timeout = (started.elapsed() * 4 + Duration::from_millis(50)).min(context.deadline.limit);
        let mut context = context.fresh(context.deadline.limit);
        let is_sound = symptom.backend_path().is_some()
            && case.run().and_then(|run| context.dispatch(&run, Path::Reference)).is_ok();
        if symptom.backend_path().is_some() {
            case.expectations.tolerance = context.tolerance_of_backend(&case.expectations).ok()?;
            context.follows_backend_rules = true;
        }
        let ends = started + budget.min(Duration::from_secs(1 << 30));
        Some(Self {
            best: case,
            symptom,
            trials: 0,
            earlier: Vec::new(),
            context,
            is_sound,
            cpu_timeout,
            ends,
            on_trial,
        })
    }

    pub fn is_out_of_time(&self) -> bool {
        Instant::now() >= self.ends || RunContext::is_cancelled()
    }

    pub fn shrink(&mut self) {
        let paths = self.isolate_failure();
        for _ in 0..MAX_ROUNDS {
            let before = self.earlier.len();
            // Statements go first here: the more lanes there are, the surer it is that a cut leaves the answer as it was.
            if matches!(self.symptom.detected_by(), DetectedBy::Expect | DetectedBy::Oracle) {
                self.smaller_programs();
                self.fewer_lanes();
                self.simpler_values();
                break;
            }
            self.fewer_lanes();
            self.smaller_programs();
            self.simpler_values();
            if self.earlier.len() == before {
                break;
            }
        }
        self.ends += self.cpu_timeout * 8;
        self.compare_one_lane();
        self.best.expectations.paths = paths;
    }

    /// Drops the expectations and the paths that have no part in the failure. Gives the paths that the test must name.
    fn isolate_failure(&mut self) -> Option<Vec<Path>> {
        let mut bare = self.best.clone();
        (bare.expectations.expect, bare.expectations.oracle) = (Vec::new(), None);
        if let Some(symptom) = self.symptom_of(&bare).filter(|symptom| symptom.kind == self.symptom.kind) {
            (self.best, self.symptom) = (bare, symptom);
        }
        let (named, mut narrow) = (self.best.expectations.paths.clone(), self.best.clone());
        let Some(mismatch) = self.symptom.mismatch.clone() else {
            narrow.expectations.paths = Some(vec![self.symptom.failed_path.unwrap_or(narrow.cpu_path())]);
            return match self.try_keep(narrow) {
                true if self.symptom.failed_path.is_some() => self.best.expectations.paths.clone(),
                true => named,
                false => named.or_else(|| self.context.paths.clone()),
            };
        };
        narrow.expectations.expect.retain(|(name, _)| *name == mismatch.buffer && mismatch.source == "expect");
        narrow.expectations.oracle.take_if(|_| mismatch.source != "oracle");
        // What is no longer expected must not be taken for forgotten.
        let dropped =
            self.best.expectations.expect.iter().map(|(name, _)| name).filter(|name| **name != mismatch.buffer);
        narrow.expectations.scratch.extend(dropped.filter(|_| mismatch.source == "expect").cloned());
        let source = mismatch.source.parse().ok().filter(|&source| source != Path::Reference);
        narrow.expectations.paths = Some(source.into_iter().chain([mismatch.path]).collect());
        let is_particular = source.is_some() || mismatch.path != narrow.cpu_path();
        if self.try_keep(narrow) && is_particular { self.best.expectations.paths.clone() } else { named }
    }

    /// `None` if it passes, or if the time is up.
    pub fn symptom_of(&mut self, case: &Case) -> Option<Symptom> {
        if self.is_out_of_time() {
            return None;
        }
        self.trials += 1;
        (self.on_trial)();
        let only_cpu = case.expectations.paths.as_ref().is_some_and(|paths| paths.iter().all(|path| !path.is_on_gpu()));
        // An endless loop on the GPU would cost the whole time limit, so the reference looks for one first.
        if (!only_cpu || self.is_sound) && case.is_scripted() && case.expectations.sample.is_none() {
            let mut context = self.context.fresh(self.cpu_timeout);
            context.follows_backend_rules &= !self.is_sound;
            let ran = case.run().and_then(|run| context.dispatch(&run, Path::Reference));
            if let Err(failure) = ran {
                return Some(Symptom::of(&failure.at(&case.at), None));
            }
        }
        let mut checker =
            Checker::scratch(&self.context, if only_cpu { self.cpu_timeout } else { self.context.deadline.limit });
        checker.context.wants_first_finding = self.symptom.detected_by() != DetectedBy::Sanitizer;
        let failure = case.check(&mut checker).err()?;
        Some(Symptom::of(&failure, checker.probing.first_mismatch))
    }

    pub fn recurs_in(&mut self, case: &Case, lengths: Lengths) -> Option<Symptom> {
        self.symptom_of(case).filter(|symptom| self.symptom.is_like(symptom, lengths))
    }

    pub fn keep(&mut self, case: Case, symptom: Symptom) {
        self.earlier.push(std::mem::replace(&mut self.best, case));
        self.symptom = symptom;
    }

    /// Keeps `case` if it fails in the same way.
    pub fn try_keep(&mut self, case: Case) -> bool {
        self.recurs_in(&case, Lengths::Same).map(|symptom| self.keep(case, symptom)).is_some()
    }

    pub fn output(&self, case: &Case, path: Path, buffer: &str) -> Option<Tensor> {
        let limit = if path.is_on_gpu() { self.context.deadline.limit } else { self.cpu_timeout };
        let outputs =
            self.context.fresh(limit).dispatch(&case.run().ok().filter(|_| !self.is_out_of_time())?, path).ok()?;
        outputs.into_iter().find(|(name, _)| name == buffer).map(|(_, tensor)| tensor)
    }

    /// What the path at fault leaves in the buffer at fault.
    pub fn wrong_answer(&self, case: &Case) -> Option<Tensor> {
        self.symptom.mismatch.as_ref().and_then(|mismatch| self.output(case, mismatch.path, &mismatch.buffer))
    }
}
