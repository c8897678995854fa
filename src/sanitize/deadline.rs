//! When a test must stop: its time is up, or an alarm has stopped every test.

use super::{Fault, Kind, Site};
use std::{
    sync::atomic::{AtomicU8, Ordering::Relaxed},
    time::{Duration, Instant},
};

/// A reason for all running tests to stop. They end as if their time were up, and whoever rang
/// the alarm decides what that means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Alarm {
    Interrupted = 1,
    /// The round's verdicts are no longer wanted.
    Cancelled = 2,
    OutOfMemory = 4,
}

static RINGING: AtomicU8 = AtomicU8::new(0);

impl Alarm {
    pub fn ring(self) {
        RINGING.fetch_or(self as u8, Relaxed);
    }

    pub fn silence(self) {
        RINGING.fetch_and(!(self as u8), Relaxed);
    }

    pub fn is_ringing(self) -> bool {
        RINGING.load(Relaxed) & self as u8 != 0
    }

    pub fn any() -> bool {
        RINGING.load(Relaxed) != 0
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Deadline {
    started: Instant,
    pub limit: Duration,
    heeds_alarms: bool,
}

impl Deadline {
    pub const FIX: &str = "look for a loop that never ends, or allow more time with `--timeout SECONDS`";

    pub fn after(limit: Duration) -> Self {
        Self { started: Instant::now(), limit, heeds_alarms: true }
    }

    /// For work that later tests need too, which an alarm must not cut short.
    pub fn for_setup(limit: Duration) -> Self {
        Self { heeds_alarms: false, ..Self::after(limit) }
    }

    pub fn left(&self) -> Duration {
        self.limit.saturating_sub(self.started.elapsed())
    }

    pub fn has_passed(&self) -> bool {
        self.heeds_alarms && Alarm::any() || self.left().is_zero()
    }

    /// Gives back time that was spent waiting for other tests.
    pub fn extend(&mut self, by: Duration) {
        self.started += by;
    }

    pub fn check(&self, site: Site) -> Result<(), Fault> {
        if !self.has_passed() {
            return Ok(());
        }
        let message = format!("the kernel was still running here when the test's {:?} ran out", self.limit);
        Err(Fault::new(Kind::Timeout, site, message, Self::FIX))
    }
}

impl Default for Deadline {
    fn default() -> Self {
        Self::after(Duration::MAX)
    }
}
