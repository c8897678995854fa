//! `when`, `each`, `repeat_while` and leaving a loop.
//!
//! A body is a Rhai closure, and runs once, while the kernel is recorded. An assignment such as `sum += x[i]` only
//! makes the Rhai variable name a new IR value, which ends with the body. So each captured variable that the body may
//! change gets an IR variable outside it, and the body ends by assigning the new value to that. `captures` finds them.

use crate::{
    data::{Scalar, Type},
    ir::{Action, Block, Expr, Op, Operand, Value},
    script::{
        call::{ANY, Api, Call, Outcome, mistake, value},
        captures::{Captured, Slot, lanes_in},
        convert::from_script,
        recording::Lane,
    },
};
use rhai::{Dynamic, FnPtr, INT};
use std::{
    any::TypeId,
    collections::BTreeMap,
    ops::{Range, RangeInclusive},
};

/// A range whose bounds may be lane values.
#[derive(Clone)]
struct LaneRange {
    start: Dynamic,
    end: Dynamic,
    includes_end: bool,
}

from_script! {
    LaneRange, "a range, such as 0..n", |given| {
        let plain = |start: INT, end: INT, includes_end| LaneRange { start: start.into(), end: end.into(), includes_end };
        let inclusive = given.read_lock::<RangeInclusive<INT>>().map(|range| plain(*range.start(), *range.end(), true));
        let exclusive = || Range::<INT>::from_script(given).map(|range| plain(range.start, range.end, false));
        inclusive.or_else(exclusive).or_else(|| given.flatten_clone().try_cast())
    };
}

pub(super) fn bind(api: &mut Api) {
    for (symbol, includes_end) in [("..", false), ("..=", true)] {
        let with_a_lane = [vec![TypeId::of::<Lane>(), ANY], vec![ANY, TypeId::of::<Lane>()]];
        api.overloads(symbol, "", with_a_lane, move |call| {
            value(LaneRange { start: call.args[0].clone(), end: call.args[1].clone(), includes_end })
        });
    }
    api.about(
        "Runs the first closure in the threads where the condition holds, and the second in the others. If both end \
         in values of one type, it gives the one that ran.",
    );
    api.function("when(condition, || …, || …?)", when);
    api.about("Runs the closure for each value of the range, whose bounds may differ from thread to thread.");
    api.function("each(a..b, step?, |i| …)", each);
    api.about("Runs the second closure for as long as the first gives true.");
    api.function("repeat_while(|| condition, || …)", |call| {
        let (condition, body) = (call.arg::<FnPtr>(0)?, body(call, 1)?);
        let iteration = || {
            let goes_on = call.operand(&call.invoke(&condition, [])?, Type::Bool)?;
            leave_loop(call, Some(call.emit(Expr::Op(Op::Not, vec![goes_on]))?)).map(drop)?;
            call.invoke(&body, []).map(drop)
        };
        repeat(call, &[&condition, &body], iteration)
    });
    api.about("Leaves the innermost `each` or `repeat_while`.");
    api.function("break_loop()", |call| leave_loop(call, None));
    api.about("Leaves the innermost loop, in the threads where the condition holds.");
    api.function("break_if(condition)", |call| leave_loop(call, Some(call.operand(&call.args[0], Type::Bool)?)));
}

fn body(call: &Call, index: usize) -> Outcome<FnPtr> {
    let closure: FnPtr = call.arg(index)?;
    if call.host.files.returning.borrow().contains(closure.fn_name()) && closure.is_anonymous() {
        return mistake(
            format!("`return` inside `{}` leaves only that closure: the lane would go on after it", call.name()),
            "put the rest of the kernel inside `when(!condition, || …)`, or leave a loop with `break_if(condition)`",
        );
    }
    Ok(closure)
}

/// Records what `write` does as a block, going on from `block`.
fn nested<T>(call: &Call, block: Block, write: impl FnOnce() -> Outcome<T>) -> Outcome<(Block, T)> {
    call.recording()?.builder.open(block)?;
    let outcome = write();
    let mut recording = call.recording()?;
    recording.is_broken |= outcome.is_err();
    Ok((recording.builder.close(), outcome?))
}

