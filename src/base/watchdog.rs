//! Notices a thread that computes on past its deadline, as it does inside one long call of Rhai's or of a library's.
//!
//! Nothing can stop such a thread, so its process must be replaced. A thread that waits is never overdue: whatever it
//! waits for has a time limit of its own.

use super::process_tree::is_computing;
use parking_lot::Mutex;
use std::{
    cell::Cell,
    sync::Arc,
    time::{Duration, Instant},
};

/// How long a thread may go on computing after its deadline. Code that heeds the deadline ends far sooner.
const GRACE: Duration = Duration::from_secs(1);

#[derive(Default)]
struct Timer {
    due: Option<Instant>,
    /// Since when it has been seen computing, without a break, after `due`.
    computing_since: Option<Instant>,
}

thread_local! {
    static TIMER: Arc<Mutex<Timer>> = Arc::default();
    static IS_POSTPONED: Cell<bool> = const { Cell::new(false) };
}

/// This thread's work must end within `left`.
pub fn set(left: Duration) {
    IS_POSTPONED.set(false);
    TIMER.with(|timer| *timer.lock() = Timer { due: Instant::now().checked_add(left), computing_since: None });
}

/// A part of the work has a deadline of its own, at `due`.
pub fn postpone(due: Option<Instant>) {
    IS_POSTPONED.set(true);
    TIMER.with(|timer| {
        let mut timer = timer.lock();
        timer.due = timer.due.zip(due).map(|(old, new)| old.max(new));
    });
}

/// Whether `set` should be called again, once that part is over.
pub fn is_postponed() -> bool {
    IS_POSTPONED.get()
}

/// Lets another thread watch the one that made it.
pub struct Watchdog {
    timer: Arc<Mutex<Timer>>,
    thread: rustix::process::Pid,
}

impl Watchdog {
    pub fn of_this_thread() -> Self {
        set(Duration::MAX);
        Self { timer: TIMER.with(Arc::clone), thread: rustix::thread::gettid() }
    }

    /// Must be asked many times a second.
    pub fn is_overdue(&self) -> bool {
        let (now, mut timer) = (Instant::now(), self.timer.lock());
        let is_late = timer.due.is_some_and(|due| due < now) && is_computing(self.thread);
        timer.computing_since = is_late.then(|| timer.computing_since.unwrap_or(now));
        timer.computing_since.is_some_and(|since| now - since > GRACE)
    }
}
