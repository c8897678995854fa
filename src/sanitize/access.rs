//! One instruction's accesses to one region: their bounds, their bytes, and their place in the shadow and the order.

use super::{
    Access, Loaded, Region, Strength, buffer,
    log::{Key, Log},
    order::Gap,
    shadow::{Class, Entry, Epoch, Layout, RaceContext, Tag, Visit},
    whole::Reach,
};
use crate::{
    finding::{Direction, Violation},
    lanes::{Active, Geometry, Mask, transfer},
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
    /// Of the lanes whose addresses are right.
    pub reach: Reach,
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
        let (offsets, len) = (self.offsets, self.region.len);
        let mut reach = Reach::of(active, offsets, (size, align), len).filter(|_| !forbidden);
        let bad = reach.is_none().then(|| Mask::from_iter(active.lanes().filter(|&lane| is_bad(offsets[lane]))));
        if let Some(bad) = bad {
            bad.iter().for_each(|lane| self.bad_address(lane, offsets[lane], starts, direction));
            reach = Reach::of(&Active::new(active.mask - bad), offsets, (size, align), len);
        }
        if let Some(Reach { bytes, is_run }) = reach {
            self.reach = Reach { bytes, is_run: is_run && self.region.stride() == 0 };
        }
        match &self.reach {
            Reach { bytes, is_run: true } => {
                self.region.fetch(bytes.clone().step_by(buffer::PAGE).chain([bytes.end - 1]), direction)
            }
            _ => self
                .region
                .fetch(active.lanes().map(|it| offsets[it]).filter(|&it| it < starts).map(|it| it as usize), direction),
        }
        bad
    }

    /// Tells the journal of accesses to these bytes, if the region has one. With a layout they may be deferred, and are
    /// then no longer tracked here.
    #[inline]
    pub fn tell_journal(&mut self, bytes: Range<usize>, active: &Active, direction: Direction, layout: Option<Layout>) {
        if !(self.tracked && self.region.has_journal()) {
            return;
        }
        let epoch = self.epoch(0);
        let is_generic_write = direction == Direction::Write && !epoch.is_async() && !self.access.is_mbarrier;
        let visit = &Visit { bytes, active, epoch, class: self.class, direction, is_generic_write };
        self.tracked = !layout.is_some_and(|layout| self.region.history.defer(visit, layout, &mut self.context));
        if self.tracked {
            self.region.history.announce(visit, &self.context);
        }
    }

    /// Before [`Self::update`]. A reduction tells nobody anything, unless releases are followed.
    pub fn defer_updates(&mut self, active: &Active) {
        let is_silent = self.class == Class::Atomic
            && !(self.access.observes() || self.access.is_swap || self.context.clock.has_partial_sync);
        let layout = is_silent.then_some(Layout::Lanes { width: self.access.size, offsets: self.offsets });
        self.tell_journal(self.reach.bytes.clone(), active, Direction::Write, layout);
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
        self.tell_journal(self.reach.bytes.clone(), active, Direction::Read, None);
        let (buffer, stride, offsets) = (&self.region.buffer, self.region.stride(), self.offsets);
        let (data, span) = (buffer.data().as_slice(), active.span.clone());
        self.region.note_loads(active.lanes().map(|lane| offsets[lane] as usize), SIZE);
        // While only full barriers order things, two readers of an element stand for any number.
        let two_suffice = !self.context.clock.has_partial_sync
            && !self.region.history.is_detailed
            && self.class == Class::Weak
            && self.access.strength != Strength::Async;
        let is_broadcast =
            two_suffice && !self.reach.is_run && stride == 0 && transfer::have_step(&offsets[span.clone()], 0);
        let lanes_to_check = if is_broadcast { 2 } else { usize::MAX };
        let undefined = if buffer.repeats() {
            active
                .lanes()
                .for_each(|lane| values[lane] = buffer::read::<SIZE>(data, offsets[lane] as usize % data.len()));
            false
        } else if let Some(bytes) = self.run() {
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
            for lane in active.lanes().take(lanes_to_check) {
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
        self.tell_journal(self.reach.bytes.clone(), active, Direction::Write, None);
        if self.access.strength.is_strong() {
            return active.lanes().for_each(|lane| self.write_strong::<SIZE>(lane, values[lane], false));
        }
        let (stride, offsets, bytes) = (self.region.stride(), self.offsets, self.run());
        if !self.region.releases.is_empty() {
            active.lanes().for_each(|lane| _ = self.region.releases.remove(&(offsets[lane] as usize)));
        }
        let (label, class, now) = (self.access.into(), self.class, self.epoch(0).time());
        let mut writer = self.region.buffer.writer();
        if let Some(bytes) = bytes.filter(|_| !self.tracked) {
            return transfer::narrow::<SIZE>(writer.claim(bytes), &values[active.span.clone()]);
        }
        for lane in active.lanes() {
            let offset = lane * stride + offsets[lane] as usize;
            let unchanged = holds::<SIZE>(writer.data, offset, values[lane]);
            writer.write::<SIZE>(offset, values[lane]);
            if self.tracked {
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

    fn run(&self) -> Option<Range<usize>> {
        self.reach.is_run.then(|| self.reach.bytes.clone())
    }

    /// Gives the first lane that met an undefined value.
    pub fn update<const SIZE: usize>(
        &mut self,
        active: &Active,
        update: &mut dyn FnMut(usize, u64) -> Option<u64>,
    ) -> Option<usize> {
        let mut undefined = None;
        if !self.tracked && self.region.are_defined(active, self.offsets, SIZE) {
            let data = self.region.buffer.writer().data;
            for (lane, offset) in active.lanes().map(|lane| (lane, self.offsets[lane] as usize)) {
                let Some(value) = update(lane, buffer::read::<SIZE>(data, offset)) else { continue };
                self.effects.has_changed_value |= !holds::<SIZE>(data, offset, value);
                data[offset..offset + SIZE].copy_from_slice(&value.to_le_bytes()[..SIZE]);
            }
            return None;
        }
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
