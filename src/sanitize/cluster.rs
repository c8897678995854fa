//! What the workgroups of a cluster share: their shared memory, and a barrier. Without clusters, each workgroup is one.
//!
//! A workgroup's shared memory exists only from its start to its exit. So every access by another workgroup, or by an
//! asynchronous operation, must be ordered between the two.

use super::{
    Access, Address, Fault, Memory, Region, RegionId, Scope, Site,
    log::Key,
    order::{Arrival, Wait},
    shadow::Epoch,
};
use crate::{
    finding::{Agent, Kind, Violation},
    lanes::{Active, Mask, Space},
};
use itertools::Itertools;
use rustc_hash::FxHashMap;

/// To the clock, the cluster's barrier is one more mbarrier.
const BARRIER: Address = (RegionId::Cluster(usize::MAX), 0);

#[derive(Default)]
pub struct Cluster {
    /// Empty for a cluster of one, whose workgroup keeps its own.
    pub regions: Vec<Region>,
    /// By rank.
    members: Vec<Member>,
}

#[derive(Default)]
struct Member {
    /// The threads that have not exited.
    live: Mask,
    /// Those that have arrived at the barrier in its current phase.
    arrived: Mask,
    /// Those that have arrived in a complete phase, and not waited since.
    released: Mask,
    has_exited: bool,
    /// The accesses to its shared memory that could outlast it: each operation's first, and each thread's last at each site.
    users: FxHashMap<(u32, u64), Use>,
    /// By rank, its threads that are known to come after that workgroup's start.
    after_start: Vec<Mask>,
}

#[derive(Clone, Copy)]
struct Use {
    epoch: Epoch,
    region: RegionId,
    offset: u64,
    size: usize,
}

impl Cluster {
    /// For workgroups like this one.
    pub fn reset(&mut self, memory_of_one: &[Region], size: usize, threads: usize) {
        let shared = memory_of_one.iter().filter(|region| size > 1 && region.space == Space::Shared);
        self.regions.clear();
        (0..size).for_each(|_| self.regions.extend(shared.clone().map(Region::blank_copy)));
        self.members.resize_with(size, Member::default);
        for Member { live, arrived, released, has_exited, users, after_start } in &mut self.members {
            (*live, *arrived, *released, *has_exited) = (Mask::first(threads), Mask::NONE, Mask::NONE, false);
            users.clear();
            after_start.clear();
        }
    }

    pub fn has_exited(&self) -> bool {
        self.members.iter().all(|member| member.has_exited)
    }
}

impl Memory {
    /// The workgroup's place in its cluster.
    pub fn rank(&self) -> usize {
        match self.geometry.cluster_size() {
            1 => 0,
            size => (self.group() % size) as usize,
        }
    }

    /// The shared region of this index in the workgroup of that rank.
    pub fn shared_region(&self, rank: usize, index: usize) -> RegionId {
        match self.cluster.members.len() {
            1 => RegionId::Group(index),
            size => RegionId::Cluster(rank * (self.cluster.regions.len() / size) + index),
        }
    }

    /// The rank of the workgroup whose memory it is.
    pub fn owner(&self, region: RegionId) -> Option<usize> {
        match region {
            RegionId::Global(_) => None,
            RegionId::Group(_) => Some(self.rank()),
            RegionId::Cluster(index) => Some(index / (self.cluster.regions.len() / self.cluster.members.len())),
        }
    }

    fn member(&mut self) -> &mut Member {
        let rank = self.rank();
        &mut self.cluster.members[rank]
    }

    pub fn arrive_at_cluster_barrier(&mut self, lanes: Mask, release: bool, site: Site) -> Result<(), Fault> {
        let member = self.member();
        if let Some(lane) = (lanes & (member.arrived | member.released)).lowest() {
            return Err(self.fault(lane, Violation::RepeatedClusterArrival, site));
        }
        member.arrived = member.arrived | lanes;
        let arrival = Arrival { release: release.then_some(Scope::Cluster), reaches: Scope::Cluster, site };
        self.pass.clock.arrive_on(&mut self.clock, BARRIER, lanes, arrival);
        self.complete_cluster_barrier();
        Ok(())
    }

