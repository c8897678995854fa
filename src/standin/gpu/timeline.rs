//! The accesses of the work that the host has not waited for, and which of that work comes before which.
//!
//! Work within a lane is in order. A stream is one lane, and a graph that is launched into it adds one for each further
//! branch. A vector clock says how far into each lane an operation comes after.

use super::Handle;
use crate::{
    base::Location,
    finding::{Direction, Work},
    standin::backtrace::Caller,
};
use std::{
    collections::{BTreeMap, VecDeque},
    ops::Range,
    rc::Rc,
};

/// An access replaces an equal one among this many of its lane's last, so that a loop of launches takes no memory.
const RECENT: usize = 16;

/// A stream, and a branch.
pub type Lane = (Handle, u32);

#[derive(Clone, Default)]
pub struct Clock(BTreeMap<Lane, u64>);

impl Clock {
    pub fn join(&mut self, other: &Self) {
        for (&lane, &time) in &other.0 {
            self.0.entry(lane).and_modify(|own| *own = time.max(*own)).or_insert(time);
        }
    }

    pub fn covers(&self, lane: Lane, time: u64) -> bool {
        self.0.get(&lane).is_some_and(|&own| own >= time)
    }
}

/// Where an operation stands among the others.
pub struct Position {
    pub lane: Lane,
    pub time: u64,
    /// What is over before it starts.
    pub after: Clock,
}

impl Position {
    pub fn end(mut self) -> Clock {
        self.after.0.insert(self.lane, self.time);
        self.after
    }
}

#[derive(Clone)]
pub struct Access {
    pub by: Rc<(Work, Caller)>,
    /// The kernel's line.
    pub at: Option<Location>,
    pub direction: Direction,
    pub is_atomic: bool,
    /// It is a plain copy from pageable memory, of which only the last bytes can be on their way when the call returns.
    pub is_staged: bool,
    /// In order, and apart.
    pub bytes: Vec<Range<usize>>,
}

#[derive(Default)]
pub struct Timeline {
    now: u64,
    /// All work until then is over.
    settled: u64,
    /// By allocation and lane, each with its time.
    pending: BTreeMap<(u64, Lane), VecDeque<(u64, Access)>>,
}

impl Timeline {
    pub fn next(&mut self, lane: Lane, mut after: Clock) -> Position {
        if self.pending.is_empty() {
            self.settled = self.now;
        }
        self.prune(&mut after);
        self.now += 1;
        Position { lane, time: self.now, after }
    }

    /// Keeps a clock from growing with every stream that there has ever been.
    pub fn prune(&self, clock: &mut Clock) {
        clock.0.retain(|_, time| *time > self.settled);
    }

    /// The accesses that are not over by `after` and that conflict with these bytes, each with the first that they share.
    pub fn conflicts(
        &self,
        allocation: u64,
        after: &Clock,
        (direction, is_atomic): (Direction, bool),
        bytes: &[Range<usize>],
    ) -> impl Iterator<Item = (usize, &Access)> {
        let lanes = self.pending.range(lanes_of(allocation));
        let unordered = lanes.flat_map(move |(&(_, lane), accesses)| {
            accesses.iter().rev().take_while(move |it| !after.covers(lane, it.0))
        });
        unordered
            .filter(move |(_, other)| {
                [direction, other.direction].contains(&Direction::Write) && !(is_atomic && other.is_atomic)
            })
            .filter_map(|(_, other)| Some((first_in_both(bytes, &other.bytes)?, other)))
    }

    pub fn has_pending(&self, allocation: u64) -> bool {
        self.pending.range(lanes_of(allocation)).next().is_some()
    }

    pub fn note(&mut self, allocation: u64, position: &Position, access: Access) {
        let accesses = self.pending.entry((allocation, position.lane)).or_default();
        let is_equal = |(_, old): &(u64, Access)| {
            (old.direction, old.is_atomic, old.is_staged, &old.bytes)
                == (access.direction, access.is_atomic, access.is_staged, &access.bytes)
        };
        if let Some(age) = accesses.iter().rev().take(RECENT).position(is_equal) {
            accesses.remove(accesses.len() - 1 - age);
        }
        accesses.push_back((position.time, access));
    }

    /// The accesses that are over by `clock`, or all of them, each with its allocation.
    pub fn over_by<'a>(&'a self, clock: Option<&'a Clock>) -> impl Iterator<Item = (u64, &'a Access)> {
        self.pending.iter().flat_map(move |(&(allocation, lane), accesses)| {
            let over = accesses.iter().take_while(move |it| clock.is_none_or(|clock| clock.covers(lane, it.0)));
            over.map(move |(_, access)| (allocation, access))
        })
    }

    /// The host has waited for those, as far as the chosen allocations go.
    pub fn retire(&mut self, clock: Option<&Clock>, is_chosen: impl Fn(u64) -> bool) {
        self.pending.retain(|&(allocation, lane), accesses| {
            if is_chosen(allocation) {
                accesses.drain(..accesses.partition_point(|it| clock.is_none_or(|clock| clock.covers(lane, it.0))));
            }
            !accesses.is_empty()
        });
    }

    pub fn forget(&mut self, allocation: u64) {
        self.pending.extract_if(lanes_of(allocation), |_, _| true).for_each(drop);
    }
}

fn lanes_of(allocation: u64) -> Range<(u64, Lane)> {
    (allocation, (0, 0))..(allocation + 1, (0, 0))
}

pub fn first_in_both(mut a: &[Range<usize>], mut b: &[Range<usize>]) -> Option<usize> {
    loop {
        let (start, others_start) = (a.first()?.start, b.first()?.start);
        let latest = start.max(others_start);
        if latest < a[0].end.min(b[0].end) {
            return Some(latest);
        }
        a = &a[a.partition_point(|run| run.end <= latest)..];
        b = &b[b.partition_point(|run| run.end <= latest)..];
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{data::Rng, sanitize::extend_runs};

    #[test]
    fn the_first_shared_byte_of_two_lists_of_runs_is_found() {
        let mut rng = Rng::new(3);
        let runs = |bits: u64| {
            let mut runs = Vec::new();
            (0..64).filter(|byte| bits >> byte & 1 == 1).for_each(|byte| extend_runs(&mut runs, byte..byte + 1));
            runs
        };
        for _ in 0..2000 {
            let [a, b] = [(); 2].map(|()| rng.bits() & rng.bits() & rng.bits());
            assert_eq!(first_in_both(&runs(a), &runs(b)), (a & b != 0).then(|| (a & b).trailing_zeros() as usize));
        }
    }
}
