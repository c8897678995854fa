//! Typed values, positions, and every operation of the table, by name and by operator.

use super::arithmetic::{select_lanes, tensor_operands};
use crate::{
    array,
    data::{Scalar, Tensor, Type},
    ir::{Expr, Op, Operand, Position, ResultKind, ShuffleMode, WarpOp},
    reference::{self, Subnormals},
    script::{
        call::{ANY, Api, Call, Outcome, mistake, value},
        convert::{describe, map_of, plain},
        recording::Lane,
    },
};
use rhai::{Dynamic, FLOAT, INT, Map};
use std::any::TypeId;
use strum::VariantArray;

pub(super) fn bind_table(api: &mut Api) {
    let (lane, tensor) = (TypeId::of::<Lane>(), TypeId::of::<Tensor>());
    for &op in Op::ALL {
        let info = op.info();
        for name in info.names {
            if *name == op.name() {
                api.about(about_operation(op))
            } else {
                api.also(name)
            }
            let body = move |call: &Call| operate(call, op);
            if name.starts_with(char::is_alphabetic) {
                api.function(&format!("{name}({}) -> T", ["a", "b", "c"][..info.arity].join(", ")), body);
                continue;
            }
            let with = |ty| if info.arity == 1 { vec![vec![ty]] } else { vec![vec![ty, ANY], vec![ANY, ty]] };
            // Between two tensors, `==` and `!=` are about the whole, and give one bool.
            let with_number =
                [TypeId::of::<INT>(), TypeId::of::<FLOAT>()].map(|it| [vec![tensor, it], vec![it, tensor]]);
            let signatures = if matches!(op, Op::Eq | Op::Ne) { with_number.concat() } else { with(tensor) };
            api.overloads(name, "", signatures, body);
            api.overloads(name, "", with(lane), body);
        }
    }
    // Rhai's own `log` is to base 10, and an expected value must mean what the kernel's does.
    api.method::<FLOAT>("log(a) -> T", |call| operate(call, Op::Log));
    // Its `min` and `max` of a NaN depend on the order.
    for op in [Op::Min, Op::Max] {
        api.overloads(op.name(), "", [vec![TypeId::of::<FLOAT>(); 2]], move |call| operate(call, op));
    }
}

pub(super) fn bind(api: &mut Api) {
    api.about("`min(max(value, low), high)`.");
    api.function("clamp(value, low, high) -> T", |call| {
        if let Some(tensors) = tensor_operands(call, "clamp", &call.args)? {
            return value(array::operate(Op::Min, &[array::operate(Op::Max, &tensors[..2])?, tensors[2].clone()])?);
        } else if !call.args.iter().any(|arg| arg.is::<Lane>()) {
            let raised = on_plain_numbers(Op::Max, &call.args[..2], call)?;
            return on_plain_numbers(Op::Min, &[raised, call.args[2].clone()], call);
        }
        let operands = call.operands(&call.args)?;
        let raised = call.emit(Expr::Op(Op::Max, operands[..2].to_vec()))?;
        call.define(Expr::Op(Op::Min, vec![raised, operands[2]]))
    });
    api.about(
        "The operations that take this type, as an axis for a matrix. Each has `name`, `arity`, `ulp` and `edges`.",
    );
    api.function("operations(TYPE) -> Array", |call| {
        let ty: Type = call.arg(0)?;
        Ok(Op::for_type(ty).map(|op| table_row(op, ty)).collect())
    });
    for &ty in Type::SCRIPTED {
        api.about(format!("A constant of {}. Given a lane's value, the same as `cast`.", ty.constant_name()));
        api.function(&format!("{ty}(value) -> Value"), move |call| match call.args[0].is::<Lane>() {
            true => call.define(Expr::Cast(call.operand(&call.args[0], ty)?, ty)),
            false => value(Lane::constant(call.scalar(ty, &call.args[0])?)),
        });
    }
    api.about(
        "The value converted. Integers wrap. A float becomes an integer by truncating and saturating, and a NaN \
         becomes 0.",
    );
    api.function("cast(value, TYPE) -> T", |call| {
        let to: Type = call.arg(1)?;
        call.define(Expr::Cast(call.operand(&call.args[0], plain_type(&call.args[..1]))?, to))
    });
    api.about("The same bits as another type of that width.");
    api.function("bitcast(value, TYPE) -> Value", |call| {
        let to: Type = call.arg(1)?;
        let literal =
            if call.args[0].is_float() { if to.size() == 8 { Type::F64 } else { Type::F32 } } else { to.unsigned() };
        call.define(Expr::Bitcast(call.operand(&call.args[0], literal)?, to))
    });
    api.about("`a` where the condition holds, and else `b`. Both are computed, so it cannot guard an access.");
    api.function("select(condition, a, b) -> T", |call| {
        if let Ok(known) = call.args[0].as_bool()
            && !call.args[1..].iter().any(|arg| arg.is::<Lane>())
        {
            return Ok(call.args[if known { 1 } else { 2 }].clone());
        }
        if let Some(condition) = call.args[0].read_lock::<Tensor>().filter(|_| !call.is_recording()) {
            return select_lanes(call, &condition);
        }
        let choices = call.operands(&call.args[1..])?;
        let condition = call.operand(&call.args[0], Type::Bool)?;
        let chosen = call.emit(Expr::Select([condition, choices[0], choices[1]]))?;
        let sides = [call.args[1].clone(), call.args[2].clone()];
        if !sides.iter().any(Dynamic::is::<Lane>) {
            call.recording()?.literal_choices.insert(chosen, (condition, sides));
        }
        value(call.lane(chosen)?)
    });

    for &position in Position::VARIANTS {
        api.about(format!("{}, as a U32, along axis 0 or the one given.", about_position(position)));
        api.function(&format!("{position}(axis?) -> Value"), move |call| {
            call.define(Expr::Position(position, call.optional(0)?.unwrap_or(0)))
        });
    }
    api.about("The type of a lane's value.");
    api.method::<Lane>("element_type(value) -> Type", |call| value(call.type_among(&call.args)));
    api.about("The thread's place in its warp, from 0 to 31.");
    api.function("lane_id() -> Value", |call| call.define(Expr::LaneId));
    for (name, op) in WarpOp::ALL {
        api.about(about_warp(op));
        api.function(&format!("{name}({}) -> Value", ["value", "lane"][..op.arity()].join(", ")), move |call| {
            let mut operands = call.operands(&call.args[..1])?;
            operands.extend(call.args.get(1).map(|lane| call.operand(lane, Type::U32)).transpose()?);
            call.define(Expr::Warp(op, operands))
        });
    }
}

