//! What becomes of the sanitizer's findings: which are waived, which are warnings, and which end a run.

use super::{
    CheckContext, Checked, Failure, Path, Run,
    engines::require_written,
    launch::{Pieces, Selection},
};
use crate::{
    base::Location,
    finding::{Finding, Kind, Waiver},
    sanitize::{Buffer, End, Options, Outcome, Schedule, TargetGpu},
};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// A launch goes on for about this many accesses after an error, which takes a second or two.
const WORK_AFTER_ERROR: u64 = 1 << 24;
const MAX_FINDINGS: usize = 20;

/// What the user has chosen for a whole run.
#[derive(Clone, Serialize, Deserialize)]
pub struct SanitizerSettings {
    pub schedules: u32,
    pub seed: u64,
    pub gpu: TargetGpu,
    pub waivers: Arc<[Waiver]>,
}

impl SanitizerSettings {
    pub const DEFAULT_SCHEDULES: u32 = 3;
}

impl Default for SanitizerSettings {
    fn default() -> Self {
        Self { schedules: Self::DEFAULT_SCHEDULES, seed: 0, gpu: TargetGpu::default(), waivers: Arc::default() }
    }
}

/// What the launches of a check leave for it to judge, once its values are known.
#[derive(Default)]
pub(super) struct Deferred {
    pub races: Vec<Finding>,
    pub reordered: Vec<Reordered<Vec<Buffer>>>,
}

/// A path's results in a schedule other than the first.
pub(super) struct Reordered<T> {
    pub path: Path,
    pub schedule: Schedule,
    pub results: T,
}

impl Reordered<Vec<Buffer>> {
    /// The parts that are compared, which must have been written.
    pub fn selected(self, run: &Run, selection: &Selection) -> Checked<Reordered<Vec<Pieces>>> {
        let Self { path, schedule, results } = self;
        require_written(run, selection, &results).map_err(|mut failure| {
            failure.findings[0].notes.push(format!("found in {schedule}"));
            failure
        })?;
        Ok(Reordered { path, schedule, results: selection.cut_buffers(run, &results)? })
    }
}

impl CheckContext {
    pub(super) fn launch_options(&self, schedule: Schedule) -> Options {
        let has_waivers = !self.allowed.is_empty() || !self.sanitizer.waivers.is_empty();
        let work = if self.wants_first_finding { 0 } else { WORK_AFTER_ERROR };
        Options {
            schedule,
            gpu: self.sanitizer.gpu,
            work_after_error: (!has_waivers).then_some(work),
            wants_touches: false,
        }
    }

    /// Fails with the findings of one launch that count, unless they are races that a check has deferred.
    pub(super) fn accept(&mut self, outcome: Outcome, schedule: Schedule) -> Checked<()> {
        let Outcome { findings, end, idioms, printed, .. } = outcome;
        if schedule.is_first() {
            self.tally.print(&printed);
            idioms.into_iter().for_each(|(idiom, count)| *self.tally.idioms.entry(idiom).or_default() += count);
        }
        let with_schedule = |mut finding: Finding| {
            finding.notes.extend((!schedule.is_first()).then(|| format!("found in {schedule}")));
            finding
        };
        let (warnings, mut errors): (Vec<_>, Vec<_>) =
            findings.into_iter().map(with_schedule).partition(Finding::is_warning);
        warnings.into_iter().for_each(|warning| self.warn(warning));
        errors.retain(|error| !self.waive(error));
        let is_finished = matches!(end, End::Finished);
        match (end, errors.last_mut()) {
            (End::Stopped(finding), _) => errors.push(with_schedule(finding)),
            (End::GivenUp, Some(last)) => {
                last.notes.push("the launch was not run to its end, so it may have further faults".into())
            }
            (End::GivenUp, None) => return Err(Failure::internal("a launch was given up without a finding")),
            (End::Finished, _) => {}
        }
        // Either of these can leave a value undefined.
        if errors.iter().any(|it| matches!(it.kind(), Kind::Race | Kind::BarrierDivergence)) {
            errors.sort_by_key(|it| it.kind() == Kind::Uninitialized);
        }
        match &mut self.deferred {
            _ if errors.is_empty() => Ok(()),
            Some(deferred) if is_finished && errors.iter().all(|it| it.kind() == Kind::Race) => {
                deferred.races.extend(errors);
                Ok(())
            }
            _ => Err(distinct(errors).into()),
        }
    }

