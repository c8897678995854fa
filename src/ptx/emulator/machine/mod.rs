//! Runs decoded steps for one workgroup, all of its threads side by side.
//!
//! A register is a row with a lane for each thread of the workgroup, and a step is one vector loop over its active lanes.
//!
//! # Divergence and reconvergence
//!
//! Threads that are at the same step, with the same call stack, form a [`Split`], whatever their warps. At first there
//! is one. A branch that only some of its lanes take divides it in two. There is no reconvergence stack: the split with
//! the lowest program counter always runs next, and it stops when it reaches the step at which another is waiting, where
//! the two merge. This is the min-PC policy (Collange, "Stack-less SIMT reconvergence at low cost", 2011).
//!
//! In `if (a) X else Y; Z`, the threads of `X` run until they jump to `Z`. Those of `Y` are now behind, so they run, reach
//! `Z`, and merge. Threads that leave a loop wait after it in the same way, as those still in it are behind.
//!
//! Since sm_70 a GPU promises no reconvergence at all, so no verdict rests on this: the sanitizer takes lanes as ordered
//! only where the kernel synchronizes them. Merging early is for speed, and for `activemask`.
//!
//! # Waiting
//!
//! A split that cannot go on leaves the [`State::Ready`] state. It is at a barrier (`barrier`), at a collective that
//! lacks lanes (`collective`), queued before a strong access (`turns`), or has yielded, in a loop that polls memory (`spin`) or at its cluster's barrier (`cluster`).
//! When no split is ready, [`Machine::resume`] tries, in this order, to complete a collective among waiting splits, to run a
//! queued warp, and to wake those that have yielded, perhaps after other workgroups have had a turn. If none of that is
//! possible and threads remain, they wait at barriers that cannot complete.

mod access;
mod allocation;
mod async_copy;
mod atomic;
mod barrier;
mod bulk;
mod calls;
mod cluster;
mod collective;
mod constants;
mod image;
mod in_flight;
mod matrix;
mod mbarrier;
mod payload;
mod printf;
mod registers;
mod spin;
mod splits;
mod tensor_box;
mod turns;
mod undefined;
mod wgmma;

pub use allocation::heap_block;
pub use constants::LaunchConstants;

use super::{
    code::{Fixed, Guard, Op, Step},
    numeric::tile::Tile,
};
use crate::{
    finding::{Cause, Sizing, Usage, Violation},
    lanes::{Active, Mask},
    sanitize::{AsyncOp, Fault, Memory, Pause, Region, Site, Workgroup},
};
use access::Visibility;
use registers::Registers;
use rustc_hash::FxHashMap;
use splits::{Split, Splits, State};

/// How far the clock moves between two readings, so that a timed wait soon ends.
const CLOCK_STEP: u64 = 1000;
/// During a long wait the clock runs ever faster, and stops here. A wait that has outlasted that has no time limit, and
/// its state can now repeat, which shows a deadlock.
const CLOCK_END: u64 = 1 << 62;

/// What a step has done with its lanes.
#[derive(PartialEq, Eq)]
enum Progress {
    /// They go on to the next step.
    Next,
    /// Nothing yet, as they must go elsewhere or wait.
    Diverted,
}

pub struct Machine<'k> {
    run: &'k LaunchConstants<'k>,
    memory: Memory,
    registers: Registers,
    splits: Splits,
    everyone: Mask,
    /// The threads that have not exited.
    live: Mask,
    /// Where a finding of the current step points.
    site: Site,
    /// Each lane's address, and then its offset, during an access.
    addresses: Vec<u64>,
    /// A, B and C, and their product.
    operands: [matrix::Elements; 3],
    tile: Tile,
    stored_taints: undefined::StoredTaints,
    barriers: barrier::Barriers,
    copy_groups: async_copy::CopyGroups,
    bulk_groups: bulk::BulkGroups,
    in_flight: in_flight::InFlight,
    allocations: allocation::Allocations,
    /// The workgroup's place in its cluster.
    rank: usize,
    /// What makes the current step's accesses, unless its threads do.
    agent: Option<AsyncOp>,
    spin: spin::Spin,
    /// The region of each local variable, by function, variable and depth of recursion.
    locals: FxHashMap<[usize; 3], usize>,
    /// What `Program::always_follows` has said of pairs of steps.
    follows: FxHashMap<(usize, usize), bool>,
    clock: u64,
    started: bool,
    /// The next strong access is the one that the schedule has picked.
    is_picked: bool,
}

