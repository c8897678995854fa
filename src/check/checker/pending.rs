//! Checks that have been started, and their verdicts.
//!
//! A script goes on with the reference's outputs while the GPU works, so that the kernels of many
//! checks are compiled together.

use super::{Checker, expected::Expected, sample::dependent};
use crate::{
    base::Location,
    check::{
        Checked, Failure, Path, Run,
        compare::Comparison,
        engines::Answer,
        launch::{Pieces, Selection},
    },
    data::{Tensor, Tolerance},
    lanes::Space,
};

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
    pub tolerance: Tolerance,
    /// Buffers whose elements may come in any order.
    pub unordered: Vec<usize>,
    pub at: Location,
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
            let at = check.at.clone();
            check.judge(self).map_err(|failure| failure.at(&at))?;
        }
        Ok(())
    }
}

impl Pending {
    fn is_ready(&self) -> bool {
        self.answers.iter().all(|(_, answer)| answer.is_ready())
    }

    fn judge(self, checker: &mut Checker) -> Checked<()> {
        let Self { ref run, selection, expected, answers, tolerance, unordered, at } = self;
        let answers = answers
            .into_iter()
            .map(|(path, answer)| Ok((path, answer.wait(run, &selection, &mut checker.context)?)))
            .collect::<Checked<Vec<_>>>()?;
        let (mut findings, mut evidence) = (Vec::new(), Vec::new());
        for (index, part) in selection.parts.iter().enumerate() {
            let (unordered, is_sampled) = (unordered.contains(&part.buffer), selection.sample.is_some());
            let comparison = Comparison { run, part, tolerance, unordered, is_sampled };
            let answers: Vec<(Path, &Pieces)> = answers.iter().map(|(path, pieces)| (*path, &pieces[index])).collect();
            let mut baselines: Vec<(String, Pieces)> = expected
                .iter()
                .filter(|expected| expected.buffer == part.buffer)
                .map(|expected| (expected.source.into(), part.cut(&expected.tensor)))
                .collect();
            // With `expect` or `oracle`, every path is compared with that. Otherwise the others are compared with the first.
            let judged = if baselines.is_empty() { &answers[1..] } else { &answers[..] };
            // That a buffer is empty counts only if the script expects it.
            let is_expected_empty = !baselines.is_empty() && run.buffers[part.buffer].len == 0;
            if baselines.is_empty() {
                baselines.push((answers[0].0.to_string(), answers[0].1.clone()));
            }
            let lanes = answers[0].1.iter().map(Tensor::len).sum::<usize>() as u64;
            let tally = &mut checker.context.tally;
            tally.lanes += lanes * judged.iter().filter(|(path, _)| *path != Path::Reference).count() as u64;
            tally.verdicts += u64::from(!judged.is_empty() && (lanes > 0 || is_expected_empty));
            for (source, baseline) in &baselines {
                let Some(disagreement) = comparison.judge(source, baseline, judged)? else { continue };
                checker.probing.first_mismatch.get_or_insert_with(|| disagreement.mismatch());
                if checker.probing.is_terse {
                    findings.push(disagreement.finding);
                } else {
                    findings.push(disagreement.explained(&checker.context));
                    evidence.push(disagreement.evidence());
                }
            }
            if let Some(golden_test) = checker.golden_test.as_mut().filter(|_| findings.is_empty()) {
                golden_test.observe(&comparison, &answers, &at)?;
            }
        }
        match findings.is_empty() {
            true => Ok(()),
            // The workgroups that were left out may owe these elements an update.
            false if selection.sample.is_some() && run.steps[0].kernel.has_atomics(&[Space::Global]) => {
                Err(dependent())
            }
            false => Err(Failure { evidence, ..findings.into() }),
        }
    }
}