    /// Gives those of the lanes for which it is complete.
    pub fn pass_cluster_barrier(&mut self, lanes: Mask) -> Mask {
        let member = self.member();
        let passing = lanes & member.released;
        member.released = member.released - passing;
        self.pass.clock.pass_phase(&mut self.clock, BARRIER, passing, Wait { acquire: true, by_parity: false });
        passing
    }

    /// The cluster's barrier no longer waits for these threads.
    pub fn note_exit(&mut self, lanes: Mask) {
        let member = self.member();
        member.live = member.live - lanes;
        self.complete_cluster_barrier();
    }

    fn complete_cluster_barrier(&mut self) {
        let members = &mut self.cluster.members;
        if members.iter().any(|it| !it.arrived.is_empty()) && members.iter().all(|it| (it.live - it.arrived).is_empty())
        {
            members.iter_mut().for_each(|it| it.released = it.released | std::mem::take(&mut it.arrived));
            self.clock.complete_phase(BARRIER);
            self.pass.changes += 1;
        }
    }

    #[inline]
    pub(super) fn note_shared_use(&mut self, access: &Access, active: &Active, offset: impl Fn(usize) -> u64) {
        // A product that is never waited for has no effect.
        let is_async = access.by.is_some_and(|it| it.agent != Agent::Wgmma);
        if (is_async || matches!(access.region, RegionId::Cluster(_)))
            && let Some(owner) = self.owner(access.region).filter(|&owner| is_async || owner != self.rank())
        {
            active.lanes().for_each(|lane| self.note_use(owner, access, lane, offset(lane)));
        }
    }

    fn note_use(&mut self, owner: usize, access: &Access, lane: usize, offset: u64) {
        let epoch = self.epoch(access, lane);
        let used = Use { epoch, region: access.region, offset, size: access.shown_size() };
        let (group, size) = (self.group(), self.cluster.members.len());
        let theirs = group - self.rank() as u32 + owner as u32;
        let after_start = &mut self.member().after_start;
        after_start.resize(size, Mask::NONE);
        if theirs != group && !after_start[owner].contains(lane) {
            after_start[owner].insert(lane);
            let is_new = !self.pass.log.has(Key::Other(Kind::Race, Some(access.site)));
            if is_new && !self.pass.clock.follows_start(&self.clock, theirs, lane) {
                let element = self.region(used.region).element(offset, used.size);
                self.report(self.fault(
                    lane,
                    Violation::UseBeforeStart(element, self.geometry.thread(theirs, 0)),
                    access.site,
                ));
            }
        }
        let member = &mut self.cluster.members[owner];
        if member.has_exited {
            self.report_late_use(theirs, used);
        } else if access.by.is_some() {
            member.users.entry((group, u64::from(epoch.time()) << 32)).or_insert(used);
        } else {
            member.users.insert((group, Epoch::new(0, epoch.tag(), lane).0), used);
        }
    }

    /// All of the workgroup's threads have exited.
    pub(super) fn end_shared_memory(&mut self) {
        self.member().has_exited = true;
        self.pass.changes += u64::from(self.cluster.members.len() > 1);
        if self.member().users.is_empty() {
            return;
        }
        let users = std::mem::take(&mut self.member().users);
        let late = self.pass.clock.outlasting(&self.clock, users.values().map(|it| it.epoch));
        let first_of_sites = late.into_iter().sorted_by_key(|it| it.0).unique_by(|it| it.tag());
        for used in first_of_sites.filter_map(|epoch| users.values().find(|it| it.epoch == epoch)) {
            self.report_late_use(self.group(), *used);
        }
    }

    fn report_late_use(&mut self, owner: u32, Use { epoch, region, offset, size }: Use) {
        let (label, element) = (self.pass.labels.of(epoch), self.region(region).element(offset, size));
        let user = self.geometry.thread(self.pass.clock.group_of(epoch), epoch.thread());
        let violation = Violation::UseAfterExit(label.agent, element, self.geometry.thread(owner, 0));
        self.report(Fault::of(user, violation, label.site));
    }
}
