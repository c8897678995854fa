//! Shrinks the code: fewer launches in a sequence, and fewer statements in each scripted kernel.

use super::{
    accesses,
    search::{DetectedBy, Search},
};
use crate::{
    check::{Binding, Case, Code, Kernel, Path},
    data::{Tensor, shrink},
    ir::*,
};
use itertools::Itertools;
use std::rc::Rc;

/// What can become of one statement.
#[derive(Clone, Copy)]
enum Simpler {
    /// An operation gives this operand, or a `when` is this body.
    Part(usize),
    /// A loop runs once.
    Once,
    /// A value is read from a new input that holds what it was.
    Given,
    /// A value is the kernel's only result.
    Result,
}

impl Search<'_> {
    pub(super) fn smaller_programs(&mut self) {
        // A stated answer is for this computation, so only what leaves it untouched may go.
        let fixed = match self.symptom.detected_by() {
            DetectedBy::Expect | DetectedBy::Oracle => match self.wrong_answer(&self.best) {
                None => return,
                answer => answer,
            },
            DetectedBy::Path | DetectedBy::Sanitizer => None,
        };
        for step in (0..self.best.invocations.len()).rev() {
            let mut shorter = self.best.clone();
            shorter.invocations.remove(step);
            if shorter.invocations.is_empty() || !self.try_keep_with_answer(Some(shorter), fixed.as_ref()) {
                self.remove_unread_stores(step);
                self.remove_statements(step, fixed.as_ref());
                self.simplify_statements(step, fixed.as_ref());
            }
        }
    }

    fn try_keep_with_answer(&mut self, case: Option<Case>, fixed: Option<&Tensor>) -> bool {
        case.filter(|case| fixed.is_none_or(|fixed| self.wrong_answer(case).as_ref() == Some(fixed)))
            .is_some_and(|case| self.try_keep(case))
    }

    /// By their numbers, the statements of a step that must stay as they are.
    fn protected(&self, program: &Program) -> Vec<bool> {
        match self.symptom.detected_by() {
            DetectedBy::Sanitizer => accesses::protected(program),
            _ => vec![false; program.statements().len()],
        }
    }

    /// Stores that are protected one by one can go together, from a buffer or an array that nothing reads.
    fn remove_unread_stores(&mut self, step: usize) {
        let mut turn = 0;
        while self.symptom.detected_by() == DetectedBy::Sanitizer
            && let Some(program) = self.best.invocations[step].kernel.clone().program()
        {
            let (stores, reads): (Vec<_>, Vec<_>) =
                program.statements().into_iter().partition(|it| matches!(it.action, Action::Store(..)));
            let memories = |all: Vec<&Stmt>| {
                Vec::from_iter(all.iter().flat_map(|it| it.action.elements()).map(|it| it.memory).unique())
            };
            let read = memories(reads);
            let Some(memory) = memories(stores).into_iter().filter(|it| !read.contains(it)).nth(turn) else { return };
            let without = program.edited(|editor, _, action| match action {
                Action::Store(element, _) if element.memory == memory => {}
                _ => editor.push(action),
            });
            turn += usize::from(!self.try_keep_with_answer(smaller(&self.best, step, without), None));
        }
    }

    fn remove_statements(&mut self, step: usize, fixed: Option<&Tensor>) {
        let whole = self.best.clone();
        let Some(program) = whole.invocations[step].kernel.program() else { return };
        let (mut gone, protected) = (vec![false; program.statements().len()], self.protected(program));
        shrink::by_halves(gone.len(), |part| {
            if self.is_out_of_time() {
                return true;
            }
            let without = program.edited(|editor, number, action| match action {
                _ if protected[number] || !gone[number] && !part.contains(&number) => editor.push(action),
                Action::Let(value, _) => editor.push(Action::Let(value, Expr::Copy(Operand::of(value.ty, 0)))),
                _ => {}
            });
            let is_kept = self.try_keep_with_answer(smaller(&whole, step, without), fixed);
            if is_kept {
                gone[part].fill(true);
            }
            is_kept
        });
    }

    fn simplify_statements(&mut self, step: usize, fixed: Option<&Tensor>) {
        let may_change_outputs = self.symptom.detected_by() == DetectedBy::Path && self.best.invocations.len() == 1;
        let ways =
            [Simpler::Result, Simpler::Given, Simpler::Part(0), Simpler::Part(1), Simpler::Part(2), Simpler::Once];
        let mut number = 0;
        while !self.is_out_of_time()
            && let Some(protected) = self.best.invocations[step].kernel.program().map(|it| self.protected(it))
            && let Some(&is_protected) = protected.get(number)
        {
            let is_simpler = !is_protected
                && ways[if may_change_outputs { 0 } else { 2 }..].iter().any(|&way| {
                    let candidate = self.simpler(step, number, way);
                    self.try_keep_with_answer(candidate, fixed)
                });
            number = if is_simpler { number.saturating_sub(4) } else { number + 1 };
        }
    }

    fn simpler(&self, step: usize, number: usize, way: Simpler) -> Option<Case> {
        let mut case = self.best.clone();
        let (kernel, grid) = (case.invocations[step].kernel.clone(), case.invocations[step].grid());
        let program = kernel.program()?;
        let action = program.statements()[number].action.clone();
        let replaced = |with: &dyn Fn(&mut Editor)| {
            program.edited(|editor, at, action| if at == number { with(editor) } else { editor.push(action) })
        };
        let edited = match (way, action) {
            (Simpler::Part(arm @ 0..2), Action::If { then, otherwise, .. }) => {
                replaced(&|editor| editor.program.body.extend_from_slice([&then, &otherwise][arm]))
            }
            (Simpler::Part(part), action @ Action::Let(value, _)) => {
                let operand = action.operands().get(part).copied().filter(|operand| operand.ty() == value.ty)?;
                replaced(&|editor| editor.push(Action::Let(value, Expr::Copy(operand))))
            }
            (Simpler::Once, Action::Loop(body)) => {
                replaced(&|editor| editor.program.body.extend(without_breaks(&body)))
            }
            (Simpler::Result | Simpler::Given, Action::Let(value, _)) => {
                let threads =
                    program.signature.threads() * grid.iter().map(|&extent| extent as usize).product::<usize>();
                let is_free = |name: &String| program.signature.params.iter().all(|param| param.name != *name);
                let stem = if matches!(way, Simpler::Given) { "given" } else { "result" };
                let name = (1..).map(|count| format!("{stem}{count}")).find(is_free)?;
                let keeps_stores = matches!(way, Simpler::Given);
                let with_buffer = |role, access: &dyn Fn(&mut Editor, Action, Element)| {
                    let mut editor = Editor::like(program);
                    let memory = Memory::Buffer(editor.declare(&name, role, value.ty, threads));
                    let element = Element { memory, index: editor.thread(grid) };
                    editor.copy(&program.body, &mut |editor, at, action| match action {
                        _ if at == number => access(editor, action, element),
                        Action::Store(Element { memory: Memory::Buffer(_), .. }, _) if !keeps_stores => {}
                        _ => editor.push(action),
                    });
                    editor.program
                };
                let shown = with_buffer(Role::Inout, &|editor, action, element| {
                    editor.push(action);
                    editor.push(Action::Store(element, Operand::Value(value)));
                });
                let zeros = Tensor::tabulate(value.ty, threads, |_| 0).ok()?;
                case.invocations[step].options.grid = Some(grid);
                case.invocations[step].bindings.insert(name.clone(), Binding::Data(zeros));
                if matches!(way, Simpler::Result) {
                    shown
                } else {
                    let held = self.output(&with_program(&case, step, shown)?, Path::Reference, &name)?;
                    case.invocations[step].bindings.insert(name.clone(), Binding::Data(held));
                    with_buffer(Role::Input, &|editor, _, element| editor.push(Action::Let(value, Expr::Load(element))))
                }
            }
            _ => return None,
        };
        smaller(&case, step, edited)
    }
}

