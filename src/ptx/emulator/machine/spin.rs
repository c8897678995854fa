//! Tells a loop that waits from a loop that works.
//!
//! A wait reads the same values from the same places again. Yielding at any other time would be
//! correct too, but would part the lanes and keep every workgroup of the grid in memory.

use crate::{
    lanes::{Active, WARP},
    sanitize::{Access, Purpose},
};

/// How many polls are remembered: one turn of a waiting loop may make several.
const REMEMBERED: usize = 8;
/// Any loop yields this often, in case it waits in a way that is not recognized.
const REPEATS_IN_A_SLICE: u32 = 1 << 14;
const REPEATS_BETWEEN_TIME_CHECKS: u32 = 64;
/// Rounds with no new value before other workgroups are given a turn.
const MAX_IDLE_ROUNDS: u32 = 3;
const LONG_WAIT: u32 = 256;

#[derive(Default)]
pub struct Spin {
    /// The last polls and their number: the workgroup's, or each warp's if warps run apart.
    recent: Vec<([u64; REMEMBERED], usize)>,
    /// Since the last yield, some poll has read the same value again.
    should_yield: bool,
    repeats: u32,
    /// In this turn of the workgroup, some poll was of memory that other workgroups reach.
    polled_globally: bool,
    /// In this turn, a loop has used up a time slice.
    slice_ended: bool,
    idle_rounds: u32,
    repeated_polls: u32,
    /// The global address that was polled last, and whether the workgroup has met at a barrier since.
    polled_address: Option<(u64, bool)>,
    must_pause: bool,
}

impl Spin {
    /// A read that another thread's write is meant to change.
    pub fn poll(
        &mut self,
        access: &Access,
        by_warp: bool,
        is_global: bool,
        active: &Active,
        offsets: &[u64],
        values: &[u64],
    ) {
        let mix = |hash: u64, word: u64| (hash ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29);
        let seen = active.lanes().flat_map(|lane| [lane as u64, offsets[lane], values[lane]]);
        // An unrolled wait polls at many sites.
        let site = if access.purpose == Purpose::Wait { u32::MAX } else { access.site.0 };
        let fingerprint = seen.fold(mix(1, site.into()), mix);
        self.polled_globally |= is_global;
        let poller = if by_warp { active.span.start / WARP } else { 0 };
        self.recent.resize(self.recent.len().max(poller + 1), Default::default());
        let (recent, polls) = &mut self.recent[poller];
        if recent.contains(&fingerprint) {
            self.should_yield = true;
            self.repeated_polls = self.repeated_polls.saturating_add(1);
        } else {
            recent[*polls % REMEMBERED] = fingerprint;
            *polls += 1;
            (self.idle_rounds, self.repeated_polls) = (0, 0);
        }
    }

    /// Whether the last poll found nothing new.
    pub fn is_repeating(&self) -> bool {
        self.repeated_polls > 0
    }

    pub fn has_waited_long(&self) -> bool {
        self.repeated_polls.min(self.idle_rounds) > LONG_WAIT
    }

    pub fn note_polled_address(&mut self, address: u64) {
        self.polled_address = Some((address, false));
    }

    pub fn note_barrier(&mut self) {
        self.polled_address = self.polled_address.map(|(address, _)| (address, true));
    }

    /// The counter of a grid-wide barrier that the workgroup may just have passed.
    pub fn passed_counter(&self) -> Option<u64> {
        self.polled_address.filter(|&(_, has_met)| has_met).map(|(address, _)| address)
    }

    pub fn pause_workgroup(&mut self) {
        (self.polled_address, self.must_pause) = (None, true);
    }

    pub fn sleep(&mut self) {
        self.should_yield = true;
    }

    pub fn count_repeat(&mut self) {
        self.repeats = self.repeats.wrapping_add(1);
        if self.repeats.is_multiple_of(REPEATS_IN_A_SLICE) {
            (self.should_yield, self.slice_ended) = (true, true);
        }
    }

    pub fn is_time_check_due(&self) -> bool {
        self.repeats.is_multiple_of(REPEATS_BETWEEN_TIME_CHECKS)
    }

    pub fn should_yield(&mut self) -> bool {
        std::mem::take(&mut self.should_yield)
    }

    /// Asked each time that every thread has yielded or is blocked.
    pub fn take_end_of_turn(&mut self) -> bool {
        self.idle_rounds = self.idle_rounds.saturating_add(1);
        let waits = std::mem::take(&mut self.must_pause)
            || self.polled_globally && (self.slice_ended || self.idle_rounds >= MAX_IDLE_ROUNDS);
        if waits {
            (self.polled_globally, self.slice_ended) = (false, false);
        }
        waits
    }
}
