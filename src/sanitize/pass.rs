//! What all workgroups share during one pass over a grid.

use super::{
    Access, Deadline, Fault, Pause, Region, RegionId, Schedule, Site, Touch, Workgroup,
    access::Effects,
    cluster::Cluster,
    log::{Log, Read},
    order::{Clock, ClusterClock},
    overlap::OverlapState,
    shadow::{Conflict, Labels},
};
use crate::finding::Cause;
use rustc_hash::{FxHashMap, FxHashSet};
use std::{collections::hash_map::Entry, sync::Arc};

const LEAST_TRIAL_WORK: u64 = 1 << 14;

/// Why a pass ended early, though no thread had a fault that stops it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interruption {
    /// Only a detailed history of the region can judge what has happened there.
    NeedsDetail(RegionId),
    /// The region was taken for an input, and is written after all.
    NeedsReads(RegionId),
    /// A detailed pass has met a strong access, and was not following releases and acquires.
    NeedsPatterns,
    OutOfWork,
    /// The workgroups were spread over cores, and turned out not to be independent.
    NotIndependent,
    /// The first workgroup takes so long that the others should not wait for it.
    WorthSpreading,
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
    /// During the first workgroup, if cores are idle: when it has shown itself to be a long one.
    pub trial: Option<Deadline>,
    pub schedule: Schedule,
    /// The regions whose histories are detailed.
    pub detailed: Vec<RegionId>,
    pub followed: Option<Followed>,
    pub interruption: Option<Interruption>,
    /// Counts the writes that could end another thread's wait.
    pub changes: u64,
    pub depends_on_schedule: bool,
    pub has_strong_access: bool,
    /// `None` until a `malloc` or a `free`, whose result depends on those of other workgroups.
    pub heap_bytes: Option<usize>,
    /// Those of several workgroups that have started and not finished, by number.
    clusters: FxHashMap<u32, (Cluster, ClusterClock)>,
    pub overlap: Option<Box<OverlapState>>,
    has_strong_global_access: bool,
    /// The lanes' accesses so far, which every pass of a schedule counts alike, and the steps of judging conflicts.
    pub work: u64,
    pub slow_work: u64,
    /// How much more of both is done after the first error, and the sum at which the pass then ends.
    pub work_after_error: Option<u64>,
    pub work_limit: Option<u64>,
    /// What the other cores have accessed, if the launch asks for that.
    pub helpers_touches: Vec<Touch<Site>>,
    /// These two are kept for their capacity.
    pub conflicts: Vec<Conflict>,
    pub taken: Vec<bool>,
}

impl Pass {
    pub fn new(globals: Vec<Region>, clock: Clock) -> Box<Self> {
        Box::new(Self { globals, clock, ..Self::default() })
    }

    /// Makes `workgroup` the one of this number, at the start of the kernel.
    pub fn start(&mut self, workgroup: &mut impl Workgroup, id: u32) {
        let memory = workgroup.memory();
        memory.regions.iter_mut().for_each(Region::recycle);
        if self.clock.has_partial_sync {
            memory.barriers = Default::default();
        }
        (memory.progress, memory.dependency) = Default::default();
        (memory.warp_order, self.clock.cluster_size) = (self.schedule.warp_order(id), memory.geometry.cluster_size());
        let (size, threads) = (self.clock.cluster_size, memory.geometry.threads());
        if size == 1 {
            memory.cluster.reset(&memory.regions, 1, threads);
        } else if let Entry::Vacant(new) = self.clusters.entry(id / size) {
            new.insert(Default::default()).0.reset(&memory.regions, size as usize, threads);
        }
        self.clock.start(&mut memory.clock, id, memory.geometry.threads());
        workgroup.restart();
    }

    pub fn turn(self: &mut Box<Self>, workgroup: &mut impl Workgroup) -> Result<Pause, Fault> {
        let (memory, size) = (workgroup.memory(), self.clock.cluster_size);
        self.clock.begin_turn(&memory.clock);
        if let Some(lent) = (size > 1).then(|| self.clusters.remove(&(memory.group() / size))).flatten() {
            (memory.cluster, memory.clock.cluster) = lent;
        }
        std::mem::swap(self, &mut memory.pass);
        let pause = workgroup.resume();
        let (memory, is_finished) = (workgroup.memory(), matches!(pause, Ok(Pause::Finished)));
        if is_finished {
            memory.end_shared_memory();
        }
        std::mem::swap(self, &mut memory.pass);
        if is_finished {
            self.settle_doubts(RegionId::Group, &mut memory.regions)?;
        }
        if memory.cluster.has_exited() {
            self.settle_doubts(RegionId::Cluster, &mut memory.cluster.regions)?;
        } else if size > 1 {
            self.clusters.insert(
                memory.group() / size,
                (std::mem::take(&mut memory.cluster), std::mem::take(&mut memory.clock.cluster)),
            );
        }
        pause
    }

    /// All workgroups have finished.
    pub fn finish(&mut self) -> Result<(), Fault> {
        let mut globals = std::mem::take(&mut self.globals);
        let settled = self.settle_doubts(RegionId::Global, &mut globals);
        self.globals = globals;
        settled
    }

    /// Nothing can make a flag of these regions' locations any more.
    fn settle_doubts(&mut self, id: fn(usize) -> RegionId, regions: &mut [Region]) -> Result<(), Fault> {
        for (index, region) in regions.iter_mut().enumerate() {
            for race in region.locations.take_doubts() {
                let race = race.ok_or_else(|| self.interrupt(Interruption::NeedsDetail(id(index))))?;
                self.log.add(race);
            }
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
        if effects.has_error {
            self.note_error();
        }
        if effects.needs_detail { Err(self.interrupt(Interruption::NeedsDetail(access.region))) } else { Ok(()) }
    }

    pub fn note_error(&mut self) {
        self.work_limit = self.work_limit.or(self.work_after_error.map(|more| self.work + self.slow_work + more));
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

    #[inline]
    pub fn check_trial(&mut self) -> Result<(), Fault> {
        // Time alone would also count the copying of a large buffer at its first store.
        match self.trial.is_some_and(|it| self.work > LEAST_TRIAL_WORK && it.left().is_zero()) {
            true if self.depends_on_order() => self.trial = None,
            true => return Err(self.interrupt(Interruption::WorthSpreading)),
            false => {}
        }
        Ok(())
    }

    /// Something has happened that could turn out otherwise if workgroups ran side by side.
    pub fn depends_on_order(&self) -> bool {
        self.has_strong_global_access
            || self.heap_bytes.is_some()
            || self.overlap.is_some()
            || !self.log.entries.is_empty()
            || !self.printed.is_empty()
    }
}