fn without_breaks(body: &Block) -> Block {
    let inner = |stmt: &Stmt| match &stmt.action {
        Action::Break => None,
        Action::If { condition, then, otherwise } => {
            let action =
                Action::If { condition: *condition, then: without_breaks(then), otherwise: without_breaks(otherwise) };
            Some(Stmt { action, span: stmt.span })
        }
        _ => Some(stmt.clone()),
    };
    body.iter().filter_map(inner).collect()
}

fn with_program(case: &Case, step: usize, program: Program) -> Option<Case> {
    let mut changed = case.clone();
    let invocation = &mut changed.invocations[step];
    invocation.bindings.retain(|name, _| program.signature.params.iter().any(|param| param.name == *name));
    invocation.kernel = Rc::new(Kernel::new(Code::Scripted(Validated::new(program).ok()?)));
    Some(changed)
}

/// `case` with `program` as its step, if that is any shorter without its dead code.
fn smaller(case: &Case, step: usize, program: Program) -> Option<Case> {
    let (tidy, before) =
        (without_dead_code(program, case.expectations.oracle.is_some()), case.invocations[step].kernel.program()?);
    let weight = |program: &Program| {
        let is_copy = |stmt: &&&Stmt| matches!(stmt.action, Action::Let(_, Expr::Copy(_)));
        let statements = program.statements();
        2 * statements.len() - statements.iter().filter(is_copy).count()
    };
    let mut smaller = (weight(&tidy) < weight(before)).then(|| with_program(case, step, tidy))??;
    smaller.invocations[step].options.grid = Some(case.invocations[step].grid());
    let run = smaller.run().ok()?;
    let is_left = |name: &String| run.writable_buffers().any(|(buffer, ..)| buffer == name);
    smaller.expectations.ranges.retain(|(name, _)| is_left(name));
    smaller.expectations.bounds.retain(|(name, _)| is_left(name));
    smaller.expectations.unordered.retain(|group| group.iter().all(is_left));
    smaller.expectations.scratch.retain(is_left);
    Some(smaller)
}

