//! Runs one workgroup through the plan, with all of its threads in lockstep.
//!
//! **Divergence and reconvergence.** Control flow is structured, so a stack of masks is enough. An `If` or a `Break`
//! moves lanes from the active mask to the mask of an open body, and the end of that body makes them active again.
//! When no lane is active, the rest of the body is skipped.
//!
//! **Forward progress.** Lockstep alone would hang on a spin lock: the lane that holds the lock has left the loop, and
//! is masked off until the others leave it too. Since sm_70 a GPU lets that lane run on. So when a loop has polled an
//! atomic for a few iterations, the masked-off lanes become a [`Task`] of their own, and the workgroup yields. Tasks
//! take turns, wait for each other at barriers and warp operations, and merge when they stand at the same step.

use super::plan::{Plan, PlannedStep, Step};
use crate::{
    finding::Violation,
    ir::Position,
    lanes::{Active, Geometry, Mask, Rows, Space, WARP, map1},
    sanitize::{Fault, Launch, Memory, Pause, Region, Site, Workgroup},
};
use std::hash::Hash;

/// How many iterations of a loop may poll before its lanes let others run.
const POLLS_BEFORE_YIELD: u32 = 8;
const STEPS_PER_DEADLINE_CHECK: usize = 4096;

/// Lanes that share a program counter, `next`.
struct Task {
    next: usize,
    active: Active,
    /// For each open `when` or loop, the lanes that are masked off until its end.
    waiting: Vec<Mask>,
}

impl Task {
    fn lanes(&self) -> Mask {
        self.waiting.iter().fold(self.active.mask, |all, &waiting| all | waiting)
    }

    fn merge(&mut self, other: Task) {
        self.active = Active::new(self.active.mask | other.active.mask);
        self.waiting.iter_mut().zip(other.waiting).for_each(|(own, other)| *own = *own | other);
    }
}

enum Stop {
    Paused(Pause),
    /// At a step that needs lanes of another task.
    Blocked,
}

pub(super) struct Interpreter<'p> {
    plan: &'p Plan<'p>,
    geometry: Geometry,
    pub rows: Rows,
    pub memory: Memory,
    /// Since the last iteration of a loop, an atomic has read a value and left it as it was.
    pub polled: bool,
    tasks: Vec<Task>,
    /// Each lane's place in the workgroup, by axis.
    positions: [Vec<u64>; 3],
    steps_run: usize,
}

impl<'p> Interpreter<'p> {
    pub fn new(plan: &'p Plan, launch: &Launch) -> Self {
        let geometry = launch.geometry();
        let threads = geometry.threads();
        let mut rows = Rows::new(plan.row_count, threads);
        plan.constants.iter().for_each(|(&bits, &row)| rows[row].fill(bits));
        if let Some(row) = plan.lane_ids {
            rows[row].iter_mut().enumerate().for_each(|(lane, id)| *id = (lane % WARP) as u64);
        }
        let arrays = plan.program.arrays.iter().enumerate().map(|(index, array)| {
            let (name, size) = (plan.program.memory_name(crate::ir::Memory::Array(index)), array.ty.size());
            match array.space {
                Space::Local => Region::local(&name, size, array.len * size, threads),
                _ => Region::shared(&name, size, array.len * size),
            }
        });
        let memory = Memory::new(geometry, arrays.collect());
        let positions =
            [0, 1, 2].map(|axis| (0..threads).map(|lane| geometry.thread_position(lane)[axis].into()).collect());
        Self { plan, geometry, rows, memory, polled: false, tasks: Vec::new(), positions, steps_run: 0 }
    }

