//! Runs decoded steps for one workgroup, all of its threads side by side.
//!
//! Threads at the same place form a path. The path that is furthest behind runs first, so paths
//! that have parted come together again as early as they can.

mod access;
mod async_copy;
mod atomic;
mod barrier;
mod calls;
mod collective;
mod matrix;
mod paths;
mod printf;
mod registers;
mod spin;
mod undefined;

use super::code::{Fixed, Guard, MULTIPROCESSORS, Op, Program, Step};
use crate::{
    finding::{Cause, Usage, Violation},
    lanes::{Active, Geometry, Mask},
    sanitize::{Fault, Group, Memory, Pause, Region, Site, Workgroup},
};
use paths::{Path, Paths, State};
use registers::Registers;
use rustc_hash::FxHashMap;

/// How far the clock moves between two readings, so that a timed wait soon ends.
const CLOCK_STEP: u64 = 1000;

/// What all workgroups of a launch have in common.
pub struct Run<'k> {
    pub program: &'k Program,
    pub geometry: Geometry,

    pub params: &'k [u8],
    pub buffers: usize,
    pub shared_bytes: usize,
    pub strict_barriers: bool,
}

pub struct Machine<'k> {
    run: &'k Run<'k>,
    group: Group,
    registers: Registers,
    paths: Paths,
    everyone: Mask,
    /// The threads that have not exited.
    live: Mask,
    /// Where a finding of the current step points.
    site: Site,
    /// Each lane's address, and then its offset, during an access.
    addresses: Vec<u64>,
    carried: undefined::Carried,
    barriers: barrier::Barriers,
    copies: async_copy::Copies,
    spin: spin::Spin,
    /// The region of each local variable, by function, variable and depth of recursion.
    locals: FxHashMap<[usize; 3], usize>,
    /// What [`Program::always_follows`] has said of pairs of steps.
    follows: FxHashMap<(usize, usize), bool>,
    clock: u64,
    started: bool,
}

impl<'k> Machine<'k> {
    pub fn new(run: &'k Run<'k>) -> Self {
        let (program, threads) = (run.program, run.geometry.threads());
        let mut group = Group::default();
        for (index, array) in program.shared.iter().enumerate() {
            let len = array.len + if program.dynamic_shared == Some(index) { run.shared_bytes } else { 0 };
            group.regions.push(Region::shared(&array.label, 0, len));
        }
        let mut machine = Self {
            run,
            group,
            registers: Registers::new(program.fixed.len(), threads),
            paths: Paths::default(),
            everyone: Mask::first(threads),
            live: Mask::NONE,
            site: Site(0),
            addresses: vec![0; threads],
            carried: Default::default(),
            barriers: Default::default(),
            copies: Default::default(),
            spin: Default::default(),
            locals: Default::default(),
            follows: Default::default(),
            clock: 0,
            started: false,
        };
        machine.fill_fixed_rows(|_| true);
        machine
    }

    fn fill_fixed_rows(&mut self, wanted: fn(Fixed) -> bool) {
        let (run, id) = (self.run, self.group.id());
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

    fn fault(&self, memory: &Memory, lane: usize, violation: Violation) -> Fault {
        memory.fault(&self.group, lane, violation, self.site)
    }

    /// Makes `path` the one whose registers and site are meant, and gives its next step.
    #[inline]
    fn focus(&mut self, path: &Path) -> &'k Step {
        let step = &self.run.program.steps[path.pc];
        self.registers.base = path.base;
        self.site = path.stack.last().and_then(|frame| frame.blame).filter(|_| step.unmapped).unwrap_or(step.site);
        step
    }

    /// Runs a path until it branches, waits or meets another.
    fn advance(&mut self, memory: &mut Memory, mut path: Path) -> Result<(), Fault> {
        let (all, meeting) = (Active::new(path.lanes), self.paths.next_meeting(&path));
        while Some(path.pc) != meeting {
            let step = self.focus(&path);
            let guarded = step.guard.map(|guard| self.passing(memory, guard, &all));
            if self.barriers.is_awaited && guarded.is_some() {
                self.note_condition(&path);
            }
            let active = guarded.as_ref().unwrap_or(&all);
            if !active.is_empty() && !self.execute(memory, &path, &step.op, active)? {
                if active.mask != path.lanes {
                    self.paths.park(Path { pc: path.pc + 1, ..path.part(path.lanes - active.mask) });
                    path.lanes = active.mask;
                }
                return self.divert(memory, path, &step.op, active);
            }
            path.pc += 1;
        }
        self.paths.park(path);
        Ok(())
    }

    fn passing(&mut self, memory: &mut Memory, guard: Guard, all: &Active) -> Active {
        self.require_defined(memory, guard.predicate, all, Usage::Guard);
        let set = Mask::where_set(self.registers.values(guard.predicate), all);
        Active::new(if guard.negated { all.mask - set } else { set })
    }

