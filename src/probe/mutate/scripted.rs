//! The faults that can be injected into a scripted kernel.

use super::proof::{Assertions, live_values};
use crate::{
    data::{Number, Scalar, Type},
    finding::Finding,
    ir::*,
};
use rustc_hash::FxHashSet;

/// What becomes of a statement.
#[derive(Clone)]
pub(super) enum Change {
    Into(Action),
    Dropped,
    /// A comparison's second operand is moved by one, with this operation.
    Bound(Op),
    /// An atomic is a load, this operation and a store.
    Plain(Op),
}

pub(super) struct Fault {
    pub statement: usize,
    pub span: Span,
    /// The same wherever the script's line is used, whatever the numbers and types there.
    pub what: String,
    pub change: Change,
}

const SWAPS: [(Op, Op); 24] = [
    (Op::Add, Op::Sub),
    (Op::Sub, Op::Add),
    (Op::Mul, Op::Add),
    (Op::Div, Op::Mul),
    (Op::Rem, Op::Div),
    (Op::Min, Op::Max),
    (Op::And, Op::Or),
    (Op::Xor, Op::Or),
    (Op::Shl, Op::Shr),
    (Op::RotateLeft, Op::RotateRight),
    (Op::Eq, Op::Ne),
    (Op::Lt, Op::Le),
    (Op::Gt, Op::Ge),
    (Op::AbsDiff, Op::Sub),
    (Op::MulHigh, Op::Mul),
    (Op::SaturatingAdd, Op::Add),
    (Op::SaturatingSub, Op::Sub),
    (Op::SaturatingMul, Op::Mul),
    (Op::IsNan, Op::IsInf),
    (Op::IsFinite, Op::IsNan),
    (Op::Floor, Op::Trunc),
    (Op::Ceil, Op::Trunc),
    (Op::Round, Op::RoundEven),
    (Op::Clz, Op::Ctz),
];

pub(super) fn faults(program: &Program) -> Vec<Fault> {
    let (mut faults, exempt) = (Vec::new(), exempt_values(program));
    for (statement, stmt) in program.statements().into_iter().enumerate() {
        if matches!(stmt.action, Action::Let(value, _) if exempt.contains(&value)) {
            continue;
        }
        let changes = changes(program, &stmt.action).into_iter().chain(constants(&stmt.action));
        faults.extend(changes.map(|(what, change)| Fault { statement, span: stmt.span, what, change }));
    }
    faults
}

/// Values that the script did not write: the guard of `elementwise`, and the test that keeps the counter of `each` from wrapping.
/// Also those that only an assertion reads, which is itself a test.
fn exempt_values(program: &Program) -> FxHashSet<Value> {
    let mut values = &live_values(program, Assertions::Count) - &live_values(program, Assertions::Ignore);
    if let [Stmt { action: Action::Let(_, Expr::Position(..)), span }, Stmt { action: Action::Let(guard, _), .. }, ..] =
        program.body[..]
        && *program.location(span) == program.signature.at
    {
        values.insert(guard);
    }
    program.walk(|stmt| {
        for inner in if let Action::Loop(body) = &stmt.action { &body[..] } else { &[] } {
            if let Action::Let(value, Expr::Op(Op::Lt, _)) = inner.action
                && program.location(inner.span) == program.location(stmt.span)
            {
                values.insert(value);
            }
        }
    });
    values
}

fn shown(op: Op) -> &'static str {
    op.symbol().unwrap_or(op.name())
}

fn changes(program: &Program, action: &Action) -> Vec<(String, Change)> {
    let dropped = |what: &str| vec![(format!("{what} is dropped"), Change::Dropped)];
    let (value, expr) = match action {
        Action::Let(value, expr) => (*value, expr),
        Action::Store(element, _) => {
            return dropped(&format!("the store to `{}`", program.memory_name(element.memory)));
        }
        Action::Barrier | Action::GridBarrier => return dropped("the barrier"),
        Action::Mma { .. } => return dropped("`mma`"),
        Action::Set(..) | Action::If { .. } | Action::Loop(_) | Action::Break | Action::Assert(..) => return vec![],
    };
    let into = |what: String, expr: Expr| (what, Change::Into(Action::Let(value, expr)));
    let mut changes = Vec::new();
    match expr {
        Expr::Op(op, operands) => {
            let swaps = || SWAPS.into_iter().chain(SWAPS.map(|(from, to)| (to, from)));
            changes.push(match swaps().find(|(from, _)| from == op) {
                Some((_, other)) => {
                    into(format!("`{}` becomes `{}`", shown(*op), shown(other)), Expr::Op(other, operands.clone()))
                }
                None if *op == Op::Fma => {
                    into("`fma` loses its addend".into(), Expr::Op(Op::Mul, operands[..2].to_vec()))
                }
                None => into(format!("`{op}` is dropped"), Expr::Copy(operands[0])),
            });
            // The swap above moves the bound one way, and this the other.
            let step = match op {
                Op::Lt | Op::Ge => Some(("less", Op::SaturatingSub)),
                Op::Le | Op::Gt => Some(("more", Op::SaturatingAdd)),
                _ => None,
            };
            if let Some((way, by)) = step.filter(|_| operands[0].ty().is_int()) {
                changes.push((format!("the right side of `{}` is one {way}", shown(*op)), Change::Bound(by)));
            }
        }
        Expr::Select([condition, then, otherwise]) => changes
            .push(into("the sides of `select` are swapped".into(), Expr::Select([*condition, *otherwise, *then]))),
        Expr::Atomic(AtomicOp::Load, ..) => {}
        Expr::Atomic(op, element, _) => {
            changes.push(into(format!("`{op}` changes nothing"), Expr::Atomic(AtomicOp::Load, *element, Vec::new())));
            let plain = Op::named(op.to_string().trim_start_matches("atomic_"), 2);
            changes.extend(plain.map(|plain| (format!("`{op}` is not atomic"), Change::Plain(plain))));
        }
        Expr::Warp(WarpOp::Ballot, operands) => {
            changes.push(into("`ballot` hears only the lane itself".into(), Expr::Cast(operands[0], Type::U32)))
        }
        Expr::Warp(op, operands) => changes.push(into(format!("`{op}` is dropped"), Expr::Copy(operands[0]))),
        Expr::Copy(_) | Expr::Param(_) | Expr::Position(..) | Expr::LaneId => {}
        Expr::Cast(..) | Expr::Bitcast(..) | Expr::Load(_) => {}
    }
    changes
}

