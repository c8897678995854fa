//! Checks that have been started, and their verdicts.
//!
//! A script goes on with the reference's outputs while the GPU works, so that the kernels of many
//! checks are compiled together.

use super::{Checker, expected::Expected, unordered::sort_rows, vacuous::loosened_integers};
use crate::{
    base::Location,
    check::{
        Checked, Failure, Path, Run,
        compare::{Comparison, Order},
        engines::Answer,
        launch::{Part, Pieces, Selection},
        sanitizer::Reordered,
    },
    data::{Bound, Tensor, Tolerance},
    finding::{Finding, Kind, Waiver},
    lanes::Space,
};
use itertools::Itertools;

/// What the checks that one thread leaves waiting may hold.
pub const MAX_WAITING_BYTES: usize = 64 << 20;
/// Stands for a check's kernel and its code, so that the number of small checks is bounded too.
const BYTES_BESIDE_BUFFERS: usize = 128 << 10;

pub(super) struct Pending {
    pub run: Run,
    pub selection: Selection,
    pub expected: Vec<Expected>,
    /// In the order of their paths.
    pub answers: Vec<(Path, Answer)>,
    pub reordered: Vec<Reordered<Vec<Pieces>>>,
    pub tolerance: Tolerance,
    /// For each buffer, its own tolerance.
    pub bounds: Vec<Option<Bound>>,
    /// Groups of the selection's parts.
    pub unordered: Vec<Vec<usize>>,
    /// They count only if the check passes.
    pub warnings: Vec<Finding>,
    pub allow: Vec<Waiver>,
    pub at: Location,
    pub follows_backend_rules: bool,
    pub remaining: Remaining,
}

/// What is left of a script's check after this part of it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Remaining {
    Nothing,
    Backend,
}

impl Checker {
    pub(super) fn enqueue(&mut self, check: Pending) -> Checked<()> {
        self.pending.push_back(check);
        let settled =
            self.settle_while(|checker, oldest| oldest.is_ready() || checker.waiting_bytes() > MAX_WAITING_BYTES);
        // If checks remain, an earlier one has failed. That is kept, so that a `try` around this check cannot swallow it.
        if let Err(failure) = &settled
            && !std::mem::take(&mut self.pending).is_empty()
        {
            self.earlier_failure.get_or_insert_with(|| failure.clone());
        }
        settled
    }

    /// Waits for every check so far. Fails as the first that fails, and drops those after it.
    pub fn settle(&mut self) -> Checked<()> {
        self.earlier_failure
            .take()
            .map_or_else(|| self.settle_while(|_, _| true), Err)
            .inspect_err(|_| self.pending.clear())
    }

    /// Whether [`Self::settle`] would have no need to wait.
    pub fn is_ready(&self) -> bool {
        self.pending.iter().all(Pending::is_ready)
    }

    pub fn waiting_bytes(&self) -> usize {
        let buffers = |check: &Pending| check.run.buffers.iter().map(|buffer| buffer.bytes()).sum::<usize>();
        self.pending.iter().map(|check| BYTES_BESIDE_BUFFERS + buffers(check) * check.answers.len()).sum()
    }

    fn settle_while(&mut self, is_due: impl Fn(&Self, &Pending) -> bool) -> Checked<()> {
        while self.pending.front().is_some_and(|oldest| is_due(self, oldest))
            && let Some(check) = self.pending.pop_front()
        {
            check.conclude(self)?;
        }
        Ok(())
    }
}

impl Pending {
    fn is_ready(&self) -> bool {
        self.answers.iter().all(|(_, answer)| answer.is_ready())
    }

    /// A race can explain any difference, so none is looked into.
    pub(super) fn mismatches_after_a_race(self, checker: &Checker) -> Option<Failure> {
        let checker = &mut Checker::scratch(&checker.context, checker.context.deadline.left());
        self.conclude(checker).err().filter(|failure| failure.kind() == Kind::Mismatch)
    }

    fn conclude(self, checker: &mut Checker) -> Checked<()> {
        let (at, outer) = (self.at.clone(), std::mem::replace(&mut checker.context.allowed, self.allow.clone()));
        let follows = std::mem::replace(&mut checker.context.follows_backend_rules, self.follows_backend_rules);
        let verdict = self.judge(checker);
        (checker.context.allowed, checker.context.follows_backend_rules) = (outer, follows);
        verdict.map_err(|failure| failure.at(&at))
    }