    /// The same for a launch of a whole program, in each schedule that it was run in.
    pub fn accept_each(&mut self, outcomes: Vec<(Schedule, Outcome)>) -> Checked<()> {
        for (schedule, outcome) in outcomes {
            match self.accept(outcome, schedule) {
                Err(failure) if !schedule.is_first() && failure.kind() == Kind::Timeout => {
                    self.warn_of_slow_schedule(failure)
                }
                other => other?,
            }
        }
        Ok(())
    }

    /// Threads that are interleaved contend for locks, which can take far longer than it does on a GPU.
    pub(super) fn warn_of_slow_schedule(&mut self, mut timeout: Failure) {
        self.warn(
            timeout.findings.remove(0).fix("allow more time with `--timeout SECONDS`, or run fewer `--schedules`"),
        );
    }

    /// Does `work` with a check's own waivers. Its launches go on after races, which are given back unless it fails.
    pub(super) fn deferring<T>(
        &mut self,
        allow: &[Waiver],
        work: impl FnOnce(&mut Self) -> Checked<T>,
    ) -> Checked<(T, Deferred)> {
        self.deferred = Some(Deferred::default());
        let result = self.allowing(allow, work);
        let deferred = self.deferred.take().unwrap_or_default();
        match result {
            Ok(value) => Ok((value, deferred)),
            Err(failure) => Err(after_races(deferred.races, Some(self.unwaivable(allow, failure)))),
        }
    }

    pub(super) fn allowing<T>(&mut self, allow: &[Waiver], work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.allowed, allow.to_vec());
        let result = work(self);
        self.allowed = outer;
        result
    }

    fn unwaivable(&self, allow: &[Waiver], mut failure: Failure) -> Failure {
        for finding in &mut failure.findings {
            if allow.iter().chain(&*self.sanitizer.waivers).any(|waiver| waiver.covers(finding)) {
                finding.notes.push("a waiver names this finding, but the run cannot go on after it".into());
            }
        }
        failure
    }

    /// Lists the finding as waived if some waiver names it.
    pub(super) fn waive(&mut self, finding: &Finding) -> bool {
        let waivers = self.allowed.iter().chain(&*self.sanitizer.waivers).filter(|waiver| waiver.covers(finding));
        let mut is_waived = false;
        for waiver in waivers {
            is_waived = true;
            if !self.tally.waived.iter().any(|(known, by)| by == waiver && known.has_cause_of(finding)) {
                self.tally.waived.push((finding.clone(), waiver.clone()));
            }
        }
        is_waived
    }

    pub fn warn(&mut self, warning: Finding) {
        if !self.waive(&warning) && !self.tally.warnings.iter().any(|known| known.has_cause_of(&warning)) {
            self.tally.warnings.push(warning);
        }
    }

    /// At the end of a check that has passed.
    pub(super) fn warn_of_unused(&mut self, allow: &[Waiver], at: &Location) {
        for waiver in allow {
            if self.tally.waived.iter().all(|(_, by)| by != waiver) {
                self.warn(waiver.unused().at(at));
            }
        }
    }
}

/// The races, and then what the check went on to find.
pub(super) fn after_races(races: Vec<Finding>, later: Option<Failure>) -> Failure {
    let mut failure = later.unwrap_or(Vec::new().into());
    if !races.is_empty() {
        failure.findings = distinct(races.into_iter().chain(failure.findings).collect());
    }
    failure
}

/// Unrolled code has many instructions for one line. Past the most, only a kind that is not among them yet is kept.
fn distinct(findings: Vec<Finding>) -> Vec<Finding> {
    let (mut kept, mut has_more) = (Vec::<Finding>::new(), false);
    for finding in findings {
        if kept.iter().any(|known| known.has_cause_of(&finding)) {
            continue;
        } else if kept.len() >= MAX_FINDINGS && kept.iter().any(|known| known.kind() == finding.kind()) {
            has_more = true;
        } else {
            kept.push(finding);
        }
    }
    let note = format!("there are more findings than these {}", kept.len());
    kept.last_mut().into_iter().for_each(|last| last.notes.extend(has_more.then(|| note.clone())));
    kept
}
