//! What is left to do in a round, shared between its threads.

use super::{Event, Summary, shard::Deal};
use crate::base::{Dependencies, Source};
use std::{
    collections::VecDeque,
    path::PathBuf,
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, mpsc::Sender},
};

/// How one file fared.
#[derive(Default)]
pub struct FileResult {
    pub counts: Summary,
    pub dependencies: Dependencies,
    /// It was loaded, and every chosen test of it has run.
    pub is_complete: bool,
}

#[derive(Clone)]
pub(super) struct Test {
    /// Read once, so that every thread loads the same text.
    pub source: Arc<Source>,
    pub index: usize,
    pub name: String,
}

#[derive(Clone)]
pub(super) struct Job {
    pub file: usize,
    /// `None` to load the file.
    pub test: Option<Test>,
}

#[derive(Default)]
struct File {
    waiting: VecDeque<Test>,
    unfinished: usize,
    result: FileResult,
}

#[derive(Default)]
struct State {
    files: Vec<File>,
    next_to_load: usize,
    loading: usize,
    /// Jobs that an alarm cut short.
    cut_short: Vec<Job>,
    has_failed: bool,
}

pub(super) struct Board<'a> {
    pub paths: &'a [PathBuf],
    pub deal: Deal,
    fail_fast: bool,
    state: Mutex<State>,
    loaded: Condvar,
}

impl<'a> Board<'a> {
    pub fn new(paths: &'a [PathBuf], deal: Deal, fail_fast: bool) -> Self {
        let state = State { files: paths.iter().map(|_| File::default()).collect(), ..State::default() };
        Self { paths, deal, fail_fast, state: state.into(), loaded: Condvar::new() }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A thread keeps to the file that it has loaded, then takes a new one, and last helps with another's.
    pub fn next_job(&self, loaded: Option<usize>) -> Option<Job> {
        let take =
            |state: &mut State, file: usize| Some(Job { file, test: Some(state.files[file].waiting.pop_front()?) });
        let mut state = self.state();
        while !(self.fail_fast && state.has_failed) {
            if let Some(job) = loaded.and_then(|file| take(&mut state, file)) {
                return Some(job);
            }
            if state.next_to_load < state.files.len() {
                state.next_to_load += 1;
                state.loading += 1;
                return Some(Job { file: state.next_to_load - 1, test: None });
            }
            let busiest = (0..state.files.len()).max_by_key(|&file| state.files[file].waiting.len())?;
            let job = take(&mut state, busiest);
            if job.is_some() || state.loading == 0 {
                return job;
            }
            state = self.loaded.wait(state).unwrap_or_else(PoisonError::into_inner);
        }
        None
    }

    pub fn depend(&self, file: usize, dependencies: Dependencies) {
        self.state().files[file].result.dependencies.merge(dependencies);
    }

    /// Ends a job. A file's loading gives `tests`. False if nobody listens any more.
    pub fn finish(&self, job: &Job, news: Vec<Event>, tests: VecDeque<Test>, events: &Sender<Event>) -> bool {
        let mut state = self.state();
        self.release(job, &mut state);
        let file = &mut state.files[job.file];
        file.unfinished = file.unfinished + tests.len() - usize::from(job.test.is_some());
        file.waiting.extend(tests);
        file.result.is_complete = file.unfinished == 0;
        news.iter().for_each(|event| file.result.counts.add(event));
        let counts = &file.result.counts;
        let is_done = file.result.is_complete && counts.passed + counts.failed + counts.skipped > 0;
        let done = is_done.then(|| Event::SuiteDone { file: self.paths[job.file].clone(), counts: counts.clone() });
        state.has_failed |= counts.failed + counts.not_loaded > 0;
        // Sent under the lock, so that a suite's last event is `SuiteDone`.
        news.into_iter().chain(done).all(|event| events.send(event).is_ok())
    }

    pub fn cut_short(&self, job: Job) {
        let mut state = self.state();
        self.release(&job, &mut state);
        state.cut_short.push(job);
    }

    /// One of the jobs that were cut short, to be done again.
    pub fn resume(&self) -> Option<Job> {
        let mut state = self.state();
        let job = state.cut_short.pop()?;
        state.loading += usize::from(job.test.is_none());
        Some(job)
    }

    fn release(&self, job: &Job, state: &mut State) {
        if job.test.is_none() {
            state.loading -= 1;
            self.loaded.notify_all();
        }
    }

    pub fn into_results(self) -> Vec<FileResult> {
        self.state
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner)
            .files
            .into_iter()
            .map(|file| file.result)
            .collect()
    }
}
