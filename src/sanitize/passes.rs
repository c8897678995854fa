//! Runs a launch in one schedule, in as many passes as its findings need.
//!
//! The first pass is quick, and for a kernel with no race it is usually the only one. A conflict that no idiom excuses
//! ends it. The launch then starts again with a detailed history of that region, and this time goes on after each race.
//! If some of those races have a weak read, further passes follow the values of just those reads, to see whether they
//! are used. A launch also starts again if it writes a buffer whose reads it had stopped recording.
//! Every pass of a schedule runs the same threads in the same order, and so computes the same values.

use super::{
    Buffer, Fault, IdiomCounts, Launch, Region, RegionId, Site, Touch, Workgroup,
    log::Key,
    order::Clock,
    overlap::{Footprint, OverlapState},
    pass::{Followed, Interruption, Pass},
    schedule::Spreading,
};
use crate::{
    base::Location,
    finding::{Finding, Kind},
};
use rustc_hash::FxHashSet;
use std::sync::Arc;

/// A kernel that works in place has written by then, as a rule.
const READS_TO_RECORD: u64 = 1 << 15;

/// What an engine knows of a kernel before it runs.
#[derive(Clone, Copy, Default)]
pub struct KernelTraits {
    /// It has barriers for some threads only, or is likely to need its releases and acquires followed.
    pub has_partial_sync: bool,
    /// Of one workgroup.
    pub shared_bytes: usize,
    /// The engine can follow a value from a racing read, and such a read is excused if it is not used.
    pub excuses_unused_reads: bool,
}

pub enum End {
    Finished,
    /// The pass was given up some time after an error.
    GivenUp,
    /// A thread could not go on.
    Stopped(Finding),
}

pub struct Outcome {
    /// Those that the launch went on from, in the order in which they happened. Some may be warnings.
    pub findings: Vec<Finding>,
    pub end: End,
    pub idioms: IdiomCounts,
    /// Another schedule might give other results or findings.
    pub depends_on_schedule: bool,
    pub printed: String,
    /// If the launch has a dependent.
    pub footprint: Option<Footprint>,
    /// If the options ask for them.
    pub touches: Vec<Touch<Location>>,
}

impl From<Vec<Finding>> for Outcome {
    /// For what has gone wrong outside any kernel.
    fn from(findings: Vec<Finding>) -> Self {
        let (idioms, depends_on_schedule, printed, footprint, touches) = Default::default();
        Self { findings, end: End::Finished, idioms, depends_on_schedule, printed, footprint, touches }
    }
}

/// Runs passes over one grid.
pub(super) struct Passes<'a> {
    pub traits: KernelTraits,
    pub work_after_error: Option<u64>,
    /// See [`Region::reads_to_record`].
    pub reads_to_record: u64,
    /// Gives a pass its starting memory, its deadline and its schedule.
    pub prepare: &'a dyn Fn(Clock) -> Box<Pass>,
    pub run_grid: &'a mut RunGrid<'a>,
}

type RunGrid<'a> = dyn FnMut(&mut Box<Pass>, Spreading) -> Result<(), Fault> + 'a;

