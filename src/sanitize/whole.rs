//! Loads and stores that plainly have no finding. They are judged as a whole, with all lanes and all elements of a vector.
//!
//! Nothing here reports anything. Where there is any doubt, the engine makes the access one
//! element at a time, which finds out.

use super::{
    Access, Memory, Purpose, Region, RegionId, Strength,
    buffer::{self, PAGE, Writer},
    memory::sized,
    shadow::{Class, Epoch, Layout, RaceContext, Visit},
};
use crate::{
    finding::Direction,
    lanes::{Active, Space, transfer},
};
use std::ops::Range;

/// The bytes from the lowest lane's to the highest's, if all lie in a region and are aligned.
#[derive(Clone)]
pub(super) struct Reach {
    pub bytes: Range<usize>,
    /// The lanes are neighbours, and so are their bytes.
    pub is_run: bool,
}

impl Reach {
    /// Each lane takes `width` bytes, at a multiple of the power of two `align`.
    #[inline]
    pub fn of(active: &Active, offsets: &[u64], (width, align): (usize, usize), len: usize) -> Option<Self> {
        let own = &offsets[active.span.clone()];
        let (first, last) = (*own.first()?, *own.last()?);
        let is_run = active.dense
            && align == width
            && last.wrapping_sub(first) == ((own.len() - 1) * width) as u64
            && first <= last
            && transfer::have_step(own, width as u64);
        let (least, most, bits) = match active.dense {
            _ if is_run => (first, last, first),
            true => transfer::bounds(own),
            false => {
                let offsets = active.lanes().map(|lane| offsets[lane]);
                offsets.fold((first, first, 0), |(least, most, bits), it| (it.min(least), it.max(most), bits | it))
            }
        };
        (most < (len + 1).saturating_sub(width) as u64 && bits & (align as u64 - 1) == 0)
            .then(|| Self { bytes: least as usize..most as usize + width, is_run })
    }

    /// Whether it is quicker to look at all of the bytes than at each lane's.
    pub fn is_compact(&self, active: &Active) -> bool {
        !self.is_run && self.bytes.len() <= 256 * active.span.len()
    }
}

/// The bytes of a load that has been allowed, or of a store.
pub struct Whole<'a, Bytes> {
    bytes: Bytes,
    size: usize,
    active: &'a Active,
    offsets: &'a [u64],
    /// For lanes and elements that are all neighbours.
    run: Option<Range<usize>>,
}

impl Whole<'_, &[u8]> {
    /// Gives each lane this element of its vector.
    #[inline]
    pub fn read(&self, element: usize, values: &mut [u64]) {
        sized!(self.size, self.read_sized(element, values))
    }

    /// The same for all elements at once, and for lanes with no gap between them.
    #[inline]
    pub fn read_all<const COUNT: usize>(&self, rows: [&mut [u64]; COUNT]) {
        let span = self.active.span.clone();
        let (rows, offsets) = (rows.map(|row| &mut row[span.clone()]), &self.offsets[span]);
        match self.size {
            1 => transfer::gather_vectors::<1, COUNT>(rows, offsets, self.bytes),
            2 => transfer::gather_vectors::<2, COUNT>(rows, offsets, self.bytes),
            4 => transfer::gather_vectors::<4, COUNT>(rows, offsets, self.bytes),
            _ => transfer::gather_vectors::<8, COUNT>(rows, offsets, self.bytes),
        }
    }

    #[inline]
    fn read_sized<const SIZE: usize>(&self, element: usize, values: &mut [u64]) {
        let (data, span) = (&self.bytes[element * SIZE..], self.active.span.clone());
        match &self.run {
            Some(bytes) => transfer::widen::<SIZE>(&mut values[span], &data[bytes.clone()]),
            None if self.active.dense => transfer::gather::<SIZE>(&mut values[span.clone()], &self.offsets[span], data),
            None => {
                self.active.lanes().for_each(|it| values[it] = buffer::read::<SIZE>(data, self.offsets[it] as usize))
            }
        }
    }
}

impl Whole<'_, &mut [u8]> {
    /// Every element must be written.
    #[inline]
    pub fn write(&mut self, element: usize, values: &[u64]) {
        sized!(self.size, self.write_sized(element, values))
    }

    #[inline]
    fn write_sized<const SIZE: usize>(&mut self, element: usize, values: &[u64]) {
        let (data, span) = (&mut self.bytes[element * SIZE..], self.active.span.clone());
        let mut write = |offset: u64, value: u64| {
            data[offset as usize..][..SIZE].copy_from_slice(&value.to_le_bytes()[..SIZE]);
        };
        match &self.run {
            Some(bytes) => transfer::narrow::<SIZE>(&mut data[bytes.clone()], &values[span]),
            None if self.active.dense => {
                self.offsets[span.clone()].iter().zip(&values[span]).for_each(|(&offset, &value)| write(offset, value))
            }
            None => self.active.lanes().for_each(|lane| write(self.offsets[lane], values[lane])),
        }
    }
}

