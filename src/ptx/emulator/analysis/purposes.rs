//! What a kernel does with the value of each strong read, and which plain loads are a compare-and-swap's first guess.

use super::dataflow::{Dataflow, Flow, Value};
use crate::{
    lanes::Space,
    ptx::emulator::{
        code::{Async, Callee, Op, Program, Reg, Step},
        semantics::Operator,
    },
    sanitize::{Purpose, Strength},
};
use itertools::Itertools;
use rustc_hash::FxHashSet;
use std::{collections::BTreeMap, ops::RangeInclusive};

pub fn state_purposes(program: &mut Program) {
    let is_strong_read = |op: &Op| match op {
        Op::Load(access, _) => access.strength.is_strong(),
        Op::Atomic(atomic) => atomic.observed,
        _ => false,
    };
    if !program.steps.iter().any(|step| is_strong_read(&step.op)) {
        return;
    }
    let dataflow = Dataflow::new(program);
    let [mut conditions, mut addresses, mut compared, mut data] = [const { Vec::new() }; 4];
    for (index, step) in program.steps.iter().enumerate() {
        let value = |reg: Reg| dataflow.value(index, reg);
        conditions.extend(step.guard.map(|guard| value(guard.predicate)));
        if let Op::Store(access, values) = &step.op
            && (access.strength.is_strong() || access.address.space == Some(Space::Global))
        {
            data.extend(values.iter().copied().map(value));
        }
        match &step.op {
            Op::Load(access, _) | Op::Store(access, _) => addresses.push(value(access.address.base)),
            Op::Async(Async::Copy { from, .. }) => addresses.push(value(from.base)),
            Op::Atomic(atomic) => {
                addresses.push(value(atomic.access.address.base));
                // A swap whose outcome nobody looks at is never tried again.
                let is_swap = atomic.update.operator == Operator::CompareAndSwap && atomic.observed;
                compared.extend(atomic.elements.iter().filter(|_| is_swap).map(|(_, [expected, _])| value(*expected)));
            }
            Op::JumpTable(choice, _) => conditions.push(value(*choice)),
            Op::Call(call) => {
                addresses.extend(if let Callee::Indirect(it) = call.callee { Some(value(it)) } else { None })
            }
            _ => {}
        }
    }
    let guesses = dataflow.sources(compared, Flow::Copy);
    data.extend(dataflow.compared());
    let (tested, data) = (dataflow.sources(conditions.clone(), Flow::Memory), dataflow.sources(data, Flow::Arithmetic));
    let decisive = dataflow.sources([conditions, addresses].concat(), Flow::AnyMemory);
    let awaited = awaited_addresses(program, &dataflow);
    let purpose_of = |(index, step): (usize, &Step)| {
        let targets = match &step.op {
            Op::Load(access, targets) if access.strength == Strength::Plain => {
                let is_guess = matches!(targets[..], [target] if guesses.contains(&dataflow.value(index, target)));
                return if is_guess { Purpose::Guess } else { Purpose::None };
            }
            op if !is_strong_read(op) => return Purpose::None,
            op => results(op),
        };
        let reaches = |values: &FxHashSet<Value>| targets.iter().any(|&it| values.contains(&dataflow.value(index, it)));
        match reaches(&decisive) {
            // A compiler often moves a loop's first poll out of it.
            true if strong_address(program, &dataflow, index).is_some_and(|it| awaited.contains(&it)) => Purpose::Wait,
            true if reaches(&tested) && !reaches(&data) => Purpose::Test,
            true => Purpose::Decision,
            false => Purpose::Data,
        }
    };
    let purposes = Vec::from_iter(program.steps.iter().enumerate().map(purpose_of));
    let signals = program.steps.iter().enumerate().filter(|&(index, _)| purposes[index] >= Purpose::Decision);
    let signals = signals.flat_map(|(index, step)| results(&step.op).into_iter().map(move |reg| (index, reg)));
    let signals = dataflow.derived_from(signals.map(|(index, reg)| dataflow.value(index, reg)).collect());
    let passes_on = |(index, step): (usize, &Step)| matches!(&step.op, Op::Collective(it) if it.sources.first().is_some_and(|&source| signals.contains(&dataflow.value(index, source))));
    let passes_on = Vec::from_iter(program.steps.iter().enumerate().map(passes_on));
    for ((step, purpose), passes_on) in program.steps.iter_mut().zip(purposes).zip(passes_on) {
        match &mut step.op {
            Op::Load(access, _) => access.purpose = purpose,
            Op::Atomic(atomic) => atomic.access.purpose = purpose,
            Op::Collective(collective) => collective.passes_on_signal = passes_on,
            _ => {}
        }
    }
}

