//! Which accesses happened before which.
//!
//! One counter ticks at every synchronization in the launch, and each access notes its value. An
//! earlier access is ordered before a later one only if the same thread made both, a barrier lies
//! between them, or the later thread acquired what the earlier one released. The order in which
//! the interpreter happened to run them never counts.

use super::{
    history::Stamp,
    knowledge::{Event, Fact, Graph, Known},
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
    known: Known,
    /// Read from flags without acquiring: known after the next fence.
    glimpsed: Known,
    /// What a later relaxed store publishes, by [`Scope`].
    fenced: [Known; 2],
}

/// What an atomic location passes on to a thread that reads it.
#[derive(Clone, Copy, Default)]
pub(super) struct Flag {
    to_device: Known,
    to_group: Known,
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
    pub fine: bool,
    /// Some conflict was excused by a circumstance that another order might not bring about.
    pub order_mattered: bool,
}

impl Clock {
    pub fn new(fine: bool) -> Self {
        Self { now: 1, grid_barrier: 1, turns: Vec::new(), turn: 1, graph: Graph::new(), fine, order_mattered: false }
    }

    fn tick(&mut self) -> u32 {
        self.now = self.now.saturating_add(1);
        self.now
    }

    pub fn start(&mut self, group: &mut GroupClock, id: u32, threads: usize) {
        group.id = id;
        group.threads.clear();
        if self.fine {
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

    pub fn group_of(&self, stamp: Stamp) -> u32 {
        let later = match stamp.time() >= self.turn {
            true => self.turns.len(),
            false => self.turns.partition_point(|&(start, _)| start <= stamp.time()),
        };
        self.turns[later.saturating_sub(1)].1
    }

    /// Whether program order or a full barrier puts `earlier` before what `thread` does now.
    #[inline]
    pub fn plainly_ordered(&self, group: &GroupClock, shared: bool, earlier: Stamp, thread: usize) -> bool {
        let in_order_here = earlier.time() < group.barrier || earlier.thread() == thread;
        earlier.time() < self.grid_barrier
            || in_order_here && (shared || earlier.time() >= self.turn || self.group_of(earlier) == group.id)
    }

    /// Whether `thread` has learned of `earlier`. A strong access goes to the memory that flags
    /// go to, so it needs no fence after reading one.
    pub fn learned(&mut self, group: &GroupClock, earlier: Stamp, thread: usize, strong: bool) -> bool {
        let Some(clock) = group.threads.get(thread) else { return false };
        let event = Event { group: self.group_of(earlier), thread: earlier.thread() as u32, time: earlier.time() };
        let learned = self.graph.covers(clock.known, event) || strong && self.graph.covers(clock.glimpsed, event);
        self.order_mattered |= learned && event.group != group.id;
        learned
    }

    pub fn barrier(&mut self, group: &mut GroupClock) {
        let pooled = self.pool(group.threads.iter().copied());
        group.threads.fill(pooled);
        group.barrier = self.tick();
    }

    pub fn pass_grid_barrier(&mut self) {
        self.grid_barrier = self.tick();
    }

    /// Some of a workgroup's threads have reached a barrier: adds their past to `flag`.
    pub fn arrive(&mut self, group: &GroupClock, lanes: Mask, flag: &mut Flag) {
        let mut known = self.pool(lanes.iter().filter_map(|lane| group.threads.get(lane).copied())).known;
        for (warp, lanes) in lanes.warps() {
            known = self.graph.learn(known, Fact { group: group.id, barrier: 0, warp: warp as u32, lanes }, self.now);
        }
        flag.group = group.id;
        flag.to_group = self.graph.join(flag.to_group, known);
        self.tick();
    }

    /// The threads leave the barrier that `flag` stands for.
    pub fn depart(&mut self, group: &mut GroupClock, lanes: Mask, flag: Flag) {
        let mut pooled = self.pool(lanes.iter().filter_map(|lane| group.threads.get(lane).copied()));
        // Whoever waits has arrived too, so the flag holds all that they knew.
        pooled.known = flag.to_group;
        for lane in lanes.iter() {
            if let Some(clock) = group.threads.get_mut(lane) {
                *clock = pooled;
            }
        }
    }

    fn pool(&mut self, clocks: impl Iterator<Item = ThreadClock>) -> ThreadClock {
        let (mut pooled, mut last) = (ThreadClock::default(), ThreadClock::default());
        for clock in clocks {
            let mut add = |all: &mut Known, one: Known, last: Known| {
                if one != last {
                    *all = self.graph.join(*all, one);
                }
            };
            add(&mut pooled.known, clock.known, last.known);
            add(&mut pooled.glimpsed, clock.glimpsed, last.glimpsed);
            add(&mut pooled.fenced[0], clock.fenced[0], last.fenced[0]);
            add(&mut pooled.fenced[1], clock.fenced[1], last.fenced[1]);
            last = clock;
        }
        pooled
    }

    /// All that `thread` knows and has done.
    fn past(&mut self, group: &GroupClock, thread: usize) -> Known {
        let fact =
            Fact { group: group.id, barrier: group.barrier, warp: thread as u32 / 32, lanes: 1 << (thread % 32) };
        let past = self.graph.learn(group.threads[thread].known, fact, self.now);
        self.tick();
        past
    }

    pub fn fence(&mut self, group: &mut GroupClock, thread: usize, scope: Scope) {
        let Some(clock) = group.threads.get_mut(thread) else { return };
        clock.known = self.graph.join(clock.known, std::mem::take(&mut clock.glimpsed));
        let past = self.past(group, thread);
        group.threads[thread].fenced[..=scope as usize].fill(past);
    }

    pub fn has_fenced(&self, group: &GroupClock, thread: usize) -> bool {
        group.threads.get(thread).is_some_and(|clock| clock.fenced[0] != Known::NOTHING)
    }

    /// An atomic write by `thread`. Without `release`, it publishes only what a fence came after.
    pub fn publish(&mut self, group: &GroupClock, thread: usize, scope: Scope, release: bool, flag: &mut Flag) {
        let [near, far] = if release { [self.past(group, thread); 2] } else { group.threads[thread].fenced };
        if scope == Scope::Device {
            flag.to_device = self.graph.join(flag.to_device, far);
        }
        if scope == Scope::Workgroup || near != far {
            let earlier = if flag.group == group.id { flag.to_group } else { Known::NOTHING };
            (flag.group, flag.to_group) = (group.id, self.graph.join(earlier, near));
        }
    }

    /// An atomic read by `thread`.
    pub fn observe(&mut self, group: &mut GroupClock, thread: usize, acquire: bool, flag: Flag) {
        let near = if flag.group == group.id { flag.to_group } else { Known::NOTHING };
        let clock = &mut group.threads[thread];
        let into = if acquire { &mut clock.known } else { &mut clock.glimpsed };
        for news in [flag.to_device, near] {
            *into = self.graph.acquire(*into, news);
        }
    }
}