    /// Carries out a step after which the lanes simply go on; false if it is not one of those.
    #[inline]
    fn execute(&mut self, memory: &mut Memory, path: &Path, op: &Op, active: &Active) -> Result<bool, Fault> {
        match op {
            Op::Compute(step) => self.registers.compute(step.target, &step.sources, &step.function, step.flow, active),
            Op::Load { access, targets, signed } => self.load(memory, access, targets, *signed, active)?,
            Op::Store { access, values } => {
                if self.store(memory, access, values, active)? {
                    self.note_store(memory, path, active)?;
                }
            }
            Op::Atomic(atomic) if self.comes_round_again(atomic, active) => return Ok(false),
            Op::Atomic(atomic) => {
                self.atomic(memory, atomic, active)?;
                self.note_store(memory, path, active)?;
            }
            Op::Sleep => self.spin.sleep(),
            Op::Fence(scope) => memory.fence(&mut self.group, active, *scope),
            Op::Async(action) => self.asynchronous(memory, action, active)?,
            Op::Mbarrier(mbarrier) => self.mbarrier(memory, mbarrier, active)?,
            Op::Clock(target) => {
                self.clock += CLOCK_STEP;
                self.registers.fill(*target, active, |_| self.clock);
            }
            Op::Print { format, arguments, result } => self.print(memory, *format, *arguments, *result, active)?,
            Op::AssertionFailed { message } => return Err(self.failed_assertion(memory, *message, active)),
            Op::Unsupported(what) => return Err(Fault::new(Cause::NotEmulated(what.clone()), self.site)),
            Op::Trap => return Err(self.fault(memory, active.span.start, Violation::Trap)),
            Op::Collective(collective) => return self.try_collective(memory, collective, active),
            Op::Matrix(matrix) if matrix::whole_warps(active.mask) == active.mask => {
                self.matrix(memory, matrix, active)?
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Carries out a step that sends all of `path` elsewhere, or makes it wait.
    fn divert(&mut self, memory: &mut Memory, mut path: Path, op: &Op, active: &Active) -> Result<(), Fault> {
        match op {
            Op::Jump(label) => self.jump(path, *label),
            Op::JumpTable { index, labels } => {
                self.require_defined(memory, *index, active, Usage::Branch);
                for (choice, lanes) in self.registers.by_value(*index, active) {
                    let Some(&label) = labels.get(choice as usize) else {
                        let violation = Violation::InvalidBranchIndex { index: choice, len: labels.len() };
                        return Err(self.fault(memory, lanes.lowest().unwrap_or(0), violation));
                    };
                    self.jump(path.part(lanes), label)?;
                }
                Ok(())
            }
            Op::Call(call) => self.call(memory, path, call, active),
            Op::Return => {
                self.return_from(path, active);
                Ok(())
            }
            Op::Exit => {
                self.live = self.live - path.lanes;
                self.settle_barriers(memory)
            }
            Op::Atomic(_) => {
                self.spin.give_way();
                self.paths.park(Path { state: State::Yielded, ..path });
                Ok(())
            }
            Op::Barrier(barrier) => self.arrive(memory, path, barrier, active),
            _ => {
                path.state = State::Gathering;
                self.paths.park(path);
                Ok(())
            }
        }
    }

    fn jump(&mut self, mut path: Path, label: usize) -> Result<(), Fault> {
        let target = self.run.program.labels[label];
        if target <= path.pc {
            self.keep_time()?;
            if self.spin.should_yield() {
                path.state = State::Yielded;
            }
        }
        path.pc = target;
        self.paths.park(path);
        Ok(())
    }

    /// Called wherever the kernel can repeat itself.
    fn keep_time(&mut self) -> Result<(), Fault> {
        if self.spin.count_repeat() { self.group.deadline.check(self.site) } else { Ok(()) }
    }
}

impl Workgroup for Machine<'_> {
    fn group(&mut self) -> &mut Group {
        &mut self.group
    }

    fn restart(&mut self) {
        self.fill_fixed_rows(|fixed| matches!(fixed, Fixed::Workgroup(_) | Fixed::Multiprocessor));
        (self.live, self.started) = (self.everyone, false);
        (self.carried, self.barriers, self.copies, self.spin) = Default::default();
    }

    fn resume(&mut self, memory: &mut Memory) -> Result<Pause, Fault> {
        self.group.deadline.check(self.site)?;
        if !std::mem::replace(&mut self.started, true) {
            self.start(memory)?;
        }
        loop {
            if let Some(path) = self.paths.take_next() {
                self.advance(memory, path)?;
            } else if self.gather_stragglers(memory)? {
                continue;
            } else if self.paths.wake_yielded() {
                if self.spin.waits_for_other_workgroups() {
                    return Ok(Pause::Spinning);
                }
            } else {
                return self.deadlock(memory).map_or(Ok(Pause::Finished), Err);
            }
        }
    }
}

impl Run<'_> {
    fn value_of(&self, fixed: Fixed, group: u32, lane: usize) -> u64 {
        let geometry = &self.geometry;
        match fixed {
            Fixed::Constant(value) => value,
            Fixed::Param { offset, size } => {
                self.params[offset..offset + size].iter().rfold(0, |value, &byte| value << 8 | u64::from(byte))
            }
            Fixed::Thread(axis) => geometry.thread_position(lane)[axis].into(),
            Fixed::WorkgroupSize(axis) => geometry.workgroup[axis].into(),
            Fixed::Workgroup(axis) => geometry.group_position(group)[axis].into(),
            Fixed::GridSize(axis) => geometry.grid[axis].into(),
            Fixed::Lane => lane as u64 % 32,
            Fixed::Warp => lane as u64 / 32,
            Fixed::LaneMask(wanted) => {
                let own = 1u32 << (lane % 32);
                let parts = [own - 1, own, !(own - 1) ^ own];
                parts.into_iter().zip(wanted).map(|(part, wanted)| if wanted { u64::from(part) } else { 0 }).sum()
            }
            Fixed::Multiprocessor => u64::from(group) % MULTIPROCESSORS,
            Fixed::DynamicSharedBytes => self.shared_bytes as u64,
            Fixed::TotalSharedBytes => (self.program.static_shared_bytes() + self.shared_bytes) as u64,
        }
    }
}
