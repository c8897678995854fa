//! Which accesses happened before which.
//!
//! One counter ticks at every synchronization in the launch, and each access notes its value. An
//! earlier access is ordered before a later one only if the same thread made both, a barrier lies
//! between them, or the later thread acquired what the earlier one released. The order in which
//! the interpreter happened to run them never counts.

use super::{
    happens_before::{AccessSet, Event, Frontier, Graph},
    history::{Epoch, Strength},
};
use crate::lanes::Mask;

/// The threads that an atomic or a fence deals with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Workgroup,
    Device,
}

#[derive(Clone, Copy, Default, PartialEq)]
struct ThreadClock {
    frontier: Frontier,
    /// What relaxed reads have observed. The next fence acquires it.
    fence_acquire: Frontier,
    /// What a later relaxed store publishes, by [`Scope`].
    fence_release: [Frontier; 2],
}

/// What an atomic location passes on to a thread that reads it.
#[derive(Clone, Copy, Default)]
pub(super) struct ReleaseClock {
    to_device: Frontier,
    to_group: Frontier,
    group: u32,
}

#[derive(Default)]
pub(super) struct GroupClock {
    pub id: u32,
    /// The time just after the workgroup's last full barrier.
    pub barrier: u32,
    /// Empty unless the launch has finer synchronization than full barriers.
    threads: Vec<ThreadClock>,
}

#[derive(Default)]
pub(super) struct Clock {
    pub now: u32,
    /// The time just after the last barrier of the whole grid.
    pub grid_barrier: u32,
    /// When each workgroup's turn began, and whose it was.
    turns: Vec<(u32, u32)>,
    /// When the current turn began.
    pub turn: u32,
    graph: Graph,
    /// The kernel synchronizes by more than full barriers.
    pub has_partial_sync: bool,
    /// A conflict between workgroups was accepted only because of the order in which they ran.
    pub needs_reverse_run: bool,
}

impl Clock {
    pub fn new(has_partial_sync: bool) -> Self {
        Self { now: 1, grid_barrier: 1, turn: 1, graph: Graph::new(), has_partial_sync, ..Self::default() }
    }

    fn tick(&mut self) -> u32 {
        self.now = self.now.saturating_add(1);
        self.now
    }

    pub fn start(&mut self, group: &mut GroupClock, id: u32, threads: usize) {
        group.id = id;
        group.threads.clear();
        if self.has_partial_sync {
            group.threads.resize(threads, ThreadClock::default());
        }
        group.barrier = self.tick();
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

    /// Whether program order or a full barrier puts `earlier` before what `thread` does now.
    #[inline]
    pub fn barrier_ordered(&self, group: &GroupClock, shared: bool, earlier: Epoch, thread: usize) -> bool {
        let in_order_here = earlier.time() < group.barrier || earlier.thread() == thread;
        earlier.time() < self.grid_barrier
            || in_order_here && (shared || earlier.time() >= self.turn || self.group_of(earlier) == group.id)
    }

    /// Whether `earlier` happens before `now`. Atomic and volatile accesses are coherent, so a relaxed read of a flag
    /// orders them without a fence. Asks for the reverse run if the order crosses workgroups.
    pub fn is_ordered_before(&mut self, group: &GroupClock, earlier: Epoch, now: Epoch) -> bool {
        let Some(clock) = group.threads.get(now.thread()) else { return false };
        let event = Event { group: self.group_of(earlier), thread: earlier.thread() as u32, time: earlier.time() };
        let is_ordered_before = self.graph.covers(clock.frontier, event)
            || now.strength() != Strength::Plain && self.graph.covers(clock.fence_acquire, event);
        self.needs_reverse_run |= is_ordered_before && event.group != group.id;
        is_ordered_before
    }

    pub fn barrier(&mut self, group: &mut GroupClock) {
        let joined = self.join_all(group.threads.iter().copied());
        group.threads.fill(joined);
        group.barrier = self.tick();
    }

    pub fn pass_grid_barrier(&mut self) {
        self.grid_barrier = self.tick();
    }

    /// Some of a workgroup's threads have reached a barrier: adds their past to `released`.
    pub fn arrive(&mut self, group: &GroupClock, lanes: Mask, released: &mut ReleaseClock) {
        let mut frontier = self.join_all(lanes.iter().filter_map(|lane| group.threads.get(lane).copied())).frontier;
        for (warp, lanes) in lanes.warps() {
            frontier = self.graph.extend(
                frontier,
                AccessSet { group: group.id, barrier: 0, warp: warp as u32, lanes },
                self.now,
            );
        }
        released.group = group.id;
        released.to_group = self.graph.join(released.to_group, frontier);
        self.tick();
    }

    /// The threads leave the barrier that `released` stands for.
    pub fn depart(&mut self, group: &mut GroupClock, lanes: Mask, released: ReleaseClock) {
        let mut joined = self.join_all(lanes.iter().filter_map(|lane| group.threads.get(lane).copied()));
        // Whoever waits has arrived too, so `released` holds their own past.
        joined.frontier = released.to_group;
        for lane in lanes.iter() {
            if let Some(clock) = group.threads.get_mut(lane) {
                *clock = joined;
            }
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
            add(&mut joined.fence_acquire, clock.fence_acquire, last.fence_acquire);
            add(&mut joined.fence_release[0], clock.fence_release[0], last.fence_release[0]);
            add(&mut joined.fence_release[1], clock.fence_release[1], last.fence_release[1]);
            last = clock;
        }
        joined
    }

    /// The accesses of `thread`, and those that happen before them.
    fn past(&mut self, group: &GroupClock, thread: usize) -> Frontier {
        let accesses =
            AccessSet { group: group.id, barrier: group.barrier, warp: thread as u32 / 32, lanes: 1 << (thread % 32) };
        let past = self.graph.extend(group.threads[thread].frontier, accesses, self.now);
        self.tick();
        past
    }

    pub fn fence(&mut self, group: &mut GroupClock, thread: usize, scope: Scope) {
        let Some(clock) = group.threads.get_mut(thread) else { return };
        clock.frontier = self.graph.join(clock.frontier, std::mem::take(&mut clock.fence_acquire));
        let past = self.past(group, thread);
        group.threads[thread].fence_release[..=scope as usize].fill(past);
    }

    pub fn has_fenced(&self, group: &GroupClock, thread: usize) -> bool {
        group.threads.get(thread).is_some_and(|clock| clock.fence_release[0] != Frontier::EMPTY)
    }

    /// An atomic write by `thread`. Without `release`, it publishes only what a fence came after.
    pub fn publish(
        &mut self,
        group: &GroupClock,
        thread: usize,
        scope: Scope,
        release: bool,
        released: &mut ReleaseClock,
    ) {
        let [near, far] = if release { [self.past(group, thread); 2] } else { group.threads[thread].fence_release };
        if scope == Scope::Device {
            released.to_device = self.graph.join(released.to_device, far);
        }
        if scope == Scope::Workgroup || near != far {
            let earlier = if released.group == group.id { released.to_group } else { Frontier::EMPTY };
            (released.group, released.to_group) = (group.id, self.graph.join(earlier, near));
        }
    }

    /// An atomic read by `thread`.
    pub fn observe(&mut self, group: &mut GroupClock, thread: usize, acquire: bool, released: ReleaseClock) {
        let near = if released.group == group.id { released.to_group } else { Frontier::EMPTY };
        let clock = &mut group.threads[thread];
        let into = if acquire { &mut clock.frontier } else { &mut clock.fence_acquire };
        for added in [released.to_device, near] {
            *into = self.graph.acquire(*into, added);
        }
    }
}