fn operate(call: &Call, op: Op) -> Outcome {
    if let Some(tensors) = tensor_operands(call, op.name(), &call.args)? {
        return value(array::operate(op, &tensors)?);
    }
    if !call.args.iter().any(|arg| arg.is::<Lane>()) {
        return on_plain_numbers(op, &call.args, call);
    }
    let operands = call.operands(&call.args)?;
    // Outside a kernel, typed constants can still be combined.
    if !call.is_recording()
        && let ty = operands[0].ty()
        && op.info().domain.contains(ty)
    {
        let bits = |operand: &Operand| match operand {
            Operand::Const(scalar) if scalar.ty == ty => Some(scalar.bits),
            _ => None,
        };
        if let Some(bits) = operands.iter().map(bits).collect::<Option<Vec<_>>>() {
            // Rhai's `if` takes only a plain bool.
            let result = evaluate(op, ty, &bits);
            return if ty != Type::Bool && result.ty == Type::Bool {
                Ok(plain(result))
            } else {
                value(Lane::constant(result))
            };
        }
    }
    call.define(Expr::Op(op, operands))
}

/// The type in which Rhai holds these.
fn plain_type(numbers: &[Dynamic]) -> Type {
    match numbers {
        [first, ..] if first.is_bool() => Type::Bool,
        _ if numbers.iter().any(Dynamic::is_float) => Type::F64,
        _ => Type::I64,
    }
}

/// For working out expected values.
fn on_plain_numbers(op: Op, numbers: &[Dynamic], call: &Call) -> Outcome {
    if let Some(other) = numbers.iter().find(|arg| !(arg.is_int() || arg.is_float() || arg.is_bool())) {
        let fix = "in a kernel, take an element such as `x[i]`; over tensors, use `elementwise`";
        return mistake(format!("`{op}` takes numbers, not {}", describe(other)), fix);
    }
    let candidates = [plain_type(numbers), Type::F64, Type::F32];
    let depends_on_width = matches!(op, Op::Clz | Op::ReverseBits | Op::RotateLeft | Op::RotateRight | Op::Unpack8High)
        || matches!(op, Op::MulHigh | Op::SaturatingAdd | Op::SaturatingSub | Op::SaturatingMul);
    let Some(ty) = candidates.into_iter().find(|&ty| op.info().domain.contains(ty)).filter(|_| !depends_on_width)
    else {
        return mistake(format!("`{op}` needs to know its operand's type"), "give it one, as in `u32(5)`");
    };
    let bits = numbers.iter().map(|arg| Ok(call.scalar(ty, arg)?.bits)).collect::<Outcome<Vec<_>>>()?;
    Ok(plain(evaluate(op, ty, &bits)))
}

fn evaluate(op: Op, ty: Type, operands: &[u64]) -> Scalar {
    Scalar::from_bits(op.result(ty), reference::evaluate(&reference::operation(op, ty, Subnormals::Keep), operands))
}

fn table_row(op: Op, ty: Type) -> Map {
    let info = op.info();
    map_of([
        ("name", op.name().into()),
        ("arity", (info.arity as INT).into()),
        ("ulp", (op.bound(ty) as INT).into()),
        ("edges", info.edges.into()),
    ])
}

fn about_operation(op: Op) -> String {
    let info = op.info();
    let gives = match info.result {
        ResultKind::Same => "exact".into(),
        ResultKind::Bool => "gives a bool".into(),
        ResultKind::Within(single, double) if info.domain.contains(Type::F64) => {
            format!("within {single} ULP in f32, and {double} in f64")
        }
        ResultKind::Within(single, _) => format!("within {single} ULP in f32"),
    };
    format!("For {}; {gives}. {}", info.domain, info.edges).trim_end().into()
}

fn about_position(position: Position) -> &'static str {
    match position {
        Position::Gid => "The thread's number in the whole grid",
        Position::Lid => "The thread's number in its workgroup",
        Position::GroupId => "The workgroup's number",
        Position::GroupSize => "The number of threads in a workgroup",
        Position::GroupCount => "The number of workgroups",
    }
}

fn about_warp(op: WarpOp) -> String {
    match op {
        WarpOp::Shuffle(mode) => String::from(match mode {
            ShuffleMode::Index => "The value that this lane of the warp has.",
            ShuffleMode::Up => "The value from this many lanes lower, or the thread's own if there is no such lane.",
            ShuffleMode::Down => "The value from this many lanes higher, or the thread's own if there is no such lane.",
            ShuffleMode::Xor => "The value that lane `lane_id() ^ lane` has.",
        }),
        WarpOp::Ballot => "A U32 with a bit for each lane of the warp where the value is true.".into(),
        WarpOp::Reduce(op) => format!(
            "Combines the value by `{op}` over the lanes of the warp that reach the call, and gives each the result."
        ),
    }
}
