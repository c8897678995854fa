//! Graphs of operations. Nodes that no path joins count as running side by side.

use super::{
    Gpu, Handle, Operation, Task,
    timeline::{Clock, Lane},
};
use crate::standin::error::{Result, Status};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Default)]
pub struct Graph {
    /// In the order in which they were added.
    pub nodes: BTreeMap<Handle, Node>,
}

#[derive(Clone)]
pub struct Node {
    pub task: Task,
    pub after: Vec<Handle>,
    pub is_enabled: bool,
}

impl Graph {
    /// Each node comes after those that it depends on. `None` if they form a cycle.
    pub fn order(&self) -> Option<Vec<Handle>> {
        let (mut waiting, mut dependents) = (BTreeMap::new(), BTreeMap::<Handle, Vec<Handle>>::new());
        for (&handle, node) in &self.nodes {
            waiting.insert(handle, node.after.len());
            node.after.iter().for_each(|&before| dependents.entry(before).or_default().push(handle));
        }
        let mut ready =
            BTreeSet::from_iter(waiting.iter().filter(|(_, count)| **count == 0).map(|(&handle, _)| handle));
        let mut order = Vec::new();
        while let Some(next) = ready.pop_first() {
            order.push(next);
            for dependent in dependents.remove(&next).unwrap_or_default() {
                let count = waiting.get_mut(&dependent)?;
                *count -= 1;
                ready.extend((*count == 0).then_some(dependent));
            }
        }
        (order.len() == self.nodes.len()).then_some(order)
    }

    pub(super) fn with_ancestors(&self, mut nodes: Vec<Handle>) -> BTreeSet<Handle> {
        let mut all = BTreeSet::new();
        while let Some(node) = nodes.pop() {
            if all.insert(node) {
                nodes.extend(self.nodes.get(&node).into_iter().flat_map(|node| &node.after));
            }
        }
        all
    }

    /// Each as the node that comes first, and the one that depends on it.
    pub fn edges(&self) -> impl Iterator<Item = (Handle, Handle)> {
        self.nodes.iter().flat_map(|(&to, node)| node.after.iter().map(move |&from| (from, to)))
    }

    /// The same by their places among the nodes, which two graphs of one topology share.
    pub fn topology(&self) -> BTreeSet<(usize, usize)> {
        let places = BTreeMap::from_iter(self.nodes.keys().copied().zip(0..));
        self.edges().map(|(from, to)| (places[&from], places[&to])).collect()
    }
}

impl Gpu<'_> {
    pub fn graph(&mut self, graph: Handle) -> Result<&mut Graph> {
        Ok(self.graphs.get_mut(&graph).ok_or(Status::InvalidValue)?)
    }

    /// A node goes on in the lane of one that it depends on, unless another has done so. Otherwise it opens a lane.
    pub(super) fn run_graph(&mut self, graph: &Graph, lane: Lane, start: Clock, branches: &mut u32) -> Result<Clock> {
        let (mut first_lane, mut ends) = (Some(lane), BTreeMap::<Handle, (Option<Lane>, Clock)>::new());
        let (mut end, disabled) = (start.clone(), Task { operation: Operation::Empty, caller: Default::default() });
        for handle in graph.order().ok_or(Status::InvalidValue)? {
            let (node, mut after) = (&graph.nodes[&handle], start.clone());
            node.after.iter().for_each(|before| after.join(&ends[before].1));
            let continued = node.after.iter().find_map(|before| ends.get_mut(before)?.0.take());
            let own = continued.or_else(|| first_lane.take()).unwrap_or_else(|| {
                *branches += 1;
                (lane.0, *branches)
            });
            let clock = self.perform(if node.is_enabled { &node.task } else { &disabled }, own, after, branches)?;
            end.join(&clock);
            ends.insert(handle, (Some(own), clock));
        }
        Ok(end)
    }
}
