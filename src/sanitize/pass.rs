//! What all workgroups share during one pass over a grid.

use super::{
    Access, Deadline, Fault, Pause, Region, RegionId, Schedule, Site, Workgroup,
    access::Effects,
    log::{Log, Read},
    order::Clock,
    shadow::{Conflict, Labels},
};
use crate::finding::Cause;
use rustc_hash::FxHashSet;
use std::sync::Arc;

/// Why a pass ended early, though no thread had a fault that stops it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interruption {
    /// Only a detailed history of the region can judge what has happened there.
    NeedsDetail(RegionId),
    /// A detailed pass has met a strong access, and was not following releases and acquires.
    NeedsPatterns,
    OutOfWork,
    /// The workgroups were spread over cores, and turned out not to be independent.
    NotIndependent,
}

/// Racing reads, whose values a pass follows instead of looking for races.
pub struct Followed {
    pub reads: Arc<FxHashSet<Read>>,
    pub sites: FxHashSet<Site>,
}

#[derive(Default)]
pub struct Pass {
    pub globals: Vec<Region>,
    pub clock: Clock,
    pub labels: Labels,
    pub log: Log,
    /// What the kernel's `printf` wrote.
    pub printed: String,
    pub deadline: Deadline,
    pub schedule: Schedule,
    /// The regions whose histories are detailed.
    pub detailed: Vec<RegionId>,
    pub followed: Option<Followed>,
    pub interruption: Option<Interruption>,
    /// Counts the writes that could end another thread's wait.
    pub changes: u64,
    pub depends_on_schedule: bool,
    pub has_strong_access: bool,
    has_strong_global_access: bool,
    /// The lanes' accesses so far, which every pass of a schedule counts alike, and the steps of judging conflicts.
    pub work: u64,
    pub slow_work: u64,
    /// How much more of both is done after the first error, and the sum at which the pass then ends.
    pub work_after_error: Option<u64>,
    pub work_limit: Option<u64>,
    /// Kept for its capacity.
    pub conflicts: Vec<Conflict>,
}

impl Pass {
    pub fn new(globals: Vec<Region>, clock: Clock) -> Self {
        Self { globals, clock, ..Self::default() }
    }

    /// Makes `workgroup` the one of this number, at the start of the kernel.
    pub fn start(&mut self, workgroup: &mut impl Workgroup, id: u32) {
        let memory = workgroup.memory();
        memory.regions.iter_mut().for_each(Region::recycle);
        if self.clock.has_partial_sync {
            memory.barriers = Default::default();
        }
        (memory.progress, memory.warp_order) = (Default::default(), self.schedule.warp_order(id));
        self.clock.start(&mut memory.clock, id, memory.geometry.threads());
        workgroup.restart();
    }

    pub fn turn(&mut self, workgroup: &mut impl Workgroup) -> Result<Pause, Fault> {
        self.clock.begin_turn(&workgroup.memory().clock);
        std::mem::swap(self, &mut workgroup.memory().pass);
        let pause = workgroup.resume();
        std::mem::swap(self, &mut workgroup.memory().pass);
        if let Ok(Pause::Finished) = pause {
            let regions = workgroup.memory().regions.iter_mut();
            regions.enumerate().try_for_each(|(index, region)| self.settle_doubts(RegionId::Group(index), region))?;
        }
        pause
    }

    /// All workgroups have finished.
    pub fn finish(&mut self) -> Result<(), Fault> {
        let mut globals = std::mem::take(&mut self.globals);
        let settled =
            globals.iter_mut().enumerate().try_for_each(|(index, it)| self.settle_doubts(RegionId::Global(index), it));
        self.globals = globals;
        settled
    }

    /// Nothing can make a flag of the region's locations any more.
    fn settle_doubts(&mut self, id: RegionId, region: &mut Region) -> Result<(), Fault> {
        for race in region.locations.take_doubts() {
            let race = race.ok_or_else(|| self.interrupt(Interruption::NeedsDetail(id)))?;
            self.log.add(race);
        }
        Ok(())
    }

    /// Gives a fault that only unwinds the engine, and that nobody reports.
    #[cold]
    pub fn interrupt(&mut self, why: Interruption) -> Fault {
        self.interruption = Some(why);
        Fault::new(Cause::Internal(format!("a pass was interrupted: {why:?}")), Site(0))
    }

    #[inline]
    pub fn take_effects(&mut self, effects: Effects, access: &Access) -> Result<(), Fault> {
        self.changes += u64::from(effects.has_changed_value);
        self.depends_on_schedule |= effects.depends_on_schedule;
        if effects.has_error && self.work_limit.is_none() {
            self.work_limit = self.work_after_error.map(|more| self.work + self.slow_work + more);
        }
        if effects.needs_detail { Err(self.interrupt(Interruption::NeedsDetail(access.region))) } else { Ok(()) }
    }

    pub fn note_strong(&mut self, access: &Access) -> Result<(), Fault> {
        self.has_strong_access = true;
        self.has_strong_global_access |= matches!(access.region, RegionId::Global(_));
        if self.clock.now == u32::MAX {
            return Err(Fault::new(Cause::NotEmulated("a launch that synchronizes 2^32 times".into()), access.site));
        }
        match self.clock.has_partial_sync || self.detailed.is_empty() {
            true => Ok(()),
            false => Err(self.interrupt(Interruption::NeedsPatterns)),
        }
    }

    #[inline]
    pub fn count_work(&mut self, work: u64) -> Result<(), Fault> {
        self.work += work;
        match self.work_limit {
            Some(limit) if self.work + self.slow_work >= limit => Err(self.interrupt(Interruption::OutOfWork)),
            _ => Ok(()),
        }
    }

    /// Something has happened that could turn out otherwise if workgroups ran side by side.
    pub fn depends_on_order(&self) -> bool {
        self.has_strong_global_access || !self.log.entries.is_empty() || !self.printed.is_empty()
    }
}
