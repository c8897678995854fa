//! The happens-before order that releases, locks and partial barriers make between threads.
//!
//! A vector clock for each of a million threads would be quadratic. Instead, synchronizing adds
//! one node to a graph, and the graph is searched only when two accesses seem to conflict.

use rustc_hash::FxHashMap;

/// The accesses that happen before some point, as a node of the graph. The default holds none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Frontier(u32);

impl Frontier {
    pub const EMPTY: Self = Self(0);
}

/// Accesses that are in the past: all of a workgroup's from before `barrier`, and those of some
/// lanes of one of its warps up to the time of the node that holds the accesses.
#[derive(Clone, Copy, Default)]
pub(super) struct AccessSet {
    pub group: u32,
    pub barrier: u32,
    pub warp: u32,
    pub lanes: u32,
}

/// The access that a search asks about.
#[derive(Clone, Copy)]
pub(super) struct Event {
    pub group: u32,
    pub thread: u32,
    pub time: u32,
}

#[derive(Clone, Copy, Default)]
struct Node {
    time: u32,
    accesses: AccessSet,
    parents: [Frontier; 2],
    acquired: bool,
    visit: u32,
}

impl Node {
    fn covers(&self, event: Event) -> bool {
        let AccessSet { group, barrier, warp, lanes } = self.accesses;
        group == event.group
            && (event.time < barrier || warp == event.thread / 32 && lanes >> (event.thread % 32) & 1 == 1)
    }
}

/// All the accesses before `root`, as a table, since many threads tend to acquire the same release.
#[derive(Default)]
struct Summary {
    root: Frontier,
    /// The first time not covered, by workgroup and thread; `None` stands for all threads.
    until: FxHashMap<(u32, Option<u32>), u32>,
}

impl Summary {
    fn covers(&self, event: Event) -> bool {
        [None, Some(event.thread)]
            .iter()
            .any(|&thread| self.until.get(&(event.group, thread)).is_some_and(|&until| event.time < until))
    }

    fn add(&mut self, node: &Node) {
        let AccessSet { group, barrier, warp, lanes } = node.accesses;
        let threads = (0..32).filter(|lane| lanes >> lane & 1 == 1).map(|lane| (Some(warp * 32 + lane), node.time + 1));
        for (thread, time) in threads.chain([(None, barrier)]) {
            let until = self.until.entry((group, thread)).or_default();
            *until = time.max(*until);
        }
    }
}

/// A search this long pays for a summary.
const LONG_SEARCH: usize = 64;

#[derive(Default)]
pub(super) struct Graph {
    nodes: Vec<Node>,
    summary: Summary,
    visit: u32,
    stack: Vec<Frontier>,
}

impl Graph {
    pub fn new() -> Self {
        Self { nodes: vec![Node::default()], ..Self::default() }
    }

    pub fn extend(&mut self, frontier: Frontier, accesses: AccessSet, time: u32) -> Frontier {
        self.add(Node { time, accesses, parents: [frontier, Frontier::EMPTY], ..Node::default() })
    }

    pub fn join(&mut self, a: Frontier, b: Frontier) -> Frontier {
        let (older, newer) = (a.min(b), a.max(b));
        if older == Frontier::EMPTY || older == newer || self.node(newer).parents.contains(&older) {
            return newer;
        }
        let time = self.node(older).time.max(self.node(newer).time);
        self.add(Node { time, parents: [older, newer], ..Node::default() })
    }

    /// Joins a thread's frontier with the one that was released at `flag`.
    pub fn acquire(&mut self, frontier: Frontier, flag: Frontier) -> Frontier {
        self.node(flag).acquired = true;
        self.join(frontier, flag)
    }

    pub fn covers(&mut self, frontier: Frontier, event: Event) -> bool {
        match self.search(frontier, event, LONG_SEARCH) {
            Ok(covered) => covered,
            Err(flag) => {
                self.summarize(flag);
                self.search(frontier, event, usize::MAX) == Ok(true)
            }
        }
    }

    /// Gives up after `max_steps` nodes, naming the first flag that it met.
    fn search(&mut self, frontier: Frontier, event: Event, max_steps: usize) -> Result<bool, Frontier> {
        self.start_walk(frontier);
        let (mut steps, mut flag) = (0, None);
        while let Some((id, node)) = self.next_node() {
            // A node older than the access cannot cover it, nor can its parents.
            if node.time < event.time {
                continue;
            }
            if id == self.summary.root {
                if self.summary.covers(event) {
                    return Ok(true);
                }
                continue;
            }
            if node.covers(event) {
                return Ok(true);
            }
            flag = flag.or(node.acquired.then_some(id));
            steps += 1;
            if steps > max_steps {
                return Err(flag.unwrap_or(frontier));
            }
            self.stack.extend(node.parents);
        }
        Ok(false)
    }

    fn summarize(&mut self, root: Frontier) {
        self.start_walk(root);
        let (mut added, mut extends) = (Vec::new(), false);
        while let Some((id, node)) = self.next_node() {
            if id == self.summary.root {
                extends = true;
            } else {
                added.push(node);
                self.stack.extend(node.parents);
            }
        }
        if !extends {
            self.summary.until.clear();
        }
        added.iter().for_each(|node| self.summary.add(node));
        self.summary.root = root;
    }

    fn start_walk(&mut self, from: Frontier) {
        self.visit = self.visit.wrapping_add(1).max(1);
        self.stack.clear();
        self.stack.push(from);
    }

    fn next_node(&mut self) -> Option<(Frontier, Node)> {
        loop {
            let (id, visit) = (self.stack.pop()?, self.visit);
            let node = self.node(id);
            if id != Frontier::EMPTY && std::mem::replace(&mut node.visit, visit) != visit {
                return Some((id, *node));
            }
        }
    }

    fn node(&mut self, id: Frontier) -> &mut Node {
        &mut self.nodes[id.0 as usize]
    }

    fn add(&mut self, node: Node) -> Frontier {
        self.nodes.push(node);
        Frontier(self.nodes.len() as u32 - 1)
    }
}
