//! What a kernel does with the value of each strong read, and which plain loads are a compare-and-swap's first guess.

use super::dataflow::{Dataflow, Flow};
use crate::{
    ptx::emulator::{
        code::{Async, Callee, Op, Program, Reg, Step},
        semantics::Operator,
    },
    sanitize::{Purpose, Strength},
};
use std::collections::BTreeMap;

pub fn state_purposes(program: &mut Program) {
    let is_strong_read = |op: &Op| match op {
        Op::Load(access, _) => access.strength.is_strong(),
        Op::Atomic(atomic) => atomic.observed,
        _ => false,
    };
    if !program.steps.iter().any(|step| is_strong_read(&step.op)) {
        return;
    }
    let (dataflow, loops) = (Dataflow::new(program), loops(program));
    let [mut exits, mut conditions, mut addresses, mut compared] = [const { Vec::new() }; 4];
    for (index, step) in program.steps.iter().enumerate() {
        let value = |reg: Reg| dataflow.value(index, reg);
        conditions.extend(step.guard.map(|guard| value(guard.predicate)));
        exits.extend(step.guard.filter(|_| may_leave_loop(program, &loops, index)).map(|guard| value(guard.predicate)));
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
    let purposes = [
        (Purpose::Wait, dataflow.sources(exits, Flow::Comparison)),
        (Purpose::Test, dataflow.sources(conditions.clone(), Flow::Memory)),
        (Purpose::Decision, dataflow.sources([conditions, addresses].concat(), Flow::AnyMemory)),
    ];
    let purpose_of = |(index, step): (usize, &Step)| {
        let targets = match &step.op {
            Op::Load(access, targets) if access.strength == Strength::Plain => {
                let is_guess = matches!(targets[..], [target] if guesses.contains(&dataflow.value(index, target)));
                return if is_guess { Purpose::Guess } else { Purpose::None };
            }
            op if !is_strong_read(op) => return Purpose::None,
            op => results(op),
        };
        let found =
            purposes.iter().find(|(_, values)| targets.iter().any(|&it| values.contains(&dataflow.value(index, it))));
        found.map_or(Purpose::Data, |(purpose, _)| *purpose)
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

/// The first step of each loop, and the last that jumps back to it. Compilers keep a loop's steps together.
fn loops(program: &Program) -> BTreeMap<usize, usize> {
    let jumps = program.steps.iter().enumerate().filter_map(|(index, step)| match step.op {
        Op::Jump(label) => Some((program.labels[label], index)),
        _ => None,
    });
    jumps.filter(|(target, index)| target <= index).collect()
}

/// Whether the guard of a step decides between staying in some loop and leaving it.
fn may_leave_loop(program: &Program, loops: &BTreeMap<usize, usize>, index: usize) -> bool {
    let goes_to = |index: usize| match program.steps[index].op {
        Op::Jump(label) => Some(program.labels[label]),
        Op::Exit | Op::Return => Some(usize::MAX),
        _ => None,
    };
    let Some(taken) = goes_to(index) else { return false };
    let not_taken = goes_to(index + 1).filter(|_| program.steps[index + 1].guard.is_none()).unwrap_or(index + 1);
    let mut around = loops.range(..=index).map(|(&first, &last)| first..=last).filter(|steps| steps.contains(&index));
    around.any(|steps| steps.contains(&taken) != steps.contains(&not_taken))
}