    fn judge(self, checker: &mut Checker) -> Checked<()> {
        let Self {
            ref run,
            selection,
            expected,
            answers,
            reordered,
            tolerance,
            bounds,
            unordered,
            mut warnings,
            allow,
            at,
            remaining,
            ..
        } = self;
        let mut answers = answers
            .into_iter()
            .map(|(path, answer)| Ok((path, answer.wait(run, &selection, &mut checker.context)?)))
            .collect::<Checked<Vec<_>>>()?;
        let (paths, schedules) = (answers.len(), reordered.iter().map(|it| it.schedule).collect_vec());
        answers.extend(reordered.into_iter().map(|it| (it.path, it.results)));
        let stated = |part: &Part| {
            let own = expected.iter().filter(|expected| expected.buffer == part.buffer);
            own.map(|expected| (expected, part.cut(&expected.tensor))).collect_vec()
        };
        let mut stated = selection.parts.iter().map(stated).collect_vec();
        for group in unordered.iter().filter(|group| group.len() > 1) {
            sort_group(group, &mut answers, &mut stated)?;
        }
        let (mut findings, mut evidence, mut sharing_tolerance) = (Vec::new(), Vec::new(), Vec::new());
        for ((index, part), stated) in selection.parts.iter().enumerate().zip(&stated) {
            let order = match unordered.iter().find(|group| group.contains(&index)).map(Vec::len) {
                None => Order::InPlace,
                Some(1) => Order::Any,
                Some(_) => Order::SortedRows,
            };
            let (bound, is_sampled) =
                (&bounds[part.buffer].clone().unwrap_or(tolerance.into()), selection.sample.is_some());
            let comparison = Comparison { run, part, bound, order, is_sampled, inputs: &[] };
            let answers: Vec<(Path, &Pieces)> = answers.iter().map(|(path, pieces)| (*path, &pieces[index])).collect();
            let (answers, reordered) = answers.split_at(paths);
            // With `expect` or `oracle`, every path is compared with that. Otherwise the others are compared with the first.
            let (judged, baselines) = match stated.is_empty() {
                true => (&answers[1..], vec![(None, answers[0].1)]),
                false => (answers, stated.iter().map(|(expected, pieces)| (Some(*expected), pieces)).collect()),
            };
            // That a buffer is empty counts only if the script expects it.
            let is_expected_empty = !stated.is_empty() && run.buffers[part.buffer].len == 0;
            let lanes = answers[0].1.iter().map(Tensor::len).sum::<usize>() as u64;
            let tally = &mut checker.context.tally;
            tally.lanes += lanes * judged.iter().filter(|(path, _)| *path != Path::Reference).count() as u64;
            tally.verdicts += u64::from(!judged.is_empty() && (lanes > 0 || is_expected_empty));
            let typed = (run.buffers[part.buffer].name.as_str(), run.buffers[part.buffer].ty);
            sharing_tolerance.extend((!judged.is_empty() && bounds[part.buffer].is_none()).then_some(typed));
            // A file's kernel is held to nothing in a buffer that has no expected values.
            let is_held = !stated.is_empty() || !run.has_foreign_kernel();
            for (expected, baseline) in baselines.into_iter().filter(|_| !judged.is_empty() || is_held) {
                let source = &expected.map_or_else(|| answers[0].0.to_string(), |expected| expected.source.into());
                let Some(disagreement) = comparison.judge(source, baseline, judged)? else {
                    for (&answer, schedule) in reordered.iter().zip(&schedules).filter(|_| is_held) {
                        if let Some(disagreement) = comparison.judge_schedule(source, baseline, answer, *schedule)? {
                            checker.probing.first_mismatch.get_or_insert_with(|| disagreement.mismatch());
                            evidence.push(disagreement.evidence());
                            findings.push(disagreement.finding);
                            break;
                        }
                    }
                    warnings.extend(comparison.vacuity(baseline, expected).filter(|_| !judged.is_empty()));
                    warnings.extend(judged.iter().find_map(|(_, answer)| comparison.mixed_rows(answer, baseline)));
                    continue;
                };
                checker.probing.first_mismatch.get_or_insert_with(|| disagreement.mismatch());
                if checker.probing.is_terse {
                    findings.push(disagreement.finding);
                    continue;
                }
                let with_inputs = Comparison { inputs: &comparison.lanewise_inputs(&checker.context), ..comparison };
                let disagreement = with_inputs.judge(source, baseline, judged)?.unwrap_or(disagreement);
                findings.push(disagreement.explained(&checker.context));
                evidence.push(disagreement.evidence());
            }
            if let Some(golden_test) = checker.golden_test.as_mut().filter(|_| findings.is_empty()) {
                golden_test.observe(&comparison, answers, &at)?;
            }
        }
        findings.retain(|finding| !checker.context.waive(&finding.clone().at(&at)));
        if findings.is_empty() {
            warnings.extend(loosened_integers(&sharing_tolerance, tolerance));
            warnings.into_iter().for_each(|warning| checker.context.warn(warning.at(&at)));
            if remaining == Remaining::Nothing && answers.iter().any(|(path, _)| path.is_sanitized()) {
                checker.context.warn_of_unused(&allow, &at);
            }
            Ok(())
        } else if selection.sample.is_some() && run.steps[0].kernel.has_atomics(&[Space::Global]) {
            // The workgroups that were left out may owe these elements an update.
            Err(Failure::dependent_sample())
        } else {
            // A grid that is too small may be why.
            findings[0]
                .notes
                .extend(warnings.iter().filter(|it| it.kind() == Kind::DefaultGrid).map(Finding::to_string));
            Err(Failure { evidence, ..findings.into() })
        }
    }
}

/// Sorts the rows of one group of parts, in each path's answer and in each stated one.
fn sort_group(
    group: &[usize],
    answers: &mut [(Path, Vec<Pieces>)],
    stated: &mut [Vec<(&Expected, Pieces)>],
) -> Checked<()> {
    fn members<'a, T>(group: &[usize], parts: &'a mut [T]) -> impl Iterator<Item = &'a mut T> {
        parts.iter_mut().enumerate().filter_map(|(index, part)| group.contains(&index).then_some(part))
    }
    answers.iter_mut().try_for_each(|(_, parts)| sort_rows(members(group, parts).collect()))?;
    let sources = group.iter().map(|&part| stated[part].iter().map(|(expected, _)| expected.source).collect_vec());
    let Ok(sources) = sources.into_iter().all_equal_value() else {
        let fix = "give all of them in `expect`, or have the oracle write all of them";
        return Err(Failure::mistake("only some buffers of a group in `unordered` have expected values", fix));
    };
    (0..sources.len()).try_for_each(|source| sort_rows(members(group, stated).map(|it| &mut it[source].1).collect()))
}
