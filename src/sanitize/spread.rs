//! Runs the rest of a large grid on several cores, where that cannot change the result.
//!
//! Each core works on a private copy of the buffers. If none of them finds a fault, and no cell
//! that one wrote was touched by another, the copies are merged. Otherwise all of it is thrown away
//! and the grid runs again in order, so a finding never depends on the number of cores.

use super::{Deadline, Launch, Memory, Pause, Region, Workgroup, buffer::PAGE};
use crate::{base::Cores, lanes::WARP};
use std::{
    ops::Range,
    sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    time::Duration,
};

/// Less work than this does not pay for a thread.
pub(super) const MIN_WORK_FOR_A_CORE: Duration = Duration::from_micros(500);
/// A workgroup that takes this much longer than the first ones did may be waiting for a value that
/// its copy will never see.
const STALL_LIMIT: (Duration, u32) = (Duration::from_millis(250), 50);
const PAGES_IN_A_PART: usize = 128;

pub(super) struct Spread<'a> {
    pub launch: &'a Launch<'a>,
    /// The regions as they were before the launch.
    pub start: &'a [Region],
    pub places: Range<usize>,
    /// How long a workgroup has taken so far.
    pub group_time: Duration,
}

impl Spread<'_> {
    /// False if `memory` is spoilt, and the grid must start again.
    pub fn run<W: Workgroup>(&self, memory: &mut Memory, cores: &Cores, spawn: &(impl Fn() -> W + Sync)) -> bool {
        let (next, is_independent) = (AtomicUsize::new(self.places.start), AtomicBool::new(true));
        // Long stretches keep each core to its own pages, and ever shorter ones even out the end.
        let stretch = |from: usize| from..from + (self.places.end - from).div_ceil(2 * (cores.count() + 1));
        let claim = || {
            next.fetch_update(Relaxed, Relaxed, |from| (from < self.places.end).then(|| stretch(from).end))
                .ok()
                .map(stretch)
        };
        let work = |memory: &mut Memory| {
            let mut workgroup = spawn();
            for place in std::iter::from_fn(claim).flatten().take_while(|_| is_independent.load(Relaxed)) {
                let deadline =
                    Deadline::after(self.launch.deadline.left().min(STALL_LIMIT.0 + self.group_time * STALL_LIMIT.1));
                self.launch.start(&mut workgroup, memory, place, deadline);
                let finished =
                    !deadline.has_passed() && memory.turn(&mut workgroup).is_ok_and(|pause| pause == Pause::Finished);
                if !finished || memory.depends_on_order() {
                    is_independent.store(false, Relaxed);
                }
            }
        };
        let has_partial_sync = memory.clock.has_partial_sync;
        let help = || {
            let mut memory = Memory::new(
                self.launch.geometry(),
                self.start.iter().map(Region::private_copy).collect(),
                has_partial_sync,
            );
            work(&mut memory);
            memory.globals
        };
        let ((), mut copies) = cores.alongside(|| work(memory), help);
        let mut writable = memory.globals.iter_mut().enumerate().filter(|(_, region)| region.writable);
        let merged = is_independent.into_inner()
            && writable.all(|(index, region)| {
                merge(region, copies.iter_mut().map(|regions| &mut regions[index]).collect(), cores)
            });
        cores.share(copies.into_iter(), drop);
        merged
    }
}

/// Brings what each of `copies` wrote into `region`; false if two of them met in a cell.
fn merge(region: &mut Region, mut copies: Vec<&mut Region>, cores: &Cores) -> bool {
    copies.retain(|copy| copy.history.cell_size().is_some());
    let Some(cell_size) = copies
        .iter()
        .map(|copy| &copy.history)
        .chain([&region.history])
        .filter_map(|history| history.cell_size())
        .min()
    else {
        return true;
    };
    region.history.refine(region.len, cell_size);
    copies.iter_mut().for_each(|copy| copy.history.refine(copy.len, cell_size));

    let (history, len, run_bytes, apart) = (&region.history, region.len, WARP * cell_size, AtomicBool::new(true));
    cores.share(region.buffer.writer().parts(PAGES_IN_A_PART * PAGE), |(start, mut part)| {
        for page in (start..start + part.data.len()).step_by(PAGE) {
            let users: Vec<_> = copies.iter().filter(|copy| copy.has_page(page / PAGE)).collect();
            for run in (page / run_bytes..len.min(page + PAGE).div_ceil(run_bytes)).filter(|_| !users.is_empty()) {
                let (mut all_written, mut all_touched) = history.footprint(run);
                for copy in &users {
                    let (written, touched) = copy.history.footprint(run);
                    if written & all_touched != 0 || touched & all_written != 0 {
                        apart.store(false, Relaxed);
                    }
                    (all_written, all_touched) = (all_written | written, all_touched | touched);
                    let mut left = u64::from(written);
                    while left != 0 {
                        let first = left.trailing_zeros() as usize;
                        let end = first + (left >> first).trailing_ones() as usize;
                        let bytes = run * run_bytes + first * cell_size..run * run_bytes + end * cell_size;
                        part.overwrite(bytes.start - start, &copy.buffer.data()[bytes]);
                        left &= u64::MAX << end;
                    }
                }
            }
        }
    });
    apart.into_inner()
}
