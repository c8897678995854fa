//! One round: hands files and tests to threads, and passes on their events.

use super::{Event, Listing, RunError, Summary, TestResult};
use crate::{
    check::{Failure, Kernel, Path as RunPath, Tally},
    codegen,
    data::{Dependencies, Source},
    script::{Outcome, Settings, Suite, Verdict},
};
use std::{
    collections::VecDeque,
    io,
    panic::{self, AssertUnwindSafe},
    path::{Path, PathBuf},
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, mpsc},
    thread,
    time::{Duration, Instant},
};

/// Rhai recurses on the native stack. Only what is used takes memory.
const STACK_BYTES: usize = 256 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Run,
    List,
    /// Run, and keep the text of the kernels.
    Emit,
}

/// Part `index` of `count`, from 0.
#[derive(Clone, Copy)]
pub struct Shard {
    pub index: usize,
    pub count: usize,
}

pub struct Plan {
    pub settings: Settings,
    pub mode: Mode,
    pub filter: Option<String>,
    pub shard: Option<Shard>,
    pub jobs: usize,
}

impl Plan {
    fn chooses(&self, file: &Path, index: usize, name: &str) -> bool {
        // Dealt in turn, from a start that only the file's name decides.
        let start = || {
            crate::data::Rng::named(0, &file.file_name().unwrap_or_default().to_string_lossy()).bits() as u32 as usize
        };
        self.filter.as_ref().is_none_or(|filter| name.contains(filter))
            && self.shard.is_none_or(|shard| (start() + index) % shard.count == shard.index)
    }
}

/// How one file fared.
#[derive(Default)]
pub struct FileResult {
    pub counts: Summary,
    pub dependencies: Dependencies,
}

#[derive(Default)]
struct FileState {
    /// Read once, so that every thread loads the same text.
    source: Option<Arc<Source>>,
    waiting: VecDeque<(usize, String)>,
    unfinished: usize,
    result: FileResult,
}

struct Board {
    files: Vec<FileState>,
    next_to_load: usize,
    loading: usize,
}

enum Job {
    Load(usize),
    Test { file: usize, source: Arc<Source>, index: usize, name: String },
}

struct Round<'a> {
    plan: &'a Plan,
    paths: &'a [PathBuf],
    board: Mutex<Board>,
    loaded: Condvar,
}

pub fn run(
    plan: &Plan,
    files: &[PathBuf],
    report: &mut dyn FnMut(&Event) -> io::Result<()>,
) -> Result<(Summary, Vec<FileResult>), RunError> {
    let started = Instant::now();
    let board = Board { files: files.iter().map(|_| FileState::default()).collect(), next_to_load: 0, loading: 0 };
    let round = Round { plan, paths: files, board: Mutex::new(board), loaded: Condvar::new() };
    let mut summary = Summary::default();
    thread::scope(|scope| {
        let (sender, events) = mpsc::channel();
        for _ in 0..plan.jobs {
            let (round, sender) = (&round, sender.clone());
            thread::Builder::new()
                .stack_size(STACK_BYTES)
                .spawn_scoped(scope, move || round.work(&sender))
                .map_err(RunError::Thread)?;
        }
        drop(sender);
        events.into_iter().try_for_each(|event| {
            summary.add(&event);
            Ok::<_, RunError>(report(&event)?)
        })
    })?;

    let devices = &plan.settings.devices;
    if plan.mode == Mode::Run {
        let gpu = devices.gpu();
        summary.gpu =
            gpu.as_ref().ok().filter(|_| summary.paths.iter().any(|path| path.is_on_gpu())).map(|gpu| gpu.name.clone());
        let wants_nvrtc = plan.settings.paths.is_none() && !summary.paths.contains(&RunPath::Compiled);
        summary.lacking =
            gpu.err().or_else(|| wants_nvrtc.then(|| devices.toolkit().err())?).map(|error| error.to_string());
    }
    summary.time = started.elapsed();
    let files = round.board.into_inner().unwrap_or_else(PoisonError::into_inner).files;
    Ok((summary, files.into_iter().map(|file| file.result).collect()))
}

