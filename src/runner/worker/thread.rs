//! One thread of the test process: loads files, runs tests, and gives each its verdict once the GPU has answered.

use super::queue::Queue;
use crate::{
    base::{
        Cores, Dependencies, RunContext, Source,
        watchdog::{self, Watchdog},
    },
    check::{Checked, Failure, Kernel, MAX_WAITING_BYTES, Tally},
    codegen,
    runner::{
        Listing, Mode,
        plan::Selection,
        protocol::{Assignment, Job, JobId, Message, Outcome, Task},
    },
    script::{Settings, Settled, Suite, Unsettled, Verdict, guarded},
};
use parking_lot::Mutex;
use std::{
    collections::VecDeque,
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};

/// A test that fails does so in the last kernels that it launched.
const LISTINGS_FOR_A_REPORT: usize = 8;

/// A test whose script has run, though the GPU may still be working on its checks.
struct Waiting {
    id: JobId,
    unsettled: Checked<Unsettled>,
    time: Duration,
    bytes: usize,
}

/// The job whose script a thread is running.
type CurrentJob = Arc<Mutex<Option<JobId>>>;

/// Has an entry for each thread.
#[derive(Default)]
pub(super) struct Computing(Mutex<Vec<(Watchdog, CurrentJob)>>);

impl Computing {
    pub fn overdue(&self) -> Option<JobId> {
        self.0.lock().iter().find_map(|(watchdog, job)| job.lock().filter(|_| watchdog.is_overdue()))
    }
}

pub(super) struct TestThread<'a> {
    settings: &'a Settings,
    assignment: &'a Assignment,
    queue: &'a Queue,
    send: &'a dyn Fn(Message),
    /// With the number of its file.
    suite: Option<(usize, Suite)>,
    waiting: VecDeque<Waiting>,
}

impl<'a> TestThread<'a> {
    pub fn new(
        settings: &'a Settings,
        assignment: &'a Assignment,
        queue: &'a Queue,
        send: &'a dyn Fn(Message),
    ) -> Self {
        Self { settings, assignment, queue, send, suite: None, waiting: VecDeque::new() }
    }

    pub fn work(mut self, computing: &Computing) {
        let job = Arc::new(Mutex::new(None));
        computing.0.lock().push((Watchdog::of_this_thread(), job.clone()));
        while !RunContext::is_cancelled()
            && let Some(Job { id, task }) = self.queue.next(self.suite.as_ref().map(|(file, _)| *file))
        {
            let _core = Cores::one();
            (self.send)(Message::Started(id));
            watchdog::set(self.settings.timeout);
            *job.lock() = Some(id);
            match task {
                Task::Load(path, selection) => self.load(id, path.as_ref(), &selection),
                Task::Test { source, index, name, .. } => self.run(id, &source, index, &name),
            }
            *job.lock() = None;
            while self.oldest_is_due()
                && let Some(oldest) = self.waiting.pop_front()
            {
                self.settle(oldest);
            }
        }
        std::mem::take(&mut self.waiting).into_iter().for_each(|test| self.settle(test));
    }

    fn oldest_is_due(&self) -> bool {
        let is_ready =
            |oldest: &Waiting| oldest.unsettled.as_ref().map_or(true, |unsettled| unsettled.checker.is_ready());
        self.waiting.front().is_some_and(is_ready)
            || self.waiting.iter().map(|test| test.bytes).sum::<usize>() > MAX_WAITING_BYTES
    }

    fn load(&mut self, id: JobId, path: &Path, selection: &Selection) {
        self.suite = None;
        let load = |source: Arc<Source>| {
            let (suite, Settled { verdict, tally, .. }) = guarded(|| Suite::load(source.clone(), self.settings))?;
            let mut tests = Vec::from_iter(suite.tests().into_iter().enumerate());
            let declares_no_test = tests.is_empty() && matches!(verdict, Verdict::Passed);
            tests.retain(|(_, (name, tags, _))| selection.chooses(name, tags));
            tests.sort_by_cached_key(|(_, (name, ..))| !selection.first.contains(name));
            let jobs = tests.into_iter().enumerate().map(|(place, (index, (name, _, at)))| Job {
                id: JobId { test: Some(place), ..id },
                task: Task::Test { source: source.clone(), index, name, at },
            });
            self.suite = Some((id.file, suite));
            Ok(Outcome {
                loaded: Some((source.at(1, 0), jobs.collect())),
                declares_no_test,
                ..Outcome::of(verdict, tally)
            })
        };
        let outcome = Source::read(path).map_err(|error| Failure::unreadable(path, &error)).and_then(load);
        let outcome = outcome.unwrap_or_else(|failure| Outcome::of(Verdict::Failed(failure), Tally::default()));
        let runs = self.assignment.runs_new_tests && matches!(outcome.verdict, Verdict::Passed);
        let tests = outcome.loaded.as_ref().filter(|_| runs).map(|(_, tests)| tests.clone());
        self.report_dependencies();
        self.finish(id, outcome);
        self.queue.finish_loading(tests.unwrap_or_default());
    }