/// Each constant of the statement, changed.
fn constants(action: &Action) -> Vec<(String, Change)> {
    let (operands, indices) = (action.operands(), action.elements().len());
    let owner = match action {
        Action::Let(_, Expr::Op(Op::Lt | Op::Le | Op::Gt | Op::Ge, _)) if operands[0].ty().is_int() => {
            return Vec::new();
        }
        Action::If { .. } | Action::Assert(..) | Action::Mma { .. } => return Vec::new(),
        Action::Let(_, Expr::Op(op, _)) => format!("`{}`", shown(*op)),
        Action::Let(_, Expr::Atomic(op, ..)) => format!("`{op}`"),
        Action::Let(_, Expr::Warp(op, _)) => format!("`{op}`"),
        Action::Let(_, Expr::Select(_)) => "`select`".into(),
        Action::Let(_, Expr::Copy(_)) => "a variable's start".into(),
        Action::Let(_, Expr::Cast(..) | Expr::Bitcast(..)) => "the cast".into(),
        _ => "the assignment".into(),
    };
    let change = |(place, operand): (usize, &Operand)| {
        let Operand::Const(constant) = *operand else { return None };
        let (how, other) = changed(constant)?;
        let mut mutated = action.clone();
        *mutated.operands_mut().swap_remove(place) = Operand::Const(other);
        let which = match operands.len() - indices {
            _ if place < indices => "the constant index".into(),
            1 => format!("the constant of {owner}"),
            _ => format!("the constant in operand {} of {owner}", place - indices + 1),
        };
        Some((format!("{which} is {how}"), Change::Into(mutated)))
    };
    operands.iter().enumerate().filter_map(change).collect()
}

pub(super) fn changed(constant: Scalar) -> Option<(&'static str, Scalar)> {
    let float = |how, value| Some((how, Scalar::new(constant.ty, Number::Float(value)).ok()?));
    match constant.number() {
        Number::Bool(truth) => Some(("its opposite", Scalar::from_bits(Type::Bool, u64::from(!truth)))),
        Number::Int(_) => Some(("one more", Scalar::from_bits(constant.ty, constant.bits.wrapping_add(1)))),
        Number::Float(0.0) => float("one more", 1.0),
        Number::Float(value) if value.is_finite() => float("doubled", 2.0 * value),
        Number::Float(_) => float("zero", 0.0),
    }
}

impl Change {
    /// Pushes what stands in the place of `original`.
    pub fn apply(&self, editor: &mut Editor, original: Action) {
        match (self, original) {
            (Self::Into(Action::Let(_, expr)), Action::Let(value, _)) => editor.push(Action::Let(value, expr.clone())),
            (Self::Into(action), _) => editor.push(action.clone()),
            (Self::Bound(by), Action::Let(value, Expr::Op(op, operands))) => {
                let bound = editor.op(*by, [operands[1], Operand::of(operands[1].ty(), 1)]);
                editor.push(Action::Let(value, Expr::Op(op, vec![operands[0], bound])));
            }
            (Self::Plain(op), Action::Let(old, Expr::Atomic(_, element, operands))) => {
                editor.push(Action::Let(old, Expr::Load(element)));
                let new = editor.op(*op, [Operand::Value(old), operands[0]]);
                editor.push(Action::Store(element, new));
            }
            _ => {}
        }
    }
}

pub(super) fn mutated(program: &Program, faults: &[&Fault]) -> Result<Validated, Finding> {
    let fault_at = |number| faults.iter().find(|fault| fault.statement == number);
    Validated::new(program.edited(|editor, number, action| match fault_at(number) {
        Some(fault) => fault.change.apply(editor, action),
        None => editor.push(action),
    }))
}
