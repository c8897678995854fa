//! The order in which a grid's workgroups run, for either engine.
//!
//! Workgroups run one at a time, in the order of their numbers. Each keeps the core for a turn, which lasts until it
//! finishes, spins on memory that another workgroup must write, or reaches a grid barrier. One that finishes hands its
//! state to the next, so a grid of any size usually takes the memory of one workgroup. The others are kept, and once
//! every workgroup has started they get further turns until all have finished. How the threads of one workgroup
//! interleave within a turn is the engine's own matter.
//!
//! Races are found by happens-before, not by timing, so one order is enough for most kernels. There are two exceptions.
//! If a conflict between workgroups was excused by something that another order might change, such as who took a lock
//! first, the grid also runs backwards. And if the first workgroups show that the grid is large and that they do not
//! communicate, the rest are [spread](super::spread) over idle cores.

use super::{
    Buffer, Fault, Launch, Pause, Region, Workgroup,
    memory::LaunchMemory,
    spread::{Conflict, MIN_WORK_FOR_A_CORE, Spread},
};
use crate::{
    base::Cores,
    finding::{Cause, Kind},
};
use std::time::Instant;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Order {
    /// Forwards, or in parallel where that pays.
    Any,
    Forwards,
    Backwards,
}

/// Why an attempt did not run the whole grid.
enum Stop {
    Fault(Fault),
    /// The workgroups were spread over cores, and turned out not to be independent.
    Conflict,
}

impl Launch<'_> {
    /// Runs the grid over `buffers`, which become the global regions of the same indices.
    ///
    /// `variables` are further regions of the engine's own, numbered after them; what they hold at
    /// the end is given back. `has_partial_sync` says that the kernel synchronizes by more than full barriers.
    pub fn run<W: Workgroup>(
        &self,
        buffers: &mut [Buffer],
        variables: Vec<Region>,
        has_partial_sync: bool,
        printed: &mut String,
        spawn: impl Fn() -> W + Sync,
    ) -> Result<Vec<Buffer>, Vec<Fault>> {
        let regions = buffers.iter_mut().enumerate().map(|(index, buffer)| self.region(index, std::mem::take(buffer)));
        let start: Vec<Region> = regions.chain(variables).collect();
        let attempt = |mut order: Order| loop {
            let mut memory = LaunchMemory::new(start.iter().map(Region::copy).collect(), has_partial_sync);
            match self.run_grid(&mut memory, &start, &spawn, order) {
                Ok(()) => return (memory, None),
                Err(Stop::Fault(fault)) => return (memory, Some(fault)),
                Err(Stop::Conflict) => order = Order::Forwards,
            }
        };
        let (mut memory, fault) = attempt(Order::Any);
        *printed += memory.printed.as_str();
        faults(&mut memory, fault)?;
        let needs_reverse_run = memory.clock.needs_reverse_run;
        let mut results = memory.globals.into_iter().map(|region| region.buffer);
        for (buffer, result) in buffers.iter_mut().zip(&mut results) {
            *buffer = result;
        }
        let kept = results.collect();
        // A race that the first order happened to hide shows in the opposite one.
        if needs_reverse_run {
            let (mut memory, fault) = attempt(Order::Backwards);
            faults(&mut memory, fault)?;
        }
        Ok(kept)
    }

    fn run_grid<W: Workgroup>(
        &self,
        memory: &mut LaunchMemory,
        start: &[Region],
        spawn: &(impl Fn() -> W + Sync),
        order: Order,
    ) -> Result<(), Stop> {
        let count = self.sample.map_or(self.geometry().groups() as usize, <[u32]>::len);
        let (mut spare, mut waiting) = (None, Vec::new());
        let (mut began, mut next_estimate) = (Instant::now(), 2);
        for done in 0..count {
            // The first workgroup pays for warming up, so it says little of the others.
            if done == 1 {
                began = Instant::now();
            }
            if done == next_estimate && order == Order::Any && waiting.is_empty() && !memory.depends_on_order() {
                next_estimate += done.min(1024);
                let (elapsed, group_time) = (began.elapsed(), began.elapsed() / (done - 1) as u32);
                let useful_cores = (group_time.as_nanos() * (count - done) as u128 / MIN_WORK_FOR_A_CORE.as_nanos())
                    .min((count - done) as u128);
                let cores = Cores::idle(if elapsed > MIN_WORK_FOR_A_CORE / 2 {
                    (useful_cores as usize).saturating_sub(1)
                } else {
                    0
                });
                if cores.count() > 0 {
                    let spread = Spread { launch: self, start, places: done..count, group_time };
                    return spread.run(memory, &cores, spawn).map_err(|Conflict| Stop::Conflict);
                }
            }
            let mut workgroup = spare.take().unwrap_or_else(spawn);
            let place = if order == Order::Backwards { count - 1 - done } else { done };
            memory.start(&mut workgroup, self.group_at(place), self.deadline);
            match memory.turn(&mut workgroup).map_err(Stop::Fault)? {
                Pause::Finished => spare = Some(workgroup),
                pause => waiting.push((workgroup, pause)),
            }
        }
        finish_waiting(memory, waiting, count).map_err(Stop::Fault)
    }
}

/// Gives turns to the workgroups that have paused, out of `count` in all, until each has finished.
fn finish_waiting(
    memory: &mut LaunchMemory,
    mut waiting: Vec<(impl Workgroup, Pause)>,
    count: usize,
) -> Result<(), Fault> {
    while let Some(&(_, first)) = waiting.first() {
        if let Pause::AtGridBarrier(site) = first
            && waiting.iter().all(|(_, pause)| *pause != Pause::Spinning)
        {
            let arrived = waiting.iter().filter(|(_, pause)| *pause == first).count();
            if arrived < count {
                return Err(Fault::new(Cause::GridBarrier { arrived, all: count }, site));
            }
            memory.clock.pass_grid_barrier();
            waiting.iter_mut().for_each(|(_, pause)| *pause = Pause::Spinning);
        }
        for (workgroup, pause) in waiting.iter_mut().filter(|(_, pause)| *pause == Pause::Spinning) {
            *pause = memory.turn(workgroup)?;
        }
        waiting.retain(|(_, pause)| *pause != Pause::Finished);
        // A chain of waits then unwinds within two rounds, whichever way it points.
        waiting.reverse();
    }
    Ok(())
}

/// What a run has to report, likeliest cause first.
fn faults(memory: &mut LaunchMemory, fault: Option<Fault>) -> Result<(), Vec<Fault>> {
    let explained = |region: &Option<_>| region.is_some() && *region == memory.raced_in;
    let undefined = memory.undefined_use.take().filter(|(region, _)| !explained(region));
    let mut faults: Vec<Fault> = undefined.map(|(_, fault)| fault).into_iter().chain(fault).collect();
    faults.sort_by_key(|fault| !matches!(fault.cause.kind(), Kind::Race | Kind::BarrierDivergence));
    if faults.is_empty() { Ok(()) } else { Err(faults) }
}
