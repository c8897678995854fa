//! A launch's memory, accessed by many lanes at a time and checked on every access. This is what an engine calls.

use super::{
    Access, Fault, Fence, Pause, Purpose, Region, RegionId, Site, Strength,
    access::{CheckedAccess, Effects},
    cluster::Cluster,
    log::{Key, Read},
    order::{GroupClock, ThreadClock},
    overlap::Dependency,
    pass::{Interruption, Pass},
    schedule::{Progress, WarpOrder},
    shadow::{Class, LONG_LIST, RaceContext},
    whole::Reach,
};
use crate::{
    finding::{Awaited, Direction, Kind, Sizing, Undefined, Violation},
    lanes::{Active, Geometry, Mask, Space, WARP},
};
use rustc_hash::FxHasher;
use std::hash::Hasher;

const MAX_PRINTED_BYTES: usize = 8 << 20;
/// To excuse a read that is not used, every thread that races must be known. This is two whole workgroups.
const MAX_RACING_READERS: usize = 2048;
/// What the steps between two looks at the deadline count for, beside one lane's access.
const WORK_BETWEEN_DEADLINE_CHECKS: u64 = 1024;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Loaded {
    Defined,
    /// Some lane has read a byte that nothing has written.
    PartlyUndefined,
}

/// Memory as one workgroup sees it.
pub struct Memory {
    pub geometry: Geometry,
    /// Its shared and local arrays.
    pub regions: Vec<Region>,
    pub(super) clock: GroupClock,
    /// What has arrived at each barrier that only some threads take part in.
    pub(super) barriers: [ThreadClock; 16],
    pub(super) progress: Progress,
    /// `None` in the first schedule, where the warps run side by side.
    pub warp_order: Option<WarpOrder>,
    /// In a cluster of several, it is lent like the pass.
    pub(super) cluster: Cluster,
    pub(super) dependency: Dependency,
    /// Lent to the workgroup for the length of its turn, and empty otherwise. It is boxed so that this is cheap.
    pub(super) pass: Box<Pass>,
}

/// An engine's state for one workgroup, which is used again for later ones.
pub trait Workgroup {
    fn memory(&mut self) -> &mut Memory;

    /// Goes back to the start of the kernel, as the workgroup that [`Memory::group`] now names.
    fn restart(&mut self);

    fn resume(&mut self) -> Result<Pause, Fault>;
}

/// Calls a method that is generic over the access's size.
macro_rules! sized {
    ($size:expr, $target:ident.$method:ident($($arg:expr),*)) => {
        match $size {
            1 => $target.$method::<1>($($arg),*),
            2 => $target.$method::<2>($($arg),*),
            4 => $target.$method::<4>($($arg),*),
            _ => $target.$method::<8>($($arg),*),
        }
    };
}

pub(super) use sized;

impl Memory {
    pub fn new(geometry: Geometry, regions: Vec<Region>) -> Self {
        let (clock, barriers, progress, warp_order, cluster, dependency, pass) = Default::default();
        Self { geometry, regions, clock, barriers, progress, warp_order, cluster, dependency, pass }
    }

    /// The workgroup's number.
    pub fn group(&self) -> u32 {
        self.clock.id
    }

    /// An engine calls this now and then.
    pub fn check_deadline(&mut self, site: Site) -> Result<(), Fault> {
        self.pass.deadline.check(site)?;
        self.pass.count_work(WORK_BETWEEN_DEADLINE_CHECKS).and_then(|()| self.check_trial())
    }

    /// An engine calls this as often as it cheaply can. The pass may end here, to start again on several cores.
    #[inline]
    pub fn check_trial(&mut self) -> Result<(), Fault> {
        self.pass.check_trial()
    }

    /// Output past a limit is dropped, as a GPU drops what its own buffer cannot hold.
    pub fn print(&mut self, text: &str) {
        self.pass.printed.extend((self.pass.printed.len() < MAX_PRINTED_BYTES).then_some(text));
    }

    pub fn region(&mut self, id: RegionId) -> &mut Region {
        match id {
            RegionId::Global(index) => &mut self.pass.globals[index],
            RegionId::Group(index) => &mut self.regions[index],
            RegionId::Cluster(index) => &mut self.cluster.regions[index],
        }
    }

    /// The launch's regions, and then those that the kernel has added.
    pub fn global_regions(&self) -> &[Region] {
        &self.pass.globals
    }

