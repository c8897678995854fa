//! One test's checks: finds the best answer there is, starts every chosen path, and judges them as they finish.

mod backend;
mod default_grid;
mod expected;
mod golden;
mod paths;
mod pending;
mod probing;
mod sample;
mod uncompared;
mod unordered;
mod vacuous;

pub use expected::{Expectations, Oracle, as_expected};
pub use golden::GoldenTest;
pub use pending::MAX_WAITING_BYTES;
pub use probing::{Case, Interceptor, Probing};
pub use vacuous::{Wanted, loosened_integers, vacuity};

use super::{
    CheckContext, Checked, Failure, Outputs, Path, Run,
    engines::Answer,
    launch::{Part, Selection},
    sanitizer::{Deferred, after_races},
};
use crate::{base::Location, data::Tensor};
use expected::{Expected, select};
use itertools::Itertools;
use paths::Paths;
use pending::{Pending, Remaining};
use sample::SampledBuffers;
use std::{
    collections::VecDeque,
    sync::{Arc, Weak},
    time::Duration,
};

pub struct Checker {
    pub context: CheckContext,
    /// When golden results are recorded or compared.
    pub golden_test: Option<GoldenTest>,
    pub probing: Probing,
    /// Checks that wait for the GPU, the oldest first.
    pending: VecDeque<Pending>,
    /// A check that failed while a later one was being started.
    earlier_failure: Option<Failure>,
    /// The runs of kernels from files whose outputs the script still holds, with those outputs.
    answered: Vec<(Run, Vec<Weak<Vec<u8>>>)>,
}

impl Checker {
    pub fn new(context: CheckContext) -> Self {
        let (golden_test, probing, pending, earlier_failure, answered) = Default::default();
        Self { context, golden_test, probing, pending, earlier_failure, answered }
    }

    /// Takes all that has happened, and leaves a fresh checker for the next test.
    pub fn take(&mut self) -> Self {
        std::mem::replace(self, Self::new(self.context.fresh(self.context.deadline.limit)))
    }

    /// A checker for experiments, which leave no trace in `context`.
    pub fn scratch(context: &CheckContext, timeout: Duration) -> Self {
        let context =
            CheckContext { wants_first_finding: true, follows_backend_rules: false, ..context.fresh(timeout) };
        Self { probing: Probing { is_terse: true, ..Probing::default() }, ..Self::new(context) }
    }

    /// Gives the writable buffers by name: the reference's, or for CUDA and PTX the first path's.
    ///
    /// GPU paths are only queued, so the check has passed only once [`Self::settle`] has.
    pub fn check(&mut self, run: Run, expectations: Expectations, at: &Location) -> Checked<Outputs> {
        let Paths { own, backend } = self.context.choose_paths(&run, expectations.paths.clone())?;
        if backend.is_empty() {
            return self.check_on(run, &own, expectations, at, Remaining::Nothing);
        }
        let ours =
            (!own.is_empty()).then(|| self.check_on(run.clone(), &own, expectations.clone(), at, Remaining::Backend));
        let ours = ours.transpose()?;
        self.check_backend(run, &backend, expectations, at).map(|theirs| ours.unwrap_or(theirs))
    }

    fn check_on(
        &mut self,
        owned: Run,
        paths: &[Path],
        expectations: Expectations,
        at: &Location,
        remaining: Remaining,
    ) -> Checked<Outputs> {
        let run = &owned;
        let mut selection = select(run, &expectations)?;
        let unordered = unordered::groups(run, &expectations, &selection)?;
        let mut bounds = vec![None; run.buffers.len()];
        for (name, bound) in &expectations.bounds {
            bounds[run.writable(name, "tolerance")?] = Some(bound.clone());
        }
        let mut buffers = SampledBuffers {
            with_ranges: Vec::from_iter(expectations.ranges.iter().flat_map(|(name, _)| run.writable(name, "ranges"))),
            from_same_grid: Vec::new(),
        };
        let stated = |(name, tensor): (String, Tensor)| {
            Ok(Expected { is_own: self.is_answer_of(run, &tensor), ..Expected::new(run, &name, "expect", tensor)? })
        };
        let mut expected = expectations.expect.into_iter().map(stated).collect::<Checked<Vec<_>>>()?;
        let mut short_oracle = None;
        if let Some(oracle) = expectations.oracle {
            let (oracle, answers) = self.context.allowing(&expectations.allow, |context| match oracle {
                Oracle::Run(oracle) => context.run_oracle(&oracle, run, &mut selection).map(|it| (oracle, it)),
                Oracle::Kernel(kernel) => context.run_oracle_kernel(kernel, run, &mut selection),
            })?;
            short_oracle = self.short_default_grid(&oracle, &expectations.allow).map(default_grid::of_oracle);
            if oracle.steps[0].grid == run.steps[0].grid {
                buffers.from_same_grid.extend(answers.iter().map(|answer| answer.buffer));
            }
            expected.extend(answers);
        }

        let allow = expectations.allow;
        let ((outputs, answers), Deferred { races, reordered }) = self
            .context
            .deferring(&allow, |context| context.start_paths(run, paths, &mut selection, &buffers, &expected))?;
        let reordered =
            reordered.into_iter().filter(|_| races.is_empty()).map(|it| it.selected(run, &selection)).try_collect()?;
        let bound = |buffer: usize| bounds[buffer].clone().unwrap_or(expectations.tolerance.into());
        let follows_backend_rules = self.context.follows_backend_rules;
        if follows_backend_rules && run.is_scripted() {
            self.context.restate_expected(run, selection.sample, &mut expected, &outputs, bound)?;
        }
        // The paths of a kernel from a file all run the same code.
        let has_second_answer = run.is_scripted() || run.has_backend_kernel() && paths.len() > 1;
        let mut warnings = uncompared::uncompared(run, &selection, &expected, (&outputs, has_second_answer), bound);
        if races.is_empty() {
            warnings.extend(self.short_default_grid(run, &allow).or(short_oracle));
        }
        self.note_answer(run, &outputs);
        let (tolerance, at) = (expectations.tolerance, at.clone());
        let check = Pending {
            run: owned,
            selection,
            expected,
            answers,
            reordered,
            tolerance,
            bounds,
            unordered,
            warnings,
            allow,
            at,
            follows_backend_rules,
            remaining,
        };
        if !races.is_empty() {
            return Err(after_races(races, check.mismatches_after_a_race(self)));
        }
        self.enqueue(check).map(|()| outputs)
    }

