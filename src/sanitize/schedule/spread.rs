//! Runs the rest of a large grid on several cores, where that cannot change the result.
//!
//! Each core works on a private copy of the buffers. If none of them finds a fault, and no cell
//! that one wrote was touched by another, the copies are merged. Otherwise all of it is thrown away
//! and the grid runs again in order, so a finding never depends on the number of cores.

use super::Members;
use crate::{
    base::{Cancellation, Cores, RunContext},
    lanes::WARP,
    sanitize::{
        Deadline, Launch, Pause, Region, RegionId, Workgroup,
        buffer::PAGE,
        order::Clock,
        pass::{Interruption, Pass},
    },
};
use parking_lot::RwLock;
use std::{
    ops::Range,
    sync::{
        OnceLock,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

/// Less work than this does not pay for a thread.
pub(super) const MIN_WORK_FOR_A_CORE: Duration = Duration::from_micros(500);
/// A workgroup that takes this much longer than the first one did may be waiting for a value that
/// its copy will never see.
const STALL_LIMIT: (Duration, u32) = (Duration::from_millis(250), 50);
const PAGES_IN_A_PART: usize = 128;

/// The workgroups may depend on each other, or one has a fault. The memory is of no further use.
#[derive(Debug, PartialEq)]
struct Conflict;

pub(super) struct Spread<'a> {
    pub launch: &'a Launch<'a>,
    /// The regions as they were before the launch.
    pub start: &'a [Region],
    pub places: Range<usize>,
}

impl Spread<'_> {
    pub fn run<W: Workgroup>(
        &self,
        pass: &mut Box<Pass>,
        cores: &Cores,
        spawn: &(impl Fn() -> Members<W> + Sync),
    ) -> Result<(), Interruption> {
        let (next, is_independent) = (AtomicUsize::new(self.places.start + 1), AtomicBool::new(true));
        // Long stretches keep each core to its own pages, and ever shorter ones even out the end.
        let stretch = |from: usize| from..from + (self.places.end - from).div_ceil(2 * (cores.count() + 1));
        let claim = || {
            next.fetch_update(Relaxed, Relaxed, |from| (from < self.places.end).then(|| stretch(from).end))
                .ok()
                .map(stretch)
        };
        let claimed = || std::iter::from_fn(claim).flatten().take_while(|_| is_independent.load(Relaxed));
        let (helpers, stall_limit) = (RunContext::current().child(), OnceLock::new());
        let give_up = || {
            is_independent.store(false, Relaxed);
            helpers.cancel(Cancellation::Superseded);
        };
        let run = |workgroup: &mut Members<W>, pass: &mut Box<Pass>, place, limit: Option<&Duration>| {
            pass.deadline = Deadline::after(self.launch.deadline.left().min(*limit.unwrap_or(&Duration::MAX)));
            workgroup.start(pass, self.launch.cluster_at(place));
            if !workgroup.turn(pass).is_ok_and(|pause| pause == Pause::Finished) || pass.depends_on_order() {
                give_up();
            }
        };
        // A helper holds this during the workgroups that it may have begun before any limit was known.
        let (unlimited, has_partial_sync) = (RwLock::new(()), pass.clock.has_partial_sync);
        let reads_to_record = Vec::from_iter(pass.globals.iter().map(|region| region.reads_to_record));
        let own = || {
            // It comes next in order, so it cannot stall here unless it would on one core.
            let (mut workgroup, began) = (spawn(), Instant::now());
            run(&mut workgroup, pass, self.places.start, None);
            let limit = stall_limit.get_or_init(|| STALL_LIMIT.0 + began.elapsed() * STALL_LIMIT.1);
            claimed().for_each(|place| run(&mut workgroup, pass, place, Some(limit)));
            unlimited.try_write_for(*limit).map_or_else(give_up, drop);
        };
        let help = || {
            helpers.make_current();
            let copies = self.start.iter().zip(&reads_to_record).map(|(region, &count)| region.private_copy(count));
            let mut pass = Pass::new(copies.collect(), Clock::new(has_partial_sync, false));
            let (mut workgroup, mut first) = (spawn(), Some(unlimited.read_recursive()));
            for place in claimed() {
                run(&mut workgroup, &mut pass, place, stall_limit.get());
                first.take_if(|_| stall_limit.get().is_some());
            }
            drop(first);
            pass.helpers_touches = self.launch.touches(&pass);
            pass
        };
        let ((), mut copies) = cores.alongside(own, help);
        let all = || copies.iter().chain([&*pass]);
        let is_written_late = |&index: &usize| {
            all().any(|it| it.globals[index].has_skipped_reads)
                && all().any(|it| !it.globals[index].history.is_unwritten())
        };
        let needs_reads = all().find_map(|it| it.interruption.filter(|it| matches!(it, Interruption::NeedsReads(_))));
        let written_late = (0..self.start.len()).find(is_written_late).map(RegionId::Global);
        if let Some(why) = needs_reads.or(written_late.map(Interruption::NeedsReads)) {
            return Err(why);
        }
        let mut writable = pass.globals.iter_mut().enumerate().filter(|(_, region)| region.writable);
        let merged = is_independent.into_inner().then_some(()).ok_or(Conflict).and_then(|()| {
            writable.try_for_each(|(index, region)| {
                merge(region, copies.iter_mut().map(|copy| &mut copy.globals[index]).collect(), cores)
            })
        });
        for copy in &mut copies {
            pass.helpers_touches.append(&mut copy.helpers_touches);
            pass.depends_on_schedule |= copy.depends_on_schedule;
            copy.log.idioms.iter().for_each(|(&idiom, &count)| pass.log.count(idiom, count));
        }
        // Giving back large copies takes a while, but so does starting a thread.
        if self.start.iter().any(|region| region.writable && region.len > 32 * PAGES_IN_A_PART * PAGE) {
            cores.share(copies.into_iter(), drop);
        }
        merged.map_err(|Conflict| Interruption::NotIndependent)
    }
}

