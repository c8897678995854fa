//! A launch's memory, accessed by many lanes at a time and checked on every access.

use super::{
    Fault, Kind, Region, Scope, Site, Strength, buffer,
    clock::{Clock, Flag, GroupClock},
    history::{Judge, Race, Stamp},
};
use crate::{
    ir::Space,
    lanes::{Active, Geometry, Mask},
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
}

impl Access {
    pub fn plain(region: RegionId, size: usize, site: Site) -> Self {
        Self { region, size, align: size, site, strength: Strength::Plain, acquire: false, release: false }
    }

    fn scope(&self) -> Option<Scope> {
        match self.strength {
            Strength::Plain => None,
            Strength::Volatile => Some(Scope::Workgroup),
            Strength::Atomic(scope) => Some(scope),
        }
    }
}

/// The sanitizer's side of one workgroup.
#[derive(Default)]
pub struct Group {
    pub regions: Vec<Region>,
    clock: GroupClock,
    /// What has arrived at each barrier that only some threads take part in.
    barriers: [Flag; 16],
}

impl Group {
    pub fn id(&self) -> u32 {
        self.clock.id
    }
}

pub struct Memory {
    pub geometry: Geometry,
    pub(super) globals: Vec<Region>,
    pub(super) clock: Clock,
    /// The first use of undefined data. The run goes on, as a race would be the better explanation.
    pub(super) undefined_use: Option<(Option<RegionId>, Fault)>,
    pub(super) raced_in: Option<RegionId>,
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
    pub(super) fn new(geometry: Geometry, globals: Vec<Region>, fine: bool) -> Self {
        Self { geometry, globals, clock: Clock::new(fine), undefined_use: None, raced_in: None }
    }

    pub(super) fn start(&mut self, group: &mut Group, id: u32) {
        group.regions.iter_mut().for_each(Region::recycle);
        group.barriers = Default::default();
        self.clock.start(&mut group.clock, id, self.geometry.threads());
    }

    pub(super) fn begin_turn(&mut self, group: &Group) {
        self.clock.begin_turn(&group.clock);
    }

    pub fn region<'a>(&'a mut self, group: &'a mut Group, id: RegionId) -> &'a mut Region {
        match id {
            RegionId::Global(index) => &mut self.globals[index],
            RegionId::Group(index) => &mut group.regions[index],
        }
    }

    pub fn name_thread(&self, group: &Group, lane: usize) -> String {
        self.geometry.name_thread(group.id(), lane)
    }

    /// Reads each active lane's byte offset into `values`; true if any of it is undefined.
    pub fn load(
        &mut self,
        group: &mut Group,
        access: &Access,
        active: &Active,
        offsets: &[u64],
        values: &mut [u64],
    ) -> Result<bool, Fault> {
        let mut visit = self.visit(group, access, active, offsets, false)?;
        sized!(access.size, visit.load(values))
    }

    pub fn store(
        &mut self,
        group: &mut Group,
        access: &Access,
        active: &Active,
        offsets: &[u64],
        values: &[u64],
    ) -> Result<(), Fault> {
        let mut visit = self.visit(group, access, active, offsets, true)?;
        sized!(access.size, visit.store(values))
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
        let mut visit = self.visit(group, access, active, offsets, true)?;
        sized!(access.size, visit.update(update))
    }

    /// What to report if an undefined read matters.
    pub fn undefined_read(&mut self, group: &mut Group, access: &Access, lane: usize, offset: u64) -> Fault {
        let thread = self.name_thread(group, lane);
        let region = self.region(group, access.region);
        let fix = match region.space {
            Space::Global => "write the element first, or declare the buffer with `inout` and give it a value",
            Space::Shared | Space::Local => "write every element that is read: these arrays do not start at zero",
        };
        let message = format!("{thread} reads {}, which nothing has written", region.describe(offset, access.size));
        Fault::new(Kind::Uninitialized, access.site, message, fix)
    }

    /// Reports `fault` once the launch has ended, unless a race in `region` explains it.
    pub fn note_undefined_use(&mut self, region: Option<RegionId>, fault: Fault) {
        self.undefined_use.get_or_insert((region, fault));
    }

    pub fn has_undefined_use(&self) -> bool {
        self.undefined_use.is_some()
    }

    /// All of the workgroup's threads have met.
    pub fn barrier(&mut self, group: &mut Group) {
        self.clock.barrier(&mut group.clock);
    }