/// A variable of the kernel that starts as `lane`.
fn variable(call: &Call, lane: Lane) -> Outcome<Value> {
    let operand = call.operand(&Dynamic::from(lane), lane.operand.ty())?;
    Ok(call.recording()?.builder.define(Expr::Copy(operand), &call.at())?)
}

fn assign(call: &Call, moves: impl Iterator<Item = (Value, Dynamic)>) -> Outcome<()> {
    let operand = |(variable, source): (Value, Dynamic)| Ok((variable, call.operand(&source, variable.ty)?));
    let moves = moves.map(operand).collect::<Outcome<Vec<_>>>()?;
    Ok(call.recording()?.builder.assign(&moves, &call.at())?)
}

fn when(call: &Call) -> Outcome {
    let condition = call.operand(&call.args[0], Type::Bool)?;
    let closures = (1..call.args.len()).map(|index| body(call, index)).collect::<Outcome<Vec<_>>>()?;
    let captured = capture(call, &closures.iter().collect::<Vec<_>>())?;
    let before = captured.snapshot();

    let (mut arms, mut results) = (Vec::new(), Vec::new());
    for closure in &closures {
        let (block, changes) = nested(call, Block::new(), || {
            results.push(call.invoke(closure, [])?);
            captured.changes(&before)
        })?;
        captured.write(&changes.iter().map(|&(slot, old, _)| (slot, old)).collect::<Vec<_>>());
        arms.push((block, changes));
    }
    let changed: BTreeMap<Slot, Lane> =
        arms.iter().flat_map(|(_, changes)| changes).map(|&(slot, old, _)| (slot, old)).collect();
    let variables =
        changed.into_iter().map(|(slot, old)| Ok((slot, variable(call, old)?))).collect::<Outcome<BTreeMap<_, _>>>()?;
    let chosen =
        common_type(call, &results).map(|ty| variable(call, Lane::constant(Scalar::from_bits(ty, 0)))).transpose()?;
    let mut blocks = [Block::new(), Block::new()];
    for ((finished, (block, changes)), result) in blocks.iter_mut().zip(arms).zip(results) {
        let moves = changes.into_iter().map(|(slot, _, new)| (variables[&slot], new));
        (*finished, ()) = nested(call, block, || assign(call, moves.chain(chosen.map(|chosen| (chosen, result)))))?;
    }
    let lane = |(slot, variable)| Ok((slot, call.lane(Operand::Value(variable))?));
    captured.write(&variables.into_iter().map(lane).collect::<Outcome<Vec<_>>>()?);
    let [then, otherwise] = blocks;
    call.act(Action::If { condition, then, otherwise }).map(drop)?;
    chosen.map_or(Ok(Dynamic::UNIT), |chosen| value(call.lane(Operand::Value(chosen))?))
}

/// The type of a `when` whose two bodies each end in a value.
fn common_type(call: &Call, results: &[Dynamic]) -> Option<Type> {
    let ty = call.type_among(results);
    let fits = |result| call.operand(result, ty).is_ok_and(|operand| operand.ty() == ty);
    (results.len() == 2 && results.iter().all(fits)).then_some(ty)
}

/// The variables of `closures`. Rhai forgets a variable's type at `sum = 0`, so it is put back here.
fn capture(call: &Call, closures: &[&FnPtr]) -> Outcome<Captured> {
    let captured = Captured::by(closures)?;
    let mut known = std::mem::take(&mut call.recording()?.known_types);
    captured.restore_types(&mut known, |literal, ty| match call.operand(literal, ty) {
        Ok(Operand::Const(scalar)) => Some(Lane::constant(scalar)),
        _ => None,
    });
    call.recording()?.known_types = known;
    Ok(captured)
}

