//! Lists the selected tests, and runs them on threads of this process, where a probe can intercept their launches.

use super::{ProbeError, refuse};
use crate::{
    base::{Cores, RunContext, Source},
    check::{Case, CheckContext, Checked, Checker, Failure, Interceptor, Invocation, Outputs, Probing, Tally},
    data::{Tensor, Tolerance},
    runner::{self, Event, Mode, Plan, Report, TestResult},
    script::{Settings, Settled, Suite, Verdict, guarded},
};
use parking_lot::Mutex;
use std::{
    cell::RefCell,
    io,
    path::PathBuf,
    rc::Rc,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

#[derive(Clone)]
pub struct TestId {
    pub file: PathBuf,
    pub name: String,
    /// Its place in reports.
    pub index: usize,
}

/// The tests that a plan selects.
pub struct TestList {
    pub tests: Vec<TestId>,
    pub settings: Settings,
    pub jobs: usize,
    /// Those that end the process that runs them. They are not among `tests`.
    pub fatal: Vec<TestResult>,
}

impl TestList {
    /// Fails if no test is selected, or if a file does not load. `report` gets the errors of such a file.
    pub fn new(plan: Plan, files: &[PathBuf], report: Report) -> Result<Self, ProbeError> {
        let mut errors = |event: &Event| if let Event::NotLoaded { .. } = event { report(event) } else { Ok(()) };
        let (summary, tests) = runner::list(&plan, files, &mut errors)?;
        if summary.not_loaded > 0 {
            let failure = Failure::mistake("a suite does not load", "correct it, or leave it out");
            return Err(Failure { unavailable: summary.unavailable, ..failure }.into());
        }
        if tests.is_empty() {
            return refuse("no test is chosen", "check the paths and `--filter`; `vyre-script list` shows the tests");
        }
        // This process cannot be replaced, so the tests are first tried in one that can.
        let mut fatal = Vec::new();
        runner::run(&Plan { mode: Mode::Run, ..plan.clone() }, files, &mut |event| {
            if let Event::Test(TestResult { name, file, index, verdict: Verdict::Failed(failure), .. }) = event
                && failure.ends_process
            {
                let test = TestId { file: file.clone(), name: name.clone(), index: *index };
                fatal.push(test.result(Verdict::Failed(failure.clone()), Tally::default(), Duration::ZERO));
            }
            Ok(())
        })?;
        let sound =
            tests.into_iter().filter(|(file, name)| !fatal.iter().any(|it| (&it.file, &it.name) == (file, name)));
        let tests = Vec::from_iter(sound.enumerate().map(|(index, (file, name))| TestId { file, name, index }));
        match fatal.first().map(TestResult::findings) {
            Some(findings) if tests.is_empty() => Err(Failure::from(findings.to_vec()).into()),
            _ => Ok(Self { tests, settings: plan.settings, jobs: plan.jobs, fatal }),
        }
    }

    pub(super) fn for_each<E: Send>(
        &self,
        tests: &[TestId],
        work: impl Fn(&mut SuiteLoader, &TestId, &dyn Fn(E)) + Sync,
        receive: impl FnMut(E) -> io::Result<()>,
    ) -> Result<(), ProbeError> {
        let work = |queue: &WorkQueue<E>| {
            let mut loader = SuiteLoader::new(&self.settings);
            while let Some(number) = queue.next() {
                work(&mut loader, &tests[number as usize], &|message| queue.send(message));
            }
        };
        run_in_parallel(tests.len() as u64, self.jobs, work, receive)
    }
}

/// Hands out the job numbers `0..count`, and passes the threads' messages to the thread that started them.
pub(super) struct WorkQueue<'a, E> {
    next: &'a AtomicU64,
    count: u64,
    send: &'a dyn Fn(E),
}

impl<E> WorkQueue<'_, E> {
    pub fn next(&self) -> Option<u64> {
        let next = self.next.fetch_update(Relaxed, Relaxed, |next| (next < self.count).then(|| next + 1));
        next.ok().filter(|_| !RunContext::is_cancelled())
    }

    pub fn send(&self, message: E) {
        (self.send)(message);
    }

    /// No thread gets another number.
    pub fn close(&self) {
        self.next.store(self.count, Relaxed);
    }
}

/// Calls `work` once on each of up to `jobs` threads, and `receive` on this one.
pub(super) fn run_in_parallel<E: Send>(
    count: u64,
    jobs: usize,
    work: impl Fn(&WorkQueue<E>) + Sync,
    mut receive: impl FnMut(E) -> io::Result<()>,
) -> Result<(), ProbeError> {
    let next = AtomicU64::new(0);
    let work = |send: &dyn Fn(E)| {
        let _core = Cores::one();
        work(&WorkQueue { next: &next, count, send });
    };
    let threads = count.min(jobs as u64) as usize;
    match runner::ScriptThreads::new(threads)?
        .run(threads, work, |batch, _| batch.into_iter().try_for_each(&mut receive))?
    {
        None => Ok(()),
        Some(_) => refuse(
            "the work was stopped before its end",
            "run it again; if memory ran out, with fewer `--jobs` or a higher `--limit memory=N`",
        ),
    }
}