fn results(op: &Op) -> Vec<Reg> {
    match op {
        Op::Load(_, targets) => targets.clone(),
        Op::Atomic(atomic) => atomic.elements.iter().map(|(old, _)| *old).collect(),
        _ => Vec::new(),
    }
}

/// The register and the offset that a strong access goes through.
fn strong_address(program: &Program, dataflow: &Dataflow, index: usize) -> Option<(Value, i64)> {
    program.steps[index].op.strong_access().map(|it| (dataflow.value(index, it.address.base), it.address.offset))
}

/// The addresses of the strong reads that the end of some loop depends on.
fn awaited_addresses(program: &Program, dataflow: &Dataflow) -> FxHashSet<(Value, i64)> {
    let (mut awaited, address) = (FxHashSet::default(), |index| strong_address(program, dataflow, index));
    let op = |index: usize| &program.steps[index].op;
    // Loops that meet at a barrier are kept apart, since they go in steps and do not wait for what they store themselves.
    let by_own_stores = loops(program).into_iter().map(|(first, last)| first..=last).into_group_map_by(|steps| {
        let has_barrier = steps.clone().any(|index| matches!(op(index), Op::Barrier(_)));
        let stores = steps.clone().filter(|&index| has_barrier && matches!(op(index), Op::Store(..)));
        stores.filter_map(address).collect_vec()
    });
    for (own_stores, loops) in by_own_stores {
        let exits = loops.iter().flat_map(|steps| steps.clone().filter(|&index| may_leave(program, steps, index)));
        let exits = exits.filter_map(|index| Some(dataflow.value(index, program.steps[index].guard?.predicate)));
        let sources = dataflow.sources(exits.collect(), Flow::Comparison);
        let polls = (0..program.steps.len())
            .filter(|&index| results(op(index)).iter().any(|&it| sources.contains(&dataflow.value(index, it))));
        awaited.extend(polls.filter_map(address).filter(|it| !own_stores.contains(it)));
    }
    awaited
}

/// The first step of each loop, and the last that jumps back to it. Compilers keep a loop's steps together.
fn loops(program: &Program) -> BTreeMap<usize, usize> {
    let jumps = program.steps.iter().enumerate().filter_map(|(index, step)| match step.op {
        Op::Jump(label) => Some((program.labels[label], index)),
        _ => None,
    });
    jumps.filter(|(target, index)| target <= index).collect()
}

/// Whether the guard of a step decides between staying in the loop of these `steps` and leaving it.
fn may_leave(program: &Program, steps: &RangeInclusive<usize>, index: usize) -> bool {
    let goes_to = |index: usize| match program.steps[index].op {
        Op::Jump(label) => Some(program.labels[label]),
        Op::Exit | Op::Return => Some(usize::MAX),
        _ => None,
    };
    let Some(taken) = goes_to(index).filter(|_| program.steps[index].guard.is_some()) else { return false };
    let not_taken = goes_to(index + 1).filter(|_| program.steps[index + 1].guard.is_none()).unwrap_or(index + 1);
    steps.contains(&taken) != steps.contains(&not_taken)
}
