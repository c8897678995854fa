//! A workgroup's sixteen barriers, and the ways that threads fail to meet at them.
//!
//! A thread may exit before a barrier, but may not branch around it. In PTX both end in an exit. So a thread that has
//! exited is reported if it ran a store that the waiting threads run after the barrier, or if it evaluated a guard that
//! post-dominates the barrier.

use super::{
    Machine,
    splits::{Split, State},
};
use crate::{
    finding::{Usage, Violation},
    lanes::{Active, Mask},
    ptx::emulator::code::{Barrier, Op, Reduction, Reg, Vote, Wgmma},
    sanitize::{Fault, Site},
};
use rustc_hash::{FxHashMap, FxHasher};
use std::hash::{Hash, Hasher};

const COUNT: usize = 16;

/// A barrier that some threads have reached.
#[derive(Hash)]
struct Pending {
    site: Site,
    /// `None` for the whole workgroup.
    expected: Option<u64>,
    /// Where the first thread waits, if all must wait at the same place.
    call_path: Option<u64>,
    reduces: bool,
    /// Threads whose warps are still incomplete: the hardware counts whole warps.
    partial: Mask,
    /// Threads of complete warps, and how many those warps count for.
    arrived: Mask,
    count: u64,
}

#[derive(Default)]
pub struct Barriers {
    pending: [Option<Pending>; COUNT],
    /// Who has stored at each call path since the last full barrier.
    stores: FxHashMap<u64, Mask>,
    /// Stores that a thread reached by going around a barrier: that barrier, and the thread.
    stores_of_exited: FxHashMap<u64, (Site, usize)>,
    /// Some threads wait at a barrier that all must reach at one place.
    pub is_aligned_pending: bool,
    /// A thread that has run ahead of them, and the condition where it was seen.
    ran_ahead: Option<(usize, Site)>,
}

impl Barriers {
    /// For the next workgroup. It keeps its tables' memory.
    pub fn clear(&mut self) {
        self.pending.iter_mut().filter(|pending| pending.is_some()).for_each(|pending| *pending = None);
        self.stores.clear();
        self.stores_of_exited.clear();
        (self.is_aligned_pending, self.ran_ahead) = (false, None);
    }
}

impl Hash for Barriers {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.pending.hash(hasher);
    }
}

fn call_path_hash(split: &Split) -> u64 {
    let mut hasher = FxHasher::default();
    split.place().for_each(|pc| hasher.write_usize(pc));
    hasher.finish()
}

