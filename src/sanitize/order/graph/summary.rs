//! All the accesses before one node, as a table. Many threads tend to acquire the same release, and the elements of a tile
//! have many writers to ask about.

use super::{AccessSet, Author, Event, Frontier, Gap, Node};
use crate::lanes::WARP;
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Default)]
pub struct Summary {
    pub root: Frontier,
    /// It follows the paths with no wider gap than this, and leaves out the nodes from before that time.
    pub widest: Gap,
    pub since: u32,
    /// The first time not covered: for all of a workgroup's threads, and for each lane of a warp.
    of_group: FxHashMap<u32, u32>,
    of_warp: FxHashMap<(u32, Author, u32), [u32; WARP]>,
    async_ops: FxHashSet<u32>,
    /// A bit for each node that it holds.
    members: Vec<u64>,
}

impl Summary {
    pub fn new(widest: Gap, since: u32) -> Self {
        Self { widest, since, ..Self::default() }
    }

    pub fn can_tell(&self, event: Event, widest: Gap) -> bool {
        self.widest == widest && self.since <= event.time
    }

    pub fn holds(&self, Frontier(id): Frontier) -> bool {
        self.members.get(id as usize / 64).is_some_and(|word| word >> (id % 64) & 1 == 1)
    }

    pub fn covers(&self, Event { group, thread, author, time }: Event) -> bool {
        let of_lane = self.of_warp.get(&(group, author, thread / 32)).map(|lanes| &lanes[thread as usize % WARP]);
        match author {
            Author::AsyncOp => self.async_ops.contains(&time),
            Author::Copies => of_lane > Some(&time),
            Author::Thread => of_lane.max(self.of_group.get(&group)) > Some(&time),
        }
    }

    pub fn add(&mut self, Frontier(id): Frontier, node: &Node) {
        self.members.resize(self.members.len().max(id as usize / 64 + 1), 0);
        self.members[id as usize / 64] |= 1 << (id % 64);
        let AccessSet { group, warp, lanes, author, until } = node.accesses;
        self.async_ops.extend((author == Author::AsyncOp).then_some(until));
        if lanes == 0 {
            return;
        }
        let own_until = if author == Author::Thread { node.time + 1 } else { until };
        for (lane, known) in self.of_warp.entry((group, author, warp)).or_default().iter_mut().enumerate() {
            *known = (*known).max(own_until * (lanes >> lane & 1));
        }
        if author == Author::Thread {
            let known = self.of_group.entry(group).or_default();
            *known = until.max(*known);
        }
    }
}
