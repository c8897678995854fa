//! The cores that `--jobs` allows. Each running test occupies one, and large work borrows the rest.

use std::{
    sync::{
        Mutex, PoisonError,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    thread,
};

static ALLOWED: AtomicUsize = AtomicUsize::new(1);
static OCCUPIED: AtomicUsize = AtomicUsize::new(0);

/// Some cores, until this is dropped.
pub struct Cores(usize);

impl Cores {
    pub fn allow(count: usize) {
        ALLOWED.store(count, Relaxed);
    }

    pub fn one() -> Self {
        OCCUPIED.fetch_add(1, Relaxed);
        Self(1)
    }

    /// Up to `most` of those that nobody is using.
    pub fn idle(most: usize) -> Self {
        let share = |occupied: usize| ALLOWED.load(Relaxed).saturating_sub(occupied.max(1)).min(most);
        let before = OCCUPIED.fetch_update(Relaxed, Relaxed, |occupied| {
            Some(occupied + share(occupied)).filter(|&after| after > occupied)
        });
        Self(before.map_or(0, share))
    }

    pub fn count(&self) -> usize {
        self.0
    }

    /// Runs `own` on this thread, and meanwhile `help` on each of the cores whose thread can be started.
    pub fn alongside<T, U: Send>(&self, own: impl FnOnce() -> T, help: impl Fn() -> U + Sync) -> (T, Vec<U>) {
        thread::scope(|scope| {
            let helpers: Vec<_> =
                (0..self.0).filter_map(|_| thread::Builder::new().spawn_scoped(scope, &help).ok()).collect();
            let own = own();
            (
                own,
                helpers
                    .into_iter()
                    .map(|helper| helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                    .collect(),
            )
        })
    }

    /// Does `work` on every part, in any order.
    pub fn share<P>(&self, parts: impl Iterator<Item = P> + Send, work: impl Fn(P) + Sync) {
        let parts = Mutex::new(parts);
        let drain =
            || std::iter::from_fn(|| parts.lock().unwrap_or_else(PoisonError::into_inner).next()).for_each(&work);
        self.alongside(drain, drain);
    }
}

impl Drop for Cores {
    fn drop(&mut self) {
        OCCUPIED.fetch_sub(self.0, Relaxed);
    }
}
