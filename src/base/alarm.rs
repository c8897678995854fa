//! Stops every running test.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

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