impl Passes<'_> {
    /// The pass that decides, and the fault that stopped it.
    pub fn run(&mut self) -> (Box<Pass>, Option<Fault>) {
        let (mut detailed, mut has_partial_sync, mut spreading) =
            (Vec::<RegionId>::new(), self.traits.has_partial_sync, Spreading::IfWorthIt);
        let mut written_late = Vec::new();
        loop {
            let mut pass = (self.prepare)(Clock::new(has_partial_sync, !detailed.is_empty()));
            for (index, region) in pass.globals.iter_mut().enumerate() {
                let may_be_input = !written_late.contains(&RegionId::Global(index));
                region.reads_to_record = if may_be_input { self.reads_to_record } else { u64::MAX };
            }
            (pass.detailed, pass.work_after_error) = (detailed.clone(), self.work_after_error);
            let fault = (self.run_grid)(&mut pass, spreading).and_then(|()| pass.finish()).err();
            if let Some(Interruption::NeedsReads(region)) = pass.interruption {
                written_late.push(region);
                continue;
            }
            spreading = Spreading::Never;
            match pass.interruption {
                Some(Interruption::NotIndependent | Interruption::NeedsReads(_)) => continue,
                Some(Interruption::WorthSpreading) => {
                    spreading = Spreading::AtOnce;
                    continue;
                }
                Some(Interruption::NeedsDetail(region)) => detailed.push(region),
                Some(Interruption::NeedsPatterns) => {}
                Some(Interruption::OutOfWork) | None => {
                    self.excuse_unused_reads(&mut pass, fault.as_ref());
                    if pass.interruption.is_none() || pass.log.has_error() {
                        let fault = fault.filter(|_| pass.interruption.is_none());
                        return (pass, fault);
                    }
                    self.work_after_error = None;
                }
            }
            has_partial_sync |= pass.has_strong_access;
        }
    }

    /// A value has one origin, so one used read can hide another. The search ends with a pass that finds no more.
    fn excuse_unused_reads(&mut self, pass: &mut Pass, fault: Option<&Fault>) {
        let log = &mut pass.log;
        if !self.traits.excuses_unused_reads || log.has_unlisted_reads || log.racing_reads.is_empty() {
            return;
        }
        let reads = Arc::new(std::mem::take(&mut log.racing_reads));
        let mut unused = FxHashSet::from_iter(reads.iter().map(|read| read.site));
        let is_undefined_use = |key: &Key| matches!(key, Key::Other(Kind::Uninitialized, _));
        while !unused.is_empty() {
            let mut replay = (self.prepare)(Clock::new(pass.clock.has_partial_sync, false));
            replay.followed = Some(Followed { reads: reads.clone(), sites: unused.clone() });
            replay.work_limit = pass.interruption.map(|_| pass.work);
            let ended = (self.run_grid)(&mut replay, Spreading::Never).err();
            let is_alike =
                ended.as_ref().map(|it| it.cause.kind()) == fault.map(|it| it.cause.kind()) && replay.work == pass.work;
            if !replay.log.used_reads.is_empty() {
                unused.retain(|site| !replay.log.used_reads.contains(site));
            } else if is_alike && !replay.log.entries.keys().any(is_undefined_use) {
                break;
            } else {
                // The replay stopped short, or a value that is undefined for another reason may have hidden one.
                return;
            }
        }
        pass.log.excuse_reads(&unused, reads.iter().filter(|read| unused.contains(&read.site)).count());
    }
}

impl Launch<'_> {
    /// Runs the grid over `buffers`, which become the global regions of the same indices.
    ///
    /// `variables` are further regions of the engine's own, numbered after them; what they hold at the end is given back.
    pub fn run<W: Workgroup>(
        &self,
        buffers: &mut [Buffer],
        variables: Vec<Region>,
        traits: KernelTraits,
        spawn: impl Fn() -> W + Sync,
        place: impl Fn(Site) -> Location,
    ) -> (Outcome, Vec<Buffer>) {
        let regions = buffers.iter_mut().enumerate().map(|(index, buffer)| self.region(index, std::mem::take(buffer)));
        let start: Vec<Region> = regions.chain(variables).collect();
        let prepare = &|clock| {
            let mut pass = Pass::new(start.iter().map(Region::copy).collect(), clock);
            (pass.deadline, pass.schedule) = (self.deadline, self.options.schedule);
            pass.overlap = OverlapState::new(&self.overlap);
            pass
        };
        let run_grid = &mut |pass: &mut Box<Pass>, spreading| {
            self.run_grid(pass, (&start, spreading), traits.shared_bytes, &spawn)
        };
        // One thread's wait for an earlier launch may serve the others, and a cluster's workgroups have no full barrier.
        let has_partial_sync = traits.has_partial_sync || self.overlap.earlier.is_some() || self.cluster != [1; 3];
        let traits = KernelTraits { has_partial_sync, ..traits };
        let place = |site| self.overlap.earlier.as_ref().and_then(|it| it.place(site)).unwrap_or_else(|| place(site));
        let (mut pass, fault) = Passes {
            traits,
            work_after_error: self.options.work_after_error,
            reads_to_record: READS_TO_RECORD,
            prepare,
            run_grid,
        }
        .run();
        let findings = pass.log.take_faults().into_iter().map(|fault| fault.locate(place)).collect();
        let end = match fault {
            Some(fault) => End::Stopped(fault.locate(place)),
            None if pass.interruption.is_some() => End::GivenUp,
            None => End::Finished,
        };
        let locate = |Touch { buffer, direction, strength, at, bytes }| Touch {
            buffer,
            direction,
            strength,
            at: place(at),
            bytes,
        };
        let touches = self.touches(&pass).into_iter().chain(pass.helpers_touches.drain(..)).map(locate).collect();
        let mut results = std::mem::take(&mut pass.globals).into_iter().map(|region| region.buffer);
        buffers.iter_mut().zip(&mut results).for_each(|(buffer, result)| *buffer = result);
        let Pass { log, depends_on_schedule, printed, overlap, .. } = *pass;
        let footprint = overlap.filter(|_| self.overlap.has_dependent).map(|it| it.into_footprint(place));
        (
            Outcome { findings, end, idioms: log.idioms, depends_on_schedule, printed, footprint, touches },
            results.collect(),
        )
    }

    pub(super) fn touches(&self, pass: &Pass) -> Vec<Touch<Site>> {
        pass.touches(if self.options.wants_touches { self.allocations.len() } else { 0 })
    }
}
