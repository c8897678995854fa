//! The order in which a grid's workgroups run, for either engine.
//!
//! Workgroups run one at a time, in the order that the [`Schedule`] gives. Each keeps the core for a turn, which lasts
//! until it finishes, spins on memory that another workgroup must write, or reaches a grid barrier. One that finishes
//! hands its state to the next, so a grid of any size usually takes the memory of one workgroup. The others are kept.
//! They get further turns once every workgroup has started, or once a GPU could hold no more of them. If all of them are
//! then [blocked](progress), that is a deadlock. How a workgroup's threads interleave in a turn is the engine's matter.
//!
//! The workgroups of a cluster are scheduled as one, and take turns among themselves ([members]).
//!
//! If the first workgroups show that the grid is large and that they do not communicate, the rest are [spread] over
//! idle cores. If the very first takes long, the pass starts again and spreads them all, as a grid may have only a few.

mod members;
mod order;
mod progress;
mod residency;
mod spread;

pub use order::{Schedule, WarpOrder};
pub use progress::Progress;
pub use residency::TargetGpu;

use super::{Deadline, Fault, Launch, Region, Site, Workgroup, pass::Pass};
use crate::{
    base::Cores,
    finding::{Awaited, Cause, Deadlock},
};
use itertools::Itertools;
use members::Members;
use spread::{MIN_WORK_FOR_A_CORE, Spread};
use std::time::Instant;

/// How many workgroups take turns in a schedule that interleaves them, and for how many rounds before another joins.
const INTERLEAVED_GROUPS: usize = 4;
const INTERLEAVED_ROUNDS: usize = 256;
const WAITS_NAMED: usize = 4;

/// Why a workgroup's turn ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pause {
    Finished,
    /// The schedule switches to another workgroup here.
    Preempted,
    /// It seems to wait for another workgroup to change something.
    Spinning,
    /// It certainly does.
    Blocked,
    AtGridBarrier(Site),
}

/// When a pass uses idle cores.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Spreading {
    Never,
    IfWorthIt,
    AtOnce,
}

/// The workgroups that have started and not finished.
struct Paused<W> {
    workgroups: Vec<(Members<W>, Pause)>,
    /// The state of those that have finished.
    spare: Vec<Members<W>>,
}

