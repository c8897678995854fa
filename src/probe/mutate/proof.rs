//! Proves that a fault changes nothing in a launch, whatever its buffers and parameters hold.
//!
//! Each proof shows that the statement gives what it gave before, or that nothing depends on it.

use super::scripted::{Change, Fault};
use crate::{
    check::{Checker, Code, Invocation, Kernel, LaunchOptions, Path, Run},
    data::Type,
    ir::*,
};
use rustc_hash::{FxHashMap, FxHashSet};
use std::rc::Rc;

/// Why the fault is none, if that can be shown.
pub(super) fn equivalence(
    program: &Program,
    grid: [u32; 3],
    fault: &Fault,
    checker: &mut Checker,
) -> Option<&'static str> {
    let action = &program.statements()[fault.statement].action;
    match (action, &fault.change) {
        (Action::Let(value, expr), _) if is_pure(expr) && !needed(program, true).contains(value) => {
            Some("nothing uses the value")
        }
        (Action::Let(value, Expr::Copy(_)), _) if is_overwritten(program, *value) => {
            Some("the variable is assigned before it is read")
        }
        (Action::Let(_, Expr::Op(op, operands)), Change::Into(Action::Let(_, other)))
            if is_identity(*op, operands, other) =>
        {
            Some("both give the same for these operands")
        }
        (Action::Barrier, _) if program.signature.threads() == 1 => Some("the workgroup has one thread"),
        _ => same_in_every_thread(program, grid, fault, checker)
            .then_some("in the grids that are launched, no thread can tell the two apart"),
    }
}

/// It touches no memory and no other lane, so it cannot fail.
fn is_pure(expr: &Expr) -> bool {
    !matches!(expr, Expr::Load(_) | Expr::Atomic(..) | Expr::Warp(..))
}

/// The values that memory, control or a warp depends on.
pub(super) fn needed(program: &Program, by_assertions: bool) -> FxHashSet<Value> {
    let (mut sources, mut pending): (FxHashMap<Value, Vec<Operand>>, Vec<Operand>) = Default::default();
    program.walk(|stmt| match &stmt.action {
        Action::Let(value, expr) if is_pure(expr) => sources.entry(*value).or_default().extend(stmt.action.operands()),
        Action::Set(value, source) => sources.entry(*value).or_default().push(*source),
        Action::Assert(..) if !by_assertions => {}
        action => pending.extend(action.operands()),
    });
    let mut needed = FxHashSet::default();
    while let Some(operand) = pending.pop() {
        if let Operand::Value(value) = operand
            && needed.insert(value)
        {
            pending.extend(sources.get(&value).into_iter().flatten());
        }
    }
    needed
}

/// Whether every way from the variable's start assigns to it before any reads it.
fn is_overwritten(program: &Program, variable: Value) -> bool {
    /// `None` if the first value may be read; otherwise whether it is surely gone at the block's end.
    fn is_gone(block: &[Stmt], variable: Value, mut gone: bool) -> Option<bool> {
        for stmt in block {
            if !gone && stmt.action.operands().contains(&Operand::Value(variable)) {
                return None;
            }
            match &stmt.action {
                Action::Let(value, _) if *value == variable => gone = false,
                Action::Set(value, _) if *value == variable => gone = true,
                Action::If { then, otherwise, .. } => {
                    gone = is_gone(then, variable, gone)? & is_gone(otherwise, variable, gone)?
                }
                Action::Loop(body) => _ = is_gone(body, variable, gone)?,
                _ => {}
            }
        }
        Some(gone)
    }
    is_gone(&program.body, variable, false).is_some()
}

fn is_identity(op: Op, operands: &[Operand], other: &Expr) -> bool {
    let ty = operands[0].ty();
    let is_number =
        |operand: Operand, number: f64| matches!(operand, Operand::Const(scalar) if scalar.number().to_f64() == number);
    match (other, operands) {
        (Expr::Op(other, same), &[a, b]) if same == operands => match (op, *other) {
            (Op::Add, Op::Sub) | (Op::Sub, Op::Add) | (Op::Shl, Op::Shr) | (Op::Shr, Op::Shl) => {
                ty.is_int() && is_number(b, 0.0)
            }
            (Op::Div, Op::Mul) => is_number(b, 1.0),
            (Op::Min, Op::Max) | (Op::Max, Op::Min) | (Op::And, Op::Or) | (Op::Or, Op::And) => a == b,
            _ => false,
        },
        (Expr::Copy(_), _) => op == Op::Abs && ty.is_int() && !ty.is_signed(),
        _ => false,
    }
}

/// Runs only what depends on the threads' positions, going both ways wherever data decides, and
/// compares the statement with its mutant each time. One that depends on data must never be reached.
fn same_in_every_thread(program: &Program, grid: [u32; 3], fault: &Fault, checker: &mut Checker) -> bool {
    let mut taint = Taint::default();
    while {
        let known = taint.values.len();
        taint.spread(&program.body, 0);
        taint.values.len() > known
    } {}
    let mut editor = Editor::like(program);
    (editor.program.signature.params, editor.program.arrays) = (Vec::new(), Vec::new());
    let target = program.statements()[fault.statement];
    taint.slice(&mut editor, &program.body, false, (target, &fault.change));
    let run = |sliced| {
        let (kernel, options) = (
            Rc::new(Kernel::new(Code::Scripted(sliced))),
            LaunchOptions { grid: Some(grid), ..LaunchOptions::default() },
        );
        Run::new(
            &[Invocation { kernel, bindings: Default::default(), options, at: program.signature.at.clone() }],
            false,
        )
        .ok()
    };
    editor.finish().ok().and_then(run).is_some_and(|run| checker.dispatch(&run, Path::Reference).is_ok())
}

