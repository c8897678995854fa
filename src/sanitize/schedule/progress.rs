//! Proves that a workgroup cannot go on by itself: memory has not changed, and its whole state has come round again.
//!
//! States are compared as in Brent's cycle detection, with one that is saved ever less often. A loop that counts its
//! tries never repeats a state, so it is left to the time limit.

use crate::{finding::Awaited, lanes::Thread, sanitize::Site};

/// Hashing a state is slow, so it is done only at every so many idle rounds.
const ROUNDS_BETWEEN_SAMPLES: u64 = 8;

#[derive(Default)]
pub struct Progress {
    /// The count of changes to memory, and for how many rounds it has stood.
    changes: u64,
    idle_rounds: u64,
    saved_state: Option<u64>,
    is_blocked: bool,
    /// One for each site.
    pub waits: Vec<(Thread, Awaited, Site)>,
}

impl Progress {
    pub fn is_blocked(&mut self, changes: u64, state: impl FnOnce() -> u64) -> bool {
        if changes != self.changes {
            *self = Self { changes, ..Self::default() };
        }
        self.idle_rounds += 1;
        if !self.is_blocked && self.idle_rounds.is_multiple_of(ROUNDS_BETWEEN_SAMPLES) {
            let state = Some(state());
            self.is_blocked = state == self.saved_state;
            if self.idle_rounds.is_power_of_two() && !self.is_blocked {
                self.saved_state = state;
                self.waits.clear();
            }
        }
        self.is_blocked
    }

    pub fn is_idle(&self) -> bool {
        self.saved_state.is_some()
    }

    pub fn note_wait(&mut self, thread: Thread, awaited: Awaited, site: Site) {
        if self.waits.iter().all(|known| known.2 != site) {
            self.waits.push((thread, awaited, site));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_ever_blocked(changes: fn(u64) -> u64, state: fn(u64) -> u64) -> bool {
        let mut progress = Progress::default();
        (0..10_000).any(|round| progress.is_blocked(changes(round), || state(round)))
    }

    #[test]
    fn only_a_state_that_repeats_while_memory_stands_still_is_blocked() {
        assert!(is_ever_blocked(|_| 0, |_| 7) && is_ever_blocked(|_| 0, |round| round.min(300) + round % 37));
        assert!(!is_ever_blocked(|_| 0, |round| round) && !is_ever_blocked(|round| round / 12, |_| 7));
    }
}
