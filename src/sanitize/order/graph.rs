//! The causality order that releases, locks and partial barriers make between threads.
//!
//! A vector clock for each of a million threads would be quadratic. Instead, synchronizing adds
//! one node to a graph, and the graph is searched only when two accesses seem to conflict.

use crate::sanitize::{Proxy, Site};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use std::hash::BuildHasher;

/// The accesses that happen before some point, as a node of the graph. The default holds none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Frontier(u32);

impl Frontier {
    pub const EMPTY: Self = Self(0);
}

/// What a path lacks to be in causality order, from the mildest on. Such paths order nothing, but they tell a race's reason.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gap {
    #[default]
    None,
    /// A release to another workgroup of the cluster has too narrow a scope, or covers only the setting up of mbarriers.
    Scope,
    /// The earlier thread had got past the access by then, but released nothing.
    Timing,
    /// A thread acts on what a read-modify-write gave it, but does not acquire.
    AcquireAfterUpdate,
    /// The same, for an atomic or volatile load.
    AcquireAfterLoad,
    /// A thread acts on a strong write that releases nothing to it.
    Release,
}

impl Gap {
    pub const ALL: [Self; 6] =
        [Self::None, Self::Scope, Self::Timing, Self::AcquireAfterUpdate, Self::AcquireAfterLoad, Self::Release];
}

/// Who makes an access, in a thread's name.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Author {
    #[default]
    Thread,
    /// The agent of the thread's `cp.async`.
    Copies,
    /// The asynchronous operation that began at the access's time.
    AsyncOp,
}

/// Accesses of some lanes of one warp, or those of one asynchronous operation.
#[derive(Clone, Copy, Default)]
pub struct AccessSet {
    pub group: u32,
    pub warp: u32,
    pub lanes: u32,
    /// For threads, it holds the lanes' accesses up to the time of its node, and all of the workgroup's from before
    /// `until`. For copies, it holds the lanes' from before `until`. For an operation, `until` is that one's time.
    pub author: Author,
    pub until: u32,
}

impl AccessSet {
    pub fn of_async_op(time: u32) -> Self {
        Self { author: Author::AsyncOp, until: time, ..Self::default() }
    }
}

/// The access that a search asks about.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Event {
    pub group: u32,
    pub thread: u32,
    pub author: Author,
    pub time: u32,
}

impl Event {
    pub fn of_async_op(time: u32) -> Self {
        Self { author: Author::AsyncOp, time, ..Self::default() }
    }
}

/// For each [`Proxy`], the accesses that come before some fence of that proxy.
type Fenced = [Frontier; Proxy::COUNT];

#[derive(Clone, Copy, Default)]
struct Node {
    time: u32,
    accesses: AccessSet,
    parents: [Frontier; 2],
    /// With a gap, the node holds no accesses, and `accesses.until` is the site that lacks a fence.
    gap: Gap,
    /// For the proxy fences that come before the node: their place in [`Graph::fenced`] from 1 on, or 0 if there are none.
    fenced: u32,
    acquired: bool,
    visit: u32,
}

impl Node {
    fn covers(&self, event: Event) -> bool {
        let AccessSet { group, warp, lanes, author, until } = self.accesses;
        let (has_lane, is_older) =
            (warp == event.thread / 32 && lanes >> (event.thread % 32) & 1 == 1, event.time < until);
        (group, author, self.gap) == (event.group, event.author, Gap::None)
            && match author {
                Author::Thread => has_lane || is_older,
                Author::Copies => has_lane && is_older,
                Author::AsyncOp => event.time == until,
            }
    }
}

/// All the accesses before `root`, as a table, since many threads tend to acquire the same release.
#[derive(Default)]
struct Summary {
    root: Frontier,
    /// The first time not covered, by workgroup, author and thread; `None` stands for all threads.
    until: FxHashMap<(u32, Author, Option<u32>), u32>,
    async_ops: FxHashSet<u32>,
}

impl Summary {
    fn covers(&self, event: Event) -> bool {
        if event.author == Author::AsyncOp {
            return self.async_ops.contains(&event.time);
        }
        let until = |thread| self.until.get(&(event.group, event.author, thread));
        [None, Some(event.thread)].into_iter().filter_map(until).any(|&until| event.time < until)
    }

    fn add(&mut self, node: &Node) {
        let AccessSet { group, warp, lanes, author, until } = node.accesses;
        self.async_ops.extend((author == Author::AsyncOp).then_some(until));
        let is_async = author != Author::Thread;
        let own_until = if is_async { until } else { node.time + 1 };
        let threads = (0..32).filter(|lane| lanes >> lane & 1 == 1).map(|lane| (Some(warp * 32 + lane), own_until));
        for (thread, time) in threads.chain((!is_async && lanes != 0).then_some((None, until))) {
            let until = self.until.entry((group, author, thread)).or_default();
            *until = time.max(*until);
        }
    }
}

