//! Rings the alarm when the process holds too much memory.

use crate::base::{Alarm, Limit};
use std::time::{Duration, Instant};

pub struct MemoryGauge {
    most: u64,
    looked: Instant,
}

impl MemoryGauge {
    pub const TICK: Duration = Duration::from_millis(10);

    pub fn new() -> Self {
        // The allocator may not have given back what an earlier test took.
        let most = Limit::Memory.get().max(memory_in_use().saturating_add(Limit::Memory.get() / 4));
        Self { most, looked: Instant::now() }
    }

    /// Measures at most once in a [`Self::TICK`].
    pub fn look(&mut self) {
        if self.looked.elapsed() >= Self::TICK {
            self.looked = Instant::now();
            if memory_in_use() > self.most {
                Alarm::OutOfMemory.ring();
            }
        }
    }
}

fn memory_in_use() -> u64 {
    memory_stats::memory_stats().map_or(0, |stats| stats.physical_mem as u64)
}
