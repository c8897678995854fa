//! Makes a scripted kernel log what it reaches.

use super::{Branch, Fact, Fork, KernelName, Operation};
use crate::{
    check::{Checked, Invocation},
    data::{Edge, Type},
    ir::*,
};
use rustc_hash::{FxHashMap, FxHashSet};

/// All that running a statement can cover.
fn facts(program: &Program, kernel: &KernelName, action: &Action, span: Span) -> Vec<Fact> {
    if let Action::If { condition: Operand::Value(_), then, .. } = action {
        let at = program.location(span).clone();
        let leaves = matches!(then.last(), Some(Stmt { action: Action::Break, .. }));
        // The bounds check of `elementwise` is ours, not the script's.
        let is_written = at != kernel.at;
        let branch = Branch { kernel: kernel.clone(), at, fork: if leaves { Fork::LoopExit } else { Fork::When } };
        return [true, false].into_iter().filter(|_| is_written).map(|way| Fact::Went(branch.clone(), way)).collect();
    }
    let of = |operation: Operation| {
        operation.edges().map(move |edge| Fact::Met(operation, edge)).chain([Fact::Ran(operation)])
    };
    Operation::of(action, program).into_iter().flat_map(of).collect()
}

pub(super) fn possible(program: &Program, kernel: &KernelName) -> FxHashSet<Fact> {
    program.statements().into_iter().flat_map(|stmt| facts(program, kernel, &stmt.action, stmt.span)).collect()
}

/// The launch, with a byte in its buffer `log` for each of `wanted`. A thread keeps them in variables until it ends.
pub(super) fn logging(launch: &Invocation, program: &Program, wanted: &[Fact], log: &str) -> Checked<Invocation> {
    let (mut editor, kernel) = (Editor::like(program), KernelName::of(&launch.kernel));
    let memory = Memory::Buffer(editor.declare(log, Role::Inout, Type::U8, wanted.len()));
    let flags: Vec<Value> = wanted.iter().map(|_| editor.variable(Expr::Copy(Operand::of(Type::Bool, 0)))).collect();
    let by_fact: FxHashMap<&Fact, Value> = wanted.iter().zip(flags.iter().copied()).collect();
    editor.copy(&program.body, &mut |editor, _, action| {
        for fact in facts(program, &kernel, &action, editor.span) {
            let Some(&flag) = by_fact.get(&fact) else { continue };
            let operands = action.operands();
            let conditions = match fact {
                Fact::Met(_, edge) => operands.iter().filter_map(|&operand| is_edge(editor, operand, edge)).collect(),
                Fact::Went(_, true) => operands.to_vec(),
                Fact::Went(_, false) => vec![editor.op(Op::Not, [operands[0]])],
                Fact::Ran(_) | Fact::Held(..) => vec![Operand::of(Type::Bool, 1)],
            };
            for condition in conditions {
                let either = editor.op(Op::Or, [Operand::Value(flag), condition]);
                editor.push(Action::Set(flag, either));
            }
        }
        editor.push(action);
    });
    for (slot, flag) in flags.into_iter().enumerate() {
        let store = Action::Store(Element { memory, index: Operand::word(slot) }, Operand::of(Type::U8, 1));
        editor.when(Operand::Value(flag), |editor| editor.push(store));
    }
    launch.with_log(editor, log)
}

/// `None` if it never is.
fn is_edge(editor: &mut Editor, operand: Operand, edge: Edge) -> Option<Operand> {
    if let Operand::Const(constant) = operand {
        return (Edge::of(constant) == Some(edge)).then_some(Operand::of(Type::Bool, 1));
    }
    let (ty, (mask, range)) = (operand.ty().unsigned(), edge.bits(operand.ty())?);
    let bits =
        if operand.ty().is_float() { editor.define(Expr::Bitcast(operand, ty)) } else { editor.cast(operand, ty) };
    if mask == ty.mask() && range.start() == range.end() {
        return Some(editor.op(Op::Eq, [bits, Operand::of(ty, *range.start())]));
    }
    let masked = editor.op(Op::And, [bits, Operand::of(ty, mask)]);
    let offset = editor.op(Op::Sub, [masked, Operand::of(ty, *range.start())]);
    Some(editor.op(Op::Le, [offset, Operand::of(ty, range.end() - range.start())]))
}
