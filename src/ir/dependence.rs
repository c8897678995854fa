//! Finds the values on which a branch or an address depends, directly or through memory.
//!
//! An atomic counts as an acquire only if its result is one of them. Otherwise the thread goes on whatever it reads,
//! so it has not waited for anything, and any order that one run shows is chance.

use super::*;
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Node {
    /// Every condition and every index flows into this one node.
    BranchOrAddress,
    Operand(Operand),
    /// Buffers count as one, since two parameters may be bound to the same.
    Buffers,
    Array(usize),
}

impl From<Memory> for Node {
    fn from(memory: Memory) -> Self {
        match memory {
            Memory::Buffer(_) => Self::Buffers,
            Memory::Array(index) => Self::Array(index),
        }
    }
}

pub(super) fn control_values(program: &Program) -> FxHashSet<Value> {
    let mut sources: FxHashMap<Node, Vec<Node>> = FxHashMap::default();
    program.walk(|stmt| {
        for (source, target) in flows(program, &stmt.action) {
            sources.entry(target).or_default().push(source);
        }
    });
    let (mut pending, mut found) = (vec![Node::BranchOrAddress], FxHashSet::default());
    while let Some(node) = pending.pop() {
        if let Node::Operand(Operand::Value(value)) = node {
            found.insert(value);
        }
        pending.extend(sources.remove(&node).unwrap_or_default());
    }
    found
}

/// Each pair is a source, and what it flows into.
fn flows(program: &Program, action: &Action) -> Vec<(Node, Node)> {
    let all_into =
        |operands: &[Operand], target| operands.iter().map(|&operand| (Node::Operand(operand), target)).collect();
    let node = |value: &Value| Node::Operand(Operand::Value(*value));
    let index = |element: &Element| (Node::Operand(element.index), Node::BranchOrAddress);
    let read = |element: &Element, value| {
        // Nothing that the kernel computes can get into an input.
        let contents = program.memory(element.memory).writable.then(|| (element.memory.into(), node(value)));
        [index(element)].into_iter().chain(contents)
    };
    match action {
        Action::Let(value, Expr::Load(element)) => read(element, value).collect(),
        Action::Let(value, Expr::Atomic(_, element, operands)) => {
            let written: Vec<_> = all_into(operands, element.memory.into());
            read(element, value).chain(written).collect()
        }
        Action::Store(element, source) => vec![index(element), (Node::Operand(*source), element.memory.into())],
        Action::Let(value, _) | Action::Set(value, _) => all_into(&action.operands(), node(value)),
        _ => all_into(&action.operands(), Node::BranchOrAddress),
    }
}
