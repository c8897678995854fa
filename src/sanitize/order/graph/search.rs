//! Whether a path leads from an access to a frontier. A short search walks the nodes, and a long one leaves a summary.

use super::{Event, Frontier, Gap, Graph, Node, summary::Summary};
use crate::sanitize::Site;
use rustc_hash::FxBuildHasher;
use std::{collections::BinaryHeap, hash::BuildHasher};

/// A search this long pays for a summary.
const LONG_SEARCH: usize = 64;
/// Each role of a specialized kernel tends to extend one of its own.
const SUMMARIES_KEPT: usize = 16;
/// The elements of a tile tend to ask the same few questions.
const ANSWERS_KEPT: usize = 1024;

#[derive(Default)]
pub struct Searches {
    /// The one that was made or extended last comes first.
    summaries: Vec<Summary>,
    answers: Vec<((Frontier, Event, Gap), bool)>,
    visit: u32,
    stack: Vec<Frontier>,
    /// The nodes that have been visited.
    pub steps: u64,
}

impl Graph {
    /// The least that the paths from `event` to `frontier` lack, unless there is no path.
    pub fn gap(&mut self, frontier: Frontier, event: Event) -> Option<Gap> {
        let has_gap = self.has_gap;
        let mut gaps = Gap::ALL.into_iter().filter(|&gap| gap == Gap::None || has_gap[gap as usize]);
        gaps.find(|&gap| self.covers(frontier, event, gap))
    }

    /// Where a path from `event` to `frontier` has that gap.
    pub fn site_of_gap(&mut self, frontier: Frontier, event: Event, gap: Gap) -> Option<Site> {
        self.start_walk(frontier);
        let mut candidates = Vec::new();
        while let Some((_, node)) = self.next_node().filter(|_| candidates.len() < LONG_SEARCH) {
            match node.gap.cmp(&gap) {
                _ if node.time < event.time => {}
                std::cmp::Ordering::Less => self.searches.stack.extend(node.parents),
                std::cmp::Ordering::Equal => candidates.push(node),
                std::cmp::Ordering::Greater => {}
            }
        }
        candidates.iter().find(|node| self.covers(node.parents[0], event, gap)).map(|node| Site(node.accesses.until))
    }

    /// Whether a path with no wider gap than this leads from `event` to `frontier`.
    pub fn covers(&mut self, frontier: Frontier, event: Event, widest: Gap) -> bool {
        self.searches.answers.resize(ANSWERS_KEPT, Default::default());
        let question = (frontier, event, widest);
        let place = FxBuildHasher.hash_one((frontier.0, event)) as usize % ANSWERS_KEPT;
        if self.searches.answers[place].0 != question {
            // A thread's own nodes may come first, and a summary of those would serve no other thread.
            let answer = self.search(frontier, event, widest, None).or_else(|released| {
                self.summarize(released, event, widest);
                self.search(frontier, event, widest, Some(released))
            });
            let answer = answer.unwrap_or_else(|_| self.summarize(frontier, event, widest).covers(event));
            self.searches.answers[place] = (question, answer);
        }
        self.searches.answers[place].1
    }

    /// Gives up if it is long, naming the first release that it met. `known` comes before `frontier`.
    fn search(
        &mut self,
        frontier: Frontier,
        event: Event,
        widest: Gap,
        known: Option<Frontier>,
    ) -> Result<bool, Frontier> {
        self.start_walk(frontier);
        self.searches.stack.extend(known);
        let (mut steps, mut released, mut consulted) = (0, None, None::<usize>);
        while let Some((id, node)) = self.next_node() {
            let summaries = &self.searches.summaries;
            // A node older than the access cannot cover it, nor can its parents.
            if node.time < event.time || node.gap > widest || consulted.is_some_and(|it| summaries[it].holds(id)) {
                continue;
            }
            let summary = summaries.iter().position(|it| it.root == id && it.can_tell(event, widest));
            if summary.map_or_else(|| node.covers(event), |it| summaries[it].covers(event)) {
                return Ok(true);
            } else if summary.is_some() {
                consulted = consulted.or(summary);
                continue;
            }
            (released, steps) = (released.or(node.acquired.then_some(id)), steps + 1);
            if steps > LONG_SEARCH {
                return Err(released.unwrap_or(frontier));
            }
            self.searches.stack.extend(node.parents);
        }
        Ok(false)
    }