    /// Adds a block of the heap to those, unless the heap would then hold more than `capacity` bytes.
    pub fn allocate(&mut self, len: usize, capacity: usize, block: impl FnOnce() -> Region) -> bool {
        let used = self.heap_bytes();
        let fits = used.saturating_add(len) <= capacity;
        if fits {
            *used += len;
            self.pass.globals.push(block());
        }
        fits
    }

    /// Puts an empty block in the place of a global region.
    pub fn free(&mut self, index: usize, empty: Region) {
        *self.heap_bytes() -= self.pass.globals[index].len;
        self.pass.globals[index] = empty;
    }

    fn heap_bytes(&mut self) -> &mut usize {
        let blocks = self.pass.globals.iter().filter(|region| region.sizing == Sizing::Heap);
        self.pass.heap_bytes.get_or_insert_with(|| blocks.map(|block| block.len).sum())
    }

    pub fn fault(&self, lane: usize, violation: Violation, site: Site) -> Fault {
        Fault::of(self.geometry.thread(self.group(), lane), violation, site)
    }

    /// Reads each active lane's byte offset into `values`. A lane whose address is wrong gets zero.
    pub fn load(
        &mut self,
        access: &Access,
        active: &Active,
        offsets: &[u64],
        values: &mut [u64],
    ) -> Result<Loaded, Fault> {
        if access.align == access.size
            && let Some(whole) = self.load_whole(access, active, offsets)
        {
            whole.read(0, values);
            return Ok(Loaded::Defined);
        }
        self.load_element(access, active, offsets, values)
    }

    /// The same, after [`Self::load_whole`] has declined.
    pub fn load_element(
        &mut self,
        access: &Access,
        active: &Active,
        offsets: &[u64],
        values: &mut [u64],
    ) -> Result<Loaded, Fault> {
        let mut loaded = Loaded::Defined;
        let bad = self.checked(access, active, offsets, Direction::Read, |checked, good| {
            loaded = sized!(access.size, checked.load(good, values));
        })?;
        bad.iter().flat_map(Mask::iter).for_each(|lane| values[lane] = 0);
        Ok(loaded)
    }

    pub fn store(&mut self, access: &Access, active: &Active, offsets: &[u64], values: &[u64]) -> Result<(), Fault> {
        if access.align == access.size
            && let Some(mut whole) = self.store_whole(access, active, offsets)
        {
            whole.write(0, values);
            return Ok(());
        }
        self.store_element(access, active, offsets, values)
    }

    /// The same, after [`Self::store_whole`] has declined.
    pub fn store_element(
        &mut self,
        access: &Access,
        active: &Active,
        offsets: &[u64],
        values: &[u64],
    ) -> Result<(), Fault> {
        self.pass.changes += u64::from(!matches!(access.region, RegionId::Group(_)) && !access.strength.is_strong());
        self.checked(access, active, offsets, Direction::Write, |checked, good| {
            sized!(access.size, checked.store(good, values))
        })
        .map(drop)
    }

    /// One lane after another, replaces the value with what `update` makes of it, if anything.
    /// Gives the first lane that met an undefined value.
    pub fn update(
        &mut self,
        access: &Access,
        active: &Active,
        offsets: &[u64],
        update: &mut dyn FnMut(usize, u64) -> Option<u64>,
    ) -> Result<Option<usize>, Fault> {
        let (mut undefined, warps) = (None, self.warp_order.as_ref().map(|order| order.sort(active.mask)));
        let bad = self.checked(access, active, offsets, Direction::Write, |checked, good| {
            checked.defer_updates(good);
            match warps {
                None => undefined = sized!(access.size, checked.update(good, update)),
                Some(warps) => warps.into_iter().for_each(|warp| {
                    let lanes = &Active::new(warp & good.mask);
                    undefined = undefined.or(sized!(access.size, checked.update(lanes, update)));
                }),
            }
        })?;
        bad.iter().flat_map(Mask::iter).for_each(|lane| _ = update(lane, 0));
        Ok(undefined)
    }

    /// What to report if an undefined read matters.
    pub fn undefined_read(&mut self, access: &Access, lane: usize, offset: u64) -> Fault {
        let element = self.region(access.region).element(offset, access.size);
        self.fault(lane, Violation::Undefined(Undefined::Memory(element), None), access.site)
    }