impl<'k> Machine<'k> {
    pub fn new(run: &'k LaunchConstants<'k>) -> Self {
        let (program, threads) = (run.program, run.geometry.threads());
        let shared = program.shared.iter().zip(program.shared_lens(run.shared_bytes)).enumerate().map(
            |(index, (array, len))| {
                let region = Region::shared(&array.label, 0, len);
                match Some(index) {
                    own if own == program.dynamic_shared => region.with_sizing(Sizing::SharedBytes(run.shared_bytes)),
                    own if own == program.reserved_shared => region.reserved(),
                    _ => region,
                }
            },
        );
        let entry = program.functions[program.entry].as_ref();
        let mut machine = Self {
            run,
            memory: Memory::new(run.geometry, shared.collect()),
            registers: Registers::new(program.fixed.len(), entry.map_or(0, |it| it.rows), threads),
            splits: Splits::default(),
            everyone: Mask::first(threads),
            live: Mask::NONE,
            site: Site(0),
            addresses: vec![0; threads],
            operands: Default::default(),
            tile: Tile::default(),
            stored_taints: Default::default(),
            barriers: Default::default(),
            copy_groups: Default::default(),
            bulk_groups: Default::default(),
            in_flight: Default::default(),
            allocations: Default::default(),
            rank: 0,
            agent: None,
            spin: Default::default(),
            locals: Default::default(),
            follows: Default::default(),
            clock: 0,
            started: false,
            is_picked: false,
        };
        machine.fill_fixed_rows(|fixed| fixed != Fixed::Hoisted);
        machine.compute_hoisted_rows();
        machine
    }

    fn fill_fixed_rows(&mut self, wanted: impl Fn(Fixed) -> bool) {
        let (run, id) = (self.run, self.memory.group());
        for (row, &fixed) in run.program.fixed.iter().enumerate().filter(|(_, fixed)| wanted(**fixed)) {
            let lanes = self.registers.fixed_row(row);
            match fixed {
                Fixed::Thread(_) | Fixed::Lane | Fixed::Warp | Fixed::LaneMask(_) => {
                    lanes.iter_mut().enumerate().for_each(|(lane, value)| *value = run.value_of(fixed, id, lane));
                }
                _ => lanes.fill(run.value_of(fixed, id, 0)),
            }
        }
    }

    fn compute_hoisted_rows(&mut self) {
        let everyone = &Active::new(self.everyone);
        for step in &self.run.program.hoisted {
            self.registers.compute(step.target, &step.sources, &step.semantics, everyone);
        }
    }

    fn fault(&self, lane: usize, violation: Violation) -> Fault {
        self.memory.fault(lane, violation, self.site)
    }

