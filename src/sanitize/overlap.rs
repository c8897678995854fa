//! A dependent launch may start while the one before it still runs (PTX ISA, `griddepcontrol`).
//!
//! The two still run one after the other here. The first leaves a [`Footprint`]: all that it wrote, and each read that does
//! not come before its `launch_dependents`. An access of the second that conflicts with that is a race, unless it comes after a wait.

use super::{Access, Memory, Region, RegionId, Site, shadow::Epoch};
use crate::{
    base::Location,
    finding::{Direction, RaceReason, Sizing, Violation},
    lanes::{Mask, Thread},
};
use rustc_hash::{FxHashMap, FxHashSet};
use std::{ops::Range, sync::Arc};

const CHUNK: u64 = u64::BITS as u64;
/// To the clock, the earlier launch is an asynchronous operation from before all else.
const EARLIER_LAUNCH: u32 = 0;

/// A buffer's row in the table of allocations, or else the name of a module's variable or of a block of the heap.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Identity {
    Buffer(usize),
    Named(String),
}

impl Identity {
    fn of(index: usize, region: &Region) -> Self {
        if region.sizing == Sizing::Buffer { Self::Buffer(index) } else { Self::Named(region.name().into()) }
    }
}

/// What one instruction did to a chunk of a region, with the first thread that did it.
#[derive(Clone)]
struct Touch {
    bytes: u64,
    direction: Direction,
    thread: Thread,
    site: Site,
}

/// The accesses of the launches that may still be running.
#[derive(Clone, Default)]
pub struct Footprint {
    touches: FxHashMap<Identity, FxHashMap<u64, Vec<Touch>>>,
    /// By site, from [`Site::LIMIT`] on, which keeps them apart from the next launch's own.
    places: Vec<Location>,
}

impl Footprint {
    fn note(&mut self, region: Identity, range: Range<u64>, (thread, direction, site): (Thread, Direction, Site)) {
        let known = self.touches.entry(region).or_default();
        for (chunk, bytes) in chunks(range) {
            let touches = known.entry(chunk).or_default();
            match touches.iter_mut().find(|it| (it.site, it.direction) == (site, direction)) {
                Some(touch) => touch.bytes |= bytes,
                None => touches.push(Touch { bytes, direction, thread, site }),
            }
        }
    }

    pub(super) fn place(&self, site: Site) -> Option<Location> {
        self.places.get((site.0 as usize).checked_sub(Site::LIMIT)?).cloned()
    }
}

/// A launch's part in an overlap.
#[derive(Clone, Default)]
pub struct Overlap {
    /// What it depends on.
    pub earlier: Option<Arc<Footprint>>,
    pub has_dependent: bool,
}

#[derive(Default)]
pub(super) struct OverlapState {
    pub overlap: Overlap,
    own: Footprint,
    /// The workgroups that have waited for the earlier launches, and those that may let their dependents start before that.
    waiting: FxHashSet<u32>,
    launching_early: FxHashSet<u32>,
}

/// How far a workgroup has got.
#[derive(Default)]
pub(super) struct Dependency {
    has_launched_dependents: bool,
    /// The reads until then, each with its region's index.
    reads: Vec<(usize, Epoch, Site, Range<u64>)>,
}

impl OverlapState {
    pub fn new(overlap: &Overlap) -> Option<Box<Self>> {
        (overlap.earlier.is_some() || overlap.has_dependent)
            .then(|| Box::new(Self { overlap: overlap.clone(), ..Self::default() }))
    }

    /// What a dependent launch may overlap with.
    pub fn into_footprint(self, place: impl Fn(Site) -> Location) -> Footprint {
        // One workgroup that waits first keeps the dependents and the earlier launches apart.
        let earlier = self.overlap.earlier.filter(|_| self.waiting.is_subset(&self.launching_early));
        let (mut all, mut sites) = (earlier.map(Arc::unwrap_or_clone).unwrap_or_default(), FxHashMap::default());
        for (identity, chunks) in self.own.touches {
            let known = all.touches.entry(identity).or_default();
            for (chunk, touches) in chunks {
                known.entry(chunk).or_default().extend(touches.into_iter().map(|touch| {
                    let site = *sites.entry(touch.site).or_insert_with(|| {
                        all.places.push(place(touch.site));
                        Site((Site::LIMIT + all.places.len() - 1) as u32)
                    });
                    Touch { site, ..touch }
                }));
            }
        }
        all
    }
}