    /// Logs the use of an undefined value from `origin`, unless a race in `region` turns out to explain it.
    pub fn note_undefined_use(&mut self, origin: Option<Site>, region: Option<RegionId>, fault: Fault) {
        self.pass.log.add_next(Key::Other(Kind::Uninitialized, origin), fault, region);
    }

    /// Logs a fault that the thread can go on from, unless its site has one of that kind.
    pub fn report(&mut self, fault: Fault) {
        self.pass.note_error();
        self.pass.log.add_next(Key::Other(fault.cause.kind(), Some(fault.site)), fault, None);
    }

    /// The same for a fault that every user of what the instruction at `origin` does would have.
    pub fn report_with(&mut self, origin: Site, fault: Fault) {
        self.pass.note_error();
        self.pass.log.add_next(Key::Origin(fault.cause.kind(), origin), fault.related([origin]), None);
    }

    pub fn has_undefined_use(&self, origin: Option<Site>) -> bool {
        self.pass.log.has(Key::Other(Kind::Uninitialized, origin))
    }

    /// The lanes of a load whose values an engine must follow, as an earlier pass has found that they race.
    #[inline]
    pub fn racing_lanes(&self, access: &Access, active: &Active, offsets: &[u64]) -> Option<Mask> {
        let (followed, &Access { site, region, size, .. }) = (self.pass.followed.as_ref()?, access);
        let races = |&thread: &usize| {
            let bytes = (0..size).map(|byte| (offsets[thread] as usize).wrapping_add(byte));
            bytes
                .into_iter()
                .any(|offset| followed.reads.contains(&Read { site, region, offset, group: self.group(), thread }))
        };
        followed.sites.contains(&site).then(|| active.lanes().filter(races).collect())
    }

    /// A value from a racing read at `site` has reached memory, an address or a branch.
    pub fn note_used_read(&mut self, site: Site) {
        self.pass.log.used_reads.insert(site);
    }

    /// All of the workgroup's threads have passed a barrier.
    pub fn barrier(&mut self) {
        self.pass.clock.barrier(&mut self.clock);
    }

    /// Only these threads have synchronized, as at `__syncwarp`.
    pub fn sync_lanes(&mut self, lanes: Mask) {
        let mut barrier = ThreadClock::default();
        self.pass.clock.arrive(&self.clock, lanes, &mut barrier);
        self.pass.clock.depart(&mut self.clock, lanes, barrier);
    }

    /// One of the lanes has told the others what a strong read gave it, as by a shuffle. What it has acquired, they have too.
    pub fn share_acquired(&mut self, lanes: Mask) {
        self.pass.clock.share_acquired(&mut self.clock, lanes);
    }

    pub fn arrive(&mut self, barrier: usize, lanes: Mask) {
        self.pass.clock.arrive(&self.clock, lanes, &mut self.barriers[barrier]);
    }

    /// The numbered barrier is complete, and `lanes` are those that waited for it.
    pub fn depart(&mut self, barrier: usize, lanes: Mask) {
        self.pass.clock.depart(&mut self.clock, lanes, std::mem::take(&mut self.barriers[barrier]));
    }

    pub fn fence(&mut self, active: &Active, fence: Fence) {
        active.lanes().for_each(|lane| self.pass.clock.fence(&mut self.clock, lane, fence));
    }

    /// Whether the workgroup will go round for ever unless another changes memory. An engine asks each time that all of
    /// its threads have had a chance to run. `state` hashes all of the engine's own state.
    pub fn is_blocked(&mut self, state: impl FnOnce(&mut FxHasher)) -> bool {
        self.progress.is_blocked(self.pass.changes, || {
            let mut hasher = FxHasher::default();
            state(&mut hasher);
            self.regions.iter().chain(&self.cluster.regions).for_each(|region| hasher.write(region.buffer.data()));
            hasher.finish()
        })
    }

    /// Whether memory has not changed for so long that a deadlock is suspected.
    pub fn is_idle(&self) -> bool {
        self.progress.is_idle()
    }

    /// While the workgroup is idle: tells what a thread waits for, in case it is a deadlock.
    pub fn note_wait(&mut self, lane: usize, awaited: Awaited, site: Site) {
        self.progress.note_wait(self.geometry.thread(self.group(), lane), awaited, site);
    }

    pub fn has_waits(&self) -> bool {
        !self.progress.waits.is_empty()
    }

