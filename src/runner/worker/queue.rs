//! The jobs of an assignment that no thread has taken yet.

use crate::runner::protocol::Job;
use parking_lot::{Condvar, Mutex};
use std::collections::{BTreeMap, VecDeque};

#[derive(Default)]
struct State {
    to_load: VecDeque<Job>,
    /// How many files are being loaded, and so may yet add tests.
    loading: usize,
    /// By file.
    tests: BTreeMap<usize, VecDeque<Job>>,
    is_closed: bool,
}

#[derive(Default)]
pub(super) struct Queue {
    state: Mutex<State>,
    loaded: Condvar,
}

impl State {
    fn add(&mut self, jobs: Vec<Job>) {
        for job in jobs {
            if job.id.test.is_some() { self.tests.entry(job.id.file).or_default() } else { &mut self.to_load }
                .push_back(job);
        }
    }
}

impl Queue {
    pub fn new(jobs: Vec<Job>) -> Self {
        let queue = Self::default();
        queue.state.lock().add(jobs);
        queue
    }

    /// A thread keeps to the file that it has loaded, then takes a new one, and last helps with the longest.
    pub fn next(&self, loaded: Option<usize>) -> Option<Job> {
        let mut state = self.state.lock();
        while !state.is_closed {
            if let Some(test) = loaded.and_then(|file| state.tests.get_mut(&file)?.pop_front()) {
                return Some(test);
            } else if let Some(file) = state.to_load.pop_front() {
                state.loading += 1;
                return Some(file);
            }
            let test = state.tests.values_mut().max_by_key(|tests| tests.len()).and_then(VecDeque::pop_front);
            if test.is_some() || state.loading == 0 {
                return test;
            }
            self.loaded.wait(&mut state);
        }
        None
    }

    /// Must follow each job that loads a file.
    pub fn finish_loading(&self, tests: Vec<Job>) {
        let mut state = self.state.lock();
        state.add(tests);
        state.loading -= 1;
        self.loaded.notify_all();
    }

    /// No thread gets another job.
    pub fn close(&self) {
        self.state.lock().is_closed = true;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        base::Source,
        runner::protocol::{JobId, Task},
    };

    fn job(file: usize, test: Option<usize>) -> Job {
        let source = Source::new("", "");
        Job {
            id: JobId { file, test },
            task: Task::Test { at: source.at(1, 0), source, index: 0, name: String::new() },
        }
    }

    #[test]
    fn a_thread_keeps_to_its_file_then_loads_and_then_helps_with_the_longest() {
        let queue = Queue::new(vec![job(0, Some(0)), job(1, Some(0)), job(1, Some(1)), job(2, Some(0)), job(3, None)]);
        let next = || queue.next(Some(0)).map(|job| (job.id.file, job.id.test));
        assert_eq!([next(), next(), next()], [Some((0, Some(0))), Some((3, None)), Some((1, Some(0)))]);
        queue.close();
        assert_eq!(next(), None);
    }

    #[test]
    fn an_idle_thread_waits_for_the_tests_of_a_file_that_is_loading() {
        let queue = Queue::new(vec![job(0, None)]);
        queue.next(None).unwrap();
        std::thread::scope(|scope| {
            let idle = scope.spawn(|| [queue.next(None), queue.next(None)].map(|job| job.is_some()));
            queue.finish_loading(vec![job(0, Some(0))]);
            assert_eq!(idle.join().unwrap(), [true, false]);
        });
    }
}
