//! Makes a kernel's steps fewer and its rows warmer. Neither changes a value or a finding.
//!
//! A value that is the same in every workgroup, such as an address in shared memory, is *hoisted*: it is computed once,
//! into a fixed row. A register that lives only in straight code gives its row to the next when it dies, as a compiler's
//! thousands of virtual registers would otherwise not fit the cache. Both need the register to be written before it is
//! read on every path, so that no read of an unwritten one is lost.

use crate::finding::Direction::{self, Read, Write};
use crate::ptx::emulator::{
    code::{Async, Compute, Fixed, Matrix, Op, Program, Reg, STAGING_ROWS, Step},
    semantics::Operation,
};
use rustc_hash::FxHashMap;
use std::{ops::Range, slice::from_mut};

/// Gives each register of the step, those that it reads first. False, with only the guard given, for the rarer steps.
pub fn each_register(step: &mut Step, mut visit: impl FnMut(&mut Reg, Direction)) -> bool {
    step.guard.iter_mut().for_each(|guard| visit(&mut guard.predicate, Read));
    let mut all = |direction, registers: &mut [Reg]| registers.iter_mut().for_each(|it| visit(it, direction));
    match &mut step.op {
        Op::Compute(Compute { target, sources, .. }) => {
            all(Read, sources);
            all(Write, from_mut(target));
        }
        Op::Load(access, targets) => {
            all(Read, from_mut(&mut access.address.base));
            all(Write, targets);
        }
        Op::Store(access, values) => {
            [from_mut(&mut access.address.base), values].into_iter().for_each(|it| all(Read, it))
        }
        Op::Async(Async::Copy { to, from, filled, .. }) => {
            [&mut to.base, &mut from.base, filled].into_iter().for_each(|it| all(Read, from_mut(it)))
        }
        Op::Matrix(Matrix::Rows { store, address, registers, .. }) => {
            all(Read, from_mut(&mut address.base));
            all(if *store { Read } else { Write }, registers);
        }
        Op::Matrix(Matrix::Multiply { registers: [read @ .., written], sparsity: None, .. }) => {
            read.iter_mut().for_each(|it| all(Read, it));
            all(Write, written);
        }
        _ => return false,
    }
    true
}

/// The steps that name a register.
#[derive(Clone, Default)]
struct Life {
    steps: Range<usize>,
    writes: usize,
    /// The first of them writes it in all of its lanes, and does not read it.
    starts_written: bool,
}

/// `movable` has a function's steps, and tells of each row whether only [`each_register`] names it.
pub fn place_rows(program: &mut Program, movable: Vec<(Range<usize>, Vec<bool>)>) {
    // A product in flight is followed by its registers' rows.
    if program.has_wgmma {
        return;
    }
    let mut is_target = vec![false; program.steps.len() + 1];
    for step in &program.steps {
        match &step.op {
            Op::Jump(label) => is_target[program.labels[*label]] = true,
            Op::JumpTable(_, labels) => labels.iter().for_each(|&label| is_target[program.labels[label]] = true),
            _ => {}
        }
    }
    // Two steps have the same count if no jump can land between them.
    let landings = counts_before(&is_target).split_off(1);
    let mut hoisted = Hoisted { is_removed: vec![false; program.steps.len()], by_sources: FxHashMap::default() };
    for (steps, movable) in movable {
        place_in_function(program, steps, &movable, &landings, &mut hoisted);
    }
    remove_steps(program, &hoisted.is_removed);
}