    /// Extends the newest summary that comes before `root` and can tell of the event, or else begins one.
    fn summarize(&mut self, root: Frontier, event: Event, widest: Gap) -> &Summary {
        self.start_walk(root);
        // From the newest node on, so that a summary's root is met before any other of its nodes.
        let (mut pending, mut too_old, mut added) = (BinaryHeap::from([root]), Vec::new(), Vec::new());
        let mut extended: Option<Summary> = None;
        while let Some(id) = pending.pop().filter(|&id| id != Frontier::EMPTY) {
            let (node, summaries) = (*self.node(id), &mut self.searches.summaries);
            let is_its_root = |it: &Summary| it.root == id && it.can_tell(event, widest);
            if let Some(place) = summaries.iter().position(is_its_root).filter(|_| extended.is_none()) {
                extended = Some(summaries.remove(place));
                pending.extend(too_old.drain(..));
            } else if node.time < extended.as_ref().map_or(event.time, |it| it.since) {
                too_old.push(id);
            } else if node.gap <= widest && !extended.as_ref().is_some_and(|it| it.holds(id)) && self.visit(id) {
                added.push((id, node));
                pending.extend(node.parents);
            }
        }
        let mut summary = extended.unwrap_or_else(|| Summary::new(widest, event.time));
        added.iter().for_each(|(id, node)| summary.add(*id, node));
        summary.root = root;
        self.searches.summaries.truncate(SUMMARIES_KEPT - 1);
        self.searches.summaries.insert(0, summary);
        &self.searches.summaries[0]
    }

    fn start_walk(&mut self, from: Frontier) {
        self.searches.visit = self.searches.visit.wrapping_add(1).max(1);
        self.searches.stack.clear();
        self.searches.stack.push(from);
    }

    /// Whether this walk meets the node for the first time.
    fn visit(&mut self, id: Frontier) -> bool {
        let visit = self.searches.visit;
        let is_new = id != Frontier::EMPTY && std::mem::replace(&mut self.node(id).visit, visit) != visit;
        self.searches.steps += u64::from(is_new);
        is_new
    }

    fn next_node(&mut self) -> Option<(Frontier, Node)> {
        loop {
            let id = self.searches.stack.pop()?;
            if self.visit(id) {
                return Some((id, *self.node(id)));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{super::AccessSet, *};
    use crate::data::Rng;

    #[test]
    fn summaries_give_the_answers_of_a_plain_walk() {
        for seed in 0..20 {
            let (mut graph, mut rng, mut threads) = (Graph::default(), Rng::new(seed), [Frontier::EMPTY; 40]);
            let mut below = |count: u32| rng.bits() as u32 % count;
            let mut answers = [0; 2];
            for time in 1..1500 {
                let ([own, other], gap) =
                    ([below(40), below(40)], [Gap::None, Gap::None, Gap::Timing][below(3) as usize]);
                let accesses = AccessSet { group: own / 2, lanes: 1 << (own % 2), ..AccessSet::default() };
                let mut released = graph.extend(threads[own as usize], accesses, time);
                if gap != Gap::None {
                    released = graph.behind_gap(released, gap, Site(0));
                }
                threads[other as usize] = graph.acquire(threads[other as usize], released);

                let event =
                    Event { group: below(22), thread: below(2), time: time - below(time.min(600)), ..Event::default() };
                let (frontier, mut walked) = (threads[below(40) as usize], false);
                graph.start_walk(frontier);
                while let Some((_, node)) = graph.next_node() {
                    walked |= node.gap <= gap && node.time >= event.time && node.covers(event);
                    graph.searches.stack.extend(node.parents.into_iter().filter(|_| node.gap <= gap));
                }
                assert_eq!(graph.covers(frontier, event, gap), walked, "seed {seed}, time {time}");
                answers[usize::from(walked)] += 1;
            }
            assert!(answers.iter().all(|&count| count > 100) && graph.searches.summaries.len() > 1, "{answers:?}");
        }
    }
}
