//! A value that another thread will make.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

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

    pub(super) fn keep(&self, value: T) {
        self.0.0.get_or_init(|| value);
        let waiting = std::mem::take(&mut *self.0.1.lock().unwrap_or_else(PoisonError::into_inner));
        waiting.into_iter().for_each(|go_on| go_on());
    }

    pub fn get(&self) -> Option<&T> {
        self.0.0.get()
    }

    pub fn wait(&self) -> &T {
        self.0.0.wait()
    }

    pub(super) fn then(&self, go_on: impl FnOnce() + Send + 'static) {
        let mut waiting = self.0.1.lock().unwrap_or_else(PoisonError::into_inner);
        if self.get().is_none() {
            return waiting.push(Box::new(go_on));
        }
        drop(waiting);
        go_on();
    }
}