    /// Only these threads have met.
    pub fn meet(&mut self, group: &mut Group, lanes: Mask) {
        let mut flag = Flag::default();
        self.clock.arrive(&group.clock, lanes, &mut flag);
        self.clock.depart(&mut group.clock, lanes, flag);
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
    fn visit<'a>(
        &'a mut self,
        group: &'a mut Group,
        access: &'a Access,
        active: &'a Active,
        offsets: &'a [u64],
        writes: bool,
    ) -> Result<Visit<'a>, Fault> {
        let region = match access.region {
            RegionId::Global(index) => &mut self.globals[index],
            RegionId::Group(index) => &mut group.regions[index],
        };
        let judge = Judge { clock: &mut self.clock, group: &mut group.clock, shared: region.space == Space::Shared };
        let tracked = region.writable && region.space != Space::Local;
        if tracked {
            region.history.prepare(region.len, access.size, access.strength, judge.shared);
        }
        let visit = Visit {
            region,
            judge,
            geometry: &self.geometry,
            raced_in: &mut self.raced_in,
            access,
            active,
            offsets,
            tracked,
        };
        visit.check_addresses(writes)?;
        Ok(visit)
    }
}

/// One instruction's accesses to one region.
struct Visit<'a> {
    region: &'a mut Region,
    judge: Judge<'a>,
    geometry: &'a Geometry,
    raced_in: &'a mut Option<RegionId>,
    access: &'a Access,
    active: &'a Active,
    offsets: &'a [u64],
    /// Races are possible here.
    tracked: bool,
}