impl Round<'_> {
    fn board(&self) -> MutexGuard<'_, Board> {
        self.board.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Ends early if nobody listens any more.
    fn work(&self, events: &mpsc::Sender<Event>) {
        let mut current: Option<(usize, Suite)> = None;
        while let Some(job) = self.next_job(current.as_ref().map(|(file, _)| *file)) {
            let (file, news) = match job {
                Job::Load(file) => (file, self.load(file, &mut current)),
                Job::Test { file, source, index, name } => {
                    (file, vec![self.test(file, source, index, name, &mut current)])
                }
            };
            // Sent under the lock, so that a suite's last event is `SuiteDone`.
            let state = &mut self.board().files[file];
            state
                .result
                .dependencies
                .merge(current.as_ref().map(|(_, suite)| suite.take_dependencies()).unwrap_or_default());
            for event in news {
                state.result.counts.add(&event);
                let is_last = matches!(event, Event::Test(_)) && {
                    state.unfinished -= 1;
                    state.unfinished == 0
                };
                let done = is_last
                    .then(|| Event::SuiteDone { file: self.paths[file].clone(), counts: state.result.counts.clone() });
                if [event].into_iter().chain(done).any(|event| events.send(event).is_err()) {
                    return;
                }
            }
        }
    }

    /// A thread keeps to the file that it has loaded, then takes a new one, and last helps with another's.
    fn next_job(&self, loaded: Option<usize>) -> Option<Job> {
        let take = |board: &mut Board, file: usize| {
            let state = &mut board.files[file];
            let (index, name) = state.waiting.pop_front()?;
            Some(Job::Test { file, source: state.source.clone()?, index, name })
        };
        let mut board = self.board();
        loop {
            if let Some(job) = loaded.and_then(|file| take(&mut board, file)) {
                return Some(job);
            }
            if board.next_to_load < board.files.len() {
                board.next_to_load += 1;
                board.loading += 1;
                return Some(Job::Load(board.next_to_load - 1));
            }
            let busiest = (0..board.files.len()).max_by_key(|&file| board.files[file].waiting.len())?;
            if let Some(job) = take(&mut board, busiest) {
                return Some(job);
            }
            if board.loading == 0 {
                return None;
            }
            board = self.loaded.wait(board).unwrap_or_else(PoisonError::into_inner);
        }
    }

    fn load(&self, file: usize, current: &mut Option<(usize, Suite)>) -> Vec<Event> {
        let path = &self.paths[file];
        *current = None;
        self.board().files[file].result.dependencies.will_read(path);
        let source = Source::read(path).map_err(|error| {
            Failure::mistake(format!("cannot read {}: {error}", path.display()), "check its permissions")
        });
        let loaded = source.clone().and_then(|source| guarded(|| Suite::load(source, &self.plan.settings)));
        let (verdict, tally) = match loaded {
            Ok((suite, Outcome { verdict, tally, .. })) => {
                *current = Some((file, suite));
                (verdict, tally)
            }
            Err(failure) => (Verdict::Failed(failure), Tally::default()),
        };
        let mut events: Vec<Event> =
            (!tally.printed.is_empty()).then_some(Event::Printed(tally.printed)).into_iter().collect();
        let names = current.iter().flat_map(|(_, suite)| suite.test_names()).enumerate();
        let chosen = names.filter(|(index, name)| self.plan.chooses(path, *index, name));
        let mut state = FileState { source: source.ok(), ..FileState::default() };
        match verdict {
            Verdict::Failed(failure) => events.push(Event::NotLoaded { file: path.clone(), failure }),
            _ if self.plan.mode == Mode::List => {
                events.extend(chosen.map(|(_, name)| Event::Listed { file: path.clone(), name }))
            }
            Verdict::Passed => {
                state.waiting = chosen.collect();
                state.unfinished = state.waiting.len();
            }
            // A `skip` at the top level stands for the whole file.
            Verdict::Skipped(why) => {
                state.unfinished = 1;
                let (name, verdict) = (path.display().to_string(), Verdict::Skipped(why));
                events.push(Event::Test(TestResult {
                    name,
                    file: path.clone(),
                    verdict,
                    tally: Tally::default(),
                    time: Duration::ZERO,
                    listings: Vec::new(),
                }));
            }
        }
        let mut board = self.board();
        state.result = std::mem::take(&mut board.files[file].result);
        board.files[file] = state;
        board.loading -= 1;
        self.loaded.notify_all();
        events
    }

    fn test(
        &self,
        file: usize,
        source: Arc<Source>,
        index: usize,
        name: String,
        current: &mut Option<(usize, Suite)>,
    ) -> Event {
        let mut started = Instant::now();
        // After a panic the suite is dropped, as there is no knowing what state it is in.
        let loaded = current.take().filter(|(loaded, _)| *loaded == file);
        let outcome = guarded(|| {
            let suite = loaded.map_or_else(|| Suite::load(source, &self.plan.settings).0, |(_, suite)| suite);
            started = Instant::now();
            let Outcome { verdict, tally, launched } = suite.run(index, &name);
            *current = Some((file, suite));
            (
                verdict,
                tally,
                launched.iter().filter(|_| self.plan.mode == Mode::Emit).filter_map(|kernel| listing(kernel)).collect(),
            )
        });
        let (verdict, tally, listings) =
            outcome.unwrap_or_else(|failure| (Verdict::Failed(failure), Tally::default(), Vec::new()));
        Event::Test(TestResult {
            name,
            file: self.paths[file].clone(),
            verdict,
            tally,
            time: started.elapsed(),
            listings,
        })
    }
}

fn listing(kernel: &Kernel) -> Option<Listing> {
    let program = kernel.program()?;
    Some(Listing {
        ir: program.to_string(),
        ptx: codegen::ptx::generate(program).text,
        cuda: codegen::cuda::generate(program).text,
    })
}

/// A panic of ours costs one test.
fn guarded<T>(work: impl FnOnce() -> T) -> Result<T, Failure> {
    panic::catch_unwind(AssertUnwindSafe(work)).map_err(|payload| {
        let what = payload
            .downcast_ref::<String>()
            .map(String::as_str)
            .or(payload.downcast_ref::<&str>().copied())
            .unwrap_or("a panic");
        Failure::mistake(format!("vyre-script has a bug: {what}"), "please report it, with the script that shows it")
    })
}