    /// One path's outputs, not compared. Of `expectations`, only `allow` counts, and `ranges` and `scratch`, which say what
    /// must be written.
    pub fn dispatch(&mut self, run: &Run, path: Path, expectations: &Expectations, at: &Location) -> Checked<Outputs> {
        let (selection, allow) = (select(run, expectations)?, &expectations.allow);
        let (outputs, Deferred { races, reordered }) =
            self.context.deferring(allow, |context| context.dispatch_partly_written(run, path, &selection))?;
        if !races.is_empty() {
            return Err(after_races(races, None).on(path, &run.steps));
        }
        reordered.into_iter().try_for_each(|it| it.selected(run, &selection).map(drop))?;
        let warning = self.short_default_grid(run, allow);
        self.context.allowing(allow, |context| warning.into_iter().for_each(|warning| context.warn(warning)));
        self.context.warn_of_unused(allow, at);
        self.note_answer(run, &outputs);
        Ok(outputs)
    }

    fn note_answer(&mut self, run: &Run, outputs: &Outputs) {
        self.answered.retain(|(_, outputs)| outputs.iter().any(|output| output.strong_count() > 0));
        // An output that the kernel has left alone is still the script's own tensor.
        let is_new = |tensor: &&Tensor| {
            !run.buffers.iter().flat_map(|it| &it.initial).any(|it| Arc::ptr_eq(it.bytes(), tensor.bytes()))
        };
        let outputs =
            outputs.iter().map(|(_, tensor)| tensor).filter(is_new).map(|tensor| Arc::downgrade(tensor.bytes()));
        self.answered.extend((!run.is_scripted()).then(|| (run.clone(), outputs.collect())));
    }

    fn is_answer_of(&self, run: &Run, tensor: &Tensor) -> bool {
        let is_it = |output: &Weak<Vec<u8>>| output.as_ptr() == Arc::as_ptr(tensor.bytes());
        self.answered.iter().any(|(earlier, outputs)| outputs.iter().any(is_it) && earlier.is_same_as(run))
    }
}

impl CheckContext {
    /// The first path is waited for, and its outputs are given. It is on the CPU if any is, so a finding there keeps the
    /// kernel from the GPU.
    fn start_paths(
        &mut self,
        run: &Run,
        paths: &[Path],
        selection: &mut Selection,
        buffers: &SampledBuffers,
        expected: &[Expected],
    ) -> Checked<(Outputs, Vec<(Path, Answer)>)> {
        let first_path = paths[0];
        let outputs = match selection.sample.filter(|_| first_path.is_sanitized()) {
            Some(count) => self.sample(run, (first_path, count), selection, buffers, expected)?,
            None => self.dispatch_partly_written(run, first_path, selection)?,
        };
        let whole = |part: &Part| {
            run.written().zip(&outputs).find(|((index, _), _)| *index == part.buffer).map(|(_, it)| &it.1)
        };
        let pieces = selection.parts.iter().filter_map(|part| Some(part.cut(whole(part)?))).collect();
        let mut answers = vec![(first_path, Answer::Given(pieces))];
        for &path in &paths[1..] {
            if self.deferred.as_ref().is_none_or(|deferred| deferred.races.is_empty()) {
                match Answer::start(run, path, selection, self) {
                    Err(failure) if failure.is_lacking => {}
                    answer => answers.push((path, answer?)),
                }
            }
        }
        Ok((outputs, answers))
    }
}