    /// A step that needs one of the lanes in `others` waits for it. An empty mask forces the step to run.
    fn advance(&mut self, task: &mut Task, mut others: Mask) -> Result<Stop, Fault> {
        let (plan, mut polls) = (self.plan, 0);
        // A value's scope ends with its body, so an inactive lane needs its old contents only if it is another task's.
        self.rows.may_clobber_inactive_lanes = self.tasks.is_empty();
        while let Some(&PlannedStep { ref step, site, skip_to }) = plan.steps.get(task.next) {
            self.steps_run += 1;
            if self.steps_run.is_multiple_of(STEPS_PER_DEADLINE_CHECK) {
                self.memory.check_deadline(site)?;
            }
            let active = &task.active;
            match step {
                Step::Barrier | Step::GridBarrier if !others.is_empty() => return Ok(Stop::Blocked),
                Step::Warp { .. } | Step::Mma(_) | Step::EndLoop { has_warp_operation: true, .. }
                    if others.warps().any(|(warp, _)| active.mask.warp(warp) != 0) =>
                {
                    return Ok(Stop::Blocked);
                }
                Step::Compute { target, function, sources } => self.rows.apply(*target, function, sources, active),
                Step::Copy { target, source } => self.rows.copy(*target, *source, active),
                Step::Set { target, source } => self.rows.assign(*target, *source, active),
                Step::Position { target, position, axis } => self.position(*target, *position, *axis, active),
                Step::Load { target, from } => self.load(*target, from, active)?,
                Step::Store { to, source } => {
                    self.memory.store(&to.access, active, &self.rows[to.offsets], &self.rows[*source])?
                }
                Step::Atomic { target, op, at, combine, operands } => {
                    self.atomic(*target, (*op, combine), at, operands, active)?
                }
                Step::Warp { target, function, operands } => {
                    self.warp(*target, function, operands, site, active)?;
                    others = self.other_tasks_lanes();
                }
                Step::Mma(tiles) => self.mma(tiles, site, active)?,
                Step::Assert { condition, why } => {
                    if let Some(lane) = (active.mask - Mask::where_set(&self.rows[*condition], active)).lowest() {
                        return Err(self.memory.fault(lane, Violation::ScriptedAssertion(why.clone()), site));
                    }
                }
                Step::Barrier => {
                    self.require_all_lanes(active, site)?;
                    self.memory.barrier();
                }
                Step::GridBarrier => {
                    self.require_all_lanes(active, site)?;
                    task.next += 1;
                    return Ok(Stop::Paused(Pause::AtGridBarrier(site)));
                }
                Step::If { condition } => {
                    let taken = Mask::where_set(&self.rows[*condition], active);
                    task.waiting.push(active.mask - taken);
                    if taken != active.mask {
                        task.active = Active::new(taken);
                    }
                }
                Step::Else => {
                    if let Some(waiting) = task.waiting.last_mut() {
                        task.active = Active::new(std::mem::replace(waiting, active.mask));
                    }
                }
                Step::Loop => task.waiting.push(Mask::NONE),
                Step::Break { condition, depth } => {
                    let leaving =
                        condition.map_or(active.mask, |condition| Mask::where_set(&self.rows[condition], active));
                    if !leaving.is_empty() {
                        task.waiting[*depth] = task.waiting[*depth] | leaving;
                        task.active = Active::new(active.mask - leaving);
                    }
                }
                Step::EndLoop { start, has_warp_operation } if !active.is_empty() => {
                    if *has_warp_operation {
                        others = self.other_tasks_lanes();
                    }
                    polls += u32::from(std::mem::take(&mut self.polled));
                    if polls == POLLS_BEFORE_YIELD {
                        self.split_off_waiting_lanes(task);
                        task.next = *start;
                        return Ok(Stop::Paused(Pause::Spinning));
                    }
                    task.next = *start;
                    continue;
                }
                Step::EndIf | Step::EndLoop { .. } => {
                    let waiting = task.waiting.pop().unwrap_or_default();
                    if !waiting.is_empty() {
                        task.active = Active::new(active.mask | waiting);
                    }
                }
            }
            task.next = if task.active.is_empty() { skip_to } else { task.next + 1 };
        }
        Ok(Stop::Paused(Pause::Finished))
    }