    /// Gives `work` the lanes whose addresses are right. The others are reported, and given back.
    #[inline]
    fn checked(
        &mut self,
        access: &Access,
        active: &Active,
        offsets: &[u64],
        direction: Direction,
        work: impl FnOnce(&mut CheckedAccess, &Active),
    ) -> Result<Option<Mask>, Fault> {
        self.note_shared_use(access, active, |lane| offsets[lane]);
        if self.pass.overlap.is_some() {
            self.note_overlap(access, direction, active.lanes().map(|lane| (lane, offsets[lane], access.size)));
        }
        let (bad, is_contended) = self.with_history((access, direction), offsets, |checked| {
            let bad = checked.check_addresses(active, direction);
            match bad {
                None => work(checked, active),
                Some(bad) if bad == active.mask => {}
                Some(bad) => work(checked, &Active::new(active.mask - bad)),
            }
            (bad, checked.region.is_contended())
        })?;
        if is_contended && access.strength.is_strong() {
            self.note_strong(access, offsets[active.span.start], active.span.start)?;
        }
        self.pass.count_work(active.span.len() as u64).map(|()| bad)
    }

    /// Readies the region's history for `work`, and acts on what that finds.
    #[inline]
    pub(super) fn with_history<T>(
        &mut self,
        (access, direction): (&Access, Direction),
        offsets: &[u64],
        work: impl FnOnce(&mut CheckedAccess) -> T,
    ) -> Result<T, Fault> {
        let pass = &mut *self.pass;
        let region = match access.region {
            RegionId::Global(index) => &mut pass.globals[index],
            RegionId::Group(index) => &mut self.regions[index],
            RegionId::Cluster(index) => &mut self.cluster.regions[index],
        };
        if region.has_skipped_reads && direction == Direction::Write && region.writable {
            return Err(pass.interrupt(Interruption::NeedsReads(access.region)));
        }
        let (shared, label) =
            (region.space == Space::Shared && matches!(access.region, RegionId::Group(_)), access.into());
        let (tracked, class, mut effects) =
            (region.is_contended() && pass.followed.is_none(), Class::of(label, shared), Effects::default());
        if tracked {
            region.ready_history(access, &pass.detailed);
        }
        if tracked && class == Class::Other {
            region.locations.note_instruction(access);
            effects.needs_detail = matches!(access.strength, Strength::Atomic(_)) && region.history.has_merged_atomics;
        }
        let tag = pass.labels.tag(label);
        let context = RaceContext {
            most_reads: if pass.log.has_unlisted_reads { LONG_LIST } else { MAX_RACING_READERS },
            conflicts: std::mem::take(&mut pass.conflicts),
            ..RaceContext::new(&mut pass.clock, &mut self.clock, &pass.labels, shared)
        };
        let (geometry, log, reach) = (&self.geometry, &mut pass.log, Reach { bytes: 0..0, is_run: false });
        let mut checked =
            CheckedAccess { region, context, log, geometry, access, offsets, tag, class, tracked, reach, effects };
        let result = work(&mut checked);
        let CheckedAccess { effects, context: RaceContext { conflicts, work, .. }, .. } = checked;
        let work = work + pass.clock.take_search_steps();
        (pass.conflicts, pass.slow_work) = (conflicts, pass.slow_work + work);
        if work > WORK_BETWEEN_DEADLINE_CHECKS {
            pass.deadline.check(access.site)?;
        }
        if effects.needs_detail && access.strength.is_strong() {
            // The next pass must follow releases and acquires.
            pass.has_strong_access = true;
        }
        pass.take_effects(effects, access).map(|()| result)
    }

    fn note_strong(&mut self, access: &Access, offset: u64, lane: usize) -> Result<(), Fault> {
        // Volatile shared memory is mostly data that barriers order.
        let is_likely_data = access.strength == Strength::Volatile && !matches!(access.region, RegionId::Global(_));
        let least = if is_likely_data { Purpose::Decision } else { Purpose::Data };
        let has_other_orders = self.geometry.groups() > 1 || self.geometry.threads() > WARP;
        self.pass.depends_on_schedule |=
            has_other_orders && (access.purpose >= least || access.acquire && self.pass.clock.has_partial_sync);
        if self.is_idle() && access.purpose >= Purpose::Decision {
            let region = self.region(access.region);
            let awaited = Awaited::Change(region.element(offset, access.size), region.value(offset, access.size));
            self.note_wait(lane, awaited, access.site);
        }
        self.pass.note_strong(access)
    }
}