impl Visit<'_> {
    fn check_addresses(&self, writes: bool) -> Result<(), Fault> {
        let Access { size, align, site, .. } = *self.access;
        let starts = (self.region.len + 1).saturating_sub(size) as u64;
        let forbidden = writes && !self.region.writable;
        let is_bad = |offset: u64| (offset >= starts) | (offset & (align as u64 - 1) != 0) | forbidden;
        if !self.offsets[self.active.span.clone()].iter().fold(false, |any, &offset| any | is_bad(offset)) {
            return Ok(());
        }
        let Some(lane) = self.active.lanes().find(|&lane| is_bad(self.offsets[lane])) else { return Ok(()) };

        let offset = self.offsets[lane];
        let deed = format!("{} {} {}", self.thread(lane), verb(writes), self.region.describe(offset, size));
        Err(if offset >= starts {
            let message = format!("{deed}, but {}", self.region.describe_extent(size));
            Fault::new(
                Kind::OutOfBounds,
                site,
                message,
                "guard the access: the last workgroup often has more threads than there are elements",
            )
        } else if forbidden {
            Fault::new(
                Kind::OutOfBounds,
                site,
                format!("{deed}, which is read-only"),
                "if the kernel is meant to change this buffer, declare it with `inout`",
            )
        } else {
            let message =
                format!("{deed} with an access that needs a multiple of {align} bytes, but it lies at byte {offset}");
            Fault::new(
                Kind::Misaligned,
                site,
                message,
                "pad the rows, or use narrower accesses where the address is not aligned",
            )
        })
    }

    fn load<const SIZE: usize>(&mut self, values: &mut [u64]) -> Result<bool, Fault> {
        let (buffer, stride, offsets) = (&self.region.buffer, self.region.stride(), self.offsets);
        let (data, span) = (buffer.data().as_slice(), self.active.span.clone());
        if self.active.dense && stride == 0 {
            for (value, &offset) in values[span.clone()].iter_mut().zip(&offsets[span]) {
                *value = buffer::read::<SIZE>(data, offset as usize);
            }
        } else {
            for lane in self.active.lanes() {
                values[lane] = buffer::read::<SIZE>(data, lane * stride + offsets[lane] as usize);
            }
        }
        let undefined = !buffer.is_all_defined()
            && self
                .active
                .lanes()
                .any(|lane| buffer.undefined_bytes(lane * stride + offsets[lane] as usize, SIZE) != 0);
        if self.tracked {
            for lane in self.active.lanes() {
                let (offset, stamp) = (offsets[lane] as usize, self.stamp(lane));
                self.observe(lane, offset);
                self.region
                    .history
                    .read(offset, SIZE, stamp, &mut self.judge)
                    .map_err(|race| self.race(race, lane, false))?;
            }
        }
        Ok(undefined)
    }

    fn store<const SIZE: usize>(&mut self, values: &[u64]) -> Result<(), Fault> {
        if self.access.strength != Strength::Plain {
            return self.active.lanes().try_for_each(|lane| self.write::<SIZE>(lane, values[lane], false));
        }
        let (stride, first) = (self.region.stride(), self.stamp(0));
        let mut writer = self.region.buffer.writer();
        for lane in self.active.lanes() {
            let offset = lane * stride + self.offsets[lane] as usize;
            if self.tracked {
                let unchanged = (buffer::read::<SIZE>(writer.data, offset) ^ values[lane]) << (64 - SIZE * 8) == 0;
                if let Err(race) =
                    self.region.history.write(offset, SIZE, Stamp(first.0 | lane as u64), unchanged, &mut self.judge)
                {
                    return Err(self.race(race, lane, true));
                }
            }
            writer.write::<SIZE>(offset, values[lane]);
        }
        Ok(())
    }

    fn update<const SIZE: usize>(
        &mut self,
        update: &mut dyn FnMut(usize, u64) -> Option<u64>,
    ) -> Result<Option<usize>, Fault> {
        let mut undefined = None;
        for lane in self.active.lanes() {
            let offset = lane * self.region.stride() + self.offsets[lane] as usize;
            if self.region.buffer.undefined_bytes(offset, SIZE) != 0 {
                undefined.get_or_insert(lane);
            }
            self.observe(lane, offset);
            match update(lane, buffer::read::<SIZE>(self.region.buffer.data(), offset)) {
                Some(value) => self.write::<SIZE>(lane, value, true)?,
                None if self.tracked => {
                    let stamp = self.stamp(lane);
                    self.region
                        .history
                        .read(offset, SIZE, stamp, &mut self.judge)
                        .map_err(|race| self.race(race, lane, false))?;
                }
                None => {}
            }
        }
        Ok(undefined)
    }

    /// One lane's atomic write. An update passes on what earlier writers published; a store does not.
    fn write<const SIZE: usize>(&mut self, lane: usize, value: u64, is_update: bool) -> Result<(), Fault> {
        let offset = lane * self.region.stride() + self.offsets[lane] as usize;
        self.region.buffer.writer().write::<SIZE>(offset, value);
        if !self.tracked {
            return Ok(());
        }
        let mut stamp = self.stamp(lane);
        // After a fence, a volatile store is meant as a flag, even for the same warp.
        if stamp.strength() == Strength::Volatile && self.judge.clock.has_fenced(self.judge.group, lane) {
            stamp = Stamp::new(stamp.time(), stamp.site(), Strength::Atomic(Scope::Workgroup), lane);
        }
        self.region
            .history
            .write(offset, SIZE, stamp, false, &mut self.judge)
            .map_err(|race| self.race(race, lane, true))?;
        if let Some(scope) = self.access.scope().filter(|_| self.judge.clock.fine) {
            let flag = self.region.flags.entry(offset).or_default();
            if !is_update {
                *flag = Flag::default();
            }
            self.judge.clock.publish(self.judge.group, lane, scope, self.access.release, flag);
        }
        Ok(())
    }

    #[inline]
    fn observe(&mut self, lane: usize, offset: usize) {
        if self.access.strength != Strength::Plain
            && let Some(&flag) = self.region.flags.get(&offset)
        {
            self.judge.clock.observe(self.judge.group, lane, self.access.acquire, flag);
        }
    }

    #[inline]
    fn stamp(&self, lane: usize) -> Stamp {
        Stamp::new(self.judge.clock.now, self.access.site, self.access.strength, lane)
    }

    fn thread(&self, lane: usize) -> String {
        self.geometry.name_thread(self.judge.group.id, lane)
    }

    #[cold]
    fn race(&mut self, Race { earlier, wrote }: Race, lane: usize, writes: bool) -> Fault {
        *self.raced_in = Some(self.access.region);
        let group = self.judge.clock.group_of(earlier);
        let both_atomic = earlier.strength() != Strength::Plain && self.access.strength != Strength::Plain;
        let fix = match group == self.judge.group.id {
            true if earlier.thread() / 32 == lane / 32 => {
                "put a barrier between the two, or make both atomic: the lanes of a warp do not run in lockstep"
            }
            true => "put a barrier between the two, or make both atomic",
            false if both_atomic => {
                "give the atomics device scope: one of block scope is not atomic to other workgroups"
            }
            false => "a barrier does not order workgroups: use atomics, a grid barrier or a second launch",
        };
        let message = format!(
            "{} {} {} and {} {} it, with nothing to order them",
            self.thread(lane),
            verb(writes),
            self.region.describe(self.offsets[lane], self.access.size),
            self.geometry.name_thread(group, earlier.thread()),
            verb(wrote),
        );
        Fault::new(Kind::Race, self.access.site, message, fix)
            .related(if wrote { "the other thread's write" } else { "the other thread's read" }, earlier.site())
    }
}

fn verb(writes: bool) -> &'static str {
    if writes { "writes" } else { "reads" }
}
