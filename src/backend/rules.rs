//! A program as a back end's rules would have it, in our own operations.
//!
//! Our reference runs the result. So a back end is judged by its own definitions, and yet not by its own code: a fault
//! that its reference and its compiler share still shows.

use super::{
    BackendError, Description,
    protocol::{Formula, RuleKind},
};
use crate::{
    data::{Number, Scalar, Type},
    ir::*,
};

impl Description {
    pub fn restate(&self, program: &Program) -> Result<Validated, BackendError> {
        let has = |wanted: fn(&RuleKind) -> bool| self.rules.iter().any(|rule| wanted(&rule.kind));
        let flushes = has(|it| matches!(it, RuleKind::FlushSubnormals));
        let is_robust = has(|it| matches!(it, RuleKind::RobustAccess));
        let mut problem = None;
        let restated = program.edited(|editor, _, mut action| {
            match &mut action {
                Action::Let(_, expr @ Expr::Op(..)) => match self.defined(expr, editor) {
                    Ok(result) => *expr = result.map_or(expr.clone(), Expr::Copy),
                    Err(why) => problem = Some(why),
                },
                // Operations flush by themselves under `ftz`, which leaves a value that is only moved.
                Action::Store(_, value) if flushes && value.ty() == Type::F32 => {
                    *value = editor.op(Op::Mul, [*value, Operand::of(Type::F32, 1f32.to_bits().into())])
                }
                _ => {}
            }
            match action.elements()[..] {
                [element] if is_robust => guard(editor, element, action),
                _ => editor.push(action),
            }
        });
        let restated = Validated::new(Program { ftz: program.ftz || flushes, ..restated });
        problem
            .map_or(restated.map_err(|finding| finding.headline()), Err)
            .map_err(|why| BackendError::Protocol(format!("one of its rules makes no sense: {why}")))
    }

    /// The error that it allows the operation, in ULP, if that is its own.
    pub fn accuracy(&self, op: Op) -> Option<u64> {
        self.rules.iter().find_map(|rule| match &rule.kind {
            RuleKind::Accuracy { ops, ulp } if ops.iter().any(|it| it == op.name()) => Some(*ulp),
            _ => None,
        })
    }

    /// `None` if no rule defines the operation.
    fn defined(&self, expr: &Expr, editor: &mut Editor) -> Result<Option<Operand>, String> {
        let Expr::Op(wanted, operands) = expr else { return Ok(None) };
        let formula = self.rules.iter().find_map(|rule| match &rule.kind {
            RuleKind::Definition { op, types, gives } if op == wanted.name() => {
                types.contains(&operands[0].ty().to_string()).then_some(gives)
            }
            _ => None,
        });
        formula.map(|formula| emit(formula, operands, editor)).transpose()
    }
}

fn emit(formula: &Formula, operands: &[Operand], editor: &mut Editor) -> Result<Operand, String> {
    match formula {
        Formula::Number(number) => {
            let number = number.as_i128().map_or(Number::Float(number.as_f64().unwrap_or(f64::NAN)), Number::Int);
            Scalar::new(operands[0].ty(), number).map(Operand::Const).map_err(|error| error.to_string())
        }
        Formula::Name(name) => {
            let operand = ["a", "b", "c"].iter().zip(operands).find(|(known, _)| *known == name);
            operand.map(|(_, operand)| *operand).ok_or_else(|| format!("there is no operand `{name}`"))
        }
        Formula::Call(items) => {
            let [Formula::Name(name), rest @ ..] = &items[..] else { return Err("a call has no name".into()) };
            let args = rest.iter().map(|it| emit(it, operands, editor)).collect::<Result<Vec<_>, _>>()?;
            let op = Op::named(name, args.len()).filter(|op| op.info().arity == args.len());
            Ok(editor.define(match (name.as_str(), &args[..], op) {
                ("select", &[condition, a, b], _) => Expr::Select([condition, a, b]),
                (.., Some(op)) => Expr::Op(op, args),
                _ => return Err(format!("there is no operation `{name}` of {} operands", args.len())),
            }))
        }
    }
}

/// Makes the access only if it is inside its memory.
fn guard(editor: &mut Editor, element: Element, access: Action) {
    let (len, index) = (editor.program.memory(element.memory).len, editor.cast(element.index, Type::U64));
    let is_inside = editor.op(Op::Lt, [index, Operand::of(Type::U64, len as u64)]);
    let Action::Let(result, expr) = access else { return editor.when(is_inside, |editor| editor.push(access)) };
    editor.push(Action::Let(result, Expr::Copy(Operand::of(result.ty, 0))));
    editor.when(is_inside, |editor| {
        let read = editor.define(expr);
        editor.push(Action::Set(result, read));
    });
}
