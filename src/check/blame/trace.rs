//! The first statement that gives another value on a path than on the reference, in the thread of a wrong lane.

use super::Disagreement;
use crate::{
    base::Location,
    check::{CheckContext, Path},
    data::{Scalar, Tensor, Tolerance, Type, ulp_distance},
    ir::*,
    sanitize::Arg,
};
use itertools::Itertools;

/// A thread's later values are not looked at.
const MOST_VALUES: usize = 1 << 14;
/// Tracing makes a kernel ten times as long.
const MOST_STATEMENTS: usize = 4000;
const LOG: &str = "blame log";

impl Disagreement<'_> {
    pub(super) fn first_difference(&self, context: &mut CheckContext) -> Option<(String, Location)> {
        let run = self.comparison.run;
        if self.path == Path::Reference || !run.is_scripted() {
            return None;
        }
        let (step, thread) =
            (0..run.steps.len()).rev().find_map(|step| Some((step, self.storing_thread(step, context)?)))?;
        let program = run.steps[step].kernel.program()?;
        let [right, wrong] = [Path::Reference, self.path].map(|path| self.values(step, thread, path, context));
        let (right, wrong) = (right?, wrong?);
        let differ = |(right, wrong): &(&(usize, Scalar), &(usize, Scalar))| {
            right.0 != wrong.0 || !Tolerance::EXACT.accepts(wrong.1, right.1)
        };
        let (&(number, want), &(other, got)) = right.iter().zip(&wrong).find(differ)?;
        let stmt = *program.statements().get(number)?;
        let Action::Let(value, expr) = &stmt.action else { return None };
        let (at, path) = (program.location(stmt.span), self.path);
        if number != other {
            return Some((
                format!("thread {thread} comes to {at} on reference, and goes another way on {path}"),
                at.clone(),
            ));
        }
        let (what, remark) = match expr {
            Expr::Op(op, _) if ulp_distance(got, want).is_some_and(|apart| apart <= op.bound(value.ty)) => (
                format!("`{op}`"),
                ", which is within its bound; what follows magnifies that, or the tolerance allows none",
            ),
            Expr::Op(op, _) => (format!("`{op}`"), ""),
            Expr::Warp(op, _) => (format!("`{op}`"), "; the cause may be in another lane"),
            Expr::Atomic(op, ..) => (format!("`{op}`"), "; it depends on the order of threads"),
            Expr::Load(element) => {
                (format!("the load from `{}`", program.memory_name(element.memory)), "; look at what stored it")
            }
            _ => ("the statement".into(), ""),
        };
        Some((
            format!("in thread {thread}, {what} at {at} gives {want} on reference and {got} on {path}{remark}"),
            at.clone(),
        ))
    }

    /// The one that stores to the first wrong lane in this step.
    fn storing_thread(&self, step: usize, context: &mut CheckContext) -> Option<u64> {
        let args = &self.comparison.run.steps[step].args;
        let is_compared = |memory| matches!(memory, Memory::Buffer(param) if matches!(args[param], Arg::Buffer(buffer) if buffer == self.comparison.part.buffer));
        let log = self.logged(step, (&[Type::U64], 1), Path::Reference, context, |editor, body, logs, thread| {
            let (memory, thread) = (logs[0], editor.cast(thread, Type::U64));
            editor.copy(body, &mut |editor, _, action| {
                if let Action::Store(element, _) = action
                    && is_compared(element.memory)
                {
                    let index = editor.cast(element.index, Type::U64);
                    let is_the_lane = editor.op(Op::Eq, [index, Operand::of(Type::U64, self.first.number as u64)]);
                    editor.when(is_the_lane, |editor| {
                        let from_one = editor.op(Op::Add, [thread, Operand::of(Type::U64, 1)]);
                        let first = Element { memory, index: Operand::word(0) };
                        editor.define(Expr::Atomic(AtomicOp::Max, first, vec![from_one]));
                    });
                }
                editor.push(action);
            })
        })?;
        log[0].at(0).bits.checked_sub(1)
    }

    /// The number of each statement that gives `traced` a value, and that value, in the thread's order.
    ///
    /// Each type has a log of its own, so the traced program needs no type or operation that a back end may lack.
    fn values(&self, step: usize, traced: u64, path: Path, context: &mut CheckContext) -> Option<Vec<(usize, Scalar)>> {
        let statements = self.comparison.run.steps[step].kernel.program()?.statements();
        let defined = |stmt: &&Stmt| if let Action::Let(value, _) = stmt.action { Some(value.ty) } else { None };
        // The first log holds the statements' numbers.
        let types = Vec::from_iter([Type::U32].into_iter().chain(statements.iter().filter_map(defined).unique()));
        let log_of = |ty: Type| types.iter().rposition(|known| *known == ty).unwrap_or(0);
        let logs = self.logged(step, (&types, MOST_VALUES), path, context, |editor, body, logs, thread| {
            // The others start with a full log.
            let is_traced = editor.op(Op::Eq, [thread, Operand::of(Type::U32, traced)]);
            let end = Operand::word(MOST_VALUES);
            let next = editor.variable(Expr::Select([is_traced, Operand::word(0), end]));
            editor.copy(body, &mut |editor, number, action| {
                let defined = if let Action::Let(value, _) = action { Some(Operand::Value(value)) } else { None };
                editor.push(action);
                let Some(value) = defined else { return };
                let has_room = editor.op(Op::Lt, [Operand::Value(next), end]);
                editor.when(has_room, |editor| {
                    for (memory, entry) in [(logs[0], Operand::word(number + 1)), (logs[log_of(value.ty())], value)] {
                        editor.push(Action::Store(Element { memory, index: Operand::Value(next) }, entry));
                    }
                    let after = editor.op(Op::Add, [Operand::Value(next), Operand::word(1)]);
                    editor.push(Action::Set(next, after));
                });
            })
        })?;
        let entry = |index| {
            let number = (logs[0].at(index).bits as usize).checked_sub(1)?;
            Some((number, logs[log_of(defined(statements.get(number)?)?)].at(index)))
        };
        Some((0..MOST_VALUES).map_while(entry).collect())
    }

    /// Runs up to `step`, whose body `write` writes with a log of `len` for each type, and the thread's number at hand.
    fn logged(
        &self,
        step: usize,
        (types, len): (&[Type], usize),
        path: Path,
        context: &mut CheckContext,
        write: impl FnOnce(&mut Editor, &Block, &[Memory], Operand),
    ) -> Option<Vec<Tensor>> {
        let mut steps = self.comparison.run.invocations[..=step].to_vec();
        let (kernel, grid) = (steps[step].kernel.clone(), steps[step].grid());
        let program = kernel.program().filter(|program| program.statements().len() <= MOST_STATEMENTS)?;
        let mut editor = Editor::like(program);
        let declare = |(index, &ty)| Memory::Buffer(editor.declare(format!("{LOG} {index}"), Role::Inout, ty, len));
        let logs = Vec::from_iter(types.iter().enumerate().map(declare));
        let thread = editor.thread(grid);
        write(&mut editor, &program.body, &logs, thread);
        steps[step] = steps[step].with_log(editor, LOG).ok()?;
        let outputs = self.rerun(&steps, path, context)?.into_iter();
        Some(outputs.filter(|(name, _)| name.starts_with(LOG)).map(|(_, log)| log).collect())
    }
}
