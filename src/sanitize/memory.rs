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
        Self {
            region,
            size,
            align: size,
            site,
            strength: Strength::Plain,
            acquire: false,
            release: false,
            reaches_condition: false,
        }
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

/// The sanitizer's side of one workgroup.
#[derive(Default)]
pub struct Group {
    pub regions: Vec<Region>,
    pub deadline: Deadline,
    clock: GroupClock,
    /// What has arrived at each barrier that only some threads take part in.
    barriers: [ReleaseClock; 16],
}

impl Group {
    pub fn id(&self) -> u32 {
        self.clock.id
    }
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
    fn group(&mut self) -> &mut Group;

    /// Goes back to the start of the kernel, as the workgroup that [`Self::group`] now names.
    fn restart(&mut self);

    fn resume(&mut self, memory: &mut Memory) -> Result<Pause, Fault>;
}

pub struct Memory {
    pub geometry: Geometry,
    pub(super) globals: Vec<Region>,
    pub(super) clock: Clock,
    /// The first use of undefined data. The run goes on, as a race would be the better explanation.
    pub(super) undefined_use: Option<(Option<RegionId>, Fault)>,
    pub(super) raced_in: Option<RegionId>,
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

impl Memory {
    pub(super) fn new(geometry: Geometry, globals: Vec<Region>, has_partial_sync: bool) -> Self {
        Self {
            geometry,
            globals,
            clock: Clock::new(has_partial_sync),
            undefined_use: None,
            raced_in: None,
            printed: String::new(),
            has_global_atomics: false,
        }
    }

    pub(super) fn start(&mut self, group: &mut Group, id: u32, deadline: Deadline) {
        group.deadline = deadline;
        group.regions.iter_mut().for_each(Region::recycle);
        if self.clock.has_partial_sync {
            group.barriers = Default::default();
        }
        self.clock.start(&mut group.clock, id, self.geometry.threads());
    }

    pub(super) fn turn(&mut self, workgroup: &mut impl Workgroup) -> Result<Pause, Fault> {
        self.clock.begin_turn(&workgroup.group().clock);
        workgroup.resume(self)
    }

    /// Something has happened that could turn out otherwise if workgroups ran side by side.
    pub(super) fn depends_on_order(&self) -> bool {
        self.has_global_atomics || self.clock.order_mattered || self.has_undefined_use() || !self.printed.is_empty()
    }

    pub fn region<'a>(&'a mut self, group: &'a mut Group, id: RegionId) -> &'a mut Region {
        match id {
            RegionId::Global(index) => &mut self.globals[index],
            RegionId::Group(index) => &mut group.regions[index],
        }
    }

    pub fn fault(&self, group: &Group, lane: usize, violation: Violation, site: Site) -> Fault {
        Fault::of(self.geometry.thread(group.id(), lane), violation, site)
    }

    /// Reads each active lane's byte offset into `values`.
    pub fn load(
        &mut self,
        group: &mut Group,
        access: &Access,
        active: &Active,
        offsets: &[u64],
        values: &mut [u64],
    ) -> Result<Loaded, Fault> {
        let mut checked = self.checked(group, access, active, offsets, Direction::Read)?;
        sized!(access.size, checked.load(values))
    }

    pub fn store(
        &mut self,
        group: &mut Group,
        access: &Access,
        active: &Active,
        offsets: &[u64],
        values: &[u64],
    ) -> Result<(), Fault> {
        let mut checked = self.checked(group, access, active, offsets, Direction::Write)?;
        sized!(access.size, checked.store(values))
    }

    /// One lane after another, replaces the value with what `update` makes of it, if anything.
    /// Gives the first lane that met an undefined value.
    pub fn update(
        &mut self,
        group: &mut Group,
        access: &Access,
        active: &Active,
        offsets: &[u64],
        update: &mut dyn FnMut(usize, u64) -> Option<u64>,
    ) -> Result<Option<usize>, Fault> {
        let mut checked = self.checked(group, access, active, offsets, Direction::Write)?;
        sized!(access.size, checked.update(update))
    }

    /// What to report if an undefined read matters.
    pub fn undefined_read(&mut self, group: &mut Group, access: &Access, lane: usize, offset: u64) -> Fault {
        let element = self.region(group, access.region).element(offset, access.size);
        self.fault(group, lane, Violation::Undefined(Undefined::Memory(element), None), access.site)
    }

    /// Reports `fault` once the launch has ended, unless a race in `region` explains it.
    pub fn note_undefined_use(&mut self, region: Option<RegionId>, fault: Fault) {
        self.undefined_use.get_or_insert((region, fault));
    }

    pub fn has_undefined_use(&self) -> bool {
        self.undefined_use.is_some()
    }

    /// All of the workgroup's threads have passed a barrier.
    pub fn barrier(&mut self, group: &mut Group) {
        self.clock.barrier(&mut group.clock);
    }

    /// Only these threads have synchronized, as at a warp operation.
    pub fn meet(&mut self, group: &mut Group, lanes: Mask) {
        let mut release = ReleaseClock::default();
        self.clock.arrive(&group.clock, lanes, &mut release);
        self.clock.depart(&mut group.clock, lanes, release);
    }

    pub fn arrive(&mut self, group: &mut Group, barrier: usize, lanes: Mask) {
        self.clock.arrive(&group.clock, lanes, &mut group.barriers[barrier]);
    }

    /// The numbered barrier is complete, and `lanes` are those that waited for it.
    pub fn depart(&mut self, group: &mut Group, barrier: usize, lanes: Mask) {
        self.clock.depart(&mut group.clock, lanes, std::mem::take(&mut group.barriers[barrier]));
    }

    pub fn fence(&mut self, group: &mut Group, active: &Active, scope: Scope) {
        active.lanes().for_each(|lane| self.clock.fence(&mut group.clock, lane, scope));
    }

    #[inline]
    fn checked<'a>(
        &'a mut self,
        group: &'a mut Group,
        access: &'a Access,
        active: &'a Active,
        offsets: &'a [u64],
        direction: Direction,
    ) -> Result<CheckedAccess<'a>, Fault> {
        let region = match access.region {
            RegionId::Global(index) => &mut self.globals[index],
            RegionId::Group(index) => &mut group.regions[index],
        };
        let context =
            RaceContext { clock: &mut self.clock, group: &mut group.clock, shared: region.space == Space::Shared };
        let tracked = region.writable && region.space != Space::Local;
        if tracked {
            region.history.prepare(region.len, access.size, access.strength, context.shared);
        }
        self.has_global_atomics |= access.strength != Strength::Plain && region.space == Space::Global;
        let mut checked = CheckedAccess {
            contiguous: false,
            region,
            context,
            geometry: &self.geometry,
            raced_in: &mut self.raced_in,
            access,
            active,
            offsets,
            tracked,
        };
        checked.check_addresses(direction)?;
        Ok(checked)
    }
}
