//! Asynchronous operations: what comes after their completion, and the proxy fences that put writes before them.
//!
//! A thread's `cp.async` complete in groups, so one time for each thread says which have. Any other operation has a time
//! of its own, and becomes a node of the graph when something tells of its completion.

use super::{AccessSet, Author, Clock, Event, Gap, GroupClock, ThreadClock};
use crate::{
    lanes::Mask,
    sanitize::{Proxy, Site, shadow::Epoch},
};

impl Clock {
    /// The lanes have waited for the copies that they began before the time `until`.
    pub fn wait_for_copies(&mut self, group: &mut GroupClock, lanes: Mask, until: u32) {
        let done = &mut group.copies_done[0];
        for lane in lanes.iter() {
            done.resize(done.len().max(lane + 1), 0);
            done[lane] = done[lane].max(until);
        }
        // Only a lane's own copies, so each needs a node of its own.
        for lane in lanes.iter().take(group.threads.len()) {
            let copies = group.copies(lane / 32, 1 << (lane % 32), until);
            group.threads[lane].frontier = self.graph.extend(group.threads[lane].frontier, copies, self.now);
        }
    }

    /// Gives the time of an operation that cannot end before all of the lanes have begun it.
    pub fn begin_joint_op(&mut self, group: &mut GroupClock, lanes: Mask, site: Site) -> u32 {
        let frontier = self.join_all(group.clocks(&lanes)).frontier;
        let past = self.with_accesses(frontier, group, lanes);
        let (before, time) = (self.graph.behind_gap(past, Gap::Timing, site), self.tick());
        group.before_async_op.insert(time, before);
        time
    }

    /// The lanes have waited for the operation of this time.
    pub fn wait_for_async_op(&mut self, group: &mut GroupClock, lanes: Mask, time: u32) {
        let (now, before) = (self.now, group.before_async_op.get(&time).copied().unwrap_or_default());
        self.update(group, lanes, |graph, clock| {
            let frontier = graph.join(clock.frontier, before);
            ThreadClock { frontier: graph.extend(frontier, AccessSet::of_async_op(time), now), ..clock }
        });
        group.note_after_async_op(time, lanes);
    }

    /// A complete operation has nothing left to release, so a signal of any scope passes that on.
    pub fn follows_async_op(&mut self, group: &mut GroupClock, time: u32, thread: usize) -> bool {
        if group.is_after_async_op(time, thread) {
            return true;
        }
        let frontier = group.threads.get(thread).map(|clock| clock.frontier).unwrap_or_default();
        let follows = self.graph.covers(frontier, Event::of_async_op(time), Gap::Timing);
        if follows {
            group.note_after_async_op(time, Mask::from_iter([thread]));
        }
        follows
    }

    /// The lanes of a warp that run one fence together are taken as one thread.
    pub fn proxy_fence(&mut self, group: &mut GroupClock, lanes: Mask, proxy: Proxy) {
        for (warp, present) in lanes.warps().take(group.threads.len()) {
            let (lanes, now) = (Mask::of_warp(warp, present), self.now);
            let frontier = self.join_all(group.clocks(&lanes)).frontier;
            let visible = match proxy {
                Proxy::TensorMap => self.graph.fenced(frontier, Proxy::TensorMapRelease),
                _ => self.graph.before_proxy_fence(frontier, group.accesses(warp, present), now),
            };
            self.update(group, lanes, |graph, clock| ThreadClock {
                frontier: graph.after_proxy_fence(clock.frontier, proxy, visible, now),
                ..clock
            });
        }
        self.tick();
    }

    /// Whether a fence of that proxy lies on some path from `write` to what `thread` begins now.
    pub fn is_fenced(&mut self, group: &GroupClock, write: Epoch, thread: usize, proxy: Proxy) -> bool {
        let frontier = group.threads.get(thread).map(|clock| clock.frontier).unwrap_or_default();
        let visible = self.graph.fenced(frontier, proxy);
        self.graph.covers(visible, self.event(write), Gap::AcquireAfterLoad)
    }
}

impl GroupClock {
    pub(super) fn copies(&self, warp: usize, lanes: u32, until: u32) -> AccessSet {
        AccessSet { author: Author::Copies, until, ..self.accesses(warp, lanes) }
    }

    /// For the thread that began the copy, or for all. Shared memory still holds the epochs of earlier workgroups.
    pub(super) fn is_copy_done(&self, copy: Epoch, is_own: bool) -> bool {
        copy.time()
            < self.copies_done[usize::from(!is_own)].get(copy.thread()).map_or(self.started, |&it| it.max(self.started))
    }

    pub(super) fn is_after_async_op(&self, time: u32, thread: usize) -> bool {
        self.after_async_op.get(&time).is_some_and(|lanes| lanes.contains(thread))
    }

    pub(super) fn note_after_async_op(&mut self, time: u32, lanes: Mask) {
        let known = self.after_async_op.entry(time).or_default();
        self.newly_complete.extend((known.is_empty() && !lanes.is_empty()).then_some(time));
        *known = *known | lanes;
    }

    /// The threads that come after the operation, as far as is known without a search.
    pub fn known_after_async_op(&self, time: u32) -> Mask {
        self.after_async_op.get(&time).copied().unwrap_or_default()
    }

    pub fn is_op_before_barrier(&self, time: u32) -> bool {
        time < self.started || self.known_after_async_op(time) == Mask::ALL
    }

    /// Whether an earlier workgroup has left the epoch in this one's shared memory.
    pub fn is_before_start(&self, epoch: Epoch) -> bool {
        epoch.time() < self.started
    }
}
