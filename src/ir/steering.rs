//! Which values can change what a kernel does next: where it goes, or which elements it touches.
//!
//! An atomic orders what follows it only if its result steers. Otherwise the thread would have gone
//! on whatever it saw, and any order that a run shows was luck.

use super::*;
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Holder {
    /// Stands for every condition and index.
    Course,
    Operand(Operand),
    /// Buffers count as one, since two parameters may be bound to the same.
    Buffers,
    Array(usize),
}

impl From<Memory> for Holder {
    fn from(memory: Memory) -> Self {
        match memory {
            Memory::Buffer(_) => Self::Buffers,
            Memory::Array(index) => Self::Array(index),
        }
    }
}

pub(super) fn steering_values(program: &Program) -> FxHashSet<Value> {
    let mut sources: FxHashMap<Holder, Vec<Holder>> = FxHashMap::default();
    program.walk(|stmt| {
        for (source, target) in flows(program, &stmt.action) {
            sources.entry(target).or_default().push(source);
        }
    });
    let (mut pending, mut steering) = (vec![Holder::Course], FxHashSet::default());
    while let Some(holder) = pending.pop() {
        if let Holder::Operand(Operand::Value(value)) = holder {
            steering.insert(value);
        }
        pending.extend(sources.remove(&holder).unwrap_or_default());
    }
    steering
}

/// Each pair is a source, and what it flows into.
fn flows(program: &Program, action: &Action) -> Vec<(Holder, Holder)> {
    let all_into =
        |operands: &[Operand], target| operands.iter().map(|&operand| (Holder::Operand(operand), target)).collect();
    let holder = |value: &Value| Holder::Operand(Operand::Value(*value));
    let index = |element: &Element| (Holder::Operand(element.index), Holder::Course);
    let read = |element: &Element, value| {
        // Nothing that the kernel computes can get into an input.
        let contents = program.memory(element.memory).writable.then(|| (element.memory.into(), holder(value)));
        [index(element)].into_iter().chain(contents)
    };
    match action {
        Action::Let(value, Expr::Load(element)) => read(element, value).collect(),
        Action::Let(value, Expr::Atomic(_, element, operands)) => {
            let written: Vec<_> = all_into(operands, element.memory.into());
            read(element, value).chain(written).collect()
        }
        Action::Store(element, source) => vec![index(element), (Holder::Operand(*source), element.memory.into())],
        Action::Let(value, _) | Action::Set(value, _) => all_into(&action.operands(), holder(value)),
        _ => all_into(&action.operands(), Holder::Course),
    }
}
