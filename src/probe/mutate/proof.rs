//! Proves that a fault changes nothing in a launch, whatever its buffers and parameters hold.
//!
//! Each proof shows that the statement gives what it gave before, or that nothing depends on it.

use super::scripted::{Change, Fault};
use crate::{
    check::{CheckContext, Path, Run},
    data::Type,
    ir::*,
    probe::launch_of,
};
use rustc_hash::{FxHashMap, FxHashSet};

/// Why the mutant is equivalent to the program, if that can be proved.
pub(super) fn equivalence(
    program: &Program,
    grid: [u32; 3],
    fault: &Fault,
    context: &mut CheckContext,
) -> Option<&'static str> {
    let action = &program.statements()[fault.statement].action;
    match (action, &fault.change) {
        (Action::Let(value, expr), _) if is_pure(expr) && !live_values(program, Assertions::Count).contains(value) => {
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
        _ => same_in_every_thread(program, grid, fault, context)
            .then_some("in the grids that are launched, no thread can tell the two apart"),
    }
}

/// It touches no memory and no other lane, so it cannot fail.
fn is_pure(expr: &Expr) -> bool {
    !matches!(expr, Expr::Load(_) | Expr::Atomic(..) | Expr::Warp(..))
}

/// Whether being read by an assertion makes a value live.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Assertions {
    Count,
    Ignore,
}

/// The values that memory, control or a warp depends on.
pub(super) fn live_values(program: &Program, assertions: Assertions) -> FxHashSet<Value> {
    let (mut sources, mut pending): (FxHashMap<Value, Vec<Operand>>, Vec<Operand>) = Default::default();
    program.walk(|stmt| match &stmt.action {
        Action::Let(value, expr) if is_pure(expr) => sources.entry(*value).or_default().extend(stmt.action.operands()),
        Action::Set(value, source) => sources.entry(*value).or_default().push(*source),
        Action::Assert(..) if assertions == Assertions::Ignore => {}
        action => pending.extend(action.operands()),
    });
    let mut live = FxHashSet::default();
    while let Some(operand) = pending.pop() {
        if let Operand::Value(value) = operand
            && live.insert(value)
        {
            pending.extend(sources.get(&value).into_iter().flatten());
        }
    }
    live
}

/// What has become of a variable's initial value. Where two paths join, the greater counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum InitialValue {
    Overwritten,
    MayBeHeld,
    MayBeRead,
}

/// Whether every path from the variable's definition assigns to it before it reads it.
fn is_overwritten(program: &Program, variable: Value) -> bool {
    use InitialValue::*;
    fn after(block: &[Stmt], variable: Value, before: InitialValue) -> InitialValue {
        block.iter().fold(before, |state, Stmt { action, .. }| match action {
            _ if state == MayBeRead => MayBeRead,
            _ if state == MayBeHeld && action.operands().contains(&Operand::Value(variable)) => MayBeRead,
            Action::Let(value, _) if *value == variable => MayBeHeld,
            Action::Set(value, _) if *value == variable => Overwritten,
            Action::If { then, otherwise, .. } => after(then, variable, state).max(after(otherwise, variable, state)),
            Action::Loop(body) if after(body, variable, state) == MayBeRead => MayBeRead,
            _ => state,
        })
    }
    after(&program.body, variable, MayBeHeld) != MayBeRead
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

/// Proves by running a slice of the program: the statements that depend only on the threads' positions.
///
/// Where data decides a branch, the slice has both sides. In the place of the mutated statement it asserts that the
/// original and the mutant give the same. If that statement depends on data, it asserts that no thread gets there.
fn same_in_every_thread(program: &Program, grid: [u32; 3], fault: &Fault, context: &mut CheckContext) -> bool {
    let mut taint = Taint::default();
    while {
        let known = taint.values.len();
        taint.propagate(&program.body, 0);
        taint.values.len() > known
    } {}
    let mut editor = Editor::like(program);
    (editor.program.signature.params, editor.program.arrays) = (Vec::new(), Vec::new());
    let target = program.statements()[fault.statement];
    taint.slice(&mut editor, &program.body, Loop::Inlined, (target, &fault.change));
    let run = editor.finish().ok().and_then(|slice| Run::single(launch_of(slice, Some(grid))).ok());
    run.is_some_and(|run| context.dispatch(&run, Path::Reference).is_ok())
}

/// What a slice makes of a loop.
#[derive(Clone, Copy, PartialEq)]
enum Loop {
    Kept,
    /// Data decides when it ends, so all that it changes is tainted, and its body is written once, without breaks.
    Inlined,
}

/// The values that depend on data.
#[derive(Default)]
struct Taint {
    values: FxHashSet<Value>,
    /// For each value, how many data-dependent branches and loops enclose its definition.
    depths: FxHashMap<Value, usize>,
}

impl Taint {
    fn has(&self, operand: Operand) -> bool {
        matches!(operand, Operand::Value(value) if self.values.contains(&value))
    }

    /// Whether data decides when a thread leaves the loop of this body.
    fn decides_exit(&self, body: &[Stmt]) -> bool {
        body.iter().any(|stmt| match &stmt.action {
            Action::If { condition, .. } if self.has(*condition) => stmt.has_break(),
            Action::If { then, otherwise, .. } => self.decides_exit(then) || self.decides_exit(otherwise),
            _ => false,
        })
    }

    fn propagate(&mut self, block: &[Stmt], depth: usize) {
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
                    [then, otherwise].iter().for_each(|arm| self.propagate(arm, depth + usize::from(reads_data)))
                }
                Action::Loop(body) => self.propagate(body, depth + usize::from(self.decides_exit(body))),
                _ => {}
            }
        }
    }

    /// `innermost` is the loop that a `Break` in `block` leaves.
    fn slice(&self, editor: &mut Editor, block: &[Stmt], innermost: Loop, (target, change): (&Stmt, &Change)) {
        for stmt in block {
            if std::ptr::eq(stmt, target) {
                let is_same = match &stmt.action {
                    Action::Let(value, expr)
                        if is_pure(expr)
                            && !matches!(expr, Expr::Param(_))
                            && !stmt.action.operands().into_iter().any(|operand| self.has(operand)) =>
                    {
                        let (before, after) = (editor.define(expr.clone()), editor.program.new_value(value.ty));
                        change.apply(editor, Action::Let(after, expr.clone()));
                        let bits = [before, Operand::Value(after)].map(|side| editor.portable_bits(side));
                        editor.op(Op::Eq, bits)
                    }
                    _ => Operand::of(Type::Bool, 0),
                };
                editor.push(Action::Assert(is_same, String::new()));
            }
            let inner = |editor: &mut Editor, block, innermost| self.slice(editor, block, innermost, (target, change));
            match &stmt.action {
                Action::Let(value, _) | Action::Set(value, _) if !self.values.contains(value) => {
                    editor.push(stmt.action.clone())
                }
                Action::If { condition, then, otherwise } if self.has(*condition) => {
                    [then, otherwise].iter().for_each(|arm| inner(editor, arm, innermost))
                }
                Action::If { condition, then, otherwise } => {
                    let [then, otherwise] =
                        [then, otherwise].map(|arm| editor.nested(|editor| inner(editor, arm, innermost)));
                    editor.push(Action::If { condition: *condition, then, otherwise });
                }
                Action::Loop(body) if self.decides_exit(body) => inner(editor, body, Loop::Inlined),
                Action::Loop(body) => {
                    let body = editor.nested(|editor| inner(editor, body, Loop::Kept));
                    editor.push(Action::Loop(body));
                }
                Action::Break if innermost == Loop::Kept => editor.push(Action::Break),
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
