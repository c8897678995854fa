//! The causality order that releases, locks and partial barriers make between threads.
//!
//! A vector clock for each of a million threads would be quadratic. Instead, synchronizing adds
//! one node to a graph, and the graph is searched only when two accesses seem to conflict.

mod search;
mod summary;

use crate::sanitize::{Proxy, Site};
use search::Searches;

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

#[derive(Default)]
pub struct Graph {
    nodes: Vec<Node>,
    /// Whether some node has each gap.
    has_gap: [bool; Gap::ALL.len()],
    fenced: Vec<Fenced>,
    pub searches: Searches,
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