    fn run(&mut self, id: JobId, source: &Source, index: usize, name: &str) {
        let mut began = Instant::now();
        // After a panic the suite is dropped, as there is no knowing what state it is in.
        let loaded = self.suite.take().filter(|(loaded, _)| *loaded == id.file);
        let unsettled = guarded(|| {
            // Every statement of a kernel counts a reference to its source, so threads that shared one would slow each other.
            let load = || Suite::load(Source::new(&source.path, &source.text), self.settings).0;
            let suite = loaded.map_or_else(load, |(_, suite)| suite);
            suite.list_kernels(if self.assignment.mode == Mode::Emit { usize::MAX } else { LISTINGS_FOR_A_REPORT });
            began = Instant::now();
            let unsettled = suite.run(index, name);
            self.suite = Some((id.file, suite));
            unsettled
        });
        // What is left may wait for the GPU, and is not the script's time.
        watchdog::set(Duration::MAX);
        self.report_dependencies();
        let bytes = unsettled.as_ref().map_or(0, |unsettled| unsettled.checker.waiting_bytes());
        let test = Waiting { id, unsettled, time: began.elapsed(), bytes };
        if bytes == 0 { self.settle(test) } else { self.waiting.push_back(test) }
    }

    fn report_dependencies(&self) {
        if let Some((file, suite)) = &self.suite
            && let dependencies = suite.take_dependencies()
            && dependencies != Dependencies::default()
        {
            (self.send)(Message::Read(*file, dependencies));
        }
    }

    fn settle(&self, Waiting { id, unsettled, time, .. }: Waiting) {
        let settled = unsettled.and_then(|unsettled| guarded(|| unsettled.settle()));
        let Settled { verdict, tally, launched } = settled.unwrap_or_else(|failure| Verdict::Failed(failure).into());
        let is_wanted = self.assignment.mode == Mode::Emit
            || self.assignment.wants_listings
            || matches!(verdict, Verdict::Failed(_));
        let listings = launched.iter().filter(|_| is_wanted).filter_map(|kernel| listing(kernel)).collect();
        self.finish(id, Outcome { time: time + tally.device_time, listings, ..Outcome::of(verdict, tally) });
    }

    /// A cancellation looks to a test like the end of its time, so no verdict that is reached after one is kept.
    fn finish(&self, id: JobId, outcome: Outcome) {
        let failure = if let Verdict::Failed(failure) = &outcome.verdict { Some(failure) } else { None };
        if RunContext::is_cancelled() {
            let at = failure.and_then(|failure| failure.findings[0].at.clone());
            return at.into_iter().map(Message::Stopped).for_each(self.send);
        }
        if failure.is_some() && self.assignment.fail_fast {
            self.queue.close();
        }
        (self.send)(Message::Finished(id, outcome.into()));
    }
}

/// Of a file's kernel there is only the PTX, and that only if it has compiled.
fn listing(kernel: &Kernel) -> Option<Listing> {
    let name = kernel.signature().name.clone();
    let Some(program) = kernel.program() else {
        let ptx = kernel.foreign()?.unit.linked_so_far()?.module.text();
        let ptx = crate::base::regex!(r"\n\s*\n").replace_all(&ptx, "\n\n").into();
        return Some(Listing { name, ir: String::new(), ptx, cuda: String::new() });
    };
    let (ptx, cuda) = (codegen::ptx::generate(program).text, codegen::cuda::generate(program).text);
    Some(Listing { name, ir: program.to_string(), ptx, cuda })
}
