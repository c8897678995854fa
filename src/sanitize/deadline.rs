//! When a test must stop: its time is up, or its run has been cancelled.

use super::{Fault, Site};
use crate::{
    base::{RunContext, watchdog},
    finding::Cause,
};
use std::time::{Duration, Instant};

#[derive(Clone, Copy, Debug)]
pub struct Deadline {
    started: Instant,
    pub limit: Duration,
    is_cancellable: bool,
}

impl Deadline {
    pub fn after(limit: Duration) -> Self {
        let started = Instant::now();
        watchdog::postpone(started.checked_add(limit));
        Self { started, limit, is_cancellable: true }
    }

    /// For work that later tests need too, which a cancellation must not cut short.
    pub fn for_setup(limit: Duration) -> Self {
        Self { is_cancellable: false, ..Self::after(limit) }
    }

    pub fn left(&self) -> Duration {
        self.limit.saturating_sub(self.started.elapsed())
    }

    pub fn has_passed(&self) -> bool {
        self.is_cancellable && RunContext::is_cancelled() || self.left().is_zero()
    }

    /// Gives back time that was spent waiting for other tests.
    pub fn extend(&mut self, by: Duration) {
        self.started += by;
        watchdog::postpone(self.started.checked_add(self.limit));
    }

    pub fn check(&self, site: Site) -> Result<(), Fault> {
        if self.has_passed() { Err(Fault::new(Cause::Timeout(self.limit), site)) } else { Ok(()) }
    }
}

impl Default for Deadline {
    fn default() -> Self {
        Self { started: Instant::now(), limit: Duration::MAX, is_cancellable: true }
    }
}