    /// Makes `split` the one whose registers and site are meant, and gives its next step.
    #[inline]
    fn select(&mut self, split: &Split) -> &'k Step {
        let step = &self.run.program.steps[split.pc];
        self.registers.base = split.base;
        self.site = split
            .stack
            .last()
            .and_then(|frame| frame.user_call_site)
            .filter(|_| step.lacks_source_line)
            .unwrap_or(step.site);
        step
    }

    /// Runs a split until it branches, waits or meets another.
    fn advance(&mut self, mut split: Split) -> Result<(), Fault> {
        let (all, reconvergence) = (Active::new(split.lanes), self.splits.next_reconvergence(&split));
        while Some(split.pc) != reconvergence {
            let step = self.select(&split);
            if let (Op::Compute(step), None, false) = (&step.op, step.guard, self.run.program.has_wgmma) {
                self.registers.compute(step.target, &step.sources, &step.semantics, &all);
                split.pc += 1;
                continue;
            }
            let guarded = step.guard.map(|guard| self.lanes_that_pass(guard, &all));
            if self.barriers.is_aligned_pending && guarded.is_some() {
                self.note_condition(&split);
            }
            let active = guarded.as_ref().unwrap_or(&all);
            if self.run.program.has_wgmma {
                self.note_register_uses(&step.op, active);
            }
            let is_queued = !active.is_empty() && self.must_queue(&step.op);
            if is_queued || !active.is_empty() && self.execute(&split, &step.op, active)? == Progress::Diverted {
                if active.mask != split.lanes {
                    self.splits.insert(Split { pc: split.pc + 1, ..split.subset(split.lanes - active.mask) });
                    split.lanes = active.mask;
                }
                if is_queued {
                    self.splits.insert(Split { state: State::Queued, ..split });
                    return Ok(());
                }
                return self.divert(split, &step.op, active);
            }
            split.pc += 1;
        }
        self.splits.insert(split);
        Ok(())
    }

    fn lanes_that_pass(&mut self, guard: Guard, all: &Active) -> Active {
        self.require_defined(guard.predicate, all, Usage::Guard);
        let set = Mask::where_set(self.registers.values(guard.predicate), all);
        Active::new(if guard.is_negated { all.mask - set } else { set })
    }

    /// Carries out a step after which the lanes simply go on, and leaves any other to [`Self::divert`].
    #[inline]
    fn execute(&mut self, split: &Split, op: &Op, active: &Active) -> Result<Progress, Fault> {
        match op {
            Op::Compute(step) => self.registers.compute(step.target, &step.sources, &step.semantics, active),
            Op::Load(access, targets) => self.load(access, targets, active)?,
            Op::Store(access, values) => {
                if self.store(access, values, active)? == Visibility::Others {
                    self.note_store(split, active)?;
                }
            }
            Op::Atomic(atomic) if self.reenters_grid_barrier(atomic, active) => return Ok(Progress::Diverted),
            Op::Atomic(atomic) => {
                self.atomic(atomic, active)?;
                self.note_store(split, active)?;
            }
            Op::Sleep => self.spin.sleep(),
            Op::Fence(fence) => self.memory.fence(active, *fence),
            Op::ProxyFence(proxy) => self.memory.proxy_fence(active.mask, *proxy),
            Op::ReleaseMbarriers => self.memory.release_mbarriers(active.mask, self.site),
            Op::Bulk(bulk) => self.bulk(bulk, active)?,
            Op::RemoteStore(store) => self.remote_store(split, store, active)?,
            Op::ArriveInCluster { release } => {
                self.memory.arrive_at_cluster_barrier(active.mask, *release, self.site)?
            }
            Op::WaitForEarlierLaunches => self.memory.wait_for_earlier_launches(active.mask),
            Op::LaunchDependents => self.memory.launch_dependents(active.mask),
            Op::Allocation(allocation) => self.allocation(allocation, active)?,
            Op::Image(access) => self.image(access, active)?,
            Op::Async(action) => self.asynchronous(action, active)?,
            Op::Mbarrier(mbarrier) => self.mbarrier(mbarrier, active)?,
            Op::Clock(target) => {
                self.clock = match self.spin.has_waited_long() {
                    true => (self.clock + CLOCK_STEP).saturating_mul(2).min(CLOCK_END),
                    false => self.clock + CLOCK_STEP,
                };
                self.registers.fill(*target, active, |_| self.clock);
            }
            Op::Print(addresses, result) => self.print(*addresses, *result, active)?,
            Op::AssertionFailed(message) => return Err(self.failed_assertion(*message, active.span.start)?),
            Op::Unsupported(what) => return Err(Fault::new(Cause::NotEmulated(what.clone()), self.site)),
            Op::Trap => return Err(self.fault(active.span.start, Violation::Trap)),
            Op::Collective(collective) => return self.try_collective(collective, active),
            Op::Matrix(matrix) if matrix::complete_units(op, active.mask) == active.mask => {
                self.matrix(matrix, active)?
            }
            Op::Wgmma(wgmma) if matrix::complete_units(op, active.mask) == active.mask => self.wgmma(wgmma, active)?,
            _ => return Ok(Progress::Diverted),
        }
        Ok(Progress::Next)
    }

    /// Carries out a step that sends all of `split` elsewhere, or makes it wait.
    fn divert(&mut self, mut split: Split, op: &Op, active: &Active) -> Result<(), Fault> {
        match op {
            Op::Jump(label) => self.jump(split, *label),
            Op::JumpTable(index, labels) => {
                self.require_defined(*index, active, Usage::Branch);
                for (choice, lanes) in self.registers.by_value(*index, active) {
                    let Some(&label) = labels.get(choice as usize) else {
                        let violation = Violation::InvalidBranchIndex(choice, labels.len());
                        return Err(self.fault(lanes.lowest().unwrap_or(0), violation));
                    };
                    self.jump(split.subset(lanes), label)?;
                }
                Ok(())
            }
            Op::Call(call) => self.call(split, call, active),
            Op::Return => {
                self.return_from(split, active);
                Ok(())
            }
            Op::Exit => {
                self.live = self.live - split.lanes;
                self.memory.note_exit(split.lanes);
                self.complete_barriers()
            }
            // It reenters a grid barrier, and is tried again at the next turn.
            Op::Atomic(_) => {
                self.spin.pause_workgroup();
                self.splits.insert(Split { state: State::Yielded, ..split });
                Ok(())
            }
            Op::WaitForCluster => {
                self.wait_for_cluster(split);
                Ok(())
            }
            Op::SetRegisters(count) => {
                self.set_registers(split, *count);
                Ok(())
            }
            Op::Barrier(barrier) => self.arrive(split, barrier, active),
            _ => {
                split.state = State::AtCollective;
                self.splits.insert(split);
                Ok(())
            }
        }
    }

    fn jump(&mut self, mut split: Split, label: usize) -> Result<(), Fault> {
        let target = self.run.program.labels[label];
        if target <= split.pc {
            self.check_deadline()?;
            if self.spin.should_yield() {
                split.state = State::Yielded;
            }
        }
        split.pc = target;
        self.splits.insert(split);
        Ok(())
    }

    /// Called wherever the kernel can repeat itself.
    fn check_deadline(&mut self) -> Result<(), Fault> {
        self.spin.count_repeat();
        if self.spin.is_time_check_due() { self.memory.check_deadline(self.site) } else { self.memory.check_trial() }
    }
}

