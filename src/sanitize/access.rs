//! One instruction's accesses to one region: their bounds, their bytes, and their place in the shadow and the order.

use super::{
    Access, Loaded, Region, Strength, buffer,
    log::{Key, Log},
    order::Gap,
    shadow::{Class, Entry, Epoch, RaceContext, Tag},
};
use crate::{
    finding::{Direction, Violation},
    lanes::{Active, Geometry, Mask, WARP, transfer},
};
use std::ops::Range;

/// A lane, and the offset of its access.
pub(super) type Place = (usize, usize);

pub(super) struct CheckedAccess<'a> {
    pub region: &'a mut Region,
    pub context: RaceContext<'a>,
    pub log: &'a mut Log,
    pub geometry: &'a Geometry,
    pub access: &'a Access,
    pub offsets: &'a [u64],
    pub tag: Tag,
    pub class: Class,
    /// Races are looked for here.
    pub tracked: bool,
    /// The lanes are neighbours, and so are their elements.
    pub contiguous: bool,
    pub effects: Effects,
}

/// What an instruction's accesses mean for the pass as a whole.
#[derive(Default)]
pub(super) struct Effects {
    pub has_error: bool,
    /// Only a detailed history can judge what this one has seen.
    pub needs_detail: bool,
    /// A strong write has changed a value.
    pub has_changed_value: bool,
    /// A conflict between workgroups was excused by a value that another order might change.
    pub depends_on_schedule: bool,
}

