//! One instruction's accesses to one region: their bounds, their bytes, and their races.

use super::{
    Access, Fault, Loaded, Region, RegionId, Scope, Strength, buffer,
    clock::ReleaseClock,
    history::{Epoch, Race, RaceContext},
};
use crate::{
    finding::{Direction, Violation},
    lanes::{Active, Geometry, WARP, transfer},
};

pub(super) struct CheckedAccess<'a> {
    pub region: &'a mut Region,
    pub context: RaceContext<'a>,
    pub geometry: &'a Geometry,
    pub raced_in: &'a mut Option<RegionId>,
    pub access: &'a Access,
    pub active: &'a Active,
    pub offsets: &'a [u64],
    /// Races are possible here.
    pub tracked: bool,
    /// The lanes are neighbours, and so are their elements.
    pub contiguous: bool,
}

impl CheckedAccess<'_> {
    pub fn check_addresses(&mut self, direction: Direction) -> Result<(), Fault> {
        let Access { size, align, .. } = *self.access;
        let starts = (self.region.len + 1).saturating_sub(size) as u64;
        let forbidden = direction == Direction::Write && !self.region.writable;
        let is_bad = |offset: u64| (offset >= starts) | (offset & (align as u64 - 1) != 0) | forbidden;
        let offsets = &self.offsets[self.active.span.clone()];
        if let (true, [first, .., last]) = (self.active.dense && align == size && self.region.stride() == 0, offsets) {
            self.contiguous = last.wrapping_sub(*first) == ((offsets.len() - 1) * size) as u64
                && !is_bad(*first)
                && !is_bad(*last)
                && transfer::have_step(offsets, size as u64);
            if self.contiguous {
                self.region.fetch((*first as usize..*last as usize).step_by(buffer::PAGE).chain([*last as usize]));
                return Ok(());
            }
        }
        if (forbidden || !transfer::are_within(offsets, starts, align as u64))
            && let Some(lane) = self.active.lanes().find(|&lane| is_bad(self.offsets[lane]))
        {
            return Err(self.bad_address(lane, starts, direction));
        }
        self.region.fetch(self.active.lanes().map(|lane| self.offsets[lane] as usize));
        Ok(())
    }

    #[cold]
    fn bad_address(&self, lane: usize, starts: u64, direction: Direction) -> Fault {
        let element = self.region.element(self.offsets[lane], self.access.size);
        let violation = match direction {
            _ if self.offsets[lane] >= starts => Violation::OutOfBounds(direction, element),
            Direction::Write if !self.region.writable => Violation::ReadOnly(element),
            _ => Violation::Misaligned { direction, element, align: self.access.align },
        };
        self.fault(lane, violation)
    }

    pub fn load<const SIZE: usize>(&mut self, values: &mut [u64]) -> Result<Loaded, Fault> {
        let (buffer, stride, offsets) = (&self.region.buffer, self.region.stride(), self.offsets);
        let (data, span) = (buffer.data().as_slice(), self.active.span.clone());
        self.region.note_loads(self.active.lanes().map(|lane| offsets[lane] as usize), SIZE);
        // While only full barriers order things, two readers of an element stand for any number.
        let two_suffice = !self.context.clock.has_partial_sync && self.access.strength == Strength::Plain;
        let is_broadcast =
            two_suffice && !self.contiguous && stride == 0 && transfer::have_step(&offsets[span.clone()], 0);
        let lanes_to_check = if is_broadcast { 2 } else { usize::MAX };
        let undefined = if let Some(bytes) = self.contiguous_bytes() {
            transfer::widen::<SIZE>(&mut values[span], &data[bytes.clone()]);
            buffer.first_undefined(bytes).is_some()
        } else {
            let place = |lane: usize| lane * stride + offsets[lane] as usize;
            if self.active.dense && stride == 0 {
                transfer::gather::<SIZE>(&mut values[span.clone()], &offsets[span], data);
            } else {
                self.active.lanes().for_each(|lane| values[lane] = buffer::read::<SIZE>(data, place(lane)));
            }
            !buffer.is_all_defined()
                && self.active.lanes().take(lanes_to_check).any(|lane| buffer.undefined_bytes(place(lane), SIZE) != 0)
        };
        if self.tracked {
            let mut latest = [usize::MAX; 2];
            for lane in self.note_whole_warps(Direction::Read).lanes().take(lanes_to_check) {
                let offset = offsets[lane] as usize;
                if two_suffice && latest == [offset; 2] {
                    continue;
                }
                latest = [offset, latest[0]];
                self.observe(lane, offset);
                self.note_read(lane, offset, SIZE)?;
            }
        }
        Ok(if undefined { Loaded::PartlyUndefined } else { Loaded::Defined })
    }

    pub fn store<const SIZE: usize>(&mut self, values: &[u64]) -> Result<(), Fault> {
        if self.access.strength != Strength::Plain {
            return self.active.lanes().try_for_each(|lane| self.write::<SIZE>(lane, values[lane], false));
        }
        let (stride, first, bytes) = (self.region.stride(), self.epoch(0), self.contiguous_bytes());
        let unchecked = if self.tracked { self.note_whole_warps(Direction::Write) } else { Active::NONE };
        let mut writer = self.region.buffer.writer();
        if let Some(bytes) = bytes.filter(|_| unchecked.is_empty()) {
            transfer::narrow::<SIZE>(writer.claim(bytes), &values[self.active.span.clone()]);
            return Ok(());
        }
        for lane in self.active.lanes() {
            let offset = lane * stride + self.offsets[lane] as usize;
            if unchecked.mask.contains(lane) {
                let unchanged = (buffer::read::<SIZE>(writer.data, offset) ^ values[lane]) << (64 - SIZE * 8) == 0;
                if let Err(race) =
                    self.region.history.write(offset, SIZE, Epoch(first.0 | lane as u64), unchanged, &mut self.context)
                {
                    return Err(self.race(race, lane, Direction::Write));
                }
            }
            writer.write::<SIZE>(offset, values[lane]);
        }
        Ok(())
    }

    fn contiguous_bytes(&self) -> Option<std::ops::Range<usize>> {
        let start = self.offsets[self.active.span.start] as usize;
        self.contiguous.then(|| start..start + self.active.span.len() * self.access.size)
    }

    /// Notes the warps whose accesses can be judged as one, and gives the lanes that are left. It
    /// stops at the first that cannot, so that accesses are still noted in the order of their lanes.
    #[inline]
    fn note_whole_warps(&mut self, direction: Direction) -> Active {
        let (span, size, mut left) = (&self.active.span, self.access.size, self.active.mask);
        for first in (span.start / WARP * WARP..span.end).step_by(WARP) {
            let present = left.warp(first / WARP);
            let is_regular = present == u32::MAX
                && self.access.strength == Strength::Plain
                && (self.contiguous || transfer::have_step(&self.offsets[first..first + WARP], size as u64));
            let epoch = self.epoch(first);
            if is_regular
                && self.region.history.note_warp(self.offsets[first] as usize, size, epoch, direction, &self.context)
            {
                left.remove_warp(first / WARP);
            } else if present != 0 {
                return Active::new(left);
            }
        }
        Active::NONE
    }

    pub fn update<const SIZE: usize>(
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
                None if self.tracked => self.note_read(lane, offset, SIZE)?,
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
        let mut epoch = self.epoch(lane);
        // After a fence, a volatile store is meant as a flag, even for the same warp.
        if epoch.strength() == Strength::Volatile && self.context.clock.has_fenced(self.context.group, lane) {
            epoch = Epoch::new(epoch.time(), epoch.site(), Strength::Atomic(Scope::Workgroup), lane);
        }
        self.region
            .history
            .write(offset, SIZE, epoch, false, &mut self.context)
            .map_err(|race| self.race(race, lane, Direction::Write))?;
        if !self.context.shared {
            self.region.history.note_branching_atomic(offset, SIZE, self.access.reaches_condition.then_some(epoch));
        }
        if let Some(scope) = self.access.scope().filter(|_| self.context.clock.has_partial_sync) {
            let released = self.region.releases.entry(offset).or_default();
            if !is_update {
                *released = ReleaseClock::default();
            }
            self.context.clock.publish(self.context.group, lane, scope, self.access.release, released);
        }
        Ok(())
    }

    #[inline]
    fn observe(&mut self, lane: usize, offset: usize) {
        if self.access.strength != Strength::Plain
            && let Some(&released) = self.region.releases.get(&offset)
        {
            self.context.clock.observe(self.context.group, lane, self.access.acquire, released);
        }
    }

    #[inline]
    fn epoch(&self, lane: usize) -> Epoch {
        Epoch::new(self.context.clock.now, self.access.site, self.access.strength, lane)
    }

    #[inline]
    fn note_read(&mut self, lane: usize, offset: usize, size: usize) -> Result<(), Fault> {
        let epoch = self.epoch(lane);
        let read = self.region.history.read(offset, size, epoch, &mut self.context);
        read.map_err(|race| self.race(race, lane, Direction::Read))
    }

    fn fault(&self, lane: usize, violation: Violation) -> Fault {
        Fault::of(self.geometry.thread(self.context.group.id, lane), violation, self.access.site)
    }

    #[cold]
    fn race(&mut self, Race { earlier, direction: theirs }: Race, lane: usize, direction: Direction) -> Fault {
        *self.raced_in = Some(self.access.region);
        let other = (self.geometry.thread(self.context.clock.group_of(earlier), earlier.thread()), theirs);
        let both_atomic = earlier.strength() != Strength::Plain && self.access.strength != Strength::Plain;
        let element = self.region.element(self.offsets[lane], self.access.size);
        self.fault(lane, Violation::Race { direction, element, other, both_atomic }).related(earlier.site())
    }
}
