//! What an engine reports of asynchronous operations, mbarriers and proxy fences.

use super::{
    Access, Address, AsyncOp, Memory, Proxy, Scope, Site,
    order::{Arrival, Wait},
    shadow::Epoch,
};
use crate::{finding::Agent, lanes::Mask};

impl Memory {
    /// An operation's access has the time at which that began.
    pub(super) fn epoch(&mut self, access: &Access, lane: usize) -> Epoch {
        Epoch::new(access.by.map_or(self.pass.clock.now, |it| it.time), self.pass.labels.tag(access.into()), lane)
    }

    /// A time after all `cp.async` so far, and before all later ones.
    pub fn mark_copies(&mut self) -> u32 {
        self.pass.clock.tick()
    }

    /// The lanes have waited for their copies from before that mark.
    pub fn wait_for_copies(&mut self, lanes: Mask, mark: u32) {
        self.pass.clock.wait_for_copies(&mut self.clock, lanes, mark);
    }

    /// The engine makes its accesses at once, which is one of the times that they may happen.
    pub fn begin_async_op(&mut self, agent: Agent) -> AsyncOp {
        AsyncOp { agent, time: self.pass.clock.tick() }
    }

    /// Its end also tells that the lanes' earlier reads are over.
    pub fn begin_joint_op(&mut self, agent: Agent, lanes: Mask, site: Site) -> AsyncOp {
        AsyncOp { agent, time: self.pass.clock.begin_joint_op(&mut self.clock, lanes, site) }
    }

    pub fn wait_for_async_op(&mut self, lanes: Mask, op: AsyncOp) {
        self.pass.clock.wait_for_async_op(&mut self.clock, lanes, op.time);
    }

    pub fn proxy_fence(&mut self, lanes: Mask, proxy: Proxy) {
        self.pass.clock.proxy_fence(&mut self.clock, lanes, proxy);
    }

    pub fn reset_mbarrier(&mut self, mbarrier: Address) {
        self.clock.reset_mbarrier(mbarrier);
    }

    /// `fence.mbarrier_init`.
    pub fn release_mbarriers(&mut self, lanes: Mask, site: Site) {
        self.pass.clock.release_mbarriers(&mut self.clock, lanes, site);
    }

    /// `release` is `None` for a relaxed arrival.
    pub fn arrive_on(&mut self, mbarrier: Address, lanes: Mask, release: Option<Scope>, site: Site) {
        let reaches = if self.owner(mbarrier.0) == Some(self.rank()) { Scope::Workgroup } else { Scope::Cluster };
        self.pass.clock.arrive_on(&mut self.clock, mbarrier, lanes, Arrival { release, reaches, site });
    }

    /// The mbarrier's current phase waits for all the `cp.async` that the lanes have begun.
    pub fn track_copies(&mut self, mbarrier: Address, lanes: Mask) {
        self.pass.clock.track_copies(&mut self.clock, mbarrier, lanes);
    }

    /// The mbarrier's current phase waits for the operation.
    pub fn track_async_op(&mut self, mbarrier: Address, op: AsyncOp) {
        self.pass.clock.track_async_op(&mut self.clock, mbarrier, op.time);
    }

    pub fn complete_phase(&mut self, mbarrier: Address) {
        self.clock.complete_phase(mbarrier);
    }

    /// Those of the lanes for which a complete phase of the mbarrier is not complete yet.
    pub fn test_too_soon(&mut self, mbarrier: Address, lanes: Mask) -> Mask {
        let too_soon = self.pass.clock.test_too_soon(&mut self.clock, mbarrier, lanes);
        // Their next test gives another answer, so they are not blocked.
        self.pass.changes += u64::from(!too_soon.is_empty());
        too_soon
    }

    /// The lanes have seen that a phase of the mbarrier is complete.
    pub fn pass_mbarrier(&mut self, mbarrier: Address, lanes: Mask, wait: Wait) {
        self.pass.clock.pass_phase(&mut self.clock, mbarrier, lanes, wait);
    }
}
