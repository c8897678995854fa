//! The statements that decide which thread touches which element, and when.
//!
//! A sanitizer's finding is about just that. To change one of these would make another fault, or hide what must be
//! mended, such as a guard that is off by one. So they stay, and the arithmetic between them can go.

use crate::ir::*;
use rustc_hash::FxHashSet;

/// By the statements' numbers. A load or an assertion can go itself, but holds its index and its guards while it is there.
pub(super) fn protected(program: &Program) -> Vec<bool> {
    slice(program).1
}

/// Whether any of them depends on what this parameter holds.
pub(super) fn depend_on(program: &Program, param: usize) -> bool {
    slice(program).0.memories.contains(&Memory::Buffer(param))
}

fn slice(program: &Program) -> (Slice, Vec<bool>) {
    let mut found = Slice::default();
    loop {
        let known = (found.values.len(), found.memories.len());
        let mut marks = Vec::new();
        found.mark(&program.body, &mut marks);
        if known == (found.values.len(), found.memories.len()) {
            return (found, marks);
        }
    }
}

/// What those statements depend on.
#[derive(Default)]
struct Slice {
    values: FxHashSet<Operand>,
    memories: FxHashSet<Memory>,
}

impl Slice {
    /// Pushes a mark for each statement, and tells whether the branch or the loop around `block` matters.
    fn mark(&mut self, block: &Block, marks: &mut Vec<bool>) -> bool {
        let mut matters = false;
        for Stmt { action, .. } in block {
            let (number, elements) = (marks.len(), action.elements());
            marks.push(false);
            self.values.extend(elements.iter().map(|element| element.index));
            let decides = match action {
                Action::If { then, otherwise, .. } => self.mark(then, marks) | self.mark(otherwise, marks),
                Action::Loop(body) => {
                    let matters = self.mark(body, marks);
                    matters.then(|| self.mark_exits(body, &mut marks[number + 1..])).is_some()
                }
                Action::Let(_, Expr::Atomic(..)) | Action::Barrier | Action::GridBarrier => true,
                Action::Let(value, _) | Action::Set(value, _) => self.values.contains(&Operand::Value(*value)),
                Action::Store(..) | Action::Mma { .. } => self.memories.contains(&elements[0].memory),
                Action::Break | Action::Assert(..) => false,
            };
            let is_assertion = matches!(action, Action::Assert(..));
            if decides || is_assertion {
                self.values.extend(action.operands());
                self.memories.extend(elements.iter().map(|element| element.memory));
            }
            marks[number] = decides || matches!(action, Action::Store(..) | Action::Mma { .. });
            matters |=
                decides || is_assertion || !elements.is_empty() || matches!(action, Action::Let(_, Expr::Warp(..)));
        }
        matters
    }

    /// Marks the ways out of a loop that matters. `marks` begin with those of `block`.
    fn mark_exits(&mut self, block: &Block, marks: &mut [bool]) {
        let mut statements = Vec::new();
        walk(block, |stmt| statements.push(stmt));
        for (stmt, mark) in statements.into_iter().zip(marks).filter(|(stmt, _)| stmt.has_break()) {
            self.values.extend(stmt.action.operands());
            *mark = true;
        }
    }
}
