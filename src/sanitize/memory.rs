//! A launch's memory, accessed by many lanes at a time and checked on every access.

use super::{
    Deadline, Fault, Region, Scope, Site, Strength,
    access::CheckedAccess,
    clock::{Clock, GroupClock, ReleaseClock},
    history::RaceContext,
};
use crate::{
    finding::{Direction, Undefined, Violation},
    lanes::{Active, Geometry, Mask, Space},
};

const MAX_PRINTED_BYTES: usize = 8 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RegionId {
    /// One of the launch's.
    Global(usize),
    /// One of the running workgroup's.
    Group(usize),
}

#[derive(Clone, Copy, Debug)]
pub struct Access {
    pub region: RegionId,
    /// 1, 2, 4 or 8 bytes.
    pub size: usize,
    /// What the offset must be a multiple of: more than `size` for the first part of a vector.
    pub align: usize,
    pub site: Site,
    pub strength: Strength,
    pub acquire: bool,
    pub release: bool,
    /// An update whose old value the thread decides something by.
    pub reaches_condition: bool,
}

impl Access {
    pub fn plain(region: RegionId, size: usize, site: Site) -> Self {
        let (acquire, release, reaches_condition) = Default::default();
        Self { region, size, align: size, site, strength: Strength::Plain, acquire, release, reaches_condition }
    }

    pub(super) fn scope(&self) -> Option<Scope> {
        match self.strength {
            Strength::Plain => None,
            Strength::Volatile => Some(Scope::Workgroup),
            Strength::Atomic(scope) => Some(scope),
        }
    }
}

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
    pub deadline: Deadline,
    clock: GroupClock,
    /// What has arrived at each barrier that only some threads take part in.
    barriers: [ReleaseClock; 16],
    /// Lent to the workgroup for the length of its turn, and empty otherwise.
    launch: LaunchMemory,
}

/// Why a workgroup's turn ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pause {
    Finished,
    /// It waits for another workgroup to change something.
    Spinning,
    AtGridBarrier(Site),
}

/// An engine's state for one workgroup, which is used again for later ones.
pub trait Workgroup {
    fn memory(&mut self) -> &mut Memory;

    /// Goes back to the start of the kernel, as the workgroup that [`Memory::group`] now names.
    fn restart(&mut self);

    fn resume(&mut self) -> Result<Pause, Fault>;
}

/// What all workgroups of a launch share.
#[derive(Default)]
pub(super) struct LaunchMemory {
    pub globals: Vec<Region>,
    pub clock: Clock,
    /// The first use of undefined data. The run goes on, as a race would be the better explanation.
    pub undefined_use: Option<(Option<RegionId>, Fault)>,
    pub raced_in: Option<RegionId>,
    /// What the kernel's `printf` wrote.
    pub printed: String,
    has_global_atomics: bool,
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

impl LaunchMemory {
    pub fn new(globals: Vec<Region>, has_partial_sync: bool) -> Self {
        Self { globals, clock: Clock::new(has_partial_sync), ..Self::default() }
    }

    /// Makes `workgroup` the one of this number, at the start of the kernel.
    pub fn start(&mut self, workgroup: &mut impl Workgroup, id: u32, deadline: Deadline) {
        let memory = workgroup.memory();
        memory.deadline = deadline;
        memory.regions.iter_mut().for_each(Region::recycle);
        if self.clock.has_partial_sync {
            memory.barriers = Default::default();
        }
        self.clock.start(&mut memory.clock, id, memory.geometry.threads());
        workgroup.restart();
    }

    pub fn turn(&mut self, workgroup: &mut impl Workgroup) -> Result<Pause, Fault> {
        self.clock.begin_turn(&workgroup.memory().clock);
        std::mem::swap(self, &mut workgroup.memory().launch);
        let pause = workgroup.resume();
        std::mem::swap(self, &mut workgroup.memory().launch);
        pause
    }

    /// Something has happened that could turn out otherwise if workgroups ran side by side.
    pub fn depends_on_order(&self) -> bool {
        self.has_global_atomics
            || self.clock.needs_reverse_run
            || self.undefined_use.is_some()
            || !self.printed.is_empty()
    }
}

impl Memory {
    pub fn new(geometry: Geometry, regions: Vec<Region>) -> Self {
        let (deadline, clock, barriers, launch) = Default::default();
        Self { geometry, regions, deadline, clock, barriers, launch }
    }