/// Runs `work` on a thread whose stack can hold a script.
pub(super) fn on_script_thread<T: Send>(work: impl Fn() -> Result<T, ProbeError> + Sync) -> Result<T, ProbeError> {
    let result = Mutex::new(None);
    run_in_parallel(1, 1, |_| *result.lock() = Some(work()), |()| Ok(()))?;
    result.lock().take().unwrap_or_else(|| Err(Failure::internal("a thread gave no result").into()))
}

/// Keeps the suite that a thread has loaded last.
pub(super) struct SuiteLoader<'a> {
    settings: &'a Settings,
    loaded: Option<(PathBuf, Suite, Vec<String>)>,
    /// Why its top level skips it.
    skipped: Option<String>,
}

impl<'a> SuiteLoader<'a> {
    pub fn new(settings: &'a Settings) -> Self {
        Self { settings, loaded: None, skipped: None }
    }

    pub fn context(&self) -> CheckContext {
        self.settings.check_context()
    }

    /// Tests of the file at `source.path` then run from this text.
    pub fn load(&mut self, source: Arc<Source>) -> Checked<()> {
        self.loaded = None;
        let (path, (suite, outcome)) = (source.path.clone(), Suite::load(source, self.settings));
        self.skipped = match outcome.verdict {
            Verdict::Failed(failure) => return Err(failure),
            Verdict::Skipped(why) => Some(why),
            Verdict::Passed => None,
        };
        let names = suite.tests().into_iter().map(|(name, ..)| name).collect();
        self.loaded = Some((path, suite, names));
        Ok(())
    }

    pub fn run(&mut self, test: &TestId, probing: Probing, timeout: Option<Duration>) -> TestResult {
        let mut started = Instant::now();
        let run = || {
            if self.loaded.as_ref().is_none_or(|(file, ..)| *file != test.file) {
                self.load(Source::read(&test.file).map_err(|error| Failure::unreadable(&test.file, &error))?)?;
            }
            if let Some(why) = self.skipped.clone() {
                return Ok(Verdict::Skipped(why).into());
            }
            started = Instant::now();
            let loaded = self.loaded.as_mut();
            let (index, suite) = loaded
                .and_then(|(_, suite, names)| Some((names.iter().position(|name| *name == test.name)?, suite)))
                .ok_or_else(|| Failure::mistake("the file no longer declares this test", "run the command again"))?;
            suite.probe(probing, timeout.unwrap_or(self.settings.timeout));
            Ok(suite.run(index, &test.name).settle())
        };
        let settled = guarded(run).flatten().inspect_err(|_| self.loaded = None);
        let Settled { verdict, tally, .. } = settled.unwrap_or_else(|failure| Verdict::Failed(failure).into());
        test.result(verdict, tally, started.elapsed())
    }

    pub fn record(&mut self, test: &TestId) -> (TestResult, Record) {
        let recorder = Rc::new(Recorder::default());
        let result = self.run(test, Probing { interceptor: Some(recorder.clone()), ..Probing::default() }, None);
        (result, recorder.0.take())
    }
}

impl TestId {
    pub(super) fn result(&self, verdict: Verdict, tally: Tally, time: Duration) -> TestResult {
        let Self { name, file, index } = self.clone();
        TestResult { name, file, is_scripted: true, index, at: None, verdict, tally, time, listings: Vec::new() }
    }
}

/// What a test launched.
#[derive(Default)]
pub(super) struct Record {
    pub checks: Vec<RecordedCheck>,
    pub dispatched: Vec<Invocation>,
    /// The two sides and the tolerance of the last assertion that failed on tensors.
    pub unequal: Option<([Tensor; 2], Tolerance)>,
}

pub(super) struct RecordedCheck {
    pub case: Case,
    pub outcome: Checked<Outputs>,
    pub time: Duration,
}

#[derive(Default)]
struct Recorder(RefCell<Record>);

impl Interceptor for Recorder {
    fn check(&self, case: Case, checker: &mut Checker) -> Checked<Outputs> {
        let started = Instant::now();
        let outcome = case.check(checker);
        self.0.borrow_mut().checks.push(RecordedCheck { case, outcome: outcome.clone(), time: started.elapsed() });
        outcome
    }

    fn dispatch(&self, invocation: &mut Invocation) {
        self.0.borrow_mut().dispatched.push(invocation.clone());
    }

    fn dispatch_failed(&self, case: Case, failure: &Failure) {
        self.0.borrow_mut().checks.push(RecordedCheck { case, outcome: Err(failure.clone()), time: Duration::ZERO });
    }

    fn tensors_differ(&self, tensors: [&Tensor; 2], tolerance: Tolerance) {
        self.0.borrow_mut().unequal = Some((tensors.map(Tensor::clone), tolerance));
    }
}
