//! The causality order that releases, locks and partial barriers make between threads.
//!
//! A vector clock for each of a million threads would be quadratic. Instead, synchronizing adds
//! one node to a graph, and the graph is searched only when two accesses seem to conflict.

use crate::sanitize::Site;
use rustc_hash::FxHashMap;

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
    /// A thread acts on what a read-modify-write gave it, but does not acquire.
    AcquireAfterUpdate,
    /// The same, for an atomic or volatile load.
    AcquireAfterLoad,
    /// A thread acts on a strong write that releases nothing to it.
    Release,
}

impl Gap {
    pub const ALL: [Self; 4] = [Self::None, Self::AcquireAfterUpdate, Self::AcquireAfterLoad, Self::Release];
}

/// Accesses of some lanes of one warp.
#[derive(Clone, Copy, Default)]
pub struct AccessSet {
    pub group: u32,
    pub warp: u32,
    pub lanes: u32,
    /// It holds the lanes' asynchronous copies from before `until`, and nothing else. Otherwise it holds the lanes' own
    /// accesses up to the time of its node, and all of the workgroup's from before `until`.
    pub is_async: bool,
    pub until: u32,
}

/// The access that a search asks about.
#[derive(Clone, Copy)]
pub struct Event {
    pub group: u32,
    pub thread: u32,
    pub is_async: bool,
    pub time: u32,
}

#[derive(Clone, Copy, Default)]
struct Node {
    time: u32,
    accesses: AccessSet,
    parents: [Frontier; 2],
    /// With a gap, the node holds no accesses, and `accesses.until` is the site that lacks a fence.
    gap: Gap,
    acquired: bool,
    visit: u32,
}

impl Node {
    fn covers(&self, event: Event) -> bool {
        let AccessSet { group, warp, lanes, is_async, until } = self.accesses;
        let (has_lane, is_older) =
            (warp == event.thread / 32 && lanes >> (event.thread % 32) & 1 == 1, event.time < until);
        (group, is_async, self.gap) == (event.group, event.is_async, Gap::None)
            && if is_async { has_lane && is_older } else { has_lane || is_older }
    }
}

/// All the accesses before `root`, as a table, since many threads tend to acquire the same release.
#[derive(Default)]
struct Summary {
    root: Frontier,
    /// The first time not covered, by workgroup, asynchrony and thread; `None` stands for all threads.
    until: FxHashMap<(u32, bool, Option<u32>), u32>,
}

impl Summary {
    fn covers(&self, event: Event) -> bool {
        let until = |thread| self.until.get(&(event.group, event.is_async, thread));
        [None, Some(event.thread)].into_iter().filter_map(until).any(|&until| event.time < until)
    }

    fn add(&mut self, node: &Node) {
        let AccessSet { group, warp, lanes, is_async, until } = node.accesses;
        let own_until = if is_async { until } else { node.time + 1 };
        let threads = (0..32).filter(|lane| lanes >> lane & 1 == 1).map(|lane| (Some(warp * 32 + lane), own_until));
        for (thread, time) in threads.chain((!is_async && lanes != 0).then_some((None, until))) {
            let until = self.until.entry((group, is_async, thread)).or_default();
            *until = time.max(*until);
        }
    }
}

/// A search this long pays for a summary.
const LONG_SEARCH: usize = 64;

#[derive(Default)]
pub struct Graph {
    nodes: Vec<Node>,
    /// By the widest gap that a search may cross.
    summaries: [Summary; Gap::ALL.len()],
    widest_gap: Gap,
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
        self.widest_gap = self.widest_gap.max(gap);
        self.node(frontier).acquired = true;
        let (time, accesses) = (self.node(frontier).time, AccessSet { until: site.0, ..AccessSet::default() });
        self.add(Node { time, accesses, gap, parents: [frontier, Frontier::EMPTY], ..Node::default() })
    }

    /// The least that the paths from `event` to `frontier` lack, unless there is no path.
    pub fn gap(&mut self, frontier: Frontier, event: Event) -> Option<Gap> {
        let widest = self.widest_gap;
        Gap::ALL.into_iter().take_while(|&gap| gap <= widest).find(|&gap| self.covers(frontier, event, gap))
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

    fn covers(&mut self, frontier: Frontier, event: Event, widest: Gap) -> bool {
        self.search(frontier, event, widest, LONG_SEARCH).unwrap_or_else(|released| {
            self.summarize(released, widest);
            self.search(frontier, event, widest, usize::MAX) == Ok(true)
        })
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
        self.nodes.push(node);
        Frontier(self.nodes.len() as u32)
    }
}