/// A search this long pays for a summary.
const LONG_SEARCH: usize = 64;
/// The elements of a tile tend to ask the same few questions.
const ANSWERS_KEPT: usize = 1024;

#[derive(Default)]
pub struct Graph {
    nodes: Vec<Node>,
    /// By the widest gap that a search may cross.
    summaries: [Summary; Gap::ALL.len()],
    /// Whether some node has each gap.
    has_gap: [bool; Gap::ALL.len()],
    fenced: Vec<Fenced>,
    answers: Vec<((Frontier, Event, Gap), bool)>,
    visit: u32,
    stack: Vec<Frontier>,
    /// The nodes that searches have visited.
    pub steps: u64,
}

impl Graph {
    pub fn extend(&mut self, frontier: Frontier, accesses: AccessSet, time: u32) -> Frontier {
        self.add(Node { time, accesses, parents: [frontier, Frontier::EMPTY], ..Node::default() })
    }

    pub fn join(&mut self, a: Frontier, b: Frontier) -> Frontier {
        let (older, newer) = (a.min(b), a.max(b));
        if older == Frontier::EMPTY || older == newer {
            return newer;
        }
        let [old, new] = [older, newer].map(|id| *self.node(id));
        if new.gap == Gap::None && new.parents.contains(&older) {
            return newer;
        }
        self.add(Node { time: old.time.max(new.time), parents: [older, newer], ..Node::default() })
    }

    /// Joins a thread's frontier with one that was released.
    pub fn acquire(&mut self, frontier: Frontier, released: Frontier) -> Frontier {
        if released != Frontier::EMPTY {
            self.node(released).acquired = true;
        }
        self.join(frontier, released)
    }

    /// The same accesses, which only a fence at `site` would order.
    pub fn behind_gap(&mut self, frontier: Frontier, gap: Gap, site: Site) -> Frontier {
        if frontier == Frontier::EMPTY {
            return frontier;
        }
        self.has_gap[gap as usize] = true;
        self.node(frontier).acquired = true;
        let (time, accesses) = (self.node(frontier).time, AccessSet { until: site.0, ..AccessSet::default() });
        let fenced = if gap == Gap::Release { 0 } else { self.fences_of(frontier) };
        self.push(Node { time, accesses, gap, fenced, parents: [frontier, Frontier::EMPTY], ..Node::default() })
    }

    /// The least that the paths from `event` to `frontier` lack, unless there is no path.
    pub fn gap(&mut self, frontier: Frontier, event: Event) -> Option<Gap> {
        let has_gap = self.has_gap;
        let mut gaps = Gap::ALL.into_iter().filter(|&gap| gap == Gap::None || has_gap[gap as usize]);
        gaps.find(|&gap| self.covers(frontier, event, gap))
    }

    /// What proxy fences before `frontier` have made visible to `proxy`.
    pub fn fenced(&mut self, frontier: Frontier, proxy: Proxy) -> Frontier {
        let index = self.fences_of(frontier);
        self.fences(index)[proxy as usize]
    }

    /// The frontier after a fence that makes `visible` so.
    pub fn after_proxy_fence(&mut self, frontier: Frontier, proxy: Proxy, visible: Frontier, time: u32) -> Frontier {
        let index = self.fences_of(frontier);
        let mut fences = self.fences(index);
        fences[proxy as usize] = self.join(fences[proxy as usize], visible);
        self.fenced.push(fences);
        self.push(Node {
            time,
            parents: [frontier, Frontier::EMPTY],
            fenced: self.fenced.len() as u32,
            ..Node::default()
        })
    }

    /// As [`Self::extend`], for what a proxy fence makes visible. Such a frontier has no fences of its own.
    pub fn before_proxy_fence(&mut self, frontier: Frontier, accesses: AccessSet, time: u32) -> Frontier {
        self.push(Node { time, accesses, parents: [frontier, Frontier::EMPTY], ..Node::default() })
    }

    fn fences_of(&mut self, frontier: Frontier) -> u32 {
        if frontier == Frontier::EMPTY { 0 } else { self.node(frontier).fenced }
    }

    fn fences(&self, index: u32) -> Fenced {
        index.checked_sub(1).map_or_else(Fenced::default, |index| self.fenced[index as usize])
    }