/// Without copies, values that nothing reads, empty branches, and memory that nothing touches.
fn without_dead_code(mut program: Program, keeps_params: bool) -> Program {
    loop {
        let count = program.statements().len();
        program.propagate_copies();
        let reads = program.reads();
        program = program.edited(|editor, _, action| match &action {
            Action::Let(_, Expr::Atomic(..)) => editor.push(action),
            Action::Let(value, _) | Action::Set(value, _) if reads[value.id as usize] == 0 => {}
            Action::If { then, otherwise, .. } if then.is_empty() && otherwise.is_empty() => {}
            _ => editor.push(action),
        });
        if program.statements().len() == count {
            return without_unused_memory(&program, keeps_params);
        }
    }
}

fn without_unused_memory(program: &Program, keeps_params: bool) -> Program {
    let (mut params, mut arrays) =
        (vec![keeps_params; program.signature.params.len()], vec![false; program.arrays.len()]);
    program.walk(|stmt| {
        let scalar =
            if let Action::Let(_, Expr::Param(index)) = stmt.action { Some(Memory::Buffer(index)) } else { None };
        for memory in stmt.action.elements().iter().map(|element| element.memory).chain(scalar) {
            match memory {
                Memory::Buffer(index) => params[index] = true,
                Memory::Array(index) => arrays[index] = true,
            }
        }
    });
    let renumber =
        |used: &[bool], index: &mut usize| *index = used[..*index].iter().filter(|&&is_used| is_used).count();
    let mut edited = program.edited(|editor, _, mut action| {
        if let Action::Let(_, Expr::Param(index)) = &mut action {
            renumber(&params, index);
        }
        for element in action.elements_mut() {
            match &mut element.memory {
                Memory::Buffer(index) => renumber(&params, index),
                Memory::Array(index) => renumber(&arrays, index),
            }
        }
        editor.push(action);
    });
    let (mut params, mut arrays) = (params.into_iter(), arrays.into_iter());
    edited.signature.params.retain(|_| params.next() == Some(true));
    edited.arrays.retain(|_| arrays.next() == Some(true));
    edited
}
