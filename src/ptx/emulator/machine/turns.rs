//! What runs when no split is ready: a warp that stands before a strong access, or nothing ever again.

use super::{
    Machine,
    splits::{Split, State},
};
use crate::{
    finding::Awaited,
    lanes::{Mask, Space},
    ptx::emulator::code::Op,
    sanitize::{Fault, Pause},
};
use std::hash::Hash;

impl Machine<'_> {
    /// In a schedule other than the first, lanes stop before each strong access until their warp is picked.
    #[inline]
    pub(super) fn must_queue(&mut self, op: &Op) -> bool {
        self.memory.warp_order.is_some() && op.strong_access().is_some() && !std::mem::take(&mut self.is_picked)
    }

    /// Lets the warp that the schedule picks make its access, and tells whether the workgroup's turn ends there.
    pub(super) fn run_queued_warp(&mut self) -> Result<Option<Pause>, Fault> {
        let queued = || self.splits.iter().filter(|split| split.state == State::Queued);
        let lanes = queued().fold(Mask::NONE, |lanes, split| lanes | split.lanes);
        let Some(warp) = self.memory.warp_order.as_mut().and_then(|order| order.pick(lanes)) else { return Ok(None) };
        let first = queued().filter(|split| split.lanes.warp(warp) != 0).min_by(|a, b| a.place().cmp(b.place()));
        let lanes = first.map(|split| Mask::of_warp(warp, split.lanes.warp(warp))).unwrap_or_default();
        let mut is_global = false;
        for split in self.splits.take(State::Queued, lanes) {
            let access = self.run.program.steps[split.pc].op.strong_access();
            is_global = access.is_some_and(|access| access.address.space != Some(Space::Shared));
            self.is_picked = true;
            self.advance(Split { state: State::Ready, ..split })?;
        }
        let switches =
            is_global && !self.spin.is_repeating() && self.memory.warp_order.as_mut().is_some_and(|it| it.switches());
        Ok(switches.then_some(Pause::Preempted))
    }

    /// The lanes that have not `passed` try the same step again once all others have had a chance to run.
    pub(super) fn yield_unless(&mut self, split: Split, passed: Mask, awaited: Awaited) {
        if !passed.is_empty() {
            self.splits.insert(split.subset(passed).released());
        }
        if let Some(lane) = (split.lanes - passed).lowest() {
            if self.memory.is_idle() {
                self.memory.note_wait(lane, awaited, self.site);
            }
            self.splits.insert(Split { state: State::Yielded, ..split.subset(split.lanes - passed) });
        }
    }

    /// Asked each time that every thread has yielded or waits.
    pub(super) fn is_blocked(&mut self) -> bool {
        let is_blocked = self.memory.is_blocked(|hasher| {
            self.registers.hash_values(hasher);
            (&self.splits, &self.barriers, self.live, self.clock).hash(hasher);
        });
        if is_blocked {
            let (polls, mut splits) = (self.memory.has_waits(), Vec::from_iter(self.splits.iter().cloned()));
            splits.sort_by_key(|split| split.state != State::Ready);
            for split in splits.iter().filter(|split| !polls || split.state != State::Ready) {
                self.select(split);
                let awaited = if split.state == State::Ready { Awaited::Loop } else { Awaited::Barrier };
                self.memory.note_wait(split.lanes.lowest().unwrap_or(0), awaited, self.site);
            }
        }
        is_blocked
    }
}
