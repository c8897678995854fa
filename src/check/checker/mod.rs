//! One test's checks: finds the best answer there is, starts every chosen path, and judges them as they finish.

mod expected;
mod golden;
mod pending;
mod probing;
mod sample;

pub use expected::{Expectations, Oracle};
pub use golden::GoldenTest;
pub use pending::MAX_WAITING_BYTES;
pub use probing::{Case, Interceptor, Probing};

use super::{CheckContext, Checked, Failure, Outputs, Path, Run, engines::Answer};
use crate::{base::Location, device::Devices};
use expected::{Expected, select};
use itertools::Itertools;
use pending::Pending;
use sample::SampledBuffers;
use std::{collections::VecDeque, time::Duration};

pub struct Checker {
    pub context: CheckContext,
    /// When golden results are recorded or compared.
    pub golden_test: Option<GoldenTest>,
    pub probing: Probing,
    /// Checks that wait for the GPU, the oldest first.
    pending: VecDeque<Pending>,
    /// A check that failed while a later one was being started.
    earlier_failure: Option<Failure>,
}

impl Checker {
    pub fn new(context: CheckContext) -> Self {
        let (golden_test, probing, pending, earlier_failure) = Default::default();
        Self { context, golden_test, probing, pending, earlier_failure }
    }

    /// Takes all that has happened, and leaves a fresh checker for the next test.
    pub fn take(&mut self) -> Self {
        std::mem::replace(self, Self::new(self.context.fresh(self.context.deadline.limit)))
    }

    /// A checker for experiments, which leave no trace in `context`.
    pub fn scratch(context: &CheckContext, timeout: Duration) -> Self {
        Self { probing: Probing { is_terse: true, ..Probing::default() }, ..Self::new(context.fresh(timeout)) }
    }

    /// Gives the writable buffers by name: the reference's, or for CUDA and PTX the first path's.
    ///
    /// GPU paths are only queued, so the check has passed only once [`Self::settle`] has.
    pub fn check(&mut self, owned: Run, expectations: Expectations, at: &Location) -> Checked<Outputs> {
        let run = &owned;
        let mut selection = select(run, &expectations)?;
        let unordered =
            expectations.unordered.iter().map(|name| run.writable(name, "unordered")).collect::<Checked<Vec<_>>>()?;
        let paths = self.choose_paths(run, expectations.paths)?;
        let mut buffers = SampledBuffers {
            with_ranges: Vec::from_iter(expectations.ranges.iter().flat_map(|(name, _)| run.writable(name, "ranges"))),
            from_same_grid: Vec::new(),
        };
        let mut expected = expectations
            .expect
            .into_iter()
            .map(|(name, tensor)| Expected::new(run, &name, "expect", tensor))
            .collect::<Checked<Vec<_>>>()?;
        if let Some(oracle) = expectations.oracle {
            let (grid, answers) = match oracle {
                Oracle::Run(oracle) => (oracle.steps[0].grid, self.context.run_oracle(&oracle, run, &mut selection)?),
                Oracle::Kernel(kernel) => self.context.run_oracle_kernel(kernel, run, &mut selection)?,
            };
            if grid == run.steps[0].grid {
                buffers.from_same_grid.extend(answers.iter().map(|answer| answer.buffer));
            }
            expected.extend(answers);
        }

        // The first path is waited for. It is on the CPU if any is, so a finding there ends the check before the GPU.
        let first_path = paths[0];
        let outputs = match selection.sample.filter(|_| !first_path.is_on_gpu()) {
            Some(count) => self.context.sample(run, (first_path, count), &mut selection, &buffers)?,
            None => self.context.dispatch(run, first_path)?,
        };
        let pieces = selection.parts.iter().zip(&outputs).map(|(part, (_, whole))| part.cut(whole)).collect();
        let mut answers = vec![(first_path, Answer::Given(pieces))];
        for &path in &paths[1..] {
            answers.push((path, Answer::start(run, path, &selection, &mut self.context)?));
        }
        let tolerance = expectations.tolerance;
        self.enqueue(Pending { run: owned, selection, expected, answers, tolerance, unordered, at: at.clone() })?;
        Ok(outputs)
    }

    fn choose_paths(&self, run: &Run, asked: Option<Vec<Path>>) -> Checked<Vec<Path>> {
        let CheckContext { devices, paths, .. } = &self.context;
        let mut paths = asked.or_else(|| paths.clone()).unwrap_or_else(|| default_paths(run, devices));
        if paths.iter().any(|path| path.is_on_gpu()) {
            devices.gpu()?;
        }
        paths.retain(|&path| path != Path::Reference);
        // With no scripted step, the two emulator paths run the same PTX, which must not count as its own check.
        if run.steps.iter().all(|step| step.kernel.program().is_none()) && paths.contains(&Path::Emulator) {
            paths.retain(|&path| path != Path::EmulatorNvrtc);
        }
        if run.is_scripted() {
            paths.push(Path::Reference);
        } else if paths.is_empty() {
            paths.push(Path::Emulator);
        }
        Ok(paths.into_iter().sorted().dedup().collect())
    }
}

fn default_paths(run: &Run, devices: &Devices) -> Vec<Path> {
    if devices.gpu().is_err() {
        return vec![Path::Emulator];
    }
    let emulator = (!run.is_scripted()).then_some(Path::Emulator);
    let compiled = Path::Compiled.require(devices).is_ok().then_some(Path::Compiled);
    [emulator, Some(Path::Direct), compiled, run.is_sequence.then_some(Path::Resident)].into_iter().flatten().collect()
}
