//! Random programs, compared on every path. One on which they differ is shrunk and written out.

mod cooperative;
mod generate;
mod repertoire;
#[cfg(test)]
mod tests;
mod values;

pub use repertoire::{Avoided, Repertoire};

use super::{
    ProbeError,
    execute::{SuiteLoader, TestId, WorkQueue, run_in_parallel},
    shrink::{Request, ShrinkResult, shrink_case},
};
use crate::{
    base::RunContext,
    check::{Checked, Checker, MAX_WAITING_BYTES},
    runner::TestResult,
    script::{Settings, Verdict, guarded},
};
use generate::generate;
use std::{
    collections::{BTreeMap, VecDeque},
    io,
    path::Path,
    time::{Duration, Instant},
};

/// Beyond those that are shrunk, failing programs are written at full size, and after this many only reported.
const MAX_WRITTEN: usize = 100;
/// For each thread: enough that the GPU's compilers get full batches.
const MAX_IN_FLIGHT: usize = 64;

pub struct Fuzz<'a> {
    pub settings: Settings,
    pub jobs: usize,
    pub first: u64,
    pub count: u64,
    pub repertoire: Repertoire,
    /// The options that decide the programs, beside the seed.
    pub options: String,
    /// For the scripts of the programs that fail.
    pub folder: &'a Path,
    /// One fault fails many programs, so only this many are shrunk.
    pub most_shrunk: usize,
    /// For shrinking each.
    pub budget: Duration,
}

struct InFlight {
    number: u64,
    checker: Checker,
    started: Checked<()>,
    time: Duration,
}

impl Fuzz<'_> {
    /// Programs that fail are shrunk at the end, when their trials need not wait behind the others for the GPU.
    pub fn run(&self, mut report: impl FnMut(TestResult) -> io::Result<()>) -> Result<(), ProbeError> {
        let mut failed = BTreeMap::new();
        let keep_if_failed = |(number, result): (u64, TestResult)| {
            if result.findings().is_empty() || failed.len() == MAX_WRITTEN.max(self.most_shrunk) {
                return report(result);
            }
            failed.insert(number, result);
            Ok(())
        };
        let compared = run_in_parallel(self.count, self.jobs, |queue| self.compare(queue), keep_if_failed);
        let numbers = Vec::from_iter(failed.keys().copied());
        let report_written = |(number, written)| match (written, failed.remove(&number)) {
            (Ok(result), _) => report(result),
            (Err(error), Some(mut result)) => {
                result.tally.notes.push(format!("no script was written: {error}"));
                report(result)
            }
            (Err(_), None) => Ok(()),
        };
        let shrunk = run_in_parallel(numbers.len() as u64, self.jobs, |it| self.write(&numbers, it), report_written);
        // An interruption must not hide what was found before it.
        failed.into_values().try_for_each(report)?;
        compared.and(shrunk)
    }

    fn compare(&self, queue: &WorkQueue<(u64, TestResult)>) {
        let (loader, mut waiting) = (SuiteLoader::new(&self.settings), VecDeque::<InFlight>::new());
        let finish = |program: InFlight| {
            let message = (program.number, self.finish(program));
            // What is running when the run is cancelled fails for that reason alone.
            if !RunContext::is_cancelled() {
                queue.send(message);
            }
        };
        while let Some(index) = queue.next() {
            waiting.push_back(self.start(self.first.wrapping_add(index), &loader));
            while waiting.front().is_some_and(|oldest| oldest.checker.is_ready())
                || waiting.len() > MAX_IN_FLIGHT
                || waiting.iter().map(|program| program.checker.waiting_bytes()).sum::<usize>() > MAX_WAITING_BYTES
            {
                waiting.pop_front().into_iter().for_each(finish);
            }
        }
        waiting.into_iter().for_each(finish);
    }

    fn start(&self, number: u64, loader: &SuiteLoader) -> InFlight {
        let (began, mut checker) = (Instant::now(), Checker::scratch(&loader.context(), self.settings.timeout));
        let started = guarded(|| {
            let case = generate(self.settings.seed, number, &self.repertoire)?;
            checker.check(case.run()?, case.expectations.clone(), &case.at).map(drop)
        });
        InFlight { number, checker, started: started.flatten(), time: began.elapsed() }
    }

    fn finish(&self, InFlight { number, mut checker, started, time }: InFlight) -> TestResult {
        let verdict = match started.and_then(|()| checker.settle()) {
            Ok(()) => checker.context.tally.lacking.take().map_or(Verdict::Passed, Verdict::Skipped),
            Err(failure) => {
                checker.context.tally.notes.push(self.origin(number));
                Verdict::Failed(failure)
            }
        };
        // Nobody chose the inputs or the tolerance.
        checker.context.tally.warnings.retain(|warning| warning.kind() != crate::finding::Kind::Vacuous);
        let test = TestId { name: self.name(number), file: "fuzz".into(), index: number as usize };
        TestResult { is_scripted: false, ..test.result(verdict, checker.context.tally, time) }
    }

    /// Shrinks each program and writes it as a script. Sends the result of running that script.
    fn write(&self, numbers: &[u64], queue: &WorkQueue<(u64, Result<TestResult, ProbeError>)>) {
        let (mut loader, seed) = (SuiteLoader::new(&self.settings), self.settings.seed);
        while let Some(index) = queue.next().map(|index| index as usize) {
            let number = numbers[index];
            let out = self.folder.join(format!("seed-{seed}-program-{number}.rhai"));
            let budget = if index < self.most_shrunk { self.budget } else { Duration::ZERO };
            let request = Request { out: &out, cuda: None, budget, on_trial: &|| () };
            let shrink = || {
                let (case, name, origin) =
                    (generate(seed, number, &self.repertoire)?, self.name(number), self.origin(number));
                let ShrinkResult { before, after, mut result, .. } =
                    shrink_case(case, &name, &origin, &mut loader, &request)?;
                let (before, after) = (before.statements, after.statements);
                result.tally.notes.push(format!("shrunk from {before} statements to {after}, in {}", out.display()));
                Ok(result)
            };
            queue.send((number, guarded(shrink).unwrap_or_else(|failure| Err(failure.into()))));
        }
    }

    fn name(&self, number: u64) -> String {
        format!("fuzz[program={number},seed={}]", self.settings.seed)
    }

    fn origin(&self, number: u64) -> String {
        format!("Found by `vyre-script fuzz --seed {} --first {number} --count 1{}`.", self.settings.seed, self.options)
    }
}