impl Workgroup for Machine<'_> {
    fn memory(&mut self) -> &mut Memory {
        &mut self.memory
    }

    fn restart(&mut self) {
        let is_other_rank = std::mem::replace(&mut self.rank, self.memory.rank()) != self.rank;
        self.fill_fixed_rows(|fixed| match fixed {
            Fixed::Shared(_) | Fixed::Rank | Fixed::PlaceInCluster(_) => is_other_rank,
            _ => fixed.depends_on_workgroup(),
        });
        if is_other_rank {
            self.compute_hoisted_rows();
        }
        (self.bulk_groups, self.in_flight, self.allocations) = Default::default();
        (self.live, self.started) = (self.everyone, false);
        self.barriers.clear();
        (self.stored_taints, self.copy_groups, self.spin, self.clock) = Default::default();
    }

    fn resume(&mut self) -> Result<Pause, Fault> {
        self.memory.check_deadline(self.site)?;
        if !std::mem::replace(&mut self.started, true) {
            self.start()?;
        }
        loop {
            if let Some(split) = self.splits.take_next() {
                self.advance(split)?;
            } else if !self.complete_waiting_collectives()?.is_empty() {
                continue;
            } else if self.splits.iter().any(|split| split.state == State::Queued) {
                if let Some(pause) = self.run_queued_warp()? {
                    return Ok(pause);
                }
            } else if self.splits.wake_yielded() > 0 {
                if self.is_blocked() {
                    return Ok(Pause::Blocked);
                } else if self.spin.take_end_of_turn() {
                    return Ok(Pause::Spinning);
                }
            } else {
                return self.deadlock().map_or(Ok(Pause::Finished), Err);
            }
        }
    }
}