impl Machine<'_> {
    /// Fails at a store that a thread made before it exited past a barrier.
    pub(super) fn note_store(&mut self, split: &Split, active: &Active) -> Result<(), Fault> {
        if !self.run.program.has_barriers {
            return Ok(());
        }
        let call_path = call_path_hash(split);
        if let Some(&(site, lane)) = self.barriers.stores_of_exited.get(&call_path) {
            return Err(self.memory.fault(lane, Violation::SkipsBarrierToStore, site).related([self.site]));
        }
        let lanes = self.barriers.stores.entry(call_path).or_default();
        *lanes = *lanes | active.mask;
        Ok(())
    }

    /// Notes a guard that the threads at a barrier are sure to evaluate after it.
    #[cold]
    pub(super) fn note_condition(&mut self, split: &Split) {
        let is_waiting = |other: &&Split| matches!(other.state, State::AtBarrier(id) if self.is_aligned(id));
        let waiter = self.splits.iter().find(is_waiting);
        let parting = waiter.and_then(|waiter| waiter.place().zip(split.place()).find(|(barrier, own)| barrier != own));
        if let Some(steps @ (barrier, own)) = parting
            && *self.follows.entry(steps).or_insert_with(|| self.run.program.always_follows(barrier, own))
        {
            self.barriers.ran_ahead = self.barriers.ran_ahead.or(split.lanes.lowest().map(|lane| (lane, self.site)));
        }
    }

    fn is_aligned(&self, id: usize) -> bool {
        self.barriers.pending[id].as_ref().is_some_and(|pending| pending.call_path.is_some())
    }

    pub(super) fn arrive(&mut self, split: Split, barrier: &Barrier, active: &Active) -> Result<(), Fault> {
        let word = |reg: Reg| Reg { bits: 32, ..reg };
        for operand in [Some(barrier.id), barrier.threads, barrier.reduction.map(|reduction| reduction.predicate)]
            .into_iter()
            .flatten()
        {
            self.require_defined(operand, active, Usage::Barrier);
        }
        for (id, lanes) in self.registers.by_value(word(barrier.id), active) {
            let Some(threads) = barrier.threads else {
                self.join(split.subset(lanes), barrier, id, None)?;
                continue;
            };
            // One warp at a time, as more may come than the barrier takes.
            for lanes in lanes.warps().map(|(warp, lanes)| Mask::of_warp(warp, lanes)) {
                self.select(&split);
                let expected = self.registers.values(threads)[lanes.lowest().unwrap_or(0)] & word(threads).mask();
                self.join(split.subset(lanes), barrier, id, Some(expected))?;
            }
        }
        Ok(())
    }

    fn join(&mut self, mut split: Split, barrier: &Barrier, id: u64, expected: Option<u64>) -> Result<(), Fault> {
        self.select(&split);
        let (id, lane) = (id as usize, split.lanes.lowest().unwrap_or(0));
        if id >= COUNT || expected.is_some_and(|count| count == 0 || count % 32 != 0) {
            return Err(self.fault(lane, Violation::InvalidBarrier));
        }
        let call_path = (barrier.aligned && expected.is_none()).then(|| call_path_hash(&split));
        let everyone = self.addresses.len().next_multiple_of(32) as u64;
        let expected = expected.filter(|&count| count != everyone);
        let (site, reduces, (partial, arrived, count)) = (self.site, barrier.reduction.is_some(), Default::default());
        let pending = self.barriers.pending[id].get_or_insert(Pending {
            site,
            expected,
            call_path,
            reduces,
            partial,
            arrived,
            count,
        });
        pending.partial = pending.partial | split.lanes;
        let first = pending.site;
        if pending.expected != expected {
            return Err(self.fault(lane, Violation::BarrierCountDiffers).related([first]));
        }
        if pending.call_path.zip(call_path).is_some_and(|(first, this)| first != this) {
            return Err(self.fault(lane, Violation::BarrierDiffers).related([first]));
        }
        if pending.reduces != reduces {
            return Err(self.fault(lane, Violation::BarrierReductionDiffers).related([first]));
        }
        if barrier.waits {
            self.barriers.is_aligned_pending |= call_path.is_some();
            split.state = State::AtBarrier(id);
            self.splits.insert(split);
        } else {
            self.memory.arrive(id, split.lanes);
            self.splits.insert(split.released());
        }
        self.try_complete(id)
    }

    /// Threads have exited, and may have been all that a barrier was waiting for.
    pub(super) fn complete_barriers(&mut self) -> Result<(), Fault> {
        (0..COUNT).try_for_each(|id| if self.barriers.pending[id].is_some() { self.try_complete(id) } else { Ok(()) })
    }

    fn try_complete(&mut self, id: usize) -> Result<(), Fault> {
        let Some(mut pending) = self.barriers.pending[id].take() else { return Ok(()) };
        let is_complete = match pending.expected {
            None => (self.live - pending.partial).is_empty(),
            Some(expected) => {
                for (warp, lanes) in pending.partial.warps().filter(|&(warp, lanes)| self.live.warp(warp) & !lanes == 0)
                {
                    let lanes = Mask::of_warp(warp, lanes);
                    (pending.partial, pending.arrived) = (pending.partial - lanes, pending.arrived | lanes);
                    pending.count += 32;
                }
                pending.count >= expected
            }
        };
        if !is_complete {
            self.barriers.pending[id] = Some(pending);
            return Ok(());
        }
        let is_full = pending.expected.is_none();
        let waiters = self.splits.take(State::AtBarrier(id), if is_full { pending.partial } else { pending.arrived });
        let lanes = waiters.iter().fold(Mask::NONE, |lanes, split| lanes | split.lanes);
        if is_full && lanes == pending.partial {
            self.check_exited_threads(&pending)?;
            self.memory.barrier();
            self.spin.note_barrier();
        } else {
            self.memory.arrive(id, lanes);
            self.memory.depart(id, lanes);
        }
        if !is_full && !pending.partial.is_empty() {
            self.barriers.pending[id] = Some(Pending { arrived: Mask::NONE, count: 0, ..pending });
        }
        self.release(waiters);
        Ok(())
    }

    /// A full barrier is complete, perhaps only because some threads have exited.
    fn check_exited_threads(&mut self, pending: &Pending) -> Result<(), Fault> {
        if let Some(lane) = (self.everyone - self.live).lowest().filter(|_| self.run.is_scripted) {
            return Err(self.memory.fault(lane, Violation::ExitsBeforeBarrier, pending.site));
        }
        self.barriers.is_aligned_pending = false;
        if let Some((lane, site)) = self.barriers.ran_ahead.take().filter(|&(lane, _)| !self.live.contains(lane)) {
            return Err(self.memory.fault(lane, Violation::SkipsBarrierToCondition, pending.site).related([site]));
        }
        for (call_path, lanes) in self.barriers.stores.drain() {
            if let Some(lane) = lanes.lowest().filter(|_| pending.call_path.is_some() && (lanes & self.live).is_empty())
            {
                self.barriers.stores_of_exited.insert(call_path, (pending.site, lane));
            }
        }
        Ok(())
    }

    fn reduction_of(&mut self, split: &Split) -> Option<Reduction> {
        if let Op::Barrier(barrier) = &self.select(split).op { barrier.reduction } else { None }
    }

    fn release(&mut self, waiters: Vec<Split>) {
        let (mut voters, mut yes_votes) = (0, 0);
        for split in &waiters {
            if let Some(reduction) = self.reduction_of(split) {
                voters += split.lanes.count();
                yes_votes +=
                    Mask::where_set(self.registers.values(reduction.predicate), &Active::new(split.lanes)).count();
            }
        }
        for split in waiters {
            if let Some(reduction) = self.reduction_of(&split) {
                let result = match reduction.kind {
                    Vote::All => u64::from(yes_votes == voters),
                    Vote::Any => u64::from(yes_votes > 0),
                    _ => yes_votes as u64,
                };
                self.registers.fill(reduction.target, &Active::new(split.lanes), |_| result);
            }
            self.splits.insert(split.released());
        }
    }

    /// What to report if threads are left when none can run.
    pub(super) fn deadlock(&mut self) -> Option<Fault> {
        let mut stuck: Vec<Split> = self.splits.iter().cloned().collect();
        // A collective that lacks lanes is likelier the cause than the barrier where those lanes wait.
        stuck.sort_by_key(|split| (split.state != State::AtCollective, split.pc));
        let elsewhere = stuck.get(1).map(|other| {
            self.select(other);
            self.site
        });
        let split = stuck.first()?;
        let lane = split.lanes.lowest()?;
        let violation = match self.select(split).op {
            Op::Barrier(_) => Violation::BarrierDeadlock,
            Op::Wgmma(Wgmma::Multiply(_)) => Violation::PartialWarpgroup,
            Op::Matrix(_) | Op::Wgmma(_) => Violation::PartialWarp,
            _ => Violation::CollectiveDeadlock,
        };
        Some(self.fault(lane, violation).related(elsewhere))
    }
}