fn each(call: &Call) -> Outcome {
    let (LaneRange { start, end, includes_end }, body) = (call.arg(0)?, body(call, call.args.len() - 1)?);
    let step = if call.args.len() == 3 { call.args[1].clone() } else { Dynamic::from_int(1) };
    let bounds = call.operands(&[start, end, step])?;
    let (end, step, ty) = (bounds[1], bounds[2], bounds[0].ty());
    if !ty.is_int() || matches!(step, Operand::Const(step) if step.int() <= 0) {
        let fix = "give it whole bounds and a step above 0, or use `repeat_while`";
        return mistake("`each` counts upward through integers", fix);
    }
    if let (Operand::Value(_), true) = (step, ty.is_signed()) {
        let upward = call.emit(Expr::Op(Op::Ge, vec![step, Operand::of(ty, 0)]))?;
        call.act(Action::Assert(upward, "`each` counts upward, but its step is negative".into())).map(drop)?;
    }
    let counter = call.recording()?.builder.define(Expr::Copy(bounds[0]), &call.at())?;
    let index = Operand::Value(counter);
    repeat(call, &[&body], || {
        let leave_if = |op, a, b| leave_loop(call, Some(call.emit(Expr::Op(op, vec![a, b]))?)).map(drop);
        leave_if(if includes_end { Op::Gt } else { Op::Ge }, index, end)?;
        // A copy, as the body may keep it in a variable, which is assigned after the counter has moved on.
        call.invoke(&body, [call.define(Expr::Copy(index))?]).map(drop)?;
        let next = call.emit(Expr::Op(Op::Add, vec![index, step]))?;
        // The counter could wrap past the end and start again, unless it stops just short of it.
        if includes_end || step != Operand::of(ty, 1) {
            leave_if(Op::Lt, next, index)?;
        }
        call.act(Action::Set(counter, next)).map(drop)
    })
}

/// Records a loop around `iteration`. Every lane value that `closures` captured becomes a variable,
/// since there is no knowing yet which of them the body will change.
fn repeat(call: &Call, closures: &[&FnPtr], iteration: impl FnOnce() -> Outcome<()>) -> Outcome {
    let captured = capture(call, closures)?;
    let readable = lanes_in(&captured.snapshot()).filter(|&(_, lane)| call.can_read(lane)).collect::<Vec<_>>();
    let to_variable = |&(slot, lane): &(Slot, Lane)| Ok((slot, call.lane(Operand::Value(variable(call, lane)?))?));
    let variables = readable.iter().map(to_variable).collect::<Outcome<Vec<_>>>()?;
    captured.write(&variables);

    call.recording()?.loops.push((captured.clone(), captured.snapshot()));
    let outcome = nested(call, Block::new(), || iteration().and_then(|()| assign_loop_variables(call)));
    call.recording()?.loops.pop();
    let (body, ()) = outcome?;
    // What the loop left alone gets its old value back, which may be valid where the variable is not.
    let assigned = crate::ir::assigned_in(&body);
    let after =
        variables.iter().zip(&readable).map(|(&new, &old)| if assigned.contains(&new.1.operand) { new } else { old });
    captured.write(&after.collect::<Vec<_>>());
    call.act(Action::Loop(body))
}

/// Puts what the script's variables hold now into the innermost loop's variables.
fn assign_loop_variables(call: &Call) -> Outcome<()> {
    let changes = match call.recording()?.loops.last() {
        Some((captured, start)) => captured.changes(start)?,
        None => return mistake("there is no loop to leave", "use it inside `each` or `repeat_while`"),
    };
    let mut moves = Vec::new();
    for (_, old, new) in changes {
        match old.operand {
            Operand::Value(variable) if call.can_read(old) => moves.push((variable, new)),
            _ => {
                let fix = "give the variable a value, such as `u32(0)`, before the loop";
                return mistake("this loop assigns to a variable whose value ended with its own kernel or body", fix);
            }
        }
    }
    assign(call, moves.into_iter())
}

fn leave_loop(call: &Call, condition: Option<Operand>) -> Outcome {
    let leave = || assign_loop_variables(call).and_then(|()| call.act(Action::Break));
    let Some(condition) = condition else { return leave() };
    let (then, _) = nested(call, Block::new(), leave)?;
    call.act(Action::If { condition, then, otherwise: Block::new() })
}