impl Launch<'_> {
    /// `start` has the regions as they were before the launch.
    pub(super) fn run_grid<W: Workgroup>(
        &self,
        pass: &mut Box<Pass>,
        (start, spreading): (&[Region], Spreading),
        shared_bytes: usize,
        spawn: &(impl Fn() -> W + Sync),
    ) -> Result<(), Fault> {
        let (size, schedule) = (self.geometry().cluster_size(), pass.schedule);
        let count = self.sample.map_or(self.geometry().groups() as usize / size as usize, <[u32]>::len);
        let spawn = &|| Members::new(size, spawn);
        // A GPU starts workgroups in ascending order, and kernels rely on that. So only the first schedule is held to its size.
        let resident = self.options.gpu.resident_workgroups(self.signature.threads(), shared_bytes);
        let resident = if schedule.is_first() { resident / size as usize } else { count };
        let [mut waiting, mut running] = [(); 2].map(|()| Paused { workgroups: Vec::new(), spare: Vec::new() });
        let spread = |pass: &mut Box<Pass>, done, cores: Cores| {
            let spread = Spread { launch: self, start, places: done..count };
            spread.run(pass, &cores, spawn).map_err(|why| pass.interrupt(why))
        };
        let may_spread = spreading != Spreading::Never && schedule.is_first();
        match Cores::idle(if may_spread { count.saturating_sub(1) } else { 0 }) {
            cores if cores.count() == 0 => {}
            cores if spreading == Spreading::AtOnce => return spread(pass, 0, cores),
            _ => pass.trial = Some(Deadline::after(MIN_WORK_FOR_A_CORE / 2)),
        }
        let (mut began, mut next_estimate) = (Instant::now(), 2);
        for (done, place) in schedule.places(count).enumerate() {
            // The first workgroup pays for warming up, so it says little of the others.
            if done == 1 {
                (began, pass.trial) = (Instant::now(), None);
            }
            if may_spread && done == next_estimate && waiting.workgroups.is_empty() && !pass.depends_on_order() {
                next_estimate += done.min(1024);
                let (elapsed, group_time) = (began.elapsed(), began.elapsed() / (done - 1) as u32);
                let useful_cores = (group_time.as_nanos() * (count - done) as u128 / MIN_WORK_FOR_A_CORE.as_nanos())
                    .min((count - done) as u128);
                let is_worth_it = elapsed > MIN_WORK_FOR_A_CORE / 2;
                let cores = Cores::idle(if is_worth_it { (useful_cores as usize).saturating_sub(1) } else { 0 });
                if cores.count() > 0 {
                    return spread(pass, done, cores);
                }
            }
            while waiting.workgroups.len() >= resident {
                self.next_round(&mut waiting, pass, done, count)?;
            }
            let mut workgroup = running.spare.pop().or_else(|| waiting.spare.pop()).unwrap_or_else(spawn);
            workgroup.start(pass, self.cluster_at(place));
            match workgroup.turn(pass)? {
                Pause::Finished => waiting.spare.push(workgroup),
                pause if schedule.interleaves() => running.workgroups.push((workgroup, pause)),
                pause => waiting.workgroups.push((workgroup, pause)),
            }
            // A wait that ends too soon shows only if the waiter goes on before the other writers.
            if !schedule.is_first() && waiting.workgroups.len() <= INTERLEAVED_GROUPS {
                waiting.give_turns(pass)?;
            }
            running.interleave(pass, if done + 1 < count { INTERLEAVED_GROUPS } else { 1 }, &mut waiting)?;
        }
        if schedule.interleaves() {
            waiting.sort();
        }
        while !waiting.workgroups.is_empty() {
            self.next_round(&mut waiting, pass, count, count)?;
        }
        Ok(())
    }

    /// Gives each waiting workgroup a turn, when `started` of all `count` have started.
    fn next_round(
        &self,
        waiting: &mut Paused<impl Workgroup>,
        pass: &mut Box<Pass>,
        started: usize,
        count: usize,
    ) -> Result<(), Fault> {
        let (changes, before) = (pass.changes, waiting.workgroups.len());
        waiting.give_turns(pass)?;
        // A chain of waits then unwinds within two rounds, whichever way it points.
        waiting.workgroups.reverse();
        let is_stuck = pass.changes == changes && waiting.workgroups.len() == before;
        if !is_stuck || waiting.has(Pause::Spinning) || waiting.has(Pause::Preempted) {
            return Ok(());
        }
        if let (first @ Pause::AtGridBarrier(site), true) = (waiting.workgroups[0].1, started == count)
            && !waiting.has(Pause::Blocked)
        {
            let arrived = waiting.workgroups.iter().filter(|(_, pause)| *pause == first).count();
            if arrived < count {
                return Err(Fault::new(Cause::GridBarrier { arrived, all: count }, site));
            }
            pass.clock.pass_grid_barrier();
            waiting.workgroups.iter_mut().for_each(|(_, pause)| *pause = Pause::Spinning);
            return Ok(());
        }
        waiting.sort();
        let waits = waiting.workgroups.iter_mut().flat_map(|(members, _)| members.unfinished()).flat_map(
            |(workgroup, pause)| match (workgroup.memory(), *pause) {
                (memory, Pause::AtGridBarrier(site)) => {
                    vec![(memory.geometry.thread(memory.group(), 0), Awaited::GridBarrier, site)]
                }
                (memory, _) => std::mem::take(&mut memory.progress.waits),
            },
        );
        // A wrong count of bytes or registers is a cause, where other waits are likelier its effects.
        let waits = waits
            .sorted_by_key(|wait| !matches!(wait.1, Awaited::Bytes(..) | Awaited::Registers(_)))
            .unique_by(|wait| wait.2)
            .take(WAITS_NAMED);
        let (waits, sites): (_, Vec<Site>) = waits.map(|(thread, awaited, site)| ((thread, awaited), site)).unzip();
        let too_small = (started < count).then(|| self.options.gpu.to_string());
        let (size, waiting) = (
            self.geometry().cluster_size() as usize,
            waiting.workgroups.iter_mut().map(|it| it.0.unfinished().count()).sum(),
        );
        let deadlock = Deadlock { waits, waiting, finished: started * size - waiting, all: count * size, too_small };
        let first = sites.first().copied().unwrap_or(Site(0));
        Err(Fault::new(Cause::Deadlock(deadlock), first).related(sites.into_iter().skip(1)))
    }
}

impl<W: Workgroup> Paused<W> {
    fn has(&self, wanted: Pause) -> bool {
        self.workgroups.iter().any(|(_, pause)| *pause == wanted)
    }

    /// Gives turns until fewer than `least` workgroups are left. If they only wait, or take too long, they join `waiting`.
    fn interleave(&mut self, pass: &mut Box<Pass>, least: usize, waiting: &mut Self) -> Result<(), Fault> {
        for _ in 0..INTERLEAVED_ROUNDS {
            if self.workgroups.len() < least || !self.has(Pause::Preempted) {
                break;
            }
            // Otherwise the workgroup that came last to one atomic would come last to all.
            self.workgroups.reverse();
            self.give_turns(pass)?;
        }
        if self.workgroups.len() >= least {
            waiting.workgroups.append(&mut self.workgroups);
        }
        Ok(())
    }

    fn sort(&mut self) {
        let numbered = self.workgroups.drain(..).map(|(mut workgroup, pause)| (workgroup.number(), (workgroup, pause)));
        self.workgroups = numbered.sorted_by_key(|it| it.0).map(|it| it.1).collect();
    }

    fn give_turns(&mut self, pass: &mut Box<Pass>) -> Result<(), Fault> {
        for (workgroup, pause) in
            self.workgroups.iter_mut().filter(|(_, pause)| !matches!(pause, Pause::AtGridBarrier(_)))
        {
            *pause = workgroup.turn(pass)?;
        }
        let finished = self.workgroups.extract_if(.., |(_, pause)| *pause == Pause::Finished);
        self.spare.extend(finished.map(|(workgroup, _)| workgroup));
        Ok(())
    }
}
