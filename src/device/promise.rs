//! A value that another thread will make.

use crate::sanitize::Deadline;
use parking_lot::Mutex;
use std::{
    sync::{Arc, OnceLock},
    time::Instant,
};

type Continuation = Box<dyn FnOnce() + Send>;

pub struct Promise<T>(Arc<(OnceLock<T>, Mutex<Vec<Continuation>>)>);

impl<T> Clone for Promise<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Promise<T> {
    pub(super) fn new() -> Self {
        Self(Arc::default())
    }

    pub(super) fn of(value: T) -> Self {
        Self(Arc::new((value.into(), Mutex::default())))
    }

    pub(super) fn fulfil(&self, value: T) {
        self.0.0.get_or_init(|| value);
        let waiting = std::mem::take(&mut *self.0.1.lock());
        waiting.into_iter().for_each(|continuation| continuation());
    }

    pub fn get(&self) -> Option<&T> {
        self.0.0.get()
    }

    pub fn wait(&self) -> &T {
        self.0.0.wait()
    }

    /// The wait is not counted against `deadline`, since the work has a limit of its own.
    pub fn wait_untimed(&self, deadline: &mut Deadline) -> &T {
        let (asked, value) = (Instant::now(), self.wait());
        deadline.extend(asked.elapsed());
        value
    }

    pub(super) fn then(&self, continuation: impl FnOnce() + Send + 'static) {
        let mut waiting = self.0.1.lock();
        if self.get().is_none() {
            return waiting.push(Box::new(continuation));
        }
        drop(waiting);
        continuation();
    }
}