impl Memory {
    /// `griddepcontrol.wait`.
    pub fn wait_for_earlier_launches(&mut self, lanes: Mask) {
        if let Some(state) = &mut self.pass.overlap {
            state.waiting.insert(self.clock.id);
            self.pass.clock.wait_for_async_op(&mut self.clock, lanes, EARLIER_LAUNCH);
        }
    }

    /// `griddepcontrol.launch_dependents`, which one thread says for its workgroup.
    pub fn launch_dependents(&mut self, lanes: Mask) {
        let Some(mut state) = self.pass.overlap.take() else { return };
        self.dependency.has_launched_dependents = true;
        if !lanes.iter().all(|lane| self.is_after_wait(lane)) {
            state.launching_early.insert(self.group());
        }
        let (clock, group) = (&mut self.pass.clock, &mut self.clock);
        self.dependency.reads.retain(|&(index, read, site, ref bytes)| {
            let is_over = lanes
                .iter()
                .all(|lane| clock.barrier_ordered(group, false, read, lane) || clock.is_over(group, read, lane));
            if !is_over {
                let thread = self.geometry.thread(group.id, read.thread());
                let identity = Identity::of(index, &self.pass.globals[index]);
                state.own.note(identity, bytes.clone(), (thread, Direction::Read, site));
            }
            is_over
        });
        self.pass.overlap = Some(state);
    }

    /// Each access is given by its lane, its offset and its length.
    #[cold]
    pub(super) fn note_overlap(
        &mut self,
        access: &Access,
        direction: Direction,
        accesses: impl Iterator<Item = (usize, u64, usize)>,
    ) {
        let RegionId::Global(index) = access.region else { return };
        let Some(mut state) = self.pass.overlap.take() else { return };
        let identity = Identity::of(index, &self.pass.globals[index]);
        let earlier = state.overlap.earlier.as_ref().and_then(|it| it.touches.get(&identity));
        let is_kept = direction == Direction::Write || self.dependency.has_launched_dependents;
        let mut race = None;
        for (lane, offset, len) in accesses {
            let is_early = earlier.is_some() && race.is_none() && !self.is_after_wait(lane);
            let thread = self.geometry.thread(self.group(), lane);
            let range = offset..offset.saturating_add(len as u64);
            for (chunk, bytes) in chunks(range.clone()) {
                let conflicts =
                    |it: &&Touch| it.bytes & bytes != 0 && [direction, it.direction].contains(&Direction::Write);
                if let Some(other) = earlier.filter(|_| is_early).and_then(|it| it.get(&chunk)?.iter().find(conflicts))
                {
                    race.get_or_insert((
                        lane,
                        chunk * CHUNK + u64::from((other.bytes & bytes).trailing_zeros()),
                        other.clone(),
                    ));
                }
            }
            if state.overlap.has_dependent && is_kept {
                state.own.note(identity.clone(), range, (thread, direction, access.site));
            } else if state.overlap.has_dependent {
                let epoch = self.epoch(access, lane);
                self.dependency.reads.push((index, epoch, access.site, range));
            }
        }
        self.pass.overlap = Some(state);
        if let Some((lane, offset, other)) = race {
            let (element, reason) =
                (self.pass.globals[index].element(offset, access.shown_size()), RaceReason::EarlierLaunch);
            let (agents, other, site) =
                ([access.by.map(|it| it.agent), None], (other.thread, other.direction), other.site);
            let violation = Violation::Race { direction, element, other, agents, reason };
            self.report(self.fault(lane, violation, access.site).related([site]));
        }
    }

    fn is_after_wait(&mut self, lane: usize) -> bool {
        self.pass.clock.follows_async_op(&mut self.clock, EARLIER_LAUNCH, lane)
    }
}

/// Each chunk that the bytes lie in, with a bit for each of them.
fn chunks(Range { start: offset, end }: Range<u64>) -> impl Iterator<Item = (u64, u64)> {
    (offset / CHUNK..end.div_ceil(CHUNK)).map(move |chunk| {
        let below = |byte: u64| u64::MAX.unbounded_shr((CHUNK - byte.saturating_sub(chunk * CHUNK).min(CHUNK)) as u32);
        (chunk, below(end) & !below(offset))
    })
}
