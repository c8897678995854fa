//! What belongs to one run: its limits, its cores, and whether it has been cancelled.
//!
//! As in CUDA, a thread has a current context, so that code far from the run, such as a tensor's constructor, finds its
//! limit without having it passed down. A thread that works for a run makes that run's context current first.

use super::Limits;
use crossbeam_utils::CachePadded;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use std::{
    cell::RefCell,
    sync::{Arc, OnceLock, Weak, atomic::AtomicUsize},
};

/// Why all running tests must stop. They end as if their time were up, and their verdicts are discarded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cancellation {
    Interrupted,
    /// Nobody wants the verdicts any more, as when a file changes under `watch`.
    Superseded,
    OutOfMemory,
}

#[derive(Clone, Default)]
pub struct RunContext(Arc<State>);

/// Every thread reads the cancellation at each step of a script. The padding keeps it from sharing a cache line with what
/// they write: the count of cores, and that of references.
#[derive(Default)]
struct State {
    limits: Limits,
    busy_cores: Arc<CachePadded<AtomicUsize>>,
    cancellation: OnceLock<Cancellation>,
    parent: Option<RunContext>,
    /// Those of its children that are cancelled in its place when memory runs out.
    expendable: Mutex<Vec<Weak<State>>>,
}

thread_local!(static CURRENT: RefCell<RunContext> = RefCell::default());

impl RunContext {
    pub fn new(limits: Limits) -> Self {
        Self(Arc::new(State { limits, ..State::default() }))
    }

    /// Outside any run it has the default limits and one core.
    pub fn current() -> Self {
        CURRENT.with_borrow(Self::clone)
    }

    pub(super) fn with_current<T>(read: impl FnOnce(&Self) -> T) -> T {
        CURRENT.with_borrow(read)
    }

    pub fn make_current(&self) {
        CURRENT.set(self.clone());
    }

    /// `work`, to be done on another thread in this thread's context.
    pub fn inherited<T>(work: impl FnOnce() -> T) -> impl FnOnce() -> T {
        let context = Self::current();
        move || {
            context.make_current();
            work()
        }
    }

    /// For a part of the run, which can be cancelled without the rest.
    pub fn child(&self) -> Self {
        Self(Arc::new(State { limits: self.0.limits, parent: Some(self.clone()), ..State::default() }))
    }

    /// Does `work` so that it alone is cancelled if memory runs out meanwhile, and then gives `None`.
    pub fn expendably<T>(work: impl FnOnce() -> T) -> Option<T> {
        let run = Self::current();
        let (limits, busy_cores, parent) = (run.0.limits, run.0.busy_cores.clone(), Some(run.clone()));
        let part = Self(Arc::new(State { limits, busy_cores, parent, ..State::default() }));
        run.0.expendable.lock().push(Arc::downgrade(&part.0));
        part.make_current();
        let result = work();
        run.make_current();
        run.0.expendable.lock().retain(|it| it.as_ptr() != Arc::as_ptr(&part.0));
        part.0.cancellation.get().is_none().then_some(result)
    }

    /// Cancels its expendable work, or if there is none, itself.
    pub fn cancel_for_memory(&self) {
        let expendable = Vec::from_iter(self.0.expendable.lock().iter().filter_map(Weak::upgrade).map(Self));
        let parts = if expendable.is_empty() { std::slice::from_ref(self) } else { &expendable };
        parts.iter().for_each(|part| part.cancel(Cancellation::OutOfMemory));
    }

    pub fn limits(&self) -> Limits {
        self.0.limits
    }

    pub(super) fn busy_cores(&self) -> &AtomicUsize {
        &self.0.busy_cores
    }

    /// The first reason stands.
    pub fn cancel(&self, why: Cancellation) {
        self.0.cancellation.get_or_init(|| why);
    }

    pub fn cancellation(&self) -> Option<Cancellation> {
        self.0.parent.as_ref().and_then(Self::cancellation).or(self.0.cancellation.get().copied())
    }

    /// Whether the current context is.
    pub fn is_cancelled() -> bool {
        Self::with_current(|context| context.cancellation().is_some())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::Limit;

    #[test]
    fn two_runs_in_one_process_have_their_own_limits_and_cancellation() {
        let [small, plain] = [Limits::new(1, &[(Limit::Tensor, 7)]), Limits::default()].map(RunContext::new);
        small.cancel(Cancellation::Interrupted);
        let seen_in = |context: &RunContext| {
            context.make_current();
            let look = RunContext::inherited(|| (Limit::Tensor.get(), RunContext::is_cancelled()));
            std::thread::spawn(look).join().unwrap()
        };
        assert_eq!([seen_in(&small), seen_in(&plain)], [(7, true), (4 << 30, false)]);
    }

    #[test]
    fn cancellation_reaches_children_and_not_parents() {
        let parent = RunContext::default();
        parent.child().cancel(Cancellation::OutOfMemory);
        let child = parent.child();
        assert_eq!(child.cancellation(), None);
        parent.cancel(Cancellation::Superseded);
        assert_eq!(child.cancellation(), Some(Cancellation::Superseded));
    }
}
