//! The bytes of its buffers that a launch has read and written, for whoever orders it against other launches.

use super::{Site, Strength, pass::Pass, shadow::Epoch};
use crate::finding::Direction;
use rustc_hash::FxHashMap;
use std::ops::Range;

/// What one instruction did to one buffer. A byte's last write may stand for the accesses before it.
#[derive(Clone)]
pub struct Touch<Place> {
    pub buffer: usize,
    pub direction: Direction,
    pub strength: Strength,
    pub at: Place,
    /// In order, and apart.
    pub bytes: Vec<Range<usize>>,
}

/// `bytes` start no earlier than the last of the runs.
pub fn extend_runs(runs: &mut Vec<Range<usize>>, bytes: Range<usize>) {
    match runs.last_mut() {
        Some(last) if last.end >= bytes.start => last.end = last.end.max(bytes.end),
        _ => runs.push(bytes),
    }
}

impl Pass {
    /// Of the first `buffers` regions, from their histories.
    pub(super) fn touches(&self, buffers: usize) -> Vec<Touch<Site>> {
        let mut touches = Vec::new();
        for (buffer, region) in self.globals[..buffers].iter().enumerate() {
            let mut runs = FxHashMap::<_, (Epoch, Vec<Range<usize>>)>::default();
            region.history.each_access(|direction, epoch, bytes| {
                let (_, runs) = runs.entry((direction == Direction::Write, epoch.tag())).or_insert((epoch, Vec::new()));
                extend_runs(runs, bytes);
            });
            let mut runs = Vec::from_iter(runs);
            runs.sort_by_key(|(key, _)| *key);
            touches.extend(runs.into_iter().map(|((is_write, _), (epoch, bytes))| {
                let (label, direction) =
                    (self.labels.of(epoch), if is_write { Direction::Write } else { Direction::Read });
                Touch { buffer, direction, strength: label.strength, at: label.site, bytes }
            }));
        }
        touches
    }
}
