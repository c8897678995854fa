//! Random programs, compared on every path. One on which they differ is shrunk and written out.

mod generate;
#[cfg(test)]
mod tests;
mod together;
mod values;

use super::{
    ProbeError,
    shrink::{Request, shrink_case},
    survey::{Chosen, Loader, Queue, share},
};
use crate::{
    check::{Bench, Case, Checked, MAX_WAITING_BYTES},
    runner::{self, TestResult},
    script::{Settings, Verdict},
};
use generate::generate;
use std::{
    collections::VecDeque,
    io,
    path::Path,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::{Duration, Instant},
};

/// One fault fails many programs. After this many, they are written as they are.
const MOST_SHRUNK: usize = 8;
/// And after this many they are only reported.
const MOST_WRITTEN: usize = 100;
/// For each thread: enough that the GPU's compilers get full batches.
const MOST_IN_FLIGHT: usize = 64;

pub struct Fuzz<'a> {
    pub settings: Settings,
    pub jobs: usize,
    pub first: u64,
    pub count: u64,
    /// For the scripts of the programs that fail.
    pub folder: &'a Path,
    /// For shrinking each.
    pub budget: Duration,
}

struct InFlight {
    number: u64,
    case: Option<Case>,
    bench: Bench,
    started: Checked<()>,
    time: Duration,
}

impl Fuzz<'_> {
    pub fn run(&self, report: impl FnMut(TestResult) -> io::Result<()>) -> Result<(), ProbeError> {
        let failures = AtomicUsize::new(0);
        let work = |queue: &Queue<TestResult>| {
            let (mut loader, mut waiting) = (Loader::new(&self.settings), VecDeque::<InFlight>::new());
            while let Some(index) = queue.next() {
                waiting.push_back(self.start(self.first.wrapping_add(index), &loader));
                while waiting.front().is_some_and(|oldest| oldest.bench.is_ready())
                    || waiting.len() > MOST_IN_FLIGHT
                    || waiting.iter().map(|program| program.bench.waiting_bytes()).sum::<usize>() > MAX_WAITING_BYTES
                {
                    waiting
                        .pop_front()
                        .into_iter()
                        .for_each(|oldest| queue.tell(self.finish(oldest, &mut loader, &failures)));
                }
            }
            waiting.into_iter().for_each(|program| queue.tell(self.finish(program, &mut loader, &failures)));
        };
        share(self.count, self.jobs, work, report)
    }

    fn start(&self, number: u64, loader: &Loader) -> InFlight {
        let (began, mut bench, mut kept) = (Instant::now(), loader.bench().scratch(self.settings.timeout), None);
        let started = runner::guarded(|| {
            let case = kept.insert(generate(self.settings.seed, number)?);
            bench.check(case.run()?, case.expectations.clone(), &case.at).map(drop)
        });
        InFlight { number, case: kept, bench, started: started.and_then(|started| started), time: began.elapsed() }
    }

    fn finish(&self, program: InFlight, loader: &mut Loader, failures: &AtomicUsize) -> TestResult {
        let (InFlight { number, case, mut bench, started, time }, seed) = (program, self.settings.seed);
        let test = Chosen {
            name: format!("fuzz[program={number},seed={seed}]"),
            file: self.folder.join(format!("seed-{seed}-program-{number}.rhai")),
        };
        let Err(failure) = started.and_then(|()| bench.settle()) else {
            return Chosen { file: "fuzz".into(), ..test }.result(Verdict::Passed, bench.tally, time);
        };
        let earlier = failures.fetch_add(1, Relaxed);
        let request = Request {
            out: &test.file,
            cuda: None,
            budget: if earlier < MOST_SHRUNK { self.budget } else { Duration::ZERO },
            tick: &|| (),
        };
        let origin = format!("Found by `vyre-script fuzz --seed {seed} --first {number} --count 1`.");
        let shrink = |case| {
            runner::guarded(|| shrink_case(case, &test.name, &origin, loader, &request))
                .unwrap_or_else(|failure| Err(failure.into()))
        };
        match case.filter(|_| earlier < MOST_WRITTEN && !failure.unavailable).map(shrink) {
            Some(Ok(mut shrunk)) => {
                let (before, after) = (shrunk.before.statements, shrunk.after.statements);
                shrunk
                    .result
                    .tally
                    .notes
                    .push(format!("shrunk from {before} statements to {after}, in {}", test.file.display()));
                shrunk.result
            }
            unwritten => {
                bench
                    .tally
                    .notes
                    .extend(unwritten.and_then(Result::err).map(|error| format!("no script was written: {error}")));
                bench.tally.notes.push(origin);
                Chosen { file: "fuzz".into(), ..test }.result(Verdict::Failed(failure), bench.tally, time)
            }
        }
    }
}
