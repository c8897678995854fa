//! Causality order: which accesses come before which.
//!
//! One counter ticks at every synchronization in the launch, and each access notes its value. Program order and full
//! barriers, which order nearly everything, are told from those times alone. All finer synchronization goes into the
//! `graph`: partial barriers from here, release and acquire patterns from `patterns`, the phases of mbarriers from
//! `phases`, and asynchronous operations and proxy fences from `agents`.
//! The order in which an engine happened to run two accesses, or two `fence.sc`, never counts.

mod agents;
mod graph;
mod patterns;
mod phases;

pub use graph::Gap;
pub use patterns::{Address, Released};
pub use phases::{Arrival, Wait};

use super::{Scope, Site, shadow::Epoch};
use crate::lanes::Mask;
use graph::{AccessSet, Author, Event, Frontier, Graph};
use rustc_hash::FxHashMap;

/// One frontier for each [`Scope`].
type ByScope = [Frontier; Scope::ALL.len()];

#[derive(Clone, Copy, Default, PartialEq)]
pub struct ThreadClock {
    frontier: Frontier,
    /// What relaxed reads have observed, by the narrowest fence that acquires it.
    fence_acquire: ByScope,
    /// The thread's past at its last release fence of at least each scope.
    fence_release: ByScope,
}

/// What the workgroups of a cluster share.
#[derive(Default)]
pub struct ClusterClock {
    mbarriers: FxHashMap<Address, phases::Phases>,
    /// What a location carries for the cluster, with its sequence.
    released: FxHashMap<Address, (u32, Frontier)>,
}

#[derive(Default)]
pub struct GroupClock {
    pub id: u32,
    started: u32,
    /// The time just after the workgroup's last full barrier.
    barrier: u32,
    /// Empty unless the launch has finer synchronization than full barriers.
    threads: Vec<ThreadClock>,
    /// For each thread, the time before which its copies are complete: now, and at the last full barrier.
    copies_done: [Vec<u32>; 2],
    /// For each asynchronous operation, by its time, the threads that are known to come after it. The graph may know more.
    after_async_op: FxHashMap<u32, Mask>,
    /// Those that some threads, but not all, have come after since the last full barrier.
    newly_complete: Vec<u32>,
    /// For one that many threads begin together, what they had done by then.
    before_async_op: FxHashMap<u32, Frontier>,
    /// In a cluster of several, it is lent to the workgroup for the length of its turn.
    pub cluster: ClusterClock,
    patterns: patterns::OfGroup,
}

#[derive(Default)]
pub struct Clock {
    pub now: u32,
    /// The time just after the last barrier of the whole grid.
    grid_barrier: u32,
    /// When each workgroup's turn began, and whose it was.
    turns: Vec<(u32, u32)>,
    /// When the current turn began.
    pub turn: u32,
    graph: Graph,
    /// Without this, only program order, full barriers and the waits for copies order anything.
    pub has_partial_sync: bool,
    /// Strong writes that release nothing are followed too, to tell a race's reason.
    explains: bool,
    pub cluster_size: u32,
}

impl Clock {
    pub fn new(has_partial_sync: bool, explains: bool) -> Self {
        Self { now: 1, grid_barrier: 1, turn: 1, cluster_size: 1, has_partial_sync, explains, ..Self::default() }
    }

    pub fn tick(&mut self) -> u32 {
        self.now = self.now.saturating_add(1);
        self.now
    }

    pub fn start(&mut self, group: &mut GroupClock, id: u32, threads: usize) {
        group.id = id;
        group.threads.clear();
        group.copies_done.iter_mut().for_each(Vec::clear);
        if self.has_partial_sync {
            group.threads.resize(threads, ThreadClock::default());
            (group.cluster, group.patterns, group.after_async_op, group.before_async_op) = Default::default();
            group.newly_complete.clear();
        }
        group.started = self.tick();
        group.barrier = group.started;
    }

    pub fn begin_turn(&mut self, group: &GroupClock) {
        if self.turns.last().is_none_or(|&(_, id)| id != group.id) {
            self.turn = self.tick();
            self.turns.push((self.turn, group.id));
        }
    }

