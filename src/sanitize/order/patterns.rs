//! Release and acquire patterns (PTX ISA, sections 8.8 and 8.9.4).
//!
//! A release pattern synchronizes with an acquire pattern if its write precedes the other's read in observation order,
//! and its first operation is morally strong with the other's last. So what a location carries is kept by scope. What
//! was released with device scope is in [`Released`], for any acquire of that scope. What a workgroup's own threads have
//! released, with any scope, is in [`OfGroup`], for any acquire in that workgroup. A cluster of several keeps its own alike.

use super::{ByScope, Clock, Frontier, Gap, GroupClock};
use crate::sanitize::{Access, Fence, Purpose, RegionId, Scope};
use rustc_hash::FxHashMap;

/// A region, and an offset in it.
pub type Address = (RegionId, usize);

/// What a location's current value carries, through a sequence of morally strong read-modify-writes.
#[derive(Clone, Copy)]
pub struct Released {
    /// The time at which the sequence began, which tells it from earlier ones.
    sequence: u32,
    /// The scope and the workgroup of the last write.
    writer: (Scope, u32),
    to_device: Frontier,
    /// All that came before the writes, released or not.
    behind_gap: Frontier,
}

#[derive(Default)]
pub(super) struct OfGroup {
    /// With its sequence.
    to_group: FxHashMap<Address, (u32, Frontier)>,
    of_thread: FxHashMap<(Address, usize), OfThread>,
}

/// A pattern may be two operations of one thread on one location.
#[derive(Default)]
struct OfThread {
    released: ByScope,
    observed: ByScope,
    /// A poll that finds nothing new adds nothing to the graph.
    last_read: Option<LastRead>,
}

#[derive(Clone, Copy, PartialEq)]
struct LastRead {
    seen: ByScope,
    behind_gap: Frontier,
    acquires: Option<Scope>,
    gap: Option<Gap>,
}

impl Clock {
    pub fn fence(&mut self, group: &mut GroupClock, thread: usize, Fence { scope, acquire, release }: Fence) {
        let Some(clock) = group.threads.get_mut(thread) else { return };
        for observed in clock.fence_acquire[..=scope as usize].iter_mut().filter(|_| acquire) {
            clock.frontier = self.graph.acquire(clock.frontier, std::mem::take(observed));
        }
        if release {
            let past = self.past(group, thread);
            group.threads[thread].fence_release[..=scope as usize].fill(past);
        }
    }

    /// A strong write. `earlier` is what it has read, if it is a read-modify-write.
    pub fn publish(
        &mut self,
        group: &mut GroupClock,
        (thread, offset): (usize, usize),
        (access, scope): (&Access, Scope),
        earlier: Option<Released>,
    ) -> Released {
        let (address, writer) = ((access.region, offset), (scope, group.id));
        let mut released = match earlier.filter(|earlier| self.are_mutual(earlier.writer, writer)) {
            Some(earlier) => Released { writer, ..earlier },
            None => Released {
                sequence: self.tick(),
                writer,
                to_device: Frontier::EMPTY,
                behind_gap: earlier.map_or(Frontier::EMPTY, |earlier| earlier.behind_gap),
            },
        };
        let mut by_fence = group.threads[thread].fence_release;
        if access.release {
            let past = self.past(group, thread);
            group.patterns.of_thread.entry((address, thread)).or_default().released[..=scope as usize].fill(past);
            by_fence[..=scope as usize].fill(past);
        }
        let own = group.patterns.of_thread.get(&(address, thread)).map(|own| own.released).unwrap_or_default();
        let [to_group, to_device] = [Scope::Workgroup, Scope::Device]
            .map(|scope| self.graph.join(by_fence[scope as usize], own[scope as usize]));
        if self.cluster_size > 1 {
            let to_cluster = self.graph.join(by_fence[Scope::Cluster as usize], own[Scope::Cluster as usize]);
            let all = self.graph.join(carried(&group.cluster.released, address, released.sequence), to_cluster);
            group.cluster.released.insert(address, (released.sequence, all));
        }
        let is_same = released.to_device == group.released_here(address, released.sequence) && to_group == to_device;
        released.to_device = self.graph.join(released.to_device, to_device);
        if to_group != Frontier::EMPTY {
            let earlier = group.released_here(address, released.sequence);
            let all = if is_same { released.to_device } else { self.graph.join(earlier, to_group) };
            group.patterns.to_group.insert(address, (released.sequence, all));
        }
        if self.explains {
            let past = self.past(group, thread);
            let unreleased = self.graph.behind_gap(past, Gap::Release, access.site);
            released.behind_gap = self.graph.join(released.behind_gap, unreleased);
        }
        released
    }

    /// A strong read of a value that carries `released`. `gap` is what it lacks if the thread acts on it without an acquire.
    pub fn observe(
        &mut self,
        group: &mut GroupClock,
        (thread, offset): (usize, usize),
        (access, scope): (&Access, Scope),
        released: Option<Released>,
        gap: Gap,
    ) {
        let address = (access.region, offset);
        let observed = released.filter(|released| self.are_mutual(released.writer, (scope, group.id)));
        let gap = (access.purpose >= Purpose::Decision).then_some(gap);
        let read = LastRead {
            seen: observed
                .map(|it| {
                    [
                        group.released_here(address, it.sequence),
                        carried(&group.cluster.released, address, it.sequence),
                        it.to_device,
                    ]
                })
                .unwrap_or_default(),
            behind_gap: released.filter(|_| gap.is_some()).map(|it| it.behind_gap).unwrap_or_default(),
            acquires: access.acquire.then_some(scope),
            gap,
        };
        let (key, of_thread) = ((address, thread), &mut group.patterns.of_thread);
        if (read.seen, read.behind_gap) == Default::default() && !of_thread.contains_key(&key) {
            return;
        }
        let (own, clock) = (of_thread.entry(key).or_default(), &mut group.threads[thread]);
        if own.last_read.replace(read) == Some(read) {
            return;
        }
        for (scope, seen) in Scope::ALL.into_iter().zip(read.seen) {
            let observed = &mut own.observed[scope as usize];
            *observed = self.graph.join(*observed, seen);
            if Some(scope) <= read.acquires {
                clock.frontier = self.graph.acquire(clock.frontier, std::mem::take(observed));
                continue;
            }
            clock.fence_acquire[scope as usize] = self.graph.join(clock.fence_acquire[scope as usize], seen);
            let unacquired = gap.map(|gap| self.graph.behind_gap(seen, gap, access.site)).unwrap_or_default();
            clock.frontier = self.graph.join(clock.frontier, unacquired);
        }
        clock.frontier = self.graph.acquire(clock.frontier, read.behind_gap);
    }
}

impl GroupClock {
    fn released_here(&self, address: Address, sequence: u32) -> Frontier {
        carried(&self.patterns.to_group, address, sequence)
    }
}

fn carried(by_address: &FxHashMap<Address, (u32, Frontier)>, address: Address, sequence: u32) -> Frontier {
    by_address.get(&address).filter(|it| it.0 == sequence).map_or(Frontier::EMPTY, |it| it.1)
}