    fn join_fences(&mut self, parents: [Frontier; 2]) -> u32 {
        let [a, b] = parents.map(|parent| self.fences_of(parent));
        if a == b || a.min(b) == 0 {
            return a.max(b);
        }
        let (older, newer) = (self.fences(a.min(b)), self.fences(a.max(b)));
        let joined = std::array::from_fn(|proxy| self.join(older[proxy], newer[proxy]));
        if joined == newer {
            return a.max(b);
        }
        self.fenced.push(joined);
        self.fenced.len() as u32
    }

    /// Where a path from `event` to `frontier` has that gap.
    pub fn site_of_gap(&mut self, frontier: Frontier, event: Event, gap: Gap) -> Option<Site> {
        self.start_walk(frontier);
        let mut candidates = Vec::new();
        while let Some((_, node)) = self.next_node().filter(|_| candidates.len() < LONG_SEARCH) {
            match node.gap.cmp(&gap) {
                _ if node.time < event.time => {}
                std::cmp::Ordering::Less => self.stack.extend(node.parents),
                std::cmp::Ordering::Equal => candidates.push(node),
                std::cmp::Ordering::Greater => {}
            }
        }
        candidates.iter().find(|node| self.covers(node.parents[0], event, gap)).map(|node| Site(node.accesses.until))
    }

    /// Whether a path with no wider gap than this leads from `event` to `frontier`.
    pub fn covers(&mut self, frontier: Frontier, event: Event, widest: Gap) -> bool {
        self.answers.resize(ANSWERS_KEPT, Default::default());
        let question = (frontier, event, widest);
        let place = FxBuildHasher.hash_one((frontier.0, event)) as usize % ANSWERS_KEPT;
        if self.answers[place].0 != question {
            let answer = self.search(frontier, event, widest, LONG_SEARCH).unwrap_or_else(|released| {
                self.summarize(released, widest);
                self.search(frontier, event, widest, usize::MAX) == Ok(true)
            });
            self.answers[place] = (question, answer);
        }
        self.answers[place].1
    }

    /// Gives up after `max_steps` nodes, naming the first release that it met.
    fn search(&mut self, frontier: Frontier, event: Event, widest: Gap, max_steps: usize) -> Result<bool, Frontier> {
        self.start_walk(frontier);
        let (mut steps, mut released) = (0, None);
        while let Some((id, node)) = self.next_node() {
            // A node older than the access cannot cover it, nor can its parents.
            if node.time < event.time || node.gap > widest {
                continue;
            }
            let summary = &self.summaries[widest as usize];
            if id == summary.root {
                if summary.covers(event) {
                    return Ok(true);
                }
                continue;
            }
            if node.covers(event) {
                return Ok(true);
            }
            released = released.or(node.acquired.then_some(id));
            steps += 1;
            // A thread's own nodes may come first, and a summary of those would serve no other thread.
            if steps > max_steps.saturating_mul(if released.is_some() { 1 } else { LONG_SEARCH }) {
                return Err(released.unwrap_or(frontier));
            }
            self.stack.extend(node.parents);
        }
        Ok(false)
    }

    fn summarize(&mut self, root: Frontier, widest: Gap) {
        self.start_walk(root);
        let (mut added, mut extends) = (Vec::new(), false);
        while let Some((id, node)) = self.next_node() {
            if id == self.summaries[widest as usize].root {
                extends = true;
            } else if node.gap <= widest {
                added.push(node);
                self.stack.extend(node.parents);
            }
        }
        let summary = &mut self.summaries[widest as usize];
        if !extends {
            summary.until.clear();
            summary.async_ops.clear();
        }
        added.iter().for_each(|node| summary.add(node));
        summary.root = root;
    }

    fn start_walk(&mut self, from: Frontier) {
        self.visit = self.visit.wrapping_add(1).max(1);
        self.stack.clear();
        self.stack.push(from);
    }

    fn next_node(&mut self) -> Option<(Frontier, Node)> {
        loop {
            let (id, visit) = (self.stack.pop()?, self.visit);
            if id != Frontier::EMPTY && std::mem::replace(&mut self.node(id).visit, visit) != visit {
                self.steps += 1;
                return Some((id, *self.node(id)));
            }
        }
    }

    /// Not of the empty frontier, which has no node.
    fn node(&mut self, id: Frontier) -> &mut Node {
        &mut self.nodes[id.0 as usize - 1]
    }

    fn add(&mut self, node: Node) -> Frontier {
        let fenced = if self.fenced.is_empty() { 0 } else { self.join_fences(node.parents) };
        self.push(Node { fenced, ..node })
    }

    fn push(&mut self, node: Node) -> Frontier {
        self.nodes.push(node);
        Frontier(self.nodes.len() as u32)
    }
}