    pub fn group_of(&self, epoch: Epoch) -> u32 {
        let later = match epoch.time() >= self.turn {
            true => self.turns.len(),
            false => self.turns.partition_point(|&(start, _)| start <= epoch.time()),
        };
        self.turns[later.saturating_sub(1)].1
    }

    pub fn are_mutual(&self, a: (Scope, u32), b: (Scope, u32)) -> bool {
        Scope::are_mutual(a, b, self.cluster_size)
    }

    /// The work that searches have taken since the last call.
    #[inline]
    pub fn take_search_steps(&mut self) -> u64 {
        std::mem::take(&mut self.graph.searches.steps)
    }

    /// Whether program order or a full barrier puts `earlier` before what `thread` does now.
    #[inline(always)]
    pub fn barrier_ordered(&self, group: &GroupClock, shared: bool, earlier: Epoch, thread: usize) -> bool {
        let is_own = earlier.thread() == thread;
        let in_order_here = match earlier.is_async() {
            true if earlier.is_async_op() => {
                return self.is_settled(group, shared, earlier) || group.is_after_async_op(earlier.time(), thread);
            }
            true => group.is_copy_done(earlier, is_own),
            false => earlier.time() < group.barrier || is_own,
        };
        earlier.time() < self.grid_barrier
            || in_order_here && (shared || earlier.time() >= self.turn || self.group_of(earlier) == group.id)
    }

    /// Whether `epoch` comes before every access from now on.
    #[inline]
    pub fn is_settled(&self, group: &GroupClock, shared: bool, epoch: Epoch) -> bool {
        match shared {
            true if epoch.is_async_op() => epoch.time() < group.started,
            true if epoch.is_async() => group.is_copy_done(epoch, false),
            true => epoch.time() < group.barrier,
            false => epoch.time() < self.grid_barrier,
        }
    }

    /// What finer synchronization lacks to put `earlier` before what `thread` does now. `None` if there is none at all.
    pub fn gap(&mut self, group: &GroupClock, earlier: Epoch, thread: usize) -> Option<Gap> {
        self.graph.gap(group.threads.get(thread)?.frontier, self.event(earlier))
    }

    /// Whether `earlier` is over before what `thread` does now, be it released or not.
    pub fn is_over(&mut self, group: &mut GroupClock, earlier: Epoch, thread: usize) -> bool {
        if earlier.is_async_op() {
            return self.follows_async_op(group, earlier.time(), thread);
        }
        group
            .threads
            .get(thread)
            .is_some_and(|clock| self.graph.covers(clock.frontier, self.event(earlier), Gap::Timing))
    }

    /// The strong access that needs a fence to close that gap.
    pub fn site_of_gap(&mut self, group: &GroupClock, earlier: Epoch, thread: usize, gap: Gap) -> Option<Site> {
        self.graph.site_of_gap(group.threads.get(thread)?.frontier, self.event(earlier), gap)
    }

    fn event(&self, epoch: Epoch) -> Event {
        if epoch.is_async_op() {
            return Event::of_async_op(epoch.time());
        }
        let author = if epoch.is_async() { Author::Copies } else { Author::Thread };
        Event { group: self.group_of(epoch), thread: epoch.thread() as u32, author, time: epoch.time() }
    }

    /// Those of `accesses` that nothing puts before the exit of the workgroup's last thread. Only time matters here, and not
    /// what is visible, so a path with a gap will do.
    pub fn outlasting(&mut self, group: &GroupClock, accesses: impl Iterator<Item = Epoch>) -> Vec<Epoch> {
        let last = self.join_all(group.threads.iter().copied());
        let end = last.fence_acquire.into_iter().fold(last.frontier, |all, observed| self.graph.join(all, observed));
        let is_known = |it: &Epoch| it.is_async_op() && group.after_async_op.contains_key(&it.time());
        accesses.filter(|it| !is_known(it) && !self.graph.covers(end, self.event(*it), Gap::Release)).collect()
    }

    /// Whether something puts the start of the workgroup `other` before what `thread` does now, in the same sense.
    pub fn follows_start(&mut self, group: &GroupClock, other: u32, thread: usize) -> bool {
        let (start, clock) = (Event { group: other, ..Event::default() }, group.threads[thread]);
        [clock.frontier].into_iter().chain(clock.fence_acquire).any(|it| self.graph.covers(it, start, Gap::Release))
    }