fn place_in_function(
    program: &mut Program,
    steps: Range<usize>,
    movable: &[bool],
    landings: &[usize],
    hoisted: &mut Hoisted,
) {
    let is_movable = |reg: &Reg| !reg.fixed && movable.get(reg.row as usize) == Some(&true);
    let mut lives = vec![Life::default(); movable.len()];
    for index in steps.clone() {
        let is_guarded = program.steps[index].guard.is_some();
        each_register(&mut program.steps[index], |reg, direction| {
            let Some(life) = lives.get_mut(reg.row as usize).filter(|_| is_movable(reg)) else { return };
            if life.steps.is_empty() {
                (life.steps.start, life.starts_written) = (index, direction == Write && !is_guarded);
            }
            (life.steps.end, life.writes) = (index + 1, life.writes + usize::from(direction == Write));
        });
    }
    let is_jump = |&index: &usize| matches!(program.steps[index].op, Op::Jump(_) | Op::JumpTable(..));
    let first_jump = steps.clone().find(is_jump).unwrap_or(steps.end);
    let is_straight = |life: &Life| life.starts_written && landings[life.steps.start] == landings[life.steps.end - 1];

    let (mut moved, mut free, mut dying) = (vec![None::<Reg>; movable.len()], Vec::new(), Vec::new());
    for index in steps {
        let mut target = None;
        let mut rename = |reg: &mut Reg, moved: &[Option<Reg>]| {
            let Some(to) = moved[reg.row as usize] else { return };
            if lives[reg.row as usize].steps.end == index + 1 && !to.fixed && !dying.contains(&to.row) {
                dying.push(to.row);
            }
            *reg = Reg { bits: reg.bits, ..to };
        };
        each_register(&mut program.steps[index], |reg, direction| match direction {
            _ if !is_movable(reg) => {}
            Read => rename(reg, &moved),
            Write => target = Some(reg.row as usize),
        });
        let has_one_value = |it: &Life| it.writes == 1 && (is_straight(it) || it.starts_written && index < first_jump);
        if let Some(row) = target.filter(|&row| has_one_value(&lives[row])) {
            moved[row] = hoisted.hoist(program, index);
        }
        each_register(&mut program.steps[index], |reg, direction| {
            if direction == Write && is_movable(reg) {
                if is_straight(&lives[reg.row as usize]) {
                    moved[reg.row as usize].get_or_insert_with(|| Reg { row: free.pop().unwrap_or(reg.row), ..*reg });
                }
                rename(reg, &moved);
            }
        });
        free.append(&mut dying);
    }
}

struct Hoisted {
    /// By step.
    is_removed: Vec<bool>,
    /// Their places in [`Program::hoisted`], by the rows of their sources.
    by_sources: FxHashMap<[u32; 4], Vec<usize>>,
}

impl Hoisted {
    /// Gives the fixed row that stands for the step's result, if one can.
    fn hoist(&mut self, program: &mut Program, index: usize) -> Option<Reg> {
        let Op::Compute(Compute { sources, operation, .. }) = &program.steps[index].op else { return None };
        let fixed = |reg: &Reg| (reg.fixed && reg.row >= STAGING_ROWS).then(|| program.fixed[reg.row as usize]);
        let known = if *operation == Operation::Copy && fixed(&sources[0]).is_some() {
            Some(sources[0])
        } else if sources.iter().all(|it| fixed(it).is_some_and(|it| !it.depends_on_workgroup())) {
            let alike =
                self.by_sources.entry(std::array::from_fn(|it| sources.get(it).map_or(0, |it| it.row))).or_default();
            let known = alike.iter().map(|&it| &program.hoisted[it]).find(|it| it.operation == *operation);
            alike.extend(known.is_none().then_some(program.hoisted.len()));
            known.map(|it| it.target)
        } else {
            return None;
        };
        self.is_removed[index] = true;
        let Op::Compute(compute) = std::mem::replace(&mut program.steps[index].op, Op::Sleep) else { return None };
        known.or_else(|| {
            let target = Reg { row: program.fixed.len() as u32, bits: 64, fixed: true };
            program.fixed.push(Fixed::Hoisted);
            program.hoisted.push(Compute { target, ..compute });
            Some(target)
        })
    }
}

fn remove_steps(program: &mut Program, is_removed: &[bool]) {
    let places = counts_before(&Vec::from_iter(is_removed.iter().map(|it| !it)));
    let starts = program.functions.iter_mut().flatten().map(|function| &mut function.start);
    program.labels.iter_mut().chain(starts).for_each(|step| *step = places[*step]);
    let mut is_removed = is_removed.iter();
    program.steps.retain(|_| is_removed.next() == Some(&false));
}

/// For each place, and for the end.
fn counts_before(flags: &[bool]) -> Vec<usize> {
    let mut counts = vec![0];
    flags.iter().for_each(|&it| counts.push(counts[counts.len() - 1] + usize::from(it)));
    counts
}