impl Memory {
    /// Each lane loads `access.align` bytes, in elements of `access.size`. All of them are defined.
    #[inline]
    pub fn load_whole<'a>(
        &'a mut self,
        access: &Access,
        active: &'a Active,
        offsets: &'a [u64],
    ) -> Option<Whole<'a, &'a [u8]>> {
        let (region, reach) = self.allow(access, active, offsets, Direction::Read)?;
        let run = (reach.is_run && access.align == access.size).then_some(reach.bytes);
        Some(Whole { bytes: region.buffer.data(), size: access.size, active, offsets, run })
    }

    /// The same for a store.
    #[inline]
    pub fn store_whole<'a>(
        &'a mut self,
        access: &Access,
        active: &'a Active,
        offsets: &'a [u64],
    ) -> Option<Whole<'a, &'a mut [u8]>> {
        let (region, reach) = self.allow(access, active, offsets, Direction::Write)?;
        let is_defined = reach.is_compact(active) && region.buffer.is_defined(reach.bytes.clone());
        let mut writer: Writer = region.buffer.writer();
        match reach.is_run {
            true => _ = writer.claim(reach.bytes.clone()),
            false if is_defined => {}
            false => writer.claim_each(active.lanes().map(|lane| offsets[lane] as usize), access.align),
        }
        let run = (reach.is_run && access.align == access.size).then_some(reach.bytes);
        Some(Whole { bytes: writer.data, size: access.size, active, offsets, run })
    }

    /// If the accesses are allowed, they have been noted too.
    #[inline]
    fn allow(
        &mut self,
        access: &Access,
        active: &Active,
        offsets: &[u64],
        direction: Direction,
    ) -> Option<(&mut Region, Reach)> {
        if matches!(access.region, RegionId::Cluster(_)) && self.owner(access.region) != Some(self.rank()) {
            return None;
        }
        let (pass, width, is_write) = (&mut *self.pass, access.align, direction == Direction::Write);
        let region = match access.region {
            RegionId::Global(index) => &mut pass.globals[index],
            RegionId::Group(index) => &mut self.regions[index],
            RegionId::Cluster(index) => &mut self.cluster.regions[index],
        };
        let is_special = access.strength.is_strong()
            || access.by.is_some()
            || access.is_mbarrier
            || pass.overlap.is_some()
            || pass.followed.is_some()
            || pass.work_limit.is_some()
            || region.space == Space::Local
            || region.reads.is_some()
            || region.buffer.repeats()
            || is_write && (!region.writable || region.has_skipped_reads || !region.releases.is_empty());
        let reach = Reach::of(active, offsets, (width, width), region.len).filter(|_| !is_special)?;
        let each_offset = || active.lanes().map(|lane| offsets[lane] as usize);
        match reach.is_run {
            true => region.fetch(reach.bytes.clone().step_by(PAGE).chain([reach.bytes.end - 1]), direction),
            false => region.fetch(each_offset(), direction),
        }
        if !is_write && !region.is_defined_at(&reach, active, offsets, width) {
            return None;
        }
        if region.is_contended() {
            region.ready_history(access, &pass.detailed);
            let shared = matches!(access.region, RegionId::Group(_));
            let may_be_stale = access.strength == Strength::NonCoherent && !region.history.is_unwritten();
            if region.history.is_detailed || access.purpose == Purpose::Guess || may_be_stale {
                return None;
            }
            let epoch = Epoch::new(pass.clock.now, pass.labels.tag(access.into()), 0);
            let is_generic_write = is_write && !epoch.is_async();
            let visit =
                Visit { bytes: reach.bytes.clone(), active, epoch, class: Class::Weak, direction, is_generic_write };
            let context = &mut RaceContext::new(&mut pass.clock, &mut self.clock, &pass.labels, shared);
            let is_skipped = !is_write && region.skips_reads(active.span.len());
            let is_deferred = shared
                && match reach.is_run {
                    true => region.history.defer(&visit, Layout::Run { width }, context),
                    false => {
                        (!is_write || are_apart(each_offset(), &reach.bytes, width, &mut pass.taken))
                            && region.history.defer(&visit, Layout::Lanes { width, offsets }, context)
                    }
                };
            if !is_deferred && region.has_journal() {
                region.history.announce(&visit, context);
            }
            if is_skipped
                && region.is_traced
                && !(reach.is_run && region.history.record_ordered(&visit, (offsets, width), true, context))
            {
                let touch = |lane| region.history.touch(offsets[lane] as usize..offsets[lane] as usize + width, epoch);
                active.lanes().for_each(touch);
            }
            let is_noted = is_deferred
                || is_skipped
                || region.history.record_ordered(&visit, (offsets, width), reach.is_run, context);
            pass.slow_work += pass.clock.take_search_steps();
            if !is_noted {
                return None;
            }
            pass.changes += u64::from(is_write && !shared);
        }
        pass.work += (active.span.len() * (width >> access.size.trailing_zeros())) as u64;
        Some((region, reach))
    }
}

/// Whether no two of these multiples of `width` are the same. `taken` is scratch.
fn are_apart(offsets: impl Iterator<Item = usize>, bytes: &Range<usize>, width: usize, taken: &mut Vec<bool>) -> bool {
    let shift = width.trailing_zeros();
    taken.clear();
    taken.resize(bytes.len() >> shift, false);
    !offsets.fold(false, |meet, offset| meet | std::mem::replace(&mut taken[(offset - bytes.start) >> shift], true))
}