    pub fn barrier(&mut self, group: &mut GroupClock) {
        let joined = self.join_all(group.threads.iter().copied());
        group.threads.fill(joined);
        let [now, at_barrier] = &mut group.copies_done;
        at_barrier.clone_from(now);
        for time in group.newly_complete.drain(..) {
            group.after_async_op.insert(time, Mask::ALL);
        }
        group.barrier = self.tick();
    }

    pub fn pass_grid_barrier(&mut self) {
        self.grid_barrier = self.tick();
    }

    /// Some of a workgroup's threads have reached a barrier, which gets their past and their fences.
    pub fn arrive(&mut self, group: &GroupClock, lanes: Mask, barrier: &mut ThreadClock) {
        let mut joined = self.join_all(group.clocks(&lanes).chain([*barrier]));
        joined.frontier = self.with_accesses(joined.frontier, group, lanes);
        *barrier = joined;
    }

    /// The threads leave a barrier. They have arrived at it too, so it holds their own past.
    pub fn depart(&mut self, group: &mut GroupClock, lanes: Mask, barrier: ThreadClock) {
        self.update(group, lanes, |_, _| barrier);
    }

    pub fn share_acquired(&mut self, group: &mut GroupClock, lanes: Mask) {
        let ThreadClock { frontier, fence_acquire, .. } = self.join_all(group.clocks(&lanes));
        self.update(group, lanes, |_, own| ThreadClock { frontier, fence_acquire, ..own });
    }

    /// Neighbouring lanes tend to have the same clock, and then share the nodes of the new one.
    fn update(&mut self, group: &mut GroupClock, lanes: Mask, change: impl Fn(&mut Graph, ThreadClock) -> ThreadClock) {
        let mut last = None;
        for lane in lanes.iter().take(group.threads.len()) {
            let old = group.threads[lane];
            let new =
                last.filter(|&(before, _)| before == old).map_or_else(|| change(&mut self.graph, old), |(_, new)| new);
            (group.threads[lane], last) = (new, Some((old, new)));
        }
    }

    fn join_all(&mut self, clocks: impl Iterator<Item = ThreadClock>) -> ThreadClock {
        let (mut joined, mut last) = (ThreadClock::default(), ThreadClock::default());
        for clock in clocks {
            let mut add = |all: &mut Frontier, one: Frontier, last: Frontier| {
                if one != last {
                    *all = self.graph.join(*all, one);
                }
            };
            add(&mut joined.frontier, clock.frontier, last.frontier);
            for scope in 0..Scope::ALL.len() {
                add(&mut joined.fence_acquire[scope], clock.fence_acquire[scope], last.fence_acquire[scope]);
                add(&mut joined.fence_release[scope], clock.fence_release[scope], last.fence_release[scope]);
            }
            last = clock;
        }
        joined
    }

    /// Adds what program order and full barriers put before the lanes.
    fn with_accesses(&mut self, mut frontier: Frontier, group: &GroupClock, lanes: Mask) -> Frontier {
        for (warp, lanes) in lanes.warps().take(group.threads.len()) {
            frontier = self.graph.extend(frontier, group.accesses(warp, lanes), self.now);
        }
        self.tick();
        frontier
    }

    /// The accesses of `thread`, and those that come before them.
    fn past(&mut self, group: &GroupClock, thread: usize) -> Frontier {
        let accesses = group.accesses(thread / 32, 1 << (thread % 32));
        let past = self.graph.extend(group.threads[thread].frontier, accesses, self.now);
        self.tick();
        past
    }
}

impl GroupClock {
    pub fn last_barrier(&self) -> u32 {
        self.barrier
    }

    fn clocks(&self, lanes: &Mask) -> impl Iterator<Item = ThreadClock> {
        lanes.iter().map_while(|lane| self.threads.get(lane).copied())
    }

    fn accesses(&self, warp: usize, lanes: u32) -> AccessSet {
        AccessSet { group: self.id, warp: warp as u32, lanes, author: Author::Thread, until: self.barrier }
    }
}
