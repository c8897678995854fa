//! The cores that `--jobs` allows. Each running test occupies one, and large work borrows the rest.

use super::RunContext;
use parking_lot::Mutex;
use std::{sync::atomic::Ordering::Relaxed, thread};

/// Some of the current run's cores, until this is dropped.
pub struct Cores(usize, RunContext);

impl Cores {
    pub fn one() -> Self {
        let run = RunContext::current();
        run.busy_cores().fetch_add(1, Relaxed);
        Self(1, run)
    }

    /// Up to `most` of those that nobody is using.
    pub fn idle(most: usize) -> Self {
        let run = RunContext::current();
        let share = |busy: usize| run.limits().jobs.saturating_sub(busy.max(1)).min(most);
        let take = |busy| Some(busy + share(busy)).filter(|&after| after > busy);
        Self(run.busy_cores().fetch_update(Relaxed, Relaxed, take).map_or(0, share), run)
    }

    pub fn count(&self) -> usize {
        self.0
    }

    /// Runs `own` on this thread, and meanwhile `help` on each of the cores whose thread can be started.
    pub fn alongside<T, U: Send>(&self, own: impl FnOnce() -> T, help: impl Fn() -> U + Sync) -> (T, Vec<U>) {
        with_helpers(self.0, own, help)
    }

    /// Does `work` on every part, in any order.
    pub fn share<P>(&self, parts: impl Iterator<Item = P> + Send, work: impl Fn(P) + Sync) {
        let (helpers, parts) = (parts.size_hint().1.unwrap_or(usize::MAX).saturating_sub(1), Mutex::new(parts));
        let drain = || std::iter::from_fn(|| parts.lock().next()).for_each(&work);
        with_helpers(helpers.min(self.0), drain, drain);
    }
}

fn with_helpers<T, U: Send>(count: usize, own: impl FnOnce() -> T, help: impl Fn() -> U + Sync) -> (T, Vec<U>) {
    thread::scope(|scope| {
        let start = |_| thread::Builder::new().spawn_scoped(scope, RunContext::inherited(&help)).ok();
        let (helpers, own) = (Vec::from_iter((0..count).filter_map(start)), own());
        let results = helpers.into_iter().map(|helper| helper.join());
        (own, results.map(|result| result.unwrap_or_else(|panic| std::panic::resume_unwind(panic))).collect())
    })
}

impl Drop for Cores {
    fn drop(&mut self) {
        self.1.busy_cores().fetch_sub(self.0, Relaxed);
    }
}