impl CheckedAccess<'_> {
    /// Reports the lanes whose addresses are wrong, and gives them.
    #[inline]
    pub fn check_addresses(&mut self, active: &Active, direction: Direction) -> Option<Mask> {
        let Access { size, align, .. } = *self.access;
        let starts = (self.region.len + 1).saturating_sub(size) as u64;
        let forbidden = direction == Direction::Write && !self.region.writable;
        let is_bad = |offset: u64| (offset >= starts) | (offset & (align as u64 - 1) != 0) | forbidden;
        let offsets = &self.offsets[active.span.clone()];
        if let (true, [first, .., last]) = (active.dense && align == size && self.region.stride() == 0, offsets) {
            self.contiguous = last.wrapping_sub(*first) == ((offsets.len() - 1) * size) as u64
                && !is_bad(*first)
                && !is_bad(*last)
                && transfer::have_step(offsets, size as u64);
            if self.contiguous {
                self.region.fetch((*first as usize..*last as usize).step_by(buffer::PAGE).chain([*last as usize]));
                return None;
            }
        }
        let offsets = self.offsets;
        let bad = (forbidden || !transfer::are_within(&offsets[active.span.clone()], starts, align as u64))
            .then(|| Mask::from_iter(active.lanes().filter(|&lane| is_bad(offsets[lane]))))
            .filter(|bad| !bad.is_empty());
        bad.iter().flat_map(Mask::iter).for_each(|lane| self.bad_address(lane, offsets[lane], starts, direction));
        self.region.fetch(active.lanes().map(|lane| offsets[lane]).filter(|&it| it < starts).map(|it| it as usize));
        bad
    }

    #[cold]
    pub fn bad_address(&mut self, lane: usize, offset: u64, starts: u64, direction: Direction) {
        use crate::finding::Kind;
        let (size, Access { align, site, .. }) = (self.access.shown_size(), *self.access);
        let is_read_only = direction == Direction::Write && !self.region.writable && offset < starts;
        let is_misaligned = !is_read_only && offset < self.region.len as u64 && !offset.is_multiple_of(align as u64);
        let key = Key::Other(if is_misaligned { Kind::Misaligned } else { Kind::OutOfBounds }, Some(site));
        self.effects.has_error = true;
        if !self.log.has(key) {
            let element = self.region.element(offset, size);
            let violation = match is_misaligned {
                true => Violation::Misaligned { direction, element, align },
                false if is_read_only => Violation::ReadOnly(element),
                false => Violation::OutOfBounds(direction, element),
            };
            self.log.add_next(key, self.fault(lane, violation), None);
        }
    }

    pub fn load<const SIZE: usize>(&mut self, active: &Active, values: &mut [u64]) -> Loaded {
        let (buffer, stride, offsets) = (&self.region.buffer, self.region.stride(), self.offsets);
        let (data, span) = (buffer.data().as_slice(), active.span.clone());
        self.region.note_loads(active.lanes().map(|lane| offsets[lane] as usize), SIZE);
        // While only full barriers order things, two readers of an element stand for any number.
        let two_suffice = !self.context.clock.has_partial_sync
            && !self.region.history.is_detailed
            && self.class == Class::Weak
            && self.access.strength != Strength::Async;
        let is_broadcast =
            two_suffice && !self.contiguous && stride == 0 && transfer::have_step(&offsets[span.clone()], 0);
        let lanes_to_check = if is_broadcast { 2 } else { usize::MAX };
        let undefined = if buffer.repeats() {
            active
                .lanes()
                .for_each(|lane| values[lane] = buffer::read::<SIZE>(data, offsets[lane] as usize % data.len()));
            false
        } else if let Some(bytes) = self.contiguous_bytes(active) {
            transfer::widen::<SIZE>(&mut values[span], &data[bytes.clone()]);
            buffer.first_undefined(bytes).is_some()
        } else {
            let place = |lane: usize| lane * stride + offsets[lane] as usize;
            if active.dense && stride == 0 {
                transfer::gather::<SIZE>(&mut values[span.clone()], &offsets[span], data);
            } else {
                active.lanes().for_each(|lane| values[lane] = buffer::read::<SIZE>(data, place(lane)));
            }
            !buffer.is_all_defined()
                && active.lanes().take(lanes_to_check).any(|lane| buffer.undefined_bytes(place(lane), SIZE) != 0)
        };
        if self.tracked {
            let (mut latest, observes) = ([usize::MAX; 2], self.access.observes());
            if observes {
                self.context.clock.tick();
            }
            for lane in self.note_whole_warps(active, Direction::Read).lanes().take(lanes_to_check) {
                let offset = offsets[lane] as usize;
                if two_suffice && latest == [offset; 2] {
                    continue;
                }
                latest = [offset, latest[0]];
                if observes {
                    self.observe(lane, offset, Gap::AcquireAfterLoad);
                } else if self.access.strength == Strength::NonCoherent {
                    self.require_unwritten(lane);
                }
                self.note_read(lane, offset..offset + SIZE);
            }
        }
        if undefined { Loaded::PartlyUndefined } else { Loaded::Defined }
    }

    pub fn store<const SIZE: usize>(&mut self, active: &Active, values: &[u64]) {
        if self.access.strength.is_strong() {
            return active.lanes().for_each(|lane| self.write_strong::<SIZE>(lane, values[lane], false));
        }
        let (stride, offsets, bytes) = (self.region.stride(), self.offsets, self.contiguous_bytes(active));
        if !self.region.releases.is_empty() {
            active.lanes().for_each(|lane| _ = self.region.releases.remove(&(offsets[lane] as usize)));
        }
        let unchecked = if self.tracked { self.note_whole_warps(active, Direction::Write) } else { Active::NONE };
        let (label, class, now) = (self.access.into(), self.class, self.epoch(0).time());
        let mut writer = self.region.buffer.writer();
        if let Some(bytes) = bytes.filter(|_| unchecked.is_empty()) {
            return transfer::narrow::<SIZE>(writer.claim(bytes), &values[active.span.clone()]);
        }
        for lane in active.lanes() {
            let offset = lane * stride + offsets[lane] as usize;
            let unchanged = holds::<SIZE>(writer.data, offset, values[lane]);
            writer.write::<SIZE>(offset, values[lane]);
            if unchecked.mask.contains(lane) {
                let epoch = Epoch::new(now, self.tag, lane);
                let entry = Entry { epoch, label, class, observes: false, is_excused: false };
                self.region.history.write(offset..offset + SIZE, &entry, unchanged, &mut self.context);
                if !self.context.conflicts.is_empty() {
                    self.judge_conflicts((lane, offset), Direction::Write, unchanged);
                    writer = self.region.buffer.writer();
                }
            }
        }
    }

    fn contiguous_bytes(&self, active: &Active) -> Option<Range<usize>> {
        let start = self.offsets[active.span.start] as usize;
        self.contiguous.then(|| start..start + active.span.len() * self.access.size)
    }

    /// Notes the warps whose accesses can be judged as one, and gives the lanes that are left. It
    /// stops at the first that cannot, so that accesses are still noted in the order of their lanes.
    #[inline]
    fn note_whole_warps(&mut self, active: &Active, direction: Direction) -> Active {
        let (span, size) = (&active.span, self.access.size);
        if (self.access.strength, self.class) != (Strength::Plain, Class::Weak) || self.access.by.is_some() {
            return active.clone();
        }
        let now = self.context.clock.now;
        for first in (span.start / WARP..span.end.div_ceil(WARP)).map(|warp| warp * WARP) {
            let (present, offset) = (active.mask.warp(first / WARP), self.offsets[first] as usize);
            let is_noted = present == 0
                || present == u32::MAX
                    && (self.contiguous || transfer::have_step(&self.offsets[first..first + WARP], size as u64))
                    && self.region.history.note_warp(
                        offset..offset + size,
                        Epoch::new(now, self.tag, first),
                        direction,
                        &self.context,
                    );
            if !is_noted {
                return if first <= span.start {
                    active.clone()
                } else {
                    Active::new(active.mask - Mask::first(first))
                };
            }
        }
        Active::NONE
    }

    /// Gives the first lane that met an undefined value.
    pub fn update<const SIZE: usize>(
        &mut self,
        active: &Active,
        update: &mut dyn FnMut(usize, u64) -> Option<u64>,
    ) -> Option<usize> {
        let mut undefined = None;
        for lane in active.lanes() {
            let offset = lane * self.region.stride() + self.offsets[lane] as usize;
            if self.region.buffer.undefined_bytes(offset, SIZE) != 0 {
                undefined.get_or_insert(lane);
            }
            if self.tracked && self.access.observes() {
                self.context.clock.tick();
                self.observe(lane, offset, Gap::AcquireAfterUpdate);
            }
            match update(lane, buffer::read::<SIZE>(self.region.buffer.data(), offset)) {
                Some(value) => self.write_strong::<SIZE>(lane, value, true),
                None if self.tracked => self.note_read(lane, offset..offset + SIZE),
                None => {}
            }
        }
        undefined
    }

    /// An update passes on what earlier writers have released, and a store does not.
    fn write_strong<const SIZE: usize>(&mut self, lane: usize, value: u64, is_update: bool) {
        let offset = lane * self.region.stride() + self.offsets[lane] as usize;
        let unchanged = holds::<SIZE>(self.region.buffer.data(), offset, value);
        self.effects.has_changed_value |= !unchanged;
        self.region.buffer.writer().write::<SIZE>(offset, value);
        if !self.tracked {
            return;
        }
        self.note_write(lane, offset..offset + SIZE, unchanged && self.access.strength == Strength::Volatile);
        let RaceContext { clock, group, .. } = &mut self.context;
        if let Some(scope) = self
            .access
            .strength
            .scope()
            .filter(|_| clock.has_partial_sync && self.access.by.is_none() && !self.access.is_mbarrier)
        {
            let earlier = self.region.releases.get(&offset).copied().filter(|_| is_update);
            self.region.releases.insert(offset, clock.publish(group, (lane, offset), (self.access, scope), earlier));
        }
    }

    fn observe(&mut self, lane: usize, offset: usize, gap: Gap) {
        self.region.locations.note_read(offset, self.access).into_iter().for_each(|idiom| self.log.count(idiom, 1));
        let RaceContext { clock, group, .. } = &mut self.context;
        if let Some(scope) = self.access.strength.scope().filter(|_| clock.has_partial_sync) {
            clock.observe(group, (lane, offset), (self.access, scope), self.region.releases.get(&offset).copied(), gap);
        }
    }

    #[inline]
    pub fn epoch(&self, lane: usize) -> Epoch {
        Epoch::new(self.access.by.map_or(self.context.clock.now, |it| it.time), self.tag, lane)
    }

    #[inline]
    fn entry(&self, (lane, offset): Place) -> Entry {
        Entry {
            epoch: self.epoch(lane),
            label: self.access.into(),
            class: self.class,
            observes: self.access.observes(),
            is_excused: self.class != Class::Weak && self.region.locations.excuses_all(offset),
        }
    }

    #[inline]
    pub fn note_write(&mut self, lane: usize, bytes: Range<usize>, unchanged: bool) {
        let place = (lane, bytes.start);
        self.region.history.write(bytes, &self.entry(place), unchanged, &mut self.context);
        if !self.context.conflicts.is_empty() {
            self.judge_conflicts(place, Direction::Write, unchanged);
        }
    }

    #[inline]
    pub fn note_read(&mut self, lane: usize, bytes: Range<usize>) {
        let place = (lane, bytes.start);
        self.region.history.read(bytes, &self.entry(place), &mut self.context);
        if !self.context.conflicts.is_empty() {
            self.judge_conflicts(place, Direction::Read, false);
        }
    }

    pub(super) fn fault(&self, lane: usize, violation: Violation) -> super::Fault {
        super::Fault::of(self.geometry.thread(self.context.group.id, lane), violation, self.access.site)
    }
}

#[inline]
fn holds<const SIZE: usize>(data: &[u8], offset: usize, value: u64) -> bool {
    (buffer::read::<SIZE>(data, offset) ^ value) << (64 - SIZE * 8) == 0
}