    /// The workgroup's number.
    pub fn group(&self) -> u32 {
        self.clock.id
    }

    /// Output past a limit is dropped, as a GPU drops what its own buffer cannot hold.
    pub fn print(&mut self, text: &str) {
        self.launch.printed.extend((self.launch.printed.len() < MAX_PRINTED_BYTES).then_some(text));
    }

    pub fn region(&mut self, id: RegionId) -> &mut Region {
        match id {
            RegionId::Global(index) => &mut self.launch.globals[index],
            RegionId::Group(index) => &mut self.regions[index],
        }
    }

    pub fn fault(&self, lane: usize, violation: Violation, site: Site) -> Fault {
        Fault::of(self.geometry.thread(self.group(), lane), violation, site)
    }

    /// Reads each active lane's byte offset into `values`.
    pub fn load(
        &mut self,
        access: &Access,
        active: &Active,
        offsets: &[u64],
        values: &mut [u64],
    ) -> Result<Loaded, Fault> {
        let mut checked = self.checked(access, active, offsets, Direction::Read)?;
        sized!(access.size, checked.load(values))
    }

    pub fn store(&mut self, access: &Access, active: &Active, offsets: &[u64], values: &[u64]) -> Result<(), Fault> {
        let mut checked = self.checked(access, active, offsets, Direction::Write)?;
        sized!(access.size, checked.store(values))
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
        let mut checked = self.checked(access, active, offsets, Direction::Write)?;
        sized!(access.size, checked.update(update))
    }

    /// What to report if an undefined read matters.
    pub fn undefined_read(&mut self, access: &Access, lane: usize, offset: u64) -> Fault {
        let element = self.region(access.region).element(offset, access.size);
        self.fault(lane, Violation::Undefined(Undefined::Memory(element), None), access.site)
    }

    /// Reports `fault` once the launch has ended, unless a race in `region` explains it.
    pub fn note_undefined_use(&mut self, region: Option<RegionId>, fault: Fault) {
        self.launch.undefined_use.get_or_insert((region, fault));
    }

    pub fn has_undefined_use(&self) -> bool {
        self.launch.undefined_use.is_some()
    }

    /// All of the workgroup's threads have passed a barrier.
    pub fn barrier(&mut self) {
        self.launch.clock.barrier(&mut self.clock);
    }

    /// Only these threads have synchronized, as at `__syncwarp`.
    pub fn sync_lanes(&mut self, lanes: Mask) {
        let mut release = ReleaseClock::default();
        self.launch.clock.arrive(&self.clock, lanes, &mut release);
        self.launch.clock.depart(&mut self.clock, lanes, release);
    }

    pub fn arrive(&mut self, barrier: usize, lanes: Mask) {
        self.launch.clock.arrive(&self.clock, lanes, &mut self.barriers[barrier]);
    }

    /// The numbered barrier is complete, and `lanes` are those that waited for it.
    pub fn depart(&mut self, barrier: usize, lanes: Mask) {
        self.launch.clock.depart(&mut self.clock, lanes, std::mem::take(&mut self.barriers[barrier]));
    }

    pub fn fence(&mut self, active: &Active, scope: Scope) {
        active.lanes().for_each(|lane| self.launch.clock.fence(&mut self.clock, lane, scope));
    }

    #[inline]
    fn checked<'a>(
        &'a mut self,
        access: &'a Access,
        active: &'a Active,
        offsets: &'a [u64],
        direction: Direction,
    ) -> Result<CheckedAccess<'a>, Fault> {
        let region = match access.region {
            RegionId::Global(index) => &mut self.launch.globals[index],
            RegionId::Group(index) => &mut self.regions[index],
        };
        let context = RaceContext {
            clock: &mut self.launch.clock,
            group: &mut self.clock,
            shared: region.space == Space::Shared,
        };
        let tracked = region.writable && region.space != Space::Local;
        if tracked {
            region.history.prepare(region.len, access.size, access.strength, context.shared);
        }
        self.launch.has_global_atomics |= access.strength != Strength::Plain && region.space == Space::Global;
        let (geometry, raced_in, contiguous) = (&self.geometry, &mut self.launch.raced_in, false);
        let mut checked =
            CheckedAccess { region, context, geometry, raced_in, access, active, offsets, tracked, contiguous };
        checked.check_addresses(direction)?;
        Ok(checked)
    }
}
