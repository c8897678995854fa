//! When a test must stop: its time is up, or an alarm has stopped every test.

use super::{Fault, Kind, Site};
use crate::base::Alarm;
use std::time::{Duration, Instant};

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