    /// Makes a task of the lanes that would otherwise wait for the spinning ones.
    fn split_off_waiting_lanes(&mut self, task: &mut Task) {
        if task.waiting.iter().all(Mask::is_empty) {
            return;
        }
        let waiting = task.waiting.iter_mut().map(std::mem::take).collect();
        self.tasks.push(Task { next: task.next, active: Active::NONE, waiting });
    }

    fn other_tasks_lanes(&self) -> Mask {
        self.tasks.iter().fold(Mask::NONE, |all, task| all | task.lanes())
    }

    fn position(&mut self, target: usize, position: Position, axis: usize, active: &Active) {
        let (group, size) = (self.geometry.group_position(self.memory.group())[axis], self.geometry.workgroup[axis]);
        let (base, within) = match position {
            Position::Gid => (group.wrapping_mul(size), u64::MAX),
            Position::Lid => (0, u64::MAX),
            Position::GroupId => (group, 0),
            Position::GroupSize => (size, 0),
            Position::GroupCount => (self.geometry.grid[axis], 0),
        };
        let value = |lid: u64| (u64::from(base) + (lid & within)) & u64::from(u32::MAX);
        self.rows.produce(target, active, |out, _| map1(out, &self.positions[axis], &value));
    }

    fn require_all_lanes(&self, active: &Active, site: Site) -> Result<(), Fault> {
        let threads = self.geometry.threads();
        if active.dense && active.span.len() == threads {
            return Ok(());
        }
        let absent = (Mask::first(threads) - active.mask).lowest().unwrap_or(0);
        let violation = Violation::AbsentFromBarrier { arrived: active.mask.count(), threads };
        Err(self.memory.fault(absent, violation, site))
    }
}

impl Workgroup for Interpreter<'_> {
    fn memory(&mut self) -> &mut Memory {
        &mut self.memory
    }

    fn restart(&mut self) {
        let active = Active::new(Mask::first(self.geometry.threads()));
        self.tasks.push(Task { next: 0, active, waiting: Vec::new() });
    }

    fn resume(&mut self) -> Result<Pause, Fault> {
        // The deadline is otherwise checked only between steps.
        if self.plan.steps.is_empty() {
            self.memory.check_deadline(Site(0))?;
        }
        let mut no_progress = false;
        loop {
            // The task that is furthest behind goes first, so that it can catch up. If all are blocked, the first goes on
            // without the others. Those at a barrier come last, because for them that is a finding.
            let steps = &self.plan.steps;
            let is_at_barrier = |task: &Task| {
                matches!(steps.get(task.next), Some(PlannedStep { step: Step::Barrier | Step::GridBarrier, .. }))
            };
            self.tasks.sort_by_key(|task| (is_at_barrier(task), task.next));
            let mut is_spinning = false;
            for turn in 0..self.tasks.len() {
                let mut task = self.tasks.remove(0);
                let others = if no_progress && turn == 0 { Mask::NONE } else { self.other_tasks_lanes() };
                match self.advance(&mut task, others)? {
                    Stop::Paused(Pause::Finished) => continue,
                    Stop::Paused(Pause::Spinning) => is_spinning = true,
                    Stop::Paused(pause) => {
                        self.tasks.push(task);
                        return Ok(pause);
                    }
                    Stop::Blocked => {}
                }
                self.tasks.push(task);
            }
            let before = self.tasks.len();
            self.tasks.sort_by_key(|task| task.next);
            for index in (1..before).rev() {
                if self.tasks[index].next == self.tasks[index - 1].next {
                    let task = self.tasks.remove(index);
                    self.tasks[index - 1].merge(task);
                }
            }
            if before == 0 {
                return Ok(Pause::Finished);
            }
            if is_spinning {
                let is_blocked = self.memory.is_blocked(|hasher| {
                    self.rows.hash(hasher);
                    self.tasks.iter().for_each(|task| (task.next, task.active.mask, &task.waiting).hash(hasher));
                });
                return Ok(if is_blocked { Pause::Blocked } else { Pause::Spinning });
            }
            no_progress = self.tasks.len() == before;
        }
    }
}