/// The values that depend on data.
#[derive(Default)]
struct Taint {
    values: FxHashSet<Value>,
    /// For each value, how many bodies that data steers lie around its definition.
    depths: FxHashMap<Value, usize>,
}

impl Taint {
    fn has(&self, operand: Operand) -> bool {
        matches!(operand, Operand::Value(value) if self.values.contains(&value))
    }

    /// Whether data decides when a thread leaves the loop of this body.
    fn steers_exit(&self, body: &[Stmt], is_steered: bool) -> bool {
        body.iter().any(|stmt| match &stmt.action {
            Action::Break => is_steered,
            Action::If { condition, then, otherwise } => {
                [then, otherwise].iter().any(|arm| self.steers_exit(arm, is_steered || self.has(*condition)))
            }
            _ => false,
        })
    }

    fn spread(&mut self, block: &[Stmt], depth: usize) {
        for stmt in block {
            let reads_data = stmt.action.operands().into_iter().any(|operand| self.has(operand));
            match &stmt.action {
                Action::Let(value, expr) => {
                    self.depths.insert(*value, depth);
                    self.values
                        .extend((reads_data || !is_pure(expr) || matches!(expr, Expr::Param(_))).then_some(*value));
                }
                Action::Set(value, _)
                    if reads_data || self.depths.get(value).is_none_or(|&defined| defined < depth) =>
                {
                    _ = self.values.insert(*value)
                }
                Action::If { then, otherwise, .. } => {
                    [then, otherwise].iter().for_each(|arm| self.spread(arm, depth + usize::from(reads_data)))
                }
                Action::Loop(body) => self.spread(body, depth + usize::from(self.steers_exit(body, false))),
                _ => {}
            }
        }
    }

    /// A loop that data ends is written once, as all that it changes depends on data.
    fn slice(&self, editor: &mut Editor, block: &[Stmt], keeps_breaks: bool, (target, change): (&Stmt, &Change)) {
        for stmt in block {
            if std::ptr::eq(stmt, target) {
                let is_same = match &stmt.action {
                    Action::Let(value, expr)
                        if is_pure(expr)
                            && !matches!(expr, Expr::Param(_))
                            && !stmt.action.operands().into_iter().any(|operand| self.has(operand)) =>
                    {
                        let (before, after) =
                            (editor.define(expr.clone()), Value { id: editor.program.value_count, ty: value.ty });
                        editor.program.value_count += 1;
                        change.apply(editor, Action::Let(after, expr.clone()));
                        let bits = [before, Operand::Value(after)].map(|side| editor.portable_bits(side));
                        editor.op(Op::Eq, bits)
                    }
                    _ => Operand::of(Type::Bool, 0),
                };
                editor.push(Action::Assert(is_same, String::new()));
            }
            let inner =
                |editor: &mut Editor, block, keeps_breaks| self.slice(editor, block, keeps_breaks, (target, change));
            match &stmt.action {
                Action::Let(value, _) | Action::Set(value, _) if !self.values.contains(value) => {
                    editor.push(stmt.action.clone())
                }
                Action::If { condition, then, otherwise } if self.has(*condition) => {
                    [then, otherwise].iter().for_each(|arm| inner(editor, arm, keeps_breaks))
                }
                Action::If { condition, then, otherwise } => {
                    let [then, otherwise] =
                        [then, otherwise].map(|arm| editor.nested(|editor| inner(editor, arm, keeps_breaks)));
                    editor.push(Action::If { condition: *condition, then, otherwise });
                }
                Action::Loop(body) if self.steers_exit(body, false) => inner(editor, body, false),
                Action::Loop(body) => {
                    let body = editor.nested(|editor| inner(editor, body, true));
                    editor.push(Action::Loop(body));
                }
                Action::Break if keeps_breaks => editor.push(Action::Break),
                _ => {}
            }
        }
    }
}

/// Whether every store to the buffer `to` is of the element of `from` that has the same index.
pub(super) fn only_copies(program: &Program, from: usize, to: usize) -> bool {
    let (variables, mut loads, mut is_copy) =
        (assigned_in(&program.body), FxHashMap::default(), program.signature.params[to].role == Role::Output);
    program.walk(|stmt| match &stmt.action {
        Action::Let(value, Expr::Load(Element { memory, index }))
            if *memory == Memory::Buffer(from) && !variables.contains(index) =>
        {
            loads.insert(Operand::Value(*value), *index);
        }
        Action::Let(value, Expr::Cast(source, ty) | Expr::Bitcast(source, ty))
            if source.ty() == *ty && !variables.contains(source) =>
        {
            loads.extend(loads.get(source).map(|&index| (Operand::Value(*value), index)));
        }
        Action::Store(Element { memory, index }, source) if *memory == Memory::Buffer(to) => {
            is_copy &= loads.get(source) == Some(index) && !variables.contains(source);
        }
        action => is_copy &= action.elements().iter().all(|element| element.memory != Memory::Buffer(to)),
    });
    is_copy
}
