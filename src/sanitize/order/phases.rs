//! What each phase of an mbarrier, or of a cluster's barrier, puts before the threads that have waited for it.

use super::{AccessSet, Address, Clock, Frontier, Gap, GroupClock};
use crate::{
    lanes::Mask,
    sanitize::{Scope, Site},
};

#[derive(Clone, Copy, Debug)]
pub struct Arrival {
    /// `None` for a relaxed one, which passes on only what a fence came after.
    pub release: Option<Scope>,
    /// The scope that includes the threads which wait.
    pub reaches: Scope,
    pub site: Site,
}

#[derive(Clone, Copy, Debug)]
pub struct Wait {
    pub acquire: bool,
    /// It names its phase by parity, which the phase two before has too.
    pub by_parity: bool,
}

#[derive(Clone, Default)]
struct Phase {
    /// What was released in it and in all before it.
    released: Frontier,
    /// The times of the asynchronous operations that completed in it.
    async_ops: Vec<u32>,
    /// The threads that have tested it since it is complete.
    tested: Mask,
}

/// The current phase, and then the last three complete ones from the newest on.
#[derive(Default)]
pub(super) struct Phases([Phase; 4]);

impl Clock {
    pub fn arrive_on(&mut self, group: &mut GroupClock, barrier: Address, lanes: Mask, arrival: Arrival) {
        let (joined, Arrival { release, reaches, site }) = (self.join_all(group.clocks(&lanes)), arrival);
        let mut released = joined.fence_release[reaches as usize];
        if release >= Some(reaches) {
            released = self.with_accesses(joined.frontier, group, lanes);
        } else if reaches > Scope::Workgroup {
            let past = self.with_accesses(joined.frontier, group, lanes);
            let unreleased = self.graph.behind_gap(past, release.map_or(Gap::Release, |_| Gap::Scope), site);
            released = self.graph.join(released, unreleased);
        }
        let current = group.current_phase(barrier);
        current.released = self.graph.join(current.released, released);
    }

    /// `fence.mbarrier_init`.
    pub fn release_mbarriers(&mut self, group: &mut GroupClock, lanes: Mask, site: Site) {
        for lane in lanes.iter() {
            let past = self.past(group, lane);
            let narrow = self.graph.behind_gap(past, Gap::Scope, site);
            for released in &mut group.threads[lane].fence_release[..=Scope::Cluster as usize] {
                *released = self.graph.join(*released, narrow);
            }
        }
    }

    /// The mbarrier's current phase waits for all the copies that the lanes have begun.
    pub fn track_copies(&mut self, group: &mut GroupClock, mbarrier: Address, lanes: Mask) {
        let until = self.tick();
        for (warp, lanes) in lanes.warps() {
            let (copies, current) = (group.copies(warp, lanes, until), group.current_phase(mbarrier));
            current.released = self.graph.extend(current.released, copies, until);
        }
    }

    /// It waits for the operation of this time, but not for what that one's thread did before it.
    pub fn track_async_op(&mut self, group: &mut GroupClock, mbarrier: Address, time: u32) {
        let current = group.current_phase(mbarrier);
        current.released = self.graph.extend(current.released, AccessSet::of_async_op(time), self.now);
        current.async_ops.push(time);
    }

    /// An operation ends at once here, but on a GPU it may outlast a test. So a lane's first test of the last complete phase
    /// fails, unless the lane comes after that phase's operations already. Gives the lanes for which it does.
    pub fn test_too_soon(&mut self, group: &mut GroupClock, mbarrier: Address, lanes: Mask) -> Mask {
        let Some(Phases([_, last, ..])) = group.cluster.mbarriers.get_mut(&mbarrier) else { return Mask::NONE };
        let (first, newest) = (lanes - last.tested, last.async_ops.last().copied());
        last.tested = last.tested | lanes;
        first.iter().filter(|&lane| newest.is_some_and(|time| !self.follows_async_op(group, time, lane))).collect()
    }

    /// The lanes have seen that the last complete phase is so.
    pub fn pass_phase(&mut self, group: &mut GroupClock, barrier: Address, lanes: Mask, wait: Wait) {
        let Some(Phases([_, last, before, same_parity])) = group.cluster.mbarriers.get(&barrier) else { return };
        let (last, same_parity) = (last.clone(), same_parity.released);
        // On a GPU, the copies of the phase before may still be in flight. The parity of that before it then ends the wait.
        let pending = before.async_ops.first().copied().filter(|_| wait.by_parity);
        let early: Mask = pending
            .iter()
            .flat_map(|&time| Vec::from_iter(lanes.iter().filter(|&lane| !self.follows_async_op(group, time, lane))))
            .collect();
        for (lanes, released) in [(lanes - early, last.released), (early, same_parity)] {
            self.update(group, lanes, |graph, mut clock| {
                let into = if wait.acquire { &mut clock.frontier } else { &mut clock.fence_acquire[0] };
                *into = graph.acquire(*into, released);
                clock
            });
        }
        last.async_ops.iter().filter(|_| wait.acquire).for_each(|&time| group.note_after_async_op(time, lanes - early));
    }
}

impl GroupClock {
    fn current_phase(&mut self, barrier: Address) -> &mut Phase {
        &mut self.cluster.mbarriers.entry(barrier).or_default().0[0]
    }

    pub fn complete_phase(&mut self, barrier: Address) {
        let Phases(phases) = self.cluster.mbarriers.entry(barrier).or_default();
        phases.rotate_right(1);
        phases[0] = Phase { released: phases[1].released, ..Phase::default() };
    }

    pub fn reset_mbarrier(&mut self, mbarrier: Address) {
        self.cluster.mbarriers.remove(&mbarrier);
    }
}