/// Brings what each of `copies` wrote into `region`. Fails if one wrote a cell that another touched.
fn merge(region: &mut Region, mut copies: Vec<&mut Region>, cores: &Cores) -> Result<(), Conflict> {
    if copies.iter().all(|copy| copy.history.is_unwritten()) && region.history.is_unwritten() {
        return Ok(());
    }
    copies.retain(|copy| copy.history.cell_size().is_some());
    let histories = copies.iter().map(|copy| &copy.history).chain([&region.history]);
    let Some(cell_size) = histories.filter_map(|history| history.cell_size()).min() else { return Ok(()) };
    region.history.refine(region.len, cell_size);
    copies.iter_mut().for_each(|copy| copy.history.refine(copy.len, cell_size));

    let (history, len, chunk_bytes, apart) = (&region.history, region.len, WARP * cell_size, AtomicBool::new(true));
    cores.share(region.buffer.writer().parts(PAGES_IN_A_PART * PAGE), |(start, mut part)| {
        for page in (start..start + part.data.len()).step_by(PAGE) {
            let users: Vec<_> = copies.iter().filter(|copy| copy.has_page(page / PAGE)).collect();
            for chunk in (page / chunk_bytes..len.min(page + PAGE).div_ceil(chunk_bytes)).filter(|_| !users.is_empty())
            {
                let (mut all_written, mut all_touched) = history.footprint(chunk);
                for copy in &users {
                    let (written, touched) = copy.history.footprint(chunk);
                    if written & all_touched != 0 || touched & all_written != 0 {
                        apart.store(false, Relaxed);
                    }
                    (all_written, all_touched) = (all_written | written, all_touched | touched);
                    let mut left = u64::from(written);
                    while left != 0 {
                        let first = left.trailing_zeros() as usize;
                        let end = first + (left >> first).trailing_ones() as usize;
                        let bytes = chunk * chunk_bytes + first * cell_size..chunk * chunk_bytes + end * cell_size;
                        part.overwrite(bytes.start - start, &copy.buffer.data()[bytes]);
                        left &= u64::MAX << end;
                    }
                }
            }
        }
    });
    if apart.into_inner() { Ok(()) } else { Err(Conflict) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        base::{Limits, Source},
        data::Rng,
        ir::Signature,
        lanes::{Active, Geometry, Mask},
        sanitize::{Access, Buffer, Fault, Memory, RegionId, Scope, Site, Strength},
    };

    const LEN: usize = 3 * PAGE + 40;

    /// One thread's access to the only buffer. A store writes its workgroup's number, counted from one.
    #[derive(Clone, Copy, Debug)]
    struct Op {
        is_store: bool,
        offset: usize,
        size: usize,
        strength: Strength,
    }

    fn store(offset: usize, size: usize) -> Op {
        Op { is_store: true, offset, size, strength: Strength::Plain }
    }

    fn load(offset: usize, size: usize) -> Op {
        Op { is_store: false, ..store(offset, size) }
    }

    /// A kernel in which each workgroup makes the accesses that are listed for it.
    struct Listed<'a>(&'a [Vec<Op>], Memory);

    fn listed(kernel: &[Vec<Op>]) -> Listed<'_> {
        Listed(
            kernel,
            Memory::new(Geometry { grid: [kernel.len() as u32, 1, 1], workgroup: [1; 3], cluster: [1; 3] }, Vec::new()),
        )
    }

    impl Workgroup for Listed<'_> {
        fn memory(&mut self) -> &mut Memory {
            &mut self.1
        }

        fn restart(&mut self) {}

        fn resume(&mut self) -> Result<Pause, Fault> {
            let (id, active) = (self.1.group(), Active::new(Mask::first(1)));
            for &Op { is_store, offset, size, strength } in &self.0[id as usize] {
                let access = Access { strength, ..Access::plain(RegionId::Global(0), size, Site(0)) };
                match is_store {
                    true => self.1.store(&access, &active, &[offset as u64], &[u64::from(id) + 1])?,
                    false => drop(self.1.load(&access, &active, &[offset as u64], &mut [0])?),
                }
            }
            Ok(Pause::Finished)
        }
    }

    /// Each byte, unless it is undefined.
    fn contents(region: &Region) -> Vec<Option<u8>> {
        let buffer = &region.buffer;
        (0..LEN).map(|at| (buffer.undefined_bytes(at, 1) == 0).then(|| buffer.data()[at])).collect()
    }

    /// What one core leaves in `region` by running the workgroups at `places` in order.
    fn on_one_core(kernel: &[Vec<Op>], places: impl IntoIterator<Item = usize>, region: Region) -> Option<Region> {
        let (mut pass, mut workgroup) = (Pass::new(vec![region], Clock::new(false, false)), listed(kernel));
        for place in places {
            pass.start(&mut workgroup, place as u32);
            pass.turn(&mut workgroup).ok()?;
        }
        pass.globals.pop()
    }

    /// The first page starts with values, and the rest is undefined.
    fn start() -> Region {
        let mut buffer = Buffer::undefined(LEN);
        buffer.overwrite(0, &[0xee; PAGE]);
        Region::global("out", 1, buffer, true)
    }

    /// Gives each workgroup a core, so that the outcome does not depend on which thread claims what.
    fn merged(kernel: &[Vec<Op>]) -> Result<Vec<Option<u8>>, Conflict> {
        let mut region = on_one_core(kernel, [0], start()).unwrap();
        let copy = |place| on_one_core(kernel, [place], start().private_copy(u64::MAX)).unwrap();
        let mut copies: Vec<Region> = (1..kernel.len()).map(copy).collect();
        merge(&mut region, copies.iter_mut().collect(), &Cores::idle(0)).map(|()| contents(&region))
    }

    fn spread(kernel: &[Vec<Op>]) -> Result<Vec<Option<u8>>, Interruption> {
        RunContext::new(Limits::new(4, &[])).make_current();
        let at = Source::new("k", "").at(1, 1);
        let signature = &Signature { name: "k".into(), workgroup: [1; 3], params: Vec::new(), at };
        let (grid, deadline) = ([kernel.len() as u32, 1, 1], Deadline::default());
        let launch = &Launch {
            signature,
            grid,
            cluster: [1; 3],
            overlap: Default::default(),
            args: &[],
            allocations: &[],
            sample: None,
            deadline,
            options: Default::default(),
        };
        let (mut pass, cores) = (Pass::new(vec![start()], Clock::new(false, false)), Cores::idle(3));
        assert_eq!(cores.count(), 3);
        let spread = Spread { launch, start: &[start()], places: 0..kernel.len() };
        spread.run(&mut pass, &cores, &|| Members::new(1, || listed(kernel))).map(|()| contents(&pass.globals[0]))
    }

    #[test]
    fn copies_conflict_only_where_one_writes_a_byte_that_another_touches() {
        let conflicts = |first, second| {
            let [main, helpers] = [[vec![first], vec![second], vec![]], [vec![], vec![first], vec![second]]];
            assert_eq!(merged(&main).is_err(), merged(&helpers).is_err());
            merged(&main).is_err()
        };
        assert!(conflicts(store(8, 4), store(8, 4)) && !conflicts(store(8, 4), store(12, 4)));
        assert!(conflicts(store(8, 8), load(15, 1)) && !conflicts(store(8, 8), load(16, 1)));
        assert!(conflicts(load(LEN - 8, 8), store(LEN - 2, 2)) && !conflicts(load(LEN - 8, 8), load(LEN - 2, 2)));
    }

    #[test]
    fn a_merge_that_succeeds_gives_what_one_core_gives() {
        let (mut rng, mut conflicts) = (Rng::new(7), 0);
        for _ in 0..300 {
            let mut op = || {
                let (size, page) = (1 << (rng.bits() % 4), rng.bits() as usize % 3 + 1);
                let offset = (page * PAGE - 40 + rng.bits() as usize % 80) / size * size;
                Op { is_store: rng.bits() % 2 == 0, ..store(offset, size) }
            };
            let kernel: Vec<Vec<Op>> = (0..4).map(|_| vec![op(), op(), op()]).collect();
            let in_order = on_one_core(&kernel, 0..4, start()).as_ref().map(contents);
            match merged(&kernel) {
                Ok(bytes) => assert!(Some(bytes) == in_order, "{kernel:?}"),
                Err(Conflict) => conflicts += 1,
            }
        }
        assert!((60..240).contains(&conflicts), "{conflicts} of 300 leaves one outcome almost untested");
    }

    #[test]
    fn a_fault_or_an_atomic_in_any_workgroup_sends_the_grid_back_to_one_core() {
        let kernel: Vec<Vec<Op>> = (0..LEN / 16).map(|group| vec![load(8, 4), store(group * 16, 8)]).collect();
        assert!(spread(&kernel).ok() == on_one_core(&kernel, 0..kernel.len(), start()).as_ref().map(contents));
        assert!(spread(&kernel).is_ok());
        let atomic = Op { strength: Strength::Atomic(Scope::Device), ..store(12, 4) };
        for (place, op) in [(1, store(LEN, 4)), (700, store(LEN, 4)), (400, atomic), (700, store(0, 8))] {
            let mut guilty = kernel.clone();
            guilty[place].push(op);
            assert!(spread(&guilty).is_err(), "{op:?} in workgroup {place}");
        }
    }
}
